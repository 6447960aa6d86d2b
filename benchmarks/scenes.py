"""Large scenes for timing, made by laying real chips side by side."""

import sys
import zipfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from benchmarks.layers import write_layers

CHIP = 512
_CRS = "EPSG:32646"


def _placed(pixel_m: float) -> Affine:
    return Affine(pixel_m, 0, 400_000, 0, -pixel_m, 3_000_000)


def mosaic(
    path: Path, chips: Sequence[Path], side: int, pixel_m: float = 10, bands: list[int] | None = None, **layout: Any
) -> Path:
    """A square of ``side`` pixels, by default tiled and deflated."""
    with rasterio.open(chips[0]) as first:
        bands = bands or list(first.indexes)
        names = [first.descriptions[index - 1] for index in bands]
        profile = {"count": len(bands), "dtype": first.dtypes[0], "nodata": first.nodata}
    profile |= {"crs": _CRS, "transform": _placed(pixel_m)}
    profile |= layout or {"tiled": True, "blockxsize": CHIP, "blockysize": CHIP, "compress": "deflate"}
    rng = np.random.default_rng(0)
    with rasterio.open(path, "w", "GTiff", side, side, bigtiff="if_safer", num_threads="all_cpus", **profile) as scene:
        scene.descriptions = names
        for top in range(0, side, CHIP):
            row = [_read(chips[index], bands) for index in rng.integers(len(chips), size=side // CHIP)]
            scene.write(np.concatenate(row, axis=2), window=Window(0, top, side, CHIP))
    return path


def _read(chip: Path, bands: list[int]) -> np.ndarray:
    with rasterio.open(chip) as dataset:
        return dataset.read(bands)


def _zipped(path: Path, chips: Sequence[Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.write(mosaic(Path("inside.tif"), chips, 8192, tiled=False))


def _wettest(chips: Sequence[Path]) -> list[Path]:
    """The five with most labelled water."""
    labels = {chip: chip.parents[1] / "LabelHand" / chip.name.replace("S1Hand", "LabelHand") for chip in chips}
    return sorted(chips, key=lambda chip: np.count_nonzero(_read(labels[chip], [1]) == 1))[-5:]


def _speckled(path: Path) -> None:
    wet = np.random.default_rng(0).random((1, 3000, 5000)) < 0.1
    with rasterio.open(path, "w", "GTiff", 5000, 3000, 1, _CRS, _placed(10), "float32") as scene:
        scene.descriptions = ["VH"]
        scene.write(np.where(wet, -28, -15))


def write_scenes(data: Path, words: Collection[str]) -> None:
    """Write the inputs that ``words`` name into the working folder."""
    radar, optical = (sorted(data.rglob(f"*_{kind}.tif")) for kind in ("S1Hand", "S2Hand"))
    recipes: dict[str, Callable[[Path], object]] = {
        "radar.tif": lambda path: mosaic(path, radar, 8192),
        "district.tif": lambda path: mosaic(path, radar, 5120),
        "whole.tif": lambda path: mosaic(path, radar, 20480),
        "striped.tif": lambda path: mosaic(path, radar, 8192, tiled=False),
        "radar.zip": lambda path: _zipped(path, radar),
        "flooded.tif": lambda path: mosaic(path, _wettest(radar), 8192),
        "drowned.tif": lambda path: mosaic(path, _wettest(radar), 5120),
        "chip.tif": lambda path: mosaic(path, _wettest(radar), 512),
        "speckled.tif": _speckled,
        "optical.tif": lambda path: mosaic(path, optical, 8192),
        "fine.tif": lambda path: mosaic(path, optical, 8192, pixel_m=1.6, bands=[2, 3, 4, 8]),
    }
    for name in recipes.keys() & words:
        recipes[name](Path(name))
        if name.endswith(".tif") and any(word.startswith(f"{Path(name).stem}_layers/") for word in words):
            write_layers(Path(name), Path(f"{Path(name).stem}_layers"))


if __name__ == "__main__":
    write_scenes(Path(sys.argv[1]), sys.argv[2:])
