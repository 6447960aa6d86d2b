import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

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
from floodvit.training.layouts import find_chips
from floodvit.training.task import SegmentationTask, segmentation_loss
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


def test_false_water_marked_dry_is_enough_to_fine_tune_on(chips, tmp_path, capsys):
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
    del record["settings"]["fit"]["anchor"]
    record["settings"]["model"]["stride"] = 32
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    assert train(chips, tmp_path / "run", *brief) == 2
    assert capsys.readouterr().err.endswith("resume with fit.anchor=0.0.\n")


def test_the_anchor_pulls_unlabelled_ground_alone_back_to_the_first_answer():
    network = torch.nn.Conv2d(1, 1, 1)
    task = SegmentationTask(network, None, None, SimpleNamespace(finetune="shipped", anchor=1))
    image, label = torch.ones(1, 1, 1, 3), torch.tensor([[[[0, 1, 255]]]])
    assert task._drift(image, network(image), label) == 0
    drier = (network(image) - 1).detach().requires_grad_()
    task._drift(image, drier, label).backward()
    assert drier.grad.sign().ravel().tolist() == [0, 0, -1]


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
    tiles = TileDataset([(scene, marks), *[(scene, square().astype("uint8"))] * 9], card, 0, ["own", *["large"] * 9])
    assert 20 < sum((tiles[index].label == 255).any() for index in range(60)) < 40


def test_without_a_training_list_the_other_chips_train_but_an_empty_list_is_refused(chips, tmp_path, capsys):
    (chips / "valid.txt").write_text("c1")
    data = load_config(TrainConfig, "train", values={"data.folders": [str(chips)]}).data
    assert [chip.split for chip in find_chips(data)] == ["train", "valid", "train", "train", "train"]
    (chips / "valid.txt").unlink()
    (chips / "train.txt").touch()
    assert train(chips, tmp_path / "run", *TINY) == 2
    assert "no training chip" in capsys.readouterr().err


def test_a_version_1_checkpoint_is_fine_tuned_and_its_run_says_how_to_resume(chips, tmp_path, capsys):
    brief = ["fit.epochs=1", "fit.steps_per_epoch=2", "fit.optimizer=adamw"]
    assert train(chips, tmp_path / "tuned", "--finetune", str(DATA / "checkpoint_v1.safetensors"), *brief) == 0
    assert read_checkpoint(tmp_path / "tuned/model.safetensors").card.architecture.arch == "floodvit-v1"

    old = tmp_path / "old"
    shutil.copytree(tmp_path / "tuned", old)
    record = json.loads((DATA / "run_v1.json").read_text())
    record["chips"] = json.loads((old / "run.json").read_text())["chips"]
    record["settings"]["fit"] |= {"epochs": 2, "steps_per_epoch": 2}
    (old / "run.json").write_text(json.dumps(record))
    assert train(chips, old, "fit.pretrained=false") == 2
    assert (
        train(
            chips, old, "fit.pretrained=false", *capsys.readouterr().err.split("resume with ")[1].rstrip(".\n").split()
        )
        == 0
    )
    assert capsys.readouterr().out.startswith("epoch 2")


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_processes_train_one_model(chips, tmp_path):
    command = [sys.executable, "-m", "floodvit.train", chips, "-o", tmp_path / "run", *TINY]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    settings = ["fit.devices=2", "fit.epochs=2", "fit.steps_per_epoch=3"]
    output = subprocess.check_output([*command, *settings], env=environment, text=True, timeout=300)
    assert (output.count("epoch 2"), output.count("Model:")) == (1, 1)
    assert torch.load(tmp_path / "run/resume.ckpt")["global_step"] == 6
    assert read_checkpoint(tmp_path / "run/model.safetensors").card.provenance["fit"]["devices"] == 2


def test_unknown_pixels_teach_nothing_and_hidden_ones_nothing_about_water():
    logits = torch.zeros(1, 2, 1, 4, requires_grad=True)
    segmentation_loss(logits, torch.tensor([[[[0, 1, 2, 255]]]], dtype=torch.uint8), 2).backward()
    assert logits.grad[0, :, 0].sign().tolist() == [[1, -1, 0, 0], [1, 1, -1, 0]]
