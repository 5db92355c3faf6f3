"""The part of a long variable that is tested in its place: some members, or the first steps."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from twinbayes._normalisation.measure import members
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import Observation
from twinbayes._normalisation.measure.spread import spread_rows
from twinbayes.values import Array, Point

ELEMENTS = 16  # of a long variable, at each setting
MOST_ELEMENTS = 4096  # of one that cannot be taken apart
MEMBERS = " members"  # the input that picks them; the space keeps it apart from a user's names


TOO_LARGE = Observation("density", "untested", "is too large, and could not be taken apart")


class Part(NamedTuple):
    """If it is some of the members, ``turns`` has a row of their numbers for each setting."""

    whole: Conditional
    variable: Conditional
    elementwise: bool
    turns: Array | None = None
    scope: str = ""

    def at(self, given: Point, turn: int) -> Point:
        """The parents' values, with the members whose turn it is."""
        return given if self.turns is None else {**given, MEMBERS: self.turns[turn]}

    def share(self, values: Array, given: Point) -> Array:
        """Its share of an array of the whole variable's shape."""
        if self.turns is None:
            return np.asarray(values)[tuple(map(slice, self.variable.shape))]
        return values.reshape(-1, *self.variable.shape[1:])[given[MEMBERS]]


def smallest(
    whole: Conditional, given: Point, values: Sequence[Array], turns: int, rng: np.random.Generator
) -> Part:
    """The fewest members that stand for the whole variable, as a distribution of their own.

    ``values`` are two or more that it can take, and the members span the range of them all.
    """
    elementwise = is_elementwise(whole, given, *values[:2])
    batch = whole.shape[: len(whole.shape) - (getattr(whole.rv.owner.op, "ndim_supp", 0) or 0)]
    member = whole.shape[len(batch) :]
    count = max(1, ELEMENTS // math.prod(member)) if elementwise else 1
    if math.prod(batch) > count:
        with suppress(Exception):  # then the variable is tested whole
            index = pt.tensor(MEMBERS, shape=(count,), dtype="int64")
            few = whole.like(members.select(whole.rv, batch, index), (count, *member), index)
            return _of_members(whole, few, index, given, values, turns, rng)._replace(
                elementwise=elementwise or few.size == 1
            )
    return Part(whole, whole, elementwise)


def for_density(
    whole: Conditional, given: Point, values: Sequence[Array], turns: int, rng: np.random.Generator
) -> Part:
    """``smallest``, where only the density is needed: its ``logp`` may then close over arrays."""
    if whole.size > ELEMENTS:
        with suppress(Exception):
            index = pt.tensor(MEMBERS, shape=(ELEMENTS,), dtype="int64")
            return _of_members(whole, whole.elements(index), index, given, values, turns, rng)
    return smallest(whole, given, values, turns, rng)


def first_steps(whole: Conditional, given: Point, rng: np.random.Generator) -> Part | None:
    """The start of one of PyMC's own series, if it is a long one that has a generator."""
    with suppress(Exception):
        if (series := members.shortened(whole.rv)) is not None:
            shape = whole.like(series, ()).draw_one(given, rng).shape
            if shape != whole.shape:
                scope = f"its first {shape[-whole.rv.owner.op.ndim_supp]} steps"
                return Part(whole, whole.like(series, shape), False, scope=scope)
    return None


def is_elementwise(whole: Conditional, given: Point, first: Array, second: Array) -> bool:
    """Whether each element has a term, which stays put while the other elements change."""
    original = whole.log_density(given, first[None])
    if whole.size == 1 or original.size != whole.size:
        return whole.size == 1
    place = np.arange(whole.size)
    kept = np.array(
        [
            (place >> bit) % 2 == side
            for bit in range((whole.size - 1).bit_length())
            for side in (0, 1)
        ]
    )
    other = (second + (first == second)).ravel()
    terms = whole.log_density(given, np.where(kept, first.ravel(), other))
    return bool(np.isclose(terms, original, rtol=1e-9, atol=1e-12)[kept].all())


def _of_members(
    whole: Conditional,
    few: Conditional,
    index: Variable,
    given: Point,
    values: Sequence[Array],
    turns: int,
    rng: np.random.Generator,
) -> Part:
    count, rows = few.shape[0], values[0].reshape(-1, *few.shape[1:])
    if not _stands_for(few, given, rows, whole.log_density(given, values[0][None])[0], rng):
        raise NotImplementedError
    traits = [*_parameters(few, index, given), *values]
    order = spread_rows(traits, len(rows), count * turns, rng)
    scope = f"{count} of its {len(rows):,} members at a time"
    return Part(whole, few, True, np.resize(order, (turns, count)), scope)


def _parameters(few: Conditional, index: Variable, given: Point) -> list[Array]:
    """The arrays from which ``index`` picks the members' parameters."""
    picked = [node.inputs[0] for node in toposort([few.rv, few.terms]) if index in node.inputs[1:]]
    return few.function("picked from", lambda: ([], picked))(given) if picked else []


def _stands_for(
    few: Conditional, given: Point, values: Array, terms: Array, rng: np.random.Generator
) -> bool:
    """Whether the members have the log densities that they have in the whole variable."""

    def of(chosen: Array) -> Array:
        return few.log_density({**given, MEMBERS: chosen}, values[chosen][None])[0]

    if terms.size in (len(values), values.size):
        chosen = rng.choice(len(values), few.shape[0], replace=False)
        return np.allclose(of(chosen), terms.reshape(len(values), -1)[chosen].ravel(), rtol=1e-6)
    each = (of(np.array([member])).sum() for member in range(len(values)))  # a logp that sums
    return len(values) <= 4 * MOST_ELEMENTS and bool(np.isclose(sum(each), terms.sum(), rtol=1e-9))
