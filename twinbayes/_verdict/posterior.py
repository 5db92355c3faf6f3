"""The verdict on the draws, from the tests, the chains' health and the reference's own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from twinbayes._verdict import advice, scores, strays
from twinbayes._verdict.battery import Findings, run_tests
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.funnels import Funnel, find_funnels
from twinbayes._verdict.marginals import score_error
from twinbayes._verdict.outcome import Check, sentences
from twinbayes._verdict.variables import Variable
from twinbayes.values import Reference

if TYPE_CHECKING:
    from twinbayes._pymc import Density

_GROSS_P_VALUE = 1e-8  # unhealthy chains make p-values rough, so only this much fails them
_USEFUL_CDF_ERROR = 0.01  # beyond it, the reference is no better than 2,500 independent draws
_SCORE_PER_SD = np.sqrt(3 / np.pi)  # how a Gaussian's degree-1 score responds to a shift
_MOST_NAMED = 4


def check_posterior(
    reference: Reference,
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    level: float,
    rng: np.random.Generator,
    density: "Density | None" = None,
) -> tuple[Check, list[str]]:
    """Test every marginal and their dependence. Also gives the elements found wrong, in order."""
    free = [variable for variable in variables if not variable.derived]
    funnels = [] if density is None else find_funnels(density.model)
    rounding = next((advice.on_rounding(v) for v in free if v.rounded_mass.any()), "")
    for variable in free:
        if count := np.sum(~np.isfinite(variable.values)):
            detail = f"{count} draws of {variable.name} are NaN or infinite. Check the sampler."
            failure = Check("posterior", "fail", detail, p_value=0.0)
            return Check("posterior", "inconclusive", rounding) if rounding else failure, []

    far = _weigh(reference, free, density, rng)
    if doubt := _reference_doubt(reference, far):
        health = advice.on_health(diagnostics, advice.on_funnel(funnels, free, diagnostics))
        return Check("posterior", "inconclusive", sentences(doubt, health)), []
    error = float(np.hypot(reference.cdf_error, far.missed))
    found = run_tests(reference, variables, error, far.tests, rng, joint=not rounding)

    named = list(dict.fromkeys(t.element for t in found.tests if t.p_value < level and t.element))
    unhealthy = bool(rounding or diagnostics.complaints)
    if found.p_value >= level and not (unhealthy or found.stretches):
        detail = _agreement(reference, variables, diagnostics, found, error, level)
        return Check("posterior", "pass", detail, found.p_value), named

    cause = _cause(found, free, diagnostics, funnels, named)
    if found.p_value < (min(level, _GROSS_P_VALUE) if unhealthy else level):
        cause = cause or advice.on_independence(reference, free, rng)
        step = rounding or advice.on_health(diagnostics, cause) or cause
        detail = sentences(_faults(found, named), step or advice.in_general(reference))
        return Check("posterior", "fail", detail, found.p_value), named
    if not cause and (found.stretches or found.p_value < level):
        sign = found.stretches[0].as_stretch() if found.stretches else found.tests[0].finding
        cause = f"{sign}. {diagnostics.advice}"
    detail = rounding or advice.on_health(diagnostics, cause) or cause
    return Check("posterior", "inconclusive", detail, found.p_value), named


def _weigh(
    reference: Reference,
    free: Sequence[Variable],
    density: "Density | None",
    rng: np.random.Generator,
) -> strays.Strays:
    names = {variable.name for variable in free}
    if reference.source != "density" or not reference.reliable or not free:
        return strays.Strays()
    if density is not None and names != {slot.name for slot in density.slots}:
        density = None
    return strays.weigh(reference, free, density, rng)


def _reference_doubt(reference: Reference, far: strays.Strays) -> str:
    if not reference.cdf_error <= _USEFUL_CDF_ERROR or not reference.reliable:
        why = reference.log_evidence.warnings if reference.doubts is None else reference.doubts
        fault = "not reliable" if why else "too rough to judge by"
        return sentences(f"The reference is {fault} (CDF error {reference.cdf_error:.2g}).", *why)
    if far.missed > _USEFUL_CDF_ERROR:
        return (
            f"{far.missed:.0%} of the draws lie where the reference has no mass (see {far.element})"
            ", yet the model's density there is high. The reference may have missed a mode, so it "
            "cannot judge them; try another seed."
        )
    return ""


def _cause(
    found: Findings,
    free: Sequence[Variable],
    diagnostics: Diagnostics,
    funnels: Sequence[Funnel],
    named: Sequence[str],
) -> str:
    if found.modes:
        return advice.on_modes(found.modes[0], free)
    suspect = found.stretches[0].element if found.stretches else next(iter(named), "")
    separate = advice.on_separate_modes(diagnostics, free, found.uniforms)
    return separate or advice.on_funnel(funnels, free, diagnostics, suspect)


def _faults(found: Findings, named: Sequence[str]) -> str:
    """The worst finding, or a missed mode, which explains the rest; and where else it is off."""
    first = found.modes[0].as_test() if found.modes else found.tests[0]
    others = [name for name in named if name != first.element]
    more = ", and more" if len(others) > _MOST_NAMED else ""
    also = f"Also off: {', '.join(others[:_MOST_NAMED])}{more}." if others else ""
    return sentences(f"{first.finding}.", also)


def _agreement(
    reference: Reference,
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    found: Findings,
    error: float,
    level: float,
) -> str:
    """What a pass covers, and the shift that would be found nine times in ten."""
    whose = "exact" if reference.source == "twin" else "reference's"
    text = f"The draws match the {whose} {'posterior' if found.joint else 'marginals'}"
    if any(variable.judged.any() for variable in variables):
        critical = scores.null_distribution(diagnostics.ess).isf(level / found.comparisons / 2)
        shift = (critical + stats.norm.ppf(0.9)) * score_error(diagnostics.ess, error)
        text += f"; a shift of {shift / _SCORE_PER_SD:.2g} sd would have been found"
    left = [v.name for v in variables if not (v.judged | v.fixed).all()]
    note = f"Elements of {', '.join(left)} that are undefined or lost in rounding were not tested."
    return sentences(f"{text}.", note * bool(left))
