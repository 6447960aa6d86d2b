"""What a run did: its last line in the log, its exit status, and what `status` learns of it."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

from floodvit.batch.config import RunConfig
from floodvit.batch.ledger import Ledger, storable

log = logging.getLogger(__name__)


@dataclass
class Account:
    ledger: Ledger
    source: str
    delivered: int = 0
    failed: int = 0
    repeated: int = 0
    skipped: int = 0
    outdated: int = 0
    unalerted: int = 0  #: maps that were left out of the event, although alerts were asked for
    broken: bool = False  #: a scene failed in a way that floodvit did not foresee
    problems: list[str] = field(default_factory=list)  #: what went wrong that was no scene's fault
    lacking: list[str] = field(default_factory=list)  #: the credentials that were missing or refused
    #: What went wrong with the alerts or with event/now, neither of which stops the mapping.
    troubles: dict[str, list[str]] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        if self.problems or self.broken or any(self.troubles.values()):
            return 1
        return 2 if self.failed or self.lacking or self.unalerted else 0

    def complain(self, problem: str) -> None:
        log.error("%s", problem)
        self.problems.append(problem)

    def note(self, kind: str, *problems: str | None) -> None:
        """Say what is now wrong with the "alerts" or with "now", if anything. The page and `status` repeat it."""
        self.troubles[kind] = [storable(problem) for problem in problems if problem]
        for problem in self.troubles[kind]:
            log.error("%s", problem)
        stored = self.ledger.recall("troubles") or {}
        if stored.get(kind, []) != self.troubles[kind][:1]:
            with self.ledger:
                self.ledger.remember("troubles", stored | {kind: self.troubles[kind][:1]})

    def lack(self, credential: str) -> None:
        """Say it once, however many scenes need it."""
        if credential not in self.lacking:
            log.error("%s", credential)
            self.lacking.append(credential)

    def record(self, error: str | None = None) -> None:
        """Note that the source was run, and whether that succeeded."""
        problem, now = error or next(iter(self.problems + self.lacking), None), time.time()
        with self.ledger:
            self.ledger.run(
                "INSERT INTO sources VALUES (?, ?, ?, ?) ON CONFLICT (source) DO UPDATE"
                " SET ran = excluded.ran, succeeded = coalesce(excluded.succeeded, succeeded),"
                " problem = excluded.problem",
                *(self.source, now, None if problem else now, problem and storable(problem)),
            )

    def summarise(self, config: RunConfig) -> None:
        query = "SELECT state, count(*) FROM arrivals WHERE source = ? GROUP BY state"
        states = Counter(dict(map(tuple, self.ledger.all(query, self.source))))
        query = "SELECT count(*) FROM arrivals WHERE source = ? AND state = 'waiting' AND note IS NULL AND due > ?"
        (settling,) = self.ledger.one(query, self.source, time.time())
        others = {
            "repeated": self.repeated,
            "skipped": self.skipped,
            f"left until their files are {config.settle_s:g} s old (batch.settle_s=0 maps them now)": settling,
            "waiting": states["waiting"] - settling,
            "to be retried": states["retrying"],
            "given up": states["failed"],
            "unknown": states["unknown"],
            "mapped with another model or settings (--reprocess maps them again)": self.outdated,
        }
        rest = "".join(f", {number} {what}" for what, number in others.items() if number)
        # A watch that finds nothing would otherwise fill the log.
        idle = config.watch and not (self.delivered or self.failed or self.repeated or self.skipped)
        level = logging.DEBUG if idle else logging.INFO
        log.log(level, "%s: %d delivered, %d failed%s", self.source, self.delivered, self.failed, rest)
