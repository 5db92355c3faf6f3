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

from twinbayes.flow import splines
from twinbayes.flow.layers import Trace
from twinbayes.flow.splines import GRID
from twinbayes.values import Array

_KNOTS = (0.0, -1.6, 1.6, -0.7, 0.7)  # none in the tails, where too few points fall to steer one


def _smooth_functions() -> Array:
    """Orthonormal under a wide normal, smoothest first, and level in the grid's two end cells."""
    u = np.clip(GRID, GRID[1], GRID[-2])
    raw = np.stack([np.ones_like(u), u, *(np.sqrt(1 + (u - knot) ** 2) for knot in _KNOTS)])
    mass = np.exp(-0.5 * (GRID / 1.5) ** 2)
    return np.linalg.solve(np.linalg.cholesky((raw * mass / mass.sum()) @ raw.T), raw)


_BASIS = _smooth_functions()
_INTEGRAL = cumulative_trapezoid(np.eye(len(GRID)), GRID, initial=0)
_INTEGRAL -= _INTEGRAL[:, [len(GRID) // 2]]  # slopes @ _INTEGRAL is the curve through the origin
_PACE = 1 / np.sqrt(np.r_[1, 1 : len(_BASIS) + 1])


# For the fit to quantiles; these were set by judgement.
_PENALTY = np.diag([0, 0.01, 0.01, 0.1, 0.1])  # on the first five smooth functions
_TAILS = np.array([-6.0, -4.0, 4.0, 6.0])  # where the log slope is kept from falling
_TAIL_FALL, _TAIL_TRUST = 0.1, 0.3  # by how much it may, for each sd; and the weight of that bound


def _design(levels: Array) -> Array:
    return np.stack([np.interp(levels, GRID, f) for f in _BASIS[: len(_PENALTY)]], axis=1)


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
        y, slope, _ = splines.evaluate(*self._tables, np.ascontiguousarray(x))
        return y, np.log(slope).sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        x, slope = splines.invert(*self._tables, np.ascontiguousarray(y))
        return x, np.log(slope).sum(axis=0)

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        x, (values, slopes) = np.ascontiguousarray(x), self._tables
        y, slope, bend = splines.evaluate(values, slopes, x)

        def pullback(g: Array) -> tuple[Array, Array]:
            by_value, by_slope = splines.pull_back(x, np.ascontiguousarray(g))
            by_log_slope = (by_slope + by_value @ _INTEGRAL.T) * slopes
            return g * slope, np.column_stack([g.sum(axis=1), by_log_slope @ _BASIS.T])

        return Trace(y, np.log(slope).sum(axis=0), (score - bend / slope) / slope, pullback)
