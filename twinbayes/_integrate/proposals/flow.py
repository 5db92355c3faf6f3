"""A normalising flow: a standard normal z passed through layers, given some discrete states.

The fit f is that flow. Points come from q, in which z is first stretched to sinh(b·y)/b with y
standard normal. Its tails are heavier than the fit's, so the weights p/q stay bounded where the fit
is too thin. That costs little, because f/q, whose mean is known to be 1, is a control variate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, gammaln, ndtri

from twinbayes._integrate.proposals.layers import Bijection
from twinbayes._integrate.proposals.states import States
from twinbayes.values import Array

_DEGREES = 4.0
_MOST_LOG_DET = 1e7  # beyond any that float64 can represent, and leaves eight decimals


class Proposed(NamedTuple):
    """Points, one a column, with the log densities of q and of the fit."""

    x: Array
    states: Array
    log_q: Array
    log_fit: Array


class Flow(NamedTuple):
    """Discrete states first, and then the continuous coordinates given them.

    A share ``defensive`` of the points have a Student-t z, which goes far out in all coordinates at
    once, as the log scales of a hierarchical model do (Hesterberg 1995).
    """

    states: States
    layers: tuple[Bijection, ...]
    stretch: float
    defensive: float = 0.0

    def transport(self, uniforms: Array, spare: Array | None = None) -> Proposed:
        """A point for each column: the states take the first uniform numbers, and z the rest.

        One ``spare`` uniform number for each picks the defensive points, and gives their radius.
        """
        z, states = self.base(uniforms)
        if spare is not None and (wide := np.flatnonzero(spare < self.defensive)).size:
            z[:, wide] = student_t(
                uniforms[self.states.n_uniforms :, wide], spare[wide] / self.defensive
            )
        x, labels = z, self.states.labels(states)
        log_det = np.zeros(z.shape[1]) - self.states.log_mass(states)
        for layer in self.layers:
            x, more = layer.forward(x, labels)
            log_det = log_det + more
        # A point that overflows has no weight, but keeps its f/q, whose mean must be 1.
        log_det = np.nan_to_num(log_det, nan=-_MOST_LOG_DET).clip(-_MOST_LOG_DET, _MOST_LOG_DET)
        return self._proposed(x, states, z, log_det)

    def at(self, x: Array, states: Array) -> Proposed:
        """The densities at given points."""
        return self._proposed(x, states, *self.inverse(x, states))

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

    def _proposed(self, x: Array, states: Array, z: Array, log_det: Array) -> Proposed:
        log_q = self.log_stretched(z)
        if share := self.defensive:
            log_q = np.logaddexp(log_q + np.log1p(-share), log_student_t(z) + np.log(share))
        return Proposed(x, states, log_q - log_det, log_normal(z) - log_det)


def student_t(uniforms: Array, radii: Array) -> Array:
    """Standard multivariate Student-t columns. One more uniform number gives each its radius."""
    return ndtri(uniforms) * np.sqrt(_DEGREES / chdtri(_DEGREES, np.clip(radii, 1e-12, 1 - 1e-12)))


def log_student_t(z: Array) -> Array:
    """Their log density."""
    power = (_DEGREES + len(z)) / 2
    constant = gammaln(power) - gammaln(_DEGREES / 2) - len(z) * np.log(_DEGREES * np.pi) / 2
    return constant - power * np.log1p(np.einsum("ij,ij->j", z, z) / _DEGREES)


def log_normal(z: Array) -> Array:
    """The standard normal log density of each column."""
    return -0.5 * (np.einsum("ij,ij->j", z, z) + len(z) * np.log(2 * np.pi))
