"""districts/<name>.geojson: each unit's part of the map, small enough to send over a poor connection."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from floodvit.classes import DRAWN, FloodClass
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.polygonize import polygonize
from floodvit.floodmap.runs import connect, find_runs, hectares
from floodvit.floodmap.wgs84 import outlines_to_wgs84
from floodvit.floodmap.zonal import cut, in_rows
from floodvit.grid import Grid
from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Impact, Row
from floodvit.products.publish.geojson import FeatureCollection, to_multipolygon
from floodvit.products.publish.writer import Writer
from floodvit.sources.overlay import chunks
from floodvit.tiling import in_threads

FOLDER = "districts"
MAX_BYTES = 4_900_000
#: About what a run of a ragged outline takes as text.
_BYTES_A_RUN = 40
_MAX_FILES = 500
_MAX_CELLS = 8_000_000


class _Drawing(NamedTuple):
    """One class of one unit."""

    geometry: bytes  #: as GeoJSON
    factor: int  #: how many pixels make the side of a cell


class DistrictFiles(Writer):
    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        to = self.publication
        to.meanwhile(write_district_files, to.flood_map, findings.impact, to.pass_facts, to.folder)


WRITER = DistrictFiles


def write_district_files(flood_map: FloodMap, impact: Impact, pass_facts: dict[str, Any], folder: Path) -> None:
    """A file for each observed unit of the largest level, from the worst."""
    if not impact.units:
        return
    (folder / FOLDER).mkdir()
    spans = impact.layers.levels[0].spans
    spans = spans[np.argsort(spans["unit"], kind="stable")]
    ends = np.searchsorted(spans["unit"], np.arange(len(impact.layers.levels[0].names) + 1))

    def draw(row: Row) -> bytes:
        facts = {"name": row["name"], "observed_pct": row["observed_pct"], **pass_facts}
        return _Unit(flood_map, spans[ends[row["feature"] - 1] : ends[row["feature"]]]).geojson(facts)

    rows = [row for row in impact.units[0][:_MAX_FILES] if row["observed_ha"] is not None]
    for row, text in zip(rows, in_threads(draw, rows), strict=True):
        (folder / FOLDER / f"{stem_of(row)}.geojson").write_bytes(text)


def stem_of(row: Row) -> str:
    """The name of a unit's files. Its number keeps repeated names apart, and its name is cut to what any disk takes."""
    plain = re.sub(r"[^0-9A-Za-z\xa1-\U0010ffff-]+", "_", row["name"]).strip("_")
    return f"{row['feature']}_{plain.encode(errors='ignore')[:120].decode(errors='ignore')}"


class _Unit:
    """The part of a map that lies inside one unit, which is given by its spans of pixels."""

    def __init__(self, flood_map: FloodMap, spans: np.ndarray) -> None:
        left, top = int(spans["start"].min()), int(spans["row"][0])
        self._window = Window(left, top, int(spans["stop"].max()) - left, int(spans["row"][-1]) + 1 - top)
        self._map, self._spans = flood_map, spans

    def geojson(self, facts: dict[str, Any]) -> bytes:
        """One feature for each class: exact if that fits, or else in larger cells with the same area."""
        area, counts, held = np.zeros(256), np.zeros(256, int), []
        for runs in self._runs():
            area += np.bincount(runs["class"], hectares(runs, self._map.grid), 256)
            counts += np.bincount(runs["class"], minlength=256)
            held.append(runs[counts[runs["class"]] * _BYTES_A_RUN < 2 * MAX_BYTES])
        runs = np.concatenate(held)
        drawings: dict[FloodClass, _Drawing] = {}
        for flood_class in (flood_class for flood_class in DRAWN if counts[flood_class]):
            if (size := counts[flood_class] * _BYTES_A_RUN) < 2 * MAX_BYTES:
                drawings[flood_class] = _Drawing(_draw(runs[runs["class"] == flood_class], self._map.grid), 1)
            else:
                drawings[flood_class] = self._generalised(flood_class, math.ceil(math.sqrt(size / MAX_BYTES)))
        while len(text := self._text(drawings, area, facts)) > MAX_BYTES:
            flood_class = max(drawings, key=lambda flood_class: len(drawings[flood_class].geometry))
            drawings[flood_class] = self._generalised(flood_class, math.ceil(drawings[flood_class].factor * 1.3))
        return text

    def _runs(self) -> Iterator[np.ndarray]:
        """The unit's runs of the classes that are drawn, a strip at a time."""
        for chunk in chunks(self._window):
            runs = find_runs(self._map.read_classes(chunk), chunk.row_off)
            runs["start"] += chunk.col_off
            runs["stop"] += chunk.col_off
            spans = in_rows(self._spans, chunk.row_off, chunk.row_off + chunk.height)
            pieces, _ = cut(runs, spans, self._map.grid.width)
            yield _joined(pieces[np.isin(pieces["class"], DRAWN)])

    def _generalised(self, flood_class: FloodClass, factor: int) -> _Drawing:
        """Draw a class in square cells of at least ``factor`` pixels a side.

        The cells that hold the most of it are chosen, until they add up to its area.
        """
        window = self._window
        factor = max(factor, math.ceil(math.sqrt(window.width * window.height / _MAX_CELLS)))
        grid = self._map.grid.crop(window).coarsen(factor, factor)
        # Each end of a run changes the count of its own cell by a part, and of all later cells in full.
        changes = np.zeros((grid.height, grid.width + 2), np.int32)
        for runs in self._runs():
            runs = runs[runs["class"] == flood_class]
            row = (runs["row"] - window.row_off) // factor
            for end, sign in (("start", 1), ("stop", -1)):
                column, part = np.divmod(runs[end] - window.col_off, factor)
                np.add.at(changes, (row, column), sign * (factor - part))
                np.add.at(changes, (row, column + 1), sign * part)
        pixels = changes.cumsum(axis=1, dtype=np.int32)[:, :-2].ravel()
        cells = np.flatnonzero(pixels)
        wanted = max(1, round(pixels.sum() / factor**2))
        # Ties are broken at random, or the top of the unit would win them all.
        score = pixels[cells] + np.random.default_rng(0).random(len(cells))
        chosen = np.zeros(grid.shape, np.uint8)
        chosen.put(cells[np.argpartition(-score, wanted - 1)[:wanted]], 1)
        runs = find_runs(chosen, 0)
        runs = runs[runs["class"] == 1]
        if len(runs) * _BYTES_A_RUN > 2 * MAX_BYTES:
            return self._generalised(flood_class, math.ceil(factor * math.sqrt(len(runs) * _BYTES_A_RUN / MAX_BYTES)))
        return _Drawing(_draw(runs, grid), factor)

    def _text(self, drawings: dict[FloodClass, _Drawing], area: np.ndarray, facts: dict[str, Any]) -> bytes:
        features, text = [], io.BytesIO()
        for flood_class, (geometry, factor) in drawings.items():
            detail = round(factor * max(self._map.grid.pixel_m), 1)
            own = {"class": flood_class.label, "area_ha": round(area[flood_class], 4), "detail_m": detail, **facts}
            features.append((own, geometry))
        FeatureCollection(text).add(features).finish()
        return text.getvalue()


def _joined(runs: np.ndarray) -> np.ndarray:
    """Merge adjoining runs of one class. A gap of less than a pixel in a unit's outline leaves such pairs."""
    one, other = runs[:-1], runs[1:]
    continues = (one["stop"] == other["start"]) & (one["row"] == other["row"]) & (one["class"] == other["class"])
    if not continues.any():
        return runs
    joined = runs[np.append(True, ~continues)]
    joined["stop"] = runs["stop"][np.append(~continues, True)]
    return joined


def _draw(runs: np.ndarray, grid: Grid) -> bytes:
    return to_multipolygon(outlines_to_wgs84(polygonize(runs, connect(runs, runs["class"])), grid))
