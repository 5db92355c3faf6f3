"""All the tests of draws against a reference, corrected for their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.dependence import dependence_test
from twinbayes._verdict.gaps import Gap, find_gaps
from twinbayes._verdict.marginals import marginal_tests, uniform_scores
from twinbayes._verdict.scores import Test
from twinbayes._verdict.variables import ERRORS_IN_A_BOUND, Variable
from twinbayes.values import Array, Reference

# Of the level. Pairs and Deterministics can number thousands, and must not dilute the rest.
_SHARES = {"free": 3, "derived": 1, "dependence": 1}
_UNLIKELY_GAP = 1e-6  # the chance, over all elements, at which an empty stretch bars a pass
_SEARCHED_GAPS = 4  # for a mode; finding one takes many quantiles


class Findings(NamedTuple):
    """What the tests found.

    Attributes
    ----------
    tests
        With corrected p-values, the smallest first.
    comparisons
        What the p-value of a free element was multiplied by.
    modes, stretches
        The gaps in the draws that hold a mode, and if none does, those too wide for chance.
    uniforms
        The reference's CDF at each free variable's draws.
    joint
        Whether the tests cover the dependence too, or there is none.
    """

    tests: list[Test]
    comparisons: float
    modes: list[Gap]
    stretches: list[Gap]
    uniforms: dict[str, Array]
    joint: bool

    @property
    def p_value(self) -> float:
        return self.tests[0].p_value if self.tests else 1.0


def run_tests(
    reference: Reference,
    variables: Sequence[Variable],
    cdf_error: float,
    earlier: Sequence[Test],
    rng: np.random.Generator,
    *,
    joint: bool,
) -> Findings:
    """``earlier`` tests of the free variables are corrected along with these."""
    free = [variable for variable in variables if not variable.derived]
    bound = ERRORS_IN_A_BOUND * (cdf_error + 1 / reference.effective_draws)
    groups: dict[str, list[Test]] = {"free": list(earlier), "derived": [], "dependence": []}
    uniforms: dict[str, Array] = {}
    gaps: list[Gap] = []
    for variable in variables:
        uniform = uniform_scores(variable, rng)
        group = "derived" if variable.derived else "free"
        groups[group] += marginal_tests(variable, uniform, cdf_error, bound)
        if not variable.derived:
            uniforms[variable.name] = uniform
            gaps += find_gaps(variable, uniform, bound)
    gaps.sort(key=lambda gap: gap.start - gap.stop)
    modes = [gap for gap in gaps[:_SEARCHED_GAPS] if gap.holds_a_mode()]
    groups["free"] += [gap.as_test() for gap in modes]
    if joint and (test := dependence_test(reference, free, cdf_error, rng)):
        groups["dependence"].append(test)

    tests, factors = _corrected(groups)
    elements = sum(len(variable.names) for variable in free)
    stretches = [gap for gap in gaps if gap.chance * elements < _UNLIKELY_GAP and not modes]
    covered = bool(groups["dependence"]) or elements < 2
    return Findings(tests, factors["free"], modes, stretches, uniforms, covered)


def _corrected(groups: dict[str, list[Test]]) -> tuple[list[Test], dict[str, float]]:
    """Bonferroni's correction within each group, which has a fixed share of the level."""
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
    return sorted(corrected, key=lambda test: (test.p_value, -test.z)), factors
