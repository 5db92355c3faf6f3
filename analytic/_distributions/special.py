"""Gamma-function ratios that stay accurate at counts of 1e12.

A difference of ``gammaln`` values loses 0.01 nats there. Each log Γ(x) is split into x log x − x
and a small remainder; the large parts then combine into deviances, which have no cancellation
(Loader 2000, "Fast and accurate computation of binomial probabilities").
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from twinbayes.values import Array

# Each series is used where its first omitted term is below float64's rounding.
_STIRLING_SERIES, _STIRLING_FROM = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12), 20
_ATANH_SERIES, _ATANH_BELOW = tuple(1 / k for k in range(19, 1, -2)), 0.1
_SIMPLEX_TOLERANCE = 1e-5  # admits draws that were stored in float32


def gamma_remainder(x: ArrayLike) -> Array:
    """log Γ(x) − (x log x − x), for x > 0."""
    x = np.asarray(x, dtype=float)
    small, large = np.minimum(x, _STIRLING_FROM), np.maximum(x, _STIRLING_FROM)
    series = np.log(2 * np.pi / large) / 2 + np.polyval(_STIRLING_SERIES, large**-2) / large
    return np.where(x < _STIRLING_FROM, gammaln(small) - xlogy(small, small) + small, series)


def factorial_remainder(n: ArrayLike) -> Array:
    """log n! − (n log n − n), for n ≥ 0."""
    n = np.asarray(n, dtype=float)
    nonzero = np.where(n > 0, n, 1)
    return np.where(n > 0, gamma_remainder(nonzero) + np.log(nonzero), 0)


def deviance(x: ArrayLike, mean: ArrayLike) -> Array:
    """x log(x / mean) + mean − x, accurate also where x is close to the mean."""
    x, mean = np.asarray(x, dtype=float), np.asarray(mean, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        v = (x - mean) / (x + mean)
        series = (x - mean) * v + 2 * x * v**3 * np.polyval(_ATANH_SERIES, v**2)
        direct = xlogy(x, x / mean) + mean - x
    return np.where(x == 0, mean, np.where(np.abs(v) < _ATANH_BELOW, series, direct))


def log_gamma_ratio(x: ArrayLike, step: ArrayLike) -> Array:
    """log Γ(x + step) − log Γ(x), for x > 0 and step ≥ 0."""
    x, step = np.asarray(x, dtype=float), np.asarray(step, dtype=float)
    leading = x * np.log1p(step / x) + step * (np.log(x + step) - 1)
    return np.asarray(leading + (gamma_remainder(x + step) - gamma_remainder(x)))


def log_multinomial_coefficient(counts: ArrayLike) -> Array:
    """The log of the number of orders in which the counts (last axis) can arrive."""
    counts = np.asarray(counts, dtype=float)
    total = counts.sum(-1, keepdims=True)
    entropy = (counts * np.log1p((total - counts) / np.maximum(counts, 1))).sum(-1)
    return np.asarray(entropy + _coefficient_remainder(counts))


def log_multinomial(counts: ArrayLike, probabilities: ArrayLike) -> Array:
    """Multinomial log probability of the counts (last axis)."""
    counts = np.asarray(counts, dtype=float)
    expected = counts.sum(-1, keepdims=True) * np.asarray(probabilities)
    return np.asarray(_coefficient_remainder(counts) - deviance(counts, expected).sum(-1))


def log_dirichlet(theta: ArrayLike, alpha: ArrayLike) -> Array:
    """Dirichlet log density at points (last axis). It is −inf off the simplex."""
    theta, alpha = np.asarray(theta, dtype=float), np.asarray(alpha, dtype=float)
    kernel = _gamma_kernel(theta, alpha, alpha.sum(-1, keepdims=True))
    outside = np.any(theta < 0, axis=-1) | (np.abs(theta.sum(-1) - 1) > _SIMPLEX_TOLERANCE)
    with np.errstate(invalid="ignore"):  # at a corner one factor can be 0 and another infinite
        return np.where(outside, -np.inf, kernel.sum(-1) - _beta_remainder(alpha))


def log_gamma_density(x: ArrayLike, shape: ArrayLike, rate: ArrayLike = 1.0) -> Array:
    """Gamma log density."""
    x, shape = np.asarray(x, dtype=float), np.asarray(shape, dtype=float)
    kernel = _gamma_kernel(x, shape, np.asarray(rate, dtype=float))
    return np.where(x < 0, -np.inf, kernel - gamma_remainder(shape))


def log_dirichlet_multinomial(counts: ArrayLike, alpha: ArrayLike) -> Array:
    """Log probability of the counts (last axis) when their probabilities are Dirichlet(alpha)."""
    counts, alpha = np.asarray(counts, dtype=float), np.asarray(alpha, dtype=float)
    updated = alpha + counts
    mean = updated / updated.sum(-1, keepdims=True)
    prior_misfit = deviance(alpha, alpha.sum(-1, keepdims=True) * mean).sum(-1)
    remainders = _beta_remainder(updated) - _beta_remainder(alpha)
    value = log_multinomial(counts, mean) - prior_misfit + remainders
    return np.where(counts.any(-1), value, 0.0)


def log_gamma_poisson(
    counts: ArrayLike, exposure: ArrayLike, shape: ArrayLike, rate: ArrayLike
) -> Array:
    """Log probability of counts (last axis) that are Poisson(λ · exposure) with one gamma λ."""
    counts, exposure = np.broadcast_arrays(np.asarray(counts, dtype=float), exposure)
    shape, rate = np.asarray(shape, dtype=float), np.asarray(rate, dtype=float)
    updated = shape + counts.sum(-1)
    mean = updated / (rate + exposure.sum(-1))
    misfit = deviance(counts, mean[..., None] * exposure) + factorial_remainder(counts)
    remainders = gamma_remainder(updated) - gamma_remainder(shape)
    value = remainders - misfit.sum(-1) - deviance(shape, rate * mean)
    return np.where(exposure.any(-1), value, 0.0)


def sum_of_others(values: Array) -> Array:
    """For each element of a vector, the sum of the others. Total minus element would cancel."""
    before, after = np.cumsum(values[:-1]), np.cumsum(values[:0:-1])[::-1]
    return np.append(0, before) + np.append(after, 0)


def _gamma_kernel(x: Array, shape: Array, rate: Array) -> Array:
    """The gamma log density plus ``gamma_remainder(shape)``, at x = 0 too."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = rate * x / shape
        near = -deviance(shape, rate * x) - np.log(x)
        far = xlogy(shape - 1, x) + shape * (np.log(rate / shape) + 1 - ratio)
    return np.where(ratio > 0.5, near, far)  # equal forms: one cannot cancel, one is finite at 0


def _coefficient_remainder(counts: Array) -> Array:
    return np.asarray(factorial_remainder(counts.sum(-1)) - factorial_remainder(counts).sum(-1))


def _beta_remainder(alpha: Array) -> Array:
    return np.asarray(gamma_remainder(alpha).sum(-1) - gamma_remainder(alpha.sum(-1)))
