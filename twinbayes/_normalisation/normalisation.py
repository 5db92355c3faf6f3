"""From the integral of a model's density to its evidence.

A factor of the density counts as normalised only if it is known to be (``catalogue``, ``factors``)
or has been measured to be (``own_densities``). Any other is corrected, refused or flagged by name.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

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
from twinbayes._pymc import Density
from twinbayes.values import Array, Estimate, Point
from twinbayes.values.findings import Finding, annotate

_DRAWS = 24  # at which each factor is examined; an even number, for probes come in opposite pairs


def admit(model: pm.Model, improper: str | Iterable[str]) -> tuple[str, ...]:
    """Before integrating: refuse a model that has no evidence, and name its flat priors."""
    improper_priors.require_densities(model)
    shapes.require_matching(model)
    return improper_priors.declared(model, improper)


def undeclared(model: pm.Model, improper: str | Iterable[str]) -> tuple[str, ...]:
    """The variables that ``admit`` would want added to ``improper``."""
    listed = improper_priors.as_list(improper)
    return tuple(name for name in improper_priors.found(model) if name not in listed)


def correct(
    integral: Estimate,
    density: Density,
    rows: Array,
    flat: tuple[str, ...],
    rng: np.random.Generator,
) -> Estimate:
    """After integrating: the evidence, renormalised or flagged, and with its data's fingerprint.

    ``rows`` are flat draws of the posterior, at least one, and ``flat`` is what ``admit`` returned.
    The ``integral``'s diagnostics count its ``evaluations``, and those that were ``undefined``.
    The result's hold ``log_prior_mass``, which is what was subtracted from the value.
    """
    model, chosen = density.model, rows[rng.integers(len(rows), size=_DRAWS)]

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
        *density.cached("constraints", lambda: likelihoods.constraints(model)),
        *undefined.findings(density, rows, failed, tried, rng),
    ]
    log_prior_mass = math.fsum(cut.log_mass for cut in cuts)
    rounding = density.rounding(rows[0]) if math.isfinite(integral.value) else 0.0
    data = observed.fingerprint(density)
    return replace(
        annotate(integral, findings),
        value=integral.value - log_prior_mass,
        se=math.hypot(integral.se, rounding, *(cut.se for cut in cuts)),
        improper=flat,
        data=data and replace(data, measure=likelihoods.measure_of(terms)),
        diagnostics={**integral.diagnostics, "log_prior_mass": log_prior_mass},
    )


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
