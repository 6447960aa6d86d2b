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
    OUTSIDE = 255

    @property
    def label(self) -> str:
        return self.name.lower()


WET = (Cover.FLOOD, Cover.NORMAL_WATER, Cover.WATER)
#: The classes that get polygons.
DRAWN = (*WET, Cover.NOT_OBSERVED)
