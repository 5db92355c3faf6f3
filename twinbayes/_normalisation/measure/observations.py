"""What one check of one variable found, and how several such observations add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

type Outcome = Literal["pass", "fail", "untested", "none"]

CHECKS = ("density", "generator", "logcdf", "icdf", "transform", "gradient")
# A smaller slip in a probability, or in its log, is no fault: a constant typed to four decimals
# or held in single precision stays within it.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Observation:
    """One check of one variable.

    Attributes
    ----------
    check
        One of ``CHECKS``.
    outcome
        ``"none"`` if the variable has no such part, and ``"untested"`` if it has one that could
        not be tested.
    detail
        What follows the variable's name in a sentence, such as "integrates to 1.051 ± 0.0001".
    value, error
        The density's integral and its error.
    """

    check: str
    outcome: Outcome
    detail: str = ""
    value: float | None = None
    error: float | None = None

    def at(self, where: str) -> "Observation":
        """The same, with the parameter values at which it was found."""
        return replace(self, detail=f"{self.detail} at {where}") if where and self.detail else self


def merged(findings: Sequence[Observation]) -> Observation:
    """One failure fails a check, and it is untested only if it could be tested nowhere."""
    order = ("fail", "pass", "untested", "none")
    return min(findings, key=lambda f: (order.index(f.outcome), -abs(_or_one(f.value) - 1)))


def raised(check: str, error: Exception) -> Observation:
    """The finding when the variable's own code raises."""
    first_line = str(error).strip().partition("\n")[0]
    return Observation(check, "untested", f"raised {type(error).__name__} ({first_line})")


def with_error(value: float, error: float) -> str:
    """A number to the digits that its error supports."""
    if not 1e-3 < value < 1e3:
        return f"{value:.4g}"
    error = max(error, 1e-6 * value)
    decimals = max(0, -int(f"{error:.0e}".partition("e")[2]))
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def _or_one(value: float | None) -> float:
    return 1.0 if value is None else value
