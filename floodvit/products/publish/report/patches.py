"""The largest polygons' facts and rough outlines, for a click on the map to find."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from floodvit.floodmap.vectorize import Features
from floodvit.grid import Grid
from floodvit.products.impact.assess import Row
from floodvit.products.impact.review import Largest
from floodvit.products.publish.report.paths import Paths
from floodvit.products.publish.words import in_words

_MAX_PATCHES, _MAX_POINTS = 1000, 60_000
_METRES_A_DEGREE = 111_000


class Patches:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._largest = grid, Largest(_MAX_PATCHES, self._thinned)

    def add(self, batch: Features) -> None:
        self._largest.add(batch)

    def encode(self) -> dict[str, Any]:
        """For the page's script, the largest first."""
        kept = self._largest.items
        paths = Paths.join([Paths(points, sizes, np.full(len(sizes), n)) for n, (_, points, sizes) in enumerate(kept)])
        paths = paths.fit(_MAX_POINTS, 4, min(self._grid.pixel_m) / _METRES_A_DEGREE)
        paths = paths._replace(points=np.column_stack(self._grid.position(*paths.points.T)))
        facts = [[row["class"], row["area_ha"], row["confidence"], " ".join(in_words(row))] for row, *_ in kept]
        return {"facts": facts, **paths.encode(max(self._grid.shape))}

    def _thinned(self, batch: Features, chosen: np.ndarray) -> Iterable[tuple[Row, np.ndarray, np.ndarray]]:
        """Each polygon's row, its rings' WGS 84 points and how many each has, in detail that suits its size."""
        paths, pixel = Paths.of_outlines(batch.outlines.take(chosen)), min(self._grid.pixel_m)
        side = np.sqrt(batch.columns["area_ha"][chosen] * 10_000)
        metres = np.maximum(np.minimum(side / 16, pixel * max(self._grid.shape) / 1000), pixel / 2)
        points, sizes, owners = paths.thin(metres[paths.owners] / _METRES_A_DEGREE, 4)
        rings = np.searchsorted(owners, np.arange(len(chosen) + 1)).tolist()
        starts = np.append(0, sizes.cumsum()).tolist()
        for row, first, last in zip(batch.rows(chosen), rings, rings[1:], strict=False):
            yield row, points[starts[first] : starts[last]].copy(), sizes[first:last]
