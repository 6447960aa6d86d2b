"""Possible water: ground that was seen and not called water, where there is reason to doubt that it is dry.

This stage marks the patches of which the network is unsure. `change` and `depth` have the other reasons.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING, Self

import numpy as np

from floodvit.classes import FloodClass
from floodvit.errors import require
from floodvit.grid import Grid
from floodvit.sources.source import MapSource, Source
from floodvit.stages.neighbourhood import PATCH, in_patches, with_margin
from floodvit.stages.segment import is_water
from floodvit.stages.stage import Stage, Workspace
from floodvit.strip import MARKED_DRY, UNSURE, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig


@dataclass
class PossibleConfig:
    """conf/possible/default.yaml explains each key."""

    probability: float | None

    def __post_init__(self) -> None:
        require(self.probability is None or 0 < self.probability < 1, "possible.probability", "0 to 1, or null")


@dataclass(frozen=True)
class PossibleWater(Stage):
    grid: Grid
    probability: float
    is_stored: bool  #: the map's classes stand, and only their reason is to be found again

    needs = (MARKED_DRY,)
    provides = (UNSURE,)

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        least = config.possible.probability
        return cls(source.grid, least, isinstance(source, MapSource)) if least else None

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        # A loop's variables would hold each strip while the next is made.
        return starmap(self._mark, with_margin(strips, self._is_unsure, PATCH, self.grid.height))

    def _mark(self, strip: Strip, unsure: np.ndarray, own: slice) -> Strip:
        unsure = unsure[own] if self.is_stored else in_patches(unsure)[own]
        np.copyto(strip.classes, np.uint8(FloodClass.POSSIBLE_WATER), where=unsure)
        return strip.with_bands({UNSURE: unsure})

    def _is_unsure(self, strip: Strip) -> np.ndarray:
        if strip.probability is None:
            return np.zeros(strip.classes.shape, bool)
        land = FloodClass.POSSIBLE_WATER if self.is_stored else FloodClass.DRY
        return is_water(strip.probability, self.probability) & (strip.classes == np.uint8(land))


STAGE = PossibleWater
