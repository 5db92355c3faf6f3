"""A triangular map whose conditional densities can have any shape: several modes, heavy tails.

Each coordinate's log density, given a few earlier ones, is a spline (Kooperberg and Stone 1991). It
is fitted by score matching (Hyvärinen 2005) to the known gradients, which is least squares. The
last coordinate's gradient is its conditional score. Once that conditional is divided out the same
holds for the one before it, and so on back to the first, as in variable elimination. Where the
family is right the fit has no sampling error, even if the draws cover the modes unevenly. Only the
step across a valley that has no draws must be fitted to the density's values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import exprel, log_ndtr, ndtr, ndtri, ndtri_exp

from twinbayes._integrate.proposals.autoregression import parents_first
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes.values import Array

# These were set by judgement, and tried on chains and on products of bimodal and of Cauchy margins.
_CELLS = 64  # of the grid, between whose points the log density is linear
_OWN_STEP, _JOINT_STEP = 2, 16  # grid points a knot: for a coordinate alone, and for a pair
_MOST_PARENTS = 3
_SIGNIFICANT = 3.0  # the F statistic that a parent must reach
_NEGLIGIBLE = 1e-3  # of the score's mean square: a parent that explains less is left out
_MOST_RATIO, _PRIOR_COUNT, _RESTRAINTS = 3.0, 3, 12  # of expected to seen draws; and rounds
_RIDGE = 1e-3  # in draws; it settles the coefficients that no draw bears on


class _Factor(NamedTuple):
    """One coordinate's log density on its ``grid``, up to a constant. The tails are exponential.

    Attributes
    ----------
    own
        The part that is the same for all values of the parents.
    parents
        Each parent's row and basis, and the part that each basis function adds.
    """

    row: int
    grid: Array
    own: Array
    parents: Sequence[tuple[int, BSpline, Array]]

    def cells(self, x: Array) -> "_Cells":
        """The distribution given each column of ``x``."""
        log_values = self.own[:, None]
        for parent, basis, effects in self.parents:
            log_values = log_values + effects @ basis(_clamp(x[parent], basis)).T
        return _Cells(self.grid, log_values)

    def counts(self, x: Array) -> Array:
        """How many columns of ``x`` fall in each cell."""
        return np.bincount(np.searchsorted(self.grid, x[self.row]), minlength=len(self.grid) + 1)


@dataclass(frozen=True)
class Logspline:
    """The Knothe–Rosenblatt map from a standard normal to a product of conditionals."""

    conditionals: Sequence[_Factor]

    @classmethod
    def fit(cls, x: Array, log_density: Array, gradient: Array) -> "Logspline":
        order, gradient = parents_first(x), gradient.copy()
        grids = [_grid(row) for row in x]
        bases = [_basis(grid[::_JOINT_STEP]) for grid in grids]
        features = np.array([basis(row).T for basis, row in zip(bases, x, strict=True)])
        white = np.linalg.qr(features.mT).Q.mT.copy()
        conditionals = []
        for position in reversed(range(len(x))):
            row = order[position]
            own = _basis(grids[row][::_OWN_STEP])
            parents, by_own, by_pair = _regress(
                gradient[row], own(x[row]).T, features, white, row, order[:position]
            )
            integrals = bases[row].antiderivative()
            on_grid = integrals(grids[row])
            effects = [(p, bases[p], on_grid @ c) for p, c in zip(parents, by_pair, strict=True)]
            fit = _Factor(row, grids[row], own.antiderivative()(grids[row]) @ by_own, effects)
            conditionals.append(fit)
            if parents:
                surprise = integrals(x[row]) - _restrained(fit, x).cells(x).mean(on_grid)
                for parent, c in zip(parents, by_pair, strict=True):
                    gradient[parent] -= (surprise @ c * bases[parent](x[parent], nu=1)).sum(axis=1)
        return cls([_restrained(fit, x) for fit in _levelled(conditionals, x, log_density)][::-1])

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        y, log_det = np.empty_like(x), log_normal(x)
        for conditional in self.conditionals:
            y[conditional.row], log_density = conditional.cells(y).quantile(x[conditional.row])
            log_det -= log_density
        return y, log_det

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        x, total = np.empty_like(y), np.zeros(y.shape[1])
        for conditional in self.conditionals:
            x[conditional.row], log_density = conditional.cells(y).normal_score(y[conditional.row])
            total += log_density
        return x, log_normal(x) - total


class _Cells:
    """Piecewise exponential densities on one grid: one a column of ``log_values``, or one in all.

    Cell 0 is the lower tail and the last cell the upper. Each is measured from its left end, but
    the lower tail from its right.
    """

    def __init__(self, grid: Array, log_values: Array) -> None:
        self._grid, self._widths = grid, np.diff(grid)
        self._log_values = log_values = log_values - log_values.max(axis=0)
        rises, density = np.diff(log_values, axis=0), np.exp(log_values)
        # A tail must fall, and at least by a factor e over the length of the grid.
        least = 1 / (grid[-1] - grid[0])
        self._lower = np.maximum(rises[0] / self._widths[0], least)
        self._upper = np.minimum(rises[-1] / self._widths[-1], -least)
        self._masses = np.vstack(
            [density[:1] / self._lower, density[:-1], density[-1:] / -self._upper]
        )
        inner = self._masses[1:-1]
        np.divide(np.diff(density, axis=0), rises, out=inner, where=np.abs(rises) > 1e-8)
        inner *= self._widths[:, None]
        self._totals = self._masses.copy()
        for below, total in pairwise(self._totals):  # several times as fast as cumsum
            total += below

    def shares(self) -> Array:
        """Each cell's mass, on average over the columns."""
        return (self._masses / self._totals[-1]).mean(axis=1)

    def mean(self, values: Array) -> Array:
        """The expectation of each column of ``values``, which are given on the grid."""
        by_cell = np.vstack([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
        return (self._masses / self._totals[-1]).T @ by_cell

    def quantile(self, z: Array) -> tuple[Array, Array]:
        """The points with these normal scores, and the log density there."""
        level = ndtr(z)
        cell = (self._totals[:-1] < level * self._totals[-1]).sum(axis=0)
        start, log_start, slope, below = self._describe(cell)
        share = (level - below) * np.exp(-log_start)
        offset = np.where(slope != 0, np.log1p(slope * share) / slope, share)
        tail = self._in_tails(cell)
        rise = log_ndtr(np.where(cell[tail], -z[tail], z[tail])) + np.log(np.abs(slope[tail]))
        offset[tail] = (rise - log_start[tail]) / slope[tail]
        return start + offset, log_start + slope * offset

    def normal_score(self, x: Array) -> tuple[Array, Array]:
        """The inverse of ``quantile``, with the same log density."""
        cell = np.searchsorted(self._grid, x)
        start, log_start, slope, below = self._describe(cell)
        log_density = log_start + slope * (x - start)
        level = below + np.exp(log_start) * (x - start) * exprel(slope * (x - start))
        z, tail = ndtri(np.clip(level, 1e-300, 1 - 1e-16)), self._in_tails(cell)
        z[tail] = np.sign(slope[tail]) * ndtri_exp(log_density[tail] - np.log(np.abs(slope[tail])))
        return z, log_density

    def _in_tails(self, cell: Array) -> Array:
        return np.flatnonzero((cell == 0) | (cell == len(self._grid)))

    def _describe(self, cell: Array) -> tuple[Array, Array, Array, Array]:
        """Where each cell starts, and there: the log density, its slope, and the mass below."""
        column, last = np.arange(self._totals.shape[1]), len(self._widths)
        left, inner = np.maximum(cell - 1, 0), np.clip(cell - 1, 0, last - 1)
        rise = self._log_values[inner + 1, column] - self._log_values[inner, column]
        slope = np.where(cell > last, self._upper, rise / self._widths[inner])
        total = self._totals[-1]
        log_start = self._log_values[left, column] - np.log(total)
        below = self._totals[left, column] / total
        return self._grid[left], log_start, np.where(cell, slope, self._lower), below


def _levelled(fits: list[_Factor], x: Array, log_density: Array) -> list[_Factor]:
    """With a step across each run of empty cells, by least squares on what the fits leave."""
    steps, residual = [], log_density
    for k, fit in enumerate(fits):
        residual = residual - fit.cells(x).normal_score(x[fit.row])[1]
        filled = np.flatnonzero(fit.counts(x))
        for below, above in pairwise(filled):
            if above > below + 1:
                steps.append((k, np.interp(fit.grid, fit.grid[[below, above - 1]], [0, 1])))
    if not steps or not np.isfinite(residual).all():
        return fits
    design = np.array([np.interp(x[fits[k].row], fits[k].grid, step) for k, step in steps])
    heights = _least_squares(design - design.mean(axis=1, keepdims=True), residual)[0]
    fits = list(fits)
    for (k, step), height in zip(steps, heights, strict=True):
        fits[k] = fits[k]._replace(own=fits[k].own + height * step)
    return fits


def _restrained(fit: _Factor, x: Array) -> _Factor:
    """The fit, lowered wherever it expects far more draws than there are.

    Gradients say nothing of a wall, and a few noisy ones at an edge can add up to a false mode.
    """
    allowed = _MOST_RATIO * (fit.counts(x) + _PRIOR_COUNT) / x.shape[1]
    for _ in range(_RESTRAINTS):
        excess = np.log(np.maximum(fit.cells(x).shares() / allowed, 1))
        if not excess.any():
            break
        fit = fit._replace(own=fit.own - np.maximum(excess[:-1], excess[1:]))
    return fit


def _regress(
    score: Array, own: Array, features: Array, white: Array, row: int, earlier: Array
) -> tuple[list[int], Array, Array]:
    """Least squares for one row's score, adding the parent that promises most while it pays.

    ``features`` are each row's B-splines as (row, function, draw), and ``white`` an orthonormal
    version. Returns the parents, the coefficients of ``own``, and a matrix of them for each parent.
    """
    (_, width, n), design = features.shape, own
    parents: list[int] = []
    coefficients, residual = _least_squares(design, score)
    enough = _NEGLIGIBLE * (score @ score)
    while len(parents) < min(_MOST_PARENTS, len(earlier)) and residual @ residual > enough:
        overlaps = (white.reshape(-1, n) @ (white[row] * residual).T).reshape(len(white), -1)
        candidates = np.setdiff1d(earlier, parents)
        parent = candidates[(overlaps[candidates] ** 2).sum(axis=1).argmax()]
        wider = np.vstack([design, (features[row][:, None] * features[parent]).reshape(-1, n)])
        new_coefficients, new_residual = _least_squares(wider, score)
        left = new_residual @ new_residual
        if not residual @ residual - left > max(_SIGNIFICANT * width**2 * left / n, enough):
            break
        parents.append(parent)
        design, coefficients, residual = wider, new_coefficients, new_residual
    return parents, coefficients[: len(own)], coefficients[len(own) :].reshape(-1, width, width)


def _least_squares(design: Array, y: Array) -> tuple[Array, Array]:
    coefficients = np.linalg.solve(design @ design.T + _RIDGE * np.eye(len(design)), design @ y)
    return coefficients, y - coefficients @ design


def _grid(x: Array) -> Array:
    """Points across the draws, as dense as the square root of their density.

    That gives the valleys and the tails more than quantiles would.
    """
    levels = np.linspace(0, 1, 257) ** 2
    levels /= levels + levels[::-1]  # finer toward both ends
    quantiles = np.quantile(x, levels)
    lengths = np.append(0, np.sqrt(np.diff(levels) * np.diff(quantiles)).cumsum())
    return np.interp(np.linspace(0, lengths[-1], _CELLS + 1), lengths, quantiles)


def _basis(knots: Array) -> BSpline:
    """All the cubic B-splines on these knots."""
    return BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2), 3)


def _clamp(x: Array, basis: BSpline) -> Array:
    return np.clip(x, basis.t[0], basis.t[-1])
