"""A state's season: `python -m benchmarks.season`. Run it on a quiet machine, on Linux, with 20 GB of free disk.

The state is 400 x 250 km, with 35 districts, 180 circles, 25,000 villages and every other layer, all made up. A pass is
one radar scene of 250 x 170 km, over each quarter of the state in turn, while the water rises and falls. Only the timed
passes are mapped. The others enter the ledger as ready classes.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.__main__ import measure
from benchmarks.cases import Case

if TYPE_CHECKING:
    from collections.abc import Iterator

    import numpy as np
    from rasterio.windows import Window

    from floodvit.grid import Grid

_STATE_KM, _PASS_KM = (400, 250), (250, 170)
_LAYERS = [
    *("--districts", "districts/districts.geojson", "--districts", "layers/districts.geojson"),
    *("--places", "layers/places.geojson", "--roads", "layers/roads.geojson", "--population", "layers/people.tif"),
    *("--reference-water", "layers/occurrence.tif", "--dem", "layers/dem.tif", "--land-cover", "layers/worldcover.tif"),
    *("--device=cpu", "terrain.cache_dir=terrain"),
]
_FLOODVIT = [sys.executable, "-m", "floodvit"]
_BATCH = [*_FLOODVIT, "batch", "inbox", "-o", "season", "batch.settle_s=0", "batch.patience_s=0", *_LAYERS]


def _time(number: int) -> datetime:
    return datetime(2024, 5, 1, 12) + timedelta(days=2 * number)


def _scene(number: int) -> Path:
    return Path(f"S1A_IW_{_time(number):%Y%m%dT%H%M%S}.tif")


def _grid(km: tuple[int, int], scale: float, pixel_m: int, number: int = 0) -> Grid:
    from affine import Affine
    from rasterio.crs import CRS

    from floodvit.grid import Grid

    east, south = (
        1000 * scale * (whole - part) * (number >> bit & 1)
        for bit, (whole, part) in enumerate(zip(_STATE_KM, km, strict=True))
    )
    transform = Affine(pixel_m, 0, 300_000 + east, 0, -pixel_m, 3_000_000 - south)
    return Grid(CRS.from_epsg(32646), transform, *(round(1000 * scale * side / pixel_m) for side in km[::-1]))


def _water(grid: Grid, number: int) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
    """For each strip of a pass, where there is water, and where the river is. Each pass's shore is its own."""
    import numpy as np
    import rasterio
    from rasterio.vrt import WarpedVRT
    from rasterio.warp import Resampling
    from rasterio.windows import Window

    rng, level = np.random.default_rng(number), 40.5 + 0.5 * math.sin(math.pi * number / 24) ** 2
    placed = {"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height}
    with rasterio.open("layers/dem.tif") as dem, WarpedVRT(dem, resampling=Resampling.bilinear, **placed) as warped:
        for top in range(0, grid.height, 512):
            window = Window(0, top, grid.width, min(512, grid.height - top))
            heights, block = warped.read(1, window=window), round(100 / grid.transform.a)
            noise = 0.1 * rng.standard_normal((512 // block + 1, grid.width // block + 1), np.float32)
            heights += noise.repeat(block, 0).repeat(block, 1)[: window.height, : grid.width]
            yield window, heights < level, heights < 40.2


def write_state(scale: float) -> None:
    import numpy as np
    import rasterio
    from scipy import ndimage

    from benchmarks.layers import write_layers

    grid = _grid(_STATE_KM, scale, 10)
    rasterio.open(
        "state.tif", "w", "GTiff", *grid.shape[::-1], 1, grid.crs, grid.transform, "uint8", sparse_ok=True
    ).close()
    write_layers(Path("state.tif"), Path("districts"), max(2, round(35 * scale**2)), 1)
    write_layers(Path("state.tif"), Path("layers"), max(4, round(180 * scale**2)), round(25_000 * scale**2))
    with rasterio.open("layers/dem.tif", "r+") as dem:
        # A plain as rough as the layer's own would flood in specks.
        dem.write(heights := ndimage.uniform_filter(dem.read(1), 5), 1)
        profile = dem.profile | {"dtype": "uint8"}
    with rasterio.open("layers/worldcover.tif", "w", **profile) as cover:
        cover.write(np.where(heights < 44, np.uint8(40), np.uint8(10)), 1)
    Path("inbox").mkdir()


def write_scene(scale: float, number: int) -> None:
    import numpy as np
    import rasterio

    grid, rng = _grid(_PASS_KM, scale, 10, number), np.random.default_rng(number)
    size = *grid.shape[::-1], 2, grid.crs, grid.transform, "float32"
    with rasterio.open(_scene(number), "w", "GTiff", *size, tiled=True, bigtiff="if_safer") as scene:
        scene.descriptions = ["VV", "VH"]
        for window, wet, _ in _water(grid, number):
            decibels = np.where(wet, np.float32([[[-22]], [[-28]]]), np.float32([[[-8]], [[-15]]]))
            scene.write(decibels + 1.5 * rng.standard_normal(decibels.shape, np.float32), window=window)


def enter_passes(scale: float, first: int, stop: int) -> None:
    """Each takes its other facts from the scene that was last mapped."""
    import numpy as np
    import rasterio

    from floodvit.batch.event.store import Event
    from floodvit.batch.ledger import open_ledger
    from floodvit.sources.times import utc_text

    same = "name, sensor, scene_id, model, recipe, area_ha, referenced, live, delivered"
    copy = f"INSERT INTO acquisitions (content, acquired, folder, {same}) SELECT ?, ?, 'gone', {same} FROM acquisitions"
    shutil.copy(next(Path("season").glob("*/summary.json")), ".")
    for number in range(first, stop):
        grid, acquired = _grid(_PASS_KM, scale, 20, number), utc_text(_time(number))
        with rasterio.open(
            "classes.tif", "w", "GTiff", *grid.shape[::-1], 1, grid.crs, grid.transform, "uint8"
        ) as file:
            for window, wet, river in _water(grid, number):
                file.write(np.add(wet, river, dtype=np.uint8), 1, window=window)
        with open_ledger(Path("season"), create=False) as ledger, ledger:
            Event(ledger, 20).add(
                ledger.run(f"{copy} LIMIT 1", number, acquired).lastrowid, acquired, Path("classes.tif")
            )


def _in_child(folder: Path, function: str, *arguments: float) -> None:
    """Everything heavy runs in a child, since a child's peak memory starts from its parent's."""
    call = f"from benchmarks import season; season.{function}(*{arguments})"
    subprocess.run([sys.executable, "-c", call], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of each side of the state and of a pass")
    parser.add_argument("--passes", type=int, nargs="+", default=[6, 60], help="which passes to time, from 2")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it")
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        _in_child(folder, "write_state", arguments.scale)
        print("| Whole process | Seconds | Ratio | CPU seconds | CPU ratio | Peak MiB |\n" + "|---" * 6 + "|")

        def run(title: str, command: list[str], against: tuple[float, ...] = ()) -> tuple[float, ...]:
            seconds, cpu, peak = taken = measure(Case(title, command), folder, 1)
            ratios = [f"{ours / theirs:.2f}" for ours, theirs in zip(taken, against, strict=False)] or ["", ""]
            print(f"| {title} | {seconds:.1f} | {ratios[0]} | {cpu:.1f} | {ratios[1]} | {peak:.0f} |", flush=True)
            return taken

        done = 0
        for number in (1, *arguments.passes):
            if number > done + 1:
                _in_child(folder, "enter_passes", arguments.scale, done + 1, number)
                run(f"Catching up to pass {number - 1}", _BATCH)
            _in_child(folder, "write_scene", arguments.scale, number)
            alone = (
                run(f"Pass {number}: predict", [*_FLOODVIT, "predict", str(_scene(number)), *_LAYERS]) if done else ()
            )
            scene = Path(shutil.move(folder / _scene(number), folder / "inbox"))
            run(f"Pass {number}: added to the season", _BATCH, alone)
            run("Nothing new", _BATCH)
            scene.unlink()
            done = number
        print(f"\nThe ledger takes {(folder / 'season/.floodvit/ledger.sqlite').stat().st_size / 2**20:.0f} MiB.")


if __name__ == "__main__":
    main()
