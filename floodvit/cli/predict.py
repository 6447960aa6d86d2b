"""Map the water in one or more scenes."""

import argparse
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import TYPE_CHECKING

from floodvit.cli import options
from floodvit.cli.progress import show_progress

if TYPE_CHECKING:
    from floodvit.pipeline import Result
    from floodvit.settings import PredictConfig
    from floodvit.sources.source import Source

_WET = ("flood", "water", "seasonal_water", "normal_water", "possible_water")
_SITES = {"units": "Admin units", "places": "Places"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scene_words(parser)
    parser.add_argument("--mosaic", metavar="NAME", help="make one map of all the scenes, in the folder of this name")
    add_map_options(parser)


def add_map_options(parser: argparse.ArgumentParser, but: Collection[str] = ()) -> None:
    from floodvit.settings import PredictConfig

    options.add_declared(parser, PredictConfig, but=but)


def run(arguments: argparse.Namespace) -> int:
    from floodvit import pipeline
    from floodvit.settings import PredictConfig

    config, scenes = options.settings(PredictConfig, "predict", arguments), options.paths(arguments)
    if arguments.mosaic is None or not scenes:
        return map_scenes(distinct(scenes), config)
    with show_progress(arguments.mosaic) as progress:
        result = pipeline.run(pipeline.open_source(scenes, config, arguments.mosaic), config, progress)
    _announce_new(result)
    return 0


def distinct(scenes: list[str]) -> list[str]:
    """Without repeats. The tiles of one export are one scene."""
    from floodvit.sources.export_tiles import export_of

    return list({tuple(export_of(scene).tiles): scene for scene in scenes}.values())


def map_scenes(scenes: list[str], config: PredictConfig, open_source: Callable[[str], Source | str] = str) -> int:
    """Map each alone, and return the exit status."""
    from floodvit import pipeline
    from floodvit.sources.remote import display

    def map_one(scene: str) -> None:
        with show_progress(PurePath(display(scene)).name) as progress:
            result = pipeline.run(open_source(scene), config, progress)
        _announce_new(result)

    return options.for_each_scene(scenes, map_one)


def _announce_new(result: Result) -> None:
    """Whoever opens the folder that they named would otherwise take an earlier map for this one."""
    from floodvit.products.publish.delivery import plain_name

    announce(result)
    if (named := result.folder.with_name(plain_name(result.summary["scene"]))) != result.folder:
        print(f"That is not {named}, which holds another map or an edited one, and was left as it is.")


def announce(result: Result) -> None:
    summary, area = result.summary, result.area_ha
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")
    wet = [f"{area[name]:,.1f} ha of {name.replace('_', ' ')}" for name in _WET if area[name]]
    found = f"{', '.join(wet) or '0.0 ha of water'} in {summary['observed_ha']:,.1f} ha observed"
    unseen = f", {area['not_observed']:,.1f} ha not observed" if area["not_observed"] else ""
    print(
        f"{summary['scene']} ({summary['sensor']}): {found if summary['observed_ha'] else 'nothing observed'}{unseen}"
    )
    if summary["terrain"] and any((excluded := summary["terrain"]["excluded_ha"]).values()):
        print(f"Excluded by terrain: {excluded['steep']:,.1f} ha too steep, {excluded['high']:,.1f} ha too high")
    for kind, counts in summary["rescue"].items():
        boats = f"; {counts['routes']} with a boat route, {counts['unreachable']} without"
        access = (
            f"{counts['in_water']} in water, {counts['possibly_cut_off']} possibly cut off, {counts['unknown']} unknown"
        )
        print(f"{_SITES[kind]}: {access}{boats if counts['routes'] or counts['unreachable'] else ''}")
    print(f"Files: {result.folder}")
