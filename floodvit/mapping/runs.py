"""A class raster as horizontal runs of equal pixels, which is about as small as its outlines."""

import numpy as np

from floodvit.grid import Grid

#: Columns ``start`` up to ``stop`` of one row. Arrays of runs are in raster order.
RUN = np.dtype([("row", "i4"), ("start", "i4"), ("stop", "i4"), ("cover", "u1"), ("percent_sum", "u4")], align=True)


def find_runs(classes: np.ndarray, top: int, percent: np.ndarray | None = None) -> np.ndarray:
    """The runs of a strip whose first row is row ``top`` of its raster."""
    width = classes.shape[1]
    begins = np.ones(classes.shape, bool)
    np.not_equal(classes[:, 1:], classes[:, :-1], out=begins[:, 1:])
    first = np.flatnonzero(begins)
    runs = np.zeros(len(first), RUN)
    runs["row"], runs["start"] = first // width + top, first % width
    runs["stop"] = runs["start"] + np.diff(first, append=classes.size)
    runs["cover"] = classes.ravel()[first]
    if percent is not None:
        runs["percent_sum"] = np.add.reduceat(percent.ravel(), first, dtype=np.uint32)
    return runs


def hectares(runs: np.ndarray, grid: Grid) -> np.ndarray:
    return (runs["stop"] - runs["start"]) * grid.pixel_ha((runs["start"] + runs["stop"]) / 2, runs["row"] + 0.5)


def connect(runs: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Number the patches: runs of one ``group`` that share an edge. A shared corner does not join them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    # With rows laid end to end, a run's neighbours in the next row are a slice of the array.
    row = 1 << 32
    starts, stops = (runs["row"].astype(np.int64) * row + runs[end] for end in ("start", "stop"))
    first = np.searchsorted(stops, starts + row, side="right")
    counts = np.searchsorted(starts, stops + row, side="left") - first
    upper = np.repeat(np.arange(len(runs)), counts)
    lower = np.arange(len(upper)) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    joined = group[upper] == group[lower]
    links = csr_array((np.ones(joined.sum()), (upper[joined], lower[joined])), shape=(len(runs), len(runs)))
    return connected_components(links, directed=False)[1]
