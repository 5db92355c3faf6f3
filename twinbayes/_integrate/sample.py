"""Weighted points in independent replicates, and the one diagnosis of their weights.

The replicates' scatter gives the error, and cannot see what none of them met. So the error also
allows for one more point like the most surprising, and for the weights that a Pareto tail
(Vehtari and others 2024) leads one to expect beyond the largest.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._numerics.weights import resample
from twinbayes.values import Array

REPLICATES = 32  # of the Sobol sequence: fewer would be more precise, and their error bar less so
FEWEST_EFFECTIVE = 200  # points, below which the mean of skewed weights is far from normal
MOST_PARETO_K = 0.7
_TAIL = 1024  # the most weights that the shape is fitted to
_HEAVIEST = 0.02  # the share of one point, above which a heavy tail matters
_MOST_UNSEEN = 6.0  # times the largest weight; k / (1 − k) reaches this at a shape of 0.86


class Diagnosis(NamedTuple):
    """The log of a mean weight, its standard error, and what says whether to believe that.

    ``unseen`` is the part of the error that is allowed for weights not yet met, and ``heaviest``
    is the largest share that one point has.
    """

    value: float
    se: float
    effective: float
    pareto_k: float
    heaviest: float
    unseen: float

    def allowing_for(self, mass: float) -> "Diagnosis":
        """With a share of the mass that is known to be missed, if that is more than unseen."""
        if not mass > self.unseen:
            return self
        return self._replace(se=math.sqrt(self.se**2 - self.unseen**2 + mass**2), unseen=mass)

    @property
    def doubt(self) -> str | None:
        """Why the error cannot be believed, if it cannot."""
        if not self.effective >= FEWEST_EFFECTIVE:
            return f"The weighted points are worth only {self.effective:.0f} independent ones."
        if self.pareto_k > MOST_PARETO_K and self.heaviest > _HEAVIEST:
            return (
                f"The weights have a heavy tail (Pareto k {self.pareto_k:.2f}), and one point "
                f"holds {self.heaviest:.1%} of them."
            )
        return None


class Totals(NamedTuple):
    """What a diagnosis needs of the weights, in units of exp(``log_unit``), in constant memory.

    A control variate has a mean of 1, and is what the weight would be if the fit were perfect.
    ``surprise`` is the most by which a weight has differed from that.
    """

    log_unit: float
    points: int
    weights: Array
    controls: Array
    square: float
    largest: Array
    surprise: float

    @classmethod
    def of(
        cls, log_weights: Array, replicates: Array, log_controls: Array | None = None
    ) -> "Totals":
        """Without controls, every replicate is taken to have had as many points."""
        log_unit = max(log_weights.max(initial=-np.inf), np.finfo(float).min)
        weights, count = np.exp(log_weights - log_unit), len(log_weights)
        controls = np.ones(count) if log_controls is None else np.exp(log_controls)
        by_replicate = np.full(REPLICATES, count / REPLICATES)
        if log_controls is not None:
            by_replicate = np.bincount(replicates, controls, REPLICATES)
        surprise = np.abs(weights - controls * weights.sum() / controls.sum()).max(initial=0)
        sums, square = np.bincount(replicates, weights, REPLICATES), float(weights @ weights)
        return cls(log_unit, count, sums, by_replicate, square, _top(weights), surprise)

    def plus(self, other: "Totals") -> "Totals":
        """The totals of both sets of points."""
        low, high = sorted((self, other), key=lambda x: x.log_unit)
        scale = np.exp(low.log_unit - high.log_unit)
        return Totals(
            high.log_unit,
            high.points + low.points,
            high.weights + scale * low.weights,
            high.controls + low.controls,
            high.square + scale**2 * low.square,
            _top(np.append(high.largest, scale * low.largest)),
            max(high.surprise, scale * low.surprise),
        )

    @property
    def drift(self) -> float:
        """How far the controls' mean is from 1, beyond all chance. It would bias the integral."""
        means = self.controls * REPLICATES / self.points
        return max(float(abs(means.mean() - 1) - 5 * standard_error(means)), 0.0)

    def diagnosis(self) -> Diagnosis:
        total = self.weights.sum()
        if not (total > 0 and self.controls.sum() > 0):
            return Diagnosis(-math.inf, math.inf, 0.0, math.nan, 1.0, math.inf)
        k = pareto_k(np.sort(self.largest)[-int(min(self.points / 5, 3 * self.points**0.5)) - 1 :])
        beyond = min(k / (1 - k), _MOST_UNSEEN) if k < 1 else _MOST_UNSEEN
        unseen = self.surprise / total * (beyond if k > 0.5 else 1)
        scatter = standard_error(
            self.weights / self.weights.mean() - self.controls / self.controls.mean()
        )
        return Diagnosis(
            value=float(self.log_unit + np.log(total / self.controls.sum())),
            # Even a perfect fit may end at a wall beyond the furthest point.
            se=math.hypot(scatter, unseen, self.points**-2),
            effective=float(total**2 / self.square),
            pareto_k=k,
            heaviest=float(self.largest.max() / total),
            unseen=float(unseen),
        )


def standard_error(replicates: Array) -> Array:
    """Of the mean over the first axis. It is a t variable's sd, so that ±2 se covers 95%."""
    return np.sqrt(replicates.var(axis=0) / (len(replicates) - 3))


def pareto_k(tail: Array) -> float:
    """The shape of a generalised Pareto fit to sorted weights (Zhang and Stephens 2009).

    Above 0.5 they have no variance. NaN if they are too few, or mostly tied.
    """
    excess = tail[1:] - tail[:1]
    if (n := len(excess)) < 8 or not excess[n // 4] > 1e-9 * tail[-1]:
        return math.nan
    grid = 30 + int(n**0.5)
    rates = 1 / excess[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * excess[n // 4])
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = softmax(n * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((np.log1p(-rate * excess).sum() + 5) / (n + 10))  # with ten points' pull to 0.5


def _top(weights: Array) -> Array:
    return np.partition(weights, -_TAIL)[-_TAIL:] if len(weights) > _TAIL else weights


class Reservoir:
    """A bounded sample of a stream of weighted points (Duffield, Lund and Thorup 2007).

    A point's priority is its weight over a uniform number, and the highest are kept. Each then
    stands for its own weight or for the highest priority that was turned away, if that is more.
    """

    def __init__(self, most: int, rng: np.random.Generator) -> None:
        self._most, self._rng, self._threshold = most, rng, -np.inf
        self._parts: list[tuple[Array, ...]] = []

    def add(self, points: Array, log_weights: Array, replicates: Array) -> None:
        priorities = log_weights + self._rng.exponential(size=len(points))
        new = priorities > self._threshold
        self._parts.append(tuple(x[new] for x in (points, log_weights, replicates, priorities)))
        if sum(len(part[0]) for part in self._parts) > 1.5 * self._most:
            self.kept()

    def kept(self) -> tuple[Array, Array, Array]:
        """The points, the log weights that they stand for, and their replicates."""
        priorities = np.concatenate([part[3] for part in self._parts])
        if len(priorities) > self._most:
            self._threshold = np.partition(priorities, -self._most - 1)[-self._most - 1]
        parts = [[x[part[3] > self._threshold] for x in part] for part in self._parts]
        self._parts = [tuple(map(np.concatenate, zip(*parts, strict=True)))]
        points, log_weights, replicates, _ = self._parts[0]
        return points, np.maximum(log_weights, self._threshold), replicates


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """The log integral of a target, and some weighted points that stand for its density.

    Attributes
    ----------
    diagnosis
        Of all the points that were weighed. Its ``value`` is the log integral, and its ``se``
        includes any mass that is known to have been missed.
    cdf_error
        The standard error of a marginal CDF from all those points, at its largest.
    points, weights, replicates
        All the points that have any weight, or a sample if they are too many. The weights sum to 1.
    doubts
        Why the errors cannot be believed; empty if they can.
    counts
        Of the ``points`` weighed, the ``evaluations``, those ``undefined``, and the like.
    """

    diagnosis: Diagnosis
    cdf_error: float
    points: Array
    weights: Array
    replicates: Array
    doubts: tuple[str, ...] = ()
    counts: dict[str, float] = field(default_factory=dict)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Some of the points, by their weights."""
        return self.points[resample(self.weights, count, rng)]

    def mean(self, values: Array) -> tuple[Array, Array]:
        """The expectation of ``values[point, ...]``, and its standard error."""
        mean = np.tensordot(self.weights, values, 1)
        own = (self.replicates == np.arange(REPLICATES)[:, None]) * self.weights
        return mean, standard_error(REPLICATES * np.tensordot(own, values - mean, 1))

    def log_mean(self, log_ratios: Array) -> Diagnosis:
        """log E[ratio], which is how the log integral changes if the density is multiplied by it.

        The diagnosis is that of the new weights. It cannot see mass where there are no points.
        """
        log_weights = np.log(self.weights) + np.where(log_ratios < np.inf, log_ratios, -np.inf)
        if self.diagnosis.effective == math.inf:
            return self.diagnosis._replace(value=float(logsumexp(log_weights)))
        return Totals.of(log_weights, self.replicates, np.log(self.weights)).diagnosis()

    def reweighted(self, log_ratios: Array) -> Array:
        """The points' weights under the density multiplied by these ratios."""
        log_weights = np.log(self.weights) + np.where(log_ratios < np.inf, log_ratios, -np.inf)
        return np.exp(log_weights - logsumexp(log_weights))
