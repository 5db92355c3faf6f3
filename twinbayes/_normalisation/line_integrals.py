"""The total mass of many one-dimensional densities at once, of unknown scale and support.

From a point inside the support, each half-line is mapped onto the whole line by the log of the
distance (its log odds, if the support ends). The trapezoidal rule then converges exponentially
for a smooth density, also with a pole at an end (Takahasi and Mori 1974).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from twinbayes.values import Array

type LogDensities = Callable[[Array], Array]  # of points [node, density], to the same shape

_SCAN = np.arange(-60.0, 61.0, 2.0)[:, None]  # log distances: scales from 1e-26 to 1e26
_STEP = 1 / 32
_GRID = np.arange(-7, 7 + _STEP, _STEP)[:, None]  # 2 sinh(7/2) is 33 e-folds each way
_REMOTE = 25.0  # e-folds from the peak, where any decaying integrand has died away
_TAIL_LENGTH = 50.0  # e-folds for which what is left there is taken to go on
_BISECTIONS = 54
_COUNTS = np.arange(-1024, 1025)[:, None]


class Masses(NamedTuple):
    """Each log mass; the rule's relative error; and the relative mass that it may have missed."""

    log_mass: Array
    error: Array
    missed: Array


def integrate(
    log_density: LogDensities, inside: Array, low: Array | float, high: Array | float
) -> Masses:
    """The integral of each density from ``low`` to ``high``, given a point ``inside`` each."""
    bounded = _bounded(log_density, low, high)
    with np.errstate(all="ignore"):
        terms, remote = zip(*(_half_line(bounded, inside, side) for side in (-1, 1)), strict=True)
        total, halved, quartered = (
            logsumexp([half[::k] for half in terms], axis=(0, 1)) + np.log(k) for k in (1, 2, 4)
        )
        # At a kink the error falls with the square of the step, and can vanish by chance at one.
        error = np.maximum(np.abs(halved - total), np.abs(quartered - total) / 16)
        return Masses(total, error, _TAIL_LENGTH * np.exp(np.maximum(*remote) - total))


def add_up(log_mass: LogDensities, inside: Array, low: float, high: float) -> Masses:
    """The sum of each mass function over the whole numbers from ``low`` to ``high``."""
    with np.errstate(all="ignore"):
        terms = _bounded(log_mass, low, high)(inside + _COUNTS)
        total = logsumexp(terms, axis=0)
        beyond = np.where(terms.max(axis=0) > np.maximum(terms[0], terms[-1]), 0, np.inf)
        at_ends = np.exp(np.maximum(terms[0], terms[-1]) - total)
        return Masses(total, np.zeros_like(total), beyond + len(_COUNTS) * at_ends)


def _bounded(log_density: LogDensities, low: Array | float, high: Array | float) -> LogDensities:
    def bounded(x: Array) -> Array:
        values = log_density(np.clip(x, low, high))
        return np.where((x >= low) & (x <= high) & (values < np.inf), values, -np.inf)

    return bounded


def _half_line(log_density: LogDensities, inside: Array, side: int) -> tuple[Array, Array]:
    """The logs of the rule's terms on one side, and of the integrand's greatest remote value."""

    def at_distance(distance: Array) -> Array:
        return log_density(inside + side * distance)

    length = _length(at_distance, len(inside))

    def log_integrand(t: Array) -> Array:
        distance = 1 / (np.exp(-t) + 1 / length)
        return at_distance(distance) + 2 * np.log(distance) - t

    peak = _SCAN[log_integrand(_SCAN).argmax(axis=0), 0]
    offsets = 2 * np.sinh(_GRID / 2)
    values = log_integrand(peak + offsets)
    remote = values[np.abs(offsets[:, 0]) > _REMOTE].max(axis=0)
    return values + np.log(_STEP * np.cosh(_GRID / 2)), remote


def _length(at_distance: LogDensities, count: int) -> Array:
    """How far each support goes."""
    distances = np.broadcast_to(np.exp(_SCAN), (len(_SCAN), count))
    possible = np.isfinite(at_distance(distances))
    near = np.where(possible, distances, 0).max(axis=0)
    far = near * distances[1] / distances[0]
    for _ in range(0 if possible[-1].all() else _BISECTIONS):
        middle = (near + far) / 2
        within = np.isfinite(at_distance(middle[None])[0])
        near, far = np.where(within, middle, near), np.where(within, far, middle)
    return np.where(possible[-1], np.inf, near)
