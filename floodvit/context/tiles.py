"""Download a data set for some ground, as one GeoTIFF for each cell of 1 x 1 degree.

Each file holds the part of its cell that is wanted, in the publisher's own pixels, and is read by range requests.
Where the publisher has no tile, none is made up: the GRD reader tells the sea from land that a DEM lacks.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader
from rasterio.windows import Window

from floodvit.context.datasets import Dataset
from floodvit.context.index import Box, Index, Tile
from floodvit.errors import InputError
from floodvit.sources import remote
from floodvit.sources.overlay import chunks
from floodvit.sources.raster import grid_of, open_raster, read_stored

FORMAT_VERSION = 2
#: About 10 km. Terrain correction looks 5 km beyond a pixel, and drainage 2.4 km.
_MARGIN_DEGREES = 0.1
#: All of India is about 370.
_MAX_CELLS = 500
_BLOCK = 512


def boxes_round(shapes: np.ndarray) -> dict[str, Box]:
    """For each cell, the box that holds its part of these WGS 84 polygons and their margin."""
    parts = shapely.get_parts(shapes)
    margin = np.array([-1, -1, 1, 1]) * _MARGIN_DEGREES
    west, south, east, north = np.floor(shapely.total_bounds(parts) + margin).astype(int)
    corners = np.mgrid[west : east + 1, max(south, -90) : min(north + 1, 90)].reshape(2, -1).T
    cells = np.hstack([corners, corners + 1])
    reaches = shapely.box(*(cells + margin).T)
    cell_numbers, part_numbers = shapely.STRtree(parts).query(reaches, "intersects")
    if len(touched := np.unique(cell_numbers)) > _MAX_CELLS:
        cause = f"it is past the limit of {_MAX_CELLS} cells of one degree"
        raise InputError("the ground to cover", cause, "Narrow it with --area or --bbox")
    boxes = []
    for number in touched:
        inside = shapely.intersection(parts[part_numbers[cell_numbers == number]], reaches[number])
        tenths, cell = np.round((shapely.total_bounds(inside) + margin) * 10, 6), cells[number] * 10
        box = np.hstack([np.maximum(np.floor(tenths[:2]), cell[:2]), np.minimum(np.ceil(tenths[2:]), cell[2:])])
        if (box[:2] < box[2:]).all():
            box[::2] -= (cell[0] + 1800) // 3600 * 3600
            boxes.append(Box(*box.astype(int).tolist()))
    return joined(boxes)


def joined(boxes: Iterable[Box]) -> dict[str, Box]:
    """One box for each cell, which holds all those in it."""
    by_cell: dict[str, Box] = {}
    for box in boxes:
        by_cell[box.cell] = box.joined(by_cell.get(box.cell))
    return by_cell


@dataclass(frozen=True)
class Server:
    """A data set at its publisher's address, or at a mirror's."""

    dataset: Dataset
    url: str

    def download(self, boxes: Iterable[Box], index: Index, scratch: Path, progress: Callable[[float], None]) -> bool:
        """Fetch the boxes that the folder lacks, noting each in the index. False if there is no tile for any."""
        name = self.dataset.name
        tiles, absent = index.tiles.setdefault(name, {}), {}
        lacking = [box for box in boxes if not index.has(name, box)]
        for number, wanted in enumerate(lacking):
            box = wanted.joined(tiles[wanted.cell].box if wanted.cell in tiles else None)
            if (source := self._open(box)) is None:
                absent[box.cell] = Tile(box, None)
                continue
            with source:
                for done in self._copy(source, box, scratch / "tile.tif"):
                    progress((number + done) / len(lacking))
            (path := index.path(name, box.cell)).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "tile.tif").replace(path)
            tiles[box.cell] = Tile(box, path.stat().st_size)
            index.write()
        # A wrong address has no tiles either, and must not be remembered as open sea.
        if not any(tile.size for cell, tile in tiles.items() if cell not in absent):
            return False
        if lost := [cell for cell in absent if cell in tiles and tiles[cell].size]:
            raise InputError(remote.display(self.url), f"it no longer has the tile for {lost[0]}", "Check the address")
        tiles |= absent
        return True

    def _open(self, box: Box) -> DatasetReader | None:
        """None where the publisher has no tile, as over the sea."""
        path = self.dataset.tile(box.west // 10, box.south // 10)
        source = self._unless_absent(open_raster, path)
        if source is None and Path(path).stem in self._listed:
            cause = f"it lacks {path}, though its {self.dataset.listing} names that tile"
            raise InputError(remote.display(self.url), cause, "Add the tile to the mirror, or try again later")
        return source

    @cached_property
    def _listed(self) -> set[str]:
        listing = self.dataset.listing and self._unless_absent(remote.fetch, self.dataset.listing)
        return set(listing.decode(errors="replace").split()) if listing else set()

    def _unless_absent[T](self, read: Callable[[str], T], path: str) -> T | None:
        # A mirror's token goes after the path.
        base, mark, query = remote.reveal(self.url).partition("?")
        try:
            return read(remote.admit(f"{base.rstrip('/')}/{path}{mark}{query}"))
        except InputError as error:
            if "(HTTP 404)" in str(error):
                return None
            raise

    def _copy(self, source: DatasetReader, box: Box, path: Path) -> Iterable[float]:
        """Write the box's pixels a strip at a time, and yield the share that is done."""
        whole, dataset = grid_of(source), self.dataset
        # The DEM's pixels are centred on whole degrees. Rounding down at both ends lets its tiles abut.
        corners = ~whole.transform @ (np.array([box.west, box.east]) / 10, np.array([box.north, box.south]) / 10)
        (left, right), (top, bottom) = np.floor(np.round(corners, 3)).astype(int).tolist()
        if whole.crs != "EPSG:4326" or not (-1 <= left < right <= whole.width and -1 <= top < bottom <= whole.height):
            cause = f"it does not hold {box.cell} in degrees, as its name says"
            raise InputError(remote.display(source.name), cause, "Give a mirror of the publisher's own files")
        window = Window(left, top, right - left, bottom - top).intersection(whole.window)
        grid = whole.crop(window)
        profile = {"crs": grid.crs, "transform": grid.transform, "dtype": dataset.dtype, "nodata": dataset.nodata}
        layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "compress": "deflate"}
        predictor = 3 if dataset.dtype == "float32" else 1
        with rasterio.open(path, "w", "GTiff", *grid.shape[::-1], 1, predictor=predictor, **profile, **layout) as out:
            out.update_tags(TIFFTAG_COPYRIGHT=dataset.credit, FLOODVIT_CONTEXT_VERSION=FORMAT_VERSION)
            for chunk in chunks(window, _BLOCK):
                values, row = read_stored(source, [1], chunk)[0], chunk.row_off - window.row_off
                np.copyto(values, dataset.nodata, where=np.isnan(values))
                out.write(values.astype(dataset.dtype), 1, window=Window(0, row, grid.width, chunk.height))
                yield (row + chunk.height) / grid.height
        with path.open("r+b") as written:
            os.fsync(written.fileno())
