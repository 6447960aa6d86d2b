"""Turn an arrival into a job, and what came of the job into an entry in the ledger."""

import logging
import shutil
import time
from dataclasses import dataclass

from floodvit.batch import acquisitions
from floodvit.batch.account import Account
from floodvit.batch.arrivals import Arrival, Queue, Source
from floodvit.batch.config import BatchConfig
from floodvit.batch.corrections import review_maps
from floodvit.batch.event.store import Event
from floodvit.batch.folder import Folder
from floodvit.batch.job import Cause, Job, Mapped, NotMapped, Outcome
from floodvit.batch.ledger import Ledger
from floodvit.batch.recipe import Recipe, read_recipes
from floodvit.errors import FloodvitError, InputError

log = logging.getLogger(__name__)


@dataclass
class Dispatcher:
    """It runs in the coordinator, which alone writes the ledger."""

    source: Source
    config: BatchConfig
    recipes: dict[str, Recipe]
    folder: Folder
    ledger: Ledger
    queue: Queue
    event: Event
    account: Account
    mishaps: int = 0  #: scenes in a row that failed through no fault of their own

    def begin(self, arrival: Arrival) -> Job | None:
        """None if it could not be fetched, which is then settled."""
        try:
            address, document = self.source.fetch(arrival)
        except FloodvitError as error:
            cause = Cause.REFUSED if isinstance(error, InputError) else Cause.MACHINE
            self.settle(arrival, NotMapped(cause, str(error)))
            return None
        with self.ledger:
            self.queue.begin(arrival)
        if arrival.acquisition:
            self._review()
        query = "SELECT content, acquired, corrections FROM acquisitions WHERE id = ?"
        *earlier, corrections = self.ledger.one(query, arrival.acquisition) or [None]
        known = (earlier[0], earlier[1]) if earlier and not arrival.again else None
        recent = document is None and time.time() < arrival.changed + self.config.batch.patience_s
        log.info("%s: mapping", arrival.name)
        facts = known, arrival.parts * recent, self.event.districts.shapes, corrections
        return Job(address, document, self.config.mapping, self.folder.staging, *facts)

    def settle(self, arrival: Arrival, outcome: Outcome) -> None:
        try:
            self._check_layers()
        except FloodvitError:
            with self.ledger:
                self.queue.defer(arrival, "a layer or the model changed while it was being mapped", 0)
            raise
        mapped = outcome if isinstance(outcome, Mapped) else None
        if not self.source.is_unchanged(arrival, mapped.read if mapped else ()):
            self._defer(arrival, "its files changed while it was being mapped", time.time())
        elif isinstance(outcome, Mapped):
            self._accept(arrival, outcome)
        else:
            self._decline(arrival, outcome)
        if mapped:
            shutil.rmtree(mapped.files.parent, ignore_errors=True)
        blameless = isinstance(outcome, NotMapped) and outcome.cause in (Cause.MACHINE, Cause.LOCKED)
        self.mishaps = self.mishaps + 1 if blameless else 0

    def deliver(self) -> None:
        folder = self.folder
        self.account.delivered += acquisitions.deliver_staged(self.ledger, self.event, folder.staging, folder.path)

    def _review(self) -> None:
        review_maps(self.event, self.folder, live=not self.config.batch.backfill)

    def _check_layers(self) -> None:
        """A map must be of the recipe that it is recorded with, and a layer's fault must not count against a scene."""
        if read_recipes(self.config.mapping) != self.recipes:
            raise FloodvitError("A layer or the model changed during the run. The next run uses the new one.")

    def _accept(self, arrival: Arrival, mapped: Mapped) -> None:
        recipe = self.recipes[mapped.summary["input"]["modality"]]
        if mapped.summary["model"].get("sha256", recipe.model) != recipe.model:
            return self._decline(arrival, NotMapped(Cause.MACHINE, "it was mapped with other weights than this run's"))
        live = not (self.config.batch.backfill or arrival.again)
        if arrival.acquisition:
            self._review()
        with self.ledger:
            try:
                row = acquisitions.record(self.ledger, self.event, arrival, mapped, recipe, live)
            except acquisitions.CorrectedError as corrected:
                log.info("%s: deferred: the map that it replaces has corrections, to be carried over", arrival.name)
                self.ledger.rollback()
                return self.queue.reprocess(arrival.key, corrected.acquisition)
            self.queue.finish(arrival, row["id"])
        if row["staged"]:
            self.deliver()
            for warning in mapped.summary["warnings"]:
                log.warning("%s: %s", row["name"], warning)
            if row["note"] and live and self.config.alerts.file:
                log.error("%s: it can raise no alert, so look at its report: %s", row["name"], row["note"])
                self.account.unalerted += 1
        else:
            log.info("%s: the same pass as %s, so not delivered again", arrival.name, row["folder"])
            self.account.repeated += 1

    def _decline(self, arrival: Arrival, outcome: NotMapped) -> None:
        if outcome.cause is Cause.UNFINISHED:
            return self._defer(arrival, outcome.note, arrival.changed + self.config.batch.patience_s)
        with self.ledger:
            if outcome.cause is Cause.UNCHANGED:
                self.queue.finish(arrival, arrival.acquisition)
                log.info("%s: its pixels are those already mapped", arrival.name)
                self.account.repeated += 1
            elif outcome.cause is Cause.ELSEWHERE:
                self.queue.finish(arrival, arrival.acquisition, skipped=outcome.note)
                log.warning("%s: skipped: %s", arrival.name, outcome.note)
                self.account.skipped += 1
            elif outcome.cause is Cause.LOCKED:
                self.account.lack(outcome.note)
                self.queue.defer(arrival, outcome.note, time.time())
            elif outcome.cause is Cause.MACHINE:
                self.account.complain(f"{arrival.name}: left for the next run: {outcome.note}")
                self.queue.defer(arrival, outcome.note, time.time())
            else:
                log.error("%s: failed (%s): %s", arrival.name, self.queue.fail(arrival, outcome.note), outcome.note)
                self.account.failed += 1
                self.account.broken |= outcome.cause is Cause.BROKEN

    def _defer(self, arrival: Arrival, why: str, until: float) -> None:
        log.info("%s: deferred: %s", arrival.name, why)
        with self.ledger:
            self.queue.defer(arrival, why, until)
