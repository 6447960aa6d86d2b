"""The content of summary.json: what was found, and everything needed to tell how."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from floodvit.classes import DRAWN, OBSERVED
from floodvit.fields import files_in, with_files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.vectorize import Features
from floodvit.products.findings import Findings
from floodvit.products.publish.manifest import FORMAT_VERSION
from floodvit.settings import PredictConfig
from floodvit.sources.remote import display, is_url
from floodvit.sources.source import MapSource, Source
from floodvit.stages.stage import Statement
from floodvit.version import __version__


class PolygonTotals:
    """How many polygons there are, and their hectares by the name of their class."""

    def __init__(self) -> None:
        self.count, self.area_ha = 0, defaultdict[str, float](float)

    def add(self, polygons: Features) -> None:
        self.count += len(polygons.columns["class"])
        for flood_class in DRAWN:
            chosen = polygons.columns["class"] == flood_class.label
            self.area_ha[flood_class.label] += float(np.sum(polygons.columns["area_ha"], where=chosen))


def describe_map(source: Source, flood_map: FloodMap, unused: Statement, stages: Sequence[Statement]) -> dict[str, Any]:
    observed = sum(flood_map.area_ha[flood_class] for flood_class in OBSERVED)
    summary = {
        "format_version": FORMAT_VERSION,
        "floodvit": __version__,
        "scene": source.name,
        "scene_id": source.identity,
        **source.pass_facts,
        "area_ha": {flood_class.label: round(hectares, 4) for flood_class, hectares in flood_map.area_ha.items()},
        "observed_ha": round(observed, 4),
        "input": source.describe(),
        **unused.summary,
        **(source.provenance if isinstance(source, MapSource) else {}),
    }
    for statement in stages:
        summary |= statement.summary
    summary["scene_warnings"] = [*source.warnings, *(warning for one in stages for warning in one.scene_warnings)]
    warnings = [*(alarm for statement in stages for alarm in statement.alarms), *summary["scene_warnings"]]
    warnings += [warning for statement in (*stages, unused) for warning in statement.warnings]
    warnings += [] if observed else ["Nothing was observed: the map says nothing about water."]
    credits = [*summary.get("credits", ()), *_credits(summary), *(credit for one in stages for credit in one.credits)]
    return summary | {"credits": list(dict.fromkeys(credits)), "warnings": warnings}


def with_findings(summary: dict[str, Any], polygons: PolygonTotals, findings: Findings) -> dict[str, Any]:
    specks = {c.label: round(max(0.0, summary["area_ha"][c.label] - polygons.area_ha[c.label]), 2) for c in DRAWN}
    warnings = list(dict.fromkeys([*summary["warnings"], *findings.warnings]))
    return summary | {"polygons": polygons.count, "specks_ha": specks, **findings.describe(), "warnings": warnings}


def describe_config(config: PredictConfig, described_input: dict[str, Any]) -> dict[str, Any]:
    """The settings, and the way from the delivery to where their relative paths start."""
    paths = [scene["source"] for scene in described_input.get("scenes", [described_input])]
    paths += [path for some in files_in(config).values() for path in some]
    paths_from = None
    if not all(is_url(path) or Path(path).is_absolute() for path in paths):
        # There is no way from one drive to another.
        with suppress(ValueError):
            paths_from = Path(os.path.relpath(Path.cwd(), Path(config.output_dir).resolve() / "delivery")).as_posix()
    settings = asdict(with_files(config, lambda path: display(path) if is_url(path) else path))
    # JSON has no NaN, which is how a mask's no data may be named.
    settings = json.loads(json.dumps(settings), parse_constant=str)
    return {"config": settings, "paths_from": paths_from}


def _credits(summary: dict[str, Any]) -> Iterator[str]:
    """The notice that the Copernicus licence asks of any product of Sentinel data."""
    passes = [*summary["input"].get("scenes", [summary]), summary.get("fusion") or {}, *summary.get("references", ())]
    if sentinel := [one for one in passes if "sentinel" in one.get("sensor", "").lower()]:
        years = sorted({one["acquired_utc"][:4] for one in sentinel if one["acquired_utc"]})
        yield f"Contains modified Copernicus Sentinel data {', '.join(years)}".strip()
