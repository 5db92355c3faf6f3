"""``check``: judge a fit of a model, or sample the model first."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike, fspath
from typing import Any

import pymc as pm
import xarray as xr

from twinbayes import sampling
from twinbayes._check import own_density
from twinbayes._check.attribution import attributed, repeated_in
from twinbayes._check.comparison import (
    CheckSettings,
    ModelChecks,
    check_model,
    checked_level,
    judge,
)
from twinbayes._check.result import Result
from twinbayes._normalisation.potentials import roles
from twinbayes._pymc import compile_density
from twinbayes._pymc.conversion import as_pymc, is_model, not_a_model
from twinbayes._runtime.quiet import quiet
from twinbayes.cases.case import Case
from twinbayes.sampling._pymc import smc_log_evidence
from twinbayes.values import InputError, Reference, validate
from twinbayes.values.draws import label_elements


@quiet()
def check(
    case: Any,
    *,
    model: Any = None,
    idata: Any = None,
    reference: Reference | str | PathLike[str] | None = None,
    improper: str | Iterable[str] = (),
    potentials: Mapping[str, str] | None = None,
    sampler: str | sampling.Sampler | None = None,
    draws: int = 1000,
    chains: int = 4,
    level: float = 0.01,
    seed: int | None = None,
    smc: bool = False,
    cdf_error: float | None = None,
    max_evaluations: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Give a verdict on a fit: ``pass``, ``fail`` or ``inconclusive``, with the reason.

    A case from ``tb.cases`` is held to its closed form, which finds a wrong sampler, model or
    constant. Any other model is held to ``tb.reference``, which integrates the model's own density:
    that finds a wrong sampler, and cannot find a wrong model.

    Parameters
    ----------
    case
        A PyMC model, a Bambi model, or a case from ``tb.cases``.
    model
        With a case: your own model, to check in place of its twin. It must have the reference's
        variables.
    idata
        The fit to judge, from any sampler or approximation: a DataTree, the path of its netCDF
        file, or ``{"name": array[chain, draw, ...]}``. Without it, the model is sampled first.
    reference
        One that was made earlier, or the path that it was saved to.
    improper
        The variables with a flat prior, which the evidence is to count as density 1. Undeclared,
        they leave out only the evidence.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    sampler
        ``"nutpie"`` (the default), ``"pymc"``, ``"smc"``, another name in ``tb.sampling.SAMPLERS``,
        or a function of a model that returns draws.
    draws, chains
        The draws in each chain, and the number of chains.
    level
        The chance that a right computation gets ``fail``, over all the checks together, if its
        effective sample size is 400 or more. Fewer draws are held to the error of 400.
    seed
        Chosen at random if not given, and recorded in the result.
    smc
        Also run PyMC's SMC for its estimate of the evidence, which has no say in the verdict.
        A model that is sampled here and has no twin always gets it.
    cdf_error, max_evaluations, jobs, scheduler
        Passed on to ``tb.reference``, if one is made. By default ``cdf_error`` is only as fine as
        the draws can use, and at most 0.01.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    >>> fit = {"theta": np.random.default_rng(0).beta(3, 9, size=(4, 1000))}
    >>> check(model, idata=fit, seed=1).verdict
    'pass'
    """
    case, own_twin = _as_case(case), model is None
    draws, chains = validate.whole("draws", draws, 8), validate.whole("chains", chains, 1)
    seed = validate.recorded_seed(seed)
    settings = CheckSettings(checked_level(level), seed, case.labels)
    work = own_density.ReferenceWork(cdf_error, max_evaluations, jobs, scheduler).checked()
    if idata is not None and sampler is not None:
        raise InputError("Both idata and sampler are given; give the fit, or a way to make one.")
    given = case.model if own_twin else model
    model, tree = as_pymc(given, idata)
    settings = settings._replace(repeated=repeated_in(model, given))
    flat = (*case.improper * own_twin, *_free_names(model, improper))
    potentials = roles(model, potentials)
    truth = _as_reference(reference, case)
    if truth is not None and truth.source == "twin" and (tree is None or not own_twin):
        _require_variables(truth, model)

    with quiet():
        if tree is None:
            sampler = case.sampler if sampler is None and own_twin else sampler
            tree = sampling.sample(
                model, sampler, draws=draws, chains=chains, seed=validate.short_seed(seed)
            )
            tree = as_pymc(model, tree)[1] or tree
        label_elements(tree, case.labels)
        if truth is None or truth.source == "density":
            result = own_density.check(
                model, tree, truth, flat, potentials, settings, work, sampled=idata is None
            )
        else:
            # Draws that are given with a case alone need not be of its PyMC twin.
            known = idata is None or not own_twin or case.reference is None
            result = _against_twin(
                truth, model, tree, potentials, settings, model_was_sampled=known
            )
        bare = truth is None and idata is None
        by_smc = (
            smc_log_evidence(model, seed=validate.short_seed(seed), potentials=potentials)
            if smc or bare
            else None
        )

    estimate, exposition = result.log_evidence, case.exposition
    if own_twin and estimate and estimate.data is None and result.exact_log_evidence:
        # A twin that takes its data through a Potential has no observed variable to identify.
        estimate = replace(estimate, data=result.exact_log_evidence.data)
    if exposition and not own_twin:
        exposition = replace(exposition, source="", remark="")
    result = replace(
        result,
        name=case.name,
        description=case.description,
        exposition=exposition,
        log_evidence=estimate,
        smc_log_evidence=by_smc,
    )
    return attributed(result, model, given)


def _against_twin(
    truth: Reference,
    model: pm.Model,
    tree: xr.DataTree,
    potentials: Mapping[str, str],
    settings: CheckSettings,
    *,
    model_was_sampled: bool,
) -> Result:
    density = compile_density(model)
    checks = (
        check_model(truth, tree, density, settings, potentials=potentials)
        if model_was_sampled
        else ModelChecks()
    )
    return judge(truth, tree, density, settings, checks)


def _as_case(case: Any) -> Case:
    if isinstance(case, Case):
        return case
    if is_model(case):
        return Case(getattr(case, "name", "") or "model", build=lambda: case)
    raise not_a_model("case", case, ", or one from tb.cases")


def _as_reference(given: Any, case: Case) -> Reference | None:
    if given is None:
        return None if case.reference is None else case.exact
    if isinstance(given, str | PathLike):
        return Reference.load(fspath(given))
    if not isinstance(given, Reference):
        raise InputError(
            f"reference is a {type(given).__name__}; give one from tb.reference, or the path that "
            "it was saved to."
        )
    return given


def _free_names(model: pm.Model, improper: Any) -> list[str]:
    """A slip here is the user's to mend, and not a reason for an inconclusive verdict."""
    names = list(improper) if isinstance(improper, list | tuple | set) else [improper]
    free = [x.name for x in model.basic_RVs + model.potentials]
    for name in names:
        if not isinstance(name, str) or name not in free:
            raise InputError(f"improper holds {name!r}; give names from {free}.")
    return names


def _require_variables(reference: Reference, model: pm.Model) -> None:
    have = [variable.name for variable in model.free_RVs + model.deterministics]
    if missing := [name for name in reference.marginals if name not in (*have, *reference.derived)]:
        raise InputError(
            f"model has the variables {', '.join(have)}, but not {', '.join(missing)}; rename "
            "yours, or add a pm.Deterministic of that name."
        )
