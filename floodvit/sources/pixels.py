"""A window of calibrated pixels, and what is done to it whatever the product."""

from typing import NamedTuple, Self

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window

from floodvit.sources.bands import Modality

#: Above this reflectance in some band, a pixel with a zero in another is not dark water.
_BRIGHTER_THAN_WATER = 0.12
#: A run of true 0 dB is no longer than a block of buildings, in pixels, and the ground at its ends is not water.
_LONGEST_ZERO_RUN, _DARKEST_NEIGHBOUR_DB = 48, -16.0


class Pixels(NamedTuple):
    values: np.ndarray  #: float32 (band, row, column) in dB or reflectance; NaN in every band where unseen
    hidden: np.ndarray  #: bool (row, column): inside the image, but under cloud, shadow or layover

    def without(self, outside: np.ndarray) -> Self:
        """Put these (row, column) pixels outside the image, in place."""
        if outside.any():
            np.copyto(self.values, np.nan, where=outside)
            np.copyto(self.hidden, False, where=outside)
        return self


def beyond_outline(outline: shapely.Geometry | None, window: Window) -> np.ndarray:
    """Which pixels of a window lie outside an outline that is in the whole grid's pixels. Without one, none does."""
    shape = int(window.height), int(window.width)
    if outline is None:
        return np.zeros(shape, bool)
    return geometry_mask([outline], shape, Affine.translation(window.col_off, window.row_off))


def zero_fill(zeros: np.ndarray, values: np.ndarray, missing: np.ndarray, modality: Modality) -> np.ndarray:
    """Where stored zeros are untagged fill. Left in, it would be the darkest water in the scene.

    All arrays are (band, row, column), except ``missing`` and the result, which are (row, column).
    Zero in every band is fill. Zero in some is fill only in the margins, where one band's swath
    ends before another's: elsewhere it is a true zero, as noise removal leaves over water.
    """
    fill = np.logical_and.reduce(zeros)
    partial = zeros.any(axis=0) & ~fill
    if partial.any():
        full = ~(partial | fill | missing)
        width = full.shape[1]
        first = np.where(full.any(axis=1), full.argmax(axis=1), width)
        last = width - full[:, ::-1].argmax(axis=1)
        rows, columns = np.divmod(np.flatnonzero(partial), width)
        margin = (columns < first[rows]) | (columns >= last[rows])
        if modality is Modality.OPTICAL:
            margin &= (values[:, rows, columns] > _BRIGHTER_THAN_WATER).any(axis=0)
        fill[rows[margin], columns[margin]] = True
    return fill


def true_zero_db(db: np.ndarray) -> np.ndarray:
    """Where the zeros of a lone (row, column) band in dB are bright targets, as rounding or clipping leaves them.

    With no other band to tell by, these are the short runs with land at both ends. All other zeros are fill.
    """
    padded = np.pad(db, ((0, 0), (1, 1)), constant_values=np.nan).ravel()
    zeros = padded == 0
    before, last = np.flatnonzero(zeros[1:] != zeros[:-1]).reshape(-1, 2).T
    on_land = np.minimum(padded[before], padded[last + 1]) > _DARKEST_NEIGHBOUR_DB
    zeros[zeros] = np.repeat(on_land & (last - before <= _LONGEST_ZERO_RUN), last - before)
    return zeros.reshape(len(db), -1)[:, 1:-1]


def average(pixels: Pixels, rows: int, columns: int) -> Pixels:
    """Mean of the seen pixels in each block. A block that is more hidden than seen is hidden."""

    def total(planes: np.ndarray) -> np.ndarray:
        # Strided adds, since numpy reduces over a short axis slowly.
        down = planes[..., ::rows, :].astype(np.float32)
        for start in range(1, rows):
            part = planes[..., start::rows, :]
            down[..., : part.shape[-2], :] += part
        out = down[..., ::columns].copy()
        for start in range(1, columns):
            part = down[..., start::columns]
            out[..., : part.shape[-1]] += part
        return out

    unseen = np.isnan(pixels.values[0])
    np.copyto(pixels.values, 0, where=unseen)
    seen = total(~unseen)
    hidden = total(pixels.hidden) > seen
    seen[hidden | (seen == 0)] = np.nan
    return Pixels(total(pixels.values) / seen, hidden)
