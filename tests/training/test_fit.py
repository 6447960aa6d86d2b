import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml

from floodvit import map_scene
from floodvit.cli import main
from floodvit.config import load_config
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.training.config import TrainConfig
from floodvit.training.dataset import TileDataset
from floodvit.training.fit import folder_shares
from floodvit.training.layouts import find_chips
from floodvit.training.task import SegmentationTask
from tests.scenes import DATA, OPTICAL, band, counts, iou, opened, optical, square, write, write_radar

FINE_TUNE = ["--finetune", "shipped"]
TINY = [
    "fit.pretrained=false",
    "model=default",
    "model.blocks=1",
    "model.width=8",
    "inputs.sar.tile=64",
    "fit.batch_size=4",
    "fit.accelerator=cpu",
]


def train(chips, folder, *more):
    return main(["train", str(chips), "-o", str(folder), *more])


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(chips, tmp_path, monkeypatch, capsys):
    settings = [*TINY, "fit.epochs=3", "fit.steps_per_epoch=25", "fit.learning_rate=0.01"]
    assert train(chips, tmp_path / "whole", *settings) == 0
    step = SegmentationTask.training_step

    def power_cut(task, batch):
        if task.global_step == 60:
            raise OSError("power cut")
        return step(task, batch)

    with monkeypatch.context() as patch:
        patch.setattr(SegmentationTask, "training_step", power_cut)
        assert train(chips, tmp_path / "broken", *settings) == 1
    assert train(chips, tmp_path / "broken", *settings, "fit.seed=1") == 2
    assert capsys.readouterr().err.endswith("resume with fit.seed=0.\n")
    assert train(chips, tmp_path / "broken", *settings) == 0
    assert capsys.readouterr().out.startswith("epoch 3")

    whole, resumed = (read_checkpoint(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    np.testing.assert_equal(resumed.weights, whole.weights)
    assert [row["epoch"] for row in json.loads((tmp_path / "broken/history.json").read_text())] == [1, 2, 3]
    assert {path.name for path in (tmp_path / "whole").glob("*.png")} == {"curves.png", "examples.png"}
    assert str(tmp_path) not in repr(whole.card)
    assert iou(band(map_scene(write_radar(tmp_path / "a.tif"), tmp_path, checkpoint=whole.path)) == 3, square()) > 0.85

    assert main(["evaluate", str(chips), "--checkpoint", str(whole.path), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["chips"], report["warnings"]) == (1, ["4 chips that the model was trained on were left out."])
    assert report["water_iou"] == pytest.approx(whole.card.provenance["last_epoch"]["water_iou"], abs=0.01)


def test_fine_tuning_starts_from_the_shipped_weights(chips, tmp_path):
    assert (
        train(
            chips,
            tmp_path / "run",
            "--finetune",
            "shipped",
            "fit.epochs=1",
            "fit.steps_per_epoch=2",
            "fit.batch_size=2",
        )
        == 0
    )
    parent, child = read_checkpoint(shipped("sar")), read_checkpoint(tmp_path / "run/model.safetensors")
    name = "segmentation_head.0.weight"
    assert 0 < np.abs(child.weights[name] - parent.weights[name]).max() < 0.01
    assert child.card.provenance["finetuned_from"]["sha256"] == parent.sha256
    assert set(child.card.trained_on) > set(parent.card.trained_on)


@pytest.mark.parametrize("sensor", ["sar", "optical"])
def test_a_new_model_is_the_shipped_network_unless_another_is_chosen(chips, sensor, capsys):
    def shown(*words):
        with pytest.raises(SystemExit):
            main(["train", str(chips), "--show-config", *words])
        return yaml.safe_load(capsys.readouterr().out)

    if sensor == "optical":
        write(chips / "images/c0.tif", counts(optical()), OPTICAL)
    assert shown()["model"] == vars(read_checkpoint(shipped(sensor)).card.architecture)
    assert shown("model=default")["model"].items() >= {"arch": "floodvit", "stride": 32}.items()
    lengths = [shown(*words)["fit"]["epochs"] for words in ([], FINE_TUNE, [*FINE_TUNE, "fit.epochs=9"])]
    assert lengths == [45, 1, 9]


def test_false_water_marked_dry_is_enough_to_fine_tune_on(chips, tmp_path, capsys, monkeypatch):
    write(chips / "labels/c0.tif", square((96, 96), 70, 70, 9).astype("int16") - 1, crs=None, transform=None)
    (chips / "train.txt").write_text("c0")
    brief = [*FINE_TUNE, "fit.steps_per_epoch=2", "fit.batch_size=1"]
    assert train(chips, tmp_path / "run", *brief, "fit.anchor=0") == 2
    assert "no pixel is labelled water" in capsys.readouterr().err
    assert train(chips, tmp_path / "run", *brief) == 0
    assert capsys.readouterr().out.startswith("Chips: 1 to train on, none to validate on")
    assert (tmp_path / "run/examples.png").exists()
    assert not any("parent" in name for name in torch.load(tmp_path / "run/resume.ckpt")["state_dict"])

    record = json.loads((tmp_path / "run/run.json").read_text())
    moved = [str(shutil.copy(shipped("sar"), tmp_path)) if word == "shipped" else word for word in brief]
    assert train(chips, tmp_path / "run", *moved) == 0

    record["format_version"] = 2
    del record["settings"]["fit"]["anchor"], record["parent_sha256"]
    record["settings"]["model"]["stride"] = 16
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    assert train(chips, tmp_path / "run", *brief) == 2
    assert "give --finetune the file whose SHA-256 starts e0be3738eefe" in capsys.readouterr().err
    monkeypatch.setattr("floodvit.training.record._SHIPPED_V2", {"sar": read_checkpoint(shipped("sar")).sha256})
    assert train(chips, tmp_path / "run", *moved) == 2
    assert capsys.readouterr().err.endswith("resume with fit.anchor=0.0.\n")


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        (np.full((96, 96), -1, "int16"), "no pixel that the images show is labelled"),
        (np.zeros((96, 96), "int16"), "no pixel is labelled water"),
        (np.ones((96, 96), "int16"), "no pixel is labelled dry"),
        (np.uint8([0, 0, 255])[:, None, None] * square((96, 96)), "colour picture"),
    ],
)
def test_labels_that_would_teach_one_answer_or_none_are_refused(chips, tmp_path, capsys, label, cause):
    write(chips / "labels/c0.tif", label, crs=None, transform=None)
    (chips / "train.txt").write_text("c0")
    assert train(chips, tmp_path / "run", *FINE_TUNE) == 2
    assert cause in capsys.readouterr().err


def test_chips_past_the_memory_limit_are_refused_before_a_label_is_read(chips, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("floodvit.training.fit._MAX_BYTES", 4 * 8 * 96 * 96 - 1)
    (chips / "labels/c0.tif").write_text("unreadable")
    assert train(chips, tmp_path / "run", *TINY) == 2
    assert "past the limit" in capsys.readouterr().err


def test_a_few_marks_are_not_lost_beside_a_large_data_set(tmp_path):
    scene, card = opened(write_radar(tmp_path / "a.tif")), read_checkpoint(shipped("sar")).card
    marks = np.where(square(side=5), 0, 255).astype("uint8")
    chips, sets = [(scene, marks), *[(scene, square().astype("uint8"))] * 9], ["own", *["large"] * 9]

    def own_tiles(*overrides):
        config = load_config(TrainConfig, "train", overrides, {"data.folders": ["own", "large"]})
        tiles = TileDataset(chips, card, 0, sets, folder_shares(config))
        return sum((tiles[index].label == 255).any() for index in range(60))

    assert 20 < own_tiles("fit.finetune=shipped") < 40
    assert own_tiles() == 0
    assert own_tiles("data.shares=[9,1]") > 48


def test_without_a_training_list_the_other_chips_train_but_an_empty_list_is_refused(chips, tmp_path, capsys):
    (chips / "valid.txt").write_text("c1")
    data = load_config(TrainConfig, "train", values={"data.folders": [str(chips)]}).data
    assert [chip.split for chip in find_chips(data)] == ["train", "valid", "train", "train", "train"]
    (chips / "valid.txt").unlink()
    (chips / "train.txt").touch()
    assert train(chips, tmp_path / "run", *TINY) == 2
    assert "no training chip" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "arch"), [("detail", "floodvit-v1"), ("hybrid", "floodvit-v2")])
def test_a_released_checkpoint_is_fine_tuned(chips, tmp_path, name, arch):
    parent = read_checkpoint(DATA / f"{name}_v2.safetensors")
    assert train(chips, tmp_path / "tuned", "--finetune", str(parent.path), "fit.steps_per_epoch=2") == 0
    child = read_checkpoint(tmp_path / "tuned/model.safetensors")
    assert (child.card.architecture.arch, child.card.tile) == (arch, 64)
    assert 0 < max(np.abs(child.weights[key] - parent.weights[key]).max() for key in parent.weights) < 0.01


def test_a_released_run_says_how_to_resume_and_then_does(chips, tmp_path, capsys):
    old = shutil.copytree(DATA / "run_v2", tmp_path / "old")
    record = json.loads((old / "run.json").read_text())
    data = load_config(TrainConfig, "train", values={"data.folders": [str(chips)]}).data
    record["chips"] = [chip.fingerprint() for chip in find_chips(data)[:4]]
    (old / "run.json").write_text(json.dumps(record))
    assert train(chips, old) == 2
    assert train(chips, old, *capsys.readouterr().err.split("resume with ")[1].rstrip(".\n").split()) == 0
    assert capsys.readouterr().out.startswith("epoch 2")

    (old / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    assert train(chips, old) == 2
    assert "did not write that run" in capsys.readouterr().err


def test_the_validation_chips_can_be_trained_on_and_are_then_never_scored(chips, tmp_path, capsys):
    assert (
        train(chips, tmp_path / "run", *TINY, "fit.epochs=1", "fit.steps_per_epoch=1", "fit.train_on_valid=true") == 0
    )
    assert capsys.readouterr().out.startswith("Chips: 5 to train on, none to validate on")
    assert main(["evaluate", str(chips), "--checkpoint", str(tmp_path / "run/model.safetensors")]) == 2
    tune = ["--finetune", str(tmp_path / "run/model.safetensors"), "fit.steps_per_epoch=1"]
    assert train(chips, tmp_path / "tuned", *tune) == 0
    assert capsys.readouterr().out.startswith("Chips: 4 to train on, none to validate on")


@pytest.mark.parametrize(
    "settings",
    [
        ["model.arch=dpt", "model.encoder=tu-test_vit3", "fit.batch_size=2"],
        ["model.arch=deeplabv3plus", "fit.batch_size=2"],
        ["inputs.optical.channels=[{band:green,low:0,high:1},{band:nir,low:0,high:1},{band:swir16,low:0,high:1}]"],
    ],
    ids=["one size of tile", "batch norm", "no red"],
)
def test_other_networks_and_channels_train_on_optical_chips(tmp_path, settings):
    write(tmp_path / "own/images/a.tif", counts(optical()), OPTICAL)
    write(tmp_path / "own/labels/a.tif", square().astype("uint8"))
    brief = ["fit.pretrained=false", "inputs.optical.tile=64", "fit.epochs=1", "fit.steps_per_epoch=6"]
    assert train(tmp_path / "own", tmp_path / "run", *brief, *settings) == 0


@pytest.mark.parametrize("setting", ["data.shares=[1,2]", "data.shares=[0]", "data.correct_labels=[chisp]"])
def test_settings_that_fit_no_folder_are_refused(chips, tmp_path, capsys, setting):
    assert train(chips, tmp_path / "run", *TINY, setting) == 2
    assert setting.split("=")[0] in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_processes_train_one_model(chips, tmp_path):
    command = [sys.executable, "-m", "floodvit.train", chips, "-o", tmp_path / "run", *TINY]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    settings = ["fit.devices=2", "fit.epochs=2", "fit.steps_per_epoch=3"]
    done = subprocess.run([*command, *settings], env=environment, text=True, timeout=300, capture_output=True)
    output = done.stdout
    assert done.returncode == 0 and "leaked" not in done.stderr, done.stderr
    assert (output.count("epoch 2"), output.count("Model:")) == (1, 1)
    assert torch.load(tmp_path / "run/resume.ckpt")["global_step"] == 6
    assert read_checkpoint(tmp_path / "run/model.safetensors").card.provenance["fit"]["devices"] == 2


def test_training_in_float32_does_nothing_in_bfloat16_which_many_processors_only_emulate(chips, tmp_path, monkeypatch):
    types, multiply = set(), torch.addmm
    monkeypatch.setattr(torch, "addmm", lambda *a, **more: types.add(a[0].dtype) or multiply(*a, **more))
    assert train(chips, tmp_path, *TINY, "fit.epochs=1", "fit.steps_per_epoch=1", "fit.precision=32-true") == 0
    assert types == {torch.float32}
