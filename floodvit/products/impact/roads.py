"""Roads, as kilometres on a scene's pixels."""

from dataclasses import dataclass

import numpy as np
import shapely

from floodvit.floodmap.runs import expand, rows_of
from floodvit.floodmap.zonal import Scatter, edges
from floodvit.grid import Grid
from floodvit.sources.osm import read_roads
from floodvit.sources.vectors import all_shapes, read_near

_STEPS_A_PIXEL = 4


@dataclass(frozen=True)
class Roads:
    grid: Grid
    lines: np.ndarray  #: in the scene's pixels
    ends: np.ndarray  #: (n, 2, 2): each straight piece's upper and lower end
    km: np.ndarray  #: the length of each piece
    warnings: tuple[str, ...]

    def along(self, runs: np.ndarray) -> np.ndarray:
        top, bottom = rows_of(runs)
        near = (self.ends[:, 0, 1] < bottom) & (self.ends[:, 1, 1] >= top)
        start, move = self.ends[near, 0], self.ends[near, 1] - self.ends[near, 0]
        steps = (np.hypot(*move.T) * _STEPS_A_PIXEL).astype(np.intp) + 1
        piece, step = expand(np.zeros_like(steps), steps)
        columns, rows = (start[piece] + move[piece] * ((step + 0.5) / steps[piece])[:, None]).T
        return Scatter.at(columns, rows, (self.km[near] / steps)[piece], self.grid).along(runs)


def open_roads(files: list[str], grid: Grid) -> Roads:
    """The drivable roads in the files. Raises `NoOverlapError` if every file is far from the grid."""
    layers, warnings = read_near(files, lambda file: read_roads(file, grid), grid)
    lines = shapely.get_parts(grid.clip(grid.to_pixels(all_shapes(layers))))
    one, other, _ = edges(lines)
    # A stretch that two routes share is drawn twice, perhaps in opposite directions. It is one road.
    ends = np.sort(np.column_stack([one @ [1j, 1], other @ [1j, 1]]), axis=1)
    ends = np.unique(np.stack([ends.imag, ends.real], axis=2), axis=0)
    return Roads(grid, lines, ends, grid.metres_between(ends[:, 0], ends[:, 1]) / 1000, (*warnings,))
