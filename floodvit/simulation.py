"""The demo's district: a radar scene of a river in flood, and the layers that go with it. None of it is real."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from scipy import ndimage

from floodvit.grid import Grid
from floodvit.writing import geotiff

_SIZE = 1024
_LOOKS = 5
_GRID = Grid(CRS.from_epsg(32646), Affine(10, 0, 480_000, 0, -10, 2_950_000), _SIZE, _SIZE)
#: Columns and rows of the scene.
_VILLAGES = [(120, 180), (420, 250), (800, 200), (150, 720), (560, 620), (720, 640), (850, 470), (480, 900), (900, 800)]
_CIRCLES = {"North": (400, 130), "West": (90, 520), "Central": (520, 600), "East": (930, 420), "South": (640, 1020)}
_ROADS = [(0, 1, 2, 6, 8, 7, 3, 0), (1, 4, 7), (4, 5, 8)]
#: Longitude and latitude of a paddy.
DOUBTFUL_SPOT = (92.8275, 26.5965)


class Simulation(NamedTuple):
    values: np.ndarray  #: VV and VH in dB
    water: np.ndarray
    occurrence: np.ndarray  #: the percent of the time that the ground is wet in a usual year
    elevation: np.ndarray


def simulate(seed: int = 0) -> Simulation:
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:_SIZE, :_SIZE]

    def relief(scale: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal((_SIZE, _SIZE)), scale)
        return field / field.std()

    river = np.abs(rows - 480 - 110 * np.sin(columns / 120) - 35 * np.sin(columns / 47))
    tributary = np.abs(columns - 250 - 0.2 * rows - 22 * np.sin(rows / 31)) + np.where(rows > 560, 99, 0)
    basin = np.hypot((rows - 560) / 210, (columns - 640) / 330)
    field = (rows + columns // 5) // 28, (columns - rows // 5) // 36
    paddy = (np.abs(field[0] - 30.5) + np.abs(field[1] - 3) < 3) | (np.abs(field[0] - 14.5) + np.abs(field[1] - 17) < 2)
    channels = (river < 16) | (tributary < 3)
    lowness = basin + 0.17 * relief(22) + 0.04 * relief(5)
    knoll = np.hypot(rows - _VILLAGES[5][1], columns - _VILLAGES[5][0]) + 4 * relief(6)
    water = channels | paddy | ((lowness < 0.85) & (knoll > 28))
    hill = 320 * np.exp(-((np.hypot((rows - 90) / 1.3, columns - 640) / 75) ** 2))
    elevation = 40 + 4 * np.minimum(lowness, 1.6) + 5 * (knoll < 28) - 3 * channels - columns / 300 + hill
    # The hill's far side is in the radar's shadow, which is as dark as water.
    shadow = np.gradient(hill, axis=1) + 0.3 * relief(9) < -2.6

    land = np.array([-9.0, -15.5])[:, None, None] + rng.normal(0, 1, (64, 64))[field] + 0.7 * relief(4)
    power = 10 ** (np.where(water | shadow, np.array([-21.0, -27.5])[:, None, None], land) / 10)
    power = ndimage.gaussian_filter(power * rng.gamma(_LOOKS, 1 / _LOOKS, power.shape), (0, 0.5, 0.5))
    usual = np.select([ndimage.binary_dilation(wet, iterations=2) for wet in (channels, paddy)], [95, 25])
    return Simulation(
        (10 * np.log10(power)).astype(np.float32), water, usual.astype(np.uint8), elevation.astype(np.float32)
    )


def write_demo(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The scene, and the settings that go with it."""
    values, _, occurrence, elevation = simulate()
    # The swath ends before the district does.
    rows, columns = np.ogrid[:_SIZE, :_SIZE]
    values[:, rows + 0.6 * columns > 1440] = np.nan
    rows, columns = np.ogrid[4:_SIZE:8, 4:_SIZE:8]
    people = sum(18 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 30**2) for x, y in _VILLAGES) + 0.3
    district = shapely.Point(540, 560).buffer(680, quad_segs=3)
    circles = shapely.voronoi_polygons(shapely.MultiPoint(list(_CIRCLES.values())), extend_to=district, ordered=True)
    villages = zip(*_GRID.lonlat(*np.array(_VILLAGES).T), strict=True)

    def save(name: str, content: bytes) -> str:
        # Left untouched, the scene stays the same scene, and its map is replaced rather than numbered.
        path = folder / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return str(path)

    outlines = {f"{name} circle": part & district for name, part in zip(_CIRCLES, circles.geoms, strict=True)}
    roads = {f"Road {n}": shapely.LineString([_VILLAGES[stop] for stop in road]) for n, road in enumerate(_ROADS, 1)}
    roads["Highway"] = shapely.LineString([(0, 120), _VILLAGES[0]])
    roads["Ghat road"] = shapely.LineString([_VILLAGES[7], (500, 1024)])
    table = "".join(f"Village {n},{lon:.5f},{lat:.5f}\n" for n, (lon, lat) in enumerate(villages, 1))
    return Path(save("simulated_flood.tif", _geotiff(values, ("VV", "VH")))), {
        "ingest.acquired": "2024-07-04T11:57Z",
        "reference.water": save("simulated_layers/usual_water.tif", _geotiff(occurrence[None], ("percent",))),
        "terrain.dem": save("simulated_layers/dem.tif", _geotiff(elevation[None, 1::2, 1::2], ("metres",))),
        "impact.population": save("simulated_layers/people.tif", _geotiff(np.array([people], np.float32), ("people",))),
        "impact.districts": [save("simulated_layers/Circles.geojson", _geojson(outlines))],
        "impact.roads": [save("simulated_layers/roads.geojson", _geojson(roads))],
        "impact.places": [save("simulated_layers/villages.csv", f"name,longitude,latitude\n{table}".encode())],
    }


def _geotiff(values: np.ndarray, names: tuple[str, ...]) -> bytes:
    step = _SIZE // values.shape[1]
    return geotiff(values, names, _GRID.coarsen(step, step), {"SENSOR": "simulated radar"})


def _geojson(shapes: dict[str, shapely.Geometry]) -> bytes:
    placed = shapely.transform(list(shapes.values()), _GRID.lonlat, interleaved=False)
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(shape)}
        for name, shape in zip(shapes, placed, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()
