"""The steps from a map to the priorities: survey the ways over land and water, judge access, route boats, and rank."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Annotated

from floodvit.classes import HARMFUL
from floodvit.errors import InputError, require
from floodvit.fields import files
from floodvit.floodmap.flood_map import FloodMap
from floodvit.grid import Grid
from floodvit.products.impact.layers import Layers
from floodvit.products.impact.measures import Passes
from floodvit.products.impact.places import Places, open_launches
from floodvit.products.rescue.access import Goal, Overland
from floodvit.products.rescue.directions import Directions
from floodvit.products.rescue.priorities import Priorities, ranked, site_rows
from floodvit.products.rescue.sites import Sites
from floodvit.stages.self_check import SelfCheck

if TYPE_CHECKING:
    from floodvit.products.rescue.routes import Fleet, Route


@dataclass
class RescueConfig:
    """conf/rescue/default.yaml explains each key."""

    launch: Annotated[
        list[str],
        files("--launch", "where boats can be put in; by default, where roads meet water", "FILE[:LAYER][:COLUMN]"),
    ]
    boat_kmh: float
    old_after_h: float

    def __post_init__(self) -> None:
        require(0.1 <= self.boat_kmh <= 200, "rescue.boat_kmh", "a speed from 0.1 to 200 km/h")
        require(self.old_after_h >= 0, "rescue.old_after_h", "0 hours or more")


@dataclass(frozen=True)
class Rescue:
    """The layers and settings of a rescue, which are known before the map is."""

    layers: Layers
    launches: Places | None
    boat_kmh: float

    @property
    def has_boats(self) -> bool:
        """Whether there is anything to launch boats from."""
        return bool(self.launches or self.layers.roads)

    def survey(self, flood_map: FloodMap) -> Survey:
        overland = Overland.survey(flood_map, self.layers.roads)
        if not self.has_boats:
            return Survey(self, overland, None, ())
        # It imports scipy's graphs, which a run without boats need not wait for.
        from floodvit.products.rescue.routes import Fleet, given_launches, road_launches

        launches, warnings = (
            given_launches(self.launches, flood_map) if self.launches else (road_launches(overland), [])
        )
        warnings = [*(self.launches.warnings if self.launches else ()), *warnings]
        needed = launches and any(flood_map.area_ha[kind] for kind in HARMFUL)
        return Survey(self, overland, Fleet.launch(flood_map, launches) if needed else None, tuple(warnings))


@dataclass(frozen=True)
class Survey:
    """The ways across one map, over land and by boat. They do not depend on where the sites are."""

    rescue: Rescue
    overland: Overland
    fleet: Fleet | None  #: None where no boat can be put in, or there is no water to need one
    warnings: tuple[str, ...]

    def prioritise(self, kinds: list[Sites], passes: Passes, check: SelfCheck) -> Priorities:
        rescue, tables, unconfirmed = self.rescue, [], set[str]()
        directions = Directions(self.overland.flood_map, rescue.layers.places, passes, rescue.boat_kmh)
        for sites in (sites for sites in kinds if sites.facts):
            access = self.overland.access(sites, check)
            rows = list(site_rows(sites, access))
            unconfirmed |= {row["id"] for row in compress(rows, access.unconfirmed)}
            directions.add_to(rows, self._routes(access.goals) if rescue.has_boats else {})
            tables.append(ranked(rows))
        return Priorities(tables, rescue.has_boats and bool(tables), self.warnings, frozenset(unconfirmed))

    def _routes(self, goals: dict[int, list[Goal]]) -> dict[int, Route | str]:
        reason = f"no {'launch point' if self.rescue.launches else 'road'} meets the observed water"
        return self.fleet.routes(goals) if self.fleet else dict.fromkeys(goals, reason)


def open_rescue(config: RescueConfig, layers: Layers, grid: Grid) -> Rescue | None:
    """There is no rescue to plan without units or places."""
    if layers.places or layers.levels:
        return Rescue(layers, open_launches(config.launch, grid) if config.launch else None, config.boat_kmh)
    if config.launch and not layers.unused:
        raise InputError("--launch", "there is nowhere to send the boats", "Give --places or --districts as well")
    return None
