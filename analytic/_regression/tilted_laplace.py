"""A Laplace density times a Gaussian: two truncated normals that meet at zero.

Each side is written as the excess x ≥ 0 of a standard normal over a threshold a. A column that the
data say nothing about has a threshold of 1e8, so nothing here subtracts a from a + x.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, expit, log_expit, log_ndtr, ndtri_exp

from twinbayes.values import Array

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


@dataclass(frozen=True, eq=False)
class TiltedLaplace:
    """The density proportional to exp(−precision w²/2 + shift w − |w| / scale), elementwise.

    >>> float(TiltedLaplace(precision=1.0, shift=0.0, scale=1.0).cdf(0))
    0.5
    """

    precision: Array
    shift: Array
    scale: Array

    def mean(self) -> Array:
        return self.moments()[0]

    def std(self) -> Array:
        return np.sqrt(self.moments()[1])

    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance."""
        (left, right), (left_var, right_var) = _excess_moments(np.stack(self._thresholds))
        below, above = expit(-self._log_odds), expit(self._log_odds)
        var = below * left_var + above * right_var + below * above * (left + right) ** 2
        return (above * right - below * left) / self._root, var / self._root**2

    def logpdf(self, w: ArrayLike) -> Array:
        w = np.asarray(w, dtype=float)
        log_side, a, log_mills = self._side(w > 0)
        x = np.abs(w) * self._root
        # With a far below zero the Mills ratio is exp(a²/2): complete the square instead.
        bulk = -((x + a) ** 2) / 2 - _LOG_ROOT_TWO_PI
        return log_side + np.log(self._root) + np.where(a < -9, bulk, -x * (x / 2 + a) - log_mills)

    def pdf(self, w: ArrayLike) -> Array:
        return np.exp(self.logpdf(w))

    def cdf(self, w: ArrayLike) -> Array:
        w = np.asarray(w, dtype=float)
        log_side, a, log_mills = self._side(w > 0)
        x = np.abs(w) * self._root
        with np.errstate(invalid="ignore"):
            tail = _log_mills(a + x) - log_mills - x * (x / 2 + a)
        beyond = np.exp(log_side + np.where(a < 0, log_ndtr(-a - x) - log_ndtr(-a), tail))
        return np.where(w > 0, 1 - beyond, beyond)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        positive = (q > expit(-self._log_odds)) | (q == 1)
        log_side, a, _ = self._side(positive)
        with np.errstate(divide="ignore"):
            log_beyond = np.minimum(np.log(np.where(positive, 1 - q, q)) - log_side, 0)
        return np.where(positive, 1, -1) * _excess_quantile(a, log_beyond) / self._root

    @cached_property
    def _root(self) -> Array:
        """√precision, kept above zero by an amount that rounding hides."""
        return np.sqrt(np.maximum(self.precision, (1e-8 / self.scale) ** 2))

    @cached_property
    def _thresholds(self) -> tuple[Array, Array]:
        rate = 1 / self.scale
        return (rate + self.shift) / self._root, (rate - self.shift) / self._root

    @cached_property
    def _log_masses(self) -> tuple[Array, Array]:
        return _log_mills(self._thresholds[0]), _log_mills(self._thresholds[1])

    @cached_property
    def _log_odds(self) -> Array:
        """Of w > 0."""
        return self._log_masses[1] - self._log_masses[0]

    def _side(self, positive: Array) -> tuple[Array, Array, Array]:
        """The log probability, threshold and log Mills ratio of the chosen side."""
        return (
            log_expit(np.where(positive, self._log_odds, -self._log_odds)),
            np.where(positive, *self._thresholds[::-1]),
            np.where(positive, *self._log_masses[::-1]),
        )


def _log_mills(a: Array) -> Array:
    """log ∫₀^∞ exp(−x²/2 − a x) dx. Below −9 the truncation is lost in rounding."""
    with np.errstate(divide="ignore"):
        truncated = np.log(erfcx(np.maximum(a, -9) / np.sqrt(2)) * np.sqrt(np.pi / 2))
    return np.where(a < -9, a**2 / 2 + _LOG_ROOT_TWO_PI, truncated)


def _excess_moments(a: Array) -> tuple[Array, Array]:
    """The mean and variance of the excess; far out, by Laplace's continued fraction."""
    hazard = np.exp(-_log_mills(a))
    mean, var = hazard - a, 1 - hazard * (hazard - a)
    if np.any(far := a > 10):
        ratio = np.zeros(far.sum())
        for k in range(14, 1, -1):
            ratio = k / (a[far] + ratio)
        mean[far] = 1 / (a[far] + ratio)
        var[far] = mean[far] * (ratio - mean[far])
    return mean, var


def _excess_quantile(a: Array, log_beyond: Array) -> Array:
    """The excess that is passed with probability exp(log_beyond)."""
    x = -ndtri_exp(log_beyond + log_ndtr(-a)) - a
    if np.any(far := (a > 300) & np.isfinite(log_beyond)):
        # There −log P(excess > x) = (a + 1/a) x + x²/2, to within a relative 1/a⁴.
        slope, depth = np.maximum(a, 300) + 1 / np.maximum(a, 300), np.where(far, -log_beyond, 0)
        x = np.where(far, 2 * depth / (slope + np.sqrt(slope**2 + 2 * depth)), x)
    return np.maximum(x, 0)
