"""The observed water as a graph. A node is a piece of water within one block of pixels, so no channel is lost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from floodvit.classes import WET
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.regions import Regions, find_regions
from floodvit.floodmap.runs import chop
from floodvit.products.rescue.directions import is_shallow
from floodvit.strip import DEPTH, PROBABILITY

#: Blocks grow with the map, which bounds the graph's size.
_MIN_BLOCK, _MAX_BLOCKS_A_SIDE = 4, 512
#: A metre beside the bank costs up to this much more, falling to nothing this far out.
_BANK_PENALTY, _CLEAR_M = 2, 60
#: And this much more for each unit of probability that the water lacks.
_DOUBT_PENALTY = 4
#: And this much more where it is too shallow for a loaded boat.
_SHALLOW_PENALTY = 8


@dataclass(frozen=True)
class Waterways:
    flood_map: FloodMap
    block: int  #: a block's side, in pixels
    nodes: Regions
    cost: np.ndarray  #: what a metre through each node costs, in metres of open water
    graph: csr_array

    @classmethod
    def chart(cls, flood_map: FloodMap) -> Waterways:
        grid = flood_map.grid
        block = max(_MIN_BLOCK, -(-max(grid.shape) // _MAX_BLOCKS_A_SIDE))
        strips = (flood_map.runs(window) for window in flood_map.windows(block))
        nodes = find_regions(
            (chop(runs[np.isin(runs["class"], WET)], block) for runs in strips),
            lambda runs: runs["row"] // block * (_MAX_BLOCKS_A_SIDE + 1) + runs["start"] // block,
            grid,
            flood_map.folder / "waterways",
        )
        count, at, bank = len(nodes.flood_class), grid.metres(nodes.middle), nodes.exposed
        one, other = nodes.borders["one"], nodes.borders["other"]
        beside = csr_array(
            (np.ones(2 * len(one), bool), (np.append(one, other), np.append(other, one))), (count, count)
        )

        # Area over bank is half a channel's width, or the depth of a block along a shore.
        shore = np.flatnonzero(bank)
        depth = np.minimum(nodes.pixels[shore] / bank[shore], block / 2) * min(grid.pixel_m)
        clearance, _ = spread(_weighted(beside, at, np.ones(count)), shore, depth, limit=_CLEAR_M)
        doubt = 1 - flood_map.sample(PROBABILITY, nodes.middle) / 100 if PROBABILITY in flood_map.bands else 0
        cost = 1 + _BANK_PENALTY * np.clip(1 - clearance / _CLEAR_M, 0, 1) + _DOUBT_PENALTY * doubt
        if DEPTH in flood_map.bands:
            cost += _SHALLOW_PENALTY * is_shallow(flood_map, nodes.middle)
        # Two steps at once give the diagonals.
        return cls(flood_map, block, nodes, cost, _weighted(beside + beside @ beside, at, cost))


def spread(graph: csr_array, sources: np.ndarray, costs: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """Dijkstra's search from several distinct nodes at once, each of which starts at its own cost.

    Returns each node's least cost, and its predecessor on that path. A path's first node has no real predecessor,
    and is given ``graph.shape[0]``, one past the last node.
    """
    count = graph.shape[0]
    parts = (
        np.append(graph.data, costs),
        np.append(graph.indices, sources),
        np.append(graph.indptr, graph.nnz + len(costs)),
    )
    least, before = dijkstra(csr_array(parts, (count + 1,) * 2), indices=count, return_predecessors=True, **options)
    return least[:count], before[:count]


def _weighted(links: csr_array, at: np.ndarray, cost: np.ndarray) -> csr_array:
    one, other = np.repeat(np.arange(len(cost), dtype=np.int32), np.diff(links.indptr)), links.indices
    place = (at @ [1, 1j]).astype(np.complex64)
    weights = np.abs(place[one] - place[other]) * ((cost[one] + cost[other]) / 2)
    return csr_array((weights, other, links.indptr), links.shape)
