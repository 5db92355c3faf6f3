"""The check of a model that has no twin, against a reference from its own density."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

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
from twinbayes._pymc.copies import private_copy
from twinbayes._reference.reference import checked_cdf_error, checked_evaluations, reference_from
from twinbayes._runtime.versions import versions
from twinbayes._verdict import advice, table
from twinbayes._verdict.funnels import find_funnels
from twinbayes._verdict.health import diagnose
from twinbayes._verdict.identity import FIRST_FORMAT, check_identity
from twinbayes._verdict.outcome import TAUTOLOGY, Check, decide, sentences
from twinbayes._verdict.variables import Variable, require_shape, variables_of
from twinbayes.values import InputError, Point, Reference, validate

# An estimate from the draws would integrate the same density again. It could differ only where the
# chains or the reference miss some mass, and the check of the posterior looks for both.
_NO_SECOND_ESTIMATE = Check(
    "evidence", "skipped", "The evidence is the reference's; it does not depend on the draws."
)
_COARSEST_GOAL = 0.01  # the CDF error of a reference whose draws may be handed over


class ReferenceWork(NamedTuple):
    """The arguments that ``tb.check`` passes on to ``tb.reference``."""

    cdf_error: float | None
    max_evaluations: int | None
    jobs: int | None
    scheduler: str | None

    def checked(self) -> Self:
        """A slip in one is the user's to mend, and not a reason for an inconclusive verdict."""
        if not isinstance(self.scheduler, str | None):
            raise InputError(f"scheduler is {self.scheduler!r}; give a Dask scheduler's address.")
        return self._replace(
            cdf_error=None if self.cdf_error is None else checked_cdf_error(self.cdf_error),
            max_evaluations=checked_evaluations(self.max_evaluations),
            jobs=None if self.jobs is None else validate.whole("jobs", self.jobs, 1),
        )


def check(
    model: pm.Model,
    tree: xr.DataTree,
    reference: Reference | None,
    improper: Sequence[str],
    potentials: Mapping[str, str],
    settings: CheckSettings,
    work: ReferenceWork,
    *,
    sampled: bool,
) -> Result:
    """Make the reference unless it is given. If it is refused, the verdict is inconclusive."""
    free = variables_of(tree, dict.fromkeys(rv.name for rv in model.free_RVs), settings.labels)
    try:
        density = compile_density(private_copy(model))  # as the reference's, whose code it shares
    except InputError as refusal:
        return _without_reference(model, tree, free, settings, refusal)
    _require_shapes(density, free)

    def integrate(starts: Point | None) -> Reference:
        options = work._replace(cdf_error=work.cdf_error or _COARSEST_GOAL)._asdict()
        options["useful"] = work.cdf_error or _useful_error(free)
        return reference_from(
            model, starts, improper, settings.seed, potentials=potentials, **options
        )

    def search_from(starts: Point) -> Result:
        wider = integrate(starts)
        return judge(wider, tree, density, settings, _model_checks(wider, TAUTOLOGY))

    identity = TAUTOLOGY
    if reference is not None:
        identity, _ = check_identity(reference, density, np.random.default_rng(settings.seed))
    else:
        try:
            reference = integrate(None)
        except InputError as refusal:
            result = _without_reference(model, tree, free, settings, refusal)
            estimate = (
                estimate_evidence(model, tree, improper, potentials, settings.seed)
                if sampled
                else None
            )
            return replace(result, log_evidence=estimate, _density=density)
    checks = _model_checks(reference, identity)
    return judge(reference, tree, density, settings, checks, search_from)


def _useful_error(free: Sequence[Variable]) -> float:
    """The CDF error whose variance is half that of the draws' own CDFs. A finer one adds little."""
    ess = min((variable.ess.min() for variable in free), default=1)
    return float(0.5 / np.sqrt(2 * ess))


def _model_checks(reference: Reference, identity: Check) -> ModelChecks:
    estimate = reference.log_evidence if identity in (TAUTOLOGY, FIRST_FORMAT) else None
    return ModelChecks(identity, _NO_SECOND_ESTIMATE, estimate)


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
