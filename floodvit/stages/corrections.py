"""An analyst's polygons, marked water or dry, which overrule the network."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import shapely

from floodvit.classes import NODATA, OBSERVED, FloodClass, is_any
from floodvit.errors import InputError
from floodvit.fields import files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.grid import Grid
from floodvit.sources.overlay import burn
from floodvit.sources.source import Source
from floodvit.sources.vectors import Kind, Layer, all_warnings, ask_for_layer, read_layers, split_choice
from floodvit.sources.verdicts import VERDICT, read_verdicts
from floodvit.stages.stage import Stage, Statement, Workspace
from floodvit.strip import ALWAYS_DARK, BRIGHTENED, HIGH, MARKED_DRY, MARKED_WATER, STEEP, MapBand, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

SOURCE = "source_file"
#: It is marked, and stays unseen.
_MARKED_UNSEEN = MapBand("marked_unseen", is_flag=True)


@dataclass
class CorrectionsConfig:
    """conf/corrections/default.yaml explains each key."""

    files: Annotated[list[str], files()]


@dataclass(frozen=True)
class Corrections(Stage):
    """Where polygons overlap, the later prevails."""

    grid: Grid
    shapes: np.ndarray  #: in WGS 84
    is_water: np.ndarray
    sources: list[str]  #: the name of the file that each came from
    warnings: tuple[str, ...] = ()

    provides = (MARKED_WATER, MARKED_DRY, _MARKED_UNSEEN)
    unused = MappingProxyType({"corrections": None})

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        marks = _read_marks(config.corrections.files, source.grid)
        return cls(source.grid, *marks) if marks else None

    def marks(self, top: int, rows: int) -> np.ndarray:
        """1 for water, 0 for dry, and `NODATA` where nothing is marked."""
        return burn(self._tree, self.is_water, top, np.full((rows, self.grid.width), NODATA, np.uint8))

    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        """Ground that the scene did not see stays unseen, however it is marked."""
        for strip in strips:
            marks, seen = self.marks(strip.top, len(strip.classes)), is_any(strip.classes, OBSERVED)
            # In a stored map, the ground that terrain excluded was seen.
            for excluded in strip.auxiliary.keys() & {STEEP, HIGH}:
                seen |= strip.auxiliary[excluded]
                strip.auxiliary[excluded][marks != NODATA] = False
            for reason in strip.auxiliary.keys() & {BRIGHTENED, ALWAYS_DARK}:
                strip.auxiliary[reason][marks != NODATA] = False
            water, dry = seen & (marks == 1), seen & (marks == 0)
            strip.classes[water], strip.classes[dry] = FloodClass.WATER, FloodClass.DRY
            if strip.probability is not None:
                strip.probability[water], strip.probability[dry] = 100, 0
            yield strip.with_bands({MARKED_WATER: water, MARKED_DRY: dry, _MARKED_UNSEEN: ~seen & (marks != NODATA)})

    def statement(self, flood_map: FloodMap) -> Statement:
        flags = {"dry": MARKED_DRY, "water": MARKED_WATER, "not_observed": _MARKED_UNSEEN}
        area = {name: round(flood_map.flagged_ha(flag), 4) for name, flag in flags.items()}
        facts = {"files": list(dict.fromkeys(self.sources)), "polygons": len(self.shapes), "marked_ha": area}
        warning = f"{area['not_observed']:,.2f} ha of the corrections lie on ground that was not seen, and stay so."
        return Statement({"corrections": facts}, [*self.warnings, *([warning] if area["not_observed"] else [])])

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.grid.to_pixels(self.shapes))


STAGE = Corrections


def _read_marks(files: list[str], grid: Grid) -> tuple[np.ndarray, np.ndarray, list[str], tuple[str, ...]] | None:
    """The marked polygons of the files, whether each is water, the file that each came from, and warnings."""
    held: dict[bytes, tuple[shapely.Geometry, bool, str]] = {}
    warnings: tuple[str, ...] = ()
    for file in files:
        (path, choice), layers = split_choice(file), read_layers(file, Kind.POLYGON, takes_column=True, several=True)
        # Another layer of a project, such as its lakes, may also say "water".
        if len(layers) > 1 and not choice and any(VERDICT not in map(str.casefold, one.columns) for one in layers):
            raise ask_for_layer(path, "which of its layers holds the corrections is unclear", layers)
        marked = [row for layer in layers for row in _marked(layer)]
        warnings += all_warnings(layers)
        if not marked:
            raise InputError(path, "no polygon in it is marked", f"Put water or dry in a column called {VERDICT}")
        if not (shapely.area(grid.clip(grid.to_pixels(np.array([shape for shape, *_ in marked])))) > 0).any():
            raise grid.no_overlap(path)
        for row in marked:
            # A polygon that is marked again is kept once, in its later place.
            held.pop(key := shapely.normalize(row[0]).wkb, None)
            held[key] = row
    if not held:
        return None
    shapes, is_water, sources = zip(*held.values(), strict=True)
    return np.array(shapes), np.array(is_water), list(sources), warnings


def _marked(layer: Layer) -> Iterator[tuple[shapely.Geometry, bool, str]]:
    sources = layer.columns.get(SOURCE) or [layer.path.name] * len(layer.shapes)
    for number, (shape, is_water, source) in enumerate(
        zip(layer.shapes, read_verdicts(layer), sources, strict=True), 1
    ):
        if is_water is not None:
            if shape is None:
                raise InputError(layer.path, f"feature {number} has no outline", "Draw it, or empty its verdict")
            yield shape, is_water, source
