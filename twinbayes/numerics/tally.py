"""Sums over weighted points, kept apart for each of several independent replicates.

Beside each quantity its "shadow" is counted: the linear function of the points' normal scores that
is most like it. A shadow is exactly N(0, 1), so the error of its counts is known, and most of that
error is the quantity's too (a control variate).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from twinbayes.numerics.axis import Axis
from twinbayes.numerics.curves import Ruler
from twinbayes.values import Array

REPLICATES = 16
_SCORES = np.linspace(-3.5, 3.5, 255)
_EVEN_STEPS = 128
_SHADOW_STEP, _SHADOW_BINS = 1 / 128, 1024


class Grid(NamedTuple):
    """Where one quantity is counted, in the ruler's coordinate and in its own units."""

    ruler: Ruler
    coordinates: Array
    edges: Array
    median: float

    @property
    def zero(self) -> float:
        """The coordinate of 0, where sparse priors have their corner."""
        return float(self.ruler.coordinate(np.zeros(())))


class Layout(NamedTuple):
    """A grid for each quantity, and the unit vector (a column) that casts its shadow."""

    grids: Sequence[Grid]
    directions: Array


class Tally(NamedTuple):
    """Weights are in units of the largest. The first axis of each array is the replicate."""

    log_unit: float
    bins: Array
    moments: Array
    shadows: Array

    def plus(self, other: "Tally") -> "Tally":
        log_unit = max(self.log_unit, other.log_unit)
        a, b = np.exp(self.log_unit - log_unit), np.exp(other.log_unit - log_unit)
        bins, moments = a * self.bins + b * other.bins, a * self.moments + b * other.moments
        return Tally(log_unit, bins, moments, self.shadows + other.shadows)

    @property
    def totals(self) -> Array:
        return self.bins[:, 0].sum(-1)

    def average(self, sums: Array) -> tuple[Array, Array]:
        """A weighted average over all replicates, and each one's deviation (the delta method)."""
        totals = self.totals
        average = sums.sum(0) / totals.sum()
        return average, (sums - np.multiply.outer(totals, average)) / totals.mean()

    def cdf(self, index: int, grid: Grid) -> tuple[Array, Array]:
        """One quantity's CDF at its edges, and each replicate's deviation from that."""
        cdf, deviations = self.average(self.bins[:, index, : grid.edges.size].cumsum(-1))
        below = self.shadows[:, index].cumsum(-1)
        ends = (np.arange(_SHADOW_BINS - 1) + 1 - _SHADOW_BINS // 2) * _SHADOW_STEP
        excess = below[:, :-1] / below[:, -1:] - ndtr(ends)
        known = np.array([np.interp(cdf, ndtr(ends), row, 0, 0) for row in excess])
        scatter = known - known.mean(0)
        share = np.clip(np.vdot(scatter, deviations) / (np.vdot(scatter, scatter) or 1), 0, 1)
        return cdf - share * known.mean(0), deviations - share * scatter


def lay_out(uniforms: Array, values: Array, ranges: Sequence[Axis]) -> Layout:
    """From a first block of points."""
    grids = [_grid(column, axis) for column, axis in zip(values.T, ranges, strict=True)]
    straightened = [
        g.ruler.coordinate(np.clip(x, *g.edges[[0, -1]]))
        for g, x in zip(grids, values.T, strict=True)
    ]
    z, u = ndtri(uniforms), np.nan_to_num(straightened, posinf=0, neginf=0).T
    slopes = np.linalg.solve(z.T @ z, z.T @ (u - u.mean(0)))
    slopes[0] += ~slopes.any(0)  # any direction will do for a constant
    return Layout(grids, slopes / np.linalg.norm(slopes, axis=0))


def count(layout: Layout, uniforms: Array, values: Array, log_weights: Array) -> Tally:
    """Tally a block, whose rows run through the replicates in turn."""
    log_unit = log_weights.max()
    weights = np.exp(log_weights - log_unit)
    places = [np.searchsorted(g.edges, x) for g, x in zip(layout.grids, values.T, strict=True)]
    bins = _histograms(places, 1 + max(g.edges.size for g in layout.grids), weights)

    shadows = layout.directions.T @ ndtri(uniforms.T) / _SHADOW_STEP + _SHADOW_BINS // 2
    shadow_bins = _histograms(np.clip(shadows, 0, _SHADOW_BINS - 1).astype(int), _SHADOW_BINS)

    offsets = (values - [g.median for g in layout.grids]).reshape(REPLICATES, -1, len(places))
    rows = weights.reshape(REPLICATES, 1, -1)
    return Tally(log_unit, bins, np.hstack([rows @ offsets, rows @ offsets**2]), shadow_bins)


def _histograms(places: Sequence[Array] | Array, size: int, weights: Array | None = None) -> Array:
    first = np.repeat(np.arange(REPLICATES) * size, len(places[0]) // REPLICATES)
    counts = [np.bincount(first + row, weights, REPLICATES * size) for row in places]
    return np.reshape(counts, (-1, REPLICATES, size)).swapaxes(0, 1)


def _grid(values: Array, axis: Axis) -> Grid:
    """Quantiles follow spikes, and even steps follow the valleys between them."""
    ordered = np.sort(np.clip(values, *axis.last_floats()))
    quantiles = ordered[(ndtr(_SCORES) * ordered.size).astype(int)]
    low, median, high = np.interp([-2, 0, 2], _SCORES, quantiles)
    width = high - low or np.spacing(abs(median) + 1e-100)
    ruler = Ruler(axis, median, width) if np.isinf(axis).all() else Ruler(axis)
    u = ruler.coordinate(quantiles)
    u = np.union1d(u, np.linspace(u[0] - 1e-9, u[-1] + 1e-9, _EVEN_STEPS))
    u = _split_lopsided(u, ruler.coordinate(ordered))
    return Grid(ruler, u, ruler.centre + ruler.width * axis.place(u).x, median)


def _split_lopsided(edges: Array, ordered: Array) -> Array:
    """Halve each bin whose points crowd at one end, as they do at the foot of a spike."""
    for _ in range(8):
        starts = np.searchsorted(ordered, edges, side="right")
        medians = ordered[np.minimum((starts[:-1] + starts[1:]) // 2, ordered.size - 1)]
        place = (medians - edges[:-1]) / np.diff(edges)
        lopsided = (np.abs(place - 0.5) * np.sqrt(np.diff(starts)) > 1) & (
            np.abs(place - 0.5) > 0.25
        )
        if not lopsided.any():
            break
        edges = np.union1d(edges, medians[lopsided])
    return edges
