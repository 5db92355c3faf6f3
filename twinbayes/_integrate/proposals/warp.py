"""A rising curve for each coordinate: the layer that gives skew and tails.

A curve's slope is interpolated linearly between the points of a grid, so its value, its slope and
its inverse are all a table look-up and a quadratic. The log slopes on the grid are a sum of a few
smooth functions, which carries what is learnt in the bulk out into the tails.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr, ndtri

from twinbayes._integrate.proposals.layers import Trace
from twinbayes._runtime.native import compiled
from twinbayes.values import Array

_STEP, _MIDDLE = 0.25, 28
_GRID = np.arange(-_MIDDLE, _MIDDLE + 1) * _STEP
_LAST_CELL = len(_GRID) - 2
_KNOTS = (0.0, -1.6, 1.6, -0.7, 0.7)  # none in the tails, where too few points fall to steer one


def _smooth_functions() -> Array:
    """Orthonormal under a wide normal, smoothest first, and level in the grid's two end cells."""
    u = np.clip(_GRID, _GRID[1], _GRID[-2])
    raw = np.stack([np.ones_like(u), u, *(np.sqrt(1 + (u - knot) ** 2) for knot in _KNOTS)])
    mass = np.exp(-0.5 * (_GRID / 1.5) ** 2)
    return np.linalg.solve(np.linalg.cholesky((raw * mass / mass.sum()) @ raw.T), raw)


_BASIS = _smooth_functions()
_INTEGRAL = cumulative_trapezoid(np.eye(len(_GRID)), _GRID, initial=0)
_INTEGRAL -= _INTEGRAL[:, [len(_GRID) // 2]]  # slopes @ _INTEGRAL is the curve through the origin
_PACE = 1 / np.sqrt(np.r_[1, 1 : len(_BASIS) + 1])


# For the fit to quantiles; these were set by judgement.
_PENALTY = np.diag([0, 0.01, 0.01, 0.1, 0.1])  # on the first five smooth functions
_TAILS = np.array([-6.0, -4.0, 4.0, 6.0])  # where the log slope is kept from falling
_TAIL_FALL, _TAIL_TRUST = 0.1, 0.3  # by how much it may, for each sd; and the weight of that bound


def _design(levels: Array) -> Array:
    return np.stack([np.interp(levels, _GRID, f) for f in _BASIS[: len(_PENALTY)]], axis=1)


def _ridge(levels: Array, log_slopes: Array, trust: Array) -> Array:
    """The coefficients for each column of ``log_slopes``, by weighted ridge regression."""
    design = _design(levels)
    weighted = design.T * trust
    return np.linalg.solve(weighted @ design + _PENALTY, weighted @ log_slopes)


@dataclass(frozen=True)
class Warp:
    """y = f(x) row by row. A row of ``weights`` is f(0), then the coefficients of log f′."""

    weights: Array
    pace: Array | float

    @classmethod
    def identity(cls, size: int, pace: Array | float = 1.0) -> "Warp":
        return cls(np.zeros((size, len(_PACE))), pace * _PACE)

    @classmethod
    def onto(cls, draws: Array) -> "Warp":
        """The curves that take a standard normal to about each row's distribution."""
        reach = -ndtri(min(0.1, 4 / draws.shape[1]))
        levels = np.linspace(-reach, reach, 13)
        quantiles = np.quantile(draws, ndtr(levels), axis=1)
        slopes = np.diff(quantiles, axis=0) / (levels[1] - levels[0])
        middles = (levels[1:] + levels[:-1]) / 2
        log_slopes, trust = np.log(np.maximum(slopes, 1e-6)), np.exp(-(middles**2) / 4)
        fit = _ridge(middles, log_slopes, trust)
        # Slopes that went on falling would end the curve just beyond the draws, and hide the tail.
        edges = np.repeat([log_slopes[:2].mean(axis=0), log_slopes[-2:].mean(axis=0)], 2, axis=0)
        tails = np.maximum(_design(_TAILS) @ fit, edges - _TAIL_FALL * np.abs(_TAILS)[:, None])
        trust = np.append(trust, np.full(len(_TAILS), _TAIL_TRUST))
        fit = _ridge(np.append(middles, _TAILS), np.vstack([log_slopes, tails]), trust)
        weights = np.zeros((len(draws), len(_PACE)))
        weights[:, 0], weights[:, 1:6] = quantiles[len(levels) // 2], fit.T
        return cls(weights, _PACE)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """Each curve's values and slopes on the grid."""
        slopes = np.exp(self.weights[:, 1:] @ _BASIS)
        return self.weights[:, :1] + slopes @ _INTEGRAL, slopes

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        y, slope, _ = self._at(x)
        return y, np.log(slope).sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        x, slope = np.empty((2, *y.shape))
        _invert(*self._tables, np.ascontiguousarray(y), x, slope)
        return x, np.log(slope).sum(axis=0)

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        (y, slope, bend), slopes = self._at(x), self._tables[1]

        def pullback(g: Array) -> tuple[Array, Array]:
            by_value, by_slope = np.zeros((2, *slopes.shape))
            _pull_back(np.ascontiguousarray(x), np.ascontiguousarray(g), by_value, by_slope)
            by_log_slope = (by_slope + by_value @ _INTEGRAL.T) * slopes
            return g * slope, np.column_stack([g.sum(axis=1), by_log_slope @ _BASIS.T])

        return Trace(y, np.log(slope).sum(axis=0), (score - bend / slope) / slope, pullback)

    def _at(self, x: Array) -> Array:
        """The curves at ``x``, and their first and second derivatives."""
        found = np.empty((3, *x.shape))
        _evaluate(*self._tables, np.ascontiguousarray(x), *found)
        return found


@dataclass(frozen=True)
class Radial:
    """A curve for the distance from the origin, for coordinates that go far out together.

    It keeps each point's direction, and warps u = √(2d) log(|x|/√d), which starts near N(0, 1).
    """

    weights: Array
    pace: Array | float

    @classmethod
    def identity(cls) -> "Radial":
        warp = Warp.identity(1)
        return cls(warp.weights, warp.pace)

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        u, unit, _ = _polar(x)
        moved, log_slope = Warp(self.weights, self.pace).forward(u, labels)
        log_scale = (moved - u)[0] * unit
        return x * np.exp(log_scale), log_slope + len(x) * log_scale

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        moved, unit, _ = _polar(y)
        u, log_slope = Warp(self.weights, self.pace).inverse(moved, labels)
        log_scale = (moved - u)[0] * unit
        return y * np.exp(-log_scale), log_slope + len(y) * log_scale

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        u, unit, square = _polar(x)
        outward = (x * score).sum(axis=0)
        along = Warp(self.weights, self.pace).trace(u, labels, (outward + len(x))[None] * unit)
        log_scale = (along.y - u)[0] * unit
        scale = np.exp(log_scale)

        def with_outward(vector: Array, old: Array, new: Array) -> Array:
            """The vector with its inner product with x changed from ``old`` to ``new``."""
            return vector + x * ((new - old) / square)

        def pullback(g: Array) -> tuple[Array, Array]:
            inward = g * scale
            old = (x * inward).sum(axis=0)
            by_u, by_weights = along.pullback(old[None] * unit)
            return with_outward(inward, old, by_u[0] / unit), by_weights

        score = with_outward(score, outward, along.score[0] / unit - len(x)) / scale
        return Trace(x * scale, along.log_det + len(x) * log_scale, score, pullback)


def _polar(x: Array) -> tuple[Array, float, Array]:
    """u as a row, the change in log |x| for a unit of u, and |x|²."""
    square, unit = np.einsum("ij,ij->j", x, x), 1 / np.sqrt(2 * len(x))
    return np.log(square / len(x))[None] / (2 * unit), unit, square


# These are compiled loops: as array operations, the look-ups were the costliest part of a flow.


@compiled
def _evaluate(values: Array, slopes: Array, x: Array, y: Array, slope: Array, bend: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            cell, offset = _locate(x[i, j])
            start = slopes[i, cell]
            bend[i, j] = (slopes[i, cell + 1] - start) / _STEP
            slope[i, j] = start + bend[i, j] * offset
            y[i, j] = values[i, cell] + (start + slope[i, j]) * offset / 2


@compiled
def _invert(values: Array, slopes: Array, y: Array, x: Array, slope: Array) -> None:
    """Where the curves reach ``y``, and their slopes there."""
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            cell = 0
            for stride in (32, 16, 8, 4, 2, 1):  # a bisection with no branch to mispredict
                further = min(cell + stride, _LAST_CELL)
                cell += (further - cell) * (values[i, further] < y[i, j])
            start, rise = slopes[i, cell], y[i, j] - values[i, cell]
            slope[i, j] = np.sqrt(start**2 + 2 * (slopes[i, cell + 1] - start) / _STEP * rise)
            x[i, j] = _GRID[cell] + 2 * rise / (start + slope[i, j])


@compiled
def _pull_back(x: Array, g: Array, by_value: Array, by_slope: Array) -> None:
    """From a gradient ``g`` in the curves at ``x``, those in their ``values`` and ``slopes``."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            cell, offset = _locate(x[i, j])
            by_end = g[i, j] * offset * offset / (2 * _STEP)
            by_value[i, cell] += g[i, j]
            by_slope[i, cell] += g[i, j] * offset - by_end
            by_slope[i, cell + 1] += by_end


@compiled
def _locate(x: float) -> tuple[int, float]:
    """The cell, and how far into it ``x`` lies. A NaN goes to the first, and stays a NaN."""
    cell = int(np.floor(min(x, _GRID[_LAST_CELL]) / _STEP)) + _MIDDLE if x > _GRID[0] else 0
    return cell, x - _GRID[cell]
