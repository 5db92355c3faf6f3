"""An importance proposal for a density with one mode on a few unbounded coordinates.

A mixture of normals is fitted to the density by weighted EM (Cappé and others 2008). Each normal is
paired with a product of Cauchy densities, which keeps the weights bounded (Hesterberg 1995).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from twinbayes._numerics import sobol
from twinbayes.values import Array

# These were chosen by trial, on simplexes in up to 30 dimensions. They decide only the precision.
_FITTING_POINTS, _FITTING_ROUNDS = 2**13, 20
_CAUCHY_SHARE = 1 / 4
_WIDENING = 0.5  # over the dimension: the share by which a fitted variance is raised


class AdaptiveMixture(NamedTuple):
    """Component k is ``centres[k] + roots[k] @ z``, for a z that is normal or Cauchy.

    Their shares are equal and a power of 2, so that each gets whole nets of the Sobol points.
    """

    centres: Array
    roots: Array

    def transport(self, uniforms: Array) -> tuple[Array, Array]:
        """Points, and their log density under each component. The first column picks one."""
        picks, rest = np.divmod(uniforms[:, 0] * len(self.centres), 1)
        u = uniforms[:, 1 : 1 + self.centres.shape[1]]
        points = np.where(rest[:, None] < _CAUCHY_SHARE, np.tan(np.pi * (u - 0.5)), ndtri(u))
        for k, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[picks == k] = centre + points[picks == k] @ root.T
        squares, size = self.standardised(points) ** 2, u.shape[1]
        normal = np.log1p(-_CAUCHY_SHARE) - (squares.sum(2) + size * np.log(2 * np.pi)) / 2
        cauchy = np.log(_CAUCHY_SHARE) - np.log1p(squares).sum(2) - size * np.log(np.pi)
        log_units = -np.log(len(self.centres)) - np.linalg.slogdet(self.roots).logabsdet
        return points, np.logaddexp(normal, cauchy) + log_units[:, None]

    def standardised(self, points: Array) -> Array:
        """The z of each point under each component."""
        return (points - self.centres[:, None]) @ np.linalg.inv(self.roots).mT


def fit(
    log_density: Callable[[Array], Array], mode: Array, root: Array, components: int
) -> AdaptiveMixture:
    """From the normal about the ``mode`` whose covariance is ``root @ root.T``."""
    rng = np.random.default_rng(0)
    offsets = rng.normal(0, 0.5 * (components > 1), (components, mode.size)) @ root.T
    mixture = AdaptiveMixture(mode + offsets, np.tile(root, (components, 1, 1)))
    for _ in range(_FITTING_ROUNDS):
        points, each = mixture.transport(sobol.stream(mode.size + 1, rng)(_FITTING_POINTS))
        weights = softmax(log_density(points) - logsumexp(each, axis=0)) * softmax(each, axis=0)
        mixture = _refitted(mixture, points, weights + np.finfo(float).tiny)
    return mixture


def _refitted(mixture: AdaptiveMixture, points: Array, weights: Array) -> AdaptiveMixture:
    """One step of EM, in each component's own coordinates, damped where its points are few."""
    z, size = mixture.standardised(points), points.shape[1]
    weights = (weights / weights.sum(1, keepdims=True))[:, None]
    trust = 1 / (1 + 4 * size * weights @ weights.mT)
    shift = trust * weights @ z
    scatter = (weights * (z - shift).mT) @ (z - shift)
    # A little too wide costs less than a little too narrow.
    variances, axes = np.linalg.eigh(trust * (1 + _WIDENING / size) * scatter)
    roots = mixture.roots @ axes * np.sqrt(np.clip(variances[:, None] + 1 - trust, 1e-4, 1e4))
    centres = mixture.centres + (shift @ mixture.roots.mT)[:, 0]
    return AdaptiveMixture(centres, roots)
