"""Administrative boundaries, such as districts, circles, villages and wards, and the search for one unit by name."""

import difflib
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import Transformer

from floodvit.errors import InputError, listed
from floodvit.sources.names import names_of
from floodvit.sources.vectors import Kind, read_layers


@dataclass(frozen=True)
class Boundaries:
    """The units of one admin level. Each array and list has an entry for every unit, in the file's order."""

    path: Path
    name: str  #: of the level, which no other level shares
    column: str | None  #: where the names came from
    names: list[str]
    shapes: np.ndarray  #: in WGS 84; None for a unit with no outline
    area_ha: np.ndarray
    warnings: tuple[str, ...]

    def features_at(self, points: np.ndarray) -> list[int | None]:
        """The number, from 1, of the unit that holds each WGS 84 point, or None."""
        unit, point = shapely.STRtree(points).query(self.shapes, "intersects")
        found = dict(zip(point.tolist(), (unit + 1).tolist(), strict=True))
        return [found.get(index) for index in range(len(points))]

    def names_at(self, points: np.ndarray) -> list[str]:
        """The name of the unit that holds each point, or nothing."""
        return [self.names[feature - 1] if feature else "" for feature in self.features_at(points)]


class AdminUnit(NamedTuple):
    level: int  #: the index of its level, from the largest
    row: int  #: its index in that level
    name: str
    shape: shapely.Geometry  #: in WGS 84


def read_boundaries(files: list[str]) -> list[Boundaries]:
    """Each layer of polygons in the files as an admin level, the largest units first."""
    layers = [
        (layer, true_hectares(layer.shapes))
        for file in dict.fromkeys(files)
        for layer in read_layers(file, Kind.POLYGON, takes_column=True, several=True)
    ]
    levels, seen = [], Counter[str]()
    for layer, area_ha in sorted(layers, key=lambda pair: -np.nanmean(pair[1])):
        seen[layer.name] += 1
        name = layer.name if seen[layer.name] == 1 else f"{layer.name}-{seen[layer.name]}"
        levels.append(Boundaries(layer.path, name, *names_of(layer), layer.shapes, area_ha, layer.warnings))
    return levels


def true_hectares(shapes: np.ndarray) -> np.ndarray:
    """The area on the ellipsoid of WGS 84 shapes."""
    equal_area = Transformer.from_crs("EPSG:4326", "EPSG:6933", always_xy=True, force_over=True)
    return shapely.area(shapely.transform(shapes, equal_area.transform, interleaved=False)) / 10_000


def find_unit(text: str, levels: list[Boundaries]) -> AdminUnit:
    """The one unit that ``NAME`` or ``NAME, DETAIL, ...`` means, in any letter case.

    A detail is the unit's level, the name of a larger unit round it, or its number in its file. A name that no unit
    has is refused with the close ones, and a name that several have is refused with the words that choose each.
    """
    by_name: dict[str, list[AdminUnit]] = {}
    for index, level in enumerate(levels):
        for row, (name, shape) in enumerate(zip(level.names, level.shapes, strict=True)):
            if shape is not None:
                by_name.setdefault(_key(name), []).append(AdminUnit(index, row, name, shape))
    # A name may hold a comma, so the longest one is taken.
    parts = [*map(_key, text.split(","))]
    length = next((n for n in range(len(parts), 0, -1) if _key(",".join(parts[:n])) in by_name), 0)
    if not length:
        close = [*difflib.get_close_matches(parts[0], by_name, 6), *(key for key in by_name if parts[0] in key)]
        shown = listed([by_name[key][0].name for key in dict.fromkeys(close) or by_name])
        remedy = f"Did you mean one of these: {shown}" if close else f"Give a file of polygons, or one of: {shown}"
        raise InputError(text, "there is no such file, and no unit of --districts has this name", remedy)

    units = by_name[_key(",".join(parts[:length]))]
    points = shapely.point_on_surface([unit.shape for unit in units])
    around = [level.names_at(points) for level in levels]
    # The larger units come first, from the nearest, and then the level and the number.
    details = [
        [*filter(None, (names[at] for names in around[: unit.level][::-1])), levels[unit.level].name, str(unit.row + 1)]
        for at, unit in enumerate(units)
    ]
    keys = [{part for detail in own for part in _key(detail).split(",")} for own in details]

    def meant_by(words: list[str]) -> list[AdminUnit]:
        return [
            unit for unit, own in zip(units, keys, strict=True) if own >= {*_key(",".join(words)).split(",")} - {""}
        ]

    if len(meant := meant_by(parts[length:])) == 1:
        return meant[0]
    choices = []
    for unit, own in zip(units, details, strict=True):
        words = next((some for some in (own[:1], own[:-1]) if len(meant_by(some)) == 1), own[-2:])
        choices += [f'"{", ".join([unit.name, *words])}"'] if unit in meant or not meant else []
    cause = f"{len(meant)} units have this name" if meant else f"no {units[0].name} fits the words after the comma"
    raise InputError(text, cause, f"Give --area one of: {listed(choices, 30)}")


def _key(name: str) -> str:
    """A name without the differences of case, spacing and Unicode composition that typing brings."""
    parts = unicodedata.normalize("NFKC", name).casefold().split(",")
    return ",".join(" ".join(part.split()) for part in parts)
