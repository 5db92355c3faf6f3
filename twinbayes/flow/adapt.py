"""A sequence of ever better proposals, each made only if the last did not suffice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from twinbayes.flow.architecture import deepen
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target
from twinbayes.flow.train import train

_COMPARED = 512


def improvements(
    gaussian: Proposal,
    target: Target,
    draws: Points,
    rounds: Sequence[int],
    rng: np.random.Generator,
) -> Iterator[Proposal]:
    """The best proposal after each round of that many steps of training; one if there are none."""

    def closest(*proposals: Proposal) -> Proposal:
        return min(proposals, key=lambda proposal: _misfit(proposal, target, draws, rng))

    others = (
        first_proposal(draws, gaussian.states, scores=scores, warped=warped)
        for scores, warped in [(True, True), (False, False), (False, True)]
    )
    best = _with_refitted_states(closest(gaussian, *others), target, rng)
    if not (rounds and target.dimension):
        yield best
        return
    best = deepen(best, draws)
    for steps in rounds:
        # Training goes astray where the gradient misleads, as it does beside a wall.
        best = _with_refitted_states(closest(best, train(best, target, steps, rng)), target, rng)
        yield best


def _with_refitted_states(proposal: Proposal, target: Target, rng: np.random.Generator) -> Proposal:
    """Weighted points know the discrete states' probabilities better than sticky chains do."""
    if not target.ranges:
        return proposal
    uniforms = proposal.stream(target, 1, rng)
    blocks = [proposal.draw(target, uniforms(512)) for _ in range(16)]
    log_weight = np.concatenate([block.log_weight for block in blocks])
    weights = np.exp(np.minimum(log_weight - np.sort(log_weight)[-20], 0))
    if not weights.sum() ** 2 / (weights @ weights) > 1000:
        return proposal
    states = np.hstack([block.states for block in blocks])
    refitted = States.fit(states, target.state_counts, weights / weights.mean())
    return proposal._replace(states=replace(refitted, marked=proposal.states.marked))


def _misfit(proposal: Proposal, target: Target, draws: Points, rng: np.random.Generator) -> float:
    """How much log(p/q) varies over draws and fresh points: from 0, if not at all, to 1."""
    some = draws.take(slice(None, None, max(1, draws.x.shape[1] // _COMPARED)))
    uniforms = proposal.stream(target, 1, rng)(_COMPARED // 2)
    samples = proposal.weigh(some), proposal.draw(target, uniforms)
    log_ratios = np.concatenate([sample.log_weight - sample.log_control for sample in samples])
    # A wild fit, as to a stuck chain, gives ratios so large that rounding makes them all agree.
    log_ratios[np.spacing(np.abs(log_ratios)) > 1] = np.nan
    gaps = np.tanh((log_ratios - np.nanmedian(log_ratios)) / 2)
    return float(np.mean(np.nan_to_num(gaps, nan=1) ** 2))
