"""Look for places where the prior has mass and the likelihood, or a further prior, has no value.

A sampler takes them for walls and says nothing, and they may lie far from the posterior.
"""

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

_PROBES = 512
_EXAMINED = 16
_NEGLIGIBLE = 30.0  # nats below the prior density at a draw
_PLAUSIBLE = 12.0  # the same, for a loss of prior mass that is large enough to matter
_RARE = 1e-3


def findings(
    density: Density, rows: Array, undefined: int, evaluations: int, rng: np.random.Generator
) -> list[Finding]:
    """``rows`` are flat draws. The estimate met NaN in ``undefined`` of its ``evaluations``."""
    found = [] if all(slot.discrete for slot in density.slots) else _search(density, rows, rng)
    if not undefined:
        return found
    # Without a region to account for them, a few NaNs are overflows in the proposal's far tails.
    harmless = not found and undefined < _RARE * evaluations
    message = (
        f"The log density was NaN or +∞ at {undefined:,} of the {evaluations:,} points evaluated, "
        "which were counted as impossible."
    )
    return [Finding(message, harmless), *found]


def _search(density: Density, rows: Array, rng: np.random.Generator) -> list[Finding]:
    """Screen with the compiled density, then ask the graph why at the nearest failures."""
    origins = rows[rng.integers(len(rows), size=_PROBES)]
    probes = origins + _steps(density, rows, rng)
    failures = np.flatnonzero(~np.isfinite(density.log_density(probes)))[:_EXAMINED]
    if not len(failures):
        return []
    model = density.model
    examine = density.over_data("undefined", lambda: _graph(density))
    priors = np.array([x.name for x in model.free_RVs])
    likelihoods = np.array([x.name for x in model.observed_RVs + model.potentials], str)

    def at(point: Array) -> list[Array]:
        values = (point[slot.slice].reshape(slot.shape) for slot in density.slots)
        try:
            return examine(*values)
        except ValueError:  # a matrix has become singular, this far out
            return [np.zeros(len(x), bool) for x in (priors, priors, likelihoods)]

    in_prior, in_likelihood = {}, {}
    for i in failures:
        log_priors, invalid, failed = at(probes[i])
        if invalid.any() or failed.any():
            change = log_priors - at(origins[i])[0]
            if invalid.any() and change[~invalid].sum() > -_PLAUSIBLE:
                in_prior[i] = priors[invalid]
            if failed.any() and change.sum() > -_NEGLIGIBLE:
                in_likelihood[i] = likelihoods[failed]

    def describe(hits: dict[int, Array]) -> tuple[str, str]:
        example = density.constrain(probes[list(hits)[:1]], deterministics=False)
        shown = (
            np.array2string(np.asarray(x[0]), precision=3, threshold=6) for x in example.values()
        )
        point = ", ".join(f"{name} = {text}" for name, text in zip(example, shown, strict=True))
        names = ", ".join(np.unique(np.concatenate(list(hits.values()))))
        return names, f"at {len(hits)} of {len(failures)} points examined, such as {point}"

    found = []
    if in_likelihood:
        names, where = describe(in_likelihood)
        message = (
            f"The likelihood of {names} is NaN, or has invalid parameters, on part of the prior's "
            f"support: {where}. It was taken as 0 there, and the prior was not renormalised; "
            "restrict the prior instead."
        )
        found.append(Finding(message, harmless=True))
    if in_prior:
        names, where = describe(in_prior)
        message = (
            f"The prior of {names} has invalid parameters on part of its parents' support: "
            f"{where}. So the joint prior integrates to less than 1; restrict the parents' priors."
        )
        found.append(Finding(message))
    return found


def _steps(density: Density, rows: Array, rng: np.random.Generator) -> Array:
    """Ever longer steps, by turns along one coordinate and along many."""
    spread = rows.std(axis=0) + 1e-300
    furthest = 30 * (spread + np.abs(rows.mean(axis=0)) + 1)
    steps = np.geomspace(spread, furthest, _PROBES) * rng.normal(size=(_PROBES, density.size))
    steps[::2] *= np.arange(density.size) == rng.integers(density.size, size=(_PROBES // 2, 1))
    for slot in density.slots:
        steps[:, slot.slice] *= not slot.discrete
    return steps


def _graph(density: Density) -> tuple[list[Variable], list[Variable]]:
    """From the unconstrained values: each log prior, and which priors and likelihoods fail."""
    model = density.model
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    inputs = [x.type.clone(dtype="float64")() for x in values]
    terms = model.logp(model.free_RVs + model.observed_RVs + model.potentials, sum=False)
    priors, likelihoods = terms[: len(values)], terms[len(values) :]
    failed = [pt.isnan(term).any() | _fails_a_check(term) for term in likelihoods]
    outputs = [
        pt.stack([term.sum() for term in priors]),
        pt.stack([_is_invalid(model, *pair) for pair in zip(model.free_RVs, priors, strict=True)]),
        pt.stack(failed) if failed else pt.zeros(0, "bool"),
    ]
    casts = {value: x.astype(value.dtype) for value, x in zip(values, inputs, strict=True)}
    return inputs, substitute(outputs, casts)


def _fails_a_check(term: Variable) -> Variable:
    """PyMC turns a failed check of a parameter, and so a NaN in one, into −∞."""
    checks = (node for node in toposort([term]) if isinstance(node.op, CheckParameterValue))
    return pt.any([np.False_, *(pt.eq(x, 0) for node in checks for x in node.inputs[1:])])


def _is_invalid(model: pm.Model, rv: Variable, term: Variable) -> Variable:
    """Rounding also fails checks: of a matrix, or of a parameter that becomes 0 or infinite."""
    free = set(model.free_RVs)
    varying = [x for x in rv.owner.inputs if not free.isdisjoint(ancestors([x]))]
    if not varying or rv.owner.op.ndim_supp:
        return pt.constant(np.False_)
    # Those of a component, as in a mixture, are left alone: they cannot be told from rounding.
    if any(factors.is_random(x, free) for x in varying):
        return pt.constant(np.False_)
    rounded = [(pt.eq(x, 0) | pt.isinf(x)).any() for x in model.replace_rvs_by_values(varying)]
    return _fails_a_check(term) & ~pt.any(rounded)
