"""Move weighted points to a nearby density by an affine map, and weigh them there.

Any invertible map leaves the ratio of the integrals unbiased, as in moment matching (Paananen and
others 2021). This one matches gradients, which still point the way when no weight is of any use.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from twinbayes._pymc import Density
from twinbayes.values import Array

MOST_MOVED = 64  # coordinates; in more, two densities seldom differ by an affine map alone
_STEPS = 4
_SHORT, _LONGEST = 0.5, 8.0  # sds in one step; the error after a step is about its square


class Move(NamedTuple):
    """x goes to ``shift + x @ matrix``."""

    shift: Array
    matrix: Array

    def __call__(self, points: Array) -> Array:
        return self.shift + points @ self.matrix

    def back(self, points: Array) -> Array:
        return linalg.solve(self.matrix.T, (points - self.shift).T, check_finite=False).T

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1])


def move_between(old: Density, new: Density, draws: Array) -> Move | None:
    """The map after which ``draws`` of the old density have the same gradients under the new one.

    Both are regressed on the whitened draws, which gives a curvature and a mean. For two normal
    densities one step is exact. None if they are too far from that.
    """
    centre = draws.mean(axis=0)
    white, root = np.linalg.qr((draws - centre) / np.sqrt(len(draws)))

    def fitted(density: Density, move: Move) -> tuple[Array, Array]:
        gradients = density.log_density_and_gradient(move(draws))[1] @ (root @ move.matrix).T
        slopes = white.T @ gradients / np.sqrt(len(draws))
        return gradients.mean(axis=0), linalg.cholesky(-(slopes + slopes.T) / 2, lower=True)

    move = Move(np.zeros(len(centre)), np.eye(len(centre)))
    try:
        wanted_mean, wanted = fitted(old, move)
        for _ in range(_STEPS):
            mean, found = fitted(new, move)
            stretch = wanted @ linalg.inv(found)
            step = linalg.cho_solve((found, True), mean - linalg.solve(stretch, wanted_mean))
            step /= max(linalg.norm(step) / _LONGEST, 1)
            matrix = linalg.solve(root, stretch @ root) @ move.matrix
            move = Move(move(centre) + step @ root @ move.matrix - centre @ matrix, matrix)
            if linalg.norm(step) < _SHORT:
                break
    except (ValueError, linalg.LinAlgError):  # a gradient is not finite, or the fit is not concave
        return None
    return move
