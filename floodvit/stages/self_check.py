"""A map's check on itself: a pass that misses the permanent water will have missed flood too."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from floodvit.classes import OBSERVED, WET, is_any
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import find_runs, hectares, pixel_numbers, run_beginnings
from floodvit.sources.times import SAME_PASS_MINUTES
from floodvit.strip import PASS, MapBand

#: A layer shows water here all year.
PERMANENT = MapBand("permanent", is_flag=True)
#: It was last seen by a scene whose own map failed, though later passes may since have covered that scene's lakes.
FAILED_ALONE = MapBand("failed_alone", is_flag=True)
#: The check needs this much, and fails under this share. Channels shift, and narrow ones are missed in any weather.
_CHECKED_HA, LEAST_FOUND = 30, 0.5


@dataclass(frozen=True)
class SelfCheck:
    """Where it fails, the map's water stands, but its dry ground is not known to be dry."""

    flood_map: FloodMap
    in_view_ha: float  #: of permanent water, on the whole map
    found: float | None  #: the share of it that the map has as water, or None if there is too little to tell
    #: (256,): that share by the value of `PASS`, or NaN. A slice with too little in view has that of its whole pass.
    found_by_pass: np.ndarray

    @classmethod
    def of(cls, flood_map: FloodMap, times_utc: Sequence[str]) -> Self:
        """``times_utc`` are by the value of the map's band `PASS`."""
        in_view = flood_map.flagged_ha(PERMANENT, OBSERVED) if PERMANENT in flood_map.bands else 0
        if in_view < _CHECKED_HA:
            return cls(flood_map, in_view, None, np.full(256, np.nan))
        own = _permanent_by_pass(flood_map) if PASS in flood_map.bands else np.zeros((2, 256))
        seconds = np.full(256, np.nan)
        seconds[: len(times_utc)] = [datetime.fromisoformat(time).timestamp() for time in times_utc]
        is_same_pass = np.abs(seconds - seconds[:, None]) < 60 * SAME_PASS_MINUTES
        seen, wet = np.where(own[0] >= _CHECKED_HA, own, own @ is_same_pass)
        by_pass = wet / np.where(seen >= _CHECKED_HA, seen, np.nan)
        return cls(flood_map, in_view, flood_map.flagged_ha(PERMANENT, WET) / in_view, by_pass)

    @property
    def has_failed(self) -> bool:
        """Of the map as a whole."""
        return self.found is not None and self.found < LEAST_FOUND

    @property
    def failed_passes(self) -> list[int]:
        """As values of `PASS`."""
        return np.flatnonzero(self.found_by_pass < LEAST_FOUND).tolist()

    def fails_at(self, pixels: np.ndarray) -> np.ndarray:
        """By the pass that last saw each of these numbered pixels. One that could not be checked goes by the map."""
        flood_map = self.flood_map
        if PASS not in flood_map.bands:
            return np.full(pixels.shape, self.has_failed)
        found = self.found_by_pass[flood_map.sample(PASS, pixels)]
        failed = np.where(np.isnan(found), self.has_failed, found < LEAST_FOUND)
        return failed | flood_map.sample(FAILED_ALONE, pixels) if FAILED_ALONE in flood_map.bands else failed


def _permanent_by_pass(flood_map: FloodMap) -> np.ndarray:
    """(2, 256): by the value of `PASS`, the hectares of permanent water that were seen, and those that were found."""
    sums = np.zeros((2, 256))
    for window in flood_map.windows():
        permanent, top = flood_map.read(PERMANENT, window), window.row_off
        if not permanent.any():
            continue
        classes, passes = flood_map.read_classes(window), flood_map.read(PASS, window)
        runs = find_runs(classes, top, run_beginnings(classes) | run_beginnings(passes) | run_beginnings(permanent))
        starts = pixel_numbers(runs, "start", window.width) - top * window.width
        kept = np.flatnonzero(permanent.take(starts))
        runs, numbers = runs.take(kept), passes.take(starts.take(kept))
        run_ha = hectares(runs, flood_map.grid)
        sums += [np.bincount(numbers, run_ha * is_any(runs["class"], among), 256) for among in (OBSERVED, WET)]
    return sums
