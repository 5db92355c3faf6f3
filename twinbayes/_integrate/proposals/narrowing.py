"""A lattice rule for groups that have no useful curvature, as with a kink or with two modes.

The rule first spans each group's rough draws. Down a funnel a group is far narrower than those, so
the rule then closes in on the moments that its own nodes show (Naylor and Smith 1982). That depends
on nothing but the outer coordinates, and so adds no bias.
"""

from dataclasses import dataclass

import numpy as np

from twinbayes._integrate.proposals.laplace import Gaussians
from twinbayes._integrate.proposals.latent import Latent
from twinbayes.values import Array

_NARROW = 0.6  # of a rule's width; a group with a smaller sd is closed in on
_LEAST_SHRINKAGE = 1 / 3  # in one round, as the nodes can show nothing finer
_MOST_ROUNDS = 16


@dataclass(frozen=True, eq=False)
class Narrowing(Latent):
    """Its ``laplace`` is ``without_newton``, and all of it is in the lattice's groups."""

    def given(self, outer: Array) -> Gaussians:
        assert self.lattice
        found, live = self.laplace.given(outer), np.arange(len(outer))
        found = found._replace(
            which=live,
            factors=found.factors[found.which],
            updates=found.updates[found.which],
            signs=found.signs[found.which],
        )
        for _ in range(_MOST_ROUNDS):
            some = found.take(live)
            points_at = self._points_at(outer[live], some, np.empty((len(live), 0)))
            means, sds = self.lattice.moments(points_at, len(live))
            narrow = sds < _NARROW
            found.modes[live] += some.offsets(np.where(narrow, means, 0))
            shrinkage = np.where(narrow, np.fmax(sds, _LEAST_SHRINKAGE), 1)
            found.factors[np.ix_(live, found.sparsity.diagonal)] /= shrinkage
            if not (live := live[(sds < _LEAST_SHRINKAGE).any(axis=1)]).size:
                break
        found.converged[live] = False
        return found
