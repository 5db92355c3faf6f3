"""Annealed importance sampling (Neal 2001): the answer to poor weights.

Each point moves through the densities q^(1−β) p^β as β rises from 0 to 1, and its log weight adds
up the steps in β times log(p/q) where it then is. The variance of that falls as 1 / stages. The
mean of the weights is the integral whether or not the moves mix, so they need no diagnosis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinbayes._integrate.hamiltonian import WIDEST_ANGLE, Chart, Position, transition
from twinbayes.values import Array

# Momentum is mostly kept from one stage to the next, so that one step a stage makes a long path.
_KEPT_MOMENTUM = 0.85
_EARLY = 1.5  # β = t^1.5: the log ratio varies the most under q, so the first steps are short
_ACCEPTANCE = 0.85
_TRIAL_STAGES, MOST_STAGES = 16, 1024
_VARIANCE = 0.7  # of the log weights; near where stages × exp(variance) is least
SET = 4  # consecutive points whose weights have the same mean, from which a variance is taken


class Schedule(NamedTuple):
    """The number of stages, and the widest angle of a Hamiltonian step."""

    stages: int
    angle: float

    def run(
        self, chart: Chart, y: Array, rng: np.random.Generator, *, backward: bool = False
    ) -> tuple[Position, Array, float]:
        """Where the points end, their log weights, and the share of the moves that were made.

        Run ``backward`` from draws of p, it gives the weights of the paths that lead to them.
        """
        betas = np.linspace(0, 1, self.stages + 1) ** _EARLY
        position, momentum = chart(y), rng.standard_normal(y.shape)
        log_weights, moves = np.zeros(len(y)), 0.0
        for stage in reversed(range(self.stages)) if backward else range(self.stages):
            log_weights += (betas[stage + 1] - betas[stage]) * position.log_ratio
            if not (beta := betas[stage + (not backward)]):
                break
            momentum *= _KEPT_MOMENTUM
            momentum += np.sqrt(1 - _KEPT_MOMENTUM**2) * rng.standard_normal(y.shape)
            # Steps of mixed lengths let a point out of a place that is stiffer than most.
            angles = self.angle * rng.uniform(0.4, 1, len(y))
            position, momentum, moved = transition(chart, position, momentum, beta, angles, 1, rng)
            moves += moved.mean() / self.stages
        return position, log_weights, moves


def tune(
    start: Callable[[], tuple[Chart, Array]], most: float, rng: np.random.Generator
) -> Schedule:
    """A schedule of at ``most`` stages, from trials that take under 8 times as many in all.

    ``start`` gives points in sets of ``SET``.
    """
    most = int(min(most, MOST_STAGES))
    schedule = Schedule(min(_TRIAL_STAGES, most), WIDEST_ANGLE / 2)
    for _ in range(6):
        _, log_weights, moves = schedule.run(*start(), rng)
        # The share of refusals grows as the cube of a step, while it is small.
        change = np.clip((1 - _ACCEPTANCE) / max(1 - moves, 1e-9), 1 / 27, 4) ** (1 / 3)
        if 0.9 < change < 1.15 or change > 1 == schedule.angle / WIDEST_ANGLE:
            break
        schedule = schedule._replace(angle=min(change * schedule.angle, WIDEST_ANGLE))
    # Short paths gain less than in proportion, so the stages are approached from below.
    while (variance := variance_within(log_weights)) > 2 * _VARIANCE:
        if schedule.stages == most:
            return schedule
        stages = schedule.stages * np.clip(variance / (1.5 * _VARIANCE), 2, 4)
        schedule = schedule._replace(stages=int(min(stages, most)))
        _, log_weights, _ = schedule.run(*start(), rng)
    stages = max(round(schedule.stages * variance / _VARIANCE), _TRIAL_STAGES // 4)
    return schedule._replace(stages=min(stages, most))


def variance_within(log_weights: Array) -> float:
    """A robust variance within the sets. A point with no weight counts as a very light one."""
    sets = log_weights.reshape(-1, SET)
    sets = np.fmax(sets - np.fmax.reduce(sets, axis=1, keepdims=True), -1e3)
    variances = np.sort(sets.var(axis=1, ddof=1))
    kept = variances[: len(variances) - len(variances) // 8]
    return float(kept.mean() / 0.77)  # the mean of the lower 7/8 of χ²₃ / 3
