"""Choose the latent block, by trying the Laplace approximation at some rough draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes.flow.conditional import Block
from twinbayes.values import Array

# What a variable may add, for each coordinate, to the variance of the log weights before their skew
# is mended. One that would be most of the block may add most, as it gains most from being there.
_TOLERATED_IF_MOST, _TOLERATED, _TOLERATED_IF_SMALL = 1.5, 0.1, 0.02
_SMALL = 3  # coordinates; so few cost little among the outer ones
_TOLERATED_GROWTH = 1.25
_DEGREES = 4
_EXACT = 1e-8
_NORMAL_80 = 1.2816  # the 80% quantile of |z|


def choose_block(
    function: LogDensityAndGradient,
    candidates: Sequence[Array],
    groups: Sequence[Array],
    probes: int,
    leniency: float = 1.0,
) -> Block:
    """Take in each candidate's coordinates, in turn, if the block stays nearly Gaussian.

    ``groups`` hold draws of each mode, and the trial is at about ``probes`` of them. A variable
    that tells two modes apart fails it, because Newton's method can find only one. ``leniency``
    multiplies the misfit that is tolerated.
    """
    pilot = np.vstack(groups)
    each = max(probes // len(groups), 4)
    tried = [group[:: max(1, len(group) // each)][:each] for group in groups]
    pattern = _hessian_pattern(function, pilot[[0, -1]], pilot.std(axis=0))
    best, misfit = Block.of(function, np.empty(0, int), pattern, pilot), 0.0
    for coordinates in candidates:
        block = Block.of(function, np.union1d(best.latent, coordinates), pattern, pilot)
        allowed = _TOLERATED_GROWTH * misfit + leniency * _tolerated(
            len(coordinates), len(best.latent)
        )
        if (found := _misfit(block, tried)) < allowed:
            best, misfit = block, found
    if not best.outer.size:  # the outer proposal needs a coordinate, and the last is a hub's
        best = Block.of(function, best.latent[:-1], pattern, pilot)
    return replace(best, quadratic=misfit < _EXACT)


def no_block(function: LogDensityAndGradient, groups: Sequence[Array]) -> Block:
    """The split that leaves every coordinate to the outer proposal."""
    pilot = np.vstack(groups)
    pattern = np.eye(pilot.shape[1], dtype=bool)
    return replace(Block.of(function, np.empty(0, int), pattern, pilot), quadratic=True)


def _tolerated(added: int, held: int) -> float:
    if (
        added + held <= _SMALL
    ):  # so few coordinates are not worth a Newton solve, unless it is exact
        return _EXACT
    if added <= _SMALL:
        return added * _TOLERATED_IF_SMALL
    return added * (_TOLERATED_IF_MOST if added > 2 * held else _TOLERATED)


def _hessian_pattern(function: LogDensityAndGradient, points: Array, steps: Array) -> Array:
    """Which elements of the gradient change at all when each coordinate moves."""
    moves = np.vstack([np.zeros_like(steps), np.diag(steps / 100)])
    gradients = np.array([function(point + moves)[1] for point in points])
    return np.any(gradients[:, 1:] != gradients[:, :1], axis=0)


def _misfit(block: Block, groups: Sequence[Array]) -> float:
    """A robust variance, in the worst group, of log(true conditional / approximation).

    Heavy tails can be learnt, so the approximation may be a Student-t with the same curvature.
    """
    points = np.vstack(groups)
    gaussians = block.given(points[:, block.outer])
    squares = gaussians.whiten(points[:, block.latent]) ** 2
    falls = [squares / 2, (_DEGREES + 1) / 2 * np.log1p(squares / (_DEGREES + 1))]
    ratios = block.function(points)[0] - gaussians.heights + np.sum(falls, axis=2)
    ratios = np.nan_to_num(ratios, nan=1e6, posinf=1e6, neginf=-1e6)
    gaps = np.abs(ratios - np.median(ratios, axis=1, keepdims=True))
    ends = np.cumsum([len(group) for group in groups[:-1]], dtype=int)
    by_group = [np.quantile(x, 0.8, axis=1) for x in np.split(gaps, ends, axis=1)]
    return float(np.max(by_group, axis=0).min() / _NORMAL_80) ** 2
