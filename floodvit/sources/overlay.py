"""Raster layers that go with a scene, such as normal water, heights or population, in any CRS and at any scale."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.io import DatasetReader
from rasterio.warp import reproject
from rasterio.windows import Window, intersect

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.sources.files import RASTER_SUFFIXES, require_file
from floodvit.sources.raster import grid_of, open_raster, read_stored, require_placed

LAYER_SUFFIXES = (*RASTER_SUFFIXES, ".vrt")
_CHUNK_PIXELS = 4_000_000
_FOOT_M = 0.3048


@dataclass(frozen=True)
class RasterFile:
    """The header of a local, georeferenced raster of one band."""

    path: Path
    grid: Grid
    dtype: str
    nodata: float | None
    description: str  #: the band's name, or nothing
    tags: dict[str, str]

    @classmethod
    def open(cls, path: Path) -> RasterFile:
        with open_overlay(path) as dataset:
            band = dataset.dtypes[0], dataset.nodata, dataset.descriptions[0] or ""
            return cls(path, grid_of(dataset), *band, dataset.tags())

    def read(self, window: Window, shape: tuple[int, int] | None = None, masked: float = np.nan) -> np.ndarray:
        """Float32 values after the band's scale and offset, with feet as metres, and ``masked`` for no data."""
        with open_raster(str(self.path.absolute())) as dataset:
            (values,) = read_stored(dataset, [1], window, shape)
            scale, offset = dataset.scales[0], dataset.offsets[0]
            if (dataset.units[0] or "").lower().endswith(("ft", "foot", "feet")):
                scale, offset = scale * _FOOT_M, offset * _FOOT_M
        if (scale, offset) != (1, 0):
            values = values * np.float32(scale) + np.float32(offset)
        if not np.isnan(masked):
            np.copyto(values, masked, where=np.isnan(values))
        return values


@dataclass(frozen=True)
class RasterLayer:
    """One file, or tiles that are read as one raster. Where tiles overlap, the first with data prevails."""

    files: tuple[RasterFile, ...]

    @classmethod
    def open(cls, paths: Sequence[str | Path], near: Grid) -> RasterLayer:
        """The files, and the rasters in any folder among them. One at least must lie under the grid ``near``."""
        files = open_tiles(paths)
        if not (systems := [file.grid.crs for file in files if window_under(file.grid, near)]):
            raise near.no_overlap(", ".join(map(str, paths)))
        # Far tiles stay, so that the grid is the same for every scene, unless they have no place on it.
        return cls(tuple(file for file in files if file.grid.crs in systems))

    @property
    def name(self) -> str:
        first, *others = (file.path.name for file in self.files)
        if len(others) > 1:
            return f"{first} to {others[-1]} ({len(self.files)} tiles)"
        return f"{first} and {others[0]}" if others else first

    @property
    def credits(self) -> list[str]:
        """The notices of copyright in the files' tags."""
        notices = (file.tags.get("copyright") or file.tags.get("TIFFTAG_COPYRIGHT") for file in self.files)
        return list(dict.fromkeys(filter(None, notices)))

    @cached_property
    def grid(self) -> Grid:
        """The pixels of the finest file, carried on as far as any file goes."""
        finest = min((file.grid for file in self.files), key=lambda grid: round(np.prod(grid.pixel_m) ** 0.5))
        return finest.extended_to([file.grid for file in self.files])

    def read(self, window: Window, shape: tuple[int, int] | None = None, masked: float = np.nan) -> np.ndarray:
        """A window of `grid`, as `RasterFile.read` gives it, with NaN between the tiles.

        ``shape`` is the (rows, columns) to sample it at, where that is not the window's own.
        """
        if len(self.files) == 1:
            return self.files[0].read(window, shape, masked)
        target = self.grid.crop(window).resized(shape or (window.height, window.width))
        values, covered = np.full(target.shape, np.nan, np.float32), np.zeros(target.shape, bool)
        for file in self.files:
            if part := window_under(target, file.grid):
                # Infinity tells the file's own gaps from the ground beyond it.
                tile, here = np.full((part.height, part.width), np.nan, np.float32), part.toslices()
                reproject_to_match(partial(file.read, masked=np.inf), file.grid, target.crop(part), tile)
                np.copyto(values[here], tile, where=np.isnan(values[here]) & np.isfinite(tile))
                covered[here] |= ~np.isnan(tile)
        np.copyto(values, masked, where=covered & np.isnan(values))
        return values


def open_tiles(paths: Sequence[str | Path]) -> list[RasterFile]:
    """The files, and the rasters in any folder among them."""
    return [RasterFile.open(tile) for path in dict.fromkeys(map(Path, paths)) for tile in _tiles_in(path)]


def _tiles_in(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return [path]
    if tiles := sorted(tile for tile in path.glob("[!.]*") if tile.suffix.lower() in RASTER_SUFFIXES):
        return tiles
    raise InputError(path, "the folder holds no raster", "Give a GeoTIFF, or a folder of its tiles")


def open_overlay(path: Path) -> DatasetReader:
    """Open a local, georeferenced raster of one band."""
    require_file(path)
    dataset = open_raster(str(path.absolute()))
    try:
        require_placed(dataset)
        if not (dataset.crs.is_geographic or dataset.crs.is_projected):
            raise InputError(path, "its CRS is no place on Earth", "Assign it the right CRS with gdal_edit -a_srs")
        if sum(colour.name != "alpha" for colour in dataset.colorinterp) > 1:
            raise InputError(path, f"it has {dataset.count} bands, not one", "Take one out with gdal_translate -b")
    except InputError:
        dataset.close()
        raise
    return dataset


def window_under(source: Grid, target: Grid) -> Window | None:
    """The part of ``source`` that holds ``target``'s ground, if it has any."""
    if offset := source.offset_of(target):
        return offset.intersection(source.window) if intersect(offset, source.window) else None
    edge = np.array(source.position(*shapely.get_coordinates(target.footprint).T))
    if not np.isfinite(edge).all() or not shapely.Polygon(edge.T).intersects(shapely.box(0, 0, *source.shape[::-1])):
        return None
    left, top = np.maximum(np.floor(edge.min(axis=1)) - 1, 0).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(edge.max(axis=1)) + 1, [source.width, source.height]).astype(int).tolist()
    return Window(left, top, right - left, bottom - top)


def chunks(window: Window, step: int = 1, pixels: int | None = None) -> Iterator[Window]:
    """The window as strips of a size that can be held, each a multiple of ``step`` rows."""
    rows, bottom = max(1, (pixels or _CHUNK_PIXELS) // window.width // step) * step, window.row_off + window.height
    for top in range(window.row_off, bottom, rows):
        yield Window(window.col_off, top, window.width, min(rows, bottom - top))


def reproject_to_match(
    read: Callable[[Window], np.ndarray], source: Grid, target: Grid, out: np.ndarray, **warping: Any
) -> None:
    """Give each pixel of ``out`` the value of the source pixel under its centre. Others keep theirs.

    ``read`` gives a window of ``source``. ``warping`` is for `rasterio.warp.reproject`, where the pixels differ.
    """
    if offset := source.offset_of(target):
        if intersect(offset, source.window):
            part = offset.intersection(source.window)
            top, left = part.row_off - offset.row_off, part.col_off - offset.col_off
            out[..., top : top + part.height, left : left + part.width] = read(part)
    elif window := window_under(source, target):
        reproject(
            read(window),
            out,
            src_transform=source.crop(window).transform,
            src_crs=source.crs,
            dst_transform=target.transform,
            dst_crs=target.crs,
            init_dest_nodata=False,
            **warping,
        )


def burn(shapes: shapely.STRtree, values: np.ndarray, top: int, out: np.ndarray) -> np.ndarray:
    """Paint placed polygons, in order and each with its value, on rows that start at ``top``."""
    near = np.sort(shapes.query(shapely.box(0, top, out.shape[1], top + len(out))))
    if len(near := near[shapely.area(shapes.geometries[near]) > 0]):
        painted = zip(shapes.geometries[near], values[near].astype(int).tolist(), strict=True)
        rasterize(painted, out=out, transform=Affine.translation(0, top))
    return out
