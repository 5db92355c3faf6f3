"""Do a graph's arithmetic in double precision, whatever the types of its constants and data.

PyTensor takes the log of a float32 array, or of a literal such as 2.5 or 3, in single precision.
That error of 1e-7 is the same for every observation, so it adds up where noise would cancel.
"""

from collections.abc import Mapping, Sequence

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort

from twinbayes._runtime.pymc_internals import (
    Blockwise,
    CheckAndRaise,
    DenseTensorType,
    DimShuffle,
    Elemwise,
    RandomVariable,
    Reshape,
    SpecifyShape,
    scalar,
)

# Operations whose output's type follows from their inputs'. Any other keeps the types it has.
_GENERIC = (
    Elemwise,
    CheckAndRaise,
    DimShuffle,
    Blockwise,
    RandomVariable,
    pt.basic.Alloc,
    pt.basic.ExtractDiag,
    pt.basic.Join,
    pt.extra_ops.CumOp,
    pt.math.Dot,
    pt.subtensor.AdvancedIncSubtensor,
    pt.subtensor.AdvancedSubtensor,
    pt.subtensor.IncSubtensor,
    pt.subtensor.Subtensor,
    Reshape,
    SpecifyShape,
)


def is_single(x: Variable) -> bool:
    """Whether it is an array of floats of less than double precision."""
    return isinstance(x.type, DenseTensorType) and x.dtype in ("float16", "float32")


def remains_single(model: pm.Model) -> bool:
    """Whether a variable is itself in single precision, as its constants then are too."""
    return any(map(is_single, model.basic_RVs))


def doubled(
    outputs: Sequence[Variable], replacements: Mapping[Variable, Variable] | None = None
) -> list[Variable]:
    """The graphs in double precision, with ``replacements`` for some of their inputs."""
    new = dict(replacements or {})
    for node in toposort(outputs, blockers=list(new)):
        inputs = [new.get(x, x) for x in node.inputs]
        if any(map(is_single, [*node.inputs, *node.outputs])):
            new.update(zip(node.outputs, _rebuilt(node, inputs), strict=True))
        elif inputs != list(node.inputs):
            clone = node.clone_with_new_inputs(inputs, strict=False)
            new.update(zip(node.outputs, clone.outputs, strict=True))
    return [new.get(x, x) for x in outputs]


def _rebuilt(node: Apply, inputs: list[Variable]) -> list[Variable]:
    op, wide = node.op, [_double(x) if is_single(x) else x for x in inputs]
    if isinstance(op, Elemwise) and is_single(node.outputs[0]):
        if isinstance(op.scalar_op, scalar.Cast):
            return [_double(inputs[0])]
        if any(map(is_single, op.make_node(*wide).outputs)):  # a function of small integers
            wide = [_double(x) for x in inputs]
    if isinstance(op, pt.math.Sum | pt.math.Prod) and is_single(node.inputs[0]):
        return [type(op)(axis=op.axis)(*wide)]
    if isinstance(op, pt.basic.MakeVector) and is_single(node.outputs[0]):
        return [pt.stack([_double(x) for x in inputs])]
    if isinstance(op, _GENERIC) and not hasattr(getattr(op, "core_op", op), "fgraph"):
        return list(op.make_node(*wide).outputs)
    pairs = zip(inputs, node.inputs, strict=True)
    narrow = [x.astype(old.dtype) if is_single(old) else x for x, old in pairs]
    return list(node.clone_with_new_inputs(narrow, strict=False).outputs)


def _double(x: Variable) -> Variable:
    return pt.constant(x.data.astype("float64")) if isinstance(x, Constant) else x.astype("float64")
