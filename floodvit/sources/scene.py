"""The one type that every reader returns: a grid, and windowed reads of calibrated bands."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.memory import row_blocks
from floodvit.sources.bands import SAR_BANDS, Band, Modality, Units, blank_out, to_db, to_power
from floodvit.sources.border import BorderNoise, find_border_noise, suspect_rows
from floodvit.sources.files import identity_of, stamp
from floodvit.sources.pixels import Pixels, average, beyond_outline, true_zero_db, zero_fill
from floodvit.sources.quality import QualityMask
from floodvit.sources.raster import open_raster, read_stored
from floodvit.sources.times import describe_pass

_STRIP_ROWS = 256
_MAX_STRIP_ROWS = 1024
#: Past this width memory matters more, so a GeoTIFF's tall blocks are read in halves, even if decoded twice.
_WIDE = 16_000


@dataclass(frozen=True)
class Scene:
    """One pass of one sensor. It holds no pixels and no open file.

    Every file covers the ground of ``native``, though its pixels may be coarser.
    """

    name: str
    source: str  #: what the user gave
    sensor: str
    native: Grid
    bands: tuple[Band, ...]
    masks: tuple[QualityMask, ...] = ()
    acquired: datetime | None = None
    notes: tuple[str, ...] = ()  #: why it was read this way
    warnings: tuple[str, ...] = ()
    area: Window | None = None  #: the part of ``native`` to read
    outline: Any = None  #: a shapely polygon in ``native``'s pixels; what lies beyond it is outside
    factors: tuple[int, int] = (1, 1)  #: native rows and columns averaged into one pixel
    masks_border_noise: bool = True  #: radar only; finding it may take a second pass over the files

    @property
    def modality(self) -> Modality:
        return Modality.SAR if self.bands[0].name in SAR_BANDS else Modality.OPTICAL

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands)

    @property
    def files(self) -> list[str]:
        return sorted({band.path for band in self.bands} | {mask.path for mask in self.masks})

    @property
    def pass_facts(self) -> dict[str, str | None]:
        return describe_pass(self.sensor, self.acquired)

    @cached_property
    def identity(self) -> str:
        """The same for the same part of the same, unmodified files; otherwise different, whatever their names."""
        part = tuple(self.native.transform), self.native_window.flatten(), self.outline and self.outline.wkb
        return identity_of(str(self.acquired), part, [(stamp(band.path), band.index) for band in self.bands])

    @cached_property
    def grid(self) -> Grid:
        """The grid of what `read` returns, and of the maps."""
        return self.native.crop(self.native_window).coarsen(*self.factors)

    def aligned_with(self, other: Scene) -> Scene:
        """The whole scene, on the other's pixels if it has none of its own yet."""
        return self

    def require_readable(self) -> None:
        """Refuse a scene that has a grid, but lacks something that its pixels need."""

    def read(self, window: Window | None = None) -> Pixels:
        """One window of `grid`, or all of it. Use `strips` on anything larger than a chip."""
        (pixels,) = self.read_windows([window or Window(0, 0, self.grid.width, self.grid.height)])
        return pixels

    def strips(self) -> Generator[Pixels]:
        """Full-width strips from the top, sized so that each block of the file is decoded once."""
        with open_raster(self.bands[0].path) as dataset:
            block = min(dataset.block_shapes[0][0], _MAX_STRIP_ROWS)
            if dataset.driver == "GTiff" and block > _STRIP_ROWS and self.native_window.width > _WIDE:
                block //= 2
        rows = -(-block * max(1, _STRIP_ROWS // block) // self.factors[0])
        yield from self.read_windows(self.windows(rows))

    def windows(self, rows: int | None = None) -> Iterator[Window]:
        """Full-width strips of `grid`, from the top."""
        (height, width), rows = self.grid.shape, rows or _STRIP_ROWS
        return (Window(0, top, width, min(rows, height - top)) for top in range(0, height, rows))

    def read_windows(self, windows: Iterable[Window]) -> Generator[Pixels]:
        """Read several windows of `grid`, opening each file once."""
        with self._opened() as datasets:
            for window in windows:
                yield self._read(datasets, window)

    def describe(self) -> dict[str, Any]:
        """How the input is read, as plain data."""
        facts = ("label", "index", "units", "scale", "offset", "noise")
        return {
            "source": self.source,
            "modality": self.modality,
            "bands": {band.name: {fact: getattr(band, fact) for fact in facts} for band in self.bands},
            "masks": sorted({mask.kind for mask in self.masks}),
            **self.grid.describe(),
            "native_pixel_m": round(max(self.native.pixel_m), 2),
            "notes": list(self.notes),
        }

    @property
    def native_window(self) -> Window:
        return self.area or Window(0, 0, self.native.width, self.native.height)

    @contextmanager
    def _opened(self) -> Generator[dict[str, DatasetReader]]:
        with ExitStack() as stack:
            datasets = {}
            for path in self.files:
                datasets[path] = open_raster(path, in_bulk=True)
                stack.callback(datasets[path].close)
            yield datasets

    @cached_property
    def _border_noise(self) -> BorderNoise:
        # Neither the user's outline nor a quality mask is an edge of the swath.
        bare = replace(self, outline=None, masks=())
        with bare._opened() as datasets:
            return find_border_noise(
                lambda window: bare._read_native(datasets, window).values[0],
                self.bands[0],
                self.native,
                self.native_window,
            )

    def _native(self, window: Window) -> Window:
        """A window of `grid` as one of ``native``."""
        (rows, columns), whole = self.factors, self.native_window
        left, top, width, height = map(int, window.flatten())
        native = Window(whole.col_off + left * columns, whole.row_off + top * rows, width * columns, height * rows)
        return native.intersection(whole)

    def _read(self, datasets: dict[str, DatasetReader], window: Window) -> Pixels:
        native = self._native(window)
        values, hidden = self._read_native(datasets, native)
        if self.modality is Modality.SAR and self.masks_border_noise:
            suspect = suspect_rows(values[0], self.bands[0], native, self.native)
            if suspect.any():
                blank_out(values, self._border_noise.mask(values[0], native) & suspect[:, None])
        units = self.bands[0].units
        if self.factors != (1, 1):
            if units is Units.DB:
                values, units = to_power(values), Units.POWER
            values, hidden = average(Pixels(values, hidden), *self.factors)
        return Pixels(to_db(values) if units in (Units.POWER, Units.AMPLITUDE) else values, hidden)

    def _read_native(self, datasets: dict[str, DatasetReader], window: Window) -> Pixels:
        """One window of ``native``, masked and calibrated. Radar is in dB if it is stored so, or else in power."""

        def stored(path: str, indexes: list[int]) -> np.ndarray:
            dataset = datasets[path]
            down, across = dataset.height / self.native.height, dataset.width / self.native.width
            own = Window(window.col_off * across, window.row_off * down, window.width * across, window.height * down)
            return read_stored(dataset, indexes, own, (window.height, window.width))

        parts = [stored(path, [b.index for b in group]) for path, group in groupby(self.bands, lambda b: b.path)]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        outside = np.concatenate([self._calibrate(values[:, rows]) for rows in row_blocks(values)])
        for band, plane in zip(self.bands, values, strict=True):
            # The sample that confirmed the offset may have been all cloud.
            if band.has_s2_offset and band.contradicts_offset(plane[::4, ::4], 0.1):
                raise InputError(
                    self.source, "the declared offset of 1000 is not in the pixels", "Give ingest.offset=0"
                )
        hidden = np.zeros_like(outside)
        for mask in self.masks:
            masked, beyond = mask.decode(stored(mask.path, [mask.index])[0], datasets[mask.path].nodata)
            hidden |= masked
            outside |= beyond
        for rows in row_blocks(values):
            blank_out(values[:, rows], outside[rows] | hidden[rows])
        return Pixels(values, hidden).without(beyond_outline(self.outline, window))

    def _calibrate(self, values: np.ndarray) -> np.ndarray:
        """Calibrate some whole rows of stored (band, row, column) values in place. Returns where they are fill."""
        zeros = values == 0
        for band, plane in zip(self.bands, values, strict=True):
            band.calibrate(plane)
        outside = np.logical_or.reduce(np.isnan(values))
        if not zeros.any():
            return outside
        if len(values) == 1 and self.bands[0].units is Units.DB and not self.bands[0].offset:
            return outside | zeros[0] & ~true_zero_db(values[0])
        return outside | zero_fill(zeros, values, outside, self.modality)
