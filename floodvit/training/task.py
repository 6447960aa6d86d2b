"""The Lightning module: the optimiser, and the tiles of each epoch."""

import copy
import math
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from lightning import LightningModule
from timm.models import VisionTransformer
from timm.optim import Muon, muon
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Subset

from floodvit.model.card import Card
from floodvit.model.encoder import FloodEncoder
from floodvit.training.augment import augment
from floodvit.training.augment.batch import RandomGenerator
from floodvit.training.config import FitConfig
from floodvit.training.dataset import Tile
from floodvit.training.objective import batch_loss

_WARM_UP = 0.03


def _logits(network: torch.nn.Module, image: Tensor) -> Tensor:
    # Autocast would keep the weights that it cast without a gradient, and the next pass would then train none of them.
    torch.clear_autocast_cache()
    # A teacher's pass must not use or change batch norm's statistics.
    network.train(torch.is_grad_enabled())
    return network(image.contiguous(memory_format=torch.channels_last)).float()


def _published_parameters(network: torch.nn.Module) -> set[Tensor]:
    """Those that start from published weights, and so learn more slowly."""
    encoder = network.get_submodule("encoder")
    if vits := [module for module in encoder.modules() if isinstance(module, VisionTransformer)]:
        return set(vits[0].parameters())
    return set() if isinstance(encoder, FloodEncoder) else set(encoder.parameters())


class _Float32Muon(Muon):
    """timm always orthogonalises an update in bfloat16. Emulated, that takes most of a step's time."""

    def step(self, closure: Any = None) -> Any:
        orthogonalise = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
        with patch.object(muon, "zeropower_via_newtonschulz", orthogonalise):
            return super().step(closure)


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
        rng = RandomGenerator([config.seed, self.global_step, self.global_rank], self.device)
        with torch.autocast(self.device.type, enabled=False):
            augmented = augment(tiles, card, rng)
        parent = partial(_logits, self._parent[0]) if self._parent else None
        loss = batch_loss(partial(_logits, self.network), parent, augmented, config, rng)
        self.log("loss", loss, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True, batch_size=len(tiles.label))
        return loss

    def configure_optimizers(self) -> Any:
        config = self._config
        rate = config.learning_rate * (config.finetune_rate_factor if config.finetune else 1)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        pretrained = _published_parameters(self.network)
        for parameter in self.network.parameters():
            factor = config.encoder_rate_factor if parameter in pretrained else 1
            decay = config.weight_decay if parameter.ndim in (2, 4) else 0
            groups.setdefault((rate * factor, decay), []).append(parameter)
        settings = [{"params": params, "lr": lr, "weight_decay": decay} for (lr, decay), params in groups.items()]
        optimizer: torch.optim.Optimizer
        if config.optimizer == "muon":
            kind = Muon if "bf16" in self.trainer.precision else _Float32Muon
            optimizer = kind(settings, nesterov=True, betas=(0.9, 0.99))
        else:
            optimizer = torch.optim.AdamW(settings, betas=(0.9, 0.99), foreach=True)
        steps = config.epochs * config.steps_per_epoch
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
