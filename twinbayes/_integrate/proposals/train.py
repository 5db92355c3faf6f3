"""Refine a flow on its own points, by Adam on a path gradient.

The direction is E[ω · (∇ log p − ∇ log f) · ∂x/∂weights] over the fit's points x. With ω = 1 it
descends KL(f ‖ p), which leaves the tails too thin; with ω = p/f it descends KL(p ‖ f) (Vaitl and
others 2022), but is noisy. A power between does best. Either way the noise vanishes as the fit
becomes exact, so a few hundred small batches do what millions of posterior draws could not.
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
BATCH = 256
_RATE = 0.06
_FAR = 0.2  # a mean score residual below this slows the steps in proportion
_MEMORY_OF_MEAN, _MEMORY_OF_SQUARE = 0.7, 0.9  # Adam's β₁ and β₂
_WARM_UP = 10  # steps
_WEIGHT_POWER = 0.35
_THRIFTY_STEPS = (60, 100, 200)  # on the draws alone, and then after each batch of new points

type Ascent = tuple[list[Array], float]
"""The direction for each layer's weights, and the mean size of the score residual in z."""


class Passage(NamedTuple):
    """Points that have been through the layers: log f and its gradient there, and the way back."""

    x: Array
    log_fit: Array
    score: Array
    pullbacks: list[Pullback]


def train(flow: Flow, target: Target, steps: int, rng: np.random.Generator) -> Flow:
    """Take ``steps`` steps, each on ``BATCH`` new points."""
    uniforms = sobol.stream(flow.states.n_uniforms + target.dimension, rng)

    def ascent(flow: Flow) -> Ascent:
        z, states = flow.base(uniforms(BATCH // 2).T)
        log_control = np.tile(log_normal(z) - flow.log_stretched(z), 2)
        z, states = np.hstack([z, -z]), np.tile(states, 2)
        path = follow(flow, z, states)
        points = target.at(path.x, states)
        log_weight = _WEIGHT_POWER * (points.log_density - path.log_fit) + log_control
        return _ascent(path, points.gradient, log_weight)

    return _adam(flow, ascent, steps)


def train_thriftily(
    flow: Flow, target: Target, known: Points, evaluations: float, rng: np.random.Generator
) -> Flow:
    """Where evaluations are scarce, every one is kept and trained on again and again.

    With their weights the ``known`` draws and the new points stand for the posterior.
    """
    count = int(max(evaluations, 0) / (len(_THRIFTY_STEPS) - 1))
    log_weight = np.zeros(known.x.shape[1])
    log_integral = np.median(known.log_density - flow.at(known.x, known.states).log_fit)
    for done, steps in enumerate(_THRIFTY_STEPS):
        if done and count:
            own = flow.transport(rng.random((flow.states.n_uniforms + len(known.x), count)))
            points = target.at(own.x, own.states)
            more = points.log_density - own.log_q - log_integral
            known = known.joined(points.take(usable := np.flatnonzero(np.isfinite(more))))
            log_weight = np.append(log_weight, more[usable])
        flow = _retrain(flow, known, log_weight, steps, rng)
    return flow


def _retrain(
    flow: Flow, points: Points, log_weight: Array, steps: int, rng: np.random.Generator
) -> Flow:
    def ascent(flow: Flow) -> Ascent:
        chosen = rng.choice(len(log_weight), min(BATCH, len(log_weight)), replace=False)
        batch = points.take(chosen)
        path = follow(flow, flow.inverse(batch.x, batch.states)[0], batch.states)
        return _ascent(path, batch.gradient, log_weight[chosen])

    return _adam(flow, ascent, steps)


def _adam(flow: Flow, ascent: Callable[[Flow], Ascent], steps: int) -> Flow:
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
        rate = _RATE * min(distance / _FAR, 1) * min(step / _WARM_UP, 1) * (1 - step / (steps + 1))
        for i, change in zip(moving, np.split(rate * pace * mean / size, ends[:-1]), strict=True):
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


def _ascent(path: Passage, target_score: Array, log_weight: Array) -> Ascent:
    residual = target_score - path.score
    usable = np.isfinite(residual.sum(axis=0) + log_weight)
    log_weight = np.where(usable, log_weight, -np.inf)
    # No handful of points may decide a step, as they would while the fit is poor.
    weights = np.exp(np.minimum(log_weight - np.sort(log_weight)[-len(usable) // 16], 1))
    g, gradients = np.where(usable, residual * (weights / weights.sum()), 0), []
    for pullback in reversed(path.pullbacks):
        g, gradient = pullback(g)
        gradients.append(gradient)
    return gradients[::-1], np.abs(g).sum() / len(g)


def _layers(flow: Flow) -> tuple[Layer, ...]:
    """Only a flow made of layers with derivatives can be trained."""
    return cast("tuple[Layer, ...]", flow.layers)


def _moved(layer: Layer, change: Array) -> Layer:
    weights = layer.weights + change.reshape(layer.weights.shape)
    return replace(layer, weights=weights)  # type: ignore[type-var]  # every layer is a dataclass


def _flatten(arrays: Sequence[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
