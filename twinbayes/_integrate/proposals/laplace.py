"""The Laplace approximation of a block of latent coordinates u, given the outer ones s.

For each s, Newton's method finds the mode m of u and the curvature L Lᵀ there, and a standard
normal z becomes u = m + L⁻ᵀ z (Kleppe 2019; Osmundsen, Kleppe and Liesenfeld 2021). If u is
Gaussian given s, that is its exact conditional. Where a Hessian is costly it is taken at a few
anchors alone, and each s borrows the nearest.

The map depends on nothing but s, and the weights use the true density. So an approximation that
is poor, or has not converged, costs precision and adds no bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from twinbayes._integrate.proposals.groups import CHUNK, independent_effects
from twinbayes._integrate.proposals.sparse import Sparsity, elimination_order
from twinbayes._integrate.target import Structure, Target
from twinbayes.values import Array

_MOST_STEPS = 16
_MOST_CUTS = 6  # of one step, each to a quarter
_DAMPINGS = (1e-3, 1e-2, 1e-1, 1.0)  # shares of the diagonal
_KEPT_VALUES = 2**18  # of the rough draws
_CONVERGED = 0.01  # the squared distance from the mode, in conditional sds
_LONGEST_MOVE = 4.0  # in marginal sds; one flat group among thousands can overshoot unnoticed
# A difference step, in marginal sds. A quadratic has no truncation error to trade rounding for.
_STEP, _QUADRATIC_STEP = 1e-6, 1.0
_WIDEST_STEP = 1e-4  # in conditional sds: a hub's pivot is a small difference of large curvatures
_RESOLVED = 1e-13  # a conditional sd below this share of its mean leaves float64 three digits
_REACH = 3.0  # in sds of s: a regression on s is not extrapolated further


class Regressors(NamedTuple):
    """A constant and the standardised outer coordinates, kept within bounds."""

    centre: Array
    spread: Array

    def __call__(self, outer: Array) -> Array:
        standard = np.clip(np.nan_to_num(self.standard(outer)), -_REACH, _REACH)
        return np.column_stack([np.ones(len(outer)), standard])

    def standard(self, outer: Array) -> Array:
        return (outer - self.centre) / self.spread


class Gaussians(NamedTuple):
    """One for each s: its mode and the log density there, and ``which`` of the factors it has.

    A precision is R Rᵀ, with R = L ∏ (I + w wᵀ · sign). Each of the ``updates`` w, whose sign is
    in ``signs``, adds the curvature along a sum of coordinates, which no sparse L can hold.
    """

    sparsity: Sparsity
    modes: Array
    log_densities: Array
    converged: Array
    which: Array
    factors: Array
    updates: Array
    signs: Array

    @property
    def log_volumes(self) -> Array:
        """−log det R."""
        pivots = np.log(self.factors[:, self.sparsity.diagonal]).sum(axis=1)
        stretches = np.log1p(self.signs * np.vecdot(self.updates, self.updates)).sum(axis=1)
        return -(pivots + stretches)[self.which]

    @property
    def unresolved(self) -> Array:
        """Whether each was not found, or is so narrow that rounding spoils it."""
        sharpness = self.factors[:, self.sparsity.diagonal][self.which] * np.abs(self.modes)
        return ~(self.converged & (sharpness.max(axis=1) < 1 / _RESOLVED))

    def take(self, rows: Array) -> "Gaussians":
        names = ("modes", "log_densities", "converged", "which")
        return self._replace(**{name: getattr(self, name)[rows] for name in names})

    def offsets(self, z: Array) -> Array:
        """R⁻ᵀ z: how far u lies from the mode."""
        for k in reversed(range(self.updates.shape[1])):
            z = self._stretched(z, k, inverse=True)
        return self.sparsity.solve(self.factors, self.which, z, transposed=True)

    def whiten(self, latent: Array) -> Array:
        """The z of each u."""
        z = self.sparsity.multiply_transposed(self.factors, self.which, latent - self.modes)
        for k in range(self.updates.shape[1]):
            z = self._stretched(z, k, inverse=False)
        return z

    def whiten_gradient(self, gradients: Array) -> Array:
        """R⁻¹ g: from gradients in u to those in z."""
        g = self.sparsity.solve(self.factors, self.which, gradients, transposed=False)
        for k in range(self.updates.shape[1]):
            g = self._stretched(g, k, inverse=True)
        return g

    def _stretched(self, z: Array, k: int, *, inverse: bool) -> Array:
        w, sign = self.updates[self.which, k], self.signs[self.which, k]
        share = -sign / (1 + sign * np.vecdot(w, w)) if inverse else sign
        return z + (share * np.vecdot(w, z))[:, None] * w


@dataclass(frozen=True, eq=False)
class Laplace:
    """A split of a target's coordinates into ``outer`` and ``latent`` ones.

    Attributes
    ----------
    latent, groups
        In their order of elimination. The first few fall into these independent groups.
    sums
        The places among ``latent`` of each set that interacts through its sum.
    regressors, coefficients, draws
        Newton's method starts from ``regressors(s) @ coefficients``, or from the nearest draw.
    spread
        A rough marginal sd of each latent coordinate.
    quadratic
        Whether the log density is known to be quadratic in the latent coordinates.
    anchors
        The values of s at which alone the curvature is taken, and the Gaussians there.
    follows_mode
        Whether Newton's method then moves each to its own mode.
    """

    target: Target
    outer: Array
    latent: Array
    groups: Array
    sparsity: Sparsity
    sums: Sequence[Array]
    regressors: Regressors
    coefficients: Array
    spread: Array
    draws: Array
    quadratic: bool = False
    anchors: tuple[Array, Gaussians] | None = None
    follows_mode: bool = True

    @classmethod
    def of(
        cls, target: Target, structure: Structure, variables: Sequence[Array], draws: Array
    ) -> "Laplace":
        """For these latent ``variables``, the largest first, given rough ``draws``."""
        grouped, groups = independent_effects(structure.hessian, variables)
        latent = np.concatenate([grouped, np.setdiff1d(np.concatenate(variables), grouped)])
        latent = latent[elimination_order(structure.hessian[latent][:, latent], groups)]
        sparsity = Sparsity.of(structure.hessian[latent][:, latent])
        sums = [np.flatnonzero(np.isin(latent, x)) for x in structure.sums]

        outer = np.setdiff1d(np.arange(target.size), latent)
        spread = np.where(np.ptp(draws, axis=0) > 0, draws.std(axis=0), 1.0)
        regressors = Regressors(draws[:, outer].mean(axis=0), spread[outer])
        design = regressors(draws[:, outer])
        ridge = np.diag(np.r_[0, np.full(len(outer), len(outer))])
        coefficients = np.linalg.solve(design.T @ design + ridge, design.T @ draws[:, latent])
        sums = [x for x in sums if x.size > 1]
        return cls(
            target,
            outer,
            latent,
            groups,
            sparsity,
            sums,
            regressors,
            coefficients,
            spread[latent],
            draws[:: 1 + draws.size // _KEPT_VALUES],
        )

    @property
    def price(self) -> float:
        """Roughly, the evaluations that one s takes without anchors, with the factorising."""
        hessian = self.sparsity.n_colours + self.sparsity.operations / self.target.cost
        return 1 + (1 if self.quadratic else 3) * (hessian + 1)

    def anchored(self, outer: Array) -> "Laplace":
        """With anchors at those of these rows where the mode is found."""
        found = self.given(outer)
        kept = np.flatnonzero(found.converged if found.converged.any() else np.ones(len(outer)))
        return replace(self, anchors=(outer[kept], found.take(kept)))

    def without_newton(self) -> "Laplace":
        """With independent Gaussians that span the rough draws, in place of any mode's."""
        factors = np.zeros((1, len(self.sparsity.columns)))
        factors[:, self.sparsity.diagonal] = 1 / self.spread
        known = self._blank(self.coefficients[:1])._replace(factors=factors)
        known.converged[:] = True
        return replace(self, anchors=(self.regressors.centre[None], known), follows_mode=False)

    def join(self, outer: Array, latent: Array) -> Array:
        """Whole points."""
        return np.hstack([outer, latent]).take(self._places, axis=1)

    def given(self, outer: Array) -> Gaussians:
        """The Laplace approximation at each row of ``outer``."""
        if self.anchors:
            places, known = self.anchors
            found = known.take(nearest := self._nearest(places, outer))
            moves = self.regressors(outer) - self.regressors(places[nearest])
            found.modes[:] += moves @ self.coefficients
            if not (outer.size and self.follows_mode):
                return found
            return self._newton(outer, found, curvature=False)
        starts = self.regressors(outer) @ self.coefficients
        if not self.quadratic and len(self.groups) < len(self.latent):
            # If the mode follows a curve, a regression can miss it by more than a near draw does.
            near = self.draws[self._nearest(self.draws[:, self.outer], outer)][:, self.latent]
            by_draw, by_regression = (self.evaluate(outer, x)[0] for x in (near, starts))
            starts = np.where((by_regression > by_draw)[:, None], starts, near)
        return self.newton(outer, starts)

    def newton(self, outer: Array, starts: Array) -> Gaussians:
        """The approximations, each with a curvature of its own, from these ``starts``."""
        return self._newton(outer, self._blank(starts), curvature=True)

    def evaluate(self, outer: Array, latent: Array) -> tuple[Array, Array]:
        """The log density, and its gradient in the latent coordinates."""
        values, gradients = self.target(self.join(outer, latent))
        return values, gradients.take(self.latent, axis=1)

    def _nearest(self, known: Array, outer: Array) -> Array:
        if not outer.size:
            return np.zeros(len(outer), int)
        standard = np.nan_to_num(self.regressors.standard(outer)).clip(-1e9, 1e9)
        return KDTree(self.regressors.standard(known)).query(standard)[1]

    def _blank(self, modes: Array) -> Gaussians:
        count, sums = len(modes), len(self.sums)
        return Gaussians(
            self.sparsity,
            modes=modes,
            log_densities=np.zeros(count),
            converged=np.zeros(count, bool),
            which=np.arange(count),
            factors=np.empty((count, len(self.sparsity.columns))),
            updates=np.zeros((count, sums, len(self.latent))),
            signs=np.zeros((count, sums)),
        )

    def _newton(self, outer: Array, found: Gaussians, *, curvature: bool) -> Gaussians:
        found.converged[:] = False
        found.log_densities[:], gradients = self.evaluate(outer, found.modes)
        live = np.arange(len(outer))
        steps = np.tile(
            self.spread * (_QUADRATIC_STEP if self.quadratic else _STEP), (len(outer), 1)
        )
        concave, coarse = np.ones(len(outer), bool), np.zeros(len(outer), bool)
        # In many coordinates, a small distance in each is all that the weights can tell.
        tolerance = _CONVERGED * max(1, (len(self.latent) + 9 * len(self.groups)) / 100)
        for _ in range(_MOST_STEPS):
            if curvature:
                concave[live], coarse[live] = self._curve(found, outer, gradients, steps, live)
            some = found.take(live)
            move = some.offsets(some.whiten_gradient(gradients[live]))
            rose = self._advance(found, gradients, outer, live, move)
            white = some.whiten_gradient(gradients[live])
            distance = np.vecdot(white, white)
            done = (distance < tolerance) & ~coarse[live] & (concave[live] | self.quadratic)
            found.converged[live[done]] = concave[live[done]]
            found.modes[live[done]] += some.take(done).offsets(white[done])
            found.log_densities[live[done]] += distance[done] / 2
            if not (live := live[(rose | coarse[live]) & ~done]).size:
                break
        return found

    def _advance(
        self, found: Gaussians, gradients: Array, outer: Array, live: Array, move: Array
    ) -> Array:
        """Make each move, cut until the density rises, and say whether it ever did."""
        if not self.quadratic:
            reach = _LONGEST_MOVE * self.spread + np.abs(found.modes[live] - self.coefficients[0])
            move = np.clip(move, -reach, reach)
        waiting = np.arange(len(live))
        for cuts in range(_MOST_CUTS):
            rows = live[waiting]
            trial = found.modes[rows] + move[waiting] / 4**cuts
            values, new = self.evaluate(outer[rows], trial)
            rose = (values >= found.log_densities[rows]) & np.isfinite(values + new.sum(axis=1))
            found.modes[rows[rose]], found.log_densities[rows[rose]] = trial[rose], values[rose]
            gradients[rows[rose]] = new[rose]
            # A start that is the mode already can only seem to fall, by rounding.
            waiting = waiting[~rose & ~(np.abs(values - found.log_densities[rows]) < 1e-6)]
            if not waiting.size:
                break
        return ~np.isin(np.arange(len(live)), waiting)

    def _curve(
        self, found: Gaussians, outer: Array, gradients: Array, steps: Array, live: Array
    ) -> tuple[Array, Array]:
        """Factorise minus the Hessians, and say which are concave and which need shorter steps."""
        chunk = max(1, 4 * CHUNK // (self.sparsity.n_colours * self.target.size))
        matrices = np.vstack(
            [
                self._hessians(outer[rows], found.modes[rows], gradients[rows], steps[rows])
                for rows in (live[i : i + chunk] for i in range(0, len(live), chunk))
            ]
        )
        # Down a funnel, a difference must be shorter than the conditional is wide.
        widths = steps[live] * np.sqrt(np.abs(matrices[:, self.sparsity.diagonal]))
        coarse = (widths > _WIDEST_STEP) & (not self.quadratic)
        steps[live] /= np.where(coarse, 10 * widths / _WIDEST_STEP, 1)
        factors, concave = self._factors(matrices)
        found.factors[live], found.signs[live] = factors, 0
        for k, members in enumerate(self.sums):
            # The symmetric rank-one update that makes the curvature right along the sum.
            some, move = found.take(live), np.zeros((len(live), len(self.latent)))
            move[:, members] = steps[live][:, members].min(axis=1, keepdims=True)
            change = gradients[live] - self.evaluate(outer[live], some.modes + move)[1]
            z = some.whiten(some.modes + move)
            w = some.whiten_gradient(change) - z
            stretch = np.sqrt(np.fmax(1 + np.vecdot(w, w) / np.vecdot(w, z), 0.01)) - 1
            found.updates[live, k] = np.nan_to_num(
                w * np.sqrt(abs(stretch) / np.vecdot(w, w))[:, None]
            )
            found.signs[live, k] = np.sign(stretch)
        return concave, coarse.any(axis=1)

    def _factors(self, matrices: Array) -> tuple[Array, Array]:
        """One that is not positive definite is damped until it is (Levenberg 1944).

        A small group needs no damping, since its spare pivots can spoil no other.
        """
        factors, diagonal = matrices.copy(), self.sparsity.diagonal[len(self.groups) :]
        concave = self.sparsity.factorise(factors, self.spread**-2)
        waiting = np.flatnonzero(~concave)
        for damping in _DAMPINGS if diagonal.size and not self.quadratic else ():
            damped = matrices[waiting]
            damped[:, diagonal] += damping * np.abs(damped[:, diagonal])
            definite = self.sparsity.factorise(damped, self.spread**-2)
            factors[waiting], waiting = damped, waiting[~definite]
        return factors, concave

    def _hessians(self, outer: Array, latent: Array, gradients: Array, steps: Array) -> Array:
        """By forward differences. Where they fail the entries are 0, and the spares stand in."""
        if self.sums:
            steps = self._balance * np.where(self._summed, steps.min(axis=1, keepdims=True), steps)
        steps = latent + steps - latent  # as they will be after rounding
        colours, (count, size) = self.sparsity.colours, latent.shape
        points = np.repeat(self.join(outer, latent)[:, None], self.sparsity.n_colours, axis=1)
        points[:, colours, self.latent] += steps
        shifted = self.target(points.reshape(-1, points.shape[2]))[1].take(self.latent, axis=1)
        differences = gradients[:, None] - shifted.reshape(count, -1, size)
        matrices = self.sparsity.entries(differences, steps)
        matrices[~np.isfinite(matrices.sum(axis=1))] = 0
        return matrices

    @cached_property
    def _summed(self) -> Array:
        return np.isin(np.arange(len(self.latent)), np.concatenate(self.sums))

    @cached_property
    def _balance(self) -> Array:
        """Factors on the steps, under which no colour changes a sum."""
        balance = np.ones(len(self.latent))
        for members in self.sums:
            for colour in np.unique(self.sparsity.colours[members]):
                own = members[self.sparsity.colours[members] == colour]
                balance[own[1::2]] = -len(own[::2]) / max(len(own[1::2]), 1)
        return balance

    @cached_property
    def _places(self) -> Array:
        return np.argsort(np.concatenate([self.outer, self.latent]))
