import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from floodvit.classes import FloodClass
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import COLUMN, COLUMN_OF_VALUE, Breakdown, Scatter, Zones, find_spans, zonal_statistics
from floodvit.grid import Grid
from floodvit.strip import CROPLAND, DEPTH, Strip
from tests.scenes import UTM

SHAPE = (23, 31)
POINTS = st.tuples(st.integers(-20, 140), st.integers(-20, 110)).map(lambda point: np.divide(point, 4))


def painted(polygons):
    counts = np.zeros((len(polygons), *SHAPE), int)
    for row, start, stop, unit in find_spans(np.array(polygons), SHAPE):
        counts[unit, row, start:stop] += 1
    return counts


@given(st.lists(st.lists(POINTS, min_size=3, max_size=9), min_size=1, max_size=3))
def test_spans_hold_the_pixels_whose_centres_are_inside(rings):
    polygons = [shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False) for ring in rings]
    rows, columns = np.indices(SHAPE) + 0.5
    for polygon, counts in zip(polygons, painted(polygons), strict=True):
        clear = ~shapely.dwithin(polygon.boundary, shapely.points(columns, rows), 1e-6)
        np.testing.assert_array_equal(counts[clear], shapely.contains_xy(polygon, columns, rows)[clear])


@given(st.lists(POINTS, min_size=3, max_size=12))
def test_neighbours_never_share_or_skip_a_pixel(points):
    corners = [(-9, -9), (-9, 40), (40, -9), (40, 40)]
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints([*corners, *points])))
    assert (painted(triangles).sum(axis=0) == 1).all()


@given(st.integers(0, 2**16), st.integers(1, 800))
def test_sums_are_those_of_the_pixels_however_the_map_is_cut(seed, strip_pixels):
    rng, grid = np.random.default_rng(seed), Grid(CRS.from_epsg(32646), UTM, *SHAPE)
    classes, depth = rng.choice(np.uint8([0, 1, 4]), SHAPE), rng.choice(np.uint8([3, 4, 20, 255]), SHAPE)
    crops, points, people = rng.random(SHAPE) < 0.4, rng.uniform(-3, 33, (2, 60)), rng.random(60)
    polygons = shapely.buffer(shapely.points(rng.uniform(0, 30, (3, 2))), rng.uniform(1, 20, 3))
    zonings = [Zones(find_spans(polygons, SHAPE), 3), Zones.whole(grid)]
    amounts = {"crops": CROPLAND, "people": Scatter.at(*points, people, grid)}
    by = Breakdown("depth", DEPTH, (np.arange(256) // 10).astype(np.uint8), (FloodClass.FLOOD,), ("ha", "people"))
    with patch("floodvit.sources.overlay._CHUNK_PIXELS", strip_pixels), tempfile.TemporaryDirectory() as folder:
        flood_map = FloodMap.store([Strip(classes, None, {CROPLAND: crops, DEPTH: depth})], grid, Path(folder))
        results = zonal_statistics(flood_map, amounts, zonings, [by])
    ha = grid.pixel_ha(*np.indices(SHAPE)[::-1] + 0.5)
    heads = np.histogram2d(*points[::-1], [np.arange(side + 1) for side in SHAPE], weights=people)[0]
    for sums, zones in zip(results, (painted(polygons) > 0, np.ones((1, *SHAPE), bool)), strict=True):
        for unit, inside in enumerate(zones):
            for key, values in {"ha": ha, "crops": ha * crops, "people": heads}.items():
                expected = np.bincount(COLUMN_OF_VALUE[classes[inside]], values[inside], len(COLUMN))
                np.testing.assert_allclose(sums[key][unit], expected, rtol=1e-6)
                if key != "crops":
                    flood = inside & (classes == 1)
                    expected = np.bincount(depth[flood] // 10, values[flood], 26)
                    np.testing.assert_allclose(sums[f"{key}_by_depth"][unit], expected, rtol=1e-6)
