"""The posterior and the integral at one setting, from the weighted points of a few anchors.

Let anchor j have the density pⱼ with integral Zⱼ, and let m be the mean of their posteriors pⱼ/Zⱼ.
Their points together are a weighted sample of m, and the integral of a new density p is the mean of
p/m over it. This is multiple importance sampling (Veach and Guibas 1995). Between a narrow and a
wide anchor, p/m stays bounded where the ratio to either alone would not.

All of it is in the sampler's unconstrained coordinates, and each p has its own transforms and
Jacobians. So a hyperparameter may move a bound, or enter the likelihood, like any other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from twinbayes._integrate import WeightedSample
from twinbayes._integrate.sample import REPLICATES
from twinbayes._pymc import Density
from twinbayes._sensitivity.factors import Factors
from twinbayes._sensitivity.variants import Variant
from twinbayes.values import Array, Estimate

_COMPARED = 16  # points at which the changing factors must change as the whole density does
_UNDEFINED = 1e-6  # of the anchors' mass; a NaN further out than that is put down to overflow


@dataclass(frozen=True, eq=False)
class Anchor:
    """A setting that the engine has integrated: its log ``integral``, and its weighted points."""

    variant: Variant
    integral: Estimate
    sample: WeightedSample


class Reweighter:
    """For the settings of one sweep. All but the changing ``factors`` cancel in p/m."""

    def __init__(self, factors: Factors | None) -> None:
        self._factors = factors or Density.log_density
        self._at_own_points = lru_cache(maxsize=64)(self._log_mixture)

    def reweight(
        self, density: Density, anchors: tuple[Anchor, ...]
    ) -> tuple[Estimate, WeightedSample]:
        """The log integral of ``density``, and the anchors' points with their weights under it."""
        self._verify_factors(density, anchors[0])
        pooled = _pooled(anchors)
        log_ratios = self._factors(density, pooled.points) - self._at_own_points(anchors)
        found, weights = pooled.log_mean(log_ratios), pooled.reweighted(log_ratios)
        doubts = [found.doubt] if found.doubt else []
        if pooled.weights[~(log_ratios < np.inf)].sum() > _UNDEFINED:
            doubts.append("The log density is NaN at some of the points.")

        # Each anchor's error counts by its share. It is of the same points, so it adds in full.
        parts = np.split(np.nan_to_num(weights), np.cumsum([len(x.sample.points) for x in anchors]))
        errors = (part.sum() * x.integral.se for part, x in zip(parts, anchors, strict=False))
        found = found._replace(se=found.se + math.hypot(*errors))
        diagnostics = {
            "points": len(weights),
            "evaluations": len(weights),
            "undefined": sum(x.sample.counts["undefined"] for x in anchors),
            "effective_points": found.effective,
            "pareto_k": found.pareto_k,
            "degrees_of_freedom": REPLICATES - 1,
        }
        return (
            Estimate(found.value, found.se, "reweighting", not doubts, diagnostics=diagnostics),
            replace(pooled, diagnosis=found, weights=weights, doubts=tuple(doubts)),
        )

    def log_ratios(self, density: Density, anchors: Sequence[Anchor], rows: Array) -> Array:
        """log p/m at any flat points."""
        return self._factors(density, rows) - self._log_mixture(anchors, rows)

    def _log_mixture(self, anchors: Sequence[Anchor], rows: Array | None = None) -> Array:
        """log m, but for the factors that do not change. By default at the anchors' own points."""
        rows = _pooled(anchors).points if rows is None else rows
        terms = np.array(
            [self._factors(x.variant.density, rows) - x.integral.value for x in anchors]
        )
        return np.logaddexp.reduce(np.fmax(terms, -np.inf)) - math.log(len(anchors))

    def _verify_factors(self, density: Density, anchor: Anchor) -> None:
        """They were read off the graph, and a user's Op can hide what it depends on."""
        if self._factors is Density.log_density:
            return
        rows, own = anchor.sample.draw(_COMPARED, np.random.default_rng(0)), anchor.variant.density
        expected = own.log_density(rows) + self._factors(density, rows) - self._factors(own, rows)
        if not np.allclose(density.log_density(rows), expected, 1e-12, 1e-7, equal_nan=True):
            self._factors = Density.log_density
            self._at_own_points.cache_clear()


def _pooled(anchors: Sequence[Anchor]) -> WeightedSample:
    """A sample of m."""
    points, weights, replicates = (
        np.concatenate([getattr(x.sample, name) for x in anchors])
        for name in ("points", "weights", "replicates")
    )
    return replace(
        anchors[0].sample, points=points, weights=weights / len(anchors), replicates=replicates
    )
