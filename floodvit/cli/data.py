"""Download Sen1Floods11's labelled chips from its public bucket. Repeating the command resumes."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from floodvit.cli.progress import show_progress

BUCKET = "https://storage.googleapis.com/sen1floods11/v1.1"
FOLDER = Path("data", "sen1floods11")
_SENSORS = ("sar", "optical")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=FOLDER, metavar="DIR", help="default: %(default)s")
    parser.add_argument("--sensor", choices=_SENSORS, help="download one sensor's chips only")
    parser.add_argument("--url", default=BUCKET, help="a mirror of %(default)s")


def run(arguments: argparse.Namespace) -> int:
    folder = fetch(arguments.output, arguments.url, [arguments.sensor] if arguments.sensor else _SENSORS)
    print(f"Sen1Floods11: {folder}")
    return 0


def fetch(folder: Path = FOLDER, url: str | None = None, sensors: Sequence[str] = _SENSORS) -> Path:
    from floodvit.training.download import download_sen1floods11

    with show_progress("Sen1Floods11") as progress:
        download_sen1floods11(url or BUCKET, folder, sensors, lambda done: progress("downloading", done))
    return folder
