"""Population Monte Carlo (Cappé and others 2008), for a density on a few unbounded coordinates.

A mixture of normals is fitted to the density by weighted EM. Each is paired with a product of
Cauchy densities, a defensive component (Hesterberg 1995) that keeps the weights bounded. Sobol
points then go through each component, and independent scrambles give the error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from twinbayes._numerics import sobol
from twinbayes._numerics.log_density import LogDensity
from twinbayes._numerics.tally import REPLICATES
from twinbayes._numerics.weighted_points import WeightedPoints
from twinbayes.values import Array

# These four were chosen by trial, on funnels, simplexes and mixtures in up to 30 dimensions.
_FITTING_POINTS = 2**13
_FITTING_ROUNDS = 20
_CAUCHY_SHARE = 1 / 8
_WIDENING = 0.5  # over the dimension: the share by which a fitted variance is raised
_FEWEST_POINTS = 16  # of any component, so that one whose share is underrated can recover


class Component(NamedTuple):
    """``centre + root @ z`` for a standard z, with a ``share`` of the points."""

    centre: Array
    root: Array
    share: float = 1.0

    def standardise(self, points: Array) -> Array:
        """The z of each row, as a column."""
        return np.linalg.inv(self.root) @ (points - self.centre).T

    @property
    def log_volume(self) -> float:
        """The log Jacobian of ``root``."""
        return float(np.linalg.slogdet(self.root)[1])


def integrate(
    log_density: LogDensity, modes: Sequence[Component], *, splits: int, points: int, seed: int = 0
) -> WeightedPoints:
    """About ``points`` weighted points. A mode starts as ``splits`` components."""
    rng = np.random.default_rng(seed)
    jitter = 0.5 * (splits > 1)
    components = [
        Component(centre + jitter * root @ rng.normal(size=centre.size), root, share / splits)
        for centre, root, share in modes
        for _ in range(splits)
    ]
    for _ in range(_FITTING_ROUNDS):
        components = _refit(components, *_draw(log_density, components, _FITTING_POINTS, rng))
    draws = [
        _draw(log_density, components, points // REPLICATES, rng)[:2] for _ in range(REPLICATES)
    ]
    return WeightedPoints(*map(np.stack, zip(*draws, strict=True)))


def _draw(
    log_density: LogDensity, components: Sequence[Component], size: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Points, their log weights, and each component's responsibility for each."""
    shares = np.outer(
        [component.share for component in components], [1 - _CAUCHY_SHARE, _CAUCHY_SHARE]
    )
    powers = np.round(np.log2(np.maximum(size * shares, _FEWEST_POINTS))).astype(int)
    points = np.concatenate(
        [
            component.centre
            + quantile(sobol.stream(component.centre.size, rng)(2**power)) @ component.root.T
            for component, pair in zip(components, powers, strict=True)
            for quantile, power in zip((ndtri, _cauchy_quantile), pair, strict=True)
        ]
    )
    log_unit = components[0].log_volume
    with np.errstate(over="ignore"):
        each = [
            _intensity(b, n, points, log_unit) for b, n in zip(components, 2**powers, strict=True)
        ]
    together = np.maximum(np.sum(each, axis=0), np.finfo(float).tiny)
    log_weights = log_density(points) + log_unit - np.log(together)
    return points, np.where(log_weights < np.inf, log_weights, -np.inf), each / together


def _intensity(component: Component, counts: Array, points: Array, log_unit: float) -> Array:
    """How many points a component and its Cauchy pair put into a volume of exp(log_unit)."""
    squares, size = component.standardise(points) ** 2, component.centre.size
    normal = counts[0] * np.exp(-squares.sum(0) / 2) / (2 * np.pi) ** (size / 2)
    cauchy = counts[1] / np.prod(np.pi * (1 + squares), axis=0)
    return (normal + cauchy) * np.exp(log_unit - component.log_volume)


def _refit(
    components: Sequence[Component], points: Array, log_weights: Array, responsibilities: Array
) -> list[Component]:
    """One step of EM, in each component's own coordinates, damped where its points are few."""
    refitted, size = [], points.shape[1]
    for component, weights in zip(components, softmax(log_weights) * responsibilities, strict=True):
        share = weights.sum()
        if not share > 1e-100:
            continue
        weights = weights / share
        trust = 1 / (1 + 4 * size * weights @ weights)
        z = component.standardise(points).T
        shift = trust * weights @ z
        scatter = (weights * (z - shift).T) @ (z - shift)
        # A little too wide costs less than a little too narrow.
        variances, axes = np.linalg.eigh(trust * (1 + _WIDENING / size) * scatter)
        root = component.root @ axes * np.sqrt(np.clip(variances + 1 - trust, 1e-4, 1e4))
        refitted.append(Component(component.centre + component.root @ shift, root, share))
    return refitted or list(components)


def _cauchy_quantile(u: Array) -> Array:
    return np.tan(np.pi * (u - 0.5))
