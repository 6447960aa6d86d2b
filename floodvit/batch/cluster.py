"""Where jobs run: in this process, or on a Dask cluster that sees the same files."""

import asyncio
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from floodvit.batch.job import Cause, Job, NotMapped, Outcome, carry_out
from floodvit.errors import FloodvitError, InputError
from floodvit.fields import with_files
from floodvit.sources.remote import TIMEOUT_S, display, is_url
from floodvit.version import __version__


def run_here[T](jobs: Iterator[tuple[T, Job]]) -> Generator[tuple[T, Outcome]]:
    for label, job in jobs:
        yield label, carry_out(job)


def run_on_dask[T](jobs: Iterator[tuple[T, Job]], address: str, wait_s: float) -> Generator[tuple[T, Outcome]]:
    """Outcomes as they come. Dask itself gives a lost worker's job to another."""
    try:
        import distributed
    except ImportError as error:
        raise InputError("batch.scheduler", "Dask is not installed", "Run `pip install distributed`") from error

    running: dict[Any, T] = {}
    timeout = min(TIMEOUT_S, max(2, wait_s))
    try:
        asyncio.run(asyncio.wait_for(_greet(address), timeout))
        with distributed.Client(address, timeout=timeout, set_as_default=False) as client:
            more, staffed = True, time.monotonic()
            while more or running:
                # A job is made only when a worker is free for it, so that its signed addresses are fresh.
                if workers := len(client.nthreads(callback_timeout=max(TIMEOUT_S, wait_s))):
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > wait_s:
                    raise FloodvitError(f"{display(address)}: no worker for {wait_s:g} s. Start one, and run again.")
                while more and len(running) < workers:
                    if following := next(jobs, None):
                        label, job = following
                        running[client.submit(_on_worker, _portable(job), __version__, pure=False)] = label
                    more = following is not None
                done = [future for future in running if future.done()]
                for future in done:
                    yield running.pop(future), _outcome(future)
                if not done:
                    time.sleep(0.2)
    except OSError as error:
        raise FloodvitError(f"{display(address)}: the Dask scheduler does not answer. Check that it runs.") from error


async def _greet(address: str) -> None:
    """A client's own timeout does not cover an address that accepts the connection and then says nothing."""
    from distributed import Security
    from distributed.comm import connect

    await (await connect(address, **Security().get_connection_args("client"))).close()


def _portable(job: Job) -> Job:
    """A worker has a working folder of its own."""
    return replace(job, config=with_files(job.config, lambda p: p if is_url(p) else str(Path(p).absolute())))


def _on_worker(job: Job, version: str) -> Outcome:
    if version != __version__:
        return NotMapped(Cause.MACHINE, f"a worker has floodvit {__version__}, not {version}")
    return carry_out(job)


def _outcome(future: Any) -> Outcome:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return NotMapped(Cause.BROKEN, "each worker that took it died. Check their memory")
    except Exception as error:
        return NotMapped(Cause.MACHINE, f"the cluster lost the job ({type(error).__name__})")
