"""One proposal put to work: its points so far, and the estimate that they give."""

import math
from typing import NamedTuple

import numpy as np

from twinbayes._numerics.chains import effective_size
from twinbayes.evidence import bridge
from twinbayes.evidence.bridge import COPIES, Sums
from twinbayes.evidence.outskirts import Outskirts
from twinbayes.flow.proposal import Proposal, Weighted
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array

FEWEST_POINTS = 2048
_BLOCK_ELEMENTS = 2**15  # so that a block's arrays stay in the processor's cache
_SUMMARISED_POINTS = 2**14
_SUMMARY_CAP = 10.0  # times the usual weight
_FEWEST_EFFECTIVE, _MOST_MISSED = 100, 0.5  # points, and posterior mass, for a bridge to converge
UNSEEN_POINTS = 1.5  # the error, in points' worth, from a feature that none landed on; by trial
AGREE = 4.0  # standard errors, within which two estimates are taken to be of the same integral


class Chains(NamedTuple):
    """Draws that come chain after chain, in a ``number`` of chains of one length."""

    draws: Points
    number: int

    def half(self, which: int) -> Points:
        """Each chain's first half (0), to which proposals are fitted, or its second (1)."""
        columns = np.arange(self.draws.x.shape[1]).reshape(self.number, -1)
        return self.draws.take(np.array_split(columns, 2, axis=1)[which].ravel())


class Run:
    """Draws points on request, in blocks, and keeps only sums of them.

    If it is ``wary``, its error allows for the mass that may lie unseen beyond the draws.

    Attributes
    ----------
    draw_summaries
        ``summaries`` of the chains' second halves, as (summary, chain, draw).
    draw_means, point_summaries
        Their means, and the same over the first points. Both are weighted
        down where the proposal is thin, which spares the points' means a heavy-tailed error.
    discrete_summaries
        Which of the summaries are of discrete states.
    bridge
        The estimate so far.
    """

    def __init__(
        self,
        proposal: Proposal,
        target: Target,
        chains: Chains,
        rng: np.random.Generator,
        points: int = FEWEST_POINTS,
        *,
        wary: bool = False,
    ) -> None:
        self.proposal, self.chains, self._target = proposal, chains, target
        draws = chains.draws
        self._uniforms = proposal.stream(target, COPIES, rng)
        weighed, length = proposal.weigh(draws), draws.x.shape[1] // chains.number
        by_chain = summaries(weighed).reshape(-1, chains.number, length)
        self.draw_summaries = np.array_split(by_chain, 2, axis=2)[1]
        # The proposal was fitted to each chain's first half, which would flatter it.
        self._held_out = np.array_split(weighed.log_weight.reshape(-1, length), 2, axis=1)[1]
        log_ratios = np.nan_to_num(weighed.log_weight - weighed.log_control, nan=np.inf)
        shift = float(np.median(log_ratios))  # about log Z
        closeness = np.tanh(self._held_out - shift)
        self._n_draws = float(effective_size(closeness[None])[0])
        self.sums = Sums(shift, kept=max(self._held_out.size, 2048))
        kept = np.minimum(1, _SUMMARY_CAP / self.sums.scaled(self._held_out))
        self.draw_means = np.tensordot(self.draw_summaries, kept) / kept.sum()
        self.sums.note_outlier(weighed)
        self.point_summaries = WeightedMeans(len(self.draw_summaries))
        self.discrete_summaries = np.arange(len(self.draw_summaries)) > 2 * target.dimension
        self._jumps = bool(target.ranges) or _steps_along_a_line(draws)
        wary &= target.dimension > 0
        self._outskirts = Outskirts(draws.x.reshape(-1, chains.number, length)) if wary else None
        self.extend(points)

    @property
    def overlaps(self) -> bool:
        """Whether the points and the draws share enough for the error bar to be believed."""
        return overlap(self.bridge.effective_points, self.bridge.excess_by_draws)

    def extend(self, count: int) -> None:
        """Draw until there are ``count`` points, a power of two, and estimate."""
        widest = 2 ** max(2, int(np.log2(_BLOCK_ELEMENTS / COPIES / 2 / self._target.size)))
        while (missing := (count - self.sums.count) // (2 * COPIES)) > 0:
            places, points = self.proposal.visit(self._target, self._uniforms(min(missing, widest)))
            if self._outskirts:
                # Where the density is 0, as behind a wall, nothing can be hidden.
                controls = np.exp(points.log_control) * (places.log_density > -np.inf)
                self._outskirts.add(places.x, self.sums.scaled(points.log_weight), controls)
            if self.sums.count < _SUMMARISED_POINTS:
                weights = np.minimum(self.sums.scaled(points.log_weight), _SUMMARY_CAP)
                self.point_summaries.add(summaries(points), weights)
            self.sums.add(points)
            self._jumps |= bool(np.any(points.log_weight[points.log_control > -1] == -np.inf))
        found = bridge.solve(self.sums, self._held_out, self._n_draws)
        # All copies can fall on one side of a jump, and then agree although a point's worth off.
        floor = UNSEEN_POINTS / self.sums.count if self._jumps else 0.0
        evidence = np.exp(found.log_evidence - self.sums.shift)
        unseen = self._outskirts.shortfall(evidence) if self._outskirts else 0.0
        self.bridge = found._replace(se=math.hypot(found.se, floor, unseen))


def overlap(effective_points: float, missed: float) -> bool:
    return effective_points >= _FEWEST_EFFECTIVE and missed <= _MOST_MISSED


def better(earlier: Run, later: Run) -> Run:
    """The one with the smaller error, unless the later has found mass that the earlier missed."""
    if earlier.overlaps != later.overlaps:
        return earlier if earlier.overlaps else later
    first, second = earlier.bridge, later.bridge
    found_more = second.log_evidence - first.log_evidence > AGREE * math.hypot(first.se, second.se)
    return later if second.se < first.se or (found_more and later.overlaps) else earlier


def _steps_along_a_line(draws: Points) -> bool:
    """Whether a density on the line changes between neighbours by more than its slope allows."""
    if len(draws.x) != 1:
        return False
    (x,), _, log_density, (slope,) = draws.take(draws.x[0].argsort())
    allowed = 2 * np.diff(x) * np.maximum(np.abs(slope[1:]), np.abs(slope[:-1])) + 1e-3
    return not np.all(np.abs(np.diff(log_density)) <= allowed)


def summaries(points: Weighted) -> Array:
    """Functions with light tails whose means the draws and the weighted points must share.

    They are each coordinate and its square, the squared distance from the centre, and the states.
    """
    z = np.fmin(np.fmax(points.z, -3), 3)  # unlike clip, this also bounds a NaN from an overflow
    return np.vstack([z, z**2, (z**2).sum(axis=0), points.states])


class WeightedMeans:
    """Self-normalised importance sampling, block by block."""

    def __init__(self, size: int) -> None:
        self._by_weight, self._by_square = np.zeros((2, size)), np.zeros((3, size))

    def add(self, values: Array, weights: Array) -> None:
        powers = np.stack([np.ones_like(values), values, values**2])
        self._by_weight += powers[:2] @ weights
        self._by_square += powers @ weights**2

    def mean_and_variance(self) -> tuple[Array, Array]:
        """The variance is doubled, as the two points of an antithetic pair may be alike."""
        total, first = self._by_weight
        mean = first / total
        squares = self._by_square[2] - 2 * mean * self._by_square[1] + mean**2 * self._by_square[0]
        return mean, 2 * np.maximum(squares, 0) / total**2
