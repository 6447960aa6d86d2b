"""What a boat's crew is told of a route: where it starts and ends, how long it takes, and where it is shallow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from pyproj import Geod

from floodvit.classes import DEPTH_BANDS
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.runs import expand
from floodvit.floodmap.zonal import edges, pixels_at
from floodvit.products.impact.assess import Row, lonlats
from floodvit.products.impact.measures import Passes
from floodvit.products.impact.places import Places
from floodvit.strip import DEPTH, PASS

if TYPE_CHECKING:
    from floodvit.products.rescue.routes import Route

ROUTE_COLUMNS = (
    *("route_km", "route_minutes", "launch", "launch_near", "launch_longitude", "launch_latitude"),
    *("landing", "landing_longitude", "landing_latitude", "walk_m", "shallow_m", "shallow_stretches", "route_age_h"),
)
#: A loaded boat may ground in water of the first depth band.
SHALLOW_M = min(DEPTH_BANDS.values())
#: Shallows that are less than this far apart along a route are named as one stretch.
_ONE_STRETCH_M = 100
#: A point this near a place is at it.
_AT_M = 25
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
_BATCH_ROUTES = 500
_ELLIPSOID = Geod(ellps="WGS84")


@dataclass(frozen=True)
class Directions:
    flood_map: FloodMap
    places: Places | None  #: the landmarks by which a launch point is described
    passes: Passes
    boat_kmh: float

    def add_to(self, rows: list[Row], routes: dict[int, Route | str]) -> None:
        """Fill in `ROUTE_COLUMNS` and "line", or else "no_route". ``routes`` are by the index of their row."""
        found = []
        for site, route in routes.items():
            if isinstance(route, str):
                rows[site]["no_route"] = route
                continue
            km = route.length_m / 1000
            rows[site] |= {"line": route.line, "launch": route.launch, "walk_m": round(route.walk_m)}
            rows[site] |= {"route_km": round(km, 2), "route_minutes": round(km / self.boat_kmh * 60, 1)}
            found.append(rows[site])
        if found:
            self._add_ends(found)
        for first in range(0, len(found), _BATCH_ROUTES):
            self._add_water(found[first : first + _BATCH_ROUTES])

    def _add_ends(self, rows: list[Row]) -> None:
        grid, lines = self.flood_map.grid, [row["line"] for row in rows]
        starts, ends = (shapely.get_point(lines, index) for index in (0, -1))
        for end, points in (("launch", starts), ("landing", ends)):
            lon, lat = grid.lonlat(*shapely.get_coordinates(points).T)
            for row, position in zip(rows, lonlats(shapely.points((lon + 180) % 360 - 180, lat)), strict=True):
                row |= {f"{end}_{axis}": value for axis, value in position.items()}
        for row in rows:
            name = f"the middle of {row['name']}" if row["kind"] == "unit" else row["name"]
            row["landing"] = _bearing(name, row["longitude"], row["latitude"], row, "landing")
        if (places := self.places) and len(placed := np.flatnonzero(places.pixels >= 0)):
            landmarks = shapely.STRtree(shapely.points(*np.divmod(places.pixels[placed], grid.width)[::-1]))
            for row, index in zip(rows, placed[landmarks.nearest(starts)], strict=True):
                point = places.points[index]
                row["launch_near"] = _bearing(places.names[index], point.x, point.y, row, "launch")

    def _add_water(self, rows: list[Row]) -> None:
        """The depth and the age of the water, from a sample at about every pixel along each route."""
        flood_map, grid = self.flood_map, self.flood_map.grid
        one, other, route_of_leg = edges(np.array([row["line"] for row in rows], object))
        steps = np.ceil(np.hypot(*(other - one).T)).clip(1).astype(np.intp)
        leg, step = expand(np.zeros_like(steps), steps)
        points = one[leg] + (other - one)[leg] * ((step + 0.5) / steps[leg])[:, None]
        pixels = pixels_at(points[:, 0], points[:, 1], grid)
        firsts = np.searchsorted(route_of_leg[leg], np.arange(len(rows)))
        if self.passes.times_utc:
            ages = np.zeros(256)
            ages[: len(self.passes.times_utc)] = self.passes.ages_h
            along = ages[flood_map.sample(PASS, pixels)] if PASS in flood_map.bands else np.zeros(len(pixels))
            for row, age in zip(rows, np.maximum.reduceat(along, firsts).round(1).tolist(), strict=True):
                row["route_age_h"] = age
        if DEPTH in flood_map.bands:
            shallow = np.split(is_shallow(flood_map, pixels), firsts[1:])
            metres = np.split((grid.metres_between(one, other) / steps)[leg], firsts[1:])
            for row, *samples in zip(rows, shallow, metres, strict=True):
                row |= _shallows(*samples)


def is_shallow(flood_map: FloodMap, pixels: np.ndarray) -> np.ndarray:
    """Whether the water on each of these numbered pixels is known to be too shallow for a loaded boat."""
    return flood_map.sample(DEPTH, pixels) * DEPTH.step < SHALLOW_M


def _shallows(shallow: np.ndarray, metres: np.ndarray) -> Row:
    """The columns for one route, from whether each step along it is shallow, and each step's length."""
    stops = metres.cumsum()[shallow]
    starts = stops - metres[shallow]
    apart = np.flatnonzero(starts[1:] - stops[:-1] >= _ONE_STRETCH_M)
    stretches = zip(np.append(starts[:1], starts[apart + 1]), np.append(stops[apart], stops[-1:]), strict=True)
    text = ", ".join(f"km {start / 1000:.2f} to {stop / 1000:.2f}" for start, stop in stretches)
    return {"shallow_m": round(metres[shallow].sum()), "shallow_stretches": text or None}


def _bearing(name: str, lon: float, lat: float, row: Row, end: str) -> str:
    """Where one end of a row's route lies from a named point, such as "450 m north-west of Rampur"."""
    azimuth, _, metres = _ELLIPSOID.inv(lon, lat, row[f"{end}_longitude"], row[f"{end}_latitude"])
    distance = f"{round(metres, -1):.0f} m" if metres < 995 else f"{metres / 1000:.1f} km"
    return f"at {name}" if metres < _AT_M else f"{distance} {COMPASS[round(azimuth / 45) % 8]} of {name}"
