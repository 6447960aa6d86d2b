import numpy as np

from floodvit.model.encoding import Channel, encode, missing_bands

CHANNELS = [Channel("copol", -23, 0), Channel("crosspol", -28, -5, stand_in="copol")]


def test_values_are_clipped_and_stretched_and_unseen_is_zero():
    values = np.float32([[[-40, -5, 9, np.nan]], [[-30, -17.25, 3, np.nan]]])
    np.testing.assert_allclose(encode(values, ["crosspol", "copol"], CHANNELS)[:, 0], [[-1, -0.5, 1, 0], [-1, 1, 1, 0]])


def test_a_missing_band_repeats_its_stand_in():
    np.testing.assert_allclose(encode(np.float32([[[-17.25]]]), ["copol"], CHANNELS).ravel(), [-0.5, -0.5])
    assert missing_bands(CHANNELS, ["crosspol"]) == ["copol"]


def test_a_log_channel_is_centred_on_the_geometric_mean():
    encoded = encode(np.float32([[[-1, 0.09, 0.99]]]), ["nir"], [Channel("nir", 0, 0.99, log_shift=0.01)])
    np.testing.assert_allclose(encoded.ravel(), [-1, 0, 1], atol=1e-6)
