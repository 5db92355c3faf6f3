"""The steps of a mode search, and of a sampler, for a density with some discrete coordinates.

A discrete value k is taken to fill k ± ½, so that straight paths and normal outlines make sense
in all the coordinates. With no ``Ranges`` each function here is that of ``modes``.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp

from twinbayes._numerics import ascent, modes
from twinbayes._numerics.ascent import finite
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._numerics.modes import Mode
from twinbayes.values import Array

type Ranges = Mapping[int, tuple[int, int]]
"""The lowest and highest value of each discrete coordinate, by position."""

# These two were set by judgement.
ROUNDS = 4  # of a sweep over the discrete coordinates and an ascent in the others
_MOST_TRIED = 16  # values of one coordinate; in a wider range, jumps of 1, 2, 4, … are tried
_CELL_SD = 12**-0.5


def stepped(function: LogDensityAndGradient, ranges: Ranges) -> LogDensityAndGradient:
    """The function at the nearest whole numbers, with no density beyond the ranges."""

    def at_nearest(points: Array) -> tuple[Array, Array]:
        rows, inside = rounded(points, ranges)
        values, gradients = function(rows)
        return np.where(inside, values, -np.inf), gradients

    return at_nearest if ranges else function


def rounded(points: Array, ranges: Ranges) -> tuple[Array, Array | bool]:
    """With whole numbers that are safe to index by, and whether they were within the ranges."""
    if not ranges:
        return points, True
    discrete, rows = list(ranges), points.copy()
    states = np.rint(points[:, discrete])
    rows[:, discrete] = np.clip(np.nan_to_num(states), *np.transpose([*ranges.values()]))
    return rows, np.all(rows[:, discrete] == states, axis=1)


def scattered(rows: Array, ranges: Ranges, rng: np.random.Generator) -> Array:
    """Each discrete value moved to a random place in its cell."""
    points = rows.copy()
    points[:, list(ranges)] += rng.uniform(-0.5, 0.5, (len(rows), len(ranges)))
    return points


def sweep_cost(ranges: Ranges) -> int:
    """The evaluations that it takes to try each coordinate's values at one point."""
    return sum(len(_tried(np.zeros(1), *limits)) for limits in ranges.values())


def search(
    function: LogDensityAndGradient,
    starts: Array,
    ranges: Ranges,
    rng: np.random.Generator,
    steps: int,
) -> Array:
    """The summit that each start reaches. One costs ``ROUNDS`` sweeps and 1.5 · ``steps``."""
    if not ranges:
        return modes.search(function, starts, rng, steps)[0]
    summits, heights = climb(function, rounded(starts, ranges)[0], ranges, steps)
    return summits[heights > -np.inf]


def climb(
    function: LogDensityAndGradient, starts: Array, ranges: Ranges, steps: int
) -> tuple[Array, Array]:
    """Gradient ascent, in turn with iterated conditional modes (Besag 1986).

    The discrete coordinates go first, so that in a mixture this is k-means.
    """
    if not ranges:
        return ascent.climb(function, starts, steps)
    rows, heights = starts.copy(), np.full(len(starts), -np.inf)
    for _ in range(ROUNDS if len(rows) else 0):
        for position, limits in ranges.items():
            tried, heights = _along(function, rows, position, limits)
            best = tried[heights.argmax(axis=0), np.arange(len(rows))]
            rows[:, position] = np.where(heights.max(axis=0) > -np.inf, best, rows[:, position])
        rows, heights = ascent.climb(function, rows, steps // ROUNDS)
    return rows, heights


def laplace(function: LogDensityAndGradient, summit: Array, ranges: Ranges) -> Mode:
    """Laplace's normal at the summit's states. The mass counts those as independent given it."""
    if not ranges:
        return modes.laplace(function, summit)
    centre = rounded(summit[None], ranges)[0][0]
    free = np.setdiff1d(np.arange(centre.size), list(ranges))
    root = _CELL_SD * np.eye(centre.size)

    def given_states(x: Array) -> tuple[Array, Array]:
        rows = np.tile(centre, (len(x), 1))
        rows[:, free] = x
        values, gradients = function(rows)
        return values, gradients[:, free]

    log_mass = None
    if free.size:
        centre[free], root[np.ix_(free, free)], log_mass = modes.laplace(given_states, centre[free])
    (height,), _ = finite(function, centre[None])
    sums = [logsumexp(_along(function, centre[None], *item)[1]) for item in ranges.items()]
    entropy = np.sum(np.subtract(sums, height)) if height > -np.inf else 0.0
    return Mode(centre, root, float((height if log_mass is None else log_mass) + entropy))


def metropolis_sweep(
    function: LogDensityAndGradient,
    rows: Array,
    heights: Array,
    slopes: Array,
    ranges: Ranges,
    rng: np.random.Generator,
) -> None:
    """Update each discrete coordinate in place. A jump's length is log-uniform, and wraps round."""
    for position, (low, high) in ranges.items():
        count, trial = high - low + 1, rows.copy()
        jumps = rng.choice([-1, 1], len(rows)) * np.floor(count ** rng.random(len(rows)))
        # Without a chance of staying, a fair coin would alternate for ever.
        jumps *= rng.random(len(rows)) < 0.75
        trial[:, position] = low + (rows[:, position] - low + jumps) % count
        new_heights, new_slopes = finite(function, trial)
        moved = heights - new_heights < rng.exponential(size=len(rows))
        for old, new in ((rows, trial), (heights, new_heights), (slopes, new_slopes)):
            old[moved] = new[moved]


def _along(
    function: LogDensityAndGradient, rows: Array, position: int, limits: tuple[int, int]
) -> tuple[Array, Array]:
    """Values of one coordinate, and the log density with each, as (value, point)."""
    tried = _tried(rows[:, position], *limits)
    trials = np.tile(rows, (len(tried), 1))
    trials[:, position] = tried.ravel()
    return tried, finite(function, trials)[0].reshape(tried.shape)


def _tried(values: Array, low: int, high: int) -> Array:
    if high - low < _MOST_TRIED:
        return np.repeat(np.arange(low, high + 1.0)[:, None], len(values), axis=1)
    jumps = 2.0 ** np.arange(int(high - low).bit_length())
    return values + np.r_[0, jumps, -jumps][:, None]
