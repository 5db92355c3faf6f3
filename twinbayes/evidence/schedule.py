"""The order of the work: improve a proposal while that pays, and then draw points from it.

The first attempt trains a general flow. Only if its error is large, or above one that is insisted
on, or its weights have a heavy tail, does a second look for structure in the draws and train for
longer. The better result stands.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from twinbayes.evidence.bridge import HEAVY_TAIL
from twinbayes.evidence.budget import FIRST_STEPS, Budget, power_of_two, rounds
from twinbayes.evidence.run import Chains, Run, better
from twinbayes.flow import candidates
from twinbayes.flow.adapt import PROBES, STATE_POINTS, Adapter
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.sparse_basis import HESSIANS
from twinbayes.flow.states import States
from twinbayes.flow.target import Target
from twinbayes.flow.train import BATCH

# These were set by judgement.
POOR = 5e-3  # an error that gets a second attempt unasked; none of the zoo's is so large
GOOD = 2e-3  # the error at which that attempt stops, and that needs no second opinion
FINE = 2e-4  # an error that the reference seldom betters, and that excuses a heavy tail
_CLOSE = 0.01  # a misfit at which the search for structure stops
_HOPELESS = 100  # times too few points, beyond which a short round of training will not do
_STRUCTURE_STEPS = 500  # the search for structure costs about as much as that many steps
_LARGEST_STRUCTURED = {False: 128, True: 400}  # parameters, by whether the goal is insisted on
_FEWEST_EFFECTIVE = 0.1  # the share of effective points below which an error bar is not believed
_MOST_CANDIDATES = 24  # misfits and pilot runs, counted generously
_GIVING_UP = 4  # times the usual points, which are spent even on a goal that is out of reach


class Schedule:
    """The work on one target. It keeps within the limit on evaluations, if that is ``ample``."""

    def __init__(
        self, target: Target, chains: Chains, budget: Budget, rng: np.random.Generator
    ) -> None:
        self._target, self._chains, self._budget, self._rng = target, chains, budget, rng
        self._fitted = chains.half(0)
        self._states = States.fit(self._fitted.states, target.state_counts)
        self._adapter = Adapter(target, chains.half(1), rng)

    @property
    def ample(self) -> bool:
        """Whether the evaluations left allow for a first attempt."""
        return self._affords(self._budget.usual_steps)

    def final_run(self) -> Run:
        budget, goal = self._budget, self._budget.goal
        first = self._first_attempt()
        tolerated, aim = (FINE, FINE) if self._may_lack_a_neck(first) else (POOR, GOOD)
        wanted = goal.se if goal.insist else max(goal.se, tolerated)
        if first.overlaps and first.bridge.se <= wanted:
            return first
        if goal.insist and self._reaches_goal(first, _STRUCTURE_STEPS):
            return first
        if not self._affords(budget.most_steps, HESSIANS * self._target.size):
            if first.overlaps and first.bridge.se <= POOR:
                self._spend(first, budget.most_points)
            return first
        if not goal.insist:
            self._budget = Budget.of(self._target, goal._replace(se=max(goal.se, aim)))
        return better(first, self._work_through(self._further(first.proposal), budget.most_points))

    def _first_attempt(self) -> Run:
        gaussian = candidates.gaussian(self._fitted, self._states).proposal
        run = Run(gaussian, self._target, self._chains, self._rng)
        if self._reaches_goal(run, FIRST_STEPS):
            return run
        hopeful = self._shortfall(run, FIRST_STEPS) < _HOPELESS
        sizes = rounds(self._budget.usual_steps, hopeful=hopeful)
        proposals = self._adapter.improvements(gaussian, self._fitted, sizes)
        return self._work_through(_stages(proposals, sizes[1:]), self._budget.usual_points)

    def _may_lack_a_neck(self, run: Run) -> bool:
        """A small error with a heavy tail, which structure mends far sooner than the reference."""
        continuous = not self._target.ranges
        return continuous and run.bridge.se <= POOR and run.sums.pareto_k() > HEAVY_TAIL

    def _further(self, trained: Proposal) -> Iterator[tuple[Proposal, int]]:
        """The stages of the second attempt, which sets out from the first's ``trained`` flow."""
        target, budget, adapter = self._target, self._budget, self._adapter
        if not target.dimension:
            yield adapter.with_refitted_states(trained), 0
            return
        fits = candidates.simple(target, self._fitted, self._states)
        if target.size <= _LARGEST_STRUCTURED[budget.goal.insist]:
            fits = chain(fits, candidates.structured(target, self._fitted, self._states))
        ranked = adapter.ranked(fits, _CLOSE * min(budget.goal.se / GOOD, 1))
        first, *sizes = rounds(budget.most_steps, max(budget.usual_steps // 2, FIRST_STEPS)) or [0]
        fresh = next(candidate for candidate in ranked if candidate.trainable).deepened()
        flow = adapter.closest(trained, adapter.trained(fresh, first))
        if adapter.closest(flow, ranked[0].proposal) is not flow and not ranked[0].trainable:
            yield ranked[0].proposal, 0
            return
        yield from _stages(chain([flow], adapter.training(flow, sizes)), sizes)

    def _work_through(self, stages: Iterator[tuple[Proposal, int]], most_points: int) -> Run:
        """The run of the first proposal to reach the goal more cheaply than by further training."""
        for proposal, steps in stages:
            run = Run(proposal, self._target, self._chains, self._rng)
            if steps and self._reaches_goal(run, steps, most_points):
                return run
        self._spend(run, most_points)
        return run

    def _reaches_goal(self, run: Run, steps: int, most_points: float = math.inf) -> bool:
        """Go on with the run if it promises to cost less than ``steps`` steps of training."""
        if not self._shortfall(run, steps) < 1:
            return False
        # A failed try may use up only a part of what is left.
        limit = min(2 * self._budget.points_worth(steps), most_points, self._left / 16)
        self._spend(run, limit)
        return run.bridge.se <= self._budget.goal.se

    def _shortfall(self, run: Run, steps: int) -> float:
        """The points that plain Monte Carlo would need, over those that cost ``steps`` steps."""
        if run.bridge.effective_points < _FEWEST_EFFECTIVE * run.sums.count:
            return np.inf
        needed = run.sums.count * np.square(run.bridge.se / self._budget.goal.se)
        return needed / self._budget.points_worth(steps)

    def _spend(self, run: Run, limit: float) -> None:
        spend(run, self._budget, min(limit, power_of_two(run.sums.count + self._left)))

    def _affords(self, steps: int, others: int = 0) -> bool:
        choosing = _MOST_CANDIDATES * (PROBES + STATE_POINTS // 4 * bool(self._target.ranges))
        return self._left >= 2 * (BATCH * steps + choosing + others + self._budget.usual_points)

    @property
    def _left(self) -> float:
        return self._budget.goal.evaluations - self._target.evaluations


def _stages(proposals: Iterator[Proposal], sizes: list[int]) -> Iterator[tuple[Proposal, int]]:
    """Each proposal, with the steps of training that would lead to the next: 0 for the last."""
    return zip(proposals, [*sizes, 0], strict=False)


def spend(run: Run, budget: Budget, limit: float) -> None:
    """Double the points until the goal or the limit is reached."""
    run.extend(min(budget.fewest_points, power_of_two(limit)))
    while run.bridge.se > budget.goal.se and (count := run.sums.count) < limit:
        # Beyond the usual work, give up a goal that even an error falling as 1/points would miss.
        hopeless = count * run.bridge.se / budget.goal.se > limit
        if count >= budget.usual_points * _GIVING_UP and hopeless:
            return
        run.extend(2 * count)
