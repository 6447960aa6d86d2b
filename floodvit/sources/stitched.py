"""The scenes of one pass as one `Scene`, joined pixel by pixel so that the network sees across their seams."""

import hashlib
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from rasterio.warp import Resampling
from rasterio.windows import Window

from floodvit.grid import Grid
from floodvit.sources.area import crop_around
from floodvit.sources.overlay import reproject_to_match, window_under
from floodvit.sources.pixels import Pixels, beyond_outline
from floodvit.sources.scene import Scene
from floodvit.sources.times import utc_text
from floodvit.tiling import RowQueue

#: A scene whose pixels are this much coarser than the mosaic's is interpolated.
_COARSER = 1.3

#: Gives a window of one scene's own grid.
_Reader = Callable[[Window], Pixels]


@dataclass(frozen=True)
class Stitched(Scene):
    """The scenes of one pass on one grid. Where they overlap, the last that saw the ground prevails."""

    scenes: tuple[Scene, ...] = ()

    @property
    def files(self) -> list[str]:
        return sorted({file for scene in self.scenes for file in scene.files})

    @cached_property
    def identity(self) -> str:
        return joint_identity(self.scenes)

    def describe(self) -> dict[str, Any]:
        return super().describe() | describe_scenes(self.scenes)

    def strips(self) -> Generator[Pixels]:
        scenes = [crop_around(scene, self) for scene in self.scenes if window_under(scene.grid, self.grid)]
        with ExitStack() as stack:
            readers = [_RowsInOrder(scene, self.grid) for scene in scenes]
            for reader in readers:
                stack.callback(reader.close)
            for window in self.windows():
                yield self._stitch([(reader.scene, reader.read) for reader in readers], window)
                for reader in readers:
                    if reader.bottom <= window.row_off:
                        reader.close()

    def read_windows(self, windows: Iterable[Window]) -> Generator[Pixels]:
        for window in windows:
            yield self._stitch([(scene, scene.read) for scene in self.scenes], window)

    def _stitch(self, readers: Sequence[tuple[Scene, _Reader]], window: Window) -> Pixels:
        grid = self.grid.crop(window)
        values, hidden = np.full((len(self.bands), *grid.shape), np.nan, np.float32), np.zeros(grid.shape, bool)
        for scene, read in readers:
            if (there := window_under(scene.grid, grid)) and (here := window_under(grid, scene.grid)):
                theirs, at = _warped(read(there), scene.grid.crop(there), grid.crop(here)), here.toslices()
                np.copyto(values[:, *at], theirs.values, where=~np.isnan(theirs.values[0]))
                hidden[at] |= theirs.hidden
        return Pixels(values, hidden & np.isnan(values[0])).without(beyond_outline(self.outline, self._native(window)))


class _RowsInOrder:
    """Reads a scene for windows that move down a mosaic. If its rows run the same way, each is decoded only once."""

    def __init__(self, scene: Scene, mosaic: Grid) -> None:
        _, rows = scene.grid.position(*mosaic.lonlat(np.zeros(2), np.arange(2.0)))
        self._is_upright = (rows[1] - rows[0]) * scene.grid.pixel_m[0] > 0.95 * mosaic.pixel_m[0]
        self.scene, self._strips = scene, scene.strips()
        self._queue = RowQueue(map(self._packed, self._strips))
        covered = window_under(mosaic, scene.grid) or mosaic.window
        self.bottom = covered.row_off + covered.height  #: the mosaic's row from which the scene is no longer needed

    def read(self, window: Window) -> Pixels:
        if not self._is_upright:
            return self.scene.read(window)
        rows, columns = window.toslices()
        values = np.concatenate([part[..., columns] for part in self._queue.parts(rows.start, rows.stop)], axis=1)
        hidden = values[0] == np.inf
        np.copyto(values[0], np.nan, where=hidden)
        return Pixels(values, hidden)

    def close(self) -> None:
        """Free its files and the rows that it holds."""
        self._strips.close()
        self._queue, self._is_upright = RowQueue(()), False

    @staticmethod
    def _packed(pixels: Pixels) -> np.ndarray:
        # A hidden pixel is NaN in every band, so infinity in its first band can carry the flag through the queue.
        np.copyto(pixels.values[0], np.inf, where=pixels.hidden)
        return pixels.values


def _warped(pixels: Pixels, source: Grid, target: Grid) -> Pixels:
    if source.offset_of(target) == source.window:
        return pixels
    values, hidden = np.full((len(pixels.values), *target.shape), np.nan, np.float32), np.zeros(target.shape, np.uint8)
    coarser = math.prod(source.pixel_m) > _COARSER**2 * math.prod(target.pixel_m)
    warp = partial(reproject_to_match, source=source, target=target)
    smooth = {"resampling": Resampling.bilinear, "src_nodata": np.nan} if coarser else {}
    warp(lambda window: pixels.values[:, *window.toslices()], out=values, **smooth)
    if pixels.hidden.any():
        warp(lambda window: pixels.hidden[window.toslices()].view(np.uint8), out=hidden)
    return Pixels(values, hidden.view(bool))


def joint_identity(scenes: Iterable[Scene]) -> str:
    return hashlib.sha256(" ".join(sorted(scene.identity for scene in scenes)).encode()).hexdigest()[:16]


def describe_scenes(scenes: Sequence[Scene]) -> dict[str, Any]:
    times = [utc_text(scene.acquired) for scene in scenes if scene.acquired]
    members = [{"scene": scene.name, "source": scene.source, **scene.pass_facts} for scene in scenes]
    return {"scenes": members, "acquired_span_utc": [times[0], times[-1]] if times else None}
