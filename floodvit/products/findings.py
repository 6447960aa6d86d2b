"""Everything that is counted on a finished map: who is hit, whom to reach first, and what to review.

All of it comes from one pass of zonal statistics over the map.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.vectorize import Features
from floodvit.floodmap.zonal import Sums, Zones, zonal_statistics
from floodvit.grid import Grid
from floodvit.products.impact.assess import Impact, Row, assess, place_rows, unit_rows
from floodvit.products.impact.layers import Layers, open_layers
from floodvit.products.impact.measures import LAND_COVER, Passes, depth_breakdowns, flagged_amounts
from floodvit.products.impact.review import Doubts
from floodvit.products.impact.status import STATUS_M, circles, judge_places
from floodvit.products.rescue.plan import Rescue, Survey, open_rescue
from floodvit.products.rescue.priorities import Priorities
from floodvit.products.rescue.sites import AROUND_M, lowland_amounts, place_sites, unit_sites
from floodvit.sources.area import unit_name
from floodvit.stages.self_check import SelfCheck

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig


@dataclass(frozen=True)
class Findings:
    impact: Impact
    priorities: Priorities
    review: list[Row]  #: the doubtful polygons with the largest stakes
    doubts: Doubts

    def describe(self) -> dict[str, Any]:
        review = {"polygons": self.doubts.count, "area_ha": round(self.doubts.area_ha, 2)}
        area = self.impact.layers.describe_area(self.impact.units)
        return area | {"impact": self.impact.describe(), "rescue": self.priorities.describe(), "review": review}

    @property
    def warnings(self) -> list[str]:
        return [*self.impact.warnings, *self.priorities.warnings]


@dataclass(frozen=True)
class Assessment:
    """The user's layers, read and checked before the map is made."""

    layers: Layers
    rescue: Rescue | None  #: None where there are neither units nor places to rank
    old_after_h: float

    @classmethod
    def open(cls, config: PredictConfig, grid: Grid) -> Assessment:
        layers = open_layers(config.impact, grid, unit_name(config.reading(config.ingest)))
        return cls(layers, open_rescue(config.rescue, layers, grid), config.rescue.old_after_h)

    def begin(
        self, flood_map: FloodMap, meanwhile: Callable[..., Future], pass_times_utc: Sequence[str | None] = ()
    ) -> Counting:
        """``meanwhile`` runs a function in another thread. The times are by the value of the map's band `PASS`."""
        passes = Passes(list(filter(None, pass_times_utc)), self.old_after_h)
        survey = meanwhile(self.rescue.survey, flood_map) if self.rescue else None
        return Counting(flood_map, self.layers, passes, survey, Doubts())


@dataclass(frozen=True)
class Counting:
    """It is given each batch of a map's polygons, and then closed."""

    flood_map: FloodMap
    layers: Layers
    passes: Passes
    survey: Future[Survey] | None
    doubts: Doubts

    @cached_property
    def _check(self) -> SelfCheck:
        return SelfCheck.of(self.flood_map, self.passes.times_utc)

    def add(self, polygons: Features) -> None:
        self.doubts.add(polygons)

    def close(self) -> Findings:
        flood_map, grid, passes = self.flood_map, self.flood_map.grid, self.passes
        levels, places = self.layers.levels, self.layers.places
        zones, sums = self._zonal_statistics()
        if places:
            # A place is counted under its status, so that every table agrees with places.csv.
            statuses = judge_places(places.pixels, sums["status"], flood_map, self._check)
            for key in ("scene", "doubts"):
                sums[key]["places"] = zones[key].count_points(places.pixels, statuses.counted, grid)
            for n, level in enumerate(levels):
                sums[n]["places"] = level.count_points(places.points, statuses.counted)
        units = [list(unit_rows(level, levels[0], sums[n], passes, grid)) for n, level in enumerate(levels)]
        sites = [unit_sites(levels[-1], units[-1], sums[len(levels) - 1], grid)] if levels else []
        rows = list(place_rows(self.layers, statuses, sums["status"], passes)) if places else []
        if places:
            sites.append(place_sites(rows, statuses, sums["around"], passes))
        survey = self.survey.result() if self.survey else None
        priorities = survey.prioritise(sites, passes, self._check) if survey else Priorities([], False, ())
        review = self.doubts.ranked(sums.get("doubts"), passes)
        return Findings(assess(self.layers, sums.get("scene", {}), units, rows), priorities, review, self.doubts)

    def _zonal_statistics(self) -> tuple[dict[int | str, Zones], dict[int | str, Sums]]:
        """Every set of zones and its sums, by the number of its level or by a name."""
        flood_map, grid, layers = self.flood_map, self.flood_map.grid, self.layers
        amounts = layers.amounts | flagged_amounts(flood_map) | (lowland_amounts(flood_map) if self.survey else {})
        breakdowns = depth_breakdowns(flood_map, layers.roads is not None) + self.passes.breakdowns(flood_map)
        zones: dict[int | str, Zones] = {n: level.zones for n, level in enumerate(layers.levels)}
        if layers.places:
            zones["status"], zones["around"] = (circles(layers.places.pixels, m, grid) for m in (STATUS_M, AROUND_M))
        # A run with no layers, no such bands and one pass needs no further pass over its map.
        if zones or layers.amounts or breakdowns or amounts.keys() & LAND_COVER:
            zones |= {"scene": Zones.whole(grid), "doubts": self.doubts.zones}
        sums = zonal_statistics(flood_map, amounts, list(zones.values()), breakdowns)
        return zones, dict(zip(zones, sums, strict=True))
