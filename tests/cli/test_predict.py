import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from floodvit.cli import main
from tests.layers import write_halves, write_river
from tests.scenes import OPTICAL, counts, optical, radar, square, write, write_radar

WATCHED_RUN = """
import runpy, sys
attempts = []
watched = ("socket.", "urllib.", "subprocess.", "os.fork")
sys.addaudithook(lambda event, _: event.startswith(watched) and attempts.append(event))
try:
    runpy.run_module("floodvit.predict", run_name="__main__")
finally:
    print("attempts:", attempts, "loaded:", sorted({"torch", "openvino_telemetry", "pandas"} & sys.modules.keys()))
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_works_with_empty_caches_and_attempts_no_connection(tmp_path):
    write_radar(tmp_path / "sar.tif")
    write(tmp_path / "optical.tif", counts(optical()), OPTICAL)
    (tmp_path / "home").mkdir()
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    command = [sys.executable, "-c", WATCHED_RUN, "sar.tif", "optical.tif", "--device", "cpu"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.endswith("Files: outputs/optical\nattempts: [] loaded: []\n")
    assert "sar.tif: mapping 100%" in run.stdout
    assert run.stdout.count("ha of water") == 2
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize("name", ["a [1], b=2 (बाढ़)", "x=1", "${HOME}", "a!b?c#d %20 {e}", 'it\'s "here"'])
def test_awkward_names_come_out_intact(tmp_path, capsys, name):
    write_radar(tmp_path / "plain.tif").rename(f"{name}.tif")
    assert main(["predict", f"{name}.tif", "segment.method=threshold", "-o", f"out {name}", "tiling.overlap=8"]) == 0
    assert json.loads((tmp_path / f"out {name}" / name / "summary.json").read_text(encoding="utf-8"))["scene"] == name
    assert f"{name} (radar): 100.1 ha of water" in capsys.readouterr().out


def truncated(path, **profile):
    write(
        path,
        radar(square((600, 600))) + np.random.default_rng(0).random((600, 600), "float32"),
        ("VV", "VH"),
        **profile,
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])


def with_rpcs(path):
    terms = dict.fromkeys(("line_num_coeff", "line_den_coeff", "samp_num_coeff", "samp_den_coeff"), [1.0] * 20)
    norms = {f"{axis}_{kind}": 1.0 for axis in ("height", "lat", "long", "line", "samp") for kind in ("off", "scale")}
    write_radar(path, crs=None, transform=None, rpcs=RPC(**terms, **norms))


POINTS = [GroundControlPoint(row, col, 93 + col / 1e4, 26 - row / 1e4) for row in (0, 255) for col in (0, 255)]
BAD = {
    "no such file": lambda path: None,
    "not a readable": lambda path: path.write_text("<html>Sign in</html>"),
    "not a readable GeoTIFF": lambda path: path.touch(),
    "truncated": truncated,
    "truncated or damaged": lambda path: truncated(path, compress="deflate", tiled=True),
    "no CRS": lambda path: write_radar(path, crs=None),
    "no geotransform": lambda path: write_radar(path, transform=None),
    "Terrain-correct": lambda path: write_radar(path, crs="EPSG:4326", transform=None, gcps=POINTS),
    "gdalwarp -rpc": with_rpcs,
    "no place on Earth": lambda path: write_radar(path, crs="EPSG:4326"),
    "lacks nir": lambda path: write(path, counts(optical())[:3], OPTICAL[:3]),
    "--bands": lambda path: write(path, counts(optical())[:4]),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capfd, cause):
    BAD[cause](tmp_path / "bad.tif")
    assert main(["predict", "bad.tif"]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "bad.tif" in line
    assert cause in line
    assert not list(tmp_path.glob("outputs/*"))


def test_a_refused_scene_does_not_stop_the_next(tmp_path):
    write_radar(tmp_path / "good.tif")
    assert main(["predict", "missing.tif", "good.tif"]) == 2
    assert (tmp_path / "outputs/good/flood.geojson").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["a.tif", "--frobnicate"],
        ["a.tif", "segment.treshold=1"],
        ["a.tif", "--checkpoint", "a.tif"],
        ["a.tif", "--device", "cuda:99"],
        ["a.tif", "--formats", "shp"],
        ["a.tif", "--timezone", "Asia"],
        ["a.tif", "--districts", ""],
    ],
)
def test_bad_usage_gets_one_line(tmp_path, capsys, arguments):
    write_radar(tmp_path / "a.tif")
    assert main(["predict", *arguments]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_terminated_run_leaves_nothing(tmp_path):
    write_radar(tmp_path / "a.tif", square((6000, 1000)), compress="deflate")
    with subprocess.Popen(
        [sys.executable, "-m", "floodvit.predict", "a.tif", "tiling.overlap=192"], stdout=subprocess.PIPE
    ) as run:
        assert b"mapping" in run.stdout.readline()
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 1
    assert not list(tmp_path.glob("outputs/*"))


def test_the_demo_says_that_it_is_simulated(tmp_path, capsys):
    assert main(["demo"]) == main(["demo"]) == 0
    assert "is simulated" in capsys.readouterr().out
    (summary,) = tmp_path.glob("outputs/*/summary.json")
    assert json.loads(summary.read_text())["sensor"] == "simulated radar"
    found = json.loads(summary.read_text())
    assert all(found["area_ha"][name] > 100 for name in ("flood", "seasonal_water", "normal_water"))
    assert all(found["impact"][measure]["flood"] > 0 for measure in ("people", "road_km", "places"))
    assert {"report.html", "quicklook.png", "districts.csv", "places.csv", "routes.gpx"} <= set(found["files"])
    assert found["terrain"]["excluded_ha"]["steep"] > 10
    assert (found["rescue"]["places"]["possibly_cut_off"], found["rescue"]["places"]["routes"]) == (1, 3)
    assert len(list(tmp_path.glob("outputs/*_at_*.png"))) == 1


def test_layers_are_options_that_may_be_repeated(tmp_path, capsys):
    write_radar(tmp_path / "a.tif")
    write_halves(tmp_path / "a, b=[c].geojson")
    write_halves(tmp_path / "wards.gpkg", local=["पश्चिम", "पूर्व"])
    write_river(tmp_path / "river.tif")
    layers = ["--districts", "a, b=[c].geojson", "--districts", "wards.gpkg:local", "--reference-water", "river.tif"]
    assert main(["predict", "a.tif", *layers, "--formats", "kml", "segment.method=threshold"]) == 0
    assert "90.1 ha of flood, 10.0 ha of normal water in" in capsys.readouterr().out
    rows = (tmp_path / "outputs/a/districts.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert sorted(row.split(",")[0] for row in rows) == ["East", "West", "पश्चिम", "पूर्व"]
    assert (tmp_path / "outputs/a/flood.kml").exists()


def test_a_star_that_the_shell_left_is_expanded(tmp_path, capsys):
    for name in ("S1_a", "S1_b", "other"):
        write_radar(tmp_path / f"night [1]/{name}.tif")
    assert main(["predict", "night [1]/S1_*.tif"]) == 0
    assert sorted(folder.name for folder in (tmp_path / "outputs").iterdir()) == ["S1_a", "S1_b"]
    assert main(["predict", "S2_*.tif"]) == 2
    assert "S2_*.tif: no such file" in capsys.readouterr().err


def test_it_says_when_the_folder_that_was_named_holds_another_map(tmp_path, capsys):
    for name in ("monday", "tuesday"):
        assert "That is not" not in capsys.readouterr().out
        assert main(["predict", str(write_radar(tmp_path / f"{name}.tif")), "--mosaic", "tonight"]) == 0
    assert "Files: outputs/tonight-2\nThat is not outputs/tonight, which holds another map" in capsys.readouterr().out
