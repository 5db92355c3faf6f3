"""Statistics that have mean 0 and variance 1 if the draws are right, and their z tests."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.values import Array

LEAST_ESS = 400  # the fewest effective draws that Vehtari and others (2021) accept
ROUGHEST_CDF = 0.5 / LEAST_ESS**0.5  # the standard error of the CDF of so many
ERRORS_IN_A_BOUND = 5  # a normal error exceeds this many once in two million
SUSPECTS = 32  # an ESS is slow to find, so only the statistics that are furthest off get one

# An ESS is itself an estimate, about as good as a variance from a fifth as many numbers.
_ESS_PER_DEGREE_OF_FREEDOM = 5
_LEAST_DEGREES_OF_FREEDOM = 20
# It is also too high for NUTS, whose rare slow excursions leave an autocorrelation too faint to be
# counted. At face value, right runs failed about 1.5 times as often as the level.
_CREDITED_ESS = 0.8

DEGREES = (1, 2, 3, 4)  # of the Legendre scores in Neyman's (1937) smooth test
_ASPECTS = (  # what a negative and a positive score of each degree say of the draws
    ("lie too low", "lie too high"),
    ("are too narrow", "are too wide"),
    ("have the wrong skew",) * 2,
    ("have the wrong tails",) * 2,
)


class Test(NamedTuple):
    """The worst of a group of ``size`` comparisons, with its uncorrected p-value.

    The ``finding`` is a clause. ``element`` is where the fault lies, and ``z`` orders the tests
    whose p-values underflow.
    """

    p_value: float
    size: int
    finding: str
    element: str = ""
    z: float = 0.0


class Allowance(NamedTuple):
    """What a difference from the reference may be put down to.

    Attributes
    ----------
    least_ess
        No statistic is allowed the error of fewer effective draws than these.
    cdf_error, effective_draws
        The reference's.
    missed
        The share of the posterior that the reference may have left out.
    """

    least_ess: float
    cdf_error: float = 0.0
    effective_draws: float = np.inf
    missed: float = 0.0

    def held(self, ess: Array | float) -> Array:
        """The effective size whose error a statistic is held to."""
        return np.maximum(_CREDITED_ESS * ess, self.least_ess)

    def for_detail(self, count: int) -> "Allowance":
        """For the tests of gaps, shape and dependence among so many draws.

        A short run has holes between its draws that make no mean or interval wrong. So those tests
        never take it for more than a quarter of its draws, which is what ordinary chains are worth.
        """
        return self._replace(least_ess=min(self.least_ess, count / 4))

    @property
    def error(self) -> float:
        """The standard error of the reference's probabilities."""
        return float(np.hypot(self.cdf_error, self.missed))

    @property
    def bound(self) -> float:
        """On the error of any one of them."""
        return ERRORS_IN_A_BOUND * (self.error + 1 / self.effective_draws)

    @property
    def tail_points(self) -> float:
        """The count of independent draws whose tails are as rough as the reference's.

        A quarter of those that would give its CDF error, since weights are least even in a tail.
        """
        return 1 / max(16 * self.cdf_error**2, 1e-9)


def legendre(uniform: Array, degree: int) -> Array:
    """The Legendre polynomial on (0, 1), scaled to variance 1.

    Degree 1 responds to a shift, 2 to the spread, 3 to skew and 4 to the tails.
    """
    return np.sqrt(2 * degree + 1) * special.eval_legendre(degree, 2 * uniform - 1)


def smooth_scores(uniform: Array) -> Array:
    """``legendre`` at all the ``DEGREES``, along a new last axis."""
    values = np.polynomial.legendre.legvander(2 * uniform - 1, DEGREES[-1])
    return values[..., 1:] * np.sqrt(2 * np.array(DEGREES) + 1)


def aspect(z: Array) -> tuple[str, float]:
    """What the scores of the ``DEGREES`` say of the draws, and the score that says it.

    Far from the truth every degree is off; the lowest one that is says most.
    """
    lowest = int(np.argmax(np.abs(z) >= np.abs(z).max() / 2))
    return _ASPECTS[lowest][int(z[lowest] > 0)], float(z[lowest])


def degrees_of_freedom(ess: Array | float) -> Array:
    """Of the variance of a mean, when that comes from an effective sample size."""
    return np.maximum(ess / _ESS_PER_DEGREE_OF_FREEDOM, _LEAST_DEGREES_OF_FREEDOM)


def null_distribution(ess: Array | float) -> stats.rv_continuous:
    """Of a mean over its standard error."""
    return stats.t(degrees_of_freedom(ess))


def too_few(share: Array, exact: Array, ess: Array, points: float) -> Array:
    """The chance of so small a ``share`` of the draws in a region of small mass.

    The reference's ``exact`` mass is a count among its own ``points``, so two Poisson counts are
    compared, given their sum.
    """
    return special.betaincc(share * ess + 1, np.maximum(exact * points, 1e-9), ess / (ess + points))


def too_many(share: Array, exact: Array, ess: Array, points: float) -> Array:
    """The same for so large a share."""
    return special.betainc(np.maximum(share * ess, 1e-9), exact * points + 1, ess / (ess + points))


def two_sided(z: Array, ess: Array) -> Array:
    """The p-values."""
    return 2 * null_distribution(ess).sf(np.abs(z))
