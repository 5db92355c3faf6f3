"""A density that is quick to evaluate again and again with only some variables changing.

What depends on the other variables alone, such as the Cholesky factor of a Gaussian process's
kernel, is computed once for each of their values and treated as data.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Variable, rewrite_graph

from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._pymc import cost, graphs, kernel, products
from twinbayes._pymc.density import Density
from twinbayes.values import Array

_WORTH_COMPILING = 25.0  # microseconds an evaluation; a million of them outlast a compilation
_LEAST_GAIN = 3.0
_KEPT_BYTES = 2**27


def given_others(density: Density, latent: Array) -> LogDensityAndGradient | None:
    """The log density, with a gradient in the ``latent`` positions only.

    It is quick where consecutive rows agree in the other positions. None if that would save little.
    """
    names = tuple(slot.name for slot in density.slots if slot.slice.start in latent)
    latent = np.sort(latent)
    sizes = [slot.slice.stop - slot.slice.start for slot in density.slots if slot.name in names]
    whole_cost = cost.microseconds(density)
    single = any(rv.dtype == "float32" for rv in density.model.free_RVs)
    if whole_cost < _WORTH_COMPILING or single or not 0 < sum(sizes) == latent.size:
        return None
    point, outputs, fixed, precompute = density.cached(
        ("given", names), lambda: _graph(density, names)
    )
    known = dict(
        zip(fixed, precompute(density.initial_point(jitter=0), *density._data), strict=True)
    )
    shapes = {x: value.shape for x, value in known.items()}
    if _LEAST_GAIN * 9e-4 * cost._graph(outputs, dict(shapes), known) > whole_cost:
        return None
    compiled = density.cached(
        ("given", names, *shapes.values()), lambda: kernel.compile_kernel(point, outputs, shapes)
    )

    @lru_cache(max(16, _KEPT_BYTES // (1 + sum(x.nbytes for x in known.values()))))
    def constants(others: bytes) -> Array:
        values = precompute(np.frombuffer(others).copy(), *density._data)
        return np.concatenate([np.ravel(x) for x in values], dtype=float)

    return partial(_evaluate, compiled, constants, latent)


def _evaluate(
    compiled: Any, constants: Callable[[bytes], Array], latent: Array, rows: Array
) -> tuple[Array, Array]:
    inner, others = rows.take(latent, axis=1), rows.copy()
    others[:, latent] = 0
    values, slopes = np.full(len(rows), np.nan), np.full(inner.shape, np.nan)
    starts = np.flatnonzero(np.r_[True, np.any(others[1:] != others[:-1], axis=1)])
    for run in map(slice, starts, [*starts[1:], len(rows)]):
        try:
            buffer = constants(others[run.start].tobytes())
        except ValueError:  # a matrix has become singular or infinite, this far out
            continue
        values[run] = kernel.evaluate(compiled, buffer, inner[run], slopes[run])
    gradients = np.zeros_like(rows)
    gradients[:, latent] = slopes
    return values, gradients


def _graph(
    density: Density, names: tuple[str, ...]
) -> tuple[Variable, list[Variable], list[Variable], Callable[..., Any]]:
    """The latent point, the outputs, what they take from the rest, and how to compute that."""
    model = density.model
    others, values = density._flat_values()
    slots = {model.rvs_to_values[model[x.name]]: x for x in density.slots if x.name in names}
    ends = np.cumsum([0, *(x.slice.stop - x.slice.start for x in slots.values())]).tolist()
    point = pt.vector("latent", shape=(ends[-1],), dtype="float64")
    for i, (value, slot) in enumerate(slots.items()):
        values[value] = graphs.unflatten(point, slice(*ends[i : i + 2]), slot.shape, value.dtype)
    data, (log_density,) = density._open([graphs.log_joint(model)])
    log_density = graphs.stabilise(log_density)
    outputs = rewrite_graph(
        graphs.substitute([log_density, graphs.gradient(log_density, list(slots))], values),
        include=("ShapeOpt", "canonicalize", "stabilize", "specialize"),
        exclude=("blas_opt", "cxx_only"),
    )
    outputs = products.as_loops(outputs)
    fixed = kernel.invariants(outputs, point)
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        precompute = pytensor.function([others, *data], fixed, "NUMBA", on_unused_input="ignore")
    return point, outputs, fixed, precompute
