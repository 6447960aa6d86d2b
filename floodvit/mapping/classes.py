"""The classes of a flood map. Their values are the pixel values of classes.tif."""

from enum import IntEnum

#: In the probability raster, where the ground was not seen.
UNKNOWN = 255


class Cover(IntEnum):
    DRY = 0
    FLOOD = 1
    NORMAL_WATER = 2
    WATER = 3  #: water, with no reference to tell whether it is flood
    NOT_OBSERVED = 4
    SEASONAL_WATER = 5  #: water where a reference shows it for part of a usual year
    OUTSIDE = 255

    @property
    def label(self) -> str:
        return self.name.lower()


WET = (Cover.FLOOD, Cover.NORMAL_WATER, Cover.WATER, Cover.SEASONAL_WATER)
OBSERVED = (Cover.DRY, *WET)
UNSEEN = (Cover.NOT_OBSERVED, Cover.OUTSIDE)
#: The water that should not be there, or may not be, from the worst.
HARMFUL = (Cover.FLOOD, Cover.WATER, Cover.SEASONAL_WATER)
#: The classes that get polygons, in order of value.
DRAWN = tuple(sorted((*WET, Cover.NOT_OBSERVED)))
#: From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {
    Cover.DRY: (245, 240, 225, 255),
    Cover.FLOOD: (213, 94, 0, 255),
    Cover.NORMAL_WATER: (86, 180, 233, 255),
    Cover.WATER: (0, 114, 178, 255),
    Cover.NOT_OBSERVED: (153, 153, 153, 255),
    Cover.SEASONAL_WATER: (240, 228, 66, 255),
    Cover.OUTSIDE: (0, 0, 0, 0),
}
