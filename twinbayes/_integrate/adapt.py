"""Choose which coordinates form a latent block, by the proposal that each choice leads to."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from twinbayes._integrate import blocks
from twinbayes._integrate.blocks import Block
from twinbayes._integrate.budget import FEWEST_POINTS, Budget
from twinbayes._integrate.outer import OuterProposal
from twinbayes._integrate.proposals.candidates import EASY_SIZE
from twinbayes._integrate.proposals.conditional import NoLatent
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import (
    FAIR,
    GOOD,
    MOST_UNREACHED,
    POOR,
    Trial,
    cheapest,
)
from twinbayes._numerics.weights import resample, tempered, truncated
from twinbayes.values import Array, InputError

MOST_OUTER = 2000  # coordinates: a flow holds dense square matrices
_HOPELESS = 100.0  # a variance of the log weights that annealing would take too long over


def adapt(
    target: Target, modes: list[Array], budget: Budget, rng: np.random.Generator
) -> tuple[Trial, list[Array]]:
    """The best trial from rough draws of each of the ``modes``, and the draws that it rests on."""
    trial = _best(target, modes, budget, rng)
    if _misplaced(trial, modes) and min(budget.left, budget.bound) > budget.spent:
        batch = trial.batch
        weights = tempered(batch.log_weights, len(batch.points) / 4)
        modes = [batch.points[resample(weights, len(batch.points), rng)]]
        trial = _best(target, modes, budget, rng)
    return trial, modes


def _best(
    target: Target, modes: Sequence[Array], budget: Budget, rng: np.random.Generator
) -> Trial:
    """A flow over all the coordinates is preferred to a latent block only if it is plainly good.

    It can miss a funnel's neck with no loss of efficiency, and a block cannot. So once a search has
    added to the draws, a block is tried first.
    """
    # The rest is for the search, and for the answer.
    limit = budget.spent + min(0.45 * budget.left, budget.bound / 2)
    start = partial(OuterProposal, target, modes, budget, limit, rng)
    whole = start(Block(NoLatent(target))) if target.size <= EASY_SIZE else None
    scarce = budget.left < 8 * FEWEST_POINTS  # a block takes more than that for each
    if whole and (scarce or (whole.best.variance < FAIR and not modes[1:])):
        return whole.improved()

    found: list[Trial] = []
    unpromising: list[Block] = []
    for block in blocks.blocks(target, np.vstack(modes), budget, rng):
        if block.conditional.outer.size > MOST_OUTER:
            continue
        if budget.spent > limit and (whole or found):
            break
        # A block that leaves no outer coordinate has no funnel to remove.
        if not whole:
            rival = _HOPELESS
        elif block.conditional.outer.size:
            rival = math.log1p(max(whole.best.variance, FAIR))
        else:
            rival = min(math.log1p(whole.best.variance), GOOD)
        if not block.variance < rival:
            unpromising.append(block)
            continue
        found.append(trial := start(block).improved())
        quick = trial.points_wanted(budget) * trial.price < budget.bound / 8
        tolerated = POOR**2 if quick or block.conditional.exact else 1 + POOR
        good = trial.work < tolerated * trial.price and trial.unreached < MOST_UNREACHED
        if good or _misplaced(trial, modes):
            return trial
    # An exact marginal is easier to fit than the whole, which can only win by being cheaper.
    exact = [trial.work for trial in found if trial.sampler.conditional.exact]
    beaten = whole and whole.best.work > min(exact, default=math.inf) * POOR**4
    if found and target.size > 2 * EASY_SIZE:  # training so large a flow takes minutes
        beaten = cheapest(*found).variance < POOR**2
    if target.size <= MOST_OUTER and (budget.spent < limit or not found) and not beaten:
        found.append((whole or start(Block(NoLatent(target)))).improved())
    if unpromising and (
        not found or (cheapest(*found).variance > POOR**2 and budget.spent < limit)
    ):
        found.append(start(min(unpromising, key=lambda block: block.variance)).improved())
    if not found:
        raise InputError(
            f"More than {MOST_OUTER:,} of the parameters in {target.names(np.ones(target.size))} "
            "are neither independent nor nearly Gaussian given the others. Integrate some out, or "
            "check the model on fewer groups."
        )
    return cheapest(*found, *([whole.best] if whole else []))


def _misplaced(trial: Trial, modes: Sequence[Array]) -> bool:
    """Whether a block was fitted to rough draws that its weighted points show to be off."""
    conditional = trial.sampler.conditional
    if conditional.exact or modes[1:] or not FAIR < trial.variance < POOR**4:
        return False
    rough = modes[0][:, conditional.outer]
    mean = softmax(truncated(trial.batch.log_weights)) @ np.nan_to_num(trial.outer)
    return bool(np.any(np.abs(mean - rough.mean(axis=0)) > rough.std(axis=0)))
