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


def water_shapes(size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Lakes, channels or ponds: where they are, and the share of each pixel's signal that is theirs.

    Real labels miss the shoreline by a pixel or two, and often leave narrow channels out. These do not.
    """
    field = fractal(size, int(rng.integers(1, 6)), rng)
    kind = rng.integers(3)
    if kind == 0:
        water = field > rng.uniform(-1.2, 1.2)
    elif kind == 1:
        water = np.abs(field) < rng.uniform(1, 3) * np.hypot(*np.gradient(field))
    else:
        water = np.zeros((size, size), bool)
        for top, left, height, width in rng.integers([0, 0, 3, 3], [size, size, size // 2, size // 2], (3, 4)):
            water[top : top + height, left : left + width] = True
    return water, cv2.GaussianBlur(water.astype(np.float32), (0, 0), rng.uniform(0.1, 0.7))
