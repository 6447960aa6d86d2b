"""Wind, noise floor, speckle, filtering, calibration error and missing polarisations, and drawn water."""

import cv2
import numpy as np

from floodvit.ingest.bands import to_db, to_power
from floodvit.training.augment.sample import Sample, fractal
from floodvit.training.labels import Label

#: Backscatter in dB that wind adds to open water, and that the receiver's noise adds everywhere.
_WIND_DB = {"copol": (-24.0, -14.0), "crosspol": (-34.0, -26.0)}
_CALM_DB = {"copol": (-24.0, -17.5), "crosspol": (-30.0, -24.5)}
_NOISE_DB = (-30.0, -23.0)
_LOOKS = 5.0


def vary(sample: Sample, rng: np.random.Generator) -> Sample:
    power = to_power(sample.values)
    size = power.shape[-1]

    def speckle(looks: float) -> np.ndarray:
        return rng.standard_gamma(looks, power.shape, np.float32) / looks

    if rng.random() < 0.25:
        strength = rng.random()
        levels = np.array([np.interp(strength, (0, 1), _WIND_DB[band]) for band in sample.bands], np.float32)
        water = cv2.blur((sample.label == Label.WATER).astype(np.float32), (5, 5))
        power += to_power(levels[:, None, None] + 2 * fractal(size, 2, rng, octaves=3)) * water**2 * speckle(_LOOKS)
    if rng.random() < 0.15:
        power += 10 ** (rng.uniform(*_NOISE_DB) / 10) * speckle(_LOOKS)
    choice = rng.random()
    if choice < 0.1:
        power *= speckle(rng.uniform(4, 20))
    elif choice < 0.25:
        # Analysts often filter speckle before they map.
        sigma = rng.uniform(0.5, 2.0)
        power = np.stack([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in power])
    if rng.random() < 0.15:
        _draw_water(sample._replace(values=power), rng)
    values = to_db(power)
    values += rng.normal(0, 1.0) + rng.normal(0, 0.5, (len(values), 1, 1)).astype(np.float32)
    sample = sample._replace(values=values)
    if len(sample.bands) > 1 and rng.random() < 0.2:
        return sample.keep(["copol" if rng.random() < 0.7 else "crosspol"])
    return sample


def _draw_water(sample: Sample, rng: np.random.Generator) -> None:
    """Draw lakes, channels or ponds into linear power.

    Real labels were traced on optical images and miss the radar's shoreline by a pixel or two. These do not.
    """
    power, bands, label = sample
    size = label.shape[0]
    field = fractal(size, int(rng.integers(1, 6)), rng)
    kind = rng.integers(3)
    if kind == 0:
        water = field > rng.uniform(-1.2, 1.2)
    elif kind == 1:
        water = np.abs(field) < rng.uniform(1, 3) * np.hypot(*np.gradient(field))
    else:
        water = np.zeros_like(label, bool)
        for top, left, height, width in rng.integers([0, 0, 3, 3], [size, size, size // 2, size // 2], (3, 4)):
            water[top : top + height, left : left + width] = True
    share = cv2.GaussianBlur(water.astype(np.float32), (0, 0), rng.uniform(0.1, 0.6))
    looks = float(np.exp(rng.uniform(0.7, 4)))
    for plane, band in zip(power, bands, strict=True):
        speckle = cv2.GaussianBlur(rng.standard_gamma(looks, label.shape, np.float32) / looks, (0, 0), 0.7)
        plane += share * (10 ** (rng.uniform(*_CALM_DB[band]) / 10) * speckle - plane)
    label[water] = Label.WATER
