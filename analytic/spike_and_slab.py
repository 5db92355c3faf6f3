"""Linear regression in which each coefficient is either exactly 0 or normal, by enumeration.

Given the subset of columns that are in, the model is a ridge regression. So the posterior is a
mixture of 2^p Gaussians, weighted by each subset's prior probability and evidence.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes.analytic._distributions.normal_mixture import (
    POOLING_ERROR,
    NormalMixture,
    Parts,
    pooled,
)
from twinbayes.analytic._regression import subsets
from twinbayes.analytic.linear import Problem
from twinbayes.numerics import curves
from twinbayes.values import Array, Point, Reference
from twinbayes.values.shrinkage import SpikeAndSlab

MOST_COLUMNS = 20
_NEGLIGIBLE = 1e-12  # the total probability of the subsets that the marginals leave out
_MOST_PARTS = 1024  # in one marginal, before nearly equal ones are pooled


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
        axes = range(self.probabilities.ndim)
        return np.array([min(1.0, self.probabilities.take(1, axis).sum()) for axis in axes])

    def likeliest(self, count: int = 5) -> tuple[Array, Array]:
        """The most probable subsets, as rows of booleans, and their probabilities."""
        numbers = np.argsort(-self.probabilities, axis=None, kind="stable")[:count]
        return subsets.members(numbers, self.probabilities.ndim), self.probabilities.flat[numbers]


def update(prior: SpikeAndSlab, problem: Problem) -> Posterior:
    """The posterior. The prior has one number a column in each field, and the noise is known."""
    log_joint = subsets.log_likelihoods(*_standardised(prior, problem))
    log_joint = log_joint.reshape((2,) * problem.data.columns)
    with np.errstate(divide="ignore"):
        for log_chance in np.ix_(*np.log([1 - prior.inclusion, prior.inclusion]).T):
            log_joint += log_chance
    return Posterior(prior, problem, special.softmax(log_joint), special.logsumexp(log_joint))


def marginals(posterior: Posterior) -> dict[str, Any]:
    """Mixtures of normals. Each coefficient's has a point mass at 0."""
    problem, p = posterior.problem, posterior.probabilities.ndim
    found: dict[str, Any] = {"w": curves.Stack(_mixtures(posterior, np.eye(p), 0, 0))}
    if problem.has_intercept:
        offset, slope, sd = problem.given_w
        (found["intercept"],) = _mixtures(posterior, -slope[None], offset, sd)
    return found


def log_density(posterior: Posterior, point: Point) -> Array:
    """A density along the coefficients that are not 0, and a probability along those that are."""
    prior, problem, w = posterior.prior, posterior.problem, np.asarray(point["w"], dtype=float)
    with np.errstate(divide="ignore"):
        in_slab = np.log(prior.inclusion) + stats.norm.logpdf(w, 0, prior.slab_sd)
        log_prior = np.where(w == 0, np.log1p(-prior.inclusion), in_slab).sum(-1)
    misfit = np.square(w @ problem.kernel.design.T - problem.kernel.response).sum(-1)
    of_intercept = problem.log_intercept(point, problem.noise_sd)
    return log_prior - misfit / 2 - posterior.log_integral + of_intercept


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: a subset, and then its ridge posterior."""
    problem, chances = posterior.problem, posterior.probabilities
    design, response = _standardised(posterior.prior, problem)
    p, blocks = chances.ndim, []
    for numbers in np.array_split(
        rng.choice(chances.size, size, p=chances.ravel()), 1 + size // 2048
    ):
        taken = subsets.members(numbers, p)
        table = np.tile(np.eye(2 * p, p + 1, -p), (numbers.size, 1, 1))
        table[:, :p, :p], table[:, :p, p] = design * taken[:, None], response
        factor = np.linalg.qr(table, mode="r")[:, :p]
        pull = factor[..., p:] + rng.standard_normal((numbers.size, p, 1))
        blocks.append(np.where(taken, np.linalg.solve(factor[..., :p], pull)[..., 0], 0))
    w = np.concatenate(blocks) * posterior.prior.slab_sd
    return problem.point(w, problem.noise_sd, rng.standard_normal(size))


def predictive(posterior: Posterior, X: Any, *, noise: bool = True) -> curves.Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    offset, slope, sd = posterior.problem.given_w
    functions = posterior.problem.new_rows(X) - slope
    return curves.Stack(_mixtures(posterior, functions, offset, np.hypot(sd, noise)))


def reference(prior: SpikeAndSlab, problem: Problem) -> Reference:
    """All of the above in one record. Point masses and densities have no common mode, so no MAP."""
    posterior = update(prior, problem)
    found = marginals(posterior)
    return Reference(
        marginals=found,
        log_evidence=problem.evidence(posterior.log_integral, method="enumeration"),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        cdf_error=max(marginal.cdf_error for marginal in found.values()),
        mle=problem.mle(),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _standardised(prior: SpikeAndSlab, problem: Problem) -> tuple[Array, Array]:
    return problem.kernel.design * prior.slab_sd, problem.kernel.response


def _mixtures(
    posterior: Posterior, functions: Array, offset: float, spread: float
) -> list[NormalMixture]:
    """Of offset + f · w + a normal of ``spread`` noise sds, for each row f."""
    chances, prior, problem = posterior.probabilities.ravel(), posterior.prior, posterior.problem
    wanted = chances > _NEGLIGIBLE / chances.size
    pool = wanted.sum() > _MOST_PARTS
    extra = (spread * (problem.noise_sd or 0)) ** 2

    def columns(nodes: subsets.Nodes) -> Iterator[Parts]:
        for means, variances in zip(nodes.fits[..., -1].T, nodes.variances.T, strict=True):
            parts = Parts(chances[nodes.numbers], offset + means, extra + variances)
            yield pooled(parts) if pool else parts

    leaves = subsets.leaves(*_standardised(prior, problem), functions * prior.slab_sd, wanted)
    pieces = zip(*(list(columns(nodes)) for nodes in leaves), strict=True)
    joined = (Parts(*np.hstack(piece)) for piece in pieces)
    return [NormalMixture(pooled(x), POOLING_ERROR) if pool else NormalMixture(x) for x in joined]
