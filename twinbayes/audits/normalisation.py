"""From the integral of a model's density to its evidence."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pymc as pm

from twinbayes.audits import improper_priors, observed, undefined
from twinbayes.audits.cut_priors import find_cuts
from twinbayes.density import Density
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import annotate


def admit(model: pm.Model, improper: str | Iterable[str]) -> tuple[str, ...]:
    """Before integrating: refuse a model that has no evidence, and name its flat priors."""
    improper_priors.require_densities(model)
    return improper_priors.declared(model, improper)


def undeclared(model: pm.Model, improper: str | Iterable[str]) -> tuple[str, ...]:
    """The variables that ``admit`` would want added to ``improper``."""
    listed = [improper] if isinstance(improper, str) else list(improper)
    return tuple(name for name in improper_priors.found(model) if name not in listed)


def correct(
    integral: Estimate,
    density: Density,
    rows: Array,
    flat: tuple[str, ...],
    rng: np.random.Generator,
) -> Estimate:
    """After integrating: the evidence, renormalised or flagged, and with its data's fingerprint.

    ``rows`` are flat draws of the posterior, and ``flat`` is what ``admit`` returned. The
    ``integral``'s diagnostics count its ``evaluations``, and those that were ``undefined``.
    """
    cuts = find_cuts(density, density.constrain(rows, deterministics=False), flat, rng)
    failed, tried = (int(integral.diagnostics.get(key, 0)) for key in ("undefined", "evaluations"))
    findings = [cut.finding for cut in cuts] + undefined.findings(density, rows, failed, tried, rng)
    log_prior_mass = math.fsum(cut.log_mass for cut in cuts)
    return replace(
        annotate(integral, findings),
        value=integral.value - log_prior_mass,
        diagnostics={**integral.diagnostics, "log_prior_mass": log_prior_mass},
        se=math.hypot(integral.se, density.rounding(rows[0]), *(cut.se for cut in cuts)),
        improper=flat,
        data=observed.fingerprint(density),
    )
