"""Administrative units on a scene's grid. A level is one layer of them: districts, circles, villages or wards."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import shapely
from pyproj import Transformer

from floodvit.grid import Grid
from floodvit.impact.names import names_of, split_column
from floodvit.impact.spans import Zones, find_spans
from floodvit.ingest.vectors import Kind, Layer, elsewhere, read_layers


@dataclass(frozen=True)
class Level:
    """Each array and list has an entry for every unit, in the file's order, however far from the scene."""

    name: str
    column: str | None  #: where the names came from
    names: list[str]
    within: list[str]  #: the name of the unit round it, in the next larger level
    shapes: np.ndarray  #: in WGS 84
    outlines: np.ndarray  #: in the scene's pixels; None when far from it
    area_ha: np.ndarray
    spans: np.ndarray

    @property
    def zones(self) -> Zones:
        return Zones(self.spans, len(self.names))

    def names_at(self, points: np.ndarray) -> list[str]:
        """The name of the unit that holds each point, or nothing."""
        unit, point = shapely.STRtree(points).query(self.shapes, "intersects")
        found = dict(zip(point.tolist(), unit.tolist(), strict=True))
        return [self.names[found[index]] if index in found else "" for index in range(len(points))]


def open_levels(files: list[str], grid: Grid) -> list[Level]:
    """Every layer of polygons in the files, the largest units first."""
    levels: list[Level] = []
    for path, columns in map(split_column, dict.fromkeys(files)):
        own = [_level(layer, columns, grid) for layer in read_layers(path, Kind.POLYGON)]
        if not any(len(level.spans) for level in own):
            raise elsewhere(path, grid)
        levels += own
    levels.sort(key=lambda level: -np.nanmean(level.area_ha))
    seen = Counter[str]()
    for index, level in enumerate(levels):
        seen[level.name] += 1
        within = levels[index - 1].names_at(shapely.point_on_surface(level.shapes)) if index else level.within
        name = level.name if seen[level.name] == 1 else f"{level.name}-{seen[level.name]}"
        levels[index] = replace(level, name=name, within=within)
    return levels


def true_hectares(shapes: np.ndarray) -> np.ndarray:
    equal_area = Transformer.from_crs("EPSG:4326", "EPSG:6933", always_xy=True, force_over=True)
    return shapely.area(shapely.transform(shapes, equal_area.transform, interleaved=False)) / 10_000


def _level(layer: Layer, columns: list[str], grid: Grid) -> Level:
    column, names = names_of(layer, columns)
    outlines = grid.place(layer.shapes)
    spans = find_spans(outlines, grid.shape)
    return Level(
        layer.name, column, names, [""] * len(names), layer.shapes, outlines, true_hectares(layer.shapes), spans
    )
