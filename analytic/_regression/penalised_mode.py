"""The MAP estimate under independent priors that may have a corner at their peak, or bounds.

Each coefficient is split into its parts above and below the prior's peak. The objective is smooth
in those, so bound-constrained L-BFGS reaches a corner exactly (Figueiredo, Nowak and Wright 2007).
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from twinbayes.analytic._regression.mixture_proposal import SequentialMixture
from twinbayes.analytic._regression.sequential import Priors
from twinbayes.values import Array

type Smooth = Callable[[Array], tuple[float, Array]]
"""From v, followed by any other coordinates, to the log likelihood and its gradient."""

_MOST_STARTS = 4
_STEP = 1e-6  # of the differences that give the prior's slope, in posterior sds
_TIE, _APART = 1e-7, 1e-2  # in nats and in sds: two maxima this level and this far are two modes


def starts(sampler: SequentialMixture, peak: float) -> Array:
    """Rows of (v, t): the middle of the proposal, the prior's peak, and the highest modes known."""
    target, p = sampler.proposals[0].target, sampler.proposals[0].order.size
    middle, _ = sampler._replace(proposals=sampler.proposals[:1]).transport(
        np.full((1, p + 1), 0.5)
    )
    found = [np.append(middle.v, middle.t), np.append(np.full(p, peak), middle.t)]
    if (modes := sampler.modes) is not None:
        highest = np.argsort(-target.log_density(modes.mean, modes.t))[:_MOST_STARTS]
        found += list(np.column_stack([modes.mean, modes.t])[highest])
    return np.array(found)


def maximise(
    smooth: Smooth,
    priors: Priors,
    peak: float,
    support: tuple[float, float],
    starts: Array,
    sd: Array,
) -> Array | None:
    """The highest local maximum from the rows of ``starts``; None if a distant one is as high."""
    p = priors.bulk()[0].size
    room = (support[1] - peak) / sd[:p], (peak - support[0]) / sd[:p]
    inside = np.nextafter(support, [np.inf, -np.inf])

    def joined(x: Array) -> Array:
        return np.append(peak + sd[:p] * (x[:p] - x[p : 2 * p]), sd[p:] * x[2 * p :])

    def penalty(part: Array, sign: int, most: Array) -> tuple[float, Array]:
        near = np.clip(part + _STEP * np.array([[0], [-1], [1]]), 0, most)
        here, low, high = priors.log_density(np.clip(peak + sign * sd[:p] * near, *inside))
        with np.errstate(invalid="ignore"):
            return here.sum(), np.nan_to_num((high - low) / (near[2] - near[1]), posinf=0, neginf=0)

    def depth(x: Array) -> tuple[float, Array]:
        value, gradient = smooth(joined(x))
        (above, rising), (below, falling) = (
            penalty(x[:p], 1, room[0]),
            penalty(x[p : 2 * p], -1, room[1]),
        )
        pull = gradient * sd
        return -(value + above + below), -np.r_[rising + pull[:p], falling - pull[:p], pull[p:]]

    found = []
    free = np.full(sd.size - p, np.inf)
    bounds = optimize.Bounds(np.r_[np.zeros(2 * p), -free], np.r_[*room, free])
    for start in starts:
        v = start
        for _ in range(2):  # a restart merges parts that have both become positive
            z = (v[:p] - peak) / sd[:p]
            x = np.r_[np.maximum(z, 0), np.maximum(-z, 0), v[p:] / sd[p:]]
            options = {"ftol": 0, "gtol": 1e-8, "maxiter": 2000, "maxcor": 30}
            v = joined(optimize.minimize(depth, x, jac=True, bounds=bounds, options=options).x)
        found.append(v)
    points = np.array(found)
    log_values = np.array([smooth(v)[0] for v in points])
    log_values += priors.log_density(np.clip(points[:, :p], *inside)).sum(1)
    best = points[np.argmax(log_values)]
    rivals = points[log_values >= log_values.max() - _TIE]
    return (
        best
        if np.isfinite(log_values.max()) and np.all(np.abs(rivals - best) < _APART * sd)
        else None
    )
