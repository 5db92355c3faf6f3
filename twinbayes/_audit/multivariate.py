"""The checks of a variable whose elements depend on one another.

The integral leaves weighted points of the density, and the generator's draws are held to those.
The draws that place the points are not the ones that are tested.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes._integrate import WeightedSample
from twinbayes._integrate.sample import REPLICATES
from twinbayes._normalisation.measure import charts, joint
from twinbayes._normalisation.measure.charts import Chart
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import Observation
from twinbayes.values import Array, Point

_LEVELS = (np.arange(64) + 0.5) / 64  # of the quantiles that turn a coordinate into normal scores
_PLACING = 2048  # draws


def inspect(
    variable: Conditional,
    given: Point,
    transform: Any,
    example: Array | None,
    level: float,
    rng: np.random.Generator,
) -> list[Observation]:
    """At one value of the parents. ``example`` is a value, if there is no generator."""
    count = _PLACING + joint.rows_to_hold(variable.size)
    seen = variable.draw(given, count, rng) if example is None else example[None]
    chart = charts.suitable(variable, given, transform, seen, rng)
    points = chart.coordinates(seen)
    if example is not None or not np.isfinite(points).all():
        return [joint.measure(chart, points, level, rng)[0]]
    pilot, fresh = points[:_PLACING], points[_PLACING:]
    if 0.01 < (lost := np.isneginf(chart.log_density(pilot)).mean()) < 1:
        detail = f"has {lost:.2g} of its draws where its density is 0"
        return [Observation("generator", "fail", detail)]
    density, sample = joint.measure(chart, pilot, level, rng)
    if sample is None:
        return [density]
    return [density, _generator(_features(chart, pilot), fresh, sample, level)]


def _generator(
    features: Callable[[Array], Array], draws: Array, sample: WeightedSample, level: float
) -> Observation:
    """Welch's test of each feature's mean, with Bonferroni's correction."""
    drawn, (expected, error) = features(draws), sample.mean(features(sample.points))
    variance = drawn.var(axis=0) / len(drawn) + error**2
    z = np.nan_to_num(np.abs(drawn.mean(axis=0) - expected) / np.sqrt(variance))
    freedom = np.nan_to_num((REPLICATES - 1) * (variance / error**2) ** 2, nan=np.inf)
    if 2 * z.size * stats.t.sf(z, freedom).min() < level:
        detail = f"has draws that do not follow its density (z = {z.max():.1f})"
        return Observation("generator", "fail", detail)
    return Observation("generator", "pass", f"has {len(draws):,} draws that follow its density")


def _features(chart: Chart, pilot: Array) -> Callable[[Array], Array]:
    """The location, spread and neighbours' products of whitened normal scores; the log density."""

    def with_log_density(points: Array) -> Array:
        return np.column_stack([points, np.nan_to_num(chart.log_density(points), neginf=-1e100)])

    knots = np.quantile(with_log_density(pilot), _LEVELS, axis=0)

    def scores(points: Array) -> Array:
        pairs = zip(with_log_density(points).T, knots.T, strict=True)
        return np.transpose([np.interp(x, own, special.ndtri(_LEVELS)) for x, own in pairs])

    covariance = np.atleast_2d(np.cov(scores(pilot)[:, :-1].T))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + 1e-6 * np.eye(len(covariance)))).T

    def features(points: Array) -> Array:
        normal = scores(points)
        z = np.clip(normal[:, :-1] @ whitening, -4, 4)
        each = [z, z**2, z[:, 1:] * z[:, :-1]]
        return np.column_stack([*each, *(part.sum(axis=1) for part in each), normal[:, -1]])

    return features
