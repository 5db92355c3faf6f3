"""K categories with a logistic-normal prior, by quasi-Monte Carlo.

θ = softmax(z) with z ~ N(mean, cov). Only the K − 1 log ratios u = log θ[:-1] / θ[-1] matter, and
their posterior is log-concave.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import logsumexp, softmax

from twinbayes._numerics.axis import Axis
from twinbayes._numerics.quasi_monte_carlo import Effort, Summary, summarise
from twinbayes.analytic import categorical
from twinbayes.analytic._distributions import adaptive_mixture, orders, special
from twinbayes.analytic._regression import weighted_points
from twinbayes.values import Array, Estimate, InputError, Point, Reference, Seed, validate
from twinbayes.values.marginals import Stack
from twinbayes.values.prior import LogisticNormal

_MOST_POINTS = 2**18
_MOST_NUMBERS = 2**23  # points times categories: a few seconds
_FEW_CATEGORIES = 12  # with more, the points cannot fit several components
_MOST_NEWTON_STEPS = 100  # a concave function takes about ten
_STEP_LENGTHS = 0.5 ** np.arange(30)[:, None]
_CONVERGED = 1e-8  # Newton's decrement: the squared distance from the mode, in posterior sds


def log_joint(prior: LogisticNormal, counts: Array, ratios: Array) -> Array:
    """Log prior density of the log ratios (last axis) plus log probability of the counts."""
    mean, cov = _of_ratios(prior)
    log_prior = stats.multivariate_normal(mean, cov).logpdf(ratios.reshape(-1, mean.size))
    with np.errstate(over="ignore"):  # at a θ that has all but underflowed
        log_likelihood = special.log_multinomial(counts, _theta(ratios))
    return np.reshape(log_prior, ratios.shape[:-1]) + log_likelihood


def peak(prior: LogisticNormal, counts: Array) -> tuple[Array, Array]:
    """The mode of the log ratios by damped Newton steps, and a root of the covariance there."""
    mean, cov = _of_ratios(prior)
    precision, total = np.linalg.inv(cov), counts.sum(dtype=float)
    ratios = np.log((counts[:-1] + 0.5) / (counts[-1] + 0.5)) if total else mean
    for _ in range(_MOST_NEWTON_STEPS):
        theta = _theta(ratios)[:-1]
        curvature = precision + total * (np.diag(theta) - np.outer(theta, theta))
        gradient = counts[:-1] - total * theta - precision @ (ratios - mean)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _CONVERGED:
            ratios = ratios + step
            break
        trials = ratios + _STEP_LENGTHS * step
        ratios = trials[log_joint(prior, counts, trials).argmax()]
    return ratios, np.linalg.inv(np.linalg.cholesky(curvature)).T


def integrate(
    prior: LogisticNormal, counts: Array
) -> tuple[Callable[[Array], tuple[Array, Array]], Summary]:
    """The map from uniforms to θ and its log weight, and what Sobol points make of that."""
    density, components = (
        partial(log_joint, prior, counts),
        4 if counts.size <= _FEW_CATEGORIES else 1,
    )
    proposal = adaptive_mixture.fit(density, *peak(prior, counts), components)

    def transport(uniforms: Array) -> tuple[Array, Array]:
        ratios, each = proposal.transport(uniforms)
        return _theta(ratios), density(ratios) - logsumexp(each, axis=0)

    efforts = [Effort(1e-5, 1e-4, min(_MOST_POINTS, _MOST_NUMBERS // counts.size))]
    return transport, summarise(transport, counts.size, [Axis(0, 1)] * counts.size, efforts)


@dataclass(frozen=True, eq=False)
class Predictive:
    """The counts in each category (last axis) among ``n`` further observations."""

    n: int
    prior: LogisticNormal
    seen: Array
    posterior: Reference

    def logpmf(self, counts: ArrayLike) -> float:
        """A ratio of two evidences, so each call takes one integration."""
        counts = validate.counts("counts", counts, 1)
        if counts.shape != self.seen.shape:
            raise InputError(f"counts has {counts.size} categories; give {self.seen.size}.")
        if counts.sum() != self.n:
            return -np.inf
        new, old, both = special.log_multinomial_coefficient(
            [counts, self.seen, self.seen + counts]
        )
        after = integrate(self.prior, self.seen + counts)[1].log_integral
        return float(after - self.posterior.log_evidence.value + new + old - both)

    def pmf(self, counts: ArrayLike) -> float:
        return float(np.exp(self.logpmf(counts)))

    def mean(self) -> Array:
        return self.n * self.posterior.mean["theta"]

    def var(self) -> Array:
        theta = self.posterior.marginals["theta"]
        return self.mean() * (1 - theta.mean()) + self.n * (self.n - 1) * theta.std() ** 2

    def std(self) -> Array:
        return np.sqrt(self.var())

    def rvs(self, size: int = 1, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        return rng.multinomial(self.n, self.posterior.draw(size, rng)["theta"])


def reference(prior: LogisticNormal, counts: Array, *, sequence: bool = False) -> Reference:
    """All of the above in one record. ``map`` is None: the density of θ can have several peaks."""
    transport, summary = integrate(prior, counts)
    details = weighted_points.details(summary, 1, "Try fewer categories, or a narrower prior.")
    estimate = Estimate(summary.log_integral, summary.se, **details)
    if not counts.any():
        estimate = replace(estimate, value=0.0, se=0.0)

    def log_density(point: Point) -> Array:
        logs = np.log(point["theta"])
        log_ratios = logs[..., :-1] - logs[..., -1:]
        return log_joint(prior, counts, log_ratios) - logs.sum(-1) - estimate.value

    def sample(size: int, rng: np.random.Generator) -> Point:
        return {
            "theta": weighted_points.by_rejection(transport, counts.size, summary, size, rng)[0]
        }

    def predictive(observations: int = 1) -> Predictive:
        return Predictive(validate.whole("observations", observations), prior, counts, of_counts)

    of_counts = Reference(
        marginals={"theta": Stack(summary.marginals)},
        log_evidence=estimate,
        log_density=log_density,
        sample=sample,
        cdf_error=summary.cdf_error,
        mle=categorical.mle(counts),
        predictive=predictive,
    )
    data = categorical.fingerprint(counts, sequence=sequence)
    return orders.restate(of_counts, counts, sequence, data)


def _of_ratios(prior: LogisticNormal) -> tuple[Array, Array]:
    size = prior.mean.size - 1
    contrasts = np.column_stack([np.eye(size), -np.ones(size)])
    return contrasts @ prior.mean, contrasts @ prior.cov @ contrasts.T


def _theta(ratios: Array) -> Array:
    return softmax(np.concatenate([ratios, np.zeros((*ratios.shape[:-1], 1))], axis=-1), axis=-1)
