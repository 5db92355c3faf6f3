"""Tell a model's structure from its data, so that compiled code can be looked up by the first."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort

from twinbayes._pymc.digests import digest, is_pymcs
from twinbayes._pymc.graphs import deriving
from twinbayes._runtime.pymc_internals import (
    CustomDistRV,
    CustomSymbolicDistRV,
    DenseTensorType,
    MeasurableOp,
    MinibatchOp,
    RandomType,
    _logcdf,
    _logprob,
)
from twinbayes._runtime.threads import PYTENSOR_LOCK
from twinbayes.values import InputError

_KEPT_STRUCTURES = 128  # the most recently used; a bound on the memory that compiled code takes


class ModelStructure(NamedTuple):
    """Two models with equal keys compute the same function of their parameters and ``data``."""

    key: Hashable
    data: list[SharedVariable]
    frozen: dict[SharedVariable, Any]  # shared too, but their values are part of the key
    contents: list[Any]  # the operations and the constants, which may be in the user's memory
    digest: str  # of the contents


@dataclass
class StructureCache:
    """What has been built for the models of one structure, and from whose contents."""

    entries: dict[Hashable, Any] = field(default_factory=dict)
    sources: dict[int, ModelStructure] = field(default_factory=dict)


_caches: OrderedDict[Hashable, StructureCache] = OrderedDict()


def cache_for(structure: ModelStructure) -> StructureCache:
    """A graph points into the arrays that it was built from, so it is dropped if one changes."""
    with PYTENSOR_LOCK:
        cache = _caches.pop(structure.key, StructureCache())
        if any(digest(source.contents) != source.digest for source in cache.sources.values()):
            cache = StructureCache()
        _caches[structure.key] = cache
        if len(_caches) > _KEPT_STRUCTURES:
            _caches.popitem(last=False)
    return cache


def structure_of(model: pm.Model) -> ModelStructure:
    """Walk the generative graph, which is ten times quicker than building the log density."""
    lengths = set(model.dim_lengths.values())
    numbers: dict[Variable, int] = {}
    key: list[Hashable] = [model.check_bounds]
    data, frozen, contents = [], {}, []

    def describe_leaf(leaf: Variable) -> Hashable:
        if isinstance(leaf, Constant):
            contents.append(leaf.data)
            return "constant"
        if not isinstance(leaf, SharedVariable) or isinstance(leaf.type, RandomType):
            return leaf.name
        if isinstance(leaf.type, DenseTensorType) and leaf not in lengths:
            data.append(leaf)
            return leaf.name, leaf.get_value(borrow=True).shape
        frozen[leaf] = leaf.get_value()
        return digest(frozen[leaf])

    def number(variable: Variable) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            key.append((variable.type, None if variable.owner else describe_leaf(variable)))
        return numbers[variable]

    roles = list(_roles(model))
    for node in toposort([graph for _, graph in roles if isinstance(graph, Variable)]):
        if isinstance(node.op, MinibatchOp):
            raise InputError(
                "The model has a pm.Minibatch, so its density is random; use all rows."
            )
        contents.append(node.op)
        key.append((node.op, tuple(map(number, node.inputs)), tuple(map(number, node.outputs))))
    for role, graph in roles:
        key.append((role, number(graph) if isinstance(graph, Variable) else None))
    contents += [start for _, start in roles if not isinstance(start, Variable)]
    held = digest(contents)
    return ModelStructure((*key, held), data, frozen, contents, held)


def own_logps(variables: Sequence[Variable], blockers: Sequence[Variable] = ()) -> list[Any]:
    """The functions by which a user gives part of the density. They can close over anything."""
    found = []
    for op in (node.op for node in toposort(variables, blockers=blockers)):
        custom = isinstance(op, CustomDistRV | CustomSymbolicDistRV)
        if custom or (isinstance(op, MeasurableOp) and not is_pymcs(op)):
            found += [registry.dispatch(type(op)) for registry in (_logprob, _logcdf)]
        if hasattr(op, "fgraph"):
            found += own_logps(op.fgraph.outputs)
    return found


def _roles(model: pm.Model) -> Iterator[tuple[Any, Any]]:
    """Everything that the density or the draws depend on, with the part that it plays."""
    for rv in model.basic_RVs:
        value = model.rvs_to_values[rv]
        yield ("variable", rv.name, rv in model.free_RVs), rv
        yield "value", value
        yield "start", model.rvs_to_initial_values.get(rv)
        if (transform := model.rvs_to_transforms.get(rv)) is not None:
            yield ("backward", type(transform)), transform.backward(value, *rv.owner.inputs)
            yield "Jacobian", transform.log_jac_det(value, *rv.owner.inputs)
            yield "forward", transform.forward(rv, *rv.owner.inputs)
    if own_logps(model.basic_RVs):
        with deriving():
            log_density = model.logp()
        yield "log density", log_density
    for potential in model.potentials:
        yield ("potential", potential.name, getattr(potential.tag, "role", None)), potential
    for deterministic in model.deterministics:
        yield ("deterministic", deterministic.name), deterministic
