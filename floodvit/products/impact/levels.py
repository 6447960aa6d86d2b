"""Admin levels on a scene's grid. A level is one layer of units: districts, circles, villages or wards."""

from dataclasses import dataclass

import numpy as np
import shapely

from floodvit.floodmap.zonal import COLUMN, COLUMN_OF_VALUE, Zones, find_spans
from floodvit.grid import Grid
from floodvit.sources.admin import AdminUnit, Boundaries


@dataclass(frozen=True)
class AdminLevel(Boundaries):
    within: list[str]  #: the name of the unit round each, in the next larger level
    is_listed: np.ndarray  #: whether each has a row in the tables, which it has unless the map is of another unit
    outlines: np.ndarray  #: in the scene's pixels; None for a unit that is far from it or is not listed
    spans: np.ndarray

    @property
    def zones(self) -> Zones:
        return Zones(self.spans, len(self.names))

    def count_points(self, points: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """A (unit, class) array of how many WGS 84 points each unit holds.

        Near a border, the pixel under a point may be the next unit's. Lists of places go by the point, so this does.
        """
        unit, point = shapely.STRtree(points).query(self.shapes, "intersects")
        # A point on a shared border is only in the unit that `features_at` gives. Where units overlap, it is in each.
        counted = np.array(self.features_at(points), object)[point] == unit + 1
        counted[~counted] = shapely.contains(self.shapes[unit[~counted]], points[point[~counted]])
        counts = np.zeros((len(self.names), len(COLUMN)))
        np.add.at(counts, (unit[counted], COLUMN_OF_VALUE[classes[point[counted]]]), 1)
        return counts


def place_levels(boundaries: list[Boundaries], grid: Grid, area: AdminUnit | None = None) -> list[AdminLevel]:
    """The levels on a grid, or only the unit ``area`` and its subdivisions.

    Raises `NoOverlapError` for a file that has nothing on the grid, unless an ``area`` shows that the ground is right.
    """
    levels = []
    for index, level in enumerate(boundaries):
        points = shapely.point_on_surface(level.shapes)
        within = boundaries[index - 1].names_at(points) if index else [""] * len(points)
        if area is None:
            is_listed = np.ones(len(points), bool)
        elif index > area.level:
            is_listed = _mostly_inside(level.shapes, area.shape)
        else:
            is_listed = (np.arange(len(points)) == area.row) & (index == area.level)
        if is_listed.any():
            outlines = grid.to_pixels(np.where(is_listed, level.shapes, np.array(None)))
            spans = find_spans(outlines, grid.shape)
            levels.append(AdminLevel(**vars(level), within=within, is_listed=is_listed, outlines=outlines, spans=spans))
    far = {level.path for level in levels} - {level.path for level in levels if len(level.spans)}
    if far and area is None:
        raise grid.no_overlap(min(far))
    return levels


def _mostly_inside(shapes: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    """Levels from different surveys do not nest exactly, so a unit belongs where most of it lies."""
    shapely.prepare(outline)
    inside = shapely.covers(outline, shapes)
    across = shapely.intersects(outline, shapes) & ~inside
    inside[across] = shapely.area(shapely.intersection(shapes[across], outline)) > shapely.area(shapes[across]) / 2
    return inside
