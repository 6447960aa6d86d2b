"""Trace patches of runs into polygons.

GDAL's polygoniser visits every pixel, holds the GIL, and needs a patch whole in one raster. Runs from
successive strips simply concatenate, and the work here is proportional to the outlines alone.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from floodvit.floodmap.runs import expand


class Outlines(NamedTuple):
    """Polygons as plain arrays, laid out as GeoArrow does. A step on all their points is then one numpy call."""

    points: np.ndarray  #: (n, 2), ring after ring. Each ring ends with its first point again
    rings: np.ndarray  #: the index of each ring's first point, and last the number of points
    shells: np.ndarray  #: the index of each polygon's first ring, and last the number of rings

    @classmethod
    def of(cls, polygons: np.ndarray) -> Outlines:
        """From shapely's plain polygons."""
        _, points, (rings, shells) = shapely.to_ragged_array(polygons)
        return cls(points, rings, shells)

    def nested(self) -> list[list[np.ndarray]]:
        """Each polygon as a list of its rings' points, as GeoJSON has them."""
        rings = [self.points[first:last] for first, last in pairwise(self.rings.tolist())]
        return [rings[first:last] for first, last in pairwise(self.shells.tolist())]

    def polygons(self) -> np.ndarray:
        return shapely.from_ragged_array(shapely.GeometryType.POLYGON, self.points, (self.rings, self.shells))

    def take(self, chosen: np.ndarray) -> Outlines:
        """The polygons with these indices."""
        ring_counts = np.diff(self.shells)[chosen]
        rings = expand(self.shells[chosen], ring_counts)[1]
        sizes = self.rings[rings + 1] - self.rings[rings]
        points = self.points.take(expand(self.rings[rings], sizes)[1], axis=0)
        return Outlines(points, np.append(0, sizes.cumsum()), np.append(0, ring_counts.cumsum()))

    def perimeters(self) -> np.ndarray:
        """Each polygon's, with its holes. The edges must run along the axes."""
        return np.add.reduceat(self._edges(), self.rings[self.shells[:-1]])

    def segmentized(self, longest: float) -> Outlines:
        """With each edge cut into equal parts of at most this length. The edges must run along the axes."""
        edges = self._edges()
        long = np.flatnonzero(edges > longest)
        parts = np.ceil(edges[long] / longest).astype(np.intp)
        edge, part = expand(np.ones(len(long), np.intp), parts - 1)
        at, share = long[edge], part / parts[edge]
        between = self.points[at] + share[:, None] * (self.points[at + 1] - self.points[at])
        points = np.insert(self.points, at + 1, between, axis=0) if len(at) else self.points
        return Outlines(points, self.rings + np.searchsorted(at, self.rings), self.shells)

    def reversed(self) -> Outlines:
        """With each ring walked the other way round."""
        mirror = np.repeat(self.rings[:-1] + self.rings[1:] - 1, np.diff(self.rings))
        return self._replace(points=self.points.take(mirror - np.arange(len(mirror)), axis=0))

    def _edges(self) -> np.ndarray:
        """The distance from each point to the next of its ring."""
        x, y = self.points.T
        edges = np.append(np.abs(np.diff(x) + np.diff(y)), 0)
        edges[self.rings[1:] - 1] = 0
        return edges


def polygonize(runs: np.ndarray, patch: np.ndarray) -> Outlines:
    """One valid polygon in (column, row) coordinates for each patch, numbered 0 to n - 1.

    Shells run anticlockwise and holes clockwise, when the first row is drawn at the top.
    """
    order = np.argsort(patch, kind="stable")
    runs, patch = runs.take(order), np.repeat(patch[order], 2)
    # Each run has two unit edges: its left end, walked downwards, and its right end, walked upwards.
    x = np.column_stack([runs["start"], runs["stop"]]).ravel()
    is_right = np.arange(len(x)) % 2
    head = np.repeat(runs["row"], 2) + 1 - is_right
    tail = np.repeat(runs["row"], 2) + is_right

    # Along a grid line, heads and tails of one patch pair off from left to right. Left ends sort first,
    # which joins pixels that meet at a corner, so that no ring touches itself.
    def rank(y: np.ndarray) -> np.ndarray:
        return np.argsort(
            np.ravel_multi_index((patch, y, x, is_right), (patch[-1] + 1, y.max() + 1, x.max() + 1, 2)), kind="stable"
        )

    following = np.empty(len(x), np.intp)
    following[rank(head)] = rank(tail)

    walk, ring, ring_starts = _cycles(following)
    turns = x[walk] != x[following[walk]]
    walk, ring = walk[turns], ring[turns]
    corners = np.column_stack([x[walk], head[walk], x[following[walk]], head[walk]]).reshape(-1, 2)
    ends = 2 * np.bincount(ring).cumsum()
    closed = np.insert(np.arange(len(corners)), ends, np.append(0, ends[:-1]))
    rings = np.append(0, ends + np.arange(len(ends)) + 1)
    # A patch's first edge is at its top left, so its first ring is its shell.
    shells = np.searchsorted(patch[ring_starts], np.arange(patch[-1] + 2))
    return Outlines(corners.take(closed, axis=0).astype(float), rings, shells)


def _cycles(following: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk a permutation's cycles in order of their lowest member: (members, cycle of each, those lowest)."""
    # Each member looks twice as far ahead each time. It keeps the lowest member seen in the upper half of a
    # number, and the steps to that member in the lower half.
    seen, ahead, steps = np.arange(len(following), dtype=np.int64) << 32, following, 1
    while ((further := seen.take(ahead) + steps) < seen).any():
        seen, ahead, steps = np.minimum(seen, further), ahead.take(ahead), 2 * steps
    lowest, to_lowest = seen >> 32, seen & 0xFFFFFFFF
    is_start = to_lowest == 0
    cycle = (np.cumsum(is_start) - 1).take(lowest)
    sizes = np.bincount(cycle)
    walk = np.empty_like(following)
    walk[sizes.cumsum().take(cycle) - np.where(is_start, sizes.take(cycle), to_lowest)] = np.arange(len(following))
    return walk, np.repeat(np.arange(len(sizes)), sizes), np.flatnonzero(is_start)
