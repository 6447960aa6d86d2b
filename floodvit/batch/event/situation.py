"""The event in figures: all that the page, the district sheets and event/situation.json say.

Areas are hectares, and times are ISO 8601 in UTC. What is unknown is None, never 0. Paths lead from the output folder.
It is read from the ledger alone, so it can be had while a layer is missing.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from floodvit.batch.arrivals import OUTDATED
from floodvit.batch.event.cells import CODES, Change
from floodvit.batch.event.store import Event
from floodvit.batch.event.totals import EVERYWHERE, Areas, daily_areas
from floodvit.batch.ledger import Ledger
from floodvit.batch.status import Health, read_health
from floodvit.classes import FloodClass
from floodvit.products.impact.assess import flood_is_unknown
from floodvit.sources.times import SAME_PASS_MINUTES, utc_text

Figures = dict[str, Any]
NOW = "event/now"
MAX_REPORTS = 200
#: Water that has grown or shrunk by less than this share is steady.
_STEADY = 0.05
#: The ground that was compared gives a direction only if it has this share of all the water.
_TELLING = 0.1


@dataclass(frozen=True)
class Situation:
    """``headline``, ``outside``, ``whole`` and each of ``districts`` have the keys of `Standing.figures`.

    ``headline`` and the districts also have "direction" and "change_ha", from their last row of ``history`` that
    compared any ground, and then those keys of `NowFindings` that the layers allow: so read them with ``get``.
    """

    subject: str  #: "flood", or "water" if no reference tells it apart. The figure to show is under f"{subject}_ha"
    timezone: str
    headline: Figures  #: the districts added up, or all ground if there are none
    outside: Figures | None  #: the ground in no district, if any of it was seen
    whole: Figures  #: all ground
    #: Worst first. Each has "name", "feature" (its number in the file, from 1), and the path of its "sheet" or None.
    districts: list[Figures]
    #: By local "date", a row for the headline, whose "name" is None, and one for each district seen that day:
    #: - "flood_ha", "water_ha", "observed_ha" and "observed_pct": as last seen by the end of that day;
    #: - "day_observed_ha": what that day's passes saw;
    #: - "compared_ha": how much of that had been seen before, and "change_ha": the flood and unreferenced water that it
    #:   gained. "direction" is from that: "rising", "falling", "steady" or None. Newly seen ground is no rise.
    history: list[Figures]
    #: By local "date", the same four extents as that day's passes alone saw them. No "name" is all ground.
    trend: list[Figures]
    places: list[Figures]  #: as in `NowFindings`
    changes_utc: str | None  #: as in `NowFindings`
    now: str | None  #: the folder event/now, if it is there
    now_is_current: bool  #: if not, the keys of `NowFindings` are from before the newest maps
    #: The newest `MAX_REPORTS` maps: "name", "sensor", "acquired_utc", "area_ha" by class, "referenced", "corrected",
    #: "note" (why it is in no total), and the path of its "report", or None if its folder is gone.
    reports: list[Figures]
    earlier_reports: int  #: how many more maps there are
    left_out: list[Figures]  #: the maps that have a "note", with the same keys
    failures: list[str]  #: the names of the scenes that could not be mapped
    outdated: int  #: how many maps were made with another model or other settings
    health: Health


@dataclass(frozen=True)
class NowFindings:
    """What was counted on event/now. The figures have those of these keys that the layers allow:

    - the columns of its districts.csv that start with people_, places_, road_km_, cropland_ha_ or built_up_ha_, such
      as "people_in_flood", "places_in_seasonal_water" and "people_in_any_water";
    - "people_settled_in_flood" and the like, from `settlements.settled_people`;
    - the columns of its duration.csv, such as "first_wet_utc", "longest_days_least" and "cropland_ha_7_days_most";
    - how many places are "in_water" and "cut_off", and how many have each of `news.CHANGES`.
    """

    fingerprint: str  #: of the event that it was made of
    basis: str  #: of the districts
    headline: Figures
    districts: list[Figures]  #: in the file's order
    #: By rank, `places.COLUMNS` for the first ten of each "district_feature" and "change", which is None if unchanged.
    places: list[Figures]
    changes_utc: str | None  #: the time of the pass that brought the changes; None if there is nothing to compare
    #: Of the whole map, and then of each district. It has ground below the joined flood, which the ledger's lacks.
    possible_water_ha: list[float] = field(default_factory=list)

    @classmethod
    def recall(cls, ledger: Ledger) -> NowFindings | None:
        """Those of the last delivery, if it is of today's districts."""
        stored = ledger.recall("now")
        return cls(**stored) if stored and stored["basis"] == ledger.recall("basis") else None


def _sums() -> dict[Any, float]:
    return defaultdict(float)


@dataclass
class Standing:
    """Hectares of some ground, each counted once."""

    latest: dict[FloodClass, float] = field(default_factory=_sums)
    worst: dict[FloodClass, float] = field(default_factory=_sums)
    change: dict[Change, float] = field(default_factory=_sums)
    #: ``latest``, by the minute at which it was seen.
    by_minute: dict[int, dict[FloodClass, float]] = field(default_factory=lambda: defaultdict(_sums))

    def add(self, minute: int, code: int, hectares: float) -> None:
        latest, worst, change = CODES[code]
        self.latest[latest] += hectares
        self.worst[worst] += hectares
        self.change[change] += hectares
        self.by_minute[minute][latest] += hectares

    def figures(self, area_ha: float | None) -> Figures:
        """The columns of event/districts.csv that docs/event.md explains. Shares are of ``area_ha``."""
        seen, newest = sum(self.latest.values()), max(self.by_minute, default=0)
        told_apart = seen and not flood_is_unknown(self.latest)
        compared = sum(hectares for change, hectares in self.change.items() if change is not Change.NOT_COMPARED)
        last_pass = [areas for minute, areas in self.by_minute.items() if newest - minute < SAME_PASS_MINUTES]
        moves = (Change.NEW, Change.PERSISTING, Change.RECEDED)
        return {
            "flood_ha": _known(self.latest[FloodClass.FLOOD], told_apart),
            "water_ha": _known(self.latest[FloodClass.WATER], seen),
            "observed_ha": _known(seen, seen),
            "observed_pct": _share(seen, area_ha),
            **{f"{change.name.lower()}_ha": _known(self.change[change], compared) for change in moves},
            "compared_ha": _known(compared, seen),
            "maximum_ha": _known(self.worst[FloodClass.FLOOD], seen and not flood_is_unknown(self.worst)),
            "newest_utc": utc(newest) if seen else None,
            "oldest_utc": utc(min(self.by_minute)) if seen else None,
            "compared_pct": _share(compared, area_ha),
            "seasonal_water_ha": _known(self.latest[FloodClass.SEASONAL_WATER], told_apart),
            "possible_water_ha": _known(self.latest[FloodClass.POSSIBLE_WATER], seen),
            "last_pass_flood_ha": _known(sum(areas[FloodClass.FLOOD] for areas in last_pass), told_apart),
            "last_pass_pct": _share(sum(sum(areas.values()) for areas in last_pass), area_ha),
        }


def utc(minute: int) -> str:
    return utc_text(60 * minute)


def standings(ledger: Ledger) -> tuple[dict[int, Standing], Standing, Standing]:
    """That of each district by its number from 0, and of `EVERYWHERE`; of all districts; and of the ground in none."""
    found, inside, outside, rest = defaultdict[int, Standing](Standing), Standing(), Standing(), _sums()
    for unit, minute, code, hectares in ledger.all("SELECT unit, minute, code, sum(ha) FROM areas GROUP BY 1, 2, 3"):
        found[unit].add(minute, code, hectares)
        rest[minute, code] += hectares if unit == EVERYWHERE else -hectares
        if unit != EVERYWHERE:
            inside.add(minute, code, hectares)
    for (minute, code), hectares in rest.items():
        if hectares > 1e-3:
            outside.add(minute, code, hectares)
    return found, inside, outside


def read_situation(event: Event, output_dir: Path, trend_days: int) -> Situation:
    ledger, (names, _, areas) = event.ledger, event.districts
    found = NowFindings.recall(ledger)
    by_unit, inside, beyond = standings(ledger)
    (trend, history), sheets = read_days(event, trend_days), district_sheets(output_dir)
    moves = defaultdict[str | None, Figures](lambda: dict.fromkeys(("direction", "change_ha")))
    moves |= {row["name"]: {key: row[key] for key in ("direction", "change_ha")} for row in history if row["direction"]}

    districts = [
        {"name": name, **by_unit[unit].figures(areas[unit]), **moves[name]}
        | (found.districts[unit] if found and found.districts else {})
        | {"feature": unit + 1, "sheet": sheets.get(unit + 1)}
        for unit, name in enumerate(names)
    ]
    whole = by_unit[EVERYWHERE].figures(None)
    headline = (inside.figures(sum(areas)) if names else whole) | moves[None] | (found.headline if found else {})
    outside = beyond.figures(None) if names and beyond.by_minute else None
    is_current = found is not None and found.fingerprint == event.fingerprint()
    if found and is_current and found.possible_water_ha:
        everywhere, *each = found.possible_water_ha
        within = sum(each) if names else everywhere
        amounts = everywhere, within, max(0, everywhere - within), *each
        for row, hectares in zip((whole, headline, outside, *districts), amounts, strict=True):
            if row:
                row["possible_water_ha"] = _known(hectares, row["observed_ha"])
    districts.sort(key=_severity)
    maps, referenced = ledger.one("SELECT count(*), max(referenced) FROM acquisitions WHERE NOT withdrawn")
    return Situation(
        subject="flood" if referenced and headline["flood_ha"] is not None else "water",
        timezone=event.zone.key,
        headline=headline,
        outside=outside,
        whole=whole,
        districts=districts,
        history=history,
        trend=trend,
        places=found.places if found else [],
        changes_utc=found.changes_utc if found else None,
        now=NOW if (output_dir / NOW).is_dir() else None,
        now_is_current=is_current,
        reports=read_reports(ledger, output_dir),
        earlier_reports=max(0, maps - MAX_REPORTS),
        left_out=read_reports(ledger, output_dir, "note NOTNULL"),
        failures=[name for (name,) in ledger.all("SELECT name FROM arrivals WHERE state IN ('retrying', 'failed')")],
        outdated=ledger.one(OUTDATED)[0],
        health=read_health(ledger),
    )


def read_reports(ledger: Ledger, output_dir: Path, condition: str = "1") -> list[Figures]:
    """The newest maps that meet an SQL ``condition``, as `Situation.reports`."""
    rows = ledger.all(
        "SELECT name, sensor, acquired AS acquired_utc, note, area_ha, referenced, corrected, folder FROM acquisitions"
        f" WHERE NOT withdrawn AND {condition} ORDER BY acquired DESC, name LIMIT {MAX_REPORTS}"
    )
    return [
        {key: row[key] for key in ("name", "sensor", "acquired_utc", "note")}
        | {"area_ha": json.loads(row["area_ha"]), **{key: bool(row[key]) for key in ("referenced", "corrected")}}
        | {"report": path if (output_dir / (path := f"{row['folder']}/report.html")).is_file() else None}
        for row in rows
    ]


def district_sheets(output_dir: Path) -> dict[int, str]:
    """The path of each district's sheet, by the district's number from 1, with which its name starts."""
    sheets = (output_dir / NOW / "sheets").glob("*.html")
    return {int(n): f"{NOW}/sheets/{path.name}" for path in sheets if (n := path.name.partition("_")[0]).isdecimal()}


def _severity(row: Figures) -> tuple[Any, ...]:
    return (
        row["observed_ha"] is None,
        -(row["flood_ha"] or 0) - (row["water_ha"] or 0),
        -(row["seasonal_water_ha"] or 0),
    )


def read_days(event: Event, trend_days: int) -> tuple[list[Figures], list[Figures]]:
    """`Situation.trend` and `Situation.history`."""
    names, _, areas = event.districts
    days, trend, history = list(daily_areas(event.ledger, lambda minute: event.local(minute).date())), [], []
    failed = _failed_days(event)
    for day, by_unit in (entry for entry in days if entry[0] > days[-1][0] - timedelta(trend_days)):
        whole = headline = by_unit.pop(EVERYWHERE)
        if names:
            headline = Areas(*(sum(of_unit[n] for of_unit in by_unit.values()) for n in range(len(whole))))
        districts = [(names[unit], ha, areas[unit]) for unit, ha in by_unit.items()]
        for name, ha, area in [(None, whole, None), *districts]:
            if ha.day_observed:
                trend.append({"date": str(day), "name": name, **_extent(ha, area, "day_")})
        for name, ha, area in [(None, headline, sum(areas) if names else None), *districts]:
            if ha.day_observed:
                movement = _movement(ha, (day, name) in failed)
                history.append({"date": str(day), "name": name, **_extent(ha, area), **movement})
    return trend, history


def _failed_days(event: Event) -> set[tuple[date, str | None]]:
    """Each local day on which a pass that failed its check saw a district, with its name, or None for the whole."""
    ledger, names = event.ledger, event.districts.names
    minutes = ledger.all("SELECT DISTINCT minute FROM acquisitions WHERE minute NOTNULL AND NOT withdrawn")
    failed = event.failed_minutes([minute for (minute,) in minutes])
    return {
        (event.local(since).date(), None if unit == EVERYWHERE else names[unit])
        for since, unit in (ledger.all("SELECT DISTINCT minute, unit FROM history") if failed else ())
        if any(abs(minute - since) < SAME_PASS_MINUTES for minute in failed)
    }


def _extent(areas: Areas, area_ha: float | None, prefix: str = "") -> Figures:
    """The water as last seen, or with the prefix "day_" as that day's passes saw it."""
    by_class = {FloodClass[name.upper()]: getattr(areas, prefix + name) for name in areas._fields[:4]}
    seen = getattr(areas, f"{prefix}observed")
    return {
        "flood_ha": _known(by_class[FloodClass.FLOOD], not flood_is_unknown(by_class)),
        "water_ha": round(by_class[FloodClass.WATER], 2),
        "observed_ha": round(seen, 2),
        "observed_pct": _share(seen, area_ha),
    }


def _movement(areas: Areas, has_failed: bool) -> Figures:
    """A pass that ``has_failed`` its check may have missed water, so it can only show a rise."""
    change = areas.wet_after - areas.wet_before
    direction = "steady" if abs(change) <= _STEADY * areas.wet_before else "rising" if change > 0 else "falling"
    # A sliver where two swaths overlap says nothing of the rest.
    tells = areas.compared and max(areas.wet_before, areas.wet_after) >= _TELLING * (areas.flood + areas.water)
    return {
        "day_observed_ha": round(areas.day_observed, 2),
        "compared_ha": round(areas.compared, 2),
        "change_ha": _known(change, areas.compared),
        "direction": direction if tells and (direction == "rising" or not has_failed) else None,
    }


def _known(hectares: float, known: object) -> float | None:
    return round(hectares, 2) + 0.0 if known else None


def _share(hectares: float, area_ha: float | None) -> float | None:
    return None if area_ha is None else round(100 * hectares / max(area_ha, hectares), 2) if hectares else 0.0
