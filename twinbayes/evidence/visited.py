"""The integral over the modes that the draws show, in whatever proportion they visit them."""

from collections.abc import Sequence

import numpy as np

from twinbayes._numerics import lattice
from twinbayes._numerics.modes import Mode
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.cells import by_cells, occupied
from twinbayes.evidence.pieces import Integral, by_modes, whole
from twinbayes.evidence.run import Chains
from twinbayes.evidence.schedule import POOR
from twinbayes.flow.clusters import MOST_CLUSTERS, clusters, valleys
from twinbayes.flow.partition import outline
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

# These were set by judgement.
_DEEP, _SHALLOW = 40.0, 6.0  # valleys that always part the draws, and that do if the flow fails
_MANY_CELLS = 32  # more modes than that on a grid are first tried together
_A_DIMENSION, _A_LAPLACE = 80, 390  # bounds on the evaluations that measure a mode: each, and all


class Visited:
    """The work on one target's draws. Its integrals leave ``spared`` of the goal's evaluations.

    Attributes
    ----------
    draws
        In the coordinates of a search, in which a discrete state is a cell.
    a_mode
        The most evaluations that it takes to measure one mode's shape and mass.
    """

    def __init__(
        self, target: Target, chains: Chains, rng: np.random.Generator, goal: Goal, spared: float
    ) -> None:
        self._target, self._chains, self._rng = target, chains, rng
        self._limit = goal.evaluations
        self._goal = goal._replace(evaluations=goal.evaluations - spared)
        rows, values, slopes = target.rows(chains.draws)
        rows = lattice.scattered(rows, target.ranges, rng)
        self.draws = Points(rows.T, np.empty((0, len(rows)), int), values, slopes.T)
        sweep = lattice.sweep_cost(target.ranges)
        self.a_mode = _A_DIMENSION * target.dimension + _A_LAPLACE + sweep

    def integral(self) -> Integral:
        cuts = {} if self._target.ranges else valleys(self.draws, _DEEP)
        if (cells := occupied(cuts, self.draws)) <= _MANY_CELLS:
            return self._by_clusters()
        first = by_cells(self._target, self._chains, cuts, self._rng, self._goal)
        one_by_one = cells <= MOST_CLUSTERS and self._affords(self._limit / 2)
        if is_good(first.estimate, self._goal) or not one_by_one:
            return first
        return min(first, self._by_clusters(), key=lambda integral: doubt(integral.estimate))

    def joined_by(self, found: Integral, others: Sequence[Mode]) -> Integral | None:
        """The integral over the modes of ``found`` and the ``others``, if it can be afforded."""
        known = found.modes or self._outlines([np.arange(self.draws.x.shape[1])])
        return self._by_modes([*known, *others]) if known and others else None

    def _by_clusters(self) -> Integral:
        target, draws = self._target, self.draws
        # One proposal gives each state a place of its own, which mostly serves for their modes.
        groups = [] if target.ranges else clusters(target.counted, draws, _DEEP)
        if len(groups) > 1:  # the draws are to be parted anyway, so part them at every valley
            groups = max(groups, clusters(target.counted, draws, _SHALLOW), key=len)
        first = self._by_modes(self._outlines(groups)) if len(groups) > 1 else None
        if first is None:
            first = whole(target, self._chains, self._rng, self._goal)
            if len(groups) > 1:
                message = (
                    f"The draws lie in {len(groups)} modes, and max_evaluations is too small to "
                    "weigh each by itself. The chains' own proportions may be wrong."
                )
                return first._replace(estimate=annotate(first.estimate, [Finding(message)]))
        settled = first.estimate.reliable if target.ranges else is_good(first.estimate, self._goal)
        if settled or not self._affords(self._limit / 4):
            return first
        finer = clusters(target.counted, draws, _SHALLOW)
        second = self._by_modes(self._outlines(finer)) if len(finer) > max(len(groups), 1) else None
        return min(first, second or first, key=lambda integral: doubt(integral.estimate))

    def _outlines(self, groups: Sequence[Array]) -> list[Mode]:
        if not self._affords(len(groups) * self.a_mode):
            return []
        target = self._target
        return [outline(target.counted, self.draws.take(group), target.ranges) for group in groups]

    def _by_modes(self, shapes: Sequence[Mode]) -> Integral | None:
        if not shapes:
            return None
        return by_modes(self._target, self._chains.draws, shapes, self._rng, self._goal)

    def _affords(self, evaluations: float) -> bool:
        return evaluations <= self._limit - self._target.evaluations


def is_good(estimate: Estimate, goal: Goal) -> bool:
    """Whether another way of cutting up the integral is not worth a try."""
    return estimate.reliable and estimate.se <= max(POOR, goal.se)


def doubt(estimate: Estimate) -> tuple[bool, float]:
    """Orders estimates of one integral from the best to the worst."""
    return not estimate.reliable, estimate.se
