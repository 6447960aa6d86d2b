"""Join the radar and the optical map of one piece of ground, on the first scene's grid."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np

from floodvit.classes import NODATA
from floodvit.errors import InputError, require
from floodvit.fields import files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.sources import IngestConfig, Modality
from floodvit.sources.mosaic import open_companion
from floodvit.sources.source import Source
from floodvit.sources.times import utc_text
from floodvit.stages.neighbourhood import with_margin
from floodvit.stages.segment import Segment, classify, is_water
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.strip import DISPUTED, OPTICAL, PASS, PROBABILITY, RADAR, MapBand, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: Optical's share of the log-odds where both see the ground. Under a clear sky it is usually the better witness.
_OPTICAL_WEIGHT = 0.55
#: Within this many hours a flood is taken not to have moved.
_SAME_TIME_H = 6
#: A pass that is further off than this, and than ``blend_hours``, says nothing of the flood.
_OTHER_SEASON_H = 14 * 24
#: The flood has risen since an earlier pass where, within this distance, this share of the ground has gone under.
_RISEN_M, _RISEN_SHARE = 1000, 0.1
#: Only the other scene saw it.
_FILLED_IN = MapBand("filled_in", is_flag=True)
_SENSOR = {Modality.SAR: RADAR, Modality.OPTICAL: OPTICAL}


@dataclass
class FuseConfig:
    """conf/fuse/default.yaml explains each key."""

    ingest: IngestConfig
    scene: Annotated[
        list[str], files("--with", "the other sensor's view of the same ground, to fuse", "SCENE", "fuse_with")
    ]
    checkpoint: Annotated[str | None, files()]
    blend_hours: float

    def __post_init__(self) -> None:
        require(0 <= self.blend_hours < 1e12, "fuse.blend_hours", "0 or more")


@dataclass(frozen=True)
class Fusion(Stage):
    first: Segment
    other: Segment  #: cut to the surroundings of the first
    blend_hours: float
    possible: float  #: the probability from which ground is possible water

    provides = (RADAR, OPTICAL, DISPUTED, PASS, _FILLED_IN)
    unused = MappingProxyType({"fusion": None})

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        """A scene of the same kind or of other ground is refused."""
        if not config.fuse.scene or not (first := Segment.open(source, config)):
            return None
        reading = config.reading(replace(config.fuse.ingest, area=config.ingest.area or config.fuse.ingest.area))
        other = open_companion(config.fuse.scene, reading, source, "--with", "fuse")
        if other.modality in first.segmenters:
            raise InputError(other.source, f"both scenes are {other.modality}", "Give --with one radar and one optical")
        segmenting = replace(config.segment, checkpoint=config.fuse.checkpoint)
        segment = Segment.of(other, segmenting, config.tiling)
        return cls(first, segment, config.fuse.blend_hours, config.possible.probability or 0)

    @property
    def hours_later(self) -> float | None:
        """How long after the first pass the other came; negative if before."""
        first, other = self.first.source.acquired, self.other.source.acquired
        return (other - first).total_seconds() / 3600 if first and other else None

    @property
    def blended(self) -> bool:
        return abs(self.hours_later or 0) <= self.blend_hours

    @property
    def is_used(self) -> bool:
        return abs(self.hours_later or 0) <= max(self.blend_hours, _OTHER_SEASON_H)

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        if not self.is_used:
            yield from strips
            return
        grid, threshold = self.first.source.grid, self.first.segmenter.threshold
        other, fused = self.other.map_aside(work, "other"), self._table()
        reach = round(_RISEN_M / max(grid.pixel_m)) if (self.hours_later or 0) < -_SAME_TIME_H else 0

        def probabilities(strip: Strip) -> np.ndarray:
            assert strip.probability is not None
            return np.stack(
                [strip.probability, other.reprojected(PROBABILITY, grid.rows(strip.top, len(strip.classes)))]
            )

        for (classes, _, earlier_bands, top), around, rows in with_margin(strips, probabilities, reach, grid.height):
            mine, theirs = around[:, rows]
            first_saw, other_saw = mine != NODATA, theirs != NODATA
            bands = {_SENSOR[self.first.source.modality]: first_saw, _SENSOR[self.other.source.modality]: other_saw}
            disputed = first_saw & other_saw & np.not_equal(*self._waters(mine, theirs))
            bands |= {DISPUTED: disputed, _FILLED_IN: other_saw & ~first_saw}
            if times := self._pass_times():
                # Ground that only the other scene saw is as old as that scene.
                own = earlier_bands.get(PASS, np.where(first_saw, np.uint8(0), np.uint8(NODATA)))
                bands[PASS] = np.where(bands[_FILLED_IN], np.uint8(len(times) - 1), own)
            percent = fused[mine.astype(np.uint16) << 8 | theirs]
            if reach and bands[_FILLED_IN].any():
                outdated = bands[_FILLED_IN] & self._has_risen(*around, reach=reach)[rows]
                np.maximum(percent, self._doubtful_percent, out=percent, where=outdated)
            yield classify(percent, classes * (percent == NODATA), threshold)._replace(
                auxiliary={**earlier_bands, **bands}, top=top
            )

    def statement(self, flood_map: FloodMap) -> Statement:
        if not self.is_used:
            return Statement(self.unused, scene_warnings=self._time_warnings())
        other = self.other.source
        fusion = {
            "scene": other.name,
            **other.pass_facts,
            "hours_later": self.hours_later and round(self.hours_later, 2),
            "blended": self.blended,
            "filled_in_ha": round(flood_map.flagged_ha(_FILLED_IN), 1),
            "input": other.describe(),
            "model": self.other.segmenter.describe(),
        }
        summary: dict[str, Any] = {"fusion": fusion}
        if times := self._pass_times():
            summary["input"] = self.first.source.describe() | {"pass_times_utc": times}
        if not flood_map.flagged_ha(_SENSOR[other.modality]):
            return Statement(summary, scene_warnings=[f"{other.name} saw none of this ground, and adds nothing."])
        sensor = f"{self.first.source.pass_facts['sensor']} + {fusion['sensor']}"
        warnings = [*(f"{other.name}: {warning}" for warning in other.warnings), *self._time_warnings()]
        return Statement(summary | {"sensor": sensor}, scene_warnings=warnings)

    @property
    def _doubtful_percent(self) -> np.uint8:
        """The least probability that is not left as dry, which is short of water."""
        possible, water = (math.ceil(round(100 * p, 6)) for p in (self.possible, self.first.segmenter.threshold))
        return np.uint8(min(possible, water - 1))

    def _waters(self, mine: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each scene's probability is that of water."""
        return is_water(mine, self.first.segmenter.threshold), is_water(theirs, self.other.segmenter.threshold)

    def _has_risen(self, mine: np.ndarray, theirs: np.ndarray, *, reach: int) -> np.ndarray:
        """Where much of the ground that both saw, within ``reach`` pixels, is water only in the first scene."""
        import cv2

        (wet, was_wet), both = self._waters(mine, theirs), (mine != NODATA) & (theirs != NODATA)
        risen, seen = (
            cv2.boxFilter(flag.view(np.uint8), cv2.CV_32F, (2 * reach + 1,) * 2, borderType=cv2.BORDER_CONSTANT)
            for flag in (both & wet & ~was_wet, both)
        )
        return risen > _RISEN_SHARE * seen

    def _pass_times(self) -> list[str]:
        """The first source's times and then the other's, if the other is from another time."""
        first, other = self.first.source, self.other.source
        if not (first.acquired and other.acquired and abs(self.hours_later or 0) > _SAME_TIME_H):
            return []
        return list(map(utc_text, [*getattr(first, "pass_times", [first.acquired]), other.acquired]))

    def _table(self) -> np.ndarray:
        """The fused percent, at 256 times the first scene's percent plus the other's."""
        mine, theirs = np.indices((256, 256)).reshape(2, -1)
        optical = self.first.source.modality is Modality.OPTICAL
        weight = (_OPTICAL_WEIGHT if optical else 1 - _OPTICAL_WEIGHT) if self.blended else 1
        odds = [percent / (100 - percent) for percent in np.clip([mine, theirs], 0.4, 99.6)]
        both = (100 - 100 / (1 + odds[0] ** weight * odds[1] ** (1 - weight))).round()
        hours, doubtful = self.hours_later, self._doubtful_percent
        if self.blended and (hours is None or abs(hours) > _SAME_TIME_H):
            # The flood may have moved, so what either pass calls water is not dry.
            both = np.where(np.logical_or(*self._waters(mine, theirs)), np.maximum(both, doubtful), both)
            if hours:
                # Nor can the earlier pass take away the later one's water, or its possible water.
                later = theirs if hours > 0 else mine
                both = np.where(later >= doubtful, np.maximum(later, both), both)
        return np.select([mine == NODATA, theirs == NODATA], [theirs, mine], both).astype(np.uint8)

    def _time_warnings(self) -> list[str]:
        if (hours := self.hours_later) is None:
            use = "They are taken to be of one day, and water that the other overrules is left as possible water"
            return [f"The time between the two passes is unknown. {use}. Give --acquired and fuse.ingest.acquired."]
        if abs(hours) <= _SAME_TIME_H:
            return []
        gap = f"{abs(hours):.0f} hours" if abs(hours) <= 48 else f"{abs(hours) / 24:.1f} days"
        use = "the water may have moved" if self.blended else "it only fills in ground that the first did not see"
        if not self.is_used:
            use = "it was not used" + ". Give a pass from before the flood with --before" * (hours < 0)
        order = "later" if hours > 0 else "earlier"
        return [f"The passes are {gap} apart: {self.other.source.name} is the {order}, and {use}."]


STAGE = Fusion
