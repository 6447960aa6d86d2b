"""Take shapes from a grid's pixels to WGS 84, as RFC 7946 asks: shells anticlockwise, and cut at the antimeridian."""

from functools import lru_cache

import numpy as np
import shapely

from floodvit.floodmap.polygonize import Outlines
from floodvit.grid import Grid

#: A straight edge bends in longitude and latitude. With a point this often it cannot cross its neighbour.
_MAX_EDGE_PIXELS = 64
_DECIMALS = 6
#: So many points' working arrays stay in a core's cache.
_BLOCK_POINTS = 2**14


def outlines_to_wgs84(outlines: Outlines, grid: Grid) -> Outlines:
    """What `polygonize` traced, in degrees. Longitudes may run past 180, until `as_polygons` cuts them.

    The points are interpolated between those of a lattice, which is five times as fast as PROJ on each. With pixels
    of 10 m they are off by under 2 cm as far north as 60 degrees, and the sixth decimal is 11 cm.
    """
    outlines = outlines.segmentized(_MAX_EDGE_PIXELS)
    outlines = outlines.reversed() if grid.is_mirrored else outlines
    lattice, degrees = _lattice(grid), np.empty(len(outlines.points), complex)
    for first in range(0, len(degrees), _BLOCK_POINTS):
        x, y = np.ascontiguousarray(outlines.points[first : first + _BLOCK_POINTS].T) / _MAX_EDGE_PIXELS
        column, row = np.floor(x), np.floor(y)
        node, across, down = (row * lattice.shape[1] + column).astype(np.intp), x - column, y - row
        upper, lower = (_between(lattice.take(n), lattice.take(n + 1), across) for n in (node, node + lattice.shape[1]))
        degrees[first : first + _BLOCK_POINTS] = _between(upper, lower, down).view(float).round(_DECIMALS).view(complex)
    return outlines._replace(points=degrees.view(float).reshape(-1, 2))


def crosses_antimeridian(outlines: Outlines) -> bool:
    """Whether any of these outlines in degrees has a longitude past 180."""
    return bool(outlines.points.max(initial=0) > 180 or outlines.points.min(initial=0) < -180)


def as_polygons(outlines: Outlines) -> np.ndarray:
    """Outlines in degrees as shapely's polygons. One across the antimeridian becomes a MultiPolygon."""
    return _wrapped(outlines.polygons())


def placed_on_earth(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """A few lines or polygons of any form, given in (column, row) coordinates, in WGS 84."""
    shapes, long = shapes.copy(), shapely.length(shapes) > _MAX_EDGE_PIXELS
    shapes[long] = shapely.segmentize(shapes[long], _MAX_EDGE_PIXELS)
    shapes = shapely.transform(shapes, lambda pixels: np.column_stack(grid.lonlat(*pixels.T)).round(_DECIMALS))
    return _wrapped(shapely.orient_polygons(shapes))


@lru_cache(maxsize=2)
def _lattice(grid: Grid) -> np.ndarray:
    """Longitude + i latitude at every `_MAX_EDGE_PIXELS`-th corner of the pixels, to just beyond the grid."""
    rows, columns = (np.arange(length // _MAX_EDGE_PIXELS + 2.0) * _MAX_EDGE_PIXELS for length in grid.shape)
    lon, lat = grid.lonlat(*np.meshgrid(columns, rows))
    return lon + 1j * lat


def _between(one: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    return one + share * (other - one)


def _wrapped(shapes: np.ndarray) -> np.ndarray:
    for index in np.flatnonzero(np.abs(shapely.bounds(shapes)[:, ::2]).max(axis=1) > 180):
        shapes[index] = shapely.orient_polygons(_wrap(shapes[index]))
    return shapes


def _wrap(shape: shapely.Geometry) -> shapely.Geometry:
    parts, dimensions = [], shapely.get_dimensions(shape)
    for turn in (-360, 0, 360):
        moved = shapely.transform(shape, lambda points, turn=turn: points + np.array([turn, 0]))
        inside = shapely.intersection(moved, shapely.box(-180, -90, 180, 90), grid_size=10**-_DECIMALS)
        parts += [
            part for part in shapely.get_parts(inside) if part.length and shapely.get_dimensions(part) == dimensions
        ]
    return (
        parts[0] if len(parts) == 1 else (shapely.MultiPolygon if dimensions == 2 else shapely.MultiLineString)(parts)
    )
