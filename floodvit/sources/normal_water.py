"""Read what a layer of normal water says of the ground: a mask, a JRC Global Surface Water layer, or polygons."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.classes import NODATA, WET, FloodClass
from floodvit.errors import InputError, NoOverlapError
from floodvit.grid import Grid
from floodvit.sources.overlay import (
    LAYER_SUFFIXES,
    RasterFile,
    RasterLayer,
    burn,
    chunks,
    open_tiles,
    window_under,
)
from floodvit.sources.resample import resample
from floodvit.sources.vectors import Kind, all_shapes, all_warnings, read_layers, require_near
from floodvit.sources.verdicts import classes_of
from floodvit.sources.water_extent import covered_ground
from floodvit.sources.water_kinds import (
    JRC_NAME,
    JRC_NO_DATA,
    KINDS,
    has_misleading_name,
    kind_of,
    kind_of_ones,
    named_kinds,
)

#: Where a raster has only 0 and 1 under the map, a square of this many pixels a side is looked at for other values.
_SURROUNDINGS = 2048
#: Codes beyond a byte: the file's own no data, and ground that no file covers.
_MASKED, _BEYOND = 256, 257
#: What programs write for no data, often without tagging it.
_FILL = (-1, -128, -9999, -32768)
#: A raster that keeps its dry ground is mostly zeros. With a smaller share of them, the dry ground was masked out.
_FEW_ZEROS, _FEW_ZEROS_BESIDE_255 = 0.25, 0.02


class WaterRegime(IntEnum):
    """What a reference says of the ground. Where two references differ, the higher value holds."""

    UNKNOWN = 0
    DRY = 1
    WET_AT_SOME_TIME = 2
    WET_BEFORE = 3  #: in one earlier pass
    SEASONAL = 4
    PERMANENT = 5


@dataclass(frozen=True)
class Reference:
    facts: dict[str, str | None]  #: its name and kind, for the summary
    read: Callable[[int, int], np.ndarray]  #: its own codes, for (first row, number of rows) of the map
    regimes: np.ndarray  #: the `WaterRegime` of each code
    occurrence: np.ndarray | None = None  #: the percent of the time that each code's ground is wet, if it tells
    warnings: tuple[str, ...] = ()
    credits: Sequence[str] = ()
    beyond: str | None = None  #: the warning for a map with unsorted water, if the layer's polygons leave gaps

    def is_permanent(self, codes: np.ndarray) -> np.ndarray:
        # Those codes are one range, and comparing is far quicker than looking each up.
        permanent = np.flatnonzero(self.regimes == WaterRegime.PERMANENT).tolist()
        return (codes >= permanent[0]) & (codes <= permanent[-1]) if permanent else np.zeros(codes.shape, bool)


@dataclass(frozen=True)
class Reading:
    """How to read a raster. conf/reference/default.yaml explains each."""

    kind: str
    permanent_pct: float
    seasonal_pct: float


def open_references(paths: Sequence[str], reading: Reading, grid: Grid) -> list[Reference]:
    """A reference for each product among the files. All of them that the map needs is checked here."""
    rasters = [path for path in paths if os.path.isdir(path) or Path(path).suffix.lower() in LAYER_SUFFIXES]  # noqa: PTH112
    layers: list[RasterLayer | str] = [*_products(open_tiles(rasters)), *(p for p in paths if p not in rasters)]
    references = []
    for layer in layers:
        try:
            references.append(_polygons(layer, grid) if isinstance(layer, str) else _raster(layer, reading, grid))
        except NoOverlapError:
            # A state's tiles are not all under every scene.
            if not references and layer is layers[-1]:
                raise
    return references


def _products(files: list[RasterFile]) -> list[RasterLayer]:
    """Tiles of one product have one kind of name, and do not lie over one another."""
    products: list[list[RasterFile]] = []
    for file in files:

        def is_beside(other: RasterFile, file: RasterFile = file) -> bool:
            one, two = file.grid.footprint, other.grid.footprint
            alike = named_kinds(file) == named_kinds(other) and file.grid.crs == other.grid.crs
            return alike and (one & two).area < min(one.area, two.area) / 2

        tiles = next((tiles for tiles in products if all(map(is_beside, tiles))), None)
        products.append([file]) if tiles is None else tiles.append(file)
    return [RasterLayer(tuple(tiles)) for tiles in products]


def _polygons(file: str, grid: Grid) -> Reference:
    layers = read_layers(file, Kind.POLYGON, takes_column=True)
    name = Path(file).name
    require_near(layers, grid)
    classes, drawn = np.concatenate([classes_of(layer) for layer in layers]), all_shapes(layers)
    marked = drawn[~np.isin(classes, (*WET, FloodClass.DRY))], drawn[np.isin(classes, WET)]
    cover, unseen, water = (
        (parts := shapely.get_parts(grid.to_pixels(some)))[shapely.area(parts) > 0]
        for some in (np.array([covered_ground(drawn, FloodClass.DRY in classes)]), *marked)
    )
    scene = shapely.box(0, 0, grid.width, grid.height)
    is_whole = bool(shapely.covers(cover, scene).any())
    cover = cover[:0] if is_whole else cover
    regimes = np.array([WaterRegime.UNKNOWN, WaterRegime.DRY, WaterRegime.PERMANENT], np.uint8)
    # Each kind is painted over the one before.
    tree, codes = shapely.STRtree([*cover, *unseen, *water]), np.repeat([1, 0, 2], [*map(len, (cover, unseen, water))])

    def read(top: int, rows: int) -> np.ndarray:
        return burn(tree, codes, top, np.full((rows, grid.width), is_whole, np.uint8))

    warnings, inside = all_warnings(layers), codes[tree.query(scene, "intersects")].tolist()
    if 2 not in inside and (is_whole or 1 in inside):
        where = " on the ground that it saw" if 0 in inside else "" if is_whole else " near its polygons"
        warnings = (f"{name} has no water inside the scene, so it calls all water{where} flood.", *warnings)
    beyond = (
        f"The polygons of {name} cover only part of the scene, if any. Water beyond them is not told from flood. "
        "Give a wider layer, or add a polygon marked dry over all the ground that this one was drawn for."
    )
    hidden = f"{name} marks some ground as cloud, or as neither water nor dry. Water there is not told from flood."
    gaps = " ".join([hidden] * (0 in inside) + [beyond] * (not is_whole))
    facts: dict[str, str | None] = {"name": name, "kind": "polygons"}
    return Reference(facts, read, regimes, warnings=warnings, beyond=gaps or None)


def _raster(layer: RasterLayer, reading: Reading, grid: Grid) -> Reference:
    subject = layer.files[0].path if len(layer.files) == 1 else layer.name
    if (window := window_under(layer.grid, grid)) is None:
        raise grid.no_overlap(subject)
    under_map = counts = _count_codes(layer, window)
    if not counts[:JRC_NO_DATA].any() and not (counts[JRC_NO_DATA] and reading.kind == "mask"):
        # Whether no data means dry ground can only be told from where the file has some.
        counts = _count_codes(layer, layer.grid.window)
    dry_codes = list(_codes_for_dry(counts, layer.files[0].nodata))
    present = sorted(
        {0 if code in dry_codes else code for code in np.flatnonzero(counts).tolist()} - {_MASKED, _BEYOND}
    )
    if not counts[:_MASKED].any():
        raise grid.no_overlap(subject)
    kind, warnings = reading.kind, list[str]()
    if kind == "auto" and counts[1] and not counts[2:JRC_NO_DATA].any():
        around = _count_codes(layer, _surroundings(window, layer.grid)) if counts is under_map else counts
        kind = kind_of_ones(subject, layer.files[0], around)
        if kind == "mask" and has_misleading_name(layer.files[0]):
            warnings.append(
                f"{layer.name} has only 0 and 1, so it is read as a mask, though its band is named occurrence. "
                "If its values are percentages, set reference.kind=occurrence."
            )
    elif kind == "auto":
        kind = kind_of(subject, layer.files[0], present)

    percent = np.linspace(0, 100, KINDS[kind] + 1)
    regimes, occurrence = np.full(_BEYOND + 1, WaterRegime.UNKNOWN, np.uint8), np.full(_BEYOND + 1, NODATA, np.uint8)
    wet = np.where(percent >= reading.permanent_pct, WaterRegime.PERMANENT, WaterRegime.SEASONAL)
    regimes[: len(percent)] = np.where(percent >= reading.seasonal_pct, wet, WaterRegime.DRY)
    occurrence[: len(percent)] = percent.round()
    if kind == "extent":
        regimes[1] = WaterRegime.WET_AT_SOME_TIME
    if kind == "mask" and 1 not in present:
        regimes[[1, 255]] = WaterRegime.UNKNOWN, WaterRegime.PERMANENT
    regimes[dry_codes], occurrence[dry_codes] = WaterRegime.DRY, 0
    if unknown := [value for value in present if regimes[value] == WaterRegime.UNKNOWN and value != JRC_NO_DATA]:
        cause = f"a {kind} raster cannot have the value {unknown[-1]}"
        raise InputError(subject, cause, "Check it, or set reference.kind")
    if not regimes[np.flatnonzero(under_map)].any():
        raise grid.no_overlap(subject)

    def read(top: int, rows: int) -> np.ndarray:
        return resample(lambda window: _read_codes(layer, window), layer.grid, grid.rows(top, rows), np.uint16(_BEYOND))

    if dry_codes:
        warnings.append(
            f"{layer.name} has no data, not 0, where there is no water. That is taken as usually dry ground."
        )
    facts: dict[str, str | None] = {"name": layer.name, "kind": kind}
    credits = layer.credits or ["Source: EC JRC/Google"] * bool(re.search(JRC_NAME, layer.name, re.I))
    return Reference(facts, read, regimes, occurrence if KINDS[kind] > 1 else None, tuple(warnings), credits)


def _read_codes(layer: RasterLayer, window: Window) -> np.ndarray:
    """Values from 0 to 255, `_MASKED` and `_BEYOND`, as uint16."""
    values, dtypes = layer.read(window, masked=_FILL[0]), {file.dtype for file in layer.files}
    masked = values == _FILL[0] if dtypes == {"uint8"} else np.isin(values, _FILL) | (values < -1e30)
    np.copyto(values, 0, where=masked)
    if dtypes != {"uint8"} and ((values < 0) | (values > 255)).any():
        cause = f"it has values from {np.nanmin(values):g} to {np.nanmax(values):g}, so it is not a map of water"
        raise InputError(layer.name, cause, "Give a mask or a JRC layer, with its no-data value tagged")
    np.copyto(values, _MASKED, where=masked)
    np.copyto(values, _BEYOND, where=np.isnan(values))
    codes = values.astype(np.uint16)
    if dtypes != {"uint8"} and (codes != values).any():
        raise InputError(
            layer.name, "it has fractions, so what they mean is unclear", "Give a mask, or whole percentages"
        )
    return codes


def _count_codes(layer: RasterLayer, window: Window) -> np.ndarray:
    """How many pixels have each code."""
    counts = np.zeros(_BEYOND + 1)
    for chunk in chunks(window):
        codes = _read_codes(layer, chunk).ravel()
        starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
        counts += np.bincount(codes[starts], np.diff(starts, append=len(codes)), len(counts))
    return counts


def _surroundings(window: Window, grid: Grid) -> Window:
    """The window, grown on each side that is shorter than `_SURROUNDINGS`, as far as the grid goes."""
    across, down = (max(0, _SURROUNDINGS - side) // 2 for side in (window.width, window.height))
    grown = Window(window.col_off - across, window.row_off - down, window.width + 2 * across, window.height + 2 * down)
    return grown.intersection(grid.window)


def _codes_for_dry(counts: np.ndarray, nodata: float | None) -> Iterator[int]:
    """The kinds of no data that stand for dry ground, as in an export from Earth Engine, which masks it."""
    zeros = counts[0] / counts[:JRC_NO_DATA].sum() if counts[:JRC_NO_DATA].any() else 1
    if counts[_MASKED] and (nodata == 0 or zeros < (_FEW_ZEROS_BESIDE_255 if nodata == JRC_NO_DATA else _FEW_ZEROS)):
        yield _MASKED
    elif counts[JRC_NO_DATA] and zeros < _FEW_ZEROS_BESIDE_255:
        yield JRC_NO_DATA
