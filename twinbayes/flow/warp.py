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
        design = np.stack([np.interp(middles, _GRID, function) for function in _BASIS[:5]], axis=1)
        trust = np.exp(-(middles[:, None] ** 2) / 4)
        penalty = np.diag([0, 0.01, 0.01, 0.1, 0.1])
        log_slopes = np.log(np.maximum(slopes, 1e-6))
        fit = np.linalg.solve(
            design.T @ (trust * design) + penalty, design.T @ (trust * log_slopes)
        )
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
