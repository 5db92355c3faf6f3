"""One proposal put to work: its points so far, and the estimate that they give."""

import numpy as np

from twinbayes.evidence import bridge
from twinbayes.evidence.bridge import COPIES, Sums
from twinbayes.flow.proposal import Proposal, Weighted
from twinbayes.flow.target import Points, Target
from twinbayes.numerics.chains import effective_size
from twinbayes.values import Array

FEWEST_POINTS = 2048
_BLOCK_ELEMENTS = 2**15  # so that a block's arrays stay in the processor's cache
_SUMMARISED_POINTS = 2**14
_SUMMARY_CAP = 10.0  # times the usual weight


class Run:
    """Draws points on request, in blocks, and keeps only sums of them.

    Attributes
    ----------
    draw_summaries
        ``summaries`` of the posterior draws, as (summary, chain, draw).
    draw_means, point_summaries
        Their means over the chains' second halves, and over the first points. Both are weighted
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
        draws: Points,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        self.proposal, self._target = proposal, target
        self._uniforms = proposal.stream(target, COPIES, rng)
        weighed = proposal.weigh(draws)
        self.draw_summaries = summaries(weighed).reshape(-1, chains, draws.x.shape[1] // chains)
        # The proposal was fitted to each chain's first half, which would flatter it.
        self._held_out = np.array_split(weighed.log_weight.reshape(chains, -1), 2, axis=1)[1]
        shift = float(np.nanmedian(weighed.log_weight - weighed.log_control))  # about log Z
        closeness = np.tanh(self._held_out - shift)
        self._n_draws = float(effective_size(closeness[None])[0])
        self.sums = Sums(shift, kept=max(self._held_out.size, 2048))
        kept = np.minimum(1, _SUMMARY_CAP / self.sums.scaled(self._held_out))
        second_halves = np.array_split(self.draw_summaries, 2, axis=2)[1]
        self.draw_means = np.tensordot(second_halves, kept) / kept.sum()
        self.sums.note_outlier(weighed)
        self.point_summaries = WeightedMeans(len(self.draw_summaries))
        self.discrete_summaries = np.arange(len(self.draw_summaries)) > 2 * target.dimension
        self._jumps = bool(target.ranges) or _steps_along_a_line(draws)
        self.extend(FEWEST_POINTS)

    def extend(self, count: int) -> None:
        """Draw until there are ``count`` points, a power of two, and estimate."""
        widest = 2 ** max(2, int(np.log2(_BLOCK_ELEMENTS / COPIES / 2 / self._target.size)))
        while (missing := (count - self.sums.count) // (2 * COPIES)) > 0:
            points = self.proposal.draw(self._target, self._uniforms(min(missing, widest)))
            if self.sums.count < _SUMMARISED_POINTS:
                weights = np.minimum(self.sums.scaled(points.log_weight), _SUMMARY_CAP)
                self.point_summaries.add(summaries(points), weights)
            self.sums.add(points)
            self._jumps |= bool(np.any(points.log_weight[points.log_control > -1] == -np.inf))
        found = bridge.solve(self.sums, self._held_out, self._n_draws)
        # All copies can fall on one side of a jump, and then agree although a point's worth off.
        floor = 1.5 / self.sums.count if self._jumps else 0.0
        self.bridge = found._replace(se=float(np.hypot(found.se, floor)))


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
