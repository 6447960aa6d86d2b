"""Whether a ward or a place is in the water, possibly cut off, or not known. No way is ever declared open."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from floodvit.classes import HARMFUL, LAND, UNSEEN, FloodClass
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import COLUMN, total
from floodvit.products.impact.roads import Roads
from floodvit.products.rescue.ground import Way, ground_of, ways_over_land
from floodvit.products.rescue.roadways import Roadways, find_roadways
from floodvit.products.rescue.sites import Sites
from floodvit.stages.self_check import SelfCheck

IN_WATER, CUT_OFF, UNKNOWN, NO_CUT_SEEN = "in_water", "possibly_cut_off", "unknown", "no_cut_seen"
#: A unit is possibly cut off when this much of its dry ground is ringed.
_RINGED_SHARE = 0.25
_MAX_GOALS = 8


class Goal(NamedTuple):
    """A point of a site that a boat could make for."""

    pixel: int  #: its number, counted row after row
    stretch: int  #: the number of the stretch of road that reaches it, or -1


class Access(NamedTuple):
    """Each array has an entry for every site."""

    state: np.ndarray  #: `IN_WATER`, `CUT_OFF`, `UNKNOWN` or `NO_CUT_SEEN`
    reason: np.ndarray  #: why, in words
    may_be_wet: np.ndarray  #: whether half of it is water, possible water, or hidden ground below the flood
    unconfirmed: np.ndarray  #: whether half of its dry ground was last seen by a pass that failed the check
    stranded: np.ndarray  #: the share of its dry ground that is possibly cut off
    goals: dict[int, list[Goal]]  #: by the index of each site that needs a boat, the best first


@dataclass(frozen=True)
class Overland:
    """The ways out over land and by road, on one map."""

    flood_map: FloodMap
    ways: np.ndarray  #: the `Way` out of each region of land
    roadways: Roadways | None

    @classmethod
    def survey(cls, flood_map: FloodMap, roads: Roads | None) -> Overland:
        regions, grid = flood_map.regions, flood_map.grid
        ground, none = ground_of(regions), np.zeros(0, np.int64)
        roadways = find_roadways(roads.lines, regions, ground, grid) if roads else None
        bridges, possible = (roadways.bridges, roadways.possible_bridges) if roadways else [(none, none)] * 2
        ways = ways_over_land(regions, ground, bridges, possible, np.prod(grid.pixel_m) / 10_000)
        return cls(flood_map, ways, roadways)

    def access(self, sites: Sites, check: SelfCheck) -> Access:
        regions, samples = self.flood_map.regions, sites.samples
        region = regions.at(samples)
        flood_class, by_land = regions.flood_class[region], self.ways[region]
        dry, in_water = np.isin(flood_class, LAND), np.isin(flood_class, HARMFUL)
        stretch, by_road = np.full((2, *samples.shape), -1)
        if self.roadways:
            cell = self.roadways.nearest(samples.ravel()).reshape(samples.shape)
            stretch, by_road = np.where(dry & (cell >= 0), [self.roadways.stretch[cell], self.roadways.way[cell]], -1)

        def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
            return (part & whole).sum(axis=1) / np.maximum(whole.sum(axis=1), 1)

        part = {kind: sites.makeup[:, column] for kind, column in COLUMN.items()}
        dry_part, wet_part, unseen = (total(sites.makeup, kinds) for kinds in (LAND, HARMFUL, UNSEEN))
        land, ringed = dry_part + wet_part + unseen, dry & (by_land == Way.CUT)
        drowned, hidden = (wet_part > 0) & (wet_part >= land / 2), unseen > land / 2
        marooned = ringed.any(axis=1) & (share(ringed, dry) * dry_part >= _RINGED_SHARE * (dry_part + unseen))
        doubted = wet_part + part[FloodClass.POSSIBLE_WATER] + sites.below_flood
        may_be_wet = (doubted > 0) & (doubted >= land / 2)
        roadless = ~hidden & (share(by_road == Way.CUT, by_road >= 0) == 1)
        failed = check.fails_at(samples)
        unconfirmed = failed.all(axis=1) | (share(failed, dry) >= 0.5)
        most, some = ("most of it", "much of its dry ground") if sites.kind == "unit" else ("it", "it")
        cases = {
            (IN_WATER, f"{most} lies in flood"): drowned & (part[FloodClass.FLOOD] >= land / 2),
            (IN_WATER, f"{most} lies in seasonal water"): drowned & (part[FloodClass.SEASONAL_WATER] >= land / 2),
            (IN_WATER, f"{most} lies in water that may be flood"): drowned,
            (CUT_OFF, f"water rings {some}"): marooned,
            (CUT_OFF, "all its roads cross flood"): roadless,
            (UNKNOWN, "it lies in normal water"): land == 0,
            (UNKNOWN, f"{most} was not observed, but probably lies below the water"): hidden & may_be_wet,
            (UNKNOWN, f"{most} was not observed"): hidden,
            (UNKNOWN, f"{most} may lie in water that the satellite cannot see"): may_be_wet,
            (UNKNOWN, "its roads cross ground that was not observed, or water that may be flood"): (
                share(by_road >= Way.DOUBTFUL, by_road >= 0) == 1
            ),
            (UNKNOWN, "the way out was not observed, or may be under water"): (
                share(by_land == Way.DOUBTFUL, flood_class == FloodClass.DRY) >= 0.5
            ),
            (UNKNOWN, "its pass missed most of the permanent water, so it may have missed flood here"): unconfirmed,
            (NO_CUT_SEEN, ""): np.ones(len(samples), bool),
        }
        state, reason = np.array(list(cases), object)[np.argmax(list(cases.values()), axis=0)].T

        # People gather on what is dry, so a boat makes for that if it is cut off, and otherwise for the water.
        # A place in water may stand on a dry speck, which is then its only sample.
        afloat = in_water | (sites.kind == "place")
        wanted = np.select(
            [marooned[:, None], drowned[:, None], roadless[:, None]], [ringed, afloat, by_road == Way.CUT], False
        )
        goals = {}
        for site in np.flatnonzero(wanted.any(axis=1)).tolist():
            choices = np.array([samples[site], np.where(drowned[site], -1, stretch[site])]).T[wanted[site]]
            at = self.flood_map.grid.metres(choices[:, 0])
            choices = choices[np.argsort(np.abs(at - at.mean(axis=0)).sum(axis=1))]
            goals[site] = [Goal(*choice) for choice in choices[:: -(-len(choices) // _MAX_GOALS)].tolist()]
        return Access(state, reason, may_be_wet, unconfirmed, np.where(roadless, 1, share(ringed, dry)), goals)
