"""The demo's radar scene: a river, a flood, fields and speckle. None of it is real."""

from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.io import MemoryFile
from scipy import ndimage

_SIZE = 1024
_LOOKS = 5


def simulate(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """VV and VH in dB, and where the water is."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:_SIZE, :_SIZE]

    def relief(scale: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal((_SIZE, _SIZE)), scale)
        return field / field.std()

    river = np.abs(rows - 480 - 110 * np.sin(columns / 120) - 35 * np.sin(columns / 47))
    tributary = np.abs(columns - 250 - 0.2 * rows - 22 * np.sin(rows / 31)) + np.where(rows > 560, 99, 0)
    basin = np.hypot((rows - 560) / 210, (columns - 640) / 330)
    water = (river < 16) | (tributary < 3) | (basin + 0.17 * relief(22) + 0.04 * relief(5) < 0.85)

    fields = rng.normal(0, 1, (64, 64))[(rows + columns // 5) // 28, (columns - rows // 5) // 36]
    land = np.array([-9.0, -15.5])[:, None, None] + fields + 0.7 * relief(4)
    power = 10 ** (np.where(water, np.array([-21.0, -27.5])[:, None, None], land) / 10)
    power = ndimage.gaussian_filter(power * rng.gamma(_LOOKS, 1 / _LOOKS, power.shape), (0, 0.5, 0.5))
    return (10 * np.log10(power)).astype(np.float32), water


def write_demo_scene(path: Path) -> None:
    profile = {"driver": "GTiff", "width": _SIZE, "height": _SIZE, "count": 2, "dtype": "float32"}
    with MemoryFile() as memory:
        with memory.open(**profile, crs="EPSG:32646", transform=Affine(10, 0, 480_000, 0, -10, 2_950_000)) as scene:
            scene.write(simulate()[0])
            scene.descriptions = ("VV", "VH")
            scene.update_tags(SENSOR="simulated radar")
        content = memory.read()
    # Left untouched, it stays the same scene, and its map is replaced rather than numbered.
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
