"""A variable's elements as separate one-dimensional densities, where they are that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, vectorize_graph
from pytensor.graph.traversal import ancestors

from twinbayes._normalisation.conditional import Conditional
from twinbayes._normalisation.line_integrals import LogDensities
from twinbayes._runtime.pymc_internals import CensoredRV, RandomVariable
from twinbayes.values import Array

# An integral takes about 1,200 evaluations of each element; these keep the cost near a second.
_SAMPLE = 128
_MOST_ELEMENTS = 10_000
_BLOCK = 2**18


class Elements(NamedTuple):
    """The densities at one draw of the parents; a value of each; and their flat positions."""

    log_density: LogDensities
    inside: Array
    positions: Array


def separate(variable: Conditional, draws: int, *, sample: bool) -> list[Elements]:
    """The elements at each of the first ``draws`` draws: all, or if many, an even ``sample``.

    Empty if they are not independent given the parents, or are too many. Censoring is left out.
    """
    size = variable.values[0].size
    choices = [np.linspace(0, size - 1, _SAMPLE).astype(int)] if sample and size > _SAMPLE else []
    for positions in choices + ([np.arange(size)] if 0 < size <= _MOST_ELEMENTS else []):
        try:
            found = [_at_draw(variable, i, positions) for i in range(draws)]
            if _are_independent(found[0]):
                return found
        except Exception:  # a user's code, at values or in shapes that it was not written for
            continue
    return []


def _at_draw(variable: Conditional, draw: int, positions: Array) -> Elements:
    values = variable.values[min(draw, len(variable.values) - 1)]
    shape = values.shape if len(positions) == values.size else positions.shape
    batch = pt.tensor(shape=(None, *shape), dtype=variable.rv.dtype)

    def graph(rv: Variable, nodes: Variable) -> list[Variable]:
        rv = rv.owner.inputs[0] if isinstance(rv.owner.op, CensoredRV) else rv
        if shape != values.shape:
            rv = _subset(rv, values.shape, positions)
        value = pt.tensor(shape=shape, dtype=nodes.dtype)
        terms = pm.logp(rv, value, warn_rvs=False)
        if terms.owner and isinstance(terms.owner.op, pt.math.Sum):
            (terms,) = terms.owner.inputs
        if terms.ndim != value.ndim or not (variable.is_free or value in ancestors([terms])):
            raise NotImplementedError  # a joint density, or a likelihood with its data built in
        batched = vectorize_graph(terms, {value: nodes})
        return [pt.broadcast_arrays(batched, nodes)[0]]

    function = variable.function(("elements", shape), graph, batch)
    log_density = _in_blocks(lambda x: function(draw, x.reshape(-1, *shape))[0].reshape(x.shape))
    return Elements(log_density, values.ravel()[positions].astype(float), positions)


def _subset(rv: Variable, shape: tuple[int, ...], positions: Array) -> Variable:
    op = rv.owner.op
    if not isinstance(op, RandomVariable) or op.ndim_supp or any(op.ndims_params):
        raise NotImplementedError
    parameters = [pt.broadcast_to(x, shape).ravel()[positions] for x in op.dist_params(rv.owner)]
    return op.make_node(op.rng_param(rv.owner), positions.shape, *parameters).default_output()


def _in_blocks(function: Callable[[Array], Array]) -> LogDensities:
    def call(x: Array) -> Array:
        blocks = np.array_split(x, min(len(x), 1 + x.size // _BLOCK))
        return np.concatenate([function(block) for block in blocks])

    return call


def _are_independent(elements: Elements) -> bool:
    """Whether moving every other element leaves the terms of the rest as they were."""
    x = elements.inside
    moved = np.arange(len(x)) % 2 == np.arange(2)[:, None]
    before, *after = elements.log_density(np.vstack([x, x + moved * (1 + np.abs(x))]))
    return bool(np.isfinite(before).all() and np.all(np.isclose(after, before, 1e-12) | moved))
