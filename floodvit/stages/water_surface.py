"""Fit a water surface to the heights along a flood's shore.

Each pool takes the plane that best fits the shore near it. Nearness is measured through the water, by letting the
shore's moments diffuse over the graph of pools, so water bodies that are not joined never share a level. The fit is
repeated with less weight on the stretches that disagree, and a membrane then takes up what the planes leave.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from floodvit.floodmap.regions import Regions, in_group
from floodvit.grid import Grid
from floodvit.stages.shore import Shore

#: A stretch's say in a plane fades over this distance through the water.
_RANGE_KM = 1.0
#: Shore that is spread over less than this does not tilt its plane.
_MIN_SPREAD_KM = 0.2
#: The membrane's stiffness, as the kilometres of average shore that it balances.
_STIFFNESS_KM = 0.3
#: Where water goes on unseen past its edge, that edge lies too low. So for the first rounds, stretches below the
#: surface have only this weight, and it climbs to the true shore.
_CLIMBING_ROUNDS, _CLIMBING_WEIGHT = 3, 0.1
#: In the other rounds a stretch has a quarter of its weight at this many typical residuals below or above the surface.
_ROUNDS, _TOO_LOW, _TOO_HIGH = 7, 4, 6
#: A water body needs this much shore, and this share of the side of a square of its area.
_MIN_SHORE_M, _MIN_SHORE_SHARE = 200, 0.5
#: Water is surely held by its ground if more of its shore rises than falls, by this many standard deviations of chance.
_HELD_SIGMAS = 2
#: How far a flood's surface may stray from a plane, in metres for each kilometre from the shore.
_DRIFT = 0.1
#: The waterline may be misplaced on the DEM by this share of a cell, the same way all along a shore.
_SHIFT = 0.25
#: A surface overhangs an edge where it stands this far above the land there, besides the DEM's noise up to as much.
_OVERHANG_M = 2
#: One that overhangs more than this share of the edge near it was fitted to a hillside that the water only touches, as
#: terraced fields do. The share grows with the water's span, since a wide flood has false edges round what hides it.
_OVERHANG_SPANS_M, _OVERHANG_SHARES = (1500, 3000), (0.5, 0.9)
#: A surface that falls by more than this, in metres a kilometre, follows a slope and is no flood's.
_MAX_TILT = 5
_LEAST_RESIDUAL_M = 0.05
#: The standard deviation of normal errors, over their median size.
_MEDIAN_TO_SIGMA = 1.48


@dataclass(frozen=True)
class WaterSurface:
    grid: Grid
    pools: Regions
    planes: np.ndarray  #: (3, pool): the level in metres at the grid's corner, and its change by row and by column
    error: np.ndarray  #: each pool's standard error in metres. Both are NaN where there is no level to give
    #: For each pool, the square root of its water body's area, and less if the DEM barely shows what holds that water.
    span_m: np.ndarray
    noise_m: float = 0  #: the standard deviation of the DEM's heights about the surface, along the shore

    @classmethod
    def fit(cls, shore: Shore, grid: Grid) -> Self:
        pools, km = shore.pools, np.array(grid.pixel_m) / 1000
        planes, error = np.full((3, len(pools.pixels)), np.nan), np.full(len(pools.pixels), np.nan)
        if not len(shore.stretches):
            return cls(grid, pools, planes, error, np.zeros(len(error)))
        body, pool = pools.join(np.ones(len(error), bool)), pools.at(shore.stretches["pixel"])
        area, length = pools.pixels * km.prod(), in_group(body, np.bincount(pool, shore.stretches["length"], len(body)))
        span = 1000 * np.sqrt(in_group(body, area))
        fitted = length >= np.maximum(_MIN_SHORE_M, _MIN_SHORE_SHARE * span)
        if not fitted.any():
            return cls(grid, pools, planes, error, np.zeros(len(error)))
        fit = _Fit(shore.stretches[fitted[pool]], (fitted.cumsum() - 1)[pool[fitted[pool]]])
        middles = grid.metres(pools.middle[fitted]).T / 1000
        laplacian = _laplacian(shore, fitted)
        diffuse = _solver(_RANGE_KM**2 * laplacian, area[fitted])
        planes[:, fitted], error[fitted], noise = fit.solve(laplacian, diffuse, middles)
        overhung = _overhung_share(shore, planes, fitted, diffuse, _OVERHANG_M + min(noise, _OVERHANG_M))
        unheld = np.hypot(*planes[1:]) > _MAX_TILT
        unheld[fitted] |= overhung > np.interp(span[fitted], _OVERHANG_SPANS_M, _OVERHANG_SHARES)
        planes[:, unheld], error[unheld] = np.nan, np.nan
        planes[1:] *= km[:, None]
        rising = shore.stretches["rises"] * shore.stretches["length"]
        rises, spread = (in_group(body, np.bincount(pool, rising**power, len(body))) for power in (1, 2))
        held = np.clip(rises / (_HELD_SIGMAS * np.sqrt(spread) + 1e-9), 0, 1)
        return cls(grid, pools, planes, error, span * held**2, noise)

    def level(self, pool: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Metres, on these pools' planes at these positions on the map, which may lie beyond the water."""
        return self.planes[0, pool] + self.planes[1, pool] * rows + self.planes[2, pool] * columns


def _overhung_share(shore: Shore, planes: np.ndarray, among: np.ndarray, diffuse: Any, metres: float) -> np.ndarray:
    """For some pools, the share of the edge near each that lies ``metres`` under the planes, whose tilts are per km."""
    edges = np.concatenate([shore.stretches, shore.limits])
    pool = shore.pools.at(edges["pixel"])
    level, by_y, by_x = planes.take(pool, axis=1)
    is_under = level + by_y * edges["y"] + by_x * edges["x"] - edges["height"] > metres
    lengths = [np.bincount(pool, edges["length"] * part, len(among))[among] for part in (is_under, 1)]
    under, whole = diffuse(np.column_stack(lengths)).T
    return under / np.maximum(whole, 1e-300)


def _laplacian(shore: Shore, among: np.ndarray) -> Any:
    """The graph of some pools, as a sparse matrix. A wide border joins two pools more tightly than a narrow one."""
    from scipy.sparse import coo_array, diags_array

    borders = shore.pools.borders
    joins = coo_array((borders["length"] / shore.side, (borders["one"], borders["other"])), (len(among),) * 2)
    joins = (joins + joins.T).tocsr()[among][:, among]
    return diags_array(joins.sum(axis=1)) - joins


class _Fit:
    """Stretches of shore, and the pool that each is on. Positions are (y, x), in kilometres."""

    def __init__(self, stretches: np.ndarray, pool: np.ndarray) -> None:
        self.stretches, self.pool = stretches, pool
        self.y, self.x, self.height, self.prior = (
            stretches[key].astype(float) for key in ("y", "x", "height", "weight")
        )

    def solve(self, laplacian: Any, diffuse: Any, middles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each pool's plane and its standard error, and the DEM's noise. ``diffuse`` spreads sums over the pools."""
        y, x, height, weight, pools = self.y, self.x, self.height, self.prior, middles.shape[1]

        def nearby(*values: np.ndarray) -> np.ndarray:
            """For each pool, the weighted mean of each of the values over the shore near it."""
            sums = diffuse(np.column_stack([np.bincount(self.pool, weight * one, pools) for one in (1, *values)]))
            return np.ascontiguousarray(sums[:, 1:].T / np.maximum(sums[:, 0], 1e-300))

        for turn in range(_ROUNDS):
            my, mx, mz, yy, xx, yx, zy, zx = nearby(y, x, height, y * y, x * x, y * x, height * y, height * x)
            yy, xx, yx = yy - my * my + _MIN_SPREAD_KM**2, xx - mx * mx + _MIN_SPREAD_KM**2, yx - my * mx
            inverse = np.array([[xx, -yx], [-yx, yy]]) / (yy * xx - yx * yx)
            tilt = (inverse * [zy - mz * my, zx - mz * mx]).sum(axis=1)
            planes = np.array([mz - tilt[0] * my - tilt[1] * mx, *tilt])
            weight = self._reweighted(self._residuals(planes), turn < _CLIMBING_ROUNDS)

        stiffness = _STIFFNESS_KM * self.prior.sum() / self.stretches["length"].sum() * 1000
        held = np.bincount(self.pool, weight, pools) + 1e-9
        pull = np.bincount(self.pool, weight * self._residuals(planes), pools)
        misfit, slope = nearby(self._residuals(planes) ** 2, self.stretches["slope"])
        planes[0] += _solver(stiffness * laplacian, held)(pull)

        # A plane is less sure away from the middle of its shore, and the water may leave it far from any shore.
        offset = middles - [my, mx]
        leverage, distance2 = (offset * (inverse * offset).sum(axis=1)).sum(axis=0), (offset**2).sum(axis=0) + yy + xx
        error = np.sqrt(np.maximum(misfit, 0) * (1 + leverage) / 2 + (_SHIFT * slope) ** 2 + _DRIFT**2 * distance2)
        between, within = (_median_size(one, weight) for one in (self._residuals(planes), self.stretches["noise"]))
        noise = np.hypot(_MEDIAN_TO_SIGMA * between, within)
        return planes, error, float(noise)

    def _residuals(self, planes: np.ndarray) -> np.ndarray:
        level, by_y, by_x = planes.take(self.pool, axis=1)
        return self.height - (level + by_y * self.y + by_x * self.x)

    def _reweighted(self, residuals: np.ndarray, is_climbing: bool) -> np.ndarray:
        is_low = residuals < 0
        if is_climbing:
            return self.prior * np.where(is_low, _CLIMBING_WEIGHT, 1)
        # Only the stretches above the surface tell what is typical, since false shores may be most of the rest.
        typical = max(_median_size(residuals[~is_low], self.prior[~is_low]), _LEAST_RESIDUAL_M)
        return self.prior / (1 + (residuals / (typical * np.where(is_low, _TOO_LOW, _TOO_HIGH))) ** 2) ** 2


def _median_size(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted median of the absolute values, from an even sample of them."""
    some = slice(None, None, len(values) // 2**16 + 1)
    return (
        float(np.quantile(np.abs(values[some]), 0.5, weights=weights[some], method="inverted_cdf"))
        if len(values)
        else 0
    )


def _solver(stiffness: Any, diagonal: np.ndarray) -> Any:
    """A function that solves the symmetric system ``stiffness`` plus ``diagonal`` for any right-hand sides."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    matrix = (stiffness + diags_array(diagonal)).tocsc()
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
