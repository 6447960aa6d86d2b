"""Flood that the earlier pass saw too, because that pass was itself taken during the flood.

A pass of a few days before cannot overrule a layer that knows the ground as land. But tarmac, a sandbank or a new pond
also looks like water in both passes. They are small and a flood is wide, which is how they are told apart here.
"""

from collections.abc import Iterable, Iterator
from itertools import starmap

import numpy as np

from floodvit.classes import FloodClass
from floodvit.grid import Grid
from floodvit.stages.neighbourhood import with_margin
from floodvit.strip import KNOWN_WATER, MapBand, Strip

#: It is water in both maps, on ground that a layer knows as usually dry, and is taken for flood.
LASTING = MapBand("lasting", is_flag=True)
#: Water is wide where it and the new flood have this many hectares, in a square that reaches this far each way.
_WIDE_HA, _REACH_M = 20, 500


def keep_lasting_flood(strips: Iterable[Strip], grid: Grid) -> Iterator[Strip]:
    """The strips flag all that could be `LASTING`. Its wide parts become flood, and the rest loses the flag."""
    import cv2

    rows, columns = (round(_REACH_M / side) for side in grid.pixel_m)
    wide_pixels = _WIDE_HA * 10_000 / np.prod(grid.pixel_m)

    def on_dry_ground(strip: Strip) -> np.ndarray:
        return strip.auxiliary[LASTING] | (strip.classes == np.uint8(FloodClass.FLOOD))

    def mark(strip: Strip, water: np.ndarray, own: slice) -> Strip:
        if (lasting := strip.auxiliary[LASTING]).any():
            square, border = (2 * columns + 1, 2 * rows + 1), cv2.BORDER_CONSTANT
            near = cv2.boxFilter(water.view(np.uint8), cv2.CV_32S, square, normalize=False, borderType=border)
            lasting = lasting & (near[own] >= wide_pixels)
            strip.classes[lasting] = FloodClass.FLOOD
        return strip.with_bands({LASTING: lasting, KNOWN_WATER: strip.auxiliary[KNOWN_WATER] & ~lasting})

    return starmap(mark, with_margin(strips, on_dry_ground, rows, grid.height))
