"""Everything that a checkpoint says about itself, apart from the weights."""

from dataclasses import dataclass, field
from typing import Any

from floodvit.errors import require
from floodvit.model.encoding import Channel

#: What `model.encoder` and segmentation-models-pytorch call our own encoder.
OWN_ENCODER = "floodvit"


@dataclass
class Architecture:
    """Which network to build. conf/model/default.yaml explains each key."""

    arch: str
    encoder: str
    blocks: int | None
    width: int
    stride: int
    spectral: int = 0
    tile_factor: int = 1

    def __post_init__(self) -> None:
        require(self.blocks is None or self.blocks >= 0, "model.blocks", "a count, or null for all")
        require(self.blocks is not None or self.encoder != OWN_ENCODER, "model.blocks", "a count, for this encoder")
        require(self.width > 0, "model.width", "a number of channels above 0")
        require(self.stride in (16, 32), "model.stride", "16 or 32")
        require(self.spectral >= 0, "model.spectral", "a number of channels, or 0")
        require(1 <= self.tile_factor <= 4, "model.tile_factor", "1 to 4")
        if (self.arch, self.encoder) != ("floodvit", OWN_ENCODER):
            # Position embeddings, for one, tie other networks to the tile that they were trained on.
            self.tile_factor = 1


@dataclass(frozen=True)
class Card:
    modality: str
    architecture: Architecture
    channels: list[Channel]
    outputs: list[str]  #: one logit each: "water", then "hidden" (cloud or shadow) if the model has it
    tile: int  #: side in pixels of the tiles that the model maps with
    pixel_m: float | None  #: median pixel size of the georeferenced training chips
    threshold: float  #: the probability from which a pixel is water
    provenance: dict[str, Any] = field(default_factory=dict)
    trained_on: list[str] = field(default_factory=list)  #: fingerprints of the chips, so that none is scored

    @property
    def training_tile(self) -> int:
        return self.tile // self.architecture.tile_factor

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Card:
        nested: dict[str, Any] = {
            "architecture": Architecture(**data["architecture"]),
            "channels": [Channel(**channel) for channel in data["channels"]],
        }
        return cls(**data | nested)
