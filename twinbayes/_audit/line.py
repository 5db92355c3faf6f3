"""Adaptive quadrature of several densities at once, a column each, over the whole real line.

An interpreted graph costs as much to call for one point as for a thousand, so every round splits
the worst panels of all the columns in one call. The rule is Clenshaw and Curtis's, which is closed:
a jump cannot hide between a panel's end and its first node. Panels that span orders of magnitude
are integrated in log |x|, where power tails and singularities at 0 are smooth.

Masses on the integers are joined by straight lines, whose integral is exactly their sum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

type LogDensity = Callable[[Array], Array]
"""From points of shape (rows, columns) to each column's log density there."""

SMALLEST, LARGEST = 1e-100, 1e100  # squares of these still fit in a double
_LARGEST_COUNT = 2.0**48
_DECADES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 100])
_ROUNDS, _PANELS_A_ROUND, _PIECES = 40, 4, 4  # enough to close in on two edges to the last digit
_AIM = 1e-7
_STEEP = 5.0  # nats within a panel, beyond which it may hide a narrow peak
# Next to a singularity |x − a|^(p − 1), the mass that no double resolves is 1/p times the density
# at the nearest double times its spacing. This allows for p down to 0.01.
_UNRESOLVED_PER_SPACING = 100
_LEAST_POWER = 1e-8  # that differences of a log density in the hundreds still give to six digits


def _clenshaw_curtis(count: int) -> tuple[Array, Array]:
    nodes = np.polynomial.chebyshev.chebpts2(count)
    moments = np.eye(count)[0]
    weights = np.linalg.solve(np.polynomial.legendre.legvander(nodes, count - 1).T, moments)
    return (nodes + 1) / 2, weights


_NODES, _WEIGHTS = _clenshaw_curtis(17)
_COARSE_WEIGHTS = _clenshaw_curtis(9)[1]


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


class _Panels(NamedTuple):
    low: Array
    high: Array
    mass: Array
    error: Array
    unresolved: Array
    top: Array  # the highest log density
    drop: Array  # from there to the lowest finite one


def integrate(log_density: LogDensity, landmarks: Array, *, discrete: bool) -> Cumulative:
    """Integrate or sum. ``landmarks`` are rows of points near which something may happen."""
    function = _joined(log_density) if discrete else log_density
    knots = _first_knots(landmarks, discrete)
    panels = _measure(function, knots[:-1], knots[1:])
    for _ in range(_ROUNDS):
        urgency = _urgency(panels, discrete)
        if not urgency.any():
            break
        panels = _refine(function, panels, urgency, discrete)

    knots = np.vstack([panels.low, panels.high[-1:]])
    (below, above), doubt = _beyond(function, knots[[0, -1]])
    masses = panels.mass
    if not discrete:
        near_zero, more = _beyond(function, np.outer([-SMALLEST, SMALLEST], np.ones(len(below))))
        masses = np.where((panels.low < 0) & (panels.high > 0), near_zero.sum(axis=0), masses)
        # Draws pile up on the doubles next to a singularity, which are then knots and in no panel.
        at_knots = np.nan_to_num(np.exp(log_density(knots)) * np.spacing(np.abs(knots)), posinf=0)
        unresolved = np.vstack([panels.unresolved, at_knots]).max(axis=0)
        doubt += more + _UNRESOLVED_PER_SPACING * unresolved
    mass = np.cumsum(np.vstack([below, masses]), axis=0)
    total = mass[-1] + above
    if discrete:
        mass = mass + np.exp(log_density(knots)) / 2
    return Cumulative(knots, mass, total, panels.error.sum(axis=0) + doubt)


def _joined(log_mass: LogDensity) -> LogDensity:
    def function(x: Array) -> Array:
        floor = np.floor(x)
        rows, positions = np.unique(np.vstack([floor, floor + 1]), axis=0, return_inverse=True)
        left, right = np.split(log_mass(rows)[positions], 2)
        return np.logaddexp(left + np.log1p(floor - x), right + np.log(x - floor))

    return function


def _first_knots(landmarks: Array, discrete: bool) -> Array:
    end = _LARGEST_COUNT if discrete else LARGEST
    ladder = 10.0 ** (_DECADES if discrete else np.r_[_DECADES, -_DECADES[1:]])
    ladder = np.unique(np.minimum(np.r_[ladder, [0] * discrete], end))
    fixed = np.outer(np.unique(np.r_[-ladder, ladder]), np.ones(landmarks.shape[1]))
    marks = np.clip(np.nan_to_num(landmarks), -end, end)
    marks = np.round(marks) if discrete else np.where(np.abs(marks) < SMALLEST, SMALLEST, marks)
    return np.unique(np.sort(np.vstack([fixed, marks]), axis=0), axis=0)


def _between(low: Array, high: Array, shares: Array) -> tuple[Array, Array]:
    """Points that far through each panel, on a new first axis, and dx/dshare there."""
    shares = shares[:, None, None]
    span = np.log(high / low)
    in_logs = np.abs(span) > np.log(4)
    in_logs &= np.isfinite(span)
    x = np.where(in_logs, low * np.exp(shares * span), low + shares * (high - low))
    return x, np.where(in_logs, x * span, high - low)


def _measure(function: LogDensity, low: Array, high: Array) -> _Panels:
    x, slope = _between(low, high, _NODES)
    # Strictly inside, as an end may be a point mass or a singularity.
    first, last = np.nextafter(low, np.inf), np.nextafter(high, -np.inf)
    x = np.clip(x, first, np.maximum(first, last))
    logs = function(x.reshape(-1, x.shape[-1])).reshape(x.shape)
    empty = (first > last) | ((low == -SMALLEST) & (high == SMALLEST))
    # +∞ is a value that has rounded onto a singularity.
    logs = np.where(empty | (logs == np.inf), -np.inf, logs)
    density = np.exp(logs)
    values = np.where(empty, 0, density * slope)
    mass = np.tensordot(_WEIGHTS, values, 1)
    error = np.abs(mass - np.tensordot(_COARSE_WEIGHTS, values[::2], 1))
    top = logs.max(axis=0)
    drop = top - np.where(np.isfinite(logs), logs, np.inf).min(axis=0)
    unresolved = (density * np.spacing(np.abs(x))).max(axis=0)
    return _Panels(low, high, mass, np.nan_to_num(error), unresolved, top, drop)


def _urgency(panels: _Panels, discrete: bool) -> Array:
    """How much each panel needs splitting; 0 where it does not, or cannot be."""
    width = panels.high - panels.low
    divisible = width > (1 if discrete else 8 * np.spacing(np.abs(panels.high)))
    divisible &= np.isfinite(panels.mass.sum(axis=0)) & (panels.top > -np.inf)
    errors = np.where(divisible, panels.error, 0)
    unfinished = errors.sum(axis=0) > _AIM * panels.mass.sum(axis=0)
    return np.where(divisible & _near_a_peak(panels), np.inf, errors * unfinished)


def _near_a_peak(panels: _Panels) -> Array:
    """Steep panels at or beside a local maximum, however low that is: its top may be unseen."""
    # Empty panels are moved to the end, so that they part no neighbours.
    order = np.argsort(panels.high <= np.nextafter(panels.low, np.inf), axis=0, kind="stable")
    top = np.pad(
        np.take_along_axis(panels.top, order, 0), ((2, 2), (0, 0)), constant_values=-np.inf
    )
    peak = (top[1:-1] >= top[:-2]) & (top[1:-1] >= top[2:]) & (top[1:-1] > -np.inf)
    near = np.take_along_axis(peak[:-2] | peak[1:-1] | peak[2:], np.argsort(order, axis=0), 0)
    return near & (panels.drop > _STEEP)


def _refine(function: LogDensity, panels: _Panels, urgency: Array, discrete: bool) -> _Panels:
    order = np.lexsort((panels.top, urgency), axis=0)
    ranked = _Panels(*(np.take_along_axis(part, order, 0) for part in panels))
    low, high = ranked.low[-_PANELS_A_ROUND:], ranked.high[-_PANELS_A_ROUND:]
    cuts = np.clip(_between(low, high, np.arange(1, _PIECES) / _PIECES)[0], low, high)
    if not discrete:  # the panel around 0 stays whole
        cuts = np.where(np.abs(cuts) < SMALLEST, high, cuts)
    cuts = (np.round(cuts) if discrete else cuts).reshape(-1, low.shape[1])
    pieces = _measure(function, np.vstack([low, cuts]), np.vstack([cuts, high]))
    parts = [
        np.vstack([old[:-_PANELS_A_ROUND], new]) for old, new in zip(ranked, pieces, strict=True)
    ]
    order = np.lexsort((parts[1], parts[0]), axis=0)
    return _Panels(*(np.take_along_axis(part, order, 0) for part in parts))


def _beyond(function: LogDensity, ends: Array) -> tuple[Array, Array]:
    """The mass past each of two ends, where the density is taken to be a power, and its error."""
    points = np.sign(ends) * np.abs(ends) ** np.array([1, 0.9, 0.8])[:, None, None]
    if (np.abs(ends) == _LARGEST_COUNT).all():
        points = np.round(points)
    logs = function(points.reshape(-1, ends.shape[1])).reshape(points.shape) + np.log(
        np.abs(points)
    )
    rates = np.diff(logs, axis=0) / np.abs(np.diff(np.log(np.abs(points)), axis=0))
    height = np.exp(logs[0])
    masses = np.where(height < 1e-12, 0, np.where(rates > 1e-9, height / rates, np.inf))
    doubt = np.where(masses[0] < np.inf, np.ptp(masses, axis=0), 0)
    # c |x|^(p − 1) with c and p both tiny, as in Beta(1e-12, 1), hides a mass c / p of any size.
    hidden = (np.abs(rates[0]) < _LEAST_POWER) & (height < 100 * _LEAST_POWER)
    return np.where(hidden, 0, masses[0]), np.where(hidden, np.inf, doubt).sum(axis=0)
