"""The rows of districts.csv and places.csv, worst first, and a map's totals. What is unknown is None, never 0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import shapely

from floodvit.classes import HARMFUL, UNSEEN, FloodClass
from floodvit.floodmap.zonal import COLUMN, Sums, observed, total
from floodvit.grid import Grid
from floodvit.products.impact.layers import Layers
from floodvit.products.impact.levels import AdminLevel
from floodvit.products.impact.measures import DEPTH_KEYS, LAND_COVER, TIME_COLUMNS, Passes, median_depths
from floodvit.products.impact.status import STATUSES, UNCONFIRMED, Statuses

Row = dict[str, Any]
PLACE_COLUMNS = (
    *("name", "status", "layer", "within", "longitude", "latitude"),
    *("depth", "id", "feature", "district_feature", *TIME_COLUMNS),
)
#: The measures that come from the user's layers, and then all that units have columns for, with their decimals.
_OF_LAYERS = {"people": 0, "road_km": 3, "places": 0}
_DECIMALS = _OF_LAYERS | dict.fromkeys(LAND_COVER, 2)
_BY_DEPTH = {"ha": 2, "road_km": 3}


@dataclass(frozen=True)
class Impact:
    layers: Layers
    units: list[list[Row]]  #: the rows of each level. A row's "feature" is its unit's number in the file, from 1
    places: list[Row]
    totals: dict[str, dict[str, float]]  #: people, road_km and places by the name of a class, over the whole grid
    land_cover: dict[str, dict[str, float]]  #: cropland_ha and built_up_ha, likewise
    depth: dict[str, dict[str, float]]  #: ha and road_km under water by `DEPTH_KEYS`, over the whole grid
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        return self.layers.describe() | self.totals | self.land_cover | ({"depth": self.depth} if self.depth else {})


def assess(layers: Layers, scene: Sums, units: list[list[Row]], places: list[Row]) -> Impact:
    """``scene`` is the zonal statistics of the whole grid as one zone. The rows are in their files' order."""

    def by_class(measures: dict[str, Any]) -> dict[str, dict[str, float]]:
        labels = [flood_class.label for flood_class in COLUMN]
        return {
            key: dict(zip(labels, scene[key][0].round(3).tolist(), strict=True)) for key in measures if key in scene
        }

    depth = {
        measure: dict(zip(DEPTH_KEYS, scene[key][0].round(3).tolist(), strict=True))
        for measure in _BY_DEPTH
        if (key := f"{measure}_by_depth") in scene
    }
    # Unconfirmed places are counted as not observed, though their ground was.
    in_view = {"places"} if any(row["status"] == UNCONFIRMED for row in places) else set()
    warnings = [
        f"The {measure.removesuffix('_km')} layer has nothing on the ground that was observed."
        for measure in _OF_LAYERS
        if measure in scene.keys() - in_view and not observed(scene[measure][0])
    ]
    units = [sorted(rows, key=_severity) for rows in units]
    places = sorted(places, key=lambda row: (STATUSES.index(row["status"]), bool(row["old"])))
    return Impact(layers, units, places, by_class(_OF_LAYERS), by_class(LAND_COVER), depth, layers.warnings + warnings)


def flood_is_unknown(area_ha: dict[FloodClass, float]) -> bool:
    """Whether there is water, and no reference told any of it apart. Then "no flood" would be a guess."""
    return area_ha[FloodClass.WATER] > 0 and not any(
        area_ha[c] for c in (FloodClass.FLOOD, FloodClass.NORMAL_WATER, FloodClass.SEASONAL_WATER)
    )


def unit_rows(level: AdminLevel, largest: AdminLevel, sums: Sums, passes: Passes, grid: Grid) -> Iterator[Row]:
    """A row for each listed unit of a level, in the file's order, from the level's zonal statistics."""
    # A unit inside the grid is measured in pixels as its classes are, so that all observed is 100 %.
    bounds, on_grid = shapely.bounds(level.outlines), sums["ha"].sum(axis=1)
    inside = (bounds[:, :2] > -0.5).all(axis=1) & (bounds[:, 2:] < np.add(grid.shape[::-1], 0.5)).all(axis=1)
    inside &= shapely.covers(grid.buffered_bounds(0.01), level.shapes)
    whole = np.where(inside & (on_grid > 0), on_grid, np.maximum(level.area_ha, on_grid))
    points, times = shapely.point_on_surface(level.shapes), passes.columns(sums)
    districts = list(range(1, len(points) + 1)) if level is largest else largest.features_at(points)
    for unit, position in compress(enumerate(lonlats(points)), level.is_listed):
        ha = dict(zip(COLUMN, sums["ha"][unit].tolist(), strict=True))
        seen = float(observed(sums["ha"][unit]))
        # Without a reference, water cannot be told apart as flood, seasonal or normal.
        known = dict.fromkeys(FloodClass, seen > 0 and not flood_is_unknown(ha))
        known[FloodClass.WATER] = known[FloodClass.POSSIBLE_WATER] = seen > 0
        row: Row = {"name": level.names[unit], "level": level.name, "within": level.within[unit]}
        row["flood_ha"] = rounded(ha[FloodClass.FLOOD], 2, known[FloodClass.FLOOD])
        row["flooded_pct"] = rounded(100 * ha[FloodClass.FLOOD] / (seen or 1), 2, known[FloodClass.FLOOD])
        row["observed_pct"] = rounded(100 * seen / whole[unit] if seen else 0, 2)
        for kind in (FloodClass.WATER, FloodClass.SEASONAL_WATER, FloodClass.NORMAL_WATER, FloodClass.POSSIBLE_WATER):
            row[f"{kind.label}_ha"] = rounded(ha[kind], 2, known[kind])
        row |= {"observed_ha": rounded(seen, 2, seen > 0), "area_ha": rounded(whole[unit], 2)}
        row |= _exposure({key: array[unit] for key, array in sums.items()}, known)
        yield row | position | {"feature": unit + 1, "district_feature": districts[unit]} | times[unit]


def _exposure(sums: dict[str, np.ndarray], known: dict[FloodClass, bool]) -> Row:
    """The columns of what lies in one unit's water, and of how deep that is."""
    row, seen = {}, known[FloodClass.WATER]
    for measure in [measure for measure in _DECIMALS if measure in sums]:
        amounts, decimals = sums[measure], _DECIMALS[measure]
        # A layer that has nothing in a unit may simply not reach it.
        reaches = seen and observed(amounts) > 0
        for kind in (*HARMFUL, FloodClass.POSSIBLE_WATER):
            row[f"{measure}_in_{kind.label}"] = rounded(amounts[COLUMN[kind]], decimals, reaches and known[kind])
        row[f"{measure}_in_any_water"] = rounded(total(amounts, HARMFUL), decimals, reaches)
        row[f"{measure}_observed"] = rounded(observed(amounts), decimals, seen)
    for measure in [measure for measure in _BY_DEPTH if f"{measure}_by_depth" in sums]:
        for key, amount in zip(DEPTH_KEYS, sums[f"{measure}_by_depth"], strict=True):
            row[f"{measure}_depth_{key}"] = rounded(amount, _BY_DEPTH[measure], observed(sums[measure]) > 0)
    return row


def _severity(row: Row) -> tuple[Any, ...]:
    wet = (row["flood_ha"] or 0) + (row["water_ha"] or 0)
    others = (-(row[key] or 0) for key in ("seasonal_water_ha", "possible_water_ha", "observed_pct"))
    return row["observed_ha"] is None, -wet, *others


def place_rows(layers: Layers, statuses: Statuses, sums: Sums, passes: Passes) -> Iterator[Row]:
    """A row for each place, in the files' order, from the zonal statistics of the ground that gave its status."""
    if (places := layers.places) is None:
        return
    in_water = np.isin(statuses.classes, HARMFUL)
    depths, times = median_depths(sums), passes.columns(sums, in_water)
    within, features = layers.whereabouts(places.points), places.features.tolist()
    districts = layers.levels[0].features_at(places.points) if layers.levels else [None] * len(within)
    for index, position in enumerate(lonlats(places.points)):
        yield {
            "name": places.names[index],
            "status": statuses.labels[index],
            "layer": places.layers[index],
            "within": within[index],
            **position,
            "depth": depths[index] if in_water[index] else None,
            "id": f"{places.layers[index]}:{features[index]}",
            "feature": features[index],
            "district_feature": districts[index],
            **(dict.fromkeys(TIME_COLUMNS) if statuses.classes[index] in UNSEEN else times[index]),
        }


def lonlats(points: np.ndarray) -> list[Row]:
    """The columns "longitude" and "latitude" of WGS 84 points, to about a metre."""
    positions = zip(shapely.get_x(points).tolist(), shapely.get_y(points).tolist(), strict=True)
    return [{"longitude": rounded(lon, 5), "latitude": rounded(lat, 5)} for lon, lat in positions]


def rounded(value: Any, decimals: int, known: Any = True) -> float | None:
    """A table's cell: None unless the value is ``known`` and finite, and an int if it has no decimals."""
    return round(float(value), decimals or None) if known and math.isfinite(value) else None
