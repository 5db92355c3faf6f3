"""A density fitted to draws by one pass of Gaussianisation (Chen and Gopinath 2000).

Each layer is an invertible map toward the standard normal: a linear whitening, a monotone map of
each coordinate, or one of the radius. Nothing is trained, so a fit takes milliseconds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

from twinbayes.values import Array

_SCORES = np.linspace(-3, 3, 19)  # the normal scores at which a monotone map has its knots


class Layer(NamedTuple):
    """``forward`` gives the rows' images and log Jacobians."""

    forward: Callable[[Array], tuple[Array, Array]]
    backward: Callable[[Array], Array]


class Proposal(NamedTuple):
    """The distribution that its layers map to the standard normal."""

    layers: Sequence[Layer]

    def to_normal(self, points: Array) -> tuple[Array, Array]:
        """Each row's standard normal image, and the log density at the row."""
        log_density = np.zeros(len(points))
        for layer in self.layers:
            points, log_jacobian = layer.forward(points)
            log_density += log_jacobian
        constant = points.shape[1] * np.log(2 * np.pi)
        return points, log_density - (np.square(points).sum(axis=1) + constant) / 2

    def from_normal(self, points: Array) -> Array:
        """The inverse of ``to_normal``."""
        for layer in reversed(self.layers):
            points = layer.backward(points)
        return points


def gaussian(mean: Array, root: Array) -> Layer:
    """Whitens a Gaussian whose covariance has the triangular factor ``root``."""
    inverse = linalg.inv(root)
    log_jacobian = -np.log(np.abs(np.diag(root))).sum()
    return Layer(lambda x: ((x - mean) @ inverse.T, log_jacobian), lambda z: mean + z @ root.T)


def candidates(draws: Array) -> list[Proposal]:
    """Fits whose layers come in several orders; which is best depends on the distribution."""
    orders = [
        (_whitening, _radial),
        (_whitening, _marginal, _radial),
        (_marginal, _whitening, _marginal, _radial),
    ]
    fits = []
    for order in orders:
        layers, points = [], draws
        for fit in order:
            layers.append(fit(points))
            points = layers[-1].forward(points)[0]
        fits.append(Proposal(layers))
    return fits


def _whitening(draws: Array) -> Layer:
    return gaussian(draws.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(draws.T))))


def _marginal(draws: Array) -> Layer:
    """Piecewise linear in asinh x, so that the tails beyond the knots fall as powers."""
    low, centre, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    scale = high - low
    knots = np.quantile(np.arcsinh((draws - centre) / scale), special.ndtr(_SCORES), axis=0)

    def forward(x: Array) -> tuple[Array, Array]:
        u = (x - centre) / scale
        columns = [_linear(t, k, _SCORES) for t, k in zip(np.arcsinh(u).T, knots.T, strict=True)]
        z, slopes = np.transpose(columns, (1, 2, 0))
        return z, np.log(slopes / (scale * np.hypot(1, u))).sum(axis=1)

    def backward(z: Array) -> Array:
        columns = [_linear(t, _SCORES, k)[0] for t, k in zip(z.T, knots.T, strict=True)]
        return centre + scale * np.sinh(np.transpose(columns))

    return Layer(forward, backward)


def _radial(draws: Array) -> Layer:
    size, levels = draws.shape[1], special.ndtr(_SCORES)
    knots = np.quantile(np.log(np.linalg.norm(draws, axis=1)), levels)
    images = np.log(stats.chi.ppf(levels, size))

    def stretch(x: Array, source: Array, target: Array) -> tuple[Array, Array]:
        log_radius = np.log(np.linalg.norm(x, axis=1))
        image, slope = _linear(log_radius, source, target)
        return x * np.exp(image - log_radius)[:, None], np.log(slope) + size * (image - log_radius)

    return Layer(lambda x: stretch(x, knots, images), lambda z: stretch(z, images, knots)[0])


def _linear(x: Array, knots: Array, images: Array) -> tuple[Array, Array]:
    """Linear interpolation that carries on past the ends, and its slope."""
    cell = np.searchsorted(knots[1:-1], x)
    slope = (np.diff(images) / np.diff(knots))[cell]
    return images[cell] + slope * (x - knots[cell]), slope
