import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import calculate_default_transform, reproject
from shapely import box

from floodvit import InputError, Result, map_scene
from floodvit.cli import main
from floodvit.simulation import write_demo
from floodvit.sources import mosaic
from tests.layers import about, column, lonlat, table, write_halves, write_layer
from tests.scenes import OPTICAL, UTM, band, counts, features, iou, optical, radar, square, write, write_radar

THRESHOLD = ["segment.method=threshold"]


def part(path, values, rows=slice(0, None), columns=slice(0, None), names=("VV", "VH"), transform=UTM):
    return write(
        path, values[:, rows, columns], names, transform=transform @ Affine.translation(columns.start, rows.start)
    )


def joined(folder, *scenes, **options):
    return map_scene(scenes, folder / "out", mosaic="tonight", overrides=THRESHOLD, **options)


@pytest.mark.parametrize("cut", ["rows", "columns"])
def test_a_scene_cut_in_two_gives_the_whole_scenes_map_and_access(tmp_path, monkeypatch, cut):
    monkeypatch.chdir(tmp_path)
    scene, layers = write_demo(tmp_path)
    with rasterio.open(scene) as dataset:
        values, transform = dataset.read(), dataset.transform
    for name, some in (("a", slice(0, 630)), ("b", slice(600, None))):
        part(tmp_path / f"{name}.tif", values, transform=transform, **{cut: some})
    options = ["--places", *layers["impact.places"], "--roads", *layers["impact.roads"]]
    options += ["--reference-water", layers["reference.water"]]
    assert (
        main(["predict", str(scene), *options]) == main(["predict", "b.tif", "a.tif", "--mosaic", "m", *options]) == 0
    )
    whole, two = (Result(Path("outputs", name), {}) for name in (scene.stem, "m"))
    np.testing.assert_array_equal(band(two), band(whole))
    assert column(table(two, "priorities"), "access") == column(table(whole, "priorities"), "access")
    assert [scene["scene"] for scene in json.loads(Path("outputs/m/summary.json").read_text())["input"]["scenes"]] == [
        "b",
        "a",
    ]


@pytest.mark.parametrize(("crs", "size"), [("EPSG:32645", 10), ("EPSG:4326", 0.0002), ("EPSG:32646", 30)])
def test_scenes_may_differ_in_crs_and_pixel_size(tmp_path, crs, size):
    bounds = 501_200, 2_897_440, 502_560, 2_900_000
    transform, width, height = calculate_default_transform("EPSG:32646", crs, 136, 256, *bounds, resolution=size)
    east = np.full((2, height, width), np.nan, "float32")
    reproject(radar(), east, UTM, src_crs="EPSG:32646", dst_transform=transform, dst_crs=crs, dst_nodata=np.nan)
    scenes = (
        part(tmp_path / "w.tif", radar(), columns=slice(0, 200)),
        write(tmp_path / "e.tif", east, ("VV", "VH"), crs, transform),
    )
    result = joined(tmp_path, *scenes)
    assert result.area_ha["water"] == pytest.approx(100, rel=0.04)
    assert result.summary["observed_ha"] == pytest.approx(655, rel=0.02)
    assert (len(features(result)), result.summary["input"]["pixel_m"]) == (1, 10)


def test_a_scene_whose_rows_run_north_joins_too(tmp_path):
    flipped = write(tmp_path / "s.tif", radar()[:, :149:-1], ("VV", "VH"), transform=UTM @ Affine(1, 0, 0, 0, -1, 256))
    result = joined(tmp_path, part(tmp_path / "n.tif", radar(), slice(0, 150)), flipped)
    np.testing.assert_array_equal(band(result) == 3, square())


def test_the_latest_sight_of_the_ground_wins_and_cloud_is_no_sight(tmp_path):
    early = write_radar(tmp_path / "S1A_IW_20240704T115700.tif")
    scl = np.where(np.indices((256, 256))[0] < 100, 9, 4).astype("uint16")[None]
    dry = np.vstack([counts(optical(square(side=0))), scl])
    late = part(tmp_path / "S2A_MSIL2A_20240706T043000.tif", dry, columns=slice(128, None), names=(*OPTICAL, "SCL"))
    result = joined(tmp_path, late, early)
    expected = square()
    expected[100:, 128:] = False
    np.testing.assert_array_equal(band(result), 3 * expected)
    summary = result.summary
    assert summary["input"]["acquired_span_utc"] == ["2024-07-04T11:57:00Z", "2024-07-06T04:30:00Z"]
    assert "as it was last seen" in summary["warnings"][0]
    assert features(result)[0]["properties"]["seen_by"] == "radar"
    assert summary["credits"] == ["Contains modified Copernicus Sentinel data 2024"]


def test_a_corrected_mosaic_still_knows_the_age_of_each_place(tmp_path):
    days = {"04": slice(0, 128), "09": slice(128, None)}
    scenes = [part(tmp_path / f"S1A_IW_202407{day}T115700.tif", radar(), rows) for day, rows in days.items()]
    (places := tmp_path / "v.csv").write_text(
        "name,lon,lat\nOld,{},{}\nNew,{},{}\n".format(*lonlat(9, 9), *lonlat(9, 200))
    )
    result = joined(tmp_path, *scenes, places=places)
    assert main(["correct", str(result.folder), str(write_layer(tmp_path / "f.kml", [box(0, 0, 9, 9)], ["dry"]))]) == 0
    assert column(table(result, "places"), "age_h") == {"Old": 120, "New": 0}


def test_ground_that_only_an_old_or_undated_scene_saw_is_not_dated_as_fresh(tmp_path):
    fresh = part(tmp_path / "S1A_IW_20240704T115700.tif", radar(), slice(0, 128))
    old = write(tmp_path / "S2A_MSIL2A_20240624T115700.tif", counts(optical()), OPTICAL)
    (places := tmp_path / "v.csv").write_text("name,lon,lat\nA,{},{}\nB,{},{}\n".format(*lonlat(9, 9), *lonlat(9, 200)))
    undated = joined(tmp_path, fresh, write_radar(tmp_path / "undated.tif"), places=places)
    assert column(table(undated, "places"), "age_h") == {"A": 0, "B": None}
    values = radar()
    values[:, 128:] = np.nan
    fused = map_scene(write(fresh, values, ("VV", "VH")), tmp_path, fuse_with=old, places=places, overrides=THRESHOLD)
    assert column(table(fused, "places"), "age_h") == {"A": 0, "B": 240}


def test_undated_scenes_of_the_same_ground_are_warned_of(tmp_path):
    wet, dry = write_radar(tmp_path / "wet.tif"), part(tmp_path / "dry.tif", radar(np.zeros((256, 256), bool)))
    beside = write_radar(tmp_path / "beside.tif", transform=UTM @ Affine.translation(200, 0))
    assert joined(tmp_path, wet, beside, dry).summary["warnings"][0].startswith("wet, dry show the same ground")
    assert not joined(tmp_path, wet, beside).summary["warnings"]


def test_a_very_wide_pass_is_mapped_in_panels_to_the_same_map(tmp_path, monkeypatch):
    scenes = [part(tmp_path / f"{left}.tif", radar(), columns=slice(left, left + 128)) for left in (0, 128)]
    for name, pixels in (("_MAX_WIDTH", 200), ("_PANEL_WIDTH", 100), ("_PANEL_MARGIN", 8)):
        monkeypatch.setattr(mosaic, name, pixels)
    np.testing.assert_array_equal(band(joined(tmp_path, *scenes)), 3 * square())


def test_the_gap_between_scenes_is_outside_and_one_beyond_the_area_is_named(tmp_path):
    scenes = [part(tmp_path / f"{top}.tif", radar(), slice(top, top + 100)) for top in (0, 156)]
    far = write_radar(tmp_path / "far.tif", transform=UTM @ Affine.translation(900, 0))
    result = joined(tmp_path, *scenes, far, area=write_halves(tmp_path / "d.geojson"))
    assert result.area_ha["water"] == about(44)
    assert result.area_ha["outside"] >= 143
    assert "far" in result.summary["warnings"][0]


def test_the_earlier_pass_may_come_in_slices(tmp_path):
    lake = radar(square(side=50))
    before = [part(tmp_path / f"{top}.tif", lake, slice(top, top + 100)) for top in (0, 100)]
    result = map_scene(write_radar(tmp_path / "a.tif"), tmp_path, before=before, overrides=THRESHOLD)
    assert iou(band(result) == 2, square(side=50)) == 1
    assert result.area_ha["flood"] == about(75)


def test_a_bad_scene_or_one_on_another_continent_stops_the_mosaic(tmp_path):
    (tmp_path / "cut.tif").write_bytes(b"II*\0")
    others = {"not a readable": tmp_path / "cut.tif", "km apart": write_radar(tmp_path / "far.tif", crs="EPSG:32615")}
    for cause, other in others.items():
        with pytest.raises(InputError, match=cause):
            joined(tmp_path, write_radar(tmp_path / "a.tif"), other)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("given", ["one", "all", "folder"])
def test_earth_engines_tiles_are_one_scene_without_asking(tmp_path, given):
    values = radar()
    values[:, 200:, 200:] = np.nan
    tiles = [
        str(
            part(
                tmp_path / f"drive/assam-{top:010}-{left:010}.tif",
                values,
                slice(top, top + 200),
                slice(left, left + 200),
            )
        )
        for top in (0, 200)
        for left in (0, 200)
    ]
    words = {"one": tiles[1:2], "all": tiles, "folder": [str(tmp_path / "drive")]}[given]
    assert main(["predict", *words, "-o", str(tmp_path / "out"), *THRESHOLD]) == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["assam"]
    np.testing.assert_array_equal(
        band(Result(tmp_path / "out/assam", {})), np.where(np.isnan(values[0]), 255, 3 * square())
    )
