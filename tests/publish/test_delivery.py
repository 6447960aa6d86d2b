import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from shapely import box

from floodvit import InputError
from floodvit.products.publish import delivery, swap
from floodvit.products.publish.delivery import Delivery
from floodvit.products.publish.manifest import list_files
from tests.layers import mapped, write_halves, write_layer
from tests.scenes import radar, square, thresholded, write, write_radar


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_scenes_of_one_name_never_overwrite_each_other(tmp_path):
    out = tmp_path / "out"
    first = thresholded(write_radar(tmp_path / "june/scene.tif"), out)
    before = snapshot(first.folder)
    second = thresholded(write_radar(tmp_path / "july/scene.tif", square(side=50)), out)
    overwritten = thresholded(write_radar(tmp_path / "june/scene.tif", square(side=20)), out)
    assert [r.folder.name for r in (first, second, overwritten)] == ["scene", "scene-2", "scene-3"]
    assert snapshot(first.folder) == before
    assert thresholded(tmp_path / "july/scene.tif", out).folder == second.folder


def test_two_passes_in_one_stack_are_two_scenes(tmp_path):
    stack = write(tmp_path / "a.tif", np.vstack([radar(), radar(square(side=9))]))
    results = [thresholded(stack, tmp_path, f"ingest.bands=[{bands}]") for bands in ("VV,VH,-,-", "-,-,VV,VH")]
    assert [result.folder.name for result in results] == ["a", "a-2"]


def test_mapping_again_replaces_our_files_and_keeps_the_users(tmp_path):
    scene = write_radar(tmp_path / "scene.tif")
    folder = thresholded(scene, tmp_path / "out").folder
    (folder / "notes.txt").write_text("mine")
    (folder / "classes.tif.ovr").write_text("stale")
    assert thresholded(scene, tmp_path / "out", "vectorize.min_area_ha=500").folder == folder
    assert "Polygon" not in (folder / "flood.geojson").read_text()
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "classes.tif.ovr").exists()
    assert list(folder.parent.iterdir()) == [folder]


def test_a_product_folder_of_the_same_name_is_left_alone(tmp_path):
    scene = write_radar(tmp_path / "scene/scene.tif")
    assert thresholded(scene, tmp_path).folder.name == "scene-2"
    assert list(scene.parent.iterdir()) == [scene]


STEPS = """stages.segment.segment pipeline.vectorize products.findings.Counting.close pipeline.write_manifest
products.publish.rasters.write_rasters products.publish.district_geojson.write_district_files
products.publish.tables.write_tables products.publish.routes.write_routes products.publish.review.write_review"""


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("stage", STEPS.split())
def test_a_failure_or_an_interruption_leaves_the_earlier_output_and_nothing_else(tmp_path, monkeypatch, stage, error):
    scene = write_radar(tmp_path / "scene.tif")
    thresholded(scene, tmp_path / "out")
    before = snapshot(tmp_path)

    def stop(*arguments):
        raise error("stopped")

    monkeypatch.setattr(f"floodvit.{stage}", stop)
    with pytest.raises(error, match="stopped"):
        thresholded(scene, tmp_path / "out")
    assert snapshot(tmp_path) == before


def test_an_unusable_output_folder_is_refused(tmp_path):
    scene = write_radar(tmp_path / "scene.tif")
    with pytest.raises(InputError, match="cannot write here"):
        thresholded(scene, scene / "out")


@pytest.mark.parametrize("name", ["../up", "/root", "..", "a\0b", "a\ud800", "ब" * 200])
def test_any_name_stays_inside_the_output_folder(tmp_path, name):
    with Delivery(tmp_path, name, "id") as delivery:
        (delivery.files / "a").touch()
        folder = delivery.commit()
    assert list(tmp_path.iterdir()) == [folder]
    assert folder.name.encode()


def test_only_old_leftovers_of_killed_runs_are_swept(tmp_path):
    old, running = (Delivery(tmp_path, "a", "id").__enter__().scratch for _ in range(2))
    os.utime(old, (0, 0))
    with Delivery(tmp_path, "a", "id"):
        assert (old.exists(), running.exists()) == (False, True)


def test_tables_of_an_earlier_run_do_not_outlive_it(tmp_path):
    folder = mapped(tmp_path, "publish.formats=[kml]", districts=write_halves(tmp_path / "d.geojson")).folder
    (folder / "districts/notes.txt").write_text("mine")
    result = mapped(tmp_path)
    assert list_files(folder) == sorted([*result.summary["files"], "districts/notes.txt"])
    assert "districts.csv" not in result.summary["files"]


def test_a_file_of_the_users_with_a_name_that_we_now_need_stays(tmp_path):
    (mapped(tmp_path).folder / "flood.kml").write_text("mine")
    assert mapped(tmp_path, "publish.formats=[kml]").folder.name == "scene-2"
    assert (tmp_path / "out/scene/flood.kml").read_text() == "mine"


def _rewritten(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new, 1))


EDITS = {
    "priorities.csv": _rewritten(b"format_version", b"format_version,evacuated"),
    "districts.csv": _rewritten(b"West", b"Wast"),
    "flood.geojson": _rewritten(b'"class"', b'"checked":true,"class"'),
    "districts/1_West.geojson": _rewritten(b"West", b"Wast"),
    "summary.json": _rewritten(b'"scene"', b'"approved_by": "DDMA", "scene"'),
    "flood.gpkg": lambda path: write_layer(path, [box(0, 0, 9, 9)], layer="camps"),
    "flood.gpkg-wal": lambda path: path.write_bytes(b"edits that QGIS has yet to put in"),
}


@pytest.mark.parametrize("name", EDITS)
def test_row_61_an_edited_file_is_never_replaced(tmp_path, name):
    districts = write_halves(tmp_path / "d.geojson")
    folder = mapped(tmp_path, "publish.formats=[gpkg]", districts=districts).folder
    EDITS[name](folder / name)
    edited = snapshot(folder)
    assert [mapped(tmp_path, districts=districts).folder.name for _ in range(2)] == ["scene-2"] * 2
    assert snapshot(folder) == edited


def test_a_copied_delivery_is_not_taken_for_an_edited_one(tmp_path):
    folder = mapped(tmp_path).folder
    shutil.copytree(folder.rename(tmp_path / "copy"), folder, copy_function=shutil.copyfile)
    assert mapped(tmp_path).folder == folder


def test_a_delivery_without_checksums_may_have_been_edited_and_stays(tmp_path):
    result = mapped(tmp_path)
    del result.summary["checksums"]
    (result.folder / "summary.json").write_text(json.dumps(result.summary))
    assert mapped(tmp_path).folder.name == "scene-2"


def test_a_file_saved_at_the_last_moment_is_not_lost(tmp_path, monkeypatch):
    folder, copytree = mapped(tmp_path).folder, shutil.copytree
    monkeypatch.setattr(delivery.shutil, "copytree", lambda *a, **k: (copytree(*a, **k), (folder / "late").touch()))
    assert mapped(tmp_path).folder.name == "scene-2"
    assert (folder / "late").exists()


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_file_saved_as_the_folders_are_swapped_is_not_lost(tmp_path, monkeypatch, platform):
    folder = mapped(tmp_path).folder
    before = snapshot(folder)

    def swap_late(*folders):
        (folder / "late").touch()
        monkeypatch.setattr(delivery, "swap", swap.swap)
        swap.swap(*folders)

    monkeypatch.setattr(swap, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(delivery, "swap", swap_late)
    assert [mapped(tmp_path).folder.name for _ in range(2)] == ["scene-2", "scene"]
    assert (folder / "late").exists() and len(snapshot(folder)) == len(before) + 1


@pytest.mark.parametrize("empty", [False, True])
def test_row_65_a_link_is_written_through(tmp_path, empty):
    link = mapped(tmp_path).folder
    shared = link.rename(tmp_path / "shared")
    if empty:
        shutil.rmtree(shared)
        shared.mkdir()
    link.symlink_to(shared)
    assert mapped(tmp_path, "publish.formats=[kml]").folder == link
    assert link.is_symlink()
    assert (shared / "flood.kml").exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "scene.tif", "shared"]
