"""Vary a chip as another pass, sensor or day would have, in physical units and before encoding."""

import os

# albumentations otherwise asks PyPI for its latest version on import.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np

from floodvit.ingest import Modality
from floodvit.training.augment import optical, radar
from floodvit.training.augment.sample import Sample, fractal
from floodvit.training.labels import Label

#: Change of size, as a fraction. Radar chips are all 10 m, and scenes are often coarser.
_ZOOM = {Modality.SAR: (-0.6, 0.3), Modality.OPTICAL: (-0.1, 0.2)}


class Augmenter:
    """Cuts one random training tile from a chip. The result depends only on the chip and ``rng``."""

    def __init__(self, modality: Modality, tile: int, clouds: bool) -> None:
        self._modality, self._clouds = modality, clouds
        # Geometry only: albumentations' brightness transforms clip negative values, which erases dB.
        self._geometry = A.Compose(
            [
                A.RandomScale(_ZOOM[modality], mask_interpolation=cv2.INTER_NEAREST_EXACT, p=0.3),
                A.PadIfNeeded(tile, tile, border_mode=cv2.BORDER_REFLECT),
                A.RandomCrop(tile, tile),
                A.SquareSymmetry(),
            ]
        )

    def __call__(self, chip: Sample, rng: np.random.Generator) -> Sample:
        self._geometry.set_random_seed(int(rng.integers(2**31)))
        cut = self._geometry(image=chip.values.transpose(1, 2, 0), mask=chip.label)
        sample = Sample(
            np.array(np.atleast_3d(cut["image"]).transpose(2, 0, 1), order="C"), chip.bands, cut["mask"].copy()
        )
        sample = radar.vary(sample, rng) if self._modality is Modality.SAR else optical.vary(sample, rng, self._clouds)
        if rng.random() < 0.15:
            _cut_swath_edge(sample.values, rng, dark_rim=self._modality is Modality.SAR)
        sample.label[np.isnan(sample.values[0])] = Label.UNKNOWN
        return sample


def _cut_swath_edge(values: np.ndarray, rng: np.random.Generator, dark_rim: bool) -> None:
    size = values.shape[-1]
    angle = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2])
    rows, columns = np.ogrid[-size // 2 : size // 2, -size // 2 : size // 2]
    inside = rng.uniform(-0.1, 0.48) * size - rows * np.sin(angle) - columns * np.cos(angle)
    values[:, inside < 0] = np.nan
    if dark_rim and rng.random() < 0.7:
        # A real radar swath ends in a few pixels of border noise, as dark as water. Their label stays as it is.
        values[:, inside < rng.uniform(1, 5) + 0.7 * fractal(size, 16, rng, octaves=2)] -= rng.uniform(6, 22)
