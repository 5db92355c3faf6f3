"""How much work to do. Times come from a cost model: a clock would make the result vary.

The rates are microseconds, fitted by eye to timings of the flow on one core of an AMD EPYC. The
allowances were chosen so that a usual call takes a second or two there.
"""

import math
from typing import NamedTuple

from twinbayes.evidence.run import FEWEST_POINTS
from twinbayes.flow.target import Target
from twinbayes.flow.train import BATCH

_FLOW_BASE, _FLOW_LINEAR, _FLOW_QUADRATIC = 0.3, 0.1, 2e-4  # a point, by powers of the dimension
_STEP_OVERHEAD = 900  # of the interpreter, in a step of training
_PASSES_A_STEP = 3  # a point in training goes forward, with its score, and back

_TRAINING_ALLOWANCE, _POINTS_ALLOWANCE = 0.38e6, 0.55e6
_USUAL_SIZE, _MOST_GROWTH = 60, 5  # beyond that many parameters the allowances grow in proportion
# Up to about a hundred, steps do far more for the error than points of the same cost.
_ESSENTIAL_STEPS, _ESSENTIAL_OVERRUN = 100, 1.7
FIRST_STEPS, _ROUND_GROWTH = 30, 4

_MORE_POINTS, _MORE_STEPS = 2, 2  # times the usual, for a posterior that the usual work fails on
_INSISTENT_POINTS, _INSISTENT_STEPS = 128, 16  # and for a goal that is insisted on
_UNSEEN = 8  # a feature that holds a mass of the goal's size is to get about that many points


class Goal(NamedTuple):
    """The standard error to stop at, and what may be spent on it.

    Attributes
    ----------
    insist
        Whether to do more than the usual work to reach it.
    evaluations
        The most that the target's count of evaluations may reach.
    share
        The part of the usual work that falls to this integral, if it is one of several.
    """

    se: float = 1e-5
    insist: bool = False
    evaluations: float = math.inf
    share: float = 1.0


class Budget(NamedTuple):
    """The bounds on the work toward one goal, for one target.

    Attributes
    ----------
    fewest_points
        A feature of the posterior that no point lands on leaves no trace in the standard error,
        so a small error may not be claimed from few points.
    usual_points, usual_steps
        For a first attempt.
    most_points, most_steps
        For a second, if the first falls short.
    points_per_step
        How many points cost as much as one step of training.
    """

    goal: Goal
    fewest_points: int
    usual_points: int
    most_points: int
    usual_steps: int
    most_steps: int
    points_per_step: float

    @classmethod
    def of(cls, target: Target, goal: Goal) -> "Budget":
        flow = _FLOW_BASE + _FLOW_LINEAR * target.size + _FLOW_QUADRATIC * target.size**2
        point = target.cost + flow
        step = _STEP_OVERHEAD + BATCH * (target.cost + _PASSES_A_STEP * flow)
        scale = goal.share * min(max(1, target.size / _USUAL_SIZE), _MOST_GROWTH)
        points = max(power_of_two(scale * _POINTS_ALLOWANCE / point), 2 * FEWEST_POINTS)
        fewest = max(min(power_of_two(_UNSEEN / goal.se), points // _UNSEEN), FEWEST_POINTS)
        steps = int(scale * _TRAINING_ALLOWANCE / step)
        steps = max(steps, min(int(_ESSENTIAL_OVERRUN * steps), _ESSENTIAL_STEPS))
        most_points, most_steps = _MORE_POINTS * points, _MORE_STEPS * steps
        if goal.insist:
            most_points = _INSISTENT_POINTS * points
            most_steps = _INSISTENT_STEPS * max(steps, FIRST_STEPS)
        return cls(goal, fewest, points, most_points, steps, most_steps, step / point)

    def points_worth(self, steps: int) -> float:
        """As many points as cost the same as ``steps`` steps, within the bounds."""
        return min(max(steps * self.points_per_step, self.fewest_points), self.most_points)


def rounds(steps: int, first: int = FIRST_STEPS, *, hopeful: bool = True) -> list[int]:
    """The steps, in growing rounds. A restart wastes some, which must be worth the chance."""
    sizes, left, size = [], steps, first
    while left >= (2 if hopeful else _ROUND_GROWTH + 1) * size:
        sizes.append(size)
        left, size = left - size, _ROUND_GROWTH * size
    return [*sizes, left] if left >= FIRST_STEPS // 2 else sizes


def power_of_two(most: float) -> int:
    """The largest that is at most ``most``, or 1."""
    return 2 ** int(math.log2(min(max(most, 1), 2**62)))
