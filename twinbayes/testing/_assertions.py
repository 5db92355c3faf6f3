"""Assertions whose messages say what to look at."""

from typing import Any

from twinbayes.checks.comparison import compare
from twinbayes.values import Reference
from twinbayes.verdict.result import Result

LEVEL = 1e-4  # a test that passes here should pass on another processor too


def assert_matches(reference: Reference, draws: Any, *, level: float = LEVEL) -> Result:
    """Assert that ``draws`` pass ``tb.compare``. An inconclusive verdict does not.

    >>> exact = tb.cases.coin(heads=65, tails=35).exact
    >>> assert_matches(exact, {"theta": np.random.default_rng(1).beta(66, 36, (4, 1000))}).verdict
    'pass'
    """
    __tracebackhide__ = True
    result = compare(reference, draws, level=level)
    require(result.verdict == "pass", f"{result.verdict}: {result.reason}")
    return result


def require(condition: Any, message: str) -> None:
    """Raise an AssertionError unless the condition holds."""
    __tracebackhide__ = True
    if not condition:  # not an assert statement, which python -O would remove
        raise AssertionError(message)
