"""The integral of a density with too many modes to weigh one by one, which lie on a grid.

If valleys cut across several coordinates, the side of each that a point lies on is taken as a
discrete state. The proposal for discrete states then gives each cell of the grid its place and,
from weighted points, its probability.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from twinbayes.evidence.budget import Goal
from twinbayes.evidence.diagnose import judge
from twinbayes.evidence.pieces import Integral, whole
from twinbayes.evidence.run import Chains
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array, Estimate

type Cuts = Mapping[int, Array]
"""For some coordinates, where their valleys lie, in rising order."""


def occupied(cuts: Cuts, draws: Points) -> int:
    """The number of cells that hold a draw."""
    return np.unique(_with_sides(cuts, draws).states, axis=1).shape[1] if cuts else 1


def by_cells(
    target: Target, chains: Chains, cuts: Cuts, rng: np.random.Generator, goal: Goal
) -> Integral:
    """The ``target`` has no discrete states of its own."""
    size = target.size

    def in_own_cell(rows: Array) -> tuple[Array, Array]:
        values, gradients = target.function(rows[:, :size])
        own = np.all(rows[:, size:] == _sides(cuts, rows.T).T, axis=1)
        return np.where(own, values, -np.inf), np.pad(gradients, [(0, 0), (0, len(cuts))])

    ranges = {size + i: (0, len(valleys)) for i, valleys in enumerate(cuts.values())}
    wider = replace(target, function=in_own_cell, size=size + len(cuts), ranges=ranges)
    found = whole(wider, chains._replace(draws=_with_sides(cuts, chains.draws)), rng, goal)
    target.evaluations, target.undefined = wider.evaluations, wider.undefined
    figures = {**found.estimate.diagnostics, "modes": occupied(cuts, chains.draws)}
    estimate = _excused(replace(found.estimate, diagnostics=figures))
    return found._replace(estimate=estimate, with_states=partial(_with_sides, cuts))


def _excused(estimate: Estimate) -> Estimate:
    """Draws may favour some cells. That is harmless if the points alone make the estimate."""
    figures = estimate.diagnostics
    by_points = figures["excess_by_draws"] <= estimate.se
    if estimate.reliable or not by_points or any(judge({**figures, "mismatch": 0})):
        return estimate
    message = (
        "The posterior has many modes, and the draws do not visit them in proportion. The evidence "
        "weighs them by points of its own and is not affected, but any other summary of these "
        "draws is."
    )
    return replace(estimate, reliable=True, warnings=(message,))


def _with_sides(cuts: Cuts, points: Points) -> Points:
    return points._replace(states=_sides(cuts, points.x))


def _sides(cuts: Cuts, x: Array) -> Array:
    return np.array([np.searchsorted(valleys, x[row]) for row, valleys in cuts.items()])
