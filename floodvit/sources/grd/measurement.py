"""One polarisation's image of digital numbers, in radar geometry, read in blocks as the map needs them.

The track is some 12 degrees off north, so one full-width strip of the map cuts across 5,000 lines or more. A file
that can only be read a whole line at a time would be read twenty times over. So the blocks of a line are held until
the map has passed them, which makes a triangle of the image. Where that would be too large, as for a whole slice,
only part of each line is held, and the line is read two or three times.
"""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby, product
from typing import Protocol

import numpy as np
import tifffile
from rasterio.windows import Window

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.sources.grd.annotation import DOWNLOAD_AGAIN, Annotation
from floodvit.sources.grd.geometry import PIXEL_M, relief_margin_m
from floodvit.sources.grd.zipped import DAMAGED, open_deflated, require_intact
from floodvit.sources.raster import open_raster, read_stored
from floodvit.sources.remote import display

_BLOCK = 256, 512
#: About the most pixels to hold ahead of the map. An area that needs fewer is read at once, in the file's own order.
_HELD_PIXELS = 36_000_000
#: The row and column of a block.
_Block = tuple[int, int]


class _Image(Protocol):
    shape: tuple[int, int]
    block: tuple[int, int]  #: the lines and pixels to read and hold together
    by_lines: bool  #: whether a block is slow to read apart from the rest of its lines

    def read(self, window: Window) -> np.ndarray: ...


class _GdalImage:
    """Any GeoTIFF that GDAL reads, local or remote."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        self._dataset = dataset = open_raster(path)
        stack.callback(dataset.close)
        own = dataset.block_shapes[0]
        striped = own[1] == dataset.width
        self.shape = dataset.shape
        self.block = _BLOCK if striped else (-(-_BLOCK[0] // own[0]) * own[0], -(-_BLOCK[1] // own[1]) * own[1])
        self.by_lines = striped or path.startswith("/vsizip/")
        if dataset.dtypes != ("uint16",):
            raise InputError(display(path), "it is not one band of 16-bit digital numbers", DOWNLOAD_AGAIN)

    def read(self, window: Window) -> np.ndarray:
        return np.fmax(read_stored(self._dataset, [1], window)[0], 0).astype(np.uint16)


class _PlainImage:
    """ESA's own uncompressed TIFF, on disk or deflated in a zip. GDAL reads whole lines, and inflates more slowly."""

    block, by_lines = _BLOCK, True

    def __init__(self, stream: io.RawIOBase, shape: tuple[int, int], offset: int) -> None:
        self._stream, self.shape, self._offset = stream, shape, offset

    @classmethod
    def open(cls, stream: io.RawIOBase) -> _PlainImage | None:
        """None for a file that is stored in any other way."""
        try:
            with tifffile.TiffFile(stream, name="measurement.tiff") as tiff:  # type: ignore[arg-type]
                page = tiff.pages.first
                plain = page.is_final and page.dtype == np.uint16 and page.ndim == 2 and tiff.byteorder == "<"
            return cls(stream, (page.imagelength, page.imagewidth), int(page.dataoffsets[0])) if plain else None
        except Exception:
            return None  # tifffile raises anything on a damaged header, and GDAL names the fault.

    def read(self, window: Window) -> np.ndarray:
        dn = np.empty((window.height, window.width), "<u2")
        for line, part in enumerate(dn, window.row_off):
            self._stream.seek(self._offset + (line * self.shape[1] + window.col_off) * dn.itemsize)
            if self._stream.readinto(part.data) != part.nbytes:
                raise EOFError("the image ends early")
        return dn


class Measurement:
    """Windows may come in any order, but those of a map that is made from the top are quickest."""

    def __init__(self, path: str, annotation: Annotation, grid: Grid, stack: ExitStack) -> None:
        """``grid`` is the area being mapped, and ``stack`` closes the file."""
        self._path = path
        with self._refusing():
            self._stream = open_deflated(path) if path.startswith("/vsi") else io.FileIO(path)
            plain = self._stream and _PlainImage.open(stack.enter_context(self._stream))
            self._image: _Image = plain or _GdalImage(path, stack)
        if self._image.shape != annotation.shape:
            cause = "it has {} lines of {} pixels, but its annotation says {} of {}"
            raise InputError(display(path), cause.format(*self._image.shape, *annotation.shape), DOWNLOAD_AGAIN)
        self._last_row = _last_rows(annotation, self._image.block, grid)
        self._held: dict[_Block, np.ndarray] = {}

    def load(self, windows: list[Window], map_row: int) -> None:
        """Get ready to `read` these windows, and drop the blocks that only the map above ``map_row`` needed."""
        needed = {block for window in windows for block in self._blocks_in(window)}
        ahead = self._last_row >= map_row
        self._held = {block: dn for block, dn in self._held.items() if block in needed or ahead[block]}
        wanted = needed - self._held.keys()
        if wanted and self._image.by_lines:
            wanted |= self._needed_next(wanted, ahead) - self._held.keys()
        for row, blocks in groupby(sorted(wanted), lambda block: block[0]):
            self._load_row(row, [column for _, column in blocks])
        # Only now, so that the check carries on from the lines that had to be inflated anyway.
        if wanted:
            with self._refusing():
                require_intact(self._path, self._stream)

    def read(self, window: Window) -> np.ndarray:
        """The uint16 digital numbers of a window that was given to `load`."""
        (top, bottom), (left, right) = window.toranges()
        height, width = self._image.block
        dn = np.empty((window.height, window.width), np.uint16)
        for row, column in self._blocks_in(window):
            y, x = row * height, column * width
            part = self._held[row, column][max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            dn[max(y - top, 0) :, max(x - left, 0) :][: part.shape[0], : part.shape[1]] = part
        return dn

    def _needed_next(self, wanted: set[_Block], ahead: np.ndarray) -> set[_Block]:
        """The blocks, among those ``ahead`` of the map, that are worth keeping from the lines that must be read."""
        height, width = self._image.block
        if ahead.sum() * height * width <= _HELD_PIXELS:
            return {(row, column) for row, column in np.argwhere(ahead).tolist()}
        blocks = set()
        for row, own in groupby(sorted(wanted), lambda block: block[0]):
            last_row, first = self._last_row[row], min(self._last_row[block] for block in own)
            if (used := last_row[last_row >= 0]).size:
                slant = np.ptp(used)
                readings = 1 + slant * used.size * width / 2 // _HELD_PIXELS
                soon = ahead[row] & (last_row <= max(first, 0) + slant / readings + 1)
                blocks |= {(row, column) for column in np.flatnonzero(soon).tolist()}
        return blocks

    def _blocks_in(self, window: Window) -> Iterator[_Block]:
        spans = zip(window.toranges(), self._image.block, strict=True)
        rows, columns = (range(start // size, -(-stop // size)) for (start, stop), size in spans)
        return product(rows, columns)

    def _load_row(self, row: int, columns: list[int]) -> None:
        height, width = self._image.block
        top, left = row * height, columns[0] * width
        bottom, right = np.minimum((top + height, (columns[-1] + 1) * width), self._image.shape).tolist()
        with self._refusing():
            dn = self._image.read(Window(left, top, right - left, bottom - top))
        for column in columns:
            self._held[row, column] = dn[:, column * width - left :][:, :width].copy()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except DAMAGED as error:
            raise InputError(display(self._path), "the file is truncated or damaged", "Download it again") from error


def _last_rows(annotation: Annotation, block: tuple[int, int], grid: Grid) -> np.ndarray:
    """For each block of the image, the last row of ``grid`` that may need it, or -1 if none does.

    It is an affine fit to the tie points, with room for their relief. A block that it misjudges is only read again.
    """
    ties = annotation.tie_points
    image = np.stack([ties.line.ravel(), ties.pixel.ravel(), np.ones(ties.line.size)], axis=-1)
    ground = np.stack(grid.position(ties.lon.ravel(), ties.lat.ravel()), axis=-1)
    fit = np.linalg.lstsq(image, ground)[0]
    half_block = np.array(block) / 2 @ np.abs(fit[:2])
    slack = half_block + np.abs(image @ fit - ground).max(axis=0) + np.abs(fit[1]) * relief_margin_m(ties) / PIXEL_M
    centres = (np.arange(0, size, step) + step / 2 for size, step in zip(annotation.shape, block, strict=True))
    places = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1) @ fit[:2] + fit[2]
    inside = ((places > -slack) & (places < slack + grid.shape[::-1])).all(axis=-1)
    return np.where(inside, places[..., 1] + slack[1], -1)
