"""The integral of a density with several modes, as a sum of one bridge for each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp, softmax

from twinbayes.evidence import local_draws
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.integrate import final_run, report
from twinbayes.evidence.run import UNSEEN_POINTS, Chains
from twinbayes.flow.partition import Partition
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.target import Points, Target
from twinbayes.numerics.modes import Mode
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

# These were set by judgement.
FEWEST_EVALUATIONS = 700  # for one bridge
_FEWEST_DRAWS, _AMPLE_DRAWS = 400, 1000  # of a mode; with fewer it is given draws of its own
_CHAINS = 4  # into which a mode's draws are cut
_SLIGHT = 1e-3  # a share of the mass: so light a mode adds its doubts to the error, and no warning
_MARGIN = 0.7  # on the goal, as the modes' shares are only guessed beforehand
_MISJUDGED = 0.05  # the total variation between the draws' shares and the true ones that is noted
_REMOTE = 1e-3  # a mode is outside another if it is further out than all but this share of its mass
_LEAST_IS_WORST = ("effective_draws", "effective_points")


class Integral(NamedTuple):
    """An estimate, with the proposal for each of its ``modes``. A lone one need not be named."""

    estimate: Estimate
    proposals: Sequence[Proposal]
    modes: Sequence[Mode] = ()

    def log_excess(self, points: Points) -> Array:
        """By how much the density exceeds all that the proposals allow for, at each point."""
        log_weights = [proposal.weigh(points).log_weight for proposal in self.proposals]
        return np.min(log_weights, axis=0) - self.estimate.value


def whole(target: Target, chains: Chains, rng: np.random.Generator, goal: Goal) -> Integral:
    run = final_run(target, chains, rng, goal)
    return Integral(report(run), [run.proposal])


def by_modes(
    target: Target, draws: Points, modes: Sequence[Mode], rng: np.random.Generator, goal: Goal
) -> Integral | None:
    """The sum over the ``modes``, or None if the goal leaves too few evaluations for them."""
    partition = Partition(modes)
    labels = partition.assign(draws.x.T, rng)
    visits = np.bincount(labels, minlength=len(modes))
    allowed = (goal.evaluations - target.evaluations) / len(modes)
    can_sample = allowed > 2 * local_draws.EVALUATIONS
    fewest = max(_AMPLE_DRAWS if can_sample else _FEWEST_DRAWS, _CHAINS * target.size)
    if allowed < FEWEST_EVALUATIONS or (visits.min() < fewest and not can_sample):
        return None
    guesses = np.maximum(softmax([mode.log_mass for mode in modes]), 1 / len(modes))
    parts = []
    for k, mode in enumerate(modes):
        function = partition.piece(target.function, k)
        piece = replace(target, function=function, evaluations=0, undefined=0)
        if visits[k] < fewest:
            own = piece.at_rows(local_draws.local_draws(piece.counted, mode, rng))
        else:
            x, states, values, slopes = draws.take(
                np.flatnonzero(labels == k)[visits[k] % _CHAINS :]
            )
            values, slopes = partition.times_share(k, x.T, values, slopes.T)
            own = Points(x, states, values, slopes.T)
        se = _MARGIN * goal.se / math.sqrt(guesses[k])
        part = Goal(se, goal.insist, allowed, min(1, 2 / len(modes)))
        others = np.array([other.centre for other in modes if other is not mode])
        parts.append(_with_holes(whole(piece, Chains(own, _CHAINS), rng, part), others))
        target.evaluations += piece.evaluations
        target.undefined += piece.undefined
    estimate = _sum([part.estimate for part in parts], visits / visits.sum())
    return Integral(estimate, [part.proposals[0] for part in parts], modes)


def _with_holes(part: Integral, centres: Array) -> Integral:
    """A narrow mode within a wide one leaves a hole in it, which all the points may have missed."""
    n, size = centres.shape
    z = part.proposals[0].weigh(Points(centres.T, np.empty((0, n), int), np.zeros(n), centres.T)).z
    if not np.any((z**2).sum(axis=0) < chdtri(size, _REMOTE)):
        return part
    se = math.hypot(part.estimate.se, UNSEEN_POINTS / part.estimate.diagnostics["points"])
    return part._replace(estimate=replace(part.estimate, se=se))


def _sum(parts: Sequence[Estimate], visited: Array) -> Estimate:
    """The estimates' errors are independent. ``visited`` is each one's share of the draws."""
    values = np.array([part.value for part in parts])
    shares = softmax(values)
    errors = [
        part.se if part.reliable or share > _SLIGHT else 1.0
        for part, share in zip(parts, shares, strict=True)
    ]
    weighty = [part for part, share in zip(parts, shares, strict=True) if not share <= _SLIGHT]
    diagnostics = {
        name: float(
            (np.min if name in _LEAST_IS_WORST else np.max)([x.diagnostics[name] for x in weighty])
        )
        for name in parts[0].diagnostics
    } | {"points": sum(part.diagnostics["points"] for part in parts), "modes": len(parts)}
    doubted = max((x for x in weighty if not x.reliable), key=lambda x: x.value, default=None)
    findings = [Finding(text) for text in (doubted.warnings if doubted else ())]
    if (misjudged := np.abs(shares - visited).sum() / 2) > _MISJUDGED:
        message = (
            f"The posterior has {len(parts)} modes, and the draws misplace {misjudged:.0%} of its "
            "mass among them. The evidence weighs each mode by itself and is not affected, but "
            "any other summary of these draws is."
        )
        findings.append(Finding(message, harmless=True))
    se = float(np.linalg.norm(shares * errors))
    total = Estimate(float(logsumexp(values)), se, parts[0].method, diagnostics=diagnostics)
    return annotate(total, findings)
