"""A reference's functions of whole points, which come as the model declares its variables."""

import math

import numpy as np

from twinbayes._pymc import Density
from twinbayes._pymc.integral import ModelIntegral
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, Point

_LANDMARKS = 16


def log_posterior(density: Density, log_integral: float, point: Point) -> Array:
    """The normalised log density, without transforms."""
    draws, batch = _flattened(density, point)
    return density.log_joint(draws).reshape(batch) - log_integral


@quiet()
def log_weight(integral: ModelIntegral, point: Point) -> Array:
    """log(posterior / proposal). NaN at a point that a transform cannot take."""
    model, sampler = integral.model, integral.sampler
    assert sampler
    draws, batch = _flattened(model.density, point)
    rows = model.density.unconstrain(draws)
    usable, log_weights = np.isfinite(rows).all(axis=1), np.full(len(rows), np.nan)
    if usable.any():
        points = model.points(rows[usable])
        inside = np.all(points == model.target.on_lattice(points), axis=1)
        with one_thread():
            found = sampler.weigh(model.target.on_lattice(points), np.random.default_rng(0))[0]
        log_weights[usable] = np.where(inside, found, np.nan)
    return log_weights.reshape(batch) - integral.estimate.value


@quiet()
def lacks_a_mode(integral: ModelIntegral, point: Point) -> bool:
    """Whether a search from these points finds mass that the weighted points miss."""
    model = integral.model
    assert integral.search
    rows = model.density.unconstrain(_flattened(model.density, point)[0])
    points = model.points(rows[np.isfinite(rows).all(axis=1)])
    return bool(np.any(points != model.target.on_lattice(points))) or integral.search(points)


def landmarks(density: Density, rows: Array) -> tuple[Point, Array]:
    """A few of the flat draws, as declared, and the log joint density at them."""
    point = density.constrain(rows[:_LANDMARKS], deterministics=False)
    return point, density.log_joint(point)


def _flattened(density: Density, point: Point) -> tuple[Point, tuple[int, ...]]:
    """With one leading axis, and the shape of those that it stands for."""
    example = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
    name, first = next((name, x) for name, x in example.items() if x.size)
    batch = np.shape(point[name])[: np.ndim(point[name]) - first.ndim + 1]
    return {
        name: np.reshape(point[name] if x.size else [], (math.prod(batch), *x.shape[1:]))
        for name, x in example.items()
    }, batch
