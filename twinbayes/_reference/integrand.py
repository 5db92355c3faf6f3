"""A model's density in coordinates over which its integral is the evidence.

These are the sampler's unconstrained coordinates, with three changes. An angle covers one turn of
its circle. A discrete value k is spread evenly over k ± ½, which turns its sum into an integral.
And exchangeable labels are kept sorted, with the density multiplied by their number of orders.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from twinbayes._numerics import lattice
from twinbayes._numerics.log_density import LogDensityAndGradient, by_differences
from twinbayes._pymc import Density
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.symmetry import Symmetry
from twinbayes.values import Array

_LOG_HUGE = 6.0  # above the usual log weight
_MOST_VETTED = 32  # in a batch: the bound on rounding is slow


@dataclass(eq=False)
class Integrand:
    """Its own ``points`` and the density's ``rows`` are both flat, with one a row.

    ``limits`` holds the lowest and highest value of each discrete coordinate, by position.
    """

    density: Density
    turn: Turn
    limits: dict[int, tuple[int, int]] = field(default_factory=dict)
    symmetries: tuple[Symmetry, ...] = ()
    evaluations: int = 0

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The log density and its gradient, but for ``log_sorting``, which has cliffs."""
        self.evaluations += len(points)
        return self._function(points)

    def log_density(self, points: Array) -> Array:
        """The log density alone, with −∞ where it is undefined."""
        values = self(points)[0]
        return np.where(values < np.inf, values, -np.inf)

    def log_sorting(self, points: Array) -> Array | float:
        """log K! where the labels are sorted, and −∞ elsewhere."""
        return sum(
            np.where(symmetry.is_sorted(self.rows(points)), symmetry.log_copies, -np.inf)
            for symmetry in self.symmetries
        )

    def lost_to_rounding(self, point: Array) -> bool:
        """Whether the log density at one point has no digit left.

        Far out, a formula such as a ratio of gamma functions can give any value, a huge one too.
        """
        return not self.density.rounding(self.rows(point[None])[0]) < 1

    def vetted(self, points: Array, log_weights: Array) -> Array:
        """The weights with ``log_sorting``, and without any huge ones that rounding has made."""
        log_weights = log_weights + self.log_sorting(points)
        usual = np.quantile(log_weights, 0.9, method="lower")
        for i in np.argsort(-log_weights)[:_MOST_VETTED]:
            if log_weights[i] > usual + _LOG_HUGE and self.lost_to_rounding(points[i]):
                log_weights[i] = -np.inf
        return log_weights

    def points(self, rows: Array, rng: np.random.Generator) -> Array:
        """The points that stand for some flat draws."""
        for symmetry in self.symmetries:
            rows = symmetry.sort(rows)
        return lattice.scattered(self.turn.points(rows), self.limits, rng)

    def rows(self, points: Array, rng: np.random.Generator | None = None) -> Array:
        """The density's own flat points. With ``rng``, labels are in random order."""
        rows = lattice.rounded(self.turn.rows(points), self.limits)[0]
        for symmetry in self.symmetries if rng else ():
            rows = symmetry.shuffle(rows, np.random.default_rng(rng))
        return rows

    @cached_property
    def _function(self) -> LogDensityAndGradient:
        density = self.density
        plain: LogDensityAndGradient = density.log_density_and_gradient
        if not density.differentiable:
            plain = by_differences(density.log_density)
        return self.turn.pull_back(lattice.stepped(plain, self.limits))
