"""The Lightning module: loss, optimiser and the tiles of each epoch."""

import copy
import math
from typing import Any

import torch
from lightning import LightningModule
from timm.optim import Muon
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, Subset

from floodvit.model.card import Card
from floodvit.training.augment import augment
from floodvit.training.augment.batch import Batch, Dice
from floodvit.training.augment.drawing import depth_inside_line
from floodvit.training.config import FitConfig
from floodvit.training.dataset import Tile
from floodvit.training.labels import Label

_WARM_UP = 0.03


def segmentation_loss(logits: Tensor, label: Tensor, water_weight: float) -> Tensor:
    """Cross-entropy for water on seen ground, and for hidden where it is predicted.

    Unweighted, it is least when the probabilities are true. An overlap term such as Dice would skew them.
    """
    logits = logits.float()
    seen, water = (label <= Label.WATER).float(), (label == Label.WATER).float()
    loss = _masked_entropy(logits[:, :1], water, seen * (1 + (water_weight - 1) * water))
    if logits.shape[1] > 1:
        loss = loss + _masked_entropy(logits[:, 1:], (label == Label.HIDDEN).float(), (label != Label.UNKNOWN).float())
    return loss


def _masked_entropy(logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, mask, reduction="sum") / mask.sum().clamp(min=1)


def _cut_mix(image: Tensor, label: Tensor, dice: Dice) -> tuple[Tensor, Tensor, Tensor]:
    """Give half the tiles a side of another in the batch. Also returns where each kept its own pixels.

    Otherwise attention learns to judge a field by the tile's overall look, and the map depends on where tiles fall.
    """
    batch = Batch(image, label, ())
    own = (depth_inside_line(batch, dice, -0.25, 0.25) > 0) | (dice.uniform(batch) < 0.5)
    other = max(1, len(label) // 2)
    return image.where(own, image.roll(other, 0)), label.where(own, label.roll(other, 0)), own


class SegmentationTask(LightningModule):
    def __init__(self, network: torch.nn.Module, card: Card, tiles: Dataset, config: FitConfig) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last).train()
        # In a list, Lightning neither trains it nor saves it with the run's state.
        self._parent = [copy.deepcopy(network).eval()] if config.finetune and config.anchor else []
        self._card, self._tiles, self._config = card, tiles, config

    def on_fit_start(self) -> None:
        for parent in self._parent:
            parent.to(self.device)
        if self.device.type == "cpu":
            # On a CPU, plain matrix products train faster than torch's fused attention.
            for module in self.network.modules():
                if hasattr(module, "fused_attn"):
                    module.fused_attn = False  # type: ignore[assignment]

    def train_dataloader(self) -> DataLoader:
        config = self._config
        count = config.steps_per_epoch * config.batch_size * self.trainer.world_size
        first = self.trainer.global_step // config.steps_per_epoch * count
        tiles = Subset(self._tiles, range(first, first + count))
        return DataLoader(tiles, config.batch_size, num_workers=config.workers, pin_memory=self.device.type == "cuda")

    def training_step(self, tiles: Tile) -> Tensor:
        config, card = self._config, self._card
        dice = Dice([config.seed, self.global_step, self.global_rank], self.device)
        with torch.autocast(self.device.type, enabled=False):
            image, label = augment(tiles, card, dice)
        if config.consistency:
            loss = self._paired_loss(image, label, dice)
        else:
            image, label, _ = _cut_mix(image, label, dice)
            logits = self._logits(image)
            loss = self._label_loss(logits, label) + self._drift(image, logits, label)
        self.log("loss", loss, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True, batch_size=len(label))
        return loss

    def _logits(self, image: Tensor) -> Tensor:
        return self.network(image.contiguous(memory_format=torch.channels_last))

    def _paired_loss(self, image: Tensor, label: Tensor, dice: Dice) -> Tensor:
        """Show each tile twice, the second time shifted and with other surroundings, and ask for one answer."""
        shift, axes = dice.host.integers(label.shape[-1], size=2).tolist(), (-2, -1)
        mixed, mixed_label, own = _cut_mix(image.roll(shift, axes), label.roll(shift, axes), dice)
        logits = self._logits(torch.cat([image, mixed]))
        first, second = logits[:, :1].float().sigmoid().chunk(2)
        loss = self._label_loss(logits, torch.cat([label, mixed_label]))
        loss = loss + self._drift(image, logits[: len(image)], label)
        change = (first.roll(shift, axes) - second) * (own & (mixed_label <= Label.WATER))
        return loss + self._config.consistency * change.square().mean()

    def _label_loss(self, logits: Tensor, label: Tensor) -> Tensor:
        """When anchored, a tile with a few marks counts as much as one that is labelled throughout."""
        size = 1 if self._parent else len(label)
        parts = zip(logits.split(size), label.split(size), strict=True)
        return torch.stack([segmentation_loss(*part, self._config.water_weight) for part in parts]).mean()

    def _drift(self, image: Tensor, logits: Tensor, label: Tensor) -> Tensor | float:
        """The cost of leaving the parent's answer where no label says otherwise.

        Without it, a few patches marked dry teach that everything is dry.
        """
        if not self._parent:
            return 0.0
        with torch.no_grad():
            before = self._parent[0](image).float()
        now, own = (
            functional.binary_cross_entropy_with_logits(answer, before.sigmoid(), reduction="none")
            for answer in (logits.float(), before)
        )
        return self._config.anchor * ((now - own) * (label == Label.UNKNOWN)).mean()

    def configure_optimizers(self) -> Any:
        config = self._config
        rate = config.learning_rate * (config.finetune_rate_factor if config.finetune else 1)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        encoder = self.network.get_submodule("encoder")
        pretrained = set(getattr(encoder, "vit", encoder).parameters())
        for parameter in self.network.parameters():
            factor = config.encoder_rate_factor if parameter in pretrained else 1
            decay = config.weight_decay if parameter.ndim in (2, 4) else 0
            groups.setdefault((rate * factor, decay), []).append(parameter)
        settings = [{"params": params, "lr": lr, "weight_decay": decay} for (lr, decay), params in groups.items()]
        optimizer: torch.optim.Optimizer
        if config.optimizer == "muon":
            optimizer = Muon(settings, nesterov=True, betas=(0.9, 0.99))
        else:
            optimizer = torch.optim.AdamW(settings, betas=(0.9, 0.99), foreach=True)
        steps = config.epochs * config.steps_per_epoch
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
