"""An anchor: weighted Sobol points of the posterior at one setting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from twinbayes._numerics.tally import REPLICATES, standard_error
from twinbayes._numerics.weights import effective_size
from twinbayes._pymc import counts
from twinbayes._reference import pilot
from twinbayes._reference.adaptation import repeats
from twinbayes._reference.integrand import Integrand
from twinbayes._sensitivity import probes, proposals
from twinbayes._sensitivity.proposals import Placed
from twinbayes._sensitivity.variants import Variant
from twinbayes.flow.conditional_proposal import Batch
from twinbayes.values import Array

MOST_SE = 0.01
# These were chosen by judgement, not tuned.
_LARGEST_SHARE = 0.004  # of one point. Weights with a Pareto tail of k > 0.5 seldom stay below it.
_QUICK_EFFICIENCY = 0.4  # with less, a better proposal is likely to repay its cost
_OWN_SE = 0.4 * MOST_SE  # at the anchor itself, which leaves room for the settings around it
_FEWEST_POINTS, _MOST_POINTS, _MOST_VALUES = 2**12, 2**17, 2**23
_POINTS_ALLOWANCE = 20e6  # microseconds, by the cost model
_LOST_TO_ROUNDING = 1e8  # nats below the bulk, where a log weight has no digits left to reweight
_TOLERATED_MASS = 1e-4  # in a mode that the proposal neglects, or in a neck too narrow for float64
_TOLERATED_DRAWS = 0.01  # the share of the rough draws that may lie where the points do not reach
_WEIGHED_DRAWS = 256
_CENTRAL = 3.0  # in normal scores; further out, a NaN is put down to overflow


class Integral(NamedTuple):
    """The log of a sum of weights, its error, and the largest share that one point has in it."""

    value: float
    se: float
    largest: float

    @property
    def precise(self) -> bool:
        """Whether the error is small, and rests on enough points to be believed."""
        return self.se <= MOST_SE and self.largest <= _LARGEST_SHARE

    @classmethod
    def of(cls, log_weights: Array, replicates: Array) -> "Integral":
        """``replicates`` says which of the independent copies of the sequence each point is of."""
        top = log_weights.max(initial=-np.inf)
        if not np.isfinite(top):
            return cls(-np.inf, np.inf, 1.0)
        sums = np.bincount(replicates, np.exp(log_weights - top), REPLICATES)
        total = sums.sum()
        # The sd of a t variable, so that ±2 se covers 95% although the spread is estimated.
        spread = standard_error(REPLICATES * sums / total)
        spread *= np.sqrt((REPLICATES - 1) / (REPLICATES - 3))
        # A run that lacks one of its largest weights is both too low and too sure.
        return cls(float(top + np.log(total)), float(np.hypot(spread, 1 / total)), 1 / total)


@dataclass(frozen=True, eq=False)
class Anchor:
    """Flat points of one variant's density, whose weights sum to that density's integral.

    Attributes
    ----------
    heights
        The log density at the ``rows``.
    efficiency
        The effective share of the proposal's points.
    outside
        Points of the proposal that are impossible here. Another setting may allow them.
    undefined
        How many central points had a log density of NaN.
    covers
        Whether the points reach the places where the rough draws were.
    modes, neglected
        How many the proposal has, and how many more modes or regions it could not take in.
    """

    variant: Variant
    integrand: Integrand
    ranges: counts.Ranges
    rows: Array
    heights: Array
    log_weights: Array
    replicates: Array
    integral: Integral
    efficiency: float
    outside: Array
    undefined: int
    covers: bool
    modes: int
    neglected: int

    @property
    def sound(self) -> bool:
        """Whether its own evidence is as good as a curve's must be."""
        return self.integral.precise and self.covers


def fit(
    variant: Variant,
    chains: Array | None,
    suspects: Array,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Anchor:
    """From rough ``chains``, or a pilot run. ``suspects`` are flat points that may be modes."""
    density = variant.density
    integrand, chains, rough, ranges, cost = pilot.survey(density, chains, rng)
    suspects = np.vstack([suspects, probes.toward_the_prior(density, rough, rng)])

    groups = pilot.group_chains(integrand, chains, rng)
    if placed := proposals.quick(integrand, groups, suspects, rng):
        anchor = _drawn(variant, integrand, ranges, placed, cost, _QUICK_EFFICIENCY, rng)
        if anchor.efficiency >= _QUICK_EFFICIENCY and anchor.sound:
            return anchor
    placed = proposals.thorough(integrand, groups, suspects, cost, rng, say)
    return _drawn(variant, integrand, ranges, placed, cost, 0.0, rng)


def _drawn(
    variant: Variant,
    integrand: Integrand,
    ranges: counts.Ranges,
    placement: Placed,
    cost: float,
    least_efficiency: float,
    rng: np.random.Generator,
) -> Anchor:
    """Double the points until the error is small enough, or they would cost too much."""
    proposal, size = placement.proposal, variant.density.size
    each = repeats(proposal.block)
    next_batch = proposal.stream(each, REPLICATES, rng)
    point_cost = cost * (2 + proposal.block.evaluations / each)
    most = min(_MOST_POINTS, _MOST_VALUES / size, _POINTS_ALLOWANCE / point_cost)
    parts = [_weighed(next_batch(_FEWEST_POINTS // REPLICATES), integrand, rng)]
    while True:
        rows, heights, log_weights, replicates, unresolved, central = map(
            np.concatenate, zip(*parts, strict=True)
        )
        count = len(rows)
        integral = Integral.of(log_weights - np.log(count), replicates)
        efficiency = effective_size(log_weights) / count
        if integral.se <= _OWN_SE or 2 * count > most or efficiency < least_efficiency:
            break
        parts.append(_weighed(next_batch(count // REPLICATES), integrand, rng))

    possible = (heights > heights[log_weights.argmax()] - _LOST_TO_ROUNDING) & (heights < np.inf)
    kept = possible & (log_weights > -np.inf)
    heavy = integral.value + np.log(_TOLERATED_MASS)
    return Anchor(
        variant=variant,
        integrand=integrand,
        ranges=ranges,
        rows=rows[kept],
        heights=heights[kept],
        log_weights=log_weights[kept] - np.log(count),
        replicates=replicates[kept],
        integral=integral,
        efficiency=efficiency,
        outside=rows[~possible & np.isfinite(rows).all(axis=1)],
        undefined=int(np.sum(central & ~(heights < np.inf))),
        covers=softmax(log_weights)[unresolved].sum() < _TOLERATED_MASS
        and _reaches_the_draws(placement, integral.value + np.log(MOST_SE * count)),
        modes=len(placement.groups),
        neglected=sum(mode.log_mass > heavy for mode in placement.neglected) + placement.short,
    )


def _weighed(batch: Batch, integrand: Integrand, rng: np.random.Generator) -> tuple[Array, ...]:
    """Flat points, log densities, log weights, replicates, and whether unresolved or central."""
    points, log_ratios = np.concatenate(batch.completed.points), batch.completed.log_ratios
    rows = integrand.rows(points, rng)
    # Without a latent block or a change of coordinates, the proposal has found the densities.
    known = batch.outer.shape == points.shape and not (integrand.limits or integrand.turn.angles)
    return (
        rows,
        log_ratios.ravel() if known else integrand.density.log_density(rows),
        batch.log_weights.ravel() + integrand.log_sorting(points),
        np.arange(REPLICATES).repeat(len(rows) // REPLICATES),
        batch.completed.unresolved.repeat(log_ratios.shape[1]),
        np.abs(batch.scores).max(axis=2).ravel() < _CENTRAL,
    )


def _reaches_the_draws(placement: Placed, too_heavy: float) -> bool:
    """One point with the log weight ``too_heavy`` would move the result, and none is expected."""
    draws = np.vstack([x[:: -(-len(x) // _WEIGHED_DRAWS)] for x in placement.groups])
    log_weights = placement.proposal.log_weights(draws)
    return bool(np.mean(log_weights > too_heavy) <= _TOLERATED_DRAWS)
