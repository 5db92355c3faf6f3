"""Tell a model's structure from its data, so that compiled code can be looked up by the first."""

import hashlib
import pickle
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType

from twinbayes._pymc.graphs import deriving
from twinbayes._runtime.pymc_internals import (
    CustomDistRV,
    CustomSymbolicDistRV,
    DenseTensorType,
    MinibatchOp,
    RandomType,
)
from twinbayes.values import InputError


class Structure(NamedTuple):
    """Two models with equal keys compute the same function of their parameters and ``data``."""

    key: Hashable
    data: list[SharedVariable]
    frozen: list[SharedVariable]  # shared too, but their values are part of the key


def structure_of(model: pm.Model) -> Structure:
    """Walk the generative graph, which is ten times quicker than building the log density."""
    lengths = set(model.dim_lengths.values())
    numbers: dict[Variable, int] = {}
    key: list[Hashable] = [model.check_bounds]
    data, frozen = [], []

    def describe_leaf(leaf: Variable) -> Hashable:
        if isinstance(leaf, Constant):
            return digest(leaf.data)
        if not isinstance(leaf, SharedVariable) or isinstance(leaf.type, RandomType):
            return leaf.name
        if isinstance(leaf.type, DenseTensorType) and leaf not in lengths:
            data.append(leaf)
            return leaf.get_value(borrow=True).shape
        frozen.append(leaf)
        return digest(leaf.get_value(borrow=True))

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
        key.append((node.op, tuple(map(number, node.inputs)), tuple(map(number, node.outputs))))
    for role, graph in roles:
        key.append((role, number(graph) if isinstance(graph, Variable) else digest(graph)))
    return Structure(tuple(key), data, frozen)


def _roles(model: pm.Model) -> Iterator[tuple[Any, Any]]:
    """Everything that the density or the draws depend on, with the part that it plays."""
    for rv in model.basic_RVs:
        if not isinstance(rv.type, TensorType):
            raise InputError(f"{rv.name} is from pymc.dims; write it as a plain PyMC variable.")
        value = model.rvs_to_values[rv]
        yield ("variable", rv.name, rv in model.free_RVs), rv
        yield "value", value
        yield "start", model.rvs_to_initial_values.get(rv)
        if (transform := model.rvs_to_transforms.get(rv)) is not None:
            yield ("backward", type(transform)), transform.backward(value, *rv.owner.inputs)
            yield "Jacobian", transform.log_jac_det(value, *rv.owner.inputs)
            yield "forward", transform.forward(rv, *rv.owner.inputs)
    nodes = toposort(model.basic_RVs)
    if any(isinstance(node.op, CustomDistRV | CustomSymbolicDistRV) for node in nodes):
        with deriving():
            log_density = model.logp()
        yield "log density", log_density  # a user's logp function can close over anything
    for potential in model.potentials:
        yield "potential", potential
    for deterministic in model.deterministics:
        yield ("deterministic", deterministic.name), deterministic


def digest(value: Any) -> Hashable:
    """A small key that stands for an array, or for anything else that can be pickled."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    return hashlib.sha256(pickle.dumps(value)).digest()
