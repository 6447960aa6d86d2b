"""The fast resampler gives what GDAL's warper does."""

import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import Resampling

from floodvit.grid import Grid
from floodvit.sources.overlay import reproject_to_match
from floodvit.sources.resample import resample
from tests.scenes import UTM


@pytest.mark.parametrize("bilinear", [False, True])
def test_a_layer_in_degrees_lands_where_gdal_puts_it(bilinear):
    target = Grid(CRS.from_epsg(32646), UTM @ Affine.translation(-25_000, 0), 500, 6000)
    west, _, _, north = target.footprint.bounds
    # It stops short of the strip's east and south.
    source = Grid(CRS.from_epsg(4326), Affine(1 / 3600, 0, west, 0, -1 / 3600, north), 150, 2000)
    values = np.indices(source.shape, "float32").sum(axis=0)
    expected, method = np.full(target.shape, np.nan, "float32"), Resampling(int(bilinear))

    def read(window):
        return values[window.toslices()]

    reproject_to_match(read, source, target, expected, resampling=method)
    found = resample(read, source, target, np.float32("nan"), bilinear)
    assert 0.1 < np.isnan(expected).mean() < 0.5
    assert (np.isnan(found) != np.isnan(expected)).mean() < 0.001
    # The values count cells, and GDAL itself may be an eighth of one off.
    assert np.nanmean(np.abs(found - expected)) < 0.1
