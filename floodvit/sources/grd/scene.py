"""A GRD product as a `Scene` on a 10 m UTM grid. Each window is calibrated and terrain-corrected when it is read."""

from collections.abc import Generator, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.windows import Window, union

from floodvit.errors import InputError
from floodvit.memory import release_freed
from floodvit.shell import quoted
from floodvit.sources.bands import blank_out, to_db
from floodvit.sources.dem import Dem
from floodvit.sources.files import identity_of, stamp
from floodvit.sources.grd.calibration import BORDER_REACH, Calibration, border_zone
from floodvit.sources.grd.geometry import RangeDoppler, map_grid
from floodvit.sources.grd.measurement import Measurement
from floodvit.sources.grd.sea import TieCells
from floodvit.sources.grd.terrain import TerrainLookup, Tile
from floodvit.sources.pixels import Pixels, beyond_outline
from floodvit.sources.scene import Scene

#: The DEM's coverage is judged at this many points each way.
_COVERAGE_POINTS = 64
_DEM_LACKS = "The DEM does not cover"


@dataclass(frozen=True, kw_only=True)
class GrdScene(Scene):
    """Its bands' files are in radar geometry, so only `read_windows` makes sense of them."""

    model: RangeDoppler
    calibrations: dict[str, Calibration]  #: by the name of the band
    documents: tuple[str, ...]  #: the XML files that those came from
    dem: Dem | None  #: without one it has a grid, but cannot be read

    def __post_init__(self) -> None:
        # Cropping makes a new scene, and this warning must be about the area that is left.
        warnings = [warning for warning in self.warnings if not warning.startswith(_DEM_LACKS)]
        if self.dem and (share := self._share_without_dem(self.dem)) >= 0.005:
            warnings.append(f"{_DEM_LACKS} about {share:.0%} of the scene. That ground is not observed.")
        object.__setattr__(self, "warnings", tuple(warnings))

    def in_crs(self, crs: CRS) -> GrdScene:
        """The whole scene in another projection in metres."""
        return replace(self, native=map_grid(self.model.annotation.tie_points, crs), area=None, outline=None)

    def aligned_with(self, other: Scene) -> Scene:
        """A raw slice is geocoded straight onto its neighbour's UTM zone."""
        return self.in_crs(other.grid.crs) if isinstance(other, GrdScene) and other.grid.crs != self.grid.crs else self

    def require_readable(self) -> None:
        self._required_dem()

    def _required_dem(self) -> Dem:
        if self.dem is None:
            remedy = f"Run `floodvit context {quoted(self.source)} -o context`, then add --context context"
            raise InputError(self.source, "a GRD is not geocoded, and needs a DEM", f"{remedy}; or give --dem FILE")
        return self.dem

    @property
    def files(self) -> list[str]:
        return sorted({*super().files, *self.documents})

    @cached_property
    def identity(self) -> str:
        heights = [stamp(file.path.as_posix()) for file in self.dem.layer.files] if self.dem else []
        return identity_of(super().identity, [stamp(path) for path in self.documents], heights)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"masks": ["border noise", "layover", "radar shadow"]}

    def strips(self) -> Generator[Pixels]:
        yield from self.read_windows(self.windows())

    def read_windows(self, windows: Iterable[Window]) -> Generator[Pixels]:
        """Any windows of `grid`. It is quickest if they run from the top down."""
        if not (natives := list(map(self._native, windows))):
            return
        terrain = TerrainLookup(self.model, self.native, self._required_dem(), union(natives))
        # Each polarisation is inflated in a thread of its own.
        with ExitStack() as stack, ThreadPoolExecutor(len(self.bands)) as pool:
            images = [Measurement(band.path, self.model.annotation, self.grid, stack) for band in self.bands]
            for window in natives:
                yield self._geocode(window, terrain, images, pool)

    def _geocode(self, window: Window, terrain: TerrainLookup, images: list[Measurement], pool: Executor) -> Pixels:
        shape = window.height, window.width
        out = Pixels(np.full((len(images), *shape), np.nan, np.float32), np.zeros(shape, bool))
        beyond = beyond_outline(self.outline, window)
        work = []
        for tile in terrain.tiles(window):
            left, top, width, height = tile.window.flatten()
            here = Window(left - window.col_off, top - window.row_off, width, height).toslices()
            if not beyond[here].all() and (source := self._source_of(tile)):
                work.append((tile, source, here))
        sources, map_row = [source for _, source, _ in work], window.row_off - self.native_window.row_off
        list(pool.map(lambda image: image.load(sources, map_row), images))
        release_freed(self.grid)
        for tile, source, here in work:
            part = Pixels(out.values[:, *here], out.hidden[here])
            self._resample(tile, source, [image.read(source) for image in images], part)
        return out.without(beyond)

    def _source_of(self, tile: Tile) -> Window | None:
        """The window of the image that a tile is made from, if it reaches the image."""
        spans = [
            (max(int(places.min()) - 1 - BORDER_REACH, 0), min(int(places.max()) + 2 + BORDER_REACH, size))
            for places, size in zip((tile.line_cells, tile.pixel_cells), self.model.annotation.shape, strict=True)
        ]
        return Window.from_slices(*spans) if all(start < stop for start, stop in spans) else None

    def _resample(self, tile: Tile, source: Window, numbers: list[np.ndarray], out: Pixels) -> None:
        """Fill ``out``, which is all NaN, from each band's digital ``numbers`` in the window ``source``."""
        if not numbers[0].any():
            return
        line, pixel, hidden = tile.lookup()
        line -= source.row_off
        pixel -= source.col_off
        # Within a pixel of the image's edge the nearest value holds, so that adjoining slices leave no gap.
        outside = (line < -1) | (line > source.height) | (pixel < -1) | (pixel > source.width)
        border = border_zone(source, self.model.annotation.shape)
        for band, dn, values in zip(self.bands, numbers, out.values, strict=True):
            sigma0 = self.calibrations[band.name].sigma0(dn, source, border)
            power = cv2.remap(sigma0, pixel, line, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            outside |= np.isnan(power)
            values[:] = to_db(power)
            # Cross-polarised water is hardly above the noise, so only the first band is searched for border noise.
            border = None
        blank_out(out.values, outside | hidden)
        out.hidden[:] = hidden & ~outside

    def _share_without_dem(self, dem: Dem) -> float:
        """Roughly how much of the swath, within the area, is land beyond the edges of the DEM's files."""
        area, annotation = self.native_window, self.model.annotation
        steps = (np.arange(_COVERAGE_POINTS) + 0.5) / _COVERAGE_POINTS
        columns, rows = np.meshgrid(area.col_off + steps * area.width, area.row_off + steps * area.height)
        lon, lat = self.native.lonlat(columns, rows)
        line, pixel = self.model.locate(lon, lat, np.median(annotation.tie_points.height))
        seen = (line >= 0) & (line < annotation.shape[0]) & (pixel >= 0) & (pixel < annotation.shape[1])
        if self.outline is not None:
            seen &= shapely.contains_xy(self.outline, columns, rows)
        cells = TieCells(annotation.tie_points, dem)
        lacking = seen & ~cells.touches_sea[cells.holding(line, pixel)]
        for file in dem.layer.files:
            column, row = file.grid.position(lon, lat)
            lacking &= (column < 0) | (column > file.grid.width) | (row < 0) | (row > file.grid.height)
        return lacking.sum() / max(seen.sum(), 1)
