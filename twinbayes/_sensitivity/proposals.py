"""The proposals for an anchor: a quick one for a plain posterior, and then ``tb.reference``'s."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinbayes._numerics.modes import Mode
from twinbayes._reference import pilot
from twinbayes._reference.integrand import Integrand
from twinbayes._reference.placement import place
from twinbayes._sensitivity import probes
from twinbayes.flow.conditional_choice import no_block
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.mixture import Mixture, without_states
from twinbayes.flow.states import States
from twinbayes.values import Array

# These were chosen by judgement, not tuned.
_WEIGHED_DRAWS, _ADDED_DRAWS = 64, 256
_TOLERATED_FAR_MASS = 0.01  # as the probes reckon it, which is seldom too little
_WANTED = 10_000  # effective points, for an error of 0.01


class Placed(NamedTuple):
    """A proposal, the rough draws of each of its modes, and the modes that it could not take in.

    It falls ``short`` if there is mass beyond its reach even so.
    """

    proposal: Nested
    groups: list[Array]
    neglected: list[Mode]
    short: bool = False


def quick(
    integrand: Integrand, groups: list[Array], suspects: Array, rng: np.random.Generator
) -> Placed | None:
    """A Gaussian copula, unless it neglects one of the ``suspects`` or of a search's summits.

    A funnel is refused too: its density rises without bound in the neck, where the search ends.
    """
    density = integrand.density
    if len(groups) != 1 or integrand.symmetries or integrand.limits or not density.differentiable:
        return None
    (draws,) = groups
    heights, gradients = integrand(draws)
    no_states = States.fit(np.empty((0, 0), int), [])
    points = without_states(draws, heights, gradients)
    copula = first_proposal(points, no_states, scores=True, warped=True)
    proposal = Nested(Mixture((copula,), np.ones(1)), no_block(integrand, groups), None)

    starts = probes.starts(density, rng)
    tried = integrand.points(np.vstack([suspects, probes.summits(integrand, starts, rng)]), rng)
    high = tried[probes.matter(integrand.log_density(tried), heights, density.size)]
    some = draws[:: -(-len(draws) // _WEIGHED_DRAWS)]
    usual, found = np.split(proposal.log_weights(np.vstack([some, high])), [len(some)])
    if not np.all(found < np.median(usual) + probes.LOG_NOTABLE_WEIGHT):
        return None
    far = _far_mass(integrand, proposal, groups, starts, probes.NOTABLE_MASS, rng)
    return None if len(far) else Placed(proposal, groups, [])


def thorough(
    integrand: Integrand,
    groups: list[Array],
    suspects: Array,
    cost: float,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Placed:
    """A reference's. If that has missed some mass, it is placed again with draws there."""
    trial, groups, neglected = place(integrand, groups, cost, _WANTED, rng, say)
    proposal, starts = trial.proposal, probes.starts(integrand.density, rng)
    points = integrand.points(suspects, rng)
    summits = pilot.Summits(points, integrand.log_density(points))
    missed = pilot.neglected_modes(
        integrand, summits, groups, proposal.log_weights, trial.log_evidence
    )
    added = pilot.draws_of(missed, rng)
    if len(far := _far_mass(integrand, proposal, groups, starts, probes.NOTABLE_MASS, rng)):
        added.append(_draws_around(far, proposal, groups[0], rng))
    if not added:
        return Placed(proposal, groups, neglected)
    trial, all_groups, neglected = place(integrand, groups + added, cost, _WANTED, rng, say)
    far = _far_mass(integrand, trial.proposal, groups, starts, _TOLERATED_FAR_MASS, rng)
    return Placed(trial.proposal, all_groups, neglected, short=bool(len(far)))


def _far_mass(
    integrand: Integrand,
    proposal: Nested,
    groups: list[Array],
    starts: Array,
    least_mass: float,
    rng: np.random.Generator,
) -> Array:
    """Of the outer coordinates, with any latent block integrated out: a funnel then has no neck."""
    outer = proposal.block.outer
    return probes.far_mass(
        lambda x: proposal.marginal(x)[0],
        lambda x: proposal.log_weights(_completed(x, proposal, rng)),
        [group[:, outer] for group in groups],
        integrand.points(starts, rng)[:, outer],
        probes.subsets(integrand.density, rng)[:, outer],
        least_mass,
        rng,
    )


def _draws_around(far: Array, proposal: Nested, bulk: Array, rng: np.random.Generator) -> Array:
    """Normal, with the centre and the spread of the points ``far``, or else the bulk's spread."""
    spread = np.where(
        np.ptp(far, 0) > 0, far.std(axis=0), bulk[:, proposal.block.outer].std(axis=0)
    )
    size = max(_ADDED_DRAWS, 4 * bulk.shape[1]), far.shape[1]
    return _completed(rng.normal(np.median(far, axis=0), spread, size), proposal, rng)


def _completed(outer: Array, proposal: Nested, rng: np.random.Generator) -> Array:
    """Whole points, with the latent block drawn from its Laplace approximation."""
    block = proposal.block
    z = rng.standard_normal((len(outer), 1, block.latent.size))
    return block.join(outer, block.given(outer).colour(z) if z.size else z)
