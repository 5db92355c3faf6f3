"""Rough draws, which place a proposal. No answer is computed from them."""

from collections.abc import Iterable

import numpy as np

from twinbayes._integrate.hamiltonian import Position, adapted, transition
from twinbayes._integrate.proposals.groups import SummedStates
from twinbayes._integrate.target import Target
from twinbayes.values import Array

_WINDOWS = (4, 4, 6, 10, 16, 24)  # of warm-up transitions, after each of which the scales are reset
_STEPS = 8  # of a transition
_NEGLIGIBLE = 40.0  # nats; a rough mass this far below the largest cannot matter


def evaluations(target: Target, length: int) -> float:
    """Roughly, those that one chain of that ``length`` takes."""
    sweep = target.price * min(len(target.discrete), 64)
    return (sum(_WINDOWS) + length) * (_STEPS * target.gradient_price + sweep)


def run_chains(
    target: Target, starts: Array, length: int, rng: np.random.Generator, roots: Array | None = None
) -> Array:
    """Draws as (chain, draw, coordinate), by Hamiltonian moves in turn with discrete ones.

    ``roots`` holds a square root of each chain's rough covariance, where that is known.
    """
    points, free = starts.copy(), target.continuous
    summed = SummedStates.of(target)
    singly = np.setdiff1d(target.discrete, summed.latent if summed else ())
    scales, angles = np.ones((len(points), len(free))), np.full(len(points), 0.5)

    def scaled_gradient(gradient: Array) -> Array:
        return scales * (
            gradient[:, free] if roots is None else np.vecmat(gradient[:, free], roots)
        )

    def chart(y: Array) -> Position:
        trial = points.copy()
        trial[:, free] = centres + (scales * y if roots is None else np.matvec(roots, scales * y))
        values, gradient = target.with_gradient(trial)
        return Position.of(y, trial, values + np.vecdot(y, y) / 2, scaled_gradient(gradient) + y)

    if roots is None:  # a steep start is at least that many sds from the mode
        steepness = np.abs(scaled_gradient(target.with_gradient(points)[1]))
        scales /= np.sqrt(np.fmax(steepness, 1).clip(max=1e100))
    for window in (*_WINDOWS, length):
        centres, y, visited = points[:, free], np.zeros(scales.shape), []
        for _ in range(window):
            if summed:
                points = summed.complete(points[:, summed.outer], rng).points
            _metropolis_sweep(target, points, singly, rng)
            jittered = angles * rng.uniform(0.5, 1, len(angles))
            momentum = rng.standard_normal(y.shape)
            position, _, moved = transition(chart, chart(y), momentum, 1, jittered, _STEPS, rng)
            y, points, angles = position.y, position.points.copy(), adapted(angles, moved)
            visited.append(position)
        ys, draws, _, gradients = map(np.array, zip(*visited, strict=True))
        # A normal's variance is the sd of its draws over that of its gradients (Seyboldt and
        # others 2024), which holds long before a chain has crossed it.
        change = np.sqrt(ys.std(axis=0) / (gradients - ys).std(axis=0))
        scales *= np.where(np.isnan(change), 1, change.clip(1e-2, 1e2))
    return draws.swapaxes(0, 1)


def _metropolis_sweep(
    target: Target, points: Array, positions: Array, rng: np.random.Generator
) -> None:
    """Update some discrete coordinates in place. Most jumps are short, and they wrap round."""
    values = np.nan_to_num(target.log_density(points), nan=-np.inf) if len(positions) else 0.0
    for position in positions.tolist():
        low, high = target.ranges[position]
        count, trial = high - low + 1, points.copy()
        jumps = np.floor(count ** rng.random(len(points)) ** 2)
        # Without a chance of staying, a fair coin would alternate for ever.
        jumps *= rng.choice([-1, 0, 1], len(points), p=[0.4, 0.2, 0.4])
        trial[:, position] = low + (points[:, position] - low + jumps) % count
        new = np.nan_to_num(target.log_density(trial), nan=-np.inf)
        moved = values - new < rng.exponential(size=len(points))
        points[moved], values = trial[moved], np.where(moved, new, values)


def worth_keeping(target: Target, chains: Iterable[Array]) -> list[Array]:
    """The chains' possible draws, but for chains that are stuck or in a mode of no weight."""
    kept, masses = [], []
    for chain in chains:
        values = target.log_density(some := chain[:: max(1, len(chain) // 16)])
        free = chain[:, target.continuous]
        varies = np.ptp(free, axis=0) > 0
        # Down a funnel an sd is that of the widest draws, which would not go with a median.
        spread = np.median(np.abs(free - np.median(free, axis=0)), axis=0)
        spread = np.where(spread > 0, spread, free.std(axis=0))
        if np.isfinite(values).sum() > len(some) / 2 and np.all(varies & np.isfinite(free)):
            kept.append(chain)
            masses.append(np.median(values[np.isfinite(values)]) + np.log(spread).sum())
    least = max(masses, default=0) - _NEGLIGIBLE - target.size
    return [chain for chain, mass in zip(kept, masses, strict=True) if mass > least]
