"""A reference's functions of whole points, which come as the model declares its variables."""

import math
from typing import TYPE_CHECKING

import numpy as np

from twinbayes._pymc import Density
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, Point

if TYPE_CHECKING:
    from twinbayes._reference.importance import Integral

_LANDMARKS = 16


def log_posterior(density: Density, log_integral: float, point: Point) -> Array:
    """The normalised log density, without transforms."""
    draws, batch = _flattened(density, point)
    return density.log_joint(draws).reshape(batch) - log_integral


def log_weight(integral: "Integral", point: Point) -> Array:
    """log(posterior / proposal). NaN at a point that a transform cannot take."""
    integrand = integral.integrand
    draws, batch = _flattened(integrand.density, point)
    with quiet(), one_thread():
        rows = integrand.density.unconstrain(draws)
        usable, log_weights = np.isfinite(rows).all(axis=1), np.full(len(rows), np.nan)
        if usable.any():
            points = integrand.points(rows[usable], np.random.default_rng(0))
            log_weights[usable] = integral.placement.trial.proposal.log_weights(points)
    copies = sum(symmetry.log_copies for symmetry in integrand.symmetries)
    return log_weights.reshape(batch) + copies - integral.estimate.value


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
