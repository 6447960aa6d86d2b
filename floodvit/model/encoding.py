"""Turn physical band values into the network's input. Training and prediction share this one path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass
class Channel:
    """One input channel: ``band`` clipped to ``low``..``high`` and stretched to -1..1."""

    band: str
    low: float
    high: float
    log_shift: float | None = None  #: if set, the stretch is linear in log(value + log_shift)
    stand_in: str | None = None  #: the band whose channel is repeated here when a scene lacks this one


def missing_bands(channels: Sequence[Channel], names: Sequence[str]) -> list[str]:
    """The bands that a scene lacks and that nothing in it can stand in for."""
    return [c.band for c in channels if c.band not in names and c.stand_in not in names]


def encode(values: np.ndarray, names: Sequence[str], channels: Sequence[Channel]) -> np.ndarray:
    """Encode (band, row, column) values as float32 (channel, row, column). Unseen pixels become 0."""
    by_band = {channel.band: channel for channel in channels}
    out = np.empty((len(channels), *values.shape[1:]), np.float32)
    for plane, wanted in zip(out, channels, strict=True):
        channel = wanted if wanted.band in names else by_band[str(wanted.stand_in)]
        low, high = channel.low, channel.high
        np.clip(values[names.index(channel.band)], low, high, out=plane)
        if channel.log_shift is not None:
            plane += channel.log_shift
            np.log(plane, out=plane)
            low, high = np.log([low + channel.log_shift, high + channel.log_shift]).tolist()
        plane -= (low + high) / 2
        plane *= 2 / (high - low)
    np.copyto(out, 0, where=np.isnan(out[0]))
    return out
