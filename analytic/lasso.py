"""Linear regression with a Laplace prior on each coefficient: the Bayesian lasso.

y ~ Normal(intercept + X w, σ) and wⱼ ~ Laplace(0, scaleⱼ). If σ is unknown, σ² is inverse gamma and
the scales are in units of σ (Park and Casella 2008).

With known noise and orthogonal columns each coefficient's posterior is two truncated normals. Any
other case is integrated by quasi-Monte Carlo, with a stated error: see ``sequential``.
"""

from typing import NamedTuple

import numpy as np

from twinbayes.analytic._regression import heavy_tails, independent_priors, lasso_mode
from twinbayes.analytic._regression.independent_priors import RegressionPosterior
from twinbayes.analytic._regression.sequential import Step
from twinbayes.analytic._regression.tilted_laplace import TiltedLaplace
from twinbayes.analytic._regression.unknown_scale import Scale
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Estimate, Point, Prior, Reference


class LaplacePriors(NamedTuple):
    """The priors exp(−|wⱼ| / scaleⱼ) / (2 scaleⱼ), as ``sequential.Priors``."""

    scale: Array

    def bulk(self) -> tuple[Array, Array]:
        return np.zeros(self.scale.size), np.sqrt(2) * self.scale

    def log_density(self, v: Array) -> Array:
        return -np.abs(v) / self.scale - np.log(2 * self.scale)

    def tilted_moments(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        return TiltedLaplace(precision, shift, self.scale).moments()

    def step(self, column: int, precision: float, shift: float, spread: float) -> Step:
        return lambda shifts: TiltedLaplace(np.asarray(precision), shifts, self.scale[column])


def closed_form(scale: Array, problem: LinearProblem) -> TiltedLaplace | None:
    """The coefficients' posterior, if the noise is known and the columns are orthogonal."""
    _, design, response, noise = problem.kernel
    gram = design.T @ design
    lengths = np.sqrt(np.diag(gram))
    if noise is not None or np.any(np.abs(np.triu(gram, 1)) > 1e-14 * np.outer(lengths, lengths)):
        return None
    return TiltedLaplace(np.diag(gram), design.T @ response, scale)


def log_evidence(posterior: RegressionPosterior, exact: TiltedLaplace | None = None) -> Estimate:
    """With a closed form at hand, the log joint minus the log posterior at any one point."""
    if exact is None:
        return independent_priors.log_evidence(posterior)
    w = exact.mean()
    log_joint = posterior.target.log_density(w, np.ones(()))
    return posterior.problem.evidence(float(log_joint - exact.logpdf(w).sum()))


def mode(scale: Array, problem: LinearProblem) -> Point | None:
    """The joint MAP estimate, with exact zeros. None if there is no single one."""
    (_, design, response, noise), rate, t = problem.kernel, 1 / scale, 1.0
    if noise is not None:
        t = lasso_mode.best_inverse_sd(design, response, rate, problem.mode_power, noise[1])
    v = lasso_mode.minimise(design, t * response, rate)
    unique = lasso_mode.is_unique(design, t * response, rate, v)
    return problem.point(v / t, 1 / t) if unique else None


def reference(scale: Array | Prior, problem: LinearProblem, *, seed: int = 0) -> Reference:
    """All of the above in one record. Another ``seed`` gives an independent estimate.

    A ``scale`` with a prior has no MAP: the density grows without bound as it and w shrink.
    """
    if isinstance(scale, Prior):
        standard, unknown = (
            LaplacePriors(np.ones(problem.data.columns)),
            Scale("prior_scale", scale),
        )
        posterior = RegressionPosterior(standard, problem, seed=seed, scale=unknown)
        found = independent_priors.reference(posterior, log_evidence(posterior))
        return heavy_tails.in_linear_regression(found, problem, None, unknown.name)
    posterior, exact = (
        RegressionPosterior(LaplacePriors(scale), problem, seed=seed),
        closed_form(scale, problem),
    )
    evidence = log_evidence(posterior, exact)
    return independent_priors.reference(posterior, evidence, w=exact, mode=mode(scale, problem))
