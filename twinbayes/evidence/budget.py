"""How much work to do. Times come from a cost model: a clock would make the result vary."""

import math
from typing import NamedTuple

from twinbayes.evidence.run import FEWEST_POINTS
from twinbayes.flow.target import Target
from twinbayes.flow.train import BATCH

FIRST_STEPS = 30
_ALLOWANCE = 0.38e6  # microseconds for training, and as many again for points
_INSISTENT_EFFORT = 100


class Goal(NamedTuple):
    """The standard error to stop at, and whether to do more than the usual work to reach it."""

    se: float = 1e-5
    insist: bool = False


class Budget(NamedTuple):
    """The error to stop at, and the bounds on the work.

    Attributes
    ----------
    fewest_points
        A feature of the posterior that no point lands on leaves no trace in the standard error,
        so a small error may not be claimed from few points.
    points_per_step
        How many points cost as much as one step of training.
    """

    goal: float
    fewest_points: int
    usual_points: int
    most_points: int
    most_steps: int
    points_per_step: float

    @classmethod
    def of(cls, target: Target, goal: Goal) -> "Budget":
        flow = 0.3 + 0.1 * target.size + 2e-4 * target.size**2
        point, step = target.cost + flow, 900 + BATCH * (target.cost + 3 * flow)
        allowance = _ALLOWANCE * min(max(1, target.size / 60), 5)
        points = max(_power_of_two(1.3 * allowance / point), 2 * FEWEST_POINTS)
        fewest = max(min(_power_of_two(8 / goal.se), points // 8), FEWEST_POINTS)
        effort = _INSISTENT_EFFORT if goal.insist else 1
        steps = int(allowance / step)
        # Up to about a hundred, steps do far more for the error than points of the same cost.
        steps = max(10 * steps, 500) if goal.insist else max(steps, min(int(1.7 * steps), 100))
        return cls(goal.se, fewest, points, _power_of_two(points * effort), steps, step / point)

    def points_worth(self, steps: int) -> float:
        """As many points as cost the same as ``steps`` steps, within the bounds."""
        return min(max(steps * self.points_per_step, self.fewest_points), self.most_points)

    def rounds(self, *, hopeful: bool) -> list[int]:
        """The steps, in growing rounds. A restart wastes some, which must be worth the chance."""
        rounds, left, size = [], self.most_steps, FIRST_STEPS
        while left >= (2 if hopeful else 5) * size:
            rounds.append(size)
            left, size = left - size, 4 * size
        return [*rounds, left] if left >= FIRST_STEPS // 2 else rounds


def _power_of_two(most: float) -> int:
    return 2 ** int(math.log2(min(max(most, 1), 2**62)))
