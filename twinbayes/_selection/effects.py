"""Integrate out the effects of a unit's own rows, and reweight only the other coordinates.

Without its rows an effect spreads out, and weights for that have no variance. But given the outer
coordinates s, small blocks of effects are independent, and the ratio is one of two integrals over a
block, N(s) / D(s) (Vehtari and others 2016). Each is a lattice rule about the block's own mode.
N's is shifted at random, and D's passes through the point at hand. That makes the estimates of N
and of 1 / D both unbiased, so the quadrature's error is noise in the weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp

from twinbayes._integrate import Structure, Target
from twinbayes._integrate.proposals.groups import (
    CHUNK,
    Groups,
    Lattice,
    independent_effects,
)
from twinbayes._integrate.proposals.laplace import Gaussians, Laplace
from twinbayes._pymc.integral import plain_target
from twinbayes._pymc.rows import MaskedModel
from twinbayes.values import Array

_NODES = {
    1: 7,
    2: 21,
    3: 55,
}  # by the effects in a block; each leaves a few percent of noise or less
_MOST_STATES = 64


@dataclass(frozen=True, eq=False)
class Effects:
    """Some ``variables`` whose ``positions`` fall into independent ``blocks``.

    They are all continuous, or all discrete with these ``ranges``. ``draws`` place their modes.
    """

    masked: MaskedModel
    variables: list[Array]
    positions: Array
    blocks: Array
    ranges: Array | None
    draws: Array

    @classmethod
    def of(
        cls,
        masked: MaskedModel,
        target: Target,
        structure: Structure,
        owned: Array,
        barred: Array,
        draws: Array,
    ) -> "Effects | None":
        """Of the variables with no ``barred`` coordinate, first those that single units own."""
        barred = np.concatenate(
            [barred, *structure.sums, target.discrete[np.array(target.state_counts) > _MOST_STATES]]
        )
        free = [x for x in target.variables.values() if x.size and not np.isin(x, barred).any()]
        free = [x for x in free if independent_effects(structure.hessian, [x])[0].size]
        if not free:
            return None
        free.sort(key=lambda x: (-owned[x].mean(), -x.size))
        discrete = free[0][0] in target.ranges
        free = free[:1] if discrete else [x for x in free if x[0] not in target.ranges]
        positions, blocks = independent_effects(structure.hessian, free)
        if discrete and np.bincount(blocks).max() > 1:
            return None
        ranges = np.array([target.ranges[i] for i in positions.tolist()]).T if discrete else None
        variables = [x for x in free if x[0] in positions]
        return cls(masked, variables, positions, blocks, ranges, draws)

    def of_rows(self, structure: Structure) -> csr_array:
        """Whether each row depends on each block."""
        assert structure.incidence is not None
        members = csr_array((np.ones(len(self.blocks)), (np.arange(len(self.blocks)), self.blocks)))
        return csr_array(structure.incidence[: self.masked.count][:, self.positions] @ members > 0)

    def log_integrals(self, kept: Array, points: Array, rng: np.random.Generator | None) -> Array:
        """Each block's with the ``kept`` rows, as (point, block).

        Without ``rng``, each rule passes through its point.
        """
        density = self.masked.density(kept)
        target, structure = plain_target(density).target, self.masked.structure(density)
        parts = np.array_split(points, 1 + points.size // CHUNK)
        if self.ranges is not None:
            groups = Groups.of(target, structure, self.positions, self.blocks)
            return np.vstack([logsumexp([*self._states(groups, x.copy())], axis=0) for x in parts])
        laplace = Laplace.of(target, structure._replace(sums=()), self.variables, self.draws)
        groups = Groups.of(target, structure, laplace.latent, laplace.groups)
        rule = _Rule(groups, _NODES[int(np.bincount(self.blocks).max())])
        return np.vstack([rule.log_integrals(laplace, x, rng) for x in parts])

    def _states(self, groups: Groups, points: Array) -> Iterator[Array]:
        assert self.ranges is not None
        low, high = self.ranges
        for state in range(np.max(high - low) + 1):
            points[:, self.positions] = np.minimum(low + state, high)
            yield np.where(low + state > high, -np.inf, groups.log_densities(points))


class _Rule(Lattice):
    """The engine's lattice rule, read block by block."""

    def log_integrals(
        self, laplace: Laplace, points: Array, rng: np.random.Generator | None
    ) -> Array:
        outer = points[:, laplace.outer]
        given = laplace.given(outer)
        if rng:
            shifts = rng.random(given.modes.shape)
        else:
            shifts = expit(given.whiten(points[:, laplace.latent]) / self._scale)
        table = self._table(partial(_points_at, laplace, outer, given), shifts)
        pivots = np.log(given.factors[:, given.sparsity.diagonal])[given.which]
        return logsumexp(table, axis=0) - np.add.reduceat(pivots, self._firsts, axis=1)


def _points_at(laplace: Laplace, outer: Array, given: Gaussians, z: Array) -> Array:
    return laplace.join(outer, given.modes + given.offsets(z))


def rounds(touched: csr_array, waiting: Array) -> Iterator[Array]:
    """Sets of the ``waiting`` units that share no block, so that one pass serves them all."""
    while waiting.size:
        taken, chosen = np.zeros(touched.shape[1], bool), np.zeros(len(waiting), bool)
        for i, unit in enumerate(waiting.tolist()):
            blocks = touched.indices[touched.indptr[unit] : touched.indptr[unit + 1]]
            if not taken[blocks].any():
                taken[blocks] = chosen[i] = True
        yield waiting[chosen]
        waiting = waiting[~chosen]
