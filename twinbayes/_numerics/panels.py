"""Adaptive quadrature of exp(log f) on a line, which also gives the CDF and its inverse.

The line is cut into panels, and f is interpolated on each at Chebyshev points (Clenshaw-Curtis).
A panel is halved while its last coefficients are large, or while it may hide a peak. SciPy's
``quad`` will not do: it works outside log space, steps over narrow peaks and keeps no CDF.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from twinbayes.values import Array

_NODES = chebyshev.chebpts2(17)  # with both ends, so that no jump can fall between two panels
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODES.size - 1))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_WEIGHTS = _TO_INTEGRAL.sum(0)
_EPSILON = float(np.finfo(float).eps)
_TOLERANCE = 1e-12  # of one panel, as a share of the whole integral
_MAX_ROUNDS = 200
_MAX_PANELS = 2000


@dataclass(frozen=True, eq=False)
class Integral:
    """A function held as one polynomial a panel: ``log_values`` is indexed by panel and node."""

    edges: Array
    log_values: Array

    @property
    def nodes(self) -> Array:
        """Where the function was evaluated."""
        return _nodes(self.edges)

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
        return float(self.panel_errors.sum() + _EPSILON * abs(self.log_value))

    @property
    def weights(self) -> Array:
        """Each node's share of the integral."""
        return self._scaled * _WEIGHTS / self._cumulative[-1]

    @property
    def panel_errors(self) -> Array:
        """Each panel's error, as a share of the integral."""
        return np.abs(self._scaled @ _TO_SERIES[-2:].T).sum(-1) / self._cumulative[-1]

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
        """The values, relative to the highest, times half the panel's width."""
        top = max(self.log_values.max(), np.finfo(float).min)
        return np.exp(self.log_values - top) * np.diff(self.edges)[:, None] / 2

    @cached_property
    def _cumulative(self) -> Array:
        return np.cumulative_sum(self._scaled @ _WEIGHTS, include_initial=True)

    @cached_property
    def _antiderivative(self) -> Array:
        return _TO_INTEGRAL @ self._scaled.T


def integrate(log_f: Callable[[Array], Array], edges: Array) -> Integral:
    """Integrate exp(log_f) between the first and last of ``edges``, the panels to start from.

    A node at which ``log_f`` is NaN or +∞ (a pole) counts as zero.

    >>> integral = integrate(lambda u: -1e12 * (u - 0.3) ** 2, np.array([-5.0, 5.0]))
    >>> bool(np.isclose(integral.log_value, np.log(np.pi / 1e12) / 2, rtol=1e-10))
    True
    """
    edges = np.unique(edges)
    for _ in range(_MAX_ROUNDS):
        nodes = _nodes(edges)
        with np.errstate(all="ignore"):
            logs = np.reshape(log_f(nodes.ravel()), nodes.shape)
            integral = Integral(edges, np.where(logs < np.inf, logs, -np.inf))
            rounding = _EPSILON * abs(integral.log_values.max())
            errors = integral.panel_errors
            # The worst go first, or noise in log_f would use up the panels on the way.
            rough = errors > max(_TOLERANCE, rounding, errors.max() / 100)
            halve = rough | _may_hide_peak(integral.log_values)
        halve &= np.diff(edges) > 8 * np.abs(np.spacing(edges[1:]))
        if not halve.any() or edges.size > _MAX_PANELS:
            break
        edges = np.union1d(edges, nodes[halve, _NODES.size // 2])
    return integral


def _nodes(edges: Array) -> Array:
    return edges[:-1, None] + np.diff(edges)[:, None] * (_NODES + 1) / 2


def _may_hide_peak(log_values: Array) -> Array:
    """The panels beside a sharp local maximum, however low: its top may lie between the nodes."""
    line = np.append(log_values[:, :-1], log_values[-1, -1])
    before, after = np.append(line[0], line[:-1]), np.append(line[1:], line[-1])
    drop = line - np.minimum(before, after)
    sharp = (line >= np.maximum(before, after)) & (drop > 1 + 1e-12 * np.abs(line))
    return (sharp[:-1] | sharp[1:]).reshape(len(log_values), -1).any(-1)
