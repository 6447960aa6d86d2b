"""The encoder: convolutions for texture and edges, then a Vision Transformer for context.

Importing this module registers it with segmentation-models-pytorch: ``smp.Unet("floodvit", encoder_weights=None)``.
"""

from typing import Any

import timm
import torch
from segmentation_models_pytorch.encoders import encoders
from segmentation_models_pytorch.encoders._base import EncoderMixin
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from floodvit.model.card import OWN_ENCODER, Card

#: For each attention head, the distance in pixels over which its weights fall by a factor of e.
_REACH_PX = (16, 24, 40, 64)


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    """A convolution whose output is exactly ``stride`` times smaller than its input, and centred on it."""
    # No batch norm: a few tiles' statistics swing with their share of water, which hides absolute brightness.
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2)
    nn.init.kaiming_normal_(layer.weight)
    return layer


def conv_relu(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.ReLU(inplace=True))


def coarse_conv_relu(inputs: int, outputs: int) -> nn.Sequential:
    """3 x 3, for cells of 8 pixels or more. Padded with zeros, it would read a tile's edge into the ground near it."""
    layers = conv_relu(inputs, outputs, 3)
    layers[0].padding_mode = "replicate"  # type: ignore[assignment]
    return layers


def add_coarser(fine: Tensor, coarse: Tensor) -> Tensor:
    return fine + functional.interpolate(coarse, fine.shape[-2:], mode="bilinear")


def published_vit(card: Card, side: int, pretrained: bool, **options: Any) -> VisionTransformer:
    """The first blocks of the timm ViT that ``card`` names, for images of ``side`` pixels."""
    name, channels = card.architecture.encoder, len(card.channels)
    vit = timm.create_model(name, pretrained, in_chans=channels, img_size=side, num_classes=0, **options)
    if not isinstance(vit, VisionTransformer):
        raise ValueError(f"{name} is not a plain Vision Transformer")
    vit.blocks = vit.blocks[: card.architecture.blocks]
    return vit


def fed_vit(card: Card, shrink: int, pretrained: bool) -> VisionTransformer:
    """A `published_vit` for `fed_tokens`, which gives it the image made ``shrink`` times smaller."""
    vit = published_vit(card, card.training_tile // shrink, pretrained, dynamic_img_size=True)
    if vit.patch_embed.patch_size != (16, 16):
        raise ValueError("its patches are not of 16 pixels")
    return vit


def fed_tokens(vit: VisionTransformer, image: Tensor, shrink: int, features: Tensor) -> Tensor:
    """The ViT's last tokens as a map, when ``features`` (batch, width, row, column) are added to its patches."""
    patches = vit.patch_embed(functional.avg_pool2d(image, shrink))
    tokens = vit._pos_embed(patches + features.permute(0, 2, 3, 1))
    # The class token only takes part in attention.
    tokens = vit.norm(vit.blocks(vit.norm_pre(tokens)))[:, vit.num_prefix_tokens :]
    return tokens.unflatten(1, patches.shape[1:3]).permute(0, 3, 1, 2)


class ContextViT(nn.Module):
    """A small Vision Transformer, with a token for each patch of ``stride`` pixels.

    Tokens have no absolute position. Every token attends to the whole tile, but less with distance. So the answer for
    a field hardly depends on where the tile's edges fall, and tiles may be larger than those it was trained on.
    """

    def __init__(self, inputs: int, width: int, blocks: int, stride: int) -> None:
        super().__init__()
        self.width, self._stride = width, stride
        self.embed = nn.Sequential(nn.AvgPool2d(stride // 16), nn.Conv2d(inputs, width, 1))
        self.position = nn.Conv2d(width, width, 3, padding=1, padding_mode="replicate", groups=width)
        self.blocks = nn.ModuleList(Block(width, len(_REACH_PX), 2.0, init_values=0.1) for _ in range(blocks))

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        """The tokens as a map, from the features at stride 16."""
        grid = self.embed(features)
        tokens = (grid + self.position(grid)).flatten(2).transpose(1, 2)
        bias = self._distance_bias(grid).to(tokens.dtype)
        for block in self.blocks:
            tokens = block(tokens, attn_mask=bias)
        return tokens.unflatten(1, grid.shape[2:]).permute(0, 3, 1, 2)

    def _distance_bias(self, grid: Tensor) -> Tensor:
        """What is added to the attention logits: (1, head, token, token)."""
        steps = (torch.arange(side, dtype=torch.float32, device=grid.device) * self._stride for side in grid.shape[2:])
        rows, columns = (axis.flatten() for axis in torch.meshgrid(*steps, indexing="ij"))
        distance = ((rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2).sqrt()
        return torch.stack([distance / -reach for reach in _REACH_PX])[None]


class PublishedViT(nn.Module):
    """One of timm's ViTs in the place of `ContextViT`. A token is its patch's embedding plus that patch's features."""

    def __init__(self, inputs: int, card: Card, pretrained: bool) -> None:
        super().__init__()
        self._shrink = card.architecture.stride // 16
        self.vit = fed_vit(card, self._shrink, pretrained)
        self.width = self.vit.embed_dim
        self.embed = nn.Conv2d(inputs, self.width, self._shrink, self._shrink)

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        return fed_tokens(self.vit, image, self._shrink, self.embed(features))


class FloodEncoder(nn.Module, EncoderMixin):
    """Gives the image, feature maps at strides 2, 4, 8 and 16, and the transformer's tokens as a map.

    ``width`` is the number of channels at stride 2, and ``stride`` the pixels across a token, 16 or 32.
    ``depth`` and ``output_stride`` are what segmentation-models-pytorch asks of every encoder.
    """

    def __init__(
        self, width: int = 16, blocks: int = 2, stride: int = 32, depth: int = 5, output_stride: int = 32
    ) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width, 4 * width]
        self._depth, self._in_channels, self._output_stride = depth, 3, min(stride, output_stride)
        at2, at4, at8, at16 = widths
        # Averaging, unlike a strided convolution, hardly notices a shift of the image by part of a cell.
        self.stages = nn.ModuleList(
            [
                conv_relu(3, at2, 4, 2),
                nn.Sequential(conv_relu(at2, at4, 2, 2), conv_relu(at4, at4, 3)),
                nn.Sequential(nn.AvgPool2d(2), coarse_conv_relu(at4, at8), conv_relu(at8, at8, 1)),
                nn.Sequential(nn.AvgPool2d(2), coarse_conv_relu(at8, at16), conv_relu(at16, at16, 1)),
            ]
        )
        self.context: ContextViT | PublishedViT = ContextViT(widths[-1], 8 * width, blocks, self._output_stride)
        self._widths = widths

    @property
    def out_channels(self) -> list[int]:
        return [self._in_channels, *self._widths, self.context.width][: self._depth + 1]

    def set_in_channels(self, in_channels: int, pretrained: bool = False) -> None:
        self._in_channels = in_channels
        self.stages[0] = conv_relu(in_channels, self._widths[0], 4, 2)

    def make_dilated(self, output_stride: int) -> None:
        """Nothing is dilated: at 16 there is simply a token every 16 pixels."""
        if output_stride != 16:
            raise ValueError(f"the {OWN_ENCODER} encoder has an output stride of 16 or 32")

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [image]
        for stage in self.stages[: self._depth]:
            features.append(stage(features[-1]))
        return [*features, self.context(image, features[-1])] if self._depth > len(self.stages) else features


encoders[OWN_ENCODER] = {"encoder": FloodEncoder, "params": {}, "pretrained_settings": {}}
