"""Look along lines for mass that has no mode of the joint density to be found by.

The marginal of a hierarchical scale can have a second mode down the funnel, where the joint density
only goes on rising. A low plateau, or the slab under a spike, can hold more mass than the peak on
it. So the density is followed far out along some axes. A place on a line is given by its outer
coordinates s and then its whitened latent ones z; at z = 0 the density is the marginal of s.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._reference.integrand import Integrand
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.values import Array

# These were set by judgement.
_NEAREST, _FURTHEST = 3.0, 1e5  # in posterior sds
_PLACES, _FEWEST_A_SIDE = 2048, 32  # for the outer axes; the latent ones always have the fewest
_MOST_OUTER, _MOST_LATENT, _MOST_SUMMITS = 32, 8, 4
_LOG_NOTABLE_WEIGHT = 5.0
_LOG_NOTABLE_MASS = np.log(3e-4)  # a tenth of the CDF's error
_LOG_WEIGHED_MASS = np.log(1e-7)
_DEEPEST_VALLEY = 200.0  # nats; beyond one, a line would only find the formulas breaking down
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
    outer, size = proposal.block.outer, bulk.shape[1]
    low, middle, high = np.quantile(bulk[:, outer], [0.16, 0.5, 0.84], axis=0)
    centre, spread = np.zeros(size), np.ones(size)
    centre[: len(outer)], spread[: len(outer)] = middle, np.where(high > low, (high - low) / 2, 1)

    continuous = [j for j in rng.permutation(len(outer)) if outer[j] not in integrand.limits]
    lines = [(centre, axis) for axis in continuous[:_MOST_OUTER]]
    for summit in summits[:_MOST_SUMMITS, outer]:
        # Down a neck, the other scales have moved to suit it.
        axis = np.argmax(np.abs(summit - middle) / spread[: len(outer)])
        origin = np.append(
            np.where(np.arange(len(outer)) == axis, middle, summit), centre[len(outer) :]
        )
        if all(np.any(np.abs(origin - other) > _NEAREST * spread) for other, _ in lines):
            lines.append((origin, axis))
    count = max(_PLACES // (2 * len(lines) or 1), _FEWEST_A_SIDE)
    latent = [
        (centre, axis) for axis in len(outer) + rng.permutation(size - len(outer))[:_MOST_LATENT]
    ]

    for some, places in ((lines, count), (latent, _FEWEST_A_SIDE)):
        if not some:
            continue
        distances = np.geomspace(_NEAREST, _FURTHEST, places)
        origins = np.repeat([origin for origin, _ in some], 2, axis=0)
        steps = np.array(
            [sign * spread * (np.arange(size) == j) for _, j in some for sign in (-1, 1)]
        )
        rays = origins[:, None] + distances[:, None] * steps[:, None]
        masses = _neglected_masses(integrand, proposal, centre, rays, distances, log_evidence)
        ray = logsumexp(masses, axis=1).argmax()
        if _LOG_NOTABLE_MASS < logsumexp(masses[ray]) < np.inf:
            along = rng.choice(distances, max(_DRAWS, 4 * size), p=softmax(masses[ray]))
            along *= (distances[1] / distances[0]) ** rng.uniform(-1, 1, len(along))
            across = rng.standard_normal((len(along), size)) * spread * (steps[ray] == 0)
            points, heights = _at(proposal, origins[ray] + along[:, None] * steps[ray] + across)
            possible = points[heights > -np.inf]
            return [possible] if len(possible) > len(points) // 4 else []
    return []


def _neglected_masses(
    integrand: Integrand,
    proposal: Nested,
    centre: Array,
    rays: Array,
    distances: Array,
    log_evidence: float,
) -> Array:
    """The log mass that each of ``rays[ray, place]`` stands for, or −∞ if it has enough points.

    A place stands for its share of the ray, and across the ray for as much as the centre does.
    """
    points, heights = _at(proposal, np.vstack([centre, *rays]))
    falls = (heights[1:] - heights[0] + integrand.log_sorting(points[1:])).reshape(len(rays), -1)
    points = points[1:].reshape(rays.shape)
    lengths = distances * np.log(distances[1] / distances[0]) / np.sqrt(2 * np.pi)
    masses = falls + np.log(lengths)
    weighed = (masses > _LOG_WEIGHED_MASS) & (np.minimum.accumulate(falls, 1) > -_DEEPEST_VALLEY)
    thin = np.zeros_like(weighed)
    if weighed.any():
        thin[weighed] = proposal.log_weights(points[weighed]) > log_evidence + _LOG_NOTABLE_WEIGHT
    masses[~thin] = -np.inf
    for ray in np.flatnonzero(masses.max(axis=1) > _LOG_WEIGHED_MASS):
        if integrand.lost_to_rounding(points[ray, masses[ray].argmax()]):
            masses[ray] = -np.inf
    return masses


def _at(proposal: Nested, places: Array) -> tuple[Array, Array]:
    """The whole points, and the log density of (s, z); −∞ where the Laplace approximation fails."""
    block = proposal.block
    outer, z = np.split(places, [block.outer.size], axis=1)
    found = Nested(proposal.mixture, block, None).complete(outer, z[:, None], block.for_latent)
    heights = found.log_ratios[:, 0] - (z**2).sum(axis=1) / 2
    return found.points[:, 0], np.where(found.unresolved | ~(heights < np.inf), -np.inf, heights)
