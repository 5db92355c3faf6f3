"""What a proposal may be missing beyond the furthest draws, where it has had to guess.

If its points there weigh less than a perfect fit's would, either the posterior ends, or it has
narrowed out of the proposal's sight, as in a funnel's neck. Few points cannot tell which.
"""

import numpy as np

from twinbayes._numerics.chains import effective_size
from twinbayes.values import Array

_RULE_OF_THREE = 3.0  # n independent draws all miss a mass of 3/n one time in twenty


class Outskirts:
    """Sums over the points that lie beyond the ``draws``, on each side of each coordinate.

    The draws are laid out as (coordinate, chain, draw).
    """

    def __init__(self, draws: Array) -> None:
        self._least, self._most = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
        self._unvisited = np.tile(_RULE_OF_THREE / effective_size(draws), 2)
        self._sums, self._count = np.zeros((2 * len(draws), 2)), 0

    def add(self, x: Array, weights: Array, controls: Array) -> None:
        """Take in points, one a column. ``controls`` are the weights of a perfect fit, over Z."""
        beyond = np.vstack([x < self._least[:, None], x > self._most[:, None]])
        self._sums += beyond @ np.column_stack([weights, controls])
        self._count += len(weights)

    def shortfall(self, evidence: float) -> float:
        """The largest share of the mass that a side lacks, and that the draws could have missed."""
        weights, controls = self._sums.T
        lacking = (controls - weights / evidence) / self._count
        return float(np.fmax.reduce(np.fmin(lacking, self._unvisited), initial=0))
