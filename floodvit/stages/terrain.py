"""Rule out dark ground where water cannot stand: on slopes, and high above the drainage.

A DEM can be wrong about that. It counts trees as ground, and a deep channel lifts the HAND of a whole floodplain.
So water that is level with the flood, and joined to it, stays.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from platformdirs import user_cache_path
from rasterio.windows import Window

from floodvit.classes import NODATA, OBSERVED, WET, FloodClass, is_any
from floodvit.errors import require
from floodvit.fields import files, local
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.regions import Regions, find_regions, in_group
from floodvit.floodmap.runs import expand, lengths, pixel_numbers
from floodvit.grid import Grid
from floodvit.memory import release_freed
from floodvit.sources.dem import Dem
from floodvit.sources.source import MapSource, Source
from floodvit.stages.draft import Draft, in_parts
from floodvit.stages.drainage import CELL_M, Drainage
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.strip import CLASSES, HAND, HIGH, KNOWN_WATER, MARKED_WATER, PROBABILITY, STEEP, UNSURE, MapBand, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: Banks and tree lines are steep too, so a slope counts only from this height above the drainage.
_BANK_M = 5
#: The most that trees, or a deep channel, add to the HAND of a floodplain.
_DEM_ERROR_M = 25
_LEVEL_DEGREES = 2
#: A patch that mostly slopes may be a grove if it is no wider than this.
_MAX_GROVE_M = 300
#: A bank stays water if this much of its edge is water, and less than this much of it is hillside.
_WET_EDGE, _HILL_EDGE = 0.55, 0.1
#: A draft's own classes are `_Relief`, so it keeps the map's in this band.
_MAP_CLASSES = MapBand("map_classes")


@dataclass
class TerrainConfig:
    """conf/terrain/default.yaml explains each key."""

    dem: Annotated[
        list[str], files("--dem", "heights, as a file or tiles: for depth, terrain correction and ruling out hills")
    ]
    max_height_m: float
    max_slope_deg: float
    drainage_km2: float
    cache_dir: Annotated[str | None, local()]

    def __post_init__(self) -> None:
        require(self.max_height_m > 0, "terrain.max_height_m", "metres above 0")
        require(0 < self.max_slope_deg <= 90, "terrain.max_slope_deg", "degrees, up to 90")
        require(0 < self.drainage_km2 <= 10, "terrain.drainage_km2", "square kilometres, up to 10")
        require(self.cache_dir != "", "terrain.cache_dir", "a folder")


class _Relief(IntEnum):
    """What the DEM makes of each pixel. The last three look like water, and are too steep or too high."""

    NO_WATER = 0
    WATER = 1
    LEVEL = 2
    BANK = 3  #: sloping, but no higher than the DEM may be in error
    HILL = 4


@dataclass(frozen=True)
class Terrain(Stage):
    drainage: Drainage
    grid: Grid  #: the map's
    config: TerrainConfig
    excludes: bool  #: a map that is already made is only given its HAND

    needs = (KNOWN_WATER, MARKED_WATER, UNSURE)
    provides = (HAND, STEEP, HIGH)
    unused = MappingProxyType({"terrain": None})
    is_optional = True

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        if not (terrain := config.terrain).dem:
            return None
        drainage = Drainage(Dem.open(terrain.dem, source.grid), terrain.drainage_km2)
        return cls(drainage, source.grid, terrain, not isinstance(source, MapSource))

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        """Make such ground not observed, unless a reference or an analyst knows of water there."""
        work.progress("terrain", 0)
        read = self._prepare(self.grid, work.scratch)
        release_freed(self.grid)
        if not self.excludes:
            return (self._measure(strip, read)[0] for strip in strips)
        doubted = (self._doubt(*self._measure(part, read)) for strip in strips for part in in_parts(strip))
        draft = FloodMap.store(doubted, self.grid, work.scratch / "terrain", summed=False)
        wet = (runs[runs["class"] != _Relief.NO_WATER] for runs in map(draft.runs, draft.windows()))
        regions = find_regions(wet, lambda runs: runs["class"], self.grid, draft.folder / "regions")
        return _Screened(draft, regions, _stays_water(regions, max(self.grid.pixel_m)))

    def statement(self, flood_map: FloodMap) -> Statement:
        name = self.drainage.dem.layer.name
        excluded = {flag.name: flood_map.flagged_ha(flag) if flag in flood_map.bands else 0.0 for flag in (STEEP, HIGH)}
        seen = sum(flood_map.area_ha[flood_class] for flood_class in OBSERVED) + sum(excluded.values())
        share = (flood_map.flagged_ha(HAND, OBSERVED) + sum(excluded.values())) / seen if seen else None
        terrain = {
            "dem": name,
            "covered_pct": share and round(100 * share, 1),
            "excluded_ha": {reason: round(area, 4) for reason, area in excluded.items()},
        }
        if share is None or share >= 0.99:
            return Statement({"terrain": terrain}, credits=self.drainage.dem.layer.credits)
        warning = f"{name} covers only {share:.0%} of the ground seen. Nothing is excluded on the rest."
        return Statement({"terrain": terrain}, [warning], self.drainage.dem.layer.credits)

    def explain(self, flood_map: FloodMap, pixel: tuple[int, int]) -> Iterator[str]:
        spot = self.grid.crop(Window(*pixel[::-1], 1, 1))
        hand, slope = (band.item() for band in self._prepare(spot, flood_map.folder)(spot))
        if hand == NODATA:
            yield "The DEM does not cover this spot."
        else:
            yield f"This spot is {hand * HAND.step:g} m above its drainage, on a slope of {slope} degrees."

    def _prepare(self, ground: Grid, scratch: Path) -> Callable[[Grid], np.ndarray]:
        cache = Path(self.config.cache_dir or user_cache_path("floodvit") / "terrain")
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
        if not os.access(cache, os.W_OK):
            # A service may have no cache. numba then needs a folder too, or it refuses to load pyflwdir.
            cache = scratch
            os.environ.setdefault("NUMBA_CACHE_DIR", str(scratch))
        return self.drainage.prepare(ground, cache)

    def _measure(self, strip: Strip, read: Callable[[Grid], np.ndarray]) -> tuple[Strip, np.ndarray]:
        """The strip with its `HAND`, and its slope in degrees."""
        import cv2

        # The DEM is coarser than most scenes, so it is warped to every other pixel.
        (rows, columns), step = strip.classes.shape, 2 if max(self.grid.pixel_m) < CELL_M / 2 else 1
        hand, slope = (
            cv2.resize(band, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)[:rows, :columns]
            for band in read(self.grid.rows(strip.top, rows).coarsen(step, step))
        )
        return strip.with_bands({HAND: np.ascontiguousarray(hand)}), slope

    def _doubt(self, strip: Strip, slope: np.ndarray) -> Strip:
        """The strip as a draft holds it, with `_Relief` for its classes."""
        hand, most = strip.auxiliary[HAND], self.config.max_height_m
        doubtful = is_any(strip.classes, (FloodClass.FLOOD, FloodClass.WATER)) & (hand != NODATA)
        for vouched in strip.auxiliary.keys() & {KNOWN_WATER, MARKED_WATER}:
            doubtful &= ~strip.auxiliary[vouched]
        steep = doubtful & (slope > int(self.config.max_slope_deg)) & (hand > _steps(_BANK_M))
        doubtful = steep | (doubtful & (hand > _steps(most)))
        relief = is_any(strip.classes, WET).view(np.uint8)
        if (unsure := strip.auxiliary.get(UNSURE)) is not None:
            # The network's mere doubt counts for nothing where no error of the DEM's could let a flood stand.
            settled = np.flatnonzero(unsure & (hand > _steps(most + _DEM_ERROR_M)) & (hand != NODATA))
            settled = settled[slope.take(settled) > _LEVEL_DEGREES]
            strip.classes.put(settled, FloodClass.DRY)
            unsure.put(settled, False)
        sloping = np.where(hand[doubtful] > _steps(most + _DEM_ERROR_M), _Relief.HILL, _Relief.BANK)
        relief[doubtful] = np.where(slope[doubtful] > _LEVEL_DEGREES, sloping, _Relief.LEVEL)
        return strip.with_bands({_MAP_CLASSES: strip.classes, STEEP: steep})._replace(classes=relief)


STAGE = Terrain


class _Screened(Draft):
    """The map after the exclusions. They are made as it is read, so that the next stage needs no draft of its own."""

    def __init__(self, stored: FloodMap, regions: Regions, stays_water: np.ndarray) -> None:
        super().__init__(stored)
        self.bands = (*(band for band in stored.bands if band != _MAP_CLASSES), HIGH)

        @lru_cache(maxsize=2)
        def excluded(window: Window) -> np.ndarray:
            runs = stored.runs(window)
            runs = runs[runs["class"] > _Relief.WATER]
            starts = pixel_numbers(runs, "start", window.width)
            goes = ~stays_water[regions.at(starts)]
            return expand(starts[goes] - window.row_off * window.width, lengths(runs)[goes])[1]

        self._excluded = excluded

    def read(self, band: MapBand, window: Window) -> np.ndarray:
        if band in (STEEP, HIGH):
            pixels, flag = self._excluded(window), np.zeros((window.height, window.width), bool)
            flag.put(pixels, self.stored.sample(STEEP, pixels + window.row_off * window.width) == (band == STEEP))
            return flag
        values = self.stored.read(_MAP_CLASSES if band == CLASSES else band, window)
        if band in (CLASSES, PROBABILITY):
            values.put(self._excluded(window), FloodClass.NOT_OBSERVED if band == CLASSES else NODATA)
        return values


def _stays_water(regions: Regions, pixel_m: float) -> np.ndarray:
    """For each region of a draft: whether it is undoubted water, or is level with such water and joins it."""
    water, level, bank, hill = (regions.flood_class == relief for relief in list(_Relief)[1:])
    joined = in_group(regions.join(~hill), water) > 0

    def measured(among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patch that each of these regions is in, and the length of that patch's edge."""
        patch = regions.join(among)
        return patch, in_group(patch, regions.perimeter - regions.contact(among))

    patch, edge = measured(level | bank)
    area = in_group(patch, regions.pixels)
    plausible = (in_group(patch, regions.pixels * level) >= area / 2) | (2 * area * pixel_m <= _MAX_GROVE_M * edge)
    # The edge of a grove lies in the flood. A hillside's shadow only touches it, and goes on up the hill.
    banks, edge = measured(bank)
    in_the_flood = in_group(banks, regions.contact(water | level)) >= _WET_EDGE * edge
    below_hills = in_group(banks, regions.contact(hill)) < _HILL_EDGE * edge
    return water | (joined & plausible & (level | (bank & in_the_flood & below_hills)))


def _steps(metres: float) -> int:
    return int(min(metres / HAND.step, NODATA))
