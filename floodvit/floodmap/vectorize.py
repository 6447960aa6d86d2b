"""Turn a flood map into polygons, a strip at a time, without cutting them where strips meet."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from floodvit.errors import require
from floodvit.fields import option
from floodvit.floodmap.evidence import SUMMED, Evidence, PatchSums
from floodvit.floodmap.flood_map import RunSums
from floodvit.floodmap.polygonize import Outlines, polygonize
from floodvit.floodmap.runs import connect, hectares, lengths, pixel_numbers
from floodvit.floodmap.wgs84 import as_polygons, outlines_to_wgs84

#: A patch of more runs is cut into adjoining polygons, which bounds memory. By default GDAL also refuses
#: a GeoJSON feature of much more than a million points, and a run brings up to four.
_MAX_RUNS = 150_000


@dataclass
class VectorizeConfig:
    min_area_ha: Annotated[float, option("--min-area", "the smallest polygon", "HA", float)]

    def __post_init__(self) -> None:
        require(0 <= self.min_area_ha < 1e12, "vectorize.min_area_ha", "0 or more")


class Features(NamedTuple):
    """A batch of polygons. It is no GeoDataFrame because pandas takes longer to import than a chip does to map."""

    columns: dict[str, np.ndarray]  #: `evidence.COLUMNS`
    outlines: Outlines  #: in degrees, and not yet cut at the antimeridian
    runs: np.ndarray  #: what they were traced from
    patch: np.ndarray  #: the polygon that each run is in

    def rows(self, chosen: np.ndarray | slice = slice(None)) -> list[dict[str, Any]]:
        """Each polygon's columns, with None for what is not known."""
        cells = zip(*(column[chosen].tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    @property
    def polygons(self) -> np.ndarray:
        """As valid shapely geometries in WGS 84. They are made each time that they are asked for."""
        return as_polygons(self.outlines)


def vectorize(evidence: Evidence, config: VectorizeConfig) -> Generator[Features]:
    """Batches of polygons, from the top of the map. Each comes once its last row has gone by."""
    flood_map = evidence.flood_map
    grid, waiting = flood_map.grid, None
    for window in flood_map.windows():
        runs, sums = flood_map.drawn_runs(window, SUMMED)
        run_ha = hectares(runs, grid)
        if waiting:
            runs, run_ha = np.concatenate([waiting[0], runs]), np.concatenate([waiting[1], run_ha])
            sums = {key: np.concatenate([waiting[2][key], values]) for key, values in sums.items()}
        if not len(runs):
            continue
        patch = connect(runs, runs["class"])
        area = np.bincount(patch, run_ha)
        bottom = window.row_off + window.height
        growing = np.zeros(len(area), bool)
        if bottom < grid.height:
            growing[patch[runs["row"] == bottom - 1]] = True
        growing &= np.bincount(patch) < _MAX_RUNS
        waiting = _taken(np.flatnonzero(growing.take(patch)), runs, run_ha, sums)
        if len(ready := np.flatnonzero((~growing & (area >= config.min_area_ha)).take(patch))):
            runs, run_ha, sums = _taken(ready, runs, run_ha, sums)
            patch = _renumber(runs, patch.take(ready))
            outlines = polygonize(runs, patch)
            columns = _columns(runs, sums, run_ha, patch, outlines.perimeters(), evidence)
            yield Features(columns, outlines_to_wgs84(outlines, grid), runs, patch)


def _taken(
    chosen: np.ndarray, runs: np.ndarray, run_ha: np.ndarray, sums: RunSums
) -> tuple[np.ndarray, np.ndarray, RunSums]:
    return runs.take(chosen), run_ha.take(chosen), {key: values.take(chosen) for key, values in sums.items()}


def _renumber(runs: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Number the patches from 0 without gaps, cutting those of too many runs."""
    sizes = np.bincount(patch)
    patch, sizes = (np.cumsum(sizes > 0) - 1)[patch], sizes[sizes > 0]
    if sizes.max() <= _MAX_RUNS:
        return patch
    piece = np.zeros(len(runs), np.int64)
    for large in np.flatnonzero(sizes > _MAX_RUNS):
        piece[patch == large] = np.arange(sizes[large]) // _MAX_RUNS
    return connect(runs, piece * len(sizes) + patch)


def _columns(
    runs: np.ndarray, sums: RunSums, run_ha: np.ndarray, patch: np.ndarray, perimeter: np.ndarray, evidence: Evidence
) -> dict[str, np.ndarray]:
    last = np.zeros(len(perimeter), np.intp)
    last[patch] = np.arange(len(runs))
    sample = runs.take(last)
    totals = {key: np.bincount(patch, values) for key, values in sums.items()}
    pixels = pixel_numbers(sample, "start", evidence.flood_map.grid.width)
    patches = PatchSums(np.bincount(patch, lengths(runs)), perimeter, totals)
    return evidence.columns(sample["class"], np.bincount(patch, run_ha), pixels, patches)
