"""A univariate normal mixture, in which components of variance 0 are a point mass at zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri

from twinbayes.values import Array

# Components are pooled within cells of this width in the mean (in sds) and in the log sd. That
# drops a third cumulant of at most 3 · 0.03 · 0.015, which moves a CDF by under 1e-4.
_MEAN_STEP, _LOG_SD_STEP, POOLING_ERROR = 0.06, 0.015, 1e-4
_TAIL_SDS = 40  # a normal CDF underflows before this, so every quantile lies within it
_TERMS_AT_A_TIME = 2**18  # points times components; it bounds the memory and changes no result


class Parts(NamedTuple):
    """Weighted normals. One of variance 0 lies at 0."""

    weights: Array
    means: Array
    variances: Array


def pooled(parts: Parts) -> Parts:
    """Merge nearly equal components by moment matching: same total weight, mean and variance."""
    weights, means, variances = parts
    level = np.round(np.log(np.where(variances > 0, variances, 1e-300)) / (2 * _LOG_SD_STEP))
    place = np.round(means / (_MEAN_STEP * np.exp(level * _LOG_SD_STEP)))
    key = place * 2**16 + level  # one number a cell, as |level| < 2**15 for any float64
    _, cell = np.unique(key, return_inverse=True)
    total = np.bincount(cell, weights)
    centre = np.bincount(cell, weights * means) / total
    spread = np.bincount(cell, weights * (variances + (means - centre[cell]) ** 2)) / total
    return Parts(total, centre, spread)


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """The distribution of a scalar. ``pdf`` leaves the point mass out."""

    parts: Parts
    cdf_error: float = 0.0

    @property
    def at_zero(self) -> float:
        """The probability of exactly 0."""
        return float(self.parts.weights[self.parts.variances == 0].sum())

    @property
    def atoms(self) -> tuple[float, ...]:
        return (0.0,) if self.at_zero else ()

    def mean(self) -> float:
        return float(self.parts.weights @ self.parts.means)

    def std(self) -> float:
        weights, means, variances = self.parts
        return float(np.sqrt(weights @ (variances + (means - self.mean()) ** 2)))

    def cdf(self, x: ArrayLike) -> Array:
        return np.minimum(self._smooth_cdf(x) + self.at_zero * np.greater_equal(x, 0), 1)

    def pdf(self, x: ArrayLike) -> Array:
        return self._sum(lambda z, sd: np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * sd), x)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        below = self._smooth_cdf(0.0)
        smooth = np.where(q > below, q - self.at_zero, q)
        _, means, variances = self.parts
        reach = _TAIL_SDS * np.sqrt(variances)
        ends = np.min(means - reach), np.max(means + reach)
        x = find_root(lambda x, q: self._smooth_cdf(x) - q, ends, args=(smooth,)).x
        on_atom = (below < q) & (q <= below + self.at_zero)
        return np.select([(q <= 0) | (q >= 1), on_atom], [ndtri(q), 0.0], x)

    def _smooth_cdf(self, x: ArrayLike) -> Array:
        return self._sum(lambda z, _: ndtr(z), x)

    def _sum(self, term: Callable[[Array, Array], Array], x: ArrayLike) -> Array:
        x = np.asarray(x, dtype=float)
        weights, means, variances = (part[self.parts.variances > 0] for part in self.parts)
        sds = np.sqrt(variances)
        blocks = np.array_split(x.reshape(-1, 1), 1 + x.size * sds.size // _TERMS_AT_A_TIME)
        return np.concatenate([term((b - means) / sds, sds) @ weights for b in blocks]).reshape(
            x.shape
        )
