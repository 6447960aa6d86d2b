"""Numbers, times, classes and evidence in the words that the pages, pictures and alerts use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from floodvit.classes import FloodClass
from floodvit.sources.times import SAME_PASS_MINUTES

#: In the legend's order.
TITLES = {
    FloodClass.FLOOD: "Flood",
    FloodClass.WATER: "Water, flood or not",
    FloodClass.SEASONAL_WATER: "Seasonal water",
    FloodClass.POSSIBLE_WATER: "Possible water",
    FloodClass.NORMAL_WATER: "Normal water",
    FloodClass.NOT_OBSERVED: "Not observed",
    FloodClass.DRY: "No water seen",
    FloodClass.OUTSIDE: "Outside the image",
}
MEANINGS = {
    FloodClass.FLOOD: "Water on ground that is usually dry.",
    FloodClass.WATER: "It may be river, lake or flood: nothing says where water normally lies.",
    FloodClass.SEASONAL_WATER: "Water on ground that is wet for part of a usual year. It may be deeper than usual.",
    FloodClass.POSSIBLE_WATER: "No water was seen, but there is reason to doubt that the ground is dry.",
    FloodClass.NORMAL_WATER: "A river or lake, where it normally lies.",
    FloodClass.NOT_OBSERVED: "The satellite did not see this ground. It may be wet or dry.",
    FloodClass.DRY: "Water among houses or under trees can be missed.",
    FloodClass.OUTSIDE: "The image does not cover this ground. It may be wet or dry.",
}
_CONNECTED = {True: "It is joined by water to normal water.", False: "It is not joined to any normal water."}
_EXCLUDED = {"steep": "on a steep slope", "high": "high above the drainage"}
_REASONS = {
    "unsure": "It looks a little like water.",
    "below_flood": "It lies below the flood beside it, where trees, crops or houses would hide water.",
    "brightened": "It has changed since the earlier pass, as flooded crops or streets do.",
    "always_dark": "It is as dark as water, but was so in the earlier pass too, as sand or tarmac is.",
}


def figure(value: float | None) -> str:
    """To a precision that suits its size. Something is never rounded to nothing."""
    if value is None:
        return "\N{EN DASH}"
    if value >= 99.95 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 0.05 else "<0.1"


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as "1 place" or "1,200 places"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def duration(hours: float) -> str:
    """Such as "3 h", or "13 days" for a whole number of days over three."""
    return f"{hours / 24:g} days" if hours > 72 and not hours % 24 else f"{hours:g} h"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def shortened(name: str) -> str:
    return name if len(name) <= 80 else f"{name[:79]}…"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def local_time(utc: str, timezone: str) -> str:
    """An ISO time as, for example, "5 Jul 2024, 05:27 IST"."""
    local = datetime.fromisoformat(utc).astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b %Y, %H:%M} " + (f"{local:%Z}" if f"{local:%Z}".isalpha() else f"UTC{local:%z}")


def day_and_time(utc: str, timezone: str) -> str:
    """Such as "5 Jul, 05:27", for a table under a heading that gives the year and the zone."""
    local = datetime.fromisoformat(utc).astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b, %H:%M}"


def is_one_pass(times_utc: Iterable[str | None]) -> bool:
    """Whether the known ones of these ISO times are as close as those of one pass's slices."""
    times = [datetime.fromisoformat(time) for time in {*times_utc} if time]
    return not times or max(times) - min(times) < timedelta(minutes=SAME_PASS_MINUTES)


def headline(area_ha: Mapping[str, float | None], subject: FloodClass) -> str:
    """From hectares by the name of a class. ``subject`` is flood, or water where flood cannot be told."""
    flood, water, possible = (area_ha.get(name) for name in ("flood", "water", "possible_water"))
    if subject is FloodClass.WATER:
        amount, words = water, f"{figure(water)} ha of water, rivers included" if water else "No water seen"
    else:
        amount, words = flood, f"{figure(flood)} ha flooded" if flood else "No flood seen"
    if possible:
        words += f", and up to {figure(possible)} more" if amount else f", but {figure(possible)} ha may hold water"
    if subject is FloodClass.FLOOD and water:
        words += f"{'; also' if possible else ', and'} {figure(water)} ha of water that may be flood"
    return words


def in_words(facts: dict[str, Any]) -> Iterator[str]:
    """A sentence for each of a polygon's `evidence.COLUMNS` that is known."""
    if facts["excluded"]:
        yield f"It looks like water, but lies {_EXCLUDED[facts['excluded']]}, so it is excluded."
    if facts["reason"]:
        yield _REASONS[facts["reason"]]
    if facts["corrected"]:
        yield "An analyst marked it as water."
    if facts["connected"] is not None and facts["class"] != "normal_water":
        yield _CONNECTED[facts["connected"]]
    if facts["depth"]:
        yield f"It is {facts['depth']} deep, on average."
    if facts["height_m"] is not None:
        yield f"It lies {facts['height_m']:g} m above the nearest drainage, on average."
    if (wet := facts["wet_pct"]) is not None:
        yield f"It is wet {wet:g}% of the time in the record." if wet else "The record never shows it wet."
    if facts["seen_by"]:
        yield f"Seen by {facts['seen_by']}."
    if facts["review"]:
        yield f"To review: {facts['doubt']}."
