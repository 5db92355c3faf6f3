"""Importance weights: what they are worth, and how to draw by them."""

from typing import NamedTuple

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


class Pool(NamedTuple):
    """A bounded sample of a stream of weighted rows (Duffield, Lund and Thorup 2007).

    A row's priority is its weight over a uniform number, and the highest are kept. Each then
    stands for its own weight or for the highest priority that was turned away, if that is more.
    """

    rows: Array
    log_weights: Array
    log_priorities: Array
    log_threshold: float = -np.inf

    @classmethod
    def empty(cls, width: int) -> "Pool":
        """Before the stream's first row."""
        return cls(np.empty((0, width)), np.empty(0), np.empty(0))

    def plus(self, rows: Array, log_weights: Array, most: int, rng: np.random.Generator) -> "Pool":
        """With those of the new rows that are among the ``most`` highest."""
        priorities = log_weights + rng.exponential(size=len(rows))
        new = priorities > self.log_threshold
        parts = zip(self[:3], (rows[new], log_weights[new], priorities[new]), strict=True)
        rows, log_weights, priorities = map(np.concatenate, parts)
        threshold = self.log_threshold
        if len(rows) > most:
            threshold = float(np.partition(priorities, -most - 1)[-most - 1])
        kept = priorities > threshold
        return Pool(rows[kept], log_weights[kept], priorities[kept], threshold)

    @property
    def weights(self) -> Array:
        """Each kept row's share of the stream's weight."""
        return softmax(np.maximum(self.log_weights, self.log_threshold))
