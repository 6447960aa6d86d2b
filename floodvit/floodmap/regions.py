"""A map as regions and the borders between them. It answers what is joined to what, without holding any pixels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from floodvit.floodmap.runs import components, lengths, pixel_numbers, stacked
from floodvit.grid import Grid
from floodvit.memory import mapped

_BORDER = np.dtype([("one", "i4"), ("other", "i4"), ("length", "i4")])


@dataclass(frozen=True)
class Regions:
    """Each array has an entry for every region. A patch of ground may be several, so ask `join` for whole ones."""

    flood_class: np.ndarray
    pixels: np.ndarray
    perimeter: np.ndarray  #: in pixels' sides, as are the borders' lengths
    middle: np.ndarray  #: the number of a pixel of it, near its middle
    borders: np.ndarray  #: ``one`` and ``other`` region, and their shared ``length``; each pair once
    _file: Path  #: with suffixes: where each run starts, where it stops, and its region

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The region of each of these numbered pixels, or -1 where there is none."""
        if not len(self.flood_class):
            return np.full(np.shape(pixels), -1)
        starts, stops, region = (mapped(self._file.with_suffix(f".{n}"), np.int64) for n in range(3))
        run = np.searchsorted(starts, pixels, side="right") - 1
        return np.where((run >= 0) & (pixels < stops[run]), region[run], -1)

    def join(self, among: np.ndarray, *links: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Number the groups that the regions marked in ``among`` form, by their borders and any further ``links``."""
        one, other = self.borders["one"], self.borders["other"]
        inner = among[one] & among[other]
        return components(len(among), *map(np.concatenate, zip((one[inner], other[inner]), *links, strict=True)))

    def contact(self, among: np.ndarray) -> np.ndarray:
        """How long a border each region has with those marked in ``among``."""
        one, other, length = (self.borders[name] for name in ("one", "other", "length"))
        return np.bincount(one, length * among[other], len(among)) + np.bincount(other, length * among[one], len(among))

    @property
    def exposed(self) -> np.ndarray:
        """The length of each one's edge that no region lies against, as at the edge of the grid."""
        return self.perimeter - self.contact(np.ones(len(self.flood_class), bool))


def in_group(group: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each member of a group, the whole group's total."""
    return np.bincount(group, amounts)[group]


def find_regions(
    strips: Iterable[np.ndarray], group_of: Callable[[np.ndarray], np.ndarray], grid: Grid, file: Path
) -> Regions:
    """A region is the runs of one strip and one group that are joined. The strips' runs need not fill the grid."""
    parts = [(*np.zeros((4, 0), np.int32), np.zeros(0, _BORDER))]
    above, count = None, 0
    with (
        file.with_suffix(".0").open("wb") as starts,
        file.with_suffix(".1").open("wb") as stops,
        file.with_suffix(".2").open("wb") as regions,
    ):
        for runs in filter(len, strips):
            upper, lower, shared = _touching(runs)
            group = group_of(runs)
            inner = group[upper] == group[lower]
            region = components(len(runs), upper[inner], lower[inner])
            size, length = region.max() + 1, lengths(runs)
            flood_class = np.zeros(size, np.uint8)
            flood_class[region] = runs["class"]
            perimeter = np.bincount(region, 2 * length + 2) - 2 * np.bincount(region[upper[inner]], shared[inner], size)
            measures = np.bincount(region, length).astype(np.int32), perimeter.astype(np.int32)
            middle = _middles(runs, region, measures[0], grid.width)

            region = region.astype(np.int64) + count
            borders = [(region[upper[~inner]], region[lower[~inner]], shared[~inner])]
            first, last = np.searchsorted(runs["row"], [runs["row"][0] + 1, runs["row"][-1]])
            if above:
                seam, numbers = (np.concatenate(two) for two in zip(above, (runs[:first], region[:first]), strict=True))
                upper, lower, shared = _stacked(seam)
                borders.append((numbers[upper], numbers[lower], shared))
            above, count = (runs[last:], region[last:]), count + size
            parts.append((flood_class, *measures, middle, _summed(*map(np.concatenate, zip(*borders, strict=True)))))
            starts.write(pixel_numbers(runs, "start", grid.width).data)
            stops.write(pixel_numbers(runs, "stop", grid.width).data)
            regions.write(region.data)
    flood_class, pixels, perimeter, middle, between = map(np.concatenate, zip(*parts, strict=True))
    return Regions(flood_class.astype(np.uint8), pixels, perimeter, middle, between, file)


def _stacked(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    upper, lower = stacked(runs)
    start, stop = runs["start"].copy(), runs["stop"].copy()
    return upper, lower, np.minimum(stop[upper], stop[lower]) - np.maximum(start[upper], start[lower])


def _touching(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each two runs that share an edge, one above or beside the other, and that edge's length."""
    upper, lower, shared = _stacked(runs)
    left = np.flatnonzero((runs["stop"][:-1] == runs["start"][1:]) & (runs["row"][:-1] == runs["row"][1:]))
    return np.append(upper, left), np.append(lower, left + 1), np.append(shared, np.ones(len(left), np.int32))


def _summed(one: np.ndarray, other: np.ndarray, length: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array

    low, high = np.minimum(one, other), np.maximum(one, other)
    # Counted from the strip's first region, so that the work does not grow down the map.
    base = low.min() if len(low) else 0
    side = high.max(initial=0) - base + 1
    pairs = coo_array((length, (low - base, high - base)), (side, side)).tocsr().tocoo()
    borders = np.zeros(pairs.nnz, _BORDER)
    borders["one"], borders["other"], borders["length"] = pairs.row + base, pairs.col + base, pairs.data
    return borders


def _middles(runs: np.ndarray, region: np.ndarray, pixels: np.ndarray, width: int) -> np.ndarray:
    """The middle pixel of each region's run that lies nearest its centre."""
    length, column = lengths(runs), (runs["start"] + runs["stop"]) // 2
    centre = (np.bincount(region, length * at.astype(float)) / pixels for at in (runs["row"], column))
    distance = np.abs(runs["row"] - next(centre)[region]) + np.abs(column - next(centre)[region])
    nearest = np.full(len(pixels), np.inf)
    np.minimum.at(nearest, region, distance)
    chosen = distance == nearest[region]
    middle = np.zeros(len(pixels), np.int64)
    middle[region[chosen]] = runs["row"][chosen].astype(np.int64) * width + column[chosen]
    return middle
