"""Rebuild a random variable as a few of its independent members, so that its size costs nothing.

These rebuilds guess which axes of a parameter run over the members. The caller holds the result's
log density to the whole variable's before it relies on one.
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph import Apply, Variable, clone_replace

from twinbayes._runtime.pymc_internals import (
    GARCH11RV,
    AutoRegressiveRV,
    CustomSymbolicDistRV,
    EulerMaruyamaRV,
    MeasurableOp,
    RandomVariable,
    RandomWalkRV,
    TruncatedRV,
    change_dist_size,
)

SHORT_SERIES = 3  # steps after the start, which is enough for a step to depend on two before it
_STEPS_INPUT = {AutoRegressiveRV: 3, GARCH11RV: 5, EulerMaruyamaRV: 1, RandomWalkRV: 2}


def select(rv: Variable, batch: tuple[int, ...], members: Variable, kept: int = 0) -> Variable:
    """The ``members``, counted along the flattened ``batch``, with ``kept`` further batch axes."""
    node, op = rv.owner, rv.owner.op
    cores = _core_dimensions(node)
    inputs = [
        _select_input(x, batch, members, cores[x] + kept) if x in cores else x for x in node.inputs
    ]
    size = [
        members.type.shape[0],
        *(rv.shape[rv.ndim - op.ndim_supp - kept + i] for i in range(kept)),
    ]
    if isinstance(op, CustomSymbolicDistRV):
        return _custom(rv, inputs, size)
    if isinstance(op, TruncatedRV):
        inputs = [pt.as_tensor(size) if x is op.base_rv_op.size_param(node) else x for x in inputs]
    return _rebuilt(rv, inputs, size)


def shortened(rv: Variable) -> Variable | None:
    """The first steps of one of PyMC's time series; None for any other variable."""
    for kind, position in _STEPS_INPUT.items():
        if isinstance(rv.owner.op, kind):
            inputs = list(rv.owner.inputs)
            inputs[position] = pt.minimum(inputs[position], SHORT_SERIES).astype("int64")
            return _rebuilt(
                rv, inputs, [rv.shape[i] for i in range(rv.ndim - rv.owner.op.ndim_supp)]
            )
    return None


def _core_dimensions(node: Apply) -> dict[Variable, int]:
    """The parameters, and how many axes of each belong to one member."""
    op = node.op
    if isinstance(op, TruncatedRV):
        base = op.base_rv_op.make_node(*node.inputs[:-2])
        pairs = zip(op.base_rv_op.dist_params(node), base.op.ndims_params, strict=False)
        return dict(pairs) | dict.fromkeys(node.inputs[-2:], 0)
    return dict(zip(op.dist_params(node), op.ndims_params, strict=True))


def _select_input(x: Variable, batch: tuple[int, ...], members: Variable, core: int) -> Variable:
    if x.owner and isinstance(x.owner.op, RandomVariable | MeasurableOp):  # a mixture's component
        return select(x, batch, members, core - x.owner.op.ndim_supp)
    leading = max(0, x.ndim - core)
    if all(x.type.broadcastable[:leading]):
        return pt.squeeze(x, tuple(range(leading)))
    own = [x.shape[axis] for axis in range(leading, x.ndim)]
    return pt.broadcast_to(x, (*batch, *own)).reshape((-1, *own))[members]


def _rebuilt(rv: Variable, inputs: list[Variable], size: list[Any]) -> Variable:
    """Resizing rebuilds a distribution from its node's inputs, whatever their shapes."""
    node = Apply(rv.owner.op, inputs, [output.type() for output in rv.owner.outputs])
    return change_dist_size(node.outputs[rv.index], pt.as_tensor(size, ndim=1, dtype="int64"))


def _custom(rv: Variable, inputs: list[Variable], size: list[Any]) -> Variable:
    """PyMC resizes ``CustomDist(dist=...)`` with the parameters it was first given, not these."""
    op = rv.owner.op
    if isinstance(inputs[0].type, pt.TensorType):
        inputs[0] = pt.as_tensor(size, ndim=1, dtype="int64")
    inner = [x.type() for x in inputs]
    graph = op.fgraph.unfreeze()
    replacements = dict(zip(graph.inputs, inner, strict=True))
    outputs = clone_replace(graph.outputs, replacements, rebuild_strict=False)
    return type(op)(inputs=inner, outputs=outputs, extended_signature=op.extended_signature)(
        *inputs
    )
