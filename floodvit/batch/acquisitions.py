"""Decide what a new map is (a new pass, a copy or a correction), record it, and move it into place.

The ledger is written first, and says where the files wait. So a kill at any moment leaves either no
trace of the map, or a move that the next run finishes.
"""

import json
import logging
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from sqlite3 import Row

from floodvit.batch.arrivals import Arrival
from floodvit.batch.corrections import read_corrections
from floodvit.batch.event.own_files import corrections_stamp
from floodvit.batch.event.store import Event
from floodvit.batch.job import Mapped
from floodvit.batch.ledger import Ledger, storable
from floodvit.batch.recipe import Recipe
from floodvit.correct import UNCORRECTED
from floodvit.errors import InputError
from floodvit.products.publish.delivery import find_delivered, is_waiting, move_into_place, replace_folder, snapshot
from floodvit.products.publish.manifest import edited_files, list_files, read_summary

log = logging.getLogger(__name__)


class CorrectedError(Exception):
    """A new map would replace that of this acquisition, but lacks an analyst's corrections of it."""

    def __init__(self, acquisition: int) -> None:
        self.acquisition = acquisition


def record(ledger: Ledger, event: Event, arrival: Arrival, mapped: Mapped, recipe: Recipe, live: bool) -> Row:
    """The acquisition that ``mapped`` is of. Its ``staged`` is empty if it was delivered before. The caller commits."""
    summary, acquired = mapped.summary, mapped.summary["acquired_utc"]
    own = ledger.one("SELECT * FROM acquisitions WHERE id = ? AND NOT withdrawn", arrival.acquisition)
    # A file that is overwritten with another pass is no correction: both maps stand.
    corrects = own and (arrival.again or own["content"] == mapped.content or (acquired and own["acquired"] == acquired))
    # A copy may have lost the pass time along with its name. Only the same file can undo a correction.
    twin = ledger.one(
        "SELECT * FROM acquisitions WHERE content = ? AND coalesce(acquired = ?, 1) AND NOT (withdrawn AND ?)"
        " ORDER BY withdrawn, id IS NOT ?, id DESC",
        *(mapped.content, acquired, bool(corrects), arrival.acquisition),
    )
    if corrects and twin and twin["id"] != own["id"]:
        _withdraw(ledger, event, own["id"])
    if twin and not _improves_on(twin, acquired, arrival.again and twin["recipe"] != recipe.name):
        return twin

    replaced = twin or (own if corrects else None)
    if replaced and replaced["corrections"] not in (None, mapped.corrections):
        raise CorrectedError(replaced["id"])
    name = storable(summary["scene"])
    values = {
        "content": mapped.content,
        "acquired": acquired,
        "name": name,
        "sensor": storable(summary["sensor"]),
        "scene_id": summary["scene_id"],
        "model": recipe.model,
        "recipe": recipe.name,
        "area_ha": json.dumps(summary["area_ha"]),
        "referenced": bool(summary["references"]),
        "live": live,
        "delivered": time.time(),
        "folder": replaced["folder"] if replaced else name,
        "staged": mapped.files.parent.name,
        "replaces": replaced and replaced["id"],
        "corrections": read_corrections(mapped.files),
        "corrected": corrections_stamp(mapped.files),
    }
    ledger.run("REPLACE INTO recipes VALUES (?, ?)", recipe.name, recipe.settings)
    insert = f"INSERT INTO acquisitions ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    number = ledger.run(insert, *values.values()).lastrowid
    if replaced:
        _withdraw(ledger, event, replaced["id"])
    if twin:
        ledger.run("UPDATE arrivals SET acquisition = ? WHERE acquisition = ?", number, twin["id"])
    event.add(number, acquired, mapped.files / "classes.tif")
    return ledger.one("SELECT * FROM acquisitions WHERE id = ?", number)


def deliver_staged(ledger: Ledger, event: Event, staging: Path, output_dir: Path) -> int:
    """Move the recorded maps into place, and return how many there were."""
    rows = ledger.all("SELECT * FROM acquisitions WHERE staged IS NOT NULL")
    for row in rows:
        files = staging / row["staged"] / "files"
        folder: Path | None
        if is_waiting(files):
            both = ledger.all("SELECT * FROM acquisitions WHERE id IN (?, ?) ORDER BY id", row["id"], row["replaces"])
            ids, folder = [one["scene_id"] for one in both], output_dir / row["folder"]
            if not (row["replaces"] and _replace_corrected(files, folder, both[0]["corrections"])):
                folder = move_into_place(files, output_dir, row["folder"], ids)
            _flush_names(output_dir)
        else:
            folder = find_delivered(output_dir, row["folder"], row["scene_id"])
        with ledger:
            if folder:
                ledger.run("UPDATE acquisitions SET staged = NULL, folder = ? WHERE id = ?", folder.name, row["id"])
            else:
                _forget(ledger, event, row)
        shutil.rmtree(files.parent, ignore_errors=True)
        if folder and row["replaces"] and folder.name != row["folder"]:
            kept = "is kept, since it may have been edited, but is no longer in the event. Make corrections in"
            log.warning("%s: %s %s %s", row["name"], output_dir / row["folder"], kept, folder)
        elif folder:
            log.info("%s: %s %s", row["name"], "replaced the map in" if row["replaces"] else "delivered to", folder)
        if row["note"]:
            log.warning("%s: left out of the event: %s", row["name"], row["note"])
    return len(rows)


def _replace_corrected(files: Path, target: Path, carried_over: str | None) -> bool:
    """Replace a corrected delivery if the new map follows all its corrections, and nothing else in it was edited."""
    if carried_over is None or read_corrections(target) != carried_over:
        return False
    # The map as it was before its corrections has to go, or the next correction would be laid over that.
    original = target / UNCORRECTED
    try:
        if any(edited_files(target, read_summary(target))):
            return False
        if original.exists():
            summary = read_summary(original)
            if any(edited_files(original, summary)) or {*list_files(original)} - {*summary["files"]}:
                return False
            shutil.move(original, files.with_name(UNCORRECTED))
    except InputError:
        return False
    return replace_folder(files, target, snapshot(target))


def _improves_on(twin: Row, acquired: str | None, new_recipe: bool) -> bool:
    """Whether a second map of the same pixels should take the first one's place."""
    return not twin["withdrawn"] and (new_recipe if acquired == twin["acquired"] else acquired is not None)


def _withdraw(ledger: Ledger, event: Event, number: int) -> None:
    ledger.run("UPDATE acquisitions SET withdrawn = 1 WHERE id = ?", number)
    event.remove(number)


def _forget(ledger: Ledger, event: Event, row: Row) -> None:
    """The staged files were lost, so the scene is mapped again, in place of whatever they were to replace."""
    event.remove(row["id"])
    ledger.run("DELETE FROM acquisitions WHERE id = ?", row["id"])
    ledger.run("UPDATE acquisitions SET withdrawn = 0, recipe = '' WHERE id = ?", row["replaces"])
    ledger.run(
        "UPDATE arrivals SET state = 'waiting', acquisition = ?, again = ? WHERE acquisition = ?",
        *(row["replaces"], row["replaces"] is not None, row["id"]),
    )


def _flush_names(folder: Path) -> None:
    """Put a move on the disk before the ledger says that it was made. Not every system can."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
