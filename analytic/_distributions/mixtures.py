"""Mixtures of distributions, with the methods of a frozen SciPy one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from twinbayes.values import Array, Seed


@dataclass(frozen=True, eq=False)
class _PositiveMixture:
    """A mixture of distributions on [0, ∞), element by element."""

    weights: Array
    parts: Sequence[Any]

    def mean(self) -> Array:
        return self._average(lambda part: part.mean())

    def var(self) -> Array:
        mean = self.mean()
        return self._average(lambda part: part.std() ** 2 + (part.mean() - mean) ** 2)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def cdf(self, x: ArrayLike) -> Array:
        return np.minimum(self._average(lambda part: part.cdf(x)), 1)

    def ppf(self, q: ArrayLike) -> Array:
        """The least float whose CDF reaches q. Bisects on the bit patterns, which sort alike."""
        bracket = np.maximum(np.broadcast_arrays(*(part.ppf(q) for part in self.parts)), 0.0)
        low, high = (np.array(end).view(np.int64) for end in (bracket.min(0), bracket.max(0)))
        while np.any(low < high):
            middle = np.asarray(low + (high - low) // 2)
            reached = (self.cdf(middle.view(np.float64)) >= q) | (low == high)
            low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
        return high.view(np.float64)[()]

    def _average(self, of: Callable[[Any], Any]) -> Array:
        pairs = zip(self.weights, self.parts, strict=True)
        return np.asarray(sum(weight * of(part) for weight, part in pairs if weight))[()]


class DensityMixture(_PositiveMixture):
    """A mixture of densities and point masses. ``pdf`` leaves the point masses out."""

    @property
    def atoms(self) -> tuple[float, ...]:
        return tuple(sorted({part.at for part in self.parts if isinstance(part, Atom)}))

    def pdf(self, x: ArrayLike) -> Array:
        return self._average(lambda part: 0.0 if isinstance(part, Atom) else part.pdf(x))


class CountMixture(_PositiveMixture):
    """A mixture of distributions of counts."""

    def pmf(self, k: ArrayLike) -> Array:
        return np.exp(self.logpmf(k))

    def logpmf(self, k: ArrayLike) -> Array:
        return logsumexp(np.stack([part.logpmf(k) for part in self.parts], -1), -1, self.weights)

    def rvs(self, size: int = 1, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        counts = zip(self.parts, rng.multinomial(size, self.weights), strict=True)
        draws = [part.rvs(size=n, random_state=rng) for part, n in counts]
        return rng.permutation(np.concatenate(draws))


@dataclass(frozen=True)
class Atom:
    """A point mass."""

    at: float

    def mean(self) -> float:
        return self.at

    def std(self) -> float:
        return 0.0

    def cdf(self, x: ArrayLike) -> Array:
        return np.greater_equal(x, self.at).astype(float)

    def ppf(self, q: ArrayLike) -> Array:
        return np.full(np.shape(q), self.at)
