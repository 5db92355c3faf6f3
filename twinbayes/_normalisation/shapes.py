"""Refuse shapes under which PyMC would count a value several times, or could not score it.

A column of n data against a row of n means is broadcast to n × n terms. That samples without
complaint, and is no density of the data.
"""

from collections.abc import Iterator

import pymc as pm
from pytensor.graph import Variable

from twinbayes._normalisation import factors
from twinbayes._normalisation.catalogue import Kind, kind_of
from twinbayes._pymc import graphs
from twinbayes._runtime.pymc_internals import RandomVariable
from twinbayes.values import InputError

type Shape = tuple[int, ...]
type Pair = tuple[Variable, Variable, int, int]
"""Two arrays that PyMC broadcasts together, and how many trailing axes of each it leaves out."""


def require_matching(model: pm.Model) -> None:
    """Each parameter must broadcast to its variable, and each observed variable to its data."""
    pairs = [(rv, *pair) for rv in model.basic_RVs for pair in _pairs(model, rv)]
    shapes = _shapes({x for _, part, whole, *_ in pairs for x in (part, whole)})
    for rv, part, whole, part_core, whole_core in pairs:
        if part in shapes and whole in shapes:
            batch = shapes[part][: part.ndim - part_core]
            if not _broadcasts_to(batch, shapes[whole][: whole.ndim - whole_core]):
                raise InputError(
                    f"{rv.name} has values of shape {shapes[whole]} and a distribution or "
                    f"parameter of shape {shapes[part]}, so PyMC would count each value several "
                    "times, or fail; make the shapes agree."
                )


def _pairs(model: pm.Model, rv: Variable) -> Iterator[Pair]:
    """A user's own ``logp`` may do anything with its parameters, and is measured instead."""
    for x in factors.distributions_in(rv, set(model.basic_RVs) - {rv}):
        op = x.owner.op
        if kind_of(op) in (Kind.UNKNOWN, Kind.DERIVED):
            continue
        plain = isinstance(op, RandomVariable)
        if x is rv and rv in model.observed_RVs:
            steps = 0 if plain else op.ndim_supp or 0  # a series takes its length from the data
            yield rv, model.rvs_to_values[rv], steps, steps
        if plain:
            for parameter, core in zip(op.dist_params(x.owner), op.ndims_params, strict=True):
                if not all(parameter.type.broadcastable):
                    yield parameter, x, core, op.ndim_supp


def _shapes(arrays: set[Variable]) -> dict[Variable, Shape]:
    """From the types, or else from today's data. One that would take a random draw is left out."""
    shapes = {x: x.type.shape for x in arrays if None not in x.type.shape}
    with graphs.deriving():
        inferred = {x: graphs.shape_of(x) for x in arrays if x not in shapes}
        fixed = {x: shape for x, shape in inferred.items() if not graphs.needs_a_draw(shape)}
        found = graphs.interpret([], list(fixed.values()))() if fixed else []
    return shapes | {x: tuple(shape.tolist()) for x, shape in zip(fixed, found, strict=True)}


def _broadcasts_to(part: Shape, whole: Shape) -> bool:
    return all(n in (1, m) for n, m in zip(part[::-1], whole[::-1], strict=False))
