"""Keep the process's memory to what the stage in hand needs."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import DTypeLike

from floodvit.grid import Grid

#: GDAL's default is 5 % of the machine's memory. Blocks are read once, so it would only fill.
_GDAL_CACHE_BYTES = 96 * 2**20
_LARGE_PIXELS = 10**7
_CACHE_BYTES = 2**21
#: From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def small_gdal_cache() -> rasterio.Env:
    return rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES)


def mapped(file: Path, dtype: DTypeLike) -> np.ndarray:
    """A file as a flat, read-only array. Map it afresh for each use, so that the pages read do not add up."""
    with file.open("rb") as opened:
        return np.frombuffer(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ), dtype)


def row_blocks(array: np.ndarray) -> Iterator[slice]:
    """Slices of the rows (the last axis but one) that fit in a core's cache, for work that takes several passes."""
    height = array.shape[-2]
    step = max(1, _CACHE_BYTES * height // max(1, array.nbytes))
    return (slice(top, top + step) for top in range(0, height, step))


def release_freed(grid: Grid) -> None:
    """glibc keeps what a thread has freed for that thread, so the stages' peaks would otherwise add up."""
    if grid.width * grid.height > _LARGE_PIXELS:
        _glibc("malloc_trim", 0)


def share_freed() -> None:
    """Have threads that start from now on share one heap, so that each can use what another has freed."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


def reuse_freed() -> None:
    """Have glibc keep freed arrays for the next ones, for the rest of the process. Fresh pages are slow to touch."""
    _glibc("mallopt", _M_MMAP_THRESHOLD, 32 * 2**20)
    _glibc("mallopt", _M_TRIM_THRESHOLD, 256 * 2**20)


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
