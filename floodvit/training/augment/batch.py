"""What augmentation works on: a batch of tiles on the training device, and a seeded source of chance."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


class Batch(NamedTuple):
    values: Tensor  #: float32 (tile, band, row, column), NaN where unseen
    label: Tensor  #: uint8 (tile, 1, row, column)
    bands: tuple[str, ...]

    def part(self, tiles: slice | list[int]) -> Batch:
        """A slice gives a view: changing it changes this batch."""
        return Batch(self.values[tiles], self.label[tiles], self.bands)

    @property
    def size(self) -> int:
        """Pixels along a tile's side."""
        return self.label.shape[-1]

    def per_band(self, table: dict[str, float]) -> Tensor:
        return _column(tuple(table[band] for band in self.bands), self.values.device)


@lru_cache
def _column(numbers: tuple[float, ...], device: torch.device) -> Tensor:
    """Cached, because a copy to a GPU waits for all its queued work."""
    return torch.tensor(numbers, device=device)[:, None, None]


class RandomGenerator:
    """Random numbers that broadcast against a batch's values. They depend only on the seed."""

    def __init__(self, seed: Sequence[int], device: torch.device) -> None:
        self.host = np.random.default_rng(seed)
        self._generator = torch.Generator(device).manual_seed(int(self.host.integers(2**62)))
        self._device = device

    def some(self, count: int, chance: float) -> slice:
        """A share of a batch. Its tiles come in random order, so adjoining ones are as good as any."""
        chosen = self.host.binomial(count, chance)
        first = self.host.integers(count - chosen + 1)
        return slice(first, first + chosen)

    def uniform(self, tiles: Batch | int, low: float = 0, high: float = 1) -> Tensor:
        """One number for each tile of a batch, or for that many tiles."""
        count = tiles if isinstance(tiles, int) else len(tiles.label)
        return torch.empty(count, 1, 1, 1, device=self._device).uniform_(low, high, generator=self._generator)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self._device)

    def fractal(self, batch: Batch, cells: int, roughness: float = 0.55, octaves: int = 5, scale: int = 1) -> Tensor:
        """For each tile, a smooth field of about unit variance, ``scale`` times its size and ``cells`` blobs across."""
        count, size = len(batch.label), scale * batch.label.shape[-1]
        weights = roughness ** np.arange(octaves)
        field = self.normal(count, 1, cells + 1, cells + 1)
        for weight in weights[1:].tolist():
            nodes = min(2 * field.shape[-1], size)
            field = functional.interpolate(field, nodes, mode="bicubic") + weight * self.normal(count, 1, nodes, nodes)
        return functional.interpolate(field / float(np.linalg.norm(weights)), size, mode="bilinear")


#: Changes a batch in place.
Effect = Callable[[Batch, RandomGenerator], None]


def apply(effects: dict[Effect, float], batch: Batch, rng: RandomGenerator) -> None:
    """Apply each effect in turn, to the share of the tiles given with it."""
    for effect, chance in effects.items():
        part = batch.part(rng.some(len(batch.label), chance))
        if len(part.label):
            effect(part, rng)
