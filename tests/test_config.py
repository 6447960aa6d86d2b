import pytest
from hydra import compose, initialize_config_dir

from floodvit import InputError
from floodvit.config import load_config
from floodvit.pipeline import PredictConfig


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
