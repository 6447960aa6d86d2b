"""stac.json: a STAC 1.1 item that lists a delivery's files, so that a catalogue can index it."""

import json
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import numpy as np
import shapely

from floodvit.floodmap.wgs84 import placed_on_earth
from floodvit.grid import Grid
from floodvit.sources.times import utc_text

FORMAT_VERSION = 1
STAC = "stac.json"
_COG = "image/tiff; application=geotiff; profile=cloud-optimized"
_KINDS = {
    ".tif": (_COG, "data"),
    ".geojson": ("application/geo+json", "data"),
    ".gpkg": ("application/geopackage+sqlite3", "data"),
    ".kml": ("application/vnd.google-earth.kml+xml", "data"),
    ".gpx": ("application/gpx+xml", "data"),
    ".csv": ("text/csv", "data"),
    ".json": ("application/json", "metadata"),
    ".html": ("text/html", "overview"),
    ".png": ("image/png", "thumbnail"),
}


def write_stac(summary: dict[str, Any], grid: Grid, folder: Path) -> None:
    (footprint,) = placed_on_earth(np.array([shapely.box(0, 0, grid.width, grid.height)]), grid)
    west, south, east, north = footprint.bounds
    if isinstance(footprint, shapely.MultiPolygon):
        # Across the antimeridian, west is the greater.
        west, east = shapely.bounds(footprint.geoms)[:, 0].max(), shapely.bounds(footprint.geoms)[:, 2].min()
    now = utc_text(datetime.now(UTC))
    properties = {
        "datetime": summary["acquired_utc"],
        # An item must have a time. All that is known of an undated pass is that it is past.
        **({} if summary["acquired_utc"] else {"start_datetime": "1970-01-01T00:00:00Z", "end_datetime": now}),
        "created": now,
        "platform": summary["sensor"].lower(),
        "gsd": summary["input"]["pixel_m"],
        "floodvit:format_version": FORMAT_VERSION,
        "floodvit:credits": summary["credits"],
        "floodvit:area_ha": summary["area_ha"],
    }
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": f"{summary['scene']}-{summary['scene_id']}",
        "geometry": shapely.geometry.mapping(footprint.simplify(1e-4)),
        "bbox": [west, south, east, north],
        "properties": properties,
        "links": [],
        "assets": {name: _asset(name) for name in summary["files"] if name != STAC},
    }
    (folder / STAC).write_text(json.dumps(item) + "\n", encoding="utf-8")


def _asset(name: str) -> dict[str, Any]:
    media_type, role = _KINDS[PurePosixPath(name).suffix]
    return {"href": f"./{quote(name)}", "type": media_type, "roles": [role]}
