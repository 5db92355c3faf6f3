"""Choose among proposals and improve them. A change is kept only if it brings a closer fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twinbayes.flow.candidates import Candidate, simple
from twinbayes.flow.coordinates import Coordinates
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target
from twinbayes.flow.train import train
from twinbayes.values import Array

# These were set by judgement.
PROBES = 256  # new points for each measure of misfit
_COMPARED = 512  # draws for the same
_LARGEST_GAP = 1e6  # nats: what a draw that a proposal cannot reach at all counts as
_WASTED = 20.0  # nats: what a point that has no density counts as, in a lower bound
_ALIKE = 1.0  # nats, within which lower bounds do not decide between fits
_MARGIN = 3.0  # standard errors
STATE_POINTS = 2**14  # from which the discrete states' probabilities are estimated again
_CLIPPED = 20  # of their weights
_FEWEST_EFFECTIVE = 1000


class _Fit(NamedTuple):
    """How much log(p/q) varies, and the least that its mean over the posterior can be."""

    spread: float
    least_mean: float


@dataclass
class Adapter:
    """Judges proposals by ``draws`` that they were not fitted to, and by points of their own.

    If it is ``thrifty`` the draws alone decide, which takes no evaluation of the density.
    """

    target: Target
    draws: Points
    rng: np.random.Generator
    thrifty: bool = False
    _most_log_evidence: float = np.inf

    def misfit(self, proposal: Proposal) -> float:
        """A quarter of the variance of log(p/q), while that is small.

        A point's part is bounded, as at worst it is wasted. A draw's grows on, slowly, so that
        poor fits can be told apart.
        """
        return self._score(self._measure(proposal))

    def _measure(self, proposal: Proposal) -> _Fit:
        some = self.draws.take(slice(None, None, max(1, self.draws.x.shape[1] // _COMPARED)))
        samples, n = [proposal.weigh(some)], some.x.shape[1]
        if not self.thrifty:
            uniforms = proposal.stream(self.target, 1, self.rng)(PROBES // 2)
            samples.append(proposal.draw(self.target, uniforms))
        log_ratios = np.concatenate([sample.log_weight - sample.log_control for sample in samples])
        # A wild fit, as to a stuck chain, gives ratios so large that rounding makes them all agree.
        usable = np.spacing(np.abs(log_ratios)) < 1e-3
        centre = np.median(log_ratios[usable]) if usable.any() else 0.0
        gaps = np.where(usable, np.minimum(np.abs(log_ratios - centre), _LARGEST_GAP), _LARGEST_GAP)
        spread = np.log1p((gaps[:n] / 2) ** 2).sum() + (np.tanh(gaps[n:] / 2) ** 2).sum()
        if not self.thrifty:
            return _Fit(spread / len(gaps), -np.inf)
        if usable.all():
            self._most_log_evidence = min(self._most_log_evidence, _bound(log_ratios, 1))
        # A few huge ratios would make the bound from below useless. Lowering them keeps it true.
        return _Fit(spread / n, _bound(np.fmin(log_ratios, centre + _MARGIN), -1))

    def _score(self, fit: _Fit) -> float:
        """Draws cannot see a proposal's mass beyond a wall, except that it raises their mean.

        That mean is log Z + KL(p ‖ q), so every proposal's is an upper bound on log Z.
        """
        return fit.spread + max(fit.least_mean - self._most_log_evidence, 0)

    def closest(self, *proposals: Proposal) -> Proposal:
        fits = [self._measure(proposal) for proposal in proposals]
        return proposals[int(np.argmin([self._score(fit) for fit in fits]))]

    def ranked(self, candidates: Iterable[Candidate], enough: float = 0.0) -> list[Candidate]:
        """The closest first. No more are fitted once one's misfit is below ``enough``."""
        measured = []
        for candidate in candidates:
            measured.append((self._measure(candidate.proposal), candidate))
            if self._score(measured[-1][0]) < enough:
                break
        return [candidate for _, candidate in sorted(measured, key=lambda x: self._score(x[0]))]

    def improvements(
        self, gaussian: Proposal, fitted: Points, rounds: Sequence[int]
    ) -> Iterator[Proposal]:
        """The best proposal after each round of that many steps of training; one if there are none.

        It sets out from ``gaussian`` or another simple fit to the draws ``fitted``.
        """
        others = simple(self.target, fitted, gaussian.states)
        fits = [Candidate(gaussian, Coordinates(fitted)), *others]
        if not (rounds and self.target.dimension):
            yield self.with_refitted_states(self.ranked(fits)[0].proposal)
            return
        yield from self.training(self.with_refitted_states(self._start(fits).deepened()), rounds)

    def _start(self, fits: Sequence[Candidate]) -> Candidate:
        """Of the fits with about the highest lower bound, E_q[log p/q], the closest to the draws.

        The closest of all, in a funnel, spans its mouth, and training from there does not find the
        neck. The highest bound of all may belong to a fit that leaves out a mode.
        """
        uniforms = fits[0].proposal.stream(self.target, 1, self.rng)(PROBES // 2)
        samples = [fit.proposal.draw(self.target, uniforms) for fit in fits]
        log_ratios = np.array([sample.log_weight - sample.log_control for sample in samples])
        floor = np.fmax.reduce(np.median(log_ratios, axis=1)) - _WASTED
        weights = np.exp([sample.log_control for sample in samples])
        bounds = np.average(np.fmax(log_ratios, floor), axis=1, weights=weights)
        best = [fit for fit, x in zip(fits, bounds, strict=True) if not x < bounds.max() - _ALIKE]
        by_draws = replace(self, thrifty=True)
        return min(best, key=lambda fit: by_draws._measure(fit.proposal).spread)

    def training(self, proposal: Proposal, rounds: Sequence[int]) -> Iterator[Proposal]:
        for steps in rounds:
            proposal = self.trained(proposal, steps)
            yield proposal

    def trained(self, proposal: Proposal, steps: int) -> Proposal:
        """Training goes astray where the gradient misleads, as beside a wall; it is then undone."""
        moved = train(proposal, self.target, steps, self.rng)
        return self.with_refitted_states(self.closest(proposal, moved))

    def with_refitted_states(self, proposal: Proposal) -> Proposal:
        """Weighted points know the discrete states' probabilities better than sticky chains do."""
        if not self.target.ranges:
            return proposal
        uniforms = proposal.stream(self.target, 1, self.rng)
        blocks = [proposal.draw(self.target, uniforms(STATE_POINTS // 32)) for _ in range(16)]
        log_weight = np.concatenate([block.log_weight for block in blocks])
        weights = np.exp(np.minimum(log_weight - np.sort(log_weight)[-_CLIPPED], 0))
        if not weights.sum() ** 2 / (weights @ weights) > _FEWEST_EFFECTIVE:
            return proposal
        states = np.hstack([block.states for block in blocks])
        refitted = States.fit(states, self.target.state_counts, weights / weights.mean())
        return proposal._replace(states=replace(refitted, marked=proposal.states.marked))


def _bound(values: Array, side: int) -> float:
    """A confidence bound on their mean, from above (1) or below (−1)."""
    return float(values.mean() + side * _MARGIN * values.std() / np.sqrt(len(values)))


def improvements(
    gaussian: Proposal,
    target: Target,
    draws: Points,
    rounds: Sequence[int],
    rng: np.random.Generator,
) -> Iterator[Proposal]:
    """``Adapter.improvements``, where there are no draws to hold out."""
    return Adapter(target, draws, rng).improvements(gaussian, draws, rounds)
