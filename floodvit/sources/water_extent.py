"""The ground that polygons of normal water can be taken to cover. Unlike a raster, they do not say where they end."""

import numpy as np
import shapely

#: The plain beside the polygons is covered this far out from their convex hull, in metres.
BESIDE_M = 5000
#: A river goes on where its polygons stop, so past the ends of a lone reach the cover is only this long.
_PAST_ENDS_M = 1000
#: Polygons are a lone reach if they are this long, this many times as long as wide, and fill this much of the length.
_REACH_M, _REACH_ASPECT, _REACH_FILL = 2000, 2, 0.8
#: Polygons of water and dry ground that fill this much of their hull are a whole map, with no plain beside it.
_WHOLE_MAP_FILL = 0.9
_DEGREE_M = 111_200


def covered_ground(shapes: np.ndarray, has_dry: bool) -> shapely.Geometry:
    """The outline of that ground. It and ``shapes`` are in WGS 84. ``has_dry`` is whether any is marked as dry."""
    shapes = shapes[shapely.area(shapes) > 0]
    hull = shapely.geometrycollections(shapes).convex_hull if len(shapes) else shapely.Polygon()
    if hull.is_empty or (has_dry and shapely.area(shapes).sum() >= _WHOLE_MAP_FILL * hull.area):
        return hull.segmentize(0.01)
    metres = _DEGREE_M * np.array([np.cos(np.radians(hull.centroid.y)), 1])
    hull = shapely.transform(hull, lambda points: points * metres)
    corners = shapely.get_coordinates(shapely.oriented_envelope(hull))
    across, along = sorted(np.diff(corners[:3], axis=0), key=lambda side: np.hypot(*side))
    length, width, cover = np.hypot(*along), np.hypot(*across), hull.buffer(BESIDE_M)
    if length >= max(_REACH_M, _REACH_ASPECT * width) and _spanned(shapes, metres * along / length) >= _REACH_FILL:
        half, middle = along * (0.5 + _PAST_ENDS_M / length), corners[:4].mean(axis=0)
        cover &= shapely.LineString([middle - half, middle + half]).buffer(width + BESIDE_M, cap_style="flat")
    return shapely.transform(cover, lambda points: points / metres).segmentize(0.01)


def _spanned(shapes: np.ndarray, axis: np.ndarray) -> float:
    """The share of the polygons' whole length along an (x, y) axis that has no gap between them."""
    points, part = shapely.get_coordinates(shapely.get_parts(shapes), return_index=True)
    firsts = np.flatnonzero(np.diff(part, prepend=-1))
    starts, ends = (np.sort(extreme.reduceat(points @ axis, firsts)) for extreme in (np.minimum, np.maximum))
    return float(1 - np.maximum(starts[1:] - ends[:-1], 0).sum() / (ends[-1] - starts[0]))
