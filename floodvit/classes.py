"""The classes of a flood map. Their values are the pixel values of classes.tif."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

#: In a band of bytes, where the value is not known.
NODATA = 255


class FloodClass(IntEnum):
    DRY = 0
    FLOOD = 1
    NORMAL_WATER = 2
    WATER = 3  #: water, with no reference to tell whether it is flood
    NOT_OBSERVED = 4
    SEASONAL_WATER = 5  #: water where a reference shows it for part of a usual year
    POSSIBLE_WATER = 6  #: seen and not called water, but there is reason to doubt that it is dry
    OUTSIDE = 255

    @property
    def label(self) -> str:
        return self.name.lower()


WET = (FloodClass.FLOOD, FloodClass.NORMAL_WATER, FloodClass.WATER, FloodClass.SEASONAL_WATER)
#: Seen, and not called water.
LAND = (FloodClass.DRY, FloodClass.POSSIBLE_WATER)
OBSERVED = (*LAND, *WET)
UNSEEN = (FloodClass.NOT_OBSERVED, FloodClass.OUTSIDE)
#: The water that should not be there, or may not be, from the worst.
HARMFUL = (FloodClass.FLOOD, FloodClass.WATER, FloodClass.SEASONAL_WATER)
#: The classes that get polygons, in order of value.
DRAWN = tuple(sorted((*WET, FloodClass.NOT_OBSERVED, FloodClass.POSSIBLE_WATER)))
#: From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {
    FloodClass.DRY: (245, 240, 225, 255),
    FloodClass.FLOOD: (213, 94, 0, 255),
    FloodClass.NORMAL_WATER: (86, 180, 233, 255),
    FloodClass.WATER: (0, 114, 178, 255),
    FloodClass.NOT_OBSERVED: (153, 153, 153, 255),
    FloodClass.SEASONAL_WATER: (240, 228, 66, 255),
    FloodClass.POSSIBLE_WATER: (240, 196, 160, 255),
    FloodClass.OUTSIDE: (0, 0, 0, 0),
}
#: Users see depth in these bands, by their upper limits in metres.
DEPTH_BANDS = {"under 0.5 m": 0.5, "0.5 to 1.5 m": 1.5, "1.5 to 3 m": 3.0, "over 3 m": float("inf")}


def is_any(classes: np.ndarray, wanted: Iterable[FloodClass]) -> np.ndarray:
    """`numpy.isin` for a raster of classes, several times as fast."""
    first, *others = map(np.uint8, wanted)
    found = classes == first
    for value in others:
        found |= classes == value
    return found


def looked_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """``table[values]`` for bytes and a table of 256 bytes. numpy would first widen each value to eight."""
    return np.frombuffer(values.tobytes().translate(table.tobytes()), np.uint8).reshape(values.shape)


def depth_band(metres: np.ndarray) -> np.ndarray:
    """The name of each depth's band, masked where the depth is masked or NaN."""
    metres = np.ma.masked_invalid(metres)
    names, limits = np.array(list(DEPTH_BANDS), object), list(DEPTH_BANDS.values())
    return np.ma.array(names[np.searchsorted(limits, metres.filled(0), "right")], mask=np.ma.getmaskarray(metres))
