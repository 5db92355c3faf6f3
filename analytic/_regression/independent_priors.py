"""The posterior of a linear regression whose coefficients have independent priors of any shape.

The intercept is integrated out exactly. The rest is an integral over the coefficients, and over the
noise sd and the priors' scale if they are unknown, by quasi-Monte Carlo on the sampler of
``sequential``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes._numerics import curves
from twinbayes._numerics.axis import Axis
from twinbayes._numerics.quasi_monte_carlo import Effort, Summary, summarise
from twinbayes.analytic._regression import (
    mixture_proposal,
    sequential,
    unknown_scale,
    weighted_points,
)
from twinbayes.analytic._regression.unknown_scale import Scale
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Estimate, Point, Reference
from twinbayes.values.marginals import Stack

_LINE = Axis(-np.inf, np.inf)
_ROWS_AT_A_TIME = 256

type _Quantities = Callable[[Array, Array, Array, Array], Array]
"""From w, the noise sd, the scale and a standard normal, to a column for each quantity."""


@dataclass(frozen=True, eq=False)
class RegressionPosterior:
    """A problem with its priors, solved on first use. ``seed`` scrambles the Sobol points."""

    priors: sequential.Priors
    problem: LinearProblem
    support: Axis = _LINE
    seed: int = 0
    scale: Scale | None = None

    @property
    def target(self) -> sequential.RegressionTarget:
        _, design, response, noise = self.problem.kernel
        return sequential.RegressionTarget(design, response, self.priors, noise)

    @cached_property
    def sampler(self) -> mixture_proposal.RegressionProposal:
        if self.scale is None:
            return mixture_proposal.fit(self.target)
        return unknown_scale.fit(self.target, self.scale.prior)

    @cached_property
    def summary(self) -> Summary:
        """Of each coefficient, and then of the scalars that have no closed form."""
        scalars, p = _estimated(self), self.problem.data.columns

        def quantities(w: Array, sd: Array, scale: Array, z: Array) -> Array:
            point = _point(self, w, sd, scale, z)
            return np.column_stack([w, *(point[name] for name in scalars)])

        ranges = [_range_of_w(self)] * p + list(scalars.values())
        return _summarise(self, quantities, ranges, 1e-3 if self.scale else 3e-6 * max(p, 10))


def log_evidence(posterior: RegressionPosterior) -> Estimate:
    """With its standard error. It is not reliable if the weights were too uneven."""
    summary, problem = posterior.summary, posterior.problem
    rounding = np.finfo(float).eps * (abs(problem.kernel.log_constant) + abs(summary.log_integral))
    details = weighted_points.details(summary, posterior.sampler.components)
    return problem.evidence(summary.log_integral, summary.se + rounding, **details)


def marginals(posterior: RegressionPosterior, w: Any = None) -> dict[str, Any]:
    """Each variable's marginal. A closed form for ``w`` may be given, and is then kept."""
    problem, p = posterior.problem, posterior.problem.data.columns
    existing = partial(_existing, problem)
    found = {"w": w or Stack([existing(x) for x in posterior.summary.marginals[:p]])}
    if problem.has_intercept and problem.noise_sd:  # unless an estimate takes its place below
        found["intercept"] = stats.norm(
            problem.given_w.offset, problem.given_w.sd * problem.noise_sd
        )
    for index, name in enumerate(_estimated(posterior), p):
        curve = posterior.summary.marginals[index]
        found[name] = existing(curve) if name in ("intercept", "noise_sd") else curve
    if scale := posterior.scale:
        rank = int(np.linalg.matrix_rank(problem.kernel.design))
        found[scale.name] = unknown_scale.with_existing_moments(curve, scale.prior, rank)
    return found


def log_density(posterior: RegressionPosterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    (w, unit), scale = posterior.problem.coefficients(point), posterior.scale
    v = w / unit[..., None]
    if scale is None:
        log_prior = posterior.priors.log_density(v).sum(-1)
    else:
        given = np.asarray(point[scale.name], dtype=float)
        log_prior = unknown_scale.log_prior(posterior.priors, scale.prior, v, given)
    log_prior = log_prior - w.shape[-1] * np.log(unit)
    return posterior.problem.log_joint(point, log_prior) - log_evidence


def sample(posterior: RegressionPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws, by rejection."""
    transport, summary = partial(_transport, posterior), posterior.summary
    drawn = weighted_points.by_rejection(transport, _dimension(posterior), summary, size, rng)
    return _point(posterior, *drawn)


def predictive(posterior: RegressionPosterior, X: Any, *, noise: bool = True) -> Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    offset, slope, intercept_sd = posterior.problem.given_w
    shifted = posterior.problem.new_rows(X) - slope

    def of_block(block: Array) -> tuple[curves.ScoreCurve, ...]:
        def quantities(w: Array, sd: Array, _: Array, z: Array) -> Array:
            return w @ block.T + (offset + np.hypot(intercept_sd, noise) * sd * z)[:, None]

        return _summarise(posterior, quantities, [_LINE] * len(block), np.inf).marginals

    starts = range(0, len(shifted), _ROWS_AT_A_TIME)
    found = [x for i in starts for x in of_block(shifted[i : i + _ROWS_AT_A_TIME])]
    return Stack([_existing(posterior.problem, x) for x in found])


def reference(
    posterior: RegressionPosterior, evidence: Estimate, *, w: Any = None, mode: Point | None = None
) -> Reference:
    """All of the above in one record. ``w`` is a closed form of its marginal, if there is one."""
    found = marginals(posterior, w)
    return Reference(
        marginals=found,
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=max(getattr(marginal, "cdf_error", 0.0) for marginal in found.values()),
        mle=posterior.problem.mle(),
        map=mode,
        predictive=partial(predictive, posterior),
        posterior=posterior,
        derived=posterior.problem.derived,
    )


def _estimated(posterior: RegressionPosterior) -> dict[str, Axis]:
    """The scalars without a closed form. Known noise and centred X give a normal intercept."""
    problem, scale = posterior.problem, posterior.scale
    data, unknown = problem.data, problem.noise_sd is None
    column_sds = np.linalg.norm(data.root[:, :-1], axis=0) / np.sqrt(data.n or 1)
    centred = np.all(np.abs(problem.given_w.slope) <= 1e-14 * column_sds)
    found = {"intercept": _LINE} if problem.has_intercept and (unknown or not centred) else {}
    found |= {"noise_sd": Axis(0, np.inf)} if unknown else {}
    found |= {"log_noise_variance": _LINE} if problem.derived else {}
    return found | ({scale.name: scale.axis} if scale else {})


def _range_of_w(posterior: RegressionPosterior) -> Axis:
    """An unknown unit leaves only the sign of a prior's bounds."""
    if posterior.problem.noise_sd:
        return posterior.support
    lower, upper = posterior.support
    return Axis(0.0 if lower >= 0 else -np.inf, 0.0 if upper <= 0 else np.inf)


def _point(posterior: RegressionPosterior, w: Array, sd: Array, scale: Array, z: Array) -> Point:
    named = {posterior.scale.name: scale} if posterior.scale else {}
    return {**posterior.problem.point(w, sd, z), **named}


def _summarise(
    posterior: RegressionPosterior,
    quantities: _Quantities,
    ranges: Sequence[Axis],
    evidence_se: float,
) -> Summary:
    def integrand(uniforms: Array) -> tuple[Array, Array]:
        w, sd, scale, z, log_weight = _transport(posterior, uniforms)
        return quantities(w, sd, scale, z), log_weight

    # Aim high while points are cheap, then for what a check needs, then for what is still of use.
    p, sampler = posterior.problem.data.columns, posterior.sampler
    cost = p * sampler.components * (4 if posterior.scale else 1)  # strata split up each block
    efforts = [
        Effort(evidence_se, 1e-3, points=min(2**13 * p, 2**21 // cost)),
        Effort(max(evidence_se, 3e-4), 1e-3, points=min(2**18, 2**22 // cost)),
        Effort(max(evidence_se, 1e-3), 3e-3, points=min(2**20, 2**24 // cost)),
    ]
    hopeless = sampler.missed_mass() > weighted_points.USEFUL_CDF_ERROR
    summary = summarise(
        integrand, _dimension(posterior), ranges, [] if hopeless else efforts, posterior.seed
    )
    return weighted_points.with_missed_mass(summary, sampler.missed_mass(summary.log_top_weight))


def _existing(problem: LinearProblem, curve: curves.ScoreCurve) -> curves.ScoreCurve:
    """With unknown noise, moments of order 2 · shape and up do not exist, whatever points say."""
    shape, _ = problem.kernel.noise or (np.inf, 0)
    if shape > 1:
        return curve
    no_mean = np.inf if curve.ruler.axis.lower == 0 else np.nan
    return replace(curve, moments=(curve.mean() if shape > 0.5 else no_mean, np.inf))


def _dimension(posterior: RegressionPosterior) -> int:
    unknowns = (posterior.problem.noise_sd is None) + (posterior.scale is not None)
    return unknowns + 1 + posterior.problem.data.columns


def _transport(posterior: RegressionPosterior, uniforms: Array) -> tuple[Array, ...]:
    """w, the noise sd, the scale, a standard normal for the intercept, and the log weight."""
    points, log_proposal = posterior.sampler.transport(uniforms)
    v, t, scale = points
    log_joint = posterior.target.log_likelihood(v, t) + posterior.sampler.log_prior(points)
    sd, z = (posterior.problem.noise_sd or 1) / t, special.ndtri(uniforms[:, -1])
    return v / t[:, None], sd, scale, z, mixture_proposal.log_ratio(log_joint, log_proposal)
