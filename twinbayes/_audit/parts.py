"""The part of a long variable that is tested in its place: some members, or the first steps."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from twinbayes._audit import members
from twinbayes._audit.conditional import Conditional
from twinbayes._audit.parameters import Subject
from twinbayes._audit.spread import spread_rows
from twinbayes.values import Array, Point

ELEMENTS = 16  # of a long variable, at each setting
MOST_ELEMENTS = 4096  # of one that cannot be taken apart
MEMBERS = " members"  # the input that picks them; the space keeps it apart from a user's names


class Part(NamedTuple):
    """If it is some of the members, ``turns`` has a row of their numbers for each setting."""

    variable: Conditional
    elementwise: bool
    turns: Array | None = None
    scope: str = ""

    def share(self, values: Array, given: Point) -> Array:
        """Its share of an array of the whole variable's shape."""
        if self.turns is None:
            return values[tuple(map(slice, self.variable.shape))]
        return values.reshape(-1, *self.variable.shape[1:])[given[MEMBERS]]


def smallest(
    subject: Subject,
    settings: Sequence[Point],
    generates: bool,
    turns: int,
    rng: np.random.Generator,
) -> Part:
    """The smallest variable that stands for the whole one."""
    whole, given = subject.whole, settings[-1]
    first, second = (setting[subject.name] for setting in settings[-2:])
    if generates:
        with suppress(Exception):
            first, second = (np.array(whole.draw_one(given, rng)) for _ in range(2))
    terms = whole.log_density(given, first[None])[0]
    support = whole.rv.owner.op.ndim_supp if hasattr(whole.rv.owner.op, "ndim_supp") else 0
    elementwise = whole.size == 1 or (
        terms.size == whole.size and _separable(whole, given, first, second + (first == second))
    )
    with suppress(Exception):
        if generates and (series := members.shortened(whole.rv)) is not None:
            shape = whole.like(series, ()).draw_one(given, rng).shape
            if shape != whole.shape:
                scope = f"its first {shape[-support]} steps"
                return Part(whole.like(series, shape), False, scope=scope)

    batch = whole.shape[: len(whole.shape) - support]
    total, count = int(np.prod(batch)), ELEMENTS if elementwise else 1
    if total > count:
        with suppress(Exception):  # then the variable is tested whole
            index = pt.tensor(MEMBERS, shape=(count,), dtype="int64")
            shape = (count, *whole.shape[len(batch) :])
            few = whole.like(members.select(whole.rv, batch, index), shape, index)
            if _stands_for(few, given, first.reshape(total, *shape[1:]), terms, rng):
                scope = f"{count} of its {total:,} members at a time"
                traits = [*_parameters(few, index, given), first]
                traits += [] if subject.data is None else [subject.data]
                order = spread_rows(traits, total, count * turns, rng)
                return Part(few, few.size == count, np.resize(order, (turns, count)), scope)
    return Part(whole, elementwise)


def _parameters(few: Conditional, index: Variable, given: Point) -> list[Array]:
    """The arrays from which ``index`` picks the members' parameters."""
    picked = [node.inputs[0] for node in toposort([few.rv]) if index in node.inputs[1:]]
    return few.function("picked from", lambda: ([], picked))(given) if picked else []


def _separable(whole: Conditional, given: Point, first: Array, second: Array) -> bool:
    """Whether each term of the log density stays put while the other elements change."""
    place = np.arange(whole.size)
    kept = np.array(
        [(place >> bit) % 2 == side for bit in (0, whole.size.bit_length() - 1) for side in (0, 1)]
    )
    terms = whole.log_density(given, np.where(kept, first.ravel(), second.ravel()))
    original = whole.log_density(given, first[None])
    return bool(np.isclose(terms, original, rtol=1e-9, atol=1e-12)[kept].all())


def _stands_for(
    few: Conditional, given: Point, values: Array, terms: Array, rng: np.random.Generator
) -> bool:
    """Whether the members have the log densities that they have in the whole variable."""

    def of(chosen: Array) -> Array:
        return few.log_density({**given, MEMBERS: chosen}, values[chosen][None])[0]

    if terms.size == len(values):
        chosen = rng.choice(len(values), few.shape[0], replace=False)
        return np.allclose(of(chosen), terms[chosen], rtol=1e-6)
    each = (of(np.array([member])).sum() for member in range(len(values)))  # a logp that sums
    return len(values) <= 4 * MOST_ELEMENTS and bool(np.isclose(sum(each), terms.sum(), rtol=1e-9))
