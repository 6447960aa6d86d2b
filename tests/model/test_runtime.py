"""One contract for every runtime: the probabilities of torch in float32."""

import numpy as np
import pytest
import torch

from floodvit import InputError, map_scene
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.encoding import encode
from floodvit.model.network import load_network
from floodvit.model.runtime import open_runtime
from floodvit.model.torch_runtime import TorchRuntime
from floodvit.simulation import simulate
from tests.scenes import band, iou, write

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


def test_the_choice_is_cuda_or_else_openvino():
    expected = "torch cuda" if torch.cuda.is_available() else "openvino cpu"
    assert open_runtime(read_checkpoint(shipped("optical"))).name.startswith(expected)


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
    with pytest.raises(InputError, match="--device cpu"):
        TorchRuntime(Greedy(0).to(device), 8, reduced=False)(tiles)
