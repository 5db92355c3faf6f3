"""Groups whose estimates have known sds, and whose true effects share a normal distribution.

yⱼ ~ N(θⱼ, sdⱼ²) and θⱼ ~ N(μ, τ²), with a normal or flat prior on μ and any prior on τ: the eight
schools (Rubin 1981), or a random-effects meta-analysis. Given τ everything is normal (Gelman and
others 2013, section 5.4), which leaves one integral over τ. Each node costs one pass of the groups.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import stats

from twinbayes.analytic import univariate
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._distributions.compound import Compound, StudentT
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference, validate

_NUMBERS_AT_A_TIME = 2**17


class Groups(NamedTuple):
    """The data, and the prior of μ: ``"flat"``, or its (mean, sd)."""

    y: Array
    sd: Array
    mean_prior: Literal["flat"] | tuple[float, float]


class GivenTau(NamedTuple):
    """For each of some values of τ: log p(y | τ), and the posterior mean and variance of μ."""

    log_likelihood: Array
    mean: Array
    variance: Array


def given_tau(groups: Groups, tau: Array) -> GivenTau:
    """With θ integrated out, yⱼ ~ N(μ, sdⱼ² + τ²): μ is a precision-weighted mean."""
    y, sd, prior = groups
    prior_mean, prior_precision = (0.0, 0.0) if prior == "flat" else (prior[0], prior[1] ** -2)
    of_prior = np.log(prior_precision or 2 * np.pi) - y.size * np.log(2 * np.pi)

    def of_block(block: Array) -> Array:
        precisions = 1 / (sd**2 + block[:, None] ** 2)
        total = precisions.sum(1) + prior_precision
        mean = (precisions @ y + prior_precision * prior_mean) / total
        misfit = (precisions * (y - mean[:, None]) ** 2).sum(1)
        misfit += prior_precision * (mean - prior_mean) ** 2
        log_volume = np.log(precisions).sum(1) - np.log(total)
        return np.array([(of_prior + log_volume - misfit) / 2, mean, 1 / total])

    blocks = np.array_split(tau, 1 + tau.size * y.size // _NUMBERS_AT_A_TIME)
    return GivenTau(*np.hstack([of_block(block) for block in blocks]))


@dataclass(frozen=True, eq=False)
class Posterior:
    """``scale_prior`` is the prior of τ, or its value. At 0 every θⱼ is μ, and is left out."""

    groups: Groups = field(repr=False)
    scale_prior: Prior | float

    @cached_property
    def tau(self) -> univariate.Posterior | None:
        """None if it is known."""
        if not isinstance(self.scale_prior, Prior):
            return None
        return hyperparameter.update(
            self.scale_prior, lambda tau: given_tau(self.groups, tau).log_likelihood
        )

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Values of τ, and their posterior weights."""
        if self.tau is None:
            return np.array([self.scale_prior]), np.ones(1)
        return hyperparameter.rule(self.tau)

    @property
    def pooling(self) -> Array:
        """How far each group is drawn toward μ: the posterior mean of sdⱼ²/(sdⱼ² + τ²)."""
        tau, weights = self.rule
        return weights @ (1 / (1 + (tau[:, None] / self.groups.sd) ** 2))

    @property
    def cdf_error(self) -> float:
        return TABULATION_ERROR + (self.tau.error if self.tau else 0)


def log_evidence(posterior: Posterior) -> Estimate:
    """The integral over τ, with its error."""
    groups = posterior.groups
    found = (
        posterior.tau.log_evidence()
        if posterior.tau
        else Estimate(float(given_tau(groups, posterior.rule[0]).log_likelihood[0]))
    )
    improper = ("mu",) if groups.mean_prior == "flat" else ()
    return replace(found, improper=improper, data=Fingerprint.of(groups.y))


def marginals(posterior: Posterior) -> dict[str, Any]:
    """μ and each θⱼ are mixtures of normals, one for each node."""
    (y, sd, prior), (tau, weights) = posterior.groups, posterior.rule
    mu, mu_variance = (x[:, None] for x in given_tau(posterior.groups, tau)[1:])
    compound = partial(Compound, weights, cdf_error=posterior.cdf_error)
    bounded = prior != "flat" or _tau_has_variance(posterior)
    found: dict[str, Any] = {
        "mu": compound(StudentT(mu, np.sqrt(mu_variance)), finite_variance=bounded)
    }
    if posterior.tau:
        found["tau"] = posterior.tau
    if posterior.scale_prior:
        pooling, variance = _given_mu(sd, tau[:, None])
        theta = StudentT(y + pooling * (mu - y), np.sqrt(variance + pooling**2 * mu_variance))
        found["theta"] = compound(theta, np.arange(y.size))
    return found


def log_density(posterior: Posterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    (y, sd, mean_prior), prior = posterior.groups, posterior.scale_prior
    mu = np.asarray(point["mu"], dtype=float)
    value = -log_evidence + (0 if mean_prior == "flat" else stats.norm.logpdf(mu, *mean_prior))
    if not prior:
        return value + stats.norm.logpdf(y, mu[..., None], sd).sum(-1)
    tau, theta = np.asarray(point["tau"] if posterior.tau else prior), point["theta"]
    terms = stats.norm.logpdf(theta, mu[..., None], tau[..., None])
    value = value + (terms + stats.norm.logpdf(y, theta, sd)).sum(-1)
    if not isinstance(prior, Prior):
        return value
    lower, upper = prior.support or (0, np.inf)
    with np.errstate(all="ignore"):
        return np.where((lower < tau) & (tau < upper), value + prior.log_density(tau), -np.inf)


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: τ by its quantile function, then μ, and then θ."""
    y, sd, _ = posterior.groups
    tau = posterior.tau.ppf(rng.random(size)) if posterior.tau else posterior.rule[0].repeat(size)
    _, mean, variance = given_tau(posterior.groups, tau)
    point = {"mu": rng.normal(mean, np.sqrt(variance))} | ({"tau": tau} if posterior.tau else {})
    if posterior.scale_prior:
        pooling, variance = _given_mu(sd, tau[:, None])
        point["theta"] = rng.normal(y + pooling * (point["mu"][:, None] - y), np.sqrt(variance))
    return point


def predictive(posterior: Posterior, sd: float = 0.0) -> Compound:
    """The distribution of a new group's true effect; or of its estimate, if that has this sd."""
    tau, weights = posterior.rule
    _, mean, variance = given_tau(posterior.groups, tau)
    spread = np.sqrt(variance + tau**2 + validate.finite("sd", sd, 0) ** 2)
    return Compound(
        weights,
        StudentT(mean[:, None], spread[:, None]),
        cdf_error=posterior.cdf_error,
        finite_variance=_tau_has_variance(posterior),
    )


def reference(groups: Groups, scale_prior: Prior | float) -> Reference:
    """All of the above in one record. There is no MAP: the joint density has a pole at τ = 0."""
    posterior = Posterior(groups, scale_prior)
    evidence = log_evidence(posterior)
    return Reference(
        marginals=marginals(posterior),
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=posterior.cdf_error,
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _given_mu(sd: Array, tau: Array) -> tuple[Array, Array]:
    """The weight of μ in the conditional mean of θⱼ, and its conditional variance."""
    pooling = sd**2 / (sd**2 + tau**2)
    return pooling, pooling * tau**2


def _tau_has_variance(posterior: Posterior) -> bool:
    return posterior.tau is None or bool(np.isfinite(posterior.tau.std()))
