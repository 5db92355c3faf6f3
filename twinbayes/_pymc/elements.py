"""The values of a model's variables at very many flat points, as one row of elements each.

NumPy does that a batch at a time, with no wait to compile, if it can vectorise the graph. A
recurrence, a factorisation or an LKJ transform would be a Python loop, so those are compiled.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt

from twinbayes._pymc import graphs
from twinbayes._pymc.density import Density
from twinbayes.values import Array

_AT_ONCE = 2048  # points; NumPy's temporary arrays are as many times those of one


def elements_of(density: Density, names: Sequence[str]) -> Callable[[Array], Array]:
    """From flat rows to ``values[row, element]``, with each element together in memory."""

    def build() -> Callable[..., Array]:
        point, values = density._flat_values()
        variables = density.model.replace_rvs_by_values([density.model[name] for name in names])
        data, outputs = density._open(graphs.substitute(variables, values))
        if graphs.vectorises(point, outputs):
            return partial(_interpreted, graphs.interpret_batches([point], data, outputs))
        flat = pt.concatenate([x.ravel().astype("float64") for x in outputs])
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            function = pytensor.function([point, *data], flat, "NUMBA", on_unused_input="ignore")
        return partial(_compiled, function.vm.jit_fn)

    return partial(density.cached(("elements", tuple(names)), build), data=density._data)


def _interpreted(function: Callable[..., Any], rows: Array, data: Sequence[Array]) -> Array:
    chunks = [
        np.hstack([x.reshape(len(x), -1) for x in function([rows[i : i + _AT_ONCE]], data)])
        for i in range(0, len(rows), _AT_ONCE)
    ]
    return np.concatenate(chunks, out=np.empty((len(rows), chunks[0].shape[1]), order="F"))


def _compiled(function: Callable[..., Any], rows: Array, data: Sequence[Array]) -> Array:
    values: dict[int, Array] = {}
    for i, row in enumerate(np.array(rows, order="C")):
        with suppress(ValueError):  # a matrix has become singular, this far out
            (values[i],) = function(row, *data)
    missing = np.full_like(next(iter(values.values())), np.nan)
    return np.array([values.get(i, missing) for i in range(len(rows))], order="F")
