"""Narrow a scene to the part that the user asked for."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.errors import InputError, NoOverlapError
from floodvit.grid import Grid
from floodvit.sources.admin import find_unit, read_boundaries
from floodvit.sources.config import IngestConfig
from floodvit.sources.overlay import window_under
from floodvit.sources.scene import Scene
from floodvit.sources.source import Source
from floodvit.sources.vector_files import SUFFIXES
from floodvit.sources.vectors import Kind, all_shapes, read_layers, split_choice

_MARGIN = 64


class Area(NamedTuple):
    """A part of a grid."""

    window: Window
    outline: shapely.Geometry | None  #: in the whole grid's pixels; the ground beyond it is left out


def read_area(config: IngestConfig) -> np.ndarray | None:
    """The WGS 84 polygons of the box, the file or the admin unit that the user asked for, if any."""
    if config.bbox:
        # West beyond east crosses the antimeridian.
        west, south, east, north = config.bbox
        return np.array([shapely.box(west, south, west + (east - west) % 360, north).segmentize(0.01)])
    if name := unit_name(config):
        return np.array([find_unit(name, read_boundaries(config.districts)).shape])
    return all_shapes(read_layers(config.area, Kind.POLYGON, attributes=False)) if config.area else None


def is_unit_name(area: str) -> bool:
    """Whether an area is the name of an admin unit: no file has that name, and it does not look like a file's."""
    looks_like_file = any(Path(part).suffix.lower() in SUFFIXES for part in area.split(":"))
    return not (looks_like_file or os.path.isfile(split_choice(area)[0]))  # noqa: PTH113


def unit_name(config: IngestConfig) -> str | None:
    """The admin unit that the user asked for, if any."""
    if not (config.area and is_unit_name(config.area)):
        return None
    if not config.districts:
        raise InputError(config.area, "no such file", "Check the path. To name a unit, give --districts as well")
    return config.area


def find_area(shapes: np.ndarray | None, config: IngestConfig, grid: Grid, name: str) -> Area:
    """The smallest window that holds the ``shapes`` of `read_area`, on the grid of the input called ``name``."""
    if shapes is None:
        return Area(grid.window, None)
    outline = shapely.union_all(shapely.make_valid(grid.to_pixels(shapes), method="structure", keep_collapsed=False))
    (inside,) = grid.clip(np.array([outline]))
    if not inside.area:
        cause = f"the area does not overlap {name}, which is {grid.whereabouts}"
        remedy = "Give a scene of that unit" if unit_name(config) else "Check the area, with longitude first"
        raise NoOverlapError(config.area or "--bbox", cause, remedy)
    left, top = np.floor(inside.bounds[:2]).astype(int).tolist()
    right, bottom = np.ceil(inside.bounds[2:]).astype(int).tolist()
    return Area(Window(left, top, right - left, bottom - top), outline if config.area else None)


def crop_to_area(scene: Scene, shapes: np.ndarray | None, config: IngestConfig) -> Scene:
    if shapes is None:
        return scene
    area = find_area(shapes, config, scene.native, scene.name)
    note = f"Only the area of {Path(config.area or '--bbox').name} is mapped."
    return replace(scene, area=area.window, outline=area.outline, notes=(*scene.notes, note))


def crop_around(scene: Scene, other: Source) -> Scene:
    """The part of ``scene`` that lies round ``other``, with a margin for the network's context."""
    whole = scene.native_window
    near = window_under(scene.native.crop(whole), other.grid)
    if near is None:
        raise NoOverlapError(scene.source, f"it does not overlap {other.name}", "Give a scene of the same ground")
    rows, columns = (_MARGIN * factor for factor in scene.factors)
    left, top = whole.col_off + near.col_off - columns, whole.row_off + near.row_off - rows
    return replace(scene, area=Window(left, top, near.width + 2 * columns, near.height + 2 * rows).intersection(whole))
