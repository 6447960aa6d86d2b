"""Where a GRD's pixels land, what they are worth, and which are left out."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.windows import Window, from_bounds
from scipy import ndimage

from floodvit import map_scene
from floodvit.classes import WET
from floodvit.sources.files import list_zip, local_file, named
from floodvit.sources.grd.annotation import read_annotation
from floodvit.sources.grd.geoid import geoid_height
from floodvit.sources.grd.geometry import RangeDoppler
from floodvit.sources.grd.visibility import layover_or_shadow
from floodvit.sources.saving import save_scene
from tests.grd.simulate import ASCENDING, DESCENDING, GEOID_M, Pass, box, centres, hills, lake, lonlat, plain, write_dem
from tests.scenes import HAND_LABELLED, band, iou, opened, write


def geocoded(folder, flown, terrain=None, reach=None, numbers=None, **extent):
    dem = write_dem(folder / "dem.tif", terrain or flown.terrain, **extent)
    scene = opened(flown.write(folder, numbers=numbers), dem=[dem], bbox=reach and box(reach))
    return scene, *scene.read(), *centres(scene.grid)


def test_the_geoid_is_that_of_egm96():
    # Assam, Kerala, and either side of the antimeridian by either name.
    heights = geoid_height(np.array([lonlat(0, 0)[0], 76.3, 180.1, -179.9]), np.array([lonlat(0, 0)[1], 10, -17, -17]))
    assert heights[:2] == pytest.approx([GEOID_M, -95.28], abs=0.1)
    assert heights[2] == pytest.approx(heights[3])


@pytest.mark.parametrize("heading", [ASCENDING, DESCENDING])
@pytest.mark.parametrize("cell", [5, 30])
def test_a_lake_in_the_hills_is_where_it_is_and_as_dark(tmp_path, heading, cell):
    scene, values, hidden, x, y = geocoded(tmp_path, Pass(heading), reach=1500, cell=cell, west=-2400, east=2400)
    assert scene.grid.crs == "EPSG:32646" and scene.grid.transform.a == 10
    assert scene.grid.transform.c % 10 == scene.grid.transform.f % 10 == 0
    assert not hidden.any() and not scene.warnings
    water = values[0] < -11
    assert np.hypot(x[water].mean(), y[water].mean()) < 2
    clear = np.abs(np.maximum(np.abs(x), np.abs(y)) - 500) > 30
    assert np.abs(values - lake(x, y))[:, clear].max() < 0.4


def test_a_dem_whose_crs_says_that_it_is_above_the_ellipsoid_gets_no_geoid(tmp_path):
    west, _, _, north = box(2500)
    place = rasterio.Affine(1 / 3600, 0, west, 0, -1 / 3600, north)
    heights = np.full((200, 200), plain(0, 0) + GEOID_M, "float32")
    dem = write(tmp_path / "dem.tif", heights, crs="EPSG:4979", transform=place)
    scene = opened(Pass(terrain=plain).write(tmp_path), dem=[str(dem)], bbox=box(1000))
    water, (x, y) = scene.read().values[0] < -11, centres(scene.grid)
    assert np.hypot(x[water].mean(), y[water].mean()) < 2
    assert "above the ellipsoid" in " ".join(scene.notes)


@pytest.mark.parametrize("scale", [1, 75088.7 * 474, 75088.7 * 474**2])
def test_the_old_noise_table_is_removed_at_each_of_its_scales(tmp_path, scale):
    _, values, *_ = geocoded(tmp_path, Pass(old_noise=scale), reach=400)
    assert np.abs(values[1] + 28).max() < 0.4


def test_border_noise_is_outside_but_calm_water_at_the_edge_is_kept(tmp_path):
    def calm(x, y):
        return np.where(y > 0, -30.0, -8), np.where(y > 0, -35.0, -15)

    flown = Pass(terrain=plain, backscatter=calm)
    numbers = {label: dn.copy() for label, dn in flown.numbers().items()}
    for dn in numbers.values():
        dn[:, :10], dn[:, 10:60] = 0, np.random.default_rng(0).integers(1, 30, (len(dn), 50))
    _, values, hidden, x, y = geocoded(tmp_path, flown, numbers=numbers)
    seen = ~np.isnan(values[0])
    assert not hidden.any()
    assert np.abs(values[0] - calm(x, y)[0])[seen & (np.abs(y) > 30)].max() < 1
    assert seen.sum() == pytest.approx(560 * 580, rel=0.025)


@pytest.mark.parametrize("heading", [ASCENDING, DESCENDING])
def test_layover_and_shadow_are_not_observed(tmp_path, heading):
    def ridge(x, y):
        return 100 + np.maximum(400 - 3 * np.abs(x), 0)

    _, values, hidden, x, _ = geocoded(tmp_path, Pass(heading, plain), ridge, reach=1200, cell=10)
    away = x if heading == ASCENDING else -x
    # At 39 degrees, the crest falls on ground 480 m nearer, and shades the ground for 320 m beyond.
    assert hidden[(away > -430) & (away < 280)].all()
    assert not hidden[(away < -520) | (away > 350)].any()
    assert np.array_equal(np.isnan(values[1]), hidden)


@pytest.mark.parametrize("skew", [-0.25, 0.25])
def test_a_shadow_falls_along_the_line_of_sight(skew):
    heights = np.zeros((60, 100), np.float32)
    heights[28:33, 50:53] = 410
    hidden = layover_or_shadow(heights, 20, np.full(100, np.radians(45)), skew)
    assert hidden[30 + round(16 * skew), 67] and hidden[30 - round(16 * skew), 35]
    assert not hidden[30 - round(16 * skew), 67] and not hidden[:, 75:].any()


def test_land_beyond_the_dem_is_not_observed_and_is_told(tmp_path):
    scene, values, hidden, x, _ = geocoded(tmp_path, Pass(), reach=1500, east=0)
    assert hidden[x > 0].all() and np.isnan(values[:, x > 0]).all() and not hidden[x < -40].any()
    assert "does not cover about 50%" in scene.warnings[0]
    assert not replace(scene, area=Window(*scene.area.flatten()[:2], 100, 100)).warnings


def coast(x, y):
    return np.clip(-x / 10 - 100, 0, None)


def test_the_sea_beyond_the_dem_is_at_sea_level(tmp_path):
    scene, values, hidden, x, y = geocoded(tmp_path, Pass(terrain=coast), reach=1500, east=-900)
    water = values[0] < -11
    assert not hidden.any() and not scene.warnings
    assert np.hypot(x[water].mean(), y[water].mean()) < 2


def test_a_coast_that_the_dem_lacks_is_not_taken_for_sea(tmp_path):
    _, _, hidden, x, _ = geocoded(tmp_path, Pass(terrain=coast), reach=2000, west=1500)
    assert hidden[x < -1100].all() and not hidden[x > 300].any()


def test_tie_points_at_sea_are_not_believed_against_the_dem(tmp_path):
    _, _, hidden, x, _ = geocoded(tmp_path, Pass(terrain=coast), hills, reach=900, east=0)
    assert hidden[x > 0].all()


@pytest.mark.parametrize("heading", [ASCENDING, DESCENDING])
def test_adjoining_slices_leave_no_seam(tmp_path, heading):
    def read(name, **part):
        (tmp_path / name).mkdir()
        return geocoded(tmp_path / name, Pass(heading, **part), reach=1500)[:2]

    scene, whole = read("whole")
    joined = np.full_like(whole, np.nan)
    for first_line in (-280, 0):
        part, values = read(str(first_line), first_line=first_line, shape=(280, 640))
        window = from_bounds(
            *rasterio.transform.array_bounds(*part.grid.shape, part.grid.transform), scene.grid.transform
        )
        assert window == window.round_offsets()
        np.copyto(joined[:, *window.round_offsets().round_lengths().toslices()], values, where=~np.isnan(values))
    assert not np.isnan(joined).any()
    assert iou(joined[0] < -11, whole[0] < -11) > 0.995


def test_any_window_is_that_part_of_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("floodvit.sources.grd.terrain._BLOCK", (256, 512))
    scene, values, hidden, *_ = geocoded(tmp_path, Pass(), east=1000)
    windows = [Window(501, 499, 77, 130), Window(3, 251, 700, 9), Window(300, 300, 1, 1), Window(0, 0, 5, 5)]
    for window, part in zip(windows, pickle.loads(pickle.dumps(scene)).read_windows(windows), strict=True):
        np.testing.assert_allclose(part.values, values[:, *window.toslices()], atol=1e-3)
        assert np.array_equal(part.hidden, hidden[window.toslices()])


def test_real_products_agree_with_their_own_geolocation_grids(real):
    files = [local_file(path) for path in (real / "samples").glob("*grd*/*/annotation/*.xml")]
    (early,) = named(list_zip(next((real / "samples/raw_grd").glob("*.zip"))), "s1a.*vv.*xml")
    assert len(files) == 5
    # The next test shows why the early product's grid is further off.
    for file, limit in [*((file, 0.4) for file in files), (early, 1.5)]:
        model = RangeDoppler(read_annotation(file))
        ties = model.annotation.tie_points
        line, pixel = model.locate(ties.lon, ties.lat, ties.height)
        assert np.hypot(line - ties.line, pixel - ties.pixel).max() < limit
        assert model.misfit() < 0.5


def test_the_early_grid_is_off_only_because_it_uses_the_nearest_range_polynomial(real):
    (early,) = named(list_zip(next((real / "samples/raw_grd").glob("*.zip"))), "s1a.*vv.*xml")
    annotation = read_annotation(early)
    ties, times = annotation.tie_points, annotation.conversion_times
    # The polynomial that is nearest to the last row is in the next slice.
    for row in range(len(ties.line) - 1):
        nearest = np.abs(times - ties.line[row, 0] * annotation.line_interval).argmin()
        only = {key: getattr(annotation, key)[..., [nearest]] for key in ("slant_to_ground", "ground_to_slant")}
        model = RangeDoppler(replace(annotation, conversion_times=times[[nearest]], **only))
        line, pixel = model.locate(ties.lon[row], ties.lat[row], ties.height[row])
        assert np.abs(pixel - ties.pixel[row]).max() < 0.01 and np.abs(line - ties.line[row]).max() < 0.5


@pytest.mark.parametrize("name", ["laroche_2020_07_29", "zeebrugge_2020_06_06"])
def test_real_products_agree_with_sarsen(real, name):
    stem = real / "samples/raw_grd" / name
    with rasterio.open(f"{stem}_sarsen_beta0_vv_db.tif") as dataset:
        scene = opened(f"{stem}.SAFE", dem=[f"{stem}_dem.tif"]).in_crs(dataset.crs)
        theirs, area = dataset.read(1), from_bounds(*dataset.bounds, scene.native.transform)
    # sarsen's is beta0, whose table is one number, with the noise left in.
    own = scene.calibrations["copol"]
    gain = replace(own.gain, values=np.full_like(own.gain.values, 473.9733**-2))
    beta0 = replace(own, gain=gain, range_noise=replace(own.range_noise, values=own.range_noise.values * 1e-6))
    scene = replace(
        scene, area=area.round_offsets().round_lengths(), calibrations=scene.calibrations | {"copol": beta0}
    )
    ours = scene.read().values[0]
    assert np.isnan(ours).mean() < 0.001 and np.nanmedian(np.abs(ours - theirs)) < 0.1
    assert np.hypot(*shift(ours, theirs)) < 0.1


def shift(one, other):
    side = 256 * (min(one.shape) // 256)
    return cv2.phaseCorrelate(*(np.nan_to_num(image[:side, :side] - np.nanmean(image)) for image in (one, other)))[0]


@pytest.mark.parametrize("heading", [ASCENDING, DESCENDING])
def test_a_real_chip_laid_on_hills_gives_its_own_map(real, tmp_path, heading):
    labels = sorted((real / HAND_LABELLED / "LabelHand").glob("*.tif"))[:40]
    label = max(labels, key=lambda path: min(np.bincount(rasterio.open(path).read(1).ravel() + 1, minlength=3)[1:]))
    chip = np.nan_to_num(rasterio.open(str(label).replace("LabelHand", "S1Hand")).read(), nan=-10)

    def backscatter(x, y):
        at = [255.5 - y / 10, 255.5 + x / 10]
        return [10 * np.log10(ndimage.map_coordinates(10 ** (db / 10), at, order=1, mode="mirror")) for db in chip]

    scene, *_ = geocoded(tmp_path, Pass(heading, hills, backscatter, (760, 800), -380))
    left, top = (round(at) for at in ~scene.native.transform @ (500_000 - 2560, 2_900_000 + 2560))
    scene = replace(scene, area=Window(left, top, 512, 512))
    assert np.hypot(*shift(scene.read().values[0], chip[0])) < 0.2
    own = map_scene(write(tmp_path / "chip.tif", chip, ("VV", "VH")), tmp_path / "out")
    save_scene(scene, tmp_path / "geocoded.tif")
    laid = map_scene(tmp_path / "geocoded.tif", tmp_path / "out")
    assert iou(*(np.isin(band(result), list(WET)) for result in (own, laid))) > 0.9


def test_the_north_sea_needs_no_dem(real, tmp_path):
    stem = real / "samples/raw_grd/zeebrugge_2020_06_06"
    with rasterio.open(f"{stem}_dem.tif") as dem:
        heights = dem.read(1)
        land = write(tmp_path / "land.tif", np.where(heights == 0, np.nan, heights), None, dem.crs, dem.transform)
    whole, without_sea = (
        opened(f"{stem}.SAFE", dem=[str(path)], bbox=[3.12, 51.29, 3.28, 51.36]).read().values[0]
        for path in (f"{stem}_dem.tif", land)
    )
    assert (heights == 0).mean() > 0.3 and not np.isnan(without_sea).any()
    assert np.abs(whole - without_sea).mean() < 0.05
