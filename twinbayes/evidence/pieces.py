"""The integral of a density with several modes, as a sum of one bridge for each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp, softmax

from twinbayes._numerics.modes import Mode
from twinbayes.evidence import local_draws
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.integrate import final_run, report
from twinbayes.evidence.run import UNSEEN_POINTS, Chains
from twinbayes.flow.partition import Partition
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

# These were set by judgement.
FEWEST_EVALUATIONS = 700  # for one bridge
LOG_THIN = math.log(20)  # the excess of a density over a proposal that is too thin for it
_SAMPLED, _FEWEST_SAMPLED = 2**13, 128  # draws at which leaks are sought: in all, and of a piece
_FEWEST_DRAWS, _AMPLE_DRAWS = 400, 1000  # of a mode; with fewer it is given draws of its own
_CHAINS = 4  # into which a mode's draws are cut
_SLIGHT = 1e-3  # a share of the mass: so light a mode adds its doubts to the error, and no warning
_MARGIN = 0.7  # on the goal, as the modes' shares are only guessed beforehand
_MISJUDGED = 0.05  # the total variation between the draws' shares and the true ones that is noted
_REMOTE = 1e-3  # a mode is outside another if it is further out than all but this share of its mass
_SAMPLING_ALLOWANCE = 60e6  # microseconds
_LEAST_IS_WORST = ("effective_draws", "effective_points")


class Integral(NamedTuple):
    """An estimate, with the proposal for each of its ``modes``. A lone one need not be named.

    ``with_states`` gives points any states that the proposals have and the target has not.
    """

    estimate: Estimate
    proposals: Sequence[Proposal]
    modes: Sequence[Mode] = ()
    with_states: Callable[[Points], Points] = lambda points: points

    def log_excess(self, points: Points) -> Array:
        """By how much the density exceeds all that the proposals allow for, at each point."""
        points = self.with_states(points)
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
    rows, values, slopes = target.rows(draws)
    labels = partition.assign(rows, rng)
    visits = np.bincount(labels, minlength=len(modes))
    allowed = (goal.evaluations - target.evaluations) / len(modes)
    sampling = local_draws.evaluations(target.ranges)
    # A sweep of many discrete coordinates takes as many evaluations.
    slow = bool(target.ranges) and len(modes) * sampling * target.cost > _SAMPLING_ALLOWANCE
    can_sample = allowed > 2 * sampling and not slow
    fewest = max(_AMPLE_DRAWS if can_sample else _FEWEST_DRAWS, _CHAINS * target.size)
    if allowed < FEWEST_EVALUATIONS or (visits.min() < fewest and not can_sample):
        return None
    guesses = np.maximum(softmax([mode.log_mass for mode in modes]), 1 / len(modes))
    parts, samples = [], []
    for k, mode in enumerate(modes):
        function = partition.piece(target.function, k)
        piece = replace(target, function=function, evaluations=0, undefined=0)
        if visits[k] < fewest:
            own = piece.at_rows(local_draws.local_draws(piece.counted, mode, target.ranges, rng))
        else:
            kept = np.flatnonzero(labels == k)[visits[k] % _CHAINS :]
            shared = partition.times_share(k, rows[kept], values[kept], slopes[kept])
            own = target.points(rows[kept], *shared)
        se = _MARGIN * goal.se / math.sqrt(guesses[k])
        part = Goal(se, goal.insist, allowed, min(1, 2 / len(modes)))
        others = np.delete([other.centre for other in modes], k, axis=0)
        centres = target.points(others, np.zeros(len(others)), others)
        parts.append(_with_holes(whole(piece, Chains(own, _CHAINS), rng, part), centres))
        samples.append(own)
        target.evaluations += piece.evaluations
        target.undefined += piece.undefined
    estimate = _sum([part.estimate for part in parts], visits / visits.sum())
    leaked = _leaked(target, partition, parts, samples)
    estimate = replace(estimate, se=math.hypot(estimate.se, leaked))
    return Integral(estimate, [part.proposals[0] for part in parts], modes)


def _with_holes(part: Integral, centres: Points) -> Integral:
    """A narrow mode within a wide one leaves a hole in it, which all the points may have missed."""
    z = part.proposals[0].weigh(centres).z
    if not np.any((z**2).sum(axis=0) < chdtri(len(z), _REMOTE)):
        return part
    se = math.hypot(part.estimate.se, UNSEEN_POINTS / part.estimate.diagnostics["points"])
    return part._replace(estimate=replace(part.estimate, se=se))


def _leaked(
    target: Target, partition: Partition, parts: Sequence[Integral], samples: Sequence[Points]
) -> float:
    """The share of the mass that the pieces hold in other modes, out of their proposals' reach.

    A piece's own draws are too few to show it. The ``samples`` of the other pieces do, weighted by
    the ratio of the two shares.
    """
    each = max(_SAMPLED // len(parts), _FEWEST_SAMPLED)
    thinned = (x.take(np.linspace(0, len(x.log_density) - 1, each, dtype=int)) for x in samples)
    draws, owners = reduce(Points.joined, thinned), np.arange(len(parts)).repeat(each)
    log_shares, _ = partition.log_shares(target.rows(draws)[0])
    log_ratios = log_shares - log_shares[owners, np.arange(len(owners))]
    masses = softmax([part.estimate.value for part in parts])[owners] / each
    leaked = 0.0
    for part, log_ratio in zip(parts, log_ratios, strict=True):
        log_excess = part.log_excess(draws._replace(log_density=draws.log_density + log_ratio))
        missed = (log_ratio < 0) & (log_excess > LOG_THIN)
        leaked += masses[missed] @ np.exp(log_ratio[missed])
    return float(leaked)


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
