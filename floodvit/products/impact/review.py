"""The doubtful polygons, in the order in which an analyst should look at them."""

from collections.abc import Callable, Iterable

import numpy as np
import shapely

from floodvit.floodmap.vectorize import Features
from floodvit.floodmap.wgs84 import as_polygons
from floodvit.floodmap.zonal import COLUMN, SPAN, Sums, Zones
from floodvit.products.impact.assess import Row, lonlats, rounded
from floodvit.products.impact.measures import Passes

#: Only the largest are weighed and listed. All are flagged in flood.geojson.
MAX_LISTED = 1000


class Largest[T]:
    """Keeps something about each of the ``limit`` largest polygons, as batches of them go by."""

    def __init__(self, limit: int, keep: Callable[[Features, np.ndarray], Iterable[T]]) -> None:
        """``keep`` is given a batch and ascending indices into it, and returns what to keep for each of those."""
        self._limit, self._keep = limit, keep
        self._held: list[tuple[float, T]] = []

    def add(self, batch: Features, among: np.ndarray | bool = True) -> None:
        """``among`` is true for each polygon that may be kept."""
        area = batch.columns["area_ha"]
        smallest = self._held[-1][0] if len(self._held) == self._limit else 0
        chosen = np.flatnonzero(among & (area > smallest))
        chosen = np.sort(chosen[np.argsort(-area[chosen], kind="stable")[: self._limit]])
        if len(chosen):
            self._held += zip(area[chosen].tolist(), self._keep(batch, chosen), strict=True)
            self._held = sorted(self._held, key=lambda held: -held[0])[: self._limit]

    @property
    def items(self) -> list[T]:
        """What was kept, the largest polygon's first."""
        return [item for _, item in self._held]


def _with_runs(batch: Features, chosen: np.ndarray) -> Iterable[tuple[Row, shapely.Geometry, np.ndarray]]:
    is_chosen = np.zeros(len(batch.columns["class"]), bool)
    is_chosen[chosen] = True
    inside = np.flatnonzero(is_chosen.take(batch.patch))
    inside = inside[np.argsort(batch.patch[inside], kind="stable")]
    runs = np.split(batch.runs.take(inside), np.searchsorted(batch.patch[inside], chosen))[1:]
    return zip(batch.rows(chosen), as_polygons(batch.outlines.take(chosen)), map(np.copy, runs), strict=True)


class Doubts:
    """Counts the polygons that are flagged for review, and keeps the largest."""

    def __init__(self) -> None:
        self.count, self.area_ha = 0, 0.0
        self._largest = Largest(MAX_LISTED, _with_runs)

    def add(self, batch: Features) -> None:
        flagged = batch.columns["review"]
        self.count += int(flagged.sum())
        self.area_ha += float(batch.columns["area_ha"][flagged].sum())
        self._largest.add(batch, flagged)

    @property
    def zones(self) -> Zones:
        """The polygons that are kept, the largest first."""
        counts = [len(runs) for *_, runs in self._largest.items]
        spans = np.zeros(sum(counts), SPAN)
        spans["unit"] = np.repeat(np.arange(len(counts)), counts)
        for field in ("row", "start", "stop") if counts else ():
            spans[field] = np.concatenate([runs[field] for *_, runs in self._largest.items])
        return Zones(spans.take(np.argsort(spans["row"], kind="stable")), len(counts))

    def ranked(self, sums: Sums | None, passes: Passes) -> list[Row]:
        """Largest stakes first: people, then places, then road, then area.

        ``sums`` are the zonal statistics of `zones`, or None where there was nothing to count.
        """
        sums = sums or {"ha": np.ones((len(self._largest.items), len(COLUMN)))}
        times = passes.columns(sums)
        shapes = np.array([shape for _, shape, _ in self._largest.items], object)
        stakes = {"people": 0, "places": 0, "road_km": 2}
        totals = {measure: sums[measure].sum(axis=1) for measure in stakes if measure in sums}
        rows = [
            facts
            | {key: rounded(total[n], stakes[key]) for key, total in totals.items()}
            | point
            | times[n]
            | {"shape": shape}
            for n, ((facts, shape, _), point) in enumerate(
                zip(self._largest.items, lonlats(shapely.point_on_surface(shapes)), strict=True)
            )
        ]
        return sorted(rows, key=lambda row: [-row[key] for key in (*totals, "area_ha")])
