"""Groups whose true effects share a normal distribution, seen through known or unknown noise.

yⱼ ~ N(θⱼ, σ² sdⱼ²) and θⱼ ~ N(μ, τ²), with a normal or flat prior on μ and any prior on τ. With
σ = 1 that is the eight schools (Rubin 1981), or a random-effects meta-analysis. For raw rows of
unknown noise σ, yⱼ is the mean of a group's nⱼ rows and sdⱼ = 1/√nⱼ.

Given τ and σ everything is normal (Gelman and others 2013, section 5.4). That leaves an integral
over whichever of the two are unknown.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes._numerics import line
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._distributions.compound import Compound, TComponents, logarithm
from twinbayes.analytic._distributions.plane import CondensedRule, Plane
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.values import (
    Array,
    Estimate,
    Fingerprint,
    InputError,
    Point,
    Prior,
    Reference,
    validate,
)
from twinbayes.values.shrinkage import JEFFREYS

type MeanPrior = Literal["flat"] | tuple[float, float]
type NoisePrior = Prior | tuple[float, float] | None
"""The prior of σ, or the (shape, scale) of its square's inverse gamma. None makes it 1."""

_NUMBERS_AT_A_TIME = 2**17
_PROBED_GROUPS = 6


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Sufficient statistics. Raw rows add their sum of squares ``within`` the groups."""

    y: Array
    sd: Array
    fingerprint: Fingerprint
    within: float = 0.0
    within_df: int = 0
    log_jacobian: float = 0.0  # from the rows to the means and the contrasts within groups

    @cached_property
    def alike(self) -> tuple[Array, Array, Array, Array]:
        """For the groups of each distinct sd: that sd, their number, mean and sum of squares."""
        sd, kind, count = np.unique(self.sd, return_inverse=True, return_counts=True)
        mean = self.y[0] + np.bincount(kind, self.y - self.y[0]) / count
        return sd, count, mean, np.bincount(kind, (self.y - mean[kind]) ** 2)

    def log_within(self, sigma: Array) -> Array:
        """The log density of the rows, given their groups' means."""
        log_volume = self.within_df * (np.log(2 * np.pi) / 2 + np.log(sigma))
        return self.log_jacobian - log_volume - self.within / (2 * sigma**2)


def of_estimates(y: Array, sd: Array) -> GroupMeans:
    """One estimate for each group, with its known standard error."""
    return GroupMeans(y, sd, Fingerprint.of(y))


def of_rows(y: Array, group: Array) -> GroupMeans:
    """Raw rows, each with the index of its group."""
    sizes, offsets = np.bincount(group), y - y[0]  # small numbers, if the data lie far from 0
    means = np.bincount(group, offsets) / sizes
    return GroupMeans(
        y[0] + means,
        sizes**-0.5,
        Fingerprint.of(y),
        within=float(np.square(offsets - means[group]).sum()),
        within_df=y.size - sizes.size,
        log_jacobian=float(-np.log(sizes).sum() / 2),
    )


class Scales(NamedTuple):
    """Values of τ and σ with their posterior weights, and the error of an average over them."""

    tau: Array
    sigma: Array
    weights: Array
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class NormalGroupsPosterior:
    """``scale_prior`` is the prior of τ, or its value. At 0 every θⱼ is μ, and is left out."""

    groups: GroupMeans = field(repr=False)
    mean_prior: MeanPrior
    scale_prior: Prior | float
    noise_prior: NoisePrior = None

    def given(self, tau: Array, sigma: Array) -> Array:
        """log p(y | τ, σ), and the posterior mean and variance of μ, along a new first axis.

        With θ integrated out, yⱼ ~ N(μ, σ² sdⱼ² + τ²), so μ is a precision-weighted mean.
        """
        (sd, count, y, squares), prior = self.groups.alike, self.mean_prior
        prior_mean, prior_precision = (0.0, 0.0) if prior == "flat" else (prior[0], prior[1] ** -2)
        of_prior = np.log(prior_precision or 2 * np.pi) - count.sum() * np.log(2 * np.pi)

        def of_block(block: Array) -> Array:
            precisions = 1 / (block[:, :1] ** 2 + (block[:, 1:] * sd) ** 2)
            total = precisions @ count + prior_precision
            pull = precisions @ (count * (y - y[0])) + prior_precision * (prior_mean - y[0])
            mean = y[0] + pull / total
            misfit = (precisions * (y - mean[:, None]) ** 2) @ count + precisions @ squares
            misfit += prior_precision * (mean - prior_mean) ** 2
            log_volume = np.log(precisions) @ count - np.log(total)
            of_means = (of_prior + log_volume - misfit) / 2
            return np.array([of_means + self.groups.log_within(block[:, 1]), mean, 1 / total])

        pairs = np.stack(np.broadcast_arrays(tau, sigma), axis=-1)
        blocks = np.array_split(
            pairs.reshape(-1, 2), 1 + pairs.size * sd.size // _NUMBERS_AT_A_TIME
        )
        return np.hstack([of_block(block) for block in blocks]).reshape(3, *pairs.shape[:-1])

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """Of the scales that are unknown."""
        noise = self.noise_prior
        of_noise = _root_of_inverse_gamma(*noise) if isinstance(noise, tuple) else noise
        both = {"tau": self.scale_prior, "noise_sd": of_noise}
        return {name: prior for name, prior in both.items() if isinstance(prior, Prior)}

    def completed(self, unknown: Point) -> list[Array]:
        """τ and σ, from the values of those that are unknown."""
        values: Any = unknown.get("tau", self.scale_prior), unknown.get("noise_sd", 1.0)
        return [np.asarray(x, dtype=float) for x in np.broadcast_arrays(*values)]

    @cached_property
    def plane(self) -> Plane | None:
        """The joint posterior of τ and σ, if both are unknown."""
        if len(self.priors) < 2:
            return None
        priors = self.priors["tau"], self.priors["noise_sd"]
        return Plane(priors, lambda *coordinates: self.given(*self.at(*coordinates))[0])

    def at(self, first: Array, second: Array) -> tuple[Array, Array]:
        """τ and σ at the plane's coordinates."""
        assert self.plane
        return self.plane.axes[0].place(first).x, self.plane.axes[1].place(second).x

    @cached_property
    def unknown(self) -> dict[str, line.Posterior]:
        """The marginals of the scales that are unknown."""
        if self.plane:
            return {name: self.plane.marginal(k) for k, name in enumerate(self.priors)}

        def log_likelihood(name: str, x: Array) -> Array:
            return self.given(*self.completed({name: x}))[0]

        def marginal(name: str, prior: Prior) -> line.Posterior:
            known = hyperparameter.remembered(partial(log_likelihood, name))
            if self.noise_prior == JEFFREYS:  # it has no integral of its own to start from
                return line.normalise(lambda x: prior.log_density(x) + known(x), (0, np.inf))
            return hyperparameter.update(prior, known)

        return {name: marginal(name, prior) for name, prior in self.priors.items()}

    @cached_property
    def finite_variance(self) -> dict[str, bool]:
        """Of μ, of θ and of a new group's effect. Finitely many nodes cannot show it."""
        tau, sigma = (
            name not in self.unknown or bool(np.isfinite(self.unknown[name].std()))
            for name in ("tau", "noise_sd")
        )
        mu = self.mean_prior != "flat" or (tau and sigma)
        return {"mu": mu, "theta": sigma or (mu and tau), "new": mu and tau, "noise": sigma}

    @cached_property
    def rule(self) -> Scales:
        """The nodes that every other marginal is an average over."""
        if self.plane:
            rule = self.plane.rule(_probes(self, self.plane))
            return Scales(*self.at(rule.first, rule.second), rule.weights, rule.error)
        for name, marginal in self.unknown.items():
            nodes, weights = hyperparameter.rule(marginal)
            tau, sigma = self.completed({name: nodes})
            return Scales(tau, sigma, weights)
        return Scales(np.array([self.scale_prior]), np.ones(1), np.ones(1))

    @property
    def pooling(self) -> Array:
        """How far each group is drawn toward μ: the posterior mean of its ``_given_mu`` weight."""
        tau, sigma, weights, _ = self.rule
        return weights @ _given_mu(sigma[:, None] * self.groups.sd, tau[:, None])[0]

    @cached_property
    def integral(self) -> Estimate:
        """Over the unknown scales, with its error."""
        if self.plane:
            return self.plane.log_evidence()
        for marginal in self.unknown.values():
            return marginal.log_evidence()
        return Estimate(float(self.given(*self.completed({}))[0]))

    @property
    def cdf_error(self) -> float:
        return TABULATION_ERROR + self.integral.se + self.rule.error


def log_evidence(posterior: NormalGroupsPosterior) -> Estimate:
    """Of the estimates, or of the rows."""
    improper = ("mu",) * (posterior.mean_prior == "flat")
    improper += ("log_noise_variance",) * (posterior.noise_prior == JEFFREYS)
    return replace(posterior.integral, improper=improper, data=posterior.groups.fingerprint)


def marginals(posterior: NormalGroupsPosterior) -> dict[str, Any]:
    """μ and each θⱼ are mixtures of normals, one for each node."""
    every = np.arange(posterior.groups.y.size)
    mixtures = _mixtures(posterior, posterior.rule, every, posterior.cdf_error)
    found: dict[str, Any] = {"mu": mixtures["mu"], **posterior.unknown}
    if posterior.noise_prior == JEFFREYS:
        found["log_noise_variance"] = logarithm(found["noise_sd"], power=2)
    return found | ({"theta": mixtures["theta"]} if posterior.scale_prior else {})


def log_density(posterior: NormalGroupsPosterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    groups, mean_prior = posterior.groups, posterior.mean_prior
    mu = np.asarray(point["mu"], dtype=float)
    value: Any = -log_evidence + (0 if mean_prior == "flat" else stats.norm.logpdf(mu, *mean_prior))
    if posterior.noise_prior == JEFFREYS:
        point = {**point, "noise_sd": np.exp(np.divide(point["log_noise_variance"], 2))}
        value = value + np.log(point["noise_sd"] / 2)  # the Jacobian from σ to log σ²
    tau, sigma = posterior.completed({name: point[name] for name in posterior.priors})
    theta = point["theta"] if posterior.scale_prior else mu[..., None]
    with np.errstate(all="ignore"):
        terms = stats.norm.logpdf(groups.y, theta, sigma[..., None] * groups.sd)
        if posterior.scale_prior:
            terms = terms + stats.norm.logpdf(theta, mu[..., None], tau[..., None])
        value = value + terms.sum(-1) + groups.log_within(sigma)
        for name, prior in posterior.priors.items():
            x, (lower, upper) = np.asarray(point[name]), prior.support or (0, np.inf)
            value = np.where((lower < x) & (x < upper), value + prior.log_density(x), -np.inf)
    return np.asarray(value)


def sample(posterior: NormalGroupsPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: the unknown scales, then μ, and then θ."""
    if posterior.plane:
        drawn = posterior.at(*posterior.plane.draw(size, rng))
        point = dict(zip(posterior.priors, drawn, strict=True))
    else:
        point = {name: x.ppf(rng.random(size)) for name, x in posterior.unknown.items()}
    tau, sigma = (np.broadcast_to(x, size) for x in posterior.completed(point))
    _, mean, variance = posterior.given(tau, sigma)
    point["mu"], y = rng.normal(mean, np.sqrt(variance)), posterior.groups.y
    if posterior.scale_prior:
        pooling, variance = _given_mu(sigma[:, None] * posterior.groups.sd, tau[:, None])
        point["theta"] = rng.normal(y + pooling * (point["mu"][:, None] - y), np.sqrt(variance))
    if posterior.noise_prior == JEFFREYS:
        point["log_noise_variance"] = 2 * np.log(sigma)
    return point


def predictive(
    posterior: NormalGroupsPosterior, sd: float = 0.0, rows: int | None = None
) -> Compound:
    """The distribution of a new group's true effect.

    With ``sd`` it is that of an estimate with this standard error, and with ``rows`` that of the
    mean of so many raw rows.
    """
    tau, sigma, weights, _ = posterior.rule
    _, mean, variance = posterior.given(tau, sigma)
    variance += tau**2 + validate.finite("sd", sd, 0) ** 2
    finite = posterior.finite_variance["new"]
    if rows is not None:
        if posterior.noise_prior is None:
            raise InputError("rows is given, but the groups had known sds and no rows; give sd.")
        variance += sigma**2 / validate.whole("rows", rows, 1)
        finite &= posterior.finite_variance["noise"]
    parts = TComponents(mean[:, None], np.sqrt(variance)[:, None])
    return Compound(weights, parts, cdf_error=posterior.cdf_error, finite_variance=finite)


def reference(
    groups: GroupMeans,
    mean_prior: MeanPrior,
    scale_prior: Prior | float,
    noise_prior: NoisePrior = None,
) -> Reference:
    """All of the above in one record. There is no MAP: the joint density has a pole at τ = 0."""
    posterior = NormalGroupsPosterior(groups, mean_prior, scale_prior, noise_prior)
    evidence = log_evidence(posterior)
    return Reference(
        marginals=marginals(posterior),
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=posterior.cdf_error,
        predictive=partial(predictive, posterior),
        posterior=posterior,
        derived=("noise_sd",) * (noise_prior == JEFFREYS),
    )


def _given_mu(sd: Array, tau: Array) -> tuple[Array, Array]:
    """The weight of μ in the conditional mean of θⱼ, and its conditional variance."""
    pooling = sd**2 / (sd**2 + tau**2)
    return pooling, pooling * tau**2


def _mixtures(
    posterior: NormalGroupsPosterior, rule: Scales, chosen: Array, error: float = 0.0
) -> dict[str, Compound]:
    """The marginals of μ, of the ``chosen`` groups' effects, and of a new group's."""
    y, sd, tau = posterior.groups.y[chosen], posterior.groups.sd[chosen], rule.tau[:, None]
    _, mu, mu_variance = posterior.given(tau, rule.sigma[:, None])
    pooling, variance = _given_mu(rule.sigma[:, None] * sd, tau)
    theta = TComponents(y + pooling * (mu - y), np.sqrt(variance + pooling**2 * mu_variance))
    parts = {
        "mu": (TComponents(mu, np.sqrt(mu_variance)), np.zeros((), int)),
        "theta": (theta, np.arange(y.size)),
        "new": (TComponents(mu, np.sqrt(mu_variance + tau**2)), np.zeros((), int)),
    }
    return {
        name: Compound(rule.weights, *part, error, posterior.finite_variance[name])
        for name, part in parts.items()
    }


def _probes(posterior: NormalGroupsPosterior, plane: Plane) -> Callable[[CondensedRule], Array]:
    """What a rule must get right: CDFs, and more loosely the log sds that exist.

    The groups with the fewest rows, and the outlying ones, lean most on τ and σ.
    """
    y, by_size = posterior.groups.y, np.argsort(-posterior.groups.sd)
    ranks = np.geomspace(1, y.size, _PROBED_GROUPS).astype(int) - 1
    chosen = np.union1d(by_size[ranks], [y.argmin(), y.argmax()])

    def mixtures(rule: CondensedRule) -> list[Compound]:
        scales = Scales(*posterior.at(rule.first, rule.second), rule.weights)
        return [*_mixtures(posterior, scales, chosen).values()]

    points = [mixture.rough_quantiles() for mixture in mixtures(plane.condensed(8, 8))]

    def probes(rule: CondensedRule) -> Array:
        found = []
        for mixture, rows in zip(mixtures(rule), points, strict=True):
            found += [rule.weights @ mixture.components.cdf_and_pdf(x)[0] for x in rows]
            found += [np.log(mixture.std()).ravel() / 100] if mixture.finite_variance else []
        return np.concatenate(found)

    return probes


def _root_of_inverse_gamma(shape: float, scale: float) -> Prior:
    """The density of σ. Under Jeffreys' prior that of log σ² is 1."""
    constant = np.log(2) + (shape * np.log(scale) - special.gammaln(shape) if shape else 0)
    return Prior(
        lambda sd: constant - (2 * shape + 1) * np.log(sd) - scale / sd**2,
        build=lambda *_: None,
        support=(0, np.inf),
        knots=(np.sqrt(scale / shape),) if shape else (),
    )
