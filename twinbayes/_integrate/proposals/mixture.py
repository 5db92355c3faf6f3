"""The proposal for the outer coordinates: a flow for each mode, and a Student-t beside each.

Each point is weighted by the whole mixture's density, whichever component made it (Veach and Guibas
1995), so the components need not keep to their own modes. A flow's tails are guessed from its bulk,
so the Student-t, which has only its mean and covariance, bounds the weights where that goes wrong.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.special import softmax

from twinbayes._integrate.hamiltonian import Chart, Position
from twinbayes._integrate.proposals.fit import root_covariance
from twinbayes._integrate.proposals.flow import Flow, Proposed, log_student_t, student_t
from twinbayes._integrate.proposals.layers import Layer
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.proposals.train import follow
from twinbayes._integrate.target import Target
from twinbayes.values import Array

_DEFENSIVE_SHARE = 1 / 16  # of the points, for each kind; a power of two keeps Sobol points even
_EVEN_SHARE = 1 / 8  # dealt out evenly among the modes, whose masses are known only roughly


class _StudentT(NamedTuple):
    """It is no part of the fit."""

    states: States
    centre: Array
    root: Array
    whitener: Array

    @classmethod
    def beside(cls, flow: Flow, dimension: int) -> "_StudentT":
        shape = flow.states.n_uniforms + dimension, max(512, 4 * dimension)
        x = np.nan_to_num(flow.transport(np.random.default_rng(0).random(shape)).x)
        x = np.clip(x, *np.quantile(x, [0.025, 0.975], axis=1, keepdims=True))
        spread = np.fmax(x.std(axis=1, keepdims=True), np.finfo(float).tiny)
        root = root_covariance(x / spread)
        whitener = np.linalg.inv(root) / spread.T
        return cls(flow.states, x.mean(axis=1, keepdims=True), spread * root, whitener)

    def transport(self, uniforms: Array, spare: Array) -> Proposed:
        choices, rest = np.split(uniforms, [self.states.n_uniforms])
        return self.at(self.centre + self.root @ student_t(rest, spare), self.states.draw(choices))

    def at(self, x: Array, states: Array) -> Proposed:
        log_q = log_student_t(self.whitener @ (x - self.centre)) + self.states.log_mass(states)
        log_q -= np.log(np.abs(np.diag(self.root))).sum()
        return Proposed(x, states, log_q, np.full(len(log_q), -np.inf))


@dataclass(frozen=True, eq=False)
class FlowMixture:
    """Over the coordinates of ``space``. The fit gives the flows their ``masses``.

    Annealing needs a normal base under every component, so it takes one that is not ``defended``.
    """

    space: Target
    flows: tuple[Flow, ...]
    masses: Array
    defended: bool = True

    @property
    def n_choices(self) -> int:
        """The leading uniform numbers, which choose the component and the discrete states."""
        return 1 + self.flows[0].states.n_uniforms

    @property
    def n_uniforms(self) -> int:
        """How many uniform numbers make a point."""
        return self.n_choices + self.space.dimension

    def transport(self, uniforms: Array) -> tuple[Array, Array, Array]:
        """A point for each row of uniform numbers, with log q and the control variate log(f/q)."""
        ends = np.cumulative_sum(self._shares, include_initial=True)
        picks, rest = np.searchsorted(ends[1:-1], uniforms[:, 0]), uniforms.T[1:]
        x = np.empty((self.space.dimension, len(picks)))
        states = np.empty((len(self.space.discrete), len(picks)), int)
        log_q, log_fit = np.empty((2, len(self._components), len(picks)))
        for k in np.unique(picks):
            own = np.flatnonzero(picks == k)
            spare = (uniforms[own, 0] - ends[k]) / self._shares[k]  # what the pick has not used
            found = self._components[k].transport(rest[:, own], spare)
            x[:, own], states[:, own], log_q[k, own], log_fit[k, own] = found
        for k, component in enumerate(self._components):
            others = np.flatnonzero(picks != k)
            if others.size:
                found = component.at(x[:, others], states[:, others])
                log_q[k, others], log_fit[k, others] = found[2:]
        return self.space.join(x, states), *self._combined(log_q, log_fit)

    def log_density(self, points: Array) -> tuple[Array, Array]:
        """log q and log(f/q) at each row."""
        return self._combined(*self._at(points))

    def responsibilities(self, points: Array) -> Array:
        """The probability that each flow (a row) made each point."""
        log_q = self._at(points)[0][: len(self.flows)]
        log_q = np.fmax(log_q + np.log(self.masses)[:, None], np.finfo(float).min)
        return softmax(log_q, axis=0)

    def chart(self, points: Array, rng: np.random.Generator) -> tuple[Chart, Array]:
        """Coordinates y through these points, each in a flow that could have made it."""
        log_q = self._at(points)[0] + np.log(self._shares)[:, None]
        picks = np.nanargmax(np.fmax(log_q, -1e300) + rng.gumbel(size=log_q.shape), axis=0)
        owners = [(np.flatnonzero(picks == k), self.flows[k]) for k in np.unique(picks)]
        x, states = self.space.split(points)
        for own, flow in owners:
            z = flow.inverse(x[:, own], states[:, own])[0]
            x[:, own] = np.arcsinh(flow.stretch * z) / flow.stretch

        def chart(y: Array) -> Position:
            x, (log_q, gradient) = np.empty(y.T.shape), (np.empty(len(y)), np.empty(y.shape))
            paths = []
            for own, flow in owners:
                z = np.sinh(flow.stretch * y[own].T) / flow.stretch
                paths.append(path := follow(flow, z, states[:, own]))
                x[:, own] = path.x
                log_q[own] = path.log_fit + flow.log_stretched(z) + (z**2).sum(axis=0) / 2
            moved = self.space.join(x, states)
            found = self.space.at(x, states)
            for (own, flow), path in zip(owners, paths, strict=True):
                g = path.pulled_back(found.gradient[:, own] - path.score)[1]
                wide = flow.stretch * y[own]
                by_z = g.T - np.sinh(wide) / flow.stretch
                gradient[own] = by_z * np.cosh(wide) + flow.stretch * np.tanh(wide) + y[own]
            log_q += y.shape[1] * np.log(2 * np.pi) / 2
            if len(self.flows) > 1:
                # Far out an inverse can fail, and lose the very flow that made the point.
                log_q = np.fmax(self.log_density(moved)[0], log_q + np.log(self._shares[picks]))
            return Position.of(y, moved, found.log_density - log_q, gradient)

        return chart, x.T.copy()

    @property
    def has_chart(self) -> bool:
        """Whether every layer has the derivatives that a chart needs."""
        layers = (cast("Layer", layer) for flow in self.flows for layer in flow.layers)
        return self.space.dimension > 0 and all(hasattr(layer, "trace") for layer in layers)

    @cached_property
    def _components(self) -> tuple[Flow | _StudentT, ...]:
        if not (self.defended and self.space.dimension):
            return self.flows
        flows = (
            flow._replace(defensive=_DEFENSIVE_SHARE / (1 - _DEFENSIVE_SHARE))
            for flow in self.flows
        )
        return (*flows, *(_StudentT.beside(flow, self.space.dimension) for flow in self.flows))

    @cached_property
    def _shares(self) -> Array:
        shares = (1 - _EVEN_SHARE) * self.masses + _EVEN_SHARE / len(self.masses)
        if len(self._components) == len(shares):
            return shares
        return np.outer([1 - _DEFENSIVE_SHARE, _DEFENSIVE_SHARE], shares).ravel()

    def _at(self, points: Array) -> tuple[Array, Array]:
        x, states = self.space.split(points)
        _, _, log_q, log_fit = zip(*(each.at(x, states) for each in self._components), strict=True)
        return np.array(log_q), np.array(log_fit)

    def _combined(self, log_q: Array, log_fit: Array) -> tuple[Array, Array]:
        """A component whose inverse overflows has no density there."""
        log_q = _log_mean(log_q, self._shares)
        return log_q, _log_mean(log_fit[: len(self.flows)], self.masses) - log_q


def _log_mean(logs: Array, shares: Array) -> Array:
    logs = np.fmax(logs, -np.inf)
    top = np.maximum(logs.max(axis=0), np.finfo(float).min)
    return top + np.log(shares @ np.exp(logs - top))
