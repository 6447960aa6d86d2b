"""What has changed in an event or in one of its districts, as its page, sheets and pictures tell it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Protocol, runtime_checkable

from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Row
from floodvit.products.publish.words import figure

#: What may change for a place, the most urgent first, with its words.
CHANGES = {
    "newly_in_water": "newly in water",
    "newly_cut_off": "newly cut off",
    "first_seen_in_water": "in water when first seen",
    "first_seen_cut_off": "cut off when first seen",
    "no_longer_in_water": "no longer in water",
    "no_longer_cut_off": "no longer cut off",
}


class Bar(NamedTuple):
    """One day of a chart that is 100 wide and 100 high."""

    day: date
    row: Row  #: of event/history.csv
    left: float
    width: float
    height: float


@dataclass(frozen=True)
class News:
    days: Sequence[Row]  #: this ground's rows of event/history.csv, from the first
    pass_utc: str | None  #: the pass that brought the changes; None if there is nothing to compare
    counts: Mapping[str, Any]  #: how many places have had each of `CHANGES`
    places: Sequence[Row]  #: rows of changes.csv, by rank

    @property
    def newly(self) -> dict[str, str]:
        """By the id of each place that is newly in water or newly cut off, those words."""
        return {row["id"]: CHANGES[row["change"]] for row in self.places if str(row["change"]).startswith("newly")}

    def movement(self, subject: str) -> str:
        """Such as "The flood is rising by 40 ha", or nothing. ``subject`` is flood or water."""
        if (row := next((row for row in self.days[::-1] if row["direction"]), None)) is None:
            return ""
        day = date.fromisoformat(row["date"])
        start = f"The {subject} is" if row is self.days[-1] else f"On {day.day} {day:%b} the {subject} was"
        amount = "" if row["direction"] == "steady" else f" by {figure(abs(row['change_ha']))} ha"
        return f"{start} {row['direction']}{amount}"

    def changes(self, most_named: int) -> list[dict[str, Any]]:
        """The "count", the "words" and the first "places" of each change that some places have had."""
        return [
            {"count": count, "words": words, "places": [p for p in self.places if p["change"] == change][:most_named]}
            for change, words in CHANGES.items()
            if (count := self.counts.get(change))
        ]

    def in_brief(self, subject: str) -> str:
        """For a picture, which has no room for names, nor for more than the three most urgent changes."""
        counts = ", ".join(f"{figure(change['count'])} {change['words']}" for change in self.changes(0)[:3])
        return ". ".join(filter(None, [self.movement(subject), counts]))


@runtime_checkable
class Evolving(Protocol):
    """A source that has a history, as an event does."""

    def news(self, findings: Findings) -> Mapping[int | None, News]:
        """By each district's number from 1, and under None for them all."""


def bars_of(days: Sequence[Row], subject: str, axis: Sequence[Row]) -> list[Bar]:
    """The hectares of ``subject`` on these days, over the dates of the rows ``axis``. One day is no trend."""
    if not axis or axis[0]["date"] == axis[-1]["date"]:
        return []
    first, last = (date.fromisoformat(axis[end]["date"]) for end in (0, -1))
    key, slot, bars = f"{subject}_ha", 100 / ((last - first).days + 1), []
    days, width = [row for row in days if row[key] is not None], min(0.8 * slot, 10)
    peak = max((row[key] for row in days), default=0) or 1
    for row in days:
        day = date.fromisoformat(row["date"])
        left = ((day - first).days + 0.5) * slot - width / 2
        bars.append(Bar(day, row, round(left, 1), round(width, 1), max(2, round(100 * row[key] / peak))))
    return bars
