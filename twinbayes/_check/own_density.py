"""The check of a model that has no twin, against a reference from its own density."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes._check.comparison import (
    CheckSettings,
    ModelChecks,
    estimate_evidence,
    judge,
    sampler_of,
)
from twinbayes._check.result import Result
from twinbayes._pymc import Density, compile_density
from twinbayes._reference.reference import reference as integrate
from twinbayes._runtime.versions import versions
from twinbayes._verdict import advice, table
from twinbayes._verdict.funnels import find_funnels
from twinbayes._verdict.health import diagnose
from twinbayes._verdict.identity import FIRST_FORMAT, check_identity
from twinbayes._verdict.outcome import TAUTOLOGY, Check, decide, sentences
from twinbayes._verdict.variables import Variable, require_shape, variables_of
from twinbayes.values import InputError, Reference

# An estimate from the draws would integrate the same density again. It could differ only where the
# chains or the reference miss some mass, and the check of the posterior looks for both.
_NO_SECOND_ESTIMATE = Check(
    "evidence", "skipped", "The evidence is the reference's; it does not depend on the draws."
)


def check(
    model: pm.Model,
    tree: xr.DataTree,
    reference: Reference | None,
    improper: Sequence[str],
    potentials: Mapping[str, str],
    settings: CheckSettings,
    *,
    sampled: bool,
) -> Result:
    """Make the reference unless it is given. If it is refused, the verdict is inconclusive."""
    free = variables_of(tree, dict.fromkeys(rv.name for rv in model.free_RVs), settings.labels)
    try:
        density = compile_density(model)
    except InputError as refusal:
        return _without_reference(model, tree, free, settings, refusal)
    _require_shapes(density, free)
    identity = TAUTOLOGY
    if reference is not None:
        identity, _ = check_identity(reference, density, np.random.default_rng(settings.seed))
    else:
        try:
            reference = integrate(
                model, improper=improper, potentials=potentials, seed=settings.seed
            )
        except InputError as refusal:
            result = _without_reference(model, tree, free, settings, refusal)
            estimate = (
                estimate_evidence(model, tree, improper, potentials, settings.seed)
                if sampled
                else None
            )
            return replace(result, log_evidence=estimate, _density=density)
    estimate = reference.log_evidence if identity in (TAUTOLOGY, FIRST_FORMAT) else None
    checks = ModelChecks(identity, _NO_SECOND_ESTIMATE, estimate)
    return judge(reference, tree, density, settings, checks)


def _require_shapes(density: Density, free: Sequence[Variable]) -> None:
    """Before the long work."""
    start = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
    for variable in free:
        require_shape(variable.name, variable.values, start[variable.name].shape[1:])


def _without_reference(
    model: pm.Model,
    tree: xr.DataTree,
    free: Sequence[Variable],
    settings: CheckSettings,
    refusal: InputError,
) -> Result:
    diagnostics = diagnose(free, tree)
    health = advice.next_step(diagnostics, advice.on_funnel(find_funnels(model), free, diagnostics))
    detail = sentences(
        "There is no reference, so nothing can pass.",
        str(refusal),
        health or "The chains look healthy, as wrong ones can.",
    )
    checks = (
        Check("identity", "skipped", "There is no reference."),
        Check("posterior", "inconclusive", detail),
        Check("evidence", "skipped", "There is no reference."),
    )
    return Result(
        *decide(checks),
        checks={check.name: check for check in checks},
        diagnostics=diagnostics,
        rows=table.rows(free, 0.0),
        idata=tree,
        sampler=sampler_of(tree),
        versions=versions(),
        variables=tuple(variable.name for variable in free),
        **settings._asdict(),
    )
