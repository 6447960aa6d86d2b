"""What a map's auxiliary bands add to the tables: land cover, depth, and the time at which the ground was seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from floodvit.classes import DEPTH_BANDS, HARMFUL, NODATA, OBSERVED
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import Breakdown, Sums, observed
from floodvit.strip import BELOW_FLOOD, BUILT_UP, CROPLAND, DEPTH, PASS, MapBand

#: The measures that are hectares on which a flag is set.
LAND_COVER = {"cropland_ha": CROPLAND, "built_up_ha": BUILT_UP}
BELOW_FLOOD_HA = "below_flood_ha"
#: The categories of the sums by depth, as they are written in the names of columns.
DEPTH_KEYS = (*(name.replace(" ", "_").replace(".", "_") for name in DEPTH_BANDS), "unknown")
_DEPTH_CATEGORY = np.searchsorted(list(DEPTH_BANDS.values()), np.arange(256) * DEPTH.step, "right").astype(np.uint8)
_DEPTH_CATEGORY[NODATA] = len(DEPTH_BANDS)
TIME_COLUMNS = ("seen_utc", "age_h", "old", "old_pct")


def flagged_amounts(flood_map: FloodMap) -> dict[str, MapBand]:
    """Each flag whose hectares the tables use, and that the map has."""
    flags = {**LAND_COVER, BELOW_FLOOD_HA: BELOW_FLOOD}
    return {measure: flag for measure, flag in flags.items() if flag in flood_map.bands}


def depth_breakdowns(flood_map: FloodMap, has_roads: bool) -> list[Breakdown]:
    """They give "ha_by_depth" and "road_km_by_depth", of all water but normal water, with `DEPTH_KEYS` as columns."""
    measures = ("ha", "road_km") if has_roads else ("ha",)
    return [Breakdown("depth", DEPTH, _DEPTH_CATEGORY, HARMFUL, measures)] if DEPTH in flood_map.bands else []


def median_depths(sums: Sums) -> np.ndarray:
    """The name of the band that holds the median depth of each zone's water, or None where none has a depth."""
    if "ha_by_depth" not in sums:
        return np.full(len(sums["ha"]), None)
    up_to = sums["ha_by_depth"][:, :-1].cumsum(axis=1)
    median = np.argmax(up_to >= up_to[:, -1:] / 2, axis=1)
    return np.array([*DEPTH_BANDS, None])[np.where(up_to[:, -1] > 0, median, -1)]


@dataclass(frozen=True)
class Passes:
    """When a map's ground was seen. A map without the band `PASS` was all seen by the newest pass."""

    times_utc: Sequence[str]  #: by the value of `PASS`; empty if the time is not known
    old_after_h: float

    @property
    def ages_h(self) -> np.ndarray:
        """How many hours before the newest pass each one was."""
        hours = np.array([datetime.fromisoformat(time).timestamp() / 3600 for time in self.times_utc])
        return hours.max(initial=0) - hours

    def breakdowns(self, flood_map: FloodMap) -> list[Breakdown]:
        if PASS not in flood_map.bands or not self.times_utc:
            return []
        # The last category takes any value that names no pass.
        category = np.minimum(np.arange(256), len(self.times_utc)).astype(np.uint8)
        return [Breakdown("pass", PASS, category, OBSERVED), Breakdown("wet_pass", PASS, category, HARMFUL)]

    def columns(self, sums: Sums, by_water: np.ndarray | bool = True) -> list[dict[str, Any]]:
        """`TIME_COLUMNS` for each zone. They are of its water if it has some and ``by_water``, or else of its ground.

        The time is the median by area, so that a zone is old just when more than half of it is.
        """
        if not self.times_utc:
            return [dict.fromkeys(TIME_COLUMNS)] * len(sums["ha"])
        ages = self.ages_h
        order = np.argsort(ages, kind="stable")
        if "ha_by_pass" in sums:
            seen, wet = (sums[key][:, order] for key in ("ha_by_pass", "ha_by_wet_pass"))
            up_to = np.where(np.reshape(wet.any(axis=1) & by_water, (-1, 1)), wet, seen).cumsum(axis=1)
        else:
            up_to = observed(sums["ha"])[:, None].repeat(len(ages), axis=1)
        whole, fresh = up_to[:, -1], up_to[:, np.count_nonzero(ages <= self.old_after_h) - 1]
        median = order[np.argmax(up_to >= whole[:, None] / 2, axis=1)]
        old_pct = (100 * (whole - fresh) / np.where(whole > 0, whole, 1)).round(1)
        of_pass = [
            {"seen_utc": time, "age_h": round(age, 1), "old": age > self.old_after_h}
            for time, age in zip(self.times_utc, ages.tolist(), strict=True)
        ]
        return [
            of_pass[number] | {"old_pct": pct} if hectares else dict.fromkeys(TIME_COLUMNS)
            for number, pct, hectares in zip(median.tolist(), old_pct.tolist(), whole.tolist(), strict=True)
        ]
