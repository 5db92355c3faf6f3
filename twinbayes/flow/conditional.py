"""The Laplace approximation of a block of latent coordinates u, given the outer ones s.

For each s, Newton's method finds the mode m of u and the curvature L Lᵀ there, and a standard
normal z becomes u = m + L⁻ᵀ z (Kleppe 2019; Osmundsen, Kleppe and Liesenfeld 2021). If u is
Gaussian given s, that is its exact conditional, and an importance weight depends on s alone. The
funnel of a hierarchical model is then gone, whether it was written centred or not.

The map depends on nothing but s, and the weights use the true density. So an approximation that
is poor, or has not converged, costs precision and adds no bias.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes._numerics import envelope
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._numerics.sparsity import Sparsity
from twinbayes.values import Array

_MOST_STEPS = 12
_MOST_HALVINGS = 3
_RETRIED_WITHIN = 20.0  # sds of s; further out lies only a defensive component's tail
_MOST_CUTS = 8  # of one step, each to a quarter
_CONVERGED = 0.01  # the squared distance from the mode, in conditional sds
# A difference step, in marginal sds. A quadratic has no truncation error to trade rounding for.
_STEP, _QUADRATIC_STEP = 1e-6, 1.0
_WIDEST_STEP = 1e-4  # in conditional sds: a hub's pivot is a small difference of large curvatures
_RESOLVED = 1e-11  # a conditional sd below this share of its mean leaves float64 five digits
_REACH = 3.0  # in sds of s: a regression on s is not extrapolated further


class Regressors(NamedTuple):
    """A constant and the standardised outer coordinates, kept within bounds."""

    centre: Array
    spread: Array

    def __call__(self, outer: Array) -> Array:
        standard = np.clip((outer - self.centre) / self.spread, -_REACH, _REACH)
        return np.column_stack([np.ones(len(outer)), standard])

    def within(self, outer: Array, sds: float) -> Array:
        """Whether each row is so near the centre in every coordinate."""
        return np.all(np.abs(outer - self.centre) < sds * self.spread, axis=1)


class Gaussians(NamedTuple):
    """One for each s: its mode, the log density there, and its factor L as an envelope."""

    modes: Array
    heights: Array
    factors: Array
    converged: Array
    ends: Array

    @property
    def log_volumes(self) -> Array:
        """log det L⁻ᵀ."""
        return -np.log(self.factors[:, self.ends[1:] - 1]).sum(axis=1)

    @property
    def unresolved(self) -> Array:
        """Whether each was not found, or is so narrow that rounding spoils it."""
        sharpness = self.factors[:, self.ends[1:] - 1] * np.abs(self.modes)
        return ~(self.converged & (sharpness.max(axis=1, initial=0) < 1 / _RESOLVED))

    def colour(self, z: Array) -> Array:
        """u for ``z[s, which]``."""
        return self.modes[:, None] + envelope.solve_transposed(self.factors, self.ends, z)

    def whiten(self, latent: Array) -> Array:
        """z for one u each."""
        return envelope.multiply_transposed(self.factors, self.ends, latent - self.modes)

    def whiten_gradient(self, gradients: Array) -> Array:
        """From ``gradients[s, which]`` in u to those in z."""
        return envelope.solve(self.factors, self.ends, np.ascontiguousarray(gradients))


@dataclass(frozen=True, eq=False)
class Block:
    """A split of a density's coordinates into ``outer`` and ``latent``. The latter may be empty.

    Attributes
    ----------
    regressors, slopes
        Newton's method starts from ``regressors(s) @ slopes``.
    spread
        A rough marginal sd of each latent coordinate.
    quadratic
        Whether the log density is known to be quadratic in the latent coordinates.
    shortcut
        Stands in for ``function`` wherever no gradient in the outer coordinates is needed.
    """

    function: LogDensityAndGradient
    outer: Array
    latent: Array
    sparsity: Sparsity
    regressors: Regressors
    slopes: Array
    spread: Array
    quadratic: bool = False
    shortcut: LogDensityAndGradient | None = None

    @classmethod
    def of(
        cls, function: LogDensityAndGradient, latent: Array, pattern: Array, pilot: Array
    ) -> "Block":
        """``pattern`` is that of the whole Hessian, and ``pilot`` holds rough draws as rows."""
        sparsity = Sparsity.of(pattern[np.ix_(latent, latent)])
        outer, latent = np.setdiff1d(np.arange(len(pattern)), latent), latent[sparsity.order]
        spread = np.where(np.ptp(pilot, axis=0) > 0, pilot.std(axis=0), 1.0)
        regressors = Regressors(pilot[:, outer].mean(axis=0), spread[outer])
        design = regressors(pilot[:, outer])
        ridge = np.diag(np.r_[0, np.full(len(outer), len(outer))])
        slopes = np.linalg.solve(design.T @ design + ridge, design.T @ pilot[:, latent])
        return cls(function, outer, latent, sparsity, regressors, slopes, spread[latent])

    @property
    def for_latent(self) -> LogDensityAndGradient:
        """The quickest way to the log density and its gradient in the latent coordinates."""
        return self.shortcut or self.function

    @property
    def evaluations(self) -> int:
        """Roughly, those of the density that one s takes: a quadratic needs one Newton step."""
        steps = 1 if self.quadratic else 3
        return (1 + steps * (len(self.sparsity.colours) + 1)) * bool(self.latent.size)

    def join(self, outer: Array, latent: Array) -> Array:
        """Whole points, as rows, from ``outer[s]`` and ``latent[s, which]``."""
        given = np.broadcast_to(outer[:, None], (*latent.shape[:2], outer.shape[1]))
        side_by_side = np.concatenate([given, latent], axis=2)
        points = side_by_side.take(np.argsort(np.concatenate([self.outer, self.latent])), axis=2)
        return points.reshape(-1, points.shape[2])

    def given(self, outer: Array, halvings: int = _MOST_HALVINGS) -> Gaussians:
        """The Laplace approximation at each row of ``outer``.

        Newton's method may fail from afar if the density is not concave. It then starts again
        from the mode at an s halfway to the centre (numerical continuation).
        """
        found = self._newton(outer, self.regressors(outer) @ self.slopes)
        failed = np.flatnonzero(~found.converged & self.regressors.within(outer, _RETRIED_WITHIN))
        if failed.size and halvings and not self.quadratic:
            halfway = self.given((outer[failed] + self.regressors.centre) / 2, halvings - 1)
            again = self._newton(outer[failed], halfway.modes)
            for mended, values in zip(found[:-1], again[:-1], strict=True):
                mended[failed] = values
        return found

    def _newton(self, outer: Array, modes: Array) -> Gaussians:
        count, ends = len(outer), self.sparsity.ends
        converged = np.full(count, not self.latent.size)
        found = Gaussians(modes, np.zeros(count), np.empty((count, ends[-1])), converged, ends)
        if not self.latent.size:
            return found
        found.heights[:], slopes = (x[:, 0] for x in self._evaluate(outer, modes[:, None]))
        live = np.arange(len(outer))
        sizes = np.tile(
            self.spread * (_QUADRATIC_STEP if self.quadratic else _STEP), (len(outer), 1)
        )
        for _ in range(_MOST_STEPS):
            factors = self._curvatures(outer[live], modes[live], slopes[live], sizes[live])
            # Down a funnel, a difference must be shorter than the conditional is wide.
            widths = sizes[live] * np.sqrt(np.abs(factors[:, ends[1:] - 1]))
            coarse = (widths > _WIDEST_STEP) & (not self.quadratic)
            sizes[live] /= np.where(coarse, 10 * widths / _WIDEST_STEP, 1)
            concave = envelope.factorise(factors, ends, self.spread**-2)
            found.factors[live] = factors
            moved = self._advance(
                found, slopes, outer, live, _newton_step(factors, ends, slopes[live])[0]
            )
            step, distance = _newton_step(factors, ends, slopes[live])
            done = (distance < _CONVERGED) & ~coarse.any(axis=1) & (concave | self.quadratic)
            converged[live[done]] = concave[done]
            modes[live[done]] += step[done]
            found.heights[live[done]] += distance[done] / 2
            if not (live := live[(moved | coarse.any(axis=1)) & ~done]).size:
                break
        return found

    def _advance(
        self, found: Gaussians, slopes: Array, outer: Array, live: Array, step: Array
    ) -> Array:
        """Take each step, cut until the density rises, and say whether it ever did."""
        waiting = np.arange(len(live))
        for cuts in range(_MOST_CUTS):
            rows = live[waiting]
            trial = found.modes[rows] + step[waiting] / 4**cuts
            heights, gradients = (x[:, 0] for x in self._evaluate(outer[rows], trial[:, None]))
            rose = (heights >= found.heights[rows]) & np.isfinite(heights + gradients.sum(axis=1))
            found.modes[rows[rose]], found.heights[rows[rose]] = trial[rose], heights[rose]
            slopes[rows[rose]] = gradients[rose]
            if not (waiting := waiting[~rose]).size:
                break
        return ~np.isin(np.arange(len(live)), waiting)

    def _curvatures(self, outer: Array, latent: Array, slopes: Array, sizes: Array) -> Array:
        """Minus the Hessians, as envelopes, by forward differences of these ``sizes``."""
        sizes = latent + sizes - latent  # as they will be after rounding
        _, shifted = self._evaluate(outer, latent[:, None] + self.sparsity.colours * sizes[:, None])
        matrices = self.sparsity.entries(slopes[:, None] - shifted, sizes)
        matrices[~np.isfinite(matrices.sum(axis=1))] = 0  # the marginal sds then stand in
        return matrices

    def _evaluate(self, outer: Array, latent: Array) -> tuple[Array, Array]:
        values, gradients = self.for_latent(self.join(outer, latent))
        slopes = gradients.take(self.latent, axis=1)
        return values.reshape(latent.shape[:2]), slopes.reshape(latent.shape)


def _newton_step(factors: Array, ends: Array, slopes: Array) -> tuple[Array, Array]:
    """H⁻¹ g, and Newton's decrement gᵀ H⁻¹ g."""
    white = envelope.solve(factors, ends, slopes[:, None].copy())
    return envelope.solve_transposed(factors, ends, white)[:, 0], (white**2).sum(axis=(1, 2))
