"""The evidence of a PyMC model, from its posterior draws."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pymc as pm

from twinbayes import _normalisation as normalisation
from twinbayes._normalisation import observed
from twinbayes._pymc import Density, compile_density, counts
from twinbayes._pymc.conversion import as_pymc
from twinbayes._reference.placement import MOST_MODES
from twinbayes._reference.reference import weighted_evidence
from twinbayes.evidence import posterior_draws
from twinbayes.evidence.bridge import HEAVY_TAIL
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.diagnose import MOST_PARETO_K
from twinbayes.evidence.enumeration import enumerable, sum_states
from twinbayes.evidence.from_draws import Bridged, from_draws
from twinbayes.evidence.integrate import against
from twinbayes.evidence.run import AGREE
from twinbayes.evidence.schedule import FINE, GOOD
from twinbayes.flow.target import Target
from twinbayes.values import Estimate, InputError, Seed, validate
from twinbayes.values.findings import Finding, annotate

_FEWEST_EVALUATIONS = 2000  # fewer leave too few draws to judge the chains by
_MARGIN = 0.75  # the part of the wanted error that a second opinion aims at
_POOR_IF_DIVERGENT = 0.01  # centred schools end above this, and non-centred ones well below
_FOUND_MORE = 3.0  # standard errors by which the reference exceeds a bridge that has missed mass
_WORTH_A_CHECK = 0.02  # the efficiency below which the reference takes minutes, and mostly fails
_PLACING = 400  # draws a chain, which are enough to place the reference's proposal
_MOST_PARAMETERS = 5000  # the proposal holds dense square matrices
_SUMMATION_ERROR = 1e-14  # relative: what adding up the weights and the log determinants costs


def log_evidence(
    model: pm.Model,
    idata: Any = None,
    *,
    seed: Seed = None,
    improper: str | Iterable[str] = (),
    potentials: Mapping[str, str] | None = None,
    target_se: float | None = None,
    max_evaluations: int | None = None,
) -> Estimate:
    """The log marginal likelihood, log ∫ p(data | θ) p(θ) dθ, with its standard error.

    A normalising flow is fitted to the posterior, and quasi-random points from it are bridged
    with the draws. Read ``reliable`` and ``warnings`` before you use the value.

    Parameters
    ----------
    model
        A PyMC or Bambi model, holding the data that it was sampled with.
    idata
        Its posterior draws from any sampler: a DataTree, or ``{"name": array[chain, draw, ...]}``.
        Without them, the result is the evidence of ``tb.reference(model)``.
    seed
        Fixes the result.
    improper
        The variables with a flat prior, which is then counted as density 1.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    target_se
        The standard error to work toward: 0.01 takes a small part of the usual time, and a tiny
        one up to a hundred times as long. By default the work stops at 1e-5, or after about a
        second; if the error is then still above 0.002, or in a funnel, it may go on for minutes.
    max_evaluations
        The most evaluations of the log density, each with its gradient, to spend: 2,000 or more.
        It is for a costly likelihood. The checks of the priors and the data take a few hundred
        besides.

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
    if max_evaluations is not None:
        most = validate.whole("max_evaluations", max_evaluations, _FEWEST_EVALUATIONS)
        goal = goal._replace(evaluations=most)
    return estimate_toward(goal, model, idata, seed=seed, improper=improper, potentials=potentials)


def estimate_toward(
    goal: Goal,
    model: pm.Model,
    idata: Any,
    *,
    seed: Seed,
    improper: str | Iterable[str],
    potentials: Mapping[str, str] | None = None,
) -> Estimate:
    """``log_evidence``, for callers that would rather miss their goal than wait for it."""
    rng = validate.generator(seed)
    model, idata = as_pymc(model, idata)
    declared = normalisation.admit(model, improper, potentials)
    density = compile_density(counts.without_missing(model))
    if density.size > _MOST_PARAMETERS:
        largest = max(density.slots, key=lambda slot: math.prod(slot.shape)).name
        raise InputError(
            f"The model has {density.size:,} parameters, the most of them in {largest}, and the "
            f"limit is {_MOST_PARAMETERS:,}; integrate some out."
        )
    observed.require_same_data(density, idata)
    draws = cache(lambda: posterior_draws.read(density, idata))
    alone = idata is None and goal.evaluations == math.inf
    discrete = [slot.slice for slot in density.slots if slot.discrete]
    # The reference finds an unbounded count's range from a pilot run of its own.
    unbounded = alone and not all(np.isfinite(density.supports()[x]).all() for x in discrete)
    ranges = counts.Ranges({}, {}) if unbounded else counts.ranges(density, lambda: draws().rows)

    if enumerable(density.size, ranges.limits, goal.evaluations):
        target = Target(density.log_density_and_gradient, density.size, ranges.limits)
        integral, peak = sum_states(target)
        estimate = normalisation.correct(integral, density, peak[None].astype(float), declared, rng)
    elif alone:
        estimate = weighted_evidence(
            density, declared, rng, se=goal.se if goal.insist else math.inf
        )
        estimate = against(goal, estimate)
    else:
        bridged = from_draws(density, ranges.limits, draws(), goal, rng)
        estimate = normalisation.correct(bridged.estimate, density, bridged.rows, declared, rng)
        estimate = _second_opinion(estimate, density, bridged, declared, goal, rng)
        estimate = ranges.allow_for(annotate(against(goal, estimate), bridged.findings))
    if not math.isfinite(estimate.value):
        return estimate
    floor = _SUMMATION_ERROR * (density.size + abs(estimate.value))
    return replace(estimate, se=math.hypot(estimate.se, floor))


def _second_opinion(
    estimate: Estimate,
    density: Density,
    bridged: Bridged,
    declared: normalisation.Declared,
    goal: Goal,
    rng: np.random.Generator,
) -> Estimate:
    """The reference's estimate, if the bridge's is poor and the reference's better.

    The reference integrates a latent Gaussian block given its scales, which no flow here can match
    on a horseshoe or a Gaussian process. The draws only place its proposal.
    """
    wanted = goal.se if goal.insist else max(goal.se, GOOD)
    # Both are signs of a funnel's neck, whose mass the draws and the flow may miss together.
    suspect = bridged.divergent or estimate.diagnostics["pareto_k"] > HEAVY_TAIL
    # The bridge's own error counts: another integral would not lessen that of a renormalisation.
    enough = bridged.estimate.se <= max(0 if suspect else wanted, FINE)
    if enough or any(slot.discrete for slot in density.slots):
        return estimate
    if goal.evaluations < math.inf:
        return annotate(estimate, _unconfirmed(bridged))
    if estimate.diagnostics.get("modes", 1) > MOST_MODES:
        return estimate
    chains = bridged.rows.reshape(bridged.chains, -1, density.size)
    try:
        other = weighted_evidence(
            density,
            declared,
            rng,
            se=_MARGIN * wanted,
            chains=chains[:, :: 1 + chains.shape[1] // _PLACING],
            least_efficiency=_WORTH_A_CHECK if bridged.estimate.se <= wanted else 0,
        )
    except InputError:  # the model is beyond the reference's limits
        return estimate
    gain = (other.value - estimate.value) / math.hypot(estimate.se, other.se)
    closer = other.se < estimate.se and (gain > -AGREE or not estimate.reliable)
    both = {"evaluations": sum(x.diagnostics.get("evaluations", 0) for x in (estimate, other))}
    estimate, other = (replace(x, diagnostics={**x.diagnostics, **both}) for x in (estimate, other))
    if not (other.reliable and (closer or gain > _FOUND_MORE)):
        return estimate
    # What the bridge doubted may be a fault of the draws, of which the user should still hear.
    doubts = () if bridged.estimate.reliable else bridged.estimate.warnings
    preface = "This value does not rest on the draws. Bridging with them went less well:"
    return annotate(other, [Finding(f"{preface} {text}", harmless=True) for text in doubts])


def _unconfirmed(bridged: Bridged) -> list[Finding]:
    """The doubts that a second opinion would have settled, had there been evaluations for one."""
    se, k = bridged.estimate.se, bridged.estimate.diagnostics["pareto_k"]
    if bridged.divergent and se > _POOR_IF_DIVERGENT:
        sign = "The chains diverged and the proposal fits poorly, so a funnel's neck"
    elif k > MOST_PARETO_K and se > GOOD:
        sign = f"The weights have a heavy tail (Pareto k {k:.2f}), so a neck or a wider mode"
    else:
        return []
    return [Finding(f"{sign} may be missing. Leave max_evaluations out, or reparametrise.")]
