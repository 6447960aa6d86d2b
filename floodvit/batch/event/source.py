"""The event as last seen, as a source for the same pipeline that maps a scene."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Self

import numpy as np
from rasterio.windows import Window

from floodvit.batch.event import cells
from floodvit.batch.event.cells import SIDE
from floodvit.batch.event.event_grid import corner
from floodvit.batch.event.marked import MarkedDry
from floodvit.batch.event.store import Event, group_passes
from floodvit.batch.event.totals import EVERYWHERE
from floodvit.classes import NODATA, FloodClass
from floodvit.floodmap.runs import lengths
from floodvit.products.findings import Findings
from floodvit.products.publish.news import News
from floodvit.sources.overlay import chunks
from floodvit.sources.source import MapSource
from floodvit.sources.times import utc_text
from floodvit.strip import MARKED_DRY, PASS, Strip

NAME = "now"
#: A map of more cells than this, or a wider one, takes every second cell, or every fourth. At 20 m it is 600 x 400 km.
_MAX_CELLS, _MAX_SIDE = 600_000_000, 60_000


@dataclass(frozen=True, kw_only=True)
class EventMap(MapSource):
    """Each pixel has the class of its last observation, and the band `PASS` tells when that was."""

    event: Event
    origin: tuple[int, int]  #: the event grid's column and row of the first pixel
    step: int  #: cells along the side of a pixel
    minutes: list[int]  #: of the observations in use, ascending
    #: If given, the observations from this minute on are left out. There must be no more than one pass of them.
    before: int | None = None
    news: Callable[[Findings], Mapping[int | None, News]] = lambda findings: {}  #: see `Evolving`

    @classmethod
    def open(cls, event: Event, references: list[dict[str, str]]) -> Self | None:
        """None if no ground was seen. ``references`` are for summary.json, unless a stage has its own to give."""
        rows = event.ledger.all("SELECT DISTINCT minute FROM areas WHERE unit = ? ORDER BY 1", EVERYWHERE)
        if not (rows and event.grid):
            return None
        minutes, boxes, step = [minute for (minute,) in rows], np.array(list(event.boxes().values())), 1
        first, last = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        while np.prod(last - first) > _MAX_CELLS * step**2 or max(last - first) > _MAX_SIDE * step:
            step *= 2
        left, top = (first // step * step).tolist()
        grid = event.grid.grid(left, top, *(last - (left, top)).tolist()).coarsen(step, step)
        passes = group_passes(minutes)
        span = " to ".join(f"{_time(minute):%Y-%m-%d %H:%M}" for minute in (minutes[0], minutes[-1]))
        warnings = [f"This map joins passes from {span} UTC. Each spot is shown as it was last seen."] * (
            len(passes) > 1
        )
        warnings += [f"The event is so wide that this map has pixels of {step * event.grid.cell_m} m."] * (step > 1)
        query = "SELECT DISTINCT sensor FROM acquisitions WHERE minute >= ? AND NOT withdrawn ORDER BY 1"
        return cls(
            name=NAME,
            source="the event as last seen",
            grid=grid,
            identity=event.fingerprint()[:16],
            sensor=" + ".join(sensor for (sensor,) in event.ledger.all(query, minutes[0])),
            acquired=_time(minutes[-1]),
            warnings=tuple(warnings),
            provenance={"references": references},
            event=event,
            origin=(left, top),
            step=step,
            minutes=minutes,
        )

    @property
    def pass_minutes(self) -> list[int]:
        """What `PASS` counts through. If there are too many for a byte, the oldest stands for the next oldest too."""
        return sorted({self.minutes[0], *self.minutes[1 - NODATA :]})

    def describe(self) -> dict[str, Any]:
        times = [utc_text(60 * minute) for minute in self.pass_minutes]
        corrected = set(self.event.corrected_minutes())
        passes = [first for first, last in group_passes(self.minutes) if corrected.intersection(range(first, last + 1))]
        return super().describe() | {
            "pass_times_utc": times,
            "acquired_span_utc": [times[0], times[-1]],
            "corrected_passes_utc": [utc_text(60 * minute) for minute in passes],
            "failed_scenes_utc": [utc_text(60 * minute) for minute in self.event.failed_minutes(self.pass_minutes)],
        }

    def strips(self) -> Iterator[Strip]:
        (width, height), side, passes = self.grid.shape[::-1], SIDE // self.step, np.array(self.pass_minutes)
        rows = groupby(self.tiles(self.event.state), lambda tile: tile[0].row_off)
        following, marked = next(rows, None), MarkedDry.open(self.event)
        # These come in the same windows and order.
        marks = self.tiles(marked.runs) if marked else None
        for start in range(-(self.origin[1] // self.step % side), height, side):
            top, bottom = max(start, 0), min(start + side, height)
            classes = np.full((bottom - top, width), FloodClass.OUTSIDE, np.uint8)
            numbers = np.full(classes.shape, NODATA, np.uint8)
            bands = {PASS: numbers} | ({MARKED_DRY: np.zeros(classes.shape, bool)} if marks else {})
            if following and following[0] == top:
                for window, runs in following[1]:
                    seen, columns = runs["latest"], window.toslices()[1]
                    if self.before:
                        seen = np.where(cells.minute_of(seen) >= self.before, runs["previous"], seen)
                    minute = cells.minute_of(seen)
                    number = np.where(minute, np.searchsorted(passes, minute, "right").clip(1) - 1, NODATA)
                    classes[:, columns] = cells.paint(runs, cells.class_of(seen))
                    numbers[:, columns] = cells.paint(runs, number.astype(np.uint8))
                    if marks:
                        _, dry = next(marks)
                        bands[MARKED_DRY][:, columns] = cells.paint(dry, dry["class"])
                following = next(rows, None)
            for chunk in chunks(Window(0, 0, width, bottom - top)):
                some = chunk.toslices()
                yield Strip(
                    classes[some], None, {band: values[some] for band, values in bands.items()}, top + chunk.row_off
                )

    def tiles(self, read: Callable[[str], np.ndarray]) -> Iterator[tuple[Window, np.ndarray]]:
        """Row after row, each tile's window of the map, and the runs that ``read`` gives, in that window's pixels."""
        step = self.step
        for tile in sorted(self.event.boxes(), key=lambda tile: corner(tile)[::-1]):
            left, top = ((at - start) // step for at, start in zip(corner(tile), self.origin, strict=True))
            window = Window(left, top, SIDE // step, SIDE // step).intersection(self.grid.window)
            runs = read(tile)
            if window.width < SIDE or window.height < SIDE:
                runs = runs[runs["row"] % step == 0]
                runs["row"] = runs["row"] // step - (window.row_off - top)
                for end in ("start", "stop"):
                    runs[end] = np.clip(-(-runs[end] // step) - (window.col_off - left), 0, window.width)
                runs = runs[(lengths(runs) > 0) & (runs["row"] >= 0) & (runs["row"] < window.height)]
            yield window, runs


def _time(minute: int) -> datetime:
    return datetime.fromtimestamp(60 * minute, UTC)
