"""Explain a missed mode by a symmetry of the posterior: a swap of labels, or a change of sign.

Candidates come from the variables' shapes, and most go because they would change a marginal. One
is named only if it takes draws into the missed mode, and leaves the density at them as it was.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.gaps import Gap
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.variables import Variable
from twinbayes._verdict.wording import listed
from twinbayes.values import Array, Point

_PROBES = 5
_ALIKE = 0.3  # of an interval's half-width: a reference's noise parts two equal ends by less
_MOST_SUBSETS, _MOST_PARTNERS = 64, 12
_ROUNDING = 1e-9  # relative; a sum in another order differs by far less


class SymmetryMove(NamedTuple):
    """A change to the variables ``names``, which have a leading axis of points."""

    names: tuple[str, ...]
    change: Callable[..., Sequence[Array]]
    label: str

    def __call__(self, point: Point) -> Point:
        changed = self.change(*(point[name] for name in self.names))
        return {**point, **dict(zip(self.names, changed, strict=True))}


class SymmetryCandidate(NamedTuple):
    """A ``move`` of the suspect element, which some of the ``others`` may have to go with."""

    move: SymmetryMove
    others: list[SymmetryMove]
    swap: bool = False


def explain(gap: Gap, in_chain: int, joint: JointDensity) -> str:
    """Why the mode in the ``gap`` mirrors one that this chain visits, and what to do; or ""."""
    if not joint.known:
        return ""
    length = gap.variable.values.shape[1]
    probes = joint.at(in_chain * length + np.linspace(0, length - 1, _PROBES).astype(int))
    low, high = gap.quantiles(np.clip([gap.start, gap.stop], 1e-6, 1 - 1e-6))
    before = joint.statistic(probes)
    for move, others, swap in chain(_swaps(gap, joint.variables), _flips(gap, joint.variables)):
        landed = move(probes)[gap.variable.name].reshape(_PROBES, -1)[:, gap.column]
        if np.mean((low <= landed) & (landed <= high)) < 0.5:
            continue
        if not _keeps_marginals(move, joint.variables):
            continue
        for moves in _subsets([x for x in others if _keeps_marginals(x, joint.variables)]):
            moved = move(probes)
            for other in moves:
                moved = other(moved)
            if np.all(np.abs(joint.statistic(moved) - before) <= _ROUNDING * (1 + np.abs(before))):
                return _described(gap.element, move, moves, swap=swap)
    return ""


def _described(
    element: str, move: SymmetryMove, moves: Sequence[SymmetryMove], *, swap: bool
) -> str:
    labels = list(dict.fromkeys(other.label for other in moves))
    if swap:
        along = f", along with {listed(labels)}," if labels else ""
        return (
            f"this is label switching, as the density is the same when {move.label}{along} change "
            "places: order them, as with transform=pm.distributions.transforms.ordered"
        )
    together = " change sign together" if labels else " changes sign"
    return (
        f"the density is the same when {listed([move.label, *labels])}{together}: keep {element} "
        "positive, so that the sign is identified"
    )


def _swaps(gap: Gap, variables: Sequence[Variable]) -> Iterator[SymmetryCandidate]:
    """Of two places along an axis, and of two variables of one shape."""
    own, index = gap.variable, np.unravel_index(gap.column, gap.variable.shape)
    # The weight of one of two components turns into that of the other.
    complements = [
        SymmetryMove((v.name,), lambda x: [1 - x], f"{v.name} and 1 − {v.name}") for v in variables
    ]
    for axis, length in enumerate(own.shape):
        i = int(index[axis])
        for j in islice((j for j in range(length) if j != i), _MOST_PARTNERS):
            order = np.arange(length)
            order[[i, j]] = j, i
            moves = {
                (v, k): SymmetryMove(
                    (v.name,),
                    partial(_reordered, order, k),
                    f"{_slice_name(v, k, i)} and {_slice_name(v, k, j)}",
                )
                for v, k in _axes(variables, length)
            }
            move = moves.pop((own, axis))
            indices = [
                SymmetryMove((v.name,), partial(_relabelled, order), f"those labels in {v.name}")
                for v in variables
                if v.discrete and v.values.min() >= 0 and v.values.max() < length
            ]
            yield SymmetryCandidate(move, [*moves.values(), *indices, *complements], swap=True)
    pairs = [
        SymmetryMove((a.name, b.name), lambda x, y: [y, x], f"{a.name} and {b.name}")
        for a, b in combinations(variables, 2)
        if a.shape == b.shape and a.discrete == b.discrete
    ]
    reversals = [
        SymmetryMove(
            (v.name,), partial(_reordered, np.array([1, 0]), k), f"the two parts of {v.name}"
        )
        for v, k in _axes(variables, 2)
    ]
    for move in (pair for pair in pairs if own.name in pair.names):
        others = [x for x in pairs + reversals + complements if not set(x.names) & set(move.names)]
        yield SymmetryCandidate(move, others, swap=True)


def _flips(gap: Gap, variables: Sequence[Variable]) -> Iterator[SymmetryCandidate]:
    """Of one place along an axis, as of one factor among several, and of whole variables."""
    own, index = gap.variable, np.unravel_index(gap.column, gap.variable.shape)
    signed = [variable for variable in variables if not variable.discrete]
    whole = {v: SymmetryMove((v.name,), lambda x: [-x], v.name) for v in signed}
    others = [move for variable, move in whole.items() if variable is not own]
    for axis, length in enumerate(own.shape):
        i = int(index[axis])
        moves = {
            (v, k): SymmetryMove((v.name,), partial(_negated, i, k), _slice_name(v, k, i))
            for v, k in _axes(signed, length)
        }
        if length > 1:
            yield SymmetryCandidate(moves.pop((own, axis)), [*moves.values(), *others])
    yield SymmetryCandidate(whole[own], others)


def _axes(variables: Sequence[Variable], length: int) -> list[tuple[Variable, int]]:
    return [(v, axis) for v in variables for axis, n in enumerate(v.shape) if n == length]


def _slice_name(variable: Variable, axis: int, place: int) -> str:
    places = (str(x[place]) if k == axis else ":" for k, x in enumerate(variable.axes))
    return f"{variable.name}[{', '.join(places)}]"


def _reordered(order: Array, axis: int, x: Array) -> list[Array]:
    return [np.take(x, order, axis=1 + axis)]


def _relabelled(order: Array, x: Array) -> list[Array]:
    return [order[x.astype(int)].astype(x.dtype)]


def _negated(place: int, axis: int, x: Array) -> list[Array]:
    changed = x.copy()
    np.moveaxis(changed, 1 + axis, 0)[place] *= -1
    return [changed]


def _keeps_marginals(move: SymmetryMove, variables: Sequence[Variable]) -> bool:
    """Whether it takes each element's outer quantiles to its own, in either order."""
    moved = [variable for variable in variables if variable.name in move.names]
    if any(variable.discrete for variable in moved):
        return True
    ends = {v.name: v.interval.reshape(2, *v.shape) for v in moved}
    changed = move(ends)
    return all(
        np.all(np.abs(np.sort(changed[name], axis=0) - x) <= _ALIKE * (x[1] - x[0]) / 2)
        for name, x in ends.items()
    )


def _subsets(moves: Sequence[SymmetryMove]) -> Iterator[Sequence[SymmetryMove]]:
    """The smallest first, so that nothing is named that need not move; and in any case all."""
    every = chain.from_iterable(combinations(moves, size) for size in range(len(moves)))
    yield from islice(every, _MOST_SUBSETS)
    yield moves
