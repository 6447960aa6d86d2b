import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import calculate_default_transform, reproject
from scipy.ndimage import gaussian_filter

from floodvit import InputError, map_scene
from tests.layers import about, mapped, write_layer, write_river
from tests.scenes import OPTICAL, UTM, band, counts, features, optical, radar, square, write, write_radar

WATER = ("flood", "seasonal_water", "normal_water", "water")


def water(result):
    return [result.area_ha[name] for name in WATER]


def stripes(*values, dtype="uint8"):
    """The first value, but for a stripe of each other through the square, 10 ha of it each."""
    raster = np.full((256, 256), values[0], dtype)
    for number, value in enumerate(values[1:]):
        raster[:, 100 + 10 * number : 110 + 10 * number] = value
    return raster


def warped(path, crs):
    """The same raster in another CRS, with finer pixels."""
    with rasterio.open(path) as source:
        transform, *size = calculate_default_transform(source.crs, crs, 2560, 2560, *source.bounds)
        values = np.full(size[::-1], 255, "uint8")
        reproject(rasterio.band(source, 1), values, dst_transform=transform, dst_crs=crs, dst_nodata=255)
    return write(path.with_name("warped.tif"), values, crs=crs, transform=transform, nodata=255)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32645"])
@pytest.mark.parametrize("form", ["raster", "polygons"])
def test_a_river_in_another_crs_is_normal_water(tmp_path, form, crs):
    if form == "raster":
        river = warped(write_river(tmp_path / "river.tif"), crs)
    else:
        river = write_layer(tmp_path / "river.gpkg", [shapely.box(120, -9000, 130, 9000)], crs=crs)
    result = mapped(tmp_path, reference_water=river)
    assert water(result) == about([90, 0, 10, 0])
    assert sorted(f["properties"]["class"] for f in features(result)) == ["flood", "flood", "normal_water"]
    assert not band(result)[~square()].any()


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("occurrence_90E_30Nv1_4_2021.tif", (0, 2, 8, 40, 95, 255), [60, 20, 10, 10]),
        ("unnamed.tif", (0, 2, 8, 40, 95, 255), [60, 20, 10, 10]),
        ("occurrence.tif", (0, 1, 12), [90, 10, 0, 0]),
        ("seasonality_90E_30N.tif", (0, 1, 9, 12, 255), [60, 20, 10, 10]),
        ("seasonality.tif", (0, 1), [90, 10, 0, 0]),
        ("occurrence_gt80_mask.tif", (0, 1), [90, 0, 10, 0]),
        ("extent_90E_30Nv1_4_2021.tif", (0, 1), [90, 0, 0, 10]),
        ("mask.tif", (0, 1, 255), [80, 0, 10, 10]),
        ("mask.tif", (0,), [100, 0, 0, 0]),
    ],
)
def test_each_kind_of_raster_is_read_for_what_it_means(tmp_path, name, values, expected):
    assert water(mapped(tmp_path, reference_water=write(tmp_path / name, stripes(*values)))) == about(expected)


@pytest.mark.parametrize("nodata", [None, 0])
def test_a_mask_that_kept_the_name_of_jrcs_band_is_a_mask(tmp_path, nodata):
    result = mapped(tmp_path, reference_water=write(tmp_path / "w.tif", stripes(0, 1), ["occurrence"], nodata=nodata))
    assert water(result) == about([90, 0, 10, 0])
    assert "read as a mask" in result.summary["warnings"][0]


@pytest.mark.parametrize(
    ("name", "band_name", "rows"),
    [("occurrence", None, 256), ("gsw_clip", "occurrence", 256), ("w", "occurrence", 90), ("w", "seasonality", 256)],
)
def test_0_and_1_that_could_be_a_mask_or_jrcs_dry_land_need_the_kind(tmp_path, name, band_name, rows):
    values = stripes(0, 1)
    values[rows:] = 0
    reference = write(tmp_path / f"{name}.tif", values, band_name and [band_name])
    with pytest.raises(InputError, match=rf"{name}\.tif.*only 0 and 1.*reference\.kind"):
        mapped(tmp_path, reference_water=reference)
    assert water(mapped(tmp_path, "reference.kind=occurrence", reference_water=reference)) == about([100, 0, 0, 0])


@pytest.mark.parametrize(
    ("name", "band_name", "has_lake"),
    [
        ("occurrence_90E_30Nv1_4_2021", None, False),
        ("occurrence_90E_30N_v1_5_2024", "occurrence", False),
        ("export", "occurrence", True),
        ("export", None, True),
    ],
)
def test_jrcs_dry_land_with_only_0_and_1_under_the_scene_is_no_river(tmp_path, name, band_name, has_lake):
    values = np.pad(stripes(0, 1), ((0, 0), (0, 500)))
    values[:, 600:700] = np.arange(100) * has_lake
    reference = write(tmp_path / f"{name}.tif", values, band_name and [band_name])
    assert water(mapped(tmp_path, reference_water=reference)) == about([100, 0, 0, 0])


def test_a_layers_owner_is_credited(tmp_path):
    jrc = write(tmp_path / "occurrence_90E_30Nv1_4_2021.tif", stripes(0, 95))
    with rasterio.open(dem := write(tmp_path / "dem.tif", stripes(50, dtype="float32")), "r+") as raster:
        raster.update_tags(TIFFTAG_COPYRIGHT="(c) Survey")
    assert mapped(tmp_path, reference_water=jrc, dem=dem).summary["credits"] == ["Source: EC JRC/Google", "(c) Survey"]


def test_seasonal_water_is_shown(tmp_path):
    result = mapped(tmp_path, reference_water=write(tmp_path / "occurrence.tif", stripes(0, 9)))
    assert (band(result)[78:178, 100:110] == 5).all()
    with rasterio.open(result.folder / "classes.tif") as raster:
        assert raster.colormap(1)[5] == (240, 228, 66, 255)
    shown = [f["properties"]["area_ha"] for f in features(result) if f["properties"]["class"] == "seasonal_water"]
    assert shown == about([10])


@pytest.mark.parametrize(
    ("values", "profile"), [(stripes(0, 1), {"nodata": 0}), (stripes(0, 1, dtype="float32"), {"nodata": np.nan})]
)
def test_masks_as_other_programs_save_them(tmp_path, values, profile):
    result = mapped(tmp_path, reference_water=write(tmp_path / "mask.tif", values, **profile))
    assert water(result) == about([90, 0, 10, 0])


@pytest.mark.parametrize(("values", "kind"), [((0, 12), "seasonality"), ((0, 255), "mask")])
def test_values_that_could_mean_two_things_need_the_kind(tmp_path, values, kind):
    reference = write(tmp_path / "water.tif", stripes(*values))
    with pytest.raises(InputError, match=r"unclear. Set reference\.kind"):
        mapped(tmp_path, reference_water=reference)
    assert water(mapped(tmp_path, f"reference.kind={kind}", reference_water=reference)) == about([90, 0, 10, 0])


@pytest.mark.parametrize(
    ("name", "dtype", "fill", "nodata"),
    [
        ("occurrence", "float32", np.nan, None),
        ("export", "float32", np.nan, np.nan),
        ("occurrence", "int8", -128, -128),
        ("export", "int8", -128, None),
        ("export", "int16", -9999, None),
        ("occurrence", "uint8", 255, 255),
        ("occurrence", "uint8", 0, 0),
    ],
)
def test_row_51_dry_ground_that_an_export_masked_is_dry(tmp_path, name, dtype, fill, nodata):
    values = stripes(fill, 3, 40, 95, dtype=dtype)
    # Earth Engine keeps a 0 where water was seen too seldom to make 1 %.
    values[:2, :50] = 0
    result = mapped(tmp_path, reference_water=write(tmp_path / f"{name}.tif", values, nodata=nodata))
    assert water(result) == about([80, 10, 10, 0])
    assert "taken as usually dry" in result.summary["warnings"][0]


@pytest.mark.parametrize("nodata", [255, None])
@pytest.mark.parametrize(("column", "expected"), [(120, [90, 0, 10, 0]), (300, [100, 0, 0, 0])])
def test_row_51_a_mask_of_only_water_and_no_data(tmp_path, nodata, column, expected):
    values = np.full((256, 400), 255, "uint8")
    values[:, column : column + 10] = 1
    assert water(mapped(tmp_path, reference_water=write(tmp_path / "w.tif", values, nodata=nodata))) == about(expected)


def test_no_data_beside_real_zeros_stays_unknown(tmp_path):
    clipped = stripes(0, 95, dtype="float32")
    clipped[128:] = np.nan
    assert water(mapped(tmp_path, reference_water=write(tmp_path / "occurrence.tif", clipped))) == about([45, 0, 5, 50])


def test_row_50_tiles_are_one_reference_and_other_products_add_to_it(tmp_path):
    values = stripes(0, 1, 0, 0, 95)
    tiles = [
        write(tmp_path / f"{left}.tif", values[:, left : left + 128], transform=UTM @ Affine.translation(left, 0))
        for left in (0, 128)
    ]
    far = write(tmp_path / "far.tif", values, transform=UTM @ Affine.translation(9000, 0))
    assert water(mapped(tmp_path, reference_water=[*tiles, far])) == about([90, 0, 10, 0])
    lake = write_layer(tmp_path / "lake.geojson", [shapely.box(78, 0, 88, 256)])
    together = [*tiles, write_river(tmp_path / "river.tif"), lake]
    assert water(mapped(tmp_path, reference_water=together)) == about([70, 0, 30, 0])


def test_water_beyond_the_reference_stays_water(tmp_path):
    half = write(tmp_path / "mask.tif", stripes(0, 1)[:128])
    assert water(mapped(tmp_path, reference_water=half)) == about([45, 0, 5, 50])


def test_a_reference_of_the_whole_world_lines_up(tmp_path):
    world = np.zeros((180, 360), "uint8")
    world[63, 273] = 1
    reference = write(tmp_path / "mask.tif", world, crs="EPSG:4326", transform=Affine(1, 0, -180, 0, -1, 90))
    assert water(mapped(tmp_path, reference_water=reference)) == about([0, 0, 100, 0])


def truncated(path):
    write(path, np.random.default_rng(0).integers(0, 2, (256, 256), "uint8"))
    path.write_bytes(path.read_bytes()[:40_000])


BAD = {
    "no such file": lambda path: None,
    "not a readable": lambda path: path.write_text("<html>"),
    "truncated": truncated,
    "nothing on the ground": lambda path: write(path, stripes(0, 1), transform=UTM @ Affine.translation(300, 0)),
    "has nothing on the ground": lambda path: write(path, stripes(255), nodata=255),
    "it has nothing": lambda path: write(path, stripes(0), nodata=0),
    "not a map of water": lambda path: write(path, stripes(80, 900, dtype="int16")),
    "is unclear": lambda path: write(path, stripes(10, 40, 80)),
    "fractions": lambda path: write(path, stripes(0, 0.5, dtype="float32")),
    "cannot have the value 200": lambda path: write(path, stripes(0, 200)),
    "2 bands": lambda path: write_radar(path),
    "not geocoded": lambda path: write(path, stripes(0, 1), crs=None),
    "--before": lambda path: (mapped(path.parent / "other").folder / "probability.tif").rename(path),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_reference_is_refused_before_mapping(tmp_path, cause):
    BAD[cause](tmp_path / "water.tif")
    with pytest.raises(InputError, match=cause):
        mapped(tmp_path, reference_water=tmp_path / "water.tif")
    assert not (tmp_path / "out").exists()


def test_polygons_far_away_are_refused(tmp_path):
    far = write_layer(tmp_path / "lake.geojson", [shapely.box(9000, 0, 9100, 100)])
    with pytest.raises(InputError, match="nothing on the ground"):
        mapped(tmp_path, reference_water=far)


class TestPolygonsCover:
    """The scene is 20 km wide and 10 km high, and all water."""

    @staticmethod
    def sorted_by(folder, *shapes, **columns):
        scene = write_radar(folder / "a.tif", np.ones((100, 200), bool), transform=UTM @ Affine.scale(10))
        return mapped(folder, scene=scene, reference_water=write_layer(folder / "w.gpkg", shapes, **columns))

    def test_a_river_past_the_end_of_its_polygons_is_not_flood_and_the_plain_beside_them_is(self, tmp_path):
        result = self.sorted_by(tmp_path, shapely.box(0, 100, 400, 150), shapely.box(400, 100, 800, 150))
        classes = band(result)
        assert (classes[10:15, :80] == 2).all()
        assert (classes[:10, :80] == 1).all() and (classes[15:64, :80] == 1).all()
        assert (classes[:, 91:] == 3).all() and (classes[66:] == 3).all()
        assert "w.gpkg cover only part" in result.summary["warnings"][-1]

    def test_scattered_ponds_cover_the_ground_between_and_all_round_them(self, tmp_path):
        classes = band(self.sorted_by(tmp_path, shapely.box(0, 500, 20, 520), shapely.box(1200, 500, 1220, 520)))
        assert (classes[3:99, 3:120] == 1).all() and (classes[50, 123:171] == 1).all()
        assert (classes[:, 173:] == 3).all()

    def test_a_layer_that_stops_short_of_the_scene_calls_nothing_flood(self, tmp_path):
        result = self.sorted_by(tmp_path, shapely.box(2800, 0, 2900, 100))
        assert (band(result) == 3).all()
        assert ["cover only part" in warning for warning in result.summary["warnings"] if "w.gpkg" in warning] == [True]

    @pytest.mark.parametrize("columns", [100, 200])
    def test_a_polygon_marked_dry_says_what_is_covered(self, tmp_path, columns):
        shapes = shapely.box(0, 100, 400, 150), shapely.box(0, 0, 10 * columns, 1000)
        result = self.sorted_by(tmp_path, *shapes, kind=["water", "dry"])
        expected = np.where(np.arange(200) < columns, 1, 3) * np.ones((100, 1))
        expected[10:15, :40] = 2
        np.testing.assert_array_equal(band(result), expected)
        assert ("w.gpkg" in result.summary["warnings"][-1]) == (columns < 200)

    @pytest.mark.parametrize("unseen", ["Cloud", "no data", ""])
    def test_water_where_the_layer_did_not_see_the_ground_is_not_flood(self, tmp_path, unseen):
        shapes = shapely.box(0, 100, 400, 150), shapely.box(200, 0, 800, 500), shapely.box(0, 0, 2000, 1000)
        result = self.sorted_by(tmp_path, *shapes, kind=["water", unseen, "dry"])
        expected = np.ones((100, 200))
        expected[:50, 20:80], expected[10:15, :40] = 3, 2
        np.testing.assert_array_equal(band(result), expected)
        assert "w.gpkg marks some ground as cloud" in result.summary["warnings"][-1]


class TestBefore:
    def test_only_new_water_is_flood_whatever_the_sensor_and_grid(self, tmp_path):
        lake = square((200, 200), 59, 59, 25)
        transform = UTM @ Affine.translation(-40, -40) @ Affine.scale(2)
        before = write(tmp_path / "june.tif", counts(optical(lake)), OPTICAL, transform=transform)
        result = mapped(tmp_path, before=before)
        assert water(result) == about([75, 0, 25, 0])
        assert result.summary["references"][0]["kind"] == "before"

    @pytest.mark.parametrize(("empty", "expected"), [("after", [40, 0, 10, 0]), ("before", [40, 0, 10, 50])])
    def test_a_half_that_one_pass_missed_is_not_flood_and_not_dry(self, tmp_path, empty, expected):
        passes = {"before": radar(square() & (stripes(0, 1, 1) > 0)), "after": radar()}
        passes[empty][:, 128:] = np.nan
        before, after = (write(tmp_path / f"{name}.tif", values, ("VV", "VH")) for name, values in passes.items())
        result = mapped(tmp_path, scene=after, before=before)
        assert water(result) == about(expected)
        assert set(band(result)[128:178, 78:178].ravel()) == {255 if empty == "after" else 3}

    def test_with_a_reference_too_a_paddy_that_was_dry_stays_seasonal(self, tmp_path):
        before = write_radar(tmp_path / "june.tif", stripes(0, 0, 1) > 0)
        paddy = write(tmp_path / "occurrence.tif", stripes(0, 20, 3, 255))
        assert water(mapped(tmp_path, before=before, reference_water=paddy)) == about([80, 10, 10, 0])

    def test_its_address_keeps_its_token_out_of_every_file(self, tmp_path, server):
        write_radar(server.root / "june.tif", square(side=0))
        result = mapped(tmp_path, before=f"{server.url}/june.tif?sig=hush-hush")
        assert water(result) == about([100, 0, 0, 0])
        assert not [path.name for path in result.folder.iterdir() if b"hush-hush" in path.read_bytes()]

    def test_a_pass_that_cannot_be_the_earlier_one_is_refused(self, tmp_path):
        after = write_radar(tmp_path / "S1A_IW_20240704T115700.tif")
        refused = {
            "not from before": write_radar(tmp_path / "S1A_IW_20240716T115700.tif"),
            "is not from before": after,
            "does not overlap": write_radar(tmp_path / "far.tif", transform=UTM @ Affine.translation(300, 0)),
            "saw none": write(tmp_path / "empty.tif", radar() * np.nan, ("VV", "VH")),
            "reference.ingest": write(tmp_path / "unnamed.tif", counts(optical())[:4]),
        }
        for cause, before in refused.items():
            with pytest.raises(InputError, match=cause):
                mapped(tmp_path, scene=after, before=before)
        assert not list(tmp_path.glob("out/*"))


class TestCloudAndShadow:
    def test_under_a_quality_mask_neither_is_flood(self, tmp_path):
        cloud, shadow = square(top=10, left=10, side=50), square()
        values = np.where(cloud, 0.7, optical(shadow))
        scl = np.select([cloud, shadow], [9, 3], 4).astype("uint16")
        scene = write(tmp_path / "a.tif", np.vstack([counts(values), scl[None]]), (*OPTICAL, "SCL"))
        result = map_scene(scene, tmp_path, reference_water=write(tmp_path / "mask.tif", stripes(0)))
        assert (band(result)[cloud | shadow] == 4).all()
        assert result.area_ha["flood"] == 0

    def test_nor_without_one(self, tmp_path):
        cloud, shadow = square(top=40, left=40, side=70), square(top=120, left=120, side=70)
        land = optical(square(side=0)) * np.random.default_rng(0).normal(1, 0.08, cloud.shape)
        opacity, shade = (gaussian_filter(patch.astype(float), 2) for patch in (cloud, shadow))
        scene = write(tmp_path / "a.tif", counts(land * (1 - 0.75 * shade) * (1 - opacity) + 0.6 * opacity), OPTICAL)
        result = map_scene(scene, tmp_path, reference_water=write(tmp_path / "mask.tif", stripes(0)))
        assert result.area_ha["flood"] == 0
        assert min((band(result)[patch] == 4).mean() for patch in (cloud, shadow)) > 0.9


def test_jrc_seasonality_on_a_real_stack(real, tmp_path):
    stack = real / "samples/s1_jrc_dem_chip"
    plain = band(map_scene(stack / "test_features", tmp_path))
    classes = band(map_scene(stack / "test_features", tmp_path, reference_water=stack / "jrc_seasonality/ayt12.tif"))
    with rasterio.open(stack / "jrc_seasonality/ayt12.tif") as months:
        np.testing.assert_array_equal(classes, np.where(plain == 3, np.where(months.read(1), 5, 1), plain))
    assert {1, 5} <= set(np.unique(classes))
