"""Stretch a parameter's range over a whole line, on which its density is easy to integrate.

A pole at the end of the range becomes a tail there, and a heavy tail becomes a light one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import log_expit

from twinbayes.values import Array

_FARTHEST = 230.0  # log of 1e100, whose cube float64 still holds
_STEPS = np.concatenate([np.arange(0, 8, 0.25), np.arange(8, 40, 2), 40 * 2 ** np.arange(0, 15.0)])


class Place(NamedTuple):
    """Points with their log distances to the ends, which keep the digits that ``x`` rounds off."""

    x: Array
    log_above_lower: Array
    log_below_upper: Array
    log_jacobian: Array


class Axis(NamedTuple):
    """The line's coordinate u is a logit between two ends, a log from one, and else an arsinh."""

    lower: float
    upper: float

    def place(self, u: Array) -> Place:
        """The points at coordinates ``u``."""
        lower, upper = self
        far = np.full(np.shape(u), np.inf)
        match bool(np.isfinite(lower)), bool(np.isfinite(upper)):
            case True, True:
                log_width = np.log(upper - lower)
                above, below = log_width + log_expit(u), log_width + log_expit(-u)
                x = np.where(u < 0, lower + np.exp(above), upper - np.exp(below))
                return Place(x, above, below, above + below - log_width)
            case True, False:
                return Place(lower + np.exp(u), u, far, u)
            case False, True:
                return Place(upper - np.exp(-u), far, -u, -u)
        return Place(np.sinh(u), far, far, np.log(np.cosh(u)))

    def coordinate(self, x: Array) -> Array:
        """The inverse of ``place``; infinite at the ends and beyond them."""
        if np.isinf(self).all():
            return np.arcsinh(x)
        with np.errstate(divide="ignore"):
            above = np.log(np.maximum(x - self.lower, 0)) if np.isfinite(self.lower) else 0
            below = np.log(np.maximum(self.upper - x, 0)) if np.isfinite(self.upper) else 0
        return np.asarray(above - below)

    def edges(self, knots: Array) -> Array:
        """Panels that cover the line, with an edge at each of the points ``knots``."""
        first = -_STEPS[-1] if np.isfinite(self.lower) else -_FARTHEST
        last = _STEPS[-1] if np.isfinite(self.upper) else _FARTHEST
        edges = np.concatenate([-_STEPS, _STEPS, self.coordinate(knots)])
        return np.unique(np.clip(edges, first, last))

    def last_floats(self) -> Array:
        """The nearest to each end that a density is asked to go."""
        step = np.fmax(np.abs(np.spacing(np.nan_to_num(self, posinf=0, neginf=0))), 1e-100)
        return np.asarray(self + step * [1, -1])

    def continued(
        self, log_density: Callable[[Array], Array], stride: float = 8.0
    ) -> Callable[[Place], Array]:
        """The density at a Place, also nearer to an end than float64 can go.

        Beta(0.1, 0.1) has 1% of its mass above the last float below 1. There the log density is
        continued as a parabola in the log distance, which is exact for power laws and log-normal
        tails. It is fitted at the nearest float and at ``stride`` and ``stride**2`` times as far.
        """
        inner = self.last_floats()
        ends = zip(self, inner, strict=True)
        tails = [_tail(log_density, end, last, stride) for end, last in ends]

        def at(place: Place) -> Array:
            x = np.clip(place.x, inner[0], inner[1])
            value = np.asarray(log_density(x), dtype=float)
            distances = (place.log_above_lower, place.log_below_upper)
            for end, tail, log_distance in zip(self, tails, distances, strict=True):
                if tail is not None:
                    lost = tail(log_distance) - tail(np.log(np.abs(x - end)))
                    near = np.abs(x - end) < 1e-4 * abs(end) + 1e-99
                    value = value + np.where(near, lost, 0)
            return value

        return at


def _tail(
    log_density: Callable[[Array], Array], end: float, last: float, stride: float
) -> Polynomial | None:
    if np.isinf(end):
        return None
    x = end + (last - end) * stride ** np.arange(3)
    with np.errstate(all="ignore"):
        values = log_density(x)
    if not np.isfinite(values).all():
        return None
    log_distance = np.log(np.abs(x - end))
    parabola = Polynomial.fit(log_distance, values, 2)
    # One that opens upward would overtake any slope, far from where it was fitted.
    opens_down = parabola.coef[2] < -1e-13 * (1 + np.abs(values).max())
    return parabola if opens_down else Polynomial.fit(log_distance, values, 1)
