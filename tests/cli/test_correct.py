import base64
import io
import json
import re
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
from PIL import Image
from shapely import box

from floodvit import Result, pipeline
from floodvit.cli import main
from floodvit.config import load_config
from floodvit.model.checkpoint import shipped
from floodvit.sources import open_chip
from floodvit.training.chips import read_label
from floodvit.training.config import TrainConfig
from floodvit.training.labels import Label
from floodvit.training.layouts import find_chips
from tests.layers import about, column, table, write_halves, write_layer, write_river
from tests.scenes import DATA, OPTICAL, band, counts, features, optical, radar, square, write, write_radar
from tests.stages.test_terrain import HIGH, LOW, terrace

LAYERS = "--reference-water", "river.tif", "--districts", "d.geojson:name"
PREDICT = ["predict", "a.tif", *LAYERS, "segment.method=threshold"]


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = radar()
    values[:, 240:] = np.nan
    write(tmp_path / "a.tif", values, ("VV", "VH"))
    write_river(tmp_path / "river.tif")
    write_halves(tmp_path / "d.geojson")
    assert main(PREDICT) == 0


def delivered(folder="outputs/a"):
    return Result(Path(folder), json.loads(Path(folder, "summary.json").read_text(encoding="utf-8")))


def marks(name="fixes.gpkg", **more):
    """10 ha of the flood are dry. 3 ha beside it and 1 ha of the river are water, as are 2 ha that were not seen."""
    Path(name).unlink(missing_ok=True)
    shapes = [box(78, 78, 88, 178), box(100, 10, 140, 20), box(0, 240, 20, 250), box(0, 0, 9, 9)]
    return str(write_layer(Path(name), shapes, crs=3857, **(more or {"verdict": [" Dry", "WATER", "flood", None]})))


def test_marks_that_lie_only_on_unseen_ground_are_refused_and_change_nothing(capsys):
    hidden = write_layer(Path("hidden.gpkg"), [box(0, 242, 20, 250)], verdict=["water"])
    assert main(["correct", "outputs/a", str(hidden)]) == 2
    assert "none of the corrections lies on ground that was seen" in capsys.readouterr().err
    assert (delivered().summary["corrections"], Path("outputs/a/uncorrected").exists()) == (None, False)


def test_corrections_change_the_map_and_the_tables_and_stay_with_the_delivery():
    Path("outputs/a/notes.txt").write_text("mine")
    assert main(["correct", "outputs/a", marks()]) == 0
    result = delivered()
    assert (result.area_ha["flood"], result.area_ha["normal_water"]) == (about(83), about(11))
    assert column(table(result), "flood_ha") == {"West": about(20.8), "East": about(62.2)}
    assert (band(result)[240:] == 255).all()
    assert "2.00 ha of the corrections lie on ground that was not seen" in result.summary["warnings"][0]
    assert sum(f["properties"]["area_ha"] for f in features(result) if f["properties"]["corrected"]) == about(4)
    top, rest = Path("outputs/a/report.html").read_text(encoding="utf-8").split("</header>")
    assert ("corrected by an analyst" in top, "An analyst corrected this map" in rest) == (True, True)
    assert [path.name for path in Path("outputs").iterdir()] == ["a"]
    assert Path("outputs/a/notes.txt").read_text() == "mine"


def test_later_marks_add_and_prevail_whatever_their_file_is_called():
    main(["correct", "outputs/a", marks()])
    main(["correct", "outputs/a", str(write_layer(Path("more.kml"), [box(78, 78, 88, 88)], ["water"]))])
    assert delivered().area_ha["flood"] == about(84)
    main(["correct", "outputs/a", marks(label=["", "water", "", ""])])
    assert (delivered().area_ha["flood"], delivered().summary["corrections"]["polygons"]) == (about(84), 4)
    main(["correct", "outputs/a", "fixes.gpkg", "--afresh"])
    assert delivered().area_ha["flood"] == about(93)


def test_from_inside_the_delivery(tmp_path, monkeypatch):
    marks()
    monkeypatch.chdir("outputs/a")
    assert main(["correct", ".", "../../fixes.gpkg", "--chips", "chips"]) == 0
    assert len(list(tmp_path.glob("outputs/a/chips/*/*.tif"))) == 2


def test_mapping_again_never_overwrites_a_correction():
    main(["correct", "outputs/a", marks()])
    main(PREDICT)
    assert [delivered(f"outputs/{name}").area_ha["flood"] for name in ("a", "a-2")] == [about(83), about(90)]


def test_verdicts_typed_into_the_review_file_overrule_the_terrain_round_after_round(tmp_path):
    write_radar(tmp_path / "b.tif", LOW | HIGH | square(top=10, left=180, side=20))
    command = ["predict", "b.tif", "--dem", str(write(tmp_path / "dem.tif", terrace())), "segment.method=threshold"]
    main(command)
    for verdict, hectares in (("water", 50), ("dry", 50)):
        review = geopandas.read_file("outputs/b/review.geojson")
        review.loc[0, "verdict"] = verdict
        review.to_file("outputs/b/review.geojson")
        main(command)
        assert main(["correct", "outputs/b"]) == 0
        assert delivered("outputs/b").area_ha["water"] == about(hectares)
    assert delivered("outputs/b").area_ha["not_observed"] == 0
    assert not Path("outputs/b/review.geojson").exists()


def test_it_needs_neither_the_scene_nor_the_weights_and_only_chips_need_the_scene(tmp_path, monkeypatch, capsys):
    marks()
    assert main(["predict", "a.tif", *LAYERS, "--checkpoint", str(shutil.copy(shipped("sar"), "own")), "-o", "b"]) == 0
    before, page = band(delivered("b/a")), Path("b/a/report.html").read_text(encoding="utf-8")
    Path("own").unlink(), Path("a.tif").rename("moved.tif")
    monkeypatch.chdir("b")
    assert main(["correct", "a", "../fixes.gpkg"]) == 0
    changed = band(delivered("a")) != before
    assert changed[78:178, 78:88].mean() > 0.9
    changed[78:178, 78:88] = changed[10:20, 100:140] = False
    assert not changed.any()
    assert delivered("a").summary["model"]["name"] == "own"
    assert np.abs(backdrop(Path("a/report.html").read_text(encoding="utf-8")) - backdrop(page)).mean() < 2
    assert main(["correct", "a", "../fixes.gpkg", "--chips", "../chips"]) == 2
    assert "--scene" in capsys.readouterr().err
    assert main(["correct", "a", "../fixes.gpkg", "--chips", "../chips", "--scene", "../moved.tif"]) == 0
    assert [path.name for path in Path().iterdir()] == ["a"]


def backdrop(page):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r"jpeg;base64,([\w+/=]+)", page)[1]))), float)


def test_a_changed_scene_or_reference_changes_nothing_beyond_the_marks():
    write_radar(Path("a.tif"), square(top=70))
    write(Path("river.tif"), (np.isin(np.indices((256, 256))[1], range(120, 131))).astype("uint8"))
    assert main(["correct", "outputs/a", marks()]) == 0
    assert (delivered().area_ha["flood"], delivered().area_ha["normal_water"]) == (about(82.9), about(11.1))


def test_a_delivery_from_the_release_is_corrected_and_kept_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "delivery_v1", tmp_path / "old"))
    Path("delivered").rename("outputs")
    old = {path.name: path.read_bytes() for path in Path("outputs/a").iterdir() if path.is_file()}
    before = delivered()
    fixes = write_layer(
        Path("fixes.geojson"), [box(40, 100, 50, 150), box(180, 100, 230, 125)], verdict=["dry", "water"]
    )
    classes = band(before)
    assert main(["correct", "outputs/a", str(fixes)]) == 0
    classes[100:150, 40:50], classes[100:125, 180:230] = 0, 1
    np.testing.assert_array_equal(band(delivered()), classes)
    assert sum(delivered().summary["terrain"]["excluded_ha"].values()) == pytest.approx(
        delivered().area_ha["not_observed"]
    )
    assert delivered().summary["model"] == before.summary["model"]
    assert {name: Path("outputs/a/uncorrected", name).read_bytes() for name in old} == old


def test_the_evidence_of_a_fused_map_outlasts_a_correction():
    write(Path("o.tif"), counts(optical(square(side=60))), OPTICAL)
    assert main([*PREDICT, "--with", "o.tif", "-o", "fused"]) == 0
    before = [feature["properties"] for feature in features(delivered("fused/a"))]
    Path("o.tif").unlink()
    assert main(["correct", "fused/a", str(write_layer(Path("f.geojson"), [box(0, 0, 9, 9)], verdict=["dry"]))]) == 0
    assert [feature["properties"] for feature in features(delivered("fused/a"))] == before
    assert {row["seen_by"] for row in before} == {"radar + optical"}


@pytest.mark.parametrize("meanwhile", ["another correction", "a verdict"])
def test_row_62_work_that_is_saved_during_a_correction_is_not_lost(monkeypatch, capsys, meanwhile):
    other = str(write_layer(Path("other.geojson"), [box(168, 78, 178, 178)], verdict=["dry"]))

    def interrupt(*given, real=pipeline.write_manifest):
        monkeypatch.setattr(pipeline, "write_manifest", real)
        if meanwhile == "a verdict":
            shutil.copy(other, "outputs/a/review.geojson")
        else:
            assert main(["correct", "outputs/a", other]) == 0
        return real(*given)

    monkeypatch.setattr(pipeline, "write_manifest", interrupt)
    assert main(["correct", "outputs/a", marks()]) == 2
    assert "changed while it was being corrected" in capsys.readouterr().err
    assert main(["correct", "outputs/a", "fixes.gpkg"]) == 0
    assert delivered().area_ha["flood"] == about(73)
    assert [path.name for path in Path("outputs").iterdir()] == ["a"]


def test_another_reference_sorts_the_water_again_for_good():
    write(Path("wide.tif"), square(side=50).astype("uint8"))
    assert main(["correct", "outputs/a", marks(verdict=["", "dry", "", ""]), "--reference-water", "wide.tif"]) == 0
    assert main(["correct", "outputs/a", "fixes.gpkg"]) == 0
    assert (delivered().area_ha["flood"], delivered().area_ha["normal_water"]) == (about(75), about(25))


@pytest.mark.parametrize("words", [["--area", "West"], ["--checkpoint", "gone"], ["segment.threshold=0.9"]])
def test_a_setting_that_comes_too_late_is_named_and_changes_nothing(capsys, words):
    assert main(["correct", "outputs/a", marks(), *words]) == 0
    assert "was not used: the stored map" in capsys.readouterr().out
    assert column(table(delivered()), "flood_ha") == {"West": about(20.8), "East": about(62.2)}
    assert main(["correct", "outputs/a", "fixes.gpkg"]) == 0
    assert "was not used" not in capsys.readouterr().out


def test_terrains_reasons_outlast_a_correction_even_where_no_polygon_records_them():
    heights = np.where(np.indices((256, 256))[0] < 125, terrace(), 100 + np.indices((256, 256), "float32")[1] * 5)
    write_radar(Path("b.tif"), HIGH)
    words = ["--dem", str(write(Path("dem.tif"), heights)), "--min-area", "99", "segment.method=threshold"]
    assert main(["predict", "b.tif", *words]) == 0
    before = delivered("outputs/b").summary["terrain"]["excluded_ha"]
    assert min(before.values()) > 3
    assert main(["correct", "outputs/b", marks(verdict=["dry", "", "", ""])]) == 0
    assert delivered("outputs/b").summary["terrain"]["excluded_ha"] == before
    assert main(["correct", "outputs/b", str(write_layer(Path("w.kml"), [box(180, 100, 230, 150)], ["water"]))]) == 0
    assert delivered("outputs/b").area_ha["water"] == about(25)


def test_moved_layers_are_named_together_and_an_old_warning_goes_with_its_cause(capsys):
    far = write_layer(Path("far.geojson"), [box(9000, 0, 9001, 1).centroid], ["Far"])
    assert main([*PREDICT, "--places", str(far)]) == 0
    assert "was not used" in capsys.readouterr().out
    Path("river.tif").rename("r.tif"), far.unlink()
    assert main(["correct", "outputs/a", marks()]) == 2
    assert "--reference-water river.tif, --places far.geojson" in capsys.readouterr().err
    assert main(["correct", "outputs/a", "fixes.gpkg", "--reference-water", "r.tif", "impact.places=[]"]) == 0
    assert "was not used" not in capsys.readouterr().out


def test_a_link_is_corrected_through():
    Path("outputs/a").rename("shared")
    Path("outputs/a").symlink_to("../shared")
    assert main(["correct", "outputs/a", marks()]) == 0
    assert Path("outputs/a").is_symlink()
    assert delivered("shared").area_ha["flood"] == about(83)


def test_the_chips_hold_the_scene_and_only_what_was_marked():
    assert main(["correct", "outputs/a", marks(), "--chips", "chips"]) == 0
    config = load_config(TrainConfig, "train", values={"data.folders": ["chips"]})
    (chip,) = find_chips(config.data)
    scene = open_chip(chip.image, config.ingest)
    label = read_label(chip, scene, config.data, config.ingest)
    assert np.array_equal(scene.read().values[:, :240], radar()[:, :240])
    assert [(label == kind).sum() for kind in (Label.DRY, Label.WATER)] == [1000, 400]


def _edited_table():
    with Path("outputs/a/priorities.csv").open("a") as file:
        file.write("evacuated")
    return [marks()]


def _from_an_address():
    summary = delivered().summary
    summary["input"]["source"] = "http://127.0.0.1:9/a.tif"
    Path("outputs/a/summary.json").write_text(json.dumps(summary))
    return [marks(), "--chips", "chips"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (list, "no correction to apply"),
        (lambda: [marks(verdict=["dry", "watr", "", ""])], "feature 2 is marked 'watr'"),
        (lambda: [marks(a=["dry"] * 4, b=["water"] * 4)], "which column"),
        (lambda: ["outputs/a/flood.geojson"], "which column"),
        (
            lambda: [str(write_layer(Path("far.geojson"), [box(900, 0, 999, 99)], verdict=["dry"]))],
            "nothing on the ground",
        ),
        (_edited_table, "priorities.csv: it has been edited"),
        (lambda: [marks(), "--chips", "a.tif"], "not a folder"),
        (_from_an_address, "Give that again with --scene"),
    ],
)
def test_a_refusal_leaves_the_delivery_as_it_was(capsys, files, cause):
    words = files()
    before = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    assert main(["correct", "outputs/a", *words]) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()} == before
