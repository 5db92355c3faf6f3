"""Places where a changed prior may have put mass that no weighted point lands on.

Even weights do not show that nothing was missed. A very narrow prior with heavy tails makes a spike
at its centre, and a prior in conflict with the data can make a second mode anywhere.
"""

import numpy as np

from twinbayes.density import Density
from twinbayes.density.prior_draws import starting_points
from twinbayes.numerics import modes
from twinbayes.references.integrand import Integrand
from twinbayes.values import Array

# These were chosen by judgement, not tuned.
_DRAWS = 4
_MOST_COORDINATES = 64
_STARTS, _STEPS = 32, 100
_NEGLIGIBLE, _NEGLIGIBLE_A_DIMENSION = 20.0, 2.0  # nats; a wide mode has its mass at a low height


def toward_the_prior(density: Density, rows: Array, rng: np.random.Generator) -> Array:
    """Some of the ``rows``, with a coordinate, a variable or all of them at the prior's centre."""
    positions = np.arange(density.size)
    single = rng.permutation(positions)[:_MOST_COORDINATES, None] == positions
    whole = [np.isin(positions, positions[slot.slice]) for slot in density.slots]
    moved = np.vstack([single, *whole, positions >= 0])[:, None]
    some = rows[rng.integers(len(rows), size=_DRAWS)] if len(rows) else rows
    return np.where(moved, density.initial_point(jitter=0), some).reshape(-1, density.size)


def summits(integrand: Integrand, rng: np.random.Generator) -> Array:
    """The flat points at which climbs from the prior end."""
    starts = integrand.points(starting_points(integrand.density, _STARTS, rng), rng)
    return integrand.rows(modes.search(integrand, starts, rng, _STEPS)[0])


def matter(heights: Array, bulk: Array, size: int) -> Array:
    """Which log densities are near enough to those of the posterior's ``bulk`` to hold any mass."""
    depth = _NEGLIGIBLE + _NEGLIGIBLE_A_DIMENSION * size
    return (heights > np.median(bulk) - depth) & (heights < np.inf)
