"""Cloud and its shadow, drawn water, silt, haze, calibration error and missing bands."""

import cv2
import numpy as np

from floodvit.ingest.bands import ESSENTIAL_OPTICAL_BANDS
from floodvit.training.augment.sample import Sample, fractal, water_shapes
from floodvit.training.labels import Label

_WAVELENGTH_UM = {"blue": 0.49, "green": 0.56, "red": 0.665, "nir": 0.84, "swir16": 1.61, "swir22": 2.2}
_CLEAR_WATER = {"blue": 0.025, "green": 0.035, "red": 0.022, "nir": 0.018, "swir16": 0.01, "swir22": 0.007}
#: Reflectance that a heavy load of silt adds to water.
_SILT = {"blue": 0.05, "green": 0.09, "red": 0.12, "nir": 0.07, "swir16": 0.005, "swir22": 0.003}
#: The bands of Cartosat MX, LISS-4 and LISS-3.
_SUBSETS = [{*ESSENTIAL_OPTICAL_BANDS, *more} for more in (["blue"], [], ["swir16"])]


def vary(sample: Sample, rng: np.random.Generator, clouds: bool) -> Sample:
    values = sample.values
    wavelength = _column([_WAVELENGTH_UM[band] for band in sample.bands])
    if rng.random() < 0.12:
        drawn, share = water_shapes(len(sample.label), rng)
        # The ground's darkest level stands for any haze that the chip already has.
        floor = np.nan_to_num(np.fmin.reduce(values, axis=(1, 2), keepdims=True)) * (wavelength < 0.7) * 0.7
        clear = _column([_CLEAR_WATER[band] for band in sample.bands]) * rng.uniform(0.4, 2)
        silt = _column([_SILT[band] for band in sample.bands]) * rng.random() ** 2
        values += share * (np.maximum(clear, floor) + silt - values)
        sample.label[drawn] = Label.WATER
    elif rng.random() < 0.2:
        # Only what already looks like open water: labels spill over the bank.
        water = (sample.label == Label.WATER) & (values[sample.bands.index("nir")] < 0.1)
        values += (
            _column([_SILT[band] for band in sample.bands]) * rng.random() * cv2.blur(water.astype(np.float32), (3, 3))
        )
    if clouds and rng.random() < 0.35:
        _add_clouds(sample, wavelength, rng)
    # Chips that are top-of-atmosphere already have their haze, and may lose some of it instead.
    darkest = float(np.nan_to_num(np.fmin.reduce(values[0], axis=None)))
    if rng.random() < 0.55:
        rayleigh = rng.uniform(0.04, 0.09) * (wavelength / 0.49) ** -3.5
        aerosol = rng.uniform(0, 0.25) ** 2 * (wavelength / 0.55) ** -rng.uniform(0.5, 1.5)
        haze = rayleigh * (1 if darkest < 0.07 else rng.uniform(-0.8, 0.2)) + aerosol
        values *= 1 - 1.5 * haze
        values += haze
    values *= _column(np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, len(values))).tolist())
    if rng.random() < 0.5:
        return sample.keep(_SUBSETS[rng.choice(len(_SUBSETS), p=[0.5, 0.35, 0.15])])
    return sample


def _column(per_band: list[float]) -> np.ndarray:
    return np.array(per_band, np.float32)[:, None, None]


def _add_clouds(sample: Sample, wavelength: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a cloud field and, shifted, its shadow. What they hide is labelled hidden."""
    values, _, label = sample
    size = label.shape[0]
    field = fractal(2 * size, int(rng.choice([1, 2, 3, 5, 8, 14])), rng, rng.uniform(0.45, 0.7))
    depth = np.maximum(field - rng.choice([rng.uniform(0, 1.4), rng.uniform(-2.5, 0.5)], p=[0.85, 0.15]), 0)
    opacity = 1 - np.exp(-depth * float(np.exp(rng.uniform(0.2, 2.2))))
    down, across = rng.integers(size // 16, size, 2) * rng.permutation([1, rng.random()])
    shade = cv2.GaussianBlur(opacity[int(down) :, int(across) :][:size, :size], (0, 0), rng.uniform(0.6, 2))
    shade = np.minimum(shade * 1.4, 1)
    cover = opacity[:size, :size]

    # Shadow is lit by the sky alone, which is blue.
    skylight = np.clip(rng.uniform(0.35, 0.65) * (wavelength / 0.49) ** -rng.uniform(0.5, 1.1), 0, 1)
    values *= 1 - shade * (1 - skylight)
    # Droplets and ice absorb in the short-wave infrared.
    absorbed = rng.uniform(0, 0.55) * np.clip(wavelength - 0.9, 0, None) ** 0.7 / 1.2
    tint = (wavelength / 0.55) ** rng.uniform(-0.1, 0.2) * (1 - absorbed)
    relief = 1 + 0.12 * field[size:, size:] + 0.25 * np.minimum(depth[:size, :size], 2)
    values += cover * (np.minimum(rng.uniform(0.25, 0.7) * relief, 1) * tint - values)

    dry = label == Label.DRY
    label[(cover > 0.15) | (dry & (shade > 0.28))] = Label.UNKNOWN
    # Water in shadow is still plainly water.
    label[(cover > 0.24) | (dry & (shade > 0.4))] = Label.HIDDEN
