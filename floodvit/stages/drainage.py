"""Height above the nearest drainage (HAND), and slope, from a DEM. They are worked out a tile at a time, and cached."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np
import xxhash
from rasterio.windows import Window

from floodvit.classes import NODATA
from floodvit.grid import Grid
from floodvit.memory import mapped
from floodvit.sources.dem import Dem
from floodvit.sources.overlay import window_under
from floodvit.sources.resample import resample
from floodvit.strip import HAND
from floodvit.tiling import in_threads
from floodvit.writing import write_whole

#: Part of each cached tile's name, so raise it when the method changes.
FORMAT_VERSION = 1
#: In cells. Water finds its drainage within a kilometre or two, so a margin stands in for the whole basin.
_TILE, _MARGIN = 512, 80
_NO_DATA = -9999.0
CELL_M = 30
#: This far above the ground for a kilometre or two round it, a channel needs this many times the usual catchment.
_TERRACE_M, _RIVER_FACTOR = 5, 10


@dataclass(frozen=True)
class Drainage:
    dem: Dem
    drainage_km2: float  #: a channel counts as drainage once this much ground drains through it

    @cached_property
    def factors(self) -> tuple[int, int]:
        """The DEM's rows and columns in one cell of `grid`."""
        rows, columns = (max(1, round(CELL_M / side)) for side in self.dem.cell_m)
        return rows, columns

    @cached_property
    def grid(self) -> Grid:
        return self.dem.grid.coarsen(*self.factors)

    def prepare(self, ground: Grid, cache: Path) -> Callable[[Grid], np.ndarray]:
        """Work out the tiles under ``ground`` that the cache lacks.

        Returns a function that gives two bands of bytes on any grid there: `HAND`, and the slope in degrees.
        """
        window = window_under(self.grid, ground)
        tiles = sorted(_tiles(window)) if window else []
        made = in_threads(partial(self._cached_tile, cache), tiles)
        files = {tile: file for tile, file in zip(tiles, made, strict=True) if file}

        def read(grid: Grid) -> np.ndarray:
            bands = (partial(_read_tiles, files, band) for band in range(2))
            return np.stack([resample(band, self.grid, grid, np.uint8(NODATA)) for band in bands])

        return read

    def _cached_tile(self, cache: Path, corner: tuple[int, int]) -> Path | None:
        """The file of the tile that starts at this (row, column), unless the DEM has nothing there."""
        (top, left), side = corner, _TILE + 2 * _MARGIN
        elevation = self.dem.read(Window(left - _MARGIN, top - _MARGIN, side, side), self.factors)
        if np.isnan(elevation[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]).all():
            return None
        metres = np.round(self.grid.crop(Window(left, top, _TILE, _TILE)).pixel_m, 2)
        # Named by its content, a tile serves any pass over the area, and never a DEM that has changed.
        key = xxhash.xxh3_128_hexdigest(elevation.tobytes() + np.append(metres, self.drainage_km2).tobytes())
        file = cache / f"v{FORMAT_VERSION}_{key}.raw"
        if not file.is_file() or file.stat().st_size != 2 * _TILE**2:
            write_whole(file, _derive(elevation, metres, self.drainage_km2).tobytes())
        return file


def _read_tiles(files: dict[tuple[int, int], Path], band: int, window: Window) -> np.ndarray:
    out = np.full((window.height, window.width), NODATA, np.uint8)
    for top, left in _tiles(window) & files.keys():
        part = window.intersection(Window(left, top, _TILE, _TILE))

        def within(row: int, column: int, part: Window = part) -> tuple[slice, ...]:
            return Window(part.col_off - column, part.row_off - row, part.width, part.height).toslices()

        tile = mapped(files[top, left], np.uint8).reshape(2, _TILE, _TILE)[band]
        out[within(window.row_off, window.col_off)] = tile[within(top, left)]
    return out


def _tiles(window: Window) -> set[tuple[int, int]]:
    rows, columns = (range(start // _TILE * _TILE, stop, _TILE) for start, stop in window.toranges())
    return set(product(rows, columns))


def _derive(elevation: np.ndarray, metres: np.ndarray, drainage_km2: float) -> np.ndarray:
    """A tile's two bands, from the heights of the tile and its margin. ``metres`` is a cell's height and width."""
    # Flow is routed over the lowest cell of every four, which keeps the channels, and is a quarter of the work.
    floor = np.fmin.reduce([elevation[row::2, column::2] for row in (0, 1) for column in (0, 1)])
    level = _drainage_level(floor, drainage_km2 * 1e6 / (4 * metres.prod()))
    height = (elevation - level.repeat(2, axis=0).repeat(2, axis=1)) / HAND.step

    # The slope needs only one cell of the margin.
    near, tile = slice(_MARGIN - 1, 1 - _MARGIN), slice(_MARGIN, -_MARGIN)
    bands = np.clip([height[tile, tile], _slope(elevation[near, near], metres)[1:-1, 1:-1]], 0, NODATA - 1).round()
    return np.where(np.isnan(elevation[tile, tile]), NODATA, bands).astype(np.uint8)


def _slope(elevation: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """Degrees, by Horn's method, which is a Sobel filter. A neighbour with no height counts as level with the cell."""
    import cv2

    known = ~np.isnan(elevation)
    heights, weights = np.where(known, elevation, np.float32(0)), known.astype(np.float32)
    down, across = (
        (cv2.Sobel(heights, -1, *order) - heights * cv2.Sobel(weights, -1, *order)) / float(8 * side)
        for order, side in zip(((0, 1), (1, 0)), metres, strict=True)
    )
    return np.degrees(np.arctan(np.sqrt(down * down + across * across)))


def _drainage_level(floor: np.ndarray, cells: float) -> np.ndarray:
    """The height of the channel that each cell drains to. A channel has so many ``cells`` upstream."""
    import pyflwdir
    from scipy import ndimage

    known = ~np.isnan(floor)
    total, weight = (
        ndimage.uniform_filter(ndimage.uniform_filter(np.where(known, x, 0.0), 31), 31)
        for x in (floor.astype(float), 1)
    )
    above_surroundings = floor - total / np.maximum(weight, 1e-9)
    # A flat would drain along its first row, as if a stream ran there. A slight tilt sends it towards lower ground.
    flow = pyflwdir.from_dem(np.where(known, floor - 0.01 * above_surroundings, _NO_DATA).astype(np.float32), _NO_DATA)

    # Where water goes on dead flat ground is a guess, and on a terrace it follows the DEM's noise.
    sloping = ndimage.maximum_filter(np.nan_to_num(floor, nan=-np.inf), 3) > ndimage.minimum_filter(
        np.nan_to_num(floor, nan=np.inf), 3
    )
    upstream, in_valley = flow.accuflux(sloping.astype(np.int32)), above_surroundings < _TERRACE_M
    drains = upstream >= cells * np.where(in_valley, 1, _RIVER_FACTOR)
    # Ground that drains off the DEM is measured from where it leaves, or else from the nearest drainage.
    drains.flat[flow.idxs_pit] |= in_valley.flat[flow.idxs_pit]
    if not drains.any():
        return floor
    # This is `flow.hand`, which is not compiled, and takes four times as long as all the rest.
    level = flow.fillnodata(np.where(drains, floor, np.float32(_NO_DATA)), _NO_DATA, "up")
    nearest = ndimage.distance_transform_edt(~drains, return_distances=False, return_indices=True)
    return np.where(level == _NO_DATA, floor[tuple(nearest)], level)
