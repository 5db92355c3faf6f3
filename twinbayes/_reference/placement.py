"""Place a proposal over every mode of a model's posterior."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._numerics.modes import Mode
from twinbayes._pymc.conditional import given_others
from twinbayes._reference import adaptation, pilot, profiles
from twinbayes._reference.adaptation import Trial
from twinbayes._reference.integrand import Integrand
from twinbayes.flow.conditional import Block
from twinbayes.flow.conditional_choice import choose_block, no_block
from twinbayes.values import Array

MOST_MODES = 32
_SEARCH_ROUNDS = 4
_POOR = 0.25  # an efficiency at which a larger block, or none, is worth a try
_LENIENCY = 10.0
# In microseconds of the density's evaluations, as its cost model counts them.
_CHOICE_ALLOWANCE, _TRAINING_ALLOWANCE = 1e6, 60e6


class Placement(NamedTuple):
    """The last trial of a proposal, the rough draws behind it, and the modes that it neglects."""

    trial: Trial
    groups: list[Array]
    neglected: list[Mode]


def place(
    integrand: Integrand,
    groups: list[Array],
    cost: float,
    wanted: float,
    rng: np.random.Generator,
    say: Callable[[str], None],
    least_efficiency: float = 0.0,
) -> Placement:
    """From ``groups`` of rough draws, for a run of ``wanted`` effective points.

    A proposal that starts below ``least_efficiency`` is not trained.
    """
    say("searching for modes")
    searches = pilot.search(integrand, groups, cost, rng)
    summits = searches[0]
    groups = groups or pilot.highest_mode(integrand, summits, rng)

    def neglected_by(trial: Trial) -> list[Mode]:
        weigh = trial.proposal.log_weights
        found = (
            pilot.neglected_modes(integrand, x, groups, weigh, trial.log_evidence) for x in searches
        )
        return [mode for some in found for mode in some]

    def stretches_of(trial: Trial) -> list[Array]:
        bulk, highest = max(groups, key=len), summits.points[np.argsort(-summits.heights)]
        return profiles.neglected_stretches(
            integrand, trial.proposal, bulk, highest, trial.log_evidence, rng
        )

    for rounds_left in reversed(range(_SEARCH_ROUNDS)):
        say("fitting the proposal")
        trial = adaptation.first_trial(integrand, _block(integrand, groups, cost), groups, rng)
        if not rounds_left:
            break
        found = pilot.draws_of(neglected_by(trial), rng) or stretches_of(trial)
        if not found:
            break
        groups = (groups + found)[:MOST_MODES]

    say("training the proposal")
    allowance = _TRAINING_ALLOWANCE / (cost + integrand.density.size / 10)
    improve = partial(
        adaptation.improve, groups=groups, wanted=wanted, allowance=allowance, rng=rng
    )
    if trial.efficiency < _POOR:
        wider = _block(integrand, groups, cost, _LENIENCY)
        if wider.latent.size > trial.proposal.block.latent.size:
            other = adaptation.first_trial(integrand, wider, groups, rng)
            trial = max(trial, other, key=lambda x: x.efficiency)
    if trial.efficiency < least_efficiency:
        return Placement(trial, groups, neglected_by(trial))
    trial = improve(integrand, trial)
    if trial.efficiency < _POOR and trial.proposal.block.latent.size:
        whole = adaptation.first_trial(integrand, no_block(integrand, groups), groups, rng)
        whole = improve(integrand, whole)
        # The block is the safer in a funnel, whose neck a flow can miss with no loss of efficiency.
        trial = whole if whole.efficiency > 5 * trial.efficiency else trial
    # A stretch of unknown mass counts as a mode that could hold it all.
    far = [Mode(x.mean(0), np.diag(x.std(0)), trial.log_evidence) for x in stretches_of(trial)]
    return Placement(trial, groups, neglected_by(trial) + far)


def _block(
    integrand: Integrand, groups: Sequence[Array], cost: float, leniency: float = 1.0
) -> Block:
    """Variables on the whole line come first, the largest first: scales have transforms."""
    density = integrand.density
    transforms = [density.model.rvs_to_transforms[rv] for rv in density.model.free_RVs]
    ranked = sorted(
        (transform is not None, slot.slice.start - slot.slice.stop, slot.slice.start)
        for slot, transform in zip(density.slots, transforms, strict=True)
        if not slot.discrete
    )
    candidates = [
        np.arange(start, start - minus_size)
        for bounded, minus_size, start in ranked
        if -minus_size > (3 if bounded else 0)
    ]
    if not (candidates and density.differentiable and density.size > 1):
        return no_block(integrand, groups)
    probes = int(np.clip(_CHOICE_ALLOWANCE / (cost * density.size * len(candidates)), 8, 48))
    block = choose_block(integrand, candidates, groups, probes, leniency)
    if integrand.limits or integrand.turn.angles:  # its points are not the density's own
        return block
    return replace(block, shortcut=given_others(density, block.latent))
