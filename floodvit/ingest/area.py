"""Narrow a scene to the part that the user asked for."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from pyproj.exceptions import ProjError
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.ingest.files import list_zip, named
from floodvit.ingest.scene import Scene


def crop_to_bbox(scene: Scene, bbox: list[float]) -> Scene:
    """The smallest window that holds the box. West beyond east crosses the antimeridian."""
    west, south, east, north = bbox
    box = shapely.box(west, south, west + (east - west) % 360, north)
    return _crop(scene, _to_pixels(box, scene.native), "--bbox")


def crop_to_file(scene: Scene, path: Path) -> Scene:
    """The window round the file's polygons, with everything outside them left out."""
    outline = _to_pixels(_read_polygons(path), scene.native)
    return replace(_crop(scene, outline, str(path)), outline=outline)


def _read_polygons(path: Path) -> shapely.Geometry:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    remedy = "Give polygons as GeoJSON, GeoPackage, KML or a shapefile"
    shapes = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for source in _vector_sources(path, remedy):
                for number in geopandas.list_layers(source).dropna().index.tolist():
                    layer = geopandas.read_file(source, layer=number, columns=[]).geometry.dropna()
                    if layer.crs is None:
                        raise InputError(path, "the area has no CRS", "Keep a shapefile's .prj with it")
                    shapes += list(layer[layer.geom_type.str.contains("Polygon|Collection")].force_2d().to_crs(4326))
            area = shapely.union_all(shapely.make_valid(shapes, method="structure", keep_collapsed=False))
    except (DataSourceError, DataLayerError, ProjError, shapely.errors.GEOSException) as error:
        raise InputError(path, "the area file cannot be read", remedy) from error
    if not area.area:
        raise InputError(path, "the file holds no polygon", remedy)
    return area


def _vector_sources(path: Path, remedy: str) -> list[str | bytes]:
    """What to hand to GDAL: the content where one file is enough, since it reads meaning into paths."""
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise InputError(path, "no such file", remedy)
    if suffix == ".shp":
        return [str(path.absolute())]
    if suffix in (".zip", ".kmz"):
        members = list_zip(path.absolute())
        return [file.path for file in named(members, r".*\.shp")] or [
            file.read_bytes() for file in named(members, r".*\.kml")
        ]
    if suffix not in (".geojson", ".json", ".gpkg", ".kml", ".fgb"):
        raise InputError(path, "not an area file", remedy)
    content = path.read_bytes()
    if re.search(rb'"crs"\s*:\s*\{[^}]*"(href|url)"', content):
        raise InputError(path, "its CRS is a link, which would have to be fetched", "Save it in EPSG:4326")
    return [content]


def _to_pixels(area: shapely.Geometry, grid: Grid) -> shapely.Geometry:
    # Far from the scene its projection means nothing, so the area is first cut to the scene's surroundings.
    edge = shapely.box(0, 0, grid.width, grid.height).segmentize(max(grid.shape) / 16)
    nearby = shapely.transform(edge, grid.lonlat, interleaved=False).envelope.buffer(0.01, join_style="mitre")
    turns = [shapely.transform(area, lambda points, turn=turn: points + np.array([turn, 0])) for turn in (-360, 0, 360)]
    near = shapely.union_all(shapely.intersection(turns, nearby)).buffer(0).segmentize(0.01)
    return shapely.transform(near, grid.position, interleaved=False)


def _crop(scene: Scene, outline: shapely.Geometry, subject: str) -> Scene:
    grid = scene.native
    inside = shapely.clip_by_rect(outline, 0, 0, grid.width, grid.height)
    if not inside.area:
        lon, lat = grid.centre
        cause = f"the area does not overlap {scene.name}, which is around longitude {lon:.2f}, latitude {lat:.2f}"
        raise InputError(subject, cause, "Check the area, with longitude first")
    left, top = np.floor(inside.bounds[:2]).astype(int).tolist()
    right, bottom = np.ceil(inside.bounds[2:]).astype(int).tolist()
    note = f"Only the area of {Path(subject).name} is mapped."
    return replace(scene, area=Window(left, top, right - left, bottom - top), notes=(*scene.notes, note))
