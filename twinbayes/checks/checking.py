"""``check``: sample a case's PyMC twin and judge the result."""

import secrets
from dataclasses import replace

import pymc as pm
import xarray as xr

from twinbayes import sampling
from twinbayes.cases.case import Case
from twinbayes.checks.comparison import checked_level, compare, estimate_evidence
from twinbayes.density import compile_density
from twinbayes.runtime.quiet import quiet
from twinbayes.runtime.versions import versions
from twinbayes.sampling._pymc import smc_log_evidence
from twinbayes.values import InputError, Reference, validate
from twinbayes.values.draws import label_elements
from twinbayes.verdict import table
from twinbayes.verdict.outcome import Check, decide
from twinbayes.verdict.result import Result
from twinbayes.verdict.variables import diagnose, variables_of


def check(
    case: Case | pm.Model,
    *,
    model: pm.Model | None = None,
    sampler: str | sampling.Sampler | None = None,
    draws: int = 1000,
    chains: int = 4,
    level: float = 0.01,
    seed: int | None = None,
    smc: bool = False,
) -> Result:
    """Sample the PyMC twin, estimate its evidence, and hold both to the reference.

    Parameters
    ----------
    case
        From ``tb.cases``. A case without a reference, or a bare model, gets its diagnostics and
        its evidence by two routes, and is never passed.
    model
        Your own model, to check in place of the twin. It must have the reference's variables.
    sampler
        ``"nutpie"`` (the default), ``"pymc"``, ``"smc"``, another name in ``tb.sampling.SAMPLERS``,
        or a function of a model that returns draws.
    draws, chains
        The draws in each chain, and the number of chains.
    level
        The chance that right twins get ``fail``, over all the checks together.
    seed
        Chosen at random if not given, and recorded in the result.
    smc
        Also run PyMC's SMC for its estimate of the evidence, which has no say in the verdict.
    """
    case = _as_case(case)
    level = checked_level(level)
    draws, chains = validate.whole("draws", draws, 8), validate.whole("chains", chains, 1)
    seed = secrets.randbits(32) if seed is None else validate.whole("seed", seed)
    own_twin = model is None
    model = case.model if model is None else model
    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}; give a pm.Model.")
    if case.reference is not None:
        _require_variables(case.exact, model)
    if sampler is None and own_twin:
        sampler = case.sampler

    with quiet():
        tree = sampling.sample(model, sampler, draws=draws, chains=chains, seed=seed)
        label_elements(tree, case.labels)
        if case.reference is None:
            result = _without_reference(case, model, tree, level, seed)
        else:
            result = compare(
                case.exact, tree, model=model, level=level, seed=seed, labels=case.labels
            )
        by_smc = smc_log_evidence(model, seed=seed) if smc or case.reference is None else None
    estimate = result.log_evidence
    if own_twin and estimate and estimate.data is None and result.exact_log_evidence:
        # A twin that takes its data through a Potential has no observed variable to identify.
        estimate = replace(estimate, data=result.exact_log_evidence.data)
    return replace(
        result,
        name=case.name,
        description=case.description,
        log_evidence=estimate,
        smc_log_evidence=by_smc,
    )


def _as_case(case: Case | pm.Model) -> Case:
    if isinstance(case, Case):
        return case
    if isinstance(case, pm.Model):
        return Case(case.name or "model", build=lambda: case)
    raise InputError(f"case is a {type(case).__name__}; give one from tb.cases, or a pm.Model.")


def _require_variables(reference: Reference, model: pm.Model) -> None:
    have = [variable.name for variable in model.free_RVs + model.deterministics]
    if missing := [name for name in reference.marginals if name not in have]:
        raise InputError(
            f"model has the variables {', '.join(have)}, but not {', '.join(missing)}; rename "
            "yours, or add a pm.Deterministic of that name."
        )


def _without_reference(
    case: Case, model: pm.Model, tree: xr.DataTree, level: float, seed: int
) -> Result:
    variables = variables_of(tree, dict.fromkeys(rv.name for rv in model.free_RVs), case.labels)
    diagnostics = diagnose(variables, tree)
    health = (
        f"have {' and '.join(diagnostics.complaints)}. {diagnostics.advice}"
        if diagnostics.complaints
        else "look healthy, as wrong ones can."
    )
    checks = (
        Check("identity", "skipped", "There is no reference."),
        Check(
            "posterior",
            "inconclusive",
            f"There is no reference, so nothing can pass. The chains {health} For up to three "
            "parameters, tb.quadrature(model) gives a reference.",
        ),
        Check("evidence", "skipped", "There is no reference; compare the two estimates."),
    )
    return Result(
        *decide(checks),
        checks={check.name: check for check in checks},
        diagnostics=diagnostics,
        rows=table.rows(variables, 0.0),
        idata=tree,
        level=level,
        seed=seed,
        sampler=tree.attrs["sampler"],
        versions=versions(),
        variables=tuple(variable.name for variable in variables),
        log_evidence=estimate_evidence(model, tree, case.improper, seed),
        labels=case.labels,
        _density=compile_density(model),
    )
