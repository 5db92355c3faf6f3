"""From the integral of a model's density to its evidence.

A factor of the density counts as normalised only if it is known to be (``catalogue``, ``factors``)
or has been measured to be (``own_densities``). Any other is corrected, refused or flagged by name.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pymc as pm

from twinbayes._integrate import Goal
from twinbayes._normalisation import (
    count_parameters,
    improper_priors,
    likelihoods,
    observed,
    own_densities,
    shapes,
    transforms,
    undefined,
)
from twinbayes._normalisation import potentials as potential_terms
from twinbayes._normalisation.catalogue import Kind
from twinbayes._normalisation.corrections import Correction
from twinbayes._normalisation.cut_priors import find_cuts
from twinbayes._normalisation.potentials import Roles
from twinbayes._normalisation.terms import DRAWS, DensityTerm
from twinbayes._pymc import Density
from twinbayes._pymc.bambi_priors import priors_of
from twinbayes.values import Array, Estimate, Point
from twinbayes.values.findings import Finding, annotate


class Declared(NamedTuple):
    """What a model's density does not say of itself.

    Attributes
    ----------
    improper
        The variables and Potentials that are taken as written, though their mass is not 1.
    potentials
        The role of each Potential whose role is known.
    withheld
        Those of ``improper`` that the user did not list, for which the evidence is left out.
    """

    improper: tuple[str, ...]
    potentials: Roles
    withheld: tuple[str, ...]

    @property
    def renormalised(self) -> list[str]:
        """The Potentials of the prior that are not taken as written."""
        of_prior = (x for x, role in self.potentials.items() if role == potential_terms.PRIOR)
        return [name for name in of_prior if name not in self.improper]


def admit(
    model: pm.Model,
    improper: str | Iterable[str] = (),
    potentials: Roles | None = None,
    *,
    withhold: bool = False,
) -> Declared:
    """Before integrating: check the user's declarations, and refuse a model with no evidence.

    An improper prior that is not listed is refused too, unless the caller has a posterior to give
    and would rather ``withhold`` the evidence.
    """
    improper_priors.require_densities(model)
    shapes.require_matching(model)
    roles, given = potential_terms.roles(model, potentials), improper_priors.as_list(improper)
    of_prior = [name for name, role in roles.items() if role == potential_terms.PRIOR]
    as_written = [x for x in given if isinstance(x, str) and x in of_prior]
    listed = [x for x in given if not (isinstance(x, str) and x in of_prior)]
    # A flat prior under a Potential is normalised with it. While the Potential's role is unknown,
    # so is the need to list the flat prior, and the evidence is flagged for want of the role.
    renormalised = _parents(model, set(of_prior) - set(as_written))
    open_question = _parents(model, {x.name for x in model.potentials} - set(roles))
    required = [x for x in improper_priors.found(model) if x not in renormalised | open_question]
    missing = [x for x in required if withhold and x not in listed]
    names = set(improper_priors.declared(model, [*listed, *missing], required)) - renormalised
    return Declared(tuple(sorted(names.union(as_written))), roles, tuple(missing))


def correct(
    integral: Estimate,
    density: Density,
    rows: Array,
    declared: Declared,
    rng: np.random.Generator,
    goal: Goal | None = None,
) -> Estimate:
    """After integrating: the evidence, renormalised or flagged, and with its data's fingerprint.

    ``rows`` are flat draws of the posterior, at least one, and ``declared`` is from ``admit``.
    The ``integral``'s diagnostics count its ``evaluations``, and those that were ``undefined``.
    The result's hold ``log_prior_mass``, which is what was subtracted from the value. A second
    integral works toward the ``goal``, or else toward an error that adds little to the first's.
    """
    model, chosen = density.model, rows[rng.integers(len(rows), size=DRAWS)]
    flat = declared.improper

    @cache
    def draws() -> Point:
        return density.constrain(chosen, deterministics=False)

    priors = [DensityTerm(density, rv, draws) for rv in model.free_RVs if rv.name not in flat]
    joint = _parents(model, declared.renormalised)
    corrections = [x for prior in priors for x in _examine_prior(prior, prior.name in joint, rng)]
    if declared.renormalised:
        # A user's limit on the evaluations is for the sake of the likelihood.
        goal = (
            Goal(goal.errors)
            if goal
            else Goal.integral().no_finer_than(np.nan_to_num(integral.se / 2, nan=1.0))
        )
        corrections.append(potential_terms.renormalise(model, declared.renormalised, goal, rng))
    seen = [DensityTerm(density, rv, draws) for rv in model.observed_RVs]
    terms = [likelihoods.examine(x, rng, declared=x.name in flat) for x in seen]
    corrections += [x for term in terms for x in term.corrections]
    failed, tried = (int(integral.diagnostics.get(key, 0)) for key in ("undefined", "evaluations"))
    findings = [
        *potential_terms.undeclared(model, declared.potentials),
        *priors_of(model).dropped,
        *(x.finding for x in corrections),
        *undefined.findings(density, rows, failed, tried, rng, declared.renormalised),
    ]
    log_prior_mass = math.fsum(x.log_mass for x in corrections)
    rounding = density.rounding(rows[0]) if math.isfinite(integral.value) else 0.0
    data = observed.fingerprint(density)
    evidence = replace(
        annotate(integral, findings),
        value=integral.value - log_prior_mass,
        se=math.hypot(integral.se, rounding, *(x.se for x in corrections)),
        improper=flat,
        priors=priors_of(model).terms,
        data=data and replace(data, measure=likelihoods.measure_of(terms)),
        diagnostics={
            **integral.diagnostics,
            **improper_priors.extents(density, flat),
            "log_prior_mass": log_prior_mass,
        },
    )
    return _withheld(evidence, declared.withheld) if declared.withheld else evidence


def _parents(model: pm.Model, potentials: Collection[str]) -> set[str]:
    return {rv.name for rv in potential_terms.parents(model, potentials)}


def _withheld(evidence: Estimate, names: tuple[str, ...]) -> Estimate:
    message = (
        f"The evidence is left out, since the prior of {', '.join(names)} is improper or not "
        f"normalised. Pass improper={list(evidence.improper)} to take its density as it is."
    )
    return annotate(replace(evidence, value=math.nan, se=math.nan), [Finding(message)])


def _examine_prior(
    variable: DensityTerm, joint: bool, rng: np.random.Generator
) -> list[Correction]:
    """If it is part of a ``joint`` prior with a Potential, that prior's mass covers any cut."""
    found = (
        [own_densities.measure(variable, rng).correction] if Kind.UNKNOWN in variable.kinds else []
    )
    if Kind.DEFAULT_START in variable.kinds:
        message = (
            f"{variable.name} starts from N(0, 100), PyMC's default. That is a proper prior, but "
            "a Bayes factor depends on its width; give an init_dist in the data's units."
        )
        found.append(Correction(Finding(message, harmless=True)))
    found += map(Correction, count_parameters.findings(variable))
    found += map(Correction, transforms.examine_own(variable, rng))
    normalised = all(x.finding.harmless for x in found)
    return found + (find_cuts(variable, rng) if normalised and not joint else [])
