"""A class raster as horizontal runs of equal pixels, which is about as small as its outlines."""

import numpy as np

from floodvit.grid import Grid

#: Columns ``start`` up to ``stop`` of one row. Arrays of runs are in raster order.
RUN = np.dtype([("row", "i4"), ("start", "i4"), ("stop", "i4"), ("class", "u1")], align=True)


def find_runs(classes: np.ndarray, top: int, begins: np.ndarray | None = None) -> np.ndarray:
    """The runs of a strip whose first row is row ``top`` of its raster. ``begins`` may add to `run_beginnings`."""
    height, width = classes.shape
    first = np.flatnonzero(run_beginnings(classes) if begins is None else begins)
    ends = np.searchsorted(first, np.arange(1, height + 1) * width)
    rows = np.arange(height).repeat(np.diff(ends, prepend=0))
    runs, columns = np.zeros(len(first), RUN), first - rows * width
    runs["row"], runs["start"], runs["class"] = rows + top, columns, classes.take(first)
    runs["stop"][:-1] = columns[1:]
    runs["stop"][ends - 1] = width
    return runs


def run_beginnings(values: np.ndarray) -> np.ndarray:
    """Which pixels are the first of their row, or differ from the one to their left."""
    begins, flat = np.empty(values.shape, bool), values.ravel()
    np.not_equal(flat[1:], flat[:-1], out=begins.ravel()[1:])
    begins[:, 0] = True
    return begins


def rows_of(runs: np.ndarray) -> tuple[int, int]:
    """The first row that has a run, and the one after the last."""
    return int(runs["row"][0]), int(runs["row"][-1]) + 1


def lengths(runs: np.ndarray) -> np.ndarray:
    return runs["stop"] - runs["start"]


def hectares(runs: np.ndarray, grid: Grid) -> np.ndarray:
    return lengths(runs) * grid.pixel_ha((runs["start"] + runs["stop"]) / 2, runs["row"] + 0.5)


def pixel_numbers(runs: np.ndarray, end: str, width: int) -> np.ndarray:
    """Where runs or spans start or stop, counting pixels row after row."""
    return runs["row"].astype(np.int64) * width + runs[end]


def expand(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Many ranges laid end to end: which range each number comes from, and the number."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (first - np.cumsum(counts) + counts).take(owner)


def chop(runs: np.ndarray, columns: int) -> np.ndarray:
    """The runs, broken at every multiple of ``columns``."""
    first = runs["start"] // columns
    run, block = expand(first, (runs["stop"] - 1) // columns + 1 - first)
    pieces = runs.take(run)
    pieces["start"] = np.maximum(pieces["start"], block * columns)
    pieces["stop"] = np.minimum(pieces["stop"], (block + 1) * columns)
    return pieces


def stacked(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper and the lower of each two runs that share an edge."""
    # With rows laid end to end, a run's neighbours in the next row are a slice of the array.
    row = 1 << 32
    starts, stops = (pixel_numbers(runs, end, row) for end in ("start", "stop"))
    first = np.searchsorted(stops, starts + row, side="right")
    return expand(first, np.searchsorted(starts, stops + row, side="left") - first)


def components(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Number the groups that ``count`` things form, when each of ``one`` is joined to its ``other``.

    It is as fast as scipy's `connected_components`, whose import takes a seventh of the time that a chip does.
    """
    lowest = np.arange(count)
    while len(one):
        # Each group points to the lowest one that it is joined to, and the pointers are followed to their ends.
        np.minimum.at(lowest, np.maximum(one, other), np.minimum(one, other, dtype=np.intp))
        while not np.array_equal(further := lowest.take(lowest), lowest):
            lowest = further
        one, other = lowest.take(one), lowest.take(other)
        apart = np.flatnonzero(one != other)
        one, other = one.take(apart), other.take(apart)
    return (np.cumsum(lowest == np.arange(count)) - 1).take(lowest)


def connect(runs: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Number the patches: runs of one ``group`` that share an edge. A shared corner does not join them."""
    upper, lower = stacked(runs)
    group = np.ascontiguousarray(group)
    joined = np.flatnonzero(group.take(upper) == group.take(lower))
    return components(len(runs), upper.take(joined), lower.take(joined))
