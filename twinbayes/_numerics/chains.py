"""Split-chain diagnostics for many quantities at once, on arrays (quantity, chain, draw).

ArviZ loops over the quantities in Python, which would take longer than the estimate itself.
"""

import numpy as np
from scipy import fft

from twinbayes.values import Array


def r_hat(x: Array) -> Array:
    """The potential scale reduction: 1 if the half-chains agree, or if nothing varies at all."""
    within, total = _variances(_split(x))
    return np.sqrt(np.divide(total, within, out=np.where(total > 0, np.inf, 1), where=within > 0))


def effective_size(x: Array, *, antithetic: bool = False) -> Array:
    """The effective sample size of the mean, by Geyer's initial monotone sequence.

    Only ``antithetic`` chains may count for more than their draws, up to ArviZ's limit.
    """
    halves = _split(x)
    _, chains, n = halves.shape
    within, total = _variances(halves)
    length = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(halves - halves.mean(axis=-1, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, length)[:, : n - n % 2] / (n - 1)
    correlation = 1 - (within[:, None] - covariance) / np.where(total > 0, total, 1)[:, None]
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = np.where(total > 0, 2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1)
    return chains * n / np.maximum(time, 1 / np.log10(chains * n) if antithetic else 1)


def _split(x: Array) -> Array:
    half = x.shape[-1] // 2
    x = x - x[:, :1, :1]  # so that a constant has a variance of exactly 0
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1)


def _variances(halves: Array) -> tuple[Array, Array]:
    n = halves.shape[-1]
    within = halves.var(axis=-1, ddof=1).mean(axis=1)
    return within, within * (n - 1) / n + halves.mean(axis=-1).var(axis=1, ddof=1)
