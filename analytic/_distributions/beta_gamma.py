"""SciPy's beta and gamma distributions, made accurate for shapes up to 1e12 and beyond.

In SciPy 1.18 the median of Beta(1000, 1e12) is 440 sd out, the CDF of Beta(1e12, 1e12) is off by
1e-4, a gamma's lower tail is off by a factor at a shape of 1e9, and the log densities lose 0.01.
``beta(a, b)`` and ``gamma(shape, scale=...)`` return frozen distributions, as SciPy's do.
"""

import numpy as np
from scipy import stats
from scipy.special import gammainc, gammaincc, gammaincinv, ndtr

from twinbayes.analytic._distributions import beta_quantiles, special
from twinbayes.analytic._distributions.cornish_fisher import NEARLY_NORMAL, normal_score, quantile
from twinbayes.values import Array


class _AccurateBeta(type(stats.beta)):  # type: ignore[misc]
    def _logpdf(self, x: Array, a: Array, b: Array) -> Array:
        x, a, b = np.broadcast_arrays(x, a, b)
        return special.log_dirichlet(np.stack([x, 1 - x], -1), np.stack([a, b], -1))

    def _pdf(self, x: Array, a: Array, b: Array) -> Array:
        return np.exp(self._logpdf(x, a, b))

    def _cdf(self, x: Array, a: Array, b: Array) -> Array:
        return beta_quantiles.cdf(x, a, b)

    def _sf(self, x: Array, a: Array, b: Array) -> Array:
        return beta_quantiles.sf(x, a, b)

    def _ppf(self, q: Array, a: Array, b: Array) -> Array:
        return beta_quantiles.ppf(q, a, b)

    def _isf(self, q: Array, a: Array, b: Array) -> Array:
        return self._ppf(1 - q, a, b)


class _AccurateGamma(type(stats.gamma)):  # type: ignore[misc]
    def _logpdf(self, x: Array, a: Array) -> Array:
        return special.log_gamma_density(x, a)

    def _cdf(self, x: Array, a: Array) -> Array:
        return np.where(a >= NEARLY_NORMAL, ndtr(normal_score(x, self._stats(a))), gammainc(a, x))

    def _sf(self, x: Array, a: Array) -> Array:
        return np.where(a >= NEARLY_NORMAL, ndtr(-normal_score(x, self._stats(a))), gammaincc(a, x))

    def _ppf(self, q: Array, a: Array) -> Array:
        expansion = quantile(q, self._stats(a))
        return np.where(a >= NEARLY_NORMAL, expansion, gammaincinv(a, q))


beta = _AccurateBeta(a=0.0, b=1.0, name="beta")
gamma = _AccurateGamma(a=0.0, name="gamma")
