"""The local modes of a regression's posterior, each with a Laplace approximation of its mass.

Under a heavy-tailed prior either of two alike columns may explain y while the other stays near 0,
and nothing of the second mode shows from inside the first. A mode is named by its pattern: each
coefficient is either held at one of the prior's peaks, or left to the data. Patterns are searched
best first, by small changes. Several columns may also stand in for several others, with no good
pattern on the way between. Backward elimination finds those.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from twinbayes.analytic._regression import sequential
from twinbayes.analytic._regression.sequential import RegressionTarget, Sites
from twinbayes.analytic._regression.tabulated import SCORES, TabulatedPriors
from twinbayes.values import Array

type Pattern = tuple[int, ...]
"""For each coefficient, the number of the peak that holds it, or ``_FREE``."""

_FREE = -1
_MOST_PEAKS = 4
_DEPTH = 15  # nats below the best mode, down to which neighbours are still visited
_KEPT = 128
_MOST_ELIMINATIONS = 32
_MOST_PATTERNS = 2048  # visited, unless many columns need more
_ALIKE = 0.3  # the correlation from which two columns are tried in each other's place


class Modes(NamedTuple):
    """One a row: its sites, the Gaussian mean + colour @ z that they give, its t and log mass."""

    precision: Array
    shift: Array
    mean: Array
    colour: Array
    t: Array
    log_mass: Array

    @property
    def shares(self) -> Array:
        return softmax(self.log_mass)

    def sites(self, index: int) -> Sites:
        var = np.square(self.colour[index]).sum(1)
        return Sites(self.precision[index], self.shift[index], self.mean[index], var)


def search(target: RegressionTarget, priors: TabulatedPriors, start: Sites) -> Modes:
    """The heaviest modes that can be reached from the mean of ``start``, or from the extremes."""
    peaks, p, t = _peaks(priors), start.mean.size, sequential.typical_t(target, start)
    distances = np.abs(start.mean[:, None] - peaks[0]) / peaks[1]
    first = np.where(distances.min(1) < 3, distances.argmin(1), _FREE)
    fresh = {tuple(first), (0,) * p, (_FREE,) * p} | _eliminated(target, priors, t)
    pairs = _exchangeable(target, peaks[0].size)
    seen: dict[Pattern, float] = {}
    waiting: set[Pattern] = set()
    while len(seen) < max(3 * len(pairs) + 6 * p, _MOST_PATTERNS):
        listed = sorted(fresh)
        for i in range(0, len(listed), _KEPT):
            block = listed[i : i + _KEPT]
            seen.update(zip(block, _laplace(target, priors, t, block).log_mass, strict=True))
        waiting |= fresh
        if (
            not waiting
            or seen[best := max(waiting, key=seen.__getitem__)] < max(seen.values()) - _DEPTH
        ):
            break
        waiting.remove(best)
        fresh = _neighbours(best, peaks[0].size, pairs) - seen.keys()
    return _laplace(target, priors, t, sorted(seen, key=seen.__getitem__, reverse=True)[:_KEPT])


def _eliminated(target: RegressionTarget, priors: TabulatedPriors, t: float) -> set[Pattern]:
    """The pattern that backward elimination leaves, and what it leaves without each survivor."""
    p, peak = target.design.shape[1], _peaks(priors)[0][0]
    whole = _laplace(target, priors, t, [(_FREE,) * p])

    def survivors(held: int | None) -> Pattern:
        offset, root, free = whole.mean[0] - peak, whole.colour[0], np.ones(p, dtype=bool)
        while True:
            if held is not None:  # condition the Gaussian on this coefficient's being at the peak
                along = root[held] / np.linalg.norm(root[held])
                spread, free[held] = root @ along, False
                offset = offset - spread * offset[held] / spread[held]
                root = root - np.outer(spread, along)
            # The Savage–Dickey ratio in favour of the peak.
            sd = np.where(free, np.linalg.norm(root, axis=1), 1)
            typical = peak + np.copysign(np.hypot(offset, sd), offset)
            with np.errstate(all="ignore"):
                gains = -((offset / sd) ** 2) / 2 - np.log(sd) - priors.log_density(typical)
            gains = np.where(free & (sd > 0), gains, -np.inf)
            if not gains[held := int(gains.argmax())] > np.log(2 * np.pi) / 2:
                return tuple(np.where(free, _FREE, 0))

    first = survivors(None)
    return {first, *map(survivors, np.flatnonzero(np.equal(first, _FREE))[:_MOST_ELIMINATIONS])}


def _exchangeable(target: RegressionTarget, peaks: int) -> list[tuple[int, int]]:
    """The pairs worth exchanging: all of few columns, and of many, those that are alike."""
    every = list(combinations(range(target.design.shape[1]), 2))
    if len(every) < _MOST_PATTERNS // 8 or peaks > 1:
        return every
    gram = target.design.T @ target.design
    alike = np.abs(gram) >= _ALIKE * np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    return [pair for pair in every if alike[pair]]


def _neighbours(states: Pattern, peaks: int, pairs: list[tuple[int, int]]) -> set[Pattern]:
    """One coefficient changes its state, or two exchange theirs."""
    places = range(len(states))
    changes = [{j: state} for j in places for state in range(_FREE, peaks)]
    changes += [{j: states[k], k: states[j]} for j, k in pairs if states[j] != states[k]]
    return {tuple(change.get(j, states[j]) for j in places) for change in changes}


def _peaks(priors: TabulatedPriors) -> tuple[Array, Array, Array]:
    """The place, width and log density of each of the prior's highest peaks."""
    bulk = np.abs(SCORES) < 2.5  # further out, a pole would pass for a peak of no width
    edges, mass = priors.quantiles[bulk], np.diff(ndtr(SCORES[bulk]))
    log_values = np.round(np.log(mass / np.maximum(np.diff(edges), 1e-12 * priors.width)), 4)
    padded = np.pad(log_values, 1, constant_values=-np.inf)
    tops = np.flatnonzero((log_values > padded[:-2]) & (log_values >= padded[2:]))
    tops = tops[np.argsort(-log_values[tops])[:_MOST_PEAKS]]
    widths = np.minimum(np.exp(-log_values[tops]) / np.sqrt(2 * np.pi), priors.width)
    return (edges[tops] + edges[tops + 1]) / 2, widths, log_values[tops]


def _laplace(
    target: RegressionTarget, priors: TabulatedPriors, typical_t: float, listed: list[Pattern]
) -> Modes:
    """With a Gaussian in the place of a peak, and a wide one for a free coefficient."""
    states, (places, widths, log_values) = np.array(listed), _peaks(priors)
    (count, p), free = states.shape, states == _FREE
    lengths = np.linalg.norm(target.design, axis=0)
    gap = np.linalg.norm(typical_t * target.response - target.design.sum(1) * places[0])
    wide = 3 * np.maximum(gap / np.where(lengths > 0, lengths, np.inf), priors.width)
    centre, sd = np.where(free, places[0], places[states]), np.where(free, wide, widths[states])

    # Least squares with two right-hand sides: the data's, which t multiplies, and the priors'.
    table = np.zeros((count, 2 * p + 2, p + 2))
    table[:, :p, : p + 1] = np.column_stack([target.design, target.response])
    table[:, p:-2, :p], table[:, p:-2, -1] = np.eye(p) / sd[:, None], centre / sd
    factor = np.linalg.qr(table, mode="r")
    t, log_noise = np.ones(count), np.zeros(count)
    if target.noise is not None:
        own, mixed = factor[:, p, p], factor[:, p, -1]
        t, t_sd = sequential.best_t(target.noise, own**2, -own * mixed)
        log_noise = (2 * target.noise[0] - 1) * np.log(t) - target.noise[1] * t**2 + np.log(t_sd)
    sides = t[:, None] * factor[..., p] + factor[..., -1]
    colour = np.linalg.inv(factor[:, :p, :p])
    mean = (colour @ sides[:, :p, None])[..., 0]

    # The prior's density where a free coefficient typically lies, which is not on a peak.
    typical = centre + np.copysign(
        np.hypot(mean - centre, np.linalg.norm(colour, axis=2)), mean - centre
    )
    inside = priors.log_density(np.clip(typical, *np.nextafter(priors.support, places[0])))
    log_priors_at = np.where(free, np.minimum(inside, log_values[0]), log_values[states]).sum(1)
    log_volume = np.log(np.abs(np.diagonal(colour, axis1=1, axis2=2))).sum(1)
    log_mass = log_priors_at + log_volume + log_noise - np.square(sides[:, p:]).sum(1) / 2
    return Modes(sd**-2, centre / sd**2, mean, colour, t, log_mass)
