"""Things that turn tiles of a scene into probabilities: the trained network, and a plain threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from floodvit.errors import InputError
from floodvit.model.card import Card
from floodvit.model.encoding import encode, missing_bands
from floodvit.model.runtime import FasterDevice, Runtime
from floodvit.sources import Modality, Scene

#: By the band to use, best first: the plain and the tuned limit, in dB or of the water index.
_LIMITS = {"crosspol": (-22, -22), "copol": (-15, -15.25), "swir16": (0, -0.28), "nir": (0, -0.22)}
#: The least enlargement worth making, and the most that training has prepared the network for.
_ZOOM = (1.3, 3.2)


class Segmenter(Protocol):
    @property
    def tile(self) -> int: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    @property
    def threshold(self) -> float: ...

    @property
    def warnings(self) -> Sequence[str]: ...

    def suited_to(self, scene: Scene) -> Segmenter:
        """This segmenter, set for the scene's scale and size. It refuses a scene that it cannot read."""

    def describe(self) -> dict[str, Any]: ...

    def __call__(self, tiles: Iterable[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        """Probabilities (output, tile, tile) for each tile of physical values."""


@dataclass(frozen=True)
class NetworkSegmenter:
    card: Card
    runtime: Runtime
    name: str
    sha256: str | None = None
    zoom: float = 1  #: tiles are enlarged this much for the network, and its answers are averaged back

    @property
    def tile(self) -> int:
        return round(self.card.tile / self.zoom)

    @property
    def outputs(self) -> Sequence[str]:
        return self.card.outputs

    @property
    def threshold(self) -> float:
        return self.card.threshold

    @property
    def warnings(self) -> Sequence[str]:
        return self.runtime.warnings

    def suited_to(self, scene: Scene) -> Self:
        if missing := missing_bands(self.card.channels, scene.band_names):
            cause = f"the {self.card.modality} model {self.name} needs bands that the scene lacks: {', '.join(missing)}"
            raise InputError(scene.source, cause, "Give a checkpoint for this sensor, or none to use the shipped one")
        # Radar tells flooded crops from dry ones by their texture, which must be seen at the scale it was learned at.
        suited = self
        if scene.modality is Modality.SAR and scene.grid.crs and self.card.pixel_m:
            zoom = math.sqrt(math.prod(scene.grid.pixel_m)) / self.card.pixel_m
            suited = replace(self, zoom=min(zoom, _ZOOM[1]) if zoom >= _ZOOM[0] else 1)
        if isinstance(self.runtime, FasterDevice):
            self.runtime.expect(math.prod(math.ceil(side / suited.tile) for side in scene.grid.shape))
        return suited

    def describe(self) -> dict[str, Any]:
        card = asdict(self.card)
        del card["trained_on"]
        return {"name": self.name, "sha256": self.sha256, "runtime": self.runtime.name, **card}

    def prepared(self, tile: np.ndarray, bands: Sequence[str]) -> np.ndarray:
        """A tile of physical values, as the network takes it."""
        return _resized(encode(tile, bands, self.card.channels), self.card.tile)

    def __call__(self, tiles: Iterable[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        return [_resized(answer, self.tile) for answer in self.runtime(self.prepared(tile, bands) for tile in tiles)]


def _resized(planes: np.ndarray, side: int) -> np.ndarray:
    if side == planes.shape[-1]:
        return planes
    import cv2

    how = cv2.INTER_LINEAR if side > planes.shape[-1] else cv2.INTER_AREA
    return np.stack([cv2.resize(plane, (side, side), interpolation=how) for plane in planes])


@dataclass(frozen=True)
class ThresholdSegmenter:
    """The baseline: dark backscatter, or green bright against the infrared (MNDWI, or else NDWI).

    Plain, it is the textbook's rule. ``tuned``, it smooths radar over 9 x 9 pixels, and its limits are
    those that score best on the shipped models' training chips.
    """

    threshold: float = 0.5
    tuned: bool = False
    tile = 256
    outputs = ("water",)
    warnings = ()

    def suited_to(self, scene: Scene) -> Self:
        """Every scene has the bands for one of the rules."""
        return self

    def describe(self) -> dict[str, Any]:
        return {"name": "tuned_threshold" if self.tuned else "threshold"}

    def __call__(self, tiles: Iterable[np.ndarray], bands: Sequence[str]) -> list[np.ndarray]:
        return [self._water(dict(zip(bands, tile, strict=True)))[None].astype(np.float32) for tile in tiles]

    def _water(self, planes: dict[str, np.ndarray]) -> np.ndarray:
        band = next(band for band in _LIMITS if band in planes)
        values, limit = planes[band], _LIMITS[band][self.tuned]
        if "green" in planes:
            return planes["green"] - values > limit * (planes["green"] + values)
        if self.tuned:
            from scipy.ndimage import uniform_filter

            return uniform_filter(np.nan_to_num(values - limit), 9) < 0
        return values < limit
