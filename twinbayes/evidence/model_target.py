"""A model's compiled density as a function to integrate."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from twinbayes._numerics import lattice
from twinbayes._pymc import Density
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.cost import microseconds
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._pymc.symmetry import Symmetry
from twinbayes._runtime.pymc_internals import IntervalTransform, LogOddsTransform
from twinbayes.flow.target import Target
from twinbayes.values import Array


class ModelTarget:
    """The ``target`` takes one turn of each angle, and one order of any exchangeable labels.

    ``rows`` are flat draws, which say where to cut the circles.
    """

    def __init__(
        self,
        density: Density,
        ranges: dict[int, tuple[int, int]],
        rows: Array,
        symmetries: Sequence[Symmetry] = (),
    ) -> None:
        self._density, self._symmetries = density, symmetries
        self._turn = Turn.about(density, self._sorted(rows))
        function = self._turn.pull_back(self._where_sorted)
        self.target = Target(
            function, density.size, ranges, microseconds(density), _logits(density)
        )

    def points(self, rows: Array) -> Array:
        """From the density's flat points to the target's."""
        return self._turn.points(self._sorted(rows))

    def counted(self, rows: Array) -> tuple[Array, Array]:
        """The density itself, at its own flat points. It counts among the target's evaluations."""
        self.target.evaluations += len(rows)
        return lattice.stepped(self._density.log_density_and_gradient, self.target.ranges)(rows)

    def summits(self, count: int, steps: int, rng: np.random.Generator) -> Array:
        """Where ascents from the prior end, as the target's points."""
        self.target.evaluations += count
        starts = starting_points(self._density, count, rng)
        found = lattice.search(self.counted, starts, self.target.ranges, rng, steps)
        return self.points(found) if len(found) else found

    def _sorted(self, rows: Array) -> Array:
        return reduce(lambda x, symmetry: symmetry.sort(x), self._symmetries, rows)

    def _where_sorted(self, rows: Array) -> tuple[Array, Array]:
        values, gradients = self._density.log_density_and_gradient(rows)
        for symmetry in self._symmetries if len(rows) else ():
            values[~symmetry.is_sorted(rows)] = -np.inf
        return values, gradients


def _logits(density: Density) -> tuple[int, ...]:
    """The flat positions of the variables that are bounded on both sides."""

    def bounded(rv: Any) -> bool:
        transform = density.model.rvs_to_transforms[rv]
        if isinstance(transform, IntervalTransform):
            return all(bound is not None for bound in transform.args_fn(*rv.owner.inputs))
        return isinstance(transform, LogOddsTransform)

    return tuple(
        position
        for slot, rv in zip(density.slots, density.model.free_RVs, strict=True)
        if bounded(rv)
        for position in range(slot.slice.start, slot.slice.stop)
    )
