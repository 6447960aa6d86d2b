"""What is known of each cell of a tile, kept as runs, so that the work follows outlines and not area.

A cell remembers its last two observations and its worst one. Passes can be merged in any order.
"""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from floodvit.classes import LAND, UNSEEN, FloodClass
from floodvit.floodmap.runs import find_runs
from floodvit.sources.times import SAME_PASS_MINUTES

SIDE = 1024
#: What an observation found, from nothing to the worst. Within one minute, the worse holds.
RANKED = (
    FloodClass.OUTSIDE,
    FloodClass.NOT_OBSERVED,
    FloodClass.DRY,
    FloodClass.POSSIBLE_WATER,
    FloodClass.NORMAL_WATER,
    FloodClass.SEASONAL_WATER,
    FloodClass.WATER,
    FloodClass.FLOOD,
)
#: Columns ``start`` up to ``stop`` of one row of a tile. An array of runs covers the tile, in raster order.
RUN_FIELDS = [("row", "i2"), ("start", "i2"), ("stop", "i2")]
#: An observation is its minute since 1970 above three bits of rank, so the later is the greater. The minute is 0 where
#: the ground was not seen. ``worst`` is a rank alone.
STATE = np.dtype([*RUN_FIELDS, ("worst", "u2"), ("latest", "<u4"), ("previous", "<u4")])
#: A run of one map: the number of its first cell, above three bits that give its class's place in `_STORED`.
LAYER = np.dtype("<u4")
#: Released ledgers hold the first six, so this order is fixed.
_STORED = np.array([255, 0, 2, 5, 3, 1, 6, 4], np.uint8)
_BITS, _MASK = 3, 7
_CLASS_OF_RANK = np.array(RANKED, np.uint8)
_RANK_OF_STORED = np.array([RANKED.index(value) for value in _STORED], LAYER)
_STORED_OF_CLASS = np.zeros(256, LAYER)
_STORED_OF_CLASS[_STORED] = range(len(_STORED))


class Change(IntEnum):
    """Between a cell's last two observations. These are the values of change.vrt."""

    NO_FLOOD = 0
    NEW = 1
    PERSISTING = 2
    RECEDED = 3
    NOT_COMPARED = 255


#: A cell's code is its place in this list: its latest class, its worst class and its change.
CODES = [(latest, worst, change) for rank, latest in enumerate(RANKED) for worst in RANKED[rank:] for change in Change]


def _change(previous: FloodClass, latest: FloodClass) -> Change:
    if {previous, latest} & {*UNSEEN, FloodClass.WATER}:
        return Change.NOT_COMPARED
    if previous is FloodClass.FLOOD:
        # Possible water is not known to have dried.
        return {FloodClass.FLOOD: Change.PERSISTING, FloodClass.DRY: Change.RECEDED}.get(latest, Change.NOT_COMPARED)
    if latest is FloodClass.FLOOD:
        # Water that was there under another name has not newly come.
        return Change.NEW if previous in LAND else Change.NOT_COMPARED
    return Change.NO_FLOOD


_CODE = np.array(
    [
        [
            [CODES.index((now, max(now, worst, key=RANKED.index), _change(then, now))) for then in RANKED]
            for worst in RANKED
        ]
        for now in RANKED
    ],
    np.uint8,
)


def to_layer(classes: np.ndarray) -> np.ndarray | None:
    """One map's (row, column) classes over a tile as `LAYER` runs, unless the tile is all outside it."""
    runs = find_runs(classes, 0)
    stored = _STORED_OF_CLASS[runs["class"]]
    return (firsts(runs).astype(LAYER) << _BITS) | stored if stored.any() else None


def from_layer(layer: np.ndarray) -> np.ndarray:
    """The inverse of `to_layer`."""
    return np.repeat(_STORED[layer & _MASK], np.diff(layer >> _BITS, append=SIDE * SIDE)).reshape(SIDE, SIDE)


def blank(dtype: np.dtype = STATE) -> np.ndarray:
    """The runs of a tile of which nothing is known."""
    runs = np.zeros(SIDE, dtype)
    runs["row"], runs["stop"] = np.arange(SIDE), SIDE
    return runs


def merge(state: np.ndarray, layer: np.ndarray, minute: int) -> np.ndarray:
    """The state after a layer of this minute."""
    first, ours, theirs = overlay(firsts(state), (layer >> _BITS).astype(np.int32))
    old, rank = state.take(ours), _RANK_OF_STORED[layer[theirs] & _MASK]
    observation = np.where(rank >= len(UNSEEN), rank | (minute << _BITS), rank)
    latest, other = np.maximum(old["latest"], observation), np.minimum(old["latest"], observation)
    another_pass = (minute_of(latest) - minute_of(other) >= SAME_PASS_MINUTES) & (minute_of(other) > 0)
    previous = np.maximum(old["previous"], other * another_pass)
    return to_runs(first, {"latest": latest, "previous": previous, "worst": np.maximum(old["worst"], rank)}, STATE)


def firsts(runs: np.ndarray) -> np.ndarray:
    """The number of each run's first cell, counted row after row."""
    return runs["row"].astype(np.int32) * SIDE + runs["start"]


def overlay(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut two sets of runs, given as `firsts`, by each other: each piece's first cell, and its run in either set."""
    # The lowest bit tells the sets apart, so that one merging sort does all the work.
    both = np.sort(np.concatenate([one << 1, other << 1 | 1]), kind="stable")
    last = np.flatnonzero(np.append(both[1:] >> 1 != both[:-1] >> 1, True))
    of_other = np.cumsum(both & 1)[last]
    return both[last] >> 1, last - of_other, of_other - 1


def to_runs(first: np.ndarray, values: Mapping[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Pieces that start at these cells as runs, joined wherever all their values agree."""
    kept = first % SIDE == 0
    for column in values.values():
        kept[1:] |= column[1:] != column[:-1]
    (kept,) = kept.nonzero()
    runs = np.empty(len(kept), dtype)
    runs["row"], runs["start"] = np.divmod(first[kept], SIDE)
    runs["stop"] = runs["start"] + np.diff(first[kept], append=SIDE * SIDE)
    for name, column in values.items():
        runs[name] = column[kept]
    return runs


def minute_of(observations: np.ndarray) -> np.ndarray:
    return observations >> _BITS


def class_of(observations: np.ndarray) -> np.ndarray:
    return _CLASS_OF_RANK[observations & _MASK]


def codes(state: np.ndarray) -> np.ndarray:
    """Each run's place in `CODES`."""
    return _CODE[state["latest"] & _MASK, state["worst"], state["previous"] & _MASK]


def imaged_box(state: np.ndarray) -> list[int] | None:
    """Left, top, right and bottom of the cells that were ever in an image, even if under cloud."""
    inside = state["latest"] > 0
    if not inside.any():
        return None
    rows = state["row"][inside]
    return [int(state["start"][inside].min()), int(rows[0]), int(state["stop"][inside].max()), int(rows[-1]) + 1]


def paint(runs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A value for each run, as a (row, column) raster."""
    return np.repeat(values, runs["stop"] - runs["start"]).reshape(runs["row"][-1] + 1, -1)
