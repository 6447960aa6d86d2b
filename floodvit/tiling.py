"""Cut a stream of strips into overlapping tiles, and blend the tiles' results back into strips."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from floodvit.errors import require

#: The side of the largest patch that a network makes one token of.
_TOKEN_PX = 32


@dataclass
class TilingConfig:
    overlap: int | None


class RowQueue:
    """Serves row ranges of an image that arrives as strips, forgetting the rows above the last request."""

    def __init__(self, strips: Iterable[np.ndarray]) -> None:
        self._strips = iter(strips)
        self._held: deque[tuple[int, np.ndarray]] = deque()
        self._end = 0

    def rows(self, top: int, bottom: int) -> np.ndarray:
        return np.concatenate(self.parts(top, bottom), axis=-2)

    def parts(self, top: int, bottom: int) -> list[np.ndarray]:
        """The rows as views of the strips that hold them."""
        while self._held and self._held[0][0] + self._held[0][1].shape[-2] <= top:
            self._held.popleft()
        while self._end < bottom:
            strip = next(self._strips)
            self._held.append((self._end, strip))
            self._end += strip.shape[-2]
        return [strip[..., max(top - first, 0) : bottom - first, :] for first, strip in self._held if first < bottom]


def spans(length: int, tile: int, overlap: int) -> list[tuple[int, np.ndarray]]:
    """Start and blending weights of each tile along one axis. The weights sum to 1 at every pixel.

    Tiles are spread evenly from edge to edge, so none is padded unless the axis is shorter than a tile. All but
    the last start on one grid of tokens, so that two tiles cut the ground they share into the same patches.
    """
    size = min(tile, length)
    count = 1 + -(-(length - size) // (tile - overlap))
    unit = math.gcd(tile - overlap, _TOKEN_PX)
    starts = [min(-(-n * (length - size) // (max(1, count - 1) * unit)) * unit, length - size) for n in range(count)]
    position = np.arange(size, dtype=np.float32) + 0.5
    # A pixel near a tile's edge has seen less context, so it counts for less.
    ramp = np.minimum(position, size - position) ** 2
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + size] += ramp
    return [(start, ramp / total[start : start + size]) for start in starts]


def tile_around(pixel: tuple[int, int], shape: tuple[int, int], tile: int, config: TilingConfig) -> list[int]:
    """The first row and column of the tile that counts most for a pixel."""
    return [
        max((weights[at - start], start) for start, weights in axis if 0 <= at - start < len(weights))[1]
        for at, axis in zip(pixel, _layout(shape, tile, config), strict=True)
    ]


def padded(pixels: np.ndarray, tile: int) -> np.ndarray:
    """A scene smaller than a tile is mirrored to fill it."""
    _, height, width = pixels.shape
    if min(height, width) == tile:
        return pixels
    return np.pad(pixels, ((0, 0), (0, tile - height), (0, tile - width)), mode="symmetric")


def _layout(shape: tuple[int, int], tile: int, config: TilingConfig) -> list[list[tuple[int, np.ndarray]]]:
    overlap = min(tile // 8, 32) if config.overlap is None else config.overlap
    require(0 <= overlap <= tile * 3 // 4, "tiling.overlap", f"0 to {tile * 3 // 4} pixels for this model")
    return [spans(length, tile, overlap) for length in shape]


def run_ahead[T](items: Generator[T]) -> Generator[T]:
    """Make each item in another thread, while the caller works on the one before."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def in_threads[T, U](function: Callable[[T], U], items: Iterable[T]) -> Generator[U]:
    """`map`, two items at a time. Python's lock would idle more threads, and each holds its item's memory."""
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(function, items, buffersize=2)


def map_tiles(
    function: Callable[[Iterable[np.ndarray]], list[np.ndarray]],
    strips: Iterable[np.ndarray],
    shape: tuple[int, int],
    tile: int,
    config: TilingConfig,
) -> Generator[np.ndarray]:
    """Apply ``function`` to each row of (band, tile, tile) tiles, and yield finished strips from the top.

    ``function`` returns one (output, tile, tile) array per tile, and runs a row ahead of the blending, in a thread.
    Memory is a few tile rows, whatever the height.
    """
    rows, columns = _layout(shape, tile, config)
    height, width = len(rows[0][1]), len(columns[0][1])
    source = RowQueue(strips)

    def cut(parts: list[np.ndarray], left: int) -> np.ndarray:
        return padded(np.concatenate([part[..., left : left + tile] for part in parts], axis=-2), tile)

    def apply(top: int) -> list[np.ndarray]:
        parts = source.parts(top, top + height)
        return function(cut(parts, left) for left, _ in columns)

    unfinished = None

    def blend(results: list[np.ndarray], row_weight: np.ndarray, finished: int) -> np.ndarray:
        nonlocal unfinished
        blended, filled = np.empty((len(results[0]), height, shape[1]), np.float32), 0
        for (left, weight), result in zip(columns, results, strict=True):
            shared = blended[..., left:filled].copy()
            blended[..., left : left + width] = result[:, :height, :width]
            _fade(blended[..., left : left + width], weight)
            blended[..., left:filled] += shared
            filled = left + width
        # Several generators still refer to the list, and would hold a row of tiles while the later stages work.
        results.clear()
        _fade(blended.swapaxes(1, 2), row_weight)
        if unfinished is not None:
            blended[:, : unfinished.shape[1]] += unfinished
        unfinished = blended[:, finished:].copy()
        return blended[:, :finished]

    tops, row_weights = zip(*rows, strict=True)
    with closing(run_ahead(apply(top) for top in tops)) as answers:
        yield from map(blend, answers, row_weights, np.diff([*tops, shape[0]]), strict=True)


def _fade(values: np.ndarray, weight: np.ndarray) -> None:
    """Multiply the last axis by ``weight`` in place. It is 1 wherever tiles do not overlap, so most is skipped."""
    whole = np.flatnonzero(weight == 1)
    for margin in (np.s_[: whole[0]], np.s_[whole[-1] + 1 :]) if len(whole) else (np.s_[:],):
        values[..., margin] *= weight[margin]
