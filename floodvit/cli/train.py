"""Train a model on labelled chips, or fine-tune one. Repeating a command resumes its run."""

import argparse
import logging
import warnings

from floodvit.cli import data, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser)
    options.add_option(parser, "-o", "--output", key="output_dir", metavar="DIR", help="the run's folder")
    options.add_option(
        parser, "--finetune", key="fit.finetune", metavar="FILE", help="start from this checkpoint, or from 'shipped'"
    )


def run(arguments: argparse.Namespace) -> int:
    from floodvit.training.config import TrainConfig
    from floodvit.training.defaults import suited_overrides

    def settings(**changes: object) -> TrainConfig:
        given = argparse.Namespace(**vars(arguments) | changes)
        return options.settings(TrainConfig, "train", given, {"data.folders": options.paths(arguments) or None})

    # Of two overrides Hydra takes the later, so the user's own prevail.
    config = settings(words=[*suited_overrides(settings(show_config=False)), *arguments.words])
    if not config.data.folders:
        config.data.folders = [str(data.fetch(sensors=[config.data.sensor or "sar"]))]

    from floodvit.memory import reuse_freed
    from floodvit.training.fit import fit

    reuse_freed()
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*(exists and is not empty|LeafSpec|does not have many workers)")
    path = fit(config)
    if path:
        print(f"Model: {path}\nCurves and examples: {path.parent}")
    return 0
