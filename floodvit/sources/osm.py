"""Pick the roads, or the settlements and health facilities, out of an OpenStreetMap extract or any other file.

An extract of a state is hundreds of megabytes, nearly all of it buildings and land use. GDAL filters it as it reads.
`read_extract` gives what is left, which can be saved and given in the extract's place.
"""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import shapely

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.sources.files import require_file
from floodvit.sources.road_classes import CLASS_COLUMNS, DRIVABLE, ROAD_LAYERS, only_roads
from floodvit.sources.vector_files import ogr_settings
from floodvit.sources.vectors import NEAR_DEGREES, Kind, Layer, layer_of, read_layers, refusing, split_choice

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

#: The tags that make a place, with their values.
_SETTLEMENTS = ("city", "town", "village", "hamlet", "suburb", "quarter", "neighbourhood", "isolated_dwelling")
_PLACE_TAGS = {
    "place": _SETTLEMENTS,
    "amenity": ("hospital", "clinic", "doctors", "health_post"),
    "healthcare": ("hospital", "clinic", "centre", "doctor", "health_post"),
}
_PLACE_KINDS = [*(value for values in _PLACE_TAGS.values() for value in values), "national_capital"]
#: The layers of Geofabrik's shapefiles that hold places. Its other areas of places are whole towns and counties.
_GEOFABRIK_PLACES = r"^gis_osm_(places|pois|pois_a)_free"
#: Which tags become columns. A closed way that is not a road becomes a polygon.
_DRIVER_CONFIG = """\
closed_ways_are_polygons=amenity,healthcare,place,building,landuse
[points]
attributes=name,name:en,place,amenity,healthcare
other_tags=no
[lines]
attributes=highway
other_tags=no
[multipolygons]
attributes=name,name:en,place,amenity,healthcare
other_tags=no
[multilinestrings]
other_tags=no
[other_relations]
other_tags=no
"""
_SIGNATURE = rb"\x00\x00..\n\tOSMHeader|\W*(<\?.*?\?>\s*)?<osm[\s>]"


def is_extract(source: str | Path) -> bool:
    return split_choice(source)[0].suffix.lower() in (".pbf", ".osm")


def read_roads(source: str, near: Grid) -> list[Layer]:
    """The drivable roads in any file. Those of an extract are only the ones ``near`` a grid."""
    if not is_extract(source):
        return only_roads(read_layers(source, Kind.LINE, attributes=CLASS_COLUMNS, prefer=ROAD_LAYERS))
    west, south, east, north = near.footprint.buffer(NEAR_DEGREES).bounds
    # The box of a scene across the antimeridian goes right round.
    box = (west, south, east, north) if -180 <= west < east <= 180 else (-180, south, 180, north)
    frame = read_extract(path := Path(source), "roads", box)
    if not (layer := layer_of(path, _name(path), frame, (Kind.LINE,), attributes=False)):
        raise near.no_overlap(path)
    return [layer]


def read_places(source: str) -> list[Layer]:
    """The places in any file. Those of OpenStreetMap's data are only its settlements and health facilities."""
    if is_extract(source):
        frame = read_extract(path := Path(source), "places")
        layers = [replace(one, column="name")] if (one := layer_of(path, _name(path), frame, (Kind.POINT,))) else []
    else:
        layers = read_layers(source, Kind.POINT, Kind.POLYGON, takes_column=True, prefer=_GEOFABRIK_PLACES)
        layers = [layer for layer in map(_of_geofabrik, layers) if len(layer.shapes)]
    if not layers:
        raise InputError(source, "it holds no settlement or health facility", "Check that it is the right file")
    return layers


def read_extract(
    path: Path, what: Literal["roads", "places"], box: tuple[float, float, float, float] | None = None
) -> GeoDataFrame:
    """The drivable roads or the places of an .osm.pbf or .osm file, in WGS 84.

    Roads are lines with the column ``highway``. Places are points with the columns ``name`` and ``kind``. ``box`` is
    west, south, east and north in degrees, and keeps only what reaches into it.
    """
    if split_choice(path)[1]:
        raise InputError(path, "an OpenStreetMap extract has no layers or columns to choose", "Give only the file")
    require_file(path)
    with refusing(path, "Download it again"), tempfile.TemporaryDirectory() as scratch:
        with path.open("rb") as stream:
            if not re.match(_SIGNATURE, stream.read(1024), re.S):
                raise InputError(path, "the file cannot be read as OpenStreetMap data", "Download it again")
        if what == "roads":
            return _query(path, Path(scratch), "lines", {"highway": DRIVABLE}, box)[["highway", "geometry"]]
        return _as_places(
            *(_query(path, Path(scratch), layer, _PLACE_TAGS, box) for layer in ("points", "multipolygons"))
        )


def _query(
    path: Path, scratch: Path, layer: str, tags: dict[str, tuple[str, ...]], box: tuple[float, ...] | None
) -> GeoDataFrame:
    import geopandas

    (config := scratch / "osmconf.ini").write_text(_DRIVER_CONFIG)
    where = " OR ".join(f"{key} IN {values}" for key, values in tags.items())
    # The prefix keeps pyogrio from taking a "!" in the path for an archive.
    whole = f"/vsisubfile/0_{path.stat().st_size},{path.absolute()}"
    # GDAL spills its index of nodes into the working folder, unless it is given another.
    with ogr_settings({"CPL_TMPDIR": str(scratch), "OSM_CONFIG_FILE": str(config)}):
        return geopandas.read_file(whole, layer=layer, where=where, bbox=box, on_invalid="fix")


def _as_places(points: GeoDataFrame, outlines: GeoDataFrame) -> GeoDataFrame:
    """One point for each place. Many are mapped twice, as a point and as the outline round it."""
    import pandas as pd

    for frame in (points, outlines):
        tagged = [frame[key].where(frame[key].isin(values)) for key, values in _PLACE_TAGS.items()]
        frame["kind"] = tagged[0].fillna(tagged[1]).fillna(tagged[2]).astype(str)
        frame["name"] = frame["name"].fillna(frame["name_en"]).fillna("").astype(str)
    outlines = outlines.set_geometry(outlines.make_valid())
    pairs = outlines.sjoin(points, predicate="intersects")
    alike = pairs["kind_left"].isin(_SETTLEMENTS) == pairs["kind_right"].isin(_SETTLEMENTS)
    outlines = outlines.drop(
        pairs.index[alike & ((pairs["name_left"] == pairs["name_right"]) | (pairs["name_left"] == ""))]
    )
    places = pd.concat([points, outlines.set_geometry(outlines.representative_point())], ignore_index=True)
    places["name"] = places["name"].where(places["name"] != "", "Unnamed " + places["kind"].str.replace("_", " "))
    return places[["name", "kind", "geometry"]]


def _of_geofabrik(layer: Layer) -> Layer:
    """Its points of interest are also shops and benches, and its places also farms and regions."""
    if not (re.search(_GEOFABRIK_PLACES, layer.name) and "fclass" in layer.columns):
        return layer
    places = layer.where(np.isin(layer.columns["fclass"], _PLACE_KINDS))
    return replace(places, shapes=shapely.point_on_surface(places.shapes), column=places.column or "name")


def _name(path: Path) -> str:
    return path.stem.removesuffix(".osm")
