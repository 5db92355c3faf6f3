"""Carry scattered points into a density's basins by tempering, with Hamiltonian moves.

The path is base^(1 − β) · density^β, from a wide Student-t base at β = 0 (Neal 2001). While β is
small a point crosses the valleys in which an optimiser would be caught. The points are not
resampled, which would keep only the modes that are ahead early on, so they find modes and do not
weigh them.
"""

import numpy as np

from twinbayes._numerics.ascent import finite
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes.values import Array

_LEAPFROGS = 5
_BASE_DEGREES = 3.0
_LEAST_BETA = 1e-8
_IQR_PER_SD = 1.349  # of a normal distribution


def anneal(
    function: LogDensityAndGradient, starts: Array, steps: int, rng: np.random.Generator
) -> Array:
    """Where the rows of ``starts`` end up, after about ``steps`` evaluations each."""
    centre, width = np.median(starts, axis=0), _spread(starts)

    def gradient_and_energy(x: Array, beta: float) -> tuple[Array, Array]:
        value, slope = finite(function, x)
        t = (x - centre) / width
        base = -(_BASE_DEGREES + 1) / 2 * np.log1p(t**2 / _BASE_DEGREES).sum(axis=1)
        base_slope = -(_BASE_DEGREES + 1) * t / (_BASE_DEGREES + t**2) / width
        return beta * slope + (1 - beta) * base_slope, -beta * value - (1 - beta) * base

    with np.errstate(all="ignore"):
        x, heights = starts.copy(), finite(function, starts)[0]
        # At first the density is to tell the better half of the starts apart by about one nat.
        first = np.clip(1 / (heights.max() - np.median(heights)), _LEAST_BETA, 0.1)
        size = np.full((len(x), 1), 0.3 / x.shape[1] ** 0.25)
        for beta in np.geomspace(np.nan_to_num(first, nan=0.1), 1, steps // (_LEAPFROGS + 1)):
            step = size * _spread(x) * rng.uniform(0.5, 1, size.shape)
            momentum, trial = rng.standard_normal(x.shape), x
            slope, energy = gradient_and_energy(x, beta)
            before = energy + (momentum**2).sum(axis=1) / 2
            for _ in range(_LEAPFROGS):
                momentum = momentum + step * slope / 2
                trial = trial + step * momentum
                slope, energy = gradient_and_energy(trial, beta)
                momentum = momentum + step * slope / 2
            accepted = energy + (momentum**2).sum(axis=1) / 2 - before < rng.exponential(
                size=len(x)
            )
            x[accepted] = trial[accepted]
            size *= np.where(accepted, 1.3, 0.4)[:, None]  # settles near 78% accepted
    return x


def _spread(x: Array) -> Array:
    low, high = np.quantile(x, [0.25, 0.75], axis=0)
    return np.where(high > low, (high - low) / _IQR_PER_SD, 1.0)
