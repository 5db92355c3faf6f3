"""Refuse a model that has no evidence, and have the user name what does not integrate to 1."""

import math
from collections.abc import Iterable
from typing import Any

import pymc as pm
from pytensor.graph import Variable

from twinbayes._normalisation.catalogue import Kind, is_of_a_twin
from twinbayes._normalisation.factors import kinds_of
from twinbayes._pymc import Density
from twinbayes._runtime.pymc_internals import CustomSymbolicDistRV
from twinbayes.values import InputError


def require_densities(model: pm.Model) -> None:
    """Refuse variables whose ``logp`` is not a density that can be integrated."""
    for rv in model.basic_RVs:
        kinds = kinds_of(model, rv)
        if Kind.STAND_IN in kinds:
            raise InputError(
                f"{rv.name} is a Simulator or has a total_size, so its log density is only a "
                "stand-in; give the model the full likelihood."
            )
        if Kind.POINT_MASSES in kinds and rv in model.free_RVs:
            raise InputError(
                f"The prior of {rv.name} has a point mass, which its density leaves out; make it "
                "a pm.Deterministic of a continuous variable and, if need be, a Bernoulli one."
            )


def found(model: pm.Model) -> list[str]:
    """The variables whose prior is improper, or given only up to a constant."""
    return [rv.name for rv in model.free_RVs if Kind.IMPROPER in kinds_of(model, rv)]


def declared(model: pm.Model, listed: list[Any], required: list[str]) -> tuple[str, ...]:
    """The sorted names: all that are ``required``, and nothing that is known to be proper."""
    variables = {rv.name: rv for rv in model.basic_RVs}
    for name in listed:
        if not isinstance(name, str) or name not in variables:
            raise InputError(f"improper holds {name!r}; give names from {list(variables)}.")
        if not _may_be_improper(model, variables[name]):
            role = "prior" if variables[name] in model.free_RVs else "density"
            raise InputError(f"improper lists {name}, whose {role} is proper; leave it out.")
    if missing := [name for name in required if name not in listed]:
        raise InputError(
            f"The prior of {', '.join(missing)} is improper or not normalised, so the evidence "
            f"holds an arbitrary constant. Give a proper prior, or pass improper={required} to "
            "take its density as PyMC gives it (1 for a flat prior) and compare only with models "
            "that have the same."
        )
    return tuple(sorted(set(listed)))


def extents(density: Density, names: tuple[str, ...]) -> dict[str, float]:
    """Diagnostics that tell flat priors of one name apart: their sizes, and if they are bounded."""
    found = {}
    for slot, rv in zip(density.slots, density.model.free_RVs, strict=True):
        transform = density.model.rvs_to_transforms[rv]
        if slot.name in names:
            found[f"improper_size[{slot.name}]"] = float(math.prod(slot.shape))
            found[f"improper_bounded[{slot.name}]"] = float(
                not (transform is None or is_of_a_twin(transform))
            )
    return found


def as_list(improper: str | Iterable[str]) -> list[Any]:
    """What the user gave, whether one thing or several."""
    several = isinstance(improper, Iterable) and not isinstance(improper, str | Variable)
    return list(improper) if several else [improper]


def _may_be_improper(model: pm.Model, rv: Variable) -> bool:
    doubtful = {Kind.IMPROPER, Kind.UNKNOWN}
    if rv in model.observed_RVs:
        doubtful.add(Kind.DEFAULT_START)
    return isinstance(rv.owner.op, CustomSymbolicDistRV) or bool(doubtful & kinds_of(model, rv))
