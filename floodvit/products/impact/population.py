"""People per cell, shared out among a scene's pixels so that nobody is lost or counted twice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.floodmap.runs import pixel_numbers, rows_of
from floodvit.grid import Grid
from floodvit.sources.overlay import RasterFile, chunks, open_tiles, reproject_to_match, window_under
from floodvit.sources.population import check_counts, read_people

_MAX_CELLS = 20_000_000
_BATCH_POINTS = 500_000
#: So many points' working arrays stay in a core's cache.
_BLOCK_POINTS = 2**15


class _Tile(NamedTuple):
    """Each cell's people stand on a lattice of points across it, about a pixel of the scene apart."""

    cells: np.ndarray  #: (3, n): the column and row of each inhabited cell's centre, and its people; sorted by row
    lattice: np.ndarray  #: (2, m): columns and rows from a cell's centre

    def add_to(self, people: np.ndarray, top: int) -> None:
        """``people`` has some rows of pixels from row ``top``, framed by one more for the points that fall off them."""
        (height, width), points = people.shape, self.lattice.shape[1]
        reach = np.abs(self.lattice[1]).max() + 2
        first, last = np.searchsorted(self.cells[1], np.array([top - reach, top + height + reach], np.float32))
        batch = max(1, _BLOCK_POINTS // points)
        for start in range(first, last, batch):
            column, row, count = self.cells[:, start : min(start + batch, last), None]
            columns, rows = np.floor(column + self.lattice[0]), np.floor(row + self.lattice[1])
            pixels = rows.clip(top - 1, top + height - 2).astype(np.intp) * width
            pixels += columns.clip(-1, width - 2).astype(np.intp) + (1 - (top - 1) * width)
            np.add.at(people.ravel(), pixels.ravel(), (count.ravel().astype(float) / points).repeat(points))


@dataclass(frozen=True)
class Population:
    """Each tile keeps its own cells, since resampling one to another's would change the counts."""

    grid: Grid
    tiles: list[_Tile]
    warnings: tuple[str, ...]

    def along(self, runs: np.ndarray) -> np.ndarray:
        top, bottom = rows_of(runs)
        people = np.zeros((bottom - top + 2, self.grid.width + 2))
        for tile in self.tiles:
            tile.add_to(people, top)
        people[:, [0, -1]] = 0
        starts = pixel_numbers(runs, "start", people.shape[1]) - top * people.shape[1] + 1
        return np.add.reduceat(people[1:-1].ravel(), starts)


def open_population(paths: list[str], grid: Grid) -> Population:
    """One raster, or tiles of one as files or folders. Where tiles overlap, the first that has people prevails.

    Raises `NoOverlapError` if none has data under the grid.
    """
    files, tiles, warnings, room = list[RasterFile](), [], list[str](), _MAX_CELLS
    for file in open_tiles(paths):
        if (window := window_under(file.grid, grid)) is None:
            continue
        warnings += check_counts(file, window)
        parts = []
        for cells, is_disputed in _inhabited_cells(file, window, files, grid):
            parts.append(cells)
            if is_disputed:
                warnings.append(
                    f"{file.path.name} differs from an earlier raster of people, which is used where both have some."
                )
            if (room := room - cells.shape[1]) < 0:
                cause = f"it is past the limit of {_MAX_CELLS:,} inhabited cells in a scene"
                raise InputError(file.path, cause, "Coarsen it with gdalwarp -r sum")
        if parts:
            cells = np.concatenate(parts, axis=1)
            files.append(file)
            tiles.append(_Tile(cells[:, np.argsort(cells[1])], _lattice(file.grid.crop(window), grid)))
    if not files:
        raise grid.no_overlap(", ".join(paths))
    covered = shapely.union_all(grid.clip(grid.to_pixels(np.array([file.grid.footprint for file in files]))))
    if (share := covered.area / (grid.width * grid.height)) < 0.99:
        name = " with ".join(file.path.name for file in files)
        warnings.append(f"{name} covers only {share:.0%} of the scene. People on the rest are not counted.")
    return Population(grid, tiles, tuple(dict.fromkeys(warnings)))


def _inhabited_cells(
    file: RasterFile, window: Window, earlier: list[RasterFile], grid: Grid
) -> Iterator[tuple[np.ndarray, bool]]:
    """For each strip of the window that has data: its `_Tile.cells`, and whether an earlier file has other counts."""
    for chunk in chunks(window, pixels=_BATCH_POINTS):
        if np.isnan(people := read_people(file, chunk)).all():
            continue
        source, is_disputed = file.grid.crop(chunk), False
        for other in earlier:
            theirs = np.zeros_like(people)
            reproject_to_match(other.read, other.grid, source, theirs)
            both = (theirs > 0) & (people > 0)
            is_disputed |= not np.allclose(people[both], theirs[both], rtol=0.01)
            people[both] = 0
        rows, columns = np.nonzero(people > 0)
        centres = grid.position(*source.lonlat(columns + 0.5, rows + 0.5))
        yield np.array([*centres, people[rows, columns]], np.float32), is_disputed


def _lattice(source: Grid, grid: Grid) -> np.ndarray:
    # A cell has much the same shape all over a scene.
    corners = source.lonlat(source.width / 2 + np.array([0, 1, 0]), source.height / 2 + np.array([0, 0, 1]))
    positions = np.array(grid.position(*corners))
    sides = positions[:, 1:] - positions[:, :1]
    counts = np.maximum(np.hypot(*sides).round(), 1)
    steps = np.meshgrid(*((np.arange(count) + 0.5) / count - 0.5 for count in counts))
    return (sides @ np.reshape(steps, (2, -1))).astype(np.float32)
