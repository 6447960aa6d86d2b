"""Read a checkpoint: one safetensors file with the weights, their card and the network's graph."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from floodvit.errors import InputError
from floodvit.model.card import Card

FORMAT_VERSION = 3
METADATA_KEY = "floodvit"
GRAPH_KEY = "floodvit.graph"
GRAPH_INPUT = "image"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    card: Card
    weights: dict[str, np.ndarray]
    #: ONNX for one tile, with no weights of its own: each is an input, named as in ``weights``.
    #: It lets the CPU runtime start without torch and without a compiled copy to keep fresh.
    graph: bytes


def shipped(modality: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{modality}.safetensors"


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[METADATA_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(path, "the checkpoint was written by a newer floodvit", "Upgrade floodvit")
            if header["format_version"] < 2:
                raise InputError(path, "the checkpoint is older than any release of floodvit", "Train it again")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        graph = weights.pop(GRAPH_KEY).tobytes()
        if header["format_version"] == 2:
            header["card"]["architecture"] = upgrade_v2_architecture(header["card"]["architecture"])
        card = Card.from_dict(header["card"])
    except FileNotFoundError as error:
        raise InputError(path, "no such checkpoint", "Check the path") from error
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        remedy = "Give the model.safetensors that `floodvit train` wrote"
        raise InputError(path, "not a whole floodvit checkpoint", remedy) from error
    with path.open("rb") as stream:
        return Checkpoint(path, hashlib.file_digest(stream, "sha256").hexdigest(), card, weights, graph)


def upgrade_v2_architecture(spec: dict[str, Any]) -> dict[str, Any]:
    """In version 2, ``floodvit`` named the hybrid network of `released`."""
    return spec | {
        "arch": "floodvit-v2" if spec["arch"] == "floodvit" else spec["arch"],
        "spectral": 0,
        "tile_factor": 1,
    }
