"""Stretches of a marginal posterior that no draw visits: a missed mode, or a tail not entered.

With n effective draws, a stretch of probability m stays empty with chance about exp(−n m).
"""

from typing import NamedTuple

import numpy as np

from twinbayes._verdict import scores
from twinbayes._verdict.scores import Allowance, Test
from twinbayes._verdict.variables import Variable
from twinbayes._verdict.wording import numbers, percentage
from twinbayes.values import Array

_CELLS = 400  # of equal probability, whose widths show the density
_VALLEY = 5  # two modes are apart if the density between them falls by this factor
_DRAWS_PER_VISIT = 4  # NUTS can have a bulk ESS above its count of draws, which no stretch gets
_EXPECTED_VISITS = 8  # fewer than these can be missed by chance


class Gap(NamedTuple):
    """The draws of one element leave out the reference's quantiles from ``start`` to ``stop``."""

    variable: Variable
    column: int
    start: float
    stop: float
    chance: float = 1.0

    @property
    def element(self) -> str:
        return self.variable.names[self.column]

    @property
    def mass(self) -> float:
        return self.stop - self.start

    def quantiles(self, levels: Array) -> Array:
        return self.variable.quantiles(levels)[:, self.column]

    def holds_a_mode(self) -> bool:
        """Whether a valley parts the highest density in the gap from the highest outside it."""
        edges = (np.arange(_CELLS) + 0.5) / _CELLS
        inside = (edges[:-1] >= self.start) & (edges[1:] <= self.stop)
        if inside.all() or not inside.any() or self.variable.may_repeat:
            return False
        widths = np.diff(self.quantiles(edges))
        peaks = sorted(np.where(part, widths, np.inf).argmin() for part in (inside, ~inside))
        return bool(widths[peaks[0] : peaks[1] + 1].max() > _VALLEY * widths[peaks].max())

    def as_mode(self) -> str:
        lower, centre, upper = self.quantiles(self.start + self.mass * np.array([0.25, 0.5, 0.75]))
        return (
            f"{self.element} has a mode near {numbers([centre], upper - lower)[0]}, with "
            f"{percentage(self.mass)} of the posterior"
        )

    def as_stretch(self) -> str:
        draws = self.variable.ordered[self.column]
        inner = self.quantiles(np.array([self.start, self.stop]))
        low, high = draws[-1] if self.stop == 1 else inner[0], draws[0]
        if self.start > 0 and self.stop < 1:
            where = "between {} and {}".format(*numbers(inner, inner[1] - inner[0]))
        else:
            side, end = ("below", high) if self.start == 0 else ("above", low)
            where = f"{side} {numbers([end], abs(np.median(draws) - end) / 10)[0]}"
        return (
            f"no draw of {self.element} lies {where}, where the posterior has "
            f"{percentage(self.mass)} of its mass"
        )

    def as_test(self) -> Test:
        """As the least likely gap among all the variable's elements."""
        return Test(self.chance, int(self.variable.judged.sum()), self.as_stretch(), self.element)


def least_likely_gap(variable: Variable, uniform: Array, allowance: Allowance) -> Gap:
    """Of four for each element: either tail, both, and the widest stretch between its draws."""
    ordered = np.sort(uniform.reshape(variable.count, -1).T, axis=1)
    rows, widest = np.arange(len(ordered)), np.diff(ordered, axis=1).argmax(axis=1)
    starts = np.stack([np.zeros(len(rows)), ordered[:, -1], ordered[rows, widest]])
    stops = np.stack([ordered[:, 0], np.ones(len(rows)), ordered[rows, widest + 1]])
    masses = stops - starts - allowance.missed - variable.rounded_mass
    ess, points = allowance.held(variable.tail_visits), allowance.tail_points
    tails = scores.too_few(np.zeros(()), masses[:2], ess, points)
    # Two empty tails together are as unlikely as one visit to a stretch of their joint mass.
    least = ess.min(axis=0)
    both = scores.too_few(1 / least, masses[:2].sum(axis=0), least, points)
    tails = np.minimum(tails, np.where(masses[:2] == masses[:2].max(axis=0), both, 1))
    visits = allowance.held(np.minimum(variable.ess, variable.count / _DRAWS_PER_VISIT))
    # A stretch between draws could have begun at any of them.
    between = variable.count * np.exp(-visits * np.maximum(masses[2] - allowance.bound, 0))
    if variable.derived or variable.may_repeat:  # a reference may blur the edge of a point mass
        between[:] = 1
    chances = np.where(variable.judged, np.fmin(1, 4 * np.vstack([tails, between])), np.inf)
    # Where chances underflow, the wider gap is the worse.
    kind, column = np.unravel_index(np.lexsort([-masses.ravel(), chances.ravel()])[0], masses.shape)
    at = kind, column
    return Gap(variable, int(column), float(starts[at]), float(stops[at]), float(chances[at]))


def mode_missed_by_a_chain(variable: Variable, column: int) -> tuple[Gap, int] | None:
    """A mode of this element that some chain never enters, though another may; and that chain."""
    assert variable.marginal is not None
    ends = np.stack([variable.values.min(axis=1), variable.values.max(axis=1)]).astype(float)
    lowest, highest = variable.marginal.cdf(ends).reshape(2, len(variable.values), -1)[..., column]
    for chain, (low, high) in enumerate(zip(lowest, highest, strict=True)):
        for gap in (Gap(variable, column, 0.0, low), Gap(variable, column, high, 1.0)):
            if gap.mass * variable.values.shape[1] > _EXPECTED_VISITS and gap.holds_a_mode():
                return gap, chain
    return None
