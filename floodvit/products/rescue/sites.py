"""The sites that are ranked for evacuation: the units of the finest level, and the places."""

from dataclasses import dataclass

import numpy as np

from floodvit.classes import HARMFUL, FloodClass
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import lengths, pixel_numbers
from floodvit.floodmap.zonal import COLUMN, Amounts, Scatter, Sums
from floodvit.grid import Grid
from floodvit.products.impact.assess import Row
from floodvit.products.impact.levels import AdminLevel
from floodvit.products.impact.measures import BELOW_FLOOD_HA, TIME_COLUMNS, Passes, median_depths
from floodvit.products.impact.status import PROBABLY_BELOW_WATER, Statuses
from floodvit.strip import HAND

#: A place's score is for the ground within this many metres of it.
AROUND_M = 300
#: How many pixels stand for a unit when its ways out are judged.
_SAMPLES = 48
#: Lowland is dry ground up to this far above its drainage, and this near the flood, in metres.
_LOW_M, _NEAR_M = 3, 300
#: It is sampled this often, or less on a map that would have more samples than this along a side.
_STEP_M, _MAX_SAMPLES = 50, 1500
LOWLAND_HA = "lowland_ha"
_FACTS = ("name", "depth", "layer", "within", "longitude", "latitude", "id", "feature", "district_feature")


@dataclass(frozen=True)
class Sites:
    """The sites of one kind that are on the grid. Each list and array has an entry for every site."""

    kind: str  #: unit or place
    facts: list[Row]  #: the columns that it shares with districts.csv or places.csv
    sums: Sums  #: the zonal statistics of the ground that it is scored on
    area_ha: np.ndarray  #: of all that ground, on the grid or off it
    makeup: np.ndarray  #: (site, class): how much of it is of each class. A place is wholly of its status
    below_flood: np.ndarray  #: how much of it was not observed but lies below the flood, in the unit of ``makeup``
    samples: np.ndarray  #: (site, n): the numbers of some pixels that stand for it
    old_share: np.ndarray  #: how much of its score rests on old sightings, from 0 to 1


def unit_sites(level: AdminLevel, rows: list[Row], sums: Sums, grid: Grid) -> Sites:
    """From the level's rows and its zonal statistics."""
    spans = level.spans.take(np.argsort(level.spans["unit"], kind="stable"))
    sizes = np.bincount(spans["unit"], lengths(spans))
    units = np.flatnonzero(sizes)
    # With a unit's spans laid end to end, steps of the golden ratio spread the samples evenly and fall in no pattern.
    ends, shares = np.cumsum(lengths(spans), dtype=np.int64), np.arange(1, _SAMPLES + 1) * 0.618034 % 1
    shares = (np.arange(_SAMPLES) + shares) / _SAMPLES
    along = ((np.cumsum(sizes) - sizes)[units, None] + sizes[units, None] * shares).astype(np.int64)
    span = np.searchsorted(ends, along, side="right")
    samples = pixel_numbers(spans, "stop", grid.width)[span] - (ends[span] - along)

    sums, area_ha = {key: array[units] for key, array in sums.items()}, level.area_ha[units]
    makeup = sums["ha"].copy()
    makeup[:, COLUMN[FloodClass.OUTSIDE]] += np.maximum(area_ha - makeup.sum(axis=1), 0)
    by_feature = {row["feature"]: row for row in rows}
    facts = [
        _facts(by_feature[unit + 1] | {"layer": level.name, "id": f"{level.name}:{unit + 1}", "depth": depth})
        for unit, depth in zip(units.tolist(), median_depths(sums), strict=True)
    ]
    return Sites("unit", facts, sums, area_ha, makeup, hidden_below_flood(sums), samples, _old_share(facts))


def place_sites(rows: list[Row], statuses: Statuses, sums: Sums, passes: Passes) -> Sites:
    """From the places' rows, in the files' order, and the zonal statistics of the ground within `AROUND_M`."""
    placed = np.flatnonzero(statuses.standing >= 0)
    sums, classes = {key: array[placed] for key, array in sums.items()}, statuses.classes[placed]
    facts = [_facts(rows[index]) for index in placed]
    # A place that is not in water scores for the water near it, which another pass may have seen.
    old_share = np.maximum(_old_share(facts), _old_share(passes.columns(sums)) * ~np.isin(classes, HARMFUL))
    # A circle on the grid is measured in its own pixels, so that all of it observed is 100 %.
    circle_ha, on_grid = np.pi * AROUND_M**2 / 10_000, sums["ha"].sum(axis=1)
    return Sites(
        "place",
        facts,
        sums,
        np.where(on_grid > 0.95 * circle_ha, on_grid, circle_ha),
        (classes[:, None] == list(COLUMN)).astype(float),
        (statuses.labels[placed] == PROBABLY_BELOW_WATER).astype(float),
        statuses.standing[placed, None],
        old_share,
    )


def _facts(row: Row) -> Row:
    return {key: row[key] for key in (*_FACTS, *TIME_COLUMNS)} | {"status": row.get("status")}


def _old_share(rows: list[Row]) -> np.ndarray:
    return np.array([1 if row["old"] else (row["old_pct"] or 0) / 100 for row in rows])


def hidden_below_flood(sums: Sums) -> np.ndarray:
    """Each zone's hectares that were not observed, but lie below the flood beside them."""
    return sums.get(BELOW_FLOOD_HA, np.zeros_like(sums["ha"]))[:, COLUMN[FloodClass.NOT_OBSERVED]]


def lowland_amounts(flood_map: FloodMap) -> dict[str, Amounts]:
    """The hectares of dry ground that is low and next to the flood, and so the first to go if that rises.

    There are none to count on a map without heights above the nearest drainage.
    """
    if HAND not in flood_map.bands:
        return {}
    from scipy.ndimage import maximum_filter

    grid = flood_map.grid
    step = max(1, round(_STEP_M / max(grid.pixel_m)), -(-max(grid.shape) // _MAX_SAMPLES))
    windows = list(flood_map.windows(step))
    classes = np.concatenate([flood_map.read_classes(window, step) for window in windows])
    height = np.concatenate([flood_map.read(HAND, window, step) for window in windows])
    reach = [2 * round(_NEAR_M / (step * side)) + 1 for side in grid.pixel_m]
    near = maximum_filter(np.isin(classes, (FloodClass.FLOOD, FloodClass.WATER)), reach)
    rows, columns = np.multiply(np.nonzero(near & (classes == FloodClass.DRY) & (height <= _LOW_M / HAND.step)), step)
    return {LOWLAND_HA: Scatter.at(columns, rows, grid.pixel_ha(columns + 0.5, rows + 0.5) * step**2, grid)}
