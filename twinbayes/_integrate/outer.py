"""Fit proposals for the outer coordinates of one block, try each, and keep the cheapest.

The candidates come in order of rising effort. The search stops once it has cost a third of what
weighing with the best so far would, so that it is never the larger part of the work.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from twinbayes._integrate import anneal, blocks
from twinbayes._integrate.blocks import Block
from twinbayes._integrate.budget import FEWEST_POINTS, Budget
from twinbayes._integrate.clusters import clusters
from twinbayes._integrate.hamiltonian import Chart
from twinbayes._integrate.population import Population
from twinbayes._integrate.proposals import candidates
from twinbayes._integrate.proposals.candidates import EASY_SIZE, LAG, Candidate
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.sparse_basis import HESSIANS
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.proposals.train import train
from twinbayes._integrate.sampler import Sampler
from twinbayes._integrate.target import Points, Target
from twinbayes._integrate.trial import (
    FAIR,
    GAIN,
    GOOD,
    POOR,
    Held,
    Trial,
    cheapest,
    held_out,
    try_out,
    with_masses,
)
from twinbayes.values import Array

_FEW = 12  # outer coordinates, up to which weighted points alone can refit a flow
_EXACT = 1e-16  # a variance of the weights that is all rounding
_MOST_REFITS = 6
_DRAWS_A_COORDINATE = 80  # that are evaluated to fit a flow by, whatever they cost
_FEWEST_TRAINED, _FIRST_TRAINED = 2**9, 2**16  # points


class OuterProposal:
    """The search for a proposal for the outer coordinates of one block. ``best`` is its trial.

    The target's count of evaluations may go up to the ``limit``.
    """

    def __init__(
        self,
        target: Target,
        modes: Sequence[Array],
        budget: Budget,
        limit: float,
        rng: np.random.Generator,
        block: Block,
    ) -> None:
        self._budget, self._limit, self._rng, before = budget, limit, rng, budget.spent
        self._conditional = conditional = block.conditional
        self._marginal, held = conditional.marginal, np.vstack([x[held_out(x)] for x in modes])
        self._population = Population(self._marginal, rng)
        self._draws = [part for x in modes for part in self._parts(x, sum(map(len, modes)))]
        self._fits = [self._ranked(self._simple(fitted), rest) for fitted, rest in self._draws]

        schedule = None
        rough = not conditional.exact and block.variance > 1.5
        if rough and isinstance(conditional, Latent) and not conditional.lattice:
            schedule = blocks.schedule(conditional, held[:, conditional.outer], budget, rng)
        flows = tuple(fits[0].flow for fits in self._fits)
        mixture = FlowMixture(self._marginal, flows, np.full(len(flows), 1 / len(flows)))
        sampler = Sampler(target, mixture, conditional, schedule)
        self._held = Held.of(sampler, held, budget, rng)
        self.best = self._tried(sampler)
        self._start, self._own = before, budget.spent - before

    def improved(self) -> Trial:
        """The best trial, after every step that promises to repay its cost."""
        self._start = self._budget.spent - self._own
        for step in (self._refit, self._find_structure, self._train, self._split, self._anneal):
            if self._marginal.size and not self._satisfied:
                step()
        return self.best

    @property
    def _satisfied(self) -> bool:
        goal = self._budget.goal
        reached = goal.of_cdf or self.best.error < min(error for error, _ in goal.errors)
        return self.best.variance < (GOOD if reached else _EXACT)

    @property
    def _allowance(self) -> float:
        """The evaluations that this search may still take."""
        weighing = self.best.points_wanted(self._budget) * self.best.price
        if self.best.uneven:  # its error is a guess, and may seem not worth pursuing
            weighing = max(weighing, self._budget.bound / 2)
        return min(self._start + weighing / 3, self._limit) - self._budget.spent

    def _refit(self) -> None:
        """To weighted points, while that gains or the fit is still far off."""
        exact_and_good = self._conditional.exact and self.best.variance < GOOD
        few_points = len(self.best.batch.points) < FEWEST_POINTS / 4
        if self._marginal.dimension > _FEW or exact_and_good or few_points:
            return
        rough = [self._marginal.join(fitted.x, fitted.states) for fitted, _ in self._draws]
        for step in range(_MOST_REFITS):
            last, far_off = self.best, self.best.variance > FAIR
            left = self._limit - self._budget.spent if far_off else self._allowance
            if self._satisfied or 2 * last.batch.evaluations > left:
                return
            mixture = self._population.refitted(last.sampler.mixture, rough)
            new = self._tried(replace(last.sampler, mixture=mixture))
            if new.work < GAIN * last.work:  # the latest has seen more of the tails
                self.best = new
            patient = far_off and step < 2 and new.batch.evaluations < 4 * self._budget.usual
            if GAIN * new.variance > last.variance and not patient:
                return

    def _find_structure(self) -> None:
        """Triangular maps take seconds to fit, and hardly any evaluations."""
        marginal, allowance = self._marginal, self._allowance
        scarce = allowance < _FIRST_TRAINED / 8 * marginal.price
        usable = (
            self._conditional.exact and 0 < marginal.dimension <= 2 * EASY_SIZE and allowance > 0
        )
        straightened = any(len(fits[0].coordinates.layers) > 1 for fits in self._fits)
        if not (usable and (self.best.variance > FAIR or scarce or straightened)):
            return
        rotate = HESSIANS * marginal.size * marginal.price < allowance / 2
        for fits, (fitted, held) in zip(self._fits, self._draws, strict=True):
            more = candidates.structured(marginal, fitted, fits[0].flow.states, rotate=rotate)
            fits[:] = self._ranked([*fits, *more], held)
        self.best = cheapest(self.best, self._tried_with(fits[0].flow for fits in self._fits))

    def _train(self) -> None:
        """In rounds of ever more steps, for as long as each gains."""
        marginal, rng = self._marginal, self._rng
        # A rough marginal's gradient is biased, and can lead a flow far astray.
        if not (self._conditional.exact and marginal.function and marginal.dimension):
            return
        flows = [next(x for x in fits if x.trainable).deepened() for fits in self._fits]
        price, work = marginal.price * len(flows), math.inf
        # Training can fail, so a first round may cost no more than a few times the usual work.
        points = np.clip(4 * self._budget.usual / price, _FIRST_TRAINED / 8, _FIRST_TRAINED)
        least: float = _FEWEST_TRAINED
        while not self._satisfied and self._allowance >= least * price:
            points = min(points, self._allowance / price)
            pairs = zip(flows, self._draws, strict=True)
            flows = [train(flow, marginal, draws, points, rng) for flow, (draws, _) in pairs]
            self.best = cheapest(self.best, trial := self._tried_with(flows))
            if GAIN * trial.work > work:
                return
            # After its first round, it must gain on the other fits too.
            least, points, work = points, 4 * points, self.best.work

    def _split(self) -> None:
        """Into more flows, each of which is then refitted."""
        for count in (3, 6) if 0 < self._marginal.dimension <= _FEW else ():
            last = self.best
            if last.variance < FAIR or 6 * last.batch.evaluations > self._allowance:
                return
            if not (mixture := self._population.split(last.sampler.mixture, count)):
                return
            trial = self._tried(replace(last.sampler, mixture=mixture))
            mixture = self._population.refitted(trial.sampler.mixture)
            trial = cheapest(trial, self._tried(replace(last.sampler, mixture=mixture)))
            if GAIN * trial.work > last.work:
                return
            self.best = trial

    def _anneal(self) -> None:
        """The outer coordinates, if their marginal is exact and the weights are still poor."""
        sampler, most = self.best.sampler, self._budget.most_stages / self._marginal.price
        mixture = replace(sampler.mixture, defended=False)
        poor = self.best.variance > (POOR if self.best.unreached else POOR**2)
        if not (poor and self._conditional.exact and mixture.has_chart and most > 4):
            return

        def start() -> tuple[Chart, Array]:
            points = mixture.transport(self._rng.random((32 * anneal.SET, mixture.n_uniforms)))[0]
            return mixture.chart(points, self._rng)

        # Beyond so many stages, it would be no cheaper even if the weights came out even.
        schedule = anneal.tune(start, min(max(most / 4, 4), max(self.best.variance, 4)), self._rng)
        trial = self._tried(replace(sampler, mixture=mixture, schedule=schedule))
        while GAIN * trial.variance < self.best.variance:
            self.best = trial
            trial = (trial.uneven and annealed_longer(trial, self._budget, self._rng)) or trial

    def _tried(self, sampler: Sampler) -> Trial:
        """If it has modes or states, it is tried again with the masses that its points show."""
        trial = try_out(sampler, self._held, self._budget, self._rng)
        affordable = trial.batch.evaluations < self._limit - self._budget.spent
        has_masses = sampler.mixture.flows[1:] or self._marginal.ranges
        trials = [trial]
        if has_masses and affordable and trial.log_integral > -np.inf:
            trials.append(try_out(with_masses(trial), self._held, self._budget, self._rng))
        for each in trials if self._marginal.dimension <= _FEW else ():
            self._population.add(each)
        return cheapest(*trials)

    def _tried_with(self, flows: Iterable[Flow]) -> Trial:
        mixture = replace(self.best.sampler.mixture, flows=tuple(flows))
        return self._tried(replace(self.best.sampler, mixture=mixture))

    def _parts(self, draws: Array, total: int) -> list[tuple[Points, Points]]:
        """One mode's outer draws, split at any valleys: those to fit, and those to judge by."""
        marginal, budget, held = self._marginal, self._budget, held_out(draws)
        x, states = marginal.split(draws[:, self._conditional.outer])
        points = Points(x, states, np.zeros(len(draws)), np.full(x.shape, np.nan))
        if self._conditional.exact:
            least = max(2**12, _DRAWS_A_COORDINATE * marginal.size * marginal.price)
            affordable = budget.share(1 / 4, 1 / 4, least) / marginal.price * len(draws) / total
            # Where they cannot all be evaluated, few are needed to judge by.
            count = max(int(affordable), 64)
            judging = _spread(np.flatnonzero(held), max(count // 5, count - np.sum(~held)))
            chosen = np.union1d(judging, _spread(np.flatnonzero(~held), count - len(judging)))
            points, held = marginal.at(x[:, chosen], states[:, chosen]), held[chosen]
            if np.sum(possible := points.log_density > -np.inf) > 8:
                points, held = points.take(np.flatnonzero(possible)), held[possible]
        parts = [np.arange(points.x.shape[1])]
        if budget.left > 2**12 * marginal.price:
            parts = clusters(marginal, points)
        # A part may lie within one run of draws, and is then split anew.
        splits = (held[x] if 0.1 < held[x].mean() < 0.6 else held_out(x) for x in parts)
        # With no marginal density to judge a fit by, there is only one, and it takes all the draws.
        return [
            (points.take(x[~own] if self._conditional.exact else x), points.take(x[own]))
            for x, own in zip(parts, splits, strict=True)
        ]

    def _simple(self, draws: Points) -> Iterable[Candidate]:
        states = States.fit(draws.states, self._marginal.state_counts)
        if self._conditional.exact and self._marginal.dimension:
            yield from candidates.simple(self._marginal, draws, states)
        effective = max(draws.x.shape[1] / LAG, 2)
        yield candidates.smoothed(self._marginal, draws, states, effective, self._rng)

    def _ranked(self, fits: Iterable[Candidate], held: Points) -> list[Candidate]:
        if not self._conditional.exact:
            return list(fits)
        probes = self._budget.share(1 / 256, 1 / 128, 64) / self._marginal.price / len(self._draws)
        return candidates.ranked(self._marginal, fits, held, probes, self._rng)


def annealed_longer(trial: Trial, budget: Budget, rng: np.random.Generator) -> Trial | None:
    """If it anneals its outer coordinates. Longer paths reach what a flow lacks, such as a neck."""
    schedule = trial.sampler.outer_schedule
    if not schedule or 3 * trial.price > min(budget.most_stages, anneal.MOST_STAGES) / 4:
        return None
    longer = replace(trial.sampler, schedule=schedule._replace(stages=3 * schedule.stages))
    return try_out(longer, trial.held, budget, rng)


def _spread(indices: Array, most: int) -> Array:
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).astype(int)]
