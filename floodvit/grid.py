"""Where a raster's pixels lie on the Earth, and how much ground each one covers."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pyproj import Geod, Transformer
from pyproj.exceptions import ProjError
from rasterio.crs import CRS
from rasterio.windows import Window

from floodvit.errors import NoOverlapError

_ELLIPSOID = Geod(ellps="WGS84")
_AREA_NODES = 33


def utm_crs(lon: float, lat: float) -> CRS:
    """The UTM zone that holds a point."""
    return CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60)


@lru_cache(maxsize=16)
def _transformer(wkt: str) -> Transformer:
    return Transformer.from_crs(wkt, "EPSG:4326", always_xy=True)


@dataclass(frozen=True)
class Grid:
    """A raster's size and placement. Positions are (column, row), from the first pixel's outer corner.

    Only training chips may lack a ``crs``; nothing can be measured on those.
    """

    crs: CRS | None
    transform: Affine
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def describe(self) -> dict[str, Any]:
        """As summary.json states it."""
        return {"crs": str(self.crs), "shape": list(self.shape), "pixel_m": round(max(self.pixel_m), 2)}

    def crop(self, window: Window) -> Grid:
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(self.crs, transform, int(window.height), int(window.width))

    def coarsen(self, rows: int, columns: int) -> Grid:
        """The grid whose pixels are blocks of this one's. A partial last block is kept."""
        return replace(
            self,
            transform=self.transform @ Affine.scale(columns, rows),
            height=-(-self.height // rows),
            width=-(-self.width // columns),
        )

    def resized(self, shape: tuple[int, int]) -> Grid:
        """The same ground as so many (rows, columns)."""
        return Grid(self.crs, self.transform @ Affine.scale(self.width / shape[1], self.height / shape[0]), *shape)

    def extended_to(self, others: list[Grid]) -> Grid:
        """This grid's pixels, carried on just far enough to hold the other grids."""
        if all(other is self for other in others):
            return self
        edges = np.array(self.position(*shapely.get_coordinates([other.footprint for other in others]).T)).round(3)
        left, top = np.floor(edges.min(axis=1)).astype(int).tolist()
        right, bottom = np.ceil(edges.max(axis=1)).astype(int).tolist()
        return self.crop(Window(left, top, right - left, bottom - top))

    def lonlat(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """WGS 84 longitude and latitude. Longitude runs on past 180 rather than jump within the grid."""
        lon, lat = self._to_wgs84.transform(*self.transform @ (columns, rows))  # type: ignore[operator]
        with np.errstate(invalid="ignore"):
            return lon + 360 * np.round((self.centre[0] - lon) / 360), lat

    def position(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `lonlat`."""
        x, y = self._to_wgs84.transform(lon, lat, direction="INVERSE")
        if self.crs and self.crs.is_geographic:
            middle, _ = self.transform @ (self.width / 2, self.height / 2)
            x = x + 360 * np.round((middle - x) / 360)
        return ~self.transform @ (x, y)

    def metres(self, pixels: np.ndarray) -> np.ndarray:
        """Roughly how far down and across the grid these pixels lie, numbered row after row, in a last axis."""
        return np.stack(np.divmod(pixels, self.width), axis=-1) * self.pixel_m

    def metres_between(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """True distances between (n, 2) positions."""
        return _ELLIPSOID.inv(*self.lonlat(*one.T), *self.lonlat(*other.T))[2]

    def metres_to(self, other: Grid) -> float:
        """The true distance between the centres of two grids."""
        return _ELLIPSOID.inv(*self.centre, *other.centre)[2]

    def rows(self, top: int, count: int) -> Grid:
        return self.crop(Window(0, top, self.width, count))

    @cached_property
    def footprint(self) -> shapely.Polygon:
        """The grid's edge, as `lonlat` gives it."""
        edge = shapely.box(0, 0, self.width, self.height).segmentize(max(self.shape) / 16)
        return shapely.transform(edge, self.lonlat, interleaved=False)

    def buffered_bounds(self, degrees: float) -> shapely.Geometry:
        """The footprint's box with a margin, repeated a turn east and west for the antimeridian's sake."""
        west, south, east, north = self.footprint.bounds
        turns = np.array([-360, 0, 360])
        boxes = shapely.box(west - degrees + turns, south - degrees, east + degrees + turns, north + degrees)
        return shapely.multipolygons(boxes)

    def to_pixels(self, shapes: np.ndarray) -> np.ndarray:
        """Valid WGS 84 shapes as positions on the grid, less their far parts. One that is all far becomes None."""
        # Far from the scene its projection means nothing.
        nearby = self.buffered_bounds(0.01)
        shapely.prepare(nearby)
        near = np.where(shapely.intersects(nearby, shapes), shapes, np.array(None))
        cut = ~shapely.covers(nearby, near)
        near[cut] = shapely.segmentize(shapely.intersection(near[cut], nearby), 0.01)
        # Rounding lets an edge that was drawn along the pixels come back along them.
        return shapely.transform(near, lambda points: np.column_stack(self.position(*points.T)).round(4))

    @cached_property
    def centre(self) -> tuple[float, float]:
        lon, lat = self._to_wgs84.transform(*self.transform @ (self.width / 2, self.height / 2))
        return (lon + 180) % 360 - 180, lat

    def clip(self, shapes: np.ndarray) -> np.ndarray:
        """Placed shapes, cut at the grid's edge."""
        # Not with clip_by_rect, which turns a polygon inside out if it runs along the edge.
        bounds, shapes = shapely.bounds(shapes), shapes.copy()
        beyond = (bounds[:, :2] < 0).any(axis=1) | (bounds[:, 2:] > (self.width, self.height)).any(axis=1)
        valid = shapely.make_valid(shapes[beyond], method="structure", keep_collapsed=False)
        shapes[beyond] = shapely.intersection(valid, shapely.box(0, 0, self.width, self.height))
        return shapes

    @property
    def whereabouts(self) -> str:
        return "around longitude {:.2f}, latitude {:.2f}".format(*self.centre)

    def no_overlap(self, layer: object) -> NoOverlapError:
        """The refusal of a layer that lies elsewhere."""
        cause = f"it has nothing on the ground of the scene, which is {self.whereabouts}"
        return NoOverlapError(layer, cause, "Check that it is the right file, with the right CRS and longitude first")

    def offset_of(self, other: Grid) -> Window | None:
        """The other grid as a window of this one, if it has the very same pixels. It may reach past the edges."""
        relative = ~self.transform @ other.transform
        corners = np.array(relative @ (np.array([0, other.width, 0]), np.array([0, 0, other.height])))
        left, top = round(relative.c), round(relative.f)
        expected = np.array([[left, left + other.width, left], [top, top, top + other.height]])
        aligned = np.abs(corners - expected).max() < 0.01 and self.crs == other.crs
        return Window(left, top, other.width, other.height) if aligned else None

    def covers_same_ground(self, other: Grid) -> bool:
        """Whether the corners agree to within half a pixel of the coarser grid. Unplaced grids must be one size."""
        if not (self.crs and other.crs):
            return self.shape == other.shape
        corners = np.array([[0, 1, 0], [0, 0, 1]])
        theirs = ~self.transform @ other.transform @ tuple(corners * [[other.width], [other.height]])
        gap = np.abs(np.array(theirs) - corners * [[self.width], [self.height]]).max()
        return self.crs == other.crs and bool(gap <= 0.51 * max(1, self.width / other.width))

    @property
    def is_on_earth(self) -> bool:
        """False for a local CRS, and for coordinates that their CRS cannot have."""
        try:
            return bool(np.isfinite(self._area_nodes).all() and min(self.pixel_m) > 0.01)
        except ProjError:
            return False

    @cached_property
    def is_mirrored(self) -> bool:
        """Whether the raster shows the ground mirrored when its first row is at the top, as a south-up one does."""
        *_, angle = self._measure(np.array([self.width / 2]), np.array([self.height / 2]))
        return bool(np.sin(np.radians(angle[0])) < 0)

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        """Height and width on the ground of the central pixel, whatever the CRS's units."""
        height, width, _ = self._measure(np.array([self.width / 2]), np.array([self.height / 2]))
        return float(height[0]), float(width[0])

    def pixel_ha(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """True area on the ellipsoid of the pixels centred at these positions."""
        last = _AREA_NODES - 1
        down, across = (np.clip(at * (last / n), 0, last) for at, n in ((rows, self.height), (columns, self.width)))
        row, column = (np.minimum(at.astype(np.intp), last - 1) for at in (down, across))
        down, across, node = down - row, across - column, row * _AREA_NODES + column
        nodes = self._area_nodes.ravel()
        upper, lower = (nodes[at] + across * (nodes[at + 1] - nodes[at]) for at in (node, node + _AREA_NODES))
        return upper + down * (lower - upper)

    @cached_property
    def _to_wgs84(self) -> Transformer:
        return _transformer(self.crs.to_wkt() if self.crs else "")

    @cached_property
    def _area_nodes(self) -> np.ndarray:
        """Pixel area varies slowly, so it is measured on a lattice and interpolated."""
        steps = np.linspace(0, 1, _AREA_NODES)
        height, width, angle = self._measure(*np.meshgrid(steps * self.width, steps * self.height))
        return height * width * np.abs(np.sin(np.radians(angle))) / 10_000

    def _measure(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two sides of the pixels centred here, in metres, and the angle between them."""
        down, _, height = _ELLIPSOID.inv(*self.lonlat(columns, rows - 0.5), *self.lonlat(columns, rows + 0.5))
        along, _, width = _ELLIPSOID.inv(*self.lonlat(columns - 0.5, rows), *self.lonlat(columns + 0.5, rows))
        return height, width, down - along
