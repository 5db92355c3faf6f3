"""Groups of coordinates that are independent of one another given the rest.

One evaluation of the density's terms gives every group's own log density. So K evaluations give
each group's at K nodes, however many groups there are, and each then takes one node with
probability in proportion. Its weight is the sum over its nodes: a quadrature of its marginal.

A discrete group's nodes are its states. A continuous group's are a randomly shifted lattice rule
(Sloan and Joe 1994). Any point is a node of exactly one shift, so this is a proposal with a density
like any other, and the quadrature's error is noise in the weights and no bias.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, softmax

from twinbayes._integrate.proposals.conditional import Completed
from twinbayes._integrate.target import Structure, Target
from twinbayes._runtime.native import compiled
from twinbayes.values import Array

MOST_EFFECTS = 3  # in a group; the nodes of a lattice rule grow as a power of it
_MOST_STATES = 1024  # of a group
CHUNK = 2**18  # values in the arrays of one step, so that they stay in the processor's cache


def independent_effects(hessian: csr_array, variables: Iterable[Array]) -> tuple[Array, Array]:
    """The positions of as many variables as fall into small groups, and the group of each."""
    positions, groups = np.empty(0, int), np.empty(0, int)
    for variable in variables:
        more = np.concatenate([positions, variable])
        count, labels = connected_components(hessian[more][:, more], directed=False)
        if count > 1 and np.bincount(labels).max() <= MOST_EFFECTS < len(variable):
            positions, groups = more, labels
    order = np.argsort(groups, kind="stable")
    return positions[order], groups[order]


class Groups(NamedTuple):
    """``owners[group, term]`` says which terms of the density make each group's own."""

    target: Target
    structure: Structure
    positions: Array
    labels: Array
    owners: csr_array

    @classmethod
    def of(cls, target: Target, structure: Structure, positions: Array, labels: Array) -> "Groups":
        assert structure.incidence is not None
        members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
        touched = csr_array(structure.incidence[:, positions] @ members > 0)
        owners = csr_array(touched.multiply(touched.sum(axis=1)[:, None] == 1).T, dtype=float)
        owners.eliminate_zeros()
        return cls(target, structure, positions, labels, owners)

    def log_densities(self, points: Array) -> Array:
        """Each group's own, as (point, group)."""
        assert self.structure.terms
        self.target.evaluations += len(points)
        step = max(1, 4 * CHUNK // self.owners.shape[1])
        parts = (points[i : i + step] for i in range(0, len(points), step))
        found = np.vstack([(self.owners @ self.structure.terms(x).T).T for x in parts])
        return np.where(found < np.inf, found, -np.inf)


def _chosen(table: Array, given: Array | np.random.Generator) -> tuple[Array, Array]:
    """A node from each ``table[:, point, group]`` of log weights, and the log chance of all."""
    # Where every node is impossible, any will do.
    weights = np.exp(np.fmax(table - table.max(axis=0), -700))
    if isinstance(given, np.random.Generator):
        level = given.random(weights.shape[1:]) * weights.sum(axis=0)
        given = np.zeros(level.shape, int)
        for row in weights[:-1]:
            level -= row
            given += level > 0
    chances = np.take_along_axis(weights, given[None], 0)[0] / weights.sum(axis=0)
    return given, np.log(chances).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Lattice:
    """A rule of ``nodes`` nodes for each continuous group, in coordinates z that whiten it."""

    groups: Groups
    nodes: int

    @cached_property
    def ranks(self) -> Array:
        """Each coordinate's place within its group."""
        return np.arange(len(self.groups.labels)) - self._firsts[self.groups.labels]

    def partners(self, rank: int) -> Array:
        """For each coordinate, the one of that rank in its group, or the last if there is none."""
        lasts = np.append(self._firsts[1:], len(self.ranks)) - 1
        return np.minimum(self._firsts + rank, lasts)[self.groups.labels]

    def draw(
        self, points_at: Callable[[Array], Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """z for ``count`` points, and its log density. ``points_at`` makes whole points of a z."""
        shifts = rng.random((count, len(self.ranks)))
        nodes, log_chance = _chosen(self._table(points_at, shifts), rng)
        z, log_base = self._node(shifts, nodes[:, self.groups.labels])
        return z, log_chance + log_base.sum(axis=1)

    def log_density(self, points_at: Callable[[Array], Array], z: Array) -> Array:
        """That of a given z, which is the first node of its own shift."""
        table = self._table(points_at, shifts := expit(z / self._scale))
        log_chance = _chosen(table, np.zeros(table.shape[1:], int))[1]
        return log_chance + self._node(shifts, 0)[1].sum(axis=1)

    def moments(self, points_at: Callable[[Array], Array], count: int) -> tuple[Array, Array]:
        """The mean and sd of each z for ``count`` points, by the rule at one fixed shift."""
        shifts = np.full((1, len(self.ranks)), 0.5 / self.nodes)
        weights = softmax(self._table(points_at, shifts.repeat(count, axis=0)), axis=0)
        z = np.array([self._node(shifts, node)[0] for node in range(self.nodes)])
        mean, square = ((weights[..., self.groups.labels] * x).sum(axis=0) for x in (z, z**2))
        return mean, np.sqrt(np.abs(square - mean**2))

    def _table(self, points_at: Callable[[Array], Array], shifts: Array) -> Array:
        table = np.empty((self.nodes, len(shifts), len(self._firsts)))
        for node, row in enumerate(table):
            z, log_base = self._node(shifts, node)
            row[:] = self.groups.log_densities(points_at(z)) - log_base
        return table

    def _node(self, shifts: Array, node: Array | int) -> tuple[Array, Array]:
        """Its z, and for each group the log of the density of nodes there."""
        offsets = np.atleast_2d(node * self._generator[self.ranks] % self.nodes / self.nodes)
        odds, products = np.empty(shifts.shape), np.ones((len(shifts), len(self._firsts)))
        shifts, offsets = map(np.ascontiguousarray, (shifts, offsets))
        _odds(shifts, offsets, self.groups.labels, odds, products)
        sizes = np.diff(self._firsts, append=len(self.ranks))
        log_base = np.log(products) + (np.log(self.nodes) - sizes * np.log(self._scale))
        return self._scale * np.log(odds), log_base

    @cached_property
    def _firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.groups.labels, prepend=-1))

    @cached_property
    def _generator(self) -> Array:
        return _korobov(self.nodes, int(self.ranks.max()) + 1)

    @cached_property
    def _scale(self) -> float:
        """It balances the gaps between the nodes against their reach."""
        return 0.45 * self.nodes ** (0.5 / len(self._generator))


@compiled
def _odds(shifts: Array, offsets: Array, labels: Array, odds: Array, products: Array) -> None:
    """u / (1 − u) at the shifted nodes u, and each group's product of u (1 − u).

    With logistic quantiles the integrand vanishes smoothly at both ends of (0, 1), and the rule
    converges faster than any power of the nodes.
    """
    for i in range(len(shifts)):
        for j in range(len(labels)):
            u = shifts[i, j] + offsets[min(i, len(offsets) - 1), j]
            u = min(max(u - (u >= 1), 1e-100), 1 - 1e-16)
            odds[i, j] = u / (1 - u)
            products[i, labels[j]] *= u * (1 - u)


@cache
def _korobov(nodes: int, dimension: int) -> Array:
    """The generator (1, a, a², …) whose nodes lie furthest apart on the torus."""
    generators = np.arange(1, nodes)[:, None] ** np.arange(dimension) % nodes
    steps = generators[:, None] * np.arange(1, nodes)[:, None] % nodes
    return generators[(np.minimum(steps, nodes - steps) ** 2).sum(axis=2).min(axis=1).argmax()]


@dataclass(frozen=True, eq=False)
class SummedStates:
    """The exact conditional of discrete coordinates that share no term of the density."""

    groups: Groups
    exact = False  # its marginal is, but has no gradient to fit a flow by

    @classmethod
    def of(cls, target: Target) -> "SummedStates | None":
        """For as many of the target's discrete arrays as are independent, if any are."""
        counts = np.zeros(target.size, int)
        counts[target.discrete] = target.state_counts
        arrays = [
            x
            for x in target.variables.values()
            if x.size > 1 and 0 < counts[x].max() <= _MOST_STATES
        ]
        if not (arrays and target.structure):
            return None
        structure, positions = target.structure(), np.empty(0, int)
        for array in sorted(arrays, key=len, reverse=True) if structure.terms else ():
            assert structure.incidence is not None
            more = np.union1d(positions, array)
            if structure.incidence[:, more].sum(axis=1).max() <= 1:
                positions = more
        if not positions.size:
            return None
        return cls(Groups.of(target, structure, positions, np.arange(positions.size)))

    @property
    def latent(self) -> Array:
        return self.groups.positions

    @cached_property
    def outer(self) -> Array:
        return np.setdiff1d(np.arange(self.groups.target.size), self.latent)

    @cached_property
    def marginal(self) -> Target:
        states = int(np.ptp(self._limits, axis=0).max()) + 1
        return self.groups.target.of_positions(self.outer, values=self._summed, price=states + 1)

    def complete(self, outer: Array, rng: np.random.Generator) -> Completed:
        points = np.empty((len(outer), self.groups.target.size))
        points[:, self.outer] = outer
        return Completed(points, self._log_ratios(points, rng), np.zeros(len(outer), bool))

    def log_ratios(self, points: Array, rng: np.random.Generator) -> Array:
        return self._log_ratios(points.copy(), None)

    def _summed(self, outer: Array) -> Array:
        return self.complete(outer, np.random.default_rng(0)).log_ratios

    def _log_ratios(self, points: Array, rng: np.random.Generator | None) -> Array:
        """With ``rng``, the states are drawn into ``points``."""
        (low, high), log_chance = self._limits, np.empty(len(points))
        step = max(1, CHUNK // (points.shape[1] * (1 + int(np.max(high - low)) // 32)))
        for part in (slice(i, i + step) for i in range(0, len(points), step)):
            rows = points[part]
            given = rng or (rows[:, self.latent] - low).astype(int)
            table = np.empty((int(np.max(high - low)) + 1, len(rows), len(low)))
            for state, row in enumerate(table):
                rows[:, self.latent] = np.minimum(low + state, high)
                row[:] = np.where(low + state > high, -np.inf, self.groups.log_densities(rows))
            states, log_chance[part] = _chosen(table, given)
            rows[:, self.latent] = np.minimum(low + states, high)
        return self.groups.target.log_density(points) - log_chance

    @cached_property
    def _limits(self) -> Array:
        return np.array([self.groups.target.ranges[i] for i in self.latent.tolist()]).T
