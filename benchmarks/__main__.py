"""Time whole processes, from start to exit. Run it on a quiet machine."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from floodvit.cli.data import FOLDER

FLOODVIT = [sys.executable, "-m", "floodvit"]


def measure(command: list[str], folder: Path, repeats: int) -> tuple[float, float]:
    """Median seconds, and the highest peak of resident memory in MiB."""
    seconds, peaks = [], []
    for _ in range(repeats):
        shutil.rmtree(folder / "outputs", ignore_errors=True)
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        seconds.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / 1024)
    return statistics.median(seconds), max(peaks)


def cases(chips: list[str]) -> Iterator[tuple[str, list[str], float]]:
    """A title, a command, and the megapixels that it maps."""
    large = 8192**2 / 1e6
    python_call = "import floodvit, sys; [floodvit.map_scene(scene) for scene in sys.argv[1:]]"
    yield "`import torch`, for scale", [sys.executable, "-c", "import torch"], 0
    yield "`--help`", [*FLOODVIT, "--help"], 0
    for scene in ("radar.tif", "radar.zip", "optical.tif"):
        yield f"`inspect` {scene}", [*FLOODVIT, "inspect", scene], 0
    yield "One 512 px chip", [*FLOODVIT, "predict", chips[0]], 0.512**2
    yield f"{len(chips)} chips", [*FLOODVIT, "predict", *chips], len(chips) * 0.512**2
    yield f"{len(chips)} chips, Python call", [sys.executable, "-c", python_call, *chips], len(chips) * 0.512**2
    yield "Radar, 8192 px", [*FLOODVIT, "predict", "radar.tif"], large
    yield (
        "The same with torch in float32",
        [*FLOODVIT, "predict", "radar.tif", "segment.runtime=torch", "--device=cpu"],
        large,
    )
    yield "The same, striped and uncompressed", [*FLOODVIT, "predict", "striped.tif"], large
    yield "That, zipped", [*FLOODVIT, "predict", "radar.zip"], large
    yield "Radar, 20480 px", [*FLOODVIT, "predict", "whole.tif"], 20480**2 / 1e6
    yield "Optical, 13 bands, 8192 px", [*FLOODVIT, "predict", "optical.tif"], large
    yield "Optical, 4 bands at 1.6 m, 8192 px", [*FLOODVIT, "predict", "fine.tif"], large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=FOLDER, help="Sen1Floods11's folder")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    chips = sorted(map(str, arguments.data.absolute().rglob("*_S1Hand.tif")))[:200]
    if not chips:
        raise SystemExit(f"{arguments.data} holds no Sen1Floods11 chips. Run `make data`, or give DATA=FOLDER.")
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.scenes", arguments.data, folder], check=True)
        print("| Whole process | Seconds | Mpx/s | Peak MiB |\n|---|---|---|---|")
        for title, command, megapixels in cases(chips):
            seconds, peak = measure(command, Path(folder), arguments.repeats)
            rate = f"{megapixels / seconds:.1f}" if megapixels else ""
            print(f"| {title} | {seconds:.2f} | {rate} | {peak:.0f} |", flush=True)

    from benchmarks.forward import forward_rates

    print("\n| Forward pass | Mpx/s |\n|---|---|")
    for name, speed in forward_rates():
        print(f"| {name} | {speed:.1f} |")


if __name__ == "__main__":
    main()
