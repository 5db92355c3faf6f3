"""A mixture of flows, for a density with several modes or with tails that one flow may miss.

Each point is weighted by the whole mixture's density, whichever component made it (the balance
heuristic of Veach and Guibas 1995), so the components need not keep to their own modes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from twinbayes.flow.proposal import Proposal
from twinbayes.flow.target import Points
from twinbayes.values import Array

# A defensive component (Hesterberg 1995) is the same flow with much heavier tails. It costs at
# most its share of the points.
_DEFENSIVE_SHARE = 1 / 16
_DEFENSIVE_STRETCH = 2.5  # times the usual


class Mixture(NamedTuple):
    """Proposals on continuous coordinates, and the share of the points that each makes."""

    components: tuple[Proposal, ...]
    shares: Array

    def defended(self) -> "Mixture":
        """With a defensive component for each of these."""
        wide = (x._replace(stretch=_DEFENSIVE_STRETCH * x.stretch) for x in self.components)
        shares = np.outer([1 - _DEFENSIVE_SHARE, _DEFENSIVE_SHARE], self.shares).ravel()
        return Mixture((*self.components, *wide), shares)

    def transport(self, uniforms: Array) -> Array:
        """An antithetic pair of points, in adjacent rows, for each row of uniform numbers.

        The first column picks the component, and the others make the point.
        """
        picks = np.searchsorted(self.shares.cumsum()[:-1], uniforms[:, 0])
        points = np.empty((len(uniforms), 2, uniforms.shape[1] - 1))
        for k in np.unique(picks):
            component = self.components[k]
            x, states, _ = component.base(uniforms[picks == k, 1:].T)
            for layer in component.layers:
                x, _ = layer.forward(x, component.states.labels(states))
            points[picks == k] = x.reshape(len(x), 2, -1).T
        return points.reshape(2 * len(uniforms), -1)

    def log_terms(self, points: Array) -> Array:
        """log(share · density) of each component (rows) at each point."""
        unit = without_states(points, np.zeros(len(points)), np.zeros_like(points))
        log_densities = [-component.weigh(unit).log_weight for component in self.components]
        return np.log(self.shares)[:, None] + log_densities

    def log_density(self, points: Array) -> Array:
        """The normalised log density at each row."""
        return logsumexp(self.log_terms(points), axis=0)


def without_states(rows: Array, log_density: Array, gradients: Array) -> Points:
    """Points of a density that has no discrete coordinates, as the flow takes them."""
    return Points(rows.T.copy(), np.empty((0, len(rows)), int), log_density, gradients.T.copy())
