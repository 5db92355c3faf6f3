"""Find distributions that do not integrate to 1: refuse them, or have the user name them."""

from collections.abc import Iterable
from typing import Any

import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorType

from twinbayes.runtime.pymc_internals import (
    CensoredRV,
    CustomDistRV,
    CustomSymbolicDistRV,
    DiracDeltaRV,
    MinibatchRandomVariable,
    SimulatorRV,
    _HurdleRV,
)
from twinbayes.values import InputError

# PyMC gives the densities of CAR and ICAR only up to a constant.
_UNNORMALISED = (pm.Flat, pm.HalfFlat, pm.CAR, pm.ICAR)
_WITH_POINT_MASSES = (CensoredRV, _HurdleRV, DiracDeltaRV)


def require_densities(model: pm.Model) -> None:
    """Refuse variables whose ``logp`` is not a density that can be integrated."""
    for rv in model.basic_RVs:
        if not isinstance(rv.type, TensorType):
            raise InputError(
                f"{rv.name} comes from pymc.dims, which is not supported; declare it with PyMC's "
                "ordinary distribution and dims=."
            )
        if isinstance(rv.owner.op, SimulatorRV | MinibatchRandomVariable):
            raise InputError(
                f"{rv.name} is a Simulator or has a total_size, so its log density is only a "
                "stand-in; give the model the full likelihood."
            )
    for rv in model.free_RVs:
        if rv.dtype.startswith("float") and _built_on(model, rv, _WITH_POINT_MASSES):
            raise InputError(
                f"The prior of {rv.name} has a point mass, which its density leaves out; make it "
                "a pm.Deterministic of a continuous variable and, if need be, a Bernoulli one."
            )


def found(model: pm.Model) -> list[str]:
    """The variables whose prior is improper, or given only up to a constant."""
    return [rv.name for rv in model.free_RVs if _built_on(model, rv, _UNNORMALISED)]


def declared(model: pm.Model, improper: str | Iterable[str]) -> tuple[str, ...]:
    """The sorted names in ``improper``, which must list exactly the model's improper priors."""
    several = isinstance(improper, Iterable) and not isinstance(improper, str | Variable)
    listed: list[Any] = list(improper) if several else [improper]
    free = {rv.name: rv for rv in model.free_RVs}
    flat = found(model)
    for name in listed:
        if not isinstance(name, str) or name not in free:
            raise InputError(f"improper holds {name!r}; give names from {list(free)}.")
        # Nothing here can tell whether a density that the user wrote is normalised.
        custom = isinstance(free[name].owner.op, CustomDistRV | CustomSymbolicDistRV)
        if name not in flat and not custom:
            raise InputError(f"improper lists {name}, whose prior is proper; leave it out.")
    if missing := [name for name in flat if name not in listed]:
        raise InputError(
            f"The prior of {', '.join(missing)} is improper or not normalised, so the evidence "
            f"holds an arbitrary constant. Give a proper prior, or pass improper={flat} to take "
            "its density as PyMC gives it (1 for a flat prior) and compare only with models that "
            "have the same."
        )
    return tuple(sorted(set(listed)))


def _built_on(model: pm.Model, rv: Variable, kinds: tuple[type, ...]) -> bool:
    """Whether it is of these kinds, or a part of it is: a component, or a random walk's start."""
    others = {other for other in model.basic_RVs if other is not rv}
    own = (x for x in ancestors([rv], blockers=others) if x.owner and x not in others)
    return any(isinstance(x.owner.op, kinds) for x in own)
