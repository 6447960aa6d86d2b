"""How long each cell has been under water, which here is any water but normal water.

Passes are days apart, so there are two answers. The least counts the time between neighbouring observations that
both found water. The most also counts the time in which the water came or went. Neither counts the time before a
cell's first observation or after its last.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from rasterio.windows import Window

from floodvit.batch.event import cells
from floodvit.classes import HARMFUL, is_any
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import hectares, lengths, pixel_numbers
from floodvit.floodmap.zonal import Zones, cut, in_rows
from floodvit.grid import Grid
from floodvit.sources.times import utc_text
from floodvit.strip import CROPLAND

#: The first and last wet are minutes since 1970, or 0 if it never was. The least and the most are hours.
DURATION = np.dtype(
    [
        *cells.RUN_FIELDS,
        ("wet_at_first", "u2"),
        ("first_wet", "<u4"),
        ("last_wet", "<u4"),
        ("least", "<u2"),
        ("most", "<u2"),
    ]
)
#: The tables give the area that was under water for so many days or more.
DAYS = (3, 7, 14)
_BOUNDS = ("least", "most")
_NEVER = 2**32 - 1


def advance(durations: np.ndarray, state: np.ndarray, since: int) -> np.ndarray:
    """The durations after a pass that began at the minute ``since``, and left the tile in this ``state``."""
    latest, previous = cells.minute_of(state["latest"]), cells.minute_of(state["previous"])
    is_wet, was_wet = (
        is_any(cells.class_of(state[key]), HARMFUL) & (latest >= since) for key in ("latest", "previous")
    )
    # Rounding the times, and not the gaps, keeps the error from adding up.
    hours = ((latest + 30) // 60 - (previous + 30) // 60) * (previous > 0)
    first, ours, theirs = cells.overlay(cells.firsts(durations), cells.firsts(state))
    old, wet_at = durations.take(ours), (latest * is_wet)[theirs]
    values = {
        "wet_at_first": old["wet_at_first"] | (is_wet & (previous == 0))[theirs],
        "first_wet": np.where(old["first_wet"] > 0, old["first_wet"], wet_at),
        "last_wet": np.maximum(old["last_wet"], wet_at),
        "least": np.minimum(old["least"] + (hours * (is_wet & was_wet))[theirs], 2**16 - 1),
        "most": np.minimum(old["most"] + (hours * (is_wet | was_wet))[theirs], 2**16 - 1),
    }
    return cells.to_runs(first, values, DURATION)


class ZonalDurations:
    """The durations in each of some zones of a map, gathered tile by tile."""

    def __init__(self, zones: Zones, has_cropland: bool) -> None:
        self._zones = zones
        #: For all ground and for cropland: hectares by (zone, bound, how many of `DAYS` they reach).
        self._ha = {key: np.zeros((zones.units, 2, len(DAYS) + 1)) for key in ("ha", "cropland_ha")[: 1 + has_cropland]}
        self._wet_at_first_ha = np.zeros(zones.units)
        self._first = np.full(zones.units, _NEVER, np.uint32)
        self._greatest = {key: np.zeros(zones.units, DURATION[key]) for key in ("last_wet", *_BOUNDS)}

    def add(self, window: Window, runs: np.ndarray, grid: Grid, cropland: np.ndarray | None) -> None:
        """``runs`` cover a window of the map, on ``grid``. ``cropland`` is a running count of its cropland cells."""
        spans = in_rows(self._zones.spans, window.row_off, window.row_off + window.height).copy()
        spans["row"] -= window.row_off
        for end in ("start", "stop"):
            spans[end] = np.clip(spans[end] - window.col_off, 0, window.width)
        pieces, zone = cut(runs, spans[lengths(spans) > 0], window.width)
        (wet,) = pieces["first_wet"].nonzero()
        pieces, zone = pieces.take(wet), zone[wet]
        areas = {"ha": hectares(pieces, grid)}
        if cropland is not None:
            start, stop = (cropland[pixel_numbers(pieces, end, window.width)] for end in ("start", "stop"))
            areas["cropland_ha"] = areas["ha"] * (stop - start) / lengths(pieces)
        for number, bound in enumerate(_BOUNDS):
            # A satellite's passes a week apart are not so to the minute.
            reached = np.searchsorted(np.multiply(DAYS, 24) - 1, pieces[bound], "right")
            for key, sums in self._ha.items():
                np.add.at(sums.ravel(), (zone * 2 + number) * sums.shape[2] + reached, areas[key])
        np.add.at(self._wet_at_first_ha, zone, areas["ha"] * pieces["wet_at_first"])
        np.minimum.at(self._first, zone, pieces["first_wet"])
        for key, greatest in self._greatest.items():
            np.maximum.at(greatest, zone, pieces[key])

    def figures(self, zones: int | slice) -> dict[str, Any]:
        """The columns of duration.csv for one zone, or for a slice of them together."""
        first, last = int(np.min(self._first[zones])), int(np.max(self._greatest["last_wet"][zones]))
        row: dict[str, Any] = {
            "first_wet_utc": utc_text(60 * first) if last else None,
            "last_wet_utc": utc_text(60 * last) if last else None,
            **{f"longest_days_{key}": round(int(np.max(self._greatest[key][zones])) / 24, 1) for key in _BOUNDS},
            "wet_when_first_seen_ha": round(float(np.sum(self._wet_at_first_ha[zones])), 2),
        }
        for key, sums in self._ha.items():
            or_more = sums[zones].reshape(-1, *sums.shape[1:]).sum(axis=0)[:, ::-1].cumsum(axis=1)[:, ::-1].round(2)
            row[f"ever_wet_{key}"] = float(or_more[0, 0])
            for days, bounds in zip(DAYS, or_more.T[1:].tolist(), strict=True):
                row |= {f"{key}_{days}_days_{bound}": area for bound, area in zip(_BOUNDS, bounds, strict=True)}
        return row


def zonal_durations(
    tiles: Iterable[tuple[Window, np.ndarray]], zonings: list[Zones], flood_map: FloodMap
) -> list[ZonalDurations]:
    """``tiles`` are windows of the map, each with the `DURATION` runs that cover it."""
    has_cropland, grid = CROPLAND in flood_map.bands, flood_map.grid
    results = [ZonalDurations(zones, has_cropland) for zones in zonings]
    for window, runs in tiles:
        if runs["first_wet"].any():
            cropland = np.append(0, flood_map.read(CROPLAND, window).cumsum(dtype=np.int32)) if has_cropland else None
            of_window = grid.crop(window)
            for result in results:
                result.add(window, runs, of_window, cropland)
    return results
