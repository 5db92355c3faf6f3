"""A PyMC model at one setting of its hyperparameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors

from twinbayes._normalisation import Declared
from twinbayes._pymc import Density, compile_density
from twinbayes._sensitivity.grid import Setting, label
from twinbayes._sensitivity.rows import Labels
from twinbayes.values import Array, InputError, validate


@dataclass(frozen=True, eq=False)
class Variant:
    """``model`` with ``data`` in its ``pm.Data``.

    Attributes
    ----------
    declared
        Its improper priors, and the roles of its Potentials.
    place
        Its rank along each axis of the grid.
    """

    model: pm.Model
    declared: Declared
    place: Array
    data: Mapping[str, Array] = field(default_factory=dict)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """While the model holds these data, as samplers and audits need. It gets its own back."""
        held = {name: self.model[name].get_value(borrow=True) for name in self.data}
        try:
            for name, value in self.data.items():
                self.model[name].set_value(value)
            yield
        finally:
            for name, value in held.items():
                self.model[name].set_value(value, borrow=True)

    @cached_property
    def density(self) -> Density:
        """It keeps these data, so it can be evaluated at any time."""
        with self.entered():
            return compile_density(self.model)

    @property
    def labels(self) -> Labels:
        coords, dims = self.model.coords, self.model.named_vars_to_dims
        return {name: [coords.get(dim) for dim in each] for name, each in dims.items()}


def require_hyperparameters(model: pm.Model, names: list[str]) -> None:
    """Each must be a ``pm.Data`` that something depends on; a flat curve would mislead."""
    data = {x.name: x for x in model.data_vars if isinstance(x, SharedVariable)}
    for name in names:
        if name not in data:
            raise InputError(
                f"{name} is not a pm.Data of the model, which has {list(data) or 'none'}. Declare "
                f"it as pm.Data({name!r}, value), or give a function that builds the model."
            )
        if not depends_on(model, data[name]):
            raise InputError(f"Nothing in the model depends on {name}; use it in a prior.")


def depends_on(model: pm.Model, data: SharedVariable) -> bool:
    """Whether any variable, transform or term of the model reads it."""
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    graphs = [*model.basic_RVs, *model.potentials, *model.deterministics, *observed]
    for rv in model.free_RVs:
        if (transform := model.rvs_to_transforms[rv]) is not None:
            graphs.append(transform.backward(model.rvs_to_values[rv], *rv.owner.inputs))
    # A user's logp can close over it, and only the log density shows that.
    return reads(graphs, data) or reads([model.logp()], data)


def reads(graphs: list[Any], data: SharedVariable) -> bool:
    """PyMC copies a shared variable when it copies a graph; the copy keeps the container."""
    return any(getattr(x, "container", None) is data.container for x in ancestors(graphs))


def as_data(model: pm.Model, setting: Setting) -> dict[str, Array]:
    """Each value in its ``pm.Data``'s shape and type. A single number stands for all elements."""
    data = {}
    for name, given in setting.items():
        held, value = model[name].get_value(borrow=True), validate.finite(name, given)
        if value.shape not in ((), held.shape):
            raise InputError(
                f"{name} = {label(given)} has shape {value.shape}, and the model's has "
                f"{held.shape}; give a list of such values, or a function that builds the model."
            )
        data[name] = np.broadcast_to(value, held.shape).astype(held.dtype)
        if held.dtype.kind != "f" and np.any(data[name] != value):
            raise InputError(
                f"{name} = {label(given)} would be rounded, as the model's {name} is of type "
                f"{held.dtype}; declare it with a float, as in pm.Data({name!r}, 1.0)."
            )
    return data
