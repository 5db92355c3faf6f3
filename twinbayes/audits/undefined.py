"""Look for places where the prior has mass and the likelihood, or a further prior, has no value.

A sampler takes them for walls and says nothing, and they may lie far from the posterior.
"""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from twinbayes.audits import factors
from twinbayes.density import Density
from twinbayes.density.graphs import substitute
from twinbayes.runtime.pymc_internals import CheckParameterValue
from twinbayes.values import Array
from twinbayes.values.findings import Finding

# These are chosen by judgement, not tuned.
_PROBES = 512
_EXAMINED = 16
_NEGLIGIBLE = 30.0  # nats below the prior density at a draw
_PLAUSIBLE = 12.0  # the same, for a loss of prior mass that is large enough to matter
_RARE = 1e-3  # of the evaluations


class _Failure(NamedTuple):
    """A flat point without a density, and the priors and likelihood terms that are to blame."""

    point: Array
    priors: list[str]
    likelihoods: list[str]


def findings(
    density: Density, rows: Array, undefined: int, evaluations: int, rng: np.random.Generator
) -> list[Finding]:
    """``rows`` are flat draws. The estimate met NaN in ``undefined`` of its ``evaluations``."""
    found = _describe(density, _search(density, rows, rng))
    if not undefined:
        return found
    # Without a region to account for them, a few NaNs are overflows in the proposal's far tails.
    harmless = not found and undefined < _RARE * evaluations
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
    for i in np.flatnonzero(~np.isfinite(density.log_density(probes)))[:_EXAMINED]:
        try:
            log_priors, invalid, at_limit, failed = at(probes[i])
            with np.errstate(invalid="ignore"):
                change = log_priors - at(origins[i])[0]
                invalid &= ~(at_limit & rounding) & (change[~invalid].sum() > -_PLAUSIBLE)
                failed &= change.sum() > -_NEGLIGIBLE
        except (IndexError, ValueError):  # this far out, an index or a matrix is unusable
            invalid = failed = np.zeros(0, bool)
        terms = model.observed_RVs + model.potentials
        failures.append(_Failure(probes[i], names(model.free_RVs, invalid), names(terms, failed)))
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


def _fails_a_check(term: Variable) -> Variable:
    """PyMC turns a failed check of a parameter, and so a NaN in one, into −∞."""
    checks = (node for node in toposort([term]) if isinstance(node.op, CheckParameterValue))
    return pt.any([np.False_, *(pt.eq(x, 0) for node in checks for x in node.inputs[1:])])


def _invalid(model: pm.Model, rv: Variable, term: Variable) -> tuple[Variable, Variable]:
    """Whether a prior's parameters are invalid, and whether one is 0 or ∞, as by rounding.

    Joint distributions and mixtures are passed over: their failures cannot be told from rounding.
    """
    given = set(model.basic_RVs)
    varying = [x for x in rv.owner.inputs if not given.isdisjoint(ancestors([x]))]
    if not varying or rv.owner.op.ndim_supp or any(factors.is_random(x, given) for x in varying):
        return pt.constant(np.False_), pt.constant(np.False_)
    limits = [(pt.eq(x, 0) | pt.isinf(x)).any() for x in model.replace_rvs_by_values(varying)]
    return _fails_a_check(term), pt.any(limits)
