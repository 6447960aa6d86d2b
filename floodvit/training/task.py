"""The Lightning module: loss, optimiser and the tiles of each epoch."""

import math
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, Subset

from floodvit.training.config import FitConfig
from floodvit.training.labels import Label

_WARM_UP = 0.03


def segmentation_loss(logits: Tensor, label: Tensor, water_weight: float) -> Tensor:
    """Cross-entropy plus Dice for water on seen ground, and cross-entropy for hidden where it is predicted."""
    logits = logits.float()
    seen, water = (label <= Label.WATER).float(), (label == Label.WATER).float()
    probability = logits[:, 0].sigmoid() * seen
    # The constant keeps a batch without water from asking for the impossible.
    smooth = 0.005 * label.numel()
    dice = 1 - (2 * (probability * water).sum() + smooth) / (probability.sum() + water.sum() + smooth)
    loss = _masked_entropy(logits[:, 0], water, seen * (1 + (water_weight - 1) * water)) + dice
    if logits.shape[1] > 1:
        loss = loss + _masked_entropy(logits[:, 1], (label == Label.HIDDEN).float(), (label != Label.UNKNOWN).float())
    return loss


def _masked_entropy(logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, mask, reduction="sum") / mask.sum().clamp(min=1)


def _cut_mix(image: Tensor, label: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Give half the tiles a side of their neighbour in the batch.

    Otherwise attention learns to judge a field by the tile's overall look, and the map depends on where tiles fall.
    """
    mixed_image, mixed_label = image.clone(), label.clone()
    size = label.shape[-1]
    for index in range(1, len(label), 2):
        cut = int(rng.integers(size // 4, 3 * size // 4))
        side = (np.s_[..., :cut], np.s_[..., cut:], np.s_[..., :cut, :], np.s_[..., cut:, :])[rng.integers(4)]
        for mine, theirs in ((index, index - 1), (index - 1, index))[: rng.integers(3)]:
            mixed_image[mine][side], mixed_label[mine][side] = image[theirs][side], label[theirs][side]
    return mixed_image, mixed_label


class SegmentationTask(LightningModule):
    def __init__(self, network: torch.nn.Module, tiles: Dataset, config: FitConfig) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last).train()
        self._tiles, self._config = tiles, config

    def on_fit_start(self) -> None:
        if self.device.type == "cpu":
            # On a CPU, plain matrix products train faster than torch's fused attention.
            for module in self.network.modules():
                if hasattr(module, "fused_attn"):
                    module.fused_attn = False  # type: ignore[assignment]

    def train_dataloader(self) -> DataLoader:
        config = self._config
        count = config.steps_per_epoch * config.batch_size * self.trainer.world_size
        first = self.trainer.global_step // config.steps_per_epoch * count
        return DataLoader(
            Subset(self._tiles, range(first, first + count)), config.batch_size, num_workers=config.workers
        )

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        config = self._config
        rng = np.random.default_rng([config.seed, self.global_step])
        if config.consistency:
            loss = self._paired_loss(*batch, rng)
        else:
            image, label = _cut_mix(*batch, rng)
            loss = segmentation_loss(self._logits(image), label, config.water_weight)
        self.log("loss", loss, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True)
        return loss

    def _logits(self, image: Tensor) -> Tensor:
        return self.network(image.contiguous(memory_format=torch.channels_last))

    def _paired_loss(self, image: Tensor, label: Tensor, rng: np.random.Generator) -> Tensor:
        """Show each tile twice, the second time shifted and with other surroundings, and ask for one answer."""
        shift, axes = rng.integers(label.shape[-1], size=2).tolist(), (-2, -1)
        moved, moved_label = image.roll(shift, axes), label.roll(shift, axes)
        mixed, mixed_label = _cut_mix(moved, moved_label, rng)
        same_ground = (mixed == moved).all(dim=1) & (moved_label <= Label.WATER)
        logits = self._logits(torch.cat([image, mixed]))
        first, second = logits[:, 0].float().sigmoid().chunk(2)
        loss = segmentation_loss(logits, torch.cat([label, mixed_label]), self._config.water_weight)
        return loss + self._config.consistency * ((first.roll(shift, axes) - second) ** 2 * same_ground).mean()

    def configure_optimizers(self) -> Any:
        config = self._config
        rate = config.learning_rate * (config.finetune_rate_factor if config.finetune else 1)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            factor = config.encoder_rate_factor if name.startswith("encoder.") else 1
            decay = config.weight_decay if parameter.ndim in (2, 4) else 0
            groups.setdefault((rate * factor, decay), []).append(parameter)
        optimizer = torch.optim.AdamW(
            [{"params": params, "lr": lr, "weight_decay": decay} for (lr, decay), params in groups.items()],
            foreach=True,
        )
        steps = config.epochs * config.steps_per_epoch
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
