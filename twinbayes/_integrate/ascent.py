"""Gradient ascent from many starts at once, so that each step is one call of the density.

The method is L-BFGS (Nocedal and Wright 2006, algorithm 7.4) with a backtracking line search. Every
start keeps its own memory and step length. A step off the support is just too long, so kinks and
cliffs slow the ascent but do not break it.
"""

import numpy as np

from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes.values import Array

_MEMORY = 8  # pairs of a step and its change of gradient; the book suggests 3 to 20
_SUFFICIENT_RISE = 1e-4  # Armijo's condition, with the book's constant


def ascend(
    function: LogDensityAndGradient, starts: Array, steps: int, tolerance: float = 1e-4
) -> tuple[Array, Array, Array]:
    """Where each row of ``starts`` gets to, the log density there, and whether it has stopped.

    One stops when it expects to rise by less than ``tolerance`` nats, or after ``steps``
    evaluations.
    """
    x = np.array(starts, dtype=float)
    with np.errstate(all="ignore"):
        value, gradient = finite(function, x)
        moves, changes = np.zeros((2, _MEMORY, *x.shape))
        direction = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
        length = np.ones(len(x))
        live = np.flatnonzero(np.isfinite(value + direction.sum(axis=1)))
        for _ in range(steps):
            if not live.size:
                break
            move = length[live, None] * direction[live]
            new_value, new_gradient = finite(function, x[live] + move)
            promised, rise = np.vecdot(gradient[live], move), new_value - value[live]
            rose = rise >= _SUFFICIENT_RISE * promised
            # The top of the parabola through what is known, but neither too bold nor too timid.
            length[live] *= np.fmin(np.fmax(promised / (2 * (promised - rise)), 0.05), 0.5)

            moved, move = live[rose], move[rose]
            change = gradient[moved] - new_gradient[rose]
            concave = np.vecdot(move, change) > 1e-10 * promised[rose]
            for memory, latest in ((moves, move), (changes, change)):
                kept = moved[concave]
                memory[:, kept] = np.concatenate([latest[None, concave], memory[:-1, kept]])
            x[moved] += move
            value[moved], gradient[moved], length[moved] = new_value[rose], new_gradient[rose], 1
            onward = _newton_direction(gradient[moved], moves[:, moved], changes[:, moved])
            # Where the density is convex, there is no curvature to go by: stride out.
            stride = 4 * np.linalg.norm(move, axis=1) / np.linalg.norm(gradient[moved], axis=1)
            direction[moved] = np.where(concave[:, None], onward, stride[:, None] * gradient[moved])

            expected = length[live] * np.vecdot(gradient[live], direction[live])
            # One small step proves little: in a narrow valley the next can be large.
            live = live[(expected > tolerance**2) | (rose & (rise > tolerance))]
    return x, value, ~np.isin(np.arange(len(x)), live)


def finite(function: LogDensityAndGradient, points: Array) -> tuple[Array, Array]:
    """The log density and its gradient; −∞ and 0 wherever either is undefined."""
    values, gradients = function(points)
    usable = np.isfinite(values + gradients.sum(axis=1))
    return np.where(usable, values, -np.inf), np.where(usable[:, None], gradients, 0)


def _newton_direction(gradient: Array, moves: Array, changes: Array) -> Array:
    """The two-loop recursion. The memory is newest first, and an unused place holds zeros."""
    products = np.vecdot(moves, changes)
    reciprocals = np.where(products > 0, 1 / products, 0)
    direction, shares = gradient.copy(), np.empty(products.shape)
    for i in range(_MEMORY):
        shares[i] = reciprocals[i] * np.vecdot(moves[i], direction)
        direction -= shares[i, :, None] * changes[i]
    direction *= (products[0] / np.vecdot(changes[0], changes[0]))[:, None]
    for i in reversed(range(_MEMORY)):
        correction = shares[i] - reciprocals[i] * np.vecdot(changes[i], direction)
        direction += correction[:, None] * moves[i]
    return direction
