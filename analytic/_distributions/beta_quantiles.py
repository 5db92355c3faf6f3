"""The beta distribution's moments, CDF and quantiles, accurate for shapes up to 1e12 and beyond.

Nothing here needs ``scipy.stats``, which takes a second to import: see ``QuickBeta``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, betaincinv, ndtr

from twinbayes.analytic._distributions.cornish_fisher import NEARLY_NORMAL, normal_score, quantile
from twinbayes.values import Array

_CDF_TOLERANCE = 1e-10  # relative; of the order of the expansion's error at larger shapes


@dataclass(frozen=True)
class QuickBeta:
    """A frozen beta distribution that imports ``scipy.stats`` only when it is needed.

    The mean, the sd and a single quantile do without it.
    """

    a: float
    b: float

    def mean(self) -> Any:
        return moments(self.a, self.b)[0]

    def std(self) -> Any:
        return np.sqrt(moments(self.a, self.b)[1])

    def cdf(self, x: ArrayLike) -> Any:
        return self._frozen.cdf(x)

    def ppf(self, q: Any) -> Any:
        levels = np.asarray(q, dtype=float)
        if not np.all((levels > 0) & (levels < 1)):
            return self._frozen.ppf(q)
        a, b = (np.full(levels.size, shape, dtype=float) for shape in (self.a, self.b))
        return ppf(levels.ravel(), a, b).reshape(levels.shape)[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "pmf":  # callers probe for pmf to tell discreteness
            raise AttributeError(name)
        return getattr(self._frozen, name)

    @cached_property
    def _frozen(self) -> Any:
        from twinbayes.analytic._distributions.beta_gamma import beta

        return beta(self.a, self.b)


def moments(a: ArrayLike, b: ArrayLike) -> tuple[Any, Any, Any, Any]:
    """The mean, variance, skewness and excess kurtosis."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    n = a + b
    spread, tilt = (a / n) * (b / n), (b - a) / n
    skewness = 2 * tilt * np.sqrt((n + 1) / spread) / (n + 2)
    kurtosis = 6 * (tilt**2 / spread * (n + 1) / (n + 2) - 1) / (n + 3)
    return a / n, spread / (n + 1), skewness, kurtosis


def cdf(x: Array, a: Array, b: Array) -> Array:
    """P(X ≤ x), for x inside the unit interval."""
    return _tail(betainc, 1, x, a, b)


def sf(x: Array, a: Array, b: Array) -> Array:
    """P(X > x), for x inside the unit interval."""
    return _tail(betaincc, -1, x, a, b)


def ppf(q: Array, a: Array, b: Array) -> Array:
    """SciPy's quantiles are checked against the CDF, and found by bisection where they are off."""
    q, a, b = np.broadcast_arrays(q, a, b)
    large = np.minimum(a, b) >= NEARLY_NORMAL
    x = np.where(large, quantile(q, moments(a, b)), betaincinv(np.where(large, 1, a), b, q))
    off = ~large & ~np.isclose(cdf(x, a, b), q, rtol=_CDF_TOLERANCE, atol=0)
    if off.any():
        x[off] = _bisect_unit_interval(lambda x: betainc(a[off], b[off], x), q[off])
    return x


def _tail(exact: Callable[..., Array], side: int, x: Array, a: Array, b: Array) -> Array:
    large = np.minimum(a, b) >= NEARLY_NORMAL
    expansion = ndtr(side * normal_score(x, moments(a, b)))
    return np.where(large, expansion, exact(np.where(large, 1, a), b, x))


def _bisect_unit_interval(cdf: Callable[[Array], Array], q: Array) -> Array:
    """The least float whose CDF reaches q. Bisects on the bit patterns, which sort alike."""
    low, high = np.zeros_like(q).view(np.int64), np.ones_like(q).view(np.int64)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        reached = cdf(middle.view(np.float64)) >= q
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high.view(np.float64)
