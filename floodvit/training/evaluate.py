"""Score a checkpoint on a data set, leaving out any chip that it was trained on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from floodvit.errors import InputError, require
from floodvit.ingest import Scene
from floodvit.mapping.segment import load_segmenter
from floodvit.model.checkpoint import read_checkpoint
from floodvit.model.segmenter import NetworkSegmenter
from floodvit.training.config import EvaluateConfig
from floodvit.training.labels import open_labelled
from floodvit.training.layouts import find_chips
from floodvit.training.scoring import classify_chip, confusion, scores


def evaluate(config: EvaluateConfig) -> dict[str, Any]:
    if not config.data.folders:
        raise InputError("usage", "no data set was given", "Try `floodvit evaluate data/sen1floods11`")
    data = config.data
    if config.segment.checkpoint and not data.sensor:
        data = replace(data, sensor=read_checkpoint(Path(config.segment.checkpoint)).card.modality)
    chips = [chip for chip in find_chips(data) if chip.split in (config.split, None)]
    confusions, models, trained_on = [], set(), 0
    for chip in chips:
        scene, label = open_labelled(chip, data, config.ingest)
        segmenter = load_segmenter(scene.modality, config.segment)
        if isinstance(segmenter, NetworkSegmenter) and chip.fingerprint() in segmenter.card.trained_on:
            trained_on += 1
            continue
        classes = classify_chip(_keep(scene, config.keep_bands), segmenter, config.tiling, config.segment.threshold)
        confusions.append(confusion(label, classes))
        models.add(segmenter.describe()["name"])
    if not confusions:
        cause = f"the {config.split} split has no chip" + (" that the model was not trained on" if trained_on else "")
        raise InputError(", ".join(data.folders), cause, "Choose another --split or data set")
    return {
        "model": " and ".join(sorted(models)),
        "split": config.split,
        "chips": len(confusions),
        **scores(confusions),
        "warnings": [f"{trained_on} chips that the model was trained on were left out."] if trained_on else [],
    }


def _keep(scene: Scene, names: list[str] | None) -> Scene:
    if names is None:
        return scene
    require(bool(names) and set(names) <= set(scene.band_names), "keep_bands", f"some of {', '.join(scene.band_names)}")
    return replace(scene, bands=tuple(band for band in scene.bands if band.name in names))
