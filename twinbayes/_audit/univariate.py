"""The checks of a variable whose elements are independent scalars, a column each.

Quadrature of the log density gives its integral and its CDF. The generator, ``logcdf`` and ``icdf``
are each held to that CDF, so none is trusted to test another.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._audit import against_cdf, atoms, line
from twinbayes._audit.conditional import Conditional
from twinbayes._audit.findings import TOLERANCE, Finding, raised, with_error
from twinbayes._audit.line import Cumulative, LogDensity
from twinbayes.values import Array, Point

NO_MASS = "has no positive density anywhere"
OUT_OF_REACH = "is too narrow or too wide for double precision"
_SURVIVAL = "has terms like survival functions, which only pm.Censored would make testable"
BARRING = (NO_MASS, _SURVIVAL)  # passes at other values of the parents do not make up for these
_NEARER = 4  # times, that a reading must come to 1 for it to be reported in place of a plainer one
_DRAWS = 2**15  # over all columns; a Gaussian generator 5% too wide then has z near 11
_PILOT_DRAWS = 1024
_QUANTILES = np.r_[0, 0.004, 0.016, np.arange(1, 32) / 32, 0.984, 0.996, 1]
_USEFUL_ERROR = 3e-3  # so that a constant of 0.01 nats stands well clear of it
_LARGEST_COUNT = 1e9
# The supports that a likelihood may leave unstated.
_GUESSED = " over the values from "
_UNSTATED = {"0 up": (0, np.inf), "0 to 1": (0, 1)}
_COUNT_RANGES = _UNSTATED | {"1 up": (1, np.inf)}
_INTERVALS = _UNSTATED | {"−π to π": (-np.pi, np.pi), "0 to 2π": (0, 2 * np.pi)}


class Context(NamedTuple):
    """What is known of the support besides the log density.

    ``data`` are the observed values, if any, and ``limits`` the ends of the transform's range.
    ``survival`` marks the elements whose terms may be survival functions.
    """

    data: Array | None
    limits: Array | None
    generates: bool
    survival: Array


def inspect(
    variable: Conditional, given: Point, context: Context, level: float, rng: np.random.Generator
) -> list[Finding]:
    """Findings at one value of the parents; only an untested density if that is of no use."""
    log_density = partial(variable.log_density, given)

    def draw(count: int) -> Array:
        return variable.draw(given, count, rng).reshape(-1, variable.size).astype(float)

    try:
        pilot = draw(_PILOT_DRAWS) if context.generates else None
    except Exception:  # as at a negative scale
        blind = _measure(variable, given, None, context)[0]
        if not _vanishes(blind, log_density).any():
            raise
        return [Finding("density", "untested", NO_MASS)]
    table, discrete, scope = _measure(variable, given, pilot, context)
    with np.errstate(all="ignore"):
        usable = (table.total > 0) & ~(table.error > _USEFUL_ERROR * table.total)
    usable &= _counts_in_reach(table, pilot) if discrete else _in_reach(table, pilot)
    censored = context.survival & ~(np.abs(table.total - 1) <= TOLERANCE + table.error)
    usable &= ~censored
    found = []
    if not usable.all():
        why = NO_MASS if (_vanishes(table, log_density) & ~usable).any() else OUT_OF_REACH
        why += " in some elements" * bool(usable.any())
        found.append(Finding("density", "untested", _SURVIVAL if censored.any() else why))
    if usable.any():
        found.append(_density(table, usable, discrete, scope))
    usable &= np.isfinite(table.total)
    if not usable.any():
        return found
    table = Cumulative(
        table.knots,
        *(np.where(usable, x, fill) for x, fill in zip(table[1:], (0, 1, 0), strict=True)),
    )
    if context.limits is not None:
        found += _coverage(table, usable, context.limits)
    if context.generates:
        draws = draw(max(_DRAWS // variable.size, 64))
        found.append(against_cdf.generator(table, usable, draws, log_density, level, rng))
    # Whole numbers held as floats may be counts or rounded measurements, whose CDFs differ.
    unsure = pilot is None and not variable.discrete and _whole(context.data)
    for check, test in (("logcdf", against_cdf.logcdf), ("icdf", against_cdf.icdf)):
        try:
            finding = test(variable, given, table, usable, discrete)
            found.append(
                replace(finding, outcome="untested") if unsure and finding.detail else finding
            )
        except Exception as error:
            # PyMC gives a beta-binomial or a hypergeometric a logcdf only if it is a scalar.
            lacks = isinstance(error, NotImplementedError) or "expects a scalar value" in str(error)
            found.append(Finding(check, "none") if lacks else raised(check, error))
    return found


def _measure(
    variable: Conditional, given: Point, pilot: Array | None, context: Context
) -> tuple[Cumulative, bool, str]:
    """The first reading of the log density that integrates to 1, or else one that comes near."""
    log_density = partial(variable.log_density, given)
    seen = pilot if pilot is not None else context.data
    common = np.empty((0, variable.size))
    marks = atoms.landmarks(variable, given)
    if pilot is not None:
        common = atoms.repeated(pilot)
        marks = np.vstack([marks, common])
    knots = [marks] if context.limits is None else [marks, context.limits]
    if pilot is not None:
        knots.append(np.quantile(np.nan_to_num(pilot), _QUANTILES, axis=0, method="nearest"))

    best = None
    for discrete, limits, scope in _readings(variable, seen, pilot, context):
        within = partial(_within, log_density, limits)
        beside = [marks - 1, marks + 1] if discrete else [np.nextafter(marks, -np.inf)]
        ends = [limits, limits - 1, limits + 1] if discrete else [limits]
        table = line.integrate(within, np.vstack([*knots, *beside, *ends]), discrete=discrete)
        if not discrete:
            table = _with_point_masses(table, within, marks, common)
        gap = np.abs(np.log(table.total)) - table.error / table.total
        gap = np.where(table.total == np.inf, np.inf, gap)
        worst = np.nan_to_num(gap[~context.survival], nan=0.0, posinf=np.inf).max(initial=0)
        # A wrong density comes nearer to 1 on some guessed support, so that alone is no reason.
        nearer = best is not None and _NEARER * worst < best[0]
        if (
            best is None
            or worst <= TOLERANCE
            or (nearer and (best[0] == np.inf or _GUESSED not in scope))
        ):
            best = worst, (table, discrete, scope)
        if worst <= TOLERANCE:
            break
    assert best is not None
    return best[1]


def _readings(
    variable: Conditional, seen: Array | None, pilot: Array | None, context: Context
) -> Iterator[tuple[bool, Array, str]]:
    """Whether to sum, between which limits, and words for those.

    A ``logp`` often has no test of its support, which is harmless if a transform or the data keep
    the value inside. And a ``CustomDist`` of counts is often left with a floating-point type.
    """
    whole = _whole(seen)
    kinds = (
        [True] if variable.discrete or (whole and pilot is not None) else [False, True][: 1 + whole]
    )
    if whole and pilot is not None and not variable.discrete:
        kinds.append(False)

    def limits(low: float, high: float) -> Array:
        return np.outer([low, high], np.ones(variable.size))

    for discrete in kinds:
        yield discrete, limits(-np.inf, np.inf), ""
        if context.limits is not None:
            yield discrete, context.limits, " over its transform's range"
        if context.data is not None and seen is not None:
            lowest, highest = (end([end(seen), end(context.data)]) for end in (np.min, np.max))
            for words, (low, high) in (_COUNT_RANGES if discrete else _INTERVALS).items():
                if low <= lowest and highest <= high:
                    yield discrete, limits(low, high), _GUESSED + words


def _vanishes(table: Cumulative, log_density: LogDensity) -> Array:
    return (table.total == 0) & np.isneginf(log_density(table.knots)).all(axis=0)


def _whole(values: Array | None) -> bool:
    return values is not None and bool(np.all((values % 1 == 0) & (np.abs(values) < 2**48)))


def _within(log_density: LogDensity, limits: Array, x: Array) -> Array:
    return np.where((x >= limits[0]) & (x <= limits[1]), log_density(np.clip(x, *limits)), -np.inf)


def _with_point_masses(
    table: Cumulative, log_density: LogDensity, marks: Array, common: Array
) -> Cumulative:
    """A doubtful mass counts if the draws repeat it, or if it is just what the integral lacks."""
    places, sure, doubtful = atoms.point_masses(log_density, marks)
    lacking = 1 - table.total - sure.sum(axis=0)
    completes = np.abs(doubtful - lacking) < 1e-6 * doubtful + table.error
    completes &= np.cumsum(completes & (doubtful > 0), axis=0) == 1
    repeats = (places[:, None] == common).any(axis=1)
    return table.with_atoms(places, sure + doubtful * (repeats | completes))


def _counts_in_reach(table: Cumulative, pilot: Array | None) -> Array:
    """False where counts are so large that their log factorials cancel to noise."""
    if pilot is not None:
        return np.quantile(np.abs(pilot), 0.99, axis=0) < _LARGEST_COUNT
    near = np.where(np.abs(table.knots) < _LARGEST_COUNT, table.mass, np.nan)
    return np.nanmax(near, axis=0) - np.nanmin(near, axis=0) > np.minimum(table.total, 1) / 2


def _in_reach(table: Cumulative, pilot: Array | None) -> Array | bool:
    """False where draws lie beyond the quadrature's range and its power tails do not cover them."""
    if pilot is None:
        return True
    size = np.abs(pilot)
    outside = ((size > line.LARGEST) | ((size < line.SMALLEST) & (size > 0))).mean(axis=0)
    return (outside == 0) | (np.abs(table.total - 1) <= TOLERANCE + table.error)


def _density(table: Cumulative, usable: Array, discrete: bool, scope: str) -> Finding:
    excess = np.abs(table.total - 1) - np.nan_to_num(table.error)
    worst = np.argmax(np.where(usable, excess, -np.inf))
    total, error = float(table.total[worst]), float(table.error[worst])
    detail = f"{'sums' if discrete else 'integrates'} to {with_error(total, error)}{scope}"
    return Finding("density", "fail" if excess[worst] > TOLERANCE else "pass", detail, total, error)


def _coverage(table: Cumulative, usable: Array, limits: Array) -> list[Finding]:
    """The mass outside the transform's range, which a sampler never reaches."""
    low = np.where(table.knots <= limits[0], table.mass, 0).max(axis=0)
    high = np.where(table.knots >= limits[1], table.mass, table.total).min(axis=0)
    bounded = np.abs(limits) > line.SMALLEST  # the cell around 0 holds mass of both signs
    low = np.where(bounded[0], low, np.where(table.knots < 0, table.mass, 0).max(axis=0))
    lost = np.where(usable, 1 - (high - low + table.error) / table.total, 0).max()
    detail = f"has {lost:.3g} of its mass outside its transform's range"
    return [Finding("transform", "fail", detail)] if lost > TOLERANCE else []
