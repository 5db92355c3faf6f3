"""From the integral of a model's density to its evidence.

A factor of the density counts as normalised only if it is known to be (``catalogue``, ``factors``)
or has been measured to be (``own_densities``). Any other is corrected, refused or flagged by name.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pymc as pm

from twinbayes._normalisation import (
    count_bounds,
    improper_priors,
    likelihoods,
    observed,
    own_densities,
    shapes,
    undefined,
)
from twinbayes._normalisation.catalogue import Kind
from twinbayes._normalisation.conditional import Conditional
from twinbayes._normalisation.cut_priors import Cut, find_cuts
from twinbayes._normalisation.potentials import PRIOR, Roles, roles, undeclared
from twinbayes._pymc import Density
from twinbayes.values import Array, Estimate, Point
from twinbayes.values.findings import Finding, annotate

_DRAWS = 24  # at which each factor is examined; an even number, for probes come in opposite pairs


class Declared(NamedTuple):
    """What a model's density does not say of itself.

    Attributes
    ----------
    improper
        The variables whose density is taken as PyMC gives it, though it does not integrate to 1.
    potentials
        The role of each Potential whose role is known.
    withheld
        Those of ``improper`` that the user did not list, for which the evidence is left out.
    """

    improper: tuple[str, ...]
    potentials: Roles
    withheld: tuple[str, ...]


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
    known = roles(model, potentials)
    listed = improper_priors.as_list(improper)
    missing = [name for name in improper_priors.found(model) if withhold and name not in listed]
    return Declared(improper_priors.declared(model, [*listed, *missing]), known, tuple(missing))


def correct(
    integral: Estimate,
    density: Density,
    rows: Array,
    declared: Declared,
    rng: np.random.Generator,
) -> Estimate:
    """After integrating: the evidence, renormalised or flagged, and with its data's fingerprint.

    ``rows`` are flat draws of the posterior, at least one, and ``declared`` is from ``admit``.
    The ``integral``'s diagnostics count its ``evaluations``, and those that were ``undefined``.
    The result's hold ``log_prior_mass``, which is what was subtracted from the value.
    """
    model, chosen = density.model, rows[rng.integers(len(rows), size=_DRAWS)]
    flat = declared.improper

    @cache
    def draws() -> Point:
        return density.constrain(chosen, deterministics=False)

    priors = [Conditional(density, rv, draws) for rv in model.free_RVs if rv.name not in flat]
    cuts = [cut for prior in priors for cut in _examine_prior(prior, rng)]
    seen = [Conditional(density, rv, draws) for rv in model.observed_RVs]
    terms = [likelihoods.examine(x, declared=x.name in flat) for x in seen]
    failed, tried = (int(integral.diagnostics.get(key, 0)) for key in ("undefined", "evaluations"))
    findings = [
        *(cut.finding for cut in cuts),
        *(finding for term in terms for finding in term.findings),
        *(finding for x in priors + seen for finding in count_bounds.findings(x)),
        *undeclared(model, declared.potentials),
        *(
            Finding(f"The prior has not been renormalised for the Potential {name}.")
            for name, role in declared.potentials.items()
            if role == PRIOR
        ),
        *undefined.findings(density, rows, failed, tried, rng),
    ]
    log_prior_mass = math.fsum(cut.log_mass for cut in cuts)
    rounding = density.rounding(rows[0]) if math.isfinite(integral.value) else 0.0
    data = observed.fingerprint(density)
    evidence = replace(
        annotate(integral, findings),
        value=integral.value - log_prior_mass,
        se=math.hypot(integral.se, rounding, *(cut.se for cut in cuts)),
        improper=flat,
        data=data and replace(data, measure=likelihoods.measure_of(terms)),
        diagnostics={**integral.diagnostics, "log_prior_mass": log_prior_mass},
    )
    return _withheld(evidence, declared.withheld) if declared.withheld else evidence


def _withheld(evidence: Estimate, names: tuple[str, ...]) -> Estimate:
    message = (
        f"The evidence is left out, since the prior of {', '.join(names)} is improper or not "
        f"normalised. Pass improper={list(evidence.improper)} to take its density as it is."
    )
    return annotate(replace(evidence, value=math.nan, se=math.nan), [Finding(message)])


def _examine_prior(variable: Conditional, rng: np.random.Generator) -> list[Cut]:
    findings = own_densities.measure(variable).findings if Kind.UNKNOWN in variable.kinds else []
    if Kind.DEFAULT_START in variable.kinds:
        message = (
            f"{variable.name} starts from N(0, 100), PyMC's default. That is a proper prior, but "
            "a Bayes factor depends on its width; give an init_dist in the data's units."
        )
        findings.append(Finding(message, harmless=True))
    normalised = all(finding.harmless for finding in findings)
    return [Cut(0.0, 0.0, x) for x in findings] + (find_cuts(variable, rng) if normalised else [])
