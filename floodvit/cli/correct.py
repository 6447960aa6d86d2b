"""Apply an analyst's polygons, marked water or dry, to a delivery, and export them as chips for fine-tuning."""

import argparse
from pathlib import Path

from floodvit.cli import options, predict
from floodvit.cli.progress import show_progress
from floodvit.errors import InputError
from floodvit.fields import files_in
from floodvit.shell import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_words(parser, "DELIVERY [FILE]", "a folder that predict wrote, then any files of corrections")
    parser.add_argument("--chips", type=Path, metavar="DIR", help="also write the corrections here, as labelled chips")
    parser.add_argument("--afresh", action="store_true", help="drop the corrections that were applied before")
    parser.add_argument("--scene", metavar="SCENE", help="for --chips: the delivery's scene, if it has moved")
    predict.add_map_options(parser, but=("--bands", "--units", "--acquired", "--output"))


def run(arguments: argparse.Namespace) -> int:
    from floodvit.correct import UNCORRECTED, correct
    from floodvit.products.publish.manifest import refusing_edits
    from floodvit.settings import PredictConfig

    if not (paths := options.paths(arguments)):
        raise InputError("usage", "no delivery was given", "Name the folder that predict wrote")
    config = options.settings(PredictConfig, "predict", arguments)
    # The layers of --context are given too, so they prevail over the recorded ones.
    given = options.keys_given(arguments) | files_in(config).keys()
    delivery = Path(paths[0])
    with refusing_edits(delivery, delivery / UNCORRECTED), show_progress(delivery.absolute().name) as progress:
        more = {"afresh": arguments.afresh, "chips": arguments.chips, "moved_scene": arguments.scene}
        result, chips = correct(delivery, paths[1:], config, given, progress, **more)
    marked = result.summary["corrections"]["marked_ha"]
    print(f"Marked {marked['water']:,.1f} ha as water and {marked['dry']:,.1f} ha as dry.")
    predict.announce(result)
    if result.summary["config"]["publish"].get("event_page"):
        print("The batch's next run brings this into the event's page, sheets and alerts.")
    if arguments.chips:
        command = f"floodvit train {quoted(arguments.chips)} --finetune shipped"
        print(f"Chips written: {chips}. Fine-tune with: {command}")
    return 0
