"""Read a chip's label on the grid of its image."""

from enum import IntEnum

import numpy as np
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.ingest import Scene
from floodvit.ingest.raster import grid_of, open_raster, read_stored
from floodvit.training.config import DataConfig
from floodvit.training.layouts import Chip


class Label(IntEnum):
    DRY = 0
    WATER = 1
    HIDDEN = 2
    UNKNOWN = 255


def read_label(chip: Chip, scene: Scene, data: DataConfig) -> np.ndarray:
    if isinstance(chip.label, bool):
        return np.full(scene.grid.shape, Label.WATER if chip.label else Label.DRY, np.uint8)
    with open_raster(str(chip.label)) as dataset:
        grid = grid_of(dataset)
        if grid.shape != scene.native.shape or not grid.covers_same_ground(scene.native):
            raise InputError(
                chip.label, "the label is not on its image's grid", "Rasterise it to the image's extent and size"
            )
        bands = [1, 2, 3] if dataset.count > 2 else [1]
        codes, *others = read_stored(dataset, bands, Window(0, 0, grid.width, grid.height), scene.grid.shape)
        if not all(np.array_equal(codes, other, equal_nan=True) for other in others):
            raise InputError(chip.label, "the label is a colour picture", "Save it as one band: 1 water, 0 dry")
        # GIS programs tag the background of a mask as nodata, though it means dry.
        if dataset.nodata in (*data.dry, *data.water):
            codes[np.isnan(codes)] = dataset.nodata
    meanings = {Label.UNKNOWN: data.unknown, Label.HIDDEN: data.hidden, Label.DRY: data.dry, Label.WATER: data.water}
    label = np.full(codes.shape, Label.UNKNOWN, np.uint8)
    explained = np.isnan(codes)
    for meaning, values in meanings.items():
        where = np.isin(codes, values)
        label[where] = meaning
        explained |= where
    if not explained.all():
        value = codes[~explained][0]
        remedy = f"Say what it means, as in data.water=[{value:g}], or with data.dry, data.hidden or data.unknown"
        raise InputError(chip.label, f"the label value {value:g} has no meaning", remedy)
    return label
