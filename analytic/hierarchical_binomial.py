"""Groups of trials whose chances of success share a Beta distribution.

yⱼ ~ Binomial(nⱼ, θⱼ) and θⱼ ~ Beta(φκ, (1 − φ)κ), with any priors on the ``mean`` φ and the
``concentration`` κ: the rat tumours of Gelman and others (2013, section 5.3). Given φ and κ each
group is a coin with a Beta prior, which leaves an integral over those two.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes._numerics.axis import Axis
from twinbayes.analytic import univariate
from twinbayes.analytic._distributions import plane
from twinbayes.analytic._distributions.compound import Compound, Transformed
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.analytic._distributions.special import log_gamma_ratio, log_multinomial_coefficient
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference

_CDF_TOLERANCE = 1e-5  # what leaving out nodes may cost a group's marginal
_NEGLIGIBLE = 1e-10  # a node's weight
_PROBED_GROUPS = 8


class Priors(NamedTuple):
    """Of φ, within (0, 1), and of κ, above 0."""

    mean: Prior
    concentration: Prior

    @property
    def axes(self) -> list[Axis]:
        return [Axis(*(prior.support or (0, np.inf))) for prior in self]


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
class Posterior:
    """The data and priors, with the grid over the coordinates of φ and κ."""

    priors: Priors
    successes: Array = field(repr=False)
    failures: Array = field(repr=False)

    @cached_property
    def grid(self) -> plane.Grid:
        """Each group adds log B(a + yⱼ, b + nⱼ − yⱼ) − log B(a, b), and equal counts add alike."""
        counts = self.successes, self.failures, self.successes + self.failures
        tallies = [np.unique(x, return_counts=True) for x in counts]
        pairs = list(zip(self.priors, self.priors.axes, strict=True))
        log_priors = [axis.continued(prior.log_density) for prior, axis in pairs]

        def rising(x: Array, which: int) -> Array:
            values, repeats = tallies[which]
            return log_gamma_ratio(x[:, None], values) @ repeats

        def log_density(*coordinates: Array) -> Array:
            places = [axis.place(u) for (_, axis), u in zip(pairs, coordinates, strict=True)]
            first, second = (f(x) + x.log_jacobian for f, x in zip(log_priors, places, strict=True))
            a, b = self.shapes(coordinates[0][:, None], coordinates[1])
            rows = [rising(x, 0) + rising(y, 1) for x, y in zip(a, b, strict=True)]
            return np.array(rows) + first[:, None] + (second - rising(places[1].x, 2))

        return plane.fit(log_density)

    def shapes(self, first: Array, second: Array) -> tuple[Array, Array]:
        """φκ and (1 − φ)κ, at the grid's coordinates."""
        of_mean, of_concentration = self.priors.axes
        mean, concentration = of_mean.place(first), of_concentration.place(second).x
        rest = 1 - of_mean.upper + np.exp(mean.log_below_upper)
        return mean.x * concentration, rest * concentration


def log_evidence(posterior: Posterior) -> Estimate:
    """Of the counts, with the binomial coefficients."""
    counts = np.stack([posterior.successes, posterior.failures], -1)
    orders = log_multinomial_coefficient(counts).sum()
    value = float(posterior.grid.log_integral + orders)
    rounding = np.finfo(float).eps * special.gammaln(counts.sum(-1) + 1).sum()
    se = float(posterior.grid.error + rounding)
    reliable = se < univariate.USEFUL_ERROR
    doubt = (
        f"The quadrature's error stayed at {se:.2g}. A prior is too rough, or its tail too heavy; "
        "try a smooth prior with less mass at the extremes."
    )
    data = Fingerprint.of(posterior.successes.astype(int), trials=counts.sum(-1))
    return Estimate(value, se, "quadrature", reliable, () if reliable else (doubt,), data=data)


def marginals(posterior: Posterior) -> dict[str, Any]:
    """φ and κ from the grid's row and column sums. Each θⱼ is a mixture of Betas."""
    grids = posterior.grid, posterior.grid.transposed()
    mean, concentration = map(_hyperparameter, grids, posterior.priors.axes)
    theta = _rates(posterior, posterior.successes, posterior.failures)
    return {"mean": mean, "concentration": concentration, "theta": theta}


def log_density(posterior: Posterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    given = [np.asarray(point[name], dtype=float) for name in ("mean", "concentration")]
    mean, concentration = (x[..., None] for x in given)
    theta, trials = point["theta"], posterior.successes + posterior.failures
    with np.errstate(all="ignore"):
        terms = stats.beta.logpdf(theta, mean * concentration, (1 - mean) * concentration)
        value = (terms + stats.binom.logpmf(posterior.successes, trials, theta)).sum(-1)
        for prior, (lower, upper), x in zip(
            posterior.priors, posterior.priors.axes, given, strict=True
        ):
            value = np.where((lower < x) & (x < upper), value + prior.log_density(x), -np.inf)
    return np.where(np.isnan(value), -np.inf, value - log_evidence)


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: φ and κ, and then θ."""
    first, second = posterior.grid.draw(size, rng)
    a, b = posterior.shapes(first, second)
    theta = rng.beta(a[:, None] + posterior.successes, b[:, None] + posterior.failures)
    return {"mean": a / (a + b), "concentration": a + b, "theta": theta}


def predictive(posterior: Posterior) -> Transformed:
    """The distribution of a new group's chance of success."""
    return _rates(posterior, np.zeros(()), np.zeros(()))


def reference(priors: Priors, successes: Array, trials: Array) -> Reference:
    """All of the above in one record."""
    posterior = Posterior(priors, successes.astype(float), (trials - successes).astype(float))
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


def _hyperparameter(grid: plane.Grid, axis: Axis) -> univariate.Posterior:
    log_marginal = grid.log_marginal()

    def log_density(x: Array) -> Array:
        u = axis.coordinate(x)
        return log_marginal(u) - axis.place(u).log_jacobian

    return univariate.normalise(log_density, axis, axis.place(grid.first[::4]).x)


def _rates(posterior: Posterior, successes: Array, failures: Array) -> Transformed:
    """The marginals of groups with these counts, on the coarsest grid that serves."""
    pairs = np.stack([successes.ravel(), failures.ravel()])
    counts, layout = np.unique(pairs, axis=1, return_inverse=True)
    layout = layout.reshape(successes.shape)

    def mixture(grid: plane.Grid, groups: Array) -> tuple[Array, LogitBeta]:
        rows, columns = np.nonzero(grid.weights > _NEGLIGIBLE)
        a, b = posterior.shapes(grid.first[rows, None], grid.second[columns, None])
        weights = grid.weights[rows, columns]
        return weights / weights.sum(), LogitBeta(a + groups[0], b + groups[1])

    # The groups with the fewest trials lean most on φ and κ, so they show the error first.
    by_trials = np.argsort(counts.sum(0))
    probed = counts[:, by_trials[np.geomspace(1, by_trials.size, _PROBED_GROUPS).astype(int) - 1]]
    weights, parts = mixture(posterior.grid, probed)
    centres, widths = (weights @ x for x in parts.bulk())
    points = centres + widths * np.linspace(-2, 2, 7)[:, None]

    def probes(grid: plane.Grid) -> Array:
        weights, parts = mixture(grid, probed)
        return np.array([weights @ parts.cdf_and_pdf(x)[0] for x in points])

    grid, finest, error = posterior.grid, probes(posterior.grid), 0.0
    for strides in ((2, 1), (1, 2)):
        change = float(np.abs(probes(grid.thinned(*strides)) - finest).max())
        error = max(error, change)  # if no node can go, this bounds the finest grid's own error
        while change < _CDF_TOLERANCE:
            grid, error = grid.thinned(*strides), max(error, change)
            change = float(np.abs(probes(grid.thinned(*strides)) - finest).max())

    weights, parts = mixture(grid, counts)
    means = parts.a / (parts.a + parts.b)
    mean = weights @ means
    variance = weights @ (means * parts.b / (parts.a + parts.b) / (parts.a + parts.b + 1))
    sd = np.sqrt(variance + weights @ (means - mean) ** 2)
    logits = Compound(weights, parts, layout, TABULATION_ERROR + error + posterior.grid.error)
    return Transformed(
        logits,
        special.expit,
        special.logit,
        lambda x: 1 / (x * (1 - x)),
        (mean[layout], sd[layout]),
    )
