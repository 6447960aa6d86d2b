"""The doubtful patches that an analyst reviews on the page, with their exact outlines and close-ups of the image."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from floodvit.classes import FloodClass
from floodvit.grid import Grid
from floodvit.products.impact.assess import Row
from floodvit.products.publish.report.map_data import is_small, jpeg_url
from floodvit.products.publish.words import TITLES, counted, figure, in_words, listed
from floodvit.sources.backdrop import Backdrop

_MAX_PATCHES, _MAX_POINTS, _MAX_PICTURE_BYTES = 50, 70_000, 700_000
#: A patch of more points is a lace over many fields, which one click cannot settle. It is left to a GIS.
_MAX_PATCH_POINTS = 7_000
#: A close-up shows at least this many of the map's pixels along a side, and has at most this many of its own.
_LEAST_SIDE, _MAX_SIDE = 96, 400


class Review(NamedTuple):
    patches: list[dict[str, Any]]
    #: JPEGs with their window and step, in the map's pixels. A correction takes them up: see `StoredMap.paint`.
    close_ups: list[dict[str, Any]]


def review_data(rows: list[Row], grid: Grid, backdrop: Backdrop) -> Review:
    """The first of the ranked ``rows`` that there is room for."""
    review, points, size = Review([], []), 0, 0
    for rank, row in enumerate(rows, 1):
        if len(review.patches) == _MAX_PATCHES:
            break
        if (own := shapely.get_num_coordinates(row["shape"])) > min(_MAX_PATCH_POINTS, _MAX_POINTS - points):
            continue
        points, window = points + own, _window_round(row["shape"], grid)
        kind = "Excluded by terrain" if row["excluded"] else TITLES[FloodClass[row["class"].upper()]]
        patch = {
            "key": f"{row['latitude']},{row['longitude']},{row['area_ha']}",
            "rank": rank,
            "title": f"{kind}, {figure(row['area_ha'])} ha",
            "words": " ".join([*_stakes(row), *in_words(row), f"It is at {row['latitude']}, {row['longitude']}."]),
            "window": window.flatten(),
            "polygons": [_steps(part) for part in shapely.get_parts(row["shape"])],
        }
        if not is_small(grid) and (found := backdrop.close_up(window, _MAX_SIDE)):
            url = jpeg_url(found[0], for_review=True)
            if (size := size + len(url)) > _MAX_PICTURE_BYTES:
                break
            patch["close_up"] = len(review.close_ups)
            review.close_ups.append({"window": window.flatten(), "step": found[1], "url": url})
        review.patches.append(patch)
    return review


def _stakes(row: Row) -> list[str]:
    stakes = [f"about {counted(row['people'], 'person', 'people')}"] if row.get("people") else []
    stakes += [counted(row["places"], "place")] if row.get("places") else []
    stakes += [f"{figure(row['road_km'])} km of road"] if row.get("road_km") else []
    return [f"It has {listed(stakes)} on it."] if stakes else []


def _window_round(shape: shapely.Geometry, grid: Grid) -> Window:
    """A square that holds a WGS 84 shape and the ground beside it, cut to the grid."""
    pixels = np.array(grid.position(*shapely.get_coordinates(shape).T))
    side = max(_LEAST_SIDE, round(1.3 * np.ptp(pixels, axis=1).max()))
    left, top = ((pixels.min(axis=1) + pixels.max(axis=1) - side) / 2).round().astype(int).tolist()
    return Window(left, top, side, side).intersection(grid.window)


def _steps(polygon: shapely.Polygon) -> list[list[int]]:
    """Each ring's first point and then its steps, in millionths of a degree: exact, and a third as long as points."""
    points = (shapely.get_coordinates(polygon) * 1e6).round().astype(np.int64)
    starts = np.append(0, shapely.get_num_coordinates(shapely.get_rings(polygon)).cumsum())
    steps = np.diff(points, axis=0, prepend=0)
    steps[starts[:-1]] = points[starts[:-1]]
    flat = steps.ravel().tolist()
    return [flat[start:stop] for start, stop in pairwise((2 * starts).tolist())]
