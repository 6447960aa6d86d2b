"""Turn paths through the waterways' nodes into straight legs that lie on water from end to end."""

from itertools import pairwise

import numpy as np
from rasterio.windows import Window

from floodvit.mapping.classes import WET
from floodvit.mapping.runs import expand
from floodvit.rescue.waterways import Waterways

#: A leg keeps this far from any pixel that is not water, so that rounding its ends cannot put it ashore.
_MARGIN_PIXELS = 0.1
_BATCH_PIXELS = 300_000


def lay_tracks(paths: list[np.ndarray], water: Waterways) -> list[np.ndarray]:
    """A path is numbered pixels, each in a node at most two steps from the last. A track is its turning points."""
    sizes = np.cumsum([len(path) for path in paths]) * water.block
    batches = np.split(np.arange(len(paths)), np.flatnonzero(np.diff(sizes // _BATCH_PIXELS)) + 1)
    detours: dict[tuple[int, int], list[int]] = {}
    return [
        track
        for batch in filter(len, batches)
        for track in _straightened(_afloat([paths[index] for index in batch], water, detours), water)
    ]


def _afloat(paths: list[np.ndarray], water: Waterways, detours: dict[tuple[int, int], list[int]]) -> list[list[int]]:
    """The paths, with a way round wherever a straight leg would touch land."""
    new = {leg for path in paths for leg in pairwise(path.tolist())} - detours.keys()
    legs = np.array(list(new), np.int64).reshape(-1, 2)
    for start, end in legs[np.isinf(_costs(legs[:, 0], legs[:, 1], water))].tolist():
        detours[start, end] = _detour(start, end, water)
    return [
        [int(path[0]), *(pixel for leg in pairwise(path.tolist()) for pixel in detours.get(leg, leg[1:]))]
        for path in paths
    ]


def _detour(start: int, end: int, water: Waterways) -> list[int]:
    """The pixels after ``start`` up to ``end``, never cutting a corner."""
    from skimage.graph import route_through_array

    grid, block = water.flood_map.grid, water.block
    ends = np.column_stack(np.divmod([start, end], grid.width))
    corner = np.maximum(ends.min(axis=0) // block - 1, 0) * block
    height, width = (ends.max(axis=0) // block + 2) * block - corner
    wet = np.isin(water.flood_map.read_classes(Window(corner[1], corner[0], width, height)), WET)
    steps, _ = route_through_array(np.where(wet, 1.0, -1.0), ends[0] - corner, ends[1] - corner, fully_connected=False)
    return ((np.array(steps[1:]) + corner) @ [grid.width, 1]).tolist()


def _straightened(paths: list[list[int]], water: Waterways) -> list[np.ndarray]:
    """Douglas and Peucker's method, on all the paths at once. A short cut is taken if it costs no more."""
    pixels, ends = np.concatenate(paths), np.cumsum([len(path) for path in paths])
    at = water.flood_map.grid.metres(pixels) @ [1, 1j]
    legs = np.delete(np.arange(len(pixels)), ends - 1)
    spent = np.zeros(len(pixels))
    spent[legs + 1] = _costs(pixels[legs], pixels[legs + 1], water)
    spent = spent.cumsum()
    first, last = np.append(0, ends[:-1]), ends - 1
    kept = np.zeros(len(pixels), bool)
    kept[first] = kept[last] = True
    while (long := last - first > 1).any():
        first, last = first[long], last[long]
        dearer = _costs(pixels[first], pixels[last], water) > 1.02 * (spent[last] - spent[first])
        first, last = first[dearer], last[dearer]
        leg, between = expand(first + 1, last - first - 1)
        # The point that is the longest way round, or else the middle one.
        detour = np.abs(at[between] - at[first[leg]]) + np.abs(at[between] - at[last[leg]])
        order = np.lexsort((-np.abs(2 * between - (first + last)[leg]), detour.round(1), leg))
        turn = between[order[np.cumsum(last - first - 1) - 1]]
        kept[turn] = True
        first, last = np.append(first, turn), np.append(turn, last)
    return np.split(pixels[kept], np.cumsum(kept)[ends[:-1] - 1])


def _costs(starts: np.ndarray, ends: np.ndarray, water: Waterways) -> np.ndarray:
    """The cost of each straight leg between pixels' centres: infinite if it touches anything but water."""
    grid = water.flood_map.grid
    start = np.array(np.divmod(starts, grid.width))
    down, across = np.array(np.divmod(ends, grid.width)) - start
    steps, upright = np.maximum(np.abs(down), np.abs(across)), np.abs(down) > np.abs(across)
    leg, step = expand(np.zeros_like(steps), steps + 1)
    # Step by step along the longer axis, the leg passes through the pixels between where it comes in and goes out.
    along, aside = np.where(upright, start, start[::-1])[:, leg]
    slope = (np.where(upright, across, down) / np.maximum(steps, 1))[leg]
    along = along + step * np.sign(np.where(upright, down, across))[leg]
    edges = aside + 0.5 + slope * np.clip([step - 0.5, step + 0.5], 0, steps[leg])
    low, high = edges.min(axis=0) - _MARGIN_PIXELS, edges.max(axis=0) + _MARGIN_PIXELS
    aside = np.array([low, (low + high) / 2, high]).astype(np.int64)
    node = water.nodes.at(np.where(upright[leg], along * grid.width + aside, aside * grid.width + along).T).T
    cost = np.where((node < 0).any(axis=0), np.inf, water.cost[node[1]])
    metres = np.hypot(down * grid.pixel_m[0], across * grid.pixel_m[1])
    return metres * np.bincount(leg, cost, len(steps)) / (steps + 1)
