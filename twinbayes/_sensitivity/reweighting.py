"""The posterior and the evidence at one setting, from the weighted points of a few anchors.

Let anchor j have the density pⱼ with integral Zⱼ, and let m = Σⱼ pⱼ/Zⱼ be the sum of the anchors'
posteriors. A point of anchor k with the weight w gets the weight (w/Zₖ) · p/m under the new density
p, and the new weights sum to its integral. This is umbrella sampling (Torrie and Valleau 1977), or
multiple importance sampling (Veach and Guibas 1995), and it is unbiased whatever stands for the Zⱼ.
Between a narrow and a wide anchor, p/m stays bounded where the ratio to either alone would not.

All of it is in the sampler's unconstrained coordinates, and each p has its own transforms and
Jacobians. So a hyperparameter may move a bound, or enter the likelihood, like any other.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from twinbayes._numerics.weights import resample
from twinbayes._pymc import Density
from twinbayes._sensitivity import probes
from twinbayes._sensitivity.anchors import Anchor, Integral
from twinbayes._sensitivity.factors import Factors
from twinbayes.values import Array

# These were chosen by judgement, not tuned.
_RELEVANT = 1e-3  # of the mean weight, for a NaN at that point to count
_COMPARED, _AGREEMENT = 16, 1e-7  # points at which the changing factors must give the whole density
_MOST_MISSED = 64
_BLOCK_VALUES = 2**20


class Sample(NamedTuple):
    """The anchors' points, with their weights under one density. The weights sum to 1."""

    anchors: Sequence[Anchor]
    weights: Array
    integral: Integral
    undefined: int

    @classmethod
    def of(cls, anchor: Anchor) -> "Sample":
        """At the anchor's own setting."""
        return cls([anchor], softmax(anchor.log_weights), anchor.integral, anchor.undefined)

    @property
    def effective(self) -> float:
        """Kish's effective number of points."""
        return float(1 / (self.weights @ self.weights)) if self.integral.value > -np.inf else 0.0

    def rows(self, indices: Array) -> Array:
        """The flat points at these places in ``weights``."""
        found = np.empty((len(indices), self.anchors[0].rows.shape[1]))
        for anchor in self.anchors:
            own = np.flatnonzero((indices >= 0) & (indices < len(anchor.rows)))
            found[own] = anchor.rows.take(indices[own], axis=0)
            indices = indices - len(anchor.rows)
        return found

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Flat draws of the posterior."""
        return self.rows(resample(self.weights, count, rng))


class Reweighter:
    """Keeps what one setting's weights have in common with the next's."""

    def __init__(self, factors: Factors | None) -> None:
        self._factors = factors
        self._unchanged = cache(self._unchanged_part)
        self._mixed = lru_cache(maxsize=16)(self._log_weights_over_mixture)

    def sample(self, density: Density, anchors: tuple[Anchor, ...]) -> Sample:
        """The points of all these anchors, weighted for ``density``."""
        heights = np.concatenate([self._heights(density, anchor) for anchor in anchors])
        defined = heights < np.inf
        log_weights = np.where(defined, heights + self._mixed(anchors), -np.inf)
        integral = Integral.of(log_weights, np.concatenate([x.replicates for x in anchors]))
        undefined = sum(anchor.undefined for anchor in anchors)
        if not defined.all():
            own = np.concatenate([softmax(x.log_weights) * len(x.rows) for x in anchors])
            undefined += int(np.sum(~defined & (own > _RELEVANT)))
        return Sample(anchors, np.exp(log_weights - integral.value), integral, undefined)

    def _log_weights_over_mixture(self, anchors: tuple[Anchor, ...]) -> Array:
        """log (w/Zₖ)/m at each point."""
        parts = []
        for own in anchors:
            heights = [self._heights(other.variant.density, own) for other in anchors]
            parts.append(own.log_weights - own.integral.value - _log_mixture(anchors, heights))
        return np.concatenate(parts)

    def _heights(self, density: Density, anchor: Anchor) -> Array:
        """The log density at the anchor's points, by its changing factors if they prove right."""
        if density is anchor.variant.density:
            return anchor.heights
        if self._factors is not None:
            heights = self._unchanged(anchor) + self._in_blocks(density, anchor.rows)
            some = slice(None, None, max(len(heights) // _COMPARED, 1))
            whole = density.log_density(anchor.rows[some])
            if np.allclose(heights[some], whole, rtol=1e-12, atol=_AGREEMENT):
                doubtful = ~np.isfinite(heights)
                heights[doubtful] = density.log_density(anchor.rows[doubtful])
                return heights
        return density.log_density(anchor.rows)

    def _unchanged_part(self, anchor: Anchor) -> Array:
        return anchor.heights - self._in_blocks(anchor.variant.density, anchor.rows)

    def _in_blocks(self, density: Density, rows: Array) -> Array:
        assert self._factors is not None
        blocks = np.array_split(rows, 1 + rows.size // _BLOCK_VALUES)
        return np.concatenate([self._factors(density, block) for block in blocks])


def missed(sample: Sample, density: Density, rng: np.random.Generator, *, search: bool) -> Array:
    """Flat points at which the density is high and the anchors' posteriors are far lower.

    Those tried are the prior's centre, the points that the anchors found impossible, and with
    ``search`` draws from the prior and the ends of climbs from them. If there are discrete states
    beyond the anchors' ranges, any points will do to ask for a refit.
    """
    anchors, draws = sample.anchors, sample.draw(_COMPARED, rng)
    if _has_new_states(density, anchors):
        return draws

    def log_ratio(rows: Array) -> Array:
        mixture = _log_mixture(anchors, [x.variant.density.log_density(rows) for x in anchors])
        return density.log_density(rows) - sample.integral.value - mixture

    places = [probes.toward_the_prior(density, draws, rng), *(x.outside for x in anchors)]
    if search:
        integrand = replace(anchors[0].integrand, density=density, symmetries=())
        starts, masks = probes.starts(density, rng), probes.subsets(density, rng)
        far = probes.far_mass(
            density.log_density, log_ratio, [draws], starts, masks, probes.NOTABLE_MASS, rng
        )
        if len(far):
            return far
        places.append(probes.summits(integrand, starts, rng))
    rows = np.vstack(places)
    heights = density.log_density(rows)
    high = probes.matter(heights, density.log_density(draws), density.size)
    rows = rows[high][np.argsort(-heights[high])]
    return rows[log_ratio(rows) > probes.LOG_NOTABLE_WEIGHT][:_MOST_MISSED]


def _has_new_states(density: Density, anchors: Sequence[Anchor]) -> bool:
    """Whether no anchor's discrete ranges hold all of this density's."""
    positions = list(anchors[0].ranges.limits)
    if not positions:
        return False
    low, high = density.supports()[positions].T
    limits = (np.array([*anchor.ranges.limits.values()]).T for anchor in anchors)
    return all(np.any((low < first) | (high > last)) for first, last in limits)


def _log_mixture(anchors: Sequence[Anchor], heights: Sequence[Array]) -> Array:
    """log m, from each anchor's log density at the same points."""
    terms = np.array(
        [x - anchor.integral.value for anchor, x in zip(anchors, heights, strict=True)]
    )
    return np.logaddexp.reduce(np.where(terms < np.inf, terms, -np.inf))
