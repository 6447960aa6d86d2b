"""A quick look at a raster's values, to tell or to check their units."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from floodvit.sources.bands import Band
from floodvit.sources.raster import open_raster, read_stored

#: For each band, some of its stored values as float32, in runs of neighbouring pixels and without fill.
Samples = Sequence[np.ndarray]

#: How many stored values to decode from a file. JPEG 2000 is several times slower to decode.
_BUDGET = {"GTiff": 6_000_000, "PNG": 6_000_000, "VRT": 6_000_000, "JP2OpenJPEG": 1_000_000}
_MAX_BLOCK_ROWS = 1024
_ENOUGH = 4096
_KEPT_PER_BLOCK = 16_384
#: Pixels are kept in runs of neighbours, so that speckle can be told from changes in the ground.
_RUN = 40


def spread_windows(dataset: DatasetReader) -> Iterator[tuple[Window, bool]]:
    """Every block of a raster, and whether it is within the budget of a quick look.

    The order is fixed, and outside a zip its first blocks are spread over the whole raster.
    """
    height, width = dataset.shape
    block = dataset.block_shapes[0]
    rows, columns = min(max(block[0], 8), _MAX_BLOCK_ROWS), max(block[1], 256)
    across = -(-width // columns)
    count = -(-height // rows) * across
    # Steps of the golden ratio never bunch.
    order = np.argsort((np.arange(count) - count // 2) * 0.6180339887 % 1)
    if dataset.name.startswith("/vsizip/"):
        # A zipped file can only be reached by inflating all that comes before, so begin at its start.
        order = np.arange(count)
    spent = 0
    for number in order.tolist():
        top, left = number // across * rows, number % across * columns
        window = Window(left, top, min(columns, width - left), min(rows, height - top))
        yield window, spent < _BUDGET[dataset.driver]
        spent += window.width * window.height * dataset.count


def sample_stored(path: str, indexes: Sequence[int]) -> np.ndarray:
    """Stored values (band, pixel) that are not fill.

    It reads on while it has found too few, so the result is empty only if the raster is.
    """
    found: list[np.ndarray] = []
    count = 0
    with open_raster(path) as dataset:
        for window, affordable in spread_windows(dataset):
            if not affordable and count >= _ENOUGH:
                break
            values = read_stored(dataset, indexes, window).reshape(len(indexes), -1)
            valid = np.flatnonzero((np.isfinite(values) & (values > -9999)).all(axis=0) & (values != 0).any(axis=0))
            kept = np.arange(len(valid)) // _RUN % (1 + len(valid) // _KEPT_PER_BLOCK) == 0
            found.append(values[:, valid[kept]])
            count += len(valid)
    return np.concatenate(found, axis=1)


class Sampler:
    """Samples of one product's bands, each read once however many questions are asked of it."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, int], np.ndarray] = {}

    def stored(self, path: str, indexes: Sequence[int]) -> list[np.ndarray]:
        """A sample of each of these bands of one file."""
        if unread := [index for index in indexes if (path, index) not in self._rows]:
            self._rows.update(zip([(path, index) for index in unread], sample_stored(path, unread), strict=True))
        return [self._rows[path, index] for index in indexes]

    def bands(self, bands: Sequence[Band]) -> list[np.ndarray]:
        """A sample of each band, with their files read side by side."""
        files = [(path, [band.index for band in group]) for path, group in groupby(bands, lambda band: band.path)]
        # A new thread opens PROJ's database afresh, which takes longer than a small file does to sample.
        if len(files) == 1:
            return self.stored(*files[0])
        with ThreadPoolExecutor() as pool:
            return [row for sample in pool.map(lambda file: self.stored(*file), files) for row in sample]
