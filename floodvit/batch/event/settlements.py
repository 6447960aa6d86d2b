"""Tell people who live in water from a population raster's thin background.

Modelled rasters, such as WorldPop's, put a fraction of a person on every field. Over a district's paddies that adds up
to hundreds, although nobody lives there. So only cells as dense as a village count here.
"""

from dataclasses import replace
from typing import Any

from floodvit.classes import HARMFUL
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import COLUMN, zonal_statistics
from floodvit.products.impact.assess import Impact


def settled_people(impact: Impact, flood_map: FloodMap, people_per_ha: float) -> list[dict[str, Any]]:
    """For each district, in the file's order, the people in each `HARMFUL` class whose cells are this dense or more.

    The list is empty without districts or a population raster.
    """
    population, grid = impact.layers.population, flood_map.grid
    if not (population and impact.units):
        return []
    # A cell's lattice has about one point for each pixel that it covers.
    per_point = people_per_ha * grid.pixel_m[0] * grid.pixel_m[1] / 10_000
    tiles = [
        tile._replace(cells=tile.cells[:, tile.cells[2] >= per_point * tile.lattice.shape[1]])
        for tile in population.tiles
    ]
    zones = impact.layers.levels[0].zones
    (sums,) = zonal_statistics(flood_map, {"people": replace(population, tiles=tiles)}, [zones])
    return [
        {f"people_settled_in_{kind.label}": round(float(people[COLUMN[kind]])) for kind in HARMFUL}
        for people in sums["people"]
    ]
