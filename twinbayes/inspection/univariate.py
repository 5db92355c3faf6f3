"""The checks of a variable whose elements are independent scalars, a column each.

Quadrature of the log density gives its integral and its CDF. The generator, ``logcdf`` and ``icdf``
are each held to that CDF, so none is trusted to test another.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from twinbayes.inspection import atoms, line
from twinbayes.inspection.conditional import Conditional
from twinbayes.inspection.findings import TOLERANCE, Finding, raised, with_error
from twinbayes.inspection.line import Cumulative, LogDensity
from twinbayes.values import Array, Point
from twinbayes.verdict.scores import legendre

NO_MASS = "has no positive density anywhere"
_DRAWS = 2**15  # over all columns; a Gaussian generator 5% too wide then has z near 11
_PILOT_DRAWS = 1024
_QUANTILES = np.r_[0, 0.004, 0.016, np.arange(1, 32) / 32, 0.984, 0.996, 1]
_USEFUL_ERROR = 3e-3  # so that a constant of 0.01 nats stands well clear of it
_LARGEST_COUNT = 1e9
_BINS = 64
_ASPECTS = (  # what a negative and a positive score of each degree say of the draws
    ("lie too low", "lie too high"),
    ("are too narrow", "are too wide"),
    ("have the wrong skew",) * 2,
    ("have the wrong tails",) * 2,
)


class Context(NamedTuple):
    """What is known of the support besides the log density.

    ``data`` are the observed values, if any, and ``limits`` the ends of the transform's range.
    """

    data: Array | None
    limits: Array | None
    generates: bool


def inspect(
    variable: Conditional, given: Point, context: Context, level: float, rng: np.random.Generator
) -> list[Finding]:
    """Findings at one value of the parents; only an untested density if that is of no use."""
    log_density = partial(variable.log_density, given)

    def draw(count: int) -> Array:
        return variable.draw(given, count, rng).reshape(-1, variable.size).astype(float)

    pilot = draw(_PILOT_DRAWS) if context.generates else None
    table, discrete, scope = _measure(variable, given, pilot, context)
    with np.errstate(all="ignore"):
        usable = (table.total > 0) & ~(table.error > _USEFUL_ERROR * table.total)
    usable &= _counts_in_reach(table, pilot) if discrete else _in_reach(table, pilot)
    if not usable.any():
        vanishes = not table.total.any() and np.isneginf(log_density(table.knots)).all()
        why = NO_MASS if vanishes else "is too narrow or too wide for double precision"
        return [Finding("density", "untested", why)]

    found = [_density(table, usable, discrete, scope)]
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
        found.append(_generator(table, usable, draws, log_density, level, rng))
    for check, test in (("logcdf", _logcdf), ("icdf", _icdf)):
        try:
            found.append(test(variable, given, table, usable, discrete))
        except NotImplementedError:
            found.append(Finding(check, "none"))
        except Exception as error:
            found.append(raised(check, error))
    return found


def _measure(
    variable: Conditional, given: Point, pilot: Array | None, context: Context
) -> tuple[Cumulative, bool, str]:
    """The first reading of the log density that integrates to 1, or else the one nearest to it."""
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

    readings = []
    for discrete, limits, scope, doubt in _readings(variable, seen, pilot, context):
        within = partial(_within, log_density, limits)
        beside = [marks - 1, marks + 1] if discrete else [np.nextafter(marks, -np.inf)]
        ends = [limits, limits - 1, limits + 1] if discrete else [limits]
        table = line.integrate(within, np.vstack([*knots, *beside, *ends]), discrete=discrete)
        if not discrete:
            table = _with_point_masses(table, within, marks, common)
        table = table._replace(error=table.error + doubt)
        gap = np.abs(np.log(table.total)) - table.error / table.total
        readings.append(
            (np.nan_to_num(gap, nan=0.0, posinf=np.inf).max(), (table, discrete, scope))
        )
        if readings[-1][0] <= TOLERANCE:
            break
    return min(readings, key=lambda reading: reading[0])[1]


def _readings(
    variable: Conditional, seen: Array | None, pilot: Array | None, context: Context
) -> Iterator[tuple[bool, Array, str, float]]:
    """Whether to sum, between which limits, words for those, and the mass that they may omit.

    A ``logp`` often has no test of its support, which is harmless if a transform or the data keep
    the value inside. And a ``CustomDist`` of counts is often left with a floating-point type.
    """
    whole = seen is not None and bool(np.all((seen % 1 == 0) & (np.abs(seen) < 2**48)))
    kinds = (
        [True] if variable.discrete or (whole and pilot is not None) else [False, True][: 1 + whole]
    )
    if whole and pilot is not None and not variable.discrete:
        kinds.append(False)

    def limits(low: float, high: float) -> Array:
        return np.outer([low, high], np.ones(variable.size))

    for discrete in kinds:
        yield discrete, limits(-np.inf, np.inf), "", 0.0
        if context.limits is not None:
            yield discrete, context.limits, " over its transform's range", 0.0
        if context.data is not None and seen is not None and seen.min() >= 0:
            yield discrete, limits(0, np.inf), " over the values from 0 up", 0.0
            if seen.max() <= 1:
                yield discrete, limits(0, 1), " over the values from 0 to 1", 0.0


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


def _generator(
    table: Cumulative,
    usable: Array,
    draws: Array,
    log_density: LogDensity,
    level: float,
    rng: np.random.Generator,
) -> Finding:
    """Neyman's smooth test and Pearson's, of the randomised probability integral transform."""
    if (count := _impossible(draws, log_density)[:, usable].sum()) > 0:
        share = count / draws[:, usable].size
        return Finding("generator", "fail", f"has {share:.2g} of its draws where its density is 0")
    columns = np.flatnonzero(usable)
    cdf = np.vstack([np.zeros_like(table.total), table.mass, table.total]) / table.total
    cells = np.stack([np.searchsorted(table.knots[:, j], draws[:, j]) for j in columns], axis=1)
    below, through = cdf[cells, columns], cdf[cells + 1, columns]
    uniform = np.clip(below + (through - below) * rng.random(cells.shape), 0, 1)

    scores = np.stack([legendre(uniform, degree) for degree in range(1, len(_ASPECTS) + 1)])
    z = scores.mean(axis=(1, 2)) * np.sqrt(uniform.size)
    degree = int(np.argmax(np.abs(z) >= np.abs(z).max() / 2))  # the lowest that is off says most
    counts = np.histogram(uniform, _BINS, (0, 1))[0]
    tests = {
        f"{_ASPECTS[degree][int(z[degree] > 0)]} for its density": _most_extreme(z),
        "do not have its density's shape": stats.chisquare(counts).pvalue,
    }
    if len(columns) > 1:
        each = scores[:2].mean(axis=1) * np.sqrt(len(uniform))
        products = scores[0, :, 1:] * scores[0, :, :-1]
        tests["do not follow its density in some elements"] = _most_extreme(each)
        tests["are correlated between elements that its density keeps independent"] = _most_extreme(
            products.mean() * np.sqrt(products.size)
        )
    for complaint, p_value in tests.items():
        if p_value * len(tests) < level:
            p = f"p = {p_value:.0e}" if p_value > 1e-99 else "p < 1e-99"
            return Finding("generator", "fail", f"has draws that {complaint} ({p})")
    return Finding("generator", "pass", f"has {uniform.size:,} draws that follow its density")


def _most_extreme(z: Array) -> float:
    return float(2 * np.size(z) * special.ndtr(-np.abs(z).max()))


def _impossible(draws: Array, log_density: LogDensity) -> Array:
    """Draws of density 0, unless they have only overflowed or rounded onto an edge."""
    impossible = np.isneginf(log_density(draws)) & ~(np.abs(draws) > line.LARGEST)
    if impossible.any():
        step = np.maximum(4 * np.spacing(np.abs(draws)), line.SMALLEST)
        inward = np.maximum(log_density(draws - step), log_density(draws + step))
        # A density that is bounded there puts next to no mass within a few digits of the edge.
        impossible &= ~(inward + np.log(step) > np.log(1e-12))
    return impossible


def _logcdf(
    variable: Conditional, given: Point, table: Cumulative, usable: Array, discrete: bool
) -> Finding:
    function = variable.over_rows("logcdf", variable.value, _quietly(pm.logcdf, variable))
    cdf = table.mass / table.total
    tested = usable & (cdf > 1e-9) & (np.vstack([cdf[:1], cdf[:-1]]) < 1 - 1e-9)
    tested &= discrete | ((cdf < 1 - 1e-9) & (np.abs(table.knots) > line.SMALLEST))
    rows = tested.any(axis=1)
    if not rows.any():
        return Finding("logcdf", "untested", "has no mass at which to test its logcdf")
    knots, cdf = table.knots[rows], cdf[rows]
    stated = np.exp(function(given, knots.reshape(-1, *variable.shape))).reshape(knots.shape)
    gap = np.where(tested[rows], np.nan_to_num(np.abs(stated - cdf), nan=1.0), 0)
    worst = np.unravel_index(np.argmax(gap - 2 * table.error / table.total), gap.shape)
    if gap[worst] <= TOLERANCE + 2 * (table.error / table.total)[worst[1]]:
        return Finding("logcdf", "pass")
    detail = (
        f"has a logcdf that gives {stated[worst]:.6g} for the probability up to "
        f"{knots[worst]:.6g}, where its density gives {cdf[worst]:.6g}"
    )
    return Finding("logcdf", "fail", detail)


def _icdf(
    variable: Conditional, given: Point, table: Cumulative, usable: Array, discrete: bool
) -> Finding:
    """Just below a knot's probability the quantile is at most the knot; just above, it is more."""
    argument = pt.tensor(shape=variable.shape, dtype="float64")
    function = variable.over_rows("icdf", argument, _quietly(pm.icdf, variable))
    slack = TOLERANCE + 2 * table.error / table.total
    for side in (-1, 1):
        levels = table.mass / table.total + side * slack
        tested = usable & (levels > 0) & (levels < 1)
        rows = tested.any(axis=1)
        levels, knots = np.where(tested, levels, 0.5)[rows], table.knots[rows]
        stated = function(given, levels.reshape(-1, *variable.shape)).reshape(levels.shape)
        margin = -0.5 * side if discrete else 8 * np.spacing(np.abs(knots))
        wrong = tested[rows] & ~(side * (stated - knots) + margin >= 0)
        if wrong.any():
            at = np.unravel_index(np.argmax(wrong * (1 - np.abs(levels - 0.5))), wrong.shape)
            detail = (
                f"has an icdf that gives {stated[at]:.6g} for probability {levels[at]:.4g}, where "
                f"its density gives {'more than' if side > 0 else 'at most'} {knots[at]:.6g}"
            )
            return Finding("icdf", "fail", detail)
    return Finding("icdf", "pass")


def _quietly(
    method: Callable[..., pt.TensorVariable], variable: Conditional
) -> Callable[..., pt.TensorVariable]:
    return lambda argument: method(variable.rv, argument, warn_rvs=False)
