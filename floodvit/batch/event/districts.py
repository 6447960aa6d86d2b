"""The districts of an event: the largest level of units that the user gave."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from floodvit.impact.levels import true_hectares
from floodvit.impact.names import names_of, split_column
from floodvit.ingest.vectors import Kind, read_layers


@dataclass(frozen=True)
class Districts:
    names: list[str]  #: a name that several share is followed by the feature's number
    shapes: np.ndarray  #: in WGS 84
    area_ha: np.ndarray


def open_districts(files: list[str]) -> Districts:
    layers = [
        (names_of(layer, columns)[1], layer.shapes, true_hectares(layer.shapes))
        for path, columns in map(split_column, files)
        for layer in read_layers(path, Kind.POLYGON)
    ]
    if not layers:
        return Districts([], np.zeros(0, object), np.zeros(0))
    names, shapes, area_ha = max(layers, key=lambda entry: np.nanmean(entry[2]))
    counts = Counter(names)
    unique = [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    return Districts(unique, shapes, area_ha)
