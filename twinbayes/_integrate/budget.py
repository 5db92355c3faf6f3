"""How much work to do. It is counted in evaluations: a clock would make the result vary."""

import math
from typing import NamedTuple

from twinbayes._integrate.target import Target

# The usual work is as many evaluations as take this many operations, which is a second or so.
_USUAL_OPERATIONS, _MOST_USUAL = 2**29, 2**18
_OPERATIONS_A_COORDINATE = 100  # that a proposal adds to each evaluation
_BOUND = 64  # times the usual work
_LEAST_BOUND = 2**20  # evaluations: a few times those of a default fit by NUTS
_REACH = 8  # an error that would take this many times its allowance is given up
_UNSEEN = 8  # a feature that holds a mass of the error's size is to get about that many points
FEWEST_POINTS = 1024


class Goal(NamedTuple):
    """The errors to work toward, and what may be spent on them.

    Attributes
    ----------
    errors
        Pairs of an error and the most work for it, as a multiple of the usual. So a cheap density
        gets a small error, and a costly one the error that is needed.
    of_cdf
        Whether the errors are those of the marginal CDFs, and not of the log integral.
    evaluations
        The most that the target's count of evaluations may reach.
    """

    errors: tuple[tuple[float, float], ...]
    of_cdf: bool = False
    evaluations: float = math.inf

    @classmethod
    def integral(cls, se: float | None = None, evaluations: float | None = None) -> "Goal":
        """For the log integral. By default a Bayes factor gets at least its first two digits."""
        errors = ((se, math.inf),) if se else ((1e-5, 1), (1.5e-3, 16), (0.02, math.inf))
        return cls(errors, evaluations=evaluations or math.inf)

    @classmethod
    def marginals(
        cls, cdf_error: float = 0.01, evaluations: float | None = None, useful: float = 1.0
    ) -> "Goal":
        """For the marginal CDFs. Where it costs little, the error is a quarter of ``cdf_error``.

        It is a quarter of ``useful`` if that is less.
        """
        errors = (min(cdf_error, useful) / 4, 4), (cdf_error, math.inf)
        return cls(errors, True, evaluations or math.inf)

    def beside(self, mass: float) -> "Goal":
        """With room for a missed ``mass``, which adds to the errors, where that can be made."""
        errors = ((math.sqrt(x**2 - mass**2 * (mass < 0.8 * x)), work) for x, work in self.errors)
        return self._replace(errors=tuple(errors))

    def no_finer_than(self, error: float) -> "Goal":
        """The same goal, for a caller that has no use for a smaller error than this."""
        return self._replace(errors=tuple((max(x, error), work) for x, work in self.errors))


class Budget:
    """A goal, as numbers of evaluations of one target."""

    def __init__(self, target: Target, goal: Goal) -> None:
        self._target, self.goal = target, goal
        usual = _USUAL_OPERATIONS / (target.cost + _OPERATIONS_A_COORDINATE * (1 + target.size))
        self.usual = min(2 ** round(math.log2(max(usual, 1))), _MOST_USUAL)
        self.bound = max(_BOUND * self.usual, _LEAST_BOUND)

    @property
    def spent(self) -> int:
        """The evaluations so far."""
        return self._target.evaluations

    @property
    def left(self) -> float:
        """The evaluations that the user's limit still allows."""
        return self.goal.evaluations - self.spent

    @property
    def most_stages(self) -> float:
        """Of annealing: there must be evaluations left to tune it, to try it and to use it."""
        return min(self.left / 4, self.bound) / FEWEST_POINTS

    def share(self, of_usual: float, of_left: float, least: float = 0) -> float:
        """The evaluations for one step of the work: at ``least`` so many, but for the limit."""
        return min(max(of_usual * self.usual, least), of_left * self.left)

    def points(
        self, count: int, error: float, price: float, burden: float = 1.0, in_all: float = 0.0
    ) -> float:
        """How many points to weigh in all, if ``count`` of them give that ``error``.

        One takes ``price`` evaluations, and ``burden`` times the usual work besides those. The
        error ``in_all`` allows for missed mass. Points do little for that, so only a goal with no
        limit on its work pursues it.
        """
        wanted = 0.0
        for goal, work in self.goal.errors:
            allowed = min(work * self.usual, self.bound) / (price * burden)
            left = error if work < math.inf else max(error, in_all)
            needed = count * (left / goal) ** 2 if left < math.inf else math.inf
            if needed > _REACH * allowed:
                allowed = max(allowed / _REACH, min(allowed, self.usual / (price * burden)))
            # A feature that no point lands on leaves no trace in the error, so few cannot claim it.
            fewest = min(_UNSEEN / goal, self.usual / (_UNSEEN * price * burden))
            wanted = max(wanted, fewest, min(needed, allowed))
        return max(wanted, FEWEST_POINTS)
