"""One contract for every runtime: the probabilities of torch in float32."""

import numpy as np
import pytest
import torch

from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.encoding import encode
from floodvit.model.network import load_network
from floodvit.model.runtime import open_runtime
from floodvit.simulation import simulate

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("auto", 3e-3)])
@pytest.mark.parametrize(
    ("runtime", "device"), [("openvino", "cpu"), ("torch", "cpu"), pytest.param("torch", "cuda", marks=NEEDS_GPU)]
)
def test_it_agrees_with_the_network_tile_by_tile(runtime, device, precision, tolerance):
    checkpoint = read_checkpoint(shipped("sar"))
    image = encode(simulate()[0], ["copol", "crosspol"], checkpoint.card.channels)
    tiles = [image[:, 300:556, left : left + 256] for left in range(0, 768, 110)]
    expected = load_network(checkpoint).predict(torch.from_numpy(np.stack(tiles))).sigmoid().numpy()
    run = open_runtime(checkpoint, runtime, device, precision)
    assert run.name.startswith(f"{runtime} {device}")
    assert np.abs(np.stack(run(iter(tiles))) - expected).mean() < tolerance
    assert run([]) == []


def test_the_choice_is_cuda_or_else_openvino():
    expected = "torch cuda" if torch.cuda.is_available() else "openvino cpu"
    assert open_runtime(read_checkpoint(shipped("optical"))).name.startswith(expected)
