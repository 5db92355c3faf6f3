"""Places where a changed prior may have put mass that no weighted point lands on.

Even weights do not show that nothing was missed. A very narrow prior with heavy tails makes a spike
at its centre. A very wide one gives mass to a low plateau of the likelihood. And a prior in
conflict with the data can make a second mode anywhere.
"""

from collections.abc import Sequence

import numpy as np

from twinbayes._numerics import modes
from twinbayes._numerics.log_density import LogDensity
from twinbayes._pymc import Density
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._reference.integrand import Integrand
from twinbayes.values import Array

# These were chosen by judgement, not tuned.
LOG_NOTABLE_WEIGHT = np.log(30)  # a place weighted that far above the usual gets too few points
NOTABLE_MASS = 1e-3
_DRAWS = 4
_MOST_COORDINATES = 64
_STARTS, _STEPS = 32, 100
_NEGLIGIBLE, _NEGLIGIBLE_A_DIMENSION = 20.0, 2.0  # nats; a wide mode has its mass at a low height
_LEAPS, _ORIGINS = 128, 16


def toward_the_prior(density: Density, rows: Array, rng: np.random.Generator) -> Array:
    """Some of the ``rows``, with a coordinate, a variable or all of them at the prior's centre."""
    some = rows[rng.integers(len(rows), size=_DRAWS)] if len(rows) else rows
    moved = subsets(density, rng)[:, None]
    return np.where(moved, density.initial_point(jitter=0), some).reshape(-1, density.size)


def subsets(density: Density, rng: np.random.Generator) -> Array:
    """Masks, one a row: of single coordinates, of each variable, and of everything."""
    positions = np.arange(density.size)
    single = rng.permutation(positions)[:_MOST_COORDINATES, None] == positions
    whole = [np.isin(positions, positions[slot.slice]) for slot in density.slots]
    return np.vstack([single, *whole, positions >= 0])


def starts(density: Density, rng: np.random.Generator) -> Array:
    """Flat points drawn from the prior, or scattered about its centre."""
    return starting_points(density, _STARTS, rng)


def summits(integrand: Integrand, rows: Array, rng: np.random.Generator) -> Array:
    """The flat points at which climbs from these end."""
    return integrand.rows(modes.search(integrand, integrand.points(rows, rng), rng, _STEPS)[0])


def matter(heights: Array, bulk: Array, size: int) -> Array:
    """Which log densities are near enough to those of the posterior's ``bulk`` to hold any mass."""
    depth = _NEGLIGIBLE + _NEGLIGIBLE_A_DIMENSION * size
    return (heights > np.median(bulk) - depth) & (heights < np.inf)


def far_mass(
    log_density: LogDensity,
    log_weight: LogDensity,
    groups: Sequence[Array],
    targets: Array,
    masks: Array,
    least_mass: float,
    rng: np.random.Generator,
) -> Array:
    """Points that stand for over ``least_mass`` and have a notable weight, with no mode needed.

    Draws from the ``groups``, one for each mode, leap to ``targets`` in the coordinates of one of
    the ``masks``. Where a leap of k posterior sds ends at r times the density, the region around
    its end is taken to hold k · r times the mode's mass.
    """
    masks = np.unique(masks[masks.any(axis=1)], axis=0)
    if not (len(targets) and len(masks)):
        return groups[0][:0]
    origins = np.vstack([x[rng.integers(len(x), size=_ORIGINS)] for x in groups])
    spreads = np.repeat([_spread(x) for x in groups], _ORIGINS, 0)
    heights, weights = log_density(origins), log_weight(origins)
    masses = np.nanmedian((heights + np.log(spreads).sum(axis=1)).reshape(-1, _ORIGINS), axis=1)

    k = rng.integers(len(origins), size=_LEAPS)
    moved, ends = (rng.permutation(x)[np.arange(_LEAPS) % len(x)] for x in (masks, targets))
    leaps = np.where(moved, rng.permutation(ends), origins[k])
    volumes = np.log(np.maximum(np.abs(leaps - origins[k]) / spreads[k], 1)).sum(axis=1)
    log_mass = (masses - masses.max())[k // _ORIGINS] + log_density(leaps) - heights[k] + volumes
    heavy = (log_mass > np.log(least_mass)) & (log_mass < np.inf)
    if not heavy.any():
        return leaps[:0]
    usual = np.fmax(weights[k[heavy]], np.nanmedian(weights))
    return leaps[heavy][~(log_weight(leaps[heavy]) < usual + LOG_NOTABLE_WEIGHT)]


def _spread(rows: Array) -> Array:
    """Each coordinate's sd by its 68% interval, which a heavy tail does not inflate; or else 1."""
    low, high = np.quantile(rows, [0.16, 0.84], axis=0)
    return np.where(high > low, (high - low) / 2, 1.0)
