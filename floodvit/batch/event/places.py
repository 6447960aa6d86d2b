"""Which places are worst off, and what has changed for them since the pass before."""

from collections import Counter
from typing import Any

from floodvit.classes import LAND
from floodvit.products.findings import Findings
from floodvit.products.publish.news import CHANGES
from floodvit.products.rescue.access import CUT_OFF, IN_WATER, NO_CUT_SEEN, UNKNOWN

COLUMNS = (
    *("name", "change", "access", "status", "rank", "people_exposed", "depth", "within", "kind"),
    *("seen_utc", "old", "longitude", "latitude", "id", "district_feature"),
)
#: The place itself was seen dry, though not its way out.
_DRY = "dry"
_CHANGE = {
    **dict.fromkeys([(CUT_OFF, IN_WATER), (NO_CUT_SEEN, IN_WATER), (_DRY, IN_WATER)], "newly_in_water"),
    (NO_CUT_SEEN, CUT_OFF): "newly_cut_off",
    (UNKNOWN, IN_WATER): "first_seen_in_water",
    **dict.fromkeys([(UNKNOWN, CUT_OFF), (_DRY, CUT_OFF)], "first_seen_cut_off"),
    **dict.fromkeys([(IN_WATER, CUT_OFF), (IN_WATER, NO_CUT_SEEN), (IN_WATER, _DRY)], "no_longer_in_water"),
    (CUT_OFF, NO_CUT_SEEN): "no_longer_cut_off",
}
#: So many of each district are kept for each kind of change, and so many that are unchanged.
_NAMED = 10

Row = dict[str, Any]


def site_rows(findings: Findings) -> list[Row]:
    """The ranked rows of the places. Without any, those of the finest units, unless they are the districts."""
    layers, priorities = findings.impact.layers, findings.priorities
    kind = "place" if layers.places or len(layers.levels) < 2 else "unit"
    return [
        row | {"unconfirmed": row["id"] in priorities.unconfirmed} for row in priorities.rows if row["kind"] == kind
    ]


def states_of(rows: list[Row]) -> dict[str, str]:
    """What a later pass is compared with, by the place's id."""
    dry = {flood_class.label for flood_class in LAND}
    return {row["id"]: _DRY if row["access"] == UNKNOWN and row["status"] in dry else row["access"] for row in rows}


def compare(rows: list[Row], before: dict[str, str] | None) -> list[Row]:
    """`COLUMNS` for the places that are in water, are cut off or have changed, by rank. ``before`` is `states_of`."""
    compared = []
    for row, (key, state) in zip(rows, states_of(rows).items(), strict=True):
        change = None if before is None else _CHANGE.get((before.get(key, UNKNOWN), state))
        # Water that may be there is no sign that it has gone. A place that an analyst marked dry is dry.
        may_be_wet = row["status"] == "possible_water" or (row["unconfirmed"] and row["status"] != "dry")
        if change == "no_longer_in_water" and may_be_wet:
            change = None
        if change or state in (IN_WATER, CUT_OFF):
            compared.append({column: change if column == "change" else row[column] for column in COLUMNS})
    return compared


def by_district(rows: list[Row], districts: int) -> dict[int | None, list[Row]]:
    """By the district's number from 1. Under None are those of any district, or all if there are no districts."""
    grouped: dict[int | None, list[Row]] = {feature: [] for feature in (None, *range(1, districts + 1))}
    for row in (row for row in rows if row["district_feature"] or not districts):
        for feature in {None, row["district_feature"]}:
            grouped[feature].append(row)
    return grouped


def count(rows: list[Row], is_compared: bool) -> dict[str, int | None]:
    """How many of the rows that `compare` gave are in water, are cut off, and have changed in each way."""
    access, changes = (Counter(row[key] for row in rows) for key in ("access", "change"))
    counts = {change: changes[change] if is_compared else None for change in CHANGES}
    return {"in_water": access[IN_WATER], "cut_off": access[CUT_OFF], **counts}


def worst(rows: list[Row]) -> list[Row]:
    """The first few of each district, for each kind of change."""
    met, kept = Counter[tuple[int | None, str | None]](), []
    for row in rows:
        met[key := (row["district_feature"], row["change"])] += 1
        kept += [row] * (met[key] <= _NAMED)
    return kept
