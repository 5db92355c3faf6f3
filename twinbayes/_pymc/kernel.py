"""Machine code for a log density and its gradient, callable from nutpie and in native loops."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort

from twinbayes._pymc.elementary import vectorised
from twinbayes._pymc.graphs import substitute, unflatten
from twinbayes._runtime.native import compiled
from twinbayes._runtime.pymc_internals import DenseTensorType
from twinbayes._runtime.threads import usable_cores
from twinbayes.values import Array

_DOUBLES = types.CPointer(types.double)
# nutpie's calling convention: (size, point, gradient out, log density out, constants) -> status
_SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, _DOUBLES)
_NOT_FINITE = 4  # a positive status makes nutpie reject the step and carry on
_WORTH_A_THREAD = 2**21  # operations


def invariants(outputs: Sequence[Variable], point: Variable) -> list[Variable]:
    """The largest subgraphs that depend on the data alone: they need computing only once."""
    nodes = list(toposort(outputs))
    varying = {point}
    for node in nodes:
        # Only dense arrays can be stored, so anything else is rebuilt from its parts each time.
        storable = all(isinstance(x.type, DenseTensorType) for x in node.outputs)
        if not storable or varying.intersection(node.inputs):
            varying.update(node.outputs)
    used = [x for node in nodes if node.outputs[0] in varying for x in node.inputs]
    fixed = (x for x in [*used, *outputs] if x not in varying and not isinstance(x, Constant))
    return list(dict.fromkeys(fixed))


def compile_kernel(
    point: Variable, outputs: Sequence[Variable], shapes: dict[Variable, tuple[int, ...]]
) -> Any:
    """Compile ``outputs``, a log density and a vector such as its gradient.

    The keys of ``shapes`` are read from one buffer.
    """
    ends = np.cumsum([0, *(int(np.prod(shape)) for shape in shapes.values())]).tolist()
    size, n_constants = point.type.shape[0], ends[-1]
    constants = pt.vector("constants", shape=(n_constants,), dtype="float64")
    unpacked = {
        x: unflatten(constants, slice(start, end), shape, x.dtype)
        for (x, shape), start, end in zip(shapes.items(), ends, ends[1:], strict=False)
    }
    outputs = vectorised(substitute(outputs, unpacked))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        function = pytensor.function(
            [point, constants], outputs, "NUMBA", on_unused_input="ignore"
        ).vm.jit_fn

        def kernel(_: int, x: Any, vector_out: Any, value_out: Any, buffer: Any) -> int:
            value_out[0] = np.nan
            try:
                value, vector = function(numba.carray(x, size), numba.carray(buffer, n_constants))
            except Exception:
                return _NOT_FINITE
            total = value_out[0] = value.item()
            for i in range(len(vector)):
                vector_out[i] = vector[i]
                total += vector[i]
            return 0 if np.isfinite(total) else _NOT_FINITE

        return numba.cfunc(_SIGNATURE)(kernel)


def evaluate(
    kernel: Any, constants: Array, points: Array, vectors: Array, cost: float = 0
) -> Array:
    """The log density at each row of ``points``. Fills the ``vectors``, unless there is only one.

    Rows whose ``cost`` in operations is worth it are shared out among the cores.
    """
    values = np.empty(len(points))
    threads = int(min(usable_cores(), len(points), len(points) * cost / _WORTH_A_THREAD))
    if threads < 2:
        _loop(kernel.ctypes, constants, points, values, vectors)
        return values

    def fill(rows: slice) -> None:
        own = vectors[rows] if len(vectors) > 1 else vectors.copy()
        _loop(kernel.ctypes, constants, points[rows], values[rows], own)

    ends = np.linspace(0, len(points), threads + 1).astype(int)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, map(slice, ends[:-1], ends[1:])))
    return values


@compiled
def _loop(kernel: Any, constants: Array, points: Array, values: Array, vectors: Array) -> None:
    size, last = points.shape[1], len(vectors) - 1
    for i in range(len(points)):
        vector = vectors[min(i, last)]
        kernel(size, points[i].ctypes, vector.ctypes, values[i:].ctypes, constants.ctypes)
