"""Refine a flow on its own points, by Adam on a path gradient.

The direction is E[ω · (∇ log p − ∇ log f) · ∂x/∂weights] over the fit's points x. With ω = 1 it
descends KL(f ‖ p), which leaves the tails too thin; with ω = p/f it descends KL(p ‖ f) (Vaitl and
others 2022), but is noisy. A power between does best. Either way the noise vanishes as the fit
becomes exact, so a few hundred small batches do what millions of posterior draws could not.

A fit's own points cannot show what it lacks, so each step also takes some rough draws, as points of
p. They cost no evaluation, and if they are wrong the exact fit is still where the steps end.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from twinbayes._integrate.proposals.flow import Flow, log_normal
from twinbayes._integrate.proposals.layers import Layer, Pullback
from twinbayes._integrate.target import Points, Target
from twinbayes._numerics import sobol
from twinbayes.values import Array

# These were tuned on the zoo.
_LEAST_BATCH, _MOST_BATCH, _USUAL_STEPS = 4, 256, 240
_MOST_REPLAYED, _OF_A_DRAW = 128, 0.5  # draws in a step, and the weight of one beside a new point
_CLIPPED = 3.0  # times the median residual
_RATE = 0.06
_FAR = 0.2  # a mean score residual below this slows the steps in proportion
_MEMORY_OF_MEAN, _MEMORY_OF_SQUARE = 0.7, 0.9  # Adam's β₁ and β₂
_WARM_UP = 10  # steps
_WEIGHT_POWER = 0.35

type Ascent = tuple[list[Array], float]
"""The direction for each layer's weights, and the mean size of the score residual in z."""


class Passage(NamedTuple):
    """Points that have been through the layers: log f and its gradient there, and the way back."""

    x: Array
    log_fit: Array
    score: Array
    pullbacks: list[Pullback]

    def pulled_back(self, g: Array) -> tuple[list[Array], Array]:
        """From a gradient in x, those in each layer's weights, and that in z."""
        gradients = []
        for pullback in reversed(self.pullbacks):
            g, gradient = pullback(g)
            gradients.append(gradient)
        return gradients[::-1], g


def train(
    flow: Flow, target: Target, draws: Points, evaluations: float, rng: np.random.Generator
) -> Flow:
    """On about that many new points, and on those of the rough ``draws`` that have a gradient."""
    uniforms = sobol.stream(flow.states.n_uniforms + target.dimension, rng)
    batch = 2 ** int(np.log2(np.clip(evaluations / _USUAL_STEPS, _LEAST_BATCH, _MOST_BATCH)))
    draws = draws.take(np.flatnonzero(np.isfinite(draws.gradient).all(axis=0)))
    size, n = draws.x.shape
    # A flow has about size² weights with which to overfit the draws.
    count = min(_MOST_REPLAYED, n // 4, 32 * n // size**2)

    def ascent(flow: Flow) -> Ascent:
        z, states = flow.base(uniforms(batch // 2).T)
        log_control = np.tile(log_normal(z) - flow.log_stretched(z), 2)
        known = draws.take(rng.choice(draws.x.shape[1], count, replace=False))
        z = np.hstack([z, -z, flow.inverse(known.x, known.states)[0]])
        path = follow(flow, z, np.hstack([states, states, known.states]))
        own = target.at(path.x[:, :batch], np.tile(states, 2))
        log_weights = _WEIGHT_POWER * (own.log_density - path.log_fit[:batch]) + log_control
        log_weights = np.where(np.isfinite(log_weights), log_weights, -np.inf)
        # No handful of points may decide a step, as they would while the fit is poor.
        weights = np.exp(np.minimum(log_weights - np.sort(log_weights)[-max(batch // 16, 2)], 1))
        weights = np.append(batch * weights / weights.sum(), np.full(count, _OF_A_DRAW))
        residuals = np.hstack([own.gradient, known.gradient]) - path.score
        if count:  # a draw far from the fit has no small weight to make up for its residual
            sizes = np.linalg.norm(path.pulled_back(residuals)[1][:, batch:], axis=0)
            weights[batch:] *= np.fmin(_CLIPPED * np.nanmedian(sizes) / sizes, 1)
        residuals *= weights / (batch + count * _OF_A_DRAW)
        gradients, by_z = path.pulled_back(np.where(np.isfinite(residuals.sum(0)), residuals, 0))
        return gradients, np.abs(by_z).sum() / size

    rate = _RATE * np.sqrt(min((batch + count) / _MOST_BATCH, 1))
    return _adam(flow, ascent, int(evaluations / batch), rate)


def _adam(flow: Flow, ascent: Callable[[Flow], Ascent], steps: int, rate: float) -> Flow:
    """Kingma and Ba's (2015) method, at a rate that rises briefly and then falls to nothing."""
    layers = list(_layers(flow))
    moving = [i for i, layer in enumerate(layers) if np.any(layer.pace)]
    if not moving:
        return flow
    pace = _flatten([np.broadcast_to(layers[i].pace, layers[i].weights.shape) for i in moving])
    ends = np.cumsum([layers[i].weights.size for i in moving])
    mean, square = np.zeros(len(pace)), np.zeros(len(pace))
    for step in range(1, steps + 1):
        gradients, distance = ascent(flow)
        gradient = _flatten([gradients[i] for i in moving])
        if not np.isfinite(gradient @ gradient):
            continue
        mean += (1 - _MEMORY_OF_MEAN) * (gradient - mean)
        square += (1 - _MEMORY_OF_SQUARE) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _MEMORY_OF_SQUARE**step)) + 1e-300
        share = min(distance / _FAR, 1) * min(step / _WARM_UP, 1) * (1 - step / (steps + 1))
        changes = rate * share * pace * mean / size
        for i, change in zip(moving, np.split(changes, ends[:-1]), strict=True):
            layers[i] = _moved(layers[i], change)
        flow = flow._replace(layers=tuple(layers))
    return flow


def follow(flow: Flow, z: Array, states: Array) -> Passage:
    """Take z through the layers, keeping their derivatives."""
    labels = flow.states.labels(states)
    x, log_fit, score, pullbacks = z, log_normal(z) + flow.states.log_mass(states), -z, []
    for layer in _layers(flow):
        x, log_det, score, pullback = layer.trace(x, labels, score)
        log_fit = log_fit - log_det
        pullbacks.append(pullback)
    return Passage(x, log_fit, score, pullbacks)


def _layers(flow: Flow) -> tuple[Layer, ...]:
    """Only a flow made of layers with derivatives can be trained."""
    return cast("tuple[Layer, ...]", flow.layers)


def _moved(layer: Layer, change: Array) -> Layer:
    weights = layer.weights + change.reshape(layer.weights.shape)
    return replace(layer, weights=weights)  # type: ignore[type-var]  # every layer is a dataclass


def _flatten(arrays: Sequence[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
