"""The mass and the CDF of several densities at once, a column each, over the whole real line.

Their scales are unknown, so a panel that spans orders of magnitude is split in log |x|. Beyond the
last panels, and next to 0, a density is continued as a power. Masses on the integers are joined by
straight lines, whose integral is exactly their sum.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._numerics import panels
from twinbayes.values import Array

type LogDensities = Callable[[Array], Array]
"""From points of shape (rows, columns) to each column's log density there."""

SMALLEST, LARGEST = 1e-100, 1e100  # squares of these still fit in a double
_LARGEST_COUNT = 2.0**48
_DECADES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 100])
_TOLERANCE, _MAX_PANELS = 1e-8, 600
_DIVERGENT = 600.0  # a log density so high that there is no need to find its top
# Next to a singularity |x − a|^(p − 1), the mass that no double resolves is 1/p times the density
# at the nearest double times its spacing. This allows for p down to 0.01.
_UNRESOLVED_PER_SPACING = 100
_LEAST_POWER = 1e-8  # that differences of a log density in the hundreds still give to six digits


class Cumulative(NamedTuple):
    """``mass`` is what lies at or below each of the sorted ``knots``; ``error`` is a bound."""

    knots: Array
    mass: Array
    total: Array
    error: Array

    def with_atoms(self, places: Array, masses: Array) -> "Cumulative":
        """With point masses added, whose places must be among the knots."""
        added = ((self.knots[:, None] >= places) * masses).sum(axis=1)
        return self._replace(mass=self.mass + added, total=self.total + masses.sum(axis=0))


@np.errstate(all="ignore")
def integrate(log_density: LogDensities, landmarks: Array, *, discrete: bool) -> Cumulative:
    """Integrate or sum. ``landmarks`` are rows of points near which something may happen."""
    edges = _first_edges(landmarks, discrete)
    (below, above), doubt = _beyond(log_density, edges[[0, -1]])
    function = partial(_joined, log_density)
    if not discrete:
        near_zero, more = _beyond(log_density, np.sign(edges[[0, -1]]) * SMALLEST)
        function = partial(_level_near_zero, log_density, near_zero.sum(axis=0))
        doubt += more
    integrals = panels.integrate_many(
        lambda x: np.where((logs := function(x)) == np.inf, -np.inf, np.minimum(logs, _DIVERGENT)),
        edges,
        tolerance=_TOLERANCE,
        max_panels=len(edges) + _MAX_PANELS,
        middle=partial(middle, discrete=discrete),
    )
    knots = np.transpose([x.edges for x in integrals])
    inside = np.exp([x.log_value for x in integrals])
    mass = below + np.nan_to_num(np.transpose([x.shares for x in integrals]) * inside)
    doubt += np.where(inside > 0, inside * [x.error for x in integrals], 0)
    if discrete:
        mass += np.exp(log_density(knots)) / 2
    else:
        above += np.where(near_zero.sum(axis=0) == np.inf, np.inf, 0)
        # Draws pile up on the doubles next to a singularity, which are then knots and in no panel.
        at_knots = np.nan_to_num(np.exp(log_density(knots)) * np.spacing(np.abs(knots)), posinf=0)
        at_nodes = [np.max(np.exp(x.log_values) * np.spacing(np.abs(x.nodes))) for x in integrals]
        doubt += _UNRESOLVED_PER_SPACING * np.maximum(at_nodes, at_knots.max(axis=0))
    total = below + inside + above
    return Cumulative(knots, mass, total, np.where(total < np.inf, doubt, 0))


def _joined(log_mass: LogDensities, x: Array) -> Array:
    floor = np.floor(x)
    rows, positions = np.unique(np.vstack([floor, floor + 1]), axis=0, return_inverse=True)
    left, right = np.split(log_mass(rows)[positions], 2)
    return np.logaddexp(left + np.log1p(floor - x), right + np.log(x - floor))


def _level_near_zero(log_density: LogDensities, mass: Array, x: Array) -> Array:
    return np.where(np.abs(x) < SMALLEST, np.log(mass / (2 * SMALLEST)), log_density(x))


def _first_edges(landmarks: Array, discrete: bool) -> Array:
    end = _LARGEST_COUNT if discrete else LARGEST
    ladder = 10.0 ** (_DECADES if discrete else np.r_[_DECADES, -_DECADES[1:]])
    ladder = np.unique(np.minimum(np.r_[ladder, [0] * discrete], end))
    fixed = np.outer(np.r_[-ladder, ladder], np.ones(landmarks.shape[1]))
    marks = np.clip(np.nan_to_num(landmarks), -end, end)
    marks = np.round(marks) if discrete else np.where(np.abs(marks) < SMALLEST, SMALLEST, marks)
    return np.sort(np.vstack([fixed, marks]), axis=0)


def middle(low: Array, high: Array, *, discrete: bool) -> Array:
    """Where to split panels. The one around 0 stays whole."""
    wide = (low * high > 0) & (np.abs(np.log(high / low)) > np.log(4))
    middle = np.where(wide, np.sign(low) * np.sqrt(low * high), low + (high - low) / 2)
    return np.round(middle) if discrete else np.where(low * high < 0, low, middle)


def _beyond(function: LogDensities, ends: Array) -> tuple[Array, Array]:
    """The mass past each of two ends, where the density is taken to be a power, and its error."""
    points = np.sign(ends) * np.abs(ends) ** np.array([1, 0.9, 0.8])[:, None, None]
    if (np.abs(ends) == _LARGEST_COUNT).all():
        points = np.round(points)
    logs = function(points.reshape(-1, ends.shape[1])).reshape(points.shape) + np.log(
        np.abs(points)
    )
    rates = np.diff(logs, axis=0) / np.abs(np.diff(np.log(np.abs(points)), axis=0))
    per_log = np.exp(logs[0])
    masses = np.where(per_log < 1e-12, 0, np.where(rates > 1e-9, per_log / rates, np.inf))
    doubt = np.where(masses[0] < np.inf, np.ptp(masses, axis=0), 0)
    # c |x|^(p − 1) with c and p both tiny, as in Beta(1e-12, 1), hides a mass c / p of any size.
    hidden = (np.abs(rates[0]) < _LEAST_POWER) & (per_log > 0) & (per_log < 100 * _LEAST_POWER)
    return np.where(hidden, 0, masses[0]), np.where(hidden, np.inf, doubt).sum(axis=0)
