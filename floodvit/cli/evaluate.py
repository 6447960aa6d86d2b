"""Score a checkpoint on labelled chips, through the path that predict uses."""

import argparse
import json

from floodvit.cli import options

_TITLES = {
    "water_iou": "Water IoU, pooled",
    "precision": "Precision",
    "recall": "Recall",
    "ground_called_unseen": "Labelled ground called not observed",
    "hidden_called_unseen": "Cloud and shadow called not observed",
    "hidden_called_water": "Cloud and shadow called water",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser)
    options.add_model_options(parser)
    options.add_option(parser, "--split", key="split", metavar="NAME", help="valid, test or bolivia")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(arguments: argparse.Namespace) -> int:
    from floodvit.training.config import EvaluateConfig
    from floodvit.training.evaluate import evaluate

    config = options.settings(EvaluateConfig, "evaluate", arguments, {"data.folders": options.paths(arguments) or None})
    report = evaluate(config)
    if arguments.json:
        print(json.dumps(report, indent=2))
        return 0
    print(f"{report['model']} on {report['chips']} chips ({report['split']})")
    for warning in report["warnings"]:
        print(f"Warning: {warning}")
    for key, title in _TITLES.items():
        if report[key] is not None:
            print(f"  {title:<38}{report[key]:.4f}")
    return 0
