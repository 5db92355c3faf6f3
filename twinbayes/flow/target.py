"""The function to integrate, and points at which it is known.

Below this level arrays hold one point a column, so that each coordinate is a contiguous row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twinbayes._numerics import lattice
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes.values import Array

_REMOTE = -7.0  # a log relevance
_OVERFLOWED = 1e100  # a coordinate


class Points(NamedTuple):
    """Continuous coordinates and discrete states, with the log density and its gradient."""

    x: Array
    states: Array
    log_density: Array
    gradient: Array

    def take(self, columns: Array | slice) -> "Points":
        return Points(*(array[..., columns] for array in self))

    def joined(self, other: "Points") -> "Points":
        return Points(*(np.hstack(pair) for pair in zip(self, other, strict=True)))


@dataclass
class Target:
    """An unnormalised log density, with a count of its use.

    Attributes
    ----------
    function
        Gives the log density and its gradient at each row of an (n, size) array.
    ranges
        The lowest and highest value of each discrete coordinate, by position. Within this package
        a state counts from its lowest value.
    cost
        Rough microseconds an evaluation, from which the work is budgeted.
    logits
        The positions of the coordinates that are the logit of a bounded variable. It is a hint:
        the density may have a simpler form in the variables themselves.
    """

    function: LogDensityAndGradient
    size: int
    ranges: dict[int, tuple[int, int]] = field(default_factory=dict)
    cost: float = 1.0
    logits: tuple[int, ...] = ()
    evaluations: int = 0
    undefined: int = 0

    def __post_init__(self) -> None:
        self._discrete = list(self.ranges)
        self._continuous = np.setdiff1d(np.arange(self.size), self._discrete)
        self._lowest = np.array([low for low, _ in self.ranges.values()], int)[:, None]
        self.state_counts = [high - low + 1 for low, high in self.ranges.values()]
        self.dimension = len(self._continuous)
        self.logit_rows = np.flatnonzero(np.isin(self._continuous, self.logits))

    def counted(self, rows: Array) -> tuple[Array, Array]:
        """``function`` for searches, which go far and between states: only the count is kept."""
        self.evaluations += len(rows)
        return lattice.stepped(self.function, self.ranges)(rows)

    def points(self, rows: Array, values: Array, gradients: Array) -> Points:
        """From what ``function`` takes and gives."""
        return Points(*self._split(rows), values, gradients.T[self._continuous])

    def rows(self, points: Points) -> tuple[Array, Array, Array]:
        """The inverse of ``points``."""
        rows = self._joined(points.x, points.states + self._lowest)
        return rows, points.log_density, self._joined(points.gradient, 0)

    def at_rows(self, rows: Array) -> Points:
        """Evaluate at points laid out as ``function`` takes them."""
        return self.at(*self._split(rows))

    def at(self, x: Array, states: Array, log_relevance: Array | float = 0.0) -> Points:
        """Evaluate at each column. A NaN or +∞ is taken as no density, and counted as undefined.

        It is not counted at a point of very low ``log_relevance``, or one that a wild proposal has
        thrown so far that any formula would overflow.
        """
        log_density, gradient = self.function(self._joined(x, states + self._lowest))
        undefined = ~(log_density < np.inf)
        self.evaluations += x.shape[1]
        counted = x[:, undefined & (log_relevance > _REMOTE)]
        self.undefined += int(np.all(np.abs(counted) < _OVERFLOWED, axis=0).sum())
        gradient = gradient.T[self._continuous] if self.ranges else gradient.T
        return Points(x, states, np.where(undefined, -np.inf, log_density), gradient)

    def _split(self, rows: Array) -> tuple[Array, Array]:
        return rows.T[self._continuous], np.rint(rows.T[self._discrete]).astype(int) - self._lowest

    def _joined(self, continuous: Array, discrete: Array | int) -> Array:
        if not self.ranges:
            return continuous.T
        rows = np.empty((continuous.shape[1], self.size))
        rows.T[self._continuous], rows.T[self._discrete] = continuous, discrete
        return rows
