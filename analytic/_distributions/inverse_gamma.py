"""An unknown noise sd σ whose square is inverse gamma: 1/σ² ~ Gamma(shape, rate=scale)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainccinv, gammaln

from twinbayes.analytic._distributions import beta_gamma, special
from twinbayes.analytic._distributions.cornish_fisher import NEARLY_NORMAL
from twinbayes.values import Array

_SERIES_FROM = 100  # the shape from which the series' first omitted term is about 1e-17


class InverseGamma(NamedTuple):
    """A prior or posterior of σ²: half the count, and half the sum, of squares already seen."""

    shape: float
    scale: float


def update(prior: InverseGamma, n: int, sum_of_squares: float) -> InverseGamma:
    """The posterior after ``n`` draws from Normal(0, σ)."""
    return InverseGamma(prior.shape + n / 2, prior.scale + sum_of_squares / 2)


def log_evidence(prior: InverseGamma, n: ArrayLike, sum_of_squares: ArrayLike) -> Array:
    """log Γ(a′) bᵃ / (Γ(a) b′ᵃ′ (2π)^(n/2)), arranged so that a shape of 1e12 loses no digits."""
    a, b = prior
    half_n, half_sum = np.divide(n, 2), np.divide(sum_of_squares, 2)
    moved = a * (np.log1p(half_n / a) - np.log1p(half_sum / b))
    fitted = half_n * (np.log((a + half_n) / (2 * np.pi * (b + half_sum))) - 1)
    return moved + fitted + special.gamma_remainder(a + half_n) - special.gamma_remainder(a)


@dataclass(frozen=True)
class NoiseSd:
    """The distribution of σ itself, with the methods of a frozen SciPy distribution."""

    shape: float
    scale: float

    def mean(self) -> float:
        """Infinite unless the shape exceeds 1/2."""
        if self.shape <= 0.5:
            return np.inf
        if self.shape <= 1:
            return np.sqrt(self.scale) * np.exp(gammaln(self.shape - 0.5) - gammaln(self.shape))
        return np.sqrt(self.scale / (self.shape - 1)) * np.exp(self._log_mean_over_rms())

    def std(self) -> float:
        """Infinite unless the shape exceeds 1."""
        if self.shape <= 1:
            return np.inf
        return np.sqrt(self.scale / (self.shape - 1) * -np.expm1(2 * self._log_mean_over_rms()))

    def cdf(self, x: ArrayLike) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return beta_gamma.gamma.sf(self.scale / np.maximum(x, 0) ** 2, self.shape)

    def ppf(self, q: ArrayLike) -> Array:
        if self.shape < NEARLY_NORMAL:
            precision = gammainccinv(self.shape, q)
        else:  # SciPy's inverse is inaccurate here, and beta_gamma corrects ppf but not isf
            precision = beta_gamma.gamma.ppf(np.subtract(1, q), self.shape)
        with np.errstate(divide="ignore"):
            return np.sqrt(self.scale / precision)

    def logpdf(self, x: ArrayLike) -> Array:
        sd = np.where(np.greater(x, 0), x, 1.0)
        of_precision = special.log_gamma_density(sd**-2, self.shape, self.scale)
        return np.where(np.greater(x, 0), of_precision + np.log(2) - 3 * np.log(sd), -np.inf)

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def _log_mean_over_rms(self) -> float:
        """log E[σ] / √E[σ²]. For large shapes by Stirling's series: the log gammas would cancel."""
        x = self.shape - 1
        if x > _SERIES_FROM:
            return -1 / (8 * x) + 1 / (192 * x**3) - 1 / (640 * x**5)
        return gammaln(x + 0.5) - gammaln(x + 1) + np.log(x) / 2
