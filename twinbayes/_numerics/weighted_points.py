"""Weighted points that stand for a posterior, in independent replicates that show their error."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._numerics import histograms, tally
from twinbayes.values import Array, Estimate
from twinbayes.values.marginals import Stack

_SCORES = np.linspace(-6, 6, 4001)  # of the quantiles between which a CDF is a straight line
# Beyond these a reference is no longer much better than the 4,000 draws that it is to judge.
_USEFUL_SE = 0.01
_USEFUL_CDF_ERROR = 0.002
_HEAVIEST_POINT = 0.002


class WeightedPoints(NamedTuple):
    """``points[replicate, point, coordinate]``; a replicate's weights add up to the evidence."""

    points: Array
    log_weights: Array

    @property
    def weights(self) -> Array:
        """Each point's share of the posterior."""
        return softmax(self.log_weights)

    def log_evidence(self, cdf_error: float) -> Estimate:
        """The mean over the replicates; not reliable if it or the CDFs are too rough to use."""
        weights, replicates = self.weights, len(self.points)
        se = float(weights.sum(1).std(ddof=1) * np.sqrt(replicates))
        reliable = bool(
            se < _USEFUL_SE and cdf_error < _USEFUL_CDF_ERROR and weights.max() < _HEAVIEST_POINT
        )
        doubt = (
            f"The reference did not reach a useful error: {se:.2g} in the log evidence and "
            f"{cdf_error:.2g} in the CDFs, with {weights.max():.2%} of the mass on one point. "
            "The posterior has too many dimensions, is far from a few normals, or is improper."
        )
        value = float(logsumexp(self.log_weights) - np.log(replicates))
        return Estimate(value, se, "quasi-Monte Carlo", reliable, () if reliable else (doubt,))


def tabulate(values: Array, points: WeightedPoints) -> Stack:
    """The marginal of ``values[replicate, point, ...]``, which are functions of the ``points``."""
    weights, replicates = points.weights.ravel(), len(values)
    columns = np.where(weights[:, None] > 0, values.reshape(weights.size, -1), 0)
    layout = histograms.lay_out(columns, weights, _SCORES, repeats=weights.size // 100)
    with np.errstate(over="ignore", invalid="ignore"):
        counted = tally.count(layout, columns, points.log_weights.ravel(), replicates=replicates)
    # The nodes of a quadrature rule are one replicate, whose CDF is out by about half a step.
    least_error = weights.max() / 2 if replicates == 1 else 0.0
    return Stack(histograms.read(layout, counted, least_error), values.shape[2:])
