"""First flows, in closed form from rough draws and the gradients there."""

import numpy as np
from scipy.special import ndtri

from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.layers import NO_LABELS, Affine, Layer, Placement
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.proposals.warp import Warp
from twinbayes._integrate.target import Points
from twinbayes.values import Array

_STRETCH = 0.65  # tuned on the zoo
_LEAST_CURVATURE = 1e-3  # the variance of the gradient, where that of the draws is 1


def gaussian_flow(draws: Points, states: States, *, scores: bool, warped: bool) -> Flow:
    """A Gaussian, or with ``warped`` a Gaussian copula with the draws' margins.

    ``scores`` says whether to use the gradients. They mislead where the density drops to zero at
    an edge.
    """
    if not len(draws.x):
        return Flow(states, (), stretch=1.0)
    labels = states.labels(draws.states)
    layers: list[Layer] = [placement(draws.x, labels)]
    draws = pull_back((layers[0],), draws, labels)
    if warped:
        layers.insert(0, Warp.onto(draws.x))
        draws = pull_back((layers[0],), draws, labels)
    x, gradient = draws.x, draws.gradient
    usable = np.isfinite(gradient).all(axis=0)
    if scores and usable.mean() > 0.9:
        layers.insert(0, _score_matched(x[:, usable], gradient[:, usable]))
    else:
        layers.insert(0, Affine(np.column_stack([x.mean(axis=1), root_covariance(x)])))
    return Flow(states, tuple(layers), stretch=usual_stretch(len(x)))


def independent_flow(draws: Points, states: States) -> Flow:
    """The score-matched Gaussian with no correlations, for draws too few to show them."""
    labels = states.labels(draws.states)
    outer = placement(draws.x, labels)
    x, _, _, gradient = pull_back((outer,), draws, labels)
    ratios = x.std(axis=1) / gradient.std(axis=1)
    usable = np.isfinite(ratios) & (ratios > 0) & (ratios < _LEAST_CURVATURE**-0.5)
    variances = np.where(usable, ratios, 1)
    mean = x.mean(axis=1) + np.where(usable, variances * gradient.mean(axis=1), 0)
    inner = Affine(np.column_stack([mean, np.diag(np.sqrt(variances))]))
    return Flow(states, (inner, outer), usual_stretch(len(x)))


def pull_back(layers: tuple[Layer, ...], points: Points, labels: Array = NO_LABELS) -> Points:
    """Points with their log density and gradient, as they are on the way into ``layers``."""
    y, states, log_density, gradient = points
    for layer in reversed(layers):
        y, log_det = layer.inverse(y, labels)
        trace = layer.trace(y, labels, np.zeros_like(y))
        log_density, gradient = log_density + log_det, trace.pullback(gradient - trace.score)[0]
    return Points(y, states, log_density, gradient)


def usual_stretch(dimension: int) -> float:
    """How much wider than the fit to draw. This costs a like share of points in any dimension."""
    return _STRETCH / dimension**0.25


def placement(x: Array, labels: Array) -> Placement:
    """Ridge regressions on the labels: of the draws, and of their residuals' log sizes."""
    centre = x.mean(axis=1)
    weights = np.zeros((2, len(x), len(labels)))
    if len(labels) > 1:
        centred = labels[1:] - labels[1:].mean(axis=1, keepdims=True)
        hat = np.linalg.solve(centred @ centred.T + 3 * np.eye(len(centred)), centred).T
        weights[0, :, 1:] = (x - centre[:, None]) @ hat
        x = x - weights[0] @ labels
        centre = x.mean(axis=1)
        x = x - centre[:, None]
        weights[1, :, 1:] = np.log(np.abs(standardise(x)) + 0.01) @ hat
        x = x * np.exp(-weights[1] @ labels)
    weights[:, :, 0] = centre, np.log(_spread(x))
    return Placement(weights.reshape(-1, len(labels)))


def _score_matched(x: Array, gradient: Array) -> Affine:
    """The Gaussian whose score best matches the gradients. Exact if the posterior is Gaussian.

    Its covariance S solves S G S = C, for the covariances C of the draws and G of the gradients.
    Where the draws are white that is G^(−1/2). Its mean is the draws' plus S times the gradients'.
    """
    root = root_covariance(x)
    white = root.T @ gradient
    curvatures, axes = np.linalg.eigh(np.atleast_2d(np.cov(white, bias=True)))
    # Too few draws, or a density that is log-linear, leave directions with no curvature to go by.
    root = root @ (axes * np.where(curvatures > _LEAST_CURVATURE, curvatures, 1) ** -0.25)
    mean = x.mean(axis=1) + root @ (root.T @ gradient.mean(axis=1))
    return Affine(np.column_stack([mean, root]))


def root_covariance(x: Array) -> Array:
    """A triangular square root by QR, which keeps the digits that forming the covariance loses."""
    size, n = x.shape
    ridge = 1e-12 if n > 2 * size else 0.5
    centred = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(n)
    return np.linalg.qr(np.vstack([centred.T, ridge * np.eye(size)]), mode="r").T


def normal_scores(x: Array) -> Array:
    """Each row's ranks, as quantiles of a standard normal."""
    return ndtri((np.arange(x.shape[1]) + 0.5) / x.shape[1])[x.argsort(axis=1).argsort(axis=1)]


def standardise(x: Array) -> Array:
    return (x - x.mean(axis=1, keepdims=True)) / _spread(x)[:, None]


def _spread(x: Array) -> Array:
    """Each row's standard deviation, or 1 for a row that never moved."""
    return np.where(np.ptp(x, axis=1) > 0, x.std(axis=1), 1.0)
