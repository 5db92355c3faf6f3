"""A normalised density close to the posterior, and the wider one that points are drawn from.

The fit q is a standard normal z passed through layers. Points come from r, in which z is first
stretched to sinh(b·y)/b with y standard normal. Its tails are heavier than the fit's, so weights
p/r stay bounded where the fit is too thin. That costs little, because q/r, whose mean is known to
be 1, serves as a control variate.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from twinbayes._numerics import sobol
from twinbayes.flow.layers import Bijection
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array


class Weighted(NamedTuple):
    """Points seen from the proposal: where they are in z, log(p/r) and log(q/r)."""

    z: Array
    states: Array
    log_weight: Array
    log_control: Array


class Proposal(NamedTuple):
    """Discrete states first, and then the continuous coordinates given them."""

    states: States
    layers: tuple[Bijection, ...]
    stretch: float

    def stream(
        self, target: Target, copies: int, rng: np.random.Generator
    ) -> Callable[[int], Array]:
        """A source of the uniform numbers that ``draw`` and ``base`` take."""
        rows = sobol.stream(self.states.n_uniforms + target.dimension, rng, copies)
        return lambda n: rows(n).T

    def draw(self, target: Target, uniforms: Array) -> Weighted:
        """An antithetic pair of weighted points for each column of uniform numbers."""
        return self.visit(target, uniforms)[1]

    def visit(self, target: Target, uniforms: Array) -> tuple[Points, Weighted]:
        """``draw``, with the points themselves."""
        z, states, log_control = self.base(uniforms)
        x, log_q = z, log_normal(z) + self.states.log_mass(states)
        labels = self.states.labels(states)
        for layer in self.layers:
            x, log_det = layer.forward(x, labels)
            log_q = log_q - log_det
        points = target.at(x, states, log_control)
        # A point that overflowed on its way through the layers has no weight.
        log_ratio = np.where(np.isfinite(log_q), points.log_density - log_q, -np.inf)
        return points, Weighted(z, states, log_ratio + log_control, log_control)

    def weigh(self, points: Points) -> Weighted:
        """The weights that these points would have had, had they been drawn."""
        z, log_q = points.x, self.states.log_mass(points.states)
        labels = self.states.labels(points.states)
        for layer in reversed(self.layers):
            z, log_det = layer.inverse(z, labels)
            log_q = log_q - log_det
        y = np.arcsinh(self.stretch * z) / self.stretch
        log_r = log_q + log_normal(y) - self._log_det(z)
        log_weight = np.nan_to_num(points.log_density - log_r, nan=np.inf, posinf=np.inf)
        return Weighted(z, points.states, log_weight, self._log_control(y, z))

    def base(self, uniforms: Array) -> tuple[Array, Array, Array]:
        """z, states and log(q/r): first for each column of ``uniforms``, then for its mirror."""
        y = ndtri(uniforms[self.states.n_uniforms :])
        z = np.sinh(self.stretch * y) / self.stretch
        states = self.states.draw(uniforms[: self.states.n_uniforms])
        return np.hstack([z, -z]), np.tile(states, 2), np.tile(self._log_control(y, z), 2)

    def _log_control(self, y: Array, z: Array) -> Array:
        return log_normal(z) - log_normal(y) + self._log_det(z)

    def _log_det(self, z: Array) -> Array:
        return np.log1p((self.stretch * z) ** 2).sum(axis=0) / 2


def log_normal(z: Array) -> Array:
    """The standard normal log density of each column."""
    return -0.5 * (np.einsum("ij,ij->j", z, z) + len(z) * np.log(2 * np.pi))
