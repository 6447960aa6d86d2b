"""The picture of the ground that lies under the map: a small one of the whole, and close-ups of any part."""

import math
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from rasterio.windows import Window

from floodvit.grid import Grid
from floodvit.memory import row_blocks
from floodvit.sources.overlay import reproject_to_match, window_under
from floodvit.sources.pixels import Pixels

_MAX_SIDE = 1400
_RADAR_DB = {"copol": (-27.0, 0.0), "crosspol": (-34.0, -7.0)}
_BRIGHTEST_REFLECTANCE = 0.3
_UNSEEN_GREY = 230


class Picture(NamedTuple):
    """An image on a grid. Its values are brightness from 1 to 255, and 0 where the ground was not seen."""

    grid: Grid
    read: Callable[[Window], np.ndarray]  #: gives uint8 (channel, row, column): grey, or red, green and blue

    @classmethod
    def of(cls, pixels: np.ndarray, grid: Grid) -> Self:
        return cls(grid, lambda window: pixels[:, *window.toslices()])

    @classmethod
    def of_image(cls, image: Image.Image, grid: Grid) -> Self:
        return cls.of(np.maximum(np.moveaxis(np.asarray(image.convert("RGB")), -1, 0), 1), grid)

    def lay_on(self, pixels: np.ndarray, grid: Grid) -> None:
        """Put it on the (3, row, column) ``pixels`` of a grid, wherever it shows the ground."""
        own = np.zeros((len(self.read(Window(0, 0, 1, 1))), *grid.shape), np.uint8)
        reproject_to_match(self.read, self.grid, grid, own)
        np.copyto(pixels, own, where=own[0] > 0)


class Backdrop:
    """It is filled from a scene's strips as they are read, so that the scene is read once.

    Given a ``scratch`` folder, a large scene's every pixel is kept there for close-ups, at a byte a channel.
    """

    def __init__(self, grid: Grid, scratch: Path | None = None) -> None:
        self.step = -(-max(grid.shape) // _MAX_SIDE)  #: the map's pixels along the side of one of the picture's
        self.grid = grid.coarsen(self.step, self.step)
        self.pixels = np.zeros((3, *self.grid.shape), np.uint8)  #: as in a `Picture`
        self.details: list[Picture] = []  #: sharper pictures, of which the later prevail
        self._map_grid, self._top, self._file = grid, 0, None
        self._rows = np.minimum(np.arange(self.grid.height) * self.step + self.step // 2, grid.height - 1)
        if scratch and self.step > 1:
            handle, name = tempfile.mkstemp(".backdrop", dir=scratch)
            os.close(handle)
            self._file = Path(name)

    def add(self, band_names: Sequence[str], pixels: Pixels) -> None:
        """Take the next strip of a scene that is on the map's grid."""
        names, step, top = shown_bands(band_names), self.step, self._top
        height, width = pixels.values.shape[1:]
        levels = np.empty((height, len(names), width), np.uint8)
        for channel, name in enumerate(names):
            _quantise(pixels.values[band_names.index(name)], name, levels[:, channel])
        if self._file:
            with self._file.open("ab") as file:
                file.write(levels.data)
            self.details = [Picture(self._map_grid, self._read)]
        self._top += height
        first, last = np.searchsorted(self._rows, [top, self._top])
        # Averaging along the row calms speckle, and reads no more memory than one sample would.
        self.pixels[:, first:last] = _mean_along_rows(levels[self._rows[first:last] - top], step).swapaxes(0, 1)

    def paste(self, other: Backdrop) -> None:
        """Lay another grid's picture over this one, wherever it has one."""
        whole = Picture.of(other.pixels, other.grid)
        whole.lay_on(self.pixels, self.grid)
        self.details += other.details or [whole]

    def image(self) -> Image.Image | None:
        """The whole, on `grid`, unless there is no picture at all."""
        return _as_image(self.pixels) if self.pixels[0].any() else None

    def close_up(self, window: Window, max_side: int) -> tuple[Image.Image, int] | None:
        """A window of the map, and the map's pixels along one of its own. None if `image` is as good."""
        step, grid = math.ceil(max(window.width, window.height) / max_side), self._map_grid.crop(window)
        details = [detail for detail in self.details if window_under(detail.grid, grid)]
        if step > self.step or not (details or self.step == 1):
            return None
        pixels = np.zeros((3, *grid.shape), np.uint8)
        # Only a scene that was kept in scratch has details of all its ground.
        is_kept = self._file and self._top
        for detail in details if is_kept else (Picture.of(self.pixels, self.grid), *details):
            detail.lay_on(pixels, grid)
        return _as_image(pixels).reduce(step), step

    def _read(self, window: Window) -> np.ndarray:
        height, width = self._map_grid.shape
        rows, columns = window.toslices()
        stored = np.memmap(str(self._file), np.uint8, "r").reshape(height, -1, width)
        return np.array(stored[rows, :, columns].swapaxes(0, 1))


def shown_bands(names: Sequence[str]) -> Sequence[str]:
    """One band of radar, or red, green and blue."""
    return ("red", "green", "blue" if "blue" in names else "green") if "red" in names else names[:1]


def brightness(values: np.ndarray, band: str, brightest: float = 1) -> np.ndarray:
    """From 0 to ``brightest``. The stretch is fixed, so that one pass can be compared with the next."""
    low, high = _RADAR_DB.get(band, (0, _BRIGHTEST_REFLECTANCE))
    stretched = np.clip(values, low, high)
    stretched -= low
    stretched *= (brightest if band in _RADAR_DB else brightest**2) / (high - low)
    return stretched if band in _RADAR_DB else np.sqrt(stretched, out=stretched)


def _quantise(values: np.ndarray, band: str, out: np.ndarray) -> None:
    """Give ``out`` the values of a `Picture`, from one band's rows."""
    for rows in row_blocks(values):
        level = brightness(values[rows], band, 254)
        level += 1
        out[rows] = np.fmax(level, 0, out=level) if np.isnan(level.min()) else level


def _mean_along_rows(levels: np.ndarray, step: int) -> np.ndarray:
    """The mean of those of each ``step`` values along the last axis that were seen."""
    if step == 1:
        return levels
    total, seen = np.zeros((2, *levels[..., ::step].shape), np.uint16)
    for start in range(step):
        part = levels[..., start::step]
        total[..., : part.shape[-1]] += part
        seen[..., : part.shape[-1]] += part > 0
    return total // np.maximum(seen, 1)


def _as_image(pixels: np.ndarray) -> Image.Image:
    """Grey where no pixel has a colour, as with radar."""
    red, green, blue = pixels
    shown = red if (red == green).all() and (red == blue).all() else np.moveaxis(pixels, 0, -1)
    return Image.fromarray(np.where(shown, shown, np.uint8(_UNSEEN_GREY)))
