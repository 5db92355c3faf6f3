"""Look along lines for mass that has no mode of the joint density to be found by.

The marginal of a hierarchical scale can have a second mode down the funnel, where the joint density
only goes on rising. And a low plateau can hold more mass than the peak on it. So the outer
coordinates' marginal is followed far out, along each axis.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes.flow.conditional_proposal import Nested
from twinbayes.references.integrand import Integrand
from twinbayes.values import Array

_NEAREST, _FURTHEST = 3.0, 1e5  # in posterior sds
_PLACES, _FEWEST_A_SIDE = 2048, 32
_MOST_AXES, _MOST_SUMMITS = 32, 4
_LOG_NOTABLE_WEIGHT = 5.0
_LOG_NOTABLE_MASS = np.log(3e-4)  # a tenth of the CDF's error
_DEEPEST_VALLEY = 200.0  # nats
_DRAWS = 256


def neglected_stretches(
    integrand: Integrand,
    proposal: Nested,
    bulk: Array,
    summits: Array,
    log_evidence: float,
    rng: np.random.Generator,
) -> list[Array]:
    """Rough draws of the heaviest stretch of a line that gets too few points, if one has any mass.

    The lines go through the middle of the ``bulk``'s points, and through the highest ``summits``.
    """
    outer = proposal.block.outer
    low, centre, high = np.quantile(bulk[:, outer], [0.16, 0.5, 0.84], axis=0)
    spread = np.where(high > low, (high - low) / 2, 1.0)
    axes = [j for j in rng.permutation(len(outer)) if outer[j] not in integrand.limits][:_MOST_AXES]
    origins = [centre] * len(axes)
    for summit in summits[:_MOST_SUMMITS, outer]:
        # Down a neck, the other scales have moved to suit it.
        axis = np.argmax(np.abs(summit - centre) / spread)
        origin = np.where(np.arange(len(outer)) == axis, centre, summit)
        if all(np.any(np.abs(origin - other) > _NEAREST * spread) for other in origins):
            axes, origins = [*axes, axis], [*origins, origin]
    if not axes:
        return []
    count = max(_PLACES // (2 * len(axes)), _FEWEST_A_SIDE)
    distances = np.geomspace(_NEAREST, _FURTHEST, count)
    offsets, ratio = np.concatenate([-distances, distances]), distances[1] / distances[0]
    steps = np.eye(len(outer))[axes] * spread
    lines = np.array(origins)[:, None] + offsets[:, None] * steps[:, None]
    places = np.vstack([centre, *lines])
    heights = _log_marginal(integrand, proposal, places, count)
    thin = heights - proposal.defended.log_density(places) > log_evidence + _LOG_NOTABLE_WEIGHT
    # A place stands for its share of the line, and for as much as the bulk across it.
    lengths = np.abs(offsets) * np.log(ratio) / np.sqrt(2 * np.pi)
    masses = np.where(thin, heights - heights[0], -np.inf)[1:].reshape(len(axes), -1) + np.log(
        lengths
    )
    sides = masses.reshape(2 * len(axes), -1)
    if not _LOG_NOTABLE_MASS < logsumexp(sides, axis=1).max() < np.inf:
        return []
    side = logsumexp(sides, axis=1).argmax()
    chosen = rng.choice(count, max(_DRAWS, 4 * bulk.shape[1]), p=softmax(sides[side]))
    along = distances[chosen] * ratio ** rng.uniform(-1, 1, len(chosen)) * (side % 2 * 2 - 1)
    across = rng.standard_normal((len(chosen), len(outer))) * spread * (steps[side // 2] == 0)
    drawn = origins[side // 2] + along[:, None] * steps[side // 2] + across
    return _finite(integrand, _completed(proposal, drawn, rng))


def _log_marginal(integrand: Integrand, proposal: Nested, outer: Array, count: int) -> Array:
    """At the centre, and then at ``count`` places on each side of each line.

    It is Laplace's approximation, and −∞ where that failed or rounding has taken over.
    """
    y = np.zeros((len(outer), 1, proposal.block.latent.size))
    found = proposal.complete(outer, y, proposal.block.for_latent)
    heights = np.where(
        found.unresolved | np.isnan(found.log_ratios[:, 0]), -np.inf, found.log_ratios[:, 0]
    )
    points = found.points[:, 0]
    heights = heights + integrand.log_sorting(points)
    # Beyond a valley this deep, a line would only find the density's formulas breaking down.
    sides = heights[1:].reshape(-1, count)
    sides[np.minimum.accumulate(sides, axis=1) < heights[0] - _DEEPEST_VALLEY] = -np.inf
    tops = 1 + sides.argmax(axis=1) + count * np.arange(len(sides))
    for side, top in zip(sides, tops, strict=True):
        if side.max() > side[0] and integrand.lost_to_rounding(points[top]):
            side[:] = -np.inf
    return heights


def _completed(proposal: Nested, outer: Array, rng: np.random.Generator) -> Array:
    y = rng.standard_normal((len(outer), 1, proposal.block.latent.size))
    return proposal.complete(outer, y, proposal.block.for_latent).points[:, 0]


def _finite(integrand: Integrand, points: Array) -> list[Array]:
    kept = points[np.isfinite(integrand.log_density(points))]
    return [kept] if len(kept) > len(points) // 4 else []
