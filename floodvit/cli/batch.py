"""Map whatever is new in a folder or a STAC API, follow the event over time, and raise alerts."""

import argparse
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from floodvit.cli import options, predict
from floodvit.errors import FloodvitError, InputError

if TYPE_CHECKING:
    from floodvit.batch.config import BatchConfig

log = logging.getLogger("floodvit.batch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_words(parser, "SOURCE", "a folder that scenes are copied into, or a STAC API's address")
    parser.add_argument("--config", metavar="FILE", help="settings in YAML; options and overrides prevail")
    predict.add_map_options(parser, but=("--acquired", "--with"))
    add = partial(options.add_option, parser)
    flag = partial(add, action="store_const", const=True)
    flag("--watch", key="batch.watch", help="keep going")
    flag("--backfill", key="batch.backfill", help="send no alert for what this run maps")
    flag("--retry", key="batch.retry", help="try every failed scene afresh")
    flag("--reprocess", key="batch.reprocess", help="map again what was mapped with another model or other settings")
    add("--alerts", key="alerts.file", metavar="FILE", help="Apprise URLs or webhooks, one a line")
    add("--scheduler", key="batch.scheduler", metavar="ADDRESS", help="map on this Dask cluster")
    add("--collection", key="catalogue.collections", action="append", metavar="ID", help="to search; may be repeated")
    add("--since", key="catalogue.since", metavar="DATE", help="search from this date or time")
    add("--until", key="catalogue.until", metavar="DATE", help="and up to this one")


def run(arguments: argparse.Namespace) -> int:
    from floodvit.batch.config import BatchConfig

    config = options.settings(BatchConfig, "batch", arguments)
    if len(sources := options.paths(arguments)) != 1 or not sources[0]:
        raise InputError("usage", "a batch has one source", "Name a folder of scenes, or a STAC API's address")
    with _logging():
        return _keep_running(sources[0], config)


def _keep_running(source: str, config: BatchConfig) -> int:
    """Run once, or watch. A watch that could start outlasts any failed run, since a disk or a network may come back."""
    from floodvit.batch.run import run_once
    from floodvit.config import load_config
    from floodvit.settings import PredictConfig

    started = False
    while True:
        try:
            status = run_once(source, config, partial(load_config, PredictConfig, "predict"))
            config = replace(config, batch=replace(config.batch, backfill=False, retry=False, reprocess=False))
        except (FloodvitError, OSError) as error:
            log.error("%s", error)
            status = 2 if isinstance(error, InputError) else 1
            if status == 2 and not started:
                return status
        if not config.batch.watch:
            return status
        started = True
        time.sleep(config.batch.poll_s)


class _Line(logging.Formatter):
    """One line for each event, with the time in UTC, and without a name's control codes."""

    def format(self, record: logging.LogRecord) -> str:
        from floodvit.sources.times import utc_text

        text = "".join(" " if character < " " else character for character in record.getMessage())
        return f"{utc_text(record.created)} {record.levelname} {text}"


@contextmanager
def _logging() -> Iterator[None]:
    """Errors go to stderr and the rest to stdout, so that cron can mail just the errors."""
    usual, errors = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    usual.addFilter(lambda record: record.levelno < logging.ERROR)
    errors.setLevel(logging.ERROR)
    for handler in (usual, errors):
        handler.setFormatter(_Line())
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [usual, errors], False
    try:
        yield
    finally:
        log.handlers, log.propagate = [], True
