"""An importance proposal for coefficients whose prior has an unknown common scale τ.

1. Short pilot runs estimate the likelihood of τ and its slope, at steps of about 1 in log τ. A
   spline through them, times the prior, is the proposal for τ.
2. Its range is cut into strata. Each has a proposal for the coefficients, fitted at its middle.
3. A draw is carried from the middle to its own τ. A coefficient that the prior holds near 0 is
   scaled with τ, as in a non-centred model, and one that the data hold stays, as in a centred one.

Every step has an exact density, so a poor fit costs precision and adds no bias.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import interpolate
from scipy.special import logsumexp, ndtr, softmax

from twinbayes._numerics.axis import Axis
from twinbayes._numerics.curves import ScoreCurve
from twinbayes.analytic._distributions import hyperparameter
from twinbayes.analytic._regression import mixture_proposal, sequential
from twinbayes.analytic._regression.mixture_proposal import ScaledPoints, SequentialMixture
from twinbayes.analytic._regression.sequential import RegressionTarget
from twinbayes.analytic._regression.tabulated import SCORES, Interpolated
from twinbayes.values import Array, Prior

# Chosen by trial, on the diabetes data and on noise. They decide only the precision.
_PILOT_POINTS, _MOST_PILOTS, _MOST_STRATA = 1024, 16, 16
_WIDENING = 1.12  # of the normal scores of τ's proposal, so that it has the heavier tails
_HELD_FROM = 1.5  # standard errors: the s of ``_stretch``
_STRATUM_WIDTH = 2.5  # in units over which the log weight's sd grows by 1
_STRATIFIED = 4.0  # the normal score out to which strata are laid; the outermost ones go on


class Scale(NamedTuple):
    """τ: the name of its variable, and its prior."""

    name: str
    prior: Prior

    @property
    def axis(self) -> Axis:
        return Axis(*(self.prior.support or (0, np.inf)))


class Stratified(NamedTuple):
    """A ``Sampler``. ``target`` has the priors at τ = 1, and ``edges`` part the strata in log τ."""

    target: RegressionTarget
    prior: Prior
    log_scale: Interpolated
    edges: Array
    middles: Array
    mixtures: tuple[SequentialMixture, ...]

    @property
    def components(self) -> int:
        return max(1, round(float(self._shares @ [x.components for x in self.mixtures])))

    def transport(self, uniforms: Array) -> tuple[ScaledPoints, Array]:
        """The first column gives τ."""
        log_scale = self.log_scale.ppf(uniforms[:, 0])
        v, t = np.empty((log_scale.size, self.target.design.shape[1])), np.empty(log_scale.size)
        log_density = self.log_scale.logpdf(log_scale) - log_scale
        for rows, middle, mixture in self._strata(log_scale):
            drawn, log_given = mixture.transport(uniforms[rows, 1:])
            v[rows], log_jacobian = _carry(self.target, drawn.v, middle, log_scale[rows])
            t[rows] = drawn.t
            log_density[rows] += log_given - log_jacobian
        return ScaledPoints(v, t, np.exp(log_scale)), log_density

    def log_density(self, points: ScaledPoints) -> Array:
        log_scale = np.log(points.scale)
        log_density = self.log_scale.logpdf(log_scale) - log_scale
        for rows, middle, mixture in self._strata(log_scale):
            v, t, scale = points.at(rows)
            moved, log_jacobian = _stretch(self.target, v, log_scale[rows], np.asarray(middle))
            log_given = mixture.log_density(ScaledPoints(moved / np.exp(middle), t, scale))
            log_density[rows] += log_given + log_jacobian - middle * v.shape[1]
        return log_density

    def log_prior(self, points: ScaledPoints) -> Array:
        return log_prior(self.target.priors, self.prior, points.v, points.scale)

    def missed_mass(self, log_top_weight: float = 1e300) -> float:
        return float(self._shares @ [x.missed_mass(log_top_weight) for x in self.mixtures])

    @property
    def _shares(self) -> Array:
        scores = np.interp(self.edges, self.log_scale.table[: SCORES.size], SCORES)
        return np.diff(ndtr(_WIDENING * scores), prepend=0, append=1)

    def _strata(self, log_scale: Array) -> list[tuple[Array, float, SequentialMixture]]:
        strata = np.searchsorted(self.edges, log_scale)
        return [(strata == k, self.middles[k], self.mixtures[k]) for k in np.unique(strata)]


def log_prior(priors: sequential.Priors, prior: Prior, v: Array, scale: Array) -> Array:
    """Of the coefficients and their scale."""
    lower, upper = prior.support or (0, np.inf)
    with np.errstate(all="ignore"):
        value = priors.log_density(v / scale[..., None]).sum(-1) - v.shape[-1] * np.log(scale)
        return np.where(
            (lower < scale) & (scale < upper), value + prior.log_density(scale), -np.inf
        )


def fit(target: RegressionTarget, prior: Prior) -> Stratified:
    """The proposal for a ``target`` whose priors are stretched by a scale with this ``prior``."""
    knots = _pilot_scales(target, prior)
    values, slopes, spreads = np.transpose([_pilot(target, knot) for knot in knots])
    spline = interpolate.CubicHermiteSpline(knots, values, slopes)
    # Beyond the pilots the likelihood is a power of τ, which cannot grow toward 0 or ∞.
    outer = max(slopes[0], 0) * (slopes[0] > 0.5), min(slopes[-1], 0)

    def log_likelihood(scale: Array) -> Array:
        u = np.log(scale)
        inside = np.clip(u, knots[0], knots[-1])
        return spline(inside) + np.where(u < inside, *outer) * (u - inside)

    levels = ndtr(np.clip(_WIDENING * SCORES, -7, 7))
    quantiles = np.log(np.maximum(hyperparameter.update(prior, log_likelihood).ppf(levels), 1e-100))

    # Strata of equal width in the integral of the log weights' spread, and wider in the tails.
    scores = SCORES[np.abs(_WIDENING * SCORES) <= _STRATIFIED]
    u = np.interp(scores, SCORES, quantiles)
    density = np.interp(u, knots, spreads + 0.5) / (1 + scores**2 / 8) / _STRATUM_WIDTH
    distance = np.cumulative_sum(
        np.diff(u) * (density[1:] + density[:-1]) / 2, include_initial=True
    )
    count = int(np.clip(np.ceil(distance[-1]), 1, _MOST_STRATA))
    cuts = np.interp(np.linspace(0, distance[-1], 2 * count + 1), distance, u)
    mixtures = tuple(mixture_proposal.fit(_at(target, middle)) for middle in cuts[1::2])
    table = Interpolated.single(quantiles)
    return Stratified(target, prior, table, cuts[2:-1:2], cuts[1::2], mixtures)


def with_existing_moments(curve: ScoreCurve, prior: Prior, rank: int, power: int = 1) -> ScoreCurve:
    """The marginal of a ``power`` of τ, without a mean or sd that its tail does not allow.

    Far out the likelihood falls as τ^(−``rank``), which no points can show.
    """
    median = float(curve.ppf(0.5)) ** (1 / power)
    tail = hyperparameter.update(prior, lambda scale: -rank * np.log1p(scale / median))
    finite = [
        np.isfinite(tail.log_expectation(lambda at, k=order * power: k * np.log(at.x)))  # type: ignore[misc]
        for order in (1, 2)
    ]
    mean, sd = np.where(finite, curve.moments, np.inf).tolist()
    return replace(curve, moments=(mean, sd))


def _at(target: RegressionTarget, log_scale: float) -> RegressionTarget:
    """The target of v/τ."""
    return target._replace(design=target.design * np.exp(log_scale))


def _pilot_scales(target: RegressionTarget, prior: Prior) -> Array:
    """In logs: from where the data hardly see the coefficients, to where the prior hardly does."""
    lengths = np.linalg.norm(target.design, axis=0)
    lengths = lengths[lengths > 0] if lengths.any() else np.ones(1)
    signal = np.linalg.norm(target.response)
    if target.noise is not None:
        shape, rate = target.noise
        signal *= np.sqrt(shape / (rate + 1e-4 * signal**2 * (rate == 0)))
    ends = 0.3 / np.linalg.norm(lengths) / (1 + signal), 3 * (1 + signal) / lengths.min()
    low, high = np.log(np.clip(ends, *(prior.support or (0, np.inf))))
    return np.linspace(low - 0.1, high + 0.1, int(np.clip(high - low + 2, 2, _MOST_PILOTS)))


def _pilot(target: RegressionTarget, log_scale: float) -> tuple[float, float, float]:
    """The log likelihood of τ, its slope in log τ, and the sd of the points' own slopes."""
    uniforms = np.random.default_rng(0).random((_PILOT_POINTS, target.design.shape[1] + 1))
    drawn, log_density = mixture_proposal.single(_at(target, log_scale)).transport(uniforms)

    def log_weights(offset: float) -> Array:
        moved = np.full(_PILOT_POINTS, log_scale + offset)
        v, log_jacobian = _carry(target, drawn.v, log_scale, moved)
        of_prior = target.priors.log_density(v * np.exp(-moved[:, None])) - moved[:, None]
        log_joint = target.log_likelihood(v, drawn.t) + of_prior.sum(1)
        return mixture_proposal.log_ratio(log_joint, log_density - log_jacobian)

    here, step = log_weights(0), 0.01
    with np.errstate(invalid="ignore"):
        slopes = np.nan_to_num((log_weights(step) - here) / step, posinf=0, neginf=0)
    mean = softmax(here) @ slopes
    spread = np.sqrt(softmax(here) @ (slopes - mean) ** 2)
    return float(logsumexp(here) - np.log(_PILOT_POINTS)), float(mean), float(spread)


def _carry(
    target: RegressionTarget, u: Array, middle: float, log_scale: Array
) -> tuple[Array, Array]:
    """v at each point's own τ, from v/τ at the middle; and the log Jacobian."""
    v, log_jacobian = _stretch(target, u * np.exp(middle), np.asarray(middle), log_scale)
    return v, log_jacobian + middle * u.shape[1]


def _stretch(target: RegressionTarget, v: Array, start: Array, end: Array) -> tuple[Array, Array]:
    """Carry v from one log τ to another; and the log Jacobian. Swapping the two undoes it.

    Near 0 a coefficient is multiplied by the ratio of its posterior sds, as a normal prior would
    have them. Far out it is only shifted: the map is arsinh(ratio · sinh(v/s)) s.
    """
    lengths = np.maximum(np.linalg.norm(target.design, axis=0), 1e-100)
    log_information = 2 * np.log(lengths * target.priors.bulk()[1])
    before, after = (
        np.logaddexp(-2 * np.reshape(u, (-1, 1)), log_information) for u in (start, end)
    )
    log_ratio, rate = (before - after) / 2, lengths / _HELD_FROM
    size = np.abs(v) * rate
    near = np.minimum(size, 300)  # sinh overflows at 710
    stretched = np.exp(log_ratio) * np.sinh(near)
    log_slope = log_ratio + np.log(np.cosh(near) / np.hypot(1, stretched))
    return np.copysign(np.arcsinh(stretched) + (size - near), v) / rate, log_slope.sum(1)
