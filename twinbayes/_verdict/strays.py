"""Draws that lie where a reference from the model's density has no mass. Either may be wrong.

The reference's tails are too noisy to say which, so the density itself is asked. A draw at which it
is next to nothing is the sampler's fault. But if draws gather where the importance proposal never
went, and the density there could hold real mass, the reference has missed it, and must not be used
against the sampler.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbayes._verdict.dependence import exact_columns
from twinbayes._verdict.scores import Test
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array, Point, Reference

if TYPE_CHECKING:
    from twinbayes._pymc import Density

# A draw strays if it is this many interquartile ranges past the reference's outer quantile.
_TAIL, _BEYOND = 1e-4, 1.5
_WEIGHED, _EVALUATED = 400, 32  # draws; each costs an inner optimisation, or a slow evaluation
_USUAL_POINTS = 100_000  # of a reference that does not say how many it weighed
_MISSABLE = 0.003  # a region is unvisited if this much mass in it would get less than one point
_NEGLIGIBLE = 7  # nats by which a region's mass must fall short of its share of the draws
_DRAWS_PER_DIMENSION = 10  # for a covariance, whose entropy is then under 0.05 low for each


class Strays(NamedTuple):
    """The share of the draws in mass that the reference may have missed, and tests of the rest."""

    missed: float = 0.0
    element: str = ""
    tests: tuple[Test, ...] = ()


@dataclass(frozen=True)
class _Draws:
    """The free variables' draws as rows, beside the reference's range for each column."""

    reference: Reference
    variables: Sequence[Variable]
    rng: np.random.Generator

    @cached_property
    def names(self) -> list[str]:
        return [name for variable in self.variables for name in variable.names]

    @cached_property
    def rows(self) -> Array:
        return np.hstack([v.columns.reshape(v.count, -1) for v in self.variables], dtype=float)

    @cached_property
    def quantiles(self) -> Array:
        return np.hstack([v.quantiles([_TAIL, 0.25, 0.75, 1 - _TAIL]) for v in self.variables])

    @cached_property
    def beyond(self) -> Array:
        """How far each value is outside the range, in interquartile ranges."""
        low, lower, upper, high = self.quantiles
        spread = np.where(upper > lower, upper - lower, np.inf)
        return np.nan_to_num(np.maximum(low - self.rows, self.rows - high) / spread, nan=-np.inf)

    @cached_property
    def exact(self) -> Array:
        return exact_columns(self.reference, self.variables, 2 * len(self.names) + 100, self.rng)

    @cached_property
    def rank(self) -> int:
        """The dimension of the support: a simplex has one fewer than its columns."""
        varying = self.exact[:, np.ptp(self.exact, axis=0) > 0]
        standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
        return int(np.linalg.matrix_rank(standard, rtol=1e-10))

    def at(self, indices: Array) -> Point:
        return {v.name: v.values.reshape(v.count, *v.shape)[indices] for v in self.variables}


def weigh(
    reference: Reference,
    variables: Sequence[Variable],
    density: "Density | None",
    rng: np.random.Generator,
) -> Strays:
    """``variables`` are the free ones, and ``density`` a model with just those, if there is one."""
    draws, log_density = _Draws(reference, variables, rng), _log_posterior(reference, density)
    tests = [] if density is None else _support_tests(density, draws)
    outside = draws.beyond.max(axis=1) > _BEYOND
    if outside.any() and log_density:
        tests.append(_density_test(draws, log_density))
    far, share = _unvisited(draws, outside)
    if not far.size:
        return Strays(tests=tuple(tests))
    if log_density:
        mean = np.mean(log_density(draws.at(_at_most(_EVALUATED, far))))
        if mean + _entropy_bound(draws, far) < np.log(share) - _NEGLIGIBLE:
            return Strays(tests=tuple(tests))
    return Strays(share, draws.names[np.median(draws.beyond[far], axis=0).argmax()], tuple(tests))


def _log_posterior(
    reference: Reference, density: "Density | None"
) -> Callable[[Point], Array] | None:
    if reference.sample is None:
        return None
    if reference.log_density is not None or density is None:
        return reference.log_density
    from twinbayes._verdict.identity import log_integral  # which loads PyMC

    return lambda point: density.log_joint(point) - log_integral(reference)


def _support_tests(density: "Density", draws: _Draws) -> list[Test]:
    """Outside its support a variable's transform gives NaN; on the edge, only an infinity."""
    points = draws.at(np.arange(len(draws.rows)))
    undefined = np.isnan(density.unconstrain(points))
    tests = []
    for slot in density.slots:
        values, count = points[slot.name], int(undefined[:, slot.slice].any(axis=1).sum())
        # Single precision can round a draw past its bound, and a simplex's zero gives NaN too.
        if count and values.dtype == np.float64 and not np.any(values == 0):
            finding = f"{count} draws of {slot.name} lie outside the range that its prior allows"
            tests.append(Test(0.0, 0, finding))
    return tests


def _density_test(draws: _Draws, log_density: Callable[[Point], Array]) -> Test:
    """Within a box, the points of density under t hold at most t times its volume.

    That is so whatever the reference's noise. The box is its range, stretched to hold the draw.
    """
    farthest = np.argsort(-draws.beyond.max(axis=1))[:_EVALUATED]
    farthest = farthest[draws.beyond[farthest].max(axis=1) > _BEYOND]
    rows, low, high = draws.rows[farthest], draws.quantiles[0], draws.quantiles[-1]
    discrete = np.concatenate([v.flat(v.discrete) for v in draws.variables])
    sides = np.sort(2 * (np.maximum(rows, high) - np.minimum(rows, low)) - (high - low) + discrete)
    log_masses = log_density(draws.at(farthest)) + np.log(sides[:, ::-1][:, : draws.rank]).sum(1)
    i = np.nan_to_num(log_masses, nan=np.inf).argmin()
    column = draws.beyond[farthest[i]].argmax()
    name = draws.names[column]
    finding = (
        f"A draw lies where the posterior has next to no density, at {name} = {rows[i, column]:.5g}"
    )
    return Test(np.exp(np.fmin(0, np.log(len(draws.rows)) + log_masses[i])), 1, finding, name)


def _unvisited(draws: _Draws, outside: Array) -> tuple[Array, float]:
    """Draws where the proposal hardly went, and their share. Without weights, those outside."""
    reference = draws.reference
    if reference.log_weight is None:
        return np.flatnonzero(outside), float(outside.mean())
    strata = [np.flatnonzero(part) for part in (outside, ~outside) if part.any()]
    samples = [_at_most(_WEIGHED, stratum) for stratum in strata]
    chosen = np.concatenate(samples)
    shares = np.concatenate(
        [np.full(x.size, whole.size / x.size) for x, whole in zip(samples, strata, strict=True)]
    )
    log_weights = reference.log_weight(draws.at(chosen))
    points = reference.log_evidence.diagnostics.get("points", _USUAL_POINTS)
    far = (log_weights > np.log(_MISSABLE * points)) | (np.isnan(log_weights) & outside[chosen])
    return chosen[far], float(shares[far].sum() / outside.size)


def _at_most(count: int, indices: Array) -> Array:
    return indices[:: -(-indices.size // count)]


def _entropy_bound(draws: _Draws, far: Array) -> float:
    """No distribution has more entropy than the normal one with its covariance.

    If the far draws are right for their region, the log of its mass is their mean log density plus
    their entropy.
    """
    rows = draws.rows[far]
    if len(np.unique(rows, axis=0)) >= _DRAWS_PER_DIMENSION * draws.rank:
        widths = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / np.sqrt(len(rows))
    else:  # Hadamard's inequality, and no narrower than the rest, as a few draws can seem to be
        widths = -np.sort(-np.maximum(rows.std(axis=0), draws.exact.std(axis=0)))
    return float(np.sum(np.log(np.sqrt(2 * np.pi * np.e) * widths[: draws.rank]) + 0.05))
