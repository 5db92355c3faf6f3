"""Refine a proposal on its own points, by Adam on a path gradient.

The direction is E[ω · (∇ log p − ∇ log q) · ∂x/∂weights] over the fit's points x. With ω = 1 it
descends KL(q ‖ p), which leaves the tails too thin; with ω = p/q it descends KL(p ‖ q) (Vaitl and
others 2022), but is noisy. A power between does best. Either way the noise vanishes as the fit
becomes exact, so a few hundred small batches do what millions of posterior draws could not.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twinbayes.flow.layers import Layer
from twinbayes.flow.proposal import Proposal, log_normal
from twinbayes.flow.target import Target
from twinbayes.values import Array

BATCH = 256
_RATE = 0.06
_FAR = 0.2  # a mean score residual below this slows the steps in proportion
_MEMORY_OF_MEAN, _MEMORY_OF_SQUARE = 0.7, 0.9
_WEIGHT_POWER = 0.35


def train(proposal: Proposal, target: Target, steps: int, rng: np.random.Generator) -> Proposal:
    """Take ``steps`` steps, at a rate that rises briefly and then falls to nothing."""
    uniforms = proposal.stream(target, 1, rng)
    moving = [i for i, layer in enumerate(proposal.layers) if np.any(layer.pace)]
    layers = list(proposal.layers)
    pace = _flatten([np.broadcast_to(layers[i].pace, layers[i].weights.shape) for i in moving])
    ends = np.cumsum([layers[i].weights.size for i in moving])
    mean, square = np.zeros(len(pace)), np.zeros(len(pace))
    for step in range(1, steps + 1):
        gradients, distance = _ascent(proposal, target, uniforms(BATCH // 2))
        gradient = _flatten([gradients[i] for i in moving])
        if not np.isfinite(gradient @ gradient):
            continue
        mean += (1 - _MEMORY_OF_MEAN) * (gradient - mean)
        square += (1 - _MEMORY_OF_SQUARE) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _MEMORY_OF_SQUARE**step)) + 1e-300
        rate = _RATE * min(distance / _FAR, 1) * min(step / 10, 1) * (1 - step / (steps + 1))
        for i, change in zip(moving, np.split(rate * pace * mean / size, ends[:-1]), strict=True):
            layers[i] = _moved(layers[i], change)
        proposal = proposal._replace(layers=tuple(layers))
    return proposal


def _ascent(proposal: Proposal, target: Target, uniforms: Array) -> tuple[list[Array], float]:
    """The direction for each layer's weights, and the mean size of the score residual in z."""
    x, states, log_control = proposal.base(uniforms)
    labels = proposal.states.labels(states)
    log_q, score, pullbacks = log_normal(x) + proposal.states.log_mass(states), -x, []
    for layer in proposal.layers:
        x, log_det, score, pullback = layer.trace(x, labels, score)
        log_q = log_q - log_det
        pullbacks.append(pullback)
    points = target.at(x, states, log_control)
    residual, log_ratio = points.gradient - score, points.log_density - log_q
    usable = np.isfinite(residual.sum(axis=0) + log_ratio)
    log_weight = np.where(usable, _WEIGHT_POWER * log_ratio + log_control, -np.inf)
    # No handful of points may decide a step, as they would while the fit is poor.
    weights = np.exp(np.minimum(log_weight - np.sort(log_weight)[-BATCH // 16], 1))
    g, gradients = np.where(usable, residual * (weights / weights.sum()), 0), []
    for pullback in reversed(pullbacks):
        g, gradient = pullback(g)
        gradients.append(gradient)
    return gradients[::-1], np.abs(g).sum() / len(g)


def _moved(layer: Layer, change: Array) -> Layer:
    weights = layer.weights + change.reshape(layer.weights.shape)
    return replace(layer, weights=weights)  # type: ignore[type-var]  # every layer is a dataclass


def _flatten(arrays: Sequence[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
