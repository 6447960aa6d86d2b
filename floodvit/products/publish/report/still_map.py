"""A map as a picture, of the whole grid or of one district, with its sites marked and numbered."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from affine import Affine
from PIL import Image, ImageDraw
from rasterio.windows import Window

from floodvit.classes import FloodClass
from floodvit.grid import Grid
from floodvit.products.impact.assess import Row
from floodvit.products.publish.report.lettering import clipped, lettered
from floodvit.products.publish.report.map_data import view_of
from floodvit.products.publish.report.paths import Paths
from floodvit.products.publish.report.themes import CODE_MASK, Ink, Theme
from floodvit.products.rescue.access import IN_WATER

SIDE = 800
#: Pictures have a palette, which is far quicker to compress: greys from black to white, red, then two for each ink.
BLACK, WHITE, RED, _FIRST_INK = 0, 199, 200, 201
_TAG_SIZE, _TAG_HEIGHT = 13, 16


def palette(inks: dict[int, Ink]) -> list[int]:
    colours = [(round(grey * 255 / WHITE),) * 3 for grey in range(WHITE + 1)] + [(176, 0, 42)]
    for code in range(CODE_MASK + 1):
        colours += [inks[code].colour, inks[code].accent] if code in inks else [(255, 255, 255)] * 2  # type: ignore[list-item]
    return [part for colour in colours for part in colour]


def tiled(code: int, ink: Ink, shape: tuple[int, ...]) -> np.ndarray:
    """The palette's numbers for an area of one ink, as an array of this (row, column) shape."""
    tile = np.full(64, _FIRST_INK + 2 * code, np.uint8)
    tile[ink.pattern] += 1
    return np.tile(tile.reshape(8, 8), [-(-side // 8) for side in shape])[: shape[0], : shape[1]]


def draw_mark(pen: ImageDraw.ImageDraw, x: float, y: float, access: str, radius: float) -> None:
    """A disc for a site in water, and a ring for one that is possibly cut off, as on the page."""
    fill, outline, width = (BLACK, WHITE, 1) if access == IN_WATER else (WHITE, RED, math.ceil(radius / 2.5))
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill, outline, width if radius > 2 else 0)


@dataclass(frozen=True)
class StillMap:
    """Its longer side is `SIDE` pixels. Its methods draw on ``image``, whose values are numbers in the `palette`."""

    image: Image.Image
    grid: Grid
    view: Affine  #: from the grid's pixels to the image's
    metres: float  #: the side of one of the image's pixels
    taken: np.ndarray  #: bool (row, column): where no label may go

    @classmethod
    def draw(cls, grid: Grid, window: Window, theme: Theme, backdrop: Image.Image | None, backdrop_step: int) -> Self:
        view, width, height = view_of(grid.crop(window))
        scale = SIDE / max(width, height)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        of_window = Affine.scale(scale) @ view
        view = of_window @ Affine.translation(-window.col_off, -window.row_off)

        def shown(source: Image.Image, placing: Affine, fill: int) -> np.ndarray:
            return np.array(source.transform(size, Image.Transform.AFFINE, (~placing)[:6], fillcolor=fill))

        step = max(1, max(window.width, window.height) // SIDE)
        codes = shown(Image.fromarray(theme.read(window, step)), of_window @ Affine.scale(step), FloodClass.OUTSIDE)
        codes &= CODE_MASK
        pixels = np.full(codes.shape, WHITE, np.uint8)
        if backdrop:
            # Pale, and in few shades, so that the classes stand out and the file is small.
            pale = backdrop.convert("L").point([118 + shade // 32 * 11 for shade in range(256)])
            pixels = shown(pale, view @ Affine.scale(backdrop_step), WHITE)
            np.copyto(pixels, WHITE, where=codes == CODE_MASK)
        for code, ink in theme.inks.items():
            if code != FloodClass.DRY or not backdrop:
                np.copyto(pixels, tiled(code, ink, pixels.shape), where=codes == np.uint8(code))
        return cls(Image.fromarray(pixels).copy(), grid, view, 1 / scale, np.zeros(codes.shape, bool))

    def copy(self) -> Self:
        return replace(self, image=self.image.copy(), taken=self.taken.copy())

    def outline(self, polygons: np.ndarray, shade: int = BLACK, width: int = 1) -> None:
        """``polygons`` are in the grid's pixels. Where one was cut at the grid's edge, it has no boundary to draw."""
        rings = shapely.get_rings(shapely.get_parts(polygons))
        lines = shapely.get_parts(
            shapely.clip_by_rect(rings, 0.01, 0.01, self.grid.width - 0.01, self.grid.height - 0.01)
        )
        paths, pen = Paths.of_lines(lines, np.arange(len(lines))), ImageDraw.Draw(self.image)
        for ring in paths._replace(points=self._placed(paths.points)).thin(1.5, 2).split():
            pen.line(ring.ravel().tolist(), shade, width)

    def mark(self, sites: Sequence[Row]) -> None:
        """The more sites there are, the smaller their marks."""
        pen, radius = ImageDraw.Draw(self.image), np.clip(math.sqrt(self.taken.size / (len(sites) or 1)) / 14, 2, 6)
        for site, (x, y) in zip(sites[::-1], self._positions(sites[::-1]), strict=True):
            draw_mark(pen, x, y, site["access"], radius)

    def number(self, sites: Sequence[Row]) -> int:
        """Put each site's rank beside it. Returns how many there was room for."""
        positions = self._positions(sites)
        for x, y in positions:
            self.taken[max(0, y - 5) : y + 5, max(0, x - 5) : x + 5] = True
        return sum(self._tag(x, y, str(site["rank"]), True) for site, (x, y) in zip(sites, positions, strict=True))

    def name(self, units: Sequence[Row], polygons: np.ndarray) -> None:
        """Name those of the units that there is room for, from the first."""
        for unit, point in zip(units, shapely.point_on_surface(polygons), strict=True):
            if point:
                x, y = map(round, self.view @ (point.x, point.y))
                self._tag(x, y, clipped(unit["name"], _TAG_SIZE, 150), False)

    def scale_bar(self) -> None:
        decade = 10 ** math.floor(math.log10(140 * self.metres))
        length = max(decade * n for n in (1, 2, 5) if decade * n <= 140 * self.metres)
        words = lettered(f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m", _TAG_SIZE)
        pen, right, bottom = ImageDraw.Draw(self.image), 8 + round(length / self.metres), self.image.height - 6
        pen.rectangle((4, bottom - 22, right + 4, bottom + 2), WHITE)
        pen.rectangle((8, bottom - 3, right, bottom - 1), BLACK)
        self.image.paste(BLACK, (8, bottom - 23), words)
        self.taken[max(0, bottom - 22) :, : right + 4] = True

    def _positions(self, sites: Sequence[Row]) -> list[list[int]]:
        lon, lat = (np.array([row[axis] for row in sites], float) for axis in ("longitude", "latitude"))
        return self._placed(np.column_stack(self.grid.position(lon, lat))).round().astype(int).tolist()

    def _placed(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) positions on the grid, as positions on the image."""
        return np.column_stack(self.view @ tuple(pixels.T))

    def _tag(self, x: int, y: int, text: str, is_rank: bool) -> bool:
        words = lettered(text, _TAG_SIZE, bold=is_rank)
        width = words.width + 4
        for across, down in _offsets(width, is_rank):
            left, top = x + across - width // 2, y + down - _TAG_HEIGHT // 2
            room = self.taken[
                max(0, top - 1) : max(0, top + _TAG_HEIGHT + 1), max(0, left - 1) : max(0, left + width + 1)
            ]
            if room.shape == (_TAG_HEIGHT + 2, width + 2) and not room.any():
                room[:], pen = True, ImageDraw.Draw(self.image)
                if is_rank:
                    pen.line((x, y, x + across, y + down), BLACK)
                pen.rectangle((left, top, left + width - 1, top + _TAG_HEIGHT - 1), WHITE, BLACK if is_rank else WHITE)
                self.image.paste(BLACK, (left + 2, top - 1), words)
                return True
        return False


def _offsets(width: int, is_beside: bool) -> Iterator[tuple[int, int]]:
    """Where the middle of a label may go from its point, the nearest first."""
    if not is_beside:
        yield from ((0, 0), (0, -_TAG_HEIGHT), (0, _TAG_HEIGHT))
    for gap in range(8, 90 * is_beside, 16):
        for way in range(12):
            across, down = math.cos(way * math.pi / 6), math.sin(way * math.pi / 6)
            out = 1 / max(abs(across), abs(down))
            yield round(across * (gap + out * width / 2)), round(down * (gap + out * _TAG_HEIGHT / 2))
