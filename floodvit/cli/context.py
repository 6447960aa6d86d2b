"""Stock a folder with a region's layers, for --context: normal water, heights and land cover, and your own files."""

import argparse
from typing import TYPE_CHECKING

from floodvit.cli import options
from floodvit.cli.progress import show_progress
from floodvit.shell import quoted

if TYPE_CHECKING:
    from floodvit.context.record import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from floodvit.context.config import ContextConfig

    options.add_words(parser, "SCENE", "cover these scenes, rather than --area, --bbox or the districts")
    options.add_declared(parser, ContextConfig)


def run(arguments: argparse.Namespace) -> int:
    from floodvit.context.config import ContextConfig
    from floodvit.context.stock import Stock
    from floodvit.sources import locate_scene

    stock = Stock(options.settings(ContextConfig, "context", arguments))
    footprints: list[object] = []

    def locate(scene: str) -> None:
        footprints.append(locate_scene(scene, stock.ingest).grid.footprint)

    status = 0
    if scenes := options.paths(arguments):
        status = options.for_each_scene(scenes, locate)
        if not footprints:
            return status
    try:
        with show_progress(stock.folder.absolute().name) as progress:
            stock.run(footprints, progress)
    except BaseException:
        if any(stock.index.tiles.values()):
            print("The tiles so far are kept. The same command goes on from there.")
        raise
    print(*stock.notes, *_contents(stock.record), f"Map with: --context {quoted(stock.folder.absolute())}", sep="\n")
    if scenes and (lines := _as_options(stock.record)):
        print("Or with the downloads alone:", *lines, sep="\n")
    return status


def _contents(record: Record) -> list[str]:
    from floodvit.context.datasets import DATASETS
    from floodvit.context.record import LAYERS

    known = {dataset.name: f"{dataset.title}. {dataset.credit}" for some in DATASETS.values() for dataset in some}
    return [
        f"{layer}: {known.get(entry.rpartition('/')[2], entry)}"
        for layer in LAYERS
        for entry in record.layers.get(layer, ())
    ]


def _as_options(record: Record) -> list[str]:
    from floodvit.context.index import TILES

    return [
        f"  --{layer.replace('_', '-')} {quoted(record.folder.absolute() / TILES / name)}"
        for layer in record.layers
        for name in record.downloaded(layer)
    ]
