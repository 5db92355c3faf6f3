"""Fit candidate proposals, try each on points of its own, and keep the cheapest.

The candidates come in order of rising effort. The search stops once it has cost a third of what
weighing with the best so far would, so that it is never the larger part of the work. Its points are
thrown away: a choice among noisy trials would flatter any error that was taken from them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp, softmax

from twinbayes._integrate import anneal, blocks
from twinbayes._integrate.blocks import Block
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.clusters import MOST_CLUSTERS, clusters
from twinbayes._integrate.hamiltonian import Chart
from twinbayes._integrate.proposals import candidates
from twinbayes._integrate.proposals.candidates import Candidate
from twinbayes._integrate.proposals.conditional import NoLatent
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.sparse_basis import HESSIANS
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.proposals.train import BATCH, retrain, train
from twinbayes._integrate.sample import REPLICATES, Totals
from twinbayes._integrate.sampler import Batch, Sampler
from twinbayes._integrate.target import Points, Target
from twinbayes._numerics import sobol
from twinbayes._numerics.weights import effective_size, resample, tempered, truncated
from twinbayes.values import Array, InputError

MOST_OUTER = 2000  # coordinates: a flow holds dense square matrices
_EASY_SIZE = 128  # coordinates, up to which a flow over them all is tried before any block
_FEW = 12  # outer coordinates, up to which weighted points alone can refit a flow
# Relative variances of the weights: one that is good enough for a CDF, one above which the fit has
# missed some structure, and one above which the weights are poor.
_GOOD, _FAIR, _POOR = 0.15, 0.4, 3.0
_HOPELESS = 100.0  # a variance of the log weights that annealing would take too long over
_GAIN = 1.25  # a smaller factor than this on the work is within a trial's noise
_MOST_REFITS = 6
_LAG = 4  # rough draws that are worth one independent draw
_FEWEST_STEPS, _FIRST_STEPS = 24, 320
_RETRAINING = (60, 100, 200)  # steps on the draws alone, and then after each batch of new points
_RUN = 25  # consecutive draws that are fitted, or held out, together


class Trial(NamedTuple):
    """A sampler, some of its points, and what they say of it.

    ``variance`` is that of a weight about its control, over the square of the integral. ``error``
    is the goal's, from these points. ``price`` is the evaluations for each point.
    """

    sampler: Sampler
    batch: Batch
    log_integral: float
    variance: float
    error: float
    price: float

    @property
    def burden(self) -> float:
        """Every point goes through every flow."""
        return 1 + (len(self.sampler.mixture.flows) - 1) / (2 * self.price)

    def points_wanted(self, budget: Budget) -> float:
        return budget.points(len(self.batch.points), self.error, self.price, self.burden)


def _better_draws(trial: Trial, modes: Sequence[Array], rng: np.random.Generator) -> Array | None:
    """Draws of its points, if a block was fitted to rough draws that they show to be misplaced."""
    conditional, batch = trial.sampler.conditional, trial.batch
    if (
        conditional.exact
        or not conditional.outer.size
        or modes[1:]
        or not _FAIR < trial.variance < 1e6
    ):
        return None
    rough = modes[0][:, conditional.outer]
    mean = softmax(truncated(batch.log_weights)) @ np.nan_to_num(batch.points[:, conditional.outer])
    if not np.any(np.abs(mean - rough.mean(axis=0)) > rough.std(axis=0)):
        return None
    weights = tempered(batch.log_weights, len(batch.points) / 4)
    return batch.points[resample(weights, len(batch.points), rng)]


def held_out(draws: Array) -> Array:
    """Which of one mode's rough draws judge the proposals, and are fitted by none."""
    return np.arange(len(draws)) // min(_RUN, max(len(draws) // 2, 1)) % 2 == 1


def adapt(
    target: Target,
    modes: Sequence[Array],
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[Trial, list[Array]]:
    """The best trial from rough draws of each of the ``modes``, and the draws that it rests on."""
    trial = _Adaptation(target, modes, budget, rng).best_trial(may_move=True)
    if budget.left > budget.spent and (draws := _better_draws(trial, modes, rng)) is not None:
        return _Adaptation(target, [draws], budget, rng).best_trial(may_move=False), [draws]
    return trial, list(modes)


class _Adaptation:
    def __init__(
        self, target: Target, modes: Sequence[Array], budget: Budget, rng: np.random.Generator
    ) -> None:
        self._target, self._modes, self._budget, self._rng = target, modes, budget, rng
        self._held = np.vstack([x[held_out(x)] for x in modes])
        self._start, self._limit = budget.spent, budget.spent + 0.45 * budget.left
        self._best: Trial | None = None
        self._weighed: list[tuple[Array, Array]] = []

    def best_trial(self, *, may_move: bool) -> Trial:
        for trial in self._trials(may_move):
            if self._best is None or self._work(trial) < self._work(self._best):
                self._best = trial
            if self._satisfied:
                break
        if self._best is None:
            largest = self._target.names(np.ones(self._target.size))
            raise InputError(
                f"More than {MOST_OUTER:,} of the parameters in {largest} are neither independent "
                "nor nearly Gaussian given the others. Integrate some out, or use fewer groups."
            )
        return self._best

    @property
    def _allowance(self) -> float:
        """The evaluations that adapting may still take."""
        assert self._best
        weighing = self._best.points_wanted(self._budget) * self._best.price
        if self._best.variance > _POOR:  # its error is a guess, and may seem not worth pursuing
            weighing = max(weighing, self._budget.bound / 3)
        return min(self._start + weighing / 3, self._limit) - self._budget.spent

    @property
    def _satisfied(self) -> bool:
        assert self._best
        enough = min(error for error, _ in self._budget.goal.errors)
        if self._budget.goal.of_cdf:
            return self._best.variance < _GOOD
        return self._best.error < enough and self._best.variance < _GOOD

    def _affords(self, evaluations: float) -> bool:
        return self._best is None or evaluations < self._allowance

    def _work(self, trial: Trial) -> float:
        """For one effective point. Mass that a trial loses is worse than any work."""
        floor = 1.0 if self._budget.goal.of_cdf else 0.0
        lost = trial.batch.lost(trial.log_integral)
        return trial.price * (floor + trial.variance) * (1 + 1e4 * max(lost - 1e-3, 0))

    def _trials(self, may_move: bool) -> Iterator[Trial]:
        """A flow over all the coordinates goes first only if it is plainly good.

        It can miss a funnel's neck with no loss of efficiency, and a latent block cannot.
        """
        target = self._target
        whole: Iterator[Trial] = iter(())
        if target.size <= MOST_OUTER:
            whole = self._improvements(Block(NoLatent(target)))
        first, waiting = None, []
        if target.size <= _EASY_SIZE:
            first = next(whole)
            if first.variance < _FAIR:
                yield first
                yield from whole
                return
        for block in blocks.blocks(target, np.vstack(self._modes), self._budget, self._rng):
            if block.conditional.outer.size > MOST_OUTER:
                continue
            # A block that leaves no outer coordinate has no funnel to remove.
            useful = block.conditional.outer.size or block.variance < _GOOD
            if block.variance > _HOPELESS or (
                first and not (useful and block.variance < math.log1p(first.variance))
            ):
                waiting.append(block)
                continue
            yield from self._improvements(block)
            assert self._best
            good = self._work(self._best) < self._best.price * _POOR**2
            if good or (may_move and _better_draws(self._best, self._modes, self._rng) is not None):
                return
        if first:
            yield first
        if first or self._affords(8 * target.size):
            yield from whole
        if waiting and (not self._best or self._best.variance > _POOR**2) and self._affords(0):
            yield from self._improvements(min(waiting, key=lambda block: block.variance))

    def _improvements(self, block: Block) -> Iterator[Trial]:
        """Ever better proposals for the outer coordinates of one block."""
        conditional, schedule = block.conditional, None
        marginal, rng = conditional.marginal, self._rng
        if isinstance(conditional, Latent) and not conditional.lattice and block.variance > 1.5:
            schedule = blocks.schedule(
                conditional, self._held[:, conditional.outer], self._budget, rng
            )
        fitted, judges = self._by_mode(block)
        weighed = self._weighed = []
        states = [States.fit(x.states, marginal.state_counts) for x in fitted]

        def simple(draws: Points, states: States) -> Iterator[Candidate]:
            if conditional.exact and marginal.dimension:
                yield from candidates.simple(marginal, draws, states)
            yield candidates.smoothed(draws, states, max(draws.x.shape[1] / _LAG, 2), rng)

        def tried(flows: Iterable[Flow], like: Trial | None = None) -> Trial:
            flows = tuple(flows)
            masses = like.sampler.mixture.masses if like else np.full(len(flows), 1 / len(flows))
            sampler = Sampler(
                self._target, FlowMixture(marginal, flows, masses), conditional, schedule
            )
            return self._with_masses(self._try(sampler))

        each = zip(fitted, states, judges, strict=True)
        ranked = [self._ranked(marginal, simple(x, s), judge) for x, s, judge in each]
        best = start = tried(fits[0].flow for fits in ranked)
        yield best
        self._weighed = weighed  # another block may have been tried meanwhile

        # Weighted points know the tails, and the states, better than rough draws do.
        if (
            marginal.size
            and marginal.dimension <= _FEW
            and (best.variance > _GOOD or not conditional.exact)
        ):
            for best in self._refits(start, [marginal.join(*x[:2]) for x in fitted]):
                yield best

        if conditional.exact and marginal.dimension and self._affords(0):
            scarce = self._allowance < _FIRST_STEPS / 8 * BATCH * marginal.price
            if (best.variance > _FAIR or scarce) and marginal.size <= _EASY_SIZE:
                ranked = [
                    self._with_structure(marginal, *x)
                    for x in zip(ranked, fitted, states, judges, strict=True)
                ]
                start = tried((fits[0].flow for fits in ranked), start)
                yield (best := min(best, start, key=self._work))

        needs_gradients = marginal.dimension > _FEW and best.variance > _FAIR
        if marginal.function and marginal.dimension and (conditional.exact or needs_gradients):
            trainable = (next(fit for fit in fits if fit.trainable) for fits in ranked)
            trial = start
            for flows in self._training(marginal, [fit.deepened() for fit in trainable], fitted):
                last, trial = trial, tried(flows, start)
                yield (best := min(best, trial, key=self._work))
                if last is not start and _GAIN * self._work(trial) > self._work(last):
                    break

        if 0 < marginal.dimension <= _FEW and best.variance > _FAIR and weighed:
            for best in self._splits(best):  # noqa: B020
                yield best
        if isinstance(conditional, NoLatent) and best.variance > _POOR:
            yield from self._annealed(best)

    def _by_mode(self, block: Block) -> tuple[list[Points], list[Points]]:
        """The outer draws of each mode: those to fit, and those to judge the fits by."""
        conditional, marginal, fitted, judges = (
            block.conditional,
            block.conditional.marginal,
            [],
            [],
        )
        total = sum(map(len, self._modes))
        most = (
            self._budget.share(1 / 4, 1 / 5, 2**12) / marginal.price if conditional.exact else total
        )
        for draws in self._modes:
            draws = (
                draws[:: math.ceil(min(total / most, len(draws) / 64))] if most < total else draws
            )
            x, states = marginal.split(draws[:, conditional.outer])
            if conditional.exact:
                points = marginal.at(x, states)
                points = (
                    points.take(np.flatnonzero(points.log_density > -np.inf))
                    if np.sum(points.log_density > -np.inf) > 8
                    else points
                )
            else:
                points = Points(x, states, np.zeros(len(draws)), np.full(x.shape, np.nan))
            splittable = (
                len(self._modes) < MOST_CLUSTERS and self._budget.left > 2**12 * marginal.price
            )
            for columns in (
                clusters(marginal, points) if splittable else [np.arange(points.x.shape[1])]
            ):
                held = held_out(columns)
                fitted.append(points.take(columns[~held] if conditional.exact else columns))
                judges.append(points.take(columns[held]))
        return fitted, judges

    def _ranked(
        self, marginal: Target, fits: Iterable[Candidate], draws: Points
    ) -> list[Candidate]:
        """The closest first, by the spread of log(p/f) over the draws and over its own points.

        A point's part is bounded, as at worst it is wasted. A draw's grows on, slowly, so that
        poor fits can be told apart.
        """
        draws = draws.take(slice(None, None, max(1, draws.x.shape[1] // 512)))
        count = 2 ** int(
            np.log2(
                np.clip(
                    self._budget.share(1 / 256, 1 / 128, 64) / marginal.price / len(self._modes),
                    8,
                    256,
                )
            )
        )
        scored: list[tuple[float, Candidate]] = []
        for fit in fits:
            flow = fit.flow
            log_ratios, light = draws.log_density - flow.at(draws.x, draws.states).log_fit, 0.0
            centre = np.median(log_ratios)
            # A wild fit, as to a stuck chain, gives ratios so large that rounding makes them agree.
            gaps = np.fmin(np.abs(log_ratios - centre) + np.spacing(np.abs(log_ratios)), 1e6)
            misfit = np.log1p((gaps / 2) ** 2).mean()
            if np.isfinite(draws.gradient).any() and misfit > 1e-12:
                uniforms = sobol.stream(flow.states.n_uniforms + marginal.dimension, self._rng)
                own = flow.transport(uniforms(count).T)
                gaps = marginal.log_density(marginal.join(own.x, own.states)) - own.log_fit - centre
                light = np.nan_to_num(np.tanh(gaps / 2) ** 2, nan=1).mean()
            scored.append((misfit + light, fit))
            if misfit + light < 1e-12:
                break
        return [fit for _, fit in sorted(scored, key=lambda x: x[0])]

    def _with_structure(
        self, marginal: Target, fits: list[Candidate], draws: Points, states: States, judge: Points
    ) -> list[Candidate]:
        rotate = HESSIANS * marginal.size * marginal.price < self._allowance / 2
        more = candidates.structured(marginal, draws, states, rotate=rotate)
        return self._ranked(marginal, [*fits[:2], *more], judge)

    def _training(
        self, marginal: Target, flows: list[Flow], known: list[Points]
    ) -> Iterator[list[Flow]]:
        """The flows after each round, of more steps than the last."""

        def steps_left() -> float:
            return self._allowance / (BATCH * marginal.price * len(flows))

        if steps_left() < _FEWEST_STEPS:
            if (
                self._best
                and self._best.points_wanted(self._budget) > 4 * len(self._best.batch.points)
                and len(flows) <= 2
                and marginal is self._target
                and marginal.size <= 2 * _EASY_SIZE
                and np.isfinite(known[0].gradient).any()
            ):
                each = steps_left() * BATCH
                yield [self._retrained(marginal, *x, each) for x in zip(flows, known, strict=True)]
            return
        # Training can fail, so a first round may cost no more than a few times the usual work.
        most = 4 * self._budget.usual / (BATCH * marginal.price * len(flows))
        most = fewest = min(max(most, _FEWEST_STEPS), _FIRST_STEPS, int(steps_left()))
        while (steps := int(min(most, steps_left()))) >= int(fewest):
            flows = [train(flow, marginal, steps, self._rng) for flow in flows]
            most, fewest = 4 * steps, steps
            yield flows

    def _retrained(self, marginal: Target, flow: Flow, known: Points, evaluations: float) -> Flow:
        """Where evaluations are scarce, every one is kept and trained on again and again."""
        count = int(max(evaluations - 256, 0) / (len(_RETRAINING) - 1))
        log_weights = np.zeros(known.x.shape[1])
        scale = np.median(known.log_density - flow.at(known.x, known.states).log_fit)
        for done, steps in enumerate(_RETRAINING):
            if done and count:
                own = flow.transport(
                    self._rng.random((flow.states.n_uniforms + len(known.x), count))
                )
                points = marginal.at(own.x, own.states)
                usable = np.flatnonzero(np.isfinite(points.log_density - own.log_q))
                known = known.joined(points.take(usable))
                log_weights = np.append(
                    log_weights, (points.log_density - own.log_q - scale)[usable]
                )
            flow = retrain(flow, known, log_weights, steps, self._rng)
        return flow

    def _refits(self, trial: Trial, rough: Sequence[Array] = ()) -> Iterator[Trial]:
        """Population Monte Carlo (Cappé and others 2008), while it gains or is still far off.

        Each step fits to the points of all the trials so far, and to each flow's ``rough`` draws.
        """
        for step in range(_MOST_REFITS if self._weighed else 0):
            cost = len(trial.batch.points) * trial.price
            if 2 * cost > (
                self._limit - self._budget.spent if trial.variance > _FAIR else self._allowance
            ):
                return
            mixture, (outer, log_weights) = trial.sampler.mixture, self._pooled()
            flows = list(mixture.flows)
            for k, share in enumerate(mixture.responsibilities(outer)):
                own = np.where(share > 0.01, log_weights + np.log(share), -np.inf)
                flows[k] = self._fitted_to(mixture.space, outer, own, *rough[k : k + 1]) or flows[k]
            new = self._try(replace(trial.sampler, mixture=replace(mixture, flows=tuple(flows))))
            new, before = self._with_masses(new), self._work(trial)
            # The latest is preferred, as it has seen more of the tails.
            if self._work(new) < _GAIN * before:
                yield (trial := new)
            patience = 2 if trial.variance > _FAIR else 0
            if _GAIN * self._work(new) > before and step >= patience:
                return

    def _splits(self, trial: Trial) -> Iterator[Trial]:
        """More flows follow a curved ridge, or modes that no valley parts."""
        for count in (3, 6):
            mixture, (outer, log_weights) = trial.sampler.mixture, self._pooled()
            cost, x = 3 * len(trial.batch.points) * trial.price, outer[:, mixture.space.continuous]
            if effective_size(log_weights) < 32 * count or not self._affords(cost):
                return
            drawn = x[resample(softmax(log_weights), 1024, self._rng)]
            centre, spread = drawn.mean(axis=0), drawn.std(axis=0)
            centres = kmeans2((drawn - centre) / spread, count, minit="++", rng=self._rng)[0]
            distances = [(((x - centre) / spread - each) ** 2).sum(axis=1) for each in centres]
            parts = np.where(np.argmin(distances, 0) == np.c_[:count], log_weights, -np.inf)
            added = [
                flow for part in parts if (flow := self._fitted_to(mixture.space, outer, part))
            ]
            masses = np.append(mixture.masses, np.full(len(added), 2 / count))
            mixture = replace(mixture, flows=(*mixture.flows, *added), masses=masses / masses.sum())
            new = self._with_masses(self._try(replace(trial.sampler, mixture=mixture)))
            new = min([new, *islice(self._refits(new), 2)], key=self._work)
            if _GAIN * self._work(new) > self._work(trial):
                return
            yield (trial := new)
            if trial.variance < _FAIR:
                return

    def _annealed(self, trial: Trial) -> Iterator[Trial]:
        mixture = replace(trial.sampler.mixture, defended=False)
        if not (mixture.has_chart and self._affords(0) and self._budget.most_stages > 4):
            return

        def start() -> tuple[Chart, Array]:
            points = mixture.transport(self._rng.random((128, mixture.n_uniforms)))[0]
            return mixture.chart(self._target, points, self._rng)

        schedule = anneal.tune(start, self._budget.most_stages, self._rng)
        yield self._try(replace(trial.sampler, mixture=mixture, schedule=schedule))

    def _pooled(self) -> tuple[Array, Array]:
        """The outer points of this block's trials. Each trial's weights sum to what it is worth."""
        outer, log_weights = zip(*self._weighed, strict=True)
        worth = [x - logsumexp(x) + np.log(effective_size(x)) for x in log_weights]
        return np.vstack(outer), np.concatenate(worth)

    def _fitted_to(
        self, space: Target, outer: Array, log_weights: Array, rough: Array | None = None
    ) -> Flow | None:
        """None if there are too few points. The rough draws count for no more than the points."""
        least = 20 + 8 * space.dimension
        if np.isfinite(log_weights).sum() < 2 * least:
            return None
        weights = tempered(log_weights, least)
        effective = 1 / (weights @ weights)
        if rough is not None:
            worth = min(len(rough) / _LAG, effective)
            weights = np.append(effective * weights, np.full(len(rough), worth / len(rough)))
            outer, effective = np.vstack([outer, rough]), effective + worth
        x, states = space.split(outer[resample(weights, 2048, self._rng)])
        draws = Points(x, states, np.zeros(x.shape[1]), np.zeros(x.shape))
        states = States.fit(states, space.state_counts)
        return candidates.smoothed(draws, states, effective, self._rng).flow

    def _outer(self, trial: Trial) -> Array:
        return trial.batch.points[:, trial.sampler.conditional.outer]

    def _with_masses(self, trial: Trial) -> Trial:
        """Again with the modes' masses, and the states' probabilities, as its points show them."""
        mixture = trial.sampler.mixture
        count = len(trial.batch.points)
        if not (mixture.flows[1:] or mixture.space.ranges) or trial.log_integral == -np.inf:
            return trial
        if self._limit - self._budget.spent < count * trial.price:
            return trial
        weights, flows = softmax(truncated(trial.batch.log_weights)), mixture.flows
        shares = mixture.responsibilities(outer := self._outer(trial))
        # The controls show how far these points' sums are from the fit's own masses.
        masses = np.maximum(shares @ weights, 1e-12)
        if trial.variance < _GOOD:
            masses *= mixture.masses / np.maximum(shares @ softmax(trial.batch.log_controls), 1e-12)
        if mixture.space.ranges:
            states = mixture.space.split(outer)[1]
            flows = tuple(
                flow._replace(states=flow.states.refitted(states, weights * share))
                for flow, share in zip(flows, shares, strict=True)
            )
        mixture = replace(mixture, flows=flows, masses=masses / masses.sum())
        return min(trial, self._try(replace(trial.sampler, mixture=mixture)), key=self._work)

    def _try(self, sampler: Sampler) -> Trial:
        """The held-out draws show the rare, heavy weights that a few points would not meet."""
        budget, rng, mixture = self._budget, self._rng, sampler.mixture
        guess = sampler.schedule.stages if sampler.schedule else sampler.conditional.marginal.price
        most = 2048 * (4 if mixture.space.ranges else 1) * 2 ** int(np.log2(len(mixture.flows)) / 2)
        count = np.clip(budget.share(1 / 32, 1 / 24, 512 * guess) / guess, 2 * REPLICATES, most)
        count = 2 ** int(np.log2(count))
        batch = sampler.draw(
            sampler.uniforms(rng, of_cdf=budget.goal.of_cdf)(count // REPLICATES), rng
        )
        found = Totals.of(batch.log_weights, batch.replicates, batch.log_controls).diagnosis()
        price = max(batch.evaluations / count, 1)
        if not found.effective:
            return Trial(sampler, batch, -np.inf, 1e30, math.inf, price)
        capped = truncated(batch.log_weights)
        self._weighed.append((batch.points[:, sampler.conditional.outer], capped))
        log_integral = float(logsumexp(capped) - logsumexp(batch.log_controls))
        by_points = np.mean((np.exp(capped - log_integral) - np.exp(batch.log_controls)) ** 2)
        log_weights, log_controls = sampler.weigh(
            self._held[:: -(-len(self._held) * 4 // count)], rng
        )
        excess = np.logaddexp(
            0,
            log_weights
            - log_integral
            + np.log1p(-np.exp(np.fmin(log_controls + log_integral - log_weights, 0))),
        )
        by_draws = math.expm1(
            min(8 * np.log1p(np.fmin(np.nan_to_num(excess), 1e6) ** 2 / 4).mean(), 60)
        )
        variance = (by_points + by_draws) / 2
        error = 0.5 * math.sqrt((1.3 + variance) / count) if budget.goal.of_cdf else found.se
        if variance > _FAIR and not budget.goal.of_cdf:
            error = max(error, math.sqrt(variance / count))
        return Trial(sampler, batch, log_integral, float(variance), error, price)
