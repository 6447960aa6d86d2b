import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from shapely import Point, box

import floodvit
from floodvit.cli import main
from tests.layers import about, lonlat, mapped, write_halves, write_layer, write_river
from tests.scenes import HAND_LABELLED, UTM, radar, square, write
from tests.stages.test_reference import warped

#: It shares 80 ha with the square, which the map finds, and has 20 ha more.
TRUTH = square(left=98)


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = radar()
    values[:, 246:] = np.nan
    scene = write(Path("scene.tif"), values, ("VV", "VH"))
    mapped(Path(), scene=scene, reference_water=write_river(Path("r.tif")), districts=write_halves(Path("d.geojson")))


def compared(capsys, truth, *words):
    capsys.readouterr()
    assert main(["compare", "out/scene", str(truth), "--json", *words]) == 0
    return json.loads(capsys.readouterr().out)


def figures(row):
    return [row[key] for key in ("iou", "precision", "recall")]


FORMS = {
    "the same grid": lambda: write(Path("t.tif"), TRUTH.astype("uint8")),
    "a coarser grid": lambda: write(Path("t.tif"), TRUTH[::2, ::2].astype("uint8"), transform=UTM @ Affine.scale(2)),
    "another CRS": lambda: warped(write(Path("t.tif"), TRUTH.astype("uint8")), "EPSG:4326"),
    "polygons": lambda: write_layer(Path("t.kml"), [box(98, 78, 198, 178)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_scores_the_whole_and_each_unit(capsys, form):
    summary = compared(capsys, FORMS[form]())
    assert figures(summary) == about([2 / 3, 0.8, 0.8])
    assert (summary["compared_ha"], summary["missed_ha"]) == (about(629.76), about(20))
    assert [figures(row) for row in summary["units"]] == [about([1 / 3, 1 / 3, 1]), about([7 / 9, 1, 7 / 9])]


def test_only_ground_that_both_saw_counts_and_the_map_shows_where_they_differ(capsys):
    labels = np.where(np.indices((256, 256))[0] < 128, -1, TRUTH).astype("int16")
    assert compared(capsys, write(Path("t.tif"), labels))["both_water_ha"] == about(40)
    with rasterio.open("out/scene-vs-t/agreement.tif") as raster:
        assert raster.read(1)[[150, 150, 150, 150, 100, 250], [9, 150, 80, 190, 150, 9]].tolist() == [0, 1, 2, 3, 5, 5]
    assert {path.name for path in Path("out/scene-vs-t").iterdir()} >= {"agreement.png", "agreement.csv"}
    assert main(["correct", "out/scene-vs-t"]) == 2


def test_a_truth_of_flood_alone_need_not_show_the_river(capsys):
    flood = square()
    flood[:, 120:130] = False
    truth = write(Path("t.tif"), flood.astype("uint8"))
    assert (compared(capsys, truth)["iou"], compared(capsys, truth, "--flood-only")["iou"]) == (about(0.9), 1)


def test_polygons_that_are_marked_say_nothing_of_the_rest(capsys):
    marks = write_layer(Path("t.gpkg"), [box(68, 78, 88, 88), box(100, 100, 110, 110)], seen=["dry", "water"])
    summary = compared(capsys, marks)
    assert (summary["compared_ha"], figures(summary)) == (about(3), about([0.5, 0.5, 1]))


def test_points_among_polygons_are_left_out_with_a_warning(capsys):
    marks = write_layer(Path("t.geojson"), [box(98, 78, 198, 178), Point(9, 9)], seen=["water", "dry"])
    summary = compared(capsys, marks)
    assert (summary["compared_ha"], summary["iou"]) == (about(629.76), about(2 / 3))
    assert "1 of the features" in summary["warnings"][0]


POINTS = {(90, 90): True, (150, 150): True, (200, 90): True, (100, 100): False, (9, 9): False, (9, 250): True}


def as_csv(title, words):
    rows = "".join("P,{},{},{}\n".format(*lonlat(*at), words[wet]) for at, wet in POINTS.items())
    Path("t.csv").write_text(f"name,lon,lat,{title}\n{rows}")
    return "t.csv"


def as_gpx():
    points = "".join(
        '<wpt lon="{}" lat="{}"><name>{} {}</name></wpt>'.format(*lonlat(*at), ["Dry", "Water"][wet], number)
        for number, (at, wet) in enumerate(POINTS.items())
    )
    track = '<trk><trkseg><trkpt lon="93" lat="26"/><trkpt lon="93.1" lat="26"/></trkseg></trk>'
    Path("t.gpx").write_text(f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{points}{track}</gpx>')
    return "t.gpx"


@pytest.mark.parametrize(
    "truth",
    [
        lambda: as_csv("state", ["Dry", "WET"]),
        lambda: as_csv("Flooded", ["no", "yes"]),
        lambda: as_csv("obs", "01") + ":obs",
        as_gpx,
    ],
)
def test_field_points(capsys, truth):
    summary = compared(capsys, truth())
    assert (summary["compared_points"], figures(summary)) == (5, about([0.5, 2 / 3, 2 / 3]))
    assert [row["compared_points"] for row in summary["units"]] == [3, 2]
    assert "1 of the 6 points" in summary["warnings"][0]


def test_a_point_whose_position_cannot_be_read_is_named_by_its_line(capsys):
    path = Path(as_csv("seen", ("dry", "water")))
    path.write_text(path.read_text() + "P,near the school,26.2,water\n")
    assert compared(capsys, path)["warnings"] == [
        "No position can be used for 1 of the 7 points: line 8: 'near the school' is not a longitude.",
        "1 of the 7 points have no verdict, or lie off the ground that was mapped.",
    ]


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (lambda: as_csv("obs", "01"), "which column"),
        (lambda: write(Path("t.tif"), TRUTH.astype("uint8") + 1), "--water"),
        (lambda: write(Path("t.tif"), TRUTH.astype("uint8"), transform=UTM @ Affine.translation(999, 0)), "saw none"),
    ],
)
def test_a_truth_that_is_unclear_or_elsewhere_is_refused(capsys, truth, cause):
    assert main(["compare", "out/scene", str(truth())]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in Path("out").iterdir()] == ["scene"]


def test_on_a_real_chip_it_agrees_with_a_count_of_pixels(real):
    result = floodvit.map_scene(real / HAND_LABELLED / "S1Hand/India_1050276_S1Hand.tif")
    labels = real / HAND_LABELLED / "LabelHand/India_1050276_LabelHand.tif"
    with rasterio.open(labels) as raster:
        label, water = raster.read(1), result.classes.values == 3
    expected = (water & (label == 1)).sum() / ((water | (label == 1)) & (label >= 0)).sum()
    assert floodvit.compare(result, labels).summary["iou"] == about(expected)
