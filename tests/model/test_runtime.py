"""One contract for every runtime: the probabilities of torch in float32."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from floodvit import map_scene
from floodvit.errors import DeviceError
from floodvit.model import runtime as runtimes
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.encoding import encode
from floodvit.model.network import load_network
from floodvit.model.runtime import open_runtime
from floodvit.model.torch_runtime import TorchRuntime, device_errors
from floodvit.simulation import simulate
from tests.scenes import band, iou, write, write_radar

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("auto", 3e-3)])
@pytest.mark.parametrize(
    ("runtime", "device"), [("openvino", "cpu"), ("torch", "cpu"), pytest.param("torch", "cuda", marks=NEEDS_GPU)]
)
def test_it_agrees_with_the_network_tile_by_tile(runtime, device, precision, tolerance):
    checkpoint = read_checkpoint(shipped("sar"))
    image = encode(simulate()[0], ["copol", "crosspol"], checkpoint.card.channels)
    tiles = [image[:, 300:812, left : left + 512] for left in range(0, 512, 110)]
    expected = load_network(checkpoint).predict(torch.from_numpy(np.stack(tiles))).sigmoid().numpy()
    run = open_runtime(checkpoint, runtime, device, precision)
    assert run.name.startswith(f"{runtime} {device}")
    assert np.abs(np.stack(run(iter(tiles))) - expected).mean() < tolerance
    assert run([]) == []


def test_a_small_job_goes_to_openvino_and_a_vast_one_to_cuda_if_there_is_any():
    checkpoint = read_checkpoint(shipped("optical"))
    run = open_runtime(checkpoint)
    assert run.name.startswith("openvino cpu")
    if torch.cuda.is_available():
        run.expect(10**7)
        run([])
        assert run.name.startswith("torch cuda")


class Timed:
    """A runtime that takes so many seconds a tile, by a clock of its own."""

    warnings, now = (), 0.0

    def __init__(self, name, seconds):
        self.name, self.seconds = name, seconds

    def __call__(self, tiles):
        tiles = list(tiles)
        Timed.now += len(tiles) * self.seconds
        return [np.zeros((1, *tile.shape[1:]), "float32") for tile in tiles]


@pytest.mark.parametrize(
    ("cpu_s", "gpu_s", "expected", "starts"),
    [
        (0.005, 0.001, ["cpu", "cpu", "cpu"], 0),
        (3, 0.001, ["gpu", "gpu", "gpu"], 1),
        (1, 0.001, ["cpu", "cpu", "gpu"], 1),
        (3, 4, ["cpu", "cpu", "cpu"], 1),
    ],
    ids=["not worth starting", "a heavy network", "scene after scene", "a weak GPU"],
)
def test_auto_takes_the_gpu_only_where_it_is_faster(monkeypatch, tmp_path, cpu_s, gpu_s, expected, starts):
    opened = []

    def pretend(checkpoint, runtime, reduced, device):
        opened.append(device)
        return Timed("cpu", cpu_s) if device == "cpu" else Timed("gpu", gpu_s)

    monkeypatch.setattr(runtimes, "_nvidia_driver", lambda: True)
    monkeypatch.setattr(runtimes, "_gpu_count", lambda: opened.append("torch") or 1)
    monkeypatch.setattr(runtimes, "_open", pretend)
    monkeypatch.setattr(runtimes, "time", SimpleNamespace(perf_counter=lambda: Timed.now, monotonic=lambda: Timed.now))
    # A copy, so that no other test is given the runtime that is kept for it.
    weights = shutil.copy(shipped("sar"), tmp_path)
    scene = write(tmp_path / "a.tif", simulate()[0][:, :900, :900], ("VV", "VH"))
    names = [map_scene(scene, tmp_path, checkpoint=weights).summary["model"]["runtime"] for _ in expected]
    assert (names, opened.count("torch"), opened.count("cuda")) == (expected, starts, starts)


@NEEDS_GPU
def test_the_gpus_map_is_the_cpus(tmp_path):
    scene = write(tmp_path / "a.tif", np.tile(simulate()[0], (1, 1, 12)), ("VV", "VH"))
    cpu, gpu = (map_scene(scene, tmp_path / name, overrides=[f"segment.device={name}"]) for name in ("cpu", "cuda"))
    assert gpu.summary["model"]["runtime"] == "torch cuda:0 f16"
    assert iou(band(cpu) == 3, band(gpu) == 3) > 0.995
    assert np.abs(band(cpu, "probability").astype(int) - band(gpu, "probability")).max() <= 10


class Greedy(torch.nn.Module):
    """Gives back its input, but runs out of memory on more than a few tiles. On a GPU it really does."""

    def __init__(self, fits):
        super().__init__()
        self.weight, self.fits = torch.nn.Parameter(torch.ones(1)), fits

    def forward(self, image):
        if len(image) > self.fits:
            if image.is_cuda:
                torch.empty(2**50, device=image.device)
            raise torch.OutOfMemoryError
        return image


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_a_batch_that_does_not_fit_is_halved(device):
    tiles = np.random.default_rng(0).normal(size=(41, 1, 8, 8)).astype("float32")
    run = TorchRuntime(Greedy(6).to(device), 8, reduced=False)
    np.testing.assert_allclose(run(tiles), 1 / (1 + np.exp(-tiles)), atol=1e-6)
    assert run.batch == 5
    run._network.fits = 99
    run(tiles)
    assert run.batch >= 41
    with pytest.raises(DeviceError, match="--device cpu"):
        TorchRuntime(Greedy(0).to(device), 8, reduced=False)(tiles)


@pytest.mark.parametrize("at_start", [True, False])
def test_rows_66_and_67_auto_falls_back_on_the_cpu_says_so_and_returns_to_the_gpu(monkeypatch, at_start):
    real, failing = runtimes._open, [True]

    class Gpu(torch.nn.Conv2d):
        def forward(self, image):
            if failing:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
            return image[:, :1]

    def pretend(checkpoint, runtime, reduced, device):
        if device == "cpu":
            return real(checkpoint, runtime, reduced, device)
        with device_errors(device):
            if at_start:
                Gpu(1, 1, 1)(torch.zeros(1, 1))
        gpu = TorchRuntime(Gpu(1, 1, 1), 512, reduced=False)
        members = {"name": "gpu", "warnings": (), "__call__": lambda _, tiles: device_errors(device)(gpu)(tiles)}
        return type("Pretended", (), members)()

    monkeypatch.setattr(runtimes, "_nvidia_driver", lambda: True)
    monkeypatch.setattr(runtimes, "_gpu_count", lambda: 1)
    monkeypatch.setattr(runtimes, "_open", pretend)
    monkeypatch.setattr(runtimes.FasterDevice, "_trial", lambda _, runtime: 0.1 if runtime.name == "gpu" else 1)
    checkpoint, tiles = read_checkpoint(shipped("sar")), np.zeros((3, 2, 512, 512), "float32")
    run = open_runtime(checkpoint)
    run.expect(10**7)
    np.testing.assert_array_equal(run(iter(tiles)), open_runtime(checkpoint, device="cpu")(tiles))
    assert run.name.startswith("openvino cpu")
    assert re.fullmatch(
        r"The CPU was used: cuda cannot run the network \(.*no kernel image.*device\)\.", run.warnings[0]
    )
    with pytest.raises(DeviceError, match="--device cpu"):
        open_runtime(checkpoint, device="cuda")(tiles)
    failing.clear()
    run._resting_until = 0
    assert (len(run(tiles)), run.name, run.warnings) == (3, "gpu", ())


def test_row_66_a_processor_that_claims_bfloat16_and_lacks_it_still_maps(tmp_path):
    command = [
        sys.executable,
        "-m",
        "floodvit",
        "predict",
        write_radar(tmp_path / "a.tif"),
        "-o",
        tmp_path,
        "--device=cpu",
    ]
    subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True)
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert summary["area_ha"]["water"] == pytest.approx(100, rel=0.05)
    assert summary["model"]["runtime"] == "openvino cpu f32"
