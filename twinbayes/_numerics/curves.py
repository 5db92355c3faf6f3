"""Smooth marginals through CDF values that were estimated at some points.

The normal score Φ⁻¹(F) of a posterior is close to a straight line, so that is what a monotone cubic
interpolates. Beyond the outermost points the line goes straight on.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri

from twinbayes._numerics.axis import Axis
from twinbayes.values import Array

_FIRST_KNOTS = 21  # any few will do: more are added wherever the curve misses
_FAR = 40.0  # a normal score whose tail float64 rounds to zero


class Ruler(NamedTuple):
    """A coordinate without ends: that of ``axis``, for (x − centre) / width."""

    axis: Axis
    centre: float = 0.0
    width: float = 1.0

    def coordinate(self, x: Array) -> Array:
        return self.axis.coordinate((x - self.centre) / self.width)


@dataclass(frozen=True, eq=False)
class ScoreCurve:
    """One number's distribution. ``mean_error`` and ``cdf_error`` are standard errors."""

    ruler: Ruler
    score: PchipInterpolator = field(repr=False)
    moments: tuple[float, float]
    mean_error: float
    cdf_error: float

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def cdf(self, x: ArrayLike) -> Array:
        return ndtr(self.score(self._coordinate(x)))

    def pdf(self, x: ArrayLike) -> Array:
        u = self._coordinate(x)
        with np.errstate(over="ignore"):
            log_jacobian = self.ruler.axis.place(u).log_jacobian + np.log(self.ruler.width)
        log_normal = -(self.score(u) ** 2 + np.log(2 * np.pi)) / 2
        return self.score(u, 1) * np.exp(log_normal - log_jacobian)

    def ppf(self, q: ArrayLike) -> Array:
        z = ndtri(np.asarray(q, dtype=float))
        knots = self.score.x
        right = np.clip(np.searchsorted(self.score(knots), z), 1, knots.size - 1)
        bracket = knots[right - 1], knots[np.minimum(right + 1, knots.size - 1)]
        with np.errstate(invalid="ignore", over="ignore"):
            u = find_root(lambda u, z: self.score(u) - z, bracket, args=(z,)).x
            x = self.ruler.axis.place(np.where(np.isinf(z), z, u)).x
        return self.ruler.centre + self.ruler.width * x

    def _coordinate(self, x: ArrayLike) -> Array:
        return np.clip(self.ruler.coordinate(np.asarray(x, dtype=float)), *self.score.x[[0, -1]])


def fit_score(points: Array, z: Array, tolerance: float) -> PchipInterpolator:
    """A curve with few knots, whose CDF is within ``tolerance`` of Φ(z) at the points."""
    inner = np.searchsorted(z, np.linspace(z[0], z[-1], _FIRST_KNOTS)[1:-1])
    knots = np.unique([0, *inner, z.size - 1])
    while True:
        score = _with_tails(points[knots], z[knots])
        missed = np.flatnonzero(np.abs(ndtr(score(points)) - ndtr(z)) > tolerance + 1e-12)
        if not missed.size:
            return score
        right = np.searchsorted(knots, missed)
        knots = np.union1d(knots, (knots[right - 1] + knots[right]) // 2)


def _with_tails(u: Array, z: Array) -> PchipInterpolator:
    # Slopes over two intervals, since the outermost rests on a handful of points.
    ends, inner = [0, -1], [min(2, u.size - 1), max(-3, -u.size)]
    run = (u[ends] - u[inner]) / (z[ends] - z[inner])
    low, high = u[ends] + run * (np.array([-_FAR, _FAR]) - z[ends])
    return PchipInterpolator(np.r_[low, u, high], np.r_[-_FAR, z, _FAR])
