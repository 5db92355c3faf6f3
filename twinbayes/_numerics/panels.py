"""Adaptive quadrature of exp(log f) on a line, which also gives the CDF and its inverse.

The line is cut into panels, and f is interpolated on each at Chebyshev points (Clenshaw-Curtis).
A panel is halved while its last coefficients are large, or while it may hide a peak. SciPy's
``quad`` will not do: it works outside log space, steps over narrow peaks and keeps no CDF.

Several functions can be integrated in step, each with panels of its own. An interpreted graph costs
as much to call for one point as for a thousand, so a round evaluates them all in one call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from twinbayes.values import Array

NODES = 17  # in a panel
_NODES = chebyshev.chebpts2(NODES)  # with both ends, so that no jump can fall between two panels
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODES.size - 1))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_TO_RUNNING = chebyshev.chebvander(_NODES, _NODES.size) @ _TO_INTEGRAL
_WEIGHTS = _TO_INTEGRAL.sum(0)
_EPSILON = float(np.finfo(float).eps)
_TOLERANCE = 1e-12  # of one panel, as a share of the whole integral
_MAX_ROUNDS = 200
_MAX_PANELS = 2000
_MAX_SPLITS = 64  # in a round, so that noise in one place cannot use up the panels at once


@dataclass(frozen=True, eq=False)
class PanelIntegral:
    """A function held as one polynomial a panel: ``log_values`` is indexed by panel and node."""

    edges: Array
    log_values: Array

    @property
    def nodes(self) -> Array:
        """Where the function was evaluated."""
        return _nodes(self.edges[:-1], self.edges[1:])

    @property
    def log_value(self) -> float:
        """The log of the integral."""
        with np.errstate(divide="ignore"):
            return float(self.log_values.max() + np.log(self._cumulative[-1]))

    @property
    def error(self) -> float:
        """An estimate of the error of ``log_value``, on the high side."""
        if not np.isfinite(self.log_value):
            return np.inf
        return float(_errors(self._scaled).sum() + _EPSILON * abs(self.log_value))

    @property
    def weights(self) -> Array:
        """Each node's share of the integral."""
        return self._scaled * _WEIGHTS / self._cumulative[-1]

    @property
    def shares(self) -> Array:
        """The share of the integral to the left of each edge."""
        return self._cumulative / self._cumulative[-1]

    @property
    def log_running(self) -> Array:
        """The log of the integral up to each node, to a relative accuracy in the left tail too."""
        top = np.maximum(self.log_values.max(-1, keepdims=True), np.finfo(float).min)
        scaled = np.exp(self.log_values - top) * np.diff(self.edges)[:, None] / 2
        with np.errstate(divide="ignore"):
            within = top + np.log(np.maximum(scaled @ _TO_RUNNING.T, 0))
        before = np.logaddexp.accumulate(np.append(-np.inf, within[:-1, -1]))
        return np.logaddexp(before[:, None], within)

    def cdf(self, u: Array) -> Array:
        """The share of the integral to the left of ``u``."""
        u = np.clip(u, self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], u)
        local = 2 * (u - self.edges[panel]) / np.diff(self.edges)[panel] - 1
        inside = chebyshev.chebval(local, self._antiderivative[:, panel], tensor=False)
        return np.clip((self._cumulative[panel] + inside) / self._cumulative[-1], 0, 1)

    def ppf(self, q: Array) -> Array:
        """The inverse of ``cdf``, by bisection within the panel."""
        mass = q * self._cumulative[-1]
        panel = np.searchsorted(self._cumulative[1:-1], mass)
        series, wanted = self._antiderivative[:, panel], mass - self._cumulative[panel]
        local = np.zeros(np.shape(q))
        for step in 0.5 ** np.arange(1, 45):
            local += step * np.sign(wanted - chebyshev.chebval(local, series, tensor=False))
        return self.edges[panel] + (local + 1) / 2 * np.diff(self.edges)[panel]

    @cached_property
    def _scaled(self) -> Array:
        return _scaled(self.edges, self.log_values)

    @cached_property
    def _cumulative(self) -> Array:
        return np.cumulative_sum(self._scaled @ _WEIGHTS, include_initial=True)

    @cached_property
    def _antiderivative(self) -> Array:
        return _TO_INTEGRAL @ self._scaled.T


def integrate(log_f: Callable[[Array], Array], edges: Array) -> PanelIntegral:
    """Integrate exp(log_f) between the first and last of ``edges``, the panels to start from.

    A node at which ``log_f`` is NaN or +∞ (a pole) counts as zero.

    >>> integral = integrate(lambda u: -1e12 * (u - 0.3) ** 2, np.array([-5.0, 5.0]))
    >>> bool(np.isclose(integral.log_value, np.log(np.pi / 1e12) / 2, rtol=1e-10))
    True
    """
    return integrate_many(lambda u: log_f(u.ravel()), np.reshape(edges, (-1, 1)))[0]


def integrate_many(
    log_f: Callable[[Array], Array],
    edges: Array,
    *,
    tolerance: float = _TOLERANCE,
    max_panels: int = _MAX_PANELS,
    middle: Callable[[Array, Array], Array] = lambda low, high: low + (high - low) / 2,
) -> list[PanelIntegral]:
    """``integrate`` for each column of ``edges``; ``log_f`` takes and gives such columns too.

    A panel is split at its ``middle``, and not at all if that is one of its ends. The integrals
    have equally many panels, of which the first may be empty.
    """
    distinct = [np.unique(column) for column in edges.T]
    length = max(map(len, distinct))
    edges = np.array([np.pad(x, (length - len(x), 0), "edge") for x in distinct])
    each = np.arange(len(edges))[:, None]
    with np.errstate(all="ignore"):
        logs = evaluate(log_f, edges[:, :-1], edges[:, 1:])
        for _ in range(_MAX_ROUNDS):
            low, high = edges[:, :-1], edges[:, 1:]
            cuts = middle(low, high)
            divisible = (low < cuts) & (cuts < high) & (high - low > 8 * np.abs(np.spacing(high)))
            wanted = divisible & (_rough(edges, logs, divisible, tolerance) | _may_hide_peak(logs))
            count = min(int(wanted.sum(1).max()), int(divisible.sum(1).min()), _MAX_SPLITS)
            if not count or low.shape[1] >= max_panels:
                break
            order = np.lexsort((logs.max(-1) + np.log(high - low), wanted, divisible))
            kept, split = (each, order[:, :-count]), (each, order[:, -count:])
            starts = np.hstack([low[split], cuts[split]])
            halves = evaluate(log_f, starts, np.hstack([cuts[split], high[split]]))
            starts = np.hstack([low[kept], starts])
            along = each, np.argsort(starts, kind="stable")
            edges = np.hstack([starts[along], edges[:, -1:]])
            logs = np.hstack([logs[kept], halves])[along]
    return [PanelIntegral(*column) for column in zip(edges, logs, strict=True)]


def evaluate(log_f: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The log values by function, panel and node, for panels with these ends.

    The outer nodes are moved just inside, since an edge may be a jump or a pole.
    """
    inset = [np.spacing(np.abs(np.where(end == 0, high - low, end))) for end in (low, high)]
    first, last = low + inset[0], high - inset[1]
    nodes = np.clip(_nodes(low, high), first[..., None], np.maximum(first, last)[..., None])
    columns = nodes.reshape(len(nodes), -1).T
    logs = np.reshape(log_f(columns), columns.shape).T.reshape(nodes.shape)
    return np.where((logs < np.inf) & (first <= last)[..., None], logs, -np.inf)


def _nodes(low: Array, high: Array) -> Array:
    return low[..., None] + (high - low)[..., None] * (_NODES + 1) / 2


def _scaled(edges: Array, logs: Array) -> Array:
    """The values, relative to their function's highest, times half the panel's width."""
    top = np.maximum(logs.max((-2, -1), keepdims=True), np.finfo(float).min)
    return np.exp(logs - top) * np.diff(edges)[..., None] / 2


def _errors(scaled: Array) -> Array:
    """Each panel's, as a share of its integral."""
    total = (scaled @ _WEIGHTS).sum(-1, keepdims=True)
    return np.abs(scaled @ _TO_SERIES[-2:].T).sum(-1) / total


def _rough(edges: Array, logs: Array, divisible: Array, tolerance: float) -> Array:
    """The worst go first, or noise in the function would use up the panels on the way."""
    errors = _errors(_scaled(edges, logs)) * divisible
    rounding = _EPSILON * np.abs(logs.max((1, 2)))
    return errors > np.maximum(tolerance, np.maximum(rounding, errors.max(1) / 100))[:, None]


def _may_hide_peak(logs: Array) -> Array:
    """The panels beside a sharp local maximum, however low: its top may lie between the nodes."""
    around = np.pad(logs, ((0, 0), (0, 0), (1, 1)), "edge")
    around[:, 1:, 0], around[:, :-1, -1] = logs[:, :-1, -2], logs[:, 1:, 1]
    highest = logs >= np.maximum(around[..., :-2], around[..., 2:])
    # Across a jump at an edge there is no room for a peak.
    column, panel = np.nonzero(~np.isclose(logs[:, :-1, -1], logs[:, 1:, 0], 1e-6, 1))
    around[column, panel, -1] = around[column, panel + 1, 0] = np.inf
    drop = logs - np.minimum(around[..., :-2], around[..., 2:])
    return (highest & (drop > 1 + 1e-12 * np.abs(logs))).any(-1)
