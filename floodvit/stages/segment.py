"""The first stage: classify a scene strip by strip. Evaluation and the scenes that other stages map come here too."""

import math
import os
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from floodvit.classes import NODATA, OBSERVED, FloodClass, is_any
from floodvit.errors import require
from floodvit.fields import files, local, option
from floodvit.floodmap.flood_map import FloodMap
from floodvit.memory import release_freed
from floodvit.model import runtime
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.segmenter import NetworkSegmenter, Segmenter, ThresholdSegmenter
from floodvit.sources import Modality, Scene
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.mosaic import Mosaic
from floodvit.sources.overlay import chunks, window_under
from floodvit.sources.source import Source
from floodvit.stages.stage import Stage, Statement, Watch, Workspace
from floodvit.strip import CLASSES, OPTICAL, PASS, PROBABILITY, RADAR, MapBand, Strip
from floodvit.tiling import RowQueue, TilingConfig, map_tiles, run_ahead

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig


#: The scene's first polarisation, from `_DARKEST_DB` up. A map has it only where it is to be compared with another.
BACKSCATTER, _DARKEST_DB = MapBand("backscatter", step=0.25), -45


@dataclass
class SegmentConfig:
    """conf/segment/default.yaml explains each key."""

    method: str
    checkpoint: Annotated[str | None, files("--checkpoint", "weights other than the shipped ones")]
    threshold: float | None
    device: Annotated[str, option("--device", "auto, cpu, cuda or cuda:N", "DEVICE", is_local=True)]
    runtime: Annotated[str, local()]
    precision: str

    def __post_init__(self) -> None:
        require(self.method in ("network", "threshold"), "segment.method", "network or threshold")
        require(
            self.checkpoint is None or (self.method == "network" and self.checkpoint != ""),
            "segment.checkpoint",
            "a file, for the network",
        )
        require(self.threshold is None or 0 < self.threshold < 1, "segment.threshold", "a probability between 0 and 1")
        require(bool(re.fullmatch(runtime.DEVICES, self.device)), "segment.device", "auto, cpu, cuda or cuda:N")
        require(self.runtime in runtime.RUNTIMES, "segment.runtime", " or ".join(runtime.RUNTIMES))
        require(self.precision in runtime.PRECISIONS, "segment.precision", " or ".join(runtime.PRECISIONS))


@dataclass(frozen=True)
class Segment(Stage):
    """A scene with its segmenter, or a mosaic with one for each of its parts."""

    source: Scene | Mosaic
    segmenters: Mapping[Modality, Segmenter]
    tiling: TilingConfig
    keeps_backscatter: bool = False

    provides = (RADAR, OPTICAL, PASS, BACKSCATTER)
    unused = MappingProxyType({"model": None})

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        if not isinstance(source, Scene | Mosaic):
            return None
        return cls.of(source, config.segment, config.tiling, keeps_backscatter=bool(config.reference.before))

    @classmethod
    def of(
        cls, source: Scene | Mosaic, config: SegmentConfig, tiling: TilingConfig, keeps_backscatter: bool = False
    ) -> Self:
        scenes = [part.scene for part in source.parts] if isinstance(source, Mosaic) else [source]
        segmenters = {scene.modality: load_segmenter(scene.modality, config).suited_to(scene) for scene in scenes}
        return cls(source, segmenters, tiling, keeps_backscatter and {*segmenters} == {Modality.SAR})

    @property
    def segmenter(self) -> Segmenter:
        return self.segmenters[self.source.modality]

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        if isinstance(self.source, Mosaic):
            return self._composite(self.source, work)
        watches: list[Watch] = [partial(work.backdrop.add, self.source.band_names), *work.watches]
        if not self.keeps_backscatter:
            return segment(self.source, self.segmenter, self.tiling, watches)
        waiting: deque[np.ndarray] = deque()
        kept = RowQueue(waiting.popleft() for _ in range(self.source.grid.height))
        watches.append(lambda pixels: waiting.append(_as_bytes(pixels.values[0])))
        return (
            strip.with_bands({BACKSCATTER: kept.rows(strip.top, strip.top + len(strip.classes))})
            for strip in segment(self.source, self.segmenter, self.tiling, watches)
        )

    def map_aside(self, work: Workspace, name: str, backdrop: Backdrop | None = None) -> FloodMap:
        """Map a further scene on its own grid, in a scratch folder of this ``name``."""
        grid, folder = self.source.grid, work.scratch / name
        folder.mkdir()
        aside = Workspace(folder, backdrop or Backdrop(grid), work.progress)
        flood_map = FloodMap.store(self.apply((), aside), grid, folder, summed=False)
        release_freed(grid)
        return flood_map

    def statement(self, flood_map: FloodMap) -> Statement:
        return Statement({"model": self.segmenter.describe()}, self.segmenter.warnings)

    def _composite(self, mosaic: Mosaic, work: Workspace) -> Iterator[Strip]:
        """Map the parts one at a time, and give each pixel from the last part that saw it."""
        maps, times, has_passes = [], mosaic.pass_times, len({part.scene.acquired for part in mosaic.parts}) > 1
        for number, (scene, _) in enumerate(mosaic.parts):
            work.progress("mapping parts", number / len(mosaic.parts))
            backdrop = Backdrop(scene.grid, work.scratch)
            maps.append(replace(self, source=scene).map_aside(work, f"part{number}", backdrop))
            work.backdrop.paste(backdrop)
        for window in chunks(mosaic.grid.window):
            grid = mosaic.grid.crop(window)
            classes, probability, passes, backscatter = np.full((4, *grid.shape), NODATA, np.uint8)
            by_radar = np.zeros(grid.shape, bool)
            for (scene, used), part in zip(mosaic.parts, maps, strict=True):
                if here := window_under(grid, used):
                    theirs, at = part.reprojected(CLASSES, grid.crop(here)), here.toslices()
                    # Cloud takes the place only of ground that is outside every image so far.
                    taken = is_any(theirs, OBSERVED) | (classes[at] == np.uint8(FloodClass.OUTSIDE))
                    np.copyto(classes[at], theirs, where=taken)
                    np.copyto(probability[at], part.reprojected(PROBABILITY, grid.crop(here)), where=taken)
                    if self.keeps_backscatter:
                        np.copyto(backscatter[at], part.reprojected(BACKSCATTER, grid.crop(here)), where=taken)
                    np.copyto(by_radar[at], scene.modality is Modality.SAR, where=taken)
                    passes[at][taken] = times.index(scene.acquired) if scene.acquired in times else NODATA
            bands = {RADAR: by_radar, OPTICAL: ~by_radar} if len(self.segmenters) > 1 else {}
            bands |= {BACKSCATTER: backscatter} if self.keeps_backscatter else {}
            passes[probability == NODATA] = NODATA
            yield Strip(classes, probability, bands | ({PASS: passes} if has_passes else {}), window.row_off)


STAGE = Segment


def _as_bytes(decibels: np.ndarray) -> np.ndarray:
    steps = np.clip((decibels - _DARKEST_DB) / BACKSCATTER.step + 0.5, 0, NODATA - 1)
    return np.nan_to_num(steps, copy=False, nan=NODATA).astype(np.uint8)


def checkpoint_path(modality: Modality, config: SegmentConfig) -> Path:
    return Path(config.checkpoint) if config.checkpoint else shipped(modality)


def load_segmenter(modality: Modality, config: SegmentConfig) -> Segmenter:
    """The configured segmenter. A network is loaded once and shared, until its file changes."""
    if config.method == "threshold":
        return ThresholdSegmenter(config.threshold or 0.5)
    path = checkpoint_path(modality, config)
    modified = path.stat().st_mtime_ns if os.path.isfile(path) else None  # noqa: PTH113
    segmenter = _load_network(path.absolute(), modified, config.runtime, config.device, config.precision)
    return replace(segmenter, card=replace(segmenter.card, threshold=config.threshold or segmenter.threshold))


@lru_cache(maxsize=2)
def _load_network(path: Path, modified: int | None, engine: str, device: str, precision: str) -> NetworkSegmenter:
    checkpoint = read_checkpoint(path)
    opened = runtime.open_runtime(checkpoint, engine, device, precision)
    return NetworkSegmenter(checkpoint.card, opened, path.name, checkpoint.sha256)


def segment(scene: Scene, segmenter: Segmenter, tiling: TilingConfig, watches: Sequence[Watch] = ()) -> Iterator[Strip]:
    """Yield the map from the top. Reading, the network and the caller each work in a thread of their own."""
    segmenter = segmenter.suited_to(scene)
    blank = np.zeros((len(segmenter.outputs), segmenter.tile, segmenter.tile), np.float32)

    def predict(tiles: Iterable[np.ndarray]) -> list[np.ndarray]:
        seen = []

        def is_seen(tile: np.ndarray) -> bool:
            seen.append(not (np.isnan(tile[0, 0, 0]) and np.isnan(tile[0]).all()))
            return seen[-1]

        results = iter(segmenter(filter(is_seen, tiles), scene.band_names))
        return [next(results) if use else blank for use in seen]

    # What was not seen goes round the network, as a class, and is laid over its answer.
    waiting: deque[np.ndarray] = deque()
    unseen = RowQueue(waiting.popleft() for _ in range(scene.grid.height))

    def values() -> Generator[np.ndarray]:
        for pixels in scene.strips():
            for watch in watches:
                watch(pixels)
            codes = np.isnan(pixels.values[0]).view(np.uint8) * np.uint8(FloodClass.OUTSIDE)
            np.copyto(codes, np.uint8(FloodClass.NOT_OBSERVED), where=pixels.hidden)
            waiting.append(codes)
            yield pixels.values

    top = 0

    def as_strip(blended: np.ndarray) -> Strip:
        nonlocal top
        first, top = top, top + blended.shape[1]
        codes, probability = unseen.rows(first, top), dict(zip(segmenter.outputs, blended, strict=True))
        if "hidden" in probability:
            codes = np.maximum(codes, (probability["hidden"] >= 0.5).view(np.uint8) * np.uint8(FloodClass.NOT_OBSERVED))
        water = probability["water"]
        water *= 100
        return classify(np.rint(water, out=water).astype(np.uint8), codes, segmenter.threshold)._replace(top=first)

    with (
        closing(run_ahead(values())) as strips,
        closing(map_tiles(predict, strips, scene.grid.shape, segmenter.tile, tiling)) as answers,
    ):
        # A loop's variables would hold the floats while the later stages work.
        yield from map(as_strip, answers)


def is_water(percent: np.ndarray, threshold: float) -> np.ndarray:
    """Whether a probability in whole percent reaches a threshold from 0 to 1."""
    return percent >= math.ceil(round(100 * threshold, 6))


def classify(percent: np.ndarray, unseen: np.ndarray, threshold: float) -> Strip:
    """Call water from the rounded probability, so that the two rasters agree. ``unseen`` is a class, or 0."""
    water = is_water(percent, threshold)
    np.copyto(percent, NODATA, where=unseen > 0)
    return Strip(np.maximum(unseen, water.view(np.uint8) * np.uint8(FloodClass.WATER)), percent)
