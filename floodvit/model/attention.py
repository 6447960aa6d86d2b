"""The attention weights that a network really uses, recorded as it runs."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floodvit.model.openvino_runtime import import_openvino, read_graph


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


def record(graph: bytes, weights: Mapping[str, np.ndarray], example: np.ndarray) -> Recording | None:
    """Run a checkpoint's graph in float32 on one input, which has no batch axis. None if it has no self-attention."""
    ov = import_openvino()
    core = ov.Core()
    image, output = read_graph(core, graph, weights)
    softmaxes = [
        op.output(0) for op in ov.Model([output], [image]).get_ordered_ops() if op.get_type_name() == "Softmax"
    ]
    shapes = {tuple(softmax.shape) for softmax in softmaxes}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 4 or shape[0] != 1 or shape[2] != shape[3]:
        return None
    compiled = core.compile_model(ov.Model([output, *softmaxes], [image]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    answer, *attention = compiled(example[None]).to_tuple()
    return Recording(answer[0], np.concatenate(attention))
