"""``compare``: judge draws from any sampler against a reference."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from twinbayes._check.result import Result
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.versions import versions
from twinbayes._verdict import advice, coverage, table
from twinbayes._verdict.evidence import check_evidence
from twinbayes._verdict.funnels import find_funnels
from twinbayes._verdict.health import diagnose
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.outcome import TAUTOLOGY, Check, Verdict, decide, sentences
from twinbayes._verdict.posterior import PosteriorCheck, check_posterior
from twinbayes._verdict.variables import Labels, Variable, variables_of
from twinbayes.values import Estimate, InputError, Point, Reference, validate
from twinbayes.values.draws import as_tree
from twinbayes.values.findings import Finding, annotate

if TYPE_CHECKING:
    import pymc as pm

    from twinbayes._pymc import Density

_EVIDENCE_SHARE = 0.2  # of the level. The identity takes none: it cannot fail by chance.
_NO_MODEL = Check("identity", "skipped", "No model was given.")


class CheckSettings(NamedTuple):
    """What the user chose for one comparison."""

    level: float
    seed: int
    labels: Labels
    repeated: tuple[str, ...] = ()


class ModelChecks(NamedTuple):
    """The two checks that are of the model, not of the draws."""

    identity: Check = _NO_MODEL
    evidence: Check = Check("evidence", "skipped", "Neither a model nor an estimate was given.")
    log_evidence: Estimate | None = None


def compare(
    reference: Reference,
    draws: Any,
    *,
    model: Any = None,
    potentials: Mapping[str, str] | None = None,
    log_evidence: Estimate | None = None,
    level: float = 0.01,
    seed: int = 0,
    labels: Labels | None = None,
) -> Result:
    """Judge ``draws`` against a reference.

    Parameters
    ----------
    reference
        Such as ``case.exact``, or ``tb.reference(model)``.
    draws
        A DataTree, the path of its netCDF file, or ``{"theta": array[chain, draw, ...]}``.
    model
        The PyMC or Bambi model that was sampled. With it, the density identity and the evidence
        are checked too.
    potentials
        The role of each of that model's Potentials, as in ``tb.log_evidence``.
    log_evidence
        An estimate to check, in place of one made from the model and the draws.
    level
        The chance that right draws get ``fail``, over all the checks together, if their effective
        sample size is 400 or more. Fewer draws are held to the error of 400.
    seed
        Of the tests' own random numbers.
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
    if not isinstance(log_evidence, Estimate | None):
        raise InputError(
            f"log_evidence is a {type(log_evidence).__name__}, and cannot be tested without its "
            "standard error; give tb.Estimate(value, se)."
        )
    settings = CheckSettings(checked_level(level), validate.whole("seed", seed), labels or {})
    tree, density = as_tree(draws), None
    with quiet():
        if model is not None:
            # Imported here so that judging plain arrays does not wait for PyMC.
            from twinbayes._check.attribution import attributed, repeated_in
            from twinbayes._pymc import compile_density
            from twinbayes._pymc.conversion import as_pymc

            plain, conformed = as_pymc(model, tree)
            tree, density = conformed or tree, compile_density(plain)
            settings = settings._replace(repeated=repeated_in(plain, model))

        def against(truth: Reference, search_from: Callable[[Point], Result] | None) -> Result:
            checks = check_model(truth, tree, density, settings, log_evidence, potentials)
            return judge(truth, tree, density, settings, checks, search_from)

        def search_from(starts: Point) -> Result:
            from twinbayes._reference.reference import reference_from

            improper = reference.log_evidence.improper
            return against(
                reference_from(plain, starts, improper, seed, potentials=potentials), None
            )

        result = against(reference, search_from)
    return result if model is None else attributed(result, plain, model)


def check_model(
    reference: Reference,
    tree: xr.DataTree,
    density: "Density | None",
    settings: CheckSettings,
    estimate: Estimate | None = None,
    potentials: Mapping[str, str] | None = None,
) -> ModelChecks:
    """The identity, and the evidence: as given, or else estimated from the draws."""
    found, exact = ModelChecks(), reference.log_evidence
    doubts: list[Finding] = []
    if density is not None:
        from twinbayes._normalisation.potentials import LIKELIHOOD, PRIOR, roles, undeclared
        from twinbayes._verdict.identity import check_identity

        known, given = roles(density.model, potentials), estimate is not None
        if estimate is None:
            if reference.source == "twin":
                # A twin tests the density as it stands, so an unknown role is no bar to a verdict.
                doubts = undeclared(density.model, known)
                known = {x.name: LIKELIHOOD for x in density.model.potentials} | known
            estimate = estimate_evidence(density.model, tree, exact.improper, known, settings.seed)
        prior_mass = None
        if mass := estimate.diagnostics.get("log_prior_mass"):
            prior_mass = Estimate(mass, estimate.se)
        elif PRIOR in known.values() and not estimate.reliable:
            prior_mass = Estimate(0.0, math.inf)
        rng = np.random.default_rng(settings.seed)
        identity, rounding = check_identity(reference, density, rng, prior_mass)
        found = found._replace(identity=identity)
        if not given:
            estimate = replace(estimate, se=math.hypot(estimate.se, rounding))
            # A verdict on the sampler can do without it, and so can one that has the identity.
            spare = reference.source == "density" or identity.outcome == "pass"
            if spare and not (exact.reliable and estimate.reliable):
                warnings = dict.fromkeys(exact.warnings + estimate.warnings)
                detail = sentences("There are not two reliable evidences to compare.", *warnings)
                skipped = Check("evidence", "skipped", detail)
                return ModelChecks(identity, skipped, annotate(estimate, doubts))
    if estimate is None:
        return found
    evidence = check_evidence(exact, estimate, _EVIDENCE_SHARE * settings.level)
    return ModelChecks(found.identity, evidence, annotate(estimate, doubts))


def judge(
    reference: Reference,
    tree: xr.DataTree,
    density: "Density | None",
    settings: CheckSettings,
    model_checks: ModelChecks,
    search_from: Callable[[Point], Result] | None = None,
) -> Result:
    """Check the posterior, and give the verdict of all three checks.

    If draws lie in a place that the reference has not weighed, the verdict is left to
    ``search_from``, which makes a new reference whose search for modes also starts at some of them.
    """
    reference, variables = _pair(reference, tree, density, settings.labels)
    # With the seed alone, one unlucky set of exact draws would bias every comparison at that seed.
    digests = (zlib.crc32(v.values.tobytes()) for v in variables if not v.derived)
    rng = np.random.default_rng([settings.seed, *digests])
    same_model = model_checks.identity.outcome in ("pass", "skipped")
    stale = reference.source == "density" and not same_model
    joint = JointDensity.of(reference, variables, None if stale else density)
    covered = coverage.examine(joint, rng)
    lacks_a_mode = reference.lacks_a_mode or (lambda _: True)  # a saved one cannot search
    if search_from and joint.density and covered.starts and lacks_a_mode(covered.starts):
        return search_from(covered.starts)

    share = 1 if model_checks.evidence.outcome == "skipped" else 1 - _EVIDENCE_SHARE
    diagnostics, rows = diagnose(variables, tree), table.rows(variables, reference.cdf_error)
    funnels = [] if density is None else find_funnels(density.model)
    found = check_posterior(
        variables,
        rows,
        joint,
        covered,
        diagnostics,
        funnels,
        share * settings.level,
        rng,
        settings.repeated,
    )
    posterior = found.check if density is None else _with_data_checked(found.check, density, tree)
    checks = (model_checks.identity, posterior, model_checks.evidence)
    return Result(
        *_verdict(checks, found, reference, stale=stale),
        checks={check.name: check for check in checks},
        diagnostics=diagnostics,
        rows=rows,
        idata=tree,
        sampler=sampler_of(tree),
        versions=versions(),
        variables=tuple(variable.name for variable in variables),
        log_evidence=model_checks.log_evidence,
        exact_log_evidence=reference.log_evidence,
        source=reference.source,
        worst=table.worst_first(found.named, rows),
        reference=reference,
        _density=density,
        **settings._asdict(),
    )


def _verdict(
    checks: tuple[Check, Check, Check], found: PosteriorCheck, reference: Reference, *, stale: bool
) -> tuple[Verdict, str]:
    """The reason opens with how far off the draws are, and ends in how to get right ones."""
    verdict, reason = decide(checks)
    identity = checks[0]
    if stale:  # nothing that was measured against it counts
        return decide([identity])
    if verdict == "pass":
        uncompared = reference.source == "density" and identity not in (TAUTOLOGY, _NO_MODEL)
        return verdict, sentences(reason, identity.detail * uncompared)
    opening = "" if found.check.detail in reason else found.error
    can_draw = found.relied_on and reference.sample is not None
    return verdict, sentences(opening, reason, advice.HAND_OVER * can_draw)


def _pair(
    reference: Reference, tree: xr.DataTree, density: "Density | None", labels: Labels
) -> tuple[Reference, list[Variable]]:
    """The reference, as far as the draws let it be used, and each variable beside its marginal."""
    marginals, derived = dict(reference.marginals), set(reference.derived)
    if reference.source == "density" and reference.sample is not None:
        derived |= marginals.keys() - reference.draw(1, seed=0).keys()
        absent = marginals.keys() - derived - set(tree["posterior"].data_vars)
        if absent and density and all(slot.name in marginals for slot in density.slots):
            # The reference is of another parametrisation, which has all of this model's variables.
            marginals = {name: x for name, x in marginals.items() if name not in absent}
            reference = replace(reference, log_density=None, log_weight=None, lacks_a_mode=None)
    return reference, variables_of(tree, marginals, labels, derived, reference.cdf_error)


def _with_data_checked(posterior: Check, density: "Density", tree: xr.DataTree) -> Check:
    """Draws that come with a record of other data never pass, however close they lie."""
    from twinbayes._normalisation.observed import require_same_data

    try:
        require_same_data(density, tree)
    except InputError as error:
        if posterior.outcome == "pass":
            return replace(posterior, outcome="inconclusive", detail=str(error))
        return replace(posterior, detail=sentences(str(error), posterior.detail))
    return posterior


def sampler_of(tree: xr.DataTree) -> str:
    """As twinbayes recorded it, or else the library that made the draws."""
    library = tree["posterior"].attrs.get("inference_library", "unknown")
    return str(tree.attrs.get("sampler", library))


def checked_level(level: float) -> float:
    """A significance level."""
    array = validate.positive("level", level, 0)
    validate.require("level", array, array < 1, "give a probability below 1, such as 0.01")
    return float(array)


def estimate_evidence(
    model: "pm.Model",
    tree: xr.DataTree,
    improper: Iterable[str],
    potentials: Mapping[str, str],
    seed: int,
) -> Estimate:
    """The evidence from the draws. Where there is none, the reason takes its place."""
    from twinbayes._integrate import Goal
    from twinbayes._normalisation import improper_priors
    from twinbayes._normalisation.potentials import PRIOR
    from twinbayes.evidence.estimator import estimate_toward

    try:
        candidates = [
            *improper_priors.found(model),
            *(x for x in potentials if potentials[x] == PRIOR),
        ]
        allowed = sorted(set(candidates).intersection(improper))
        return estimate_toward(
            Goal.integral().no_finer_than(1e-3),
            model,
            tree,
            seed=seed,
            improper=allowed,
            potentials=potentials,
        )
    except InputError as error:
        return Estimate(np.nan, np.nan, "not estimated", reliable=False, warnings=(str(error),))
