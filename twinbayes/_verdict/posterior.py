"""The verdict on the draws. The reference decides it, and the chains' health only bars a pass.

Poor diagnostics do not excuse a wrong fit: its draws are the ones that would be published, so they
are held to the error of the least ESS that is accepted for that.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from twinbayes._verdict import advice, scores, table
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.coverage import Coverage
from twinbayes._verdict.findings import Findings, run_tests
from twinbayes._verdict.funnels import Funnel
from twinbayes._verdict.health import with_r_hat
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.marginals import score_error
from twinbayes._verdict.outcome import Check, sentences
from twinbayes._verdict.scores import LEAST_ESS, ROUGHEST_CDF, Allowance
from twinbayes._verdict.table import TableRow
from twinbayes._verdict.variables import Variable
from twinbayes._verdict.wording import percentage
from twinbayes.values import Reference

# Of right NUTS draws, a square or a tail has about half the ESS that the diagnostics report.
_LEAST_ESS_IF_HEALTHY = LEAST_ESS / 2
_MOST_MISSED = 0.01  # of the posterior; a reference that may lack more cannot judge
_SCORE_PER_SD = np.sqrt(3 / np.pi)  # how a Gaussian's degree-1 score responds to a shift


class PosteriorCheck(NamedTuple):
    """The check, and what a result takes from it.

    Attributes
    ----------
    named
        The elements that were found wrong, in order.
    error
        The sentence that says how far off the draws are. It is empty if the reference cannot say.
    relied_on
        Whether the reference was fit to judge them.
    """

    check: Check
    named: Sequence[str] = ()
    error: str = ""
    relied_on: bool = False


def check_posterior(
    variables: Sequence[Variable],
    rows: Sequence[TableRow],
    joint: JointDensity,
    coverage: Coverage,
    diagnostics: Diagnostics,
    funnels: Sequence[Funnel],
    level: float,
    rng: np.random.Generator,
    repeated: Collection[str] = (),
) -> PosteriorCheck:
    """Test every marginal, its tails, and their dependence.

    A ``repeated`` variable, which users do not see, is quoted only if it alone is off.
    """
    seen = [variable for variable in variables if variable.name not in repeated]
    reference, free = joint.reference, joint.variables
    rounding = next((advice.on_rounding(v) for v in free if v.too_coarse.any()), "")
    doubt = _reference_doubt(joint, coverage)
    for variable in free:
        if count := np.sum(~np.isfinite(variable.values)):
            detail = f"{count} draws of {variable.name} are NaN or infinite. Check the sampler."
            failure = Check("posterior", "fail", detail, p_value=0.0)
            check = Check("posterior", "inconclusive", rounding) if rounding else failure
            return PosteriorCheck(check, relied_on=not doubt)

    if doubt:
        # A reference that is in doubt and rough too, as if it is improper, measures nothing.
        informative = reference.reliable or reference.cdf_error <= ROUGHEST_CDF
        largest = table.worst_error(seen, rows) if informative else None
        measured = f"For what it is worth, t{largest.as_largest()[1:]}." if largest else ""
        cause = advice.on_funnel(funnels, free, diagnostics)
        step = advice.next_step(diagnostics, cause) if cause or informative else ""
        return PosteriorCheck(Check("posterior", "inconclusive", sentences(doubt, measured, step)))

    least_ess = LEAST_ESS if diagnostics.complaints else _LEAST_ESS_IF_HEALTHY
    allowance = Allowance(
        least_ess, reference.cdf_error, reference.effective_draws, coverage.missed
    )
    found = run_tests(variables, joint, coverage.tests, allowance, level, rng)
    diagnostics = with_r_hat(diagnostics, found.dependence.r_hat, found.dependence.r_hat_at)
    wrong = list(dict.fromkeys(test.element for test in found.faults if test.element))
    named = list(dict.fromkeys([*wrong, *(x.element for x in found.joint_faults if x.element)]))
    worst = table.worst_error(seen, rows, wrong) or table.worst_error(variables, rows, wrong)
    error = "" if worst is None else worst.as_fault() if wrong else worst.as_largest()

    if found.p_value < level:
        finding, cause = _fault(
            found, wrong, worst.element if worst else "", joint, diagnostics, funnels
        )
        cause = cause or advice.in_general(reference) * (not diagnostics.complaints)
        opening = f"{error}; {'but ' * (not wrong)}" if error else "The draws are wrong: "
        detail = sentences(f"{opening}{finding}.", advice.next_step(diagnostics, cause))
        check = Check("posterior", "fail", detail, found.p_value)
    elif rounding:
        check = Check(
            "posterior", "inconclusive", sentences(rounding, error and f"{error}."), found.p_value
        )
    elif not diagnostics.mixed:
        cause = advice.on_separate_modes(diagnostics, joint)
        cause = cause or advice.on_funnel(funnels, free, diagnostics)
        opening = f"{error}, and nothing is found wrong." if error else "Nothing is found wrong."
        detail = sentences(opening, advice.next_step(diagnostics, cause))
        check = Check("posterior", "inconclusive", detail, found.p_value)
    else:
        agreement = _agreement(reference, variables, diagnostics, found, allowance, level)
        check = Check(
            "posterior", "pass", sentences(error and f"{error}.", agreement), found.p_value
        )
    return PosteriorCheck(check, named, error and f"{error}.", relied_on=True)


def _reference_doubt(joint: JointDensity, coverage: Coverage) -> str:
    """Why the reference cannot judge these draws; or ""."""
    reference = joint.reference
    if not reference.cdf_error <= ROUGHEST_CDF or not reference.reliable:
        why = reference.log_evidence.warnings if reference.doubts is None else reference.doubts
        if why and not reference.reliable:
            return sentences("The reference is not reliable.", *why)
        return f"The reference is too rough to judge by (CDF error {reference.cdf_error:.2g})."
    if coverage.missed > _MOST_MISSED:
        step = "" if joint.density else "; give its model too, so that the place can be weighed"
        return (
            f"{percentage(coverage.missed)} of the draws lie where the reference has no points "
            f"(see {coverage.element}), and it may have missed a mode there{step}."
        )
    return ""


def _fault(
    found: Findings,
    wrong: Sequence[str],
    worst: str,
    joint: JointDensity,
    diagnostics: Diagnostics,
    funnels: Sequence[Funnel],
) -> tuple[str, str]:
    """The finding that says most, best of the ``worst`` element, and its cause if one is known."""
    # A missed mode explains all the rest.
    if mode := next((gap for gap in found.gaps if gap.holds_a_mode()), None):
        return f"{mode.as_mode()}, that no chain visits", advice.on_mode(mode, joint)
    faults = sorted(found.faults, key=lambda test: (test.element not in (worst, ""), not test.z))
    finding = (faults or found.joint_faults)[0].finding
    if cause := advice.on_separate_modes(diagnostics, joint):
        return finding, cause
    lost = advice.on_lost_correlation(found.dependence.lost)
    # Chains that look healthy are taken for a funnel's only if they keep out of its neck.
    necks = [gap for gap in found.gaps if gap.start == 0 and not lost]
    suspects = wrong if diagnostics.complaints else [gap.element for gap in necks]
    if cause := advice.on_funnel(funnels, joint.variables, diagnostics, suspects):
        scales = {funnel.scale for funnel in funnels}
        return next((x.as_stretch() for x in necks if x.variable.name in scales), finding), cause
    return finding, lost


def _agreement(
    reference: Reference,
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    found: Findings,
    allowance: Allowance,
    level: float,
) -> str:
    """What a pass covers, and the shift that would be found nine times in ten."""
    whose = "exact" if reference.source == "twin" else "reference's"
    single = sum(np.sum(~v.fixed) for v in variables if not v.derived) < 2
    what = "posterior" if single or found.dependence.linear else "marginals"
    text = f"The draws match the {whose} {what} within their Monte Carlo error"
    if diagnostics.divergences:
        text += f", tails included, so the {diagnostics.divergent} did no measurable harm"
    if any(variable.judged.any() for variable in variables):
        ess = float(allowance.held(diagnostics.ess))
        critical = scores.null_distribution(ess).isf(level / found.comparisons / 2)
        shift = (critical + stats.norm.ppf(0.9)) * score_error(ess, allowance.error)
        text += f"; a shift of {shift / _SCORE_PER_SD:.2g} sd would have been found"
    left = [v.name for v in variables if not (v.judged | v.fixed).all()]
    note = f"Elements of {', '.join(left)} that are undefined or lost in rounding were not tested."
    return sentences(f"{text}.", note * bool(left))
