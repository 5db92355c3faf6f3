"""The order of the work: place a proposal over all the mass, freeze it, and weigh fresh points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._integrate import modes, pilot
from twinbayes._integrate.adapt import adapt
from twinbayes._integrate.budget import Budget, Goal
from twinbayes._integrate.clusters import MOST_CLUSTERS
from twinbayes._integrate.improper import diverging
from twinbayes._integrate.missed import NOTABLE, Missed, missed_mass, missed_modes
from twinbayes._integrate.outer import annealed_longer
from twinbayes._integrate.sample import REPLICATES, Diagnosis, WeightedSample
from twinbayes._integrate.sampler import Sampler
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import Trial, held_out
from twinbayes._integrate.weigh import MOST_STATES, Marginals, Report, Workers, sum_states, weigh
from twinbayes._runtime.progress import silent
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, InputError

_ROUNDS = 4  # of fitting a proposal and searching for what it misses
_DOUBTFUL = 30 * NOTABLE  # the least missed mass that can be a doubt
_CHAINS, _LENGTH = 8, 96  # of a pilot run


class Integral(NamedTuple):
    """The weighted points, and the proposal that they came from, if one was needed.

    ``search`` says whether a further search, from some points, finds a mode that it lacks.
    """

    sample: WeightedSample
    sampler: Sampler | None = None
    search: Callable[[Array], bool] | None = None


def integrate(
    target: Target,
    goal: Goal,
    rng: np.random.Generator,
    *,
    chains: Sequence[Array] | Array | None = None,
    starts: Array | None = None,
    marginals: Marginals | None = None,
    keep: int = 2**13,
    workers: Workers = map,
    report: Report = silent,
) -> Integral:
    """The integral of a target, and weighted points of its density.

    Parameters
    ----------
    chains
        Rough draws, as (chain, draw, coordinate). They only place the proposal, and need not be
        right. Without them a pilot run is made.
    starts
        Further points from which to search for modes.
    marginals
        Is shown every weighted point.
    keep
        The most points that the sample holds.
    workers
        Does the batches of points, as ``map`` does.
    """
    budget = Budget(target, goal)
    # Far points overflow, and end with a weight of 0. The matrices are too small for threads.
    with np.errstate(all="ignore"), one_thread():
        if is_summable(target, goal):
            return _counted(
                target, Integral(sum_states(target, rng, marginals=marginals, keep=keep))
            )
        if chains is None:
            report("pilot run")
            chains = pilot_run(target, goal, rng)
        starts = np.vstack(
            [
                *([] if starts is None else starts),
                *(x[-1] for x in chains),
                np.empty((0, target.size)),
            ]
        )
        starts = target.on_lattice(starts)
        draws = pilot.worth_keeping(target, chains) or _at_the_highest(target, starts, budget, rng)
        known = [np.vstack(draws)]
        if (infinite := diverging(target, known[0], budget)).size:
            return _counted(target, Integral(_improper(target, known[0], infinite, marginals)))

        trial, known, missed = _placed(target, known, starts, budget, rng, report)
        held, budget.goal = np.vstack([x[held_out(x)] for x in known]), goal.beside(missed.mass)
        sample = weigh(
            trial, held, budget, rng, marginals=marginals, keep=keep, workers=workers, report=report
        )
        if not len(sample.points):
            raise InputError(
                "No weighted point had any posterior density. The posterior may be improper, or "
                "lie on a surface; check the priors, with model.debug()."
            )
        sample, search = _allowing_for(missed, sample, target), partial(_finds, trial, known)
        return _counted(target, Integral(sample, trial.sampler, search))


def is_summable(target: Target, goal: Goal) -> bool:
    """Whether every coordinate is discrete, and the joint states are few enough to visit."""
    log_states = np.log2(target.state_counts).sum()
    return not target.dimension and log_states <= math.log2(min(goal.evaluations, MOST_STATES))


def pilot_run(target: Target, goal: Goal, rng: np.random.Generator) -> Array:
    """Short chains from the likelier of some scattered starts, as (chain, draw, coordinate)."""
    budget, each = Budget(target, goal), pilot.evaluations(target, _LENGTH)
    if (count := int(min(_CHAINS, budget.share(8, 0.4, 4 * each) / each))) < 1:
        raise InputError(
            f"Without draws, max_evaluations must be at least {math.ceil(each / 400) * 1000:,} for "
            "this model. Allow more, or give its posterior draws."
        )
    starts = target.scattered(4 * count, rng)
    values = np.nan_to_num(target.log_density(starts), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    starts = starts[np.argsort(-values)[: min(count, np.sum(values > -np.inf))]]
    if not len(starts):
        raise InputError(NOWHERE)
    with np.errstate(all="ignore"):
        return pilot.run_chains(target, starts, _LENGTH, rng)


NOWHERE = (
    "The model's density is 0 or NaN wherever it was tried; check that its priors allow the data, "
    "with model.debug()."
)


def _placed(
    target: Target,
    known: list[Array],
    starts: Array,
    budget: Budget,
    rng: np.random.Generator,
    report: Report,
) -> tuple[Trial, list[Array], Missed]:
    """A trial of the final proposal, the rough draws of each mode, and what it still misses."""
    for rounds_left in reversed(range(_ROUNDS)):
        report("fitting the proposal")
        before = budget.spent
        trial, known = adapt(target, known, budget, rng)
        report("searching for modes")
        missed = missed_mass(trial, np.vstack(known), starts, budget, rng)
        while missed.neck and (longer := annealed_longer(trial, budget, rng)):
            trial, missed = longer, missed_mass(longer, np.vstack(known), starts[:0], budget, rng)
        affordable = budget.left > 1.5 * (budget.spent - before) and budget.spent < budget.bound
        if not (rounds_left and affordable and 0 < len(missed.draws) <= MOST_CLUSTERS - len(known)):
            break
        known = pilot.worth_keeping(target, known + missed.draws) or known
        starts = np.vstack([missed.places, starts])
    return trial, known, missed


def _finds(trial: Trial, known: list[Array], starts: Array) -> bool:
    budget, rng = Budget(trial.sampler.target, Goal.marginals()), np.random.default_rng(0)
    with np.errstate(all="ignore"), one_thread():
        missed = missed_modes(trial, np.vstack(known), starts, budget, rng)
    return bool(missed.draws) or missed.mass > _DOUBTFUL


def _at_the_highest(
    target: Target, starts: Array, budget: Budget, rng: np.random.Generator
) -> list[Array]:
    """Draws of a Laplace approximation, which stand in for chains that have all failed."""
    count = int(min(32, budget.share(1, 1 / 8, 2**12) / modes.search_price(target)))
    starts = np.vstack([starts[: count // 2], target.scattered(count // 2 + 1, rng)])
    ends = modes.search(target, starts, rng)
    if not len(ends.points):
        raise InputError(NOWHERE)
    mode = modes.laplace(target, ends.points[ends.values.argmax()])
    return [mode.points(target, rng.standard_normal((max(512, 8 * target.size), target.dimension)))]


def _improper(
    target: Target, draws: Array, positions: Array, marginals: Marginals | None
) -> WeightedSample:
    """There is nothing to weigh. The rough draws stand in, so that the trouble can be looked at."""
    if marginals:
        marginals.add(draws, np.zeros(len(draws)))
    names = target.names(np.isin(np.arange(target.size), positions))
    doubt = (
        f"The posterior is improper: its density does not fall away along {names}, so its integral "
        f"is infinite. Give {names} a proper prior."
    )
    diagnosis = Diagnosis(math.nan, math.nan, 1.0, math.nan, 1.0, math.inf)
    weights, replicates = np.full(len(draws), 1 / len(draws)), np.arange(len(draws)) % REPLICATES
    return WeightedSample(diagnosis, 0.5, draws, weights, replicates, (doubt,))


def _allowing_for(missed: Missed, sample: WeightedSample, target: Target) -> WeightedSample:
    """A little missed mass adds to the errors. More, or an unknown amount, is a doubt."""
    doubts, mass = [], min(missed.mass, 1.0)
    if mass > np.clip(sample.cdf_error, _DOUBTFUL, 100 * NOTABLE):
        bulk = sample.draw(256, np.random.default_rng(0))
        names = (
            target.names_of_outliers(missed.places, bulk)
            if len(missed.places)
            else "some variables"
        )
        doubts.append(
            f"The search found modes or ridges, apart in {names}, that the weighted points do not "
            "cover. Order or constrain the variables, so that fewer modes remain, or allow more "
            "evaluations."
        )
    elif missed.unseen:
        doubts.append(
            f"The posterior has very many modes: {missed.unseen:.0%} of the searches ended at a "
            "new one, so a heavier one may have been missed. Narrow the priors, to leave fewer."
        )
    return replace(
        sample,
        diagnosis=sample.diagnosis._replace(se=math.hypot(sample.diagnosis.se, mass)),
        cdf_error=math.hypot(sample.cdf_error, mass),
        doubts=(*doubts, *sample.doubts),
    )


def _counted(target: Target, integral: Integral) -> Integral:
    integral.sample.counts["evaluations"] = target.evaluations
    return integral
