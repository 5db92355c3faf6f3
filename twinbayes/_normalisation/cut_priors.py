"""Transforms that reach only part of a prior's support.

PyMC keeps such a prior's density as it is, so it integrates to less than 1 and the evidence comes
out too low: by log K! for K ordered values. Where that mass is a constant, it is divided out.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation import orderings, transforms
from twinbayes._normalisation.catalogue import Kind, kind_of
from twinbayes._normalisation.corrections import Correction
from twinbayes._normalisation.measure import atoms, charts, joint, line, parts, scalar
from twinbayes._normalisation.measure.line import LogDensities
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._runtime.pymc_internals import LogTransform, Ordered, _LKJCholeskyCovRV
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_LEAST_BY_CDF = math.log(1e-6)  # a difference of CDFs then keeps ten digits
_QUADRATURE_DRAWS = 4
_CONSTANT = 1e-9  # the most by which rounding makes a log mass vary
_NOTHING = 1e-12
_NEGLIGIBLE_ERROR = 1e-5  # of a mass that is taken to be 1
_PART = "reaches only part of its prior's support"

type Mass = tuple[float, float] | None  # a log mass and its error, if they can be found


def find_cuts(variable: DensityTerm, rng: np.random.Generator) -> list[Correction]:
    """What the transform of a free variable does to its prior; nothing, for most."""
    name = variable.name
    dimension = math.prod(next(s.shape for s in variable.density.slots if s.name == name))
    singular_part = Kind.SINGULAR in variable.kinds - {kind_of(variable.rv.owner.op)}
    if singular_part and dimension == variable.values[0].size:
        return [_unknown(name, "changes the dimension of its prior's support")]
    masses = [_positive_scales(variable)] if _has_signed_scales(variable.rv) else []
    if not variable.cached("covers", lambda: transforms.covers_support(variable)):
        values, support = orderings.scatter(variable, rng)
        if dimension != support:
            return [_unknown(name, "changes the dimension of its prior's support")]
        if variable.transform is not None:
            masses.append(_reached(variable, values, rng) or _through_transform(variable, rng))
    return [cut for mass in masses if (cut := _as_cut(name, mass))]


def _as_cut(name: str, mass: Mass) -> Correction | None:
    if mass is None or not np.isfinite(mass).all() or mass[0] > 4 * mass[1] + 1e-3:
        return _unknown(name, _PART)
    if not _is_cut(mass) and mass[1] < _NEGLIGIBLE_ERROR:
        return None
    message = (
        f"The prior of {name} was renormalised: its transform reaches only "
        f"{math.exp(mass[0]):.6g} of the mass, so {-mass[0]:.6g} was added."
    )
    return Correction(Finding(message, harmless=True), *mass)


def _is_cut(mass: Mass) -> bool:
    return mass is None or not mass[0] >= -4 * mass[1] - _NOTHING


def _reached(variable: DensityTerm, scattered: Array, rng: np.random.Generator) -> Mass:
    """Bounds are integrated, since probes can miss a cut that is near 0 or far from the draws."""
    ends = transforms.ends(variable)
    ordered = any(isinstance(step, Ordered) for step in transforms.steps(variable.transform))
    bounded = _between(variable, ends, rng) if ends else None
    if bounded and not ordered:
        return bounded
    bounds_cut = bounded is not None and _is_cut(bounded)
    probes = orderings.probe(variable, variable.values if bounds_cut else scattered)
    if not ordered:
        return (0.0, 0.0) if probes.all_reached else None
    direction, exchangeable = orderings.classify(variable, probes, rng)
    common = not ends or not bounds_cut or all(np.all(end == end[..., :1]) for end in ends)
    if not direction or not common:
        return None
    if exchangeable:  # all orders are equally likely
        *rows, length = variable.values.shape[1:]
        log_mass, se = bounded if bounded and bounds_cut else (0.0, 0.0)
        return log_mass - math.prod(rows) * math.lgamma(length + 1), se
    in_order = partial(
        orderings.log_probability, length=variable.values.shape[-1], direction=direction
    )
    return _by_quadrature(variable, ends, in_order, rng)


def _between(variable: DensityTerm, ends: tuple[Array, Array], rng: np.random.Generator) -> Mass:
    """By the prior's CDF where that is known and precise, and otherwise by quadrature."""

    def graph(rv: Variable, *pair: Variable) -> list[Variable]:
        low, high = (
            pt.switch(pt.isinf(x), pt.log(x > 0), pm.logcdf(rv, x, warn_rvs=False)) for x in pair
        )
        return [high + pt.log1mexp(low - high)]

    if Kind.UNKNOWN not in variable.kinds and not variable.rv.owner.op.ndim_supp:
        try:
            (log_masses,) = variable.at_draws("between", graph, *ends)
        except NotImplementedError:
            pass
        else:
            if np.all(log_masses > _LEAST_BY_CDF):
                return _constant(log_masses.reshape(len(log_masses), -1).sum(axis=1), 0.0)
    return _by_quadrature(variable, ends, _log_total, rng)


def _by_quadrature(
    variable: DensityTerm,
    ends: tuple[Array, Array] | None,
    rule: Callable[[LogDensities, Array], tuple[float, float]],
    rng: np.random.Generator,
) -> Mass:
    """What a ``rule`` makes of independent elements' log densities, given rows of landmarks."""
    whole, draws = variable.conditional, variable.spanning(_QUADRATURE_DRAWS, rng)
    values = variable.values.reshape(len(variable.values), -1).astype(float)
    pair = variable.values[draws[0]], variable.values[draws[-1]]
    if whole.size > parts.MOST_ELEMENTS or not parts.is_elementwise(
        whole, variable.given(draws[0]), *pair
    ):
        return None
    found = []
    for draw in draws if whole.parents else draws[:1]:
        given, line_ends = variable.given(draw), np.outer([-np.inf, np.inf], np.ones(whole.size))
        limits = np.array([end[draw].ravel() for end in ends]) if ends else line_ends
        log_density = partial(scalar.within, partial(whole.log_density, given), limits)
        with np.errstate(all="ignore"):
            found.append(
                rule(log_density, np.vstack([values[draw], limits, atoms.landmarks(whole, given)]))
            )
    log_masses, errors = np.transpose(found)
    return _constant(log_masses, float(errors.max()))


def _through_transform(variable: DensityTerm, rng: np.random.Generator) -> Mass:
    """For any transform, but only without parents: a mass's noise would hide that it varies."""
    whole, start = variable.conditional, variable.values[:1]
    free = {rv.name for rv in variable.density.model.free_RVs}
    if whole.size > joint.MOST_ELEMENTS or any(x.name in free for x in whole.parents):
        return None
    chart = charts.through(whole, variable.given(0), variable.transform, start[0])
    _, sample = joint.measure(chart, chart.coordinates(start), 1.0, rng)
    return (sample.diagnosis.value, sample.diagnosis.se) if sample else None


def _log_total(log_density: LogDensities, landmarks: Array) -> tuple[float, float]:
    """Relative to the highest landmark, since a far tail's mass may underflow."""
    top = log_density(np.clip(landmarks, -line.LARGEST, line.LARGEST))
    top = np.clip(np.where(top < np.inf, top, -np.inf).max(axis=0), None, 0)
    table = line.integrate(lambda x: log_density(x) - top, landmarks, discrete=False)
    return float(np.sum(np.log(table.total) + top)), float(np.sum(table.error / table.total))


def _constant(log_masses: Array, se: float) -> tuple[float, float]:
    """A mass that varies with the parents distorts their posterior; no constant undoes that."""
    varies = not np.ptp(log_masses) < _CONSTANT + 4 * se
    return math.nan if varies else float(log_masses.mean()), se


def _has_signed_scales(rv: Variable) -> bool:
    """LKJCholeskyCov's default transform keeps only the positive part of its ``sd_dist``."""
    if not isinstance(rv.owner.op, _LKJCholeskyCovRV):
        return False
    return not isinstance(transforms.default_of(rv.owner.inputs[-1]), LogTransform)


def _positive_scales(variable: DensityTerm) -> Mass:
    def graph(rv: Variable, _: Variable) -> list[Variable]:
        scales = rv.owner.inputs[-1]
        return [pt.log1mexp(pm.logcdf(scales, pt.zeros(scales.shape), warn_rvs=False)).sum()]

    try:
        return _constant(variable.at_draws("scales", graph, variable.values)[0], 0.0)
    except NotImplementedError:
        return None


def _unknown(name: str, what: str) -> Correction:
    message = (
        f"The transform of {name} {what}, and the prior could not be renormalised, so the value "
        "is that of a prior that does not integrate to 1. Give the variable a distribution with "
        "the transform's range as its support, such as a pm.Truncated one."
    )
    return Correction(Finding(message))
