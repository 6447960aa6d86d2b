"""Someone else's flood map as a source: a raster of codes, a classes.tif of floodvit's, or polygons of water."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from floodvit.classes import FloodClass
from floodvit.errors import InputError, require
from floodvit.fields import numbers, option
from floodvit.grid import Grid, utm_crs
from floodvit.sources.area import find_area, read_area
from floodvit.sources.config import IngestConfig
from floodvit.sources.export_tiles import export_of
from floodvit.sources.files import identity_of, stamp
from floodvit.sources.overlay import LAYER_SUFFIXES, RasterLayer, burn, chunks, open_tiles
from floodvit.sources.pixels import beyond_outline
from floodvit.sources.source import MapSource
from floodvit.sources.times import parse_time, time_in_name
from floodvit.sources.vectors import Kind, Layer, all_shapes, all_warnings, read_layers, require_near, split_choice
from floodvit.sources.verdicts import classes_of
from floodvit.strip import Strip

#: Polygons are drawn on pixels of this size, or on larger ones where the map would have more pixels a side than this.
_PIXEL_M, _MAX_SIDE = 10, 30_000
#: Whoever drew a polygon is taken to have seen this far round it.
_MARGIN_M = 1000
_MAX_DEGREES = 15
_MAX_CODES_SHOWN = 12
_UNKNOWN = (-1, -9999)


@dataclass
class MaskConfig:
    """conf/mask/default.yaml explains each key."""

    water: Annotated[list[float], option("--water", "the raster's values for water", "1,2", numbers)]
    dry: Annotated[
        list[float], option("--dry", "its values for dry ground; any other is then not observed", "0", numbers)
    ]
    credit: Annotated[str | None, option("--credit", "who made the map", "NAME")]

    def __post_init__(self) -> None:
        require(not {*self.water} & {*self.dry}, "mask.water and mask.dry", "each value to only one of them")


class _Drawing(NamedTuple):
    grid: Grid
    read: Callable[[Window], np.ndarray]  #: the classes in a window of the grid
    maker: str | None = None
    warnings: tuple[str, ...] = ()
    credits: Sequence[str] = ()  #: of the data that the maker used


@dataclass(frozen=True, kw_only=True)
class Mask(MapSource):
    """It has no probability, and none is invented."""

    read: Callable[[Window], np.ndarray]  #: the classes in a window of `grid`

    def strips(self) -> Iterator[Strip]:
        return (Strip(self.read(window), top=window.row_off) for window in chunks(self.grid.window))


def open_mask(source: str, config: MaskConfig, ingest: IngestConfig) -> Mask:
    """``ingest`` gives the time that the map is of, and any area."""
    return mask_of(source, read_shapes(source, Kind.POLYGON), config, ingest)


def read_shapes(source: str, *kinds: Kind) -> list[Layer]:
    """The layers of a map that is drawn as shapes, of the first of these kinds that it has. A raster has none."""
    path, choice = split_choice(source)
    if path.suffix.lower() not in LAYER_SUFFIXES:
        return read_layers(source, *kinds, takes_column=True, one_kind=True)
    require(not choice, source, "a raster without a layer or a column")
    return []


def mask_of(source: str, layers: list[Layer], config: MaskConfig, ingest: IngestConfig, on: Grid | None = None) -> Mask:
    """The map, given what `read_shapes` found in it. Polygons are drawn ``on`` any grid given."""
    require(not (layers and (config.water or config.dry)), "--water and --dry", "them only with a raster")
    (path, choice), area = split_choice(source), read_area(ingest)
    export = export_of(str(path))
    drawing = _from_polygons(layers, area, on) if layers else _from_raster(export.tiles, config)
    part, outline = find_area(area, ingest, drawing.grid, path.name)

    def read(window: Window) -> np.ndarray:
        window = Window(part.col_off + window.col_off, part.row_off + window.row_off, window.width, window.height)
        classes = drawing.read(window)
        np.copyto(classes, np.uint8(FloodClass.OUTSIDE), where=beyond_outline(outline, window))
        return classes

    grid, maker = drawing.grid.crop(part), config.credit or drawing.maker or path.name
    acquired = parse_time(ingest.acquired) or time_in_name(path.stem)
    stamps = [stamp(str(Path(tile).absolute())) for tile in export.tiles]
    return Mask(
        name=export.name or path.stem,
        source=source,
        grid=grid,
        identity=identity_of(stamps, choice, config.water, config.dry, str(acquired), grid),
        sensor=maker,
        acquired=acquired,
        warnings=drawing.warnings,
        provenance={"credits": [f"Flood map: {maker}", *drawing.credits]},
        read=read,
    )


def _from_raster(tiles: list[str], config: MaskConfig) -> _Drawing:
    layer = RasterLayer(tuple(open_tiles(tiles)))
    file, path = layer.files[0], layer.files[0].path
    if "FLOODVIT_FORMAT_VERSION" in file.tags and file.description == "class" and not (config.water or config.dry):
        read_classes = partial(layer.read, masked=FloodClass.OUTSIDE)
        return _Drawing(
            layer.grid, lambda window: read_classes(window).astype(np.uint8), "floodvit", credits=layer.credits
        )
    maker = file.tags.get("TIFFTAG_ARTIST") or next(iter(layer.credits), None)
    present, has_gaps = _values_in(layer)
    water, dry, warnings = config.water or [1], config.dry or [0], list[str]()
    shown = ", ".join(f"{value:g}" for value in present[:_MAX_CODES_SHOWN]) + "..." * (len(present) > _MAX_CODES_SHOWN)
    # Labels for training have -1 where the ground is unknown.
    others = [value for value in present if value not in (*water, *dry, *_UNKNOWN)]
    if others and not (config.water and config.dry):
        remedy = "Name them, as in --water 1,2 --dry 0. Any other value is then not observed"
        raise InputError(path, f"what its values mean ({shown}) is unclear", remedy)
    no_data = np.nan if file.nodata is None else file.nodata
    named = {
        name: np.isclose(no_data, codes, equal_nan=True).any()
        for name, codes in (("water", config.water), ("dry", config.dry))
    }
    if has_gaps and not config.water and (no_data == 1 or (no_data == 255 and present == [0])):
        cause = f"it shows no water, but its {no_data:g} is tagged as no data"
        raise InputError(path, cause, f"If that is water, give --water {no_data:g}. If there is none, give --water -1")
    if config.water and not ({*config.water} & {*present} or named["water"]):
        warnings.append(f"{path.name} has none of the values given for water. It has {shown}.")
    # Many masks tag their 0 as no data, so that a GIS shows the ground through it.
    if file.nodata == 0 and has_gaps and not config.dry:
        cause = "its 0 is tagged as no data, so it may mean dry ground or ground that was not seen"
        raise InputError(path, cause, "If it is dry, give --dry 0. If it was not seen, give --dry -1")
    if has_gaps and not config.dry and 0 not in present:
        warnings.append(
            f"{path.name} shows no dry ground, so the rest is unknown. If it is dry, give --dry {no_data:g}."
        )
    # A value that the user names means that, whatever its tag says.
    gap = FloodClass.WATER if named["water"] else FloodClass.DRY if named["dry"] else FloodClass.NOT_OBSERVED

    def read(window: Window) -> np.ndarray:
        values = layer.read(window, masked=np.inf)
        classes = np.full(values.shape, FloodClass.NOT_OBSERVED, np.uint8)
        classes[np.isin(values, dry)], classes[np.isin(values, water)] = FloodClass.DRY, FloodClass.WATER
        classes[np.isinf(values)] = gap
        return classes

    return _Drawing(layer.grid, read, maker, tuple(warnings))


def _values_in(layer: RasterLayer) -> tuple[list[float], bool]:
    """Its values, or the first few of very many, and whether it has no data anywhere."""
    present, has_gaps = np.zeros(0, np.float32), False
    for window in chunks(layer.grid.window):
        values = layer.read(window, masked=np.inf).ravel()
        present = np.union1d(present, np.append(values[0], values[1:][values[1:] != values[:-1]]))
        has_gaps, present = has_gaps or bool(np.isinf(present).any()), present[np.isfinite(present)][:256]
    return present.tolist(), has_gaps


def _from_polygons(layers: list[Layer], area: np.ndarray | None, on: Grid | None) -> _Drawing:
    """Polygons do not say which ground was seen. It is the ``area``, the grid given, or else their surroundings."""
    path, shapes = layers[0].path, all_shapes(layers)
    classes = np.concatenate([classes_of(layer) for layer in layers])
    grid = on or _grid_round(shapes if area is None else area, path)
    require_near(layers, grid)
    # A dissolved layer is one feature, whose bounds would take in all the ground between its parts.
    parts, feature = shapely.get_parts(grid.to_pixels(shapes), return_index=True)
    tree, classes = shapely.STRtree(parts), classes[feature]
    # Whoever drew dry ground too has said what they saw.
    says_dry = FloodClass.DRY in classes
    only_round = not says_dry and area is None and on is None
    undrawn = FloodClass.NOT_OBSERVED if says_dry or only_round else FloodClass.DRY

    def read(window: Window) -> np.ndarray:
        rest = np.full((window.height, grid.width), undrawn, np.uint8)
        if only_round:
            _dry_round(tree, _MARGIN_M / min(grid.pixel_m) + 2, window.row_off, rest)
        return np.ascontiguousarray(burn(tree, classes, window.row_off, rest)[:, window.toslices()[1]])

    seen = "All round" if on else f"The ground within {_MARGIN_M / 1000:g} km of the bounds of"
    warning = (
        f"Polygons do not say which ground was seen. {seen} those of {path.name} is taken as seen and dry. "
        "Give the ground that was mapped with --area."
    )
    return _Drawing(grid, read, warnings=all_warnings(layers) + (warning,) * (area is None and not says_dry))


def _dry_round(shapes: shapely.STRtree, margin: float, top: int, out: np.ndarray) -> None:
    """Paint each placed polygon's bounding box, with a ``margin`` of pixels, on rows that start at ``top``."""
    near = shapes.query(shapely.box(0, top - margin, out.shape[1], top + len(out) + margin))
    boxes = shapely.bounds(shapes.geometries[near]) - (0, top, 0, top) + np.array([-1, -1, 1, 1]) * margin
    for left, upper, right, lower in np.maximum(boxes, 0).astype(int).tolist():
        out[upper:lower, left:right] = FloodClass.DRY


def _grid_round(shapes: np.ndarray, path: Path) -> Grid:
    """A UTM grid that holds the shapes, with a margin."""
    west, south, east, north = shapely.total_bounds(shapes)
    if max(east - west, north - south) > _MAX_DEGREES:
        raise InputError(path, f"it is past the limit of {_MAX_DEGREES} degrees a side", "Narrow it with --area")
    metres = Grid(utm_crs((west + east) / 2, (south + north) / 2), Affine.scale(1, -1), 1, 1)
    edge = shapely.get_coordinates(shapely.box(west, south, east, north).segmentize(0.1))
    low, high = np.array(metres.position(*edge.T)).min(axis=1), np.array(metres.position(*edge.T)).max(axis=1)
    side = _PIXEL_M * max(1, math.ceil((high - low).max() / _PIXEL_M / _MAX_SIDE))
    (left, top), (right, bottom) = ((low - _MARGIN_M) // side).astype(int), ((high + _MARGIN_M) // side).astype(int)
    return Grid(
        metres.crs, Affine.scale(side, -side) @ Affine.translation(left, top), int(bottom - top), int(right - left)
    )
