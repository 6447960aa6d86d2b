import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from floodvit import InputError, map_scene
from floodvit.model.card import Architecture
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.network import build_network
from floodvit.model.runtime import open_runtime
from floodvit.model.saving import save_checkpoint
from tests.scenes import DATA, band, square, write_radar

RELOAD = """
import pathlib, numpy, torch
from floodvit.model.checkpoint import read_checkpoint
from floodvit.model.network import load_network
network = load_network(read_checkpoint(pathlib.Path("model.safetensors")))
numpy.save("logits.npy", network.predict(torch.from_numpy(numpy.load("image.npy"))).numpy())
"""


@pytest.mark.parametrize(
    "architecture",
    [
        Architecture("floodvit", "floodvit", 1, 8, 32, spectral=4, tile_factor=2),
        Architecture("floodvit", "vit_tiny_patch16_224", 1, 8, 32),
        Architecture("unet", "resnet18", None, 16, 32),
    ],
)
def test_a_new_process_gets_the_same_logits(tmp_path, architecture):
    torch.manual_seed(0)
    card = replace(read_checkpoint(shipped("optical")).card, architecture=architecture, tile=64)
    network, image = build_network(card), torch.randn(2, 6, 64, 64)
    network(image).square().mean().backward()
    torch.optim.SGD(network.parameters(), 0.1).step()
    logits = network.predict(image)
    save_checkpoint(network, card, tmp_path / "model.safetensors")
    np.save(tmp_path / "image.npy", image.numpy())

    subprocess.run([sys.executable, "-c", RELOAD], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), logits, atol=1e-5)
    checkpoint = read_checkpoint(tmp_path / "model.safetensors")
    assert checkpoint.card == card
    assert len(checkpoint.graph) < 200_000, "the graph must not hold a second copy of the weights"
    assert b"site-packages" not in checkpoint.graph
    fast = open_runtime(checkpoint, "openvino", precision="float32")
    np.testing.assert_allclose(fast(image.numpy()), logits.sigmoid(), atol=1e-4)


@pytest.mark.parametrize("modality", ["sar", "optical"])
def test_shipped_weights_say_what_they_are(modality):
    card = read_checkpoint(shipped(modality)).card
    assert (card.modality, card.pixel_m) == (modality, 10)
    assert sum(card.provenance["training_chips"].values()) == len(card.trained_on)


@pytest.mark.parametrize("runtime", ["openvino", "torch"])
@pytest.mark.parametrize(("name", "pixels"), [("detail", (795, 795)), ("hybrid", (990, 897))])
def test_a_released_checkpoint_maps_as_it_did(tmp_path, runtime, name, pixels):
    """The counts are those of floodvit 0.3.0."""
    water = square((64, 64), 10, 20, 30)
    scene, checkpoint = write_radar(tmp_path / "a.tif", water), DATA / f"{name}_v2.safetensors"
    overrides = [f"segment.runtime={runtime}", "segment.precision=float32"]
    found = band(map_scene(scene, tmp_path, checkpoint=checkpoint, overrides=overrides)) == 3
    assert (found.sum(), (found & water).sum()) == pytest.approx(pixels, abs=2)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "a.safetensors"
    with pytest.raises(InputError, match="no such checkpoint"):
        read_checkpoint(path)
    path.write_bytes(shipped("sar").read_bytes()[:-100])
    with pytest.raises(InputError, match="not a whole floodvit checkpoint"):
        read_checkpoint(path)
    save_file({"a": np.zeros(1)}, path, {"floodvit": '{"format_version": 99}'})
    with pytest.raises(InputError, match="newer floodvit"):
        read_checkpoint(path)
    save_file({"a": np.zeros(1)}, path, {"floodvit": '{"format_version": 1}'})
    with pytest.raises(InputError, match="older than any release"):
        read_checkpoint(path)


def test_the_other_sensors_checkpoint_is_refused(tmp_path):
    with pytest.raises(InputError, match="optical model"):
        map_scene(write_radar(tmp_path / "a.tif"), tmp_path, checkpoint=shipped("optical"))
