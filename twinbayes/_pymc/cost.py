"""What an evaluation of a density costs, counted from the shapes in its graph.

Work is budgeted by this and never by a clock, so that a seed fixes a result on any machine. The
unit is one arithmetic operation on one element.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort

from twinbayes._runtime.pymc_internals import Blockwise, DimShuffle, Elemwise, OpFromGraph, Scan

type Shape = tuple[int, ...]

_OPERATION, _LAPACK_CALL = 4, 512  # whatever their size
_PYTHON_CALL = 2**16  # for a user's own operation, which machine code has to call back
_COMPILED = ("pytensor", "pymc", "twinbayes")
_FUNCTION = 8  # an exp, a log or a special function is a short polynomial
_MULTIPLY_ADD = 1 / 8  # in a product or a factorisation of matrices, eight are done at once
_FUNCTIONS = ("exp", "log", "pow", "sigmoid", "soft", "gamma", "psi", "erf", "sin", "cos", "tan")


def operations(outputs: Sequence[Variable], known: dict[Variable, Any]) -> float:
    """Those that compute the ``outputs``, given the values of some variables."""
    return _graph(outputs, {x: value.shape for x, value in known.items()}, known)


def _graph(
    outputs: Sequence[Variable], shapes: dict[Variable, Shape], values: dict[Variable, Any]
) -> float:
    """The cost from the variables whose ``shapes`` are given. Some have known ``values`` too."""
    total = 0.0
    for node in toposort(outputs, blockers=list(shapes)):
        if node.outputs[0] in shapes:
            continue
        inputs = [shapes.get(x) or _shape(x, []) for x in node.inputs]
        results = [_shape(x, inputs) for x in node.outputs]
        shapes.update(zip(node.outputs, results, strict=True))
        if isinstance(node.op, Scan | OpFromGraph):
            inner = {x: _shape(x, (shape[1:] for shape in inputs)) for x in node.op.inner_inputs}
            repeats = _steps(node.inputs[0], inputs, values) if isinstance(node.op, Scan) else 1
            total += repeats * _graph(node.op.inner_outputs, inner, {})
        else:
            total += _OPERATION + _operation(node.op, inputs, results[0])
    return total


def _operation(op: Any, inputs: list[Shape], result: Shape) -> float:
    core = op.core_op if isinstance(op, Blockwise) else op
    name, elements = type(core).__name__, math.prod(result)
    if isinstance(op, DimShuffle) or name in ("Shape", "Shape_i", "SpecifyShape", "Reshape"):
        return 0.0
    if isinstance(op, Elemwise):
        costly = any(part in type(op.scalar_op).__name__.lower() for part in _FUNCTIONS)
        return elements * (_FUNCTION if costly else 1)
    largest = max(map(math.prod, [result, *inputs]))
    if name in ("FromFunctionOp", "JAXOp") or not type(core).__module__.startswith(_COMPILED):
        return _PYTHON_CALL + largest
    if name in ("Dot", "Product"):
        inner = inputs[0][-1] if name == "Dot" else 1
        return _MULTIPLY_ADD * max(elements * inner, 2 * largest)
    if "linalg" in type(core).__module__ and len(inputs[0]) > 1:
        # n³ for a factorisation or an inverse, and n² for each column that is solved for.
        calls = math.prod(inputs[0][:-2])
        work = (elements if "Solve" in name and name != "Solve" else largest) * inputs[0][-1]
        return calls * _LAPACK_CALL + _MULTIPLY_ADD * work + largest
    return elements if name == "Subtensor" else largest


def _shape(x: Variable, inputs: Iterable[Shape]) -> Shape:
    """A length that the graph leaves open is taken to be the longest among the inputs."""
    longest = max((n for shape in inputs for n in shape), default=1)
    return tuple(longest if n is None else n for n in getattr(x.type, "shape", ()))


def _steps(count: Variable, inputs: list[Shape], values: dict[Variable, Any]) -> int:
    """A Scan's ``count`` of steps, or else the length of its longest input."""
    known = count.data if isinstance(count, Constant) else values.get(count)
    return max(shape[0] for shape in inputs if shape) if known is None else int(known)
