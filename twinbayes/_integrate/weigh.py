"""The points that make the answer: fresh ones from a frozen proposal, until the goal is met."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._integrate.budget import FEWEST_POINTS, Budget
from twinbayes._integrate.sample import (
    FEWEST_EFFECTIVE,
    REPLICATES,
    Diagnosis,
    Reservoir,
    Totals,
    WeightedSample,
)
from twinbayes._integrate.sampler import Batch, Sampler
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import Trial
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, InputError

type Workers = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like ``map``. The results come in order, so the answer does not depend on who does the work."""


class Report(Protocol):
    """Hears how the work is getting on: the step, and then the error and the share that is done."""

    def __call__(self, step: str, error: float = math.nan, done: float = 0.0) -> None: ...


class Marginals(Protocol):
    """Sees every weighted point."""

    def add(self, points: Array, log_weights: Array) -> None: ...
    def cdf_error(self) -> float: ...


MOST_STATES = 2**20  # that are summed one by one: about a second of evaluations
_BATCH_VALUES = 2**17
_STORED_VALUES = 2**25
_FEWEST_HELD = 400  # draws, or half as many: enough to show 1% of the mass out of reach
_TOLERATED = 0.01  # a share of the mass; up to this, what is missed only adds to the error


def weigh(
    trial: Trial,
    held: Array,
    budget: Budget,
    rng: np.random.Generator,
    *,
    marginals: Marginals | None,
    keep: int,
    workers: Workers,
    report: Report,
) -> WeightedSample:
    """``held`` are rough draws that the proposal was not fitted to."""
    sampler, target, of_cdf = trial.sampler, trial.sampler.target, budget.goal.of_cdf
    most = budget.share(1 / 64, 1 / 24, max(2**12, _FEWEST_HELD * trial.price)) / trial.price
    held = held[:: math.ceil(len(held) / max(most, 16))]
    held_weights = sampler.weigh(held, rng)[0]

    uniforms, reservoir = sampler.uniforms(rng, of_cdf=of_cdf), _reservoir(target, keep, rng)
    # Newton's method makes the price of a point vary, so a limit needs a margin.
    price = trial.price * (1 if trial.price == round(trial.price) else 1.2)
    affordable = _rounded(budget.left / price, math.floor)
    if affordable * price > budget.left:
        raise InputError(
            f"max_evaluations={budget.goal.evaluations:,} was used up in placing the points, and "
            "leaves too few to weigh them. Allow more."
        )
    most_a_batch = np.clip(_BATCH_VALUES / target.size, 64 if target.size > 2**14 else 256, 8192)
    totals, lost, undefined = None, 0.0, 0
    count, wanted = 0, min(FEWEST_POINTS, affordable)
    while wanted > count:
        sizes, before = _batches(count, wanted, int(most_a_batch)), target.evaluations
        tasks = ((uniforms(size // REPLICATES), rng.integers(2**63)) for size in sizes)
        for batch in workers(partial(_draw, sampler), tasks):
            target.evaluations = before = before + batch.evaluations
            more = Totals.of(batch.log_weights, batch.replicates, batch.log_controls)
            totals = totals.plus(more) if totals else more
            lost += batch.lost(trial.log_integral) * len(batch.points)
            undefined += batch.undefined
            reservoir.add(batch.points, batch.log_weights, batch.replicates)
            if marginals:
                marginals.add(batch.points, batch.log_weights)
            if totals.points < wanted and totals.points % 1024 == 0 and target.cost > 2**14:
                error = _error(totals.diagnosis(), None, of_cdf)
                planned = budget.points(totals.points, error, trial.price, trial.burden)
                report("weighing", error, totals.points / max(planned, wanted))
        assert totals
        count = totals.points
        # The draws that outweigh every point show mass that the points have not reached.
        beyond = -np.expm1(
            np.fmin(totals.log_unit + np.log(totals.largest.max()) - held_weights, 0)
        )
        missed = math.hypot(beyond.mean(), lost / count, totals.drift)
        found = (own := totals.diagnosis()).allowing_for(missed)
        error = _error(found, None, of_cdf)
        for each in (None, marginals):  # reading the marginals is slow, so it is rare
            noise = _error(own, each, of_cdf)
            if (planned := budget.points(count, noise, trial.price, trial.burden, error)) > count:
                break
        if found.doubt:  # only more points can settle it
            shortfall = max(FEWEST_EFFECTIVE / max(found.effective, 1), 1) * 2
            planned = max(planned, min(count * shortfall, budget.bound / trial.price / 4))
        report("weighing", max(error, noise), count / max(planned, count))
        wanted = min(_rounded(min(planned, 2 * count), math.ceil), affordable)

    unreached, lost = float(beyond.mean()), lost / count
    points, log_weights, replicates = reservoir.kept()
    doubts = []
    if found.doubt and len(points):
        names = target.names_of_outliers(_heaviest(trial, points, log_weights), held)
        doubts.append(
            f"{found.doubt} The proposal fits worst in {names}: the posterior is far from normal "
            "there, or improper. Try tighter priors, or integrate some variables out."
        )
    if unreached > max(_TOLERATED, 3 / len(held)) and not found.doubt:
        doubts.append(
            f"{unreached:.0%} of the rough draws lie where the weighted points do not reach, "
            f"mostly in {target.names_of_outliers(held[beyond > 0], held)}."
        )
    if lost > _TOLERATED:
        outer = target.names(np.isin(np.arange(target.size), sampler.conditional.outer))
        doubts.append(
            f"About {lost:.0%} of the posterior may lie where the weighted points cannot follow "
            f"it: too narrow for float64, or far from normal given {outer or 'the data'}. If the "
            "model is centred, write it not centred."
        )
    counts: dict[str, float] = {
        "points": count,
        "undefined": undefined,
        "latent_coordinates": len(sampler.conditional.latent),
        "modes": len(sampler.mixture.flows),
        "stages": sampler.schedule.stages if sampler.schedule else 0,
    }
    return WeightedSample(
        found,
        _error(found, marginals, of_cdf=True),
        points,
        softmax(log_weights) if len(points) else log_weights,
        replicates,
        tuple(doubts),
        counts,
    )


def sum_states(
    target: Target, rng: np.random.Generator, *, marginals: Marginals | None, keep: int
) -> WeightedSample:
    """The exact sum for a target that has only a few discrete states, in random order."""
    counts = np.array(target.state_counts, int)[:, None]
    order, reservoir = rng.permutation(counts.prod()), _reservoir(target, max(keep, 2**15), rng)
    totals, undefined = [], 0
    for indices in np.array_split(order, -(-len(order) // 2**13)):
        states = indices // (counts.cumprod(axis=0) // counts) % counts
        values = target.log_density(points := target.join(np.empty((0, len(indices))), states))
        undefined += int(np.sum(~(values < np.inf)))
        values = np.where(values < np.inf, values, -np.inf)
        totals.append(logsumexp(values))
        # A sum has no noise, so its points belong to no replicate.
        reservoir.add(points, values, np.full(len(points), -1))
        if marginals:
            marginals.add(points, values)
    points, log_weights, replicates = reservoir.kept()
    if not len(points):
        log_weights, replicates = np.zeros(1), np.full(1, -1)
        points = target.join(np.empty((0, 1)), 0 * counts)
    doubt = (
        f"The log density is NaN or +∞ in {undefined:,} of the {len(order):,} states, which were "
        "counted as impossible. Give those states a prior probability of 0, or mend the model."
    )
    diagnosis = Diagnosis(float(logsumexp(totals)), 0.0, math.inf, math.nan, 0.0, 0.0)
    doubts = (doubt,) if undefined else ()
    return WeightedSample(
        diagnosis, 0.0, points, softmax(log_weights), replicates, doubts, {"states": len(order)}
    )


def _draw(sampler: Sampler, task: tuple[Array, int]) -> Batch:
    uniforms, seed = task
    with np.errstate(all="ignore"), one_thread():
        return sampler.draw(uniforms, np.random.default_rng(seed))


def _reservoir(target: Target, keep: int, rng: np.random.Generator) -> Reservoir:
    return Reservoir(min(keep, _STORED_VALUES // max(target.size, 1)), rng.spawn(1)[0])


def _error(found: Diagnosis, marginals: Marginals | None, of_cdf: bool) -> float:
    """No CDF is claimed to be better than one from as many independent draws as are effective."""
    if not of_cdf:
        return found.se
    least = max(0.5 / math.sqrt(max(found.effective, 1)), found.unseen)
    return max(least, marginals.cdf_error()) if marginals else least


def _rounded(count: float, direction: Callable[[float], int]) -> float:
    """To three leading bits: Sobol points are the more even, the rounder their number."""
    if count == math.inf:
        return count
    unit = max(2 ** (int(math.log2(max(count, 1))) - 2), 2 * REPLICATES)
    return max(direction(count / unit), 1) * unit


def _batches(count: int, wanted: float, most: int) -> list[int]:
    """Powers of two that add up to what is missing."""
    sizes = []
    while count < wanted:
        sizes.append(2 ** int(math.log2(min(wanted - count, most))))
        count += sizes[-1]
    return sizes


def _heaviest(trial: Trial, points: Array, log_weights: Array) -> Array:
    heaviest, conditional = points[np.argsort(-log_weights)[:16]], trial.sampler.conditional
    if conditional.exact:  # the weights then depend on the outer coordinates alone
        heaviest[:, conditional.latent] = np.median(points[:, conditional.latent], axis=0)
    return heaviest
