from dataclasses import replace

import pytest
import segmentation_models_pytorch as smp
import torch
from segmentation_models_pytorch.base import SegmentationModel
from timm.models.vision_transformer import Block

from floodvit import InputError
from floodvit.config import load_config
from floodvit.model.checkpoint import read_checkpoint, shipped
from floodvit.model.network import SpectralPath, build_network, load_network
from floodvit.training.config import TrainConfig


def configured(*overrides):
    architecture = load_config(TrainConfig, "train", overrides).model
    return build_network(replace(read_checkpoint(shipped("sar")).card, architecture=architecture, tile=64)).eval()


@pytest.mark.parametrize(
    ("overrides", "vit"),
    [
        ([], (128, 2)),
        (["model=optical"], (128, 2)),
        (["model.stride=16"], (128, 2)),
        (["model=vit_small"], (384, 12)),
        (["model=vit_base"], (768, 12)),
        (["model=detail"], (192, 4)),
        (["model=unet"], None),
        *(([f"model.arch={arch}"], (128, 2)) for arch in ("unet", "unetplusplus", "fpn", "deeplabv3plus", "segformer")),
        (["model.arch=fpn", "model.encoder=mobilenet_v2"], None),
        (["model.arch=dpt", "model.encoder=tu-vit_tiny_patch16_224"], None),
    ],
)
def test_every_choice_is_an_smp_model_with_a_logit_per_pixel(overrides, vit):
    network = configured(*overrides)
    assert isinstance(network, SegmentationModel)
    assert network.predict(torch.zeros(1, 2, 64, 64)).shape == (1, 1, 64, 64)
    if vit:
        blocks = [module for module in network.encoder.modules() if isinstance(module, Block)]
        assert (blocks[0].attn.qkv.in_features, len(blocks)) == vit


def test_smp_builds_its_own_models_on_the_encoder_by_name():
    model = smp.Unet("floodvit", encoder_weights=None, in_channels=5, encoder_depth=4, decoder_channels=(8, 8, 8, 8))
    features = model.encoder(torch.zeros(1, 5, 64, 64))
    assert [tuple(map.shape[1:3]) for map in features] == [(5, 64), (16, 32), (32, 16), (64, 8), (64, 4)]
    assert model.predict(torch.zeros(1, 5, 64, 64)).shape == (1, 1, 64, 64)


def test_the_spectral_path_judges_each_pixel_alone_and_all_alike():
    path, image = SpectralPath(6, 16, 2), torch.randn(1, 6, 8, 12)
    expected = torch.einsum("oc,bchw->bohw", path.weight, path.hidden(image))
    torch.testing.assert_close(torch.nn.functional.pixel_shuffle(path(image), 4), expected)


@pytest.mark.parametrize("override", ["model.arch=vnet", "model.encoder=resnet18", "model.encoder=nothing"])
def test_an_unknown_network_is_refused(override):
    with pytest.raises(InputError, match="cannot be built"):
        configured(override)


def test_the_shipped_network_attends_across_the_whole_tile():
    network = load_network(read_checkpoint(shipped("sar")))
    image = torch.zeros(1, 2, 512, 512, requires_grad=True)
    network(image)[0, 0, 0, 0].backward()
    assert image.grad[..., -16:, -16:].abs().sum() > 0


def test_it_takes_other_sizes_than_it_was_trained_on():
    assert configured().predict(torch.zeros(1, 2, 96, 128)).shape == (1, 1, 96, 128)
