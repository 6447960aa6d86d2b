"""Simulate a radar scene of a river in flood, and map it."""

import argparse
from pathlib import Path

from floodvit.cli.predict import map_scenes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("outputs"), metavar="DIR", help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> int:
    from floodvit.config import load_config
    from floodvit.pipeline import PredictConfig
    from floodvit.simulation import write_demo_scene

    scene = arguments.output / "simulated_flood.tif"
    write_demo_scene(scene)
    print(f"{scene} is simulated: it shows what floodvit writes, not how accurate it is.")
    return map_scenes([str(scene)], load_config(PredictConfig, "predict", values={"output_dir": arguments.output}))
