"""The function to integrate, and what is known about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from twinbayes._numerics.log_density import LogDensity, LogDensityAndGradient, by_differences
from twinbayes.values import Array

_NAMED = 5  # variables in a message


class Structure(NamedTuple):
    """Which coordinates interact. It shapes the proposal, so a mistake in it adds no bias.

    Attributes
    ----------
    hessian
        Symmetric, and true where a second derivative can differ from 0.
    sums
        Sets of very many coordinates that interact through their sum, as under a sum-to-zero
        constraint. ``hessian`` leaves that interaction out, since it would make it dense.
    terms, incidence
        The additive terms of the log density at each point, as ``values[point, term]``, and which
        coordinates each depends on.
    """

    hessian: csr_array
    sums: Sequence[Array] = ()
    terms: LogDensity | None = None
    incidence: csr_array | None = None


class Copies(Protocol):
    """Modes that are copies of one another. One is integrated, and counted for them all."""

    def fold(self, points: Array) -> Array:
        """The copy of each point that is counted."""

    def log_count(self, points: Array) -> Array:
        """The log of the number of copies at a point that is counted, and −∞ at any other."""


class Points(NamedTuple):
    """Points as the flows take them, one a column, with the log density and its gradient.

    ``x`` holds the continuous coordinates, and ``states`` the discrete ones, counted from 0.
    """

    x: Array
    states: Array
    log_density: Array
    gradient: Array

    def take(self, columns: Array | slice) -> "Points":
        return Points(*(array[..., columns] for array in self))

    def joined(self, other: "Points") -> "Points":
        return Points(*(np.hstack(pair) for pair in zip(self, other, strict=True)))


@dataclass(eq=False)
class Target:
    """An unnormalised log density of points in the rows of an array, with a count of its use.

    It is −∞ outside its support, and may be NaN where a formula fails. Give ``function``,
    ``values`` or both.

    Attributes
    ----------
    function, values
        The log density with its gradient, and without it.
    starts
        Gives up to that many scattered points, such as draws from a prior. The default is N(0, 4).
    variables
        The positions of each variable's coordinates. The default is one variable, ``x``.
    ranges
        The lowest and highest value of each discrete coordinate, by position.
    bounded, logits
        The coordinates that are the log or the logit of a bounded variable, and the logits alone.
    flat
        The coordinates along which the integral might not be finite.
    cost
        The arithmetic operations in one evaluation, from which the work is budgeted.
    price
        How many evaluations of the user's density one of this target's stands for.
    structure
        Called only if it is needed. The default is that everything interacts.
    rounding
        A bound on the rounding error of the log density at one point.
    overflows
        Whether its arithmetic overflows at one point.
    """

    size: int
    function: LogDensityAndGradient | None = None
    values: LogDensity | None = None
    starts: Callable[[int, np.random.Generator], Array] | None = None
    variables: Mapping[str, Array] = field(default_factory=dict)
    ranges: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    bounded: Sequence[int] | Array = ()
    logits: Sequence[int] | Array = ()
    flat: Sequence[int] | Array = ()
    cost: float = 1000.0
    price: float = 1.0
    structure: Callable[[], Structure] | None = None
    copies: Copies | None = None
    rounding: Callable[[Array], float] | None = None
    overflows: Callable[[Array], bool] | None = None
    evaluations: int = 0

    def __post_init__(self) -> None:
        self.variables = self.variables or {"x": np.arange(self.size)}
        self.discrete = np.array(sorted(self.ranges), int)
        self.continuous = np.setdiff1d(np.arange(self.size), self.discrete)
        limits = [self.ranges[position] for position in self.discrete.tolist()]
        self.lowest, self.highest = np.array(limits, int).reshape(-1, 2).T
        self.state_counts: list[int] = (self.highest - self.lowest + 1).tolist()
        self.dimension = len(self.continuous)
        self.logit_rows = np.flatnonzero(np.isin(self.continuous, self.logits))

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The log density and its gradient, which is NaN if the target has none."""
        if self.function is None:
            return self.log_density(points), np.full(points.shape, np.nan)
        self.evaluations += len(points)
        return self.function(points)

    def log_density(self, points: Array) -> Array:
        """The log density alone."""
        if self.values is None:
            return self(points)[0]
        self.evaluations += len(points)
        return self.values(points)

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        """As a call, but with a gradient by differences if the target has none."""
        if self.function is None:
            return by_differences(self.log_density, self.continuous)(points)
        return self(points)

    @property
    def gradient_price(self) -> float:
        """The evaluations that ``with_gradient`` takes for each point."""
        return self.price * (1 if self.function else 1 + 2 * self.dimension)

    def scattered(self, count: int, rng: np.random.Generator) -> Array:
        """Up to ``count`` starting points."""
        if self.starts:
            return self.on_lattice(self.starts(count, rng))
        points = rng.normal(0, 2, (count, self.size))
        points[:, self.discrete] = rng.integers(
            self.lowest, self.highest + 1, (count, self.discrete.size)
        )
        return points

    def on_lattice(self, points: Array) -> Array:
        """With each discrete coordinate at the nearest of its values."""
        points, states = points.copy(), np.nan_to_num(np.rint(points[:, self.discrete]))
        points[:, self.discrete] = np.clip(states, self.lowest, self.highest)
        return points

    def on_paths(self, points: Array) -> Array:
        """The log density at points that may lie between discrete values."""
        return self.log_density(self.on_lattice(points))

    def lost_to_rounding(self, point: Array) -> bool:
        """Far out, a formula such as a ratio of gamma functions can give any value at all."""
        return self.rounding is not None and not self.rounding(point) < 1

    def of_positions(self, positions: Array, **fields: object) -> "Target":
        """A target over some of the coordinates, with what is known of them and these fields."""
        place = np.full(self.size, -1)
        place[positions] = np.arange(len(positions))

        def among(some: Sequence[int] | Array) -> Array:
            places = place[np.asarray(some, int)]
            return places[places >= 0]

        known: dict[str, object] = {
            "starts": lambda count, rng: self.scattered(count, rng)[:, positions],
            "variables": {k: among(x) for k, x in self.variables.items() if among(x).size},
            "ranges": {int(place[i]): x for i, x in self.ranges.items() if place[i] >= 0},
            "bounded": among(self.bounded),
            "logits": among(self.logits),
            "flat": among(self.flat),
            "cost": self.cost,
        }
        return Target(len(positions), **known | fields)  # type: ignore[arg-type]

    def names(self, scores: Array) -> str:
        """The variables that have the highest of these scores, one for each coordinate."""
        scores = np.nan_to_num(scores.astype(float))
        worst = {name: scores[x].max(initial=0) for name, x in self.variables.items()}
        ranked = sorted(worst, key=worst.__getitem__, reverse=True)[:_NAMED]
        return ", ".join(name for name in ranked if worst[name] >= worst[ranked[0]] / 2)

    def names_of_outliers(self, some: Array, bulk: Array) -> str:
        """The variables in which ``some`` points lie furthest from the ``bulk``."""
        low, median, high = np.quantile(bulk, [0.16, 0.5, 0.84], axis=0)
        return self.names(np.abs(some - median).mean(axis=0) / np.where(high > low, high - low, 1))

    def interactions(self) -> Structure:
        """The ``structure``, or its default."""
        if self.structure:
            return self.structure()
        return Structure(csr_array(np.ones((self.size, self.size), bool)))

    # The flows hold one point a column, so that each coordinate lies together in memory.

    def split(self, points: Array) -> tuple[Array, Array]:
        """Rows as columns of continuous coordinates, and of states."""
        states = np.rint(points.T[self.discrete]).astype(int) - self.lowest[:, None]
        return points.T[self.continuous], states

    def join(self, x: Array, states: Array) -> Array:
        """The inverse of ``split``."""
        points = np.empty((x.shape[1], self.size))
        points.T[self.continuous], points.T[self.discrete] = x, states + self.lowest[:, None]
        return points

    def at(self, x: Array, states: Array) -> Points:
        """Evaluate at each column. A NaN or +∞ is taken as no density."""
        log_density, gradient = self(self.join(x, states))
        log_density = np.where(log_density < np.inf, log_density, -np.inf)
        return Points(x, states, log_density, gradient.T[self.continuous])
