"""Score a segmenter on labelled chips, through the path that prediction takes."""

from collections.abc import Iterable

import numpy as np

from floodvit.ingest import Scene
from floodvit.mapping.classes import WET, Cover
from floodvit.mapping.segment import segment
from floodvit.model.segmenter import Segmenter
from floodvit.tiling import TilingConfig
from floodvit.training.labels import Label


def classify_chip(scene: Scene, segmenter: Segmenter, tiling: TilingConfig, threshold: float) -> np.ndarray:
    return np.concatenate([strip.classes for strip in segment(scene, segmenter, tiling, threshold)])


def confusion(label: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Pixel counts: labelled dry, water or hidden (rows) against called dry, water or unseen (columns)."""
    called = np.where(np.isin(classes, WET), 1, np.where(classes == Cover.DRY, 0, 2))
    known = label != Label.UNKNOWN
    return np.bincount(3 * label[known] + called[known], minlength=9).reshape(3, 3)


def scores(confusions: Iterable[np.ndarray]) -> dict[str, float | None]:
    """Pooled scores, None where there is nothing to measure. Water called unseen counts as missed."""
    dry, water, hidden = sum(confusions, np.zeros((3, 3), int))

    def share(part: int, whole: int) -> float | None:
        return round(float(part / whole), 4) if whole else None

    return {
        "water_iou": share(water[1], water.sum() + dry[1]),
        "precision": share(water[1], water[1] + dry[1]),
        "recall": share(water[1], water.sum()),
        "ground_called_unseen": share(dry[2] + water[2], dry.sum() + water.sum()),
        "hidden_called_unseen": share(hidden[2], hidden.sum()),
        "hidden_called_water": share(hidden[1], hidden.sum()),
    }
