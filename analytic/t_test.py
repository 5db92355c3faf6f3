"""The default Bayesian t-test (Jeffreys 1961; Rouder, Speckman, Sun, Morey and Iverson 2009).

The mean, or the difference of two means, is σδ. The effect size δ is Cauchy(0, scale), or 0 under
the null, and log σ² is flat. Two samples also have a flat overall mean, the ``intercept``.

With N the effective sample size, b = t/√df, and r the root of the residual sum of squares over σ,

    Bayes factor = (1 + b²)^((df + 1)/2) · E exp(−(√N δ − b r)²/2),   r ~ χ(df + 1), δ ~ prior.

Integrating r out gives the marginal of δ, and integrating δ out gives that of σ. Each marginal's
integral is the Bayes factor, so the gap between the two is part of its stated error.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.analytic import univariate
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._distributions.compound import Compound, StudentT
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.analytic._distributions.special import gamma_remainder
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference

# The trapezoidal rule converges geometrically on these smooth integrands (Trefethen and Weideman
# 2014). At these steps it is exact to rounding.
_LOG_R_STEP, _LOG_VARIANCE_STEP = 1 / 3, 1 / 4
_LOG_R_NODES = np.arange(-42, 10, _LOG_R_STEP)  # in sds about the mode; the left tail is longer
_AROUND = np.array([-6.0, -3, 0, 3, 6])


class Cauchy(NamedTuple):
    """The prior of δ. ``side`` is +1 or −1 to keep one half of it, and 0 for both."""

    scale: float
    side: int = 0


class Samples(NamedTuple):
    """Sufficient statistics. ``difference`` estimates σδ, with the variance σ²/``effective_n``."""

    n: int
    df: int
    effective_n: float
    difference: float
    sum_of_squares: float
    mean: float
    fingerprint: Fingerprint

    @property
    def two(self) -> bool:
        """Whether there are two samples."""
        return self.n - self.df == 2

    @property
    def b(self) -> float:
        """t/√df."""
        return float(self.difference * np.sqrt(self.effective_n / self.sum_of_squares))


def summarise(x: Array, y: Array | None = None, mu: float = 0.0) -> Samples:
    """The statistics for a test that the mean of x, less that of any y, is ``mu``."""
    groups = [x] if y is None else [x, y]
    pooled = np.concatenate(groups)
    offsets = [group - pooled[0] for group in groups]  # small numbers, if the data lie far from 0
    second = mu - pooled[0] if y is None else mu + offsets[1].mean()
    return Samples(
        n=pooled.size,
        df=pooled.size - len(groups),
        effective_n=1 / sum(1 / group.size for group in groups),
        difference=float(offsets[0].mean() - second),
        sum_of_squares=float(sum(group.var() * group.size for group in offsets)),
        mean=float(pooled.mean()),
        fingerprint=Fingerprint.of(pooled),
    )


@dataclass(frozen=True, eq=False)
class Posterior:
    """The test's result: ``log_bayes_factor`` against the null, and the classical ``t``."""

    prior: Cauchy
    samples: Samples = field(repr=False)

    @property
    def t(self) -> float:
        return self.samples.b * self.samples.df**0.5

    @property
    def df(self) -> int:
        return self.samples.df

    @cached_property
    def log_bayes_factor(self) -> Estimate:
        """Above 0, the data favour an effect."""
        data = self.samples
        if not self.prior.scale:
            return Estimate(0.0, data=data.fingerprint)
        first, second = self.effect_size, self.log_noise_variance
        gap = abs(first.integral.log_value - second.integral.log_value)
        found = replace(first, error=first.error + gap).log_evidence()
        gain = (data.df + 1) / 2 * np.log1p(data.b**2)
        return replace(found, value=float(found.value + gain), data=data.fingerprint)

    @cached_property
    def effect_size(self) -> univariate.Posterior:
        data, (scale, side) = self.samples, self.prior
        estimate = data.b * np.sqrt(data.df / data.effective_n)
        sd = np.sqrt((1 + data.b**2 / 2) / data.effective_n)
        prior = Prior(
            lambda delta: (
                np.log((1 + abs(side)) / (np.pi * scale)) - np.log1p((delta / scale) ** 2)
            ),
            build=lambda *_: None,
            support=(0 if side > 0 else -np.inf, 0 if side < 0 else np.inf),
            knots=(-scale, scale, *(estimate + sd * _AROUND)),
        )
        return hyperparameter.update(prior, partial(_log_average_over_noise, data))

    @cached_property
    def log_noise_variance(self) -> univariate.Posterior:
        return univariate.normalise(self._of_log_variance, (-np.inf, np.inf), self._noise_knots)

    @cached_property
    def noise_sd(self) -> univariate.Posterior:
        return univariate.normalise(
            lambda sd: self._of_log_variance(2 * np.log(sd)) + np.log(2 / sd),
            (0, np.inf),
            np.exp(self._noise_knots / 2),
        )

    def _of_log_variance(self, log_variance: Array) -> Array:
        log_r = (np.log(self.samples.sum_of_squares) - log_variance) / 2
        value = _log_chi(self.df + 1, log_r) - np.log(2)
        if not self.prior.scale:
            return value - (self.samples.b * np.exp(log_r)) ** 2 / 2
        possible = value > -np.inf
        terms, _ = _by_prior_variance(self, self.samples.b * np.exp(np.asarray(log_r)[possible]))
        averaged = np.zeros(np.shape(value))
        averaged[possible] = special.logsumexp(terms, axis=-1)
        return value + averaged

    @property
    def _noise_knots(self) -> Array:
        """About the estimates with and without an effect."""
        data = self.samples
        centres = np.log(data.sum_of_squares / (data.df + 1)) + np.log1p([[0.0], [data.b**2]])
        return np.ravel(centres + np.sqrt(2 / (data.df + 1)) * _AROUND)


def log_evidence(posterior: Posterior) -> Estimate:
    """The null's, Γ(m/2) (π S)^(−m/2) for m = df + 1 and the total sum of squares S, times the BF.

    A flat overall mean divides both by √n.
    """
    data, factor = posterior.samples, posterior.log_bayes_factor
    half = (data.df + 1) / 2
    total = data.sum_of_squares * (1 + data.b**2)
    null = special.gammaln(half) - half * np.log(np.pi * total) - data.two * np.log(data.n) / 2
    value = float(null + factor.value)
    rounding = np.finfo(float).eps * abs(value) * bool(factor.se)
    improper = ("intercept",) * data.two + ("log_noise_variance",)
    return replace(factor, value=value, se=float(factor.se + rounding), improper=improper)


def marginals(posterior: Posterior) -> dict[str, Any]:
    """Given σ, the overall mean is N(its estimate, σ²/n)."""
    data, sd = posterior.samples, posterior.noise_sd
    found: dict[str, Any] = {"effect_size": posterior.effect_size} if posterior.prior.scale else {}
    if data.two:
        nodes, weights = hyperparameter.rule(sd)
        given = StudentT(np.full((nodes.size, 1), data.mean), nodes[:, None] / np.sqrt(data.n))
        found["intercept"] = Compound(weights, given, finite_variance=data.df > 1)
    return found | {"noise_sd": sd, "log_noise_variance": posterior.log_noise_variance}


def log_density(posterior: Posterior, log_evidence: float, point: Point) -> Array:
    """Of ``effect_size``, ``intercept`` and ``log_noise_variance``, as far as they exist."""
    data, (scale, side) = posterior.samples, posterior.prior
    log_variance = np.asarray(point["log_noise_variance"], dtype=float)
    sd, delta = np.exp(log_variance / 2), np.asarray(point["effect_size"] if scale else 0.0)
    misfit = data.sum_of_squares / sd**2 + data.effective_n * (data.difference / sd - delta) ** 2
    if data.two:
        misfit += data.n * ((point["intercept"] - data.mean) / sd) ** 2
    value = -(data.n * (np.log(2 * np.pi) + log_variance) + misfit) / 2 - log_evidence
    if not scale:
        return value
    value += stats.cauchy.logpdf(delta, 0, scale) + np.log(1 + abs(side))
    return np.where(side * delta >= 0, value, -np.inf)


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: σ, then the variance behind the Cauchy prior, and then the normals."""
    data, (scale, side) = posterior.samples, posterior.prior
    log_variance = posterior.log_noise_variance.ppf(rng.random(size))
    sd = np.exp(log_variance / 2)
    point = {"noise_sd": sd, "log_noise_variance": log_variance}
    if data.two:
        point["intercept"] = rng.normal(data.mean, sd / np.sqrt(data.n))
    if scale:
        estimate = data.difference * np.sqrt(data.effective_n) / sd
        terms, shrinkages = _by_prior_variance(posterior, estimate)
        kept = shrinkages[np.argmax(terms + rng.gumbel(size=terms.shape), axis=-1)]
        centre = estimate * np.sqrt(kept)  # in sds
        log_tail = special.log_ndtr(side * centre) if side else 0.0
        z = -(side or 1) * special.ndtri_exp(log_tail - rng.exponential(size=size))
        point["effect_size"] = (centre + z) * np.sqrt(kept / data.effective_n)
    return point


def reference(prior: Cauchy, samples: Samples) -> Reference:
    """All of the above in one record.

    >>> x = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
    >>> found = reference(Cauchy(0.5**0.5), summarise(x)).posterior.log_bayes_factor
    >>> round(float(np.exp(found.value)), 6)
    17.25888
    """
    posterior = Posterior(prior, samples)
    evidence = log_evidence(posterior)
    return Reference(
        marginals=marginals(posterior),
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=posterior.log_bayes_factor.se + TABULATION_ERROR * samples.two,
        posterior=posterior,
        derived=("noise_sd",),
    )


def _log_chi(df: int, log_r: Array) -> Array:
    """The log density of log r, where r ~ χ(df), without large terms that cancel."""
    excess = 2 * log_r - np.log(df)
    return np.log(2) - gamma_remainder(df / 2) + df / 2 * (excess - np.expm1(excess))


def _log_average_over_noise(data: Samples, delta: Array) -> Array:
    """log E exp(−(√N δ − b r)²/2) over r ~ χ(df + 1), on nodes about each integrand's mode."""
    m, b, shift = data.df + 1, data.b, np.sqrt(data.effective_n) * delta[:, None]
    curvature, pull = 1 + b**2, b * shift
    radical = np.hypot(pull, 2 * np.sqrt(m * curvature)) + np.abs(pull)
    mode = np.where(pull > 0, radical / (2 * curvature), 2 * m / radical)
    sd = (m + curvature * mode**2) ** -0.5
    log_r = np.log(mode) + sd * _LOG_R_NODES
    terms = _log_chi(m, log_r) - (shift - b * np.exp(log_r)) ** 2 / 2
    return special.logsumexp(terms, axis=-1) + np.log(sd[:, 0] * _LOG_R_STEP)


def _by_prior_variance(posterior: Posterior, estimate: Array) -> tuple[Array, Array]:
    """The logs of terms that add up to E exp(−(√N δ − estimate)²/2) over the prior of δ.

    √N δ is N(0, h), with h ~ InverseGamma(½, N scale²/2), and the terms are the nodes in log h.
    Also returns each node's h/(1 + h).
    """
    data, (scale, side) = posterior.samples, posterior.prior
    log_rate = np.log(data.effective_n / 2) + 2 * np.log(scale)
    last = max(log_rate, np.log1p(posterior.t**2)) + 36  # beyond, the terms fall as 1/h
    log_h = np.arange(log_rate - 4, last, _LOG_VARIANCE_STEP)
    log_prior = (log_rate - log_h - np.log(np.pi)) / 2 - np.exp(log_rate - log_h)
    kept, estimate = special.expit(log_h), estimate[..., None]
    terms = log_prior + (special.log_expit(-log_h) - estimate**2 * special.expit(-log_h)) / 2
    if side:
        terms += np.log(2) + special.log_ndtr(side * estimate * np.sqrt(kept))
    return terms + np.log(_LOG_VARIANCE_STEP), kept
