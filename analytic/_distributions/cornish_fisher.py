"""The CDF and quantiles of a nearly normal distribution, from its first four moments.

This is the expansion of Cornish and Fisher (1938), to second order.
"""

import numpy as np
from scipy.special import ndtri

from twinbayes.values import Array

NEARLY_NORMAL = 1e6  # the gamma shape from which the expansion gives the CDF to about 1e-10
_LARGEST_SCORE = 50  # in sds: the normal tail has underflowed, and the cubic is still monotone

type Moments = tuple[Array, Array, Array, Array]
"""Mean, variance, skewness and excess kurtosis."""


def normal_score(x: Array, moments: Moments) -> Array:
    """The point at which the standard normal has the same CDF."""
    mean, variance, skew, kurtosis = moments
    t = np.clip((x - mean) / np.sqrt(variance), -_LARGEST_SCORE, _LARGEST_SCORE)
    second_order = skew**2 * (4 * t**3 - 7 * t) / 36 - kurtosis * (t**3 - 3 * t) / 24
    return t - skew * (t**2 - 1) / 6 + second_order


def quantile(q: Array, moments: Moments) -> Array:
    """The inverse of the CDF, for 0 < q < 1."""
    mean, variance, skew, kurtosis = moments
    z = ndtri(q)
    second_order = kurtosis * (z**3 - 3 * z) / 24 - skew**2 * (2 * z**3 - 5 * z) / 36
    return mean + np.sqrt(variance) * (z + skew * (z**2 - 1) / 6 + second_order)
