"""Depth, and the ground below the flood, on made-up valleys whose water level is known."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy import ndimage
from shapely import box

from floodvit import pipeline
from floodvit.classes import FloodClass
from floodvit.cli import main
from floodvit.config import load_config
from floodvit.floodmap.flood_map import FloodMap
from floodvit.settings import AssessConfig
from floodvit.simulation import write_demo
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.mask import open_mask
from floodvit.stages.stage import Workspace
from floodvit.strip import BELOW_FLOOD, CLASSES, DEPTH, DEPTH_UNCERTAINTY
from tests.layers import mapped, write_layer
from tests.scenes import UTM, band, square, write, write_radar
from tests.stages.test_terrain import in_degrees

ROWS, COLUMNS = np.indices((256, 256))
#: The surface falls 1 m a kilometre down a valley. The water is 4 m deep along column 127.5, and 1600 m wide.
LEVEL = 100 - 0.01 * ROWS
VALLEY = (LEVEL - 4 + np.abs(COLUMNS - 127.5) / 20).astype("float32")
TRUTH, WET = LEVEL - VALLEY, LEVEL > VALLEY
#: The east of the flood from about 2 m deep, with a ragged edge.
EAST = 165 + 6 * np.sin(ROWS / 4) < COLUMNS
UNSEEN = 255


def assessed(folder, mask, dem=VALLEY, values=(), **placement):
    """The map of a mask. ``dem`` is a file or heights, and ``values`` are settings by their dotted keys."""
    dem = write(folder / "dem.tif", dem.astype("float32")) if isinstance(dem, np.ndarray) else dem
    files = {key: str(value) for key, value in {"terrain.dem": dem, **dict(values)}.items() if value}
    config = load_config(AssessConfig, "assess", [], files)
    file = write(folder / "mask.tif", mask.astype("uint8"), nodata=UNSEEN, **placement)
    source = open_mask(str(file), config.mask, config.ingest)
    return pipeline.Chain.open(source, config).classify(Workspace(folder, Backdrop(source.grid), lambda *_: None))


def read(flood_map, band):
    return flood_map.read(band, flood_map.grid.window)


def metres(flood_map, band=DEPTH):
    return np.where(read(flood_map, band) == 255, np.nan, read(flood_map, band) * band.step)


def cover(folder, code, where):
    return {"land_cover.files": write(folder / "cover.tif", np.where(where, code, 30).astype("uint8"))}


DEMS = {
    "own grid": lambda path: write(path, VALLEY),
    "30 m": lambda path: write(path, np.pad(VALLEY, (0, 2), "edge")[1::3, 1::3], transform=UTM @ Affine.scale(3)),
    "degrees": lambda path: in_degrees(path, VALLEY),
    "2 m": lambda path: write(path, VALLEY.repeat(5, 0).repeat(5, 1), transform=UTM @ Affine.scale(0.2)),
}


@pytest.mark.parametrize("dem", DEMS)
def test_a_sloping_surface_is_found_from_straight_shores_on_any_dem(tmp_path, dem):
    flood_map = assessed(tmp_path, WET, DEMS[dem](tmp_path / "heights.tif"))
    depth, uncertainty = metres(flood_map), metres(flood_map, DEPTH_UNCERTAINTY)
    assert np.isnan(depth[~WET]).all()
    assert np.abs(depth - TRUTH)[WET & (ROWS > 2) & (ROWS < 253)].mean() < 0.06
    np.testing.assert_array_equal(np.isnan(depth), np.isnan(uncertainty))
    assert np.nanmax(uncertainty) < 0.5
    assert not read(flood_map, BELOW_FLOOD).any()


@pytest.mark.parametrize("edge", ["cloud", "trees", "steep bank", "straight limit", "slanting limit", "analyst"])
def test_an_edge_that_is_no_shore_does_not_move_the_surface(tmp_path, edge):
    lost = {"straight limit": ROWS > 150, "slanting limit": ROWS > 0.7 * COLUMNS + 60}.get(edge, EAST)
    mask, heights, values = np.where(lost, UNSEEN if edge == "cloud" else 0, WET), VALLEY, {}
    if edge in ("trees", "steep bank"):
        heights = VALLEY + lost * (2 if edge == "trees" else 12)
        values = cover(tmp_path, 10, lost) if edge == "trees" else {}
    if edge == "analyst":
        lost = COLUMNS >= 165
        mask, values = (
            WET,
            {"corrections.files": write_layer(tmp_path / "m.geojson", [box(165, 0, 256, 256)], verdict=["dry"])},
        )
    depth = metres(assessed(tmp_path, mask, heights, values))
    # A single straight shore cannot show a tilt across the valley, so this also checks that none is made up.
    assert np.abs(depth - TRUTH)[WET & ~ndimage.binary_dilation(lost)].mean() < 0.1


def test_water_bodies_that_are_not_joined_have_their_own_levels(tmp_path):
    heights, level = 100 + np.hypot(ROWS - 128, COLUMNS - 128) / 20, np.where(COLUMNS < 128, 102, 105)
    wet = (level > heights) & (COLUMNS != 128)
    depth = metres(assessed(tmp_path, wet, np.where(COLUMNS == 128, 110, heights)))
    for side in (COLUMNS < 127, COLUMNS > 129):
        assert np.abs(depth - (level - heights))[wet & side].mean() < 0.06


@pytest.mark.parametrize(
    "case", ["cloud all round", "a glimpse of shore", "border", "cliffs", "a square on a flat", "dry"]
)
def test_too_little_shore_gives_no_depth(tmp_path, case):
    mask, heights = {
        "cloud all round": (np.where(WET, 1, UNSEEN), VALLEY),
        "a glimpse of shore": (np.where(WET | (ROWS < 12), WET, UNSEEN), VALLEY),
        "border": (np.ones_like(WET), VALLEY),
        "cliffs": (~EAST, 100 + 20.0 * EAST),
        "a square on a flat": (square(), 100 + np.random.default_rng(0).normal(0, 0.05, WET.shape)),
        "dry": (np.zeros_like(WET), VALLEY),
    }[case]
    flood_map = assessed(tmp_path, mask, heights)
    assert np.isnan(metres(flood_map)).all()
    assert not read(flood_map, BELOW_FLOOD).any()


@pytest.mark.parametrize("outline", ["fields", "ragged"])
@pytest.mark.parametrize("hill_m", [6, 12, 80])
def test_paddies_at_the_foot_of_a_hill_do_not_take_its_level(tmp_path, outline, hill_m):
    rng = np.random.default_rng(1)
    down, across = np.abs(ROWS + COLUMNS // 5 - 148), np.abs(COLUMNS - ROWS // 5 - 103)
    ragged = np.hypot(ROWS - 128, COLUMNS - 128) + ndimage.gaussian_filter(rng.normal(size=WET.shape), 3) * 40 < 55
    paddies = ragged if outline == "ragged" else ((down < 55) & (across < 18)) | ((down < 25) & (across < 55))
    heights = 100 + hill_m * np.exp(np.minimum((73 - ROWS[1::3, 1::3]) / 25, 2)) + rng.normal(size=(85, 85))
    dem = write(tmp_path / "rough.tif", heights.astype("float32"), transform=UTM @ Affine.scale(3))
    flood_map = assessed(tmp_path, paddies, dem, cover(tmp_path, 40, ROWS >= 0))
    assert not (metres(flood_map) > 3).any()
    if hill_m > 6:
        assert np.isnan(metres(flood_map)[paddies]).mean() > 0.99
        assert not read(flood_map, BELOW_FLOOD).any()


def test_a_pit_too_deep_to_store_has_no_depth(tmp_path):
    depth = metres(assessed(tmp_path, WET, VALLEY - 40 * square(top=120, left=120, side=16)))
    assert np.isnan(depth[124:132, 124:132]).all()
    assert np.abs(depth - TRUTH)[WET & (ROWS < 100)].mean() < 0.1


def test_the_demo_has_no_deep_paddy(tmp_path):
    scene, values = write_demo(tmp_path)
    result = mapped(tmp_path, scene=scene, dem=values["terrain.dem"], reference_water=values["reference.water"])
    depth, is_flood = band(result, "depth"), band(result) == FloodClass.FLOOD
    assert depth[depth != 255].max() < 50
    assert (depth[is_flood] != 255).mean() > 0.95


def test_a_scene_gets_depth_but_not_on_normal_water_or_where_the_dem_has_a_gap(tmp_path):
    river, gap = np.abs(COLUMNS - 127.5) < 5, square(top=100, left=70, side=20)
    layers = {
        "reference_water": write(tmp_path / "river.tif", river.astype("uint8")),
        "dem": write(tmp_path / "dem.tif", np.where(gap, np.float32("nan"), VALLEY)),
    }
    result = mapped(tmp_path, scene=write_radar(tmp_path / "a.tif", WET), **layers)
    with rasterio.open(result.folder / "depth.tif") as raster:
        depth = raster.read(1, masked=True) * raster.scales[0]
    assert depth.mask[river | gap].all()
    assert np.abs(depth - TRUTH).mean() < 0.1
    facts, measured = result.summary["depth"], WET & ~river & ~gap
    expected = np.histogram(TRUTH[measured], [0, 0.5, 1.5, 3, 9])[0] / 100
    assert list(facts["area_ha"].values()) == pytest.approx(expected, abs=11)
    assert sum(facts["area_ha"].values()) + facts["no_estimate_ha"] == pytest.approx(result.area_ha["flood"])
    assert facts["no_estimate_ha"] == pytest.approx(4, abs=1)


def test_a_scene_is_stored_as_a_draft_only_once(tmp_path, monkeypatch):
    stored, store = [], FloodMap.store
    monkeypatch.setattr(FloodMap, "store", lambda *given, **more: stored.append(given[2]) or store(*given, **more))
    mapped(tmp_path, dem=write(tmp_path / "dem.tif", VALLEY))
    scratch = stored[1]
    assert stored == [scratch / "terrain", scratch, scratch / "evidence"]


@pytest.mark.parametrize("dem", ["own grid", "30 m"])
def test_strips_and_blocks_leave_no_seam(tmp_path, monkeypatch, dem):
    given = tmp_path, WET & ~EAST, DEMS[dem](tmp_path / "heights.tif"), cover(tmp_path, 40, EAST)
    whole = assessed(*given)
    depth, below = metres(whole), read(whole, BELOW_FLOOD)
    monkeypatch.setattr("floodvit.sources.overlay._CHUNK_PIXELS", 256 * 20)
    monkeypatch.setattr("floodvit.stages.depth._BLOCK_CELLS", 256 * 10)
    monkeypatch.setattr("floodvit.stages.draft._PART_PIXELS", 256 * 7)
    parts = assessed(*given)
    np.testing.assert_allclose(metres(parts), depth, atol=0.11)
    assert below.any()
    assert (read(parts, BELOW_FLOOD) != below).mean() < 0.002


#: A patch of the flood, 600 m wide and 1 to 4 m deep, that the mask calls dry.
HIDDEN = np.hypot(ROWS - 128, COLUMNS - 155) < 30
MIDDLE = np.hypot(ROWS - 128, COLUMNS - 155) < 8


@pytest.mark.parametrize(("code", "share"), [(10, 0.9), (40, 0.9), (50, 0.9), (60, 0)])
def test_low_ground_is_possible_water_where_its_cover_would_hide_water(tmp_path, code, share):
    flood_map = assessed(tmp_path, WET & ~HIDDEN, values=cover(tmp_path, code, HIDDEN | (COLUMNS > 207)))
    possible = read(flood_map, CLASSES) == FloodClass.POSSIBLE_WATER
    np.testing.assert_array_equal(possible, read(flood_map, BELOW_FLOOD))
    assert possible[HIDDEN].mean() == pytest.approx(share, abs=0.1 if share else 0)
    assert not possible[~HIDDEN].any()
    assert np.isnan(metres(flood_map)[HIDDEN]).all()


def test_without_land_cover_only_ground_close_to_the_flood_is_possible_water(tmp_path):
    possible = read(assessed(tmp_path, WET & ~HIDDEN), CLASSES) == FloodClass.POSSIBLE_WATER
    assert possible[HIDDEN].mean() > 0.5
    assert not possible[MIDDLE | ~HIDDEN].any()


def test_a_grove_that_lifts_the_dem_is_possible_water_and_a_wooded_hillside_is_not(tmp_path):
    heights = VALLEY + 15 * MIDDLE + np.maximum(COLUMNS - 208, 0)
    flood_map = assessed(tmp_path, WET & ~MIDDLE, heights, cover(tmp_path, 10, MIDDLE | (COLUMNS > 207)))
    assert read(flood_map, BELOW_FLOOD)[MIDDLE].mean() > 0.85
    assert not read(flood_map, BELOW_FLOOD)[~MIDDLE].any()


def test_ground_under_cloud_is_flagged_and_stays_not_observed(tmp_path):
    flood_map = assessed(tmp_path, np.where(EAST, UNSEEN, WET))
    assert (read(flood_map, CLASSES)[EAST] == FloodClass.NOT_OBSERVED).all()
    assert read(flood_map, BELOW_FLOOD)[EAST & (TRUTH > 0.5)].mean() > 0.95
    assert not read(flood_map, BELOW_FLOOD)[~WET].any()


def test_low_ground_behind_an_embankment_stays_dry(tmp_path):
    flood_map = assessed(tmp_path, WET & (COLUMNS < 170), VALLEY + 8 * (COLUMNS == 170), cover(tmp_path, 40, WET))
    assert not read(flood_map, BELOW_FLOOD).any()


def test_a_noisy_dem_makes_no_speckle(tmp_path):
    heights = VALLEY[1::3, 1::3] + np.random.default_rng(0).standard_normal((85, 85), "float32")
    dem = write(tmp_path / "rough.tif", heights, transform=UTM @ Affine.scale(3))
    below = read(assessed(tmp_path, WET & ~HIDDEN, dem, cover(tmp_path, 40, HIDDEN | ~WET)), BELOW_FLOOD)
    assert below[HIDDEN].mean() > 0.8
    assert below[~WET].mean() < 0.02
    assert np.bincount(ndimage.label(below)[0].ravel()).min() >= 50


def test_a_correction_changes_no_class_outside_its_marks_and_marked_ground_stays_dry(tmp_path):
    dem = write(tmp_path / "dem.tif", VALLEY)
    result = mapped(tmp_path, scene=write_radar(tmp_path / "a.tif", WET & ~HIDDEN), dem=dem)
    before, marked = band(result), square(top=90, left=120, side=40)
    assert (before[marked] == FloodClass.POSSIBLE_WATER).any()
    # The new water would put the middle of the hidden patch within reach.
    shapes = [box(120, 90, 160, 130), box(150, 130, 154, 170)]
    marks = write_layer(tmp_path / "marks.geojson", shapes, verdict=["dry", "water"])
    assert main(["correct", str(result.folder), str(marks)]) == 0
    before[marked], before[130:170, 150:154] = FloodClass.DRY, FloodClass.WATER
    np.testing.assert_array_equal(band(result), before)
    facts = json.loads((result.folder / "summary.json").read_text(encoding="utf-8"))["depth"]
    assert facts["below_flood_ha"]["possible_water"] == pytest.approx((before == 6).sum() / 100, rel=0.05)
    assert np.abs(band(result, "depth") / 10 - TRUTH)[before == FloodClass.WATER].mean() < 0.15


@pytest.mark.parametrize(
    ("pixel", "words"),
    [((30, 90), "is 1.5 to 3 m deep, give or take 0.5 m"), ((103, 155), "below the surface"), ((5, 250), "no depth")],
)
def test_explain_has_a_sentence(tmp_path, pixel, words):
    flood_map = assessed(tmp_path, (WET & ~HIDDEN) | square(top=4, left=249, side=3))
    config = load_config(AssessConfig, "assess", [], {"terrain.dem": str(tmp_path / "dem.tif")})
    stage = pipeline.Chain.open(open_mask(str(tmp_path / "mask.tif"), config.mask, config.ingest), config).stages[-1]
    assert words in " ".join(stage.explain(flood_map, pixel))


@pytest.mark.parametrize("seed", range(6))
def test_water_that_its_ground_does_not_hold_floods_little_below_it(tmp_path, seed):
    """Terraced fields, or a false patch, on a long slope."""
    ragged = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=WET.shape), 3) * 40
    patch = np.hypot(ROWS - 128, COLUMNS - 128) + ragged < 30
    flood_map = assessed(tmp_path, patch, 100 + COLUMNS / 20, cover(tmp_path, 40, ROWS >= 0))
    assert read(flood_map, BELOW_FLOOD).sum() < patch.sum() / 2
