"""Products of a matrix and a vector, as plain loops or for many vectors at once.

Up to some thousands of elements a loop is quicker than BLAS, whose lock also makes chains queue. A
far larger matrix takes longer to read than to multiply by, so it is best read once for a batch.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op, Variable, rewrite_graph
from pytensor.graph.rewriting.basic import (
    MergeOptimizer,
    SequentialGraphRewriter,
    node_rewriter,
    out2in,
)
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._runtime.pymc_internals import Dot, numba_njit, register_funcify_default_op_cache_key
from twinbayes.values import Array

_MOST_ELEMENTS = 2**15
_LOOPS_VERSION = 1  # the key of PyTensor's cache on disk: raise it when a loop changes


def as_loops(outputs: Sequence[Variable]) -> list[Variable]:
    """The same graphs, with small products as loops. X w and Xᵀ r then share one copy of X."""
    rewrites = SequentialGraphRewriter(out2in(_replace_small_product), MergeOptimizer())
    return list(rewrite_graph(outputs, (), rewrites))


def elements_read(outputs: Sequence[Variable], point: Variable) -> int:
    """Those of the fixed matrices in the products that are left to BLAS."""
    inputs = (x for node in toposort(outputs) if isinstance(node.op, Dot) for x in node.inputs)
    fixed = (x.type.shape for x in inputs if point not in ancestors([x]))
    return sum(math.prod(shape) for shape in fixed if None not in shape)


class Product(Op):  # type: ignore[misc]
    """``matrix @ vector``, or ``vector @ matrix`` if ``from_left``."""

    __props__ = ("from_left",)

    def __init__(self, *, from_left: bool) -> None:
        self.from_left = from_left

    def make_node(self, matrix: Variable, vector: Variable) -> Apply:
        length = matrix.type.shape[self.from_left]
        return Apply(self, [matrix, vector], [pt.vector(shape=(length,), dtype="float64")])

    def perform(self, _: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        matrix, vector = inputs
        outputs[0][0] = vector @ matrix if self.from_left else matrix @ vector


@node_rewriter([Dot])  # type: ignore[untyped-decorator]
def _replace_small_product(_: Any, node: Apply) -> list[Variable] | None:
    left, right = node.inputs
    if {left.dtype, right.dtype} != {"float64"}:
        return None
    if right.type.shape[1] == 1 and _is_small(left):
        return [_product(left, right.squeeze(1))[:, None]]
    if left.type.shape[0] == 1 and _is_small(right):
        return [_product(right.T, left.squeeze(0))[None, :]]
    return None


def _is_small(matrix: Variable) -> bool:
    return None not in matrix.type.shape and np.prod(matrix.type.shape) <= _MOST_ELEMENTS


def _product(matrix: Variable, vector: Variable) -> Variable:
    """The inner loop runs along the longer side, which is to lie together in memory."""
    rows, columns = matrix.type.shape
    if rows > columns:
        return Product(from_left=True)(matrix.T, vector)
    return Product(from_left=False)(matrix, vector)


@register_funcify_default_op_cache_key(Product)  # type: ignore[untyped-decorator]
def _compiled(op: Product, **_: Any) -> Any:
    loop = _vector_by_matrix if op.from_left else _matrix_by_vector
    return numba_njit(loop, fastmath={"reassoc", "contract"}), _LOOPS_VERSION


def _vector_by_matrix(matrix: Array, vector: Array) -> Array:
    assert len(vector) == matrix.shape[0]
    product = np.zeros(matrix.shape[1])
    for i in range(len(vector)):
        for j in range(len(product)):
            product[j] += vector[i] * matrix[i, j]
    return product


def _matrix_by_vector(matrix: Array, vector: Array) -> Array:
    assert len(vector) == matrix.shape[1]
    product = np.empty(matrix.shape[0])
    for i in range(len(product)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total
    return product
