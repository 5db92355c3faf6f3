"""The bridge between weighted proposal points and posterior draws.

With weights w = p/r and any cap M,

    Z = E_r[min(w, M)] / E_p[min(1, M/w)].

Below the cap this is plain importance sampling, which quasi-random points do very well, and the
noise and bias of the MCMC draws do not enter. The draws make up for what the cap cuts off, and for
any region that the proposal misses. The cap is a multiple of Z, set where one proposal point would
outweigh a draw, as in the optimal bridge of Meng and Wong (1996).
"""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import brentq
from scipy.special import boxcox

from twinbayes._numerics.chains import effective_size
from twinbayes.flow.proposal import Weighted
from twinbayes.values import Array

COPIES = 32  # of the Sobol sequence: fewer would be more precise, and their error bar less so
HEAVY_TAIL = 0.5  # the Pareto shape above which weights have no variance
# These two were tuned on the zoo, for error bars that cover.
_LEAST_CAP = 20.0  # times Z
_ORDINARY_EXCESS = 0.5  # of a weight over a perfect fit's, in units of Z: more makes it an outlier
_LOG_HUGE = 300.0  # the square of a weight must not overflow


class Sums:
    """What is kept of the proposal points: sums for each copy, and the largest weights.

    Weights are in units of exp(``shift``). No more points than there are draws can exceed the cap,
    so keeping that many lets it be chosen afterwards, in constant memory.
    """

    def __init__(self, shift: float, kept: int) -> None:
        self.shift, self._kept = shift, kept
        self.count = 0
        self.largest, self.largest_copy = np.empty(0), np.empty(0, int)
        self.rest, self.controls = np.zeros(COPIES), np.zeros(COPIES)
        self.rest_squared = self.outlier = 0.0

    def add(self, points: Weighted) -> None:
        """Take in a block laid out as (mirror, copy, point)."""
        n = len(points.log_weight)
        copy = np.arange(n) // (n // (2 * COPIES)) % COPIES
        self.count += n
        self.note_outlier(points)
        self.controls += np.bincount(copy, np.exp(points.log_control))
        weights = np.concatenate([self.largest, self.scaled(points.log_weight)])
        copy = np.concatenate([self.largest_copy, copy])
        n_rest = max(len(weights) - self._kept, 0)
        rest, top = np.split(np.argpartition(weights, n_rest), [n_rest])
        self.rest += np.bincount(copy[rest], weights[rest], COPIES)
        self.rest_squared += weights[rest] @ weights[rest]
        self.largest, self.largest_copy = weights[top], copy[top]

    def note_outlier(self, points: Weighted) -> None:
        """Keep the most by which a weight has exceeded what a perfect fit would give it."""
        excess = self.scaled(points.log_weight) - np.exp(points.log_control)
        self.outlier = np.fmax.reduce(excess, initial=self.outlier)

    def scaled(self, log_weight: Array) -> Array:
        return np.exp(np.minimum(log_weight - self.shift, _LOG_HUGE))

    def capped(self, cap: float) -> Array:
        """Each copy's sum of min(w, cap)."""
        return self.rest + np.bincount(self.largest_copy, np.minimum(self.largest, cap), COPIES)

    def pareto_k(self) -> float:
        """The shape of the weights' tail (Vehtari and others 2024): above 0.5, no variance."""
        tail = np.sort(self.largest)[-int(3 * np.sqrt(len(self.largest))) :]
        if not tail[0] > 0 or np.median(tail) == tail[0]:
            return float("nan")
        return float(array_stats.pareto_khat(self.largest[None], r_eff=1.0, tail="right"))


class Bridge(NamedTuple):
    """The estimate, and how its two samples bear on it.

    Attributes
    ----------
    effective_points
        The effective number of the capped proposal points.
    excess_by_points, excess_by_draws
        The posterior mass above the cap according to each sample. They should agree.
    """

    log_evidence: float
    se: float
    effective_points: float = 0.0
    excess_by_points: float = 0.0
    excess_by_draws: float = 0.0


def solve(sums: Sums, log_weights: Array, n_draws: float) -> Bridge:
    """``log_weights`` are the draws', by chain, and ``n_draws`` is their effective number."""
    draws = sums.scaled(log_weights)
    ratio = max(2 * sums.count / n_draws, _LEAST_CAP)

    def log_evidence(cap: float) -> float:
        reached = np.minimum(1, cap / draws).mean()
        return np.log(sums.capped(cap).sum() / sums.controls.sum() / reached)

    def imbalance(log_cap: float) -> float:
        return log_evidence(np.exp(log_cap)) + np.log(ratio) - log_cap

    if not imbalance(-_LOG_HUGE) > 0 > imbalance(_LOG_HUGE):
        return Bridge(sums.shift, np.inf)
    cap = np.exp(brentq(imbalance, -_LOG_HUGE, _LOG_HUGE, xtol=1e-3))
    totals, top = sums.capped(cap), np.minimum(sums.largest, cap)
    reached = np.minimum(1, cap / draws)
    total = totals.sum() / reached.mean()

    residuals = totals / totals.mean() - sums.controls / sums.controls.mean()
    # The variance of a t variable, so that ±2 se covers 95% although the spread is estimated.
    by_points = residuals.var(ddof=1) / COPIES * (COPIES - 1) / (COPIES - 3)
    # The draws may happen to hold nothing above the cap; the points then say what they could have.
    expected = (sums.largest - top) @ (1 - top / np.maximum(sums.largest, cap)) / total
    seen = reached.var() / effective_size(reached[None])[0] if reached.min() < 1 else 0.0
    by_draws = max(seen, min(expected, 1) / n_draws) / reached.mean() ** 2
    by_luck = (_unseen_weight(sums, cap) / total) ** 2
    return Bridge(
        log_evidence=float(sums.shift + log_evidence(cap)),
        se=float(np.sqrt(by_points + by_draws + by_luck)),
        effective_points=float(totals.sum() ** 2 / (sums.rest_squared + top @ top)),
        excess_by_points=float((sums.largest - top).sum() / total),
        excess_by_draws=float(1 - reached.mean()),
    )


def _unseen_weight(sums: Sums, cap: float) -> float:
    """What a run may lack. One without its share of outliers is both too low and too sure.

    That is one more like its largest, w. If the tail is Pareto with shape k, the weight expected
    between w and the cap is w ∫ u^(−1/k) du from 1 to cap/w, which for k above 0.5 can be more.
    """
    outlier = min(sums.outlier, cap) - _ORDINARY_EXCESS
    if not outlier > 0:
        return 0.0
    k = min(sums.pareto_k(), 1)
    return outlier * (max(boxcox(cap / sums.outlier, 1 - 1 / k), 1) if k > HEAVY_TAIL else 1)
