"""The two networks of version 2 checkpoints, so that those still map and fine-tune. Weights' names must not change.

- Hybrid (``floodvit-v2``): convolutions to stride 16, whose features are added into a timm ViT's tokens.
- Detail (``floodvit-v1``): a timm ViT on the image's own patches, beside a thin convolutional path for edges.
"""

from itertools import pairwise

from segmentation_models_pytorch.base import SegmentationModel
from torch import Tensor, nn

from floodvit.model.card import Card
from floodvit.model.encoder import add_coarser, conv, conv_relu, fed_tokens, fed_vit, published_vit

#: The hybrid's finest features are this many pixels apart, and each answers for its whole cell.
_CELL = 4


def _refine(context: Tensor, skips: list[Tensor], narrows: nn.ModuleList, merges: nn.ModuleList) -> Tensor:
    """Add ``context`` into each of ``skips`` in turn, from the last and coarsest."""
    for narrow, merge, skip in zip(narrows, merges, reversed(skips), strict=True):
        context = merge(add_coarser(skip, narrow(context)))
    return context


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        last = nn.Conv2d(width, width, 1)
        nn.init.zeros_(last.weight)
        super().__init__(conv(width, width, 3), nn.ReLU(inplace=True), last)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class HybridEncoder(nn.Module):
    """Feature maps at strides 4, 8 and 16, then the ViT's tokens as a map. Every token attends to the whole tile.

    A token starts as its patch's embedding plus the convolutions' account of that patch.
    """

    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        width, self.output_stride = card.architecture.width, card.architecture.stride
        widths = [width, width * 3 // 2, width * 2]
        self._shrink = self.output_stride // 16
        self.vit = fed_vit(card, self._shrink, pretrained)
        steps = [conv(len(card.channels), width, 2 * _CELL, _CELL), *(conv(a, b, 2, 2) for a, b in pairwise(widths))]
        self.stages = nn.ModuleList(
            nn.Sequential(step, nn.ReLU(inplace=True), Residual(step.out_channels)) for step in steps
        )
        self.feed = nn.Conv2d(widths[-1], self.vit.embed_dim, self._shrink, self._shrink)
        self.out_channels = [*widths, self.vit.embed_dim]

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [image]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return [*features[1:], fed_tokens(self.vit, image, self._shrink, self.feed(features[-1]))]


class HybridDecoder(nn.Module):
    """Adds the tokens into ever finer features: they say what kind of place this is, and those where the bank lies."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(Residual(width) for width in widths[-2::-1])

    def forward(self, features: list[Tensor]) -> Tensor:
        *skips, context = features
        return _refine(context, skips, self.narrow, self.merge)


class HybridViT(SegmentationModel):
    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        self.encoder = HybridEncoder(card, pretrained)
        self.decoder = HybridDecoder(self.encoder.out_channels)
        answers = nn.Conv2d(card.architecture.width, len(card.outputs) * _CELL**2, 3, padding=1)
        self.segmentation_head = nn.Sequential(answers, nn.PixelShuffle(_CELL))
        self.classification_head = None


class ViTEncoder(nn.Module):
    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        self.vit = published_vit(card, card.tile, pretrained)
        self.output_stride: int = self.vit.patch_embed.patch_size[0]

    def forward(self, image: Tensor) -> list[Tensor]:
        tokens = self.vit.forward_features(image)[:, self.vit.num_prefix_tokens :]
        return [image, tokens.unflatten(1, self.vit.patch_embed.grid_size).permute(0, 3, 1, 2)]


class DetailDecoder(nn.Module):
    """Adds the tokens into convolutional features at strides 8, 4 and 2."""

    def __init__(self, channels: int, token_width: int, width: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                conv_relu(channels, width, 4, 2),
                nn.Sequential(conv_relu(width, 2 * width, 4, 2), conv_relu(2 * width, 2 * width, 3)),
                conv_relu(2 * width, 4 * width, 4, 2),
            ]
        )
        widths = [token_width, 4 * width, 2 * width, width]
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(widths))
        self.merge = nn.ModuleList(conv_relu(w, w, 3) for w in widths[1:])

    def forward(self, features: list[Tensor]) -> Tensor:
        detail, context = features
        skips = []
        for down in self.down:
            detail = down(detail)
            skips.append(detail)
        return _refine(context, skips, self.narrow, self.merge)


class DetailViT(SegmentationModel):
    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        spec, channels = card.architecture, len(card.channels)
        self.encoder = ViTEncoder(card, pretrained)
        self.decoder = DetailDecoder(channels, self.encoder.vit.embed_dim, spec.width)
        self.segmentation_head = nn.Sequential(
            nn.Conv2d(spec.width, 4 * len(card.outputs), 3, padding=1), nn.PixelShuffle(2)
        )
        self.classification_head = None
