"""Flag cropland, built-up ground and trees, from a land-cover raster such as ESA WorldCover."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from rasterio.windows import Window

from floodvit.classes import OBSERVED
from floodvit.errors import InputError, require
from floodvit.fields import files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.grid import Grid
from floodvit.sources.overlay import RasterLayer, chunks, window_under
from floodvit.sources.resample import resample
from floodvit.sources.source import Source
from floodvit.stages.draft import in_parts
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.strip import BUILT_UP, CROPLAND, TREES, MapBand, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: The land-cover raster has a class here, whether or not it is one of the three that are flagged.
COVER_KNOWN = MapBand("cover_known", is_flag=True)
_FLAGS = (CROPLAND, BUILT_UP, TREES, COVER_KNOWN)
#: The legend is checked on about this many pixels under the map.
_SAMPLE_PIXELS = 2**24
_MAX_CODES_SHOWN = 12


@dataclass
class LandCoverConfig:
    """conf/land_cover/default.yaml explains each key."""

    files: Annotated[
        list[str], files("--land-cover", "ESA WorldCover or the like, as a file or tiles: for crops and hidden water")
    ]
    cropland: list[int]
    built_up: list[int]
    trees: list[int]
    credit: str | None

    def __post_init__(self) -> None:
        codes = [*{*self.cropland}, *{*self.built_up}, *{*self.trees}]
        require(len(codes) == len({*codes}), "land_cover.cropland, built_up and trees", "each code to only one of them")


class Legend(NamedTuple):
    """What the codes of one product mean."""

    name: str
    cropland: Sequence[int]
    built_up: Sequence[int]
    trees: Sequence[int]
    others: Sequence[int] | None = None  #: the remaining classes; None for any other value
    blank: Sequence[int] = ()  #: no data, which a clipped copy often fails to tag
    credit: str | None = None

    def bits(self, values: np.ndarray) -> np.ndarray:
        """A byte for each value, with a bit for each of `_FLAGS`. It is 0 for NaN, and for no class of the legend."""
        flagged = [np.isin(values, codes) for codes in (self.cropland, self.built_up, self.trees)]
        other = ~np.isnan(values) if self.others is None else np.isin(values, self.others)
        return np.packbits([*flagged, np.any([*flagged, other], axis=0)], axis=0, bitorder="little")[0]


_ESA = "© ESA WorldCover project / Contains modified Copernicus Sentinel data processed by ESA WorldCover consortium"
_WORLDCOVER = Legend("ESA WorldCover", [40], [50], [10, 20, 95], [30, 60, 70, 80, 90, 100], [0, 255], _ESA)
_ESRI = "Land cover: Impact Observatory, Microsoft and Esri"
_GOOGLE = "Land cover: Dynamic World, by Google, National Geographic Society and World Resources Institute"
#: Many products count their classes from 1, or in tens, so only a file's name or tags can tell these. None is refused.
_NAMED = {
    r"world.?cover": _WORLDCOVER,
    r"dynamic.?world": Legend("Dynamic World", [4], [6], [1, 5], [0, 2, 3, 7, 8], [255], _GOOGLE),
    r"esri|io.lulc|^\d\d[a-z]_\d{8}-\d{8}": Legend("Esri", [5], [7], [2, 6], [1, 3, 4, 8, 9, 11], [0, 10, 255], _ESRI),
    r"globeland|from.?glc|glc.?fcs|esa.?cci|lccs": None,
}


@dataclass(frozen=True)
class LandCover(Stage):
    layer: RasterLayer
    grid: Grid  #: the map's
    legend: Legend
    credits: list[str]

    provides = _FLAGS
    unused = MappingProxyType({"land_cover": None})
    is_optional = True

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        if not (own := config.land_cover).files:
            return None
        layer = RasterLayer.open(own.files, source.grid)
        if not (present := _codes_under(layer, source.grid)).size:
            raise source.grid.no_overlap(layer.name)
        legend = _legend(layer, present, own)
        if not legend.bits(present).any():
            raise source.grid.no_overlap(layer.name)
        credit = own.credit or next(iter(layer.credits), legend.credit)
        return cls(layer, source.grid, legend, [credit or f"Land cover: {layer.name}"])

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        return chain.from_iterable(map(self._flagged, strips))

    def statement(self, flood_map: FloodMap) -> Statement:
        seen = sum(flood_map.area_ha[flood_class] for flood_class in OBSERVED)
        share = flood_map.flagged_ha(COVER_KNOWN, OBSERVED) / seen if seen else None
        facts = {"name": self.layer.name, "legend": self.legend.name, "covered_pct": share and round(100 * share, 1)}
        summary = {"land_cover": facts}
        if share is None or share >= 0.99:
            return Statement(summary, credits=self.credits)
        warning = f"{self.layer.name} covers only {share:.0%} of the ground seen. No crops are counted on the rest."
        return Statement(summary, [warning], self.credits)

    def _flagged(self, strip: Strip) -> Iterator[Strip]:
        bits = resample(self._read_bits, self.layer.grid, self.grid.rows(strip.top, len(strip.classes)), np.uint8(0))
        for part in in_parts(strip):
            own = bits[part.top - strip.top :][: len(part.classes)]
            yield part.with_bands({flag: own & (1 << bit) > 0 for bit, flag in enumerate(_FLAGS)})

    def _read_bits(self, window: Window) -> np.ndarray:
        values = self.layer.read(window)
        # Classes come in long runs, so each run is looked up once.
        stored = values.view(np.uint32).ravel()
        starts = np.append(0, np.flatnonzero(stored[1:] != stored[:-1]) + 1)
        return self.legend.bits(values.take(starts)).repeat(np.diff(starts, append=values.size)).reshape(values.shape)


STAGE = LandCover


def _codes_under(layer: RasterLayer, grid: Grid) -> np.ndarray:
    """The values in strips of the layer that are spread evenly down the grid."""
    window = window_under(layer.grid, grid)
    strips = list(chunks(window, pixels=_SAMPLE_PIXELS // 16)) if window else []
    for sample in (strips[:: len(strips) // 16 + 1], strips):
        found = np.unique([code for strip in sample for code in np.unique(layer.read(strip)) if not np.isnan(code)])
        if found.any():
            break
    return found


def _legend(layer: RasterLayer, present: np.ndarray, config: LandCoverConfig) -> Legend:
    """The codes that the user gave, or else the legend that the file names, or else WorldCover's if the codes fit."""
    shown = ", ".join(f"{code:g}" for code in present[:_MAX_CODES_SHOWN]) + "..." * (len(present) > _MAX_CODES_SHOWN)
    if (present % 1).any():
        cause = f"its values ({shown}) are not the codes of classes"
        raise InputError(layer.name, cause, "Give a map of classes, resampled only by nearest neighbour")
    if config.cropland or config.built_up or config.trees:
        return Legend("given", config.cropland, config.built_up, config.trees)
    file = layer.files[0]
    title = f"{file.path.stem} {file.description} {file.tags.get('title', '')}".lower()
    legend = next((legend for pattern, legend in _NAMED.items() if re.search(pattern, title)), _WORLDCOVER)
    if legend is None or not (legend.bits(present).astype(bool) | np.isin(present, legend.blank)).all():
        remedy = "Name them, as in land_cover.cropland=[2,3] land_cover.built_up=[1] land_cover.trees=[7,8]"
        raise InputError(layer.name, f"what its codes mean ({shown}) is unclear", remedy)
    return legend
