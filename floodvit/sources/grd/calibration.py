"""From a GRD's digital numbers (DN) to sigma0: the calibration table, thermal noise and border noise."""

from dataclasses import dataclass, replace
from itertools import pairwise
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from rasterio.windows import Window

from floodvit.sources.files import File
from floodvit.sources.grd.annotation import numbers, parsing

#: Before mid-2015 the noise table had to be multiplied by this and by the first or second power of the `dn` table.
#: It is the constant for IW in ESA's note "Masking no-value pixels on GRD products".
_EARLY_NOISE_SCALE = 75088.7
_USUAL_NOISE_SIGMA0 = 10**-2.5

#: A table is held at every pixel of its lines. A real one has some 30 lines of 26,000.
_MAX_TABLE_VALUES = 20_000_000

#: Border noise lies within this many pixels of the image's edges.
_BORDER_PX = 2000
#: No echo from the ground, with the receiver's own noise on top, averages below this share of that noise.
_BELOW_NOISE = 0.6
#: ESA's threshold, for where the noise table is empty.
_BORDER_DN = 30
_BORDER_BOX = 9
#: Border noise is judged from the pixels up to this far away.
BORDER_REACH = 2 * (_BORDER_BOX // 2) + 1


@dataclass(frozen=True, eq=False)
class Table:
    """Values that ESA gives at some pixels of some lines, and that are bilinear between."""

    lines: np.ndarray
    values: np.ndarray  #: float32 (one of ``lines``, every pixel)

    @classmethod
    def parse(cls, vectors: list[Element], key: str, width: int) -> Table:
        if len(vectors) * width > _MAX_TABLE_VALUES:
            raise ValueError(f"{key} has too many lines")
        rows = {
            int(numbers(vector, "line")[0]): np.interp(np.arange(width), numbers(vector, "pixel"), numbers(vector, key))
            for vector in vectors
        }
        if not rows:
            raise ValueError(f"no {key}")
        return cls(np.array(sorted(rows)), np.array([rows[line] for line in sorted(rows)], np.float32))

    def on(self, window: Window) -> np.ndarray:
        rows, columns = window.toslices()
        position = np.interp(np.arange(rows.start, rows.stop), self.lines, np.arange(len(self.lines)))
        above, weight = position.astype(int), (position % 1).astype(np.float32)[:, None]
        out = np.empty((window.height, window.width), np.float32)
        for top, bottom in pairwise([0, *np.flatnonzero(np.diff(above)) + 1, len(out)]):
            pair = self.values[above[top] : above[top] + 2, columns]
            np.multiply(weight[top:bottom], pair[-1] - pair[0], out=out[top:bottom])
            out[top:bottom] += pair[0]
        return out


@dataclass(frozen=True, eq=False)
class AzimuthNoise:
    """The factor on the noise along the lines of one block of a sub-swath."""

    rows: range
    columns: range
    lines: np.ndarray
    factors: np.ndarray

    @classmethod
    def parse(cls, vector: Element) -> AzimuthNoise:
        rows, columns = (
            range(int(numbers(vector, f"first{key}")[0]), int(numbers(vector, f"last{key}")[0]) + 1)
            for key in ("AzimuthLine", "RangeSample")
        )
        return cls(rows, columns, *np.stack([numbers(vector, "line"), numbers(vector, "noiseAzimuthLut")]))

    def apply(self, noise: np.ndarray, window: Window) -> None:
        rows, columns = (
            np.clip([own.start - first, own.stop - first], 0, size)
            for own, first, size in zip(
                (self.rows, self.columns), (window.row_off, window.col_off), noise.shape, strict=True
            )
        )
        factors = np.interp(np.arange(*rows) + window.row_off, self.lines, self.factors).astype(np.float32)
        noise[slice(*rows), slice(*columns)] *= factors[:, None]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The tables of one polarisation: ``sigma0 = (DN ** 2 - noise) * gain``."""

    gain: Table  #: 1 / sigmaNought ** 2
    range_noise: Table
    azimuth_noise: tuple[AzimuthNoise, ...]  #: none before March 2018

    def noise(self, window: Window) -> np.ndarray:
        """Thermal noise in DN squared."""
        noise = self.range_noise.on(window)
        for block in self.azimuth_noise:
            if block.columns.start < window.col_off + window.width and block.columns.stop > window.col_off:
                block.apply(noise, window)
        return noise

    def sigma0(self, dn: np.ndarray, window: Window, border: np.ndarray | None = None) -> np.ndarray:
        """Float32 power for the ``dn`` of a window. Without its noise, dark water may be negative.

        Fill is NaN, and so is border noise, which is looked for where ``border`` is true.
        """
        power, noise = np.square(dn, dtype=np.float32), self.noise(window)
        fill = dn == 0
        if border is not None:
            fill |= border & _border_noise(power, noise, fill)
        power -= noise
        power *= self.gain.on(window)
        if fill.any():
            power[fill] = np.nan
        return power


def read_calibration(calibration: File, noise: File, width: int) -> Calibration:
    with parsing(calibration) as root:
        sigma = Table.parse(root.findall("*/calibrationVector"), "sigmaNought", width)
        if sigma.values.min() < 1:
            raise ValueError("sigmaNought is impossibly small")
        gain, dn = replace(sigma, values=sigma.values**-2), root.find("*/calibrationVector[dn]")
        dn_scale = 1.0 if dn is None else float(numbers(dn, "dn")[0])
        if dn_scale < 1:
            raise ValueError("dn is impossibly small")
    with parsing(noise) as root:
        if vectors := root.findall("*/noiseVector"):
            return Calibration(gain, _rescaled(Table.parse(vectors, "noiseLut", width), gain, dn_scale), ())
        blocks = tuple(map(AzimuthNoise.parse, root.findall("*/noiseAzimuthVector")))
        return Calibration(gain, Table.parse(root.findall("*/noiseRangeVector"), "noiseRangeLut", width), blocks)


def _rescaled(noise: Table, gain: Table, dn_scale: float) -> Table:
    """A noise table of the old format in DN squared. Its level tells its scale, as those are 26 dB apart."""
    if not (stated := noise.values[noise.values > 0]).size:
        return noise
    scales = np.array([1, _EARLY_NOISE_SCALE * dn_scale, _EARLY_NOISE_SCALE * dn_scale**2])
    errors = np.log(scales * np.median(stated) * np.median(gain.values) / _USUAL_NOISE_SIGMA0)
    return replace(noise, values=noise.values * np.float32(scales[np.abs(errors).argmin()]))


def border_zone(window: Window, shape: tuple[int, int]) -> np.ndarray | None:
    """Which pixels of a window are near enough to the image's edges to be border noise. None if none is."""
    lines, pixels = (
        np.abs(np.arange(*span) + 0.5 - size / 2) > size / 2 - _BORDER_PX
        for span, size in zip(window.toranges(), shape, strict=True)
    )
    return lines[:, None] | pixels if lines.any() or pixels.any() else None


def _border_noise(power: np.ndarray, noise: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """Where the processor left faint numbers in place of zeros, which would pass for calm water.

    Real water is told from them by the thermal noise, which is in every real pixel. ``power`` and ``noise`` are in DN
    squared. The mask is widened by half its box, to take in the pixels that bright neighbours would vouch for.
    """
    floor = noise * np.float32(_BELOW_NOISE)
    floor[noise <= 0] = _BORDER_DN**2
    excess = power - floor
    excess[fill] = 0
    # Whole numbers add up exactly, so the answer does not depend on where the window starts.
    total = cv2.boxFilter(np.rint(excess, out=excess), -1, (_BORDER_BOX, _BORDER_BOX), normalize=False)
    faint = (total < 0) & ~fill
    return cv2.dilate(faint.view(np.uint8), np.ones((_BORDER_BOX + 2,) * 2, np.uint8)).view(bool)
