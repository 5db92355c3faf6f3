"""Statistics that have mean 0 and variance 1 if the draws are right, and their z tests."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.values import Array

# An ESS is itself an estimate, about as good as a variance from a fifth as many numbers.
_ESS_PER_DEGREE_OF_FREEDOM = 5
_LEAST_DEGREES_OF_FREEDOM = 20

DEGREES = (1, 2, 3, 4)  # of the Legendre scores in Neyman's (1937) smooth test
_ASPECTS = (  # what a negative and a positive score of each degree say of the draws
    ("lie too low", "lie too high"),
    ("are too narrow", "are too wide"),
    ("have the wrong skew",) * 2,
    ("have the wrong tails",) * 2,
)


class Test(NamedTuple):
    """The worst of a group of ``size`` comparisons, with its uncorrected p-value.

    ``element`` is where the fault lies, and ``z`` orders the tests whose p-values underflow.
    """

    p_value: float
    size: int
    finding: str
    element: str = ""
    z: float = 0.0


def legendre(uniform: Array, degree: int) -> Array:
    """The Legendre polynomial on (0, 1), scaled to variance 1.

    Degree 1 responds to a shift, 2 to the spread, 3 to skew and 4 to the tails.
    """
    return np.sqrt(2 * degree + 1) * special.eval_legendre(degree, 2 * uniform - 1)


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


def two_sided(z: Array, ess: Array) -> Array:
    """The p-values."""
    return 2 * null_distribution(ess).sf(np.abs(z))
