"""The integral of a density whose draws may favour some of its modes, or miss some altogether.

Modes among the draws are found by clustering them. Others are sought by climbing from scattered
starts: a summit is new if the density there is far above what the proposals allow for.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from twinbayes.evidence.budget import Goal
from twinbayes.evidence.pieces import Integral, by_modes, whole
from twinbayes.evidence.run import Chains
from twinbayes.evidence.schedule import POOR
from twinbayes.flow.clusters import MOST_CLUSTERS, clusters
from twinbayes.flow.partition import outline
from twinbayes.flow.proposal import log_normal
from twinbayes.flow.target import Points, Target
from twinbayes.numerics import modes
from twinbayes.numerics.ascent import climb, finite
from twinbayes.numerics.modes import Mode
from twinbayes.runtime.threads import one_thread
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

type Search = Callable[[int, int], Array]
"""The summits that are reached from that many new starts in that many steps, one a row."""

# These were set by judgement.
_DEEP, _SHALLOW = 40.0, 6.0  # valleys that always part the draws, and that do if the flow fails
_LOG_EXCESS = math.log(20)  # of the density over the proposals, at a summit that counts as new
_NEGLIGIBLE = 0.1  # of the standard error: a new mode with less mass is left out
_TOLERATED = 2.0  # standard errors: less missed mass than that is only added to the error
_WEIGHING = 256  # points, by which that mass is measured
_DIFFERENCE = 1e-5  # of the draws' spread: the step for a Hessian
_FEWEST_STARTS, _MOST_STARTS, _STEPS = 8, 128, 100
_STRAYS = 4  # of the draws that the proposals miss most, which are climbed from too
_SEARCH_ALLOWANCE = 3e4  # microseconds of evaluations
_MEASURING_ALLOWANCE, _FEWEST_MEASURED = 2e6, 4  # the same for measuring summits, but at least 4
_SEARCH_SHARE = 0.04  # of a limit on evaluations
_WIDER_SEARCHES = (4, 16)  # times the starts, while new modes keep turning up
# Bounds on the evaluations of the steps in numerics.modes: for a start's step, a dimension of a
# Laplace approximation and the rest of one, and a path between two summits.
_A_STEP, _A_DIMENSION, _A_LAPLACE, _A_PATH = 1.6, 80, 130, 17


def integrate_modes(
    target: Target, chains: Chains, search: Search, rng: np.random.Generator, goal: Goal
) -> Estimate:
    """``integrate``, with each mode given its right weight unless there are discrete states."""
    with np.errstate(all="ignore"), one_thread():
        if target.ranges:
            return whole(target, chains, rng, goal).estimate
        return _Survey(target, chains, search, rng, goal).estimate()


class _Survey:
    """One integral, with what all its steps share."""

    def __init__(
        self, target: Target, chains: Chains, search: Search, rng: np.random.Generator, goal: Goal
    ) -> None:
        self._target, self._chains, self._search = target, chains, search
        self._rng, self._goal = rng, goal
        reserve = _SEARCH_SHARE * goal.evaluations
        evaluations = min(reserve, _SEARCH_ALLOWANCE / target.cost) / _A_STEP
        self._starts = int(np.clip(evaluations / _STEPS, _FEWEST_STARTS, _MOST_STARTS))
        self._steps = int(min(_STEPS, reserve / _A_STEP / self._starts))
        # The integration leaves enough to weigh some summits roughly.
        self._spared = self._starts + _STRAYS + (reserve / 2 if reserve < math.inf else 0)
        self._integration = goal._replace(evaluations=goal.evaluations - self._spared)

    def estimate(self) -> Estimate:
        summits = self._search(self._starts, self._steps)
        found = self._among_draws()
        summits = np.vstack([summits, self._from_strays(found)])
        hidden, complete = self._hidden(found, summits)
        missed, estimate = sum(self._missed(found, mode) for mode in hidden), found.estimate
        allowed_for = replace(estimate, se=math.hypot(estimate.se, missed))
        if complete and missed <= _TOLERATED * min(estimate.se, POOR):
            return allowed_for
        hidden, complete = self._widened(found, summits, hidden, complete)
        known = found.modes or self._outlines([np.arange(self._chains.draws.x.shape[1])])
        again = self._by_modes([*known, *hidden]) if known and hidden else None
        # The tip of a funnel passes for a light mode, and is too hard to weigh by itself.
        if complete and missed <= POOR and not (again and again.estimate.reliable):
            return allowed_for
        message = (
            "The search found modes that no chain visited, and could not count and weigh them "
            "all. Run more chains, from scattered starting points, or allow more evaluations."
        )
        findings = [] if complete and again else [Finding(message)]
        return annotate(again.estimate if again else estimate, findings)

    def _widened(
        self, found: Integral, summits: Array, hidden: list[Mode], complete: bool
    ) -> tuple[list[Mode], bool]:
        """Where one mode was hidden, others may be: search on until no more turn up."""
        for factor in _WIDER_SEARCHES if hidden else ():
            if not self._affords(_A_STEP * factor * self._starts * self._steps):
                break
            summits = np.vstack([summits, self._search(factor * self._starts, self._steps)])
            more, looked_at_all = self._hidden(found, summits)
            complete = looked_at_all and len(more) <= len(hidden)
            hidden = max(more, hidden, key=len)
            if complete:
                break
        return hidden, complete

    def _missed(self, found: Integral, mode: Mode) -> float:
        """A mode's mass where the proposals are thin, relative to all that was found."""
        rows = mode.draw(_WEIGHING, self._rng)
        rows, heights = self._beyond(found, rows)
        log_fit = log_normal(np.linalg.solve(mode.root, (rows - mode.centre).T))
        log_weights = heights - log_fit + np.linalg.slogdet(mode.root).logabsdet
        return float(np.exp(log_weights - found.estimate.value).sum() / _WEIGHING)

    def _among_draws(self) -> Integral:
        """The integral over the modes that the draws show."""
        target, draws = self._target, self._chains.draws
        groups = clusters(target.counted, draws, _DEEP)
        if len(groups) > 1:  # the draws are to be parted anyway, so part them at every valley
            groups = max(groups, clusters(target.counted, draws, _SHALLOW), key=len)
        first = self._by_modes(self._outlines(groups)) if len(groups) > 1 else None
        if first is None:
            first = whole(target, self._chains, self._rng, self._integration)
            if len(groups) > 1:
                message = (
                    f"The draws lie in {len(groups)} modes, and max_evaluations is too small to "
                    "weigh each by itself. The chains' own proportions may be wrong."
                )
                return first._replace(estimate=annotate(first.estimate, [Finding(message)]))
        if is_good(first.estimate) or not self._affords(self._goal.evaluations / 4):
            return first
        finer = clusters(target.counted, draws, _SHALLOW)
        second = self._by_modes(self._outlines(finer)) if len(finer) > len(groups) else None
        return min(first, second or first, key=lambda integral: doubt(integral.estimate))

    def _from_strays(self, found: Integral) -> Array:
        """The summits above the draws that the proposals miss most, as of a seldom visited mode."""
        draws = self._chains.draws
        excess = found.log_excess(draws)
        worst = np.argsort(-excess)[:_STRAYS]
        starts = draws.x.T[worst[excess[worst] > _LOG_EXCESS]]
        if not (len(starts) and self._affords(_STRAYS * (self._steps + 1) + self._spared)):
            return starts[:0]
        return climb(self._target.counted, starts, self._steps)[0]

    def _hidden(self, found: Integral, summits: Array) -> tuple[list[Mode], bool]:
        """The modes that ``found`` has missed, and whether all the summits could be looked at."""
        function = self._target.counted
        if not self._affords(len(summits)):
            return [], True
        summits, heights = self._beyond(found, summits)
        each = self._a_summit(len(summits))
        in_time = max(
            _MEASURING_ALLOWANCE / (self._a_summit(0) * self._target.cost), _FEWEST_MEASURED
        )
        most = int(min(MOST_CLUSTERS, in_time, self._left / each))
        if len(summits) and most < 1:
            return [], not self._any_heavy(found, summits[np.argsort(-heights)])
        tops = modes.distinct(function, summits, heights, most) if len(summits) else summits
        least = found.estimate.value + math.log(_NEGLIGIBLE * min(found.estimate.se, POOR) + 1e-300)
        heavy = [mode for x in tops if (mode := modes.laplace(function, x)).log_mass > least]
        if not heavy:
            return [], True
        # Ascents that stopped short may have been polished into a known mode, or into one another.
        by_centre = {mode.centre.tobytes(): mode for mode in heavy}
        centres, heights = self._beyond(found, np.array([mode.centre for mode in heavy]))
        new = [by_centre[x.tobytes()] for x in modes.distinct(function, centres, heights, most)]
        light = not new or logsumexp([mode.log_mass for mode in new]) < least
        return ([], True) if light else (new, len(tops) < most)

    def _any_heavy(self, found: Integral, summits: Array) -> bool:
        """Whether a rough Laplace approximation gives one of them more mass than the error."""
        size, steps = self._target.size, _DIFFERENCE * self._chains.draws.x.std(axis=1)
        for x in summits[: int(self._left // (size + 1))]:
            heights, slopes = finite(self._target.counted, np.vstack([x, x + np.diag(steps)]))
            log_det = np.linalg.slogdet((slopes[1:] - slopes[0]) / steps[:, None]).logabsdet
            log_mass = heights[0] + (size * math.log(2 * math.pi) - log_det) / 2
            if log_mass - found.estimate.value > np.log(_TOLERATED * found.estimate.se):
                return True
        return False

    def _beyond(self, found: Integral, rows: Array) -> tuple[Array, Array]:
        """Those of the points where the proposals are far too thin, and the log density there."""
        heights, slopes = finite(self._target.counted, rows)
        points = Points(rows.T, np.empty((0, len(rows)), int), heights, slopes.T)
        thin = (heights > -np.inf) & (found.log_excess(points) > _LOG_EXCESS)
        return rows[thin], heights[thin]

    def _outlines(self, groups: Sequence[Array]) -> list[Mode]:
        if not self._affords(len(groups) * self._a_summit(0)):
            return []
        return [outline(self._target.counted, self._chains.draws.take(group)) for group in groups]

    def _by_modes(self, shapes: Sequence[Mode]) -> Integral | None:
        if not shapes:
            return None
        return by_modes(self._target, self._chains.draws, shapes, self._rng, self._integration)

    def _a_summit(self, others: int) -> int:
        """The most evaluations that it takes to measure one summit, and tell it from ``others``."""
        return _A_DIMENSION * self._target.size + _A_LAPLACE + _WEIGHING + 2 * _A_PATH * others

    def _affords(self, evaluations: float) -> bool:
        return evaluations <= self._left

    @property
    def _left(self) -> float:
        return self._goal.evaluations - self._target.evaluations


def is_good(estimate: Estimate) -> bool:
    return estimate.reliable and estimate.se <= POOR


def doubt(estimate: Estimate) -> tuple[bool, float]:
    """Orders estimates of one integral from the best to the worst."""
    return not estimate.reliable, estimate.se
