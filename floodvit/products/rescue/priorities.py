"""Rank wards and places for evacuation, by the rule in docs/rescue.md. What is unknown is None, never 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from floodvit.classes import HARMFUL, LAND, FloodClass
from floodvit.floodmap.zonal import COLUMN, COLUMN_OF_VALUE, observed, total
from floodvit.products.impact.assess import Row, flood_is_unknown, rounded
from floodvit.products.rescue.access import CUT_OFF, IN_WATER, NO_CUT_SEEN, UNKNOWN, Access
from floodvit.products.rescue.directions import ROUTE_COLUMNS
from floodvit.products.rescue.sites import LOWLAND_HA, Sites, hidden_below_flood

#: The most points for each part of the score. Ground is either deep or low and dry, so the sum is at most 100.
_PEOPLE, _FLOODED, _ISOLATED, _LOW, _DEEP = 35, 30, 25, 10, 10
#: The people's part rises with their logarithm, and is full at this many.
_MOST_PEOPLE = 10_000
#: How much of the points for depth each band earns, and last water of unknown depth.
_DEPTH_WEIGHTS = (0, 1 / 3, 2 / 3, 1, 0)
#: Ground that may be wet earns this share of the points that it would add as water.
_POSSIBLE_WEIGHT = 0.5
#: An old sighting keeps this share of its score, which is never more than being in water or cut off earns today.
_OLD_WEIGHT = 0.25
_SHARES = {
    "flooded_pct": FloodClass.FLOOD,
    "water_pct": FloodClass.WATER,
    "seasonal_water_pct": FloodClass.SEASONAL_WATER,
    "possible_water_pct": FloodClass.POSSIBLE_WATER,
}


@dataclass(frozen=True)
class Priorities:
    ranked: list[list[Row]]  #: for each kind of site, the most urgent first. A row's "line" is its route, or None
    routed: bool  #: whether there was anything to launch boats from
    warnings: tuple[str, ...]
    unconfirmed: frozenset[str] = frozenset()  #: the ids of the sites that are `Access.unconfirmed`

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.ranked for row in rows]

    def describe(self) -> dict[str, dict[str, int]]:
        return {
            f"{rows[0]['kind']}s": {
                **{
                    state: sum(row["access"] == state for row in rows)
                    for state in (IN_WATER, CUT_OFF, UNKNOWN, NO_CUT_SEEN)
                },
                "routes": sum(row["line"] is not None for row in rows),
                "unreachable": sum(row["no_route"] is not None for row in rows),
                "old": sum(bool(row["old"]) for row in rows),
            }
            for rows in self.ranked
        }


def ranked(rows: list[Row]) -> list[Row]:
    """The rows by score, each with its rank. What is unknown comes before what was seen to be untouched."""
    rows = sorted(rows, key=lambda row: (-(row["score"] or 0), bool(row["old"]), row["access"] != UNKNOWN))
    return [{"rank": rank if row["score"] else None} | row for rank, row in enumerate(rows, 1)]


def site_rows(sites: Sites, access: Access) -> Iterator[Row]:
    """The rows of priorities.csv, in the sites' order, as yet without ranks and routes."""
    ha, nothing = sites.sums["ha"], np.zeros_like(sites.sums["ha"])
    people, low = sites.sums.get("people", nothing), sites.sums.get(LOWLAND_HA, nothing).sum(axis=1)
    exposed = total(people, HARMFUL) + total(people, LAND) * access.stranded
    seen, counted, scores = observed(ha), observed(people) > 0, _scores(sites, access, people, exposed, low)
    seen_pct, shares = 100 * seen / np.maximum(sites.area_ha, seen), 100 * ha / np.where(seen > 0, seen, 1)[:, None]
    kinds = np.array([kind.label for kind in HARMFUL], object)[ha[:, COLUMN_OF_VALUE[list(HARMFUL)]].argmax(axis=1)]
    kinds[total(ha, HARMFUL) == 0] = None
    for site, facts in enumerate(sites.facts):
        state, score, is_seen = access.state[site], scores[site], seen[site] > 0
        told_apart = not flood_is_unknown(dict(zip(COLUMN, ha[site].tolist(), strict=True)))
        known = {c: told_apart or c in (FloodClass.WATER, FloodClass.POSSIBLE_WATER) for c in _SHARES.values()}
        yield {
            "name": facts["name"],
            "score": rounded(score, 1, score > 0 or (is_seen and state != UNKNOWN)),
            "access": state,
            "reason": access.reason[site] or None,
            "status": facts["status"],
            "water_kind": facts["status"] if state == IN_WATER and facts["status"] else kinds[site],
            "depth": facts["depth"],
            "people_exposed": rounded(exposed[site], 0, counted[site]),
            **{f"people_in_{c.label}": rounded(people[site, COLUMN[c]], 0, counted[site] and known[c]) for c in known},
            **{key: rounded(shares[site, COLUMN[c]], 1, is_seen and known[c]) for key, c in _SHARES.items()},
            "low_dry_ha": rounded(low[site], 1, is_seen and LOWLAND_HA in sites.sums),
            "observed_pct": rounded(seen_pct[site], 0),
            **dict.fromkeys((*ROUTE_COLUMNS, "no_route", "line")),
            "kind": sites.kind,
        } | facts


def _scores(sites: Sites, access: Access, people: np.ndarray, exposed: np.ndarray, low_ha: np.ndarray) -> np.ndarray:
    ha, possible, hidden = sites.sums["ha"], COLUMN[FloodClass.POSSIBLE_WATER], COLUMN[FloodClass.NOT_OBSERVED]
    whole = np.maximum(sites.area_ha, observed(ha))

    def points(persons: np.ndarray, wet_ha: np.ndarray, isolated: np.ndarray) -> np.ndarray:
        crowd = np.minimum(np.log1p(persons) / np.log1p(_MOST_PEOPLE), 1)
        return _PEOPLE * crowd + _FLOODED * np.minimum(wet_ha / whole, 1) + _ISOLATED * isolated

    wet, isolated, below = (
        total(ha, HARMFUL),
        np.isin(access.state, (IN_WATER, CUT_OFF)),
        hidden_below_flood(sites.sums),
    )
    at_risk = people[:, possible] * (1 - access.stranded) + people[:, hidden] * below / np.maximum(ha[:, hidden], 1e-9)
    sure = points(exposed, wet, isolated)
    at_worst = points(exposed + at_risk, wet + ha[:, possible] + below, isolated | access.may_be_wet)
    deep = sites.sums["ha_by_depth"] @ _DEPTH_WEIGHTS if "ha_by_depth" in sites.sums else 0
    score = sure + _POSSIBLE_WEIGHT * (at_worst - sure) + _LOW * np.minimum(low_ha / whole, 1) + _DEEP * deep / whole
    return (score * (1 - (1 - _OLD_WEIGHT) * sites.old_share)).round(1)
