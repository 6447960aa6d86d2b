"""A map's bands, kept in scratch files so that whatever follows can stream them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from floodvit.classes import DRAWN, NODATA, FloodClass, is_any
from floodvit.floodmap.regions import Regions, find_regions
from floodvit.floodmap.runs import RUN, find_runs, hectares, lengths, pixel_numbers, rows_of
from floodvit.grid import Grid
from floodvit.memory import mapped
from floodvit.sources.overlay import chunks, reproject_to_match
from floodvit.strip import CLASSES, PROBABILITY, MapBand, Strip

#: By band, along each run: the pixels that are flagged or whose value is "known", and the "total" of those values.
RunSums = dict[tuple[MapBand, str], np.ndarray]
_DRY, _OUTSIDE = np.uint8(FloodClass.DRY), np.uint8(FloodClass.OUTSIDE)
#: The most of a file that is looked into at once, since each page that is touched counts as memory.
_MAPPED_PIXELS = 2**26
_VRT = '<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{content}</VRTDataset>'
_VRT_BAND = """<VRTRasterBand dataType="Byte" subClass="VRTRawRasterBand">
<SourceFilename relativeToVRT="1">{name}</SourceFilename><NoDataValue>{nodata}</NoDataValue>
<PixelOffset>{step}</PixelOffset><LineOffset>{line}</LineOffset>{overviews}</VRTRasterBand>"""
_VRT_OVERVIEW = '<Overview><SourceFilename relativeToVRT="1">{name}</SourceFilename></Overview>'
#: Overviews halve the map until it fits in a square of this side.
_SMALLEST_OVERVIEW = 512


@dataclass(frozen=True)
class FloodMap:
    """Each band is a file of pixels, row after row: a byte each, or a bit for a flag. The runs of `CLASSES` are kept
    too. It all lasts as long as ``folder``."""

    grid: Grid
    folder: Path
    bands: tuple[MapBand, ...]
    area_ha: dict[FloodClass, float]
    _band_ha: Mapping[MapBand, np.ndarray]  #: for `flagged_ha`, by the value of the class
    _first_run: np.ndarray  #: the index of each row's first run, and last the number of runs

    @classmethod
    def store(cls, strips: Iterable[Strip], grid: Grid, folder: Path, summed: bool = True) -> FloodMap:
        """Write the strips, from the top. Only a map that is ``summed`` has `flagged_ha`, which takes time."""
        folder.mkdir(exist_ok=True)
        strips = iter(strips)
        first = next(strips)
        bands, auxiliary, top, counts = tuple(first.bands), tuple(first.auxiliary), 0, [np.zeros(1, np.intp)]
        # An iterator lets go of its list when it ends, so the first strip is not held to the last.
        strips = chain(iter([first]), strips)
        del first
        area, band_ha = np.zeros(256), {band: np.zeros(256) for band in auxiliary if summed}
        # Plain files, because GDAL can drop a failed write when it closes a raster, and read it back as blank.
        with ExitStack() as stack:
            names = ("runs", *(band.name for band in bands))
            files = {name: stack.enter_context((folder / f"{name}.raw").open("wb")) for name in names}
            for strip in strips:
                pixels, runs = strip.bands, find_runs(strip.classes, top)
                bits = {band: _known_bits(pixels[band], band) for band in bands if band.is_flag or band in band_ha}
                files["runs"].write(runs.data)
                for band in bands:
                    files[band.name].write(np.ascontiguousarray((bits if band.is_flag else pixels)[band]).data)
                run_ha, classes = hectares(runs, grid), runs["class"].astype(np.intp)
                area += np.bincount(classes, run_ha, 256)
                if band_ha:
                    count, pixel_ha = _BitCounter.along(runs, grid.width), run_ha / lengths(runs)
                    for band in (band for band in band_ha if bits[band].any()):
                        band_ha[band] += np.bincount(classes, pixel_ha * count(bits[band]), 256)
                counts.append(np.diff(np.searchsorted(runs["row"], np.arange(top, top + len(strip.classes) + 1))))
                top += len(strip.classes)
        area_ha = {flood_class: float(area[flood_class]) for flood_class in FloodClass}
        return cls(grid, folder, bands, area_ha, band_ha, np.concatenate(counts).cumsum())

    def flagged_ha(self, band: MapBand, among: Iterable[FloodClass] = FloodClass) -> float:
        """The hectares of some classes on which a flag is set, or on which an auxiliary band has a value."""
        return float(self._band_ha[band][list(among)].sum())

    def windows(self, step: int = 1) -> Iterator[Window]:
        """Full-width windows of a size that can be held, each a multiple of ``step`` rows."""
        return chunks(self.grid.window, step)

    def strips(self) -> Iterator[Strip]:
        """The map again, in the rows of `windows`."""
        for window in self.windows():
            bands = {band: self.read(band, window) for band in self.bands}
            yield Strip(bands.pop(CLASSES), bands.pop(PROBABILITY, None), bands, window.row_off)

    def runs(self, window: Window) -> np.ndarray:
        """The runs of a full-width window."""
        first, last = self._first_run[[window.row_off, window.row_off + window.height]]
        return np.fromfile(self.folder / "runs.raw", RUN, last - first, offset=first * RUN.itemsize)

    def drawn_runs(self, window: Window, bands: Iterable[MapBand]) -> tuple[np.ndarray, RunSums]:
        """A full-width window's runs of the classes that get polygons, and their sums of any of ``bands``."""
        runs, rows, sums = self.runs(window), window.toslices()[0], RunSums()
        bands, drawn = [band for band in bands if band in self.bands], np.flatnonzero(is_any(runs["class"], DRAWN))
        if flags := [band for band in bands if band.is_flag]:
            counts = self.count_along(runs, flags)
            sums |= {(flag, "known"): count.take(drawn) for flag, count in zip(flags, counts, strict=True)}
        runs = runs.take(drawn)
        # Most ground is dry, so the drawn pixels are first laid end to end.
        classes, ends = self._mapped(CLASSES)[rows], np.append(0, lengths(runs).cumsum())
        is_drawn, count = (classes != _DRY) & (classes != _OUTSIDE), _BitCounter(ends)
        for band in (band for band in bands if not band.is_flag):
            values = self._mapped(band)[rows][is_drawn]
            sums[band, "known"] = known = count(_known_bits(values, band))
            total = np.add.reduceat(values, ends[:-1], dtype=np.uint32)
            sums[band, "total"] = total - NODATA * (lengths(runs) - known)
        return runs, sums

    def count_along(self, runs: np.ndarray, flags: Iterable[MapBand]) -> list[np.ndarray]:
        """For each flag, how many pixels of each run have it. The runs must fill some rows of the map."""
        rows, count = slice(*rows_of(runs)), _BitCounter.along(runs, self.grid.width)
        return [count(self._mapped(flag)[rows]) for flag in flags]

    @cached_property
    def regions(self) -> Regions:
        strips = map(self.runs, self.windows())
        return find_regions(strips, lambda runs: runs["class"], self.grid, self.folder / "regions")

    def open(self, band: MapBand) -> DatasetWriter:
        """A band of bytes as a raster. Its overviews are the same file, read with a stride."""
        file = self._file(band)

        def describe(step: int, overviews: str = "", placement: str = "") -> Path:
            line, size = step * self.grid.width, self.grid.coarsen(step, step)
            content = _VRT_BAND.format(name=file.name, nodata=NODATA, step=step, line=line, overviews=overviews)
            header = file.with_suffix(f".{step}.vrt")
            header.write_text(_VRT.format(width=size.width, height=size.height, content=placement + content))
            return header

        levels = ((max(self.grid.shape) - 1) // _SMALLEST_OVERVIEW).bit_length()
        overviews = "".join(_VRT_OVERVIEW.format(name=describe(2 << level).name) for level in range(levels))
        placement = f"<GeoTransform>{', '.join(map(str, self.grid.transform.to_gdal()))}</GeoTransform>"
        dataset = rasterio.open(describe(1, overviews, placement), "r+")
        dataset.crs = self.grid.crs
        return dataset

    def read(self, band: MapBand, window: Window, step: int = 1) -> np.ndarray:
        """Every ``step``-th row and column of a window, from its first, as stored."""
        if window.height > step and window.height * self.grid.width > _MAPPED_PIXELS:
            parts = chunks(window, step, max(1, _MAPPED_PIXELS // self.grid.width) * window.width)
            return np.concatenate([self.read(band, part, step) for part in parts])
        rows, columns = window.toslices()
        stored = self._mapped(band)[rows][::step]
        if not band.is_flag:
            return np.array(stored[:, columns][:, ::step])
        bits = np.unpackbits(stored[:, columns.start // 8 : -(-columns.stop // 8)], 1, bitorder="little").view(bool)
        return np.ascontiguousarray(bits[:, columns.start % 8 :][:, : window.width : step])

    def read_classes(self, window: Window, step: int = 1) -> np.ndarray:
        return self.read(CLASSES, window, step)

    def sample(self, band: MapBand, pixels: np.ndarray) -> np.ndarray:
        """The stored values of some pixels, which are numbered row after row."""
        values, part = np.zeros(pixels.shape, np.uint8), pixels // _MAPPED_PIXELS
        rows, columns = np.divmod(pixels, self.grid.width)
        for number in range(part.min(initial=0), part.max(initial=0) + 1):
            here = part == number
            values[here] = self._mapped(band)[rows[here], columns[here] // (8 if band.is_flag else 1)]
        return (values >> columns % 8 & 1) > 0 if band.is_flag else values

    def reprojected(self, band: MapBand, grid: Grid) -> np.ndarray:
        """A band of bytes on another grid, by nearest neighbour. Off this map it is 255: `NODATA`, and outside."""
        values = np.full(grid.shape, NODATA, np.uint8)
        reproject_to_match(partial(self.read, band), self.grid, grid, values)
        return values

    def discard(self) -> None:
        """Free the disk of a draft that has been read."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _file(self, band: MapBand) -> Path:
        if band not in self.bands:
            raise KeyError(f"the map has no band {band.name}")
        return self.folder / f"{band.name}.raw"

    def _mapped(self, band: MapBand) -> np.ndarray:
        return mapped(self._file(band), np.uint8).reshape(self.grid.height, -1)


def _known_bits(pixels: np.ndarray, band: MapBand) -> np.ndarray:
    """Each row as packed bits: where a flag is set, or where another band has a value."""
    return np.packbits(pixels if band.is_flag else pixels != NODATA, axis=-1, bitorder="little")


class _BitCounter:
    """Counts the set bits from each of some ascending positions up to the next, 64 at a time."""

    def __init__(self, positions: np.ndarray) -> None:
        self._word, self._bit = positions >> 6, (positions & 63).astype(np.uint64)

    @classmethod
    def along(cls, runs: np.ndarray, width: int) -> _BitCounter:
        """For the `_known_bits` of the rows that these runs fill."""
        padded = -(-width // 8) * 8
        starts = pixel_numbers(runs, "start", padded) - rows_of(runs)[0] * padded
        return cls(np.append(starts, starts[-1] + lengths(runs[-1:])))

    def __call__(self, bits: np.ndarray) -> np.ndarray:
        if not bits.any():
            return np.zeros(len(self._word) - 1, np.uint32)
        words = np.append(bits, np.zeros(8 - bits.size % 8, np.uint8)).view("<u8")
        up_to_word_end = np.bitwise_count(words).cumsum(dtype=np.uint32).take(self._word)
        return np.diff(up_to_word_end - np.bitwise_count(words.take(self._word) >> self._bit))
