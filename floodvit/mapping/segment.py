"""Classify a scene strip by strip. Prediction and evaluation both come through here."""

import os
import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from floodvit.errors import require
from floodvit.ingest import Modality, Scene
from floodvit.mapping.classes import UNKNOWN, Cover
from floodvit.model import runtime
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.segmenter import NetworkSegmenter, Segmenter, ThresholdSegmenter
from floodvit.tiling import RowQueue, TilingConfig, map_tiles

T = TypeVar("T")


@dataclass
class SegmentConfig:
    """conf/segment/default.yaml explains each key."""

    method: str
    checkpoint: str | None
    threshold: float
    device: str
    runtime: str
    precision: str

    def __post_init__(self) -> None:
        require(self.method in ("network", "threshold"), "segment.method", "network or threshold")
        require(
            self.checkpoint is None or (self.method == "network" and self.checkpoint != ""),
            "segment.checkpoint",
            "a file, for the network",
        )
        require(0 < self.threshold < 1, "segment.threshold", "a probability between 0 and 1")
        require(bool(re.fullmatch(runtime.DEVICES, self.device)), "segment.device", "auto, cpu, cuda or cuda:N")
        require(self.runtime in runtime.RUNTIMES, "segment.runtime", " or ".join(runtime.RUNTIMES))
        require(self.precision in runtime.PRECISIONS, "segment.precision", " or ".join(runtime.PRECISIONS))


class Strip(NamedTuple):
    """Full-width rows of a map, both uint8."""

    classes: np.ndarray
    percent: np.ndarray


def load_segmenter(modality: Modality, config: SegmentConfig) -> Segmenter:
    """The configured segmenter. A network is loaded once and shared, until its file changes."""
    if config.method == "threshold":
        return ThresholdSegmenter()
    path = Path(config.checkpoint) if config.checkpoint else shipped(modality)
    modified = path.stat().st_mtime_ns if os.path.isfile(path) else None  # noqa: PTH113
    return _load_network(path.absolute(), modified, config.runtime, config.device, config.precision)


@lru_cache(maxsize=2)
def _load_network(path: Path, modified: int | None, engine: str, device: str, precision: str) -> Segmenter:
    checkpoint = read_checkpoint(path)
    opened = runtime.open_runtime(checkpoint, engine, device, precision)
    return NetworkSegmenter(checkpoint.card, opened, path.name, checkpoint.sha256)


def segment(scene: Scene, segmenter: Segmenter, tiling: TilingConfig, threshold: float) -> Iterator[Strip]:
    """Yield the map from the top. Reading runs one strip ahead of the network, in a thread."""
    segmenter.check(scene)
    blank = np.zeros((len(segmenter.outputs), segmenter.tile, segmenter.tile), np.float32)

    def predict(tiles: list[np.ndarray]) -> list[np.ndarray]:
        seen = [not np.isnan(tile[0]).all() for tile in tiles]
        results = iter(segmenter([tile for tile, use in zip(tiles, seen, strict=True) if use], scene.band_names))
        return [next(results) if use else blank for use in seen]

    # What was not seen goes round the network, as a class, and is laid over its answer.
    waiting: deque[np.ndarray] = deque()
    unseen = RowQueue(waiting.popleft() for _ in range(scene.grid.height))

    def values() -> Generator[np.ndarray, None, None]:
        for pixels in scene.strips():
            codes = np.isnan(pixels.values[0]) * np.uint8(Cover.OUTSIDE)
            np.copyto(codes, np.uint8(Cover.NOT_OBSERVED), where=pixels.hidden)
            waiting.append(codes)
            yield pixels.values

    top = 0
    with closing(_read_ahead(values())) as strips:
        for blended in map_tiles(predict, strips, scene.grid.shape, segmenter.tile, tiling):
            bottom = top + blended.shape[1]
            yield _classify(dict(zip(segmenter.outputs, blended, strict=True)), unseen.rows(top, bottom), threshold)
            top = bottom


def _classify(probability: dict[str, np.ndarray], unseen: np.ndarray, threshold: float) -> Strip:
    if "hidden" in probability:
        unseen = np.maximum(unseen, (probability["hidden"] >= 0.5) * np.uint8(Cover.NOT_OBSERVED))
    classes = np.maximum(unseen, (probability["water"] >= threshold) * np.uint8(Cover.WATER))
    percent = (probability["water"] * 100 + 0.5).astype(np.uint8)
    np.copyto(percent, UNKNOWN, where=unseen > 0)
    return Strip(classes, percent)


def _read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
