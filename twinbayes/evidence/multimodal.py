"""The integral of a density whose draws may favour some of its modes, or miss some altogether.

Modes that the draws do not show are sought by climbing from scattered starts: a summit is new if
the density there is far above what the proposals allow for.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from twinbayes._numerics import lattice, modes
from twinbayes._numerics.ascent import finite
from twinbayes._numerics.modes import Mode
from twinbayes._runtime.threads import one_thread
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.pieces import LOG_THIN, Integral
from twinbayes.evidence.run import Chains
from twinbayes.evidence.schedule import POOR
from twinbayes.evidence.visited import Visited
from twinbayes.flow.clusters import MOST_CLUSTERS
from twinbayes.flow.proposal import log_normal
from twinbayes.flow.target import Target
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

type Search = Callable[[int, int], Array]
"""The summits that are reached from that many new starts in that many steps, one a row."""

# These were set by judgement.
_NEGLIGIBLE = 0.1  # of the standard error: a new mode with less mass is left out
_TOLERATED = 2.0  # standard errors: less missed mass than that is only added to the error
_WEIGHING, _GLANCE = 256, 16  # points by which that mass is measured, and if few are left
_DIFFERENCE = 1e-5  # of the draws' spread: the step for a Hessian
_FEWEST_STARTS, _MOST_STARTS, _STEPS = 8, 128, 100
_STRAYS = 4  # of the draws that the proposals miss most, which are climbed from too
_SEARCH_ALLOWANCE = 3e4  # microseconds of evaluations
_MEASURING_ALLOWANCE, _FEWEST_MEASURED = 2e6, 4  # the same for measuring summits, but at least 4
_SWEEP_ALLOWANCE = 5e6  # and for the starts' one sweep of the discrete coordinates
_SEARCH_SHARE = 0.04  # of a limit on evaluations
_WIDER_SEARCHES = (4, 16)  # times the starts, while new modes keep turning up
_A_STEP, _A_PATH = 1.6, 17  # bounds on the evaluations of a start's step, and of a path's test


def integrate_modes(
    target: Target, chains: Chains, search: Search, rng: np.random.Generator, goal: Goal
) -> Estimate:
    """``integrate``, with each mode given its right weight."""
    with np.errstate(all="ignore"), one_thread():
        return _Survey(target, chains, search, rng, goal).estimate()


class _Survey:
    """One integral, with what all its steps share."""

    def __init__(
        self, target: Target, chains: Chains, search: Search, rng: np.random.Generator, goal: Goal
    ) -> None:
        self._target, self._chains, self._search = target, chains, search
        self._rng, self._goal = rng, goal
        self._sweep = lattice.sweep_cost(target.ranges)
        reserve, sweeps = _SEARCH_SHARE * goal.evaluations, lattice.ROUNDS * self._sweep
        starts = min(reserve, _SEARCH_ALLOWANCE / target.cost) / (_A_STEP * _STEPS + sweeps)
        self._starts = int(np.clip(starts, _FEWEST_STARTS, _MOST_STARTS))
        self._steps = int(min(_STEPS, (reserve / self._starts - sweeps) / _A_STEP))
        self._a_start = _A_STEP * self._steps + sweeps
        # The integration leaves enough to weigh some summits roughly.
        self._spared = self._starts + _STRAYS + (reserve / 2 if reserve < math.inf else 0)
        self._visited = Visited(target, chains, rng, goal, self._spared)

    def estimate(self) -> Estimate:
        if self._steps < 1 or self._starts * self._sweep * self._target.cost > _SWEEP_ALLOWANCE:
            message = (
                "There are too many discrete values to search for modes that no chain visited. "
                "Run several chains from scattered starting points, or sum the values out."
            )
            return annotate(self._visited.integral().estimate, [Finding(message, harmless=True)])
        summits = self._search(self._starts, self._steps)
        found = self._visited.integral()
        summits = np.vstack([summits, self._from_strays(found)])
        hidden, complete = self._hidden(found, summits)
        missed, estimate = sum(self._missed(found, mode) for mode in hidden), found.estimate
        allowed_for = replace(estimate, se=math.hypot(estimate.se, missed))
        if complete and missed <= _TOLERATED * min(estimate.se, POOR):
            return allowed_for
        again = None
        if estimate.diagnostics.get("modes", 1) <= MOST_CLUSTERS:
            hidden, complete = self._widened(found, summits, hidden, complete)
            again = self._visited.joined_by(found, hidden)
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
            if not self._affords(factor * self._starts * self._a_start):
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
        if self._target.ranges:  # a normal is too poor a proposal for many states
            return self._roughly_missed(found, mode, _WEIGHING)
        rows = mode.draw(_WEIGHING, self._rng)
        rows, heights = self._beyond(found, rows)
        log_fit = log_normal(np.linalg.solve(mode.root, (rows - mode.centre).T))
        log_weights = heights - log_fit + np.linalg.slogdet(mode.root).logabsdet
        return float(np.exp(log_weights - found.estimate.value).sum() / _WEIGHING)

    def _roughly_missed(self, found: Integral, mode: Mode, count: int) -> float:
        """The thin part of Laplace's mass: a proposal may be thin at the very top alone."""
        rows, states = mode.draw(count, self._rng), list(self._target.ranges)
        rows[:, states] = mode.centre[states]
        thin, _ = self._beyond(found, rows)
        return float(np.exp(mode.log_mass + np.log(len(thin) / count) - found.estimate.value))

    def _from_strays(self, found: Integral) -> Array:
        """The summits above the draws that the proposals miss most, as of a seldom visited mode."""
        target, draws = self._target, self._chains.draws
        excess = found.log_excess(draws)
        worst = np.argsort(-excess)[:_STRAYS]
        starts, *_ = target.rows(draws.take(worst[excess[worst] > LOG_THIN]))
        if not (len(starts) and self._affords(_STRAYS * (self._a_start + 1) + self._spared)):
            return starts[:0]
        return lattice.climb(target.counted, starts, target.ranges, self._steps)[0]

    def _hidden(self, found: Integral, summits: Array) -> tuple[list[Mode], bool]:
        """The modes that ``found`` has missed, and whether all the summits could be looked at."""
        function = self._target.counted
        if not self._affords(len(summits)):
            return [], True
        summits, heights = self._beyond(found, summits)
        a_mode = self._visited.a_mode
        each = a_mode + 2 * _A_PATH * len(summits)
        in_time = max(_MEASURING_ALLOWANCE / (a_mode * self._target.cost), _FEWEST_MEASURED)
        most = int(min(MOST_CLUSTERS, in_time, self._left / each))
        if len(summits) and most < 1:
            return [], not self._any_heavy(found, summits[np.argsort(-heights)])
        tops = modes.distinct(function, summits, heights, most) if len(summits) else summits
        least = found.estimate.value + math.log(_NEGLIGIBLE * min(found.estimate.se, POOR) + 1e-300)
        shapes = (lattice.laplace(function, x, self._target.ranges) for x in tops)
        heavy = [mode for mode in shapes if mode.log_mass > least]
        if not heavy:
            return [], True
        # Ascents that stopped short may have been polished into a known mode, or into one another.
        by_centre = {mode.centre.tobytes(): mode for mode in heavy}
        centres, heights = self._beyond(found, np.array([mode.centre for mode in heavy]))
        new = [by_centre[x.tobytes()] for x in modes.distinct(function, centres, heights, most)]
        light = not new or logsumexp([mode.log_mass for mode in new]) < least
        # If most of the highest summits were light or repeats, the lower ones are taken to be too.
        return ([], True) if light else (new, len(tops) < most or 2 * len(new) <= most)

    def _any_heavy(self, found: Integral, summits: Array) -> bool:
        """Whether, by a rough Laplace approximation, one has more missed mass than the error."""
        steps = _DIFFERENCE * self._visited.draws.x.std(axis=1)
        least = _TOLERATED * found.estimate.se
        for x in summits[: int(self._left // (len(steps) + 1 + _GLANCE))]:
            mode = modes.rough_laplace(self._target.counted, x, steps)
            if self._roughly_missed(found, mode, _GLANCE) > least:
                return True
        return False

    def _beyond(self, found: Integral, rows: Array) -> tuple[Array, Array]:
        """Those of the points where the proposals are far too thin, and the log density there."""
        heights, slopes = finite(self._target.counted, rows)
        points = self._target.points(rows, heights, slopes)
        thin = (heights > -np.inf) & (found.log_excess(points) > LOG_THIN)
        return rows[thin], heights[thin]

    def _affords(self, evaluations: float) -> bool:
        return evaluations <= self._left

    @property
    def _left(self) -> float:
        return self._goal.evaluations - self._target.evaluations
