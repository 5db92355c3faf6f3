"""A rising curve for each coordinate: the layer that gives skew and tails.

A curve's slope is interpolated linearly between the points of a grid, so its value, its slope and
its inverse are all a table look-up and a quadratic. The log slopes on the grid are a sum of a few
smooth functions, which carries what is learnt in the bulk out into the tails.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr, ndtri

from twinbayes.flow.layers import Trace
from twinbayes.values import Array

_STEP = 0.25
_GRID = np.arange(-28, 29) * _STEP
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


class _Tables(NamedTuple):
    """At each grid point of each curve: its value, its slope, and the slope's rate of change."""

    values: Array
    slopes: Array
    bends: Array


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
    def _tables(self) -> _Tables:
        slopes = np.exp(self.weights[:, 1:] @ _BASIS)
        bends = np.zeros_like(slopes)
        bends[:, :-1] = (slopes[:, 1:] - slopes[:, :-1]) / _STEP
        return _Tables(self.weights[:, :1] + slopes @ _INTEGRAL, slopes, bends)

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        y, slope, _ = self._curve(*self._locate(x))
        return y, np.log(slope).sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        inner = self._tables.values[:, 1:-1]
        cells = np.array([np.searchsorted(*pair) for pair in zip(inner, y, strict=True)])
        value, start, bend = (np.take_along_axis(table, cells, 1) for table in self._tables)
        slope = np.sqrt(start**2 + 2 * bend * (y - value))
        return _GRID[cells] + 2 * (y - value) / (start + slope), np.log(slope).sum(axis=0)

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        cells, offset = self._locate(x)
        y, slope, bend = self._curve(cells, offset)
        slopes = self._tables.slopes

        def gather(terms: Array) -> Array:
            return np.bincount(cells.ravel(), terms.ravel(), slopes.size).reshape(slopes.shape)

        def pullback(g: Array) -> tuple[Array, Array]:
            moment = g * offset
            by_value, by_bend = gather(g), gather(moment * offset) / (2 * _STEP)
            by_slope = by_value @ _INTEGRAL.T + gather(moment) - by_bend
            by_slope[:, 1:] += by_bend[:, :-1]
            return g * slope, np.column_stack([g.sum(axis=1), (by_slope * slopes) @ _BASIS.T])

        return Trace(y, np.log(slope).sum(axis=0), (score - bend / slope) / slope, pullback)

    def _locate(self, x: Array) -> tuple[Array, Array]:
        """Each element's cell in the flattened tables, and how far into the cell it lies."""
        # fmin and fmax, unlike clip, send a NaN to some cell, where it stays a NaN.
        left = np.floor(np.fmin(np.fmax(x, _GRID[0]), _GRID[-2]) / _STEP)
        origins = np.arange(len(x))[:, None] * len(_GRID) + len(_GRID) // 2
        return left.astype(np.intp) + origins, x - left * _STEP

    def _curve(self, cells: Array, offset: Array) -> tuple[Array, Array, Array]:
        value, start, bend = (table.take(cells, mode="wrap") for table in self._tables)
        slope = start + bend * offset
        return value + (start + slope) * offset / 2, slope, bend
