from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from floodvit import InputError
from floodvit.cli import main
from floodvit.sources.raster import open_raster, read_stored
from floodvit.sources.remote import fetch
from tests.scenes import opened, optical, radar, write
from tests.sources import products as p


@pytest.fixture
def cog(server):
    values = np.tile(radar(), (1, 3, 3)) + np.random.default_rng(0).random((768, 768), "float32")
    write(server.root / "a b.tif", values, ("VV", "VH"), driver="COG", blocksize=256)
    return f"{server.url}/a%20b.tif", values


def test_a_window_costs_only_its_blocks(server, cog):
    url, values = cog
    scene = opened(url)
    before = len(server.requests())
    np.testing.assert_array_equal(scene.read(Window(300, 300, 50, 50)).values, values[:, 300:350, 300:350])
    assert scene.name == "a b"
    assert 0 < sum(size for _, _, size in server.requests()[before:]) < (server.root / "a b.tif").stat().st_size / 4


@pytest.mark.parametrize("faults", [(503, 500), ("cut",), (None, 503), (None, "cut", None, 429)])
def test_passing_faults_are_retried(server, cog, faults):
    url, values = cog
    server.fail("a b.tif", *faults)
    scene = opened(url)
    server.fail("a b.tif", *faults)
    np.testing.assert_array_equal(scene.read().values, values)


def test_a_lasting_fault_is_refused_never_read_as_blank(server, cog):
    scene = opened(cog[0])
    server.fail("a b.tif", None, *[503] * 200)
    with pytest.raises(InputError, match="range request"):
        scene.read()


def test_a_remote_item_is_read_with_its_relative_assets(server):
    local = opened(p.stac_optical(server.root / "items", optical()))
    server.fail("item.json", 502, "cut")
    np.testing.assert_equal(opened(f"{server.url}/items/item.json").read(), local.read())


def test_a_remote_item_cannot_name_a_local_file(server, tmp_path):
    p.stac_item(server.root, {"vv": {"href": write(tmp_path / "vv.tif", radar()[0]).as_uri()}})
    with pytest.raises(InputError, match="only http"):
        opened(f"{server.url}/item.json")


def test_a_token_reaches_no_message_and_no_file(server, cog, tmp_path, capfd):
    urls = [f"{url}?sig=SECRET" for url in (cog[0], f"{server.url}/gone.tif", f"{server.url}/gone.json")]
    assert main(["predict", *urls, "-o", str(tmp_path / "out")]) == 2
    output = capfd.readouterr()
    assert output.err.count("404") == 2
    assert "SECRET" not in output.out + output.err
    assert [b"SECRET" in path.read_bytes() for path in tmp_path.glob("out/*/*")] == [False] * 7


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_tall_blocks_read_in_halves_are_downloaded_once(server, interleave):
    values = np.random.default_rng(0).random((2, 1024, 4096), "float32")
    profile = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate", "zlevel": 1}
    path = write(server.root / "a.tif", values, interleave=interleave, **profile)
    # GDAL's own cache holds less than a row of blocks, as with a wide scene.
    with rasterio.Env(GDAL_CACHEMAX=2**22), open_raster(f"{server.url}/a.tif", in_bulk=True) as dataset:
        strips = [read_stored(dataset, [1, 2], Window(0, top, 4096, 256)) for top in range(0, 1024, 256)]
    np.testing.assert_array_equal(np.hstack(strips), values)
    assert sum(size for _, _, size in server.requests()) < 1.01 * path.stat().st_size
    assert len(server.requests()) < 30


def test_a_link_that_keeps_breaking_costs_no_byte_twice(server):
    content = (server.root / "a.json").write_bytes(bytes(range(256)) * 400)
    server.fail("a.json", *["cut"] * 8)
    assert fetch(f"{server.url}/a.json") == bytes(range(256)) * 400
    assert sum(size for _, _, size in server.requests()) == content
    server.fail("a.json", "cut", "whole")
    assert fetch(f"{server.url}/a.json") == bytes(range(256)) * 400


def test_jpeg_2000_is_read_in_another_thread_than_opened_it(server, capfd):
    values = np.random.default_rng(0).integers(1, 9999, (1, 512, 512), "uint16")
    write(server.root / "a.jp2", values, driver="JP2OpenJPEG", quality=100, reversible=True, blockxsize=128)
    with ThreadPoolExecutor(1) as pool, pool.submit(open_raster, f"{server.url}/a.jp2").result() as dataset:
        np.testing.assert_array_equal(read_stored(dataset, [1], Window(0, 0, 512, 512)), values)
    assert not capfd.readouterr().err


def test_a_file_that_is_cut_short_replaced_or_served_without_ranges_is_refused(server, cog):
    path, whole = server.root / "a b.tif", Window(0, 0, 768, 768)
    with open_raster(cog[0]) as dataset:
        path.write_bytes(path.read_bytes()[:-99_000])
        with pytest.raises(InputError, match="changed while"):
            read_stored(dataset, [1], whole)
    with open_raster(cog[0]) as dataset, pytest.raises(InputError, match="truncated"):
        read_stored(dataset, [1, 2], whole)
    server.fail("a b.tif", "whole")
    with pytest.raises(InputError, match="does not answer a range request"):
        opened(cog[0])
