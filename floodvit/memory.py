"""Keep the process's memory to what the stage in hand needs."""

import ctypes
import sys

import rasterio

from floodvit.grid import Grid

#: GDAL's default is 5 % of the machine's memory. Blocks are read once, so it would only fill.
_GDAL_CACHE_BYTES = 96 * 2**20
_LARGE_PIXELS = 10**7


def small_gdal_cache() -> rasterio.Env:
    return rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES)


def release_freed(grid: Grid) -> None:
    """glibc keeps what a thread has freed for that thread, so the stages' peaks would otherwise add up."""
    is_large = grid.width * grid.height > _LARGE_PIXELS
    if is_large and sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
