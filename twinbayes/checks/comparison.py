"""``compare``: judge draws from any sampler against a reference."""

import math
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from twinbayes.runtime.quiet import quiet
from twinbayes.runtime.versions import versions
from twinbayes.values import Estimate, InputError, Reference, validate
from twinbayes.values.draws import as_tree
from twinbayes.verdict import table
from twinbayes.verdict.evidence import check_evidence
from twinbayes.verdict.outcome import Check, decide
from twinbayes.verdict.posterior import check_posterior
from twinbayes.verdict.result import Result
from twinbayes.verdict.variables import Labels, diagnose, variables_of

if TYPE_CHECKING:
    import pymc as pm

_EVIDENCE_SHARE = 0.2  # of the level. The identity takes none: it cannot fail by chance.


def compare(
    reference: Reference,
    draws: Any,
    *,
    model: "pm.Model | None" = None,
    log_evidence: Estimate | None = None,
    level: float = 0.01,
    seed: int = 0,
    labels: Labels | None = None,
) -> Result:
    """Judge ``draws`` against a reference.

    Parameters
    ----------
    reference
        Such as ``case.exact``.
    draws
        A DataTree, or ``{"theta": array[chain, draw, ...]}``.
    model
        The model that was sampled. With it, the density identity and the evidence are checked too.
    log_evidence
        An estimate to check, in place of one made from the model and the draws.
    level
        The chance that right draws get ``fail``, over all the checks together.
    labels
        Names for the elements of a vector variable, or for the states of a discrete one.

    Examples
    --------
    >>> exact = tb.cases.coin(heads=65, tails=35).exact
    >>> draws = exact.draw((4, 1000), seed=1)
    >>> compare(exact, {"theta": draws["theta"] + 0.01}).verdict
    'fail'
    """
    if not isinstance(reference, Reference):
        raise InputError(f"reference is a {type(reference).__name__}; give one such as case.exact.")
    level, seed = checked_level(level), validate.whole("seed", seed)
    tree = as_tree(draws)
    variables = variables_of(tree, reference.marginals, labels or {})
    # With the seed alone, one unlucky set of exact draws would bias every comparison at that seed.
    rng = np.random.default_rng([seed, *(zlib.crc32(v.values.tobytes()) for v in variables)])

    density = None
    identity = Check("identity", "skipped", "No model was given.")
    evidence = Check("evidence", "skipped", "Neither a model nor an estimate was given.")
    with quiet():
        if model is not None:
            # Imported here so that judging plain arrays does not wait for PyMC.
            from twinbayes.density import compile_density
            from twinbayes.verdict.identity import check_identity

            density = compile_density(model)
            identity, rounding = check_identity(reference, density, rng)
            if log_evidence is None:
                found = estimate_evidence(model, tree, reference.log_evidence.improper, seed)
                log_evidence = replace(found, se=math.hypot(found.se, rounding))
        share = 0 if log_evidence is None else _EVIDENCE_SHARE
        if log_evidence is not None:
            evidence = check_evidence(reference.log_evidence, log_evidence, share * level)
        diagnostics = diagnose(variables, tree)
        posterior = check_posterior(reference, variables, diagnostics, (1 - share) * level, rng)
        rows = table.rows(variables, reference.cdf_error)

    checks = (identity, posterior, evidence)
    return Result(
        *decide(checks),
        checks={check.name: check for check in checks},
        diagnostics=diagnostics,
        rows=rows,
        idata=tree,
        level=level,
        seed=seed,
        sampler=str(tree.attrs.get("sampler", "unknown")),
        versions=versions(),
        variables=tuple(variable.name for variable in variables),
        log_evidence=log_evidence,
        exact_log_evidence=reference.log_evidence,
        labels=labels or {},
        _reference=reference,
        _density=density,
    )


def checked_level(level: float) -> float:
    """A significance level."""
    array = validate.positive("level", level, 0)
    validate.require("level", array, array < 1, "give a probability below 1, such as 0.01")
    return float(array)


def estimate_evidence(
    model: "pm.Model", tree: xr.DataTree, improper: tuple[str, ...], seed: int
) -> Estimate:
    """The evidence from the draws. Where there is none, the reason takes its place."""
    import pymc as pm

    from twinbayes.evidence.budget import Goal
    from twinbayes.evidence.estimator import estimate_toward

    flat = {rv.name for rv in model.free_RVs if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)}
    try:
        allowed = sorted(flat.intersection(improper))
        return estimate_toward(Goal(se=1e-3), model, tree, seed=seed, improper=allowed)
    except InputError as error:
        return Estimate(np.nan, np.nan, "not estimated", reliable=False, warnings=(str(error),))
