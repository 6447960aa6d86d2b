"""Terrain, and the evidence on each polygon."""

import geopandas
import numpy as np
import pyflwdir
import pytest
import rasterio
from affine import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scipy.ndimage import binary_dilation, gaussian_filter, label, uniform_filter

from floodvit import InputError, map_scene
from floodvit.model.segmenter import ThresholdSegmenter
from floodvit.simulation import simulate
from floodvit.stages import drainage
from tests.layers import about, mapped
from tests.scenes import OPTICAL, UTM, band, counts, features, optical, radar, square, write, write_radar

LOW, HIGH = square(top=100, left=40, side=50), square(top=100, left=180, side=50)
COLUMNS = np.indices((256, 256))[1]


def terrace(base=100.0):
    """A river in columns 10 to 20, a plain 2 m above it, and a plateau 80 m above it from column 150."""
    return (base + np.select([(COLUMNS >= 10) & (COLUMNS < 20), COLUMNS < 150], [0, 2], 80)).astype("float32")


def mesa():
    return np.where(HIGH, 80, np.minimum(terrace(0), 2)).astype("float32")


def in_degrees(path, heights):
    """As gdalwarp leaves a DEM that has no nodata value: with zeros round it."""
    transform, width, height = calculate_default_transform(
        32646, 4326, 256, 256, 499_500, 2_897_000, 503_000, 2_900_500
    )
    out = np.zeros((height, width), "float32")
    reproject(
        heights,
        out,
        UTM,
        src_crs="EPSG:32646",
        dst_transform=transform,
        dst_crs="EPSG:4326",
        resampling=Resampling.bilinear,
    )
    return write(path, out, crs="EPSG:4326", transform=transform)


DEMS = {
    "terrace": lambda path: write(path, terrace()),
    "wide plateau": lambda path: write(path, np.where(COLUMNS >= 95, np.float32(180), terrace())),
    "mesa": lambda path: write(path, mesa()),
    "degrees": lambda path: in_degrees(path, terrace()),
    "30 m integers": lambda path: write(path, terrace()[1::3, 1::3].astype("int16"), transform=UTM @ Affine.scale(3)),
    "feet": lambda path: write(path, terrace() / 0.3048, attributes={"units": ["ft"]}),
    "decimetres": lambda path: write(path, (terrace() * 10).astype("int16"), attributes={"scales": [0.1]}),
    "untagged fill": lambda path: write(path, np.where(COLUMNS < 4, np.float32(-9999), terrace())),
    "rough": lambda path: write(path, terrace() + np.random.default_rng(0).normal(0, 0.2, (256, 256)).astype("f4")),
}


def by_class(result):
    return {feature["properties"]["class"]: feature["properties"] for feature in features(result)}


@pytest.mark.parametrize("dem", DEMS)
def test_row_12_the_square_80_m_above_the_drainage_is_excluded_with_its_reason(tmp_path, dem):
    result = mapped(tmp_path, scene=write_radar(tmp_path / "a.tif", LOW | HIGH), dem=DEMS[dem](tmp_path / "dem.tif"))
    classes, polygons = band(result), by_class(result)
    assert (classes[LOW] == 3).all()
    assert (classes[HIGH] == 4).mean() > 0.95
    assert (band(result, "probability")[classes == 4] == 255).all()
    excluded = result.summary["terrain"]["excluded_ha"]
    assert excluded["high"] > 15
    assert sum(excluded.values()) == pytest.approx(result.area_ha["not_observed"])
    assert (polygons["not_observed"]["excluded"], polygons["not_observed"]["review"]) == ("high", True)
    assert polygons["not_observed"]["height_m"] == pytest.approx(79, abs=5)
    assert features(result)[0]["properties"]["height_m"] is not None
    assert "Excluded by terrain" in (result.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_terrace_grows_no_drainage_of_its_own(tmp_path, seed):
    heights = np.where(COLUMNS >= 128, 180, terrace()) + np.random.default_rng(seed).normal(0, 1, (256, 256))
    scene = write_radar(tmp_path / "a.tif", LOW | HIGH)
    result = mapped(tmp_path, scene=scene, dem=write(tmp_path / "dem.tif", heights.astype("float32")))
    assert (result.area_ha["water"], result.area_ha["not_observed"]) == (about(25), about(25))


def test_a_slope_is_excluded_and_a_river_bank_is_not(tmp_path):
    bank = (COLUMNS >= 5) & (COLUMNS < 25)
    heights = np.where((COLUMNS >= 9) & (COLUMNS < 21), 96, 100) + np.maximum(COLUMNS - 150, 0) * 5.0
    scene = write_radar(tmp_path / "a.tif", bank | HIGH)
    result = mapped(tmp_path, scene=scene, dem=write(tmp_path / "dem.tif", heights.astype("float32")))
    assert result.summary["terrain"]["excluded_ha"] == {"steep": about(25), "high": 0}
    assert (band(result)[bank] == 3).all()
    assert by_class(result)["not_observed"]["excluded"] == "steep"


@pytest.mark.parametrize(
    ("name", "value", "flood_class"), [("mask", 1, 2), ("occurrence", 40, 5), ("extent_90E", 1, 3)]
)
def test_a_known_upland_lake_stays_water(tmp_path, name, value, flood_class):
    known = write(tmp_path / f"{name}.tif", (HIGH * value).astype("uint8"))
    dem = write(tmp_path / "dem.tif", terrace())
    result = mapped(tmp_path, scene=write_radar(tmp_path / "a.tif", HIGH), dem=dem, reference_water=known)
    assert (band(result)[HIGH] == flood_class).all()


def test_ground_that_the_dem_lacks_is_left_alone_and_said(tmp_path):
    dem = write(tmp_path / "dem.tif", terrace()[:, :160])
    result = mapped(tmp_path, scene=write_radar(tmp_path / "a.tif", HIGH), dem=dem)
    assert result.area_ha["water"] == about(25)
    assert by_class(result)["water"]["height_m"] is None
    assert "dem.tif covers only 63%" in result.summary["warnings"][0]


def test_another_pass_over_the_area_uses_the_cache_and_a_changed_dem_does_not(tmp_path, monkeypatch):
    derived, derive = [], drainage._derive
    monkeypatch.setattr(drainage, "_derive", lambda *given: derived.append(1) or derive(*given))
    dem, cache = write(tmp_path / "dem.tif", terrace()), f"terrain.cache_dir='{tmp_path / 'cache'}'"
    for name, shift in (("a", 0), ("b", 7)):
        scene = write_radar(tmp_path / f"{name}.tif", HIGH, transform=UTM @ Affine.translation(shift, shift))
        assert mapped(tmp_path, cache, scene=scene, dem=dem).area_ha["water"] == 0
    assert len(derived) == 1
    next((tmp_path / "cache").iterdir()).write_bytes(b"cut short")
    assert mapped(tmp_path, cache, scene=scene, dem=dem).area_ha["water"] == 0
    assert mapped(tmp_path, cache, scene=scene, dem=write(dem, terrace().clip(max=102))).area_ha["water"] == about(25)
    assert len(derived) == 3


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    scene, dem = write_radar(tmp_path / "a.tif", HIGH), write(tmp_path / "dem.tif", terrace())
    assert mapped(tmp_path, f"terrain.cache_dir='{dem}/cache'", scene=scene, dem=dem).area_ha["water"] == 0


def test_tiles_meet_without_a_seam(tmp_path):
    rows, columns = np.indices((700, 700))
    valleys = 50 + 0.01 * rows + np.abs(columns % 40 - 20) * 1.5
    wide = UTM @ Affine.scale(3)
    scene = write_radar(tmp_path / "a.tif", rows >= 0, transform=wide)
    classes = band(mapped(tmp_path, scene=scene, dem=write(tmp_path / "d.tif", valleys.astype("f4"), transform=wide)))
    above = np.abs(columns % 40 - 20) * 1.5
    assert (classes[above <= 13] == 3)[:-20000].all()
    assert (classes[:600, 40:680][above[:600, 40:680] >= 17] == 4)[20000:].all()


@pytest.mark.parametrize(
    ("heights", "more", "cause"),
    [
        (terrace().astype("uint8"), {}, "hillshade"),
        (terrace() * 100, {}, "not heights in metres"),
        (terrace(), {"transform": UTM @ Affine.scale(20)}, "past the limit of 100 m"),
    ],
)
def test_what_is_no_dem_of_the_scene_is_refused(tmp_path, heights, more, cause):
    with pytest.raises(InputError, match=f"dem.tif: .*{cause}"):
        mapped(tmp_path, dem=write(tmp_path / "dem.tif", heights, **more))
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(
    ("heights", "shift", "warning"), [(terrace(), 9000, "dem.tif was not used"), (terrace() * np.nan, 0, "only 0%")]
)
def test_a_dem_of_other_ground_costs_no_map(tmp_path, heights, shift, warning):
    result = mapped(tmp_path, dem=write(tmp_path / "dem.tif", heights, transform=UTM @ Affine.translation(shift, 0)))
    assert result.area_ha["water"] == about(100)
    assert warning in result.summary["warnings"][0]


def test_row_50_tiles_of_a_dem_are_one_dem(tmp_path):
    tiles = [
        write(tmp_path / f"dem/{left}.tif", terrace()[:, left:right], transform=UTM @ Affine.translation(left, 0))
        for left, right in ((0, 120), (120, 256))
    ]
    scene = write_radar(tmp_path / "a.tif", LOW | HIGH)
    whole = band(mapped(tmp_path, scene=scene, dem=write(tmp_path / "whole.tif", terrace())))
    for dem in (tiles, tmp_path / "dem"):
        np.testing.assert_array_equal(band(mapped(tmp_path, scene=scene, dem=dem)), whole)


@pytest.mark.parametrize("referenced", [False, True])
@pytest.mark.parametrize("fault", ["deep channel", "groves", "both"])
def test_row_54_water_that_is_level_with_the_flood_and_joins_it_stays(tmp_path, fault, referenced):
    values, water, occurrence, heights = simulate()
    if fault != "groves":
        heights = heights - 16 * (occurrence > 90).astype("float32")
    if fault != "deep channel":
        field = gaussian_filter(np.random.default_rng(0).normal(size=heights.shape), 6)
        heights = heights + 15 * (field > np.percentile(field, 80)).astype("float32")
    dark = uniform_filter(values[1], 5) < -22
    scene, dem = write_radar(tmp_path / "a.tif", dark), write(tmp_path / "dem.tif", heights)
    reference = write(tmp_path / "occurrence.tif", occurrence) if referenced else None
    classes, bodies = band(mapped(tmp_path, scene=scene, dem=dem, reference_water=reference)), label(dark)[0]
    joins_river, shadow = bodies == bodies[480, 0], dark & ~binary_dilation(water, iterations=5)
    assert joins_river.sum() > 150_000
    assert (classes[joins_river] == 4).mean() < 0.005
    assert (classes[shadow] == 4).mean() > 0.99


def test_a_hillsides_shadow_is_excluded_though_it_reaches_the_river(tmp_path):
    heights = 100 + np.maximum(np.abs(COLUMNS - 60) - 10, 0) * 5.0
    scene = write_radar(tmp_path / "a.tif", (np.abs(COLUMNS - 60) < 10) | square(top=80, left=60, side=60))
    classes = band(mapped(tmp_path, scene=scene, dem=write(tmp_path / "dem.tif", heights.astype("float32"))))
    assert (classes[80:140, 74:120] == 4).all()
    assert (classes[:, 52:68] == 3).all()


def test_each_polygon_says_whether_it_joins_the_river_and_how_often_it_is_wet(tmp_path):
    river = (COLUMNS >= 10) & (COLUMNS < 20)
    spill, pond, paddy, at_edge = (
        square(top=top, left=left, side=20) for top, left in ((45, 20), (60, 90), (130, 90), (236, 90))
    )
    occurrence = write(tmp_path / "occurrence.tif", (95 * river + 4 * spill + 30 * paddy).astype("uint8"))
    scene = write_radar(tmp_path / "a.tif", river | spill | pond | paddy | at_edge)
    result = mapped(
        tmp_path,
        "publish.formats=[gpkg]",
        scene=scene,
        reference_water=occurrence,
        dem=write(
            tmp_path / "d.tif",
            np.pad(terrace(), ((150, 150), (0, 0)), "edge"),
            transform=UTM @ Affine.translation(0, -150),
        ),
    )
    found = [[f["properties"][key] for key in ("class", "connected", "wet_pct", "height_m")] for f in features(result)]
    assert found[1:] == [
        ["flood", True, 4, 2],
        ["flood", False, 0, 2],
        ["seasonal_water", False, 30, 2],
        ["flood", None, 0, 2],
    ]
    assert geopandas.read_file(result.folder / "flood.gpkg", layer="flood")["connected"].isna().tolist() == [
        False
    ] * 4 + [True]


def test_each_polygon_names_the_sensors_that_saw_it_and_a_dispute_is_flagged(tmp_path):
    both, clouded, disputed = (square(top=top, left=50, side=30) for top in (20, 100, 180))
    scl = np.where(square(top=90, left=40, side=50), 9, 4).astype("uint16")
    first = write(tmp_path / "o.tif", np.vstack([counts(optical(both | disputed)), scl[None]]), (*OPTICAL, "SCL"))
    result = mapped(tmp_path, scene=first, fuse_with=write(tmp_path / "r.tif", radar(both | clouded), ("VV", "VH")))
    assert [[f["properties"][key] for key in ("seen_by", "review")] for f in features(result)] == [
        ["radar + optical", False],
        ["radar", False],
        ["radar + optical", True],
    ]
    assert "radar and optical disagree" in features(result)[2]["properties"]["doubt"]


def test_doubtful_polygons_are_listed_by_the_people_on_them(tmp_path):
    large, small = square(top=20, left=180, side=50), square(top=180, left=180, side=20)
    people = write(tmp_path / "people.tif", (0.01 * large + 2 * small).astype("float32"))
    scene, dem = write_radar(tmp_path / "a.tif", LOW | large | small), write(tmp_path / "dem.tif", terrace())
    listed = geopandas.read_file(mapped(tmp_path, scene=scene, dem=dem, population=people).folder / "review.geojson")
    assert listed[["rank", "people"]].to_numpy().tolist() == [[1, 800], [2, 25]]
    listed = geopandas.read_file(mapped(tmp_path, scene=scene, dem=dem).folder / "review.geojson")
    assert listed["area_ha"].tolist() == [about(25), about(4)]


def test_on_a_real_stack_the_floodplain_stays_and_only_high_ground_goes(real, tmp_path):
    stack = real / "samples/s1_jrc_dem_chip"
    layers = {"reference_water": stack / "jrc_seasonality/ayt12.tif"}
    plain = band(map_scene(stack / "test_features", tmp_path / "plain", **layers))
    result = map_scene(stack / "test_features", tmp_path, dem=stack / "nasadem/ayt12.tif", **layers)
    with rasterio.open(stack / "nasadem/ayt12.tif") as dem:
        heights, classes = dem.read(1), band(result)
    settled, kept = (plain == 6) & (classes == 0), np.isin(classes, (1, 2, 5))
    assert heights[settled].min() > np.median(heights[kept]) + 30
    changed = (classes != plain) & ~((plain == 0) & (classes == 6)) & ~settled
    assert set(plain[changed]) == {1}
    assert kept.sum() > 0.9 * np.isin(plain, (1, 2, 5)).sum() > 1000
    assert np.percentile(heights[changed], 10) > np.percentile(heights[kept], 90)
    largest = max((feature["properties"] for feature in features(result)), key=lambda facts: facts["area_ha"])
    assert largest["height_m"] < 5


def test_slope_is_that_of_pyflwdir_also_beside_gaps():
    rng = np.random.default_rng(0)
    heights = np.where(rng.random((40, 50)) < 0.1, np.nan, rng.normal(3000, 9, (40, 50))).astype(np.float32)
    theirs = pyflwdir.slope(np.nan_to_num(heights, nan=-9999), -9999, False, np.array([27.0, 0, 0, 0, -31, 0]))
    known = np.pad(~np.isnan(heights[1:-1, 1:-1]), 1)
    ours = drainage._slope(heights, np.array([31.0, 27.0]))
    np.testing.assert_allclose(ours[known], np.degrees(np.arctan(theirs[known])), atol=0.01)


def test_the_networks_doubt_makes_no_possible_water_far_up_a_hillside(tmp_path, monkeypatch):
    monkeypatch.setattr(ThresholdSegmenter, "_water", lambda _, planes: 0.3 * (planes["crosspol"] < -22))
    heights = terrace() + np.maximum(COLUMNS - 150, 0).astype("float32")
    scene = write_radar(tmp_path / "a.tif", LOW | HIGH)
    classes = band(mapped(tmp_path, scene=scene, dem=write(tmp_path / "dem.tif", heights)))
    assert (classes[LOW] == 6).all() and (classes[HIGH] == 0).all()
