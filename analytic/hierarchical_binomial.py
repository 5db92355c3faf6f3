"""Groups of trials whose chances of success share a Beta distribution.

yⱼ ~ Binomial(nⱼ, θⱼ) and θⱼ ~ Beta(φκ, (1 − φ)κ), with any priors on the ``mean`` φ and the
``concentration`` κ: the rat tumours of Gelman and others (2013, section 5.3). Given φ and κ each
group is a coin with a Beta prior, which leaves an integral over those two.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special, stats

from twinbayes.analytic._distributions.compound import Compound, Deferred, Transformed
from twinbayes.analytic._distributions.plane import CondensedRule, Plane
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.analytic._distributions.special import log_gamma_ratio
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference

_NEGLIGIBLE = 1e-10  # a node's weight
_PROBED_GROUPS = 6
_DEGREE = 13  # on a unit of log x, where the nearest singularity is π away: exact to rounding
_DIGITS = 40  # nats; of two numbers this far apart, float64 adds the smaller as 0


class LogitBeta(NamedTuple):
    """The log odds of Beta(a, b) variables, as ``compound.Components``."""

    a: Array
    b: Array

    def bulk(self) -> tuple[Array, Array]:
        mean, variance = self.moments()
        return mean, np.sqrt(variance)

    def moments(self) -> tuple[Array, Array]:
        variance = special.zeta(2, self.a) + special.zeta(2, self.b)
        return special.digamma(self.a) - special.digamma(self.b), variance

    def cdf_and_pdf(self, x: Array) -> tuple[Array, Array]:
        # From the nearer end, where the probability keeps its digits; past e⁻⁷⁰⁰, as a power.
        a, b = np.where(x < 0, self.a, self.b), np.where(x < 0, self.b, self.a)
        depth = np.minimum(np.abs(x), 700)
        tail = special.betainc(a, b, special.expit(-depth)) * np.exp(a * (depth - np.abs(x)))
        log_kernel = self.a * special.log_expit(x) + self.b * special.log_expit(-x)
        return np.where(x < 0, tail, 1 - tail), np.exp(log_kernel - special.betaln(a, b))


@dataclass(frozen=True, eq=False)
class BinomialGroupsPosterior:
    """The data, and the priors of φ, within (0, 1), and of κ, above 0."""

    priors: tuple[Prior, Prior]
    successes: Array = field(repr=False)
    failures: Array = field(repr=False)

    @cached_property
    def plane(self) -> Plane:
        """With θⱼ integrated out, each group's count is beta-binomial."""
        counts = self.successes, self.failures, self.successes + self.failures
        of_successes, of_failures, of_trials = map(_log_coefficients, counts)

        def log_likelihood(first: Array, second: Array) -> Array:
            log_a, log_b, log_sum = self.log_shapes(first, second)
            return of_successes(log_a) + of_failures(log_b) - of_trials(log_sum)

        return Plane(self.priors, log_likelihood)

    def log_shapes(self, first: Array, second: Array) -> tuple[Array, Array, Array]:
        """The logs of φκ, (1 − φ)κ and κ, at the plane's coordinates."""
        of_mean, of_concentration = self.plane.axes
        mean, concentration = of_mean.place(first), of_concentration.place(second)
        with np.errstate(divide="ignore"):
            ends = np.log([of_mean.lower, 1 - of_mean.upper, of_concentration.lower])
        log_sum = np.logaddexp(ends[2], concentration.log_above_lower)
        log_a = np.logaddexp(ends[0], mean.log_above_lower) + log_sum
        return log_a, np.logaddexp(ends[1], mean.log_below_upper) + log_sum, log_sum

    def shapes(self, first: Array, second: Array) -> Array:
        """φκ and (1 − φ)κ. Below e⁻³⁰⁰ a Beta is no different, and its variance would overflow."""
        return np.exp(np.maximum(self.log_shapes(first, second)[:2], -300))


def log_evidence(posterior: BinomialGroupsPosterior) -> Estimate:
    """Of the counts, with the binomial coefficients."""
    trials = posterior.successes + posterior.failures
    data = Fingerprint.of(posterior.successes.astype(int), trials=trials)
    return replace(posterior.plane.log_evidence(), data=data)


def marginals(posterior: BinomialGroupsPosterior) -> dict[str, Any]:
    """Each θⱼ is a mixture of Betas."""
    mean, concentration = (Deferred(partial(posterior.plane.marginal, k)) for k in (0, 1))
    theta = _rates(posterior, posterior.successes, posterior.failures)
    return {"mean": mean, "concentration": concentration, "theta": theta}


def log_density(posterior: BinomialGroupsPosterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    given = [np.asarray(point[name], dtype=float) for name in ("mean", "concentration")]
    mean, concentration = (x[..., None] for x in given)
    theta, trials = point["theta"], posterior.successes + posterior.failures
    with np.errstate(all="ignore"):
        terms = stats.beta.logpdf(theta, mean * concentration, (1 - mean) * concentration)
        value = (terms + stats.binom.logpmf(posterior.successes, trials, theta)).sum(-1)
        for prior, (lower, upper), x in zip(
            posterior.priors, posterior.plane.axes, given, strict=True
        ):
            value = np.where((lower < x) & (x < upper), value + prior.log_density(x), -np.inf)
    return np.where(np.isnan(value), -np.inf, value - log_evidence)


def sample(posterior: BinomialGroupsPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: φ and κ, and then θ."""
    coordinates = posterior.plane.draw(size, rng)
    a, b = posterior.shapes(*coordinates)[..., None]
    mean, concentration = (
        x.place(u).x for x, u in zip(posterior.plane.axes, coordinates, strict=True)
    )
    theta = rng.beta(a + posterior.successes, b + posterior.failures)
    return {"mean": mean, "concentration": concentration, "theta": theta}


def predictive(posterior: BinomialGroupsPosterior) -> Transformed:
    """The distribution of a new group's chance of success."""
    return _rates(posterior, np.zeros(()), np.zeros(()))


def reference(priors: tuple[Prior, Prior], successes: Array, trials: Array) -> Reference:
    """All of the above in one record."""
    posterior = BinomialGroupsPosterior(
        priors, successes.astype(float), (trials - successes).astype(float)
    )
    evidence, found = log_evidence(posterior), marginals(posterior)
    return Reference(
        marginals=found,
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=found["theta"].cdf_error,
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _log_coefficients(counts: Array) -> Callable[[Array], Array]:
    """Σⱼ log Γ(x + countⱼ)/(Γ(x) countⱼ!), as a function of log x.

    It is tabulated as one polynomial for each unit, so its cost does not grow with the groups.
    """
    values, repeats = np.unique(counts[counts > 0], return_counts=True)
    first, last = -_DIGITS, int(np.log1p(counts.max())) + _DIGITS
    nodes, table = chebyshev.chebpts1(_DEGREE + 1), []
    for start in range(first, last + 1):
        x = np.exp(start + (nodes[:, None] + 1) / 2)
        low, high = np.minimum(x, values), np.maximum(x, values)  # so that little cancels
        table.append((log_gamma_ratio(high, low) - special.gammaln(low) - np.log(values)) @ repeats)
    powers = np.linalg.solve(np.vander(nodes), np.transpose(table))
    slopes = np.count_nonzero(counts), counts.sum()  # beyond the table it is a power of x

    def at(log_x: Array) -> Array:
        inside = np.clip(log_x, first, last)
        cell = (inside - first).astype(int)
        along, value = 2 * (inside - (first + cell)) - 1, np.zeros(np.shape(log_x))
        for coefficients in powers:
            value *= along
            value += coefficients.take(cell)
        return value + np.where(log_x < inside, *slopes) * (log_x - inside)

    return at


def _rates(posterior: BinomialGroupsPosterior, successes: Array, failures: Array) -> Transformed:
    """The marginals of groups with these counts, on the smallest rule that serves."""
    pairs = np.stack([successes.ravel(), failures.ravel()])
    counts, layout = np.unique(pairs, axis=1, return_inverse=True)
    layout = layout.reshape(successes.shape)

    def mixture(rule: CondensedRule, groups: Array) -> tuple[Array, LogitBeta]:
        kept = rule.weights > _NEGLIGIBLE
        a, b = posterior.shapes(rule.first[kept, None], rule.second[kept, None])
        return rule.weights[kept] / rule.weights[kept].sum(), LogitBeta(
            a + groups[0], b + groups[1]
        )

    # The groups with the fewest trials, and the outlying ones, lean most on φ and κ.
    by_trials, shares = np.argsort(counts.sum(0)), (counts[0] + 0.5) / (counts.sum(0) + 1)
    ranks = np.geomspace(1, by_trials.size, _PROBED_GROUPS).astype(int) - 1
    probed = counts[:, np.union1d(by_trials[ranks], [shares.argmin(), shares.argmax()])]
    weights, parts = mixture(posterior.plane.condensed(8, 8), probed)
    points = Compound(weights, parts).rough_quantiles()

    def probes(rule: CondensedRule) -> Array:
        weights, parts = mixture(rule, probed)
        return np.array([weights @ parts.cdf_and_pdf(x)[0] for x in points])

    rule = posterior.plane.rule(probes)
    weights, parts = mixture(rule, counts)
    means = parts.a / (parts.a + parts.b)
    mean = weights @ means
    variance = weights @ (means * parts.b / (parts.a + parts.b) / (parts.a + parts.b + 1))
    sd = np.sqrt(variance + weights @ (means - mean) ** 2)
    error = rule.error + posterior.plane.log_evidence().se
    logits = Compound(weights, parts, layout, TABULATION_ERROR + error)
    return Transformed(
        logits,
        special.expit,
        special.logit,
        lambda x: 1 / (x * (1 - x)),
        (mean[layout], sd[layout]),
    )
