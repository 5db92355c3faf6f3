"""Assertions whose messages say what to look at."""

from typing import TYPE_CHECKING, Any

from twinbayes._check.comparison import compare
from twinbayes._check.result import Result
from twinbayes.values import InputError, Reference

if TYPE_CHECKING:
    from twinbayes._audit.result import Audit
    from twinbayes._calibrate.result import Calibration

LEVEL = 1e-4  # a test that passes here should pass on another processor too


def assert_matches(reference: Reference, draws: Any, *, level: float = LEVEL) -> Result:
    """Assert that ``draws`` pass ``tb.compare``. An inconclusive verdict does not.

    >>> exact = tb.cases.coin(heads=65, tails=35).exact
    >>> assert_matches(exact, {"theta": np.random.default_rng(1).beta(66, 36, (4, 1000))}).verdict
    'pass'
    """
    __tracebackhide__ = True
    return _passed(compare(reference, draws, level=level))


def assert_distribution(distribution: Any, *, seed: int = 0, level: float = LEVEL) -> "Audit":
    """Assert that a distribution passes ``tb.audit``. One that cannot be tested does not.

    Parameters
    ----------
    distribution
        Such as ``pm.CustomDist.dist(...)``, which is tested with its default transform; or a whole
        model, which is tested at parameters from its prior.
    seed, level
        The level is the chance that a right distribution fails.

    Examples
    --------
    >>> import pymc as pm
    >>> assert_distribution(pm.Gamma.dist(2, 3)).verdict
    'pass'
    """
    __tracebackhide__ = True
    from twinbayes._audit.audit import audit, model_of
    from twinbayes._pymc.conversion import is_model

    model = distribution if is_model(distribution) else model_of(distribution)
    result = audit(model, seed, level=level)
    require(result.verdict == "pass", str(result))
    return result


def assert_fit(
    model: Any, idata: Any, *, seed: int = 0, level: float = LEVEL, **options: Any
) -> Result:
    """Assert that draws are of a model's posterior, by ``tb.check``.

    Parameters
    ----------
    model
        A PyMC or Bambi model, or a case.
    idata
        A DataTree, or ``{name: array[chain, draw, ...]}``.
    seed, level, **options
        As in ``tb.check``. A saved ``reference`` spares the test the making of one.
    """
    __tracebackhide__ = True
    from twinbayes._check.checking import check

    if idata is None:
        raise InputError("idata is None; give the draws to judge.")
    return _passed(check(model, idata=idata, seed=seed, level=level, **options))


def assert_calibrated(
    model: Any, sampler: Any = None, *, seed: int = 0, level: float = LEVEL, **options: Any
) -> "Calibration":
    """Assert that a sampler passes ``tb.calibrate`` on a model. The options are that function's."""
    __tracebackhide__ = True
    from twinbayes._calibrate.simulation_based import calibrate

    result = calibrate(model, sampler, seed=seed, level=level, **options)
    require(result.verdict == "pass", str(result))
    return result


def _passed(result: Result) -> Result:
    __tracebackhide__ = True
    require(result.verdict == "pass", f"{result.verdict}: {result.reason}")
    return result


def require(condition: Any, message: str) -> None:
    """Raise an AssertionError unless the condition holds."""
    __tracebackhide__ = True
    if not condition:  # not an assert statement, which python -O would remove
        raise AssertionError(message)
