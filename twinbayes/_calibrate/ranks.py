"""Simulation-based calibration: the truth's rank among right draws is uniform (Talts et al. 2018).

The log likelihood is ranked too: the parameters' ranks alone stay uniform when the data are
ignored (Modrák et al. 2023).
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from twinbayes._verdict.scores import DEGREES, aspect, legendre
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array, Point

RANKS = 100  # of the truth among 99 draws, thinned to be nearly independent
LOG_LIKELIHOOD, LOG_DENSITY_OF = "log likelihood", "log density of "
EARLY_SHARE = 0.2  # of the level, divided equally among a run's looks before the last
# Relative. A constant that two routes compute need not agree in its last digits, and anything more
# would make ties of a narrow posterior that lies far from 0.
_TIE = 64 * np.finfo(float).eps
_POWER = 0.9
_SCORES = np.stack([legendre((np.arange(RANKS) + 0.5) / RANKS, k) for k in DEGREES])
_SCORES = (_SCORES - _SCORES.mean(axis=1, keepdims=True)) / _SCORES.std(axis=1, keepdims=True)


class Departure(NamedTuple):
    """The quantity whose ranks are least uniform, with a p-value corrected for that choice."""

    p_value: float
    quantity: str
    aspect: str


def ranks_of_truth(
    truth: Point,
    log_likelihood: Callable[[Point], Array],
    draws: Point,
    rng: np.random.Generator,
) -> dict[str, int]:
    """For each element and the log likelihood, a rank from 0 to 99, among evenly spaced draws."""
    joined = with_truth(truth, draws, RANKS - 1)
    return ranks_of_first(joined | {LOG_LIKELIHOOD: log_likelihood(joined)}, rng)


def with_truth(truth: Point, draws: Point, kept: int) -> dict[str, Array]:
    """For each variable, rows of the truth and then of ``kept`` evenly spaced draws."""
    joined = {}
    for name, value in truth.items():
        flat = draws[name].reshape(-1, *value.shape)
        joined[name] = np.concatenate(
            [value[None], flat[np.linspace(0, len(flat) - 1, kept).astype(int)]]
        )
    return joined


def ranks_of_first(quantities: Point, rng: np.random.Generator) -> dict[str, int]:
    """For each element, the rank of the first row among the others, from 0 to 99.

    Ties are broken at random. A rank among fewer than 99 is spread at random over its share of the
    hundred, which keeps it uniform.
    """
    ranks = {}
    for name, values in quantities.items():
        variable = Variable(name, values[None])
        for element, column in zip(variable.names, variable.columns[0].T, strict=True):
            tied = np.isclose(column[1:], column[0], rtol=_TIE, atol=0)
            rank = np.sum((column[1:] < column[0]) & ~tied) + rng.integers(tied.sum() + 1)
            if len(column) != RANKS:
                rank = (rank + rng.random()) * RANKS / len(column)
            ranks[element] = int(rank)
    return ranks


def departure(histograms: Mapping[str, Array]) -> Departure:
    """Neyman's smooth test of each quantity's counts of ranks, with Bonferroni's correction."""
    counts = np.array(list(histograms.values()))
    sizes = counts.sum(axis=1)
    z = counts @ _SCORES.T / np.sqrt(sizes)[:, None]
    extremes = [
        (_tail(sign * _SCORES[degree], sign * z[row, degree], sizes[row]), row)
        for sign in (-1, 1)
        for degree, row in enumerate(np.argmax(sign * z, axis=0))
    ]
    tail, row = min(extremes)
    # These are scores of the truth: where it lies too high, the draws lie too low.
    return Departure(min(1.0, 2 * z.size * tail), list(histograms)[row], aspect(-z[row])[0])


def findable(fits: int, quantities: int, level: float) -> tuple[float, float]:
    """The shift in sds, and the ratio of widths, that ``departure`` finds nine times in ten.

    They are for one Gaussian quantity, each by its own degree alone. inf and 0 if none is found.
    """
    nodes = special.ndtri((np.arange(200) + 0.5) / 200)
    tail = level / (2 * quantities * len(DEGREES))

    def margin(scores: Array, truths: Array) -> float:
        """How far the test's p-value is above the level, at the score that 90% of runs exceed."""
        chances = stats.binom.pmf(np.arange(RANKS), RANKS - 1, special.ndtr(truths)[:, None]).mean(
            0
        )
        mean = chances @ scores
        z = np.sqrt(fits) * mean - special.ndtri(_POWER) * np.sqrt(chances @ (scores - mean) ** 2)
        return _tail(scores, z, fits) - tail

    def least(function: Callable[[float], float], most: float) -> float:
        return optimize.brentq(function, 0, most, xtol=1e-4) if function(most) < 0 else np.inf

    shift = least(lambda x: margin(_SCORES[0], nodes + x), 5)
    return shift, float(np.exp(-least(lambda x: margin(_SCORES[1], nodes * np.exp(x)), 3)))


def _tail(scores: Array, z: float, size: int) -> float:
    """P(a sum of ``size`` scores ≥ z √size), by Barndorff-Nielsen's saddlepoint formula.

    The scores are skewed, so the normal approximation would raise false alarms in short runs.
    """
    mean = z / np.sqrt(size)
    if z < 1:
        return float(special.ndtr(-z))
    if mean > scores.max() - 1e-6:
        return float(np.mean(scores > scores.max() - 1e-6) ** size)
    tilt = optimize.brentq(lambda t: special.softmax(t * scores) @ scores - mean, 0, 1e4)
    variance = special.softmax(tilt * scores) @ (scores - mean) ** 2
    r = np.sqrt(2 * size * (tilt * mean - special.logsumexp(tilt * scores, b=1 / RANKS)))
    return float(special.ndtr(-r - np.log(tilt * np.sqrt(size * variance) / r) / r))
