"""The draws against the reference's posterior."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import stats

from twinbayes.values import Array, Reference
from twinbayes.verdict import advice, scores, strays
from twinbayes.verdict.chains import Diagnostics
from twinbayes.verdict.dependence import dependence_test
from twinbayes.verdict.funnels import Funnel, find_funnels
from twinbayes.verdict.gaps import Gap, find_gaps
from twinbayes.verdict.marginals import marginal_tests, score_error, uniform_scores
from twinbayes.verdict.outcome import Check, sentences
from twinbayes.verdict.scores import Test
from twinbayes.verdict.variables import Variable

if TYPE_CHECKING:
    from twinbayes.density import Density

# Of the level. Pairs and Deterministics can number thousands, and must not dilute the rest.
_SHARES = {"free": 3, "derived": 1, "dependence": 1}
_GROSS_P_VALUE = 1e-8  # unhealthy chains make p-values rough, so only this much fails them
_UNLIKELY_GAP = 1e-6  # the chance, over all elements, at which an empty stretch bars a pass
_USEFUL_CDF_ERROR = 0.01  # beyond it, the reference is no better than 2,500 independent draws
_ERRORS_IN_A_BOUND = 5
_SCORE_PER_SD = np.sqrt(3 / np.pi)  # how a Gaussian's degree-1 score responds to a shift
_MOST_NAMED = 4


class _Findings(NamedTuple):
    """All tests, by corrected p-value, and what the advice is made from."""

    tests: list[Test]
    comparisons: float  # what the p-value of a free element is multiplied by
    modes: list[Gap]
    stretches: list[Gap]
    uniforms: dict[str, Array]
    joint: bool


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
    found = _test(reference, variables, error, far.tests, joint=not rounding, rng=rng)

    p_value = found.tests[0].p_value if found.tests else 1.0
    unhealthy = bool(rounding or diagnostics.complaints)
    threshold = min(level, _GROSS_P_VALUE) if unhealthy else level
    wrong = [test for test in found.tests if test.p_value < level]
    named = list(dict.fromkeys(test.element for test in wrong if test.element))
    if not (wrong or unhealthy or found.stretches):
        detail = _agreement(reference, variables, diagnostics, found, error, level)
        return Check("posterior", "pass", detail, p_value), named

    cause = _cause(found, free, diagnostics, funnels, named)
    stretch = f"{found.stretches[0].as_stretch()}." if found.stretches else ""
    if p_value < threshold:
        cause = cause or advice.on_independence(reference, free, rng)
        step = rounding or advice.on_health(diagnostics, cause) or cause
        detail = sentences(
            _faults(found, wrong, named), stretch, step or advice.in_general(reference)
        )
        return Check("posterior", "fail", detail, p_value), named
    doubt = rounding or advice.on_health(diagnostics, cause)
    if not doubt:
        return Check(
            "posterior", "inconclusive", sentences(stretch, cause or diagnostics.advice), p_value
        ), named
    hint = f"{wrong[0].finding}, if such draws can be believed." if wrong else ""
    return Check("posterior", "inconclusive", sentences(doubt, stretch or hint), p_value), named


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


def _test(
    reference: Reference,
    variables: Sequence[Variable],
    error: float,
    given: Sequence[Test],
    *,
    joint: bool,
    rng: np.random.Generator,
) -> _Findings:
    """Bonferroni's correction within each group, which has a fixed share of the level."""
    free = [variable for variable in variables if not variable.derived]
    bound = _ERRORS_IN_A_BOUND * (error + 1 / reference.effective_draws)
    groups: dict[str, list[Test]] = {"free": list(given), "derived": [], "dependence": []}
    uniforms, gaps = {}, []
    for variable in variables:
        uniform = uniform_scores(variable, rng)
        group = "derived" if variable.derived else "free"
        groups[group] += marginal_tests(variable, uniform, error, bound)
        if not variable.derived:
            uniforms[variable.name] = uniform
            gaps += find_gaps(variable, uniform, bound)
    gaps.sort(key=lambda gap: gap.start - gap.stop)
    modes = [gap for gap in gaps[:_MOST_NAMED] if gap.holds_a_mode()]
    groups["free"] += [
        Test(gap.chance, 1, f"{gap.as_mode()}, that no chain visits", gap.element) for gap in modes
    ]
    if joint and (test := dependence_test(reference, free, error, rng)):
        groups["dependence"].append(test)

    total = sum(_SHARES[name] for name, tests in groups.items() if tests)
    factors = {
        name: max(1, sum(test.size for test in tests)) * total / _SHARES[name]
        for name, tests in groups.items()
    }
    corrected = [
        test._replace(p_value=float(min(1.0, test.p_value * factors[name])))
        for name, tests in groups.items()
        for test in tests
    ]
    corrected.sort(key=lambda test: (test.p_value, -test.z))
    elements = sum(len(variable.names) for variable in free)
    stretches = [g for g in gaps if g.chance * elements < _UNLIKELY_GAP and not modes]
    covered = bool(groups["dependence"]) or elements < 2
    return _Findings(corrected, factors["free"], modes, stretches, uniforms, covered)


def _cause(
    found: _Findings,
    free: Sequence[Variable],
    diagnostics: Diagnostics,
    funnels: Sequence[Funnel],
    named: Sequence[str],
) -> str:
    if found.modes:
        return advice.on_modes(found.modes[0], free)
    suspect = found.stretches[0].element if found.stretches else next(iter(named), "")
    return advice.on_separate_modes(diagnostics, free, found.uniforms) or advice.on_funnel(
        funnels, free, diagnostics, suspect
    )


def _faults(found: _Findings, wrong: Sequence[Test], named: Sequence[str]) -> str:
    """The worst finding, or a missed mode, which explains the rest; and where else it is off."""
    first = wrong[0]
    if found.modes:
        first = Test(
            0, 0, f"{found.modes[0].as_mode()}, that no chain visits", found.modes[0].element
        )
    others = [name for name in named if name != first.element]
    more = ", and more" if len(others) > _MOST_NAMED else ""
    also = f"Also off: {', '.join(others[:_MOST_NAMED])}{more}." if others else ""
    return sentences(f"{first.finding}.", also)


def _agreement(
    reference: Reference,
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    found: _Findings,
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
