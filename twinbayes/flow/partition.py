"""Smooth shares, one for each mode, that sum to 1 at every point.

The density times one mode's share is a density with that mode alone, and these pieces' integrals
add up to the whole, whatever the shares. So each mode is weighed by itself, and it does not matter
how often the chains visited it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from twinbayes._numerics.lattice import Ranges, laplace
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._numerics.modes import Mode
from twinbayes.flow.fit import root_covariance
from twinbayes.flow.proposal import log_normal
from twinbayes.flow.target import Points
from twinbayes.values import Array

# These were set by judgement.
_DEGREES = 8.0  # of the Student-t that stands for a mode
_SHARPNESS = 2.0  # its power: above 1, so that no mode's tail takes a part of another's core
_CORE = 0.9  # the share of a group's draws that its shape is fitted to
_DRAWS_A_DIMENSION = 8


class Partition:
    """A mode's share is its responsibility in a mixture of Student-t densities, sharpened."""

    def __init__(self, modes: Sequence[Mode]) -> None:
        self._centres = np.array([mode.centre for mode in modes])[:, None]
        self._whiteners = np.linalg.inv([mode.root for mode in modes])
        log_masses = np.array([mode.log_mass for mode in modes])
        self._log_heights = (log_masses + np.linalg.slogdet(self._whiteners).logabsdet)[:, None]

    def log_shares(self, rows: Array) -> tuple[Array, Array]:
        """As (mode, point), with the gradients of the unnormalised ones as (mode, point, size)."""
        z = (rows - self._centres) @ self._whiteners.mT
        spread, power = _DEGREES + (z**2).sum(axis=2), _DEGREES + rows.shape[1]
        scores = _SHARPNESS * (self._log_heights - power / 2 * np.log(spread))
        slopes = (z * (-_SHARPNESS * power / spread)[..., None]) @ self._whiteners
        return log_softmax(scores, axis=0), slopes

    def times_share(
        self, mode: int, rows: Array, values: Array, gradients: Array
    ) -> tuple[Array, Array]:
        """From the whole log density and its gradient at ``rows`` to those of one piece."""
        log_shares, slopes = self.log_shares(rows)
        mean_slope = np.einsum("kn,knd->nd", np.exp(log_shares), slopes)
        # Where a point has overflowed, the share is left as it would be for a lone mode.
        return values + np.nan_to_num(log_shares[mode]), gradients + slopes[mode] - mean_slope

    def piece(self, function: LogDensityAndGradient, mode: int) -> LogDensityAndGradient:
        return lambda rows: self.times_share(mode, rows, *function(rows))

    def assign(self, rows: Array, rng: np.random.Generator) -> Array:
        """A mode for each point, by its shares: draws of the whole become draws of the pieces."""
        log_shares, _ = self.log_shares(rows)
        return (log_shares + rng.gumbel(size=log_shares.shape)).argmax(axis=0)


def outline(function: LogDensityAndGradient, draws: Points, ranges: Ranges) -> Mode:
    """The normal that stands for a group of draws: Laplace's, if they are too few to fit one."""
    size, n = draws.x.shape
    if n < _DRAWS_A_DIMENSION * size:
        return laplace(function, draws.x[:, draws.log_density.argmax()], ranges)
    x, _, log_density, _ = draws.take(np.argsort(-draws.log_density)[: int(_CORE * n)])
    centre, root = x.mean(axis=1), root_covariance(x)
    log_fit = log_normal(np.linalg.solve(root, x - centre[:, None]))
    log_mass = np.median(log_density - log_fit) + np.linalg.slogdet(root).logabsdet
    return Mode(centre, root, float(log_mass))
