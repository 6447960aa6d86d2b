"""The depth of a flood, as its surface less the ground, and the possible water that lies below that surface.

It goes over the map twice: first for the shore, to which a surface is fitted, and then to give each pixel its depth.
"""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from rasterio.windows import Window

from floodvit.classes import DEPTH_BANDS, HARMFUL, NODATA, FloodClass, depth_band, is_any
from floodvit.errors import NoOverlapError
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import chop, find_runs, lengths, pixel_numbers
from floodvit.grid import Grid
from floodvit.memory import release_freed
from floodvit.sources.dem import Dem
from floodvit.sources.overlay import chunks
from floodvit.sources.source import Source
from floodvit.sources.stored import StoredMap
from floodvit.stages import below_flood
from floodvit.stages.draft import Draft
from floodvit.stages.ground import RELIEF_M, Ground, denoise
from floodvit.stages.shore import find_shore
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.stages.water_surface import WaterSurface
from floodvit.strip import BELOW_FLOOD, CLASSES, DEPTH, DEPTH_UNCERTAINTY, MARKED_DRY, MARKED_WATER, Strip
from floodvit.tiling import run_ahead

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: A surface that is less sure than this gives no depth.
_MAX_ERROR_M = 2
#: Nor does water whose depth is less sure than this, once the DEM's own errors are added.
_MAX_UNCERTAINTY_M = 5
#: Nor does water on ground that the DEM puts this far above the surface, besides twice its noise: that is a canopy.
_MAX_ABOVE_M = 1.5
#: The surface's level is worked out once for this many pixels of a row.
_PIECE_PIXELS = 8
#: The ground is worked on in blocks of this many cells.
_BLOCK_CELLS = 3_000_000
#: The surface less the ground is looked up in a table with this step.
_DIFFERENCE_M = 0.025
_DIFFERENCES = np.arange(-1024, 1024) * _DIFFERENCE_M


@dataclass(frozen=True)
class Depth(Stage):
    dem: Dem
    grid: Grid  #: the map's
    reclassifies: bool  #: a stored map keeps its classes

    needs = (*below_flood.BANDS[1:], MARKED_WATER)
    provides = (DEPTH, DEPTH_UNCERTAINTY, BELOW_FLOOD)
    unused = MappingProxyType({"depth": None})

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        try:
            dem = Dem.open(config.terrain.dem, source.grid) if config.terrain.dem else None
        except NoOverlapError:
            return None  # The terrain stage says so.
        return cls(dem, source.grid, not isinstance(source, StoredMap)) if dem else None

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        draft = Draft.of(strips, self.grid, work.scratch / "depth")
        work.progress("depth", 0)
        for strip in run_ahead(self._strips(draft)):
            work.progress("depth", (strip.top + len(strip.classes)) / self.grid.height)
            yield strip
        draft.stored.discard()

    def statement(self, flood_map: FloodMap) -> Statement:
        area, names = np.zeros(len(DEPTH_BANDS)), list(DEPTH_BANDS)
        band_of = np.array([names.index(name) for name in depth_band(np.arange(NODATA) * DEPTH.step)])
        for window in flood_map.windows():
            depth, middle = flood_map.read(DEPTH, window), np.array([window.row_off + window.height / 2])
            counts = np.bincount(band_of, np.bincount(depth[depth != NODATA], minlength=NODATA))
            area += counts * self.grid.pixel_ha(np.array([self.grid.width / 2]), middle)
        # A pixel's area also varies along the row, and the bands must add up to the whole.
        area *= flood_map.flagged_ha(DEPTH) / (area.sum() or 1)
        water = sum(flood_map.area_ha[flood_class] for flood_class in HARMFUL)
        facts = {
            "area_ha": dict(zip(names, area.round(4).tolist(), strict=True)),
            "no_estimate_ha": round(max(0.0, water - float(area.sum())), 4),
            "below_flood_ha": {
                one.label: round(flood_map.flagged_ha(BELOW_FLOOD, [one]), 4)
                for one in (FloodClass.POSSIBLE_WATER, FloodClass.NOT_OBSERVED)
            },
        }
        return Statement({"depth": facts})

    def explain(self, flood_map: FloodMap, pixel: tuple[int, int]) -> Iterator[str]:
        number = np.array([pixel[0] * self.grid.width + pixel[1]])
        bands = (CLASSES, DEPTH, DEPTH_UNCERTAINTY, BELOW_FLOOD)
        flood_class, depth, uncertainty, is_below = (flood_map.sample(band, number)[0] for band in bands)
        if depth != NODATA:
            band, error = depth_band(np.array([depth * DEPTH.step]))[0], np.ceil(uncertainty * DEPTH.step * 2) / 2
            yield f"The water here is {band} deep, give or take {error:g} m, by the DEM's heights along its shore."
        elif flood_class == FloodClass.NORMAL_WATER:
            yield "Normal water has no depth, since a DEM does not know its bed."
        elif flood_class in HARMFUL:
            yield "This water has no depth: its shore gives no level, or the DEM does not show its bed."
        elif is_below:
            yield "This spot lies below the surface of the flood beside it, and is joined to that flood."

    def _strips(self, draft: Draft) -> Generator[Strip]:
        ground = Ground.store(self.dem, self.grid, draft.stored.folder / "ground.raw")
        step = ground.step * max(1, round(below_flood.CELL_M / max(ground.grid.pixel_m)))
        with ThreadPoolExecutor(1) as pool:
            storing = pool.submit(_store_cover, draft, step)
            surface, cover = WaterSurface.fit(find_shore(draft, ground), self.grid), storing.result()
        release_freed(self.grid)
        for rows in chunks(ground.grid.window, step // ground.step, _BLOCK_CELLS):
            block = _Block.read(rows, ground, cover, surface, step)
            whole = Window(0, rows.row_off * ground.step, self.grid.width, rows.height * ground.step)
            for strip in map(draft.strip, chunks(whole.intersection(self.grid.window), step)):
                depth, uncertainty = self._measure(strip, block, ground.step, surface)
                below = self._flag_below(strip, block, step)
                yield strip.with_bands({DEPTH: depth, DEPTH_UNCERTAINTY: uncertainty, BELOW_FLOOD: below})

    def _measure(self, strip: Strip, block: _Block, step: int, surface: WaterSurface) -> np.ndarray:
        """The strip's depth and its uncertainty, as stored. The block's cells are ``step`` pixels a side."""
        import cv2

        out, water = np.full((2, *strip.classes.shape), NODATA, np.uint8), is_any(strip.classes, HARMFUL)
        runs = find_runs(water.view(np.uint8), strip.top)
        if not len(pieces := chop(runs[runs["class"] == 1], _PIECE_PIXELS)):
            return out
        pool, sizes = surface.pools.at(pixel_numbers(pieces, "start", self.grid.width)), lengths(pieces)
        rows, columns = pieces["row"], (pieces["start"] + pieces["stop"]) // 2
        level = np.where(surface.error[pool] <= _MAX_ERROR_M, surface.level(pool, rows + 0.5, columns), np.nan)
        # A DEM with coarse cells has smoothed away some of the relief.
        relief = np.maximum(block.relief[rows // step - block.top, columns // step] - 2 * surface.noise_m**2, 0)
        lost = relief * min(1, max(self.dem.cell_m) / RELIEF_M) ** 2
        error = np.sqrt(surface.error[pool] ** 2 + surface.noise_m**2 + lost)
        level[error > _MAX_UNCERTAINTY_M] = np.nan

        first = strip.top // step - block.top - 1
        heights = block.heights[first : first + -(-len(water) // step) + 2]
        heights = cv2.resize(heights, None, fx=step, fy=step)[step : step + len(water), : water.shape[1]][water]
        entry = (level.astype(np.float32).repeat(sizes) - heights) / _DIFFERENCE_M + (len(_DIFFERENCES) / 2 + 0.5)
        depth = _depths(surface.noise_m).take(np.fmax(entry, 0).astype(np.int32), mode="clip")
        error = np.fmin(np.ceil(error / DEPTH_UNCERTAINTY.step), NODATA - 1).astype(np.uint8).repeat(sizes)
        out[0][water], out[1][water] = depth, np.where(depth == NODATA, depth, error)
        return out

    def _flag_below(self, strip: Strip, block: _Block, step: int) -> np.ndarray:
        """The strip's `BELOW_FLOOD`. Dry ground that has it becomes possible water."""
        import cv2

        (rows, columns), first = strip.classes.shape, strip.top // step - block.below_top
        cells = block.below[first : first + -(-rows // step)]
        below, bands = np.zeros((rows, columns), bool), strip.auxiliary
        if cells.any():
            found = cv2.resize(cells.view(np.uint8), None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST_EXACT)
            found = found[:rows, :columns].view(bool)
            pixels = below_flood.in_patches(strip.classes, found & ~bands.get(MARKED_DRY, below), self.grid)
            is_dry = strip.classes.take(pixels) == FloodClass.DRY
            if self.reclassifies:
                strip.classes.put(pixels[is_dry], FloodClass.POSSIBLE_WATER)
            below.put(pixels if self.reclassifies else pixels[~is_dry], True)
        if BELOW_FLOOD in bands:
            below |= bands[BELOW_FLOOD] & is_any(strip.classes, (FloodClass.POSSIBLE_WATER, FloodClass.NOT_OBSERVED))
        return below


STAGE = Depth


class _Block(NamedTuple):
    """Full-width rows of the ground, with a margin above and below from which the flood could spread into them."""

    top: int  #: the ground's row that `heights` and `relief` start at
    heights: np.ndarray
    relief: np.ndarray  #: as `denoise` gives it
    below_top: int  #: the row of the coarser cells of `below_flood` that `below` starts at
    below: np.ndarray

    @classmethod
    def read(cls, rows: Window, ground: Ground, cover: np.ndarray, surface: WaterSurface, step: int) -> Self:
        """``cover`` is that of the whole map, on cells of ``step`` pixels a side."""
        import cv2

        cell_m, group = max(ground.grid.pixel_m), step // ground.step
        margin = int(1.25 * below_flood.REACH_M / (cell_m * group)) + 2
        first = max(0, rows.row_off // group - margin)
        cover = np.array(cover[first : (rows.row_off + rows.height) // group + margin])
        top = first * group - 1
        heights, relief = denoise(ground.read(top, top + len(cover) * group + 2), surface.noise_m, cell_m)
        # The highest ground in each cell, so that the flood does not pass through an embankment.
        highest = cv2.dilate(heights[1:-1], np.ones((group, group), np.uint8), anchor=(0, 0))[::group, ::group]
        below = below_flood.find_below(cover, np.ascontiguousarray(highest), surface, first, step)
        return cls(top, heights, relief, first, below)


def _store_cover(draft: Draft, step: int) -> np.ndarray:
    """The `below_flood.Cover` at the middle of each square of ``step`` pixels, in a scratch file."""
    file, grid = draft.stored.folder / "cover.raw", draft.stored.grid
    with file.open("wb") as out:
        for window in draft.stored.windows(step):
            rows, columns = (np.minimum(np.arange(0, n, step) + step // 2, n - 1) for n in (window.height, grid.width))
            bands = {band: draft.read(band, window) for band in below_flood.BANDS if band in draft.bands}
            out.write(below_flood.sort_cover({band: a[rows].take(columns, axis=1) for band, a in bands.items()}).data)
    return np.memmap(file, np.uint8, "r", shape=grid.coarsen(step, step).shape)


def _depths(noise_m: float) -> np.ndarray:
    """The stored depth for each of `_DIFFERENCES`.

    The pixel is known to be wet, so this is the median of the positive depths that the DEM's error allows.
    """
    from scipy.special import log_ndtr, ndtri_exp

    # Smoothing has taken out about half of the noise's variance.
    error = max(noise_m / np.sqrt(2), 0.01)
    metres = _DIFFERENCES - error * ndtri_exp(log_ndtr(_DIFFERENCES / error) - np.log(2))
    # What is too deep to store is too deep for a flood, and becomes no data.
    stored = np.clip(np.round(metres / DEPTH.step), 1, NODATA).astype(np.uint8)
    stored[max(-_MAX_ABOVE_M - 2 * noise_m, _DIFFERENCES[0]) >= _DIFFERENCES] = NODATA
    return stored
