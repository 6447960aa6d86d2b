"""Time whole processes, ours and the peers', from start to exit. Run it on a quiet machine."""

import argparse
import compileall
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import PEERS
from benchmarks.cases import Case, cases
from floodvit.cli.data import FOLDER

#: By the name that each is imported by. sarsen comes with those of its dependencies that floodvit lacks.
_PEER_PACKAGES = {
    "geoai": "geoai-py==0.43.1",
    "terratorch": "terratorch==1.2.13",
    "sarsen": "sarsen==0.9.6 xarray-sentinel==0.9.6 xarray==2026.9.0 rioxarray==0.19.0 flox==0.11.2"
    " numpy-groupies==0.18.0 xmlschema==4.3.2 elementpath==5.1.4",
}


def measure(case: Case, folder: Path, repeats: int) -> tuple[float, float, float]:
    """Median seconds on the clock and of CPU time, and the highest peak of resident memory in MiB."""
    seconds, cpu_seconds, peaks = [], [], []
    for _ in range(repeats):
        shutil.rmtree(folder / "outputs", ignore_errors=True)
        if case.before:
            subprocess.run(case.before, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        start = time.perf_counter()
        process = subprocess.Popen(case.command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {case.command}")
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(usage.ru_utime + usage.ru_stime)
        peaks.append(usage.ru_maxrss / 1024)
    return statistics.median(seconds), statistics.median(cpu_seconds), max(peaks)


def report(chosen: list[Case], folder: Path, repeats: int) -> None:
    print("| Whole process | Seconds | Ratio | CPU seconds | CPU ratio | Mpx/s | Peak MiB |\n" + "|---" * 7 + "|")
    times: dict[str | None, float] = {}
    cpu: dict[str | None, float] = {}
    stages = []
    for case in chosen:
        title, _, megapixels, against, _ = case
        times[title], cpu[title], peak = measure(case, folder, repeats)
        timings = " | ".join(
            f"{own[title]:.2f} | " + (f"{own[title] / own[against]:.2f}" if against in own else "")
            for own in (times, cpu)
        )
        rate = f"{megapixels / times[title]:.1f}" if megapixels else ""
        print(f"| {title} | {timings} | {rate} | {peak:.0f} |", flush=True)
        if "radar, 8192" in title.lower():
            stages.append((title, json.loads((folder / "outputs/radar/summary.json").read_text())["seconds"]))
    for title, seconds in stages:
        print(f"\n{title}, seconds by stage: {seconds}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=FOLDER, help="Sen1Floods11's folder")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", metavar="REGEX", help="only the cases whose title has this")
    parser.add_argument("--grd", type=Path, metavar="SAFE", help="any VV and VH IW GRD's folder, for its annotation")
    arguments = parser.parse_args()
    data = arguments.data.absolute()
    chips = sorted(map(str, data.rglob("*_S1Hand.tif")))[:200]
    if not chips:
        raise SystemExit(f"{data} holds no Sen1Floods11 chips. Run `make data`, or give DATA=FOLDER.")
    chosen = [case for case in cases(data, chips) if re.search(arguments.only or "", case.title)]

    # Everything heavy runs in a child, since a child's peak memory starts from its parent's.
    python = [sys.executable]
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])
    # As pip does for the peers, and for floodvit unless it is installed as editable.
    compileall.compile_dir(Path(__file__).parents[1] / "floodvit", quiet=1)
    if subprocess.call([*python, "-c", "import torch; exit(not torch.cuda.is_available())"]):
        print("The GPU cases are skipped: there is no CUDA GPU.\n")
        chosen = [case for case in chosen if not case.title.startswith("GPU")]
    if not arguments.grd:
        print("The GRD cases are skipped: give --grd.\n")
        chosen = [case for case in chosen if not case.title.startswith("GRD")]
    if missing := [pin for name, pins in _PEER_PACKAGES.items() if not (PEERS / name).exists() for pin in pins.split()]:
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--ignore-requires-python", "--target", str(PEERS)]
        subprocess.run([*python, *install, *missing], check=True)
    with tempfile.TemporaryDirectory() as folder:
        words = {word for case in chosen for word in (*case.command, *(case.before or ()))}
        subprocess.run([*python, "-m", "benchmarks.scenes", data, *words - {*chips}], cwd=folder, check=True)
        if any(case.title.startswith("GRD") for case in chosen):
            inputs = arguments.grd.absolute(), data, *words - {*chips}
            subprocess.run([*python, "-W", "ignore", "-m", "benchmarks.grd", *inputs], cwd=folder, check=True)
        report(chosen, Path(folder), arguments.repeats)
        if not arguments.only:
            subprocess.run([*python, "-m", "benchmarks.floors"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
