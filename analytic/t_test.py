"""The Bayesian t-test (Jeffreys 1961; Rouder and others 2009; Gronau, Ly and Wagenmakers 2020).

The mean, or the difference of two means, is σδ. The effect size δ has any prior, or is 0 under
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
from scipy import special

from twinbayes._numerics import line
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._distributions.compound import Compound, TComponents, logarithm
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.analytic._distributions.special import gamma_remainder
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference

# The trapezoidal rule converges geometrically on these smooth integrands (Trefethen and Weideman
# 2014). At this step it is exact to rounding.
_LOG_R_STEP = 1 / 3
_LOG_R_NODES = np.arange(-42, 10, _LOG_R_STEP)  # in sds about the mode; the left tail is longer
_AROUND = np.linspace(
    -9, 9, 7
)  # in sds: cells on which the Gauss–Legendre rule integrates a normal
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_DEPTH = 60.0  # nats; mass this far below the whole is lost in any rounding
_LINE = (-np.inf, np.inf)


def cauchy(scale: float) -> Prior:
    """The default prior of δ."""
    return Prior(
        lambda delta: -np.log(np.pi * scale) - np.log1p((delta / scale) ** 2),
        build=lambda *_: None,
        support=_LINE,
        knots=(-scale, scale),
    )


def one_sided(prior: Prior, side: int) -> Prior:
    """The part of a prior above 0 if ``side`` is +1, or below 0 if it is −1, renormalised."""
    lower, upper = prior.support or _LINE
    support = (max(lower, 0.0), upper) if side > 0 else (lower, min(upper, 0.0))
    log_mass = line.normalise(prior.log_density, support, prior.knots).integral.log_value
    return replace(prior, log_density=lambda x: prior.log_density(x) - log_mass, support=support)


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
class TTestPosterior:
    """The test's result: ``log_bayes_factor`` against the null, and the classical ``t``.

    The null has no ``prior``.
    """

    prior: Prior | None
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
        if self.prior is None:
            return Estimate(0.0, data=data.fingerprint)
        first, second = self.effect_size, self.noise_sd
        gap = abs(first.integral.log_value - second.integral.log_value)
        found = replace(first, error=first.error + gap).log_evidence()
        gain = (data.df + 1) / 2 * np.log1p(data.b**2)
        return replace(found, value=float(found.value + gain), data=data.fingerprint)

    @cached_property
    def effect_size(self) -> line.Posterior:
        assert self.prior
        data = self.samples
        estimate = data.b * np.sqrt(data.df / data.effective_n)
        sd = np.sqrt((1 + data.b**2 / 2) / data.effective_n)
        prior = replace(self.prior, knots=(*self.prior.knots, *(estimate + sd * _AROUND)))
        return hyperparameter.update(prior, partial(_log_average_over_noise, data))

    @cached_property
    def noise_sd(self) -> line.Posterior:
        data, m = self.samples, self.df + 1
        log_root = np.log(data.sum_of_squares) / 2
        averaged = hyperparameter.remembered(partial(_log_average_over_effect, self))

        def log_density(sd: Array) -> Array:
            log_r = log_root - np.log(sd)
            of_effect = -((data.b * np.exp(log_r)) ** 2) / 2
            if self.prior:
                of_effect = averaged(data.b * np.exp(np.clip(log_r, *self._log_r_range)))
            return _log_chi(m, log_r) - np.log(sd) + of_effect

        # Knots about the estimates with and without an effect.
        centres = log_root - (np.log(m) - np.log1p([[0.0], [data.b**2]])) / 2
        return line.normalise(
            log_density, (0, np.inf), np.exp(centres + _AROUND / np.sqrt(2 * m)).ravel()
        )

    @cached_property
    def _log_r_range(self) -> Array:
        """Beyond it the prior of r alone leaves no mass, whatever the average over δ is."""
        m, floor = self.df + 1, self.effect_size.integral.log_value - _DEPTH
        steps = np.log(m) / 2 + np.array([[-1], [1]]) * np.geomspace(m**-0.5, 300, 64)
        beyond = _log_chi(m, steps) < floor
        beyond[:, -1] = True
        return steps[[0, 1], beyond.argmax(1)]


def log_evidence(posterior: TTestPosterior) -> Estimate:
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


def marginals(posterior: TTestPosterior) -> dict[str, Any]:
    """Given σ, the overall mean is N(its estimate, σ²/n)."""
    data, sd = posterior.samples, posterior.noise_sd
    found: dict[str, Any] = {"effect_size": posterior.effect_size} if posterior.prior else {}
    if data.two:
        nodes, weights = hyperparameter.rule(sd)
        given = TComponents(np.full((nodes.size, 1), data.mean), nodes[:, None] / np.sqrt(data.n))
        found["intercept"] = Compound(weights, given, finite_variance=data.df > 1)
    return found | {"noise_sd": sd, "log_noise_variance": logarithm(sd, power=2)}


def log_density(posterior: TTestPosterior, log_evidence: float, point: Point) -> Array:
    """Of ``effect_size``, ``intercept`` and ``log_noise_variance``, as far as they exist."""
    data, prior = posterior.samples, posterior.prior
    log_variance = np.asarray(point["log_noise_variance"], dtype=float)
    sd, delta = np.exp(log_variance / 2), np.asarray(point["effect_size"] if prior else 0.0)
    misfit = data.sum_of_squares / sd**2 + data.effective_n * (data.difference / sd - delta) ** 2
    if data.two:
        misfit += data.n * ((point["intercept"] - data.mean) / sd) ** 2
    value = -(data.n * (np.log(2 * np.pi) + log_variance) + misfit) / 2 - log_evidence
    if prior is None:
        return value
    lower, upper = prior.support or _LINE
    with np.errstate(all="ignore"):
        return np.where(
            (lower <= delta) & (delta <= upper), value + prior.log_density(delta), -np.inf
        )


def sample(posterior: TTestPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: δ by its quantile function, then σ, and then the overall mean."""
    data = posterior.samples
    delta = posterior.effect_size.ppf(rng.random(size)) if posterior.prior else np.zeros(size)
    sd = np.sqrt(data.sum_of_squares) / _draw_r(data, delta, rng)
    point = {"noise_sd": sd, "log_noise_variance": 2 * np.log(sd)}
    if data.two:
        point["intercept"] = rng.normal(data.mean, sd / np.sqrt(data.n))
    return point | ({"effect_size": delta} if posterior.prior else {})


def reference(prior: Prior | None, samples: Samples) -> Reference:
    """All of the above in one record.

    >>> x = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
    >>> found = reference(cauchy(0.5**0.5), summarise(x)).posterior.log_bayes_factor
    >>> round(float(np.exp(found.value)), 6)
    17.25888
    """
    posterior = TTestPosterior(prior, samples)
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


def _mode_of_r(power: int, curvature: float, pull: Array) -> Array:
    """Where r^power exp(pull r − curvature r²/2) peaks. Given δ, that is the density of r."""
    radical = np.hypot(pull, 2 * np.sqrt(power * curvature)) + np.abs(pull)
    return np.where(pull > 0, radical / (2 * curvature), 2 * power / radical)


def _log_average_over_noise(data: Samples, delta: Array) -> Array:
    """log E exp(−(√N δ − b r)²/2) over r ~ χ(df + 1), on nodes about each integrand's mode."""
    m, b, shift = data.df + 1, data.b, np.sqrt(data.effective_n) * delta[:, None]
    mode = _mode_of_r(m, 1 + b**2, b * shift)
    sd = (m + (1 + b**2) * mode**2) ** -0.5
    log_r = np.log(mode) + sd * _LOG_R_NODES
    terms = _log_chi(m, log_r) - (shift - b * np.exp(log_r)) ** 2 / 2
    return special.logsumexp(terms, axis=-1) + np.log(sd[:, 0] * _LOG_R_STEP)


def _log_average_over_effect(posterior: TTestPosterior, estimate: Array) -> Array:
    """log E exp(−(√N δ − estimate)²/2) over the prior of δ.

    The cells of δ's marginal follow the prior's corners, and a few more follow this normal.
    """
    assert posterior.prior
    axis, integral = posterior.effect_size.axis, posterior.effect_size.integral
    root = np.sqrt(posterior.samples.effective_n)
    first, last = np.flatnonzero(integral.weights.sum(1) > np.exp(-_DEPTH / 2))[[0, -1]]
    common = np.tile(integral.edges[first : last + 2], (estimate.size, 1))
    own = np.clip(axis.coordinate((estimate[:, None] + _AROUND) / root), *common[0, [0, -1]])
    edges = np.sort(np.hstack([common, own]))[..., None]
    halves = np.diff(edges, axis=1) / 2
    at = axis.place(edges[:, :-1] + halves * (_NODES + 1))
    terms = axis.continued(posterior.prior.log_density)(at) + at.log_jacobian
    terms += np.log(halves * _WEIGHTS) - (root * at.x - estimate[:, None, None]) ** 2 / 2
    return special.logsumexp(np.where(terms < np.inf, terms, -np.inf), axis=(1, 2))


def _draw_r(data: Samples, delta: Array, rng: np.random.Generator) -> Array:
    """r given δ, by rejection.

    One of the density's two factors is replaced by its tangent at the mode, which leaves a normal
    or a gamma. With the one that curves more kept, at least half of the draws are accepted.
    """
    power, curvature = data.df, 1 + data.b**2
    pull = data.b * np.sqrt(data.effective_n) * delta
    modes, r = _mode_of_r(power, curvature, pull), np.full(delta.size, np.nan)
    while (left := np.isnan(r)).any():
        mode, as_normal = modes[left], pull[left] > 0
        normal, gamma = rng.normal(mode, curvature**-0.5), rng.gamma(power + 1, mode / power)
        with np.errstate(invalid="ignore"):  # a negative normal gives NaN, and is rejected
            of_power = power * (np.log(normal / mode) - (normal / mode - 1))
        log_ratio = np.where(as_normal, of_power, -curvature * (gamma - mode) ** 2 / 2)
        accepted = log_ratio + rng.exponential(size=mode.size) > 0
        r[left] = np.where(accepted, np.where(as_normal, normal, gamma), np.nan)
    return r
