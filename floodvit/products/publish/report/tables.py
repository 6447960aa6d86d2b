"""The columns of the page's tables and cards, and the sites packed for its script."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from floodvit.classes import DEPTH_BANDS
from floodvit.grid import Grid
from floodvit.products.impact.assess import Row
from floodvit.products.impact.measures import DEPTH_KEYS
from floodvit.products.publish.report.kit import as_block, size_of
from floodvit.products.publish.report.paths import Paths
from floodvit.products.publish.report.sites import SiteTable, outlines_of
from floodvit.products.publish.words import counted, is_one_pass
from floodvit.products.rescue.sites import AROUND_M

_BOUNDARY_POINTS, _ROUTE_POINTS = 70_000, 90_000
#: What the script reads of a site, besides its columns.
_FACTS = (
    *("within", "longitude", "latitude", "reason", "seen_utc", "stem"),
    *("launch", "launch_at", "landing", "landing_at", "route_km", "shallow_stretches"),
)


class Column(NamedTuple):
    key: str
    heading: str  #: it means one thing, in whichever table it stands
    kind: str = "number"  #: number, text or long
    measure: bool = True  #: whether it is among the figures on a site's card
    listed: bool = True  #: in the table. Any other is on the card of a site that has some
    printed: bool = False
    always: bool = False  #: whether it is shown even if every site has none
    group: str = ""  #: the line of the card that it shares with other bands of depth


_NEAR = f"within {AROUND_M} m"
_FIRST = (
    Column("rank", "Rank", measure=False),
    Column("name", "Name", "text", measure=False, always=True),
    Column("access", "Status", "text", measure=False),
    Column("score", "Score", measure=False),
    Column("people_exposed", "People in water or cut off", printed=True),
    Column("depth", "Depth", "text", printed=True),
)
_LAST = (
    Column("boat", "By boat (advisory)", "long", measure=False),
    Column("seen_utc", "Last seen", "text", measure=False),
)
_OF_PLACES = (
    Column("wet_pct", f"Water {_NEAR}, %", always=True),
    Column("possible_water_pct", f"Possible water {_NEAR}, %", listed=False),
    Column("observed_pct", "Observed, %", always=True),
)
_OF_UNITS = (
    Column("flood_ha", "Flood, ha", printed=True, always=True),
    Column("water_ha", "Water, flood or not, ha", printed=True),
    Column("possible_water_ha", "Possible water, ha", printed=True),
    Column("seasonal_water_ha", "Seasonal water, ha", listed=False),
    Column("flooded_pct", "Flood, % of the part observed", listed=False),
    Column("people_in_any_water", "People in water", printed=True),
    Column("people_in_water", "Of those, in water that may be flood", listed=False),
    Column("people_in_seasonal_water", "Of those, in seasonal water", listed=False),
    Column("places_in_any_water", "Places in water", printed=True),
    Column("road_km_in_any_water", "Road in water, km", printed=True),
    Column("cropland_ha_in_any_water", "Cropland in water, ha", printed=True),
    Column("built_up_ha_in_any_water", "Built-up land in water, ha", listed=False),
    *(
        Column(f"{measure}_depth_{key}", band.capitalize(), measure=False, listed=False, group=group)
        for measure, group in (("ha", "Water by depth, ha"), ("road_km", "Road by depth, km"))
        for key, band in zip(DEPTH_KEYS, (*DEPTH_BANDS, "not known"), strict=True)
    ),
    Column("observed_pct", "Observed, %", printed=True, always=True),
)


def columns_of(table: SiteTable, is_flood: bool) -> list[Column]:
    """Those that say something of its sites. ``is_flood`` is whether flood could be told from normal water."""
    rows, columns = table.rows, []
    # Where all was seen at one time, the page's head has it.
    needless = {"seen_utc"} if is_one_pass(row["seen_utc"] for row in rows) else set()
    needless |= set() if is_flood else {"flood_ha", "people_in_water"}
    for column in (*_FIRST, *(_OF_UNITS if table.level else _OF_PLACES), *_LAST):
        if column.key not in needless and (column.always or any(row.get(column.key) for row in rows)):
            is_crowded = table.level and column.key in ("people_exposed", "depth")
            columns.append(column._replace(listed=False, printed=False) if is_crowded else column)
    return columns


def encode_tables(tables: list[SiteTable], grid: Grid, is_flood: bool, room: int) -> list[dict[str, Any]]:
    """For the page's script, in ``room`` bytes. The longest table loses its least urgent rows until they fit."""
    counts = [min(len(table.rows), room // 50) for table in tables]
    districts = next((table.rows for table in tables if table.level), [])
    numbers = {row["feature"]: number for number, row in enumerate(districts)}
    while True:
        encoded = [
            _encode(t, count, grid, is_flood, numbers, len(tables)) for t, count in zip(tables, counts, strict=True)
        ]
        sizes = [size_of(as_block(table)) for table in encoded]
        if (excess := sum(sizes) - room) <= 0:
            return encoded
        longest = int(np.argmax(sizes))
        counts[longest] = int(counts[longest] * max(0.5, 0.97 - excess / sizes[longest]))


def _encode(
    table: SiteTable, count: int, grid: Grid, is_flood: bool, districts: dict[int, int], tables: int
) -> dict[str, Any]:
    rows, columns, side = table.rows[:count], columns_of(table, is_flood), max(grid.shape)
    keys = dict.fromkeys([*(column.key for column in columns), *_FACTS])
    cells = {key: [row.get(key) for row in rows] for key in keys}
    cells["feature"] = [row["feature"] for row in rows if table.level]
    cells["district"] = [districts.get(row["district_feature"]) for row in rows]
    if len({row.get("layer") for row in rows}) > 1 and not table.level:
        cells["layer"] = [row["layer"].replace("_", " ").capitalize() for row in rows]
    outlines = grid.clip(outlines_of(table, rows))
    file, lost = "districts.csv" if table.level else "places.csv", len(table.rows) - len(rows)
    return {
        "key": table.key,
        "title": table.title,
        "noun": table.noun,
        "count": len(rows),
        "columns": [column._asdict() for column in columns],
        "amount": "flood_ha" if is_flood else "water_ha",
        "cells": {key: _packed(values) for key, values in cells.items() if any(v is not None for v in values)},
        "outlines": Paths.of_polygons(outlines).fit(_BOUNDARY_POINTS // tables, 4).encode(side),
        "routes": _routes(rows, _ROUTE_POINTS // (4 if table.level else 1)).encode(side),
        "left_out": f"This page has no room for the {counted(lost, f'least urgent {table.noun}')}. {file} has all."
        if lost
        else "",
    }


def _routes(rows: list[Row], budget: int) -> Paths:
    """Every route. If they have too many points, each is smoothed by a share of its own length."""
    lines = exact = np.array([row.get("line") for row in rows], object)
    budget, share = max(budget, 8 * int(shapely.is_geometry(lines).sum())), 1 / 2000
    while shapely.get_num_coordinates(lines).sum() > budget:
        lines, share = shapely.simplify(lines, share * np.nan_to_num(shapely.length(exact)), False), share * 2
    return Paths.of_lines(lines, np.arange(len(rows)))


def _packed(values: list[Any]) -> Any:
    """A column in the fewest bytes: as it is; or its distinct values and a number for each row; less trailing nulls."""
    while values[-1] is None:
        values.pop()
    distinct = {value: number for number, value in enumerate(dict.fromkeys(values))}
    if len(distinct) > len(values) / 2:
        return values
    return {"words": list(distinct), "codes": [distinct[value] for value in values]}
