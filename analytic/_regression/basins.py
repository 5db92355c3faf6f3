"""Search for the modes of a regression's posterior, and estimate their masses roughly.

Under a heavy-tailed prior either of two alike columns may explain y while the other stays near 0,
and nothing of the second mode shows from inside the first. In a basin, each coefficient is either
held by one of the prior's peaks or left to the data. Basins are searched best first.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from twinbayes.analytic._regression.sequential import Sites, Target
from twinbayes.analytic._regression.tabulated import SCORES, TabulatedPriors
from twinbayes.values import Array

_MOST_PEAKS = 4
_DEPTH = 15  # nats below the best basin, down to which neighbours are still visited
_KEPT = 128


class Basins(NamedTuple):
    """One a row: its sites, the Gaussian mean + colour @ z that they give, and its log mass."""

    precision: Array
    shift: Array
    mean: Array
    colour: Array
    log_mass: Array

    @property
    def shares(self) -> Array:
        return softmax(self.log_mass)

    def sites(self, index: int) -> Sites:
        var = np.square(self.colour[index]).sum(1)
        return Sites(self.precision[index], self.shift[index], self.mean[index], var)


def search(target: Target, priors: TabulatedPriors, start: Array) -> Basins:
    """The heaviest basins that can be reached from the point ``start``, or from the extremes."""
    peaks, p = _peaks(priors), start.size
    distances = np.abs(start[:, None] - peaks[0]) / peaks[1]
    first = np.where(distances.min(1) < 3, distances.argmin(1), -1)  # −1: left to the data
    fresh = {tuple(first), (0,) * p, (-1,) * p}
    seen: dict[tuple[int, ...], float] = {}
    waiting: set[tuple[int, ...]] = set()
    while len(seen) < max(3 * p**2, 2048):
        listed = sorted(fresh)
        for i in range(0, len(listed), _KEPT):
            block = listed[i : i + _KEPT]
            seen.update(zip(block, _basins(target, priors, block).log_mass, strict=True))
        waiting |= fresh
        if (
            not waiting
            or seen[best := max(waiting, key=seen.__getitem__)] < max(seen.values()) - _DEPTH
        ):
            break
        waiting.remove(best)
        fresh = _neighbours(best, peaks[0].size) - seen.keys()
    return _basins(target, priors, sorted(seen, key=seen.__getitem__, reverse=True)[:_KEPT])


def _neighbours(states: tuple[int, ...], peaks: int) -> set[tuple[int, ...]]:
    """One coefficient changes its state, or two exchange theirs."""
    places = range(len(states))
    changes = [{j: state} for j in places for state in range(-1, peaks)]
    changes += [
        {j: states[k], k: states[j]} for j, k in combinations(places, 2) if states[j] != states[k]
    ]
    return {tuple(change.get(j, states[j]) for j in places) for change in changes}


def _peaks(priors: TabulatedPriors) -> tuple[Array, Array, Array]:
    """The place, width and log height of each of the prior's highest peaks."""
    bulk = np.abs(SCORES) < 2.5  # further out, a pole would pass for a peak of no width
    edges, mass = priors.quantiles[bulk], np.diff(ndtr(SCORES[bulk]))
    heights = np.round(np.log(mass / np.maximum(np.diff(edges), 1e-12 * priors.width)), 4)
    padded = np.pad(heights, 1, constant_values=-np.inf)
    tops = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    tops = tops[np.argsort(-heights[tops])[:_MOST_PEAKS]]
    widths = np.minimum(np.exp(-heights[tops]) / np.sqrt(2 * np.pi), priors.width)
    return (edges[tops] + edges[tops + 1]) / 2, widths, heights[tops]


def _basins(target: Target, priors: TabulatedPriors, listed: list[tuple[int, ...]]) -> Basins:
    """Laplace's approximation, with a Gaussian for a peak and a wide one for the rest."""
    states, (places, widths, heights) = np.array(listed), _peaks(priors)
    (count, p), free = states.shape, states < 0
    lengths = np.linalg.norm(target.design, axis=0)
    gap = np.linalg.norm(target.response - target.design.sum(1) * places[0])
    wide = 3 * np.maximum(gap / np.where(lengths > 0, lengths, np.inf), priors.width)
    centre, sd = np.where(free, places[0], places[states]), np.where(free, wide, widths[states])

    table = np.zeros((count, 2 * p, p + 1))
    table[:, :p] = np.column_stack([target.design, target.response])
    table[:, p:, :p], table[:, p:, p] = np.eye(p) / sd[:, None], centre / sd
    factor = np.linalg.qr(table, mode="r")
    colour = np.linalg.inv(factor[:, :p, :p])
    mean = (colour @ factor[:, :p, p:])[..., 0]

    # The prior's height where a free coefficient typically lies, which is not on a peak.
    typical = centre + np.copysign(
        np.hypot(mean - centre, np.linalg.norm(colour, axis=2)), mean - centre
    )
    inside = priors.log_density(np.clip(typical, *np.nextafter(priors.support, places[0])))
    log_heights = np.where(free, np.minimum(inside, heights[0]), heights[states]).sum(1)
    log_volume = np.log(np.abs(np.diagonal(colour, axis1=1, axis2=2))).sum(1)
    log_mass = log_heights + log_volume - factor[:, p, p] ** 2 / 2
    return Basins(sd**-2, centre / sd**2, mean, colour, log_mass)
