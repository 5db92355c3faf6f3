"""Any prior as a factor of the sequential sampler, through tables of its tilted quantiles.

A step interpolates in a table and reports the density of that interpolation exactly. A coarse
table therefore makes the weights less even, and leaves the answer unbiased.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from twinbayes.analytic._regression.sequential import Step
from twinbayes.values import Array

# Sobol points of 30 bits reach a normal score of 6.12.
SCORES, _SPACING = np.linspace(-6.2, 6.2, 2**8 + 1, retstep=True)
REACH = 1e8  # in prior widths, along a direction that the data say nothing about
# In spreads: dense near 0, and far out too, where a heavy-tailed earlier coefficient can push.
_OUTWARD = np.r_[1.5 * np.sinh(np.linspace(0.13, 3.5, 27)), np.geomspace(35, 1e6, 12)]
_SHIFTS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD]
_RUNGS = np.linspace(0, 1, 64)


@dataclass(frozen=True, eq=False)
class TabulatedPriors:
    """``columns`` copies of one prior. ``quantiles`` are its own, at the normal ``SCORES``."""

    log_prior: Callable[[Array], Array]
    support: tuple[float, float]
    quantiles: Array
    columns: int

    @property
    def width(self) -> float:
        """The sd, were the prior normal."""
        return float(np.diff(np.interp([-1, 1], SCORES, self.quantiles))[0] / 2)

    @property
    def log_concave(self) -> bool:
        """Whether the log density's slope only falls, from one quantile to the next."""
        x = self.quantiles[8:-8:4]
        with np.errstate(all="ignore"):
            slopes = np.diff(self.log_density(x)) / np.diff(x)
            return bool(np.all(np.diff(slopes) * self.width < 1e-4))

    def bulk(self) -> tuple[Array, Array]:
        median = self.quantiles[SCORES.size // 2]
        return np.full(self.columns, median), np.full(self.columns, self.width)

    def log_density(self, v: Array) -> Array:
        with np.errstate(all="ignore"):
            value = self.log_prior(v)
        inside = (v >= self.support[0]) & (v <= self.support[1])
        return np.where(inside & ~np.isnan(value), value, -np.inf)

    def tilted_moments(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        nodes, mass = self._cells(precision, shift, refinements=1)
        middles = (nodes[:, 1:] + nodes[:, :-1]) / 2
        mean = (mass * middles).sum(1)
        return mean, (mass * (middles - mean[:, None]) ** 2).sum(1)

    def step(self, column: int, precision: float, shift: float, spread: float) -> Step:
        shifts = shift + spread * _SHIFTS
        cells = self._cells(np.full(shifts.size, precision), shifts, refinements=2)
        return partial(Interpolated.at, shifts, _quantiles(*cells))

    def _cells(self, precision: Array, shift: Array, refinements: int) -> tuple[Array, Array]:
        """For each tilt, sorted nodes that resolve it, and the probability between neighbours."""
        precision = np.maximum(precision, (REACH * self.width) ** -2)[:, None]
        shift = shift[:, None]
        anchor = shift / (precision + self.width**-2)

        def log_tilted(v: Array) -> Array:
            d = v - anchor
            value = self.log_density(v) + d * (shift - precision * (anchor + d / 2))
            return np.where(value < np.inf, value, -np.inf)

        def joined(*parts: Array) -> Array:
            return np.sort(np.clip(np.hstack(parts), *self.support))

        # The mass lies near the prior's, near the Gaussian's, or at a compromise between them.
        of_prior = np.tile(self.quantiles[::2], (shift.size, 1))
        nodes = joined(of_prior, shift / precision + 1.3 * SCORES[::4] / np.sqrt(precision))
        mode, gap = _zoom(log_tilted, nodes)
        # Geometric steps from the mode to the farthest node, so that no cell hides a steep side.
        ladder = gap * (np.ptp(nodes, axis=1, keepdims=True) / gap) ** _RUNGS
        nodes = joined(nodes, mode - ladder, mode, mode + ladder)
        for _ in range(refinements):
            nodes = joined(nodes, _quantiles(nodes, _masses(log_tilted, nodes)))
        return nodes, _masses(log_tilted, nodes)


def _zoom(log_f: Callable[[Array], Array], nodes: Array) -> tuple[Array, Array]:
    """Each row's highest point, and a distance from it within which ``log_f`` falls little."""
    for _ in range(12):
        values = log_f(nodes)
        best = values.argmax(1)[:, None]
        mode = np.take_along_axis(nodes, best, 1)
        low = np.where(nodes < mode, nodes, nodes[:, :1]).max(1, keepdims=True)
        high = np.where(nodes > mode, nodes, nodes[:, -1:]).min(1, keepdims=True)
        # Halfway to each neighbour, since the neighbour itself may be an end of the support.
        sides = np.hstack([low + mode, high + mode]) / 2
        level = (log_f(sides) > values.max(1, keepdims=True) - 0.5).all(1, keepdims=True)
        if level.all():
            break
        between = np.where(level, low, low + (high - low) * np.linspace(0, 1, 16))
        nodes = np.sort(np.hstack([mode, between, high]))
    return mode, np.maximum((high - low) / 16, np.spacing(np.abs(mode) + 1e-200))


def _masses(log_f: Callable[[Array], Array], nodes: Array) -> Array:
    """By the midpoint rule, which never asks for the density at a pole or an end."""
    with np.errstate(divide="ignore"):
        log_mass = log_f((nodes[:, 1:] + nodes[:, :-1]) / 2) + np.log(np.diff(nodes))
    mass = np.exp(log_mass - log_mass.max(1, keepdims=True))
    return mass / mass.sum(1, keepdims=True)


def _quantiles(nodes: Array, mass: Array) -> Array:
    cdf = np.cumulative_sum(mass, axis=1, include_initial=True)
    return np.array([np.interp(ndtr(SCORES), *row) for row in zip(cdf, nodes, strict=True)])


@dataclass(frozen=True, eq=False)
class Interpolated:
    """The quantile function that is bilinear in the shift and the normal score."""

    table: Array
    start: Array  # in the flat table, of the row below each shift
    across: Array

    @classmethod
    def at(cls, shifts: Array, table: Array, shift: Array) -> "Interpolated":
        row, across = _split(np.interp(shift, shifts, np.arange(shifts.size)), shifts.size)
        return cls(table.ravel(), row * SCORES.size, across)

    @classmethod
    def single(cls, quantiles: Array) -> "Interpolated":
        """One distribution, from its quantiles at the normal ``SCORES``."""
        return cls(np.tile(quantiles, 2), np.zeros((), int), np.zeros(()))

    def ppf(self, q: Array) -> Array:
        z = np.clip(ndtri(q), SCORES[0] + 0.01, SCORES[-1] - 0.01)
        cell, along = _split((z - SCORES[0]) / _SPACING, SCORES.size)
        low = self._knot(cell)
        return low + along * (self._knot(cell + 1) - low)

    def logpdf(self, v: Array) -> Array:
        cell = np.zeros(v.size, dtype=int)
        for stride in 2 ** np.arange(8)[::-1]:  # bisection, in every point's own row
            cell += stride * (self._knot(cell + stride) < v)
        low, high = self._knot(cell), self._knot(cell + 1)
        with np.errstate(all="ignore"):
            z = SCORES[cell] + _SPACING * (v - low) / (high - low)
            value = -(z**2 + np.log(2 * np.pi)) / 2 - np.log((high - low) / _SPACING)
        # Where knots coincide, float64 has made an atom of a pole: a point there gets no weight.
        return np.where((low <= v) & (v <= high), np.where(high > low, value, np.inf), -np.inf)

    def _knot(self, index: Array) -> Array:
        below = self.table[self.start + index]
        return below + self.across * (self.table[self.start + index + SCORES.size] - below)


def _split(position: Array, size: int) -> tuple[Array, Array]:
    index = np.minimum(position.astype(int), size - 2)
    return index, position - index
