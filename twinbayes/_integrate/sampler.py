"""A whole proposal, frozen: outer coordinates, latent ones given those, and any annealing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes._integrate.anneal import Schedule
from twinbayes._integrate.proposals.conditional import Completed, ConditionalProposal
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.sample import REPLICATES
from twinbayes._integrate.target import Target
from twinbayes._numerics import sobol
from twinbayes.values import Array

LOG_REMOTE = -7.0  # a point with a lower control variate is one of the far, defensive ones
_LOG_HUGE = 6.0  # above the usual log weight
_MOST_VETTED = 8  # in a batch: the bound on rounding is slow


class Batch(NamedTuple):
    """Weighted points, laid out replicate after replicate.

    ``unresolved`` marks those whose latent coordinates could not be placed, and ``undefined``
    counts those in the bulk at which the log density was NaN or +∞.
    """

    points: Array
    log_weights: Array
    log_controls: Array
    unresolved: Array
    undefined: int
    evaluations: int

    @property
    def replicates(self) -> Array:
        return np.arange(REPLICATES).repeat(len(self.points) // REPLICATES)

    def lost(self, log_integral: float) -> float:
        """The share of the fit that lies where points are unresolved, and have no weight."""
        log_ratios = self.log_weights - self.log_controls - log_integral
        light = self.unresolved & (log_ratios < LOG_REMOTE)
        return float(np.exp(self.log_controls[light]).sum() / len(self.points))


@dataclass(frozen=True, eq=False)
class Sampler:
    """With a ``schedule``, s is annealed if its marginal is exact, and else the latent block is."""

    target: Target
    mixture: FlowMixture
    conditional: ConditionalProposal
    schedule: Schedule | None = None

    @property
    def outer_schedule(self) -> Schedule | None:
        return self.schedule if self.conditional.exact else None

    def uniforms(self, rng: np.random.Generator, *, of_cdf: bool) -> sobol.Stream:
        """Gives the numbers for the next n points of each replicate."""
        size, choices = self.mixture.n_uniforms, self.mixture.n_choices
        if of_cdf:
            return sobol.padded(min(size, 16), max(size - 16, 0), rng, REPLICATES)
        stream = sobol.stream(size, rng, REPLICATES)

        def antithetic(n: int) -> Array:
            """Pairs cancel the odd part of the error in an integral, and would waste a CDF's."""
            rows = stream(n // 2).repeat(2, axis=0)
            rows[1::2, choices:] = 1 - rows[1::2, choices:]
            return rows

        return antithetic

    def complete(self, outer: Array, rng: np.random.Generator) -> Completed:
        """Whole points for these outer coordinates, with any annealing of the latent ones."""
        if not self.schedule or self.outer_schedule:
            return self.conditional.complete(outer, rng)
        assert isinstance(self.conditional, Latent)
        chart, y, unresolved = self.conditional.chart(outer, rng)
        end, log_ratios, _ = self.schedule.run(chart, y, rng)
        return Completed(end.points, log_ratios, unresolved)

    def draw(self, uniforms: Array, rng: np.random.Generator) -> Batch:
        """A weighted point for each row of uniform numbers."""
        before = self.target.evaluations
        outer, log_q, log_controls = self.mixture.transport(uniforms)
        if schedule := self.outer_schedule:
            end, log_ratios, _ = schedule.run(*self.mixture.chart(outer, rng), rng)
            points, completed, unresolved = self.complete(end.points, rng)
            log_ratios += self._beyond_marginal(end.points, completed)
            log_q = log_controls = np.zeros(len(outer))
        else:
            points, log_ratios, unresolved = self.complete(outer, rng)
        log_weights, log_controls = log_ratios - log_q, np.fmax(log_controls, -np.inf)
        central = log_controls > LOG_REMOTE
        failed = ~(log_ratios < np.inf) & central & ~unresolved
        undefined = _count_beside(outer[failed], outer, log_weights)
        # Beyond a wall there is no mode to find, and no mass to lose.
        unresolved = unresolved & (log_ratios != -np.inf)
        log_weights = self._counted(points, np.where(log_weights < np.inf, log_weights, -np.inf))
        usual = np.quantile(log_weights, 0.9, method="lower")
        suspects = np.flatnonzero(~central & (log_weights > usual + _LOG_HUGE))
        for i in suspects[np.argsort(-log_weights[suspects])[:_MOST_VETTED]]:
            if self.target.lost_to_rounding(points[i]):
                log_weights[i] = -np.inf
        spent = self.target.evaluations - before
        return Batch(points, log_weights, log_controls, unresolved, undefined, spent)

    def log_ratios(self, points: Array, rng: np.random.Generator) -> Array:
        """Those that ``complete`` would have given whole points. No flow enters them."""
        if not self.schedule or self.outer_schedule:
            return self.conditional.log_ratios(points, rng)
        assert isinstance(self.conditional, Latent)
        chart, y, _ = self.conditional.chart(points[:, self.conditional.outer], points)
        return self.schedule.run(chart, y, rng, backward=True)[1]

    def weigh(
        self, points: Array, rng: np.random.Generator, log_ratios: Array | None = None
    ) -> tuple[Array, Array]:
        """The log weights and controls that given points would have had, had they been drawn."""
        outer = points[:, self.conditional.outer]
        log_ratios = self.log_ratios(points, rng) if log_ratios is None else log_ratios
        if schedule := self.outer_schedule:
            paths = schedule.run(*self.mixture.chart(outer, rng), rng, backward=True)[1]
            log_ratios = paths + self._beyond_marginal(outer, log_ratios)
            log_q = log_controls = np.zeros(len(points))
        else:
            log_q, log_controls = self.mixture.log_density(outer)
        return self._counted(points, log_ratios - log_q), log_controls

    def _beyond_marginal(self, outer: Array, log_ratios: Array) -> Array:
        """0 if the marginal that was annealed to is exact. If it only seemed so, this mends it."""
        if not self.conditional.latent.size:
            return np.zeros(len(outer))
        marginal = self.conditional.marginal.log_density(outer)
        return np.where(marginal == -np.inf, 0, log_ratios - marginal)

    def _counted(self, points: Array, log_weights: Array) -> Array:
        if self.target.copies and (some := log_weights > -np.inf).any():
            log_weights[some] += self.target.copies.log_count(points[some])
        return log_weights


def _count_beside(some: Array, points: Array, log_weights: Array) -> int:
    """How many are no further from the weighty points than those are wide.

    A flow can throw a point so far that any formula would overflow there.
    """
    finite = np.isfinite(log_weights)
    if not (len(some) and finite.any()):
        return len(some)
    weighty = points[finite & (log_weights > np.quantile(log_weights[finite], 0.9) + LOG_REMOTE)]
    low, high = weighty.min(axis=0), weighty.max(axis=0)
    return int(np.all((2 * low - high <= some) & (some <= 2 * high - low), axis=1).sum())
