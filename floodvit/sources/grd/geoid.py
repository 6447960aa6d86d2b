"""The EGM96 geoid. A DEM's heights are above it, while an orbit is measured against the WGS 84 ellipsoid.

egm96.tif is the 15 arc-minute grid of NGA and NASA, which is in the public domain. It is PROJ's egm96_15.gtx, from
Debian's proj-data 9.1.1, rounded to decimetres and stored as deflated int16.
"""

from functools import cache
from pathlib import Path

import numpy as np
from pyproj import CRS

from floodvit.errors import InputError
from floodvit.sources.dem import Dem
from floodvit.sources.raster import open_raster

_NODES_PER_DEGREE = 4


@cache
def _decimetres() -> np.ndarray:
    """The nodes, from 90 N to 90 S and from 180 W eastwards."""
    with open_raster(str(Path(__file__).with_name("egm96.tif"))) as dataset:
        return dataset.read(1)


def is_ellipsoidal(dem: Dem) -> bool:
    """Whether its CRS says that its heights are above the ellipsoid, as EPSG:4979 does, and not above sea level."""
    systems = map(CRS.from_user_input, {file.grid.crs for file in dem.layer.files})
    if len(kinds := {crs.axis_info[-1].name.lower() == "ellipsoidal height" for crs in systems}) > 1:
        cause = "only some of these files have heights above the ellipsoid"
        raise InputError(dem.layer.name, cause, "Give the tiles of one DEM")
    return kinds.pop()


def geoid_height(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Metres from the ellipsoid up to sea level, interpolated bilinearly. Longitude may run past 180."""
    nodes = _decimetres()
    row, down = np.divmod((90 - lat) * _NODES_PER_DEGREE, 1)
    column, across = np.divmod((lon + 180) * _NODES_PER_DEGREE, 1)
    west, east = ((column.astype(int) + step) % nodes.shape[1] for step in (0, 1))
    rows = (np.clip(row.astype(int) + step, 0, len(nodes) - 1) for step in (0, 1))
    north, south = (nodes[at, west] * (1 - across) + nodes[at, east] * across for at in rows)
    return (north * (1 - down) + south * down) / 10
