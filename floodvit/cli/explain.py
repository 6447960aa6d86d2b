"""Show why one spot was mapped as it was: the evidence, and what the network attended to."""

import argparse
from pathlib import PurePath
from typing import TYPE_CHECKING

from floodvit.cli import options, predict
from floodvit.cli.progress import show_progress
from floodvit.errors import InputError
from floodvit.fields import numbers

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--at", type=numbers, metavar="LON,LAT", help="the spot, in degrees")
    options.add_scene_words(parser)
    predict.add_map_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from floodvit.settings import PredictConfig

    config = options.settings(PredictConfig, "predict", arguments)
    if len(arguments.at or ()) != 2:
        raise InputError("--at", "one spot is needed", "Give its longitude and latitude, such as --at 91.02,26.31")
    return explain_scenes(options.paths(arguments), tuple(arguments.at), config)


def explain_scenes(scenes: list[str], at: tuple[float, float], config: PredictConfig) -> int:
    from floodvit.explain import explain
    from floodvit.sources.remote import display

    def explain_one(scene: str) -> None:
        with show_progress(PurePath(display(scene)).name) as progress:
            explanation = explain(scene, at, config, progress)
        print(*explanation.words, f"Picture: {explanation.picture}", sep="\n")

    return options.for_each_scene(scenes, explain_one)
