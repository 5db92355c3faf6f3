"""Look for places where the prior has mass and the likelihood has no value.

A sampler takes them for walls and says nothing, and they may lie far from the posterior.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from twinbayes.density import Density
from twinbayes.density.graphs import substitute
from twinbayes.runtime.pymc_internals import CheckParameterValue
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_PROBES = 512
_EXAMINED = 16
_NEGLIGIBLE = 30.0  # nats below the prior density at a draw
_RARE = 1e-3


def findings(
    density: Density, rows: Array, undefined: int, evaluations: int, rng: np.random.Generator
) -> list[Finding]:
    """``rows`` are flat draws. The estimate met NaN in ``undefined`` of its ``evaluations``."""
    found = _search(density, rows, rng)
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
    examine = density.over_data("undefined", lambda: _graph(density))
    terms = [x.name for x in density.model.observed_RVs + density.model.potentials]

    def at(point: Array) -> list[Any]:
        values = (point[slot.slice].reshape(slot.shape) for slot in density.slots)
        try:
            return examine(*values)
        except ValueError:  # a matrix has become singular, this far out
            return [-np.inf] + [False] * len(terms)

    hits, names = [], set[str]()
    for i in failures:
        log_prior, *failed = at(probes[i])
        if any(failed) and log_prior > at(origins[i])[0] - _NEGLIGIBLE:
            hits.append(i)
            names |= {name for name, bad in zip(terms, failed, strict=True) if bad}
    if not hits:
        return []
    example = density.constrain(probes[hits[:1]], deterministics=False)
    shown = (np.array2string(np.asarray(x[0]), precision=3, threshold=6) for x in example.values())
    where = ", ".join(f"{name} = {text}" for name, text in zip(example, shown, strict=True))
    message = (
        f"The likelihood of {', '.join(sorted(names))} is NaN, or has invalid parameters, on part "
        f"of the prior's support: at {len(hits)} of {len(failures)} points examined, such as "
        f"{where}. It was taken as 0 there, and the prior was not renormalised; restrict the "
        "prior instead."
    )
    return [Finding(message, harmless=True)]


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
    """From the unconstrained values: the log prior, and whether each likelihood term fails."""
    model = density.model
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    inputs = [x.type.clone(dtype="float64")() for x in values]
    likelihood = model.observed_RVs + model.potentials
    outputs = [model.logp(model.free_RVs)]
    for term in model.logp(likelihood, sum=False) if likelihood else []:
        checks = (node for node in toposort([term]) if isinstance(node.op, CheckParameterValue))
        # PyMC turns a failed check of a parameter, and so a NaN in one, into −∞.
        broken = [pt.eq(condition, 0) for node in checks for condition in node.inputs[1:]]
        outputs.append(pt.any([pt.isnan(term).any(), *broken]))
    casts = {value: x.astype(value.dtype) for value, x in zip(values, inputs, strict=True)}
    return inputs, substitute(outputs, casts)
