"""Draws of a mode that the user's chains visited too seldom, or never.

They come from many short chains of Hamiltonian Monte Carlo (Neal 2011), run side by side, with
Metropolis steps for any discrete coordinates. Their convergence is judged like any other draws'.
"""

import numpy as np

from twinbayes._numerics import lattice
from twinbayes._numerics.ascent import finite
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._numerics.modes import Mode
from twinbayes.values import Array

# These were set by judgement.
_CHAINS, _WARM_UP, _KEPT, _LEAPFROGS = 64, 32, 48, 4
_ACCEPTANCE = 0.8


def evaluations(ranges: lattice.Ranges) -> int:
    """What the draws cost, with one evaluation at each of them."""
    return _CHAINS * (2 + (_WARM_UP + _KEPT) * (_LEAPFROGS + len(ranges)) + _KEPT)


def local_draws(
    function: LogDensityAndGradient, mode: Mode, ranges: lattice.Ranges, rng: np.random.Generator
) -> Array:
    """One draw a row, chain after chain. The mode's ``root`` is the metric."""
    root = mode.root.copy()
    root[list(ranges)] = 0  # the leapfrog steps leave the discrete coordinates alone
    (centre,), _ = lattice.rounded(mode.centre[None], ranges)
    x = mode._replace(centre=centre, root=root).draw(_CHAINS, rng)
    x[finite(function, x)[0] == -np.inf] = centre
    height, slope = finite(function, x)
    size, kept = 0.7 / x.shape[1] ** 0.25, []
    for iteration in range(_WARM_UP + _KEPT):
        step = size * rng.uniform(0.2, 1, (_CHAINS, 1))
        momentum, trial, new_slope = rng.standard_normal(x.shape), x, slope
        energy = (momentum**2).sum(axis=1) / 2 - height
        for _ in range(_LEAPFROGS):
            momentum = momentum + step * (new_slope @ root) / 2
            trial = trial + step * momentum @ root.T
            new_height, new_slope = finite(function, trial)
            momentum = momentum + step * (new_slope @ root) / 2
        rise = (momentum**2).sum(axis=1) / 2 - new_height - energy
        moved = rise < rng.exponential(size=_CHAINS)
        x[moved], height[moved], slope[moved] = trial[moved], new_height[moved], new_slope[moved]
        lattice.metropolis_sweep(function, x, height, slope, ranges, rng)
        if iteration < _WARM_UP:
            size *= np.exp(moved.mean() - _ACCEPTANCE)
        else:
            kept.append(x.copy())
    return np.stack(kept, axis=1).reshape(-1, x.shape[1])
