"""Outlines and lines as plain arrays, thinned until they fit on a page."""

import base64
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import shapely

from floodvit.floodmap.polygonize import Outlines


class Paths(NamedTuple):
    points: np.ndarray  #: (n, 2)
    sizes: np.ndarray  #: how many points each path has
    owners: np.ndarray  #: which shape each path is a line or a ring of

    @classmethod
    def of_lines(cls, lines: np.ndarray, owners: np.ndarray) -> Self:
        sizes = shapely.get_num_coordinates(lines)
        return cls(shapely.get_coordinates(lines), sizes[sizes > 0], owners[sizes > 0])

    @classmethod
    def of_polygons(cls, polygons: np.ndarray) -> Self:
        parts, polygon = shapely.get_parts(polygons, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        return cls.of_lines(rings, polygon[part])

    @classmethod
    def of_outlines(cls, outlines: Outlines) -> Self:
        polygon = np.arange(len(outlines.shells) - 1).repeat(np.diff(outlines.shells))
        return cls(outlines.points, np.diff(outlines.rings), polygon)

    @classmethod
    def join(cls, many: Sequence[Paths]) -> Self:
        return cls(*map(np.concatenate, zip(cls(np.zeros((0, 2)), *np.zeros((2, 0), int)), *many, strict=True)))

    def only(self, wanted: np.ndarray) -> Paths:
        return Paths(self.points.compress(wanted.repeat(self.sizes), axis=0), self.sizes[wanted], self.owners[wanted])

    def thin(self, cell: np.ndarray | float, fewest: int) -> Paths:
        """Keep a path's ends and where it enters another square of side ``cell``, if that is ``fewest`` points."""
        if not len(self.sizes):
            return self
        cell = np.repeat(np.broadcast_to(cell, self.sizes.shape), self.sizes)
        x, y = np.floor(self.points[:, 0] / cell), np.floor(self.points[:, 1] / cell)
        kept = np.append(True, (x[1:] != x[:-1]) | (y[1:] != y[:-1]))
        starts = np.cumsum(self.sizes) - self.sizes
        kept[starts] = kept[starts + self.sizes - 1] = True
        sizes = np.add.reduceat(kept, starts, dtype=np.intp)
        return Paths(self.points.compress(kept, axis=0), sizes, self.owners).only(sizes >= fewest)

    def fit(self, budget: int, fewest: int, cell: float = 1) -> Paths:
        """At most ``budget`` points, by thinning from ``cell`` up. If their ends alone are too many, the last go."""
        paths = self
        while len(paths.points) > budget and paths.sizes.max() > 2:
            paths, cell = paths.thin(cell, fewest), cell * 2
        return paths.only(paths.sizes.cumsum() <= budget)

    def split(self) -> list[np.ndarray]:
        """Each path's points."""
        return np.split(self.points, np.cumsum(self.sizes))[:-1]

    def encode(self, side: int) -> dict[str, str]:
        """For the page's script. Positions are 16-bit shares of ``side`` pixels."""
        points = np.clip(self.points * (65535 / side), 0, 65535).round()
        return {
            "points": packed(points, "<u2"),
            "sizes": packed(self.sizes, "<u4"),
            "owners": packed(self.owners, "<u4"),
        }


def packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).data).decode()
