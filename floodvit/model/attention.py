"""The attention weights that a network really uses, recorded as it runs."""

import math
from typing import NamedTuple

import numpy as np
import torch
from timm.layers import Attention


class Recording(NamedTuple):
    output: np.ndarray
    weights: np.ndarray  #: (layer, head, token that looks, token looked at). Each row sums to 1

    def rolled_out(self) -> np.ndarray:
        """How much of each last token comes from each first one, as Abnar and Zuidema (2020) estimate it.

        Heads are averaged, and half of a token is taken to pass round each layer.
        """
        flow = identity = np.eye(self.weights.shape[-1])
        for layer in self.weights.mean(axis=1):
            flow = (layer + identity) / 2 @ flow
        return flow

    @property
    def side(self) -> int:
        """Patches along a side of the tile. Their tokens come last, after any class token."""
        return math.isqrt(self.weights.shape[-1])

    def as_map(self, weights: np.ndarray) -> np.ndarray:
        """A last axis of tokens, as rows and columns of patches."""
        return weights[..., -(self.side**2) :].reshape(*weights.shape[:-1], self.side, self.side)


def attention_layers(network: torch.nn.Module) -> list[Attention]:
    return [module for module in network.modules() if isinstance(module, Attention)]


def record(network: torch.nn.Module, example: np.ndarray) -> Recording:
    """Run a network that has `attention_layers` on one input, which has no batch axis."""
    layers, weights = attention_layers(network), []
    fused = [layer.fused_attn for layer in layers]
    # The fused kernel never forms the weights. Without it, they pass through a dropout on their way to the values.
    hooks = [layer.attn_drop.register_forward_hook(lambda _, __, out: weights.append(out[0])) for layer in layers]
    try:
        for layer in layers:
            layer.fused_attn = False  # type: ignore[misc]
        with torch.inference_mode():
            return Recording(network(torch.from_numpy(example)[None])[0].numpy(), torch.stack(weights).numpy())
    finally:
        for layer, hook, was in zip(layers, hooks, fused, strict=True):
            layer.fused_attn = was  # type: ignore[misc]
            hook.remove()
