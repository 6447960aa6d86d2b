"""A map that is stored part-way through the stages, for those that must see all of it before they can give any."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from floodvit.floodmap.flood_map import FloodMap
from floodvit.grid import Grid
from floodvit.sources.overlay import chunks
from floodvit.strip import CLASSES, PROBABILITY, MapBand, Strip

_PART_PIXELS = 2**21


class Draft(Iterator[Strip]):
    """Its strips can be taken once, which frees its disk. A stage that is handed one can instead read it at will."""

    def __init__(self, stored: FloodMap) -> None:
        self.stored, self.bands = stored, stored.bands
        self._windows = stored.windows()

    @staticmethod
    def of(strips: Iterable[Strip], grid: Grid, folder: Path) -> Draft:
        """Store the strips, unless the stage before has done so."""
        return strips if isinstance(strips, Draft) else Draft(FloodMap.store(strips, grid, folder, summed=False))

    def read(self, band: MapBand, window: Window) -> np.ndarray:
        """One band, in a full-width window."""
        return self.stored.read(band, window)

    def strip(self, window: Window) -> Strip:
        """Every band, in a full-width window."""
        return _strip({band: self.read(band, window) for band in self.bands}, window.row_off)

    def __next__(self) -> Strip:
        if (window := next(self._windows, None)) is None:
            self.stored.discard()
            raise StopIteration
        return self.strip(window)


def in_parts(strip: Strip) -> Iterator[Strip]:
    """The strip as thinner ones. The network's are too large for a stage that adds many bands."""
    *windows, last = chunks(Window(0, 0, *strip.classes.shape[::-1]), pixels=_PART_PIXELS)
    for window in (*windows, last):
        # Later stages hold the last part while the next strip is made, and a view would keep all of this one.
        rows, keep = window.toslices()[0], np.copy if windows and window is last else np.asarray
        yield _strip({band: keep(pixels[rows]) for band, pixels in strip.bands.items()}, strip.top + rows.start)


def _strip(bands: dict[MapBand, np.ndarray], top: int) -> Strip:
    return Strip(bands.pop(CLASSES), bands.pop(PROBABILITY, None), bands, top)
