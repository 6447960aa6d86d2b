"""A DEM under one map, on blocks of the map's pixels that are about as large as the DEM's own cells."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from floodvit.grid import Grid
from floodvit.sources.dem import Dem
from floodvit.sources.overlay import chunks
from floodvit.sources.resample import resample
from floodvit.tiling import in_threads

#: The radius of the relief that may be noise.
RELIEF_M = 30
#: A fine DEM under a wide map is coarsened until a kilometre of rows has no more cells than this.
_MAX_CELLS = 2**21


@dataclass(frozen=True)
class Ground:
    """Heights are float32 metres, with NaN for no data. They are kept in a scratch file."""

    grid: Grid
    step: int  #: the map's pixels along a side of one cell
    file: Path

    @classmethod
    def store(cls, dem: Dem, map_grid: Grid, file: Path) -> Self:
        pixel_m = max(map_grid.pixel_m)
        step = max(round(min(dem.cell_m) / pixel_m), math.ceil((map_grid.width * 1000 / pixel_m / _MAX_CELLS) ** 0.5))
        grid = map_grid.coarsen(step, step)
        down, across = (max(1, int(min(grid.pixel_m) / side)) for side in dem.cell_m)
        source = dem.grid.coarsen(down, across)
        heights = partial(
            resample, partial(dem.read, factors=(down, across)), source, fill=np.float32(np.nan), bilinear=True
        )
        with file.open("wb") as out:
            for strip in in_threads(heights, map(grid.crop, chunks(grid.window, pixels=2**20))):
                out.write(strip.data)
        return cls(grid, step, file)

    def read(self, top: int, bottom: int) -> np.ndarray:
        """Rows of `grid`. The first and the last row stand in for any beyond them."""
        return np.memmap(self.file, np.float32, "r", shape=self.grid.shape).take(range(top, bottom), 0, mode="clip")

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Bilinear heights at some positions on the map, which lie within one strip of it."""
        from scipy.ndimage import map_coordinates

        rows, columns = rows / self.step - 0.5, columns / self.step - 0.5
        top = int(np.floor(rows.min()))
        return map_coordinates(self.read(top, int(rows.max()) + 2), [rows - top, columns], order=1, mode="nearest")


def denoise(heights: np.ndarray, noise_m: float, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The heights after a Lee filter, and the variance of the fine relief round each cell, in square metres.

    The filter smooths relief that is no greater than the DEM's noise, and keeps banks and channels. ``noise_m`` is
    that of the mean of two cells, as a shore has it.
    """
    import cv2

    def blur(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), RELIEF_M / cell_m)

    gaps = np.isnan(heights)
    known = blur((~gaps).astype(np.float32)) + np.float32(1e-9) if gaps.any() else None

    def mean(values: np.ndarray) -> np.ndarray:
        return blur(values) if known is None else blur(np.where(gaps, np.float32(0), values)) / known

    detail = heights - mean(heights)
    variance, noise = mean(detail * detail), np.float32(2 * noise_m**2 + 1e-9)
    detail *= noise / np.maximum(variance, noise)
    return heights - detail, variance
