"""A proposal for continuous latent coordinates: Laplace's approximation, mended.

In the coordinates z that whiten the approximation, independent groups may be drawn by a lattice
rule given all the rest. Any other z is a standard normal y, passed through a learnt skew.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard

from twinbayes._integrate.anneal import SET, variance_within
from twinbayes._integrate.hamiltonian import Chart, Position
from twinbayes._integrate.proposals.conditional import Completed
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes._integrate.proposals.groups import CHUNK, Lattice
from twinbayes._integrate.proposals.laplace import Gaussians, Laplace
from twinbayes._integrate.proposals.skew import Skew
from twinbayes._integrate.target import Target
from twinbayes.values import Array

_MOST_SIGMA_POINTS = 16
_SKEW_GAINS = (1, 1, 0.7, 0.5)  # the later steps average out the noise of the earlier


@dataclass(frozen=True, eq=False)
class Latent:
    """``skew`` is None for a block that is exactly Gaussian, or all groups."""

    laplace: Laplace
    lattice: Lattice | None = None
    skew: Skew | None = None

    @property
    def outer(self) -> Array:
        return self.laplace.outer

    @property
    def latent(self) -> Array:
        return self.laplace.latent

    @property
    def exact(self) -> bool:
        return self.laplace.quadratic and not (self.laplace.anchors or self.skew)

    @cached_property
    def marginal(self) -> Target:
        laplace = replace(self.laplace, anchors=None)
        size = len(self.latent) if self.exact else 1
        count = min(2 ** int(np.ceil(np.log2(size + 1))), _MOST_SIGMA_POINTS)
        signs = hadamard(count, float)[:, 1 + np.arange(len(self.latent)) % (count - 1)]

        def function(outer: Array) -> tuple[Array, Array]:
            """The gradient is the mean over u of that of the joint density (Fisher's identity).

            The rows of a Hadamard matrix have mean 0 and unit covariance, so they give it exactly
            for a Gaussian block of fewer coordinates. In a larger one, random signs leave noise.
            """
            values, gradients = np.zeros(len(outer)), np.zeros(outer.shape)
            for part in self._chunks(len(outer)):
                given = laplace.given(outer[part])
                flips = np.random.default_rng(0).choice([-1.0, 1.0], given.modes.shape)
                for z in signs:
                    latent = given.modes + given.offsets(z * flips)
                    value, gradient = laplace.target(laplace.join(outer[part], latent))
                    values[part] += (value + given.log_volumes - log_normal(z[:, None])) / count
                    gradients[part] += gradient[:, self.outer] / count
                values[part][given.unresolved & (values[part] > -np.inf)] = np.nan
            return values, gradients

        def rounding(outer: Array) -> float:
            assert laplace.target.rounding
            point = laplace.join(outer[None], laplace.given(outer[None]).modes)[0]
            return laplace.target.rounding(point)

        return laplace.target.of_positions(
            self.outer,
            function=function,
            price=laplace.price + count,
            rounding=laplace.target.rounding and rounding,
        )

    def given(self, outer: Array) -> Gaussians:
        """The Gaussians that whiten the block, one for each row."""
        return self.laplace.given(outer)

    def complete(self, outer: Array, rng: np.random.Generator) -> Completed:
        chunks = []
        for part in self._chunks(len(outer)):
            given = self.given(outer[part])
            y = rng.standard_normal((len(given.modes), len(self.latent) - self._grouped))
            points, log_q = self._points(outer[part], given, y, rng)
            chunks.append(
                (points, self.laplace.target.log_density(points) - log_q, given.unresolved)
            )
        return Completed(*map(np.concatenate, zip(*chunks, strict=True)))

    def log_ratios(self, points: Array, rng: np.random.Generator) -> Array:
        log_q = np.empty(len(points))
        for part in self._chunks(len(points)):
            outer = points[part, self.outer]
            given = self.given(outer)
            grouped, z = np.split(given.whiten(points[part, self.latent]), [self._grouped], axis=1)
            y = self.skew.curves(self.laplace.regressors(outer)).inverse(z) if self.skew else z
            found = self._skewed(outer, y)[1] - given.log_volumes
            if self.lattice:
                found += self.lattice.log_density(self._points_at(outer, given, z), grouped)
            # Where rounding hides the conditional, no weight can be told.
            log_q[part] = np.where(given.unresolved & given.converged, np.nan, found)
        return self.laplace.target.log_density(points) - log_q

    def chart(self, outer: Array, start: Array | np.random.Generator) -> tuple[Chart, Array, Array]:
        """For annealing, which takes no lattice. It starts from whole points, or new draws.

        Returns the chart, the y to start from, and which rows are unresolved.
        """
        laplace, given = self.laplace, self.laplace.given(outer)
        curves, log_volumes = (
            self.skew and self.skew.curves(laplace.regressors(outer)),
            given.log_volumes,
        )

        def chart(y: Array) -> Position:
            z, slope, bend = curves.forward(y) if curves else (y, np.ones((1, 1)), 0.0)
            points = laplace.join(outer, given.modes + given.offsets(z))
            values, gradients = laplace.target(points)
            log_q = log_normal(y.T) - np.log(slope).sum(axis=1) - log_volumes
            by_z = given.whiten_gradient(gradients.take(self.latent, axis=1))
            return Position.of(y, points, values - log_q, by_z * slope + bend / slope + y)

        if isinstance(start, np.random.Generator):
            return chart, start.standard_normal(given.modes.shape), given.unresolved
        z = given.whiten(start[:, self.latent])
        return chart, curves.inverse(z) if curves else z, given.unresolved

    def with_learnt_skew(self, outer: Array, rng: np.random.Generator) -> "Latent":
        """From points of its own at these rough draws of s, which are split among the steps."""
        laplace, size = self.laplace, len(self.latent) - self._grouped
        if not size:
            return self
        fitted = replace(self, skew=self.skew or Skew.identity(1 + len(self.outer), size))
        for gain, some in zip(_SKEW_GAINS, np.array_split(outer, len(_SKEW_GAINS)), strict=True):
            assert fitted.skew
            y, residuals = rng.standard_normal((len(some), size)), np.empty((len(some), size))
            for part in self._chunks(len(some)):
                given = laplace.given(some[part])
                points, _ = fitted._points(some[part], given, y[part], rng)
                by_z = given.whiten_gradient(laplace.target(points)[1].take(self.latent, axis=1))
                _, slope, bend = fitted.skew.curves(laplace.regressors(some[part])).forward(y[part])
                residuals[part] = by_z[:, self._grouped :] * slope + bend / slope + y[part]
            skew = fitted.skew.refitted(laplace.regressors(some), y, residuals, gain)
            fitted = replace(fitted, skew=skew)
        return fitted

    def scatter(self, outer: Array, rng: np.random.Generator, *, of_lattice: bool = False) -> float:
        """The variance of the log ratios given s, or the lattice's part of it, at these rows."""
        log_ratios = []
        for part in self._chunks(len(outer)):
            given, rows = self.given(outer[part]), []
            shape = len(given.modes), len(self.latent) - self._grouped
            y = rng.standard_normal(shape)
            for _ in range(SET):
                points, log_q = self._points(outer[part], given, y, rng)
                rows.append(self.laplace.target.log_density(points) - log_q)
                y = y if of_lattice else rng.standard_normal(shape)
            log_ratios.append(np.transpose(rows))
        return variance_within(np.vstack(log_ratios))

    def divergence(self, draws: Array, rng: np.random.Generator) -> float:
        """Jeffreys's, from the true conditional. It is about ``scatter``, unless mass is missed."""
        own = self.complete(draws[:, self.outer], rng).log_ratios
        gaps = np.nan_to_num(self.log_ratios(draws, rng) - own, nan=0).clip(-1e6, 1e6)
        return float(max(np.sort(gaps)[1:-1].mean(), 0))

    def _points(
        self, outer: Array, given: Gaussians, y: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Whole points, and log q(u | s)."""
        z, log_q = self._skewed(outer, y)
        if self.lattice:
            grouped, more = self.lattice.draw(self._points_at(outer, given, z), len(z), rng)
            z, log_q = np.hstack([grouped, z]), log_q + more
        return self.laplace.join(outer, given.modes + given.offsets(z)), log_q - given.log_volumes

    def _skewed(self, outer: Array, y: Array) -> tuple[Array, Array]:
        if not self.skew:
            return y, log_normal(y.T)
        z, slope, _ = self.skew.curves(self.laplace.regressors(outer)).forward(y)
        return z, log_normal(y.T) - np.log(slope).sum(axis=1)

    def _points_at(self, outer: Array, given: Gaussians, rest: Array) -> Callable[[Array], Array]:
        """Whole points as a function of the groups' z. Each group's moves that group alone."""
        assert self.lattice
        ranks, count = self.lattice.ranks, self._grouped
        centres = given.modes + given.offsets(np.hstack([np.zeros((len(rest), count)), rest]))
        points, columns = self.laplace.join(outer, centres), []
        for rank in range(ranks.max() + 1):
            unit = np.zeros(centres.shape)
            unit[:, :count] = ranks == rank
            columns.append((given.offsets(unit)[:, :count], self.lattice.partners(rank)))

        def points_at(z: Array) -> Array:
            moves = (column * (z[:, x] if ranks.any() else z) for column, x in columns)
            points[:, self.latent[:count]] = sum(moves, centres[:, :count])
            return points

        return points_at

    @property
    def _grouped(self) -> int:
        return len(self.laplace.groups) if self.lattice else 0

    def _chunks(self, count: int) -> Iterator[slice]:
        """Points that share their factors gain from being taken together."""
        laplace = self.laplace
        if laplace.anchors:
            size = 4 * CHUNK // laplace.target.size
        else:
            size = CHUNK // max(laplace.target.size, len(laplace.sparsity.columns) // 4)
        if self.lattice:
            size = min(size, 32 * CHUNK // (self.lattice.nodes * len(laplace.groups)))
        return (slice(i, i + max(size, 1)) for i in range(0, count, max(size, 1)))
