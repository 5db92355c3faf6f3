"""The interface of a proposal for latent coordinates u, given the outer ones s.

One importance weight for very many coordinates has a variance that grows with their number. A
conditional that is close to p(u | s) leaves a weight that depends on s alone, so a hierarchical
model costs no more than its few scales would, and has no funnel.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from twinbayes._integrate.target import Target
from twinbayes.values import Array


class Completed(NamedTuple):
    """Whole points, and log p(s, u) / q(u | s), whose exponential has the mean p(s).

    ``unresolved`` marks those for which the conditional could not be found.
    """

    points: Array
    log_ratios: Array
    unresolved: Array


class ConditionalProposal(Protocol):
    """``marginal`` is a target for the outer coordinates alone, and may be ``exact`` or rough."""

    @property
    def outer(self) -> Array: ...
    @property
    def latent(self) -> Array: ...
    @property
    def marginal(self) -> Target: ...
    @property
    def exact(self) -> bool: ...

    def complete(self, outer: Array, rng: np.random.Generator) -> Completed:
        """Draw the latent coordinates for each row."""

    def log_ratios(self, points: Array, rng: np.random.Generator) -> Array:
        """Those that whole points would have had, had they been drawn."""


@dataclass(frozen=True, eq=False)
class NoLatent:
    """Every coordinate is an outer one."""

    marginal: Target
    exact = True

    @property
    def outer(self) -> Array:
        return np.arange(self.marginal.size)

    @property
    def latent(self) -> Array:
        return np.empty(0, int)

    def complete(self, outer: Array, rng: np.random.Generator) -> Completed:
        return Completed(outer, self.marginal.log_density(outer), np.zeros(len(outer), bool))

    def log_ratios(self, points: Array, rng: np.random.Generator) -> Array:
        return self.marginal.log_density(points)
