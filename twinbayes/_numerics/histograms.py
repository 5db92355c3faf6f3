"""Marginals read straight off a tally, for quantities of any shape: spikes, gaps and point masses.

``smoothing`` gets more digits from the same tally, for a quantity known to have a density.
"""

import numpy as np
from scipy.special import ndtr

from twinbayes._numerics import tally
from twinbayes._numerics.tally import Layout, Tally
from twinbayes.values import Array
from twinbayes.values.marginals import Histogram

FAR = 1e-5  # the tail probability beyond which a value is far out
_MOST_STATES = 4096  # whole numbers that each get a step of their own
_ROUNDING = 1e-12  # a quantity whose relative spread is below this is a constant
# A moment to which the far tails add more than this share may not exist at all.
_FAR_SHARE_OF_MEAN, _FAR_SHARE_OF_VARIANCE = 0.05, 0.2


def lay_out(values: Array, weights: Array, scores: Array, repeats: int) -> Layout:
    """Bins between the weighted quantiles of ``values[point, quantity]`` at some normal ``scores``.

    A value that occurs more than ``repeats`` times is a point mass.
    """
    levels = np.concatenate([[FAR, 0.5, 1 - FAR], ndtr(scores)])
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
        moments = means_and_sds(layout.centres, counted.average(counted.moments)[0], _ROUNDING)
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


def point_masses(quantiles: Array, ordered: Array, repeats: int) -> tuple[Array, bool]:
    """The values that each need a bin, and whether those are all the states of a count."""
    whole = np.all(quantiles == np.rint(quantiles))
    if whole and (states := np.unique(ordered)).size < _MOST_STATES:
        return states, True
    return np.unique(ordered[repeats:][ordered[repeats:] == ordered[:-repeats]]), False


def _edges(quantiles: Array, ordered: Array, repeats: int) -> Array:
    atoms, _ = point_masses(quantiles, ordered, repeats)
    edges = np.unique(np.concatenate([quantiles, atoms, np.nextafter(atoms, -np.inf)]))
    with np.errstate(over="ignore"):
        return edges if edges.size < 2 else tally.split_lopsided(edges, ordered)


def means_and_sds(centres: Array, averages: Array, rounding: float) -> Array:
    """Rows of (mean, sd). One that rests on the far tails is NaN or ∞, never a guess.

    A relative spread below ``rounding`` is that of a constant.
    """
    offset, square, distance, far_distance, far_square = averages
    has_mean = (far_distance <= _FAR_SHARE_OF_MEAN * distance) & (distance < np.inf)
    has_sd = has_mean & (far_square <= _FAR_SHARE_OF_VARIANCE * square)
    sd = np.sqrt(np.maximum(square - offset**2, 0))
    constant = distance <= rounding * np.abs(centres)
    return np.column_stack(
        [
            np.where(constant, centres, np.where(has_mean, centres + offset, np.nan)),
            np.where(constant, 0, np.where(has_sd, sd, np.inf)),
        ]
    )
