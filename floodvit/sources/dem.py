"""A digital elevation model (DEM), from one file or from tiles, as heights in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window, intersect

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.sources.overlay import RasterLayer, window_under

_MAX_CELL_M = 100
_EARTH_M = (-500, 9000)


@dataclass(frozen=True)
class Dem:
    """Heights are as the files give them, which is usually above the geoid."""

    layer: RasterLayer
    cell_m: tuple[float, float]  #: the height and width of a cell, near the scene

    @classmethod
    def open(cls, paths: Sequence[str | Path], near: Grid) -> Dem:
        """Raises `NoOverlapError` if no file lies under the grid ``near``."""
        layer = RasterLayer.open(paths, near)
        for file in layer.files:
            if file.dtype == "uint8":
                cause = "it holds bytes, as a hillshade or a map of classes does"
                raise InputError(file.path, cause, "Give heights in metres")
        cell_m = layer.grid.crop(window_under(layer.grid, near)).pixel_m
        if max(cell_m) > _MAX_CELL_M:
            cause = f"its cells of {max(cell_m):,.0f} m are past the limit of {_MAX_CELL_M} m"
            raise InputError(layer.name, cause, "Give a finer DEM, such as `floodvit context` downloads")
        return cls(layer, cell_m)

    @property
    def grid(self) -> Grid:
        return self.layer.grid

    def read(self, window: Window, factors: tuple[int, int] = (1, 1)) -> np.ndarray:
        """Float32 metres, NaN for no data, in a window of ``grid.coarsen(*factors)``. It may reach past the edge."""
        heights = np.full((window.height, window.width), np.nan, np.float32)
        whole = self.grid.coarsen(*factors).window
        if not intersect(window, whole):
            return heights
        part, (down, across) = window.intersection(whole), factors
        native = Window(part.col_off * across, part.row_off * down, part.width * across, part.height * down)
        values = self.layer.read(native.intersection(self.grid.window), (part.height, part.width))
        # Untagged fill, such as -9999, or the zeros that gdalwarp leaves round high ground, would be a chasm.
        values[values < _EARTH_M[0]] = np.nan
        land = values[values > 0]
        if land.size and 10 <= land.min() < land.max():
            values[values == 0] = np.nan
        if (values > _EARTH_M[1]).any():
            cause = f"it has values up to {np.nanmax(values):g}, which are not heights in metres"
            raise InputError(self.layer.name, cause, "Tag its no-data value or its scale with gdal_edit")
        row, column = part.row_off - window.row_off, part.col_off - window.col_off
        heights[row : row + part.height, column : column + part.width] = values
        return heights
