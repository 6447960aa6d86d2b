"""Things that turn tiles of a scene into probabilities: the trained network, and a plain threshold."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from floodvit.errors import InputError
from floodvit.ingest import Scene
from floodvit.model.card import Card
from floodvit.model.encoding import encode, missing_bands
from floodvit.model.runtime import Runtime


class Segmenter(Protocol):
    @property
    def tile(self) -> int: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    def check(self, scene: Scene) -> None:
        """Refuse a scene that this segmenter cannot read."""

    def describe(self) -> dict[str, Any]: ...

    def __call__(self, tiles: Sequence[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        """Probabilities (output, tile, tile) for each tile of physical values."""


@dataclass(frozen=True)
class NetworkSegmenter:
    card: Card
    runtime: Runtime
    name: str
    sha256: str | None = None

    @property
    def tile(self) -> int:
        return self.card.tile

    @property
    def outputs(self) -> Sequence[str]:
        return self.card.outputs

    def check(self, scene: Scene) -> None:
        if missing := missing_bands(self.card.channels, scene.band_names):
            cause = f"the {self.card.modality} model {self.name} needs bands that the scene lacks: {', '.join(missing)}"
            raise InputError(scene.source, cause, "Give a checkpoint for this sensor, or none to use the shipped one")

    def describe(self) -> dict[str, Any]:
        card = asdict(self.card)
        del card["trained_on"]
        return {"name": self.name, "sha256": self.sha256, "runtime": self.runtime.name, **card}

    def __call__(self, tiles: Sequence[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        return self.runtime(encode(tile, bands, self.card.channels) for tile in tiles)


@dataclass(frozen=True)
class ThresholdSegmenter:
    """The textbook baseline: dark backscatter, or green brighter than the infrared (MNDWI or NDWI above 0)."""

    tile = 256
    outputs = ("water",)
    _WATER_BELOW_DB = (("crosspol", -22.0), ("copol", -15.0))

    def check(self, scene: Scene) -> None:
        """Every scene has the bands for one of the rules."""

    def describe(self) -> dict[str, Any]:
        return {"name": "threshold"}

    def __call__(self, tiles: Sequence[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        return [self._water(dict(zip(bands, tile, strict=True)))[None].astype(np.float32) for tile in tiles]

    def _water(self, planes: dict[str, np.ndarray]) -> np.ndarray:
        for band, limit in self._WATER_BELOW_DB:
            if band in planes:
                return planes[band] < limit
        return planes["green"] > planes.get("swir16", planes["nir"])
