"""Improve a proposal on its own weighted points, for as long as that saves more than it costs.

Few outer coordinates are fitted by population Monte Carlo (Cappé and others 2008), with Gaussian
copulas as the components. Many are fitted by training each component as a flow.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp, softmax

from twinbayes._numerics.weights import effective_size, resample, tempered, truncated
from twinbayes._reference.integrand import Integrand
from twinbayes.flow.adapt import improvements
from twinbayes.flow.conditional import Block
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.flow.conditional_skew import Skew
from twinbayes.flow.fit import first_proposal, root_covariance
from twinbayes.flow.mixture import Mixture, without_states
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.states import States
from twinbayes.flow.target import Target
from twinbayes.flow.train import BATCH
from twinbayes.values import Array

_NO_STATES = States.fit(np.empty((0, 0), int), [])
_TRIAL_POINTS = 2048
_MOST_REFITS = 8
_NOTABLE_GAIN, _TOLERATED_LOSS = 1.15, 0.75  # factors on the efficiency, which a trial knows to 10%
_FEW = 12  # outer coordinates, up to which weighted points alone can fit a component
_GOOD = 0.6  # an efficiency that no further work is likely to raise by much
_FAIR = 0.4  # one below which more components are worth a try
_EVEN_SHARE = 0.2  # of the points, dealt out evenly, since the components' masses are rough
_PILOT_LAG = 8  # a cautious guess at the draws of a short chain that are worth one
_NORMAL_EVERY, _NORMAL_WIDTH = 16, 1.3
_TRAINING_ROUNDS = (0, 40, 160, 640)


class Trial(NamedTuple):
    """A proposal with some of its points.

    ``log_weights`` are those of the ``outer`` coordinates, and ``efficiency`` is the effective
    share of the whole points. ``skew`` is the proposal's, refitted to them.
    """

    proposal: Nested
    outer: Array
    log_weights: Array
    efficiency: float
    skew: Skew | None

    @property
    def log_evidence(self) -> float:
        """A rough one."""
        return float(logsumexp(self.log_weights) - np.log(len(self.log_weights)))


def first_trial(
    integrand: Integrand, block: Block, groups: Sequence[Array], rng: np.random.Generator
) -> Trial:
    """A component for each group of rough draws, refitted until that no longer helps."""
    components = tuple(_copula(x[:, block.outer], len(x) / _PILOT_LAG, rng) for x in groups)
    mixture = Mixture(components, np.full(len(groups), 1 / len(groups)))
    skew = None if block.quadratic else Skew.identity(1 + block.outer.size, block.latent.size)
    return _refined(integrand, _try(integrand, Nested(mixture, block, skew), rng), rng)


def improve(
    integrand: Integrand,
    trial: Trial,
    groups: Sequence[Array],
    wanted: float,
    allowance: float,
    rng: np.random.Generator,
) -> Trial:
    """Work toward ``wanted`` effective points, within an ``allowance`` of evaluations."""
    if trial.outer.shape[1] <= _FEW:
        trial = _split(integrand, trial, rng)
    if integrand.limits:  # there is no gradient to train on
        return trial
    proposal = trial.proposal
    step_cost = BATCH * (proposal.block.evaluations + proposal.sigma_points)
    point_cost = 1 + proposal.block.evaluations / repeats(proposal.block)
    trained = _trained(trial, groups, rng)
    for steps in _TRAINING_ROUNDS:
        # The more coordinates, the more of the weights' variance is too rare for a trial to meet.
        efficiency = max(trial.efficiency, 1e-3) ** (1 if trial.outer.shape[1] <= _FEW else 2.5)
        saving = wanted * point_cost * (1 / efficiency - 1 / _GOOD)
        if max(steps, 8) * step_cost * len(proposal.mixture.shares) > min(saving, allowance):
            break
        mixture = proposal.mixture._replace(components=next(trained))
        new = _try(integrand, Nested(mixture, proposal.block, trial.skew), rng)
        trial = new if new.efficiency > (0.9 if steps else 1) * trial.efficiency else trial
    return trial


def repeats(block: Block) -> int:
    """Points for each s: as many as pay for its Newton solve, if few s cover their own space."""
    if not block.latent.size:
        return 1
    most = 16 if block.outer.size <= 2 else 8 if block.outer.size <= 6 else 4
    return min(most, 2 ** int(np.log2(max(block.evaluations, 2))))


def _try(integrand: Integrand, proposal: Nested, rng: np.random.Generator) -> Trial:
    block, skew = proposal.block, proposal.skew
    each = min(repeats(block), 2 if block.quadratic else 4)
    count = _TRIAL_POINTS * 2 ** int(np.log2(len(proposal.mixture.shares)) / 2)
    batch = proposal.stream(each, 1, rng)(count * (1 + (each > 2)), learning=True)
    points = batch.completed.points
    log_weights = integrand.vetted(np.concatenate(points), batch.log_weights.ravel())
    by_outer = logsumexp(log_weights.reshape(-1, each), axis=1) - np.log(each)
    if skew and np.isfinite(by_outer).any():
        y = batch.scores[..., block.outer.size :]
        weights = tempered(by_outer, len(by_outer) / 2)
        skew = skew.refitted(block.regressors(batch.outer), y, batch.completed.residuals, weights)
    return Trial(
        proposal,
        batch.outer,
        by_outer,
        effective_size(truncated(log_weights)) / len(log_weights),
        skew,
    )


def _refined(integrand: Integrand, trial: Trial, rng: np.random.Generator) -> Trial:
    """Steps of weighted EM. The latest is preferred, as it has seen more of the tails."""
    for _ in range(_MOST_REFITS):
        if not trial.efficiency:
            break
        mixture = _refitted(trial, softmax(trial.proposal.mixture.log_terms(trial.outer), 0), rng)
        new = _try(integrand, Nested(mixture, trial.proposal.block, trial.skew), rng)
        gain = new.efficiency / trial.efficiency
        lost = max(new.efficiency, trial.efficiency) < 0.05 and trial.outer.shape[1] <= _FEW
        trial = new if gain > _TOLERATED_LOSS or lost else trial
        if gain < _NOTABLE_GAIN and not lost:
            break
    return trial


def _refitted(trial: Trial, responsibilities: Array, rng: np.random.Generator) -> Mixture:
    """A component that has too few points to be fitted by keeps its shape."""
    size, components = trial.outer.shape[1], list(trial.proposal.mixture.components)
    responsibilities = np.nan_to_num(responsibilities)
    for k, share in enumerate(responsibilities):
        log_weights = np.where(share > 0.01, trial.log_weights + np.log(share), -np.inf)
        if size <= _FEW and np.isfinite(log_weights).sum() > 2 * (least := 20 + 8 * size):
            weights = tempered(truncated(log_weights), least)
            chosen = resample(weights, _TRIAL_POINTS, rng)
            components[k] = _copula(trial.outer[chosen], 1 / (weights @ weights), rng)
    masses = responsibilities @ softmax(trial.log_weights)
    shares = (1 - _EVEN_SHARE) * masses + _EVEN_SHARE / len(masses)
    return Mixture(tuple(components), shares / shares.sum())


def _split(integrand: Integrand, trial: Trial, rng: np.random.Generator) -> Trial:
    """More components follow a curved ridge, or modes that the chains moved between."""
    for count in (3, 6):
        if effective_size(trial.log_weights) > _FAIR * len(trial.outer) or not trial.efficiency:
            break
        drawn = trial.outer[resample(tempered(trial.log_weights, 200), _TRIAL_POINTS, rng)]
        standard = (drawn - drawn.mean(axis=0)) / drawn.std(axis=0)
        _, nearest = kmeans2(standard, count, minit="++", rng=rng)
        clusters = [drawn[nearest == k] for k in range(count)]
        sizes = [len(np.unique(x[:, 0])) for x in clusters]
        least = 2 * drawn.shape[1] + 4
        added = [_copula(x, n, rng) for x, n in zip(clusters, sizes, strict=True) if n > least]
        old = trial.proposal.mixture
        shares = np.append(old.shares, np.full(len(added), 2 / count))
        mixture = Mixture((*old.components, *added), shares / shares.sum())
        new = _try(integrand, Nested(mixture, trial.proposal.block, trial.skew), rng)
        new = _refined(integrand, new, rng)
        if new.efficiency < _NOTABLE_GAIN * trial.efficiency:
            break
        trial = new
    return trial


def _trained(
    trial: Trial, groups: Sequence[Array], rng: np.random.Generator
) -> Iterator[tuple[Proposal, ...]]:
    """The groups' components after each of the training rounds. Those from a split stay."""
    proposal, components = trial.proposal, trial.proposal.mixture.components
    target = Target(proposal.marginal, trial.outer.shape[1])
    draws = [group[-1000:, proposal.block.outer] for group in groups]
    points = [without_states(x, *proposal.marginal(x)) for x in draws]
    points = [x.take(np.isfinite(x.log_density)) for x in points]
    for rounds in ((), _TRAINING_ROUNDS[1:]):
        each = [
            improvements(
                first_proposal(x, _NO_STATES, scores=True, warped=False), target, x, rounds, rng
            )
            for x in points
        ]
        yield from ((*fitted, *components[len(groups) :]) for fitted in zip(*each, strict=True))


def _copula(rows: Array, effective: float, rng: np.random.Generator) -> Proposal:
    """Fitted to a kernel smoothing of the rows (Liu and West 2001), which mends ties and gaps.

    A few rows are all kernel, so that no tail is thinner than a normal's because draws missed it.
    """
    centre = rows.mean(axis=0)
    kernel = rng.standard_normal((_TRIAL_POINTS, centre.size)) @ root_covariance(rows.T).T
    width = effective**-0.2  # Silverman's rule
    smooth = np.sqrt(1 - width**2) * (np.resize(rows, kernel.shape) - centre) + width * kernel
    smooth[::_NORMAL_EVERY] = _NORMAL_WIDTH * kernel[::_NORMAL_EVERY]
    points = without_states(centre + smooth, np.zeros(len(smooth)), np.zeros_like(smooth))
    return first_proposal(points, _NO_STATES, scores=False, warped=True)
