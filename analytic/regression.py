"""Linear regression with any one prior on every coefficient.

y ~ Normal(intercept + X w, σ) and wⱼ ~ prior, independently; if σ is unknown, wⱼ/σ ~ prior. The
posterior is integrated by quasi-Monte Carlo, with a stated error: see ``sequential`` and
``tabulated``, and for a prior whose scale is unknown too, ``unknown_scale``.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import interpolate, special

from twinbayes._numerics import line
from twinbayes.analytic import univariate
from twinbayes.analytic._regression import heavy_tails, independent_priors, penalised_mode
from twinbayes.analytic._regression.independent_priors import RegressionPosterior
from twinbayes.analytic._regression.mixture_proposal import SequentialMixture
from twinbayes.analytic._regression.tabulated import REACH, SCORES, TabulatedPriors
from twinbayes.analytic._regression.unknown_scale import Scale
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Estimate, Point, Prior, Reference
from twinbayes.values.marginals import Stack
from twinbayes.values.shrinkage import Horseshoe

_TABLE_END = 40.0
_RARE_SCORE = 4.3  # beyond it lies 1e-5 of the prior, which the tables may lose


def horseshoe_log_density(scale: float, w: Array) -> Array:
    """log [exp(x) E₁(x) / (scale √(2π³))], where x = (w / scale)² / 2.

    >>> round(float(horseshoe_log_density(1, np.ones(()))), 6)
    -2.143891
    """
    with np.errstate(divide="ignore"):
        log_x = 2 * np.log(np.abs(w) / scale) - np.log(2)
    inside = np.clip(log_x, -_TABLE_END, _TABLE_END)
    # Beyond the table, exp(x) E₁(x) is 1/x or −γ − log x, to rounding.
    near_pole = np.log(-np.euler_gamma - np.minimum(log_x, -_TABLE_END))
    value = np.where(
        log_x < inside, near_pole, _log_scaled_exp1()(inside) - (np.maximum(log_x, inside) - inside)
    )
    return value - np.log(scale * np.sqrt(2 * np.pi**3))


@cache
def _log_scaled_exp1() -> interpolate.CubicSpline:
    """log [exp(x) E₁(x)] as a function of log x, to 1e-11. SciPy's ``exp1`` is ten times slower."""
    log_x = np.linspace(-_TABLE_END, _TABLE_END, 8001)
    near, far = np.minimum(np.exp(log_x), 600), np.maximum(np.exp(log_x), 600)
    series = np.polyval([-120, 24, -6, 2, -1, 1], 1 / far) / far  # exp(x) overflows beyond 709
    scaled = np.where(near < 600, np.exp(near) * special.exp1(near), series)
    return interpolate.CubicSpline(log_x, np.log(scaled))


def horseshoe(scale: float) -> Prior:
    """The horseshoe as a density. Its twin is built from the local scales instead."""
    log_density, support = partial(horseshoe_log_density, scale), (-np.inf, np.inf)
    return Prior(log_density, lambda *_: None, support=support, knots=(-scale, 0, scale))


def tabulate(prior: Prior, columns: int) -> tuple[TabulatedPriors, line.Posterior]:
    """The prior of each of so many coefficients, and its own distribution."""
    alone = univariate.update(prior)
    quantiles = alone.ppf(special.ndtr(SCORES))
    return TabulatedPriors(prior.log_density, alone.axis, quantiles, columns), alone


def peak(prior: Prior, alone: line.Posterior) -> float | None:
    """Where the density may have a corner: its mode, or failing that its median. None at a pole."""
    found = alone.mode()
    at = float(alone.ppf(0.5)) if found is None else found
    near = 1e-6 * np.diff(alone.ppf([0.25, 0.75]))[0]
    at = next((x for x in (0.0, *prior.knots) if abs(x - at) < near), at)
    with np.errstate(all="ignore"):
        log_values = prior.log_density(np.array([at, *prior.knots, *alone.axis]))
    return None if np.any(log_values == np.inf) else at


def mode(prior: Prior, alone: line.Posterior, posterior: RegressionPosterior) -> Point | None:
    """The joint MAP estimate: the highest of the local maxima near the modes that were found.

    None if the prior has a pole, or if the maximum is not the only one of its density.
    """
    target, problem, sampler = posterior.target, posterior.problem, posterior.sampler
    if (corner := peak(prior, alone)) is None or not isinstance(sampler, SequentialMixture):
        return None
    (_, design, response, noise), p = problem.kernel, problem.data.columns
    starts = penalised_mode.starts(sampler, corner)
    sd = 1 / np.hypot(np.linalg.norm(design, axis=0), 1 / target.priors.bulk()[1])

    def smooth(x: Array) -> tuple[float, Array]:
        t = x[p] if noise else 1.0
        residual = t * response - design @ x[:p]
        value, gradient = -residual @ residual / 2, design.T @ residual
        if noise is None:
            return value, gradient
        power, rate = problem.mode_power, noise[1]
        of_t = power / t - 2 * rate * t - residual @ response
        return value + power * np.log(abs(t)) - rate * t**2, np.append(gradient, of_t)

    if noise:
        sd = np.append(
            sd, 1 / np.sqrt(problem.mode_power / starts[0, p] ** 2 + response @ response)
        )
    x = penalised_mode.maximise(smooth, target.priors, corner, alone.axis, starts[:, : sd.size], sd)
    if x is None or (noise and x[p] <= 0):
        return None
    return problem.point(x[:p] / x[p], 1 / x[p]) if noise else problem.point(x, problem.noise_sd)


def reference(prior: Prior | Horseshoe, problem: LinearProblem, *, seed: int = 0) -> Reference:
    """The posterior and the evidence. Another ``seed`` gives an independent estimate."""
    density, scale = split(prior)
    priors, alone = tabulate(density, problem.data.columns)
    posterior = RegressionPosterior(priors, problem, alone.axis, seed, scale)
    informed = problem.kernel.design.any() or scale or problem.noise_sd is None
    found = independent_priors.reference(
        posterior,
        independent_priors.log_evidence(posterior),
        w=None if informed else Stack([alone] * problem.data.columns),
        mode=mode(density, alone, posterior),
    )
    left_to_prior = problem.data.n > 0 and problem.mle() is None  # along some direction
    ends = found.marginals["w"].ppf(np.array([[0.001], [0.999]]))
    if problem.noise_sd is None:
        ends = ends / found.marginals["noise_sd"].ppf(0.5)
    evidence = with_doubts(found.log_evidence, priors, ends, left_to_prior)
    found = replace(found, log_evidence=evidence)
    if not informed:  # the marginal is then the prior itself
        return found
    return heavy_tails.in_linear_regression(found, problem, alone, scale and scale.name)


def split(prior: Prior | Horseshoe) -> tuple[Prior, Scale | None]:
    """A coefficient's density, and the unknown scale that stretches it, if there is one."""
    if isinstance(prior, Prior):
        return prior, None
    if isinstance(prior.scale, Prior):
        return horseshoe(1.0), Scale("global_scale", prior.scale)
    return horseshoe(prior.scale), None


def with_doubts(
    evidence: Estimate,
    priors: TabulatedPriors,
    ends: Array,
    left_to_prior: bool,
) -> Estimate:
    """Add what the errors cannot show, because no Sobol point goes there.

    ``ends`` are extreme quantiles of the coefficients, in the prior's unit.
    """
    bulk = priors.quantiles[np.abs(SCORES) < _RARE_SCORE]
    lost = ""
    if np.any(np.diff(bulk) <= 0):
        lost = "The prior piles up mass closer to one number than float64 can go."
    elif left_to_prior and np.ptp(bulk) > REACH * priors.width:
        lost = "The columns are dependent, and the prior's tails are too heavy to follow there."
    elif _underflows(priors, ends):
        lost = (
            "The data pull a coefficient to where the prior's log density underflows to −∞, as "
            "that of scipy.stats.laplace does (tb.cases.lasso has no such limit)."
        )
    if lost:
        warnings = (*evidence.warnings, f"{lost} Try a less extreme prior.")
        evidence = replace(evidence, reliable=False, warnings=warnings)
    return evidence


def _underflows(priors: TabulatedPriors, interval: Array) -> bool:
    """Whether a posterior is pressed against the point where exp(log density) becomes 0."""
    beyond = interval + 10 * (interval - interval[::-1])
    inside = (priors.support[0] < beyond) & (beyond < priors.support[1])
    cliff = (priors.log_density(interval) < -600) & np.isneginf(priors.log_density(beyond))
    return bool(np.any(inside & cliff))
