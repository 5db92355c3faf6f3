"""Ridge regression whose prior sd τ has a prior of its own, or whose noise has Jeffreys' prior.

Given τ the model is conjugate. One singular value decomposition of the design gives its evidence at
any τ in a pass over the columns (MacKay 1992), which leaves a single integral.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from twinbayes._numerics import line
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._regression import conjugate, heavy_tails
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Estimate, Point, Prior, Reference
from twinbayes.values.shrinkage import Ridge


@dataclass(frozen=True, eq=False)
class RidgeScalePosterior:
    """w = mean + ``units`` · v, where v is N(0, τ²). Known sds are the units, and τ is then 1."""

    prior: Ridge
    problem: LinearProblem = field(repr=False)

    @cached_property
    def prior_sd(self) -> line.Posterior | None:
        """The marginal of τ; None if it is known."""
        if not isinstance(self.prior.sd, Prior):
            return None
        return hyperparameter.update(self.prior.sd, self.log_likelihood)

    @property
    def rule(self) -> tuple[Array, Array]:
        """Values of τ, and their posterior weights."""
        return hyperparameter.rule(self.prior_sd) if self.prior_sd else (np.ones(1), np.ones(1))

    @property
    def units(self) -> Array:
        return np.ones(self.prior.mean.size) if isinstance(self.prior.sd, Prior) else self.prior.sd

    @cached_property
    def spectrum(self) -> tuple[Array, Array, Array]:
        """The singular values, the response along them, and the rows that turn v's axes into w."""
        _, design, response, _ = self.problem.kernel
        left, values, right = np.linalg.svd(design * self.units)
        values[values < values.max(initial=0) * values.size * np.finfo(float).eps] = 0
        return values, left.T @ (response - design @ self.prior.mean), right * self.units

    def given(self, tau: Array) -> tuple[Array, Array, Array]:
        """For each τ: the misfit, and the posterior mean and variance along each singular axis."""
        values, response, _ = self.spectrum
        prior_share = 1 / (1 + (tau[:, None] * values) ** 2)
        variances = tau[:, None] ** 2 * prior_share
        return prior_share @ response**2, variances * values * response, variances

    def log_likelihood(self, tau: Array) -> Array:
        """Without the kernel's constant."""
        occam = np.log1p((tau[:, None] * self.spectrum[0]) ** 2).sum(1) / 2
        return conjugate.log_integral_over_noise(self.problem, self.given(tau)[0]) - occam


def log_evidence(posterior: RidgeScalePosterior) -> Estimate:
    """The integral over τ, with its error."""
    if posterior.prior_sd is None:
        return posterior.problem.evidence(float(posterior.log_likelihood(np.ones(1))[0]))
    z = posterior.prior_sd.log_evidence()
    details = {"method": z.method, "reliable": z.reliable, "warnings": z.warnings}
    return posterior.problem.evidence(z.value, z.se, **details)


def marginals(posterior: RidgeScalePosterior) -> dict[str, Any]:
    """Mixtures of normals, or of Student-ts if the noise is unknown."""
    found = conjugate.marginals(posterior.problem, partial(_fits, posterior), pool=False)
    return found | ({"prior_sd": posterior.prior_sd} if posterior.prior_sd else {})


def log_density(posterior: RidgeScalePosterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    (w, unit), (mean, sd) = posterior.problem.coefficients(point), vars(posterior.prior).values()
    of_tau: Any = 0.0
    with np.errstate(all="ignore"):
        if isinstance(sd, Prior):
            tau, (lower, upper) = np.asarray(point["prior_sd"]), sd.support or (0, np.inf)
            of_tau = np.where((lower < tau) & (tau < upper), sd.log_density(tau), -np.inf)
            sd = tau[..., None]
        log_prior = stats.norm.logpdf(w, mean, sd * unit[..., None]).sum(-1) + of_tau
    return posterior.problem.log_joint(point, log_prior) - log_evidence


def sample(posterior: RidgeScalePosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: τ by its quantile function, and then the conjugate posterior."""
    marginal, axes = posterior.prior_sd, posterior.spectrum[2]
    tau = marginal.ppf(rng.random(size)) if marginal else np.ones(size)
    misfit, means, variances = posterior.given(tau)
    deviation = np.sqrt(variances) * rng.standard_normal(variances.shape) @ axes
    mean = posterior.prior.mean + means @ axes
    point = conjugate.point(posterior.problem, mean, deviation, misfit, rng)
    return {**point, **({"prior_sd": tau} if marginal else {})}


def mode(posterior: RidgeScalePosterior) -> Point | None:
    """None if τ is free, since the joint density then grows without bound as τ and w shrink."""
    if posterior.prior_sd:
        return None
    misfit, means, _ = posterior.given(np.ones(1))
    w = posterior.prior.mean + means[0] @ posterior.spectrum[2]
    return conjugate.mode(posterior.problem, w, float(misfit[0]))


def reference(prior: Ridge, problem: LinearProblem) -> Reference:
    """All of the above in one record."""
    posterior = RidgeScalePosterior(prior, problem)
    evidence = log_evidence(posterior)
    found = Reference(
        marginals=marginals(posterior),
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=conjugate.cdf_error(pool=False) + evidence.se,
        mle=problem.mle(),
        map=mode(posterior),
        predictive=partial(conjugate.predictive, problem, partial(_fits, posterior), False),
        posterior=posterior,
        derived=problem.derived,
    )
    scale = "prior_sd" if posterior.prior_sd else None
    return heavy_tails.in_linear_regression(found, problem, None, scale)


def _fits(posterior: RidgeScalePosterior, functions: Array) -> list[conjugate.Fits]:
    tau, weights = posterior.rule
    misfit, means, variances = posterior.given(tau)
    along = posterior.spectrum[2] @ functions.T
    centre = functions @ posterior.prior.mean
    return [conjugate.Fits(weights, misfit, centre + means @ along, variances @ along**2)]
