"""Check that a raster holds people per cell.

Earth Engine and GIS programs resample a raster on export as if it were a picture. WorldPop's 100 m counts, exported at
10 m, are then repeated in 86 cells each. The repeats show as blocks of one value, or as straight ramps where the export
was interpolated. Whether the counts were also divided cannot be told for sure, so such a raster is refused.
"""

import numpy as np
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.sources.overlay import RasterFile

_MAX_CELL_M = 2000
#: Finer cells than this are usually an export's. The common products have cells of 3 or 30 arc seconds.
_FINE_CELL_M, _MAX_BLOCK_M = 75, 1300
_SAMPLE_CELLS = 1024
#: With fewer different counts than this, blocks are a drawing's and not an export's.
_FEW_VALUES = 8
#: People per square kilometre. Inhabited ground is not emptier than this, so counts that imply it are not repeats.
_EMPTY_LAND = 10


def read_people(file: RasterFile, window: Window) -> np.ndarray:
    """The people in each cell of a window, as float32, with NaN for no data."""
    people = file.read(window)
    if ((people < 0) | (people > 1e7)).any():
        cause = f"it has values from {np.nanmin(people):g} to {np.nanmax(people):g}, which are not people"
        raise InputError(file.path, cause, "Tag its no-data value with gdal_edit -a_nodata")
    return people


def check_counts(file: RasterFile, window: Window) -> list[str]:
    """Refuse a raster that is a density, or whose counts were repeated, going by a window of it. Gives warnings."""
    path, (height_m, width_m) = file.path, file.grid.crop(window).pixel_m
    remedy = "Give people per cell, such as WorldPop's population counts"
    if max(height_m, width_m) > _MAX_CELL_M:
        raise InputError(path, f"its cells are past the limit of {_MAX_CELL_M} m", remedy)
    # As WorldPop and GPW name theirs.
    if "_pd_" in path.name.lower() or "density" in path.name.lower():
        raise InputError(path, "by its name, it holds people per square kilometre", f"{remedy}, or rename it")

    people, cell_m = np.nan_to_num(read_people(file, _sample(file, window))), (height_m * width_m) ** 0.5
    if min(people.shape) < 4 or len(np.unique(people)) < _FEW_VALUES:
        return []
    repeats = _repeats(people, cell_m)
    if repeats == 1 or cell_m * repeats**0.5 > _MAX_BLOCK_M:
        return []
    cause = f"it was resampled from cells of about {cell_m * repeats**0.5:.0f} m to {cell_m:.0f} m"
    if people[people > 0].mean() / (cell_m / 1000) ** 2 / repeats < _EMPTY_LAND:
        return [f"{path.name}: {cause}. Its counts are so small that they are taken as shared out, and not repeated."]
    remedy = "Give the raster as it was published, or export it again with its own CRS and cell size"
    raise InputError(
        path, f"{cause}, which repeats each count about {round(repeats, int(repeats < 3)):g} times", remedy
    )


def _sample(file: RasterFile, window: Window) -> Window:
    """A part of the raster, small enough to hold, round the middle one of the window's inhabited cells."""
    shape = min(window.height, 256), min(window.width, 256)
    inhabited = np.argwhere(file.read(window, shape) > 0)
    down, across = inhabited[len(inhabited) // 2] / shape if len(inhabited) else (0.5, 0.5)
    left, top = int(window.col_off + across * window.width), int(window.row_off + down * window.height)
    sample = Window(left - _SAMPLE_CELLS // 2, top - _SAMPLE_CELLS // 2, _SAMPLE_CELLS, _SAMPLE_CELLS)
    return sample.intersection(file.grid.window)


def _repeats(people: np.ndarray, cell_m: float) -> float:
    """How many of these cells one cell of the original raster became, or 1 if they are the original's."""
    (across, is_even, touch), (down, is_even_too, _) = _runs(people), _runs(people.T)
    # Villages drawn as blocks on a raster of the usual cell size stand apart.
    has_blocks = across * down >= 1.25 and (cell_m < _FINE_CELL_M or touch > 0.5)
    # Unless they are whole numbers, the original's counts all differ, so each is found in just one block.
    is_one_block_each = np.median(np.unique(people[people > 0], return_counts=True)[1]) <= 2 * across * down
    is_regular = (is_even and is_even_too) or min(_aligned(people), _aligned(people.T)) >= 0.85
    if has_blocks and (is_one_block_each or is_regular):
        return across * down
    return _ramp(people) * _ramp(people.T) if cell_m < _FINE_CELL_M else 1


def _runs(people: np.ndarray) -> tuple[float, bool, float]:
    """Of the runs of one count along the rows: their usual length, whether most have it, and the share that touch."""
    padded = np.pad(people, ((0, 0), (0, 1))).ravel()
    starts = np.flatnonzero(np.diff(padded, prepend=-1))
    inhabited = padded[starts] > 0
    lengths = np.diff(starts, append=len(padded))[inhabited]
    usual = np.abs(lengths - np.median(lengths).round()) <= 1
    length = lengths[usual].mean() if usual.any() else lengths.mean()
    return float(length), bool(length >= 2.5 and usual.mean() >= 0.6), float(inhabited[1:][inhabited[:-1]].mean())


def _aligned(people: np.ndarray) -> float:
    """Where two cells side by side are equal and the count changes below them, how often those below are equal too."""
    equal = people[:, 1:] == people[:, :-1]
    at_edge = equal[:-1] & (people[:-1, 1:] > 0) & (people[:-1, 1:] != people[1:, 1:])
    return float(equal[1:][at_edge].mean()) if at_edge.any() else 0


def _ramp(people: np.ndarray) -> float:
    """The length in cells of the straight ramps that interpolation leaves along the rows, or 1 if there are none."""
    steps = np.diff(people)
    sloping = (steps[:, 1:] != 0) & (steps[:, :-1] != 0) & (people[:, 1:-1] > 0)
    if not sloping.any():
        return 1
    bend = np.abs(np.diff(steps)[sloping] / steps[:, 1:][sloping])
    straight, kinked = np.mean(bend < 0.03), np.mean(bend > 0.5)
    # Each of the original's centres bends the ramp at the two cells beside it. A smooth hill has no such kinks.
    return float(2 / (1 - straight)) if straight > 0.2 and kinked > max(0.02, (1 - straight) / 4) else 1
