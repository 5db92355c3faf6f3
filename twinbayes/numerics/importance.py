"""Randomised quasi-Monte Carlo for a density on a few unbounded coordinates.

A mixture of normal bumps is fitted to the density by weighted EM (population Monte Carlo). Each
bump has a Cauchy sibling, which keeps the weights bounded. Scrambled Sobol points then go through
each of them, and independent scrambles give the error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from twinbayes.numerics import sobol
from twinbayes.numerics.cloud import Cloud
from twinbayes.numerics.log_density import LogDensity
from twinbayes.values import Array

_REPLICATES = 16
_FITTING_POINTS = 2**13
_FITTING_ROUNDS = 20
_CAUCHY_SHARE = 1 / 8
_FEWEST_POINTS = 16
_WIDENING = 0.5


class Bump(NamedTuple):
    """``centre + root @ z`` for a standard z, with a ``share`` of the points."""

    centre: Array
    root: Array
    share: float = 1.0

    def standardise(self, points: Array) -> Array:
        """The z of each row, as a column."""
        return np.linalg.inv(self.root) @ (points - self.centre).T

    @property
    def log_volume(self) -> float:
        """The log Jacobian of ``root``."""
        return float(np.linalg.slogdet(self.root)[1])


def integrate(
    log_density: LogDensity, peaks: Sequence[Bump], *, splits: int, points: int, seed: int = 0
) -> Cloud:
    """About ``points`` weighted points. Each peak starts as ``splits`` bumps, to follow curves."""
    rng = np.random.default_rng(seed)
    jitter = 0.5 * (splits > 1)
    bumps = [
        Bump(centre + jitter * root @ rng.normal(size=centre.size), root, share / splits)
        for centre, root, share in peaks
        for _ in range(splits)
    ]
    for _ in range(_FITTING_ROUNDS):
        bumps = _refit(bumps, *_draw(log_density, bumps, _FITTING_POINTS, rng))
    draws = [_draw(log_density, bumps, points // _REPLICATES, rng)[:2] for _ in range(_REPLICATES)]
    return Cloud(*map(np.stack, zip(*draws, strict=True)))


def _draw(
    log_density: LogDensity, bumps: Sequence[Bump], size: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Points, their log weights, and each bump's responsibility for each."""
    shares = np.outer([bump.share for bump in bumps], [1 - _CAUCHY_SHARE, _CAUCHY_SHARE])
    powers = np.round(np.log2(np.maximum(size * shares, _FEWEST_POINTS))).astype(int)
    points = np.concatenate(
        [
            bump.centre + quantile(sobol.stream(bump.centre.size, rng)(2**power)) @ bump.root.T
            for bump, pair in zip(bumps, powers, strict=True)
            for quantile, power in zip((ndtri, _cauchy_quantile), pair, strict=True)
        ]
    )
    log_unit = bumps[0].log_volume
    with np.errstate(over="ignore"):
        each = [_intensity(b, n, points, log_unit) for b, n in zip(bumps, 2**powers, strict=True)]
    together = np.maximum(np.sum(each, axis=0), np.finfo(float).tiny)
    log_weights = log_density(points) + log_unit - np.log(together)
    return points, np.where(log_weights < np.inf, log_weights, -np.inf), each / together


def _intensity(bump: Bump, counts: Array, points: Array, log_unit: float) -> Array:
    """How many points a bump and its sibling put into a volume of exp(log_unit)."""
    squares, size = bump.standardise(points) ** 2, bump.centre.size
    normal = counts[0] * np.exp(-squares.sum(0) / 2) / (2 * np.pi) ** (size / 2)
    cauchy = counts[1] / np.prod(np.pi * (1 + squares), axis=0)
    return (normal + cauchy) * np.exp(log_unit - bump.log_volume)


def _refit(
    bumps: Sequence[Bump], points: Array, log_weights: Array, responsibilities: Array
) -> list[Bump]:
    """One step of EM, in each bump's own coordinates, and held back where its points are few."""
    refitted, size = [], points.shape[1]
    for bump, weights in zip(bumps, softmax(log_weights) * responsibilities, strict=True):
        share = weights.sum()
        if not share > 1e-100:
            continue
        weights = weights / share
        trust = 1 / (1 + 4 * size * weights @ weights)
        z = bump.standardise(points).T
        shift = trust * weights @ z
        scatter = (weights * (z - shift).T) @ (z - shift)
        # A little too wide costs less than a little too narrow.
        variances, axes = np.linalg.eigh(trust * (1 + _WIDENING / size) * scatter)
        root = bump.root @ axes * np.sqrt(np.clip(variances + 1 - trust, 1e-4, 1e4))
        refitted.append(Bump(bump.centre + bump.root @ shift, root, share))
    return refitted or list(bumps)


def _cauchy_quantile(u: Array) -> Array:
    return np.tan(np.pi * (u - 0.5))
