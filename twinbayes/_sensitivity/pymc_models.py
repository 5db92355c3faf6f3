"""Turn the user's PyMC model, or models, into the variants of a sweep."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._normalisation import observed
from twinbayes._pymc.conversion import as_pymc, is_model
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes._sensitivity import comparisons, hypotheses
from twinbayes._sensitivity.grid import describe
from twinbayes._sensitivity.rows import Request, Row
from twinbayes._sensitivity.sources import Task
from twinbayes._sensitivity.sweep import GivenDraws, Sweep
from twinbayes._sensitivity.variants import Variant, as_data, require_hyperparameters
from twinbayes.evidence import posterior_draws
from twinbayes.evidence.hypothesis import declared_for
from twinbayes.values import Estimate, Fingerprint, InputError

_USED_DRAWS, _DRAWS_A_DIMENSION = 1000, 40  # of the user's: more would add little to a proposal


def vary_data(model: Any, task: Task, idata: Any, improper: str | Iterable[str]) -> list[Row]:
    """The rows of one model whose hyperparameters are ``pm.Data``."""
    if not is_model(model):
        raise InputError(
            f"model is a {type(model).__name__}; give a PyMC or Bambi model, or a function that "
            "builds a Case or a model."
        )
    grid = task.grid
    model, idata = as_pymc(model, idata)
    require_hyperparameters(model, grid.names)
    declared = _declared(model, improper, task)
    variants = {
        i: Variant(model, declared, grid.ranks[i], as_data(model, setting))
        for i, setting in enumerate(grid.settings)
    }
    fit = None
    if idata is not None:
        place = np.array([axis.rank(model[axis.name].get_value()) for axis in grid.axes])
        fit = _fit(Variant(model, declared, place), idata)
    found = _solve(variants, task, fit)
    return [found[i] for i in variants]


def vary_models(
    models: Mapping[int, tuple[Any, str | Iterable[str]]], task: Task
) -> dict[int, Row]:
    """The rows of the models that a function built, each with its improper priors, by number."""
    variants = {}
    for i, (built, improper) in models.items():
        if not is_model(built):
            raise InputError(
                f"The function returned a {type(built).__name__} at "
                f"{describe(task.grid.settings[i])}; return a Case, or a PyMC or Bambi model."
            )
        model, _ = as_pymc(built)
        declared = _declared(model, improper, task)
        variants[i] = Variant(model, declared, task.grid.ranks[i])
    return _solve(variants, task, None)


def _declared(model: Any, improper: str | Iterable[str], task: Task) -> normalisation.Declared:
    admit = normalisation.admit if task.hypothesis is None else declared_for
    return admit(model, improper, task.potentials)


def _fit(variant: Variant, idata: Any) -> GivenDraws | None:
    density = variant.density
    if not density.size:
        return None
    observed.require_same_data(density, idata)
    draws = posterior_draws.read(density, idata)
    chains = draws.rows.reshape(draws.chains, -1, density.size)
    step = len(draws.rows) // max(_USED_DRAWS, _DRAWS_A_DIMENSION * density.size)
    return GivenDraws(variant, chains[:, :: max(step, 1)])


def _solve(variants: Mapping[int, Variant], task: Task, fit: GivenDraws | None) -> dict[int, Row]:
    with quiet(), one_thread(), np.errstate(all="ignore"):
        _fail_early(variants, task)
        fixed = task.hypothesis
        nulls = hypotheses.null_variants(variants, fixed) if isinstance(fixed, Mapping) else {}
        found = _swept(variants, task, fit)
        if sum(np.isnan(row.estimate.value) for row in found.values()) == len(task.grid.settings):
            raise InputError(f"No setting could be fitted. {found[0].estimate.warnings[0]}")
        if not nulls:
            return found
        evidence_alone = task._replace(request=Request((), task.request.interval))
        return hypotheses.against_nulls(found, nulls, lambda x: _swept(x, evidence_alone, None))


def _swept(variants: Mapping[int, Variant], task: Task, fit: GivenDraws | None) -> dict[int, Row]:
    groups: dict[tuple[Any, ...], dict[int, Variant]] = {}
    for i, variant in variants.items():
        groups.setdefault(_space(variant), {})[i] = variant
    found: dict[int, Row] = {}
    for space, group in groups.items():
        found |= Sweep(group, task).run(fit if fit and _space(fit.variant) == space else None)
    return found


def _space(variant: Variant) -> tuple[Any, ...]:
    """Variants can share points only if their coordinates are of the same kinds."""
    model = variant.model
    return variant.density.slots, tuple(type(model.rvs_to_transforms[x]) for x in model.free_RVs)


def _fail_early(variants: Mapping[int, Variant], task: Task) -> None:
    """Refuse now what the finished rows would be refused for, as far as two of them show it."""
    ends = [min(variants), max(variants)]
    blanks = [
        Estimate(0.0, improper=variants[i].declared.improper, data=_without_measure(variants[i]))
        for i in ends
    ]
    if task.hypothesis is None:
        comparisons.require_comparable([task.grid.settings[i] for i in ends], blanks, task.against)
    models = {variant.model for variant in variants.values()}
    if len(models) == 1:
        (model,) = models
        task.request.require_among([x.name for x in model.free_RVs + model.deterministics])


def _without_measure(variant: Variant) -> Fingerprint | None:
    """Which values have a density and which a mass is known only after the audits."""
    data = observed.fingerprint(variant.density)
    return data and replace(data, measure=None)
