import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodvit import InputError
from floodvit.tiling import TilingConfig, map_tiles, spans


def stitched(function, image, strip_rows, tile, overlap):
    strips = (image[:, top : top + strip_rows] for top in range(0, image.shape[1], strip_rows))
    return np.concatenate(list(map_tiles(function, strips, image.shape[1:], tile, TilingConfig(overlap))), axis=1)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 50), st.integers(0, 12))
def test_an_identity_function_gives_the_image_back(height, width, strip_rows, overlap):
    image = np.random.default_rng(0).random((2, height, width), np.float32)

    def identity(tiles):
        tiles = list(tiles)
        assert {tile.shape for tile in tiles} == {(2, 16, 16)}
        return tiles

    np.testing.assert_allclose(stitched(identity, image, strip_rows, 16, overlap), image, atol=1e-5)


@given(st.integers(257, 5000), st.integers(0, 192))
def test_neighbours_overlap_at_least_as_asked(length, overlap):
    starts = [start for start, _ in spans(length, 256, overlap)]
    assert (starts[0], starts[-1]) == (0, length - 256)
    assert np.diff(starts).max() <= 256 - overlap


def test_tiles_that_disagree_wholly_leave_no_step():
    rng = np.random.default_rng(0)
    result = stitched(lambda tiles: [tile + rng.integers(2) for tile in tiles], np.zeros((1, 928, 928)), 256, 256, None)
    assert np.ptp(result) > 0.99
    assert max(np.abs(np.diff(result, axis=axis)).max() for axis in (1, 2)) < 0.07


def test_strips_are_read_only_as_needed():
    strips = iter([np.zeros((1, 16, 16))] * 100)
    next(map_tiles(list, strips, (1600, 16), 16, TilingConfig(4)))
    assert len(list(strips)) == 98, "one row of tiles is blended while the next is computed"


def test_an_overlap_as_large_as_the_tile_is_refused():
    with pytest.raises(InputError, match=r"tiling\.overlap"):
        stitched(list, np.zeros((1, 40, 40)), 8, 16, 16)


@given(st.integers(513, 30_000))
def test_all_tiles_but_the_last_share_one_grid_of_tokens(length):
    starts = [start for start, _ in spans(length, 512, 32)]
    assert not any(start % 32 for start in starts[:-1])
    assert min(np.diff(starts)) > 0
