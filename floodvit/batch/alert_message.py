"""What an alert says. Its figures are those of the district's row on the page: all of it, as last seen."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from floodvit.batch.event import cells
from floodvit.batch.event.situation import NOW, Figures, NowFindings, Standing, district_sheets, utc
from floodvit.batch.event.store import Event
from floodvit.batch.ledger import digest
from floodvit.classes import OBSERVED, FloodClass, is_any
from floodvit.floodmap.runs import find_runs, lengths
from floodvit.floodmap.zonal import cut
from floodvit.products.publish.news import CHANGES
from floodvit.products.publish.words import figure, listed, sentence, shortened
from floodvit.products.rescue.access import CUT_OFF, IN_WATER
from floodvit.sources.times import SAME_PASS_MINUTES

FORMAT_VERSION = 1
_NAMED = 5
_KINDS = {
    FloodClass.FLOOD: "flooded",
    FloodClass.WATER: "of water that may be flood",
    FloodClass.SEASONAL_WATER: "of seasonal water",
}


class Crossing(NamedTuple):
    """A district's passing of a threshold."""

    unit: int  #: its place in the file, from 0
    standing: Standing
    kinds: list[FloodClass]  #: the classes that were counted
    minute: int  #: of the newest pass that found them
    threshold_ha: float  #: 0 if it is reported because places or people stand in its water


def compose(
    crossing: Crossing, event: Event, found: NowFindings | None, output_dir: Path, base_url: str | None
) -> dict[str, Any]:
    """The JSON that a webhook gets. Other services get its "title" and "text"."""
    unit, standing, kinds, minute, threshold = crossing
    name, row = event.districts.names[unit], standing.figures(event.districts.area_ha[unit])
    # A delivery that could not be brought up to date would tell of other water than this.
    found = found if found and found.fingerprint == event.fingerprint() else None
    counted = found.districts[unit] if found else {}
    named = [place for place in found.places if place["district_feature"] == unit + 1] if found else []
    worst = [place for place in named if place["access"] in (IN_WATER, CUT_OFF) and not place["old"]][:_NAMED]
    report = _best_report(crossing, event, output_dir) or (f"{NOW}/report.html" if found else "index.html")
    sheet = district_sheets(output_dir).get(unit + 1) if found else None

    wet = {kind: standing.latest[kind] for kind in kinds if standing.latest[kind]}
    areas = listed([f"{figure(hectares)} ha {_KINDS[kind]}" for kind, hectares in wet.items()])
    reason = f"over the threshold of {figure(threshold)} ha" if threshold else "with places or people in the water"
    sentences = [
        f"{shortened(name)}: {areas}, {reason}, {_period(standing, row, event)}",
        *_exposure(counted),
        *_changes(counted, named),
        *([sentence(f"most urgent: {listed([shortened(place['name']) for place in worst])}")] if worst else []),
        "This is from an automatic satellite map, not checked on the ground.",
        *([f"{base_url.rstrip('/')}/{quote(sheet or report)}"] if base_url else []),
    ]
    subject = (
        "Flood" if [*wet] == [FloodClass.FLOOD] else "Flood and other water" if FloodClass.FLOOD in wet else "Water"
    )
    return {
        "format_version": FORMAT_VERSION,
        "id": digest(name, minute, threshold),
        "title": f"{subject} in {shortened(name)}: {figure(sum(wet.values()))} ha",
        "text": " ".join(sentences),
        "district": name,
        "threshold_ha": threshold,
        "acquired_utc": utc(minute),
        **{key: row[key] for key in ("flood_ha", "water_ha", "seasonal_water_ha", "observed_pct", "oldest_utc")},
        **{key: row[key] for key in ("last_pass_flood_ha", "last_pass_pct")},
        **{key: counted.get(key) for key in ("people_in_any_water", "in_water", "cut_off", *CHANGES)},
        "places": [
            {key: place[key] for key in ("name", "access", "change", "longitude", "latitude")} for place in worst
        ],
        "report": report,
        "sheet": sheet,
    }


def _period(standing: Standing, row: Figures, event: Event) -> str:
    first, last = min(standing.by_minute), max(standing.by_minute)
    oldest, newest = (f"{time.day} {time:%b %Y, %H:%M %Z}" for time in map(event.local, (first, last)))
    if last - first < SAME_PASS_MINUTES:
        return f"as of the pass of {newest}, which saw {figure(row['observed_pct'])} % of it."
    return (
        f"as last seen between {oldest} and {newest}. Those passes saw {figure(row['observed_pct'])} % of it."
        f" The newest saw {figure(row['last_pass_pct'])} %, with {figure(row['last_pass_flood_ha'])} ha of the flood."
    )


def _exposure(counted: Figures) -> list[str]:
    amounts = {
        "people in water": counted.get("people_in_any_water"),
        "places in water": counted.get("in_water"),
        "places possibly cut off": counted.get("cut_off"),
    }
    return [f"{what.capitalize()}: {figure(amount)}." for what, amount in amounts.items() if amount]


def _changes(counted: Figures, named: list[Figures]) -> list[str]:
    sentences = []
    for change in (change for change in CHANGES if counted.get(change)):
        names = [shortened(place["name"]) for place in named if place["change"] == change][:3]
        more = [f"{counted[change] - len(names)} more"] * (counted[change] > len(names))
        sentences.append(sentence(f"{CHANGES[change]}: {listed(names + more)}"))
    return sentences


def _best_report(crossing: Crossing, event: Event, output_dir: Path) -> str | None:
    """Of the pass's scenes whose folders are still there, that which saw most of the district's water."""
    wet, seen, minute = Counter[int](), Counter[int](), crossing.minute
    for (tile,) in event.ledger.all("SELECT DISTINCT tile FROM areas WHERE unit = ?", crossing.unit):
        spans = event.spans(tile)
        for acquisition, _, layer in event.layers(tile, minute - SAME_PASS_MINUTES + 1, minute):
            runs, _ = cut(find_runs(cells.from_layer(layer), 0), spans[spans["unit"] == crossing.unit], cells.SIDE)
            for totals, classes in ((wet, crossing.kinds), (seen, OBSERVED)):
                totals[acquisition] += int(lengths(runs)[is_any(runs["class"], classes)].sum())
    for acquisition in sorted(+seen, key=lambda number: (-wet[number], -seen[number])):
        (folder,) = event.ledger.one("SELECT folder FROM acquisitions WHERE id = ?", acquisition)
        if (output_dir / folder / "report.html").is_file():
            return f"{folder}/report.html"
    return None
