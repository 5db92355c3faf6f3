"""The role of each Potential: a part of the prior, or of the likelihood.

The posterior is the same either way. The evidence is not, since a prior must integrate to 1. So the
prior's Potentials, with the variables that they depend on, are integrated as a model of their own.
The other variables' priors are conditional on those, and are normalised one by one.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._integrate import Goal
from twinbayes._normalisation import improper_priors
from twinbayes._normalisation.corrections import Correction
from twinbayes._pymc import compile_density, copies, graphs
from twinbayes._pymc.integral import integrate_model
from twinbayes.values import Estimate, InputError
from twinbayes.values.findings import Finding

Roles = Mapping[str, str]
PRIOR, LIKELIHOOD = "prior", "likelihood"


def roles(model: pm.Model, given: Roles | None) -> dict[str, str]:
    """Those that are known: from the user, from the model's own tags, or for want of any data."""
    names = [x.name for x in model.potentials]
    if not isinstance(given, Mapping | None):
        example = dict.fromkeys(names or ["name"], PRIOR)
        raise InputError(f"potentials is {given!r}; give a role for each name, as in {example}.")
    for name, role in (given or {}).items():
        if name not in names:
            raise InputError(
                f"potentials holds {name!r}, and the model's Potentials are {names or 'none'}."
            )
        if not isinstance(role, str) or role not in (PRIOR, LIKELIHOOD):
            raise InputError(
                f"potentials gives {name} the role {role!r}; give {PRIOR!r} or {LIKELIHOOD!r}."
            )
    only = {names[0]: LIKELIHOOD} if len(names) == 1 and not model.observed_RVs else {}
    tagged = {x.name: x.tag.role for x in model.potentials if hasattr(x.tag, "role")}
    return {**only, **tagged, **(given or {})}


def undeclared(model: pm.Model, known: Roles) -> list[Finding]:
    """The doubt that a Potential of unknown role casts on the evidence."""
    missing = [x.name for x in model.potentials if x.name not in known]
    if not missing:
        return []
    line = {**known, **dict.fromkeys(missing, PRIOR)}
    message = (
        f"The evidence depends on whether the Potential {', '.join(missing)} is part of the prior, "
        f"which is renormalised, or of the likelihood, as it was counted here. Pass "
        f"potentials={line}, with {LIKELIHOOD!r} for a term that is the probability of data."
    )
    return [Finding(message.replace("'", '"'))]


def parents(model: pm.Model, names: Collection[str]) -> list[Variable]:
    """The free variables that these Potentials depend on, directly or through one another."""
    terms = [x for x in model.potentials if x.name in names]
    above = set(ancestors(terms, blockers=model.observed_RVs))
    return [rv for rv in model.free_RVs if rv in above]


def renormalise(
    model: pm.Model, names: list[str], goal: Goal, rng: np.random.Generator
) -> Correction:
    """The mass of the prior with these Potentials in it."""
    prior, listed = _prior_model(model, names), ", ".join(names)
    flat = improper_priors.found(prior)
    try:
        mass = integrate_model(compile_density(prior), goal, rng, flat=flat).estimate
    except InputError as refusal:
        mass = Estimate(math.nan, math.nan, reliable=False, warnings=(str(refusal),))
    if mass.reliable and math.isfinite(mass.value):
        message = (
            f"The prior was renormalised for the Potential {listed}: the log of its mass, "
            f"{mass.with_error()}, was subtracted."
        )
        return Correction(Finding(message, harmless=True), mass.value, mass.se)
    as_written = [*flat, *names]
    message = (
        f"The prior with the Potential {listed} could not be renormalised, so the evidence holds "
        f"an arbitrary constant. If that prior is meant to be improper, list {as_written} in "
        "improper=, and compare only with models that have the same."
    )
    reasons = " ".join(mass.warnings).replace("posterior", "prior")
    return Correction(Finding(f"{message} {reasons}"))


def _prior_model(model: pm.Model, names: list[str]) -> pm.Model:
    """These Potentials and their parents alone. An observed parent stands for its data."""
    kept = {*parents(model, names), *(x for x in model.potentials if x.name in names)}
    left_out = {*model.basic_RVs, *model.potentials, *model.deterministics} - kept
    old = [x for x in copies.graphs_of(model) if x not in left_out]
    data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    return copies.assembled(model, dict(zip(old, graphs.substitute(old, data), strict=True)))
