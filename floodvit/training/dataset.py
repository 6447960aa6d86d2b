"""An endless, repeatable sequence of augmented training tiles."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Dataset

from floodvit.errors import InputError
from floodvit.ingest import Modality, Scene
from floodvit.model.card import Card
from floodvit.model.encoding import encode, missing_bands
from floodvit.training.augment import Augmenter
from floodvit.training.augment.sample import Sample
from floodvit.training.labels import Label

#: Large images are cut up, so that augmenting one tile never costs more than a piece.
_PIECE = 512
_MAX_BYTES = 16 * 2**30


class TileDataset(Dataset):
    """Item ``i`` depends only on the seed and ``i``, so a resumed run sees what an unbroken one would.

    The chips are held in memory.
    """

    def __init__(self, chips: Sequence[tuple[Scene, np.ndarray]], card: Card, seed: int) -> None:
        if sum(4 * len(scene.bands) * label.size for scene, label in chips) > _MAX_BYTES:
            raise InputError("training data", f"past the limit of {_MAX_BYTES >> 30} GiB as float32", "Use fewer chips")
        self._card, self._seed = card, seed
        self._augment = Augmenter(Modality(card.modality), card.tile, clouds="hidden" in card.outputs)
        self._pieces = [piece for scene, label in chips for piece in _pieces(scene, label, card)]
        water = np.array([np.count_nonzero(piece.label == Label.WATER) for piece in self._pieces])
        if not water.any():
            raise InputError(
                "training labels", "no pixel is labelled water", "If water is not 1, say so with data.water"
            )
        known = np.array([np.count_nonzero(piece.label != Label.UNKNOWN) for piece in self._pieces])
        # Most chips are nearly dry; those with some water have more to teach.
        weights = known * (1 + np.minimum(water / known, 0.1) * 10)
        self._chance = weights / weights.sum()

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._seed, index])
        sample = self._augment(self._pieces[rng.choice(len(self._pieces), p=self._chance)], rng)
        return encode(sample.values, sample.bands, self._card.channels), sample.label


def _pieces(scene: Scene, label: np.ndarray, card: Card) -> Iterator[Sample]:
    if missing := missing_bands(card.channels, scene.band_names):
        cause = f"the {card.modality} model needs bands that this chip lacks: {', '.join(missing)}"
        raise InputError(scene.source, cause, "Train radar and optical chips separately")
    values = scene.read().values
    label = np.where(np.isnan(values[0]), np.uint8(Label.UNKNOWN), label)
    side = max(_PIECE, card.tile)
    for rows in np.array_split(np.arange(label.shape[0]), max(1, label.shape[0] // side)):
        for columns in np.array_split(np.arange(label.shape[1]), max(1, label.shape[1] // side)):
            part = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            if (label[part] != Label.UNKNOWN).any():
                yield Sample(values[part], scene.band_names, label[part])
