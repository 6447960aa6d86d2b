"""What augmentation works on, and the random fields that it draws."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np


class Sample(NamedTuple):
    values: np.ndarray  #: float32 (band, row, column), dB or reflectance, NaN where unseen
    bands: tuple[str, ...]
    label: np.ndarray

    def keep(self, wanted: Collection[str]) -> "Sample":
        rows = [i for i, band in enumerate(self.bands) if band in wanted]
        return Sample(self.values[rows], tuple(self.bands[i] for i in rows), self.label)


def fractal(size: int, cells: int, rng: np.random.Generator, roughness: float = 0.55, octaves: int = 5) -> np.ndarray:
    """A smooth random square of roughly unit variance, whose largest features are ``size / cells`` across."""
    field = np.zeros((size, size), np.float32)
    weights = roughness ** np.arange(octaves)
    for octave, weight in enumerate((weights / np.linalg.norm(weights)).tolist()):
        nodes = min(cells * 2**octave + 1, size)
        noise = rng.standard_normal((nodes, nodes), np.float32)
        field += weight * cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)
    return field
