"""Posterior predictive distributions of counts, accurate after as many as 1e12 observations.

``beta_binomial(n, a, b)`` and ``negative_binomial(shape, mean)`` return frozen distributions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from twinbayes.analytic._distributions import beta_gamma, special
from twinbayes.values import Array, InputError, Seed

MAX_SUMMED_TOSSES = 10**6  # a round limit on time and memory: the CDF sums a term for each count


class _BetaBinomial(type(stats.betabinom)):  # type: ignore[misc]
    def _logpmf(self, k: Array, n: Array, a: Array, b: Array) -> Array:
        k, n, a, b = np.broadcast_arrays(k, n, a, b)
        return special.log_dirichlet_multinomial(np.stack([k, n - k], -1), np.stack([a, b], -1))

    def _cdf_single(self, k: int, n: int, a: float, b: float) -> float:
        if n > MAX_SUMMED_TOSSES:
            raise InputError(
                f"tosses is {n:,}, and the CDF is a sum over every count; give at most "
                f"{MAX_SUMMED_TOSSES:,}, or scale the posterior of theta by the number of tosses."
            )
        return float(super()._cdf_single(k, n, a, b))

    def _stats(self, n: Array, a: Array, b: Array, moments: str = "mv") -> tuple[Any, ...]:
        mean, _, skew, kurtosis = super()._stats(n, a, b, moments)
        return mean, _beta_binomial_variance(n, a, b), skew, kurtosis


class _NegativeBinomial(stats.rv_discrete):  # type: ignore[misc]
    """Given by its mean, since SciPy's ``p`` rounds to 1 when the shape is far above the mean."""

    def _logpmf(self, k: Array, shape: Array, mu: Array) -> Array:
        return special.log_gamma_poisson(np.expand_dims(k, -1), 1.0, shape, shape / mu)

    def _pmf(self, k: Array, shape: Array, mu: Array) -> Array:
        return np.exp(self._logpmf(k, shape, mu))

    def _cdf(self, k: Array, shape: Array, mu: Array) -> Array:
        # Two forms of one incomplete beta function: take that whose argument is far from 1.
        below = beta_gamma.beta.cdf(shape / (shape + mu), shape, np.floor(k) + 1)
        above = beta_gamma.beta.sf(mu / (shape + mu), np.floor(k) + 1, shape)
        return np.where(shape < mu, below, above)

    def _stats(self, shape: Array, mu: Array) -> tuple[Any, ...]:
        variance = mu + mu**2 / shape
        return mu, variance, (1 + 2 * mu / shape) / np.sqrt(variance), 6 / shape + 1 / variance

    def _rvs(self, shape: Array, mu: Array, size: Any = None, random_state: Any = None) -> Array:
        return random_state.poisson(random_state.gamma(shape, mu / shape, size))


beta_binomial = _BetaBinomial(name="beta_binomial")
negative_binomial = _NegativeBinomial(name="negative_binomial")


@dataclass(frozen=True, eq=False)
class DirichletMultinomial:
    """The counts in each category (last axis) among ``n`` further observations."""

    n: int
    alpha: Array

    def logpmf(self, counts: ArrayLike) -> Array:
        counts = np.asarray(counts, dtype=float)
        if counts.shape[-1:] != self.alpha.shape:
            raise InputError(
                f"counts has shape {counts.shape}; give {self.alpha.size}: one for each category."
            )
        possible = (counts.sum(-1) == self.n) & np.all((counts >= 0) & (counts % 1 == 0), axis=-1)
        value = special.log_dirichlet_multinomial(np.maximum(counts, 0), self.alpha)
        return np.where(possible, value, -np.inf)

    def pmf(self, counts: ArrayLike) -> Array:
        return np.exp(self.logpmf(counts))

    def mean(self) -> Array:
        return self.n * self.alpha / self.alpha.sum()

    def var(self) -> Array:
        return _beta_binomial_variance(self.n, self.alpha, special.sum_of_others(self.alpha))

    def std(self) -> Array:
        return np.sqrt(self.var())

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        return rng.multinomial(self.n, rng.dirichlet(self.alpha, size))


def _beta_binomial_variance(n: int | Array, a: Array, b: Array) -> Array:
    return n * (a / (a + b)) * (b / (a + b)) * (a + b + n) / (a + b + 1)
