"""Where in the image each pixel of the map was recorded, given the DEM.

The range-Doppler model is solved only at nodes 320 m apart, at three heights, which gives the line and the pixel as
quadratics in height. Those are interpolated to cells of 20 m, and evaluated at the DEM's heights. The map is worked
through in fixed blocks, so a pixel's value does not depend on the window that it is asked for in.
"""

from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import cv2
import numpy as np
from rasterio.windows import Window, union

from floodvit.grid import Grid
from floodvit.sources.dem import Dem
from floodvit.sources.grd.geoid import geoid_height, is_ellipsoidal
from floodvit.sources.grd.geometry import NODE_PX, PIXEL_M, RangeDoppler
from floodvit.sources.grd.sea import TieCells
from floodvit.sources.grd.visibility import layover_or_shadow

#: Rows and columns of the map's pixels. A tile is small enough for a core's cache.
_BLOCK, _TILE = (1024, 2048), (256, 512)
#: A mountain lays over, or shades, ground up to 5 km away along a line of the image.
_MARGIN = 5 * NODE_PX, 16 * NODE_PX
#: The DEM is read for several blocks at once, since its own tiles are large, and slow to decode.
#: For an area of only a few blocks it is read once.
_DEM_READ_PX, _FEW_BLOCKS = 5 * _BLOCK[1], 15
_CELL_PX = 2
_CELLS_PER_NODE = NODE_PX // _CELL_PX
_HEIGHTS_M = np.array([0.0, 3000, 6000])
_HIGHEST_M = 9000
#: A DEM that ends at the sea ends lower than this, for the most part.
_SHORE_M = 20
#: The first row and column of a block or a tile.
_Corner = tuple[int, int]


class Tile(NamedTuple):
    """A small window of the map, as float32 places in the image. They are kept at cells, with one more all round."""

    window: Window
    line_cells: np.ndarray
    pixel_cells: np.ndarray
    hidden_cells: np.ndarray

    def lookup(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's line and pixel in the image, and whether it is in layover or shadow, or has no height."""
        top, left = (_CELL_PX + start % _CELL_PX for start in (self.window.row_off, self.window.col_off))
        own = np.s_[top : top + self.window.height, left : left + self.window.width]
        hidden = _enlarged(self.hidden_cells.view(np.uint8), _CELL_PX, cv2.INTER_NEAREST).view(bool)
        return _enlarged(self.line_cells, _CELL_PX)[own], _enlarged(self.pixel_cells, _CELL_PX)[own], hidden[own]


class _Nodes(NamedTuple):
    """The model over a block and its margin."""

    line: np.ndarray  #: (power of the height above sea level, row, column)
    pixel: np.ndarray
    in_dem: np.ndarray  #: (column or row, row, column) in the DEM as it is read, with whole numbers at its centres
    geoid: np.ndarray  #: metres from the ellipsoid up to sea level

    @property
    def dem_window(self) -> Window:
        left, top = np.floor(self.in_dem.min(axis=(1, 2))).astype(int).tolist()
        right, bottom = (np.ceil(self.in_dem.max(axis=(1, 2))).astype(int) + 2).tolist()
        return Window(left, top, right - left, bottom - top)


class TerrainLookup:
    """It holds only the blocks under the last window that it was asked for."""

    def __init__(self, model: RangeDoppler, grid: Grid, dem: Dem, area: Window) -> None:
        """``area`` is the part of ``grid`` that will be asked for."""
        self._model, self._grid, self._dem = model, grid, dem
        self._tie_cells = TieCells(model.annotation.tie_points, dem)
        down, across = (max(1, int(_CELL_PX * PIXEL_M / side)) for side in dem.cell_m)
        self._dem_factors, self._dem_grid = (down, across), dem.grid.coarsen(down, across)
        self._is_ellipsoidal = is_ellipsoidal(dem)
        corners = [corner for corner, _ in _split(area, _BLOCK)]
        self._read_ahead = dict(self._read_dem(corners)) if len(corners) <= _FEW_BLOCKS else None
        #: The planes of a `Tile`, or None for a block that the swath misses.
        self._blocks: dict[_Corner, list[np.ndarray] | None] = {}

    def tiles(self, window: Window) -> Iterator[Tile]:
        """Tiles that cover the window of the map, but for those far outside the swath."""
        blocks = dict(_split(window, _BLOCK))
        self._blocks = {corner: planes for corner, planes in self._blocks.items() if corner in blocks}
        unsolved = (corner for corner in blocks if corner not in self._blocks)
        for _, together in groupby(unsolved, lambda corner: (corner[0], corner[1] // _DEM_READ_PX)):
            self._solve(list(together))
        for corner, part in blocks.items():
            if planes := self._blocks[corner]:
                for _, tile in _split(part, _TILE):
                    cells = tuple(
                        slice((start - first) // _CELL_PX, (stop - 1 - first) // _CELL_PX + 3)
                        for (start, stop), first in zip(tile.toranges(), corner, strict=True)
                    )
                    yield Tile(tile, *(plane[cells] for plane in planes))

    def _read_dem(self, corners: list[_Corner]) -> Iterator[tuple[_Corner, tuple[_Nodes, np.ndarray]]]:
        """The nodes and the DEM's own cells for each of these blocks that the swath reaches."""
        if not (solved := {corner: nodes for corner in corners if (nodes := self._nodes(corner))}):
            return
        whole = union([nodes.dem_window for nodes in solved.values()])
        dem = self._dem.read(whole, self._dem_factors)
        for corner, nodes in solved.items():
            own = nodes.dem_window
            part = dem[own.row_off - whole.row_off :, own.col_off - whole.col_off :][: own.height, : own.width]
            yield corner, (nodes, part)

    def _solve(self, corners: list[_Corner]) -> None:
        self._blocks |= dict.fromkeys(corners)
        read = self._read_ahead or dict(self._read_dem(corners))
        for corner in read.keys() & corners:
            nodes, part = read[corner]
            own = nodes.dem_window
            x = _enlarged(nodes.in_dem[0] - own.col_off, _CELLS_PER_NODE)
            y = _enlarged(nodes.in_dem[1] - own.row_off, _CELLS_PER_NODE)
            heights = cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            if self._is_ellipsoidal:
                heights -= _enlarged(nodes.geoid, _CELLS_PER_NODE)
            self._blocks[corner] = self._drape(nodes, heights)

    def _nodes(self, corner: _Corner) -> _Nodes | None:
        rows, columns = (
            np.arange(first - margin, first + size + margin, NODE_PX) + NODE_PX / 2
            for first, size, margin in zip(corner, _BLOCK, _MARGIN, strict=True)
        )
        lon, lat = self._grid.lonlat(*np.meshgrid(columns, rows))
        geoid = geoid_height(lon, lat)
        places = self._model.locate(lon, lat, geoid + _HEIGHTS_M[:, None, None])
        line, pixel = np.einsum("ph,ahrc->aprc", np.linalg.inv(np.vander(_HEIGHTS_M, increasing=True)), places)
        (lines, pixels), slack = self._model.annotation.shape, 3 * NODE_PX
        along = (line[0] > -slack) & (line[0] < lines + slack)
        across = (pixel[0] > -slack) & (pixel[0] + _HIGHEST_M * pixel[1] < pixels + slack)
        if not _within_margin(along & across, NODE_PX).any():
            return None
        return _Nodes(line, pixel, np.array(self._dem_grid.position(lon, lat)) - 0.5, geoid)

    def _drape(self, nodes: _Nodes, heights: np.ndarray) -> list[np.ndarray]:
        """The planes of a `Tile` for a whole block, from the ``heights`` of its cells and of its margin's."""
        gaps = np.isnan(heights)
        if has_gaps := gaps.any():
            tie_cells = self._tie_cells.holding(nodes.line[0], nodes.pixel[0])
            sea = _sea(heights, gaps, self._tie_cells.gaps_are_sea(*tie_cells))
            heights[sea], gaps[sea] = 0, False
        hidden = gaps if gaps.all() else gaps | _out_of_sight(nodes, heights)
        if has_gaps:
            # A rough height still tells whether the ground is in the image, and so not observed, or outside it.
            np.copyto(heights, _enlarged(self._tie_cells.height[tie_cells], _CELLS_PER_NODE), where=gaps)
        heights = _within_margin(heights, _CELL_PX)
        # The line hardly changes with height, so its square term is left out.
        return [
            _evaluate(nodes.line[:2], heights),
            _evaluate(nodes.pixel, heights),
            _within_margin(hidden, _CELL_PX).copy(),
        ]


def _sea(heights: np.ndarray, gaps: np.ndarray, nodes_at_sea: np.ndarray) -> np.ndarray:
    """The gaps in the DEM that are sea by the tie points, unless the DEM breaks off at them high above it."""
    sea = gaps & _enlarged(nodes_at_sea.view(np.uint8), _CELLS_PER_NODE, cv2.INTER_NEAREST).view(bool)
    shore = heights[cv2.dilate(sea.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~gaps]
    return np.zeros_like(sea) if shore.size and np.median(shore) > _SHORE_M else sea


def _out_of_sight(nodes: _Nodes, heights: np.ndarray) -> np.ndarray:
    """Layover and shadow, with the direction of view and the incidence taken along the block's middle row."""
    middle = nodes.line.shape[1] // 2
    line_down, line_across = (change[middle].mean() for change in np.gradient(nodes.line[0]))
    pixel_down, pixel_across = (change[middle] for change in np.gradient(nodes.pixel[0]))
    skew = -line_across / line_down
    step_m = _CELL_PX * PIXEL_M * np.hypot(1, skew)
    # Raising a point by a metre brings it as much nearer as moving it 1 / tan(incidence) metres along the line.
    pixels_per_m = (pixel_across + skew * pixel_down) / _CELLS_PER_NODE / step_m
    incidence = np.arctan(np.abs(pixels_per_m / nodes.pixel[1, middle])).repeat(_CELLS_PER_NODE)
    if pixel_across.mean() > 0:
        return layover_or_shadow(heights, step_m, incidence, skew)
    return layover_or_shadow(cv2.flip(heights, 1), step_m, incidence[::-1], -skew)[:, ::-1]


def _evaluate(terms: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A polynomial in height, whose ``terms`` are given at a block's nodes, at the cells of `_within_margin`."""
    beyond = _CELLS_PER_NODE - 1
    total, *lower = (
        _enlarged(_within_margin(term, NODE_PX), _CELLS_PER_NODE)[beyond:-beyond, beyond:-beyond]
        for term in terms[::-1]
    )
    for term in lower:
        total *= heights
        total += term
    return total


def _within_margin(plane: np.ndarray, step_px: int) -> np.ndarray:
    """The nodes or cells of a block itself, and one more on each side to interpolate from."""
    rows, columns = (margin // step_px - 1 for margin in _MARGIN)
    return plane[rows:-rows, columns:-columns]


def _enlarged(plane: np.ndarray, factor: int, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    plane = plane.astype(np.float32) if plane.dtype == np.float64 else plane
    return cv2.resize(plane, None, fx=factor, fy=factor, interpolation=method)


def _split(window: Window, size: tuple[int, int]) -> Iterator[tuple[_Corner, Window]]:
    """The first row and column of each block of ``size`` that the window reaches, and the window's part of it."""
    (top, bottom), (left, right) = window.toranges()
    for row, column in product(
        range(top - top % size[0], bottom, size[0]), range(left - left % size[1], right, size[1])
    ):
        y, x = max(row, top), max(column, left)
        yield (row, column), Window(x, y, min(column + size[1], right) - x, min(row + size[0], bottom) - y)
