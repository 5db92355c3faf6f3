"""Replace variables in a model's graphs, and leave every other variable the one that it was."""

from collections.abc import Mapping, Sequence

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from twinbayes._pymc import graphs
from twinbayes._pymc.density import compile_density
from twinbayes.values import Array, Point


def downstream(outputs: Sequence[Variable], new: Mapping[Variable, Variable]) -> list[Variable]:
    """The outputs, copied only where they depend on a variable that is replaced.

    PyTensor's ``graph_replace`` may copy more, and the copy of a random variable is another one.
    """
    new = dict(new)
    for node in toposort(outputs, blockers=new):
        if any(x in new for x in node.inputs):
            copy = node.clone_with_new_inputs([new.get(x, x) for x in node.inputs])
            for old, copied in zip(node.outputs, copy.outputs, strict=True):
                copied.name = old.name
                new.setdefault(old, copied)
    return [new.get(x, x) for x in outputs]


def example(model: pm.Model) -> Point:
    """The free and computed variables near the starting point, and at no special value."""
    density = compile_density(model)
    return {k: x[0] for k, x in density.constrain(density.initial_point(0, 0.1)[None]).items()}


def constants(model: pm.Model, point: Point) -> dict[Variable, Variable]:
    """Replacements for all the random variables: their values at a point, or their data."""
    free = {x: pt.constant(point[x.name].astype(x.dtype)) for x in model.free_RVs}
    return free | {x: model.rvs_to_values[x] for x in model.observed_RVs}


def value_at(model: pm.Model, point: Point, graph: Variable) -> Array:
    """A function of the model's variables, at a point."""
    return graphs.interpret([], downstream([graph], constants(model, point)))()[0]
