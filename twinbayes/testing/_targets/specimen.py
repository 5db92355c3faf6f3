"""One target of the zoo, and the quadrature that finds the true answers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import logsumexp, softmax

from twinbayes import sampling
from twinbayes.values import Array, Point

type Generate = Callable[[int, np.random.Generator], Point]
"""That many independent posterior draws, by a route that does not use the PyMC model."""


class Specimen(NamedTuple):
    """``target_accept`` is what NUTS needs on it; ``truth_se`` is the true value's own error."""

    model: pm.Model
    log_evidence: float
    truth_se: float = 0.0
    gaussian: bool = False
    target_accept: float = 0.9
    generate: Generate | None = None

    def sample(self, seed: int) -> xr.DataTree:
        """4 × 1,000 draws: by NUTS, or by Gibbs sampling if some variables are discrete."""
        if self.model.discrete_value_vars:
            return sampling.gibbs(self.model, seed=seed)
        return sampling.nutpie(self.model, seed=seed, target_accept=self.target_accept)


def log_integral(log_f: Callable[..., Array], *axes: tuple[float, float, int]) -> float:
    """log ∫ exp(log_f) by the trapezoid rule over a (start, stop, points) for each argument.

    The rule converges geometrically on a smooth function that has died away at the ends.
    """
    grids = np.meshgrid(*(np.linspace(*axis) for axis in axes), indexing="ij", sparse=True)
    cell = np.prod([(stop - start) / (points - 1) for start, stop, points in axes])
    return float(logsumexp(log_f(*grids)) + np.log(cell))


def grid_draws(
    log_f: Callable[..., Array],
    size: int,
    rng: np.random.Generator,
    *axes: tuple[float, float, int],
) -> list[Array]:
    """Draws of each argument with density ∝ exp(log_f), taken as constant in each cell of a grid.

    The grid is twice as fine as ``axes``. A cell of width h adds h²/12 to a variance.
    """
    ticks = [np.linspace(start, stop, 2 * points - 1) for start, stop, points in axes]
    masses = softmax(log_f(*np.meshgrid(*ticks, indexing="ij", sparse=True)))
    cells = np.unravel_index(rng.choice(masses.size, size, p=masses.ravel()), masses.shape)
    return [
        tick[cell] + (tick[1] - tick[0]) * rng.uniform(-0.5, 0.5, size)
        for tick, cell in zip(ticks, cells, strict=True)
    ]
