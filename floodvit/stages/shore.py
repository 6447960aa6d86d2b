"""Find the edges of a map's water that are true shores, and the height of the ground along them.

Only an edge against ground that was seen can be a shore. It is none at trees, which hide the water and lift the DEM,
at an analyst's line, on a steep bank, or where it runs dead straight over ground that does not rise from it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from floodvit.classes import LAND, WET, is_any
from floodvit.floodmap.regions import Regions, find_regions
from floodvit.floodmap.runs import chop, find_runs
from floodvit.stages.draft import Draft
from floodvit.stages.ground import Ground
from floodvit.strip import CLASSES, MARKED_DRY, MARKED_WATER, TREES

#: The shore is summed up in stretches, each within a square of this many of the ground's cells a side.
_STRETCH_CELLS = 12
#: The water is cut into pools by squares of at least this side, of which a map has about this many at most.
_POOL_M, _MAX_SQUARES = 110, 2**16
#: A shore has half its weight where the ground changes by this much over one cell.
_GENTLE_M = 2
#: A bank is steep from this gradient, if the ground also changes by more over one cell than a DEM's noise would.
_STEEP_GRADIENT, _STEEP_M = 0.4, 3
#: A DEM's cells are averages, which lift the foot of a hill and lower a dike. This share of the ground's curvature
#: across the shore is taken off.
_SHARPENING = 0.2
#: Points this near a line, in pixels, are on it. Rounding to pixels alone scatters them by 0.29.
_STRAIGHT_PIXELS = 0.35
#: A straight edge is a shore only where the ground rises from it by this gradient, and twice as fast as along it.
_MIN_GRADIENT = 0.003
#: The weight that is left to a stretch which does not follow a contour, since a DEM's noise can hide that it does.
_UNALIGNED_WEIGHT = 0.005

#: ``y`` and ``x`` are in kilometres down and across the map, and the next four in metres. ``noise`` is the standard
#: deviation of the heights along the stretch, and ``slope`` the ground's change over one cell. ``rises`` goes from -1,
#: where the ground falls away from the water all along, to 1. ``pixel`` is the number of a pixel of water on it.
STRETCH = np.dtype(
    [(name, "f4") for name in ("y", "x", "height", "noise", "slope", "length", "rises", "weight")] + [("pixel", "i8")]
)


class Shore(NamedTuple):
    pools: Regions  #: the water, cut up by squares. A pool is joined within itself, and to those that it borders
    side: int  #: of those squares, in pixels
    stretches: np.ndarray  #: of `STRETCH`
    #: Of `STRETCH` too: the edges that are too straight or flat to give a level, though the land past them was seen.
    limits: np.ndarray


def find_shore(draft: Draft, ground: Ground) -> Shore:
    grid, tile = draft.stored.grid, _STRETCH_CELLS * ground.step
    least = max(_POOL_M / max(grid.pixel_m), (grid.width * grid.height / _MAX_SQUARES) ** 0.5)
    side, stretches = tile * int(np.ceil(least / tile)), [np.zeros(0, STRETCH)]

    def water() -> Iterator[np.ndarray]:
        for window in draft.stored.windows(side):
            # With the row above and the row below, where there are any.
            top, rows = window.row_off, window.height
            around = Window(0, top - 1, grid.width, rows + 2).intersection(grid.window)
            classes = draft.read(CLASSES, around)
            wet, own = is_any(classes, WET), slice(top - around.row_off, top - around.row_off + rows)
            runs = find_runs(wet[own].view(np.uint8), top)
            if (edges := _edges(draft, around, classes, wet, own, ground.step)).size:
                stretches.append(_stretches(edges, wet, around.row_off, ground, grid.pixel_m))
            yield chop(runs[runs["class"] == 1], side)

    def square(runs: np.ndarray) -> np.ndarray:
        return runs["row"] // side * (grid.width // side + 1) + runs["start"] // side

    pools = find_regions(water(), square, grid, draft.stored.folder / "pools")
    edges = np.concatenate(stretches)
    is_limit = edges["weight"] == 0
    return Shore(pools, side, edges[~is_limit], edges[is_limit])


def _edges(draft: Draft, window: Window, classes: np.ndarray, wet: np.ndarray, own: slice, step: int) -> np.ndarray:
    """Pixels of water that meet open land, on every ``step``-th row and column of the window's ``own`` rows.

    Returns (4, n) integers: each one's row and column in the window, and the move down and across to the land.
    """
    rows, columns = np.nonzero(wet[own][step // 2 :: step, 1:] != wet[own][step // 2 :: step, :-1])
    rows = rows * step + step // 2 + own.start
    sideways = np.stack([rows, columns, rows, columns + 1])
    rows, columns = np.nonzero(np.diff(np.ascontiguousarray(wet[:, step // 2 :: step]), axis=0))
    columns = columns * step + step // 2
    pairs = np.hstack([sideways, np.stack([rows, columns, rows + 1, columns])])
    pairs = np.where(wet[pairs[0], pairs[1]], pairs, pairs[[2, 3, 0, 1]])
    water, land = tuple(pairs[:2]), tuple(pairs[2:])
    is_shore = is_any(classes[land], LAND) & (water[0] >= own.start) & (water[0] < own.stop)
    for flag, where in ((TREES, land), (MARKED_DRY, land), (MARKED_WATER, water)):
        if flag in draft.bands and is_shore.any():
            is_shore &= ~draft.read(flag, window)[where]
    return np.vstack([pairs[:2], pairs[2:] - pairs[:2]])[:, is_shore]


def _stretches(edges: np.ndarray, wet: np.ndarray, top: int, ground: Ground, pixel_m: tuple[float, ...]) -> np.ndarray:
    """Sum up the `_edges` of a window that starts at row ``top``, by square and by the water that they belong to.

    A stretch that is no shore has no weight.
    """
    import cv2

    (rows, columns, down, across), step = edges, ground.step
    y, x = rows + top + (1 + down) / 2, columns + (1 + across) / 2
    # In cells from the edge: towards the land and the water, near and far, and each way along the edge.
    out_by, along_by = np.array([[0.5, -0.5, 1.5, -1.5, 0, 0], [0, 0, 0, 0, 0.5, -0.5]])[..., None] * step
    land, water, inland, offshore, one, other = ground.at(
        y + out_by * down + along_by * across, x + out_by * across - along_by * down
    )
    rise, slope, height = land - water, np.hypot(land - water, one - other), (land + water) / 2
    height -= _SHARPENING * np.nan_to_num((inland + offshore) / 2 - height)
    if not (usable := slope <= max(_STEEP_M, _STEEP_GRADIENT * step * np.mean(pixel_m))).any():
        return np.zeros(0, STRETCH)
    rows, columns, across, y, x = (values[usable] for values in (rows, columns, across, y, x))
    climb, along = np.nan_to_num(inland - offshore)[usable], (one - other)[usable]
    rise, slope, height = (values[usable] for values in (rise, slope, height))

    tile, width = _STRETCH_CELLS * step, wet.shape[1]
    body = cv2.connectedComponents(wet.view(np.uint8), connectivity=4)[1][rows, columns].astype(np.int64)
    key = body << 32 | (rows + top) // tile << 16 | columns // tile
    _, first, stretch, count = np.unique(key, return_index=True, return_inverse=True, return_counts=True)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(stretch, values) / count

    weight = 1 / (1 + (slope / _GENTLE_M) ** 2)
    share = weight / mean(weight)[stretch]
    out = np.zeros(len(count), STRETCH)
    out["y"], out["x"] = (mean(share * at) * side / 1000 for at, side in zip((y, x), pixel_m, strict=True))
    out["height"], out["pixel"] = mean(share * height), (rows[first] + top) * width + columns[first]
    # Even on a perfect DEM the waterline lies anywhere between two pixels, and that is not noise.
    variance = mean(share * ((height - out["height"][stretch]) ** 2 - (rise / step) ** 2 / 12))
    out["noise"], out["slope"] = np.sqrt(np.maximum(variance, 0)), mean(share * slope)
    out["length"] = count * step * np.mean(pixel_m)
    # A shore is a contour with the land uphill. Along a staircase of pixels, that makes the rise 3/4 of the slope.
    alignment = np.clip(mean(rise) / (0.75 * mean(slope) + 1e-9), 0, 1)
    # Further out too, the ground should rise all along a shore, and not as often fall.
    out["rises"] = mean(climb) / (mean(np.abs(climb)) + 1e-9)
    out["weight"] = out["length"] / 1000 * mean(weight) * (_UNALIGNED_WEIGHT + (alignment * out["rises"].clip(0)) ** 2)

    is_contour = mean(climb) / 3 >= np.maximum(2 * np.abs(mean(along)), _MIN_GRADIENT * step * np.mean(pixel_m))
    out["weight"] *= (mean(slope) > 0) & (is_contour | ~_is_straight(stretch, y, x, across != 0))
    return out


def _is_straight(stretch: np.ndarray, y: np.ndarray, x: np.ndarray, is_upright: np.ndarray) -> np.ndarray:
    """Whether each stretch's points lie on one line, or turn a square corner along the map's rows and columns."""

    def covariance(group: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        count = np.maximum(np.bincount(group), 1)
        one, other = (values - (np.bincount(group, values) / count)[group] for values in (one, other))
        return np.bincount(stretch, one * other) / np.bincount(stretch)

    yy, xx, yx = (covariance(stretch, *pair) for pair in ((y, y), (x, x), (y, x)))
    offset = np.where(is_upright, x, y)
    is_square = covariance(2 * stretch + is_upright, offset, offset) < 1e-6
    return is_square | ((yy + xx) / 2 - np.hypot((yy - xx) / 2, yx) < _STRAIGHT_PIXELS**2)
