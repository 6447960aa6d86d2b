"""flood.geojson, and the one way in which any GeoJSON file is written: a feature a line, as the features arrive."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
import shapely
from orjson import Fragment

from floodvit.floodmap.polygonize import Outlines
from floodvit.floodmap.vectorize import Features
from floodvit.floodmap.wgs84 import as_polygons, crosses_antimeridian
from floodvit.products.findings import Findings
from floodvit.products.publish.writer import Publication, Writer

FORMAT_VERSION = 1
FLOOD = "flood.geojson"
_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode
_dumps = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
_BUFFER_BYTES = 2**20

#: Its properties, and its geometry as GeoJSON text.
Feature = tuple[dict[str, Any], str | bytes]


class FeatureCollection:
    """``members`` go beside the features."""

    def __init__(self, file: BinaryIO, **members: Any) -> None:
        self._file, self._separator = file, b"\n"
        head = _encoded({"type": "FeatureCollection", "format_version": FORMAT_VERSION, **members})
        file.write(head[:-1] + b',"features":[')

    def add(self, features: Iterable[Feature]) -> FeatureCollection:
        return self.add_plain((Fragment(_encoded(facts)), Fragment(geometry)) for facts, geometry in features)

    def add_plain(self, features: Iterable[tuple[Any, Any]]) -> FeatureCollection:
        """The same, but faster, for properties and geometries that orjson takes as they are."""
        for properties, geometry in features:
            self._file.write(self._separator)
            self._file.write(_dumps({"type": "Feature", "properties": properties, "geometry": geometry}))
            self._separator = b",\n"
        return self

    def finish(self) -> None:
        self._file.write(b"\n]}\n")


def to_geojson(shapes: np.ndarray) -> list[str | bytes]:
    """As `shapely.to_geojson`. Polygons are written from their arrays of points, which is several times faster."""
    texts, plain = np.empty(len(shapes), object), shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    texts[~plain] = shapely.to_geojson(shapes[~plain])
    if plain.any():
        texts[plain] = list(map(_dumps, _geometries(Outlines.of(shapes[plain]))))
    return texts.tolist()


def to_multipolygon(outlines: Outlines) -> bytes:
    """The GeoJSON text of one geometry that holds all these outlines in degrees."""
    if crosses_antimeridian(outlines):
        outlines = Outlines.of(shapely.get_parts(as_polygons(outlines)))
    return _dumps({"type": "MultiPolygon", "coordinates": outlines.nested()})


def _geometries(outlines: Outlines) -> list[dict[str, Any]]:
    return [{"type": "Polygon", "coordinates": rings} for rings in outlines.nested()]


def _encoded(value: Any) -> bytes:
    """A name that is not valid Unicode, which orjson would refuse, becomes JSON's escapes."""
    return _to_json(value).encode(errors="backslashreplace")


def write_collection(features: Iterable[Feature], path: Path, **members: Any) -> None:
    with path.open("wb") as file:
        FeatureCollection(file, **members).add(features).finish()


class FloodPolygons(Writer):
    def __init__(self, publication: Publication) -> None:
        super().__init__(publication)
        file = publication.resources.enter_context((publication.folder / FLOOD).open("wb", _BUFFER_BYTES))
        self._collection = FeatureCollection(file, credits=publication.credits)
        self._pass_facts = {key: Fragment(_encoded(value)) for key, value in publication.pass_facts.items()}

    def add(self, polygons: Features) -> None:
        is_cut = crosses_antimeridian(polygons.outlines)
        geometries = map(Fragment, to_geojson(polygons.polygons)) if is_cut else _geometries(polygons.outlines)
        self._collection.add_plain(zip((row | self._pass_facts for row in polygons.rows()), geometries, strict=True))

    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        self._collection.finish()


WRITER = FloodPolygons
