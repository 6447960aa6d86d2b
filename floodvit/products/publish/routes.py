"""routes.geojson and routes.gpx: the boat routes, for a GIS and for a hand-held GPS."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import shapely

from floodvit.floodmap.wgs84 import placed_on_earth
from floodvit.grid import Grid
from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Row
from floodvit.products.impact.measures import TIME_COLUMNS
from floodvit.products.publish.geojson import write_collection
from floodvit.products.publish.kml import xml_text
from floodvit.products.publish.writer import Writer
from floodvit.products.rescue.directions import ROUTE_COLUMNS, SHALLOW_M
from floodvit.products.rescue.priorities import Priorities

FORMAT_VERSION = 1
ADVISORY = "Advisory only: depth, current and obstacles are unknown, and the water may have moved since the pass."
_FACTS = ("name", "kind", "layer", "within", "rank", "access", "longitude", "latitude", "id", "depth", *TIME_COLUMNS)


class Routes(Writer):
    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        publication = self.publication
        write_routes(findings.priorities, publication.flood_map.grid, publication.pass_facts, publication.folder)


WRITER = Routes


def write_routes(priorities: Priorities, grid: Grid, shared: dict[str, Any], folder: Path) -> None:
    if not priorities.routed:
        return
    rows = [row for row in priorities.rows if row["line"] is not None]
    lines = placed_on_earth(np.array([row["line"] for row in rows], object), grid)
    facts = ({key: row[key] for key in (*_FACTS, *ROUTE_COLUMNS)} | {"advisory": ADVISORY, **shared} for row in rows)
    unreachable = [
        {key: row[key] for key in _FACTS} | {"reason": row["no_route"]} for row in priorities.rows if row["no_route"]
    ]
    write_collection(
        zip(facts, shapely.to_geojson(lines), strict=True), folder / "routes.geojson", unreachable=unreachable
    )
    _write_gpx(priorities.rows, lines, shared, folder / "routes.gpx")


def _write_gpx(rows: list[Row], lines: np.ndarray, shared: dict[str, Any], path: Path) -> None:
    creator = f"floodvit (format version {FORMAT_VERSION})"
    gpx = Element("gpx", version="1.1", creator=creator, xmlns="http://www.topografix.com/GPX/1/1")

    def add(tag: str, name: str, description: str, **attributes: str) -> Element:
        element = SubElement(gpx, tag, attributes)
        SubElement(element, "name").text = xml_text(name)
        SubElement(element, "desc").text = xml_text(description)
        return element

    def position(lon: float, lat: float) -> dict[str, str]:
        return {"lat": f"{lat:.6f}", "lon": f"{(lon + 180) % 360 - 180:.6f}"}

    add("metadata", f"Boat routes from the pass of {shared['acquired_utc'] or 'an unknown time'}", ADVISORY)
    # The schema wants every waypoint before any route.
    for row in rows:
        if row["line"] is not None or row["no_route"]:
            trouble = f"; no boat route: {row['no_route']}" if row["no_route"] else ""
            old = f"; last seen {row['seen_utc']}" if row["old"] else ""
            add("wpt", row["name"], f"{row['reason']}{old}{trouble}", **position(row["longitude"], row["latitude"]))
    for row, line in zip((row for row in rows if row["line"] is not None), lines, strict=True):
        launch = ", ".join(filter(None, (row["launch"], row["launch_near"])))
        route = add("rte", f"{row['name']} (advisory)", _briefing(row, launch))
        points = [SubElement(route, "rtept", position(*point)) for point in shapely.get_coordinates(line).tolist()]
        SubElement(points[0], "name").text = xml_text(f"Launch: {launch}")
        SubElement(points[-1], "name").text = xml_text(f"Landing: {row['landing']}")
    ElementTree(gpx).write(path, "utf-8", xml_declaration=True)


def _briefing(row: Row, launch: str) -> str:
    start, end = (f"({row[f'{end}_latitude']:.5f}, {row[f'{end}_longitude']:.5f})" for end in ("launch", "landing"))
    journey = f"{row['route_km']} km and {row['route_minutes']:.0f} min from {launch} {start}"
    shallows = f" Under {SHALLOW_M} m deep at {row['shallow_stretches']}." if row["shallow_stretches"] else ""
    return f"{journey} to a landing {row['landing']} {end}, then {row['walk_m']} m on foot.{shallows} {ADVISORY}"
