"""The mass of a variable whose elements depend on one another, by the integration engine."""

from dataclasses import replace

import numpy as np
from scipy import stats

from twinbayes import _integrate as engine
from twinbayes._integrate.engine import is_summable
from twinbayes._integrate.sample import REPLICATES
from twinbayes._normalisation.measure.charts import Chart
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, with_error
from twinbayes.values import Array, InputError

MOST_ELEMENTS = 1000
ON_THE_EDGE = Observation("density", "untested", "has values on the edge of its support")
NO_MASS = Observation("density", "untested", "has no positive density at its own values")
_USEFUL_ERROR = 0.0025  # a constant of 0.01 nats is 4 of these standard errors
_GOAL = engine.Goal(((_USEFUL_ERROR / 4, 1), (_USEFUL_ERROR / 2, 8)))
_MOST_NUMBERS = 2**26  # in all the points evaluated; what takes more is left untested
_OPERATIONS_A_COORDINATE = 1000  # an interpreted graph is several times slower than a compiled one
_CHAINS = 4
_NUMBERS = 2**21  # in the draws, or the points, that are held at once


def rows_to_hold(size: int) -> int:
    """How many draws or points to work with, for a variable of so many elements."""
    return int(np.clip(_NUMBERS // size, 2**11, 2**14))


def integrate(chart: Chart, points: Array, rng: np.random.Generator) -> engine.WeightedSample:
    """``points`` are rough draws, in the chart's coordinates, or else one place to start from."""
    size = points.shape[1]
    if chart.discrete and (summed := _summed(chart, points, rng)):
        return summed

    def starts(count: int, rng: np.random.Generator) -> Array:
        """The scale is unknown, and so is where any other modes lie."""
        radii = np.geomspace(1e-3, 1e2, count)[:, None] * (1 + np.abs(points).mean(axis=0))
        return rng.choice(points, count) + rng.permutation(radii) * rng.normal(size=(count, size))

    gradient = chart.gradient
    target = engine.Target(
        size,
        function=gradient and (lambda rows: (chart.log_density(rows), gradient(rows))),
        values=chart.log_density,
        starts=starts,
        cost=_OPERATIONS_A_COORDINATE * size,
    )
    chains = np.array_split(points, _CHAINS) if len(points) > 1 else None
    keep = rows_to_hold(size)
    goal = _GOAL._replace(evaluations=_MOST_NUMBERS // size)
    return engine.integrate(target, goal, rng, chains=chains, starts=points[:1], keep=keep).sample


def _summed(chart: Chart, points: Array, rng: np.random.Generator) -> engine.WeightedSample | None:
    """The sum over a box around the draws, if it is small and has next to no mass on its faces."""
    low, high = np.round(points.min(axis=0)), np.round(points.max(axis=0))
    margin = 1 + (high - low) // 3
    low, high = (low - margin).astype(int), (high + margin).astype(int)
    ranges = dict(enumerate(zip(low.tolist(), high.tolist(), strict=True)))
    target = engine.Target(len(low), values=chart.log_density, ranges=ranges)
    if not is_summable(target, _GOAL):
        return None
    sample = engine.integrate(target, _GOAL, rng).sample
    on_faces = ((sample.points == low) | (sample.points == high)).any(axis=1)
    if sample.weights[on_faces].sum() > TOLERANCE / 10:
        return None
    count = rows_to_hold(len(low))
    drawn = rng.choice(sample.points, count, p=sample.weights)
    return replace(
        sample,
        points=drawn + rng.uniform(-0.5, 0.5, drawn.shape),  # as the chart spreads each state
        weights=np.full(count, 1 / count),
        replicates=np.arange(count) % REPLICATES,
    )


def measure(
    chart: Chart, points: Array, level: float, rng: np.random.Generator
) -> tuple[Observation, engine.WeightedSample | None]:
    """Whether the density totals 1, and weighted points of it if they can be relied on."""
    if not np.isfinite(points).all():
        return ON_THE_EDGE, None
    if np.isneginf(chart.log_density(points[:64])).all():
        return NO_MASS, None
    try:
        sample = integrate(chart, points, rng)
    except InputError:
        sample = None
    if sample is None or sample.doubts:
        detail = "could not be integrated, being too far from normal or not −∞ outside its support"
        return Observation("density", "untested", detail), None
    log_mass, se = sample.diagnosis.value, sample.diagnosis.se
    total = float(np.exp(log_mass))
    detail = f"{'sums' if chart.discrete else 'integrates'} to {with_error(total, total * se)}"
    if abs(log_mass) > TOLERANCE + stats.t(REPLICATES - 1).isf(level / 2) * se:
        return Observation("density", "fail", detail, total, total * se), sample
    if se <= _USEFUL_ERROR:
        return Observation("density", "pass", detail, total, total * se), sample
    detail = f"{detail}, which is too rough to show a small slip"
    return Observation("density", "untested", detail), sample
