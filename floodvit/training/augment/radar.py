"""Wind, noise floor, speckle, filtering, calibration error and missing polarisations, and drawn water."""

import cv2
import numpy as np

from floodvit.ingest.bands import to_db, to_power
from floodvit.training.augment.sample import Sample, fractal, water_shapes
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
    """Draw calm water into linear power."""
    power, bands, label = sample
    if rng.random() < 0.15:
        # Heavy filtering leaves dry ground as smooth as water.
        level = rng.uniform(-11.5, -6)
        power[:] = to_power(
            np.array([level - (band == "crosspol") * rng.uniform(5, 7.5) for band in bands], np.float32)
        )[:, None, None]
        label[:] = Label.DRY
    water, share = water_shapes(label.shape[0], rng)
    looks = float(np.exp(rng.uniform(0.7, 4)))
    for plane, band in zip(power, bands, strict=True):
        speckle = cv2.GaussianBlur(rng.standard_gamma(looks, label.shape, np.float32) / looks, (0, 0), 0.7)
        plane += share * (10 ** (rng.uniform(*_CALM_DB[band]) / 10) * speckle - plane)
    label[water] = Label.WATER
