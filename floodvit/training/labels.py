"""What a pixel can be labelled, and the rules that make or correct labels from an optical image's own reflectance.

A rule labels only what is plain, and leaves the rest unknown. Each takes bands by name, as (row, column) reflectance.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation

Bands = Mapping[str, np.ndarray]
#: What the rules read.
NEEDED_BANDS = ("blue", "green", "red", "nir", "swir16")
#: About what the air adds to green at the top of the atmosphere, where the water index is usually cut at 0.
AIR_IN_GREEN = 0.04
#: An image whose darkest blue is brighter than this still has the air in it: it is at the top of the atmosphere.
DARKEST_BLUE_WITH_AIR = 0.05


class Label(IntEnum):
    DRY = 0
    WATER = 1
    HIDDEN = 2  #: cloud, its shadow, or snow
    NOT_WATER = 3  #: dry or hidden, as at the thin edge of a cloud over land. Only rules and augmentation give it
    FIRMLY_DRY = 4  #: thin dry ground that counts several times over. Only augmentation gives it
    UNKNOWN = 255


def mndwi(bands: Bands) -> np.ndarray:
    """The modified normalised difference water index. Reflectance under 0.001 is noise."""
    green, swir = (np.maximum(bands[name], 0.001) for name in ("green", "swir16"))
    return (green - swir) / (green + swir)


def plainly_dry(bands: Bands) -> np.ndarray:
    return (mndwi(bands) < -0.3) & (bands["swir16"] > 0.12)


def plainly_water(bands: Bands) -> np.ndarray:
    """A hill's shadow also has a high index, but it is dim in green, and about as bright in the near infrared."""
    green, nir = bands["green"], bands["nir"]
    return (mndwi(bands) > 0.2) & (nir < 0.1) & ((nir < 0.6 * green) | (green > 0.09))


def shallows(bands: Mapping[str, Any], air: Any) -> Any:
    """Shores and thin floods: a water index over 0 once ``air`` is added to green, and no plants. Arrays or tensors."""
    return (bands["green"] + air > bands["swir16"]) & (bands["nir"] < 1.55 * (bands["red"] + air / 2))


def _snow(bands: Bands) -> np.ndarray:
    return (mndwi(bands) > 0.4) & (bands["blue"] > 0.28) & (bands["nir"] > 0.15)


def corrected(label: np.ndarray, bands: Bands) -> np.ndarray:
    """Keep a label where the image agrees with it, and overrule it where the image is plain."""
    index, wet, dry = mndwi(bands), label == Label.WATER, label == Label.DRY
    black = (bands["nir"] < 0.05) & (bands["swir16"] < 0.05)
    water = plainly_water(bands)
    shallow = shallows(bands, 0 if np.nanmin(bands["blue"], initial=1) > DARKEST_BLUE_WITH_AIR else AIR_IN_GREEN)
    return _first_true(
        (~wet & ~dry, label),
        (plainly_dry(bands), Label.DRY),
        (wet & ((index > 0) | black | shallow), Label.WATER),
        (water | (_near(water, 2) & shallow), Label.WATER),
        (dry & (index < -0.1), Label.DRY),
    )


def clear_day(bands: Bands) -> np.ndarray:
    """Labels for a cloudless top-of-atmosphere image. Away from plain water, dark ground is a shadow or a roof."""
    index, snow, water = mndwi(bands), _snow(bands), plainly_water(bands)
    near_water, near_snow = _near(water, 4), _near(snow, 4)
    return _first_true(
        (snow, Label.HIDDEN),
        (near_snow, Label.UNKNOWN),
        (water | (near_water & shallows(bands, 0) & (bands["green"] < 0.15)), Label.WATER),
        (index < -0.1, Label.DRY),
        (~near_water & (bands["nir"] > bands["green"] * np.where(index < 0.05, 1, 1.3)), Label.DRY),
    )


def cloudy_day(bands: Bands, clear: Bands) -> np.ndarray:
    """Labels for a cloudy top-of-atmosphere image, from how it differs from the ``clear`` one of the same ground."""
    ground = clear_day(clear)
    under_snow = _near(ground == Label.HIDDEN, 4)
    # Shores move between the two days, and ponds fill.
    land = (ground == Label.DRY) & ~_near(ground == Label.WATER, 3)
    land &= ~((mndwi(bands) > 0) & _near(ground == Label.WATER, 40))
    whiter = bands["blue"] - np.where(under_snow, 0.1, np.minimum(clear["blue"], 0.2))
    light = np.maximum(*(bands[name] / np.maximum(clear[name], 0.001) for name in ("nir", "swir16")))
    return _first_true(
        (_snow(bands) | (whiter > 0.09), Label.HIDDEN),
        (land & (light < 0.62), Label.HIDDEN),
        (plainly_water(bands) & ((ground == Label.WATER) | (under_snow & (bands["nir"] < 0.035))), Label.WATER),
        (land & (whiter < 0.025) & (light > 0.85) & (mndwi(bands) < -0.1), Label.DRY),
        (land | (under_snow & (mndwi(bands) < -0.2)), Label.NOT_WATER),
    )


def _near(mask: np.ndarray, pixels: int) -> np.ndarray:
    return binary_dilation(mask, iterations=pixels)


def _first_true(*rules: tuple[np.ndarray, Label | np.ndarray]) -> np.ndarray:
    """Each pixel gets the label of the first rule that holds for it, or else is unknown."""
    conditions, labels = zip(*rules, strict=True)
    return np.select(conditions, [np.asarray(label, np.uint8) for label in labels], np.uint8(Label.UNKNOWN))
