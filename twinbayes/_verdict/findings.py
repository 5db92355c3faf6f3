"""All the tests of draws against a reference, corrected for their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._verdict import dependence
from twinbayes._verdict.dependence import Dependence
from twinbayes._verdict.gaps import Gap, least_likely_gap
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.marginals import marginal_tests, tail_test, uniform_scores
from twinbayes._verdict.scores import Allowance, Test
from twinbayes._verdict.variables import Variable

# Each group's share of the level, so that thousands of Deterministics or of pairs do not dilute the
# rest.
_SHARES = {"gaps": 3, "marginals": 8, "tails": 1, "derived": 3, "linear": 3, "nonlinear": 2}
_JOINT = ("linear", "nonlinear")


class Findings(NamedTuple):
    """What the tests found.

    Attributes
    ----------
    p_value
        The smallest, corrected.
    faults, joint_faults
        The tests of single elements that failed, and those of their dependence; the worst first.
    gaps
        The stretches that are empty beyond chance, the widest first.
    comparisons
        What the p-value of a free element's location was multiplied by.
    """

    p_value: float
    faults: list[Test]
    joint_faults: list[Test]
    gaps: list[Gap]
    dependence: Dependence
    comparisons: float


def run_tests(
    variables: Sequence[Variable],
    joint: JointDensity,
    earlier: Sequence[Test],
    allowance: Allowance,
    level: float,
    rng: np.random.Generator,
) -> Findings:
    """``earlier`` tests of the free variables are corrected along with these."""
    groups: dict[str, list[Test]] = {name: [] for name in _SHARES}
    groups["marginals"] += earlier
    gaps: list[Gap] = []
    for variable in variables:
        detail = allowance.for_detail(variable.count)
        uniform, derived = uniform_scores(variable, rng), "derived" * variable.derived
        groups[derived or "marginals"] += marginal_tests(variable, uniform, allowance)
        if variable.judged.any() and not variable.discrete:
            gap = least_likely_gap(variable, uniform, detail)
            groups[derived or "gaps"].append(gap.as_test())
            groups[derived or "tails"].append(tail_test(variable, uniform, detail))
            gaps += [gap] * (not derived)
    held = not any(variable.too_coarse.any() for variable in joint.variables)
    together = dependence.examine(joint, allowance, rng) if held else Dependence()
    groups["linear"] += together.linear
    groups["nonlinear"] += together.nonlinear

    # Bonferroni's correction within each group.
    total = sum(_SHARES[name] for name, tests in groups.items() if tests)
    factors = {
        name: max(1, sum(test.size for test in tests)) * total / _SHARES[name]
        for name, tests in groups.items()
    }
    corrected = [
        (name, test._replace(p_value=float(min(1.0, test.p_value * factors[name]))))
        for name, tests in groups.items()
        for test in tests
    ]
    corrected.sort(key=lambda item: (item[1].p_value, -item[1].z))
    failed = [(name, test) for name, test in corrected if test.p_value < level]
    # A gross fault shows in every joint test, and the plainest that shows it well says most.
    joint_faults = [(name, test) for name, test in failed if name in _JOINT]
    largest = max((test.z for _, test in joint_faults), default=0)
    joint_faults.sort(key=lambda x: (x[1].z < largest / 3, x[0] != "linear", not x[1].element))
    return Findings(
        p_value=corrected[0][1].p_value if corrected else 1.0,
        faults=[test for name, test in failed if name not in _JOINT],
        joint_faults=[test for _, test in joint_faults],
        gaps=sorted((x for x in gaps if x.chance * factors["gaps"] < level), key=lambda x: -x.mass),
        dependence=together,
        comparisons=factors["marginals"],
    )
