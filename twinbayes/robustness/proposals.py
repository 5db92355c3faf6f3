"""The proposals for an anchor: a quick one for a plain posterior, and then ``tb.reference``'s."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinbayes.flow.conditional_choice import no_block
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.mixture import Mixture, without_states
from twinbayes.flow.states import States
from twinbayes.numerics.modes import Mode
from twinbayes.references import pilot
from twinbayes.references.integrand import Integrand
from twinbayes.references.placement import place
from twinbayes.robustness import probes
from twinbayes.values import Array

# These were chosen by judgement, not tuned.
_LOG_NOTABLE_WEIGHT = 4.0  # above the draws' median: such a place would seldom get a point
_WEIGHED_DRAWS = 64
_WANTED = 10_000  # effective points, for an error of 0.01


class Placed(NamedTuple):
    """A proposal, the rough draws of each of its modes, and the modes that it could not take in."""

    proposal: Nested
    groups: list[Array]
    neglected: list[Mode]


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

    tried = integrand.points(np.vstack([suspects, probes.summits(integrand, rng)]), rng)
    high = tried[probes.matter(integrand.log_density(tried), heights, density.size)]
    some = draws[:: -(-len(draws) // _WEIGHED_DRAWS)]
    usual, found = np.split(proposal.log_weights(np.vstack([some, high])), [len(some)])
    if not np.all(found < np.median(usual) + _LOG_NOTABLE_WEIGHT):
        return None
    return Placed(proposal, groups, [])


def thorough(
    integrand: Integrand,
    groups: list[Array],
    suspects: Array,
    cost: float,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Placed:
    """A reference's, placed a second time if its own search has missed a mode at the suspects."""
    trial, groups, neglected = place(integrand, groups, cost, _WANTED, rng, say)
    points = integrand.points(suspects, rng)
    summits = pilot.Summits(points, integrand.log_density(points))
    weigh = trial.proposal.log_weights
    if missed := pilot.neglected_modes(integrand, summits, groups, weigh, trial.log_evidence):
        groups = groups + pilot.draws_of(missed, rng)
        trial, groups, neglected = place(integrand, groups, cost, _WANTED, rng, say)
    return Placed(trial.proposal, groups, neglected)
