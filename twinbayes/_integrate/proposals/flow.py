"""A normalising flow: a standard normal z passed through layers, given some discrete states.

The fit f is that flow. Points come from q, in which z is first stretched to sinh(b·y)/b with y
standard normal. Its tails are heavier than the fit's, so the weights p/q stay bounded where the fit
is too thin. That costs little, because f/q, whose mean is known to be 1, is a control variate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from twinbayes._integrate.proposals.layers import Bijection
from twinbayes._integrate.proposals.states import States
from twinbayes.values import Array


class Proposed(NamedTuple):
    """Points, one a column, with the log densities of q and of the fit."""

    x: Array
    states: Array
    log_q: Array
    log_fit: Array


class Flow(NamedTuple):
    """Discrete states first, and then the continuous coordinates given them."""

    states: States
    layers: tuple[Bijection, ...]
    stretch: float

    def transport(self, uniforms: Array) -> Proposed:
        """A point for each column: the states take the first uniform numbers, and z the rest."""
        z, states = self.base(uniforms)
        x, labels, log_det = z, self.states.labels(states), -self.states.log_mass(states)
        for layer in self.layers:
            x, more = layer.forward(x, labels)
            log_det = log_det + more
        return Proposed(x, states, self.log_stretched(z) - log_det, log_normal(z) - log_det)

    def at(self, x: Array, states: Array) -> Proposed:
        """The densities at given points."""
        z, log_det = self.inverse(x, states)
        return Proposed(x, states, self.log_stretched(z) - log_det, log_normal(z) - log_det)

    def base(self, uniforms: Array) -> tuple[Array, Array]:
        """z and the states."""
        choices, rest = np.split(uniforms, [self.states.n_uniforms])
        return np.sinh(self.stretch * ndtri(rest)) / self.stretch, self.states.draw(choices)

    def inverse(self, x: Array, states: Array) -> tuple[Array, Array]:
        """z, and the log of the volume that the layers and the states spread it over."""
        labels, log_det = self.states.labels(states), np.zeros(x.shape[1])
        for layer in reversed(self.layers):
            x, more = layer.inverse(x, labels)
            log_det += more
        return x, log_det - self.states.log_mass(states)

    def log_stretched(self, z: Array) -> Array:
        """The log density of z under q."""
        wide = self.stretch * z
        return log_normal(np.arcsinh(wide) / self.stretch) - np.log1p(wide**2).sum(axis=0) / 2


def log_normal(z: Array) -> Array:
    """The standard normal log density of each column."""
    return -0.5 * (np.einsum("ij,ij->j", z, z) + len(z) * np.log(2 * np.pi))
