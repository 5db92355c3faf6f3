"""Try a proposal on a few points of its own, to learn what weighing with it would cost.

A trial's points are never part of the answer: a choice among noisy trials would flatter any error
that was taken from them.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._integrate.budget import Budget
from twinbayes._integrate.sample import REPLICATES, Totals
from twinbayes._integrate.sampler import Batch, Sampler
from twinbayes._numerics.weights import truncated
from twinbayes.values import Array

# Relative variances of the weights: one that is good enough for a CDF, one above which the fit has
# missed some structure, and one above which the weights are poor.
GOOD, FAIR, POOR = 0.15, 0.4, 3.0
LOG_THIN = 4.0  # a place whose log weight is this far above the usual gets too few points
GAIN = 1.25  # a smaller factor than this on the work is within a trial's noise
MOST_UNREACHED = 0.01
_FEWEST, _MOST = 512, 2048  # points
_LOST = 1e-3  # a share of the mass that is worth much work to recover
_RUN = 25  # consecutive draws that are fitted, or held out, together


class Trial(NamedTuple):
    """A sampler, some of its points, and what they say of it.

    Attributes
    ----------
    variance
        That of a weight about its control, over the square of the integral.
    error
        The goal's, from these points.
    price, work
        The evaluations for one point, and for a unit of precision.
    unreached
        The share of the held-out draws that outweigh as many points as a trial can have.
    """

    sampler: Sampler
    held: "Held"
    batch: Batch
    log_integral: float
    variance: float
    error: float
    price: float
    work: float
    unreached: float = 0.0

    @property
    def outer(self) -> Array:
        """The outer coordinates of its points."""
        return self.batch.points[:, self.sampler.conditional.outer]

    @property
    def burden(self) -> float:
        """The factor on the work from putting every point through every flow."""
        return 1 + (len(self.sampler.mixture.flows) - 1) / (2 * self.price)

    @property
    def uneven(self) -> bool:
        """Whether a share of the mass that matters may get hardly any points."""
        return self.variance > POOR / 2 or self.unreached > MOST_UNREACHED

    def points_wanted(self, budget: Budget) -> float:
        """How many the goal would take."""
        return budget.points(len(self.batch.points), self.error, self.price, self.burden)

    def reach(self, budget: Budget) -> float:
        """The error that those would leave."""
        return self.error * math.sqrt(len(self.batch.points) / self.points_wanted(budget))


def held_out(draws: Array) -> Array:
    """Which of one mode's rough draws judge the proposals."""
    return np.arange(len(draws)) // min(_RUN, max(len(draws) // 2, 1)) % 2 == 1


def cheapest(*trials: Trial) -> Trial:
    """The one that takes the least work. A trial's few points understate a large variance."""
    return min(trials, key=lambda trial: trial.work * max(trial.variance / POOR, 1) ** 2)


class Held(NamedTuple):
    """Held-out draws, which show the rare, heavy weights that a few points would not meet."""

    points: Array
    log_ratios: Array

    @classmethod
    def of(cls, sampler: Sampler, draws: Array, budget: Budget, rng: np.random.Generator) -> "Held":
        """As many as serve for all the trials of its conditional."""
        count = _count(sampler, budget) / (1 if sampler.conditional.exact else 2)
        return cls(some := draws[:: math.ceil(len(draws) / count)], sampler.log_ratios(some, rng))


def _count(sampler: Sampler, budget: Budget) -> int:
    mixture = sampler.mixture
    guess = sampler.conditional.marginal.price
    if sampler.schedule:
        guess = sampler.schedule.stages * (guess if sampler.outer_schedule else 1)
    most = _MOST * (4 if mixture.space.ranges else 1) * len(mixture.flows) ** 0.5
    count = np.clip(budget.share(1 / 32, 1 / 24, _FEWEST * guess) / guess, 2 * REPLICATES, most)
    return 2 ** int(np.log2(count))


def try_out(sampler: Sampler, held: Held, budget: Budget, rng: np.random.Generator) -> Trial:
    """On fresh points."""
    count, of_cdf = _count(sampler, budget), budget.goal.of_cdf
    batch = sampler.draw(sampler.uniforms(rng, of_cdf=of_cdf)(count // REPLICATES), rng)
    found = Totals.of(batch.log_weights, batch.replicates, batch.log_controls).diagnosis()
    price = max(batch.evaluations / count, 1)
    if not found.effective:
        return Trial(sampler, held, batch, -math.inf, math.inf, math.inf, price, math.inf)

    capped = truncated(batch.log_weights)
    log_integral = float(logsumexp(capped) - logsumexp(batch.log_controls))
    by_points = np.mean((np.exp(capped - log_integral) - np.exp(batch.log_controls)) ** 2)
    step = math.ceil(4 * len(held.points) / count) if sampler.outer_schedule else 1
    log_weights, log_controls = sampler.weigh(held.points[::step], rng, held.log_ratios[::step])
    variance = float(by_points + _variance_at_draws(log_weights - log_integral, log_controls)) / 2

    if of_cdf:  # even a perfect fit leaves the noise of independent draws
        error, work = 0.5 * math.sqrt((1.3 + variance) / count), price * (1 + variance)
    else:
        error, work = (
            max(found.se, math.sqrt(variance / count) * (variance > FAIR)),
            price * variance,
        )
    work *= 1 + 10 * max(batch.lost(log_integral) / _LOST - 1, 0)
    work = work if _FEWEST * price < budget.left else math.inf
    unreached = float(np.mean(log_weights > log_integral + math.log(_MOST)))
    return Trial(sampler, held, batch, log_integral, variance, error, price, work, unreached)


def _variance_at_draws(log_weights: Array, log_controls: Array) -> float:
    """As if the log weights were normal. One wild draw counts, but cannot decide."""
    log_excess = log_weights + np.log1p(-np.exp(np.fmin(log_controls - log_weights, 0)))
    gaps = np.fmin(np.nan_to_num(np.logaddexp(0, log_excess)), 1e6)
    return math.expm1(min(8 * np.log1p(gaps**2 / 4).mean(), 60))


def with_masses(trial: Trial) -> Sampler:
    """Its sampler, with the modes' masses and the states' probabilities that its points show."""
    mixture, batch = trial.sampler.mixture, trial.batch
    weights, shares = softmax(truncated(batch.log_weights)), mixture.responsibilities(trial.outer)
    masses = np.maximum(shares @ weights, 1e-12)
    if trial.variance < GOOD:  # the controls show how far these sums are from the fit's own masses
        masses *= mixture.masses / np.maximum(shares @ softmax(batch.log_controls), 1e-12)
    states = mixture.space.split(trial.outer)[1]
    flows = tuple(
        flow._replace(states=flow.states.refitted(states, weights * share))
        for flow, share in zip(mixture.flows, shares, strict=True)
    )
    mixture = replace(mixture, flows=flows, masses=masses / masses.sum())
    return replace(trial.sampler, mixture=mixture)
