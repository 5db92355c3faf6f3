"""A compiled model as a target for the engine.

Its coordinates are the sampler's unconstrained ones, with three changes. An angle covers one turn
of its circle. Exchangeable labels are kept sorted, with the density multiplied by their orders. A
count k with very many values may be spread over k ± ½, which turns its sum into an integral.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from twinbayes._integrate import Structure, Target
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.density import Density
from twinbayes._pymc.dependence import LONG_SUM, TooDenseError, dependence
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._pymc.symmetry import Symmetry
from twinbayes._runtime.pymc_internals import (
    FlatRV,
    HalfFlatRV,
    IntervalTransform,
    LogOddsTransform,
)
from twinbayes.values import Array, InputError

# Code without the gradient is compiled for tall data, where it soon repays the wait.
_TALL_OPERATIONS_A_COORDINATE = 2**13
_MOST_DENSE = 8  # coordinates, whose graph is not worth reading


class ModelTarget:
    """The density's own flat points are called rows here, and the ``target``'s points."""

    def __init__(
        self,
        density: Density,
        ranges: Mapping[int, tuple[int, int]],
        flat: Collection[str] = (),
        turn: Turn | None = None,
        symmetries: Sequence[Symmetry] = (),
        spread: Collection[int] = (),
    ) -> None:
        """``flat`` names any variables with an improper prior, besides PyMC's flat ones.

        ``spread`` holds the positions of the counts that are to be continuous.
        """
        self._counts, self._ends = (
            list(spread),
            np.array([ranges[i] for i in spread]).reshape(-1, 2).T,
        )
        ranges = {i: ends for i, ends in ranges.items() if i not in spread}
        self.density, self.symmetries = density, symmetries
        self._turn = turn or Turn([], np.empty(0))
        model = density.model
        variables = {x.name: np.arange(x.slice.start, x.slice.stop) for x in density.slots}

        def positions(test: Any) -> Array:
            found = (variables[rv.name] for rv in model.free_RVs if test(rv))
            return np.concatenate([np.empty(0, int), *found])

        function = self._turn.pull_back(
            self._stepped if spread else density.log_density_and_gradient
        )
        tall = density.cost > _TALL_OPERATIONS_A_COORDINATE * max(density.size, 8)
        values = (
            density.log_density_alone if tall and density.differentiable else density.log_density
        )
        self.target = Target(
            density.size,
            function=function if density.differentiable else None,
            values=(lambda points: function(points)[0]) if self._turn.angles or spread else values,
            starts=self._starts,
            variables=variables,
            ranges=ranges,
            bounded=positions(lambda rv: model.rvs_to_transforms[rv] is not None),
            logits=positions(partial(_is_logit, model)),
            flat=positions(
                lambda rv: rv.name in flat or isinstance(rv.owner.op, FlatRV | HalfFlatRV)
            ),
            cost=density.cost,
            structure=lambda: self._structure,
            copies=self if symmetries else None,
            rounding=lambda point: density.rounding(self.rows(point[None])[0]),
            overflows=lambda point: density.overflows(self.rows(point[None])[0]),
        )

    def points(self, rows: Array) -> Array:
        """The points that stand for some rows."""
        points = self._turn.points(reduce(lambda x, each: each.sort(x), self.symmetries, rows))
        if self._counts:
            points = points.copy()
            points[:, self._counts] += np.random.default_rng(0).uniform(
                -0.5, 0.5, (len(rows), len(self._counts))
            )
        return points

    def rows(self, points: Array, rng: np.random.Generator | None = None) -> Array:
        """The rows of some points. With ``rng``, their labels are put in random order."""
        rows = self._rounded(self._turn.rows(points))
        for symmetry in self.symmetries if rng else ():
            rows = symmetry.shuffle(rows, np.random.default_rng(rng))
        return rows

    def fold(self, points: Array) -> Array:
        """With the labels sorted."""
        return self.points(self.rows(points))

    def log_count(self, points: Array) -> Array:
        """log K! where the labels are sorted, and −∞ elsewhere."""
        rows = self.rows(points)
        return np.sum(
            [np.where(x.is_sorted(rows), x.log_copies, -np.inf) for x in self.symmetries], 0
        )

    def _rounded(self, points: Array) -> Array:
        if self._counts:
            points = points.copy()
            points[:, self._counts] = np.clip(
                np.nan_to_num(np.rint(points[:, self._counts])), *self._ends
            )
        return points

    def _stepped(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.density.log_density_and_gradient(rows := self._rounded(points))
        inside = np.all(np.abs(points - rows)[:, self._counts] <= 0.5, axis=1)
        return np.where(inside, values, -np.inf), gradients

    def _starts(self, count: int, rng: np.random.Generator) -> Array:
        self.target.evaluations += count
        rows = starting_points(self.density, count, rng)
        return self.points(rows) if len(rows) else rows

    @cached_property
    def _structure(self) -> Structure:
        found = structure_of(self.density)
        if terms := found.terms:
            return found._replace(terms=lambda points: terms(self.rows(points)))
        return found


def structure_of(density: Density) -> Structure:
    """What interacts with what, as the model's graph says for its present data."""
    last: dict[Hashable, _Graph] = density.cached("last structure", dict)
    if density.identity not in last:
        last.clear()
        last[density.identity] = _read_graph(density)
    hessian, sums, incidence = last[density.identity]
    if incidence is None:
        return Structure(hessian, sums)
    return Structure(hessian, sums, partial(density.log_terms, count=incidence.shape[0]), incidence)


type _Graph = tuple[csr_array, list[Array], csr_array | None]


def _read_graph(density: Density) -> _Graph:
    size, values = density.size, [density.initial_point(0, 0.1), *density._data]
    if size <= _MOST_DENSE and not density.discrete.any():
        return csr_array(np.ones((size, size), bool)), [], None
    try:
        point, data, _, terms = density._with_terms
        incidence, _ = dependence(point, data, terms, values)
        point, data, _, gradient = density._with_gradient
        if gradient is None or density.discrete.all():
            return csr_array((size, size), dtype=bool), [], incidence
        hessian, sums = dependence(point, data, gradient, values)
    except TooDenseError:
        raise InputError(
            f"Too many of the model's {size:,} parameters depend on one another for their "
            "interactions to be held. Integrate some out, or check the model on fewer groups."
        ) from None
    # A sum is kept apart for each variable in it, since only a whole variable is ever latent.
    whole = {
        (x.slice.start, x.slice.stop)
        for x in density.slots
        if x.slice.stop - x.slice.start > LONG_SUM
    }
    sums = [
        np.arange(*ends)
        for ends in sorted(whole)
        if any(np.isin(np.arange(*ends), x).all() for x in sums)
    ]
    return csr_array(hessian + hessian.T), sums, incidence


def _is_logit(model: Any, rv: Any) -> bool:
    transform = model.rvs_to_transforms[rv]
    if isinstance(transform, IntervalTransform):
        return all(bound is not None for bound in transform.args_fn(*rv.owner.inputs))
    return isinstance(transform, LogOddsTransform)
