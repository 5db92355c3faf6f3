"""Marginals read straight off a tally, for quantities of any shape: spikes, gaps and point masses.

``smoothing`` gets more digits from the same tally, for a quantity known to have a density.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from twinbayes._numerics import tally
from twinbayes._numerics.curves import Stack
from twinbayes._numerics.tally import Layout, Tally
from twinbayes.values import Array

_FAR = 1e-5  # the tail probability beyond which a value is far out
_MOST_STATES = 4096  # whole numbers that each get a step of their own
_ROUNDING = 1e-12  # a quantity whose relative spread is below this is a constant
# A moment to which the far tails add more than this share may not exist at all.
_FAR_SHARE_OF_MEAN, _FAR_SHARE_OF_VARIANCE = 0.05, 0.2


@dataclass(frozen=True, eq=False)
class Histogram:
    """One number's distribution: its CDF at some ``edges``, with straight lines between.

    A point mass is a step between two adjacent floats. ``cdf_error`` is a standard error.
    """

    edges: Array = field(repr=False)
    levels: Array = field(repr=False)
    moments: tuple[float, float]
    cdf_error: float

    @property
    def atoms(self) -> tuple[float, ...]:
        """Where it has a point mass."""
        steps = (np.nextafter(self.edges[:-1], np.inf) == self.edges[1:]) & (
            np.diff(self.levels) > 0
        )
        return tuple(self.edges[1:][steps].tolist())

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, dtype=float), self.edges, self.levels, left=0, right=1)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        right = np.clip(np.searchsorted(self.levels, q), 1, self.edges.size - 1)
        low, high = self.edges[right - 1], self.edges[right]
        with np.errstate(invalid="ignore", divide="ignore"):
            short = (self.levels[right] - q) / (self.levels[right] - self.levels[right - 1])
        inside = high - np.clip(np.nan_to_num(short), 0, 1) * (high - low)
        return np.where(np.nextafter(low, np.inf) == high, high, inside)


class Steps(Stack):
    """The marginals of whole numbers. A state that no point fell on is rare, not impossible."""

    def pmf(self, x: ArrayLike) -> Array:
        return np.maximum(self.cdf(x) - self.cdf(np.subtract(x, 1)), np.finfo(float).eps)

    def ppf(self, q: ArrayLike) -> Array:
        return np.ceil(super().ppf(q))


def lay_out(values: Array, weights: Array, scores: Array, repeats: int) -> Layout:
    """Bins between the weighted quantiles of ``values[point, quantity]`` at some normal ``scores``.

    A value that occurs more than ``repeats`` times is a point mass.
    """
    levels = np.concatenate([[_FAR, 0.5, 1 - _FAR], ndtr(scores)])
    counted, edges, centres, reaches = weights > 0, [], [], []
    weights = weights[counted] / weights.sum()
    for column in values.T:
        order = np.argsort(x := column[counted])
        ordered = x[order]
        places = np.minimum(np.searchsorted(weights[order].cumsum(), levels), x.size - 1)
        (low, median, high), quantiles = np.split(ordered[places], [3])
        edges.append(_edges(quantiles, ordered, repeats))
        centres.append(median)
        reaches.append(max(median - low, high - median))
    return Layout(edges, np.array(centres), np.array(reaches))


def read(layout: Layout, counted: Tally, least_error: float = 0.0) -> list[Histogram]:
    """Each quantity's marginal. One replicate has no spread, and states ``least_error``."""
    with np.errstate(all="ignore"):
        moments = _moments(layout.centres, counted.average(counted.moments)[0])
    histograms = []
    for j, (edges, (mean, sd)) in enumerate(zip(layout.edges, moments.tolist(), strict=True)):
        if sd <= _ROUNDING * abs(mean):
            at = np.array([np.nextafter(mean, -np.inf), mean])
            histograms.append(Histogram(at, np.array([0.0, 1.0]), (mean, 0.0), 0.0))
            continue
        cdf, deviations = counted.cdf(j, edges)
        error = tally.standard_error(deviations).max() if len(deviations) > 1 else 0.0
        levels = np.sort(np.clip(cdf, 0, 1))
        histograms.append(Histogram(edges, levels, (mean, sd), max(float(error), least_error)))
    return histograms


def _edges(quantiles: Array, ordered: Array, repeats: int) -> Array:
    atoms = np.unique(ordered[repeats:][ordered[repeats:] == ordered[:-repeats]])
    if (
        np.all(quantiles == np.rint(quantiles))
        and (states := np.unique(ordered)).size < _MOST_STATES
    ):
        atoms = states
    edges = np.unique(np.concatenate([quantiles, atoms, np.nextafter(atoms, -np.inf)]))
    with np.errstate(over="ignore"):
        return edges if edges.size < 2 else tally.split_lopsided(edges, ordered)


def _moments(centres: Array, averages: Array) -> Array:
    """Rows of (mean, sd). One that rests on the far tails is NaN or ∞, never a guess."""
    offset, square, distance, far_distance, far_square = averages
    has_mean = (far_distance <= _FAR_SHARE_OF_MEAN * distance) & (distance < np.inf)
    has_sd = has_mean & (far_square <= _FAR_SHARE_OF_VARIANCE * square)
    sd = np.sqrt(np.maximum(square - offset**2, 0))
    constant = distance <= _ROUNDING * np.abs(centres)
    return np.column_stack(
        [
            np.where(constant, centres, np.where(has_mean, centres + offset, np.nan)),
            np.where(constant, 0, np.where(has_sd, sd, np.inf)),
        ]
    )
