"""The evidence of a PyMC model, from its posterior draws."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from twinbayes import audits
from twinbayes.audits import observed
from twinbayes.density import Density, compile_density
from twinbayes.evidence import posterior_draws
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.enumeration import enumerable, sum_states
from twinbayes.evidence.integrate import integrate
from twinbayes.evidence.model_target import discrete_ranges, target_of
from twinbayes.flow.target import Target
from twinbayes.values import Estimate, InputError, Seed, validate
from twinbayes.values.findings import annotate

_MOST_PARAMETERS = 5000  # the proposal holds dense square matrices
_SUMMATION_ERROR = 1e-14  # relative: what adding up the weights and the log determinants costs


def log_evidence(
    model: pm.Model,
    idata: Any = None,
    *,
    seed: Seed = None,
    improper: str | Iterable[str] = (),
    target_se: float | None = None,
) -> Estimate:
    """The log marginal likelihood, log ∫ p(data | θ) p(θ) dθ, with its standard error.

    A normalising flow is fitted to the posterior, and quasi-random points from it are bridged
    with the draws. Read ``reliable`` and ``warnings`` before you use the value.

    Parameters
    ----------
    model
        A PyMC model, holding the data that it was sampled with. A Potential counts as likelihood.
    idata
        Its posterior draws from any sampler: a DataTree, or ``{"name": array[chain, draw, ...]}``.
        Not needed if the model has no free variable, or only discrete ones that can be summed.
    seed
        Fixes the result.
    improper
        The variables with a flat prior, which is then counted as density 1.
    target_se
        The standard error to work toward: 0.01 takes a small part of the usual time, and a tiny
        one up to a hundred times as long. By default the work stops at 1e-5, or after about a
        second.

    Raises
    ------
    InputError
        If a variable stands in the way, or the draws cannot be of this model and these data.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    >>> draws = {"theta": np.random.default_rng(0).beta(3, 9, size=(4, 1000))}
    >>> z = log_evidence(model, draws, seed=1)
    >>> round(z.value, 3), z.reliable
    (-2.398, True)
    """
    goal = Goal()
    if target_se is not None:
        goal = Goal(float(validate.positive("target_se", target_se, 0)), insist=True)
    return estimate_toward(goal, model, idata, seed=seed, improper=improper)


def estimate_toward(
    goal: Goal, model: pm.Model, idata: Any, *, seed: Seed, improper: str | Iterable[str]
) -> Estimate:
    """``log_evidence``, for callers that would rather miss their goal than wait for it."""
    rng = _generator(seed)
    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}; give a pm.Model.")
    flat = audits.admit(model, improper)
    density = compile_density(model)
    if density.size > _MOST_PARAMETERS:
        largest = max(density.slots, key=lambda slot: math.prod(slot.shape)).name
        raise InputError(
            f"The model has {density.size:,} parameters, the most of them in {largest}, and the "
            f"limit is {_MOST_PARAMETERS:,}; integrate some out."
        )
    ranges = discrete_ranges(density)
    observed.require_same_data(density, idata)

    if enumerable(density.size, ranges):
        estimate, peak = sum_states(Target(density.log_density_and_gradient, density.size, ranges))
        rounding = density.rounding(peak) if math.isfinite(estimate.value) else 0.0
        estimate = replace(estimate, se=rounding, improper=flat, data=observed.fingerprint(density))
    else:
        estimate = _from_draws(density, ranges, idata, flat, goal, rng)
    if not math.isfinite(estimate.value):
        return estimate
    floor = _SUMMATION_ERROR * (density.size + abs(estimate.value))
    return replace(estimate, se=math.hypot(estimate.se, floor))


def _from_draws(
    density: Density,
    ranges: dict[int, tuple[int, int]],
    idata: Any,
    flat: tuple[str, ...],
    goal: Goal,
    rng: np.random.Generator,
) -> Estimate:
    """The estimate with everything that the audits have to say."""
    draws = posterior_draws.read(density, idata)
    target, rows = target_of(density, ranges, draws.rows)
    points, draws, findings = posterior_draws.evaluate(density, target, rows, draws)
    estimate = integrate(target, points, draws.chains, rng, goal)
    counts = {"evaluations": target.evaluations, "undefined": target.undefined}
    estimate = replace(estimate, diagnostics={**estimate.diagnostics, **counts})
    return audits.correct(annotate(estimate, findings), density, draws.rows, flat, rng)


def _generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is {seed!r}; give a whole number from 0, or None.") from None
