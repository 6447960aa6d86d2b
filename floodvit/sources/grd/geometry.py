"""The range-Doppler model: where in a GRD image a point on the ground was recorded, and the grid to map it on."""

import numpy as np
from affine import Affine
from numpy.polynomial import polynomial
from pyproj import Transformer
from rasterio.crs import CRS

from floodvit.grid import Grid, utm_crs
from floodvit.sources.grd.annotation import Annotation, TiePoints

PIXEL_M = 10
#: The model is solved at every so many pixels of the map, and interpolated between.
NODE_PX = 32
_WGS84_RADIUS_M, _WGS84_ECCENTRICITY_2 = 6_378_137.0, 6.69437999014e-3
_ORBIT_DEGREE = 6
#: State vectors further than this from the image would only spoil the fit.
_ORBIT_REACH_S = 100
_NEWTON_STEPS = 2
#: ESA's range polynomials turn back on themselves outside the swath, so this far out they are carried on straight.
_SWATH_MARGIN_M = 8000


class RangeDoppler:
    def __init__(self, annotation: Annotation) -> None:
        self.annotation = annotation
        self._half_duration = annotation.shape[0] * annotation.line_interval / 2
        times = annotation.orbit_times - self._half_duration
        near = np.abs(times) <= max(self._half_duration + _ORBIT_REACH_S, np.sort(np.abs(times))[3])
        degree = min(_ORBIT_DEGREE, int(near.sum()) - 1)
        position = polynomial.polyfit(times[near], annotation.orbit_positions[near], degree)
        #: Polynomials for position, velocity and acceleration, in seconds after the image's middle line.
        self._orbit = [polynomial.polyder(position, order) for order in range(3)]

    def locate(self, lon: np.ndarray, lat: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The line and pixel of points at ``height`` metres above the ellipsoid. Whole numbers are pixel centres."""
        time, slant_range = self._zero_doppler(lon, lat, height)
        ground_range = self._ground_range(time, slant_range)
        return time / self.annotation.line_interval, ground_range / self.annotation.pixel_spacing

    def misfit(self) -> float:
        """The most, in pixels, by which the orbit misses the line or the slant range of a tie point.

        Their pixels are no test. ESA takes those from the nearest range polynomial, where the image's are interpolated
        between two, and over mountains the two differ widely.
        """
        annotation, ties = self.annotation, self.annotation.tie_points
        time, slant_range = self._zero_doppler(ties.lon, ties.lat, ties.height)
        along, across = time / annotation.line_interval - ties.line, slant_range - ties.slant_range
        return float(np.hypot(along, across / annotation.pixel_spacing).max())

    def range_misfit(self) -> float:
        """The most, in pixels, by which any pair of range polynomials fails to undo each other across the swath."""
        annotation = self.annotation
        to_ground, to_slant = annotation.slant_to_ground, annotation.ground_to_slant
        ground = np.linspace(0, annotation.shape[1] * annotation.pixel_spacing, 9)[:, None]
        slant = polynomial.polyval(ground - to_slant[0], to_slant[1:], tensor=False)
        back = polynomial.polyval(slant - to_ground[0], to_ground[1:], tensor=False)
        return float(np.abs(back - ground).max() / annotation.pixel_spacing)

    def _zero_doppler(self, lon: np.ndarray, lat: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The time, and the slant range, at which the line of sight is square to the satellite's velocity."""
        point = _earth_fixed(*np.broadcast_arrays(lon, lat, height))
        time = np.zeros(point.shape[1:])
        for _ in range(_NEWTON_STEPS):
            position, velocity, acceleration = (polynomial.polyval(time, terms) for terms in self._orbit)
            sight = position - point
            time -= (sight * velocity).sum(axis=0) / (velocity**2 + sight * acceleration).sum(axis=0)
        # The range is at its minimum there, so the last step does not change it.
        return time + self._half_duration, np.linalg.norm(sight, axis=0)

    def _ground_range(self, time: np.ndarray, slant_range: np.ndarray) -> np.ndarray:
        annotation = self.annotation
        swath = annotation.tie_points.slant_range
        within = np.clip(slant_range, swath.min() - _SWATH_MARGIN_M, swath.max() + _SWATH_MARGIN_M)
        to_ground, to_slant = (
            np.array([np.interp(time, annotation.conversion_times, term) for term in table])
            for table in (annotation.slant_to_ground, annotation.ground_to_slant)
        )
        ground = polynomial.polyval(within - to_ground[0], to_ground[1:], tensor=False)
        # That inverse is up to 4 pixels out in early products, so take a Newton step on the defining polynomial.
        slant, slope = (
            polynomial.polyval(ground - to_slant[0], terms, tensor=False)
            for terms in (to_slant[1:], polynomial.polyder(to_slant[1:]))
        )
        return ground + (slant_range - slant) / slope


def _earth_fixed(lon: np.ndarray, lat: np.ndarray, height: np.ndarray) -> np.ndarray:
    """ECEF metres, with x, y and z in a first axis."""
    lon, sine, cosine = np.radians(lon), np.sin(np.radians(lat)), np.cos(np.radians(lat))
    normal = _WGS84_RADIUS_M / np.sqrt(1 - _WGS84_ECCENTRICITY_2 * sine**2)
    from_axis = (normal + height) * cosine
    above_equator = (normal * (1 - _WGS84_ECCENTRICITY_2) + height) * sine
    return np.stack([from_axis * np.cos(lon), from_axis * np.sin(lon), above_equator])


def utm_zone(ties: TiePoints) -> CRS:
    """The zone of the image's centre."""
    lon = np.angle(np.exp(1j * np.radians(ties.lon)).mean(), deg=True)
    return utm_crs(lon, ties.lat.mean())


def relief_margin_m(ties: TiePoints) -> float:
    """How far ground may lie from where the tie points put it, since they miss the peaks and valleys between them."""
    return 500 + float(np.ptp(ties.height))


def map_grid(ties: TiePoints, crs: CRS) -> Grid:
    """A north-up grid round the whole image. It needs no DEM, and all grids in one CRS share their pixels and nodes."""
    x, y = Transformer.from_crs("EPSG:4326", crs.to_wkt(), always_xy=True).transform(ties.lon, ties.lat)
    margin, step = relief_margin_m(ties), NODE_PX * PIXEL_M
    west, south = (int((values.min() - margin) // step) * step for values in (x, y))
    east, north = (int((values.max() + margin) // step + 1) * step for values in (x, y))
    return Grid(crs, Affine(PIXEL_M, 0, west, 0, -PIXEL_M, north), (north - south) // PIXEL_M, (east - west) // PIXEL_M)
