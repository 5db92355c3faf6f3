"""A proposal in two stages: the outer coordinates from flows, and a latent block given them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard
from scipy.special import ndtri

from twinbayes._numerics import sobol
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes.flow.conditional import Block
from twinbayes.flow.conditional_skew import Skew
from twinbayes.flow.conditional_tails import Defended
from twinbayes.flow.mixture import Mixture
from twinbayes.values import Array

_CHUNK_ELEMENTS = 2**18  # so that a chunk's Hessians stay in the processor's cache
_SOBOL_DIMENSIONS = 16
_MOST_SIGMA_POINTS = 32


class Completed(NamedTuple):
    """Points with their latent coordinates filled in. The first two axes are (s, which).

    ``log_ratios`` are log p(s, u) / q(u | s), whose exponential has the marginal of s as its mean.
    ``residuals`` are what the true score of y exceeds a standard normal's by.
    """

    points: Array
    log_ratios: Array
    outer_gradients: Array
    residuals: Array
    unresolved: Array


class Batch(NamedTuple):
    """Weighted points, as (s, which), with the normal ``scores`` that they were made from."""

    outer: Array
    completed: Completed
    log_weights: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Nested:
    """``skew`` is None for a block that is exactly Gaussian."""

    mixture: Mixture
    block: Block
    skew: Skew | None

    @cached_property
    def defended(self) -> Defended:
        """What the outer coordinates are really drawn from."""
        return Defended.of(self.mixture, self.block.outer.size)

    @property
    def sigma_points(self) -> int:
        """How many points ``marginal`` averages over."""
        return min(2 ** int(np.ceil(np.log2(self.block.latent.size + 1))), _MOST_SIGMA_POINTS)

    def stream(self, repeats: int, copies: int, rng: np.random.Generator) -> Callable[..., Batch]:
        """Gives the next n points of each copy, copy after copy, with ``repeats`` for each s.

        Both s and u come in antithetic pairs, so ``repeats`` is even if there is a block.
        """
        mixture, size = self.defended, self.block.latent.size
        width = 1 + self.block.outer.size
        leading = min(width, _SOBOL_DIMENSIONS)
        outer_stream = sobol.padded(leading, width - leading, rng, copies)

        def next_batch(n: int, *, learning: bool = False) -> Batch:
            uniforms = outer_stream(n // (2 * repeats))
            outer = mixture.transport(uniforms)
            y = np.empty((len(outer), 1, 0))
            if size:
                y = _with_mirrors(ndtri(sobol.latin_hypercubes(n // 2, size, rng, copies)))
                y = y.reshape(len(outer), repeats, size)
            completed = self.complete(outer, y, self.block.for_latent, learning=learning)
            log_weights = completed.log_ratios - mixture.log_density(outer)[:, None]
            scores = _with_mirrors(ndtri(uniforms[:, 1:]))[:, None].repeat(repeats, axis=1)
            log_weights[~(log_weights < np.inf)] = -np.inf
            return Batch(outer, completed, log_weights, np.concatenate([scores, y], axis=2))

        return next_batch

    def complete(
        self, outer: Array, y: Array, function: LogDensityAndGradient, *, learning: bool = False
    ) -> Completed:
        """The points that standard normal ``y[s, which]`` give. ``learning`` needs residuals."""
        parts = self._chunks(outer)
        chunks = [self._complete(outer[part], y[part], function, learning) for part in parts]
        return Completed(*map(np.concatenate, zip(*chunks, strict=True)))

    def marginal(self, outer: Array) -> tuple[Array, Array]:
        """The log density of s alone, and its gradient by Fisher's identity.

        That is the mean of ∇ₛ log p(s, u) over u given s. The rows of a Hadamard matrix have mean
        0 and unit covariance, so they give it exactly for a Gaussian block of fewer coordinates.
        """
        count, size = self.sigma_points, self.block.latent.size
        y = hadamard(count, float)[:, 1 + np.arange(size) % max(count - 1, 1)]
        found = self.complete(outer, np.tile(y, (len(outer), 1, 1)), self.block.function)
        return found.log_ratios.mean(axis=1), found.outer_gradients.mean(axis=1)

    def log_weights(self, points: Array) -> Array:
        """Those that the rows would have had, had they been drawn. NaN where rounding hides it."""
        outer, log_q = points[:, self.block.outer], np.empty(len(points))
        for part in self._chunks(outer):
            gaussians = self.block.given(outer[part])
            y = gaussians.whiten(points[part, self.block.latent])[:, None]
            slopes = np.ones_like(y)
            if self.skew:
                design = self.block.regressors(outer[part])
                y = self.skew.inverse(design, y)
                slopes = self.skew.forward(design, y)[1]
            given = (_log_normal(y) - np.log(slopes).sum(axis=2))[:, 0] - gaussians.log_volumes
            log_q[part] = np.where(gaussians.unresolved, np.nan, given)
        log_q += self.defended.log_density(outer)
        return self.block.function(points)[0] - log_q

    def _complete(
        self, outer: Array, y: Array, function: LogDensityAndGradient, learning: bool
    ) -> Completed:
        block, gaussians = self.block, self.block.given(outer)
        z, log_q, residuals = y, _log_normal(y) - gaussians.log_volumes[:, None], y[..., :0]
        if self.skew:
            z, slopes, bends = self.skew.forward(block.regressors(outer), y)
            log_q -= np.log(slopes).sum(axis=2)
        points = block.join(outer, gaussians.colour(np.ascontiguousarray(z)) if z.size else z)
        values, gradients = function(points)
        gradients = gradients.reshape(*y.shape[:2], -1)
        if self.skew and learning:
            by_z = gaussians.whiten_gradient(gradients[..., block.latent])
            residuals = by_z * slopes + bends / slopes + y
        return Completed(
            points.reshape(gradients.shape),
            values.reshape(log_q.shape) - log_q,
            gradients[..., block.outer],
            residuals,
            gaussians.unresolved,
        )

    def _chunks(self, outer: Array) -> Iterator[slice]:
        block = self.block
        each = (len(block.sparsity.colours) + 2) * (block.outer.size + block.latent.size)
        size = max(_CHUNK_ELEMENTS // each, 16)
        return (slice(start, start + size) for start in range(0, len(outer), size))


def _with_mirrors(rows: Array) -> Array:
    return np.stack([rows, -rows], axis=1).reshape(2 * len(rows), -1)


def _log_normal(y: Array) -> Array:
    return -(np.einsum("...i,...i->...", y, y) + y.shape[-1] * np.log(2 * np.pi)) / 2
