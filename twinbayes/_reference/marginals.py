"""Every element's marginal, from weighted points that are counted in bins and then let go.

The bins lie between the quantiles of the first points, so they suit any shape: spikes, gaps and
point masses. The sums of the squared weights give each CDF's error, by the delta method.
"""

import math
from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np
from scipy.special import ndtr, softmax

from twinbayes._numerics.histograms import FAR, means_and_sds, point_masses
from twinbayes._numerics.tally import split_lopsided
from twinbayes._runtime.native import compiled
from twinbayes.values import Array
from twinbayes.values.marginals import Histogram, Stack

_FIRST_POINTS, _FIRST_VALUES = 2**14, 2**24  # that are held back, to lay the bins out by
_REACH = 4.25  # the normal score of the outermost quantiles
_MANY_ELEMENTS = 512  # beyond these the bins are wider
_BEYOND = 2.0 ** np.arange(-4, 7)  # further edges, in distances from the median to the last
_CONSTANT = 16 * np.finfo(float).eps  # a relative spread below this is only rounding
_WEIGHTLESS = 50.0  # nats; a lighter point may lie so far out that it would break a transform


class Bins:
    """For variables of these ``shapes``. ``values`` gives their elements, a row for each point."""

    def __init__(
        self,
        values: Callable[[Array], Array],
        shapes: Mapping[str, tuple[int, ...]],
        quantiles: int | None = None,
    ) -> None:
        self._values, self._shapes = values, shapes
        size = sum(map(math.prod, shapes.values()))
        self._quantiles = quantiles or (257 if size <= _MANY_ELEMENTS else 65)
        self._first: list[tuple[Array, Array]] = []
        self._log_unit, self._finite = -np.inf, np.ones(size, bool)
        self._edges = self._starts = np.empty(0)

    def add(self, points: Array, log_weights: Array) -> None:
        """Count some weighted points."""
        top = max(self._log_unit, log_weights.max())
        if not (kept := log_weights > top - _WEIGHTLESS).any():
            return
        values = self._values(points[kept])
        self._finite &= (finite := np.isfinite(values).all(axis=0))
        values = values if finite.all() else np.nan_to_num(values)
        if self._edges.size:
            scale = np.exp(self._log_unit - top)
            self._sums *= [[scale], [scale**2]]
            self._moments *= scale
            self._log_unit = top
            self._count(values, log_weights[kept])
            return
        self._log_unit = top
        self._first.append((values, log_weights[kept]))
        count = sum(len(x) for x, _ in self._first)
        if count >= min(_FIRST_POINTS, _FIRST_VALUES / values.shape[1]):
            self._lay_out()

    def cdf_error(self) -> float:
        """The largest standard error of any CDF, as if the points were independent."""
        if not self._edges.size:
            self._lay_out()
        return float(_largest_errors(self._sums, self._starts)[self._finite].max(initial=0))

    def read(self, cdf_error: float) -> dict[str, Stack]:
        """Each variable's marginal, but for one that was ever NaN or infinite."""
        if not self._edges.size:
            self._lay_out()
        total = self._sums[0, : self._starts[1]].sum()
        moments = means_and_sds(self._centres, self._moments / total, _CONSTANT).tolist()
        elements = (self._histogram(j, x, sd, cdf_error) for j, (x, sd) in enumerate(moments))
        finite, marginals = iter(self._finite), {}
        for name, shape in self._shapes.items():
            parts = list(islice(elements, math.prod(shape)))
            if all(list(islice(finite, len(parts)))):
                marginals[name] = Stack(parts, shape)
        return marginals

    def _histogram(self, j: int, mean: float, sd: float, error: float) -> Histogram:
        if sd == 0:
            return Histogram(
                np.array([np.nextafter(mean, -np.inf), mean]), np.arange(2.0), (mean, 0.0), 0.0
            )
        bins, (low, high) = slice(*self._starts[j : j + 2]), self._extremes[:, j]
        edges, levels = self._edges[bins], self._sums[0, bins].cumsum()
        inside = (low <= edges) & (edges < high)
        edges = np.r_[np.nextafter(low, -np.inf), edges[inside], high]
        return Histogram(edges, np.r_[0, levels[inside] / levels[-1], 1], (mean, sd), error)

    def _lay_out(self) -> None:
        values, log_weights = (np.concatenate(x) for x in zip(*self._first, strict=True))
        self._first, values = [], np.asfortranarray(values)
        weights, size = softmax(log_weights), values.shape[1]
        scores = np.linspace(-_REACH, _REACH, self._quantiles)
        levels = np.concatenate([[FAR, 0.5, 1 - FAR], ndtr(scores)])
        edges, (self._centres, self._reaches) = [], np.empty((2, size))
        for j, column in enumerate(values.T):
            ordered = column[order := np.argsort(column)]
            places = np.minimum(np.searchsorted(weights[order].cumsum(), levels), len(order) - 1)
            (low, median, high), quantiles = np.split(ordered[places], [3])
            edges.append(_edges(quantiles, ordered, median, few=size <= _MANY_ELEMENTS))
            # Few points do not reach the far tails, which then lie beyond the last of them.
            stretch = 1 if len(order) >= _FIRST_POINTS / 8 else 2
            self._centres[j], self._reaches[j] = median, stretch * max(median - low, high - median)
        self._edges = np.concatenate(edges)
        self._starts = np.cumulative_sum([len(x) for x in edges], include_initial=True)
        self._sums, self._moments = np.zeros((2, len(self._edges))), np.zeros((5, size))
        self._extremes = np.array([np.full(size, np.inf), np.full(size, -np.inf)])
        self._count(values, log_weights)

    def _count(self, values: Array, log_weights: Array) -> None:
        _count(
            np.ascontiguousarray(values.T, float),
            np.exp(log_weights - self._log_unit),
            (self._edges, self._starts, self._centres, self._reaches),
            (self._sums, self._moments, self._extremes),
        )


def _edges(quantiles: Array, ordered: Array, median: float, *, few: bool) -> Array:
    """A value on an edge belongs to the bin below it, and the last edge is infinite.

    A value that occurs often is a point mass, which gets a bin between two adjacent floats.
    """
    atoms, is_count = point_masses(quantiles, ordered, repeats=2 + len(ordered) // 200)
    if is_count:  # later points may fall beside the states that were seen
        atoms = np.unique(atoms + np.array([[-1], [0], [1]]))
    beyond = np.multiply.outer(quantiles[[0, -1]] - median, 1 + _BEYOND).ravel() + median
    edges = np.unique(np.concatenate([quantiles, atoms, np.nextafter(atoms, -np.inf)]))
    if few and edges.size > 1:
        edges = split_lopsided(edges, ordered)
    return np.unique(np.concatenate([edges, beyond[np.isfinite(beyond)], [np.inf]]))


@compiled
def _count(
    values: Array, weights: Array, layout: tuple[Array, ...], totals: tuple[Array, ...]
) -> None:
    edges, starts, centres, reaches = layout
    sums, moments, extremes = totals
    for j in range(len(values)):
        own = edges[starts[j] : starts[j + 1]]
        for i, weight in enumerate(weights):
            x, place, span = values[j, i], 0, len(own)
            while span > 1:  # a bisection with no branch to mispredict
                place += span // 2 * (own[place + span // 2 - 1] < x)
                span -= span // 2
            sums[0, starts[j] + place] += weight
            sums[1, starts[j] + place] += weight**2
            offset = x - centres[j]
            moments[0, j] += weight * offset
            moments[1, j] += weight * offset**2
            moments[2, j] += weight * abs(offset)
            # A count that is seldom above 0 has no reach, and no far tail either.
            if abs(offset) > reaches[j] > 0:
                moments[3, j] += weight * abs(offset)
                moments[4, j] += weight * offset**2
            extremes[0, j], extremes[1, j] = min(extremes[0, j], x), max(extremes[1, j], x)


def _largest_errors(sums: Array, starts: Array) -> Array:
    """√Σ w² (1[x ≤ t] − F(t))² / Σ w, at the worst edge t of each element."""
    # Every element has the same points, and so the same totals.
    totals = sums[:, : starts[1]].sum(axis=1, keepdims=True)
    cdf, squares = sums.cumsum(axis=1) / totals - np.arange(len(starts) - 1).repeat(np.diff(starts))
    variances = np.maximum.reduceat(squares * (1 - cdf) ** 2 + (1 - squares) * cdf**2, starts[:-1])
    return np.sqrt(np.fmax(variances, 0) * totals[1]) / totals[0]
