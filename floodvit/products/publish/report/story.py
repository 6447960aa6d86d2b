"""What the top and the foot of a page or picture say, for a whole map or for one district."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from floodvit.classes import HARMFUL, OBSERVED, FloodClass
from floodvit.grid import Grid
from floodvit.products.impact.assess import Impact, Row, flood_is_unknown
from floodvit.products.publish.config import PublishConfig
from floodvit.products.publish.news import News
from floodvit.products.publish.report.sites import ADVISORY, STATUSES, SiteTable, gist, is_urgent, leading_table
from floodvit.products.publish.words import (
    TITLES,
    counted,
    figure,
    headline,
    is_one_pass,
    listed,
    local_time,
    shortened,
)
from floodvit.products.rescue.access import CUT_OFF, IN_WATER, UNKNOWN

_BLIND_SPOTS = {
    "sar": "Radar under-reports water in towns and under trees or crops, so a village shown dry may be flooded. "
    "Wind can hide water, and smooth dry ground can look like it.",
    "optical": "An optical image cannot see under cloud or trees, so a village shown dry may be flooded. "
    "Shadow can look like water, and muddy water like land.",
}
_KINDS = {"flood": "flood", "water": "water that may be flood", "seasonal_water": "seasonal water"}
_MEASURES = {
    "people": "people",
    "road_km": "km of road",
    "cropland_ha": "ha of cropland",
    "built_up_ha": "ha of built-up land",
}
_FIRST = 10
#: It is what an event is, and its pages give the times.
_JOINS_PASSES = "This map joins passes"
#: Figures of some ground, named as the columns of districts.csv are.
Amounts = Mapping[str, Any]


@dataclass(frozen=True)
class Figure:
    value: str
    label: str
    note: str = ""
    access: str = ""  #: the status that it counts, if any


@dataclass(frozen=True)
class Story:
    title: str  #: the user's, or nothing
    headline: str
    where: str = ""
    when: str = ""
    newest_utc: str | None = None
    sensor: str = ""
    is_flood: bool = True  #: whether flood could be told from normal water
    figures: Sequence[Figure] = ()
    first: Sequence[dict[str, Any]] = ()  #: the id, rank, name, within, status and gist of the first sites to reach
    warnings: Sequence[str] = ()
    caveats: Sequence[str] = ()
    credits: Sequence[str] = ()
    sources: str = ""


def tell(
    summary: dict[str, Any],
    grid: Grid,
    impact: Impact,
    tables: list[SiteTable],
    config: PublishConfig,
    is_event: bool,
) -> Story:
    """The figures are of the whole map, but an event's are of its districts alone, where it has some."""
    area = {flood_class: summary["area_ha"][flood_class.label] for flood_class in FloodClass}
    is_flood = bool(summary["references"] or area[FloodClass.FLOOD]) and not flood_is_unknown(area)
    leading, districts = leading_table(tables), next((table for table in tables if table.level), None)
    sites = [row for row in leading.rows if not row.get("is_beyond")] if leading else []
    amounts, whole, name = _amounts(area, impact), "the image", ""
    if named := summary.get("area"):
        amounts["observed_pct"], name = named["observed_pct"], f"{shortened(named['name'])}: "
        whole = f"the {districts.noun if districts else 'area'}"
    elif is_event and districts:
        amounts, whole = _added_up(impact.units[0]), f"the {districts.noun}s"
        sites = [row for row in sites if row["district_feature"]]
    where = _where(grid, districts.rows if districts else [], is_flood)
    if whole == "the image" and districts and (unseen := sum(not row["observed_ha"] for row in districts.rows)):
        # All of an image may be clear, and yet most of a state unknown.
        where += f". Not seen at all: {unseen:,} of {counted(len(districts.rows), districts.noun)}"
    span = summary["input"].get("acquired_span_utc") or [summary["acquired_utc"]] * 2
    return Story(
        config.title,
        name + lead(amounts, is_flood, whole),
        where,
        when_seen(span[0], span[1], config.timezone),
        span[1],
        shortened(summary["sensor"])
        + ", corrected by an analyst" * bool(summary["corrections"] or _corrected(summary)),
        is_flood,
        _figures(amounts, is_flood, whole, leading, sites),
        _first(sites),
        [text for text in summary["warnings"] if not (is_event and text.startswith(_JOINS_PASSES))],
        list(_caveats(area, summary, is_flood, is_event)),
        summary["credits"],
        _sources(summary, is_event),
    )


def tell_of_unit(
    story: Story, unit: Row, noun: str, leading: SiteTable | None, sites: list[Row], timezone: str
) -> Story:
    """The story of one ``noun``, such as a district, from its row and the ``leading`` table's ``sites`` in it."""
    is_flood = story.is_flood and not (unit["flood_ha"] is None and unit["water_ha"])
    times = sorted({row["seen_utc"] for row in (unit, *filter(is_urgent, sites))} - {None}) or [None]
    return replace(
        story,
        headline=f"{unit['name']}: {lead(unit, is_flood, f'the {noun}')}",
        where="",
        when=when_seen(times[0], times[-1], timezone),
        newest_utc=times[-1],
        figures=_figures(unit, is_flood, f"the {noun}", leading, sites),
        first=_first(sites),
    )


def with_news(story: Story, news: News | None) -> Story:
    """For a picture, which tells what has changed in the line under its headline and in its list."""
    if news is None:
        return story
    brief, newly = news.in_brief("flood" if story.is_flood else "water"), news.newly
    first = [site | {"status": newly.get(site["id"], site["status"]).capitalize()} for site in story.first]
    return replace(story, where=". ".join(filter(None, [brief, story.where])), first=first)


def lead(amounts: Amounts, is_flood: bool, whole: str) -> str:
    """The headline, which says so if much of the ``whole`` was not seen."""
    if not amounts["observed_ha"]:
        return "Nothing was observed"
    area_ha = {flood_class.label: amounts.get(f"{flood_class.label}_ha") for flood_class in FloodClass}
    words, unseen = headline(area_ha, FloodClass.FLOOD if is_flood else FloodClass.WATER), 100 - _percent(amounts)
    state = "is hidden" if whole == "the image" else "not seen"
    return f"{words}; {unseen}% of {whole} {state}" if unseen >= 5 else words


def _amounts(area: dict[FloodClass, float], impact: Impact) -> dict[str, Any]:
    """Those of the whole map."""
    seen = sum(area[flood_class] for flood_class in OBSERVED)
    amounts = {f"{flood_class.label}_ha": hectares for flood_class, hectares in area.items()}
    amounts |= {"observed_ha": seen, "observed_pct": 100 * seen / (seen + area[FloodClass.NOT_OBSERVED] or 1)}
    return amounts | {
        f"{measure}_in_{name}": by_class[name] if any(by_class[c.label] for c in OBSERVED) else None
        for measure, by_class in (impact.totals | impact.land_cover).items()
        for name in _KINDS
    }


def _added_up(units: list[Row]) -> dict[str, Any]:
    known = {
        key: [row[key] for row in units if row[key] is not None] for key in units[0] if re.search("_ha$|_in_", key)
    }
    amounts: dict[str, Any] = {key: sum(values) if values else None for key, values in known.items()}
    return amounts | {"observed_pct": 100 * (amounts["observed_ha"] or 0) / (amounts["area_ha"] or 1)}


def _where(grid: Grid, units: list[Row], is_flood: bool) -> str:
    key = "flood_ha" if is_flood else "water_ha"
    ranked = sorted((row for row in units if row[key]), key=lambda row: -row[key])
    if len(units) > 1 and (worst := [row["name"] for row in ranked[:3] if row[key] >= ranked[0][key] / 10]):
        return f"{'Worst' if is_flood else 'Most'} in {listed(worst)}"
    (lon, lat), (height, width) = grid.centre, (n * m / 1000 for n, m in zip(grid.shape, grid.pixel_m, strict=True))
    return (
        f"{figure(width)} x {figure(height)} km around {abs(lat):.3f}°{'NS'[lat < 0]}, {abs(lon):.3f}°{'EW'[lon < 0]}"
    )


def when_seen(oldest: str | None, newest: str | None, timezone: str) -> str:
    """The local time of a pass, or the span of several, from ISO times."""
    if oldest is None or newest is None:
        return "Pass time unknown"
    local, utc = local_time(newest, timezone), datetime.fromisoformat(newest)
    if not is_one_pass((oldest, newest)):
        return f"Seen from {local_time(oldest, timezone).rpartition(' ')[0]} to {local}"
    utc_day = "" if local.startswith(f"{utc.day} ") else f"{utc.day} {utc:%b}, "
    return f"Seen {local} ({utc_day}{utc:%H:%M} UTC)"


def _first(sites: list[Row]) -> list[dict[str, Any]]:
    return [
        {key: row[key] for key in ("id", "rank", "name", "within", "access")}
        | {"status": STATUSES[row["access"]]["title"], "gist": gist(row)}
        for row in [row for row in sites if is_urgent(row)][:_FIRST]
    ]


def _site_figures(table: SiteTable | None, sites: list[Row], usual: str) -> Iterator[Figure]:
    if table is None or not sites:
        return
    counts = Counter(row["access"] for row in sites)
    kinds = Counter(row["water_kind"] for row in sites if row["access"] == IN_WATER)
    noun = table.noun + "s" * (counts[IN_WATER] != 1)
    yield Figure(figure(counts[IN_WATER]), f"{noun} in water", _of_kinds(kinds, usual), IN_WATER)
    yield Figure(figure(counts[CUT_OFF]), "possibly cut off", "", CUT_OFF)
    if counts[UNKNOWN]:
        yield Figure(figure(counts[UNKNOWN]), "unknown", f"of {len(sites):,} on this map", UNKNOWN)


def _figures(amounts: Amounts, is_flood: bool, whole: str, leading: SiteTable | None, sites: list[Row]) -> list[Figure]:
    if not amounts["observed_ha"]:
        return []
    usual = "flood" if is_flood else "water"
    observed = Figure(f"{_percent(amounts)}%", f"of {whole} observed", f"{figure(amounts['observed_ha'])} ha")
    return [*_site_figures(leading, sites, usual), *_exposure(amounts, usual), observed]


def _exposure(amounts: Amounts, usual: str) -> Iterator[Figure]:
    for measure, what in _MEASURES.items():
        if f"{measure}_in_water" not in amounts:
            continue
        known = {c.label: amount for c in HARMFUL if (amount := amounts[f"{measure}_in_{c.label}"]) is not None}
        # The sum is rounded as the tables' is, and so may differ by one from that of the rounded parts.
        total = amounts.get(f"{measure}_in_any_water") or sum(known.values())
        if measure == "people":
            total, known = round(total), {name: round(amount) for name, amount in known.items()}
        if total or not measure.endswith("_ha"):
            value = figure(total) if known else "Unknown"
            yield Figure(value, f"{what} in water", _of_kinds(known, usual))


def _of_kinds(amounts: Mapping[str, float], usual: str) -> str:
    """How much of a figure is in water of other kinds than the one that the headline is about."""
    parts = [f"{figure(amounts[key])} in {_KINDS[key]}" for key in _KINDS if key != usual and amounts.get(key)]
    return f"incl. {listed(parts)}" if parts else ""


def _percent(amounts: Amounts) -> int:
    """The share observed. A little is not rounded to nothing, nor nearly all to all."""
    return 100 if (share := amounts["observed_pct"]) > 99.9 else min(99, max(1, round(share)))


def _corrected(summary: dict[str, Any]) -> list[str]:
    """The times of an event's passes that an analyst has corrected."""
    return summary["input"].get("corrected_passes_utc") or []


def _caveats(area: dict[FloodClass, float], summary: dict[str, Any], is_flood: bool, is_event: bool) -> Iterator[str]:
    impact = summary["impact"]
    if is_event:
        yield "This map is automatic and has not been checked on the ground. Each spot is as it was last seen."
        yield "Satellites miss water in towns and under trees or crops, so a village shown dry may be flooded."
    elif summary["model"]:
        yield "This map is automatic and has not been checked on the ground. The water may have moved since."
    else:
        yield f"The water is as {shortened(summary['sensor'])} mapped it. floodvit has not checked that map."
    yield from (
        text for kind, text in _BLIND_SPOTS.items() if summary["fusion"] or kind == summary["input"]["modality"]
    )
    yield "Ground that was not observed, or is outside the image, is unknown: it is not dry."
    if area[FloodClass.WATER]:
        reason = "no reference covers it" if is_flood else "no reference of normal water was given for it"
        yield f"“{TITLES[FloodClass.WATER]}” may be river, lake or flood: {reason}."
    if area[FloodClass.POSSIBLE_WATER]:
        yield "Possible water is ground that may be wet though no water was seen. It is in no figure of flood or water."
    if area[FloodClass.SEASONAL_WATER]:
        yield "Seasonal water lies where it is wet for part of a usual year. It may be deeper than usual."
    if "depth" in impact:
        yield "Depth is an estimate from the height of the shore, and can be out by a band."
    if "people" in impact:
        yield "People are a population model's estimate of who lives there, not a count of those affected."
    if impact.keys() & {"road_km", "places"}:
        yield "A raised road can show as flooded, and no road is known to be open."
    if any(counts["routes"] for counts in summary["rescue"].values()):
        yield ADVISORY
    if summary["terrain"] and any((excluded := summary["terrain"]["excluded_ha"]).values()):
        where = listed([f"{figure(ha)} ha of {reason} ground" for reason, ha in excluded.items() if ha])
        yield f"Excluded by terrain, and shown as not observed: {where} that looked like water."
    if corrections := summary["corrections"]:
        water, dry = (figure(corrections["marked_ha"][kind]) for kind in ("water", "dry"))
        yield f"An analyst corrected this map, marking {water} ha as water and {dry} ha as dry."
    if passes := _corrected(summary):
        which = counted(len(passes), "pass", "passes")
        yield f"An analyst corrected {which} of this map. The marks count in its figures and in what has changed."


def _sources(summary: dict[str, Any], is_event: bool) -> str:
    references = [reference["name"] for reference in summary["references"]]
    compared = f" Compared with {listed(references)}." if references else ""
    scene = f"Map of {'the event' if is_event else summary['scene']}, at {figure(summary['input']['pixel_m'])} m."
    return f"{scene}{compared} Made by floodvit {summary['floodvit']}."
