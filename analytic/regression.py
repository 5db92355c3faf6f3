"""Linear regression with known noise and any one prior on every coefficient.

y ~ Normal(intercept + X w, σ) and wⱼ ~ prior, independently. The posterior is integrated by
quasi-Monte Carlo, with a stated error: see ``sequential`` and ``tabulated``.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from twinbayes.analytic import univariate
from twinbayes.analytic._regression import independent_priors
from twinbayes.analytic._regression.independent_priors import Posterior
from twinbayes.analytic._regression.tabulated import REACH, SCORES, TabulatedPriors
from twinbayes.analytic.linear import Problem
from twinbayes.numerics.curves import Stack
from twinbayes.values import Array, Estimate, Prior, Reference

_RARE_SCORE = 4.3  # beyond it lies 1e-5 of the prior, which the tables may lose


def horseshoe_log_density(scale: float, w: Array) -> Array:
    """log [exp(x) E₁(x) / (scale √(2π³))], where x = (w / scale)² / 2.

    >>> round(float(horseshoe_log_density(1, np.ones(()))), 6)
    -2.143891
    """
    x = (w / scale) ** 2 / 2
    near, far = np.minimum(x, 600), np.maximum(x, 600)  # exp(x) overflows beyond 709
    series = np.polyval([-120, 24, -6, 2, -1, 1], 1 / far) / far
    scaled = np.where(x < 600, np.exp(near) * special.exp1(near), series)
    return np.log(scaled / (scale * np.sqrt(2 * np.pi**3)))


def horseshoe(scale: float) -> Prior:
    """The horseshoe as a density. Its twin is built from the local scales instead."""
    log_density, line = partial(horseshoe_log_density, scale), (-np.inf, np.inf)
    return Prior(log_density, lambda *_: None, support=line, knots=(-scale, 0, scale))


def reference(prior: Prior, problem: Problem, *, seed: int = 0) -> Reference:
    """The posterior and the evidence. Another ``seed`` gives an independent estimate.

    There is no MAP estimate: under most such priors the density has several modes, or a pole.
    """
    alone = univariate.update(prior)
    quantiles = alone.ppf(special.ndtr(SCORES))
    priors = TabulatedPriors(prior.log_density, alone.axis, quantiles, problem.data.columns)
    posterior = Posterior(priors, problem, alone.axis, seed)
    unchanged = None if problem.kernel.design.any() else Stack([alone] * problem.data.columns)
    found = independent_priors.reference(
        posterior, independent_priors.log_evidence(posterior), w=unchanged
    )
    return replace(found, log_evidence=_with_doubts(found, alone, priors, problem))


def _with_doubts(
    found: Reference, prior: univariate.Posterior, priors: TabulatedPriors, problem: Problem
) -> Estimate:
    """Add what the errors cannot show, because no Sobol point goes there."""
    bulk = priors.quantiles[np.abs(SCORES) < _RARE_SCORE]
    left_to_prior = problem.data.n > 0 and problem.mle() is None  # along some direction
    lost = ""
    if np.any(np.diff(bulk) <= 0):
        lost = "The prior piles up mass closer to one number than float64 can go."
    elif left_to_prior and np.ptp(bulk) > REACH * priors.width:
        lost = "The columns are dependent, and the prior's tails are too heavy to follow there."
    elif _underflows(priors, found.marginals["w"].ppf(np.array([[0.001], [0.999]]))):
        lost = (
            "The data pull a coefficient to where the prior's log density underflows to −∞, as "
            "that of scipy.stats.laplace does (tb.cases.lasso has no such limit)."
        )
    evidence, notes = found.log_evidence, [f"{lost} Try a less extreme prior."] if lost else []
    if left_to_prior and not np.isfinite(prior.std()):
        notes.append(
            "The columns are dependent and the prior has no variance, so a posterior mean or sd "
            "may not exist, though it is given as a number. Use quantiles."
        )
    reliable = evidence.reliable and not lost
    return replace(evidence, reliable=reliable, warnings=(*evidence.warnings, *notes))


def _underflows(priors: TabulatedPriors, interval: Array) -> bool:
    """Whether a posterior is pressed against the point where exp(log density) becomes 0."""
    beyond = interval + 10 * (interval - interval[::-1])
    inside = (priors.support[0] < beyond) & (beyond < priors.support[1])
    cliff = (priors.log_density(interval) < -600) & np.isneginf(priors.log_density(beyond))
    return bool(np.any(inside & cliff))
