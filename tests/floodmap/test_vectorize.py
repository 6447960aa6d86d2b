import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import geopandas
import numpy as np
import pandas
import pytest
import rasterio.features
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from floodvit.floodmap.evidence import Evidence
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.polygonize import Outlines, polygonize
from floodvit.floodmap.runs import components, connect, find_runs
from floodvit.floodmap.vectorize import VectorizeConfig, vectorize
from floodvit.floodmap.wgs84 import outlines_to_wgs84
from floodvit.grid import Grid
from floodvit.products.publish.geojson import to_geojson, write_collection
from floodvit.sources import Modality
from floodvit.strip import Strip
from tests.scenes import UTM


@st.composite
def noise(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    wet = draw(st.floats(0.2, 0.85))
    shape = draw(st.integers(1, 30)), draw(st.integers(1, 30))
    return rng.choice(np.uint8([0, 3, 4]), shape, p=[0.9 - wet, wet, 0.1])


def written(classes, folder, percent=None, transform=UTM):
    """The polygons as they read back from GeoJSON, and the map that they came from."""
    grid = Grid(CRS.from_epsg(32646), transform, *classes.shape)
    flood_map = FloodMap.store([Strip(classes, classes if percent is None else percent)], grid, Path(folder))
    batches = vectorize(Evidence.about(flood_map, Modality.SAR), VectorizeConfig(0))
    features = (one for some in batches for one in zip(some.rows(), to_geojson(some.polygons), strict=True))
    write_collection(features, Path(folder, "a.geojson"))
    return geopandas.read_file(Path(folder, "a.geojson")), flood_map


@given(noise())
def test_outlines_are_valid_and_are_those_of_gdal(classes):
    runs = find_runs(classes, 0)
    ours = polygonize(runs, connect(runs, runs["class"])).polygons()
    theirs = [shapely.geometry.shape(shape) for shape, _ in rasterio.features.shapes(classes)]
    assert shapely.is_valid(ours).all()
    assert len(ours) == len(theirs)
    assert shapely.equals(ours[:, None], np.array(theirs)[None]).any(axis=1).all()


@given(noise(), st.integers(1, 200), st.sampled_from([12, 10**6]))
def test_polygons_cover_just_their_pixels_however_the_map_is_cut(classes, strip_pixels, max_runs):
    with (
        patch("floodvit.sources.overlay._CHUNK_PIXELS", strip_pixels),
        patch("floodvit.floodmap.vectorize._MAX_RUNS", max_runs),
        tempfile.TemporaryDirectory() as folder,
    ):
        frame, flood_map = written(classes, folder)
    if not classes.any():
        assert frame.empty
        return
    assert frame.is_valid.all()
    shapes = zip(frame.to_crs("EPSG:32646").geometry, frame["class"].map({"water": 3, "not_observed": 4}), strict=True)
    burnt = rasterio.features.rasterize(shapes, classes.shape, transform=UTM, merge_alg=rasterio.enums.MergeAlg.add)
    np.testing.assert_array_equal(burnt, classes)
    assert frame.area_ha.sum() == pytest.approx(flood_map.area_ha[3] + flood_map.area_ha[4], rel=0.002)
    if max_runs > classes.size:
        assert len(frame) == len(list(rasterio.features.shapes(classes, classes > 0)))


def test_a_long_straight_bank_does_not_cut_an_island_beside_it(tmp_path):
    classes = np.full((5, 8000), 3, np.uint8)
    classes[[1, 3], 4000] = 0
    frame, _ = written(classes, tmp_path, transform=UTM @ Affine.translation(-4000, 0))
    assert frame.is_valid.all()
    assert len(frame.geometry[0].interiors) == 2


@given(st.integers(1, 300), st.integers(0, 400), st.integers(0, 2**16))
def test_groups_are_numbered_as_scipy_numbers_them(count, links, seed):
    one, other = np.random.default_rng(seed).integers(count, size=(2, links), dtype=np.int32)
    graph = csr_array((np.ones(links), (one, other)), (count, count))
    np.testing.assert_array_equal(components(count, one, other), connected_components(graph, directed=False)[1])


@given(noise(), st.floats(0.5, 9))
def test_perimeters_and_added_points_are_those_of_geos(classes, longest):
    runs = find_runs(classes, 0)
    outlines = polygonize(runs, connect(runs, runs["class"]))
    polygons = outlines.polygons()
    np.testing.assert_array_equal(outlines.perimeters(), shapely.length(polygons))
    ours, theirs = outlines.segmentized(longest).polygons(), shapely.segmentize(shapely.get_rings(polygons), longest)
    assert shapely.equals_exact(shapely.get_rings(ours), theirs, 1e-9).all()


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.scale(1, -1), Affine.scale(-1, 1), Affine.rotation(130)])
def test_shells_run_anticlockwise_whichever_way_the_raster_lies(tmp_path, turn):
    frame, _ = written(np.uint8([[3, 3, 3], [3, 0, 3], [3, 3, 3]]), tmp_path, transform=UTM @ turn)
    assert shapely.is_ccw(shapely.get_rings(frame.geometry[0])).tolist() == [True, False]


def test_geojson_text_is_that_of_shapely():
    holed = shapely.box(-0.000001, 0, 92.020718, 27).difference(shapely.box(1, 1, 2, 2))
    shapes = np.array([holed, shapely.MultiPolygon([holed, shapely.box(93, 0, 94, 1)]), shapely.box(0, 0, 1, 1)])
    assert list(map(json.loads, to_geojson(shapes))) == list(map(json.loads, shapely.to_geojson(shapes)))


def test_a_thin_fringe_of_possible_water_is_not_for_review_but_a_patch_is(tmp_path):
    classes = np.zeros((200, 200), np.uint8)
    classes[7:113, 7:113], classes[150:165, 150:165] = 6, 6
    classes[10:110, 10:110] = 3
    frame, _ = written(classes, tmp_path)
    possible = frame[frame["class"] == "possible_water"]
    assert dict(zip(possible.area_ha.round(), possible.review, strict=True)) == {12: False, 2: True}


def test_confidence_is_the_mean_probability(tmp_path):
    frame, _ = written(np.uint8([[3, 3, 0, 3], [3, 0, 0, 0]]), tmp_path, np.uint8([[60, 70, 5, 99], [80, 1, 2, 3]]))
    pandas.testing.assert_series_equal(frame.confidence, pandas.Series([0.7, 0.99], name="confidence"))


def test_one_vast_ragged_flood_opens_with_the_defaults_of_gdal(tmp_path):
    classes = (np.random.default_rng(0).random((1500, 2000)) > 0.12) * np.uint8(3)
    frame, flood_map = written(classes, tmp_path)
    assert shapely.get_num_coordinates(frame.geometry.to_numpy()).sum() > 1_300_000
    assert frame.area_ha.sum() == pytest.approx(flood_map.area_ha[3], rel=1e-4)


@pytest.mark.parametrize(("epsg", "north"), [(32646, 3_000_000), (32633, 6_650_000), (3857, 8_400_000)])
def test_interpolated_points_are_within_a_rounding_of_projs(epsg, north):
    grid = Grid(CRS.from_epsg(epsg), Affine(10, 0, 300_000, 0, -10, north), 16_700, 26_000)
    corners = np.random.default_rng(0).integers(0, [grid.width, grid.height], (5000, 2))
    corners[0] = grid.width - 1, grid.height - 1
    outlines = Outlines.of(shapely.box(*corners.T, *corners.T + 1))
    exact = np.column_stack(grid.lonlat(*outlines.points.T))
    np.testing.assert_allclose(outlines_to_wgs84(outlines, grid).points, exact, rtol=0, atol=0.8e-6)


@given(noise(), st.data())
def test_some_outlines_can_be_taken_out(classes, data):
    runs = find_runs(classes, 0)
    outlines = polygonize(runs, connect(runs, runs["class"]))
    chosen = np.array(data.draw(st.lists(st.integers(0, len(outlines.shells) - 2), min_size=1)))
    assert shapely.equals_exact(outlines.take(chosen).polygons(), outlines.polygons()[chosen]).all()
