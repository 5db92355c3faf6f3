"""Copy a model, with changes.

PyMC's own ways refuse a model that has an ``initval``, and leave the copy pointing into the arrays
of the original.
"""

import copy
from collections.abc import Mapping
from typing import Any

import pymc as pm
from pymc.distributions.transforms import Transform
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes._pymc.digests import Digester, digest
from twinbayes._pymc.structure import own_logps
from twinbayes._runtime.pymc_internals import deepcopy_shared_variable


def private_copy(model: pm.Model) -> pm.Model:
    """The model as it is now, whatever the user later does to it or to its arrays.

    If a user's ``logp`` closes over the model's variables, the copy has to share them.
    """
    functions, names = own_logps(model.basic_RVs), dict.fromkeys(graphs_of(model), "")
    closes_over = Digester(names).of(functions) != digest(functions)
    return rebuilt(model, {} if closes_over else own_leaves(model))


def own_leaves(model: pm.Model) -> dict[Variable, Variable]:
    """Copies of its constants, data and random streams. To replace them is to copy it all."""
    leaves = {}
    for x in ancestors(graphs_of(model)):
        if isinstance(x, SharedVariable):
            leaves[x] = deepcopy_shared_variable(x)
        elif isinstance(x, Constant) and hasattr(x.data, "shape"):
            leaves[x] = x.type.make_constant(copy.copy(x.data), x.name)
    return leaves


def rebuilt(model: pm.Model, replacements: Mapping[Variable, Variable]) -> pm.Model:
    """A new model with the replacements made. It shares the variables that they do not reach."""
    old = graphs_of(model)
    new = graphs.substitute(old, dict(replacements)) if replacements else old
    return assembled(model, dict(zip(old, new, strict=True)))


def graphs_of(model: pm.Model) -> list[Variable]:
    """Its named variables, observed values, lengths of dimensions, and symbolic starting values."""
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    lengths = model.dim_lengths.values()
    starts = [x for x in model.rvs_to_initial_values.values() if isinstance(x, Variable)]
    return list(dict.fromkeys([*model.named_vars.values(), *observed, *lengths, *starts]))


def assembled(
    model: pm.Model,
    new: Mapping[Variable, Variable],
    transforms: Mapping[Variable, Any] | None = None,
) -> pm.Model:
    """The model in which each of ``graphs_of(model)`` has given its role to a new variable.

    A variable that ``new`` lacks is left out. ``transforms`` is by the old variables.
    """
    built = pm.Model(model.name, check_bounds=model.check_bounds, model=None)
    built.coords.update(model.coords)
    built.dim_lengths.update({dim: new[x] for dim, x in model.dim_lengths.items()})
    for name, old in model.named_vars.items():
        # A Potential that is a pm.Data renames it, so the model lists it under both names.
        if old in new and (new[old].name or name) not in built.named_vars:
            new[old].name = new[old].name or name
            built.add_named_variable(new[old], model.named_vars_to_dims.get(name))
    for role in ("free_RVs", "observed_RVs", "potentials", "deterministics", "data_vars"):
        getattr(built, role).extend([new[x] for x in getattr(model, role) if x in new])
    for rv in filter(new.__contains__, model.free_RVs):
        transform = _rebound((transforms or model.rvs_to_transforms)[rv], new[rv], new)
        built.create_value_var(new[rv], transform=transform, default_transform=None)
        start = model.rvs_to_initial_values.get(rv)
        built.set_initval(new[rv], new[start] if isinstance(start, Variable) else copy.copy(start))
    for rv in filter(new.__contains__, model.observed_RVs):
        value = new[rv].tag.observations = new[model.rvs_to_values[rv]]
        built.create_value_var(new[rv], transform=None, default_transform=None, value_var=value)
    return built


def _rebound(transform: Any, rv: Variable, new: Mapping[Variable, Variable]) -> Any:
    """A transform that closes over the model's variables has to read those of the copy."""
    if transform is None:
        return None
    value = transform.forward(rv, *rv.owner.inputs)
    read = ancestors([value], blockers=[rv, *rv.owner.inputs])
    moved = {x: new[x] for x in read if new.get(x, x) is not x and x not in rv.owner.inputs}
    return _Rebound(transform, moved) if moved else transform


class _Rebound(Transform):  # type: ignore[misc]
    def __init__(self, inner: Any, moved: dict[Variable, Variable]) -> None:
        self._inner, self._moved = inner, moved
        self.name, self.ndim_supp = inner.name, inner.ndim_supp

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        return self._in_copy(self._inner.forward(value, *inputs))

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        return self._in_copy(self._inner.backward(value, *inputs))

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        return self._in_copy(self._inner.log_jac_det(value, *inputs))

    def _in_copy(self, graph: Variable) -> Variable:
        return graphs.substitute([graph], self._moved)[0]
