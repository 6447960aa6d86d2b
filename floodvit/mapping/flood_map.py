"""A scene's classes and probabilities, kept on disk so that later stages can stream them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from floodvit.grid import Grid
from floodvit.mapping.classes import Cover
from floodvit.mapping.runs import find_runs, hectares
from floodvit.mapping.segment import Strip

_STRIP_PIXELS = 4_000_000


@dataclass(frozen=True)
class FloodMap:
    """Two files of one byte a pixel, row after row. They last as long as the folder given to `store`."""

    grid: Grid
    classes: Path
    percent: Path
    area_ha: dict[Cover, float]

    @classmethod
    def store(cls, strips: Iterable[Strip], grid: Grid, folder: Path) -> "FloodMap":
        # Plain files, because GDAL can drop a failed write when it closes a raster, and read it back as blank.
        paths = folder / "classes.raw", folder / "percent.raw"
        area, top = np.zeros(256), 0
        with paths[0].open("wb") as classes, paths[1].open("wb") as percent:
            for strip in strips:
                classes.write(strip.classes.tobytes())
                percent.write(strip.percent.tobytes())
                runs = find_runs(strip.classes, top)
                area += np.bincount(runs["cover"], hectares(runs, grid), minlength=256)
                top += len(strip.classes)
        return cls(grid, *paths, {cover: float(area[cover]) for cover in Cover})

    def strips(self) -> Iterator[tuple[int, Strip]]:
        """Each strip, with the number of its first row."""
        width = self.grid.width
        rows = max(1, _STRIP_PIXELS // width)
        for top in range(0, self.grid.height, rows):
            planes = (np.fromfile(p, np.uint8, rows * width, offset=top * width) for p in (self.classes, self.percent))
            yield top, Strip(*(plane.reshape(-1, width) for plane in planes))
