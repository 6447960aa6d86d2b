import numpy as np
import pytest
import rasterio.warp
from affine import Affine

from floodvit import InputError, map_scene
from floodvit.cli import main
from floodvit.model.segmenter import ThresholdSegmenter
from floodvit.sources.raster import open_raster
from tests.scenes import (
    HAND_LABELLED,
    OPTICAL,
    UTM,
    band,
    features,
    iou,
    optical,
    radar,
    square,
    write,
    write_radar,
)

NOON = "2024-07-04T12:00Z"


def fused(first, other, *overrides):
    return map_scene(first, first.parent / "out", fuse_with=other, overrides=["segment.method=threshold", *overrides])


def write_optical(path, water=None, cloud=np.s_[:0], **more):
    """With a Sentinel-2 scene classification, in which 9 is cloud."""
    values = optical(water)
    classes = np.full((1, *values.shape[1:]), 4, "float32")
    classes[0][cloud] = 9
    return write(path, np.concatenate([values, classes]), (*OPTICAL, "SCL"), **more)


@pytest.mark.parametrize("radar_first", [False, True])
def test_radar_fills_in_under_cloud_whichever_is_named_first(tmp_path, radar_first):
    scenes = [write_optical(tmp_path / "o.tif", cloud=np.s_[:128]), write_radar(tmp_path / "r.tif")]
    result = fused(*scenes[:: -1 if radar_first else 1])
    np.testing.assert_array_equal(band(result), 3 * square())
    assert result.summary["fusion"]["filled_in_ha"] == pytest.approx(0 if radar_first else 327.68, rel=0.002)
    assert " + " in features(result)[0]["properties"]["sensor"]
    assert "time between the two passes is unknown" in result.summary["warnings"][-1]


def test_the_other_scene_may_be_coarser_larger_and_in_another_crs(tmp_path):
    first = write_optical(tmp_path / "o.tif", cloud=np.s_[:])
    lonlat = Affine(0.0002, 0, 92.9, 0, -0.0002, 26.3)
    water = np.zeros((1000, 1000), "uint8")
    places = {"src_transform": UTM, "src_crs": "EPSG:32646", "dst_transform": lonlat, "dst_crs": "EPSG:4326"}
    rasterio.warp.reproject(square().astype("uint8"), water, **places)
    result = fused(first, write_radar(tmp_path / "r.tif", water > 0, crs="EPSG:4326", transform=lonlat))
    assert iou(band(result) == 3, square()) > 0.96
    assert result.area_ha["not_observed"] == 0
    assert max(result.summary["fusion"]["input"]["shape"]) < 300, "only the shared ground is mapped"


def test_ground_that_neither_saw_stays_unseen(tmp_path):
    values = radar()[:, :, :200]
    values[:, :, :20] = np.nan
    result = fused(write_optical(tmp_path / "o.tif", cloud=np.s_[:50]), write(tmp_path / "r.tif", values, ("VV", "VH")))
    expected = 3 * square()
    expected[:50, :20] = expected[:50, 200:] = 4
    np.testing.assert_array_equal(band(result), expected)
    np.testing.assert_array_equal(band(result, "probability") == 255, expected == 4)


@pytest.mark.parametrize(
    ("optical_time", "hectares", "warning"),
    [
        ("2024-07-04T10:00Z", 0, None),
        ("2024-07-05T12:00Z", 0, "24 hours apart: o is the later"),
        ("2024-07-03T12:00Z", 100, "24 hours apart: o is the earlier"),
        ("2024-07-14T12:00Z", 100, "10.0 days apart: o is the later, and it only fills in"),
    ],
)
def test_a_clear_view_overrules_radar_only_if_it_is_recent(tmp_path, optical_time, hectares, warning):
    other = write_optical(tmp_path / "o.tif", square(side=0))
    result = fused(
        write_radar(tmp_path / "r.tif"), other, f"ingest.acquired='{NOON}'", f"fuse.ingest.acquired='{optical_time}'"
    )
    assert result.area_ha["water"] == pytest.approx(hectares, abs=0.1)
    assert result.summary["acquired_utc"] == "2024-07-04T12:00:00Z"
    about_time = [text for text in result.summary["warnings"] if "apart" in text]
    assert warning in about_time[0] if warning else not about_time


def dated(first, other, time):
    times = [f"ingest.acquired='{NOON}'", f"fuse.ingest.acquired='{time}'"] if time else []
    return fused(first, other, *times)


@pytest.mark.parametrize(
    ("probability", "optical_time", "expected"),
    [
        (0.6, "2024-07-04T10:00Z", 0),
        (0.6, None, 6),
        (0.6, "2024-07-05T12:00Z", 6),
        (0.6, "2024-07-02T13:00Z", 3),
        (0.2, "2024-07-02T13:00Z", 6),
    ],
)
def test_faint_water_is_called_dry_only_by_a_view_of_the_same_time(
    tmp_path, monkeypatch, probability, optical_time, expected
):
    sure = ThresholdSegmenter._water
    monkeypatch.setattr(ThresholdSegmenter, "_water", lambda *given: probability * sure(*given))
    result = dated(write_radar(tmp_path / "r.tif"), write_optical(tmp_path / "o.tif", square(side=0)), optical_time)
    np.testing.assert_array_equal(band(result), expected * square())


@pytest.mark.parametrize(("time", "advised"), [("2024-01-04T12:00Z", True), ("2024-12-04T12:00Z", False)])
def test_a_pass_of_another_season_fills_in_nothing(tmp_path, time, advised):
    cloudy = write_optical(tmp_path / "o.tif", cloud=np.s_[:, 108:])
    result = dated(cloudy, write_radar(tmp_path / "r.tif", square(side=0)), time)
    assert (band(result)[:, 108:] == 4).all()
    assert result.summary["fusion"] is None
    assert "was not used" in result.summary["warnings"][-1]
    assert ("--before" in result.summary["warnings"][-1]) == advised


@pytest.mark.parametrize("has_risen", [False, True])
def test_ground_that_was_dry_days_ago_is_possible_water_where_the_flood_has_risen_since(tmp_path, has_risen):
    cloudy = write_optical(tmp_path / "o.tif", cloud=np.s_[:, 108:])
    result = dated(cloudy, write_radar(tmp_path / "r.tif", square(side=100 * (not has_risen))), "2024-06-29T12:00Z")
    assert (band(result)[78:178, 108:178] == (6 if has_risen else 3)).all()
    assert not band(result)[:, 210 if has_risen else 178 :].any()


def test_a_scene_that_saw_nothing_gets_no_credit(tmp_path):
    result = fused(write_radar(tmp_path / "r.tif"), write_optical(tmp_path / "o.tif", cloud=np.s_[:]))
    assert "+" not in result.summary["sensor"]
    assert "adds nothing" in result.summary["warnings"][-1]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (write_radar, "both scenes are sar"),
        (lambda path: write_optical(path, transform=UTM @ Affine.translation(400, 0)), "does not overlap r"),
        (lambda path: write_optical(path, crs="EPSG:32614"), "does not overlap r"),
        (lambda path: write(path, optical()[:5]), "fuse.ingest.bands"),
        (lambda path: path, "o.tif"),
    ],
)
def test_a_scene_that_cannot_be_fused_is_refused(tmp_path, make, cause):
    with pytest.raises(InputError, match=cause):
        fused(write_radar(tmp_path / "r.tif"), make(tmp_path / "o.tif"))
    assert not (tmp_path / "out").exists()


def test_real_radar_fills_in_under_real_cloud(real, tmp_path):
    cloudy, clear = (real / HAND_LABELLED / f"{kind}/Ghana_264787_{kind}.tif" for kind in ("S2Hand", "S1Hand"))
    hidden, by_radar = band(map_scene(cloudy, tmp_path / "alone")) == 4, band(map_scene(clear, tmp_path), "probability")
    assert hidden.mean() > 0.1
    assert main(["predict", str(cloudy), "--with", str(clear), "-o", str(tmp_path)]) == 0
    with open_raster(str(tmp_path / cloudy.stem / "probability.tif")) as dataset:
        np.testing.assert_array_equal(dataset.read(1)[hidden], by_radar[hidden])
