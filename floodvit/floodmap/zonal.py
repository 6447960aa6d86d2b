"""Zonal statistics: hectares, people and road by class, for any polygons, from one pass over a map.

Polygons are held as horizontal spans of pixels and cut against the map's runs. The work therefore grows with the
length of their outlines and not with their area, and they may overlap. Pixels are numbered row after row, from 0.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, Protocol, Self

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.classes import OBSERVED, FloodClass, is_any, looked_up
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import expand, find_runs, hectares, lengths, pixel_numbers, rows_of, run_beginnings
from floodvit.grid import Grid
from floodvit.strip import MapBand
from floodvit.tiling import in_threads

#: Columns ``start`` up to ``stop`` of one row have their centres inside polygon number ``unit``.
SPAN = np.dtype([("row", "i4"), ("start", "i4"), ("stop", "i4"), ("unit", "i4")])
#: For each measure, such as "ha" or "people", a (zone, class) array. `COLUMN` gives each class's column.
Sums = dict[str, np.ndarray]
COLUMN = {flood_class: column for column, flood_class in enumerate(FloodClass)}
COLUMN_OF_VALUE = np.zeros(256, np.intp)
COLUMN_OF_VALUE[list(COLUMN)] = list(COLUMN.values())
_BATCH = 100


class Zones(NamedTuple):
    """Polygons on a grid, numbered from 0."""

    spans: np.ndarray  #: of type `SPAN`, sorted by row
    units: int  #: how many polygons there are, with those that are off the grid

    @classmethod
    def whole(cls, grid: Grid) -> Self:
        """The whole grid as one zone."""
        spans = np.zeros(grid.height, SPAN)
        spans["row"], spans["stop"] = np.arange(grid.height), grid.width
        return cls(spans, 1)

    def count_points(self, pixels: np.ndarray, classes: np.ndarray, grid: Grid) -> np.ndarray:
        """A (zone, class) array of how many points each zone holds, given each point's pixel and class."""
        order = np.argsort(pixels)
        first, last = (
            np.searchsorted(pixels[order], pixel_numbers(self.spans, end, grid.width)) for end in ("start", "stop")
        )
        span, point = expand(first, last - first)
        counts = np.zeros((self.units, len(COLUMN)))
        np.add.at(counts, (self.spans["unit"][span], COLUMN_OF_VALUE[classes[order[point]]]), 1)
        return counts


class Amounts(Protocol):
    """Something to be added up, such as people or kilometres of road. Each part of it lies on exactly one pixel."""

    def along(self, runs: np.ndarray) -> np.ndarray:
        """The amount on each of these runs, which fill some rows of the grid."""


class Scatter(NamedTuple):
    """`Amounts` at points."""

    pixels: np.ndarray  #: the points' pixel numbers, ascending
    amounts: np.ndarray
    width: int  #: the grid's

    @classmethod
    def at(cls, columns: np.ndarray, rows: np.ndarray, amounts: np.ndarray, grid: Grid) -> Self:
        """Amounts at these positions, less those that are off the grid."""
        pixels = pixels_at(columns, rows, grid)
        order = np.argsort(pixels)[np.count_nonzero(pixels < 0) :]
        return cls(pixels[order], amounts[order], grid.width)

    def along(self, runs: np.ndarray) -> np.ndarray:
        inside = slice(*np.searchsorted(self.pixels, np.array(rows_of(runs), np.int64) * self.width))
        run = np.searchsorted(pixel_numbers(runs, "stop", self.width), self.pixels[inside], side="right")
        return np.bincount(run, self.amounts[inside], len(runs))


class Breakdown(NamedTuple):
    """Sums by the value of a band instead of by class. Each is a (zone, category) array, named MEASURE_by_NAME."""

    name: str
    band: MapBand
    category: np.ndarray  #: (256,) uint8: the category of each stored value, from 0
    among: tuple[FloodClass, ...]  #: only ground of these classes is counted
    measures: tuple[str, ...] = ("ha",)


def zonal_statistics(
    flood_map: FloodMap,
    amounts: Mapping[str, Amounts | MapBand],
    zonings: Sequence[Zones],
    breakdowns: Sequence[Breakdown] = (),
) -> list[Sums]:
    """For each set of zones, the sums of the measure "ha", of each of ``amounts``, and of each breakdown.

    A flag among the ``amounts`` stands for the hectares on which it is set.
    """
    grid, flags = flood_map.grid, {key: flag for key, flag in amounts.items() if isinstance(flag, MapBand)}
    widths = dict.fromkeys(("ha", *amounts), len(COLUMN))
    widths |= {f"{key}_by_{by.name}": int(by.category.max()) + 1 for by in breakdowns for key in by.measures}
    results = [{key: np.zeros((zones.units, width)) for key, width in widths.items()} for zones in zonings]

    def measure(window: Window) -> tuple[list[np.ndarray], np.ndarray, list[tuple[np.ndarray, Sums]]]:
        """Each zoning's spans, where the runs start, and tables of each run's column and amounts."""
        spans = [in_rows(zones.spans, window.row_off, window.row_off + window.height) for zones in zonings]
        runs, categories = _uniform_runs(flood_map, window, spans, breakdowns)
        values = {"ha": hectares(runs, grid)}
        values |= {key: layer.along(runs) for key, layer in amounts.items() if not isinstance(layer, MapBand)}
        pixel_ha, counts = values["ha"] / lengths(runs), flood_map.count_along(runs, flags.values())
        values |= {key: pixel_ha * count for key, count in zip(flags, counts, strict=True)}
        tables = [(COLUMN_OF_VALUE.take(runs["class"]), values)]
        for by, category in zip(breakdowns, categories, strict=True):
            counted = is_any(runs["class"], by.among)
            tables.append((category, {f"{key}_by_{by.name}": values[key] * counted for key in by.measures}))
        return spans, pixel_numbers(runs, "start", grid.width), tables

    for spans, starts, tables in in_threads(measure, flood_map.windows() if zonings else ()):
        for some, sums in zip(spans, results, strict=True):
            first, last = (np.searchsorted(starts, pixel_numbers(some, end, grid.width)) for end in ("start", "stop"))
            span, run = expand(first, last - first)
            unit = some["unit"].astype(np.intp).take(span)
            for columns, measures in tables:
                cell = unit * widths[next(iter(measures))] + columns.take(run)
                for key, amount in measures.items():
                    np.add.at(sums[key].ravel(), cell, amount.take(run))
    return results


def _uniform_runs(
    flood_map: FloodMap, window: Window, spans: Sequence[np.ndarray], breakdowns: Sequence[Breakdown]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A window's runs, also broken at the spans' ends and where a breakdown's category changes; and those categories.

    Each amount is then measured once on each run, however many sets of zones there are.
    """
    classes, top = flood_map.read_classes(window), window.row_off
    categories = [looked_up(by.category, flood_map.read(by.band, window)) for by in breakdowns]
    begins = np.logical_or.reduce([run_beginnings(band) for band in (classes, *categories)])
    for some, end in product(spans, ("start", "stop")):
        # The end of the last row is no pixel. It wraps round to the first, where a run begins anyway.
        begins.put(pixel_numbers(some, end, window.width) - top * window.width, True, mode="wrap")
    runs = find_runs(classes, top, begins)
    starts = pixel_numbers(runs, "start", window.width) - top * window.width
    return runs, [category.take(starts) for category in categories]


def total(sums: np.ndarray, classes: Sequence[FloodClass]) -> np.ndarray:
    """The total of some classes, from an array whose last axis is by class."""
    return sums[..., COLUMN_OF_VALUE[list(classes)]].sum(axis=-1)


def observed(sums: np.ndarray) -> np.ndarray:
    """The total of the classes that were seen."""
    return total(sums, OBSERVED)


def pixels_at(columns: np.ndarray, rows: np.ndarray, grid: Grid) -> np.ndarray:
    """The number of the pixel at each position, or -1 off the grid."""
    inside = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
    with np.errstate(invalid="ignore"):
        return np.where(inside, rows.astype(np.int64) * grid.width + columns.astype(np.int64), -1)


def edges(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The straight pieces of lines or rings: their two ends, and the line that each is part of."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    joined = line[1:] == line[:-1]
    return points[:-1][joined], points[1:][joined], line[1:][joined]


def find_spans(polygons: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The spans of valid polygons given in pixel positions, by row. Neighbours never share or skip a pixel."""
    batches = [_spans(polygons[first : first + _BATCH], first, shape) for first in range(0, len(polygons), _BATCH)]
    spans = np.concatenate([np.zeros(0, SPAN), *batches])
    return spans.take(np.argsort(spans["row"], kind="stable"))


def _spans(polygons: np.ndarray, first_unit: int, shape: tuple[int, int]) -> np.ndarray:
    parts, unit_of_part = shapely.get_parts(polygons, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    one, other, ring = edges(rings)
    # Every edge is walked downwards, so that two polygons that share it get the very same crossings.
    upwards = (one[:, 1] > other[:, 1])[:, None]
    top, bottom = np.where(upwards, other, one), np.where(upwards, one, other)
    first, last = (np.ceil(end[:, 1] - 0.5).clip(0, shape[0]).astype(np.intp) for end in (top, bottom))
    edge, row = expand(first, last - first)
    (x, y), (across, down) = top[edge].T, (bottom - top)[edge].T
    column = np.ceil(x + (row + 0.5 - y) * across / down - 0.5).clip(0, shape[1]).astype(np.intp)
    unit = unit_of_part[part_of_ring[ring[edge]]]

    order = np.argsort((row * len(polygons) + unit) * (shape[1] + 1) + column)
    entering, leaving = order[::2], order[1::2]
    spans = np.zeros(len(entering), SPAN)
    spans["row"], spans["unit"] = row[entering], unit[entering] + first_unit
    spans["start"], spans["stop"] = column[entering], column[leaving]
    return spans[spans["start"] < spans["stop"]]


def in_rows(spans: np.ndarray, top: int, bottom: int) -> np.ndarray:
    return spans[slice(*np.searchsorted(spans["row"], np.array([top, bottom], np.int32)))]


def cut(runs: np.ndarray, spans: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts of ``runs`` inside the spans, and the unit of each. The runs must cover the spans."""
    starts = pixel_numbers(runs, "start", width)
    first = np.searchsorted(starts, pixel_numbers(spans, "start", width), side="right") - 1
    span, run = expand(first, np.searchsorted(starts, pixel_numbers(spans, "stop", width)) - first)
    pieces = runs.take(run)
    pieces["start"] = np.maximum(pieces["start"], spans["start"][span])
    pieces["stop"] = np.minimum(pieces["stop"], spans["stop"][span])
    return pieces, spans["unit"][span]
