"""Look for places where the prior has mass and the likelihood, or a further prior, has no value.

A sampler takes them for walls and says nothing, and they may lie far from the posterior. The
evidence then lacks the share of the prior that lies behind them. A failure that only overflow or
rounding causes is no such place: the density is next to 0 there anyway.
"""

from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._normalisation import factors
from twinbayes._pymc import Density
from twinbayes._pymc.graphs import substitute
from twinbayes._runtime.pymc_internals import CheckParameterValue, Cholesky, scalar
from twinbayes.values import Array
from twinbayes.values.findings import Finding

# These are chosen by judgement, not tuned.
_PROBES = 512
_EXAMINED = 16
_PLAUSIBLE = 12.0  # nats below the prior density at a draw, for a loss of mass that matters
_RARE = 1e-3  # of the evaluations
_ROUNDED = 1e-15  # a gap between a parameter and its limit that rounding can make
_JITTER = 1e-6  # of the variances: a covariance that this mends was spoilt only by rounding
_ORDERS = (scalar.LT, scalar.LE, scalar.GT, scalar.GE)
_PARTIAL = (scalar.Log, scalar.Log1p, scalar.Log2, scalar.Log10, scalar.Sqrt, scalar.Pow)


class _Failure(NamedTuple):
    """A flat point without a density, and the priors and likelihood terms that are to blame.

    It is ``outside`` if a prior that has no parents is NaN there, and so off its own support.
    """

    point: Array
    priors: list[str]
    likelihoods: list[str]
    outside: bool


class _TermValues(NamedTuple):
    """For each prior, likelihood and Potential at one point.

    Attributes
    ----------
    values, fails_a_check
        Its log, and whether a check of its parameters fails, which PyMC turns into −∞.
    at_limits
        How many of the numbers that are checked have overflowed, or lie on their limit.
    nans
        How many logs, roots and powers of finite numbers are NaN.
    """

    values: Array
    fails_a_check: Array
    at_limits: Array
    nans: Array


def findings(
    density: Density,
    rows: Array,
    undefined: int,
    evaluations: int,
    rng: np.random.Generator,
    renormalised: Collection[str] = (),
) -> list[Finding]:
    """``rows`` are flat draws. The estimate met NaN in ``undefined`` of its ``evaluations``.

    Where a ``renormalised`` Potential is NaN, the prior's mass has left that place out too.
    """
    failures = _search(density, rows, renormalised, rng)
    found = _describe(density, failures)
    if not undefined:
        return found
    # Without a region to account for them, a few NaNs are overflows in the proposal's far tails.
    harmless = not found and (undefined < _RARE * evaluations or any(x.outside for x in failures))
    message = (
        f"The log density was NaN or +∞ at {undefined:,} of the {evaluations:,} points evaluated, "
        "which were counted as impossible."
    )
    return [Finding(message, harmless), *found]


def _search(
    density: Density, rows: Array, renormalised: Collection[str], rng: np.random.Generator
) -> list[_Failure]:
    origins = rows[rng.integers(len(rows), size=_PROBES)]
    failures = []
    if not density.discrete.all():
        failures += _examine(
            density, origins, origins + _steps(density, rows, rng), renormalised, rounding=True
        )
    if density.cached("discrete parent", lambda: _has_discrete_parent(density.model)):
        others = _examine(
            density, origins, _other_states(density, origins, rng), renormalised, rounding=False
        )
        failures += [failure._replace(likelihoods=[]) for failure in others]
    return failures


def _examine(
    density: Density,
    origins: Array,
    probes: Array,
    renormalised: Collection[str],
    *,
    rounding: bool,
) -> list[_Failure]:
    """Screen with the compiled density, then ask the graph why at the first failures."""
    model = density.model

    def at(point: Array) -> list[Array]:
        values = (point[slot.slice].reshape(slot.shape) for slot in density.slots)
        return density.over_data("undefined", lambda: _graph(model))(*values)

    def names(terms: list[Variable], chosen: Array) -> list[str]:
        return [terms[i].name for i in np.flatnonzero(chosen)]

    failures, free = [], len(model.free_RVs)
    terms = [x.name for x in model.free_RVs + model.observed_RVs + model.potentials]
    roots = density.cached("parentless", lambda: _parentless(model))
    for i in np.flatnonzero(~np.isfinite(density.log_density(probes)))[:_EXAMINED]:
        try:
            here, there = _TermValues(*at(origins[i])), _TermValues(*at(probes[i]))
        except (IndexError, ValueError):  # this far out, an index or a matrix is unusable
            failures.append(_Failure(probes[i], [], [], False))
            continue
        rounded = (there.at_limits > here.at_limits) & rounding
        invalid = there.fails_a_check & ~rounded
        invalid |= (there.fails_a_check | np.isnan(there.values)) & (there.nans > here.nans)
        # A Potential of −∞ rules the point out on purpose.
        ruled_out = np.isneginf(
            there.values[~invalid & (np.arange(len(terms)) >= len(model.basic_RVs))]
        )
        with np.errstate(invalid="ignore"):
            change = (there.values - here.values)[:free][~invalid[:free]].sum()
        blamed = np.flatnonzero(invalid & (change > -_PLAUSIBLE) & ~ruled_out.any())
        priors = [terms[k] for k in blamed if k < free]
        others = [terms[k] for k in blamed if k >= free and terms[k] not in renormalised]
        outside = bool(np.isnan(there.values[:free][roots]).any())
        failures.append(_Failure(probes[i], priors, others, outside))
    return failures


def _describe(density: Density, failures: list[_Failure]) -> list[Finding]:
    def where(hits: list[_Failure]) -> str:
        example = density.constrain(hits[0].point[None], deterministics=False)
        point = ", ".join(
            f"{name} = {np.array2string(np.asarray(x[0]), precision=3, threshold=6)}"
            for name, x in example.items()
        )
        return f"at {len(hits)} of {len(failures)} points examined, such as {point}"

    found = []
    if hits := [x for x in failures if x.likelihoods]:
        names = ", ".join(sorted({name for x in hits for name in x.likelihoods}))
        message = (
            f"The likelihood of {names} is NaN, or has invalid parameters, on part of the prior's "
            f"support: {where(hits)}. So the evidence is too low, by the prior's mass there; "
            "restrict the prior."
        )
        found.append(Finding(message))
    if hits := [x for x in failures if x.priors]:
        names = ", ".join(sorted({name for x in hits for name in x.priors}))
        message = (
            f"The prior of {names} has invalid parameters on part of its parents' support: "
            f"{where(hits)}. So the joint prior integrates to less than 1; restrict the parents."
        )
        found.append(Finding(message))
    return found


def _steps(density: Density, rows: Array, rng: np.random.Generator) -> Array:
    """Ever longer steps, by turns along one coordinate and along many."""
    spread = rows.std(axis=0) + 1e-300
    furthest = 30 * (spread + np.abs(rows.mean(axis=0)) + 1)
    steps = np.geomspace(spread, furthest, _PROBES) * rng.normal(size=(_PROBES, density.size))
    steps[::2] *= np.arange(density.size) == rng.integers(density.size, size=(_PROBES // 2, 1))
    return steps * ~density.discrete


def _other_states(density: Density, origins: Array, rng: np.random.Generator) -> Array:
    """Each origin with one discrete coordinate at an end of its range, or at 0 if it has none."""
    positions = rng.choice(np.flatnonzero(density.discrete), len(origins))
    ends = np.nan_to_num(density.supports()[positions, rng.integers(2, size=len(origins))])
    return np.where(np.arange(density.size) == positions[:, None], ends[:, None], origins)


def _parentless(model: pm.Model) -> list[bool]:
    return [set(model.basic_RVs).isdisjoint(ancestors(rv.owner.inputs)) for rv in model.free_RVs]


def _has_discrete_parent(model: pm.Model) -> bool:
    above = ancestors([x for rv in model.free_RVs for x in rv.owner.inputs])
    return not all(map(factors.is_float, set(model.free_RVs).intersection(above)))


def _graph(model: pm.Model) -> tuple[list[Variable], list[Variable]]:
    """From the unconstrained values to the fields of ``_TermValues``."""
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    inputs = [x.type.clone(dtype="float64")() for x in values]
    variables = model.free_RVs + model.observed_RVs + model.potentials
    rows = []
    for x, term in zip(variables, model.logp(variables, sum=False), strict=True):
        checks = (node for node in toposort([term]) if isinstance(node.op, CheckParameterValue))
        conditions = [y for node in checks for y in node.inputs[1:]]
        if x in model.free_RVs and x.owner.op.ndim_supp:
            # A joint density also checks its value, as for a sum of 0, which fails by rounding.
            conditions = [y for y in conditions if not factors.reads(y, model.rvs_to_values[x])]
        failed = pt.any([np.False_, *(pt.eq(y, 0) for y in conditions)])
        rows.append((term.sum(), failed, _at_limits(conditions), _nans(term)))
    casts = {value: x.astype(value.dtype) for value, x in zip(values, inputs, strict=True)}
    return inputs, substitute([pt.stack(column) for column in zip(*rows, strict=True)], casts)


def _at_limits(conditions: list[Variable]) -> Variable:
    counts, factored = [pt.constant(0)], set[Variable]()
    for node in toposort(conditions):
        if isinstance(getattr(node.op, "core_op", node.op), Cholesky):
            counts.append(pt.isnan(node.outputs[0]).any() & _nearly_singular(node.inputs[0]))
            factored.update(node.outputs)
        elif not factored.isdisjoint(node.inputs):
            factored.update(node.outputs)
        elif isinstance(factors.operation(node.outputs[0]), _ORDERS):
            gap = pt.abs(pt.sub(*(x.astype("float64") for x in node.inputs)))
            counts.append((~((gap > _ROUNDED) & (gap < np.inf))).sum())
    return pt.sum(counts)


def _nans(term: Variable) -> Variable:
    def finite(x: Variable) -> Variable:
        return pt.abs(x) < np.inf

    counts = [
        reduce(pt.and_, map(finite, node.inputs), pt.isnan(node.outputs[0])).sum()
        for node in toposort([term])
        if isinstance(factors.operation(node.outputs[0]), _PARTIAL)
    ]
    return pt.sum([pt.constant(0), *counts])


def _nearly_singular(covariance: Variable) -> Variable:
    """Whether it is positive definite but for rounding, as a Gaussian process's often is."""
    variances = pt.diagonal(covariance, axis1=-2, axis2=-1)
    jitter = _JITTER * variances.max() * pt.eye(covariance.shape[-1])
    mended = ~pt.isnan(pt.linalg.cholesky(covariance + jitter)).any()
    return mended | ~(pt.abs(covariance) < np.inf).all() | pt.eq(variances, 0).any()
