"""Weighted points that stand for a posterior, in independent replicates that show their error."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr, softmax

from twinbayes.values import Array, Estimate, Point

_LEVELS = ndtr(np.linspace(-6, 6, 4001))
_PROBES = np.linspace(0.05, 0.95, 19)
# Beyond these a reference is no longer much better than the 4,000 draws that it is to judge.
_USEFUL_SE = 0.01
_USEFUL_CDF_ERROR = 0.002
_HEAVIEST_POINT = 0.002


class Cloud(NamedTuple):
    """``points[replicate, point, coordinate]``; a replicate's weights add up to the evidence."""

    points: Array
    log_weights: Array

    @property
    def weights(self) -> Array:
        """Each point's share of the posterior."""
        return softmax(self.log_weights)

    def log_evidence(self, cdf_error: float) -> Estimate:
        """The mean over the replicates; not reliable if it or the CDFs are too rough to use."""
        weights, replicates = self.weights, len(self.points)
        se = float(weights.sum(1).std(ddof=1) * np.sqrt(replicates))
        reliable = bool(
            se < _USEFUL_SE and cdf_error < _USEFUL_CDF_ERROR and weights.max() < _HEAVIEST_POINT
        )
        doubt = (
            f"The reference did not reach a useful error: {se:.2g} in the log evidence and "
            f"{cdf_error:.2g} in the CDFs, with {weights.max():.2%} of the mass on one point. "
            "The posterior has too many dimensions, is far from a few normal bumps, or is improper."
        )
        value = float(logsumexp(self.log_weights) - np.log(replicates))
        return Estimate(value, se, "quasi-Monte Carlo", reliable, () if reliable else (doubt,))


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A marginal given by each element's quantiles (last axis), with straight lines between."""

    means: Array
    sds: Array
    quantiles: Array = field(repr=False)
    cdf_error: float

    def mean(self) -> Array:
        return self.means

    def std(self) -> Array:
        return self.sds

    def cdf(self, x: ArrayLike) -> Array:
        x, _ = np.broadcast_arrays(np.asarray(x, dtype=float), self.means)
        result = np.empty(x.shape)
        for element in np.ndindex(self.means.shape):
            at = (..., *element)
            result[at] = np.interp(x[at], self.quantiles[element], _LEVELS, left=0, right=1)
        return result[()]

    def ppf(self, q: ArrayLike) -> Array:
        q, _ = np.broadcast_arrays(np.asarray(q, dtype=float), self.means)
        result = np.empty(q.shape)
        for element in np.ndindex(self.means.shape):
            result[..., *element] = np.interp(q[..., *element], _LEVELS, self.quantiles[element])
        return result[()]


def tabulate(values: Array, weights: Array) -> Quantiles:
    """The marginal of ``values[replicate, point, ...]``, given ``weights[replicate, point]``."""
    shape = values.shape[2:]
    elements = [_tabulate_one(values[:, :, *element], weights) for element in np.ndindex(shape)]
    means, sds, quantiles, errors = map(np.array, zip(*elements, strict=True))
    quantiles = quantiles.reshape(*shape, -1)
    return Quantiles(means.reshape(shape), sds.reshape(shape), quantiles, float(errors.max()))


def resample(values: Point, weights: Array, size: int, rng: np.random.Generator) -> Point:
    """Independent draws from among each variable's ``values[replicate, point, ...]``."""
    chosen = np.unravel_index(rng.choice(weights.size, size, p=weights.ravel()), weights.shape)
    return {name: x[chosen] for name, x in values.items()}


def _tabulate_one(values: Array, weights: Array) -> tuple[float, float, Array, float]:
    counted = weights > 0
    x, w = values[counted], weights[counted]
    order = np.argsort(x)
    x, w = x[order], w[order]
    levels = np.cumsum(w) - w / 2
    mean, sd = _moments(x, w, far=np.minimum(levels, 1 - levels) < 1e-5)
    bins = np.searchsorted(np.interp(_PROBES, levels, x), values)
    masses = [np.bincount(*pair, _PROBES.size + 1) for pair in zip(bins, weights, strict=True)]
    cdfs = np.cumsum(masses, axis=1) / weights.sum(1, keepdims=True)
    error = cdfs.std(0, ddof=1).max() / np.sqrt(len(cdfs)) if len(cdfs) > 1 else w.max() / 2
    return mean, sd, np.interp(_LEVELS, levels, x), error


def _moments(x: Array, w: Array, far: Array) -> tuple[float, float]:
    """Mean and sd. One that rests on the far tails may not exist: it is NaN or ∞, never a guess."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(w @ x)
        distance = np.abs(x - mean)
        first, second = w * distance, w * distance**2
        if not first[far].sum() <= 0.05 * first.sum() < np.inf:
            return np.nan, np.inf
        settled = second[far].sum() <= 0.2 * second.sum()
    return mean, float(np.sqrt(second.sum())) if settled else np.inf
