"""The network that both sensors use, and how any network is built from its card."""

import segmentation_models_pytorch as smp
import torch
from segmentation_models_pytorch.base import SegmentationModel
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrize import register_parametrization

from floodvit.errors import InputError
from floodvit.model.card import OWN_ENCODER, Card
from floodvit.model.checkpoint import Checkpoint
from floodvit.model.encoder import FloodEncoder, PublishedViT, add_coarser, coarse_conv_relu, conv_relu
from floodvit.model.released import DetailViT, HybridViT

#: The decoder's finest features are this many pixels apart, and each answers for every pixel of its cell.
#: A CPU runs a wide layer on few cells several times as fast as a narrow one on many.
_CELL = 4
_COLOUR_GAIN = 4


class Decoder(nn.Module):
    """Adds the tokens into ever finer features: they say what kind of place this is, and those where the bank lies.

    ``channels`` are the encoder's. The result is at stride 4.
    """

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        *_, at4, at8, at16, tokens = channels
        self.from_tokens, self.merge16 = nn.Conv2d(tokens, at16, 1), conv_relu(at16, at16, 1)
        self.from16, self.skip8, self.merge8 = (
            nn.Conv2d(at16, at4, 1),
            nn.Conv2d(at8, at4, 1),
            coarse_conv_relu(at4, at4),
        )
        self.merge4 = conv_relu(at4, at4, 3)

    def forward(self, features: list[Tensor]) -> Tensor:
        *_, at4, at8, at16, tokens = features
        at16 = self.merge16(add_coarser(at16, self.from_tokens(tokens)))
        at8 = self.merge8(add_coarser(self.skip8(at8), self.from16(at16)))
        return self.merge4(add_coarser(at4, at8))


class StretchColour(nn.Module):
    """Makes a first convolution's weights answer more to the differences between bands than to their common brightness.

    On a log scale those differences are the water and vegetation indices. They are small, and so slow to be learned.
    """

    def forward(self, weight: Tensor) -> Tensor:
        return weight + _COLOUR_GAIN * (weight - weight.mean(dim=1, keepdim=True))


class SpectralPath(nn.Module):
    """Judges each pixel by its own bands alone, which keeps channels and embankments one pixel wide."""

    def __init__(self, channels: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(conv_relu(channels, width, 1), conv_relu(width, width, 1))
        register_parametrization(self.hidden.get_submodule("0.0"), "weight", StretchColour())
        self.weight = nn.Parameter(torch.randn(outputs, width) / width**0.5)

    def forward(self, image: Tensor) -> Tensor:
        """Logits (batch, output x pixel of the cell, cell's row, cell's column), as ``pixel_shuffle`` takes them."""
        # A 1 x 1 convolution followed by pixel_unshuffle, written as one convolution because that is faster.
        one_pixel = torch.eye(_CELL**2, device=image.device).view(1, _CELL**2, 1, _CELL, _CELL)
        kernel = (self.weight[:, None, :, None, None] * one_pixel).flatten(0, 1)
        return functional.conv2d(self.hidden(image), kernel, stride=_CELL)


class FloodViT(SegmentationModel):
    """Encoded (batch, channel, row, column) bands in, logits (batch, output, row, column) out.

    The logits of the spectral path are added to the decoder's. Radar does without it: one pixel is mostly speckle.
    """

    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        spec, channels, outputs = card.architecture, len(card.channels), len(card.outputs)
        own = spec.encoder == OWN_ENCODER
        self.encoder = FloodEncoder(spec.width, (spec.blocks or 0) if own else 0, spec.stride)
        self.encoder.set_in_channels(channels)
        if not own:
            self.encoder.context = PublishedViT(self.encoder.out_channels[-2], card, pretrained)
        self.decoder = Decoder(self.encoder.out_channels)
        answers = nn.Conv2d(self.encoder.out_channels[2], outputs * _CELL**2, 3, padding=1)
        self.segmentation_head = nn.Sequential(answers, nn.PixelShuffle(_CELL))
        self.classification_head = None
        self.spectral = SpectralPath(channels, spec.spectral, outputs) if spec.spectral else None
        if spec.spectral:
            register_parametrization(self.encoder.get_submodule("stages.0.0"), "weight", StretchColour())

    def forward(self, image: Tensor) -> Tensor:
        answers, to_pixels = self.segmentation_head
        cells = answers(self.decoder(self.encoder(image)))
        return to_pixels(cells if self.spectral is None else cells + self.spectral(image))


_NETWORKS = {"floodvit": FloodViT, "floodvit-v1": DetailViT, "floodvit-v2": HybridViT}


def build_network(card: Card, pretrained: bool = False) -> SegmentationModel:
    """The network that ``card`` describes. Only ``pretrained`` downloads anything, and only for a published encoder."""
    spec = card.architecture
    try:
        if spec.arch in _NETWORKS:
            return _NETWORKS[spec.arch](card, pretrained)
        sized = {"img_size": card.tile} if spec.arch.lower() == "dpt" else {}
        weights = "imagenet" if pretrained and spec.encoder != OWN_ENCODER else None
        return smp.create_model(spec.arch, spec.encoder, weights, len(card.channels), len(card.outputs), **sized)
    except (KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise InputError(
            f"model {spec.arch} with encoder {spec.encoder}",
            f"cannot be built ({str(error)[:200]})",
            "Check model.arch and model.encoder; offline, use --finetune or fit.pretrained=false",
        ) from error


def load_network(checkpoint: Checkpoint) -> SegmentationModel:
    """The trained network, on the CPU and ready to predict."""
    network = build_network(checkpoint.card)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in checkpoint.weights.items()})
    return network.eval()
