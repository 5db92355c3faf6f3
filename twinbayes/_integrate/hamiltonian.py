"""Hamiltonian Monte Carlo on many points at once: the engine's one Markov kernel.

A chart maps standard normal coordinates y to points. The kernel leaves N(y) · ratio(y)^β as it is,
where the ratio is the density over that of the chart's own points. Its integrator rotates the
normal part exactly (Beskos and others 2011), so it takes long steps where the chart fits well.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

WIDEST_ANGLE = 1.0  # radians a step; a quarter turn already gives an independent y


class Position(NamedTuple):
    """Rows of y with their points, the log ratio there, and its gradient in y."""

    y: Array
    points: Array
    log_ratio: Array
    gradient: Array

    @classmethod
    def of(cls, y: Array, points: Array, log_ratio: Array, gradient: Array) -> "Position":
        """Where the ratio is undefined there is no density. With no gradient, y only rotates."""
        usable = np.isfinite(gradient.sum(axis=1, keepdims=True))
        log_ratio = np.where(log_ratio < np.inf, log_ratio, -np.inf)
        return cls(
            y, points, log_ratio, gradient if usable.all() else np.where(usable, gradient, 0)
        )


type Chart = Callable[[Array], Position]


def transition(
    chart: Chart,
    start: Position,
    momentum: Array,
    beta: float,
    angles: Array,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Position, Array, Array]:
    """The new position and momentum of each row, and whether it moved. Each has its own angle.

    A refused move reverses the momentum, which may therefore be carried on (Horowitz 1991).
    """
    angles = angles[:, None]
    cos, sin, kick = np.cos(angles), np.sin(angles), beta * angles / 2
    end, p = start, momentum
    for _ in range(steps):
        p = p + kick * end.gradient
        y, p = cos * end.y + sin * p, cos * p - sin * end.y
        end = chart(y)
        p += kick * end.gradient
    before = (
        beta * start.log_ratio - (np.vecdot(start.y, start.y) + np.vecdot(momentum, momentum)) / 2
    )
    after = beta * end.log_ratio - (np.vecdot(end.y, end.y) + np.vecdot(p, p)) / 2
    stayed = ~(before - after < rng.exponential(size=len(p)))
    for new, old in zip(end, start, strict=True):
        new[stayed] = old[stayed]
    p[stayed] = -momentum[stayed]
    return end, p, ~stayed


def adapted(angles: Array, moved: Array) -> Array:
    """Wider after a move and narrower after a refusal, which settles near 78% of moves."""
    return np.minimum(angles * np.where(moved, 1.3, 0.4), WIDEST_ANGLE)
