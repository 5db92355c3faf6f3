"""The search for a density's modes: from many starts, both directly and after tempering.

A mode with a small basin of attraction can be missed, as by any search. Starts drawn from the
prior make that least likely.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from twinbayes._numerics.ascent import climb, finite
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._numerics.tempering import anneal
from twinbayes.values import Array

_PATH = np.linspace(0, 1, 17)[1:-1, None]  # where to look for a valley between two points
_VALLEY = 0.5  # nats; a shallower dip does not part two modes
_LOG_NEGLIGIBLE = np.log(1e-12)
# No data give a log density this high, but a formula can that has overflowed on its way.
_HIGHEST = 1e10
_MOST_STEPS_WIDE = 1e10  # a smaller curvature than this implies is lost in a difference's rounding
_WIDEST_POWER = 64  # widths are sought between 2⁻⁶⁴ and 2⁶⁴


class Mode(NamedTuple):
    """The Laplace approximation at a mode: ``centre + root @ z`` for a standard normal z."""

    centre: Array
    root: Array
    log_mass: float

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """One point a row."""
        return self.centre + rng.standard_normal((size, self.centre.size)) @ self.root.T


def find(
    function: LogDensityAndGradient, starts: Array, rng: np.random.Generator, most: int = 64
) -> list[Mode]:
    """The modes that hold any mass, the heaviest first, from the ``most`` highest summits."""
    summits, heights = search(function, starts, rng)
    rough = [laplace(function, x) for x in distinct(function, summits, heights, most)]
    if not (rough := [mode for mode in rough if np.isfinite(mode.log_mass)]):
        return []
    # Ascents that stopped short on one curved ridge meet once they are polished.
    centres = np.array([mode.centre for mode in rough])
    kept = distinct(function, centres, finite(function, centres)[0], most)
    found = [rough[int(np.argmax((centres == x).all(axis=1)))] for x in kept]
    total = logsumexp([mode.log_mass for mode in found])
    heavy = (mode for mode in found if mode.log_mass - total > _LOG_NEGLIGIBLE)
    return sorted(heavy, key=lambda mode: -mode.log_mass)


def search(
    function: LogDensityAndGradient, starts: Array, rng: np.random.Generator, steps: int = 150
) -> tuple[Array, Array]:
    """The summit that each start reaches, and its height. Every second one is tempered first.

    A start costs at most 1.5 · ``steps`` evaluations. Those that find no density are left out.
    """
    if not len(starts):
        return starts, np.empty(0)
    tempered = anneal(function, starts[1::2], steps, rng) if len(starts) > 4 else starts[1::2]
    summits, heights = climb(function, np.vstack([starts[::2], tempered]), steps)
    real = (heights > -np.inf) & (heights < _HIGHEST)
    return summits[real], heights[real]


def distinct(function: LogDensityAndGradient, points: Array, heights: Array, most: int) -> Array:
    """The highest point of each hill, up to ``most`` hills and the highest first."""
    order = np.argsort(-heights)
    left = points[order]
    tops: list[Array] = []
    while len(left) and len(tops) < most:
        tops.append(left[0])
        left = left[1:][parted(function, left[1:], left[0])]
    return np.reshape(tops, (-1, points.shape[1]))


def parted(function: LogDensityAndGradient, points: Array, other: Array) -> Array:
    """Whether a valley lies on the straight line from each of the points to ``other``."""
    other = np.broadcast_to(other, points.shape)

    def heights(rows: Array) -> Array:
        return np.nan_to_num(function(rows)[0], nan=-np.inf, neginf=-np.inf)

    with np.errstate(all="ignore"):
        floor = np.minimum(heights(points), heights(other.copy())) - _VALLEY
        paths = points[:, None] + _PATH * (other - points)[:, None]
        along = heights(paths.reshape(-1, points.shape[1]))
    return along.reshape(len(points), len(_PATH)).min(axis=1) < floor


def laplace(function: LogDensityAndGradient, centre: Array, rounds: int = 3) -> Mode:
    """Polish a summit and find its shape. A round costs about 20 evaluations a dimension.

    The curvature is taken over a standard deviation, and the widths from where the density has
    fallen by half a nat, so a kink or a flat top gets a sensible shape too.
    """
    with np.errstate(all="ignore"):
        root = _rescaled(function, centre, np.eye(centre.size))
        for _ in range(rounds):
            root = _rescaled(function, centre, _rotated(function, centre, root))
            centre, height = _polished(function, centre, root)
    log_volume = np.linalg.slogdet(root).logabsdet + centre.size * np.log(2 * np.pi) / 2
    # A mode narrower than the gap between two floats is made by rounding or overflow.
    real = np.all(np.abs(root).max(axis=1) > np.spacing(np.abs(centre))) and height < _HIGHEST
    return Mode(centre, root, float(height + log_volume) if real else -np.inf)


def rough_laplace(function: LogDensityAndGradient, centre: Array, steps: Array) -> Mode:
    """From one difference of the gradient a dimension. With no curvature it is very wide."""
    heights, slopes = finite(function, np.vstack([centre, centre + np.diag(steps)]))
    sizes, axes = _principal((slopes[0] - slopes[1:]) * steps)
    widths = np.maximum(np.abs(sizes), _MOST_STEPS_WIDE**-2) ** -0.5
    log_volume = np.log(np.sqrt(2 * np.pi) * widths * steps).sum()
    return Mode(centre, steps[:, None] * axes * widths, float(heights[0] + log_volume))


def _rescaled(function: LogDensityAndGradient, centre: Array, root: Array) -> Array:
    """Stretch each column, by bisection, to where a normal would be one sd from its mode."""
    level = finite(function, centre[None])[0] - 0.5
    power = np.zeros(centre.size)
    for step in _WIDEST_POWER / 2.0 ** np.arange(1, 10):
        offsets = (root * 2**power).T
        ahead, behind = (finite(function, centre + sign * offsets)[0] for sign in (1, -1))
        power += np.where(np.maximum(ahead, behind) > level, step, -step)
    return root * 2**power


def _rotated(function: LogDensityAndGradient, centre: Array, root: Array) -> Array:
    """Turn the columns to the principal axes of the curvature."""
    ahead, behind = (finite(function, centre + sign * root.T / 2)[1] for sign in (1, -1))
    return root @ _principal((behind - ahead) @ root)[1]


def _principal(curvature: Array) -> tuple[Array, Array]:
    """The sizes and axes of its symmetric part. One that has overflowed counts as none."""
    largest = np.abs(curvature).max()
    if not 0 < largest < np.inf:
        return np.zeros(len(curvature)), np.eye(len(curvature))
    unit = curvature / largest  # LAPACK can fail on entries whose squares overflow
    sizes, axes = np.linalg.eigh((unit + unit.T) / 2)
    return largest * sizes, axes


def _polished(function: LogDensityAndGradient, centre: Array, root: Array) -> tuple[Array, float]:
    """Climb on in the coordinates z, in which the mode is round."""

    def whitened(z: Array) -> tuple[Array, Array]:
        values, gradients = function(centre + z @ root.T)
        return values, gradients @ root

    (z,), (height,) = climb(whitened, np.zeros((1, centre.size)), steps=40)
    return centre + root @ z, height
