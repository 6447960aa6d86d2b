"""summary.json: what was found, and everything needed to tell how."""

import json
from pathlib import Path
from typing import Any

from floodvit.ingest import Scene
from floodvit.mapping.classes import DRAWN, WET, Cover
from floodvit.mapping.flood_map import FloodMap
from floodvit.version import __version__

FORMAT_VERSION = 1
SUMMARY = "summary.json"


def summarise(scene: Scene, flood_map: FloodMap, polygons: int, polygon_ha: dict[str, float]) -> dict[str, Any]:
    area = flood_map.area_ha
    observed = sum(area[cover] for cover in (Cover.DRY, *WET))
    specks = {c.label: max(0.0, area[c] - polygon_ha.get(c.label, 0)) for c in DRAWN}
    return {
        "format_version": FORMAT_VERSION,
        "floodvit": __version__,
        "scene": scene.name,
        "scene_id": scene.identity,
        **scene.pass_facts,
        "area_ha": {cover.label: round(hectares, 4) for cover, hectares in area.items()},
        "observed_ha": round(observed, 4),
        "polygons": polygons,
        "specks_ha": {name: round(hectares, 2) for name, hectares in specks.items()},
        "warnings": [
            *scene.warnings,
            *([] if observed else ["Nothing was observed: the map says nothing about water."]),
        ],
        "input": scene.describe(),
    }


def write_summary(summary: dict[str, Any], folder: Path) -> None:
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    # A file name that is not valid Unicode is written as JSON escapes.
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
