"""Linear regression in which each coefficient is either exactly 0 or normal, by enumeration.

Given the subset of columns that are in, the model is a ridge regression. So the posterior is a
mixture of 2^p conjugate ones, weighted by each subset's prior probability and evidence. If the
noise is unknown, the slab's sd is in units of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes.analytic._regression import conjugate, subsets
from twinbayes.analytic._regression.subsets import MOST_COLUMNS as MOST_COLUMNS
from twinbayes.analytic.linear import Problem
from twinbayes.values import Array, Point, Reference
from twinbayes.values.marginals import Stack
from twinbayes.values.shrinkage import SpikeAndSlab

_NEGLIGIBLE = 1e-12  # the total probability of the subsets that the marginals leave out


@dataclass(frozen=True, eq=False)
class Posterior:
    """``probabilities`` has an axis of length 2 for each column: 0 for out and 1 for in."""

    prior: SpikeAndSlab
    problem: Problem = field(repr=False)
    probabilities: Array = field(repr=False)
    log_integral: float = field(repr=False)

    @cached_property
    def inclusion(self) -> Array:
        """The probability that each coefficient is not 0."""
        return subsets.inclusion(self.probabilities)

    def likeliest(self, count: int = 5) -> tuple[Array, Array]:
        """The most probable subsets, as rows of booleans, and their probabilities."""
        numbers = np.argsort(-self.probabilities, axis=None, kind="stable")[:count]
        return subsets.members(numbers, self.probabilities.ndim), self.probabilities.flat[numbers]


def update(prior: SpikeAndSlab, problem: Problem) -> Posterior:
    """The posterior. The prior has one number a column in each field."""
    log_determinants, misfits = subsets.determinants_and_misfits(*_standardised(prior, problem))
    log_joint = conjugate.log_integral_over_noise(problem, misfits) - log_determinants / 2
    log_joint = (log_joint + subsets.log_priors(prior.inclusion)).reshape((2,) * prior.slab_sd.size)
    return Posterior(prior, problem, special.softmax(log_joint), special.logsumexp(log_joint))


def marginals(posterior: Posterior) -> dict[str, Any]:
    """Mixtures of normals, or of Student-ts. Each coefficient's has a point mass at 0."""
    return conjugate.marginals(posterior.problem, partial(_fits, posterior), _pooled(posterior))


def log_density(posterior: Posterior, point: Point) -> Array:
    """A density along the coefficients that are not 0, and a probability along those that are."""
    prior, problem = posterior.prior, posterior.problem
    w, unit = problem.coefficients(point)
    with np.errstate(divide="ignore"):
        in_slab = np.log(prior.inclusion) + stats.norm.logpdf(w, 0, prior.slab_sd * unit[..., None])
        log_prior = np.where(w == 0, np.log1p(-prior.inclusion), in_slab).sum(-1)
    log_evidence = problem.kernel.log_constant + posterior.log_integral
    return problem.log_joint(point, log_prior) - log_evidence


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: a subset, and then its ridge posterior."""
    prior, chances = posterior.prior, posterior.probabilities
    design, response = _standardised(prior, posterior.problem)
    taken = subsets.members(rng.choice(chances.size, size, p=chances.ravel()), chances.ndim)
    mean, deviation = subsets.draw(design, response, taken, rng.standard_normal(taken.shape))
    misfit = np.square(mean @ design.T - response).sum(1) + np.square(mean).sum(1)
    return conjugate.point(
        posterior.problem, mean * prior.slab_sd, deviation * prior.slab_sd, misfit, rng
    )


def predictive(posterior: Posterior, X: Any, *, noise: bool = True) -> Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    fitter = partial(_fits, posterior)
    return conjugate.predictive(posterior.problem, fitter, _pooled(posterior), X, noise=noise)


def reference(prior: SpikeAndSlab, problem: Problem) -> Reference:
    """All of the above in one record. Point masses and densities have no common mode, so no MAP."""
    posterior = update(prior, problem)
    pool = _pooled(posterior)
    return Reference(
        marginals=marginals(posterior),
        log_evidence=problem.evidence(posterior.log_integral, method="enumeration"),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        cdf_error=conjugate.cdf_error(pool) if pool or problem.noise_sd is None else 0.0,
        mle=problem.mle(),
        predictive=partial(predictive, posterior),
        posterior=posterior,
        derived=problem.derived,
    )


def _standardised(prior: SpikeAndSlab, problem: Problem) -> tuple[Array, Array]:
    return problem.kernel.design * prior.slab_sd, problem.kernel.response


def _wanted(posterior: Posterior) -> Array:
    return posterior.probabilities.ravel() > _NEGLIGIBLE / posterior.probabilities.size


def _pooled(posterior: Posterior) -> bool:
    return bool(_wanted(posterior).sum() > conjugate.MOST_PARTS)


def _fits(posterior: Posterior, functions: Array) -> Iterator[conjugate.Fits]:
    prior, chances = posterior.prior, posterior.probabilities.ravel()
    design, response = _standardised(prior, posterior.problem)
    for nodes in subsets.leaves(design, response, functions * prior.slab_sd, _wanted(posterior)):
        weights = chances[nodes.numbers]
        yield conjugate.Fits(weights, nodes.misfits, nodes.fits[..., -1], nodes.variances)
