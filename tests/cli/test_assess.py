import re
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from shapely import box

from floodvit.cli import main
from tests.cli.test_correct import delivered
from tests.layers import about, column, lonlat, mapped, table, write_halves, write_layer, write_river
from tests.scenes import UTM, band, features, square, write


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_river(tmp_path / "river.tif")
    write_halves(tmp_path / "d.geojson")


def assessed(mask, *words):
    assert main(["assess", str(mask), *words]) == 0
    return delivered(f"outputs/{Path(mask).stem}")


def coded(dry=0, water=1, unseen=255, dtype="uint8", nodata=255):
    values = np.where(square(), water, dry).astype(dtype)
    values[240:] = unseen
    return write(Path("nrsc.tif"), values, nodata=nodata)


@pytest.mark.parametrize("form", [{}, {"unseen": np.nan, "dtype": "float32", "nodata": None}])
def test_a_mask_gives_every_table_with_its_makers_name_and_no_probability(form):
    Path("v.csv").write_text("name,lon,lat\nWet,{},{}\nUnseen,{},{}\n".format(*lonlat(90, 90), *lonlat(9, 250)))
    layers = "--reference-water", "river.tif", "--districts", "d.geojson", "--places", "v.csv", "--launch", "v.csv"
    result = assessed(coded(**form), *layers, "--credit", "NRSC", "--acquired", "2023-07-07T12:00Z")
    assert column(table(result), "flood_ha") == {"West": about(30), "East": about(60)}
    assert column(table(result, "places"), "status") == {"Wet": "flood", "Unseen": "not_observed"}
    assert not (result.folder / "probability.tif").exists()
    facts = {
        tuple(f["properties"][key] for key in ("confidence", "seen_by", "sensor", "review")) for f in features(result)
    }
    assert facts == {(None, None, "NRSC", False)}
    assert "as NRSC mapped it" in (result.folder / "report.html").read_text(encoding="utf-8")
    assert (result.summary["model"], result.summary["acquired_utc"]) == (None, "2023-07-07T12:00:00Z")


def test_without_a_reference_its_water_is_not_called_flood_and_terrain_takes_none_away():
    hill = write(Path("dem.tif"), np.indices((256, 256), "float32")[1] * 5 + 20)
    assert assessed(coded(), "--dem", str(hill)).area_ha["water"] == about(100)


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        ({"dry": 1, "water": 2, "unseen": 0, "nodata": None}, ["--water", "2", "--dry", "1"]),
        ({"water": 255, "unseen": 7, "nodata": None}, ["--water", "255", "--dry", "0"]),
        ({"unseen": 255, "nodata": None}, ["--water", "1", "--dry", "0"]),
    ],
)
def test_other_codes_are_refused_until_they_are_named(capsys, codes, words):
    assert main(["assess", str(coded(**codes))]) == 2
    assert re.search("unclear.*--water .*--dry", capsys.readouterr().err)
    area = assessed("nrsc.tif", *words).area_ha
    assert (area["water"], area["not_observed"]) == (about(100), about(40.96))


@pytest.mark.parametrize(("dry", "unseen_ha"), [("0", 0), ("-1", 555.36)])
def test_a_zero_that_is_tagged_as_no_data_could_be_either(capsys, dry, unseen_ha):
    assert main(["assess", str(coded(unseen=0, nodata=0))]) == 2
    assert f"--dry {dry}" in capsys.readouterr().err
    assert assessed("nrsc.tif", "--dry", dry).area_ha["not_observed"] == about(unseen_ha)


@pytest.mark.parametrize("name", ["classes.tif", "flood.geojson"])
def test_our_own_map_keeps_its_classes(tmp_path, name):
    made = mapped(tmp_path, reference_water="river.tif")
    area = assessed(made.folder / name).area_ha
    assert (area["flood"], area["normal_water"]) == (about(90), about(10))


def test_polygons_are_water_within_the_area_that_was_mapped():
    flood = write_layer(Path("flood.gpkg"), [box(78, 78, 178, 178)], crs=32646)
    assert "--area" in assessed(flood).summary["warnings"][0]
    assessed(flood, "--area", "d.geojson", "-o", "outputs/b")
    result = delivered("outputs/b/flood")
    assert (result.area_ha["water"], result.summary["observed_ha"]) == (about(100), about(655.36))
    assert not result.summary["warnings"]


@pytest.mark.parametrize("is_dissolved", [False, True])
def test_with_no_area_only_the_surroundings_of_polygons_are_dry(is_dissolved):
    one, other = box(0, 0, 20, 20), box(2000, 2000, 2020, 2020)
    flood = write_layer(Path("flood.gpkg"), [one | other] if is_dissolved else [one, other], crs=32646)
    area = assessed(flood).area_ha
    assert area["water"] == about(8) and area["dry"] == pytest.approx(2 * 2.2**2 * 100, rel=0.03)
    assert area["not_observed"] > 48_000


@pytest.mark.parametrize(
    "columns", [{"DN": [0, 1]}, {"gridcode": [0, 1]}, {"kind": ["Cloud", "Flood"]}, {"kind": ["Cloud", "River"]}]
)
def test_polygons_that_are_not_water_are_not_taken_for_it(tmp_path, columns):
    shapes = [box(0, 0, 256, 256) - box(78, 78, 128, 128), box(78, 78, 128, 128)]
    polygons = write_layer(Path("p.gpkg"), shapes, crs=32646, **columns)
    assert assessed(polygons).area_ha["water"] == about(25)
    area = mapped(tmp_path, reference_water=polygons).area_ha
    # Under cloud, the reference does not know whether the ground is usually dry.
    assert (area["flood"], area["water"], area["normal_water"]) == about(
        (0, 75, 25) if "kind" in columns else (75, 0, 25)
    )


def test_our_own_polygons_of_doubt_are_no_normal_water(tmp_path):
    shapes = [box(0, 0, 256, 256) - box(78, 78, 128, 128), box(78, 78, 128, 128)]
    own = {"class": ["possible_water", "water"], "area_ha": [630, 25], "confidence": [0.2, 0.9]}
    area = mapped(tmp_path, reference_water=write_layer(Path("p.gpkg"), shapes, crs=32646, **own)).area_ha
    assert (area["flood"], area["water"], area["normal_water"]) == about((0, 75, 25))


def test_polygons_with_other_codes_are_refused(capsys):
    assert main(["assess", str(write_layer(Path("p.gpkg"), [box(0, 0, 9, 9), box(9, 9, 20, 20)], DN=[1, 2]))]) == 2
    assert "codes in its column DN" in capsys.readouterr().err


@pytest.mark.parametrize("water", [1, 255])
def test_water_that_is_tagged_as_no_data_is_not_lost(capsys, water):
    assert main(["assess", str(coded(water=water, unseen=0, nodata=water))]) == 2
    assert f"--water {water}" in capsys.readouterr().err
    assert assessed("nrsc.tif", "--water", str(water)).area_ha["water"] == about(100)


def test_the_printed_remedy_for_a_mask_of_water_and_nan_works():
    mask = coded(dry=np.nan, unseen=np.nan, dtype="float32", nodata=None)
    assert "--dry nan" in assessed(mask).summary["warnings"][0]
    assert main(["assess", str(mask), "--dry", "nan", "-o", "b"]) == 0
    assert delivered("b/nrsc").area_ha["dry"] == about(555.36)


def test_an_exports_tiles_are_one_mask():
    for top in (0, 128):
        values = square()[top : top + 128].astype("uint8")
        write(Path(f"ee-{top:010}-{0:010}.tif"), values, transform=UTM @ Affine.translation(0, top))
    assert main(["assess", f"ee-{0:010}-{0:010}.tif"]) == 0
    assert delivered("outputs/ee").area_ha["water"] == about(100)


def test_an_assessed_map_can_be_corrected():
    assessed(coded(), "--reference-water", "river.tif")
    assert main(["correct", "outputs/nrsc", str(write_layer(Path("f.kml"), [box(0, 0, 10, 10)], ["water"]))]) == 0
    assert delivered("outputs/nrsc").area_ha["flood"] == about(91)
    assert not Path("outputs/nrsc/probability.tif").exists()


def test_nrscs_map_of_barpeta(real):
    mask = real / "samples/nrsc_bhuvan_flood/derived_barpeta_2023-07-07.tif"
    assert (band(assessed(mask)) == 3).sum() == 255_504
