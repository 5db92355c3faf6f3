"""Look for places where the prior has mass and the likelihood, or a further prior, has no value.

A sampler takes them for walls and says nothing, and they may lie far from the posterior.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._normalisation import factors
from twinbayes._pymc import Density
from twinbayes._pymc.graphs import substitute
from twinbayes._runtime.pymc_internals import CheckParameterValue
from twinbayes.values import Array
from twinbayes.values.findings import Finding

# These are chosen by judgement, not tuned.
_PROBES = 512
_EXAMINED = 16
_NEGLIGIBLE = 30.0  # nats below the prior density at a draw
_PLAUSIBLE = 12.0  # the same, for a loss of prior mass that is large enough to matter
_RARE = 1e-3  # of the evaluations
_JITTER = 1e-6  # of the variances: a covariance that this mends was spoilt only by rounding


class _Failure(NamedTuple):
    """A flat point without a density, and the priors and likelihood terms that are to blame.

    It is ``outside`` if a prior that has no parents is NaN there, and so off its own support.
    """

    point: Array
    priors: list[str]
    likelihoods: list[str]
    outside: bool


def findings(
    density: Density, rows: Array, undefined: int, evaluations: int, rng: np.random.Generator
) -> list[Finding]:
    """``rows`` are flat draws. The estimate met NaN in ``undefined`` of its ``evaluations``."""
    failures = _search(density, rows, rng)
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


def _search(density: Density, rows: Array, rng: np.random.Generator) -> list[_Failure]:
    origins = rows[rng.integers(len(rows), size=_PROBES)]
    failures = []
    if not density.discrete.all():
        failures += _examine(density, origins, origins + _steps(density, rows, rng), rounding=True)
    if density.cached("discrete parent", lambda: _has_discrete_parent(density.model)):
        others = _examine(density, origins, _other_states(density, origins, rng), rounding=False)
        failures += [failure._replace(likelihoods=[]) for failure in others]
    return failures


def _examine(density: Density, origins: Array, probes: Array, *, rounding: bool) -> list[_Failure]:
    """Screen with the compiled density, then ask the graph why at the first failures."""
    model = density.model

    def at(point: Array) -> list[Array]:
        values = (point[slot.slice].reshape(slot.shape) for slot in density.slots)
        return density.over_data("undefined", lambda: _graph(model))(*values)

    def names(terms: list[Variable], chosen: Array) -> list[str]:
        return [terms[i].name for i in np.flatnonzero(chosen)]

    failures = []
    roots = density.cached("parentless", lambda: _parentless(model))
    for i in np.flatnonzero(~np.isfinite(density.log_density(probes)))[:_EXAMINED]:
        try:
            log_priors, invalid, at_limit, failed = at(probes[i])
            with np.errstate(invalid="ignore"):
                change = log_priors - at(origins[i])[0]
                invalid &= ~(at_limit & rounding) & (change[~invalid].sum() > -_PLAUSIBLE)
                failed &= change.sum() > -_NEGLIGIBLE
        except (IndexError, ValueError):  # this far out, an index or a matrix is unusable
            log_priors, invalid, failed = np.zeros(len(roots)), np.zeros(0, bool), np.zeros(0, bool)
        terms = model.observed_RVs + model.potentials
        blamed = names(model.free_RVs, invalid), names(terms, failed)
        failures.append(_Failure(probes[i], *blamed, bool(np.isnan(log_priors[roots]).any())))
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
            f"support: {where(hits)}. It was taken as 0 there, and the prior was not "
            "renormalised; restrict the prior instead."
        )
        found.append(Finding(message, harmless=True))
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
    return [not _varying([rv], set(model.basic_RVs) - {rv}) for rv in model.free_RVs]


def _has_discrete_parent(model: pm.Model) -> bool:
    above = ancestors([x for rv in model.free_RVs for x in rv.owner.inputs])
    return not all(map(factors.is_float, set(model.free_RVs).intersection(above)))


def _graph(model: pm.Model) -> tuple[list[Variable], list[Variable]]:
    """From the unconstrained values: each log prior, its ``_invalid`` pair, and failed terms."""
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    inputs = [x.type.clone(dtype="float64")() for x in values]
    terms = model.logp(model.free_RVs + model.observed_RVs + model.potentials, sum=False)
    priors, likelihoods = terms[: len(values)], terms[len(values) :]
    pairs = [_invalid(model, rv, term) for rv, term in zip(model.free_RVs, priors, strict=True)]
    failed = [pt.isnan(term).any() | _fails_a_check(term) for term in likelihoods]
    outputs = [
        pt.stack([term.sum() for term in priors]),
        *(pt.stack(column) for column in zip(*pairs, strict=True)),
        pt.stack(failed) if failed else pt.zeros(0, "bool"),
    ]
    casts = {value: x.astype(value.dtype) for value, x in zip(values, inputs, strict=True)}
    return inputs, substitute(outputs, casts)


def _fails_a_check(term: Variable, *, ignoring: Variable | None = None) -> Variable:
    """PyMC turns a failed check of a parameter, and so a NaN in one, into −∞."""
    checks = (node for node in toposort([term]) if isinstance(node.op, CheckParameterValue))
    conditions = (x for node in checks for x in node.inputs[1:])
    kept = (x for x in conditions if ignoring is None or not factors.reads(x, ignoring))
    return pt.any([np.False_, *(pt.eq(x, 0) for x in kept)])


def _invalid(model: pm.Model, rv: Variable, term: Variable) -> tuple[Variable, Variable]:
    """Whether a prior's parameters are invalid, and whether that may be due to rounding."""
    given = set(model.basic_RVs) - {rv}
    parts = list(factors.distributions_in(rv, given))
    elliptical = [x.owner for x in parts if isinstance(x.owner.op, pm.MvNormal | pm.MvStudentT)]
    means, covariances = ([x.op.dist_params(x)[i] for x in elliptical] for i in (-2, -1))
    parameters = [y for x in parts for y in x.owner.inputs if not factors.is_random(y, given)]
    varying = _varying([x for x in parameters if x not in means], given)
    if not varying:
        return pt.constant(np.False_), pt.constant(np.False_)
    limits = [
        _nearly_singular(value) if x in covariances else (pt.eq(value, 0) | pt.isinf(value)).any()
        for x, value in zip(varying, model.replace_rvs_by_values(varying), strict=True)
    ]
    # A joint density also checks its value, such as for a sum of 0, which fails by rounding.
    own = model.rvs_to_values[rv] if rv.owner.op.ndim_supp else None
    return _fails_a_check(term, ignoring=own), pt.any(limits)


def _nearly_singular(covariance: Variable) -> Variable:
    """Whether it is positive definite but for rounding, as a Gaussian process's often is."""
    variances = pt.diagonal(covariance, axis1=-2, axis2=-1)
    jitter = _JITTER * variances.max() * pt.eye(covariance.shape[-1])
    mended = ~pt.isnan(pt.linalg.cholesky(covariance + jitter)).any()
    return mended | pt.isinf(covariance).any() | pt.eq(variances, 0).any()


def _varying(graphs: Sequence[Variable], parents: Collection[Variable]) -> list[Variable]:
    return [x for x in graphs if any(y in parents for y in ancestors([x]))]
