"""Take the noise out of a CDF that was counted from Sobol points.

A count integrates a step, which Sobol points do badly. A least-squares spline through the counts
integrates smooth functions instead, so it has less error, and a density fit to be drawn. Its knots
are doubled until that no longer changes the fit (Lepski's rule), so no sharp feature is lost.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr, ndtri

from twinbayes._numerics.axis import Axis
from twinbayes._numerics.curves import Ruler
from twinbayes._numerics.tally import split_lopsided, standard_error
from twinbayes.values import Array

_INTERVALS = (10, 20, 40)  # of the splines that are tried; finer ones smooth too little to pay
_SCORES = np.linspace(-3.5, 3.5, 255)  # of the quantiles at which the CDF is counted
_EVEN_STEPS = 128


class Grid(NamedTuple):
    """Where one quantity is counted, in the ruler's coordinate and in its own units."""

    ruler: Ruler
    coordinates: Array
    edges: Array
    median: float

    @classmethod
    def over(cls, values: Array, axis: Axis) -> "Grid":
        """Quantiles of some ``values`` follow spikes, and even steps the valleys between them."""
        ordered = np.sort(np.clip(values, *axis.last_floats()))
        quantiles = ordered[(ndtr(_SCORES) * ordered.size).astype(int)]
        low, median, high = np.interp([-2, 0, 2], _SCORES, quantiles)
        width = high - low or np.spacing(abs(median) + 1e-100)
        ruler = Ruler(axis, median, width) if np.isinf(axis).all() else Ruler(axis)
        u = ruler.coordinate(quantiles)
        u = np.union1d(u, np.linspace(u[0] - 1e-9, u[-1] + 1e-9, _EVEN_STEPS))
        u = split_lopsided(u, ruler.coordinate(ordered))
        return cls(ruler, u, ruler.centre + ruler.width * axis.place(u).x, median)

    @property
    def zero(self) -> float:
        """The coordinate of 0, where sparse priors have their corner."""
        return float(self.ruler.coordinate(np.zeros(())))


class ScoredCdf(NamedTuple):
    """The normal scores Φ⁻¹(F) of a CDF at some points, and the largest standard error of F."""

    points: Array
    scores: Array
    error: float


def smoothed(points: Array, cdf: Array, deviations: Array, kink: float) -> ScoredCdf:
    """``deviations`` has a row for each independent estimate, less their average ``cdf``.

    The density may have a corner at ``kink``.
    """
    cdf, error = np.sort(np.clip(cdf, 0, 1)), _largest_error(deviations)
    # A tail that is smaller than the error is better extrapolated than believed.
    first, last = np.searchsorted(cdf, [min(error, 0.01), 1 - min(error, 0.01)])
    kept = slice(max(0, min(first, cdf.size - 1) - 1), max(last, 1) + 1)
    raw = _table(points[kept], ndtri(np.clip(cdf[kept], 1e-10, 1 - 1e-10)), error)
    if raw.points.size < 2 * _INTERVALS[-1]:
        return raw
    fit = _spline(raw, deviations[:, kept], kink, _INTERVALS[0])
    for intervals in _INTERVALS[1:]:
        finer = _spline(raw, deviations[:, kept], kink, intervals)
        if _gap(fit, finer) <= 3 * finer.error and _gap(finer, raw) <= 4 * raw.error:
            return finer
        fit = finer
    return raw


def _spline(raw: ScoredCdf, deviations: Array, kink: float, intervals: int) -> ScoredCdf:
    points, scores, _ = raw
    levels = np.linspace(max(scores[0], -3.5), min(scores[-1], 3.5), intervals + 1)[1:-1]
    inner = np.unique(points[np.clip(np.searchsorted(scores, levels), 1, points.size - 2)])
    corner = [kink] * 2 * bool(inner[0] < kink < inner[-1])
    knots = np.sort(np.concatenate([np.repeat(points[[0, -1]], 4), inner, corner]))
    basis = BSpline.design_matrix(points, knots, 3).toarray()
    density = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)  # turns a change of score into one of F
    weighted = basis.T * density**2 / (ndtr(scores) * ndtr(-scores))
    projection = np.linalg.solve(weighted @ basis + 1e-12 * np.eye(len(weighted)), weighted)
    fitted = np.vstack([scores, deviations / density]) @ projection.T @ basis.T
    return _table(points, fitted[0], _largest_error(fitted[1:] * density))


def _table(points: Array, scores: Array, error: float) -> ScoredCdf:
    """The ramp keeps the scores rising across a stretch that holds no weight."""
    return ScoredCdf(points, np.sort(scores) + np.linspace(0, 1e-9, scores.size), error)


def _gap(one: ScoredCdf, other: ScoredCdf) -> float:
    return float(np.abs(ndtr(one.scores) - ndtr(other.scores)).max())


def _largest_error(deviations: Array) -> float:
    return float(standard_error(deviations).max())
