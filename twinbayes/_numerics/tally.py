"""Weighted histograms and moments, kept apart for each of several independent replicates.

Every marginal that comes from weighted points is counted here, block by block, so that the points
need not be kept. The spread of the replicates gives the errors.

Where the points were made from normal scores, each quantity has a control variate (Owen 2013,
section 8.9): the linear function of those scores that is most like it. That is exactly N(0, 1), so
the error of its histogram is known, and most of that error is the quantity's too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from twinbayes.values import Array

REPLICATES = 16  # enough to estimate an error to 18%; more would leave each fewer Sobol points
_CONTROL_STEP, _CONTROL_BINS = 1 / 128, 1024  # a control variate's bins reach ±4
_CONTROL_LEVELS = ndtr((np.arange(1, _CONTROL_BINS) - _CONTROL_BINS // 2) * _CONTROL_STEP)


class Layout(NamedTuple):
    """How each quantity is counted.

    Attributes
    ----------
    edges
        Those of its bins. A value on an edge belongs to the bin below.
    centres
        Moments are taken about these, to keep their digits.
    reaches
        Further than this from its centre, a value counts as far out in a tail.
    directions
        The unit vector, a column, whose product with the normal scores is its control variate.
    """

    edges: Sequence[Array]
    centres: Array
    reaches: Array | None = None
    directions: Array | None = None


class Tally(NamedTuple):
    """Sums of weights, in units of the largest. The first axis of each array is the replicate.

    ``moments`` holds Σ w d and Σ w d² of the offsets d from the centres. If the layout has
    ``reaches``, Σ w |d| follows, and then the parts of Σ w |d| and Σ w d² that are far out.
    """

    log_unit: float
    bins: Array
    moments: Array
    controls: Array

    def plus(self, other: "Tally") -> "Tally":
        """The tally of both sets of points."""
        log_unit = max(self.log_unit, other.log_unit)
        a, b = np.exp(self.log_unit - log_unit), np.exp(other.log_unit - log_unit)
        bins, moments = a * self.bins + b * other.bins, a * self.moments + b * other.moments
        return Tally(log_unit, bins, moments, self.controls + other.controls)

    @property
    def totals(self) -> Array:
        """Each replicate's sum of weights."""
        return self.bins[:, 0].sum(-1)

    def average(self, sums: Array) -> tuple[Array, Array]:
        """A weighted average over all replicates, and each one's deviation (the delta method)."""
        totals = self.totals
        average = sums.sum(0) / totals.sum()
        return average, (sums - np.multiply.outer(totals, average)) / totals.mean()

    def cdf(self, index: int, edges: Array) -> tuple[Array, Array]:
        """One quantity's CDF at its edges, and each replicate's deviation from that."""
        cdf, deviations = self.average(self.bins[:, index, : edges.size].cumsum(-1))
        if not self.controls.size:
            return cdf, deviations
        below = self.controls[:, index].cumsum(-1)
        excess = below[:, :-1] / below[:, -1:] - _CONTROL_LEVELS
        known = np.array([np.interp(cdf, _CONTROL_LEVELS, row, 0, 0) for row in excess])
        scatter = known - known.mean(0)
        share = np.clip(np.vdot(scatter, deviations) / (np.vdot(scatter, scatter) or 1), 0, 1)
        return cdf - share * known.mean(0), deviations - share * scatter


def count(
    layout: Layout,
    values: Array,
    log_weights: Array,
    scores: Array | None = None,
    replicates: int = REPLICATES,
) -> Tally:
    """Tally ``values[point, quantity]``, whose rows run through the replicates in turn."""
    log_unit = max(log_weights.max(), np.finfo(float).min)
    weights = np.exp(log_weights - log_unit)
    places = [np.searchsorted(edges, x) for edges, x in zip(layout.edges, values.T, strict=True)]
    bins = _histograms(places, 1 + max(map(len, layout.edges)), replicates, weights)

    controls = np.empty(0)
    if layout.directions is not None and scores is not None:
        steps = layout.directions.T @ scores.T / _CONTROL_STEP + _CONTROL_BINS // 2
        cells = np.clip(steps, 0, _CONTROL_BINS - 1).astype(int)
        controls = _histograms(cells, _CONTROL_BINS, replicates)

    offsets = (values - layout.centres).reshape(replicates, -1, len(places))
    terms = [offsets, offsets**2]
    if layout.reaches is not None:
        distances = np.abs(offsets)
        far = np.where(distances > layout.reaches, distances, 0)
        terms += [distances, far, far**2]
    rows = weights.reshape(replicates, 1, -1)
    return Tally(log_unit, bins, np.hstack([rows @ term for term in terms]), controls)


def control_directions(scores: Array, values: Array) -> Array:
    """By least squares. ``values`` should be on a scale on which they have no outliers."""
    slopes = np.linalg.solve(scores.T @ scores, scores.T @ (values - values.mean(0)))
    slopes[0] += ~slopes.any(0)  # any direction will do for a constant
    return slopes / np.linalg.norm(slopes, axis=0)


def split_lopsided(edges: Array, ordered: Array) -> Array:
    """Halve each bin whose points crowd at one end, as they do at the foot of a spike."""
    for _ in range(8):
        starts = np.searchsorted(ordered, edges, side="right")
        medians = ordered[np.minimum((starts[:-1] + starts[1:]) // 2, ordered.size - 1)]
        skew = np.abs((medians - edges[:-1]) / np.diff(edges) - 0.5)
        # The median of n evenly spread points is 0.5 / √n from the middle, give or take.
        lopsided = (skew * np.sqrt(np.diff(starts)) > 1) & (skew > 0.25)
        if not lopsided.any():
            break
        edges = np.union1d(edges, medians[lopsided])
    return edges


def standard_error(replicates: Array) -> Array:
    """Of the mean over the first axis."""
    return replicates.std(0, ddof=1) / np.sqrt(len(replicates))


def _histograms(
    places: Sequence[Array] | Array, size: int, replicates: int, weights: Array | None = None
) -> Array:
    first = np.repeat(np.arange(replicates) * size, len(places[0]) // replicates)
    counts = [np.bincount(first + row, weights, replicates * size) for row in places]
    return np.reshape(counts, (-1, replicates, size)).swapaxes(0, 1)
