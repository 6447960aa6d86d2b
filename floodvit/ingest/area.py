"""Narrow a scene to the part that the user asked for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.ingest.scene import Scene

_VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".kml", ".kmz", ".fgb")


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
    if not path.is_file() or path.suffix.lower() not in _VECTOR_SUFFIXES:
        raise InputError(path, "not an area file" if path.exists() else "no such file", remedy)
    try:
        layers = [
            geopandas.read_file(path, layer=name, columns=[]) for name in geopandas.list_layers(path).dropna()["name"]
        ]
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException) as error:
        raise InputError(path, "the area file cannot be read", remedy) from error
    if any(layer.crs is None for layer in layers):
        raise InputError(path, "the area has no coordinate reference system", "Keep a shapefile's .prj with it")
    shapes = [
        shape
        for layer in layers
        for shape in layer.geometry.dropna().force_2d().to_crs("EPSG:4326")
        if shape.area or shape.geom_type.endswith("Polygon")
    ]
    area = shapely.union_all(shapely.make_valid(shapes, method="structure", keep_collapsed=False))
    if area.is_empty:
        raise InputError(path, "the file holds no polygon", remedy)
    return area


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
