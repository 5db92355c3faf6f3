"""Importance weights: what they are worth, and how to draw by them."""

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes.values import Array


def effective_size(log_weights: Array) -> float:
    """Kish's (Σ w)² / Σ w², and 0 if no point has any weight."""
    if not np.isfinite(log_weights.max()):
        return 0.0
    weights = softmax(log_weights).ravel()
    return float(1 / (weights @ weights))


def truncated(log_weights: Array) -> Array:
    """Capped at √n times their mean (Ionides 2008), so that no one point decides a fit."""
    return np.minimum(log_weights, logsumexp(log_weights) - np.log(log_weights.size) / 2)


def tempered(log_weights: Array, least: float) -> Array:
    """Normalised weights, raised to the highest power up to 1 that leaves ``least`` effective."""
    power = 1.0
    while effective_size(power * log_weights) < least and power > 1e-12:
        power *= 0.7
    return softmax(power * log_weights)


def resample(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Indices by systematic resampling, in random order."""
    ends = weights.cumsum()
    return rng.permutation(
        np.searchsorted(ends, ends[-1] * (np.arange(size) + rng.random()) / size)
    )
