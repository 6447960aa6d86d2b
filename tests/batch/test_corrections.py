"""An analyst's corrections reach the event and its alerts, and outlast a new map of the same pass."""

import shutil

import numpy as np
import pytest
import shapely

from floodvit import pipeline
from floodvit.cli import main
from tests.batch.office import about, named
from tests.layers import write_layer
from tests.scenes import square, write

#: 50 ha in West, beside the 30 ha of the square there, and 20 ha of the square in East.
MORE, LESS = shapely.box(10, 10, 60, 110), shapely.box(158, 78, 178, 178)


def correct(office, folder, shape, verdict, *words):
    marks = write_layer(office.folder / f"{verdict}.geojson", [shape], verdict=[verdict])
    assert main(["correct", str(office.out / folder), str(marks), *words]) == 0


def test_a_correction_reaches_the_totals_the_delivery_and_the_alerts(office, told):
    office.put(named(5))
    office.run("--backfill")
    correct(office, named(5), MORE, "water")
    assert office.run() == 0
    assert [office.whole["flood_ha"], office.now.area_ha["flood"]] == [about(150)] * 2
    assert office.situation["reports"][0]["area_ha"]["flood"] == about(150)
    assert [(alert["district"], alert["flood_ha"]) for alert in told] == [("West", about(80)), ("East", about(70))]
    written = office.written()
    assert (office.run(), office.written()) == (0, written)
    correct(office, named(5), LESS, "dry", "--afresh")
    office.run()
    assert (office.whole["flood_ha"], office.whole["maximum_ha"]) == (about(80), about(80))


@pytest.mark.parametrize("how", ["reprocess", "folder deleted", "file changed", "not yet taken in"])
def test_a_correction_outlasts_a_new_map_of_its_pass(office, how):
    office.put(named(5))
    office.run()
    correct(office, named(5), MORE, "water")
    if how != "not yet taken in":
        office.run()
    if how == "folder deleted":
        shutil.rmtree(office.out / named(5))
    water = square() | square(top=200, left=200, side=30) * (how == "file changed")
    if how == "file changed":
        office.put(named(5), water)
    assert (office.run("--min-area", 1, "--reprocess"), office.delivered) == (0, [named(5)])
    summary, expected = office.summary(named(5)), water.sum() / 100 + 50
    assert (summary["config"]["vectorize"]["min_area_ha"], summary["corrections"]["files"]) == (1, ["water.geojson"])
    assert [summary["area_ha"]["flood"], office.whole["flood_ha"]] == [about(expected)] * 2
    correct(office, named(5), LESS, "dry")
    office.run("--min-area", 1)
    assert office.whole["flood_ha"] == about(expected - 20)


def test_a_correction_that_lands_while_its_scene_is_mapped_again_is_not_lost(office, monkeypatch):
    office.put(named(5))
    office.run()
    real = pipeline.write_manifest

    def meanwhile(*given):
        monkeypatch.undo()
        correct(office, named(5), MORE, "water")
        return real(*given)

    monkeypatch.setattr(pipeline, "write_manifest", meanwhile)
    assert (office.run("--min-area", 1, "--reprocess"), office.whole["flood_ha"]) == (0, about(150))
    assert (office.run("--min-area", 1), office.delivered, office.whole["flood_ha"]) == (0, [named(5)], about(150))
    assert office.summary(named(5))["config"]["vectorize"]["min_area_ha"] == 1


def test_a_correction_does_not_follow_a_file_to_another_pass(office):
    office.put("latest")
    office.run()
    correct(office, "latest", MORE, "water")
    office.put("latest", square(side=50))
    office.run()
    assert [office.summary(name)["area_ha"]["flood"] for name in office.delivered] == [about(150), about(25)]


def test_a_correction_of_the_events_own_delivery_holds_until_a_later_pass(office, told):
    office.put(named(30))
    office.run()
    correct(office, "event/now", MORE, "water")
    for words in ([], ["--min-area", 1, "--reprocess"]):
        assert office.run(*words) == 0
        assert [office.whole["flood_ha"], office.now.area_ha["flood"]] == [about(150)] * 2
    assert [alert["district"] for alert in told] == ["East", "West"]
    assert len(list(office.out.glob("event/edited/*/now/applied_corrections.geojson"))) == 1
    office.put(named(5))
    office.run()
    assert [office.whole[key] for key in ("flood_ha", "receded_ha")] == [about(100), about(50)]


@pytest.mark.parametrize("folder", [named(30), "event/now"], ids=["scene", "event"])
def test_low_ground_that_was_marked_dry_is_not_possible_water_again_until_a_later_pass(office, folder):
    low = square() | square(top=178, left=108, side=20)
    dem = write(office.folder / "dem.tif", np.where(low, 47, 50).astype("float32"))
    office.layers += ["--dem", dem, f"terrain.cache_dir={office.folder}"]
    office.put(named(30))
    office.run()
    assert (possible := office.now.area_ha["possible_water"]) > 1
    correct(office, folder, shapely.box(100, 178, 140, 210), "dry")
    assert (office.run(), office.now.area_ha["possible_water"], office.whole["possible_water_ha"]) == (0, 0, 0)
    office.put(named(5))
    assert (office.run(), office.now.area_ha["possible_water"]) == (0, about(possible))


@pytest.mark.parametrize("folder", [named(30), "event/now"], ids=["scene", "event"])
def test_the_briefings_say_that_they_were_corrected_while_they_show_that_pass(office, folder, capsys):
    def say_so():
        pages = [office.out / "index.html", *office.out.glob("event/now/sheets/*_West.html")]
        return ["corrected by an analyst" in page.read_text("utf-8") for page in pages]

    office.put(named(30))
    office.run()
    assert say_so() == [False, False]
    correct(office, folder, MORE, "water")
    assert "The batch's next run brings this into the event's page" in capsys.readouterr().out
    office.run()
    assert say_so() == [True, True]
    assert "An analyst corrected 1 pass of this map." in (office.out / "index.html").read_text("utf-8")
    office.put(named(5))
    office.run()
    assert say_so() == [False, False]
