"""The proposal's distribution over discrete states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twinbayes.values import Array

_MAX_LABELS = 128
_FEWEST_EFFECTIVE = 200  # weighted points


@dataclass(frozen=True)
class States:
    """A mixture of the joint states that were seen and of independent elements.

    The first part holds the dependence between elements. The second gives every state a chance.

    Attributes
    ----------
    seen, seen_mass
        Joint states, one a column, and their probabilities, which sum to less than 1.
    margins
        Each element's probabilities in the independent part.
    marked
        The (element, state) pairs that the continuous part is conditioned on, one a row.
    """

    seen: Array
    seen_mass: Array
    margins: Sequence[Array]
    marked: Array

    @classmethod
    def fit(cls, states: Array, counts: Sequence[int], weights: Array | None = None) -> "States":
        """From points, one a column, of elements that have ``counts`` states each.

        The points' ``weights``, if they have any, have a mean of 1.
        """
        if not counts:
            return cls(states[:, :0], np.empty(0), [], np.empty((0, 2), int))
        n = states.shape[1]
        tallies = [np.bincount(row, weights, k) for row, k in zip(states, counts, strict=True)]
        floor = min(0.1, 0.5 / len(counts))
        margins = [(1 - floor) * tally / n + floor / len(tally) for tally in tallies]
        _, first, which, repeats = np.unique(_key(states), True, True, True)
        # A state met once or twice says little about its own probability.
        seen_mass = 0.9 * np.bincount(which, weights) / n * (repeats > 2) * (len(counts) > 1)
        listed = np.flatnonzero(seen_mass)
        return cls(states[:, first[listed]], seen_mass[listed], margins, _commonest(tallies))

    def refitted(self, states: Array, weights: Array) -> "States":
        """With the probabilities of weighted points, and the same marked pairs."""
        if not (self.margins and weights.sum() ** 2 > _FEWEST_EFFECTIVE * (weights @ weights)):
            return self
        found = States.fit(states, [*map(len, self.margins)], weights / weights.mean())
        return replace(found, marked=self.marked)

    @property
    def n_uniforms(self) -> int:
        return len(self.margins) + bool(self.margins)

    def draw(self, uniforms: Array) -> Array:
        """One joint state for each column of ``n_uniforms`` uniform numbers."""
        states = np.empty((len(self.margins), uniforms.shape[1]), int)
        if self.margins:
            for row, margin, u in zip(states, self.margins, uniforms[1:], strict=True):
                row[:] = np.searchsorted(margin.cumsum()[:-1], u)
            choice = np.searchsorted(self.seen_mass.cumsum(), uniforms[0])
            listed = choice < len(self.seen_mass)
            states[:, listed] = self.seen[:, choice[listed]]
        return states

    def log_mass(self, states: Array) -> Array | float:
        if not self.margins:
            return 0.0
        terms = (np.log(margin)[row] for margin, row in zip(self.margins, states, strict=True))
        independent = sum(terms) + np.log1p(-self.seen_mass.sum())
        keys, log_masses = self._index
        places = np.searchsorted(keys[:-1], _key(states))
        listed = keys[places] == _key(states)
        return np.logaddexp(independent, np.where(listed, log_masses[places], -np.inf))

    def labels(self, states: Array) -> Array:
        """A row of ones, and a row for each marked pair that says whether it holds."""
        if not len(self.marked):
            return np.ones((1, 1))
        elements, values = self.marked.T
        return np.vstack([np.ones(states.shape[1]), states[elements] == values[:, None]])

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The seen states' sorted keys and log masses, closed by an entry of no mass."""
        keys = _key(self.seen)
        order = np.argsort(keys)
        return np.append(keys[order], np.uint64(0)), np.append(
            np.log(self.seen_mass[order]), -np.inf
        )


def _commonest(tallies: Sequence[Array]) -> Array:
    """The (element, state) pairs that occur most, leaving out each element's mode."""
    pairs = [
        (tally[state], element, state)
        for element, tally in enumerate(tallies)
        for state in np.argsort(-tally, kind="stable")[1:_MAX_LABELS]
    ]
    return np.array(sorted(pairs, reverse=True)[:_MAX_LABELS], int).reshape(-1, 3)[:, 1:]


def _key(states: Array) -> Array:
    """A 64-bit hash of each joint state."""
    factors = np.random.default_rng(0).integers(2**63, size=len(states), dtype=np.uint64)
    return (2 * factors + 1) @ states.astype(np.uint64)
