"""Run a network with torch: on a GPU, or as the reference on a CPU."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch


class TorchRuntime:
    def __init__(self, network: torch.nn.Module, reduced: bool) -> None:
        self._network = network
        self._device = next(network.parameters()).device
        self._half = reduced and self._device.type == "cuda"
        self._batch = 32 if self._device.type == "cuda" else 4
        self.name = f"torch {self._device} {'f16' if self._half else 'f32'}"

    def __call__(self, tiles: Iterable[np.ndarray]) -> list[np.ndarray]:
        results: list[np.ndarray] = []
        tiles = iter(tiles)
        with torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=self._half):
            while batch := list(islice(tiles, self._batch)):
                images = torch.from_numpy(np.stack(batch)).to(self._device, memory_format=torch.channels_last)
                results.extend(self._network(images).float().sigmoid().cpu().numpy())
        return results
