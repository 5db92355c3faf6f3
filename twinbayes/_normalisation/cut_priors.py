"""Transforms that reach only part of a prior's support.

PyMC keeps such a prior's density as it is, so it integrates to less than 1 and the evidence comes
out too low: by log K! for K ordered values. Where that mass is a constant, it is divided out.
"""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation import orderings, transforms
from twinbayes._normalisation.catalogue import Kind, kind_of
from twinbayes._normalisation.conditional import Conditional
from twinbayes._normalisation.corrections import Correction
from twinbayes._normalisation.elements import separate
from twinbayes._normalisation.own_densities import within_ends
from twinbayes._runtime.pymc_internals import LogTransform, Ordered, _LKJCholeskyCovRV
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_LEAST_BY_CDF = math.log(1e-6)  # a difference of CDFs then keeps ten digits
_QUADRATURE_DRAWS = 4
_CONSTANT = 1e-9  # the most by which rounding makes a log mass vary
_NOTHING = 1e-12
_PART = "reaches only part of its prior's support"

type Mass = tuple[float, float] | None  # a log mass and its error, if they can be found


def find_cuts(variable: Conditional, rng: np.random.Generator) -> list[Correction]:
    """What the transform of a free variable does to its prior; nothing, for most."""
    name = variable.name
    dimension = math.prod(next(s.shape for s in variable.density.slots if s.name == name))
    singular_part = Kind.SINGULAR in variable.kinds - {kind_of(variable.rv.owner.op)}
    if singular_part and dimension == variable.values[0].size:
        return [_unknown(name, "changes the dimension of its prior's support")]
    masses = [_positive_scales(variable)] if _has_signed_scales(variable.rv) else []
    doubts: list[Finding] = []
    if not variable.cached("covers", lambda: transforms.covers_support(variable)):
        values, support = orderings.scatter(variable, rng)
        if dimension != support:
            return [_unknown(name, "changes the dimension of its prior's support")]
        doubts = transforms.examine_own(variable, rng)
        if variable.transform is not None and all(doubt.harmless for doubt in doubts):
            masses.append(_reached(variable, values, rng))
    return [Correction(doubt) for doubt in doubts] + [
        cut for mass in masses if (cut := _as_cut(name, mass))
    ]


def _as_cut(name: str, mass: Mass) -> Correction | None:
    if mass is None or not np.isfinite(mass).all() or mass[0] > 4 * mass[1] + 1e-3:
        return _unknown(name, _PART)
    if not _is_cut(mass):
        return None
    message = (
        f"The prior of {name} was renormalised: its transform reaches only "
        f"{math.exp(mass[0]):.6g} of the mass, so {-mass[0]:.6g} was added."
    )
    return Correction(Finding(message, harmless=True), *mass)


def _is_cut(mass: Mass) -> bool:
    return mass is None or not mass[0] >= -4 * mass[1] - _NOTHING


def _reached(variable: Conditional, scattered: Array, rng: np.random.Generator) -> Mass:
    """Bounds are integrated, since probes can miss a cut that is near 0 or far from the draws."""
    ends = transforms.ends(variable)
    ordered = any(isinstance(step, Ordered) for step in transforms.steps(variable.transform))
    bounded = _between(variable, ends) if ends else None
    if bounded and not ordered:
        return bounded
    if ends and bounded and _is_cut(bounded):
        return _ordered_within(variable, ends, bounded, rng)
    probes = orderings.probe(variable, scattered)
    if ordered:
        return orderings.ordered_mass(variable, probes, rng)
    return (0.0, 0.0) if probes.all_reached else None


def _ordered_within(
    variable: Conditional,
    ends: tuple[Array, Array],
    bounded: tuple[float, float],
    rng: np.random.Generator,
) -> Mass:
    """Exchangeable values with common bounds are equally likely to be in any order."""
    low, high = ends
    if np.any(low != low[..., :1]) or np.any(high != high[..., :1]):
        return None
    order = orderings.ordered_mass(variable, orderings.probe(variable, variable.values), rng)
    return (bounded[0] + order[0], bounded[1]) if order and not order[1] else None


def _between(variable: Conditional, ends: tuple[Array, Array]) -> Mass:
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
    at_draws = separate(variable, _QUADRATURE_DRAWS, sample=False)
    if not at_draws:
        return None
    log_masses, errors, missed = np.sum([within_ends(ends, *x) for x in enumerate(at_draws)], 2).T
    return _constant(log_masses, float(np.median(errors + missed)))


def _constant(log_masses: Array, se: float) -> tuple[float, float]:
    """A mass that varies with the parents distorts their posterior; no constant undoes that."""
    varies = not np.ptp(log_masses) < _CONSTANT + 4 * se
    return math.nan if varies else float(log_masses.mean()), se


def _has_signed_scales(rv: Variable) -> bool:
    """LKJCholeskyCov's default transform keeps only the positive part of its ``sd_dist``."""
    if not isinstance(rv.owner.op, _LKJCholeskyCovRV):
        return False
    return not isinstance(transforms.default_of(rv.owner.inputs[-1]), LogTransform)


def _positive_scales(variable: Conditional) -> Mass:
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
