from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir

from floodvit import InputError
from floodvit.config import load_config
from floodvit.settings import PredictConfig


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("segment.treshold=0.4", "treshold"),
        ("+segment.treshold=0.4", "treshold"),
        ("segment.threshold=high", "segment.threshold"),
        ("segment.threshold=50", "segment.threshold"),
        ("segment.device=tpu", "segment.device"),
        ("ingest.units=volts", "ingest.units"),
        ("ingest.acquired=yesterday", "ingest.acquired"),
        ("ingest.bbox=[1,2,3]", "ingest.bbox"),
        ("ingest.max_pixel_m=inf", "max_pixel_m"),
        ("ingest=null", "ingest"),
        ("ingest.bands=[[a],b]", "ingest.bands"),
        ("tiling=none", "tiling"),
        ("~segment.threshold", "threshold"),
        ("output_dir=a,b(", "output_dir"),
    ],
)
def test_a_bad_setting_is_refused_by_name(override, named):
    with pytest.raises(InputError, match=named):
        load_config(PredictConfig, "predict", [override])


@pytest.mark.parametrize("path", ["a, b=[c] बाढ़", "${oc.env:HOME}", r"C:\maps\${x}", "???", "null", "123"])
def test_paths_are_taken_literally(path):
    assert load_config(PredictConfig, "predict", values={"output_dir": path}).output_dir == path


def test_a_caller_that_uses_hydra_itself_is_undisturbed(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert load_config(PredictConfig, "predict", ["tiling.overlap=8"]).tiling.overlap == 8
        assert compose("theirs").answer == 42


def from_file(folder, text, encoding="utf-8"):
    (folder / "own.yaml").write_text(text, encoding, newline="\r\n")
    return load_config(PredictConfig, "predict", file=str(folder / "own.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_windows_saves_it_and_as_people_write_it(tmp_path, encoding):
    text = "output_dir: ~/maps\ningest:\n  # bbox: []\nimpact:\n  districts: C:\\new\\ধুবুৰী.shp\n  roads: ['a\\${b}']\n"
    config = from_file(tmp_path, text, encoding)
    assert (Path(config.output_dir), config.ingest.bbox) == (Path.home() / "maps", None)
    assert (config.impact.districts, config.impact.roads) == (["C:\\new\\ধুবুৰী.shp"], ["a${b}"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r'output_dir: "C:\new\temp"', "^output_dir: .* single quotes"),
        (r'output_dir: "C:\Users"', "line 1 .* single quotes"),
        ("impact:\n\troads: []", "line 2 .* no tabs"),
        ("impact: {}\nimpact: {}", "line 2 .*duplicate key impact"),
        ("output_dir: ${HOME}/maps", "oc.env:NAME"),
        ("output_dir: a${b", "oc.env:NAME"),
        ("output_dir: Bihár", "Save it as UTF-8"),
        ("impact: tgram://SECRET", "tgram://…"),
        ("", "no settings"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path, text, "cp1252")


def test_a_layer_that_is_set_twice_is_refused():
    with pytest.raises(InputError, match="set twice"):
        load_config(PredictConfig, "predict", ["terrain.dem=a.tif"], {"terrain.dem": "b.tif"})


def test_no_call_shares_its_settings_with_the_next(monkeypatch):
    load_config(PredictConfig, "predict").terrain.dem.append("a.tif")
    assert load_config(PredictConfig, "predict").terrain.dem == []
    for folder in ("a", "b"):
        monkeypatch.setenv("OUT", folder)
        assert load_config(PredictConfig, "predict", ["output_dir=${oc.env:OUT}"]).output_dir == folder
