"""Fit candidate proposals, try each, and keep the cheapest.

The candidates come in order of rising effort. The search stops once it has cost a third of what
weighing with the best so far would, so that it is never the larger part of the work.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from twinbayes._integrate import anneal, blocks
from twinbayes._integrate.blocks import Block
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.clusters import clusters
from twinbayes._integrate.hamiltonian import Chart
from twinbayes._integrate.population import LAG, Population
from twinbayes._integrate.proposals import candidates
from twinbayes._integrate.proposals.candidates import Candidate
from twinbayes._integrate.proposals.conditional import NoLatent
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.sparse_basis import HESSIANS
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.proposals.train import BATCH, train, train_thriftily
from twinbayes._integrate.sampler import Sampler
from twinbayes._integrate.target import Points, Target
from twinbayes._integrate.trial import (
    FAIR,
    GAIN,
    GOOD,
    POOR,
    Trial,
    cheapest,
    held_out,
    try_out,
    with_masses,
)
from twinbayes._numerics.weights import resample, tempered, truncated
from twinbayes.values import Array, InputError

MOST_OUTER = 2000  # coordinates: a flow holds dense square matrices
_EASY_SIZE = 128  # coordinates, up to which a flow over them all is tried before any block
_FEW = 12  # outer coordinates, up to which weighted points alone can refit a flow
_HOPELESS = 100.0  # a variance of the log weights that annealing would take too long over
_MOST_REFITS = 6
_FEWEST_STEPS, _FIRST_STEPS = 24, 320  # of training


def adapt(
    target: Target, modes: list[Array], budget: Budget, rng: np.random.Generator
) -> tuple[Trial, list[Array]]:
    """The best trial from rough draws of each of the ``modes``, and the draws that it rests on."""
    trial = _best(target, modes, budget, rng)
    if _misplaced(trial, modes) and min(budget.left, budget.bound) > budget.spent:
        batch = trial.batch
        weights = tempered(batch.log_weights, len(batch.points) / 4)
        modes = [batch.points[resample(weights, len(batch.points), rng)]]
        trial = _best(target, modes, budget, rng)
    return trial, modes


def _best(
    target: Target, modes: Sequence[Array], budget: Budget, rng: np.random.Generator
) -> Trial:
    """A flow over all the coordinates is preferred to a latent block only if it is plainly good.

    It can miss a funnel's neck with no loss of efficiency, and a block cannot. So once a search has
    added to the draws, a block is tried first.
    """
    # The rest is for the search, and for the answer.
    limit = budget.spent + min(0.45 * budget.left, budget.bound / 2)
    start = partial(_OuterProposal, target, modes, budget, limit, rng)
    whole = start(Block(NoLatent(target))) if target.size <= _EASY_SIZE else None
    if whole and whole.best.variance < FAIR and not modes[1:]:
        return whole.improved()

    found: list[Trial] = []
    unpromising: list[Block] = []
    for block in blocks.blocks(target, np.vstack(modes), budget, rng):
        if block.conditional.outer.size > MOST_OUTER:
            continue
        if budget.spent > limit and (whole or found):
            break
        # A block that leaves no outer coordinate has no funnel to remove.
        if not whole:
            rival = _HOPELESS
        elif block.conditional.outer.size:
            rival = math.log1p(max(whole.best.variance, FAIR))
        else:
            rival = min(math.log1p(whole.best.variance), GOOD)
        if not block.variance < rival:
            unpromising.append(block)
            continue
        found.append(trial := start(block).improved())
        quick = trial.points_wanted(budget) * trial.price < budget.bound / 8
        good = trial.work < trial.price * (POOR**2 if quick else 1 + POOR) and trial.unreached < 2
        if good or _misplaced(trial, modes):
            return trial
    if whole or (target.size <= MOST_OUTER and (budget.spent < limit or not found)):
        found.append((whole or start(Block(NoLatent(target)))).improved())
    if unpromising and (
        not found or (cheapest(*found).variance > POOR**2 and budget.spent < limit)
    ):
        found.append(start(min(unpromising, key=lambda block: block.variance)).improved())
    if not found:
        raise InputError(
            f"More than {MOST_OUTER:,} of the parameters in {target.names(np.ones(target.size))} "
            "are neither independent nor nearly Gaussian given the others. Integrate some out, or "
            "check the model on fewer groups."
        )
    return cheapest(*found)


def _misplaced(trial: Trial, modes: Sequence[Array]) -> bool:
    """Whether a block was fitted to rough draws that its weighted points show to be off."""
    conditional = trial.sampler.conditional
    if conditional.exact or modes[1:] or not FAIR < trial.variance < POOR**4:
        return False
    rough = modes[0][:, conditional.outer]
    mean = softmax(truncated(trial.batch.log_weights)) @ np.nan_to_num(trial.outer)
    return bool(np.any(np.abs(mean - rough.mean(axis=0)) > rough.std(axis=0)))


class _OuterProposal:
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
        self._marginal, self._held = (
            conditional.marginal,
            np.vstack([x[held_out(x)] for x in modes]),
        )
        self._population = Population(self._marginal, rng)
        self._draws = [part for x in modes for part in self._parts(x, sum(map(len, modes)))]
        self._fits = [self._ranked(self._simple(fitted), held) for fitted, held in self._draws]

        schedule = None
        if isinstance(conditional, Latent) and not conditional.lattice and block.variance > 1.5:
            schedule = blocks.schedule(conditional, self._held[:, conditional.outer], budget, rng)
        flows = tuple(fits[0].flow for fits in self._fits)
        mixture = FlowMixture(self._marginal, flows, np.full(len(flows), 1 / len(flows)))
        self.best = self._tried(Sampler(target, mixture, conditional, schedule))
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
        return reached and self.best.variance < GOOD

    @property
    def _allowance(self) -> float:
        """The evaluations that this search may still take."""
        weighing = self.best.points_wanted(self._budget) * self.best.price
        if self.best.variance > POOR:  # its error is a guess, and may seem not worth pursuing
            weighing = max(weighing, self._budget.bound / 2)
        return min(self._start + weighing / 3, self._limit) - self._budget.spent

    def _refit(self) -> None:
        """To weighted points, while that gains or the fit is still far off."""
        exact_and_good = self._conditional.exact and self.best.variance < GOOD
        if self._marginal.dimension > _FEW or exact_and_good:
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
            if GAIN * new.work > last.work and (step >= 2 or not far_off):
                return

    def _find_structure(self) -> None:
        """Triangular maps take seconds to fit, and hardly any evaluations."""
        marginal, allowance = self._marginal, self._allowance
        scarce = allowance < _FIRST_STEPS / 8 * BATCH * marginal.price
        usable = self._conditional.exact and 0 < marginal.dimension <= _EASY_SIZE and allowance > 0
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
        # A rough marginal's gradient is biased, and is used only where nothing else serves.
        needed = self._conditional.exact or (
            marginal.dimension > _FEW and self.best.variance > FAIR
        )
        if not (needed and marginal.function and marginal.dimension):
            return
        flows = [next(x for x in fits if x.trainable).deepened() for fits in self._fits]
        a_step = BATCH * marginal.price * len(flows)
        if self._allowance < _FEWEST_STEPS * a_step:
            wanted = self.best.points_wanted(self._budget) > 4 * len(self.best.batch.points)
            small = len(flows) <= 2 and marginal.size <= 2 * _EASY_SIZE
            if wanted and small and isinstance(self._conditional, NoLatent):
                each = self._allowance / len(flows) - BATCH
                pairs = zip(flows, self._draws, strict=True)
                flows = [train_thriftily(flow, marginal, x, each, rng) for flow, (x, _) in pairs]
                self.best = cheapest(self.best, self._tried_with(flows))
            return
        # Training can fail, so a first round may cost no more than a few times the usual work.
        steps = np.clip(4 * self._budget.usual / a_step, _FEWEST_STEPS, _FIRST_STEPS)
        steps, work = int(min(steps, self._allowance / a_step)), math.inf
        while not self._satisfied:
            flows = [train(flow, marginal, steps, rng) for flow in flows]
            self.best = cheapest(self.best, trial := self._tried_with(flows))
            if GAIN * trial.work > work or self._allowance < steps * a_step:
                return
            # After its first round, it must gain on the other fits too.
            steps, work = int(min(4 * steps, self._allowance / a_step)), self.best.work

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
        """All the coordinates, if there is no latent block and the weights are still poor."""
        sampler, most = self.best.sampler, self._budget.most_stages
        mixture = replace(sampler.mixture, defended=False)
        poor = isinstance(self._conditional, NoLatent) and self.best.variance > POOR
        if not (poor and mixture.has_chart and most > 4):
            return

        def start() -> tuple[Chart, Array]:
            points = mixture.transport(self._rng.random((32 * anneal.SET, mixture.n_uniforms)))[0]
            return mixture.chart(sampler.target, points, self._rng)

        # Beyond so many stages, it would be no cheaper even if the weights came out even.
        schedule = anneal.tune(start, min(most, max(self.best.variance, 4)), self._rng)
        trial = self._tried(replace(sampler, mixture=mixture, schedule=schedule))
        self.best = cheapest(self.best, trial)
        # Its own points cannot show what a flow lacks, such as a funnel's neck. Longer paths may.
        while self.best.unreached > 1 and 4 * schedule.stages < min(most / 8, POOR**4):
            schedule = schedule._replace(stages=4 * schedule.stages)
            trial = self._tried(replace(sampler, mixture=mixture, schedule=schedule))
            if trial.unreached < self.best.unreached:
                self.best = trial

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
        marginal, budget = self._marginal, self._budget
        x, states = marginal.split(draws[:, self._conditional.outer])
        points = Points(x, states, np.zeros(len(draws)), np.full(x.shape, np.nan))
        if self._conditional.exact:
            thinning = total * marginal.price / budget.share(1 / 4, 1 / 5, 2**12)
            points = points.take(slice(None, None, math.ceil(min(thinning, len(draws) / 64))))
            points = marginal.at(points.x, points.states)
            if np.sum(possible := points.log_density > -np.inf) > 8:
                points = points.take(np.flatnonzero(possible))
        parts = [np.arange(points.x.shape[1])]
        if budget.left > 2**12 * marginal.price:
            parts = clusters(marginal, points)
        # With no marginal density to judge a fit by, there is only one, and it takes all the draws.
        return [
            (
                points.take(x[~held_out(x)] if self._conditional.exact else x),
                points.take(x[held_out(x)]),
            )
            for x in parts
        ]

    def _simple(self, draws: Points) -> Iterable[Candidate]:
        states = States.fit(draws.states, self._marginal.state_counts)
        if self._conditional.exact and self._marginal.dimension:
            yield from candidates.simple(self._marginal, draws, states)
        yield candidates.smoothed(draws, states, max(draws.x.shape[1] / LAG, 2), self._rng)

    def _ranked(self, fits: Iterable[Candidate], held: Points) -> list[Candidate]:
        if not self._conditional.exact:
            return list(fits)
        probes = self._budget.share(1 / 256, 1 / 128, 64) / self._marginal.price / len(self._draws)
        return candidates.ranked(self._marginal, fits, held, probes, self._rng)
