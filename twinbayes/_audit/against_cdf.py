"""A scalar variable's generator, ``logcdf`` and ``icdf``, each held to its integrated density."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from twinbayes._normalisation.measure import line
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.line import Cumulative, LogDensities
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation
from twinbayes._verdict.scores import DEGREES, aspect, legendre
from twinbayes.values import Array, Point

_BINS = 64
_FAR_TAIL = 1e-4  # a probability; the draws beyond it are counted, as the bins would dilute them


def generator(
    table: Cumulative,
    usable: Array,
    draws: Array,
    log_density: LogDensities,
    level: float,
    rng: np.random.Generator,
) -> Observation:
    """Neyman's smooth test and Pearson's, of the randomised probability integral transform."""
    if (count := _impossible(draws, log_density)[:, usable].sum()) > 0:
        share = count / draws[:, usable].size
        return Observation(
            "generator", "fail", f"has {share:.2g} of its draws where its density is 0"
        )
    columns = np.flatnonzero(usable)
    cdf = np.vstack([np.zeros_like(table.total), table.mass, table.total]) / table.total
    cells = np.stack([np.searchsorted(table.knots[:, j], draws[:, j]) for j in columns], axis=1)
    below, through = cdf[cells, columns], cdf[cells + 1, columns]
    uniform = np.clip(below + (through - below) * rng.random(cells.shape), 0, 1)

    scores = np.stack([legendre(uniform, degree) for degree in DEGREES])
    z = scores.mean(axis=(1, 2)) * np.sqrt(uniform.size)
    counts = np.histogram(uniform, _BINS, (0, 1))[0]
    far = np.sum(np.minimum(uniform, 1 - uniform) < _FAR_TAIL)
    chance = 2 * (_FAR_TAIL + (table.error / table.total)[usable].max())
    tests = {
        f"{aspect(z)[0]} for its density": _most_extreme(z),
        "do not have its density's shape": stats.chisquare(counts).pvalue,
        "are too often far out in its density's tails": stats.binom.sf(
            far - 1, uniform.size, chance
        ),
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
            return Observation("generator", "fail", f"has draws that {complaint} ({p})")
    return Observation("generator", "pass", f"has {uniform.size:,} draws that follow its density")


def _most_extreme(z: Array) -> float:
    return float(2 * np.size(z) * special.ndtr(-np.abs(z).max()))


def _impossible(draws: Array, log_density: LogDensities) -> Array:
    """Draws of density 0, unless they have only overflowed or rounded onto an edge."""
    impossible = np.isneginf(log_density(draws)) & ~(np.abs(draws) > line.LARGEST)
    if impossible.any():
        step = np.maximum(4 * np.spacing(np.abs(draws)), line.SMALLEST)
        inward = np.maximum(log_density(draws - step), log_density(draws + step))
        # A density that is bounded there puts next to no mass within a few digits of the edge.
        impossible &= ~(inward + np.log(step) > np.log(1e-12))
    return impossible


def logcdf(
    variable: Conditional, given: Point, table: Cumulative, usable: Array, discrete: bool
) -> Observation:
    """Compared at the knots that lie among the mass."""
    function = variable.over_rows("logcdf", variable.value, _quietly(pm.logcdf, variable))
    cdf = table.mass / table.total
    tested = usable & (cdf > 1e-9) & (np.vstack([cdf[:1], cdf[:-1]]) < 1 - 1e-9)
    tested &= discrete | ((cdf < 1 - 1e-9) & (np.abs(table.knots) > line.SMALLEST))
    rows = tested.any(axis=1)
    if not rows.any():
        return Observation("logcdf", "untested", "has no mass at which to test its logcdf")
    knots, cdf = table.knots[rows], cdf[rows]
    stated = np.exp(function(given, knots.reshape(-1, *variable.shape))).reshape(knots.shape)
    gap = np.where(tested[rows], np.nan_to_num(np.abs(stated - cdf), nan=1.0), 0)
    worst = np.unravel_index(np.argmax(gap - 2 * table.error / table.total), gap.shape)
    if gap[worst] <= TOLERANCE + 2 * (table.error / table.total)[worst[1]]:
        return Observation("logcdf", "pass")
    detail = (
        f"has a logcdf that gives {stated[worst]:.6g} for the probability up to "
        f"{knots[worst]:.6g}, where its density gives {cdf[worst]:.6g}"
    )
    return Observation("logcdf", "fail", detail)


def icdf(
    variable: Conditional, given: Point, table: Cumulative, usable: Array, discrete: bool
) -> Observation:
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
            return Observation("icdf", "fail", detail)
    return Observation("icdf", "pass")


def _quietly(
    method: Callable[..., pt.TensorVariable], variable: Conditional
) -> Callable[..., pt.TensorVariable]:
    return lambda argument: method(variable.rv, argument, warn_rvs=False)
