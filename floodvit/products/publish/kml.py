"""flood.kml: the polygons again, for Google Earth. GDAL's writers cannot append, or hold the whole file in memory."""

import re
from typing import Any
from xml.sax.saxutils import escape

import shapely

from floodvit.classes import COLOURS, DRAWN
from floodvit.floodmap.vectorize import Features
from floodvit.products.findings import Findings
from floodvit.products.publish.writer import Publication, Writer

FORMAT_VERSION = 1


class Kml(Writer):
    format = "kml"

    def __init__(self, publication: Publication) -> None:
        super().__init__(publication)
        opened = (publication.folder / "flood.kml").open("w", encoding="utf-8", newline="\n")
        self._file = file = publication.resources.enter_context(opened)
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n')
        for flood_class in DRAWN:
            red, green, blue, _ = COLOURS[flood_class]
            fill = f"<PolyStyle><color>b0{blue:02x}{green:02x}{red:02x}</color><outline>0</outline></PolyStyle>"
            file.write(f'<Style id="{flood_class.label}">{fill}</Style>\n')
        file.write(
            f"{_kml_data({'format_version': FORMAT_VERSION, 'credits': '. '.join(publication.credits) or None})}\n"
        )

    def add(self, polygons: Features) -> None:
        for shape, facts in zip(polygons.polygons, polygons.rows(), strict=True):
            title = f"<name>{facts['class']}</name><styleUrl>#{facts['class']}</styleUrl>"
            data = _kml_data(facts | self.publication.pass_facts)
            self._file.write(f"<Placemark>{title}{data}{_kml_geometry(shape)}</Placemark>\n")

    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        self._file.write("</Document></kml>\n")


WRITER = Kml


def xml_text(text: str) -> str:
    """Without the characters that XML cannot hold in any form."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def _kml_data(facts: dict[str, Any]) -> str:
    known = {key: xml_text(str(value)) for key, value in facts.items() if value is not None}
    data = "".join(f'<Data name="{key}"><value>{escape(value)}</value></Data>' for key, value in known.items())
    return f"<ExtendedData>{data}</ExtendedData>"


def _kml_geometry(shape: shapely.Geometry) -> str:
    if isinstance(shape, shapely.MultiPolygon):
        return f"<MultiGeometry>{''.join(map(_kml_geometry, shape.geoms))}</MultiGeometry>"
    rings: list[str] = []
    for ring in shapely.to_wkt(shapely.get_rings(shape), rounding_precision=6):
        side = "innerBoundaryIs" if rings else "outerBoundaryIs"
        points = ring.removeprefix("LINEARRING (").removesuffix(")").replace(" ", ",").replace(",,", " ")
        rings.append(f"<{side}><LinearRing><coordinates>{points}</coordinates></LinearRing></{side}>")
    return f"<Polygon>{''.join(rings)}</Polygon>"
