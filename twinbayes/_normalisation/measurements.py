"""Integrals of a model's own densities that were measured elsewhere, as by ``tb.audit``."""

from collections.abc import Hashable
from weakref import WeakKeyDictionary

import pymc as pm

from twinbayes._pymc import Density, compile_density

_records: WeakKeyDictionary[pm.Model, dict[str, tuple[Hashable, float, float]]]
_records = WeakKeyDictionary()


def record(model: pm.Model, name: str, log_mass: float, se: float = 0.0) -> None:
    """Note that the density of ``name`` was measured to integrate to exp(``log_mass`` ± ``se``).

    Of several measurements, give the one furthest from 0. It holds for this model object until
    its variables or its data change.
    """
    _records.setdefault(model, {})[name] = (compile_density(model).identity, log_mass, se)


def recorded(density: Density, name: str) -> tuple[float, float] | None:
    """The log mass and its error, if they were recorded for the model as it is now."""
    entry = _records.get(density.model, {}).get(name)
    return entry[1:] if entry and entry[0] == density.identity else None
