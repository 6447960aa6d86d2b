"""What a batch costs: `python -m benchmarks.batch [idle] [season] [overhead]`. Run it on a quiet machine, on Linux."""

import argparse
import contextlib
import io
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rasterio
from affine import Affine

from benchmarks.layers import write_layers
from benchmarks.scenes import mosaic
from floodvit.batch.ledger import open_ledger
from floodvit.cli import main as floodvit
from floodvit.cli.data import FOLDER

_BATCH = ["batch", "inbox", "-o", "out", "batch.settle_s=0", "batch.patience_s=0"]
_SMALL = [*_BATCH, "segment.method=threshold"]
_PLACE = "EPSG:32646", Affine(10, 0, 500_000, 0, -10, 2_900_000)


def _name(number: int) -> Path:
    return Path(f"inbox/S1A_IW_{datetime(2020, 6, 1) + timedelta(hours=5 * number):%Y%m%dT%H%M%S}.tif")


def _write_small(number: int) -> Path:
    wet = np.zeros((64, 64), bool)
    wet[number % 30 :, : 4 + number % 53] = True
    with rasterio.open(_name(number), "w", "GTiff", 64, 64, 2, *_PLACE, "float32", compress="deflate") as scene:
        scene.descriptions = ["VV", "VH"]
        scene.write(np.where(wet, [[[-22]], [[-28]]], [[[-8]], [[-15]]]))
    return _name(number)


def _run(words: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if floodvit(words):
            raise SystemExit(f"failed: {words}")


def _timed(action: Callable[[], object]) -> np.ndarray:
    """Seconds on the clock, and of CPU."""

    def now() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])

    start = now()
    action()
    return now() - start


def idle(arguments: argparse.Namespace) -> None:
    """One scene is mapped. The ledger's rows for the other 9,999 are copies of its own."""
    first = _write_small(0)
    _run(_SMALL)
    for number in range(1, 10_000):
        _name(number).write_bytes(first.read_bytes())
        Path("out", _name(number).stem).mkdir()
    _run([*_SMALL, "batch.settle_s=1000"])
    same = "acquired, name, sensor, scene_id, model, recipe, area_ha, referenced, live, delivered, folder"
    with open_ledger(Path("out"), create=False) as ledger, ledger:
        copies = f"SELECT n, n, {same} FROM acquisitions, (SELECT rowid AS n FROM arrivals WHERE state = 'waiting')"
        ledger.run(f"INSERT INTO acquisitions (id, content, {same}) {copies}")
        ledger.run("UPDATE arrivals SET state = 'done', acquisition = rowid WHERE state = 'waiting'")
    _run(_SMALL)
    command = [sys.executable, "-m", "floodvit", *_SMALL]
    times = [_timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)) for _ in range(3)]
    print("10,000 finished scenes, nothing new, whole process: {:.2f} s ({:.2f} s of CPU)".format(*np.median(times, 0)))


def season(arguments: argparse.Namespace) -> None:
    """500 small scenes of the same ground, in one process."""
    print("| Scenes so far | MiB | Open files | Threads | A run with one more, s | Its CPU, s |\n" + "|---" * 6 + "|")
    process, done = psutil.Process(), 0
    for total in (20, 100, 300, 500):
        for number in range(done, total - 3):
            _write_small(number)
        _run(_SMALL)
        times = []
        for number in range(total - 3, total):
            _write_small(number)
            times.append(_timed(lambda: _run(_SMALL)))
        done, (seconds, cpu) = total, np.median(times, 0)
        held = f"{process.memory_info().rss / 2**20:.0f} | {process.num_fds()} | {process.num_threads()}"
        print(f"| {total} | {held} | {seconds:.2f} | {cpu:.2f} |", flush=True)
    if len(list(Path("out").glob("S1A*"))) != done:
        raise SystemExit("not every scene was delivered")


def overhead(arguments: argparse.Namespace) -> None:
    """Large scenes, against predict with the network already loaded. Each run also writes the event's files once."""
    chips = sorted(arguments.data.rglob("*_S1Hand.tif"))[:200]
    if not chips:
        raise SystemExit(f"{arguments.data} holds no Sen1Floods11 chips. Run `make data`, or give --data FOLDER.")
    scene = mosaic(Path("scene.tif"), chips, arguments.side)
    write_layers(scene, Path("layers"), units=30)
    layers = ["--districts", "layers/districts.geojson"]
    _run(["predict", str(chips[0])])
    rounds = []
    for number in range(arguments.repeats + 1):
        names = [str(_name(number * arguments.scenes + n)) for n in range(arguments.scenes if number else 1)]
        for name in names:
            Path(name).symlink_to(scene.absolute())
        alone = _timed(partial(_run, ["predict", *names, *layers]))
        rounds.append((alone, _timed(lambda: _run([*_BATCH, *layers]))))
    for index, kind in enumerate(("clock", "CPU")):
        alone, batch = (statistics.median(pair[side][index] for pair in rounds[1:]) for side in (0, 1))
        print(f"{arguments.side} px, {kind}: predict {alone:.2f} s, batch {batch:.2f} s, {batch / alone - 1:+.1%}")


def main() -> None:
    cases = {case.__name__: case for case in (idle, season, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["idle", "overhead"], help=f"of {', '.join(cases)}")
    parser.add_argument("--data", type=lambda text: Path(text).absolute(), default=Path(FOLDER).absolute())
    parser.add_argument("--side", type=int, default=8192)
    parser.add_argument("--scenes", type=int, default=1, help="large scenes in each run")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1].absolute())
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("inbox").mkdir()
            cases[name](arguments)


if __name__ == "__main__":
    main()
