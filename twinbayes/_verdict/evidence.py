"""The estimated log evidence against the reference's."""

import math

from scipy import stats

from twinbayes._verdict.outcome import Check
from twinbayes.values import Estimate

_FLOOR = 1e-7  # nats; PyMC works out some constants, such as log 2, in single precision
_POWER_QUANTILE = stats.norm.ppf(0.9)


def check_evidence(exact: Estimate, estimate: Estimate, level: float) -> Check:
    """A two-sided t test, in units of the joint standard error, with a floor for rounding."""
    for whose, doubtful in (("reference's", exact), ("estimated", estimate)):
        if not (doubtful.reliable and math.isfinite(doubtful.value + doubtful.se)):
            detail = " ".join([f"The {whose} evidence is not reliable.", *doubtful.warnings])
            return Check("evidence", "inconclusive", detail)
    gap, se = estimate.value - exact.value, joint_error(exact, estimate)
    null = stats.t(estimate.diagnostics.get("degrees_of_freedom", math.inf))
    p_value = float(2 * null.sf(abs(gap) / se))
    if p_value < level:
        detail = (
            f"The log evidence, {estimate.with_error()}, is {gap:+.3g} nats from the reference's "
            f"({abs(gap) / se:.3g} standard errors). Look for a dropped constant or Jacobian in "
            "the model, or for a mode that the chains missed."
        )
        return Check("evidence", "fail", detail, p_value)
    findable = (null.isf(level / 2) + _POWER_QUANTILE) * se
    detail = f"The log evidence agrees; an error of {findable:.2g} nats would have been found."
    return Check("evidence", "pass", detail, p_value)


def joint_error(exact: Estimate, estimate: Estimate) -> float:
    """The standard error of the difference."""
    return math.hypot(exact.se, estimate.se, _FLOOR + 1e-12 * abs(exact.value))
