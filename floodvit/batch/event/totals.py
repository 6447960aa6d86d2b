"""Count a tile's hectares by district into the ledger, and add the tiles up again."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np

from floodvit.batch.event import cells
from floodvit.batch.ledger import Ledger
from floodvit.classes import LAND, FloodClass, is_any
from floodvit.floodmap.runs import hectares
from floodvit.floodmap.zonal import cut
from floodvit.grid import Grid

#: In place of a district's number: all ground, in any district or none.
EVERYWHERE = -1
_MAY_BE_FLOOD = (FloodClass.FLOOD, FloodClass.WATER)


class Areas(NamedTuple):
    """Hectares after a pass or a day, as in the ledger's table ``history``."""

    # As last seen, by that time.
    flood: float
    water: float
    seasonal_water: float
    normal_water: float
    observed: float
    # What the passes of that local day saw.
    day_flood: float
    day_water: float
    day_seasonal_water: float
    day_normal_water: float
    day_observed: float
    # The ground that was seen again, and its flood or unreferenced water at the earlier time and at the later.
    compared: float
    wet_before: float
    wet_after: float


#: The first and the last group of those fields.
_LAST_SEEN, _COMPARED = slice(0, 5), slice(10, 13)


@dataclass(frozen=True)
class TileCounter:
    ledger: Ledger
    tile: str
    spans: np.ndarray  #: the districts on the tile, as `SPAN`
    grid: Grid  #: of the tile. A cell's true area varies across it

    def record_areas(self, state: np.ndarray) -> None:
        """Replace the tile's rows of ``areas``."""
        self.ledger.run("DELETE FROM areas WHERE tile = ?", self.tile)
        for runs, unit in self._by_unit(state):
            keys = (
                (np.int64(1) + unit) << 40 | cells.minute_of(runs["latest"]).astype(np.int64) << 8 | cells.codes(runs)
            )
            found = np.unique(keys)
            areas = np.bincount(np.searchsorted(found, keys), hectares(runs, self.grid))
            rows = [
                (self.tile, (key >> 40) - 1, minute, key & 0xFF, area)
                for key, area in zip(found.tolist(), areas.tolist(), strict=True)
                if (minute := key >> 8 & 0xFFFFFFFF)
            ]
            self.ledger.executemany("INSERT INTO areas VALUES (?, ?, ?, ?, ?)", rows)

    def record_pass(self, state: np.ndarray, since: int, midnight: int) -> None:
        """Add to ``history`` the pass that began at the minute ``since``, on the day that began at ``midnight``."""
        for runs, unit in self._by_unit(state):
            minute, now, before = (
                cells.minute_of(runs["latest"]),
                *map(cells.class_of, (runs["latest"], runs["previous"])),
            )
            today, again = minute >= midnight, (minute >= since) & (runs["previous"] > 0)
            was_wet, is_wet = is_any(before, _MAY_BE_FLOOD), is_any(now, _MAY_BE_FLOOD)
            # Water that has only changed its name has neither come nor gone, and possible water may not have dried.
            again &= (was_wet == is_wet) | (now == FloodClass.DRY) | is_any(before, LAND)
            classes = [now == FloodClass[name.upper()] for name in Areas._fields[:4]]
            chosen = [*classes, minute > 0, *(today & one for one in classes), today, again]
            chosen += [again & was_wet, again & is_wet]
            size, index = hectares(runs, self.grid), unit + 1
            sums = np.array([np.bincount(index, size * where) for where in chosen]).T
            seen = np.flatnonzero(np.bincount(index, minute >= since)).tolist()
            rows = [(self.tile, number - 1, since, *sums[number].tolist()) for number in seen]
            self.ledger.executemany(f"INSERT INTO history VALUES (?, ?, ?{', ?' * len(chosen)})", rows)

    def _by_unit(self, state: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield state, np.full(len(state), EVERYWHERE)
        if len(self.spans):
            yield cut(state, self.spans, cells.SIDE)


def daily_areas(ledger: Ledger, day_of: Callable[[int], date]) -> Iterator[tuple[date, dict[int, Areas]]]:
    """For each day with a pass, from the first, the areas of every unit that had been seen by then."""
    rows = ledger.all(f"SELECT minute, tile, unit, {', '.join(Areas._fields)} FROM history ORDER BY minute")
    days = {minute: day_of(minute) for minute in {row[0] for row in rows}}
    tiles: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for day, of_day in groupby(rows, lambda row: days[row[0]]):
        for areas in (areas for of_unit in tiles.values() for areas in of_unit.values()):
            areas[_LAST_SEEN.stop :] = 0
        for _, tile, unit, *values in of_day:
            areas = np.array(values)
            if tile in tiles[unit]:
                areas[_COMPARED] += tiles[unit][tile][_COMPARED]
            tiles[unit][tile] = areas
        yield day, {unit: Areas(*np.sum(list(tiles[unit].values()), axis=0).tolist()) for unit in sorted(tiles)}
