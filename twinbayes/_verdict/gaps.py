"""Stretches of a marginal posterior that no draw visits: a missed mode, or a tail not entered.

With n effective draws, a stretch of probability m stays empty with chance about exp(−n m).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.scores import Test
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array

_CELLS = 400  # of equal probability, whose widths show the density
_VALLEY = 5  # two modes are apart if the density between them falls by this factor
_DRAWS_PER_VISIT = 4  # NUTS can have a bulk ESS above its count of draws, but not in a tail
_NOTEWORTHY = 8  # n m; below this a gap could never be significant
_MOST_GAPS = 8


class Gap(NamedTuple):
    """The draws of one element leave out the reference's quantiles from ``start`` to ``stop``."""

    variable: Variable
    column: int
    start: float
    stop: float
    chance: float

    @property
    def element(self) -> str:
        return self.variable.names[self.column]

    def quantiles(self, levels: Array) -> Array:
        return self.variable.quantiles(levels)[:, self.column]

    @property
    def centre(self) -> float:
        """The median of the mass that was missed."""
        return float(self.quantiles(np.array([(self.start + self.stop) / 2]))[0])

    def holds_a_mode(self) -> bool:
        """Whether a valley parts the highest density in the gap from the highest outside it."""
        edges = (np.arange(_CELLS) + 0.5) / _CELLS
        widths = np.diff(self.quantiles(edges))
        inside = (edges[:-1] >= self.start) & (edges[1:] <= self.stop)
        if inside.all() or not inside.any():
            return False
        peaks = sorted(np.where(part, widths, np.inf).argmin() for part in (inside, ~inside))
        return bool(widths[peaks[0] : peaks[1] + 1].max() > _VALLEY * widths[peaks].max())

    def as_mode(self) -> str:
        return (
            f"{self.element} has a mode near {self.centre:.4g}, with {self.stop - self.start:.0%} "
            "of the posterior"
        )

    def as_test(self) -> Test:
        """Of a gap that holds a mode."""
        return Test(self.chance, 1, f"{self.as_mode()}, that no chain visits", self.element)

    def as_stretch(self) -> str:
        draws = self.variable.columns[..., self.column]
        low, high = self.quantiles(np.array([self.start, self.stop]))
        where = f"between {low:.4g} and {high:.4g}"
        if self.start == 0 or self.stop == 1:
            where = f"below {draws.min():.4g}" if self.start == 0 else f"above {draws.max():.4g}"
        return (
            f"No draw of {self.element} lies {where}, where the posterior has "
            f"{self.stop - self.start:.1%} of its mass"
        )


def find_gaps(variable: Variable, uniform: Array, error: float) -> Iterator[Gap]:
    """Each element's widest gap, if that is noteworthy. ``error`` bounds the reference's."""
    if variable.derived or variable.may_repeat:
        return
    ordered = np.sort(uniform.reshape(-1, uniform.shape[-1]).T, axis=1)
    ends = np.pad(ordered, [(0, 0), (1, 1)], constant_values=(0, 1))
    widest = np.diff(ends, axis=1).argmax(axis=1)
    start, stop = (ends[np.arange(len(ends)), widest + side] for side in (0, 1))
    visits = np.minimum(variable.ess, variable.count / _DRAWS_PER_VISIT)
    expected = np.where(variable.judged, visits * (stop - start - error), 0)
    for j in np.argsort(-expected)[:_MOST_GAPS].tolist():
        if expected[j] > _NOTEWORTHY:
            yield Gap(variable, j, start[j], stop[j], float(np.exp(-expected[j])))


def mode_missed_by_a_chain(variable: Variable, column: int, uniform: Array) -> Gap | None:
    """A mode of this element that some chain never enters, though another may."""
    for chain in uniform[..., column]:
        for start, stop in ((0.0, chain.min()), (chain.max(), 1.0)):
            gap = Gap(variable, column, start, stop, 1.0)
            if (stop - start) * len(chain) > _NOTEWORTHY and gap.holds_a_mode():
                return gap
    return None


def swapped_with(gap: Gap, variables: Sequence[Variable]) -> str:
    """An element that has the same marginal, and lies in the mode that was missed; or ""."""
    mean, sd = (moment[gap.column] for moment in gap.variable.moments)
    low, high = gap.quantiles(np.clip([gap.start, gap.stop], 1e-3, 1 - 1e-3))
    own = np.median(gap.variable.columns[..., gap.column], axis=1)
    chain = int(np.argmax((own < low) | (own > high)))
    for variable in variables:
        means, sds = variable.moments
        medians = np.median(variable.columns[chain], axis=0)
        alike = (np.abs(means - mean) < 0.1 * sd) & (np.abs(sds - sd) < 0.1 * sd)
        for j in np.flatnonzero(alike & (low < medians) & (medians < high)).tolist():
            if variable.names[j] != gap.element:
                return variable.names[j]
    return ""
