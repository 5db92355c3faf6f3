"""The search for a density's modes: ascents from many starts, half of them tempered first.

A mode with a small basin of attraction can be missed, as by any search. Starts drawn from the prior
make that least likely.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from twinbayes._integrate.ascent import ascend, finite
from twinbayes._integrate.hamiltonian import Position, adapted, transition
from twinbayes._integrate.target import Target
from twinbayes._numerics.log_density import LogDensity
from twinbayes.values import Array

STEPS = 80  # of an ascent, and of the tempering before it
_LEAPFROGS = 4
_SWEEPS = 3  # over the discrete coordinates, in turn with ascents in the others
_MOST_TRIED = 16  # values of a discrete coordinate; in a wider range, jumps of 1, 2, 4, … are tried
_PATH = np.linspace(0, 1, 17)[:, None]  # where to look for a valley between two points
_VALLEY = 0.5  # nats; a shallower dip does not part two modes
# No data give a log density this high, but a formula can that has overflowed on its way.
_HIGHEST = 1e10
_WIDEST_POWER = 64  # widths are sought between 2⁻⁶⁴ and 2⁶⁴


class Maxima(NamedTuple):
    """Where some ascents ended, the log density there, and whether each had converged."""

    points: Array
    values: Array
    converged: Array

    def take(self, rows: Array | slice | int) -> "Maxima":
        return Maxima(*(x[rows] for x in self))

    def joined(self, other: "Maxima") -> "Maxima":
        return Maxima(*map(np.concatenate, zip(self, other, strict=True)))


class Mode(NamedTuple):
    """The Laplace approximation at a mode: its continuous coordinates vary by ``root @ z``."""

    centre: Array
    root: Array
    log_mass: float

    def points(self, target: Target, z: Array) -> Array:
        """One for each row of z."""
        points = np.tile(self.centre, (len(z), 1))
        points[:, target.continuous] += z @ self.root.T
        return points

    def holds(self, target: Target, points: Array) -> Array:
        """Whether each point has its states, and lies within its bulk."""
        offsets = points - self.centre
        z = np.linalg.solve(self.root, offsets[:, target.continuous].T)
        return ((z**2).sum(axis=0) < 4 + len(z)) & ~offsets[:, target.discrete].any(axis=1)


def search_price(target: Target) -> float:
    """The most evaluations that ``search`` takes for each start."""
    sweep = sum(len(_tried(np.zeros(1), *limits)) for limits in target.ranges.values())
    return (1.7 * STEPS + 8) * target.gradient_price + _SWEEPS * sweep * target.price


def laplace_price(target: Target) -> float:
    """The most evaluations that ``laplace`` takes."""
    return (
        (54 * target.dimension + 1) * target.price
        + search_price(target)
        + (4 * target.dimension * target.gradient_price)
    )


def search(target: Target, starts: Array, rng: np.random.Generator) -> Maxima:
    """Those that find no density are left out."""
    starts = starts.copy()
    if len(starts) > 4 and target.dimension:
        starts[1::2] = _tempered(target, starts[1::2], rng)
    return maximise(target, starts)


def maximise(target: Target, starts: Array) -> Maxima:
    """Gradient ascent, in turn with iterated conditional modes (Besag 1986)."""
    found = Maxima(starts.copy(), np.empty(len(starts)), np.ones(len(starts), bool))
    sweeps = _SWEEPS if target.ranges else 1
    for _ in range(sweeps if len(starts) else 0):
        for position in target.ranges:
            tried, values = _along(target, found.points, position)
            best = tried[values.argmax(axis=0), np.arange(len(starts))]
            possible = values.max(axis=0) > -np.inf
            found.points[possible, position] = best[possible]
        found = Maxima(*ascend(target.with_gradient, found.points, STEPS // sweeps))
    return found.take((found.values > -np.inf) & (found.values < _HIGHEST))


def parted(log_density: LogDensity, points: Array, others: Array) -> Array:
    """Whether a valley lies on the straight line from each of the points to its other."""
    paths = points[:, None] + _PATH * (others - points)[:, None]
    along = np.fmax(log_density(paths.reshape(-1, points.shape[1])), -np.inf).reshape(
        paths.shape[:2]
    )
    return along.min(axis=1) < np.minimum(along[:, 0], along[:, -1]) - _VALLEY


def laplace(target: Target, point: Array) -> Mode:
    """Polish a maximum and find its shape. The mass counts discrete states as independent.

    The curvature is taken over a standard deviation, and the widths from where the density has
    fallen by half a nat, so a kink or a flat top gets a sensible shape too.
    """
    mode = _rescaled(target, Mode(point, np.eye(target.dimension), 0.0))
    value = target.log_density(point[None])[0]
    for _ in range(2 if target.dimension else 0):
        mode = _rescaled(target, _rotated(target, mode))

        def whitened(z: Array, mode: Mode = mode) -> tuple[Array, Array]:
            values, gradients = target.with_gradient(mode.points(target, z))
            return values, gradients[:, target.continuous] @ mode.root

        z, (value,), _ = ascend(whitened, np.zeros((1, target.dimension)), STEPS // 2)
        mode = mode._replace(centre=mode.points(target, z)[0])
    log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * mode.root).logabsdet
    entropy = sum(logsumexp(_along(target, mode.centre[None], i)[1]) - value for i in target.ranges)
    # A mode narrower than the gap between two floats is made by rounding or overflow.
    gaps = np.spacing(np.abs(mode.centre[target.continuous]))
    real = np.all(np.abs(mode.root).max(axis=1, initial=0) > gaps) and -np.inf < value < _HIGHEST
    return mode._replace(log_mass=float(value + log_volume + entropy) if real else -np.inf)


def _tempered(target: Target, starts: Array, rng: np.random.Generator) -> Array:
    """Move through wide^(1 − β) · density^β, across valleys in which an ascent would be caught."""
    free = target.continuous
    low, centre, high = np.quantile(starts[:, free], [0.25, 0.5, 0.75], axis=0)
    width = np.where(high > low, high - low, 1.0)

    def chart(y: Array) -> Position:
        points = starts.copy()
        points[:, free] = centre + width * np.sinh(y)
        values, gradients = target.with_gradient(points)
        values = values + (np.log(np.cosh(y)) + y**2 / 2).sum(axis=1)
        return Position.of(
            y, points, values, gradients[:, free] * width * np.cosh(y) + np.tanh(y) + y
        )

    position = chart(np.arcsinh((starts[:, free] - centre) / width))
    # At first the density is to tell the better half of the starts apart by about one nat.
    first = np.clip(1 / (position.log_ratio.max() - np.median(position.log_ratio)), 1e-8, 0.1)
    angles = np.full(len(starts), 0.3)
    for beta in np.geomspace(np.nan_to_num(first, nan=0.1), 1, STEPS // _LEAPFROGS):
        momentum = rng.standard_normal(position.y.shape)
        position, _, moved = transition(chart, position, momentum, beta, angles, _LEAPFROGS, rng)
        angles = adapted(angles, moved)
    return position.points


def _rescaled(target: Target, mode: Mode) -> Mode:
    """Stretch each axis, by bisection, to where a normal would be one sd from its mode."""
    level, power = target.log_density(mode.centre[None])[0] - 0.5, np.zeros(target.dimension)
    for step in _WIDEST_POWER / 2.0 ** np.arange(1, 10) if target.dimension else ():
        z = np.diag(2**power)
        values = target.log_density(mode.points(target, np.vstack([z, -z])))
        power += np.where(np.fmax(*values.reshape(2, -1)) > level, step, -step)
    return mode._replace(root=mode.root * 2**power)


def _rotated(target: Target, mode: Mode) -> Mode:
    """Turn the axes to the principal ones of the curvature, unless that has overflowed."""
    z = np.eye(target.dimension) / 2
    gradients = finite(target.with_gradient, mode.points(target, np.vstack([z, -z])))[1]
    ahead, behind = np.split(gradients[:, target.continuous], 2)
    curvature = (behind - ahead) @ mode.root
    if not 0 < (largest := np.abs(curvature).max()) < np.inf:
        return mode
    return mode._replace(root=mode.root @ np.linalg.eigh((curvature + curvature.T) / largest)[1])


def _along(target: Target, points: Array, position: int) -> tuple[Array, Array]:
    """Values of one discrete coordinate, and the log density with each, as (value, point)."""
    low, high = target.ranges[position]
    tried = _tried(points[:, position], low, high)
    trials = np.tile(points, (len(tried), 1))
    trials[:, position] = tried.ravel()
    values = np.fmax(target.on_paths(trials), -np.inf).reshape(tried.shape)
    return tried, np.where((low <= tried) & (tried <= high), values, -np.inf)


def _tried(values: Array, low: int, high: int) -> Array:
    if high - low < _MOST_TRIED:
        return np.repeat(np.arange(low, high + 1.0)[:, None], len(values), axis=1)
    jumps = 2.0 ** np.arange(int(high - low).bit_length())
    return values + np.r_[0, jumps, -jumps][:, None]
