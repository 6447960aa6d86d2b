import numpy as np
import pytest

from floodvit.cli import main
from tests.scenes import OPTICAL, counts, optical, square, write, write_radar

CHIP = "India_1_S1Hand.tif"


@pytest.fixture
def bucket(server):
    chips = server.root / "v1.1/data/flood_events/HandLabeled"
    splits = server.root / "v1.1/splits/flood_handlabeled"
    splits.mkdir(parents=True)
    for number, split in enumerate(("train", "valid", "test", "bolivia"), 1):
        name, water = f"India_{number}", square((64, 64), number, 5, 30)
        write_radar(chips / f"S1Hand/{name}_S1Hand.tif", water)
        write(chips / f"S2Hand/{name}_S2Hand.tif", counts(optical(water)), OPTICAL)
        write(chips / f"LabelHand/{name}_LabelHand.tif", water.astype(np.int16))
        (splits / f"flood_{split}_data.csv").write_bytes(f"{name}_S1Hand.tif,{name}_LabelHand.tif\r\n".encode())
    return server


def download(bucket, folder):
    return main(["data", "--url", f"{bucket.url}/v1.1", "-o", str(folder)])


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in (folder / "v1.1").rglob("*") if path.is_file()}


@pytest.mark.parametrize("faults", [(), (503, 429), ("cut", "cut"), ("corrupt",)])
def test_the_copy_is_exact_despite_faults_and_is_made_once(bucket, tmp_path, faults):
    bucket.fail(CHIP, *faults)
    assert download(bucket, tmp_path / "copy") == 0
    assert content(tmp_path / "copy") == content(bucket.root)
    requests = bucket.requests()
    assert download(bucket, tmp_path / "copy") == 0
    assert bucket.requests() == requests


def test_a_second_run_resumes_inside_a_file(bucket, tmp_path, capsys):
    bucket.fail(CHIP, "cut", 500, 500, 500)
    assert download(bucket, tmp_path / "copy") == 1
    assert "again to resume" in capsys.readouterr().err
    assert not list(tmp_path.glob(f"copy/**/{CHIP}"))
    assert download(bucket, tmp_path / "copy") == 0
    (_, _, sent), (_, resumed_at, _) = (request for request in bucket.requests() if request[0] == CHIP)
    assert resumed_at == sent - 1
    assert content(tmp_path / "copy") == content(bucket.root)


def test_training_without_data_downloads_it(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("floodvit.cli.data.BUCKET", f"{bucket.url}/v1.1")
    monkeypatch.chdir(tmp_path)
    tiny = ["fit.pretrained=false", "model.blocks=1", "fit.epochs=1", "fit.steps_per_epoch=1", "fit.batch_size=2"]
    assert main(["train", "--sensor", "optical", *tiny]) == 0
    assert (tmp_path / "runs/optical/model.safetensors").exists()
    assert {path.name for path in tmp_path.glob("data/sen1floods11/**/HandLabeled/*")} == {"S2Hand", "LabelHand"}
