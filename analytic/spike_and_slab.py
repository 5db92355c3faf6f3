"""Linear regression in which each coefficient is either exactly 0 or normal, by enumeration.

Given the subset of columns that are in, the model is a ridge regression. So the posterior is a
mixture of conjugate ones, weighted by each subset's prior probability and evidence. If the
noise is unknown, the slab's sd is in units of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes.analytic._regression import conjugate, subsets
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Point, Reference
from twinbayes.values.marginals import Stack
from twinbayes.values.shrinkage import SpikeAndSlab

_NEGLIGIBLE = 1e-12  # the total probability of the subsets that the marginals leave out


@dataclass(frozen=True, eq=False)
class SpikeAndSlabPosterior:
    """Over the subsets of the terms. The prior has one number a column in each field."""

    prior: SpikeAndSlab
    problem: LinearProblem = field(repr=False)

    @cached_property
    def tree(self) -> subsets.Tree:
        """Of the coefficients over their slabs' sds."""
        terms, kernel = subsets.Terms(self.prior.inclusion, self.prior.terms), self.problem.kernel
        return subsets.Tree(kernel.design * self.prior.slab_sd, kernel.response, terms)

    @cached_property
    def probabilities(self) -> Array:
        """Of each subset, by its number."""
        return special.softmax(self._log_joint)

    @cached_property
    def log_integral(self) -> float:
        return float(special.logsumexp(self._log_joint))

    @cached_property
    def inclusion(self) -> Array:
        """The probability that each coefficient is not 0."""
        return self.tree.terms.inclusion(self.probabilities)

    def likeliest(self, count: int = 5) -> tuple[Array, Array]:
        """The most probable subsets, as rows of booleans, and their probabilities."""
        return self.tree.terms.likeliest(self.probabilities, count)

    @cached_property
    def _log_joint(self) -> Array:
        log_determinants, misfits = self.tree.determinants_and_misfits()
        log_fits = conjugate.log_integral_over_noise(self.problem, misfits) - log_determinants / 2
        return log_fits + self.tree.terms.log_priors


def marginals(posterior: SpikeAndSlabPosterior) -> dict[str, Any]:
    """Mixtures of normals, or of Student-ts. Each coefficient's has a point mass at 0."""
    return conjugate.marginals(posterior.problem, partial(_fits, posterior), _pooled(posterior))


def log_density(posterior: SpikeAndSlabPosterior, point: Point) -> Array:
    """A density along the coefficients that are not 0, and a probability along those that are."""
    prior, problem = posterior.prior, posterior.problem
    w, unit = problem.coefficients(point)
    slabs = stats.norm.logpdf(w, 0, prior.slab_sd * unit[..., None])
    log_prior = posterior.tree.terms.log_prior_of(w != 0) + np.where(w == 0, 0, slabs).sum(-1)
    log_evidence = problem.kernel.log_constant + posterior.log_integral
    return problem.log_joint(point, log_prior) - log_evidence


def sample(posterior: SpikeAndSlabPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: a subset, and then its ridge posterior."""
    prior, chances = posterior.prior, posterior.probabilities
    design, response, terms, *_ = posterior.tree
    taken = terms.members(rng.choice(chances.size, size, p=chances))
    mean, deviation = subsets.draw(design, response, taken, rng.standard_normal(taken.shape))
    misfit = np.square(mean @ design.T - response).sum(1) + np.square(mean).sum(1)
    return conjugate.point(
        posterior.problem, mean * prior.slab_sd, deviation * prior.slab_sd, misfit, rng
    )


def predictive(posterior: SpikeAndSlabPosterior, X: Any, *, noise: bool = True) -> Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    fitter = partial(_fits, posterior)
    return conjugate.predictive(posterior.problem, fitter, _pooled(posterior), X, noise=noise)


def reference(prior: SpikeAndSlab, problem: LinearProblem) -> Reference:
    """All of the above in one record. Point masses and densities have no common mode, so no MAP."""
    posterior = SpikeAndSlabPosterior(prior, problem)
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


def _wanted(posterior: SpikeAndSlabPosterior) -> Array:
    return posterior.probabilities > _NEGLIGIBLE / posterior.probabilities.size


def _pooled(posterior: SpikeAndSlabPosterior) -> bool:
    return bool(_wanted(posterior).sum() > conjugate.MOST_PARTS)


def _fits(posterior: SpikeAndSlabPosterior, functions: Array) -> Iterator[conjugate.Fits]:
    prior, chances = posterior.prior, posterior.probabilities
    for nodes in posterior.tree.leaves(functions * prior.slab_sd, _wanted(posterior)):
        weights = chances[nodes.numbers]
        yield conjugate.Fits(weights, nodes.misfits, nodes.fits[..., -1], nodes.variances)
