"""The event in the ledger: each map's classes on the event grid, and what they add up to.

A tile keeps its state after each of its last few passes. So a new pass, or one that is a little late or is corrected,
costs the same however long the history. An older change rebuilds the tiles that it touches from all their passes.
"""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import shapely

from floodvit.batch.config import BatchConfig
from floodvit.batch.event import cells, duration
from floodvit.batch.event.event_grid import REACH_DEGREES, EventGrid, corner
from floodvit.batch.event.totals import TileCounter
from floodvit.batch.ledger import Ledger, digest, storable
from floodvit.batch.recipe import version_of
from floodvit.classes import OBSERVED, FloodClass, is_any
from floodvit.errors import require
from floodvit.floodmap.zonal import SPAN, find_spans
from floodvit.products.publish.manifest import read_summary
from floodvit.sources.admin import read_boundaries
from floodvit.sources.overlay import RasterFile
from floodvit.sources.times import SAME_PASS_MINUTES
from floodvit.sources.vectors import split_choice
from floodvit.stages.self_check import LEAST_FOUND

_FIRST_YEAR = 1972
#: A pass time may lie so far ahead of this computer's clock.
_CLOCK_ERROR_S = 3600
_KEPT_STATES = 3
#: With an acquisition's number, the key of whether its map failed its own check, or of None if it had none.
_FAILED = "failed its check "
_AHEAD = "its pass time is still to come, and it joins the event then. A time in a name is read as UTC, not local time"


class Districts(NamedTuple):
    """The largest level of units that the user gave, in the file's order."""

    names: list[str]  #: a name that several share is followed by the feature's number
    shapes: np.ndarray  #: in WGS 84
    area_ha: list[float]


class Event:
    """`add` and `remove` only note a map, and the caller commits. `update` then works out the consequences.

    Once `configure` has succeeded, in this run or an earlier one, nothing here needs any file but the ledger.
    """

    def __init__(self, ledger: Ledger, cell_m: int) -> None:
        self.ledger, self._cell_m = ledger, cell_m

    @property
    def grid(self) -> EventGrid | None:
        """None until the first pass."""
        return EventGrid(*stored) if (stored := self.ledger.recall("event grid")) else None

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.ledger.recall("timezone") or "UTC")

    @cached_property
    def districts(self) -> Districts:
        rows = self.ledger.all("SELECT name, shape, area_ha FROM districts ORDER BY unit")
        shapes = shapely.from_wkb(np.array([row["shape"] for row in rows], object))
        return Districts([row["name"] for row in rows], shapes, [row["area_ha"] or 0.0 for row in rows])

    @property
    def is_configured(self) -> bool:
        """False only for an upgraded ledger, until a run could read its districts."""
        return self.grid is None or self.ledger.recall("basis") is not None

    def configure(self, config: BatchConfig) -> None:
        """Take this run's districts and time zone. If they are new, the whole history is to be counted again."""
        ledger, files, zone = self.ledger, config.impact.districts, config.publish.timezone
        cell_m = self.grid.cell_m if self.grid else self._cell_m
        require(cell_m == self._cell_m, "event.cell_m", f"{cell_m}, as this folder began with, or a new folder")
        basis = digest([(choice, version_of(path)) for path, choice in map(split_choice, files)], zone)
        if ledger.recall("basis") == basis:
            return
        with ledger:
            for table in ("districts", "spans", "states"):
                ledger.run(f"DELETE FROM {table}")
            ledger.executemany("INSERT INTO districts VALUES (?, ?, ?, ?)", _district_rows(files))
            ledger.run("INSERT INTO changes SELECT DISTINCT tile, 0 FROM layers")
            ledger.remember("basis", basis)
            ledger.remember("timezone", zone)
        for name in ("zone", "districts"):
            vars(self).pop(name, None)

    def add(self, acquisition: int | None, acquired: str | None, classes: Path) -> None:
        """Lay a delivery's classes.tif on the event grid, or else note in its acquisition why it is left out."""
        source = RasterFile.open(classes).grid
        grid = self.grid or EventGrid.around(source, self._cell_m)
        when = datetime.fromisoformat(acquired) if acquired else None
        minute = note = None
        if when is None:
            note = "its pass time is unknown (give it in the name, as in S1_20240704T115700.tif, in UTC)"
        elif not has_passed(acquired):
            note = _AHEAD if when.year >= _FIRST_YEAR else "its pass time is impossible"
        elif not grid.reaches(source):
            note = f"it lies over {REACH_DEGREES} degrees of longitude from the first pass"
        else:
            minute = int(when.timestamp() // 60)
            self.ledger.remember("event grid", [grid.zone, grid.cell_m])
            found = read_summary(classes.parent).get("permanent_water_found_pct")
            failed = found < 100 * LEAST_FOUND if isinstance(found, int | float) else None
            self.ledger.remember(f"{_FAILED}{acquisition}", failed)
            for tile, sampled in grid.sample(classes, source):
                if (layer := cells.to_layer(sampled)) is not None:
                    self.ledger.run("INSERT INTO layers VALUES (?, ?, ?, ?)", tile, minute, acquisition, layer.data)
                    self.ledger.run("INSERT INTO changes VALUES (?, ?)", tile, minute)
        self.ledger.run("UPDATE acquisitions SET minute = ?, note = ? WHERE id = ?", minute, note, acquisition)

    def remove(self, acquisition: int) -> None:
        self.ledger.run("INSERT INTO changes SELECT tile, minute FROM layers WHERE acquisition = ?", acquisition)
        self.ledger.run("DELETE FROM layers WHERE acquisition = ?", acquisition)

    def mark(self, tile: str, classes: np.ndarray, until: int) -> None:
        """Overrule each cell's last observation up to the minute ``until``, except where ``classes`` are outside."""
        left = classes != FloodClass.OUTSIDE
        query = "SELECT minute, runs FROM layers WHERE tile = ? AND minute <= ? ORDER BY minute DESC"
        for minute, runs in self.ledger.all(query, tile, until) if left.any() else ():
            here = left & is_any(cells.from_layer(np.frombuffer(runs, cells.LAYER)), OBSERVED)
            if (layer := cells.to_layer(np.where(here, classes, np.uint8(FloodClass.OUTSIDE)))) is not None:
                self.ledger.run("INSERT INTO marks VALUES (?, ?, ?)", tile, minute, layer.data)
                self.ledger.run("INSERT INTO changes VALUES (?, ?)", tile, minute)
            left &= ~here

    def corrected_minutes(self) -> list[int]:
        """Those of the observations that an analyst has corrected, in a scene's folder or in event/now."""
        maps = "SELECT minute FROM acquisitions WHERE corrections NOTNULL AND minute NOTNULL AND NOT withdrawn"
        return [minute for (minute,) in self.ledger.all(f"{maps} UNION SELECT minute FROM marks")]

    def failed_minutes(self, minutes: list[int]) -> list[int]:
        """Those at which a scene's map failed its own check, or could not be checked and is a slice of such a pass."""
        query = "SELECT minute, value FROM acquisitions JOIN facts ON key = ? || id WHERE value != 'null'"
        checked = self.ledger.all(f"{query} AND minute NOTNULL AND NOT withdrawn", _FAILED)
        failed = {minute for minute, value in checked if json.loads(value)}
        passed = {minute for minute, _ in checked} - failed
        return [m for m in minutes if m not in passed and any(abs(m - other) < SAME_PASS_MINUTES for other in failed)]

    def update(self) -> None:
        """Each tile is a transaction of its own, which keeps memory flat."""
        if grid := self.grid:
            for tile, since in self.ledger.all("SELECT tile, min(minute) FROM changes GROUP BY tile"):
                with self.ledger:
                    self._update_tile(grid, tile, since)
                    self.ledger.run("DELETE FROM changes WHERE tile = ?", tile)

    def state(self, tile: str) -> np.ndarray:
        """The tile now, as `cells.STATE` runs."""
        return self._latest("cells", cells.STATE, tile)

    def durations(self, tile: str) -> np.ndarray:
        """The tile now, as `duration.DURATION` runs."""
        return self._latest("durations", duration.DURATION, tile)

    def boxes(self) -> dict[str, np.ndarray]:
        """By tile: the left, top, right and bottom of what was ever imaged, counted as `corner` counts."""
        rows = self.ledger.all("SELECT tile, seen FROM tiles WHERE seen IS NOT NULL")
        return {tile: np.add(json.loads(seen), corner(tile) * 2) for tile, seen in rows}

    def fingerprint(self, before: float = math.inf) -> str:
        """It changes whenever the event does, or that part of it which is from before this minute."""
        maps = "SELECT id, delivered, corrected FROM acquisitions WHERE minute < ? AND NOT withdrawn ORDER BY id"
        (marks,) = self.ledger.one("SELECT count(*) FROM marks WHERE minute < ?", before)
        return digest(self.ledger.recall("basis"), list(map(tuple, self.ledger.all(maps, before))), marks)

    def local(self, minute: int) -> datetime:
        return datetime.fromtimestamp(60 * minute, self.zone)

    def spans(self, tile: str) -> np.ndarray:
        """The districts on a tile, as `SPAN`."""
        if row := self.ledger.one("SELECT spans FROM spans WHERE tile = ?", tile):
            return np.frombuffer(row["spans"], SPAN)
        spans = np.zeros(0, SPAN)
        if self.grid and len(shapes := self.districts.shapes):
            window = self.grid.grid(*corner(tile))
            spans = find_spans(window.to_pixels(shapes), window.shape)
        self.ledger.run("INSERT INTO spans VALUES (?, ?)", tile, spans.tobytes())
        return spans

    def layers(self, tile: str, first: int, last: int) -> Iterator[tuple[int, int, np.ndarray]]:
        """The acquisition, the minute and the `cells.LAYER` runs of each map of these minutes, with their marks."""
        query = "SELECT acquisition, minute, runs FROM layers WHERE tile = ? AND minute BETWEEN ? AND ?"
        marks = "SELECT runs FROM marks WHERE tile = ? AND abs(minute - ?) < ? ORDER BY rowid"
        for acquisition, minute, runs in self.ledger.all(query, tile, first, last):
            layer = np.frombuffer(runs, cells.LAYER)
            for (mark,) in self.ledger.all(marks, tile, minute, SAME_PASS_MINUTES):
                classes, marked = cells.from_layer(layer), cells.from_layer(np.frombuffer(mark, cells.LAYER))
                np.copyto(classes, marked, where=is_any(classes, OBSERVED) & (marked != FloodClass.OUTSIDE))
                layer = np.asarray(cells.to_layer(classes))
            yield acquisition, minute, layer

    def _latest(self, column: str, dtype: np.dtype, tile: str) -> np.ndarray:
        row = self.ledger.one(f"SELECT {column} FROM states WHERE tile = ? ORDER BY minute DESC LIMIT 1", tile)
        return np.frombuffer(row[0], dtype) if row else cells.blank(dtype)

    def _update_tile(self, grid: EventGrid, tile: str, since: int) -> None:
        """Go back to the last state from before the pass of the minute ``since``, and merge the passes that follow."""
        ledger = self.ledger
        ledger.run("DELETE FROM states WHERE tile = ? AND minute > ?", tile, since - SAME_PASS_MINUTES)
        (done,) = ledger.one("SELECT coalesce(max(minute), 0) FROM states WHERE tile = ?", tile)
        ledger.run("DELETE FROM history WHERE tile = ? AND minute > ?", tile, done)
        state, durations = self.state(tile), self.durations(tile)
        counter = TileCounter(ledger, tile, self.spans(tile), grid.grid(*corner(tile)))
        later = ledger.all("SELECT DISTINCT minute FROM layers WHERE tile = ? AND minute > ? ORDER BY 1", tile, done)
        passes = group_passes([minute for (minute,) in later])
        for first, last in passes:
            for _, minute, layer in self.layers(tile, first, last):
                state = cells.merge(state, layer, minute)
            durations = duration.advance(durations, state, first)
            counter.record_pass(state, first, int(self.local(first).replace(hour=0, minute=0).timestamp() // 60))
            if (first, last) in passes[-_KEPT_STATES:]:
                ledger.run("INSERT INTO states VALUES (?, ?, ?, ?)", tile, last, state.tobytes(), durations.tobytes())
        older = "SELECT rowid FROM states WHERE tile = ? ORDER BY minute DESC LIMIT -1 OFFSET ?"
        ledger.run(f"DELETE FROM states WHERE rowid IN ({older})", tile, _KEPT_STATES)
        counter.record_areas(state)
        box = cells.imaged_box(state)
        ledger.run("REPLACE INTO tiles VALUES (?, ?, 0)", tile, box and json.dumps(box))


def has_passed(acquired: str | None) -> bool:
    """Whether a pass can have been at this ISO 8601 time."""
    when = datetime.fromisoformat(acquired) if acquired else None
    return when is not None and when.year >= _FIRST_YEAR and when.timestamp() <= time.time() + _CLOCK_ERROR_S


def group_passes(minutes: list[int]) -> list[tuple[int, int]]:
    """The first and the last minute of each pass, from ascending minutes."""
    groups = np.split(minutes, np.flatnonzero(np.diff(minutes) >= SAME_PASS_MINUTES) + 1)
    return [(int(group[0]), int(group[-1])) for group in groups if len(group)]


def _district_rows(files: list[str]) -> Iterator[tuple[int, str, float, bytes | None]]:
    for largest in read_boundaries(files)[:1] if files else ():
        counts = Counter(largest.names)
        for unit, (name, shape) in enumerate(zip(largest.names, shapely.to_wkb(largest.shapes), strict=True)):
            yield unit, storable(name if counts[name] == 1 else f"{name} ({unit + 1})"), largest.area_ha[unit], shape
