"""Tell flood from normal water, by what a layer or an earlier pass says of the same ground."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np

from floodvit.classes import LAND, NODATA, OBSERVED, WET, FloodClass, is_any
from floodvit.errors import InputError, require
from floodvit.fields import files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.sources import IngestConfig, Scene
from floodvit.sources.mosaic import Mosaic, open_companion
from floodvit.sources.normal_water import Reading, Reference, WaterRegime, open_references
from floodvit.sources.source import MapSource, Source
from floodvit.sources.times import parse_time
from floodvit.sources.water_kinds import KINDS
from floodvit.stages.change import WET_BEFORE_ON_LAND, compare_passes, is_same_track
from floodvit.stages.lasting import LASTING, keep_lasting_flood
from floodvit.stages.segment import BACKSCATTER, Segment
from floodvit.stages.self_check import FAILED_ALONE, PERMANENT, SelfCheck
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.strip import (
    ALWAYS_DARK,
    BRIGHTENED,
    CLASSES,
    KNOWN_WATER,
    MARKED_DRY,
    MARKED_WATER,
    OCCURRENCE,
    PASS,
    MapBand,
    Strip,
)

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: The class of water on each `WaterRegime`.
_CLASS_OF_WATER = np.zeros(len(WaterRegime), np.uint8)
_CLASS_OF_WATER[[WaterRegime.UNKNOWN, WaterRegime.WET_AT_SOME_TIME]] = FloodClass.WATER
_CLASS_OF_WATER[[WaterRegime.WET_BEFORE, WaterRegime.PERMANENT]] = FloodClass.NORMAL_WATER
_CLASS_OF_WATER[[WaterRegime.DRY, WaterRegime.SEASONAL]] = FloodClass.FLOOD, FloodClass.SEASONAL_WATER
#: The `WaterRegime` of each class of an earlier map.
_REGIME_BEFORE = np.full(256, WaterRegime.UNKNOWN, np.uint8)
_REGIME_BEFORE[list(LAND)], _REGIME_BEFORE[list(WET)] = WaterRegime.DRY, WaterRegime.WET_BEFORE
#: It is water in both maps, on ground that a layer knows as usually dry.
_WET_BEFORE_ON_DRY = MapBand("wet_before_on_dry", is_flag=True)
#: It is water in both maps, and no layer says whether it should be.
_WET_BEFORE_ONLY = MapBand("wet_before_only", is_flag=True)
#: Water that only the earlier pass keeps out of the flood is spoken of from this size, and this share of the flood.
_TOLD_HA, _TOLD_SHARE = 1, 0.1
#: The warning names so many of the passes that failed the check, from the newest.
_NAMED_PASSES = 5


@dataclass
class ReferenceConfig:
    """conf/reference/default.yaml explains each key."""

    ingest: IngestConfig
    water: Annotated[
        list[str], files("--reference-water", "normal water: a mask or a JRC layer, whole or in tiles, or polygons")
    ]
    before: Annotated[list[str], files("--before", "a pass from before the flood, as the reference", "SCENE")]
    kind: str
    permanent_pct: float
    seasonal_pct: float
    same_flood_days: float
    brighter_db: float

    def __post_init__(self) -> None:
        require(self.kind in ("auto", *KINDS), "reference.kind", " or ".join(("auto", *KINDS)))
        require(self.brighter_db > 0, "reference.brighter_db", "decibels above 0")
        require(self.same_flood_days >= 0, "reference.same_flood_days", "0 or more")
        ordered = 0 < self.seasonal_pct <= self.permanent_pct <= 100
        require(ordered, "reference.seasonal_pct or permanent_pct", "0 < seasonal_pct <= permanent_pct <= 100")


@dataclass(frozen=True)
class References(Stage):
    source: Source
    layers: list[Reference]
    before: Segment | None  #: the earlier pass, cut to the surroundings of ``source``
    brighter_db: float
    same_flood_days: float

    needs = (BACKSCATTER, MARKED_WATER, MARKED_DRY)
    provides = (
        KNOWN_WATER,
        OCCURRENCE,
        PERMANENT,
        FAILED_ALONE,
        BRIGHTENED,
        ALWAYS_DARK,
        _WET_BEFORE_ON_DRY,
        LASTING,
        _WET_BEFORE_ONLY,
    )
    unused = MappingProxyType({"references": [], "permanent_water_found_pct": None})

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        own = config.reference
        before = _open_before(source, config) if own.before else None
        layers = open_references(own.water, Reading(own.kind, own.permanent_pct, own.seasonal_pct), source.grid)
        return cls(source, layers, before, own.brighter_db, own.same_flood_days) if layers or before else None

    @property
    def _recent_days(self) -> float | None:
        """The time since the earlier pass, if it is known and so short that one flood could span it."""
        then, now = self.before.source.acquired if self.before else None, self.source.acquired
        days = (now - then).total_seconds() / 86_400 if then and now else math.inf
        return days if days < self.same_flood_days else None

    @property
    def _keeps_lasting(self) -> bool:
        return bool(self.layers) and self._recent_days is not None

    @cached_property
    def _input(self) -> dict[str, Any]:
        """The source, as summary.json describes it."""
        stored = self.source.provenance.get("input") if isinstance(self.source, MapSource) else None
        return stored or self.source.describe()

    @property
    def _pass_times(self) -> list[str]:
        """By the value of `PASS`. A scene that was given --with this one comes after them."""
        return self._input.get("pass_times_utc") or list(filter(None, [self.source.pass_facts["acquired_utc"]]))

    @property
    def _failed_alone(self) -> list[int]:
        """The values of `PASS` whose scenes failed the check on their own maps."""
        return [self._pass_times.index(time) for time in self._input.get("failed_scenes_utc", ())]

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        if not self.before:
            return (self._sort(strip, None) for strip in strips)
        earlier = self.before.map_aside(work, "before")
        if not any(earlier.area_ha[flood_class] for flood_class in OBSERVED):
            cause = f"it saw none of the ground of {self.source.name}"
            raise InputError(self.before.source.source, cause, "Give --before a clearer pass")
        strips = (self._sort(strip, earlier) for strip in strips)
        if self._keeps_lasting:
            strips = keep_lasting_flood(strips, self.source.grid)
        if not self.before.keeps_backscatter:
            return strips
        brighter_db = self.brighter_db if is_same_track(self.before.source, self.source) else math.inf
        return compare_passes(strips, self.source.grid, earlier, brighter_db)

    def statement(self, flood_map: FloodMap) -> Statement:
        facts = [layer.facts for layer in self.layers]
        warnings = [warning for layer in self.layers for warning in layer.warnings]
        warnings += [layer.beyond for layer in self.layers if layer.beyond and flood_map.area_ha[FloodClass.WATER]]
        if self.before:
            scene = self.before.source
            facts.append({"name": scene.name, "kind": "before", **scene.pass_facts})
            warnings += [f"{scene.name}: {warning}" for warning in scene.warnings]
            if self.before.keeps_backscatter and not is_same_track(scene, self.source):
                warnings.append(
                    f"{scene.name} is from another track, so flooded crops and streets were not looked for."
                )
            warnings += self._assumed_of_before(scene.name, flood_map)
        credits = [credit for layer in self.layers for credit in layer.credits]
        check = SelfCheck.of(flood_map, self._pass_times)
        summary = {"references": facts, "permanent_water_found_pct": check.found and round(100 * check.found, 1)}
        return Statement(summary, warnings, credits, alarms=self._alarms(check))

    def explain(self, flood_map: FloodMap, pixel: tuple[int, int]) -> Iterator[str]:
        row, column = pixel
        if flood_map.sample(CLASSES, np.array([row * flood_map.grid.width + column]))[0] not in WET:
            for layer in self.layers:
                if layer.occurrence is not None and (wet := layer.occurrence[layer.read(row, 1)[0, column]]) != NODATA:
                    yield f"This spot is wet {wet}% of the time in the record."

    def _alarms(self, check: SelfCheck) -> list[str]:
        """One warning, if the map or any of its passes failed the check."""
        times, facts = self._pass_times, list[str]()
        failed = sorted({*check.failed_passes, *self._failed_alone}, reverse=True)
        names = [f"{times[n][:10]} {times[n][11:16]} UTC" if n < len(times) else "a further scene" for n in failed]
        names = list(dict.fromkeys(names))
        if check.has_failed:
            facts += [f"Only {check.found:.0%} of the {check.in_view_ha:,.0f} ha of permanent water in view was found."]
        if names:
            more = f" and {len(names) - _NAMED_PASSES} more" * (len(names) > _NAMED_PASSES)
            which = f"The pass{'es' * (len(names) > 1)} of {', '.join(names[:_NAMED_PASSES])}{more}"
            facts += [f"{which} missed most of the permanent water."]
        where = "" if check.has_failed else f" where {'they' if len(names) > 1 else 'it'} saw the ground last"
        causes = "Wind, a calibration error or a wrong reference can do that."
        advice = f"Flood may be missed too: do not take dry ground as dry{where}."
        return [" ".join([*facts, causes, advice])] if facts else []

    def _assumed_of_before(self, name: str, flood_map: FloodMap) -> Iterator[str]:
        """Warnings about the water that both passes saw, which is flood if the earlier one was flooded too."""

        def flagged(band: MapBand, flood_class: FloodClass) -> float:
            return flood_map.flagged_ha(band, [flood_class]) if band in flood_map.bands else 0

        days, least = self._recent_days, max(_TOLD_HA, _TOLD_SHARE * flood_map.area_ha[FloodClass.FLOOD])
        recent = f"{name} is only {max(1, round(days or 0))} day{'s' * (round(days or 0) > 1)} older"
        if (lasting := flagged(LASTING, FloodClass.FLOOD)) >= _TOLD_HA:
            yield (
                f"{recent}, and seems to have been flooded too: {lasting:,.0f} ha that are usually land were water in "
                "both passes, and are counted as flood. If it had no flood, set reference.same_flood_days=0."
            )
        left_out = flagged(_WET_BEFORE_ON_DRY, FloodClass.NORMAL_WATER)
        left_out += flagged(ALWAYS_DARK, FloodClass.POSSIBLE_WATER)
        if left_out >= least:
            yield (
                f"{left_out:,.0f} ha that are usually land look like water in {name} too, and are not counted as "
                "flood. If that pass was already flooded, give --before one from the dry season, or leave it out."
            )
        if days is not None and (unknown := flagged(_WET_BEFORE_ONLY, FloodClass.NORMAL_WATER)) >= least:
            yield (
                f"{recent}, and the {unknown:,.0f} ha of water that it saw too are taken as normal. Any flood that had "
                "begun by then is missing. Give --reference-water for all the scene, or a pass from the dry season."
            )

    def _sort(self, strip: Strip, earlier: FloodMap | None) -> Strip:
        """Sort a strip's water into flood, seasonal and normal water. Where no reference knows, it stays water."""
        classes, grid = strip.classes, self.source.grid.rows(strip.top, len(strip.classes))
        wet, bands = np.flatnonzero(is_any(classes, WET)), dict[MapBand, np.ndarray]()

        def on_water(values: np.ndarray, elsewhere: int = 0) -> np.ndarray:
            band = np.full(classes.shape, elsewhere, values.dtype)
            band.put(wet, values)
            return band

        regime, occurrence = np.zeros(len(wet), np.uint8), np.full(len(wet), NODATA, np.uint8)
        for layer in self.layers:
            codes = layer.read(strip.top, len(classes))
            regime = np.maximum(regime, layer.regimes[codes.take(wet)])
            if layer.occurrence is not None:
                occurrence = np.where(occurrence == NODATA, layer.occurrence[codes.take(wet)], occurrence)
                bands[OCCURRENCE] = on_water(occurrence, NODATA)
            # Someone else's map may leave out the rivers. One that says which pass saw each pixel is floodvit's own.
            if not isinstance(self.source, MapSource) or self.source.provenance.get("model") or PASS in strip.auxiliary:
                bands[PERMANENT] = layer.is_permanent(codes) | bands.get(PERMANENT, False)
        if (failed := self._failed_alone) and PASS in strip.auxiliary:
            bands[FAILED_ALONE] = np.isin(strip.auxiliary[PASS], np.array(failed, np.uint8))
        # A stored map's water keeps the class that it has.
        unsorted = classes.take(wet) == FloodClass.WATER
        if earlier:
            before = _REGIME_BEFORE[earlier.reprojected(CLASSES, grid).take(wet)]
            in_both = before == WaterRegime.WET_BEFORE
            on_dry = in_both & (regime == WaterRegime.DRY)
            on_land = on_dry & np.isin(occurrence, (0, NODATA))
            bands[_WET_BEFORE_ON_DRY] = on_water(on_dry)
            if self._keeps_lasting:
                bands[LASTING] = on_water(on_dry & (unsorted | (classes.take(wet) == FloodClass.FLOOD)))
            bands[_WET_BEFORE_ONLY] = on_water(in_both & (_CLASS_OF_WATER[regime] == FloodClass.WATER))
            if BACKSCATTER in earlier.bands:
                bands[WET_BEFORE_ON_LAND] = on_water(on_land)
            if MARKED_WATER in strip.auxiliary:
                # An analyst has seen that it is water now, and the layer knows that it is usually land.
                before[on_land & strip.auxiliary[MARKED_WATER].take(wet)] = WaterRegime.DRY
            regime = np.maximum(regime, before)
        classes.put(wet[unsorted], _CLASS_OF_WATER[regime[unsorted]])
        return strip.with_bands(bands | {KNOWN_WATER: on_water(regime > WaterRegime.DRY)})


STAGE = References


def _open_before(later: Source, config: PredictConfig) -> Segment:
    reading = config.reading(config.reference.ingest)
    earlier = open_companion(config.reference.before, reading, later, "--before", "reference")
    same = isinstance(earlier, Scene) and isinstance(later, Scene) and earlier.bands == later.bands
    first = parse_time((later.describe().get("acquired_span_utc") or [None])[0]) or later.acquired
    if same or (earlier.acquired and first and earlier.acquired >= first):
        raise InputError(earlier.source, f"it is not from before {later.name}", "Give --before the earlier pass")
    checkpoint = config.segment.checkpoint if earlier.modality == later.describe()["modality"] else None
    # Backscatter can be compared only in one polarisation.
    alike = len({*_first_bands(earlier), *_first_bands(later)}) == 1
    return Segment.of(earlier, replace(config.segment, checkpoint=checkpoint), config.tiling, keeps_backscatter=alike)


def _first_bands(source: Source) -> list[str | None]:
    """The label of each scene's first band, such as VV."""
    scenes = source.scenes if isinstance(source, Mosaic) else [source]
    return [scene.bands[0].label if isinstance(scene, Scene) else None for scene in scenes]
