"""The integral of a model's density: make it a target, and hand that to the engine."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from twinbayes._integrate import Goal, WeightedSample, integrate
from twinbayes._integrate.adapt import MOST_OUTER
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.engine import is_summable, pilot_run
from twinbayes._integrate.proposals.groups import SummedStates, independent_effects
from twinbayes._integrate.sample import REPLICATES
from twinbayes._integrate.sampler import Sampler
from twinbayes._integrate.weigh import Marginals, Report
from twinbayes._pymc import counts, nuts
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.density import Density
from twinbayes._pymc.symmetry import exchangeable
from twinbayes._pymc.target import ModelTarget
from twinbayes._runtime import parallel
from twinbayes._runtime.progress import silent
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.findings import Finding, annotate

MOST_PARAMETERS = 500_000
MOST_DEPENDENT = 20_000  # outside independent groups
MOST_DISCRETE = 16  # that depend on one another; each about halves the share of effective points
_CHAINS = 4
_MOST_RANGES = 6  # that are tried for the counts that have none
_MOST_TABULATED = 128  # values of a count
_WIDEST_COUNT = 2**30  # the range of a count that has none, in a pilot run
_SUMMATION_ERROR = 1e-14  # relative: what adding up the weights and the log determinants costs


class ModelIntegral(NamedTuple):
    """The engine's result for a model, before any correction for its normalisation.

    Attributes
    ----------
    estimate
        Of the log integral.
    sample
        Its ``points`` are the density's flat rows, with any exchangeable labels in random order.
    model, sampler, search
        The target, and the rest of the engine's ``Integral``.
    """

    estimate: Estimate
    sample: WeightedSample
    model: ModelTarget
    sampler: Sampler | None = None
    search: Callable[[Array], bool] | None = None

    @property
    def several_modes(self) -> bool:
        """Whether the proposal has several flows, or one that can hold several modes."""
        mixture = self.sampler and self.sampler.mixture
        return bool(
            mixture and (mixture.flows[1:] or not mixture.has_chart or self.model.target.ranges)
        )


@quiet()
def integrate_model(
    density: Density,
    goal: Goal,
    rng: np.random.Generator,
    *,
    flat: Collection[str] = (),
    chains: Array | None = None,
    starts: Array | None = None,
    marginals: Callable[[ModelTarget], Marginals] | None = None,
    keep: int = 2**13,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Report = silent,
) -> ModelIntegral:
    """As the engine's ``integrate``, with ``chains`` and ``starts`` in the density's flat rows.

    ``flat`` names the variables with an improper prior. The batches of points go to other processes
    if ``jobs`` is above 1, and to a Dask cluster if there is a ``scheduler``.
    """
    with one_thread():
        report("compiling")
        plain = plain_target(density)
        if not is_summable(plain.target, goal):
            _require_structure(plain, has_draws=chains is not None)
            if chains is None:
                report("pilot run")
                chains = _pilot(plain, goal, rng)
        workers: Any = map
        if scheduler or (jobs or 1) > 1:
            workers = partial(parallel.in_order, jobs=jobs, scheduler=scheduler)
        crowded: dict[counts.Cut, float] = {}
        for _ in range(_MOST_RANGES):
            model, ranges = _shaped(plain, chains, flat, goal, crowded)
            sample, sampler, search = integrate(
                model.target,
                goal,
                rng,
                chains=None if chains is None else [model.points(x) for x in chains],
                starts=None if starts is None else model.points(starts),
                marginals=marginals and marginals(model),
                keep=keep,
                workers=workers,
                report=report,
            )
            sample = replace(sample, points=model.rows(sample.points, rng))
            spent = plain.target.evaluations = model.target.evaluations
            if not (crowded := ranges.crowded(sample)) or spent > goal.evaluations / 2:
                break
            chains = rng.permutation(sample.draw(_CHAINS * 500, rng)).reshape(_CHAINS, 500, -1)
    ranges = ranges.leaving_out(crowded)
    estimate = ranges.allow_for(_estimate(sample, model))
    return ModelIntegral(estimate, sample, model, sampler, search)


def plain_target(density: Density) -> ModelTarget:
    """One whose points are the density's rows, as it must be before there are any draws."""
    require_size(density)
    return ModelTarget(density, _any_ranges(density))


def require_size(density: Density) -> None:
    """Refuse at once a model that is too large whatever its structure."""
    if density.size > MOST_PARAMETERS:
        _refuse(density, np.ones(density.size, bool), "parameters", MOST_PARAMETERS)


def _require_structure(model: ModelTarget, *, has_draws: bool) -> None:
    """Refuse too many parameters that depend on one another, before any long work."""
    target = model.target
    dependent = np.ones(target.size, bool)
    if len(target.discrete) > MOST_DISCRETE and (summed := SummedStates.of(target)):
        dependent[summed.latent] = False
    discrete = dependent & model.density.discrete
    if discrete.sum() > (MOST_OUTER if has_draws else MOST_DISCRETE):
        kind = "discrete parameters that depend on one another"
        _refuse(model.density, discrete, kind, MOST_OUTER if has_draws else MOST_DISCRETE)
    if not dependent.all() or not target.function:
        if dependent.sum() > MOST_OUTER:
            kind = "parameters " + (
                "beside its discrete states" if target.function else "and no gradient"
            )
            _refuse(model.density, dependent, kind, MOST_OUTER)
    elif target.size > MOST_DEPENDENT:
        variables = sorted(target.variables.values(), key=len, reverse=True)
        dependent[independent_effects(target.interactions().hessian, variables)[0]] = False
        if dependent.sum() > MOST_DEPENDENT:
            _refuse(
                model.density, dependent, "parameters outside independent groups", MOST_DEPENDENT
            )


def _refuse(density: Density, counted: Array, kind: str, most: int) -> None:
    largest = max(density.slots, key=lambda slot: counted[slot.slice].sum()).name
    raise InputError(
        f"The model has {counted.sum():,} {kind}, the most of them in {largest}, and the limit is "
        f"{most:,}. Integrate or sum some out, or check the model on fewer groups."
    )


def _any_ranges(density: Density) -> dict[int, tuple[int, int]]:
    positions = np.flatnonzero(density.discrete)
    if not positions.size:
        return {}
    ends = np.clip(density.supports()[positions], -_WIDEST_COUNT, _WIDEST_COUNT)
    ends = np.where(np.isnan(ends), [-_WIDEST_COUNT, _WIDEST_COUNT], ends).astype(int).tolist()
    return {i: (low, high) for i, (low, high) in zip(positions.tolist(), ends, strict=True)}


def _pilot(model: ModelTarget, goal: Goal, rng: np.random.Generator) -> Array:
    """NUTS, where it applies and its longest run would keep within any limit."""
    target = model.target
    # A costly model gets a rougher start, which the adaptation makes up for.
    usual = Budget(target, goal).usual
    tune, draws, depth = (250, 250, 8) if usual >= 2**13 else (200, 100, 6)
    if usual >= 2**12 and 32 < target.size <= 256:  # a flow over so many needs more to be fitted by
        draws = 500
    # nutpie cannot move along a coordinate on which the density does not depend.
    smooth = target.function and np.all(target(model.density.initial_point(0)[None])[1] != 0)
    if target.ranges or not smooth or _CHAINS * (tune + draws) * 2**depth > goal.evaluations / 2:
        return pilot_run(target, goal, rng)
    try:
        chains, stats = nuts.flat_draws(
            model.density,
            seed=int(rng.integers(2**31)),
            draws=draws,
            chains=_CHAINS,
            tune=tune,
            target_accept=0.8,
            maxdepth=depth,
            tries=16,  # a chain that starts very far out can stay stuck there
        )
    except nuts.StalledError:
        return pilot_run(target, goal, rng)
    target.evaluations += int(stats["n_steps"].sum()) * (tune + draws) // draws  # with the warm-up
    return chains


def _shaped(
    plain: ModelTarget,
    chains: Array | None,
    flat: Collection[str],
    goal: Goal,
    crowded: Iterable[counts.Cut],
) -> tuple[ModelTarget, counts.Ranges]:
    """The target that suits the rough draws: their counts' ranges, angles and labels."""
    density, target = plain.density, plain.target
    if chains is None:
        return plain, counts.Ranges({}, {})
    rows = np.concatenate(chains)
    rows = rows[np.isfinite(rows).all(axis=1)]
    ranges = counts.ranges(density, lambda: rows, crowded)
    some = rows[:: len(rows) // 1024 + 1]

    def function(x: Array) -> tuple[Array, Array]:
        return target(target.on_lattice(x))

    symmetries = exchangeable(density, some, function, goal.evaluations / 10) if len(some) else []
    model = ModelTarget(density, ranges.limits, flat, Turn.about(density, rows), symmetries)
    if not is_summable(model.target, goal) and (spread := _wide_counts(model)):
        model = ModelTarget(
            density, ranges.limits, flat, Turn.about(density, rows), symmetries, spread
        )
    model.target.evaluations = target.evaluations
    return model, ranges


def _wide_counts(model: ModelTarget) -> list[int]:
    """The ordered discrete coordinates that are not summed, with too many values for a table."""
    target, summed = model.target, SummedStates.of(model.target)
    ordered = (
        rv for rv in model.density.model.free_RVs if not isinstance(rv.owner.op, pm.Categorical)
    )
    positions = np.concatenate([np.empty(0, int), *(target.variables[rv.name] for rv in ordered)])
    wide = target.discrete[np.greater(target.state_counts, _MOST_TABULATED)]
    return np.setdiff1d(np.intersect1d(wide, positions), summed.latent if summed else ()).tolist()


def _estimate(sample: WeightedSample, model: ModelTarget) -> Estimate:
    value, se, effective, k, *_ = sample.diagnosis
    method, diagnostics = "importance sampling", dict(sample.counts)
    if effective == math.inf:
        method = "sum over all states" if model.target.size else "log likelihood"
        diagnostics["degrees_of_freedom"] = math.inf
    else:
        method = f"annealed {method}" if diagnostics.get("stages") else method
        diagnostics |= {
            "effective_points": effective,
            "pareto_k": k,
            "degrees_of_freedom": REPLICATES - 1,
        }
    if math.isfinite(value):
        se = math.hypot(se, _SUMMATION_ERROR * (model.target.size + abs(value)))
    notes = [
        Finding(
            f"{len(x.labels)} labels of {', '.join(dict(x.axes))} are exchangeable, so all "
            f"{math.factorial(len(x.labels)):,} of their orders were counted.",
            harmless=True,
        )
        for x in model.symmetries
    ]
    estimate = Estimate(value, se, method, diagnostics=diagnostics)
    return annotate(estimate, [*map(Finding, sample.doubts), *notes])
