"""Everything that is counted on a finished map, from one pass over it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from floodvit.impact.assess import Impact, Row, assess
from floodvit.impact.review import Doubts
from floodvit.impact.tally import tally
from floodvit.mapping.flood_map import FloodMap
from floodvit.mapping.terrain import Terrain
from floodvit.rescue.lowland import find_lowland
from floodvit.rescue.plan import Plan, Rescue
from floodvit.rescue.priorities import LOWLAND, Priorities, prioritise


@dataclass(frozen=True)
class Findings:
    impact: Impact
    priorities: Priorities
    review: list[Row]  #: the doubtful polygons with the largest stakes
    doubts: Doubts

    def describe(self) -> dict[str, Any]:
        review = {"polygons": self.doubts.count, "area_ha": round(self.doubts.area_ha, 2)}
        return {"impact": self.impact.describe(), "rescue": self.priorities.describe(), "review": review}

    @property
    def warnings(self) -> list[str]:
        return [*self.impact.warnings, *self.priorities.warnings]


def find(
    flood_map: FloodMap, rescue: Rescue, plan: Callable[[], Plan], doubts: Doubts, terrain: Terrain | None
) -> Findings:
    """``plan`` is asked for last, so that it can be made meanwhile."""
    layers, levels = rescue.layers, len(rescue.layers.levels)
    lowland = {LOWLAND: find_lowland(flood_map, terrain)} if terrain and rescue.sites else {}
    # The doubtful polygons know their area, so they are tallied only for what else lies on them.
    weighed = [doubts.zones] if layers.amounts else []
    zonings = [*(level.zones for level in layers.levels), *(sites.zones for sites in rescue.sites), *weighed]
    scene, sums = tally(flood_map, layers.amounts | lowland, zonings)
    impact = assess(flood_map, layers, {measure: scene[measure] for measure in layers.amounts}, sums[:levels])
    review = doubts.ranked(sums.pop() if weighed else {})
    return Findings(impact, prioritise(rescue.sites, sums[levels:], plan(), rescue.boat_kmh), review, doubts)
