"""The layers that the user brings, read and checked before a scene is mapped."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from floodvit.errors import NoOverlapError
from floodvit.fields import files
from floodvit.floodmap.zonal import Amounts
from floodvit.grid import Grid
from floodvit.products.impact.levels import AdminLevel, place_levels
from floodvit.products.impact.places import Places, open_places
from floodvit.products.impact.population import Population, open_population
from floodvit.products.impact.roads import Roads, open_roads
from floodvit.sources.admin import AdminUnit, find_unit, read_boundaries

#: As OpenStreetMap's extracts are named, and Geofabrik's shapefiles of them.
_OSM_NAME = r"(\b|_)osm(\b|_)|\.pbf$|-free\.shp"


@dataclass
class ImpactConfig:
    """conf/impact/default.yaml explains each key."""

    districts: Annotated[
        list[str], files("--districts", "districts, circles, villages or wards", "FILE[:LAYER][:COLUMN]")
    ]
    population: Annotated[list[str], files("--population", "a raster of people per cell, whole or in tiles")]
    roads: Annotated[list[str], files("--roads", "roads, as lines or an .osm.pbf", "FILE[:LAYER]")]
    places: Annotated[
        list[str],
        files("--places", "villages or facilities, as points, a table or an .osm.pbf", "FILE[:LAYER][:COLUMN]"),
    ]


@dataclass(frozen=True)
class Layers:
    levels: list[AdminLevel]
    population: Population | None
    roads: Roads | None
    places: Places | None
    area: AdminUnit | None = None  #: the one unit that the map is of, which is then the first level's only row
    unused: tuple[str, ...] = ()  #: a warning for each option whose files all lie elsewhere
    credits: tuple[str, ...] = ()

    @property
    def amounts(self) -> dict[str, Amounts]:
        """What there is to count, by the name that the tables give it."""
        given: dict[str, Amounts | None] = {"people": self.population, "road_km": self.roads}
        return {measure: amounts for measure, amounts in given.items() if amounts is not None}

    def whereabouts(self, points: np.ndarray) -> list[str]:
        """The names of the units that hold each point, from the smallest."""
        within = [level.names_at(points) for level in reversed(self.levels)]
        return [", ".join(names[index] for names in within if names[index]) for index in range(len(points))]

    def describe(self) -> dict[str, Any]:
        """What the summary says of the layers themselves."""
        levels = [
            {"level": level.name, "name_column": level.column, "units": int(level.is_listed.sum())}
            for level in self.levels
        ]
        return {"levels": levels} | ({"places_elsewhere": self.places.elsewhere} if self.places else {})

    def describe_area(self, rows: list[list[dict[str, Any]]]) -> dict[str, Any]:
        """The summary's entry for the unit that the map is of, if it is of one, from each level's rows."""
        return {"area": {key: rows[0][0][key] for key in ("name", "area_ha", "observed_pct")}} if self.area else {}

    @property
    def warnings(self) -> list[str]:
        given = (self.population, self.roads, self.places, *self.levels)
        warnings = [*self.unused, *(warning for layer in given if layer for warning in layer.warnings)]
        for level in self.levels:
            if lost := level.shapes[level.is_listed].tolist().count(None):
                warnings.append(f"{lost} of the units in {level.name} have no outline, so their rows are empty.")
        return warnings


def open_layers(config: ImpactConfig, grid: Grid, unit_name: str | None = None) -> Layers:
    """Population, roads or places that lie elsewhere are left out with a warning. Districts that do are refused.

    With a ``unit_name``, the levels and the places are only those of that admin unit.
    """
    boundaries, unused = read_boundaries(config.districts), []
    area = find_unit(unit_name, boundaries) if unit_name else None

    def if_near[T](open_layer: Callable[[list[str], Grid], T], files: list[str]) -> T | None:
        try:
            return open_layer(files, grid) if files else None
        except NoOverlapError as error:
            unused.append(error.as_warning())
            return None

    levels = place_levels(boundaries, grid, area)
    population, roads = if_near(open_population, config.population), if_near(open_roads, config.roads)
    places = if_near(partial(open_places, area=area.shape if area else None), config.places)
    from_osm = any(re.search(_OSM_NAME, Path(file).name, re.I) for file in (*config.roads, *config.places))
    return Layers(levels, population, roads, places, area, (*unused,), ("© OpenStreetMap contributors",) * from_osm)
