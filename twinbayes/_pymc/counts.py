"""Finite ranges for discrete variables, so that their states can be summed or proposed.

A count without a fixed range, such as an unknown number of trials, is cut off far beyond its
draws. The posterior mass that this leaves out is extrapolated from the draws as a power law (Hill
1975), which overstates any lighter tail, and is checked against the density at the cut.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from twinbayes._pymc.density import Density
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.findings import Finding, annotate

# These are chosen by judgement, not tuned.
_MOST_VALUES = 2**20  # of one coordinate: a proposal keeps a probability for each
_TAIL = 0.05  # the share of the draws to which the power law is fitted
_NEGLIGIBLE = 1e-8  # the mass that a cut aims to leave out
_TOLERABLE = 1e-3  # beyond this the estimate is not reliable
_MOST_STRETCH = 64  # how many times further out than the furthest draw a cut may lie
_PROBES = 16

_COUNTS = {x.rv_type for x in (pm.Geometric, pm.NegativeBinomial, pm.Poisson)}


class Ranges(NamedTuple):
    """The lowest and highest state by flat position, and the mass left out by variable name."""

    limits: dict[int, tuple[int, int]]
    left_out: dict[str, float]

    def allow_for(self, estimate: Estimate) -> Estimate:
        """An integral over these ranges, with the mass outside them added to its error."""
        findings = [
            Finding(
                f"The counts {name} have so heavy a tail that up to {mass:.1g} of the posterior "
                "may lie beyond the states that were summed; sum them out of the model."
            )
            for name, mass in self.left_out.items()
            if mass > _TOLERABLE
        ]
        se = math.hypot(estimate.se, sum(self.left_out.values()))
        return replace(annotate(estimate, findings), se=se)


def without_missing(model: pm.Model) -> pm.Model:
    """The model without its missing counts, if nothing depends on them: they sum to exactly 1."""
    terms = [x for rv in model.basic_RVs for x in rv.owner.inputs] + model.potentials
    missing = {rv for rv in model.free_RVs if type(rv.owner.op) in _COUNTS} - set(ancestors(terms))
    if not missing or not model.observed_RVs:
        return model
    # PyMC's own ways to copy a model refuse one that has an initval.
    smaller = object.__new__(type(model))
    kept = [rv for rv in model.free_RVs if rv not in missing]
    vars(smaller).update(vars(model), free_RVs=kept, deterministics=[])
    return smaller


def ranges(density: Density, draws: Callable[[], Array]) -> Ranges:
    """The states to visit. ``draws`` gives flat posterior draws, and is called only if need be."""
    names = {
        position: slot.name
        for slot in density.slots
        if slot.discrete
        for position in range(slot.slice.start, slot.slice.stop)
    }
    supports = density.supports() if names else np.empty((0, 2))
    fixed = [i for i in names if supports[i, 1] - supports[i, 0] < _MOST_VALUES]
    limits = {i: (int(supports[i, 0]), int(supports[i, 1])) for i in fixed}
    left_out: dict[str, float] = {}
    if unbounded := [i for i in names if i not in limits]:
        rows = _possible(density, draws, names[unbounded[0]])
        for i in unbounded:
            (low, below), (high, above) = (_cut(density, rows, i, side) for side in (-1, 1))
            if high - low >= _MOST_VALUES:
                raise InputError(
                    f"{names[i]} is discrete, and its posterior spans over {_MOST_VALUES:,} "
                    "values. Sum it out of the model, or make it continuous."
                )
            limits[i] = low, high
            left_out[names[i]] = left_out.get(names[i], 0.0) + below + above
    return Ranges(dict(sorted(limits.items())), left_out)


def _possible(density: Density, draws: Callable[[], Array], name: str) -> Array:
    try:
        rows = draws()
    except InputError as error:
        raise InputError(f"{name} has no fixed range, so its draws are needed: {error}") from None
    rows = rows[np.isfinite(density.log_density(rows))]
    if not len(rows):
        raise InputError(f"{name} has no fixed range, and every draw is impossible in this model.")
    return rows


def _cut(density: Density, rows: Array, position: int, side: int) -> tuple[int, float]:
    """The last state on one side of a coordinate's draws, and the mass beyond it."""
    centre = int(np.median(rows[:, position]))
    distances = 1 + np.maximum(side * (rows[:, position] - centre), 0)
    order = np.argsort(distances)
    probes = rows[order[np.linspace(0, len(rows) - 1, _PROBES).astype(int)]]

    def log_density(state: int) -> Array:
        return density.log_density(np.where(np.arange(density.size) == position, state, probes))

    likeliest = np.fmax(density.log_density(probes), log_density(centre))

    def relative_mass(state: int) -> float:
        """An upper bound on the probability of this state, given the other coordinates."""
        with np.errstate(over="ignore"):
            return float(np.nansum(np.exp(log_density(state) - likeliest))) / _PROBES

    tail = distances[order[-math.ceil(_TAIL * len(rows)) :]]
    index = 1 / max(np.log(tail / tail[0]).mean(), 1e-3)
    stretch = (_TAIL / _NEGLIGIBLE) ** min(1 / index, 1)
    reach = math.ceil(np.clip(tail[0] * stretch, 2 * tail[-1], _MOST_STRETCH * tail[-1]))
    reach = min(reach, max(_MOST_VALUES // 4, int(tail[-1])))
    while (at_cut := reach * relative_mass(centre + side * reach)) > _NEGLIGIBLE:
        if reach >= min(_MOST_STRETCH * tail[-1], _MOST_VALUES // 4):
            break
        reach *= 2
    never_negative = side < 0 <= rows[:, position].min() and not at_cut and not relative_mass(-1)
    if never_negative and centre <= reach:
        return 0, 0.0
    return centre + side * reach, max(_TAIL * float(tail[0] / reach) ** index, at_cut)
