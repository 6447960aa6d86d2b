import numpy as np
import pytest

from floodvit.ingest import Modality
from floodvit.training.augment import Augmenter
from floodvit.training.augment.sample import Sample
from floodvit.training.labels import Label
from tests.scenes import OPTICAL, optical, radar, square


def test_contrast_and_the_no_data_label_survive_in_db():
    values, label = radar(), square().astype("uint8")
    values[:, :, 120:136] = np.nan
    label[120:136] = Label.UNKNOWN
    chip = Sample(values, ("copol", "crosspol"), label)
    before = values.copy(), label.copy()
    augment, contrasts = Augmenter(Modality.SAR, 256, clouds=False), []
    with_gaps = 0
    for seed in range(100):
        out = augment(chip, np.random.default_rng(seed))
        assert set(np.unique(out.label)) <= {0, 1, 255}
        assert (out.label[np.isnan(out.values).any(axis=0)] == Label.UNKNOWN).all()
        # A few tiles are drawn afresh, and keep nothing of the chip.
        unknown = (out.label == Label.UNKNOWN).mean()
        assert unknown > 0.04 or not np.isnan(out.values).any()
        with_gaps += unknown > 0.04
        if (out.label == Label.WATER).any() and (out.label == Label.DRY).any():
            water, land = (np.median(out.values[0][out.label == kind]) for kind in (Label.WATER, Label.DRY))
            assert water < land - 3 < -3
            contrasts.append(land - water)
    assert with_gaps >= 95
    assert len(contrasts) > 90
    assert np.median(contrasts) > 11
    np.testing.assert_equal((values, label), before)


@pytest.mark.parametrize("clouds", [True, False])
def test_optical_tiles_repeat_with_their_seed_and_are_clouded_only_on_request(clouds):
    chip = Sample(optical(), OPTICAL, square().astype("uint8"))
    augment = Augmenter(Modality.OPTICAL, 128, clouds)
    first, again = ([augment(chip, np.random.default_rng(seed)) for seed in range(30)] for _ in range(2))
    np.testing.assert_equal(first, again)
    assert any((tile.label == Label.HIDDEN).any() for tile in first) == clouds
    assert {("green", "red", "nir"), OPTICAL} < {tile.bands for tile in first}
