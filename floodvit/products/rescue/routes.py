"""The least-cost way over observed water, from any launch point to each site that needs a boat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window
from scipy import ndimage

from floodvit.classes import LAND, WET, is_any
from floodvit.floodmap.flood_map import FloodMap
from floodvit.products.impact.places import Places
from floodvit.products.rescue.access import Goal, Overland
from floodvit.products.rescue.ground import ROADS, Way
from floodvit.products.rescue.tracks import lay_tracks
from floodvit.products.rescue.waterways import Waterways, spread

#: How far from the water a launch point may be, and how far a landing is looked for: first near, then farther.
_LAUNCH_M, _LANDING_M = 300, (400, 2000)
#: A metre on foot, with people and loads, costs as much as this many afloat.
_WALK_COST = 10
#: A road that may itself be cut is the last resort.
_LAST_RESORT = 1e7


class Route(NamedTuple):
    line: shapely.LineString  #: in pixels, from the launch
    launch: str
    length_m: float
    walk_m: float  #: from the landing to the site, in a straight line


class Launch(NamedTuple):
    """Somewhere that a boat can be put in."""

    name: str
    pixel: int  #: the number of a pixel of water
    cost: float  #: of starting here, in metres of open water
    stretch: int = -2  #: the number of the stretch of road that it is on. The default matches no `Goal`


@dataclass(frozen=True)
class Fleet:
    """Where boats can get to."""

    water: Waterways
    launches: dict[int, Launch]  #: the best on each node that has one
    least: np.ndarray  #: the cost of reaching each node
    before: list[int]  #: the node before each on its cheapest path, as `spread` gives it

    @classmethod
    def launch(cls, flood_map: FloodMap, launches: list[Launch]) -> Fleet:
        water = Waterways.chart(flood_map)
        launches = sorted(launches, key=lambda launch: -launch.cost)
        nodes = water.nodes.at(np.array([launch.pixel for launch in launches], np.int64))
        best = dict(zip(nodes.tolist(), launches, strict=True))
        costs = np.array([launch.cost for launch in best.values()])
        least, before = spread(water.graph, np.array(list(best), np.int32), costs)
        return cls(water, best, least, before.tolist())

    def routes(self, goals: dict[int, list[Goal]]) -> dict[int, Route | str]:
        """For each site: the route to the first of its goals that can be reached, or why it has none."""
        found: dict[int, tuple[np.ndarray, str, float] | str] = {}
        # Neighbours are taken together, so that each batch of tracks reads few pages of the map.
        for site, choices in sorted(goals.items(), key=lambda item: item[1][0].pixel):
            for choice in choices:
                found[site] = self._path(*choice)
                if not isinstance(found[site], str):
                    break
        tracks = iter(lay_tracks([path[0] for path in found.values() if not isinstance(path, str)], self.water))
        return {
            site: path if isinstance(path, str) else self._route(next(tracks), *path[1:])
            for site, path in found.items()
        }

    def _path(self, goal: int, stretch: int) -> tuple[np.ndarray, str, float] | str:
        for reach in _LANDING_M:
            landings, walk = shore(self.water.flood_map, goal, reach)
            nodes = self.water.nodes.at(landings)
            if np.isfinite(costs := self.least[nodes] + _WALK_COST * walk).any():
                break
        else:
            if len(landings):
                return "no observed water joins it to a launch point"
            return f"its dry ground has no water within {reach / 1000:g} km"
        best = costs.argmin()
        chain = [int(nodes[best])]
        while self.before[chain[-1]] < len(self.before):
            chain.append(self.before[chain[-1]])
        launch = self.launches[chain[-1]]
        if launch.stretch == stretch:
            return "only its own road meets the water near it"
        return np.array([launch.pixel, *self.water.nodes.middle[chain[::-1]], landings[best]]), launch.name, walk[best]

    def _route(self, track: np.ndarray, launch: str, walk_m: float) -> Route:
        grid = self.water.flood_map.grid
        points = np.column_stack(np.divmod(track, grid.width))[:, ::-1] + 0.5
        # A line needs two different points, even where the boat is put in at the very place.
        points[-1] += 0.05 * (track[0] == track[-1])
        return Route(
            shapely.linestrings(points), launch, float(grid.metres_between(points[:-1], points[1:]).sum()), walk_m
        )


def shore(flood_map: FloodMap, pixel: int, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of water that can be walked to from this one over land, and how many metres off each is."""
    grid = flood_map.grid
    centre, radius = np.array(divmod(pixel, grid.width)), np.ceil(np.divide(reach_m, grid.pixel_m)).astype(int)
    corner = np.maximum(centre - radius, 0)
    classes = flood_map.read_classes(Window(*corner[::-1], *(centre + radius + 1 - corner)[::-1]))
    here = tuple(centre - corner)
    if classes[here] not in LAND:
        pixels = np.array([pixel] if classes[here] in WET else [], np.int64)
        return pixels, np.zeros(len(pixels))
    land, _ = ndimage.label(is_any(classes, LAND))
    own = np.pad(land == land[here], 1)
    rows, columns = np.nonzero((own[2:, 1:-1] | own[:-2, 1:-1] | own[1:-1, 2:] | own[1:-1, :-2]) & ~own[1:-1, 1:-1])
    walk = np.hypot((rows - here[0]) * grid.pixel_m[0], (columns - here[1]) * grid.pixel_m[1])
    wanted = np.isin(classes[rows, columns], WET) & (walk <= reach_m)
    return ((rows + corner[0]) * grid.width + columns + corner[1])[wanted], walk[wanted]


def given_launches(places: Places, flood_map: FloodMap) -> tuple[list[Launch], list[str]]:
    """The launches, and a warning that names the points that have none."""
    launches, dry = [], []
    for name, pixel in zip(places.names, places.pixels.tolist(), strict=True):
        pixels, walk = shore(flood_map, pixel, _LAUNCH_M) if pixel >= 0 else np.zeros((2, 0), int)
        launches += [Launch(name, *at) for at in zip(pixels.tolist(), (_WALK_COST * walk).tolist(), strict=True)]
        dry += [] if len(pixels) else [name]
    if not places.names:
        return [], ["No launch point is on the scene, so there is no boat route."]
    names = ", ".join(dry[:5]) + (f" and {len(dry) - 5} more" if len(dry) > 5 else "")
    return launches, [f"No water was seen within {_LAUNCH_M} m of these launch points: {names}."] if dry else []


def road_launches(overland: Overland) -> list[Launch]:
    """A launch wherever a road runs into water, unless the road is on an island."""
    if (roads := overland.roadways) is None:
        return []
    cells, pixels = roads.slipways
    ashore = overland.ways[overland.flood_map.regions.at(roads.pixel[cells])] != Way.CUT
    return [
        Launch(ROADS[way], pixel, way * _LAST_RESORT, stretch)
        for pixel, way, stretch in np.column_stack([pixels, roads.way[cells], roads.stretch[cells]])[ashore].tolist()
    ]
