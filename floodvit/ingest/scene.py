"""The one type that every reader returns: a grid, and windowed reads of calibrated bands."""

import hashlib
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.io import DatasetReader
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.ingest.bands import SAR_BANDS, Band, Modality, Units, to_db, to_power
from floodvit.ingest.quality import QualityMask
from floodvit.ingest.raster import open_raster, read_stored
from floodvit.ingest.remote import display

_STRIP_ROWS = 256
_MAX_STRIP_ROWS = 1024


class Pixels(NamedTuple):
    values: np.ndarray  #: float32 (band, row, column) in dB or reflectance; NaN in every band where unseen
    hidden: np.ndarray  #: bool (row, column): inside the image, but under cloud, shadow or layover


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
        """The sensor and the pass time, as every output states them."""
        return {"sensor": self.sensor, "acquired_utc": f"{self.acquired:%Y-%m-%dT%H:%M:%SZ}" if self.acquired else None}

    @cached_property
    def identity(self) -> str:
        """The same for the same part of the same, unmodified files; otherwise different, whatever their names."""
        facts: list[object] = [
            self.acquired,
            self.native.transform,
            self.native_window,
            self.outline and self.outline.wkb,
        ]
        for path in self.files:
            # For a member of an archive, the archive is what lies on disk.
            shown = Path(display(path))
            on_disk = (
                None if path.startswith("/vsicurl/") else next(filter(Path.is_file, (shown, *shown.parents)), None)
            )
            facts.append(
                (on_disk.resolve(), shown.name, on_disk.stat().st_size, on_disk.stat().st_mtime_ns) if on_disk else path
            )
        return hashlib.sha256(ascii([str(fact) for fact in facts]).encode()).hexdigest()[:16]

    @cached_property
    def grid(self) -> Grid:
        """The grid of what `read` returns, and of the maps."""
        return self.native.crop(self.native_window).coarsen(*self.factors)

    def read(self, window: Window | None = None) -> Pixels:
        """One window of `grid`, or all of it. Use `strips` on anything larger than a chip."""
        (pixels,) = self.read_windows([window or Window(0, 0, self.grid.width, self.grid.height)])
        return pixels

    def strips(self) -> Generator[Pixels, None, None]:
        """Full-width strips from the top, sized so that each block of the file is decoded once."""
        with open_raster(self.bands[0].path) as dataset:
            block = min(dataset.block_shapes[0][0], _MAX_STRIP_ROWS)
        rows = -(-block * max(1, _STRIP_ROWS // block) // self.factors[0])
        height, width = self.grid.shape
        yield from self.read_windows(Window(0, top, width, min(rows, height - top)) for top in range(0, height, rows))

    def read_windows(self, windows: Iterable[Window]) -> Generator[Pixels, None, None]:
        """Read several windows of `grid`, opening each file once."""
        with ExitStack() as stack:
            datasets = {}
            for path in self.files:
                datasets[path] = open_raster(path)
                stack.callback(datasets[path].close)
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
            "crs": str(self.grid.crs),
            "shape": list(self.grid.shape),
            "pixel_m": round(max(self.grid.pixel_m), 2),
            "native_pixel_m": round(max(self.native.pixel_m), 2),
            "notes": list(self.notes),
        }

    @property
    def native_window(self) -> Window:
        return self.area or Window(0, 0, self.native.width, self.native.height)

    def _read(self, datasets: dict[str, DatasetReader], window: Window) -> Pixels:
        rows, columns = self.factors
        native = Window(
            self.native_window.col_off + window.col_off * columns,
            self.native_window.row_off + window.row_off * rows,
            window.width * columns,
            window.height * rows,
        ).intersection(self.native_window)
        values, hidden = self._read_native(datasets, native)
        units = self.bands[0].units
        if self.factors != (1, 1):
            if units is Units.DB:
                values, units = to_power(values), Units.POWER
            values, hidden = _average(Pixels(values, hidden), rows, columns)
        return Pixels(to_db(values) if units in (Units.POWER, Units.AMPLITUDE) else values, hidden)

    def _read_native(self, datasets: dict[str, DatasetReader], window: Window) -> Pixels:
        def stored(path: str, indexes: list[int]) -> np.ndarray:
            dataset = datasets[path]
            down, across = dataset.height / self.native.height, dataset.width / self.native.width
            own = Window(window.col_off * across, window.row_off * down, window.width * across, window.height * down)
            return read_stored(dataset, indexes, own, (window.height, window.width))

        parts = [stored(path, [b.index for b in group]) for path, group in groupby(self.bands, lambda b: b.path)]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        # Zero in every band is fill, tagged or not. Left in, it would be the darkest water in the scene.
        outside = (values == 0).all(axis=0)
        for band, plane in zip(self.bands, values, strict=True):
            band.calibrate(plane)
            outside |= np.isnan(plane)
            # The sample that confirmed the offset may have been all cloud.
            if band.has_s2_offset and band.contradicts_offset(plane[::4, ::4], 0.1):
                raise InputError(
                    self.source, "the declared offset of 1000 is not in the pixels", "Give ingest.offset=0"
                )
        hidden = np.zeros_like(outside)
        for mask in self.masks:
            codes = np.nan_to_num(stored(mask.path, [mask.index])[0], nan=datasets[mask.path].nodata or 0)
            codes = codes.astype(np.uint16)
            hidden |= mask.hidden(codes)
            outside |= mask.outside(codes)
        if self.outline is not None:
            beyond = geometry_mask([self.outline], outside.shape, Affine.translation(window.col_off, window.row_off))
            outside |= beyond
            hidden &= ~beyond
        np.copyto(values, np.nan, where=outside | hidden)
        return Pixels(values, hidden)


def _average(pixels: Pixels, rows: int, columns: int) -> Pixels:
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
