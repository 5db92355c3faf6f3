"""Which coordinates each element of a graph depends on: sparsity by abstract interpretation.

The graph is run once, and each array is given a set of coordinates for each of its elements. An
operation that only moves elements about is run on the sets' numbers. One that is not known here
makes every output depend on every input, which can only cost speed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import ViewOp
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from scipy import sparse

from twinbayes._pymc import graphs
from twinbayes._runtime.pymc_internals import (
    Blockwise,
    CheckAndRaise,
    DenseTensorType,
    DimShuffle,
    Elemwise,
    Join,
    OpFromGraph,
    Reshape,
    Shape,
    Shape_i,
    SpecifyShape,
)
from twinbayes.values import Array

LONG_SUM = 256  # coordinates; a longer sum that comes back to many elements is kept apart
_MOST_ENTRIES = 2**26

# Operations that only move elements about: those of their first input, or of several.
_MOVE_FIRST = (
    CheckAndRaise,
    DimShuffle,
    Reshape,
    SpecifyShape,
    ViewOp,
    pt.basic.Alloc,
    pt.basic.ExtractDiag,
    pt.basic.Split,
    pt.subtensor.AdvancedSubtensor,
    pt.subtensor.Subtensor,
)
_MOVE_ALL = (Join, pt.basic.MakeVector)
_INCREMENTS = (pt.subtensor.AdvancedIncSubtensor, pt.subtensor.IncSubtensor)


class TooDenseError(Exception):
    """The sets would not fit in memory."""


class Sets(NamedTuple):
    """Element ``i`` depends on the coordinates in row ``ids[i]`` of ``rows``. Row 0 is empty."""

    rows: sparse.csr_array
    ids: Array

    @classmethod
    def of(cls, rows: sparse.csr_array, shape: tuple[int, ...]) -> "Sets":
        """With a row for each element."""
        empty = sparse.csr_array((1, rows.shape[1]), dtype=bool)
        ids = 1 + np.arange(rows.shape[0]).reshape(shape)
        return cls(sparse.vstack([empty, rows.astype(bool)], format="csr"), ids)

    def matrix(self) -> sparse.csr_array:
        """A row for each element."""
        return self.gathered(np.arange(self.ids.size), self.ids.size)

    def gathered(self, places: Array, count: int) -> sparse.csr_array:
        """For each of ``count`` places, the union over the elements that go there."""
        ones = np.ones(self.ids.size, bool)
        shape = count, self.rows.shape[0]
        picks = sparse.csr_array((ones, (places.ravel(), self.ids.ravel())), shape)
        sizes = picks @ np.diff(self.rows.indptr).astype(float)
        if np.minimum(sizes, self.rows.shape[1]).sum() > _MOST_ENTRIES:
            raise TooDenseError
        return picks @ self.rows

    def over(self, axes: Sequence[int]) -> "Sets":
        """The union along some axes, which are kept with a length of 1."""
        shape = tuple(1 if i in axes else n for i, n in enumerate(self.ids.shape))
        places = np.broadcast_to(
            np.arange(np.prod(shape, dtype=int)).reshape(shape), self.ids.shape
        )
        return Sets.of(self.gathered(places, np.prod(shape, dtype=int)), shape)

    def to(self, shape: tuple[int, ...]) -> "Sets":
        return self._replace(ids=np.broadcast_to(self.ids, shape))


def union(parts: Sequence[Sets], shape: tuple[int, ...]) -> Sets:
    """Element by element, with broadcasting."""
    found, *others = (x.to(shape) for x in parts)
    for other in others:
        if other.rows is found.rows and np.array_equal(other.ids, found.ids):
            continue
        pairs, ids = np.unique(found.ids * other.rows.shape[0] + other.ids, return_inverse=True)
        mine, theirs = np.divmod(pairs, other.rows.shape[0])
        rows = found._replace(ids=mine).matrix() + other._replace(ids=theirs).matrix()
        found = Sets.of(rows, pairs.shape)._replace(ids=1 + ids.reshape(shape))
    return found


def dependence(
    point: Variable, data: Sequence[Variable], output: Variable, values: Sequence[Array]
) -> tuple[sparse.csr_array, list[Array]]:
    """A row for each element of the ``output``, and the long sums that were left out of the rows.

    ``values`` are those of the flat ``point`` and of the ``data``.
    """
    size = len(values[0])
    sums: dict[bytes, Array] = {}
    own = Sets.of(sparse.eye_array(size, format="csr"), (size,))
    (found,), (value,) = _propagate([point, *data], [output], values, {point: own}, sums)
    if not found:
        return sparse.csr_array((np.size(value), size), dtype=bool), []
    return found.matrix(), list(sums.values())


def _propagate(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    values: Sequence[Any],
    sets: dict[Variable, Sets],
    sums: dict[bytes, Array],
) -> tuple[list[Sets | None], list[Any]]:
    """The sets and the values of the outputs, from the ``sets`` of the inputs. Fills ``sums``."""
    nodes = list(toposort(outputs))
    inner = [x for node in nodes for x in node.outputs if _is_array(x)]
    known = dict(zip(inner, graphs.interpret(inputs, inner)(*values), strict=True))
    known |= dict(zip(inputs, values, strict=True))
    known |= {x: x.data for node in nodes for x in node.inputs if isinstance(x, Constant)}
    for node in nodes:
        given = [sets.get(x) for x in node.inputs]
        # A check of all the parameters at once can only make the whole density 0.
        if not any(given) or isinstance(node.op, Shape | Shape_i | pt.math.All | pt.math.Any):
            continue
        shapes = [np.shape(known[x]) if x in known else () for x in node.outputs]
        if isinstance(node.op, Elemwise | pt.basic.Alloc) and np.prod(shapes[0]) > LONG_SUM:
            for i, x in enumerate(given):
                if x and x.ids.size == 1 and (members := x.matrix().indices).size > LONG_SUM:
                    sums[np.sort(members).tobytes()], given[i] = members, None
        if not any(given):
            continue
        arguments = [known.get(x) for x in node.inputs]
        if isinstance(node.op, OpFromGraph):
            graph = node.op.fgraph.unfreeze()
            within = {x: each for x, each in zip(graph.inputs, given, strict=True) if each}
            found = _propagate(graph.inputs, graph.outputs, arguments, within, sums)[0]
        else:
            found = [*_through(node, given, arguments, shapes)]
        sets.update((x, each) for x, each in zip(node.outputs, found, strict=True) if each)
    return [sets.get(x) for x in outputs], [known.get(x) for x in outputs]


def _is_array(x: Variable) -> bool:
    return isinstance(x.type, DenseTensorType) or type(x.type).__name__ in (
        "ScalarType",
        "SparseTensorType",
    )


def _through(
    node: Apply, given: list[Sets | None], values: list[Any], shapes: list[tuple[int, ...]]
) -> Sequence[Sets | None]:
    """The sets of a node's outputs, from those ``given`` of its inputs and their ``values``."""
    op, first, varying = node.op, given[0], [x for x in given if x]
    if isinstance(op, Elemwise):
        if op == pt.second:  # the first input only lends its shape
            return [given[1] and given[1].to(shapes[0])]
        found = union(varying, shapes[0])
        if op == pt.mul:  # a design matrix may be applied as a mask
            for value in (value for value, x in zip(values, given, strict=True) if not x):
                found = found._replace(ids=found.ids * (value != 0))
        return [found] * len(shapes)
    if isinstance(op, pt.elemwise.CAReduce) and first:
        found = first.over(range(first.ids.ndim) if op.axis is None else op.axis)
        return [found._replace(ids=found.ids.reshape(shapes[0]))]
    if isinstance(op, CheckAndRaise):
        return [first]
    if isinstance(op, _MOVE_FIRST) and first and len(varying) == 1:
        return [first._replace(ids=x) for x in _run(node, [first.ids, *values[1:]])]
    if isinstance(op, pt.subtensor.AdvancedSubtensor) and all(
        x.dtype != "bool" for x in node.inputs[1:]
    ):
        return [_indexed(node, given, values, shapes[0])]
    if isinstance(op, _MOVE_ALL):
        return [_joined(node, given, values)]
    if isinstance(op, _INCREMENTS) and not any(given[2:]):
        return [_incremented(node, given, values, shapes[0])]
    if "Dot" in type(getattr(op, "core_op", op)).__name__ and [*map(np.ndim, values)] == [
        2,
        2,
    ]:  # dense or sparse
        return [_product(given, values, shapes[0])]
    # Batches are independent, and within one everything may depend on everything.
    batch = op.batch_ndim(node) if isinstance(op, Blockwise) else 0
    parts = [x.over(range(batch, x.ids.ndim)) for x in varying]
    parts = [x._replace(ids=x.ids.reshape(x.ids.shape[:batch])) for x in parts]
    found = union(parts, shapes[0][:batch])
    return [
        found._replace(ids=found.ids.reshape(found.ids.shape + (1,) * (len(x) - batch))).to(x)
        for x in shapes
    ]


def _run(node: Apply, inputs: list[Any]) -> list[Array]:
    """The node's own operation on arrays of numbers, which a float holds exactly."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    if isinstance(node.op, pt.basic.MakeVector):
        return [np.array(inputs, int)]
    node.op.perform(node, inputs, storage)
    return [np.asarray(x).astype(int) for (x,) in storage]


def _indexed(
    node: Apply, given: list[Sets | None], values: list[Any], shape: tuple[int, ...]
) -> Sets:
    """By a discrete variable, as a mixture's means are by the assignments.

    An element depends on its own index, and on whatever that index could have picked.
    """
    source, *indices = given
    entries = enumerate(node.op.idx_list)
    axes = {entry: axis for axis, entry in entries if isinstance(entry, int)}  # by index
    moving = [i for i in axes if indices[i]]
    # NumPy puts the indices' dimensions where they stood if they are together, and else first.
    together = max(axes.values()) - min(axes.values()) < len(axes)
    after = len(shape) - min(axes.values()) * together - max(np.ndim(values[1 + i]) for i in axes)
    parts = [x._replace(ids=x.ids[(..., *[None] * after)]) for x in indices if x]
    if source:
        could = source.over([axes[i] for i in moving]).to(source.ids.shape)
        parts.append(could._replace(ids=_run(node, [could.ids, *values[1:]])[0]))
    return union(parts, shape)


def _joined(node: Apply, given: list[Sets | None], values: list[Any]) -> Sets:
    inputs, blocks, count = list(values), [], 0
    arrays = [i for i, x in enumerate(node.inputs) if x.ndim or not isinstance(node.op, Join)]
    for i in arrays:
        if each := given[i]:
            inputs[i] = np.where(each.ids, each.ids + count, 0)
            blocks.append(each.rows)
            count += each.rows.shape[0]
        else:
            inputs[i] = np.zeros(np.shape(values[i]), int)
    return Sets(sparse.vstack(blocks, format="csr"), _run(node, inputs)[0])


def _incremented(
    node: Apply, given: list[Sets | None], values: list[Any], shape: tuple[int, ...]
) -> Sets:
    """Several increments may go to one place."""
    base, added = given[:2]
    size, advanced = int(np.prod(shape)), isinstance(node.op, pt.subtensor.AdvancedIncSubtensor)
    reader = pt.subtensor.AdvancedSubtensor if advanced else pt.subtensor.Subtensor
    reading = reader(node.op.idx_list).make_node(node.inputs[0], *node.inputs[2:])
    (places,) = _run(reading, [np.arange(size).reshape(shape), *values[2:]])
    if base and node.op.set_instead_of_inc:
        base = base._replace(
            ids=np.where(np.isin(np.arange(size), places).reshape(shape), 0, base.ids)
        )
    parts = [base] if base else []
    if added:
        parts.append(Sets.of(added.to(places.shape).gathered(places, size), shape))
    return union(parts, shape)


def _product(given: list[Sets | None], values: list[Any], shape: tuple[int, ...]) -> Sets:
    """Of matrices. The zeros of a fixed one count, as in a matrix of group indicators."""
    (left, right), (a, b) = given, values
    if left and not right:
        turned = _product([None, left._replace(ids=left.ids.T)], [b.T, a.T], shape[::-1])
        return turned._replace(ids=turned.ids.T)
    assert right
    if not left and (pattern := sparse.csr_array(a != 0)).nnz < 0.6 * np.prod(a.shape):
        spread = sparse.kron(pattern, sparse.eye_array(shape[1], dtype=bool), format="csr")
        each = right.matrix()
        if (
            np.minimum(spread @ np.diff(each.indptr).astype(float), each.shape[1]).sum()
            > _MOST_ENTRIES
        ):
            raise TooDenseError
        return Sets.of(spread.astype(bool) @ each, shape)
    return union([right.over([0]), *([left.over([1])] if left else [])], shape)
