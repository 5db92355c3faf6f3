"""Grow a first flow into a flow that training can bend.

From the normal outward: a radial curve, a curve for each coordinate, a linear mixing, couplings,
the first flow's covariance as a triangle, and a curve for each of the model's own coordinates.
The triangle puts the coordinates that set the others' scales first, where the couplings read them.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from twinbayes._integrate.proposals.fit import normal_scores, root_covariance, standardise
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.layers import Affine, Coupling, Layer, Placement
from twinbayes._integrate.proposals.warp import Radial, Warp
from twinbayes._integrate.target import Points
from twinbayes.values import Array

_KNOTS = (0.0, -1.5, 1.5, -0.7, 0.7)


def deepen(flow: Flow, draws: Points) -> Flow:
    """The same fit, with layers added that start as the identity."""
    gaussian, *margins, placement = cast("tuple[Layer, ...]", flow.layers)
    x, labels = draws.x, flow.states.labels(draws.states)
    for layer in reversed(flow.layers[1:]):
        x, _ = layer.inverse(x, labels)
    size, order = len(x), scale_setters_first(x)
    mean, root = gaussian.weights[:, 0], gaussian.weights[:, 1:]
    triangle = np.linalg.qr(root[order].T, mode="r").T
    triangle = (triangle * np.sign(np.diag(triangle)))[np.argsort(order)]

    # A coordinate that the others pin down tightly can be moved only by that little.
    slack = np.minimum(1 / np.linalg.norm(np.linalg.inv(root), axis=0), 1)[:, None]
    outer = Warp.identity(size, 1.3 * slack)
    scale = np.exp(placement.weights[size:, :1])
    by_state = np.vstack([scale * slack, slack]) / np.sqrt(labels.sum(axis=0).mean())
    layers = (
        *_inner_layers(size),
        Affine(np.column_stack([mean, triangle])),
        replace(outer, weights=margins[0].weights) if margins else outer,
        Placement(placement.weights, by_state * (len(labels) > 1)),
    )
    return flow._replace(layers=layers)


def scale_setters_first(x: Array) -> Array:
    """Order the rows by how much they tell about the others' spread, as a funnel's neck does."""
    normal = normal_scores(x)
    whitener = np.linalg.inv(root_covariance(normal))
    residuals = whitener.T @ whitener @ normal  # each row less what the others predict of it
    spread = standardise(np.log(np.abs(standardise(residuals)) + 0.1))
    dependence = (normal @ spread.T / x.shape[1]) ** 2
    np.fill_diagonal(dependence, 0)
    return np.argsort(-dependence.sum(axis=1), kind="stable")


def _inner_layers(size: int) -> list[Layer]:
    """The first coordinates steer the rest most finely; one coupling lets the last steer them."""
    if size == 1:
        return []
    half = size // 2
    knots = {half: 1, 3: 3, 1: 5}  # by the number of coordinates that steer
    radial = [Radial.identity()] if size > 2 else []
    forward = [
        Coupling.identity(size, slice(0, split), slice(split, size), _KNOTS[:count])
        for split, count in knots.items()
        if split < size
    ]
    return [
        *radial,
        Warp.identity(size),
        Affine(np.eye(size, size + 1, 1), 0.8 / np.sqrt(size)),
        Coupling.identity(size, slice(half, size), slice(0, half), _KNOTS[: 5 if size < 4 else 1]),
        *forward,
    ]
