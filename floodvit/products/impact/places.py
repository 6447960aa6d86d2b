"""Named villages, facilities and launch points, each judged at one pixel of a scene."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import shapely

from floodvit.errors import InputError, NoOverlapError, listed
from floodvit.floodmap.zonal import pixels_at
from floodvit.grid import Grid
from floodvit.sources.admin import true_hectares
from floodvit.sources.names import names_of
from floodvit.sources.osm import read_places
from floodvit.sources.vectors import NEAR_DEGREES, Kind, Layer, read_layers, read_near

#: A building or a campus can be judged at one point. A village's whole land cannot.
_MAX_OUTLINE_HA = 20
#: No state is this wide.
_FAR_DEGREES = 10
#: A place is alone when its neighbours are this far off, and this many times farther than most places' are.
_ALONE_DEGREES, _ALONE_TIMES = 0.5, 10


@dataclass(frozen=True)
class Places:
    """Those on a scene's grid, and those with no usable position. Each array and list has an entry for every one."""

    names: list[str]
    layers: list[str]  #: the name of the layer that each came from
    features: np.ndarray  #: each one's number in its whole layer, from 1, which is the same on every scene
    points: np.ndarray  #: in WGS 84, or None
    pixels: np.ndarray  #: the number of each one's pixel, or -1
    warnings: tuple[str, ...]
    elsewhere: int  #: how many others lie beyond the grid or the area


def open_places(files: list[str], grid: Grid, area: shapely.Geometry | None = None) -> Places:
    """Those inside the WGS 84 outline ``area``, if there is one. Raises `NoOverlapError` if every file is far away."""
    return _place(*read_near(files, read_places, grid), grid, area)


def open_launches(files: list[str], grid: Grid) -> Places:
    """Files that are far away give no launch point, and a warning."""
    try:
        found = read_near(files, lambda file: read_layers(file, Kind.POINT, Kind.POLYGON, takes_column=True), grid)
    except NoOverlapError as error:
        found = [], [error.as_warning()]
    return _place(*found, grid)


def _place(layers: list[Layer], warnings: list[str], grid: Grid, area: shapely.Geometry | None = None) -> Places:
    names, titles, shapes = list[str](), list[str](), [np.zeros(0, object)]
    for layer in layers:
        own, points = names_of(layer)[1], _points(layer)
        faults = dict(enumerate(layer.faults))
        for index in np.flatnonzero(_mistyped(points, grid)).tolist():
            faults[index] = f"longitude {points[index].x:g}, latitude {points[index].y:g} is far from the rest"
            points[index] = None
        if lost := np.flatnonzero(shapely.is_missing(points)).tolist():
            lost.sort(key=lambda index: not faults.get(index))
            shown = listed([f"{own[index]} ({faults[index]})" if faults.get(index) else own[index] for index in lost])
            have, their = ("has", "its") if len(lost) == 1 else ("have", "their")
            cause = f"{len(lost)} of the places in {layer.path.name} {have} no position that can be used"
            warnings.append(f"{cause}, so {their} state is unknown: {shown}.")
        names, titles = names + own, titles + [layer.name] * len(own)
        shapes.append(points)
    points = np.concatenate(shapes)
    placed = grid.to_pixels(points)
    if area is not None:
        shapely.prepare(area)
        placed[~shapely.intersects(area, points)] = None
    columns, rows = shapely.get_x(placed), shapely.get_y(placed)
    pixels = pixels_at(columns, rows, grid)
    kept = np.flatnonzero((pixels >= 0) | shapely.is_missing(points))
    # Layers of one name are numbered as one, so that no two places share a layer and a number.
    counters = {title: count(1) for title in titles}
    features = np.array([next(counters[title]) for title in titles], int)
    names, titles, elsewhere = [names[i] for i in kept], [titles[i] for i in kept], len(points) - len(kept)
    return Places(names, titles, features[kept], points[kept], pixels[kept], (*warnings,), elsewhere)


def _points(layer: Layer) -> np.ndarray:
    if (true_hectares(layer.shapes) > _MAX_OUTLINE_HA).any():
        cause = f"{layer.name} has outlines of over {_MAX_OUTLINE_HA} ha, which one point cannot stand for"
        raise InputError(layer.path, cause, "Give it with --districts")
    return shapely.point_on_surface(layer.shapes)


def _mistyped(points: np.ndarray, grid: Grid) -> np.ndarray:
    """Which of a layer's points are off the scene by a slip of the keyboard, and not because the layer is large.

    Swapped coordinates, a lost sign and a misplaced decimal point put a place in another part of the world. One wrong
    digit leaves it alone, due north, south, east or west of the scene.
    """
    west, south, east, north = grid.footprint.bounds
    lonlat = np.column_stack([shapely.get_x(points), shapely.get_y(points)]) - [(west + east) / 2, (south + north) / 2]
    lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
    beyond = np.maximum(np.abs(lonlat) - [(east - west) / 2, (north - south) / 2], 0)
    distance = beyond.max(axis=1)
    mistyped = distance > max(_FAR_DEGREES, 8 * np.nanquantile(distance, 0.25, method="lower"))
    in_line = (distance > _ALONE_DEGREES) & (beyond.min(axis=1) < NEAR_DEGREES) & ~mistyped
    others = np.isfinite(distance) & ~mistyped
    if in_line.any() and others.sum() > 2:
        from scipy.spatial import KDTree

        # A few places may share one slip, so it is not the very nearest neighbour that counts.
        gaps = KDTree(lonlat[others]).query(lonlat[others], [1 + min(3, others.sum() // 3)])[0][:, 0]
        mistyped[others] = in_line[others] & (gaps > max(_ALONE_DEGREES, _ALONE_TIMES * np.median(gaps)))
    return mistyped
