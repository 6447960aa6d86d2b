import shlex
import shutil

import numpy as np
import pytest
import rasterio
from affine import Affine

from floodvit.cli import main
from floodvit.context import DEM, WATER
from tests.layers import about, mapped
from tests.scenes import write, write_radar

DEM_TILE = "Copernicus_DSM_COG_10_N26_00_E0{0}_00_DEM/Copernicus_DSM_COG_10_N26_00_E0{0}_00_DEM.tif"
TILED = {"crs": "EPSG:4326", "tiled": True, "compress": "deflate"}


@pytest.fixture
def context(tmp_path, server):
    """Runs the command on a scene astride 90 E, where tiles of both kinds meet. The east is a lake."""
    for west, wet in ((80, 0), (90, 100)):
        tile = server.root / f"occurrence/occurrence_{west}E_30Nv1_4_2021.tif"
        write(tile, np.full((2000, 2000), wet, "uint8"), transform=Affine(0.005, 0, west, 0, -0.005, 30), **TILED)
    for west in (89, 90):
        heights = np.full((1200, 1200), west, "float32")
        write(
            server.root / DEM_TILE.format(west), heights, transform=Affine(1 / 1200, 0, west, 0, -1 / 1200, 27), **TILED
        )
    scene = write_radar(tmp_path / "scene.tif", crs="EPSG:4326", transform=Affine(1e-4, 0, 89.9872, 0, -1e-4, 26.5))
    addresses = [f"download.{key}_url={server.url}" for key in ("water", "dem")]
    return lambda: main(["context", str(scene), "-o", str(tmp_path / "my cache"), *addresses])


def heights(tmp_path):
    with rasterio.open(next(tmp_path.glob("my cache/copernicus*.tif"))) as dem:
        return [value[0] for value in dem.sample([(89.999, 26.49), (90.001, 26.49)])]


def test_the_printed_option_works_and_a_second_run_needs_no_server(tmp_path, server, context, capsys):
    assert context() == 0
    line, dem = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  --")]
    option, path = shlex.split(line)
    area = mapped(tmp_path, reference_water=path).area_ha
    assert (option, area["flood"], area["water"]) == ("--reference-water", about(area["normal_water"]), 0)
    assert heights(tmp_path) == [89, 90]
    assert mapped(tmp_path, dem=shlex.split(dem)[1]).summary["terrain"]["covered_pct"] == 100
    asked = server.requests()
    shutil.rmtree(server.root / "occurrence")
    assert context() == 0
    assert line in capsys.readouterr().out
    assert server.requests() == asked


def test_the_sea_has_no_tile_and_is_no_data(tmp_path, server, context):
    (server.root / DEM_TILE.format(90)).unlink()
    assert context() == 0
    assert heights(tmp_path) == [89, DEM.nodata]


@pytest.mark.parametrize("fault", [503, 403])
def test_a_failed_download_caches_nothing(tmp_path, server, context, fault):
    server.fail("occurrence_90E_30Nv1_4_2021.tif", *[fault] * 50)
    assert context() == 2
    assert not list(tmp_path.glob("my cache/*"))


def test_a_mirror_without_the_tiles_is_refused(server, context, capsys):
    shutil.rmtree(server.root / "occurrence")
    assert context() == 2
    assert "no tile" in capsys.readouterr().err


def test_tiles_are_named_as_their_publishers_name_them():
    assert WATER.tile(-80, -20) == "occurrence/occurrence_80W_10Sv1_4_2021.tif"
    assert WATER.tile(0, -10) == "occurrence/occurrence_0E_0Nv1_4_2021.tif"
    assert DEM.tile(-78, -13).endswith("/Copernicus_DSM_COG_10_S13_00_W078_00_DEM.tif")
