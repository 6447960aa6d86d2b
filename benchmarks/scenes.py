"""Large scenes for timing, made by laying real chips side by side."""

import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

CHIP = 512


def mosaic(
    path: Path, chips: Sequence[Path], side: int, pixel_m: float = 10, bands: list[int] | None = None, **layout: Any
) -> Path:
    """A square of ``side`` pixels, by default tiled and deflated."""
    with rasterio.open(chips[0]) as first:
        bands = bands or list(first.indexes)
        names = [first.descriptions[index - 1] for index in bands]
        profile = {"count": len(bands), "dtype": first.dtypes[0], "nodata": first.nodata}
    profile |= {"crs": "EPSG:32646", "transform": Affine(pixel_m, 0, 400_000, 0, -pixel_m, 3_000_000)}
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


def write_scenes(data: Path, folder: Path) -> None:
    radar, optical = (sorted(data.rglob(f"*_{kind}.tif")) for kind in ("S1Hand", "S2Hand"))
    mosaic(folder / "radar.tif", radar, 8192)
    mosaic(folder / "whole.tif", radar, 20480)
    mosaic(folder / "striped.tif", radar, 8192, tiled=False)
    with zipfile.ZipFile(folder / "radar.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.write(folder / "striped.tif", "striped.tif")
    mosaic(folder / "optical.tif", optical, 8192)
    mosaic(folder / "fine.tif", optical, 8192, pixel_m=1.6, bands=[2, 3, 4, 8])


if __name__ == "__main__":
    write_scenes(*map(Path, sys.argv[1:]))
