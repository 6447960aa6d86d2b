"""The queue: what each source offers, and what became of it."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from floodvit.batch.config import RunConfig
from floodvit.batch.ledger import Ledger, storable

#: Counts the maps whose recipe no source has now.
OUTDATED = (
    "SELECT count(*) FROM acquisitions WHERE NOT withdrawn AND recipe NOT IN"
    " (SELECT names.value FROM facts, json_each(facts.value) AS names WHERE facts.key GLOB 'recipes *')"
)
log = logging.getLogger(__name__)


class Offer(NamedTuple):
    key: str
    name: str
    parts: list[str]
    stamp: str
    changed: float
    unknown: str | None = None  #: why it is no scene


@dataclass(frozen=True)
class Arrival:
    key: str
    name: str
    parts: list[str]
    stamp: str
    changed: float
    attempts: int
    interruptions: int
    again: bool
    acquisition: int | None


class Source(Protocol):
    name: str  #: its path or address, without secrets

    def scan(self, queue: Queue) -> None:
        """Tell the queue what is on offer."""

    def fetch(self, arrival: Arrival) -> tuple[str, bytes | None]:
        """What to open, and the document at that address if it is already in hand."""

    def holds(self, key: str) -> bool: ...

    def is_unchanged(self, arrival: Arrival, read: Sequence[str]) -> bool:
        """Whether the scene is still as it was offered, now that the files ``read`` have been mapped."""


@dataclass(frozen=True)
class Queue:
    """One source's arrivals. The caller commits."""

    ledger: Ledger
    source: str
    config: RunConfig

    def offer(self, offers: list[Offer], settle_s: float) -> None:
        """Queue those that are new or have changed."""
        stamps = dict(map(tuple, self.ledger.all("SELECT key, stamp FROM arrivals")))
        for offer in offers:
            if stamps.get(offer.key) == offer.stamp:
                continue
            # A product that gains a file may go by another key, but is still a correction of its earlier map.
            keys = json.dumps([key for key in (offer.key, *offer.parts) if key in stamps])
            among = "FROM arrivals WHERE key IN (SELECT value FROM json_each(?))"
            (acquisition,) = self.ledger.one(f"SELECT max(acquisition) {among}", keys)
            self.ledger.run(f"DELETE {among}", keys)
            changed = min(offer.changed, time.time())
            self.ledger.run(
                "INSERT INTO arrivals (key, source, name, parts, stamp, changed, state, due, note, acquisition)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(offer.key, self.source, offer.name, json.dumps(offer.parts), offer.stamp, changed),
                *("unknown" if offer.unknown else "waiting", changed + settle_s, offer.unknown, acquisition),
            )
            if offer.unknown:
                log.warning("%s: passed over: %s", offer.name, offer.unknown)

    def wait_anew(self) -> None:
        """Have those that wait do so for as long as the settings now say."""
        waits, key = [self.config.settle_s, self.config.patience_s], f"waits {self.source}"
        if self.ledger.recall(key) != waits:
            self.ledger.run(
                "UPDATE arrivals SET due = changed + ?, note = NULL WHERE source = ? AND state = 'waiting' AND due > 0",
                *(self.config.settle_s, self.source),
            )
            self.ledger.remember(key, waits)

    def keep_only(self, keys: set[str]) -> None:
        """Forget unfinished arrivals that are gone. Finished ones are kept, since a disk may come back."""
        for row in self.ledger.all("SELECT key FROM arrivals WHERE source = ? AND state != 'done'", self.source):
            if row["key"] not in keys:
                self.ledger.run("DELETE FROM arrivals WHERE key = ? AND acquisition IS NULL", row["key"])
                self.ledger.run("UPDATE arrivals SET state = 'done', stamp = '', note = NULL WHERE key = ?", row["key"])

    def use(self, recipes: list[str]) -> None:
        """Note the recipes. If they are new, what failed may have failed because of a layer or a setting."""
        if self.ledger.recall(f"recipes {self.source}") != recipes:
            self.retry_failed()
            self.ledger.remember(f"recipes {self.source}", recipes)

    def retry_failed(self) -> None:
        """Start afresh with those that failed or were skipped."""
        self.ledger.run(
            "UPDATE arrivals SET state = 'waiting', due = 0, attempts = 0, interruptions = 0"
            " WHERE source = ? AND (state IN ('retrying', 'failed') OR (state = 'done' AND note NOTNULL))",
            self.source,
        )

    def mapped_without(self, recipes: list[str]) -> list[str]:
        """The keys of those whose map was made with none of these recipes."""
        rows = self.ledger.all(
            "SELECT key FROM arrivals JOIN acquisitions ON id = acquisition WHERE source = ? AND state = 'done'"
            " AND NOT withdrawn AND recipe NOT IN (SELECT value FROM json_each(?))",
            *(self.source, json.dumps(recipes)),
        )
        return [key for (key,) in rows]

    def reprocess(self, key: str, acquisition: int | None = None) -> None:
        """Have it mapped again, in place of its own map or of this ``acquisition``."""
        changes = "state = 'waiting', due = 0, again = 1, interruptions = 0, acquisition = coalesce(?, acquisition)"
        self.ledger.run(f"UPDATE arrivals SET {changes} WHERE key = ?", acquisition, key)

    def set_aside_interrupted(self) -> list[str]:
        """Give up on the scenes that were in hand whenever a run died, and return their names."""
        where = "WHERE source = ? AND state IN ('waiting', 'retrying') AND interruptions >= ?"
        values = self.source, self.config.interruptions
        names = [row["name"] for row in self.ledger.all(f"SELECT name FROM arrivals {where}", *values)]
        note = f"{self.config.interruptions} runs were killed while mapping it. Check the memory and the time limit."
        self.ledger.run(f"UPDATE arrivals SET state = 'failed', note = ? {where}", note, *values)
        return names

    def due(self) -> list[Arrival]:
        """In order of arrival, but with those that have given trouble last."""
        rows = self.ledger.all(
            "SELECT key, name, parts, stamp, changed, attempts, interruptions, again, acquisition FROM arrivals"
            " WHERE source = ? AND state IN ('waiting', 'retrying') AND due <= ?"
            " ORDER BY interruptions, attempts, due, key",
            *(self.source, time.time()),
        )
        return [Arrival(**dict(row) | {"parts": json.loads(row["parts"])}) for row in rows]

    def begin(self, arrival: Arrival) -> None:
        """Count an interruption now, since a run that is killed cannot. Any outcome clears the count."""
        self.ledger.run("UPDATE arrivals SET interruptions = interruptions + 1 WHERE key = ?", arrival.key)

    def finish(self, arrival: Arrival, acquisition: int | None, skipped: str | None = None) -> None:
        """``skipped`` says why, if it was not mapped."""
        note = skipped and storable(skipped)
        self._set(arrival, state="done", acquisition=acquisition, note=note, attempts=0, again=0)

    def defer(self, arrival: Arrival, note: str, until: float) -> None:
        """Leave it for a later run, without using up an attempt."""
        self._set(arrival, due=until, note=storable(note))

    def fail(self, arrival: Arrival, note: str) -> str:
        """Use up an attempt, and say what happens next."""
        attempts, limit = arrival.attempts + 1, self.config.attempts
        wait = self.config.retry_s * 4 ** (attempts - 2) if attempts > 1 else 0
        state = "retrying" if attempts < limit else "failed"
        self._set(arrival, state=state, attempts=attempts, due=time.time() + wait, note=storable(note))
        return f"try {attempts} of {limit}" + ("" if attempts < limit else ", and the last")

    def _set(self, arrival: Arrival, **values: object) -> None:
        columns = ", ".join(f"{column} = ?" for column in values)
        self.ledger.run(
            f"UPDATE arrivals SET interruptions = 0, {columns} WHERE key = ?", *values.values(), arrival.key
        )
