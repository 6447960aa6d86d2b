"""The places and the units as the pages show them: one row for each "site", with its rank and route in words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Row
from floodvit.products.impact.levels import AdminLevel
from floodvit.products.publish.words import counted, figure, sentence, shortened
from floodvit.products.rescue.access import CUT_OFF, IN_WATER, NO_CUT_SEEN, UNKNOWN
from floodvit.products.rescue.directions import COMPASS

STATUSES: dict[str, dict[str, Any]] = {
    IN_WATER: {"title": "In water", "meaning": "Water was seen on it or round it.", "urgent": True},
    CUT_OFF: {
        "title": "Possibly cut off",
        "meaning": "It looks dry, but no way out by land was seen.",
        "urgent": True,
    },
    UNKNOWN: {"title": "Unknown", "meaning": "It may be flooded or cut off: ask on the ground.", "urgent": False},
    NO_CUT_SEEN: {
        "title": "No cut seen",
        "meaning": "It was not seen in water or cut off. That does not prove it dry, or its road open.",
        "urgent": False,
    },
}
SCORE = (
    "Ranks follow a score out of 100: people at risk (35), the share under water (30), being in water or cut off (25), "
    "and deep water or low ground (10). Possible water counts half, and an old sighting a quarter."
)
ADVISORY = "Boat routes are advisory: current, bridges and wires are unknown. routes.gpx has the exact lines."
#: What units are called, by a word in the name of their layer or of its name column.
_NOUNS = {
    r"village": "village",
    r"ward": "ward",
    r"panchayat|\bgps?\b": "panchayat",
    r"circle|\brcs?\b|revenue ci": "circle",
    r"block": "block",
    r"te?a?hsil": "tehsil",
    r"taluk": "taluk",
    r"mandal": "mandal",
    r"sub ?di[sv]|sdt": "sub-district",
    r"dist|dt ?name|zilla": "district",
    r"state": "state",
}
#: Where less than this percentage of a site was seen, its shares and its zeros say nothing of it.
_ENOUGH_PCT = 50
_MAX_STRETCHES = 3
_SHARES = ("flooded_pct", "water_pct", "seasonal_water_pct", "possible_water_pct", "wet_pct")


class SiteTable(NamedTuple):
    key: str  #: places, or level-0 and so on from the largest units
    noun: str  #: what one of them is called
    rows: list[Row]  #: the most urgent first. Each has its columns of the CSV files, and those that `_worded` adds
    level: AdminLevel | None = None

    @property
    def title(self) -> str:
        return f"{self.noun.capitalize()}s"

    @property
    def is_ranked(self) -> bool:
        return "access" in self.rows[0]


def site_tables(findings: Findings) -> list[SiteTable]:
    """The places, and then each level from the largest. A table with no rows is left out."""
    impact, levels = findings.impact, findings.impact.layers.levels
    ranked = {rows[0]["kind"]: rows for rows in findings.priorities.ranked if rows}
    tables = [SiteTable("places", "place", _merged(impact.places, ranked.get("place", []), "id"))]
    for n, (level, noun, rows) in enumerate(zip(levels, _nouns(levels), impact.units, strict=True)):
        is_finest = n == len(levels) - 1
        rows = _merged(rows, ranked.get("unit", []), "feature") if is_finest else rows
        tables.append(SiteTable(f"level-{n}", noun, _told_apart(rows), level))
    return [table._replace(rows=list(map(_worded, table.rows))) for table in tables if table.rows]


def leading_table(tables: list[SiteTable]) -> SiteTable | None:
    """The one that says whom to reach first: the places, or else the smallest units."""
    return next((table for table in tables if table.is_ranked), None)


def is_urgent(row: Row) -> bool:
    return row.get("access") in (IN_WATER, CUT_OFF)


def _nouns(levels: list[AdminLevel]) -> list[str]:
    nouns: list[str] = []
    for n, level in enumerate(levels):
        names = [re.sub(r"[\W_\d]+", " ", name or "").lower() for name in (level.name, level.column)]
        fitting = [noun for name in names for word, noun in _NOUNS.items() if re.search(word, name)]
        plain = ("area", "smaller area") if n < 2 else (f"level {n + 1} area",)
        nouns.append(next(noun for noun in (*fitting, *plain) if noun not in nouns))
    return nouns


def _merged(rows: list[Row], ranked: list[Row], key: str) -> list[Row]:
    """The rows with their priorities, in that order. One that is off the grid or has no position is unknown."""
    rest = {row[key]: row for row in rows}
    merged = [rest.pop(row[key]) | row for row in ranked]
    for row in rest.values():
        reason = "it has no position" if row["longitude"] is None else "it lies beyond this map"
        merged.append(row | {"access": UNKNOWN, "reason": reason, "is_beyond": True})
    return merged


def _told_apart(rows: list[Row]) -> list[Row]:
    """Units that share a name and a larger unit get their direction from the others, as in "Lakhipur (west)"."""
    namesakes, names = defaultdict[tuple[str, str], list[Row]](list), {}
    for row in rows:
        namesakes[row["name"], row["within"]] += [row] if row["longitude"] is not None else []
    for group in (group for group in namesakes.values() if len(group) > 1):
        positions = np.array([[row["longitude"], row["latitude"]] for row in group])
        for row, (east, north) in zip(group, positions - positions.mean(axis=0), strict=True):
            way = COMPASS[round(math.atan2(east, north) / (math.pi / 4)) % 8]
            names[row["feature"]] = {"name": f"{row['name']} ({way})"}
    return [row | names.get(row["feature"], {}) for row in rows]


def _worded(row: Row) -> Row:
    site = row | {"name": shortened(row["name"]), "within": shortened(row["within"])}
    if "water_pct" in row:
        shares = [row[key] for key in _SHARES[:3] if row[key] is not None]
        site["wet_pct"] = round(sum(shares)) if shares else None
    if row.get("observed_pct", 0) < _ENOUGH_PCT:
        site |= {key: None for key, value in site.items() if key in _SHARES or (value == 0 and _is_amount(key))}
    if row.get("reason"):
        site["reason"] = sentence(row["reason"])
    if row.get("no_route"):
        site["boat"] = f"No boat route: {row['no_route']}."
    elif row.get("line") is not None:
        site["boat"] = ", ".join(_journey(row))
        site["launch"] = shortened(
            ", ".join(filter(None, [row["launch"][:1].upper() + row["launch"][1:], row["launch_near"]]))
        )
        # The card adds the site's name, which would take much room if it were repeated.
        site["landing"] = re.match(r"(at|.+? of)( the middle of)?", row["landing"])[0].capitalize()  # type: ignore[index]
        if stretches := row["shallow_stretches"]:
            *first, rest = stretches.split(", ", _MAX_STRETCHES)
            more = f"and {rest.count(', ') + 1} more" if len(first) == _MAX_STRETCHES else rest
            site["shallow_stretches"] = ", ".join([*first, more])
        for end in ("launch", "landing"):
            site[f"{end}_at"] = f"{row[f'{end}_latitude']:.5f}, {row[f'{end}_longitude']:.5f}"
    return site


def _journey(row: Row) -> Iterator[str]:
    yield f"{figure(max(row['route_km'], 0.01))} km"
    hours, minutes = divmod(max(1, round(row["route_minutes"])), 60)
    yield f"{hours} h {minutes} min" if hours else f"{minutes} min"
    if row["shallow_m"]:
        yield f"{_distance(row['shallow_m'])} shallow"
    if row["walk_m"]:
        yield f"then {_distance(row['walk_m'])} on foot"


def _distance(metres: int) -> str:
    return f"{metres} m" if metres < 1000 else f"{metres / 1000:.1f} km"


@cache
def _is_amount(key: str) -> bool:
    return bool(re.search(r"_ha$|_in_|^people_exposed$|_depth_", key))


def gist(site: Row) -> str:
    """A site's main figures, for a line of a list."""
    people, depth = site.get("people_exposed"), site.get("depth")
    parts = [counted(people, "person", "people") if people else "", f"{depth} deep" if depth else ""]
    return ", ".join(filter(None, parts))


def outlines_of(table: SiteTable, rows: list[Row]) -> np.ndarray:
    """In the map's pixels, and None for a place or for a unit that is far from the grid."""
    return table.level.outlines[[row["feature"] - 1 for row in rows]] if table.level else np.full(len(rows), None)
