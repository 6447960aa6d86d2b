import numpy as np

from floodvit.floodmap.evidence import PatchSums
from floodvit.strip import HAND


def test_the_mean_of_a_missing_band_is_unknown_and_can_be_rounded():
    sums = PatchSums(np.ones(50), np.ones(50), {})
    # numpy gives this block of memory to the next array of its size.
    np.full(50, 1e308)
    with np.errstate(over="raise"):
        assert sums.mean(HAND).round(1).tolist() == [None] * 50
