"""Draws that lie where a reference from the model's density has next to no points.

Either side may be wrong, and the reference's tails are too noisy to say which, so the density
itself is asked. Where it is next to nothing, the sampler is at fault. Where it could hold real
mass, that place has to be weighed before the reference is used against the sampler.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.scores import Test
from twinbayes.values import Array, Point

# A draw is outside if it is this many interquartile ranges past the reference's outer quantile.
_TAIL, _BEYOND = 1e-4, 1.5
_WEIGHED, _EVALUATED = 400, 32  # draws; each costs an inner optimisation, or a slow evaluation
_USUAL_POINTS = 100_000  # of a reference that does not say how many it weighed
_NOTABLE_MASS = 0.003  # a place is uncovered if this much mass in it would get less than one point
_MARGIN = 2  # nats, beyond the standard errors of a bound on a place's mass
_DRAWS_PER_DIMENSION = 10  # for a covariance, whose entropy is then under 0.05 low for each
_MOST_CONSTRAINED = 100  # elements; in a longer variable one dimension less makes no difference


class Coverage(NamedTuple):
    """How well the reference covers the draws.

    Attributes
    ----------
    tests
        Of the draws that lie where the posterior cannot.
    share, mass
        Of the draws that are not covered, and a bound on the posterior's mass where they lie.
    element, starts
        Where they stand out; and a few of them, if that place is worth weighing.
    """

    tests: tuple[Test, ...] = ()
    share: float = 0.0
    mass: float = 0.0
    element: str = ""
    starts: Point | None = None

    @property
    def missed(self) -> float:
        """The mass that the reference lacks if the draws are right; 0 if they cannot be."""
        return self.share if self.mass >= self.share else 0.0


def examine(joint: JointDensity, rng: np.random.Generator) -> Coverage:
    """A twin covers everything, and an unreliable reference judges nothing."""
    reference, variables = joint.reference, joint.variables
    finite = all(np.isfinite(variable.values).all() for variable in variables)
    if reference.source != "density" or not (reference.reliable and variables and finite):
        return Coverage()
    ranges = np.hstack([v.quantiles([_TAIL, 0.25, 0.75, 1 - _TAIL]) for v in variables])
    names = [name for variable in variables for name in variable.names]
    everyone = np.arange(variables[0].count)
    blocks = np.array_split(everyone, 1 + everyone.size * len(names) // 2**20)
    distances = np.concatenate([_beyond(_rows(joint, x), ranges).max(axis=1) for x in blocks])
    outside = distances > _BEYOND
    weighable = joint.known and reference.sample is not None

    tests = list(_support_tests(joint, everyone))
    if outside.any() and weighable:
        farthest = np.argsort(-distances)[: min(_EVALUATED, outside.sum())]
        tests.append(_density_test(joint, farthest, ranges, names, rng))
    far, share = _uncovered(joint, outside, rng)
    if not far.size:
        return Coverage(tuple(tests))
    mass = _mass_bound(joint, far, rng) if weighable else 1.0
    element = names[np.median(_beyond(_rows(joint, far), ranges), axis=0).argmax()]
    # Right draws of a heavy tail can be outside, and only weights tell those from a missed mode.
    notable = mass > _NOTABLE_MASS and (reference.log_weight is not None or share > _NOTABLE_MASS)
    starts = joint.at(_at_most(_EVALUATED, far)) if notable else None
    return Coverage(tuple(tests), share, mass, element, starts)


def _rows(joint: JointDensity, indices: Array) -> Array:
    point = joint.at(indices)
    return np.hstack(
        [point[v.name].reshape(len(indices), -1) for v in joint.variables], dtype=float
    )


def _beyond(rows: Array, ranges: Array) -> Array:
    """How far each value is outside the reference's range, in interquartile ranges."""
    low, lower, upper, high = ranges
    spread = np.where(upper > lower, upper - lower, np.inf)
    return np.nan_to_num(np.maximum(low - rows, rows - high) / spread, nan=-np.inf)


def _support_tests(joint: JointDensity, everyone: Array) -> Iterator[Test]:
    """Outside its support a variable's transform gives NaN; on the edge, only an infinity."""
    if joint.density is None:
        return
    undefined = np.isnan(joint.density.unconstrain(joint.at(everyone)))
    slices = {slot.name: slot.slice for slot in joint.density.slots}
    for variable in joint.variables:
        count = int(undefined[:, slices[variable.name]].any(axis=1).sum())
        # Rounding can take a draw past its bound, and a simplex's zero gives NaN too.
        rounded = variable.values.dtype != np.float64 or variable.printing
        if count and not rounded and variable.values.all():
            finding = (
                f"{count} draws of {variable.name} lie outside the range that its prior allows"
            )
            yield Test(0.0, 0, finding, "" if variable.shape else variable.name, z=np.inf)


def _density_test(
    joint: JointDensity, farthest: Array, ranges: Array, names: list[str], rng: np.random.Generator
) -> Test:
    """Within a box, the points of density under t hold at most t times its volume.

    That is so whatever the reference's noise. The box is its range, stretched to hold the draw.
    """
    rows, low, high = _rows(joint, farthest), ranges[0], ranges[-1]
    discrete = np.concatenate([v.flat(v.discrete) for v in joint.variables])
    sides = np.sort(2 * (np.maximum(rows, high) - np.minimum(rows, low)) - (high - low) + discrete)
    log_volumes = np.log(sides[:, ::-1][:, : _dimension(joint, rng)]).sum(axis=1)
    log_masses = joint.log_posterior(joint.at(farthest)) + log_volumes
    i = np.nan_to_num(log_masses, nan=np.inf).argmin()
    column = _beyond(rows[i], ranges).argmax()
    place = f"{names[column]} = {rows[i, column]:.12g}"
    chance = np.exp(np.fmin(0, np.log(joint.variables[0].count) + log_masses[i]))
    finding = f"a draw lies where the posterior has next to no density, at {place}"
    return Test(chance, 1, finding, names[column])


def _uncovered(
    joint: JointDensity, outside: Array, rng: np.random.Generator
) -> tuple[Array, float]:
    """Draws where the proposal hardly went, and their share. Without weights, those outside."""
    reference = joint.reference
    if reference.log_weight is None:
        return np.flatnonzero(outside), float(outside.mean())
    strata = [np.flatnonzero(part) for part in (outside, ~outside) if part.any()]
    samples = [_at_most(_WEIGHED, stratum) for stratum in strata]
    chosen = np.concatenate(samples)
    shares = np.concatenate(
        [np.full(x.size, whole.size / x.size) for x, whole in zip(samples, strata, strict=True)]
    )
    log_weights = reference.log_weight(joint.at(chosen))
    limit = np.log(_NOTABLE_MASS * reference.log_evidence.diagnostics.get("points", _USUAL_POINTS))
    if np.any(log_weights > limit) and reference.sample is not None:
        # Annealing reaches places that its first proposal would not, as its own draws then show.
        limit = max(limit, np.nanmax(reference.log_weight(reference.draw(_WEIGHED, rng))) + _MARGIN)
    far = (log_weights > limit) | (np.isnan(log_weights) & outside[chosen])
    return chosen[far], float(shares[far].sum() / outside.size)


def _mass_bound(joint: JointDensity, far: Array, rng: np.random.Generator) -> float:
    """No distribution has more entropy than the normal one with its covariance.

    If the draws are right for their place, the log of its mass is their mean log density plus their
    entropy.
    """
    rows, dimension = _rows(joint, far), _dimension(joint, rng)
    if len(np.unique(rows, axis=0)) >= _DRAWS_PER_DIMENSION * dimension:
        widths = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / np.sqrt(len(rows))
    else:  # Hadamard's inequality, and no narrower than the rest, as a few draws can seem to be
        usual = np.concatenate([variable.moments[1] for variable in joint.variables])
        widths = -np.sort(-np.fmax(rows.std(axis=0), usual))
    entropy = np.sum(np.log(np.sqrt(2 * np.pi * np.e) * widths[:dimension]) + 0.05)
    log_densities = joint.log_posterior(joint.at(_at_most(_EVALUATED, far)))
    if not np.isfinite(log_densities).all():
        return 0.0
    error = np.sqrt(dimension / 2 / len(log_densities))  # as for a Gaussian's log density
    return float(np.exp(np.fmin(0, log_densities.mean() + entropy + _MARGIN + 4 * error)))


def _dimension(joint: JointDensity, rng: np.random.Generator) -> int:
    """Of the support: a simplex has one fewer than its elements."""
    total, exact = 0, joint.reference.draw(4 * _MOST_CONSTRAINED, rng)
    for variable in joint.variables:
        x = exact[variable.name].reshape(4 * _MOST_CONSTRAINED, -1).astype(float)
        x = x[:, np.ptp(x, axis=0) > 0]
        if 1 < x.shape[1] <= _MOST_CONSTRAINED:
            total += int(np.linalg.matrix_rank((x - x.mean(axis=0)) / x.std(axis=0), rtol=1e-10))
        else:
            total += x.shape[1]
    return total


def _at_most(count: int, indices: Array) -> Array:
    return indices[:: -(-indices.size // count)]
