"""Finite ranges for discrete variables, so that their states can be summed or proposed.

A count without a fixed range, such as an unknown number of trials, is cut off far beyond its
draws. The posterior mass that this leaves out is extrapolated from the draws as a power law (Hill
1975), which overstates any lighter tail, and is checked against the density at the cut. Rough draws
can fall far short of a tail, so the weighted points must then be seen to die away before each cut.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from twinbayes._integrate import WeightedSample
from twinbayes._pymc.density import Density
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.findings import Finding, annotate

# These are chosen by judgement, not tuned.
_MOST_VALUES = 2**20  # of one coordinate: a proposal keeps a probability for each
_TAIL = 0.05  # the share of the draws to which the power law is fitted
_NEGLIGIBLE = 1e-8  # the mass that a cut aims to leave out
_TOLERABLE = 1e-3  # beyond this the estimate is not reliable
_CROWDED = 1e-5  # the mass near a cut at which the cut is moved
_MOST_STRETCH = 64  # how many times further out than the furthest draw a cut may lie
_WIDENING = 4  # the factor by which a cut is moved
_PROBES = 16

_COUNTS = {x.rv_type for x in (pm.Geometric, pm.NegativeBinomial, pm.Poisson)}


class Cut(NamedTuple):
    """The last state on one side of a count, beyond which there are possible ones."""

    name: str
    position: int
    centre: int
    end: int


class Ranges(NamedTuple):
    """The lowest and highest state by flat position, and the mass left out by variable name."""

    limits: dict[int, tuple[int, int]]
    left_out: dict[str, float]
    cuts: Sequence[Cut] = ()

    def crowded(self, sample: WeightedSample) -> dict[Cut, float]:
        """The cuts that have mass in the last half of the way to them, and how much."""
        found = {}
        for cut in self.cuts:
            way = (sample.points[:, cut.position] - cut.centre) / (cut.end - cut.centre)
            if (mass := float(sample.weights @ (way > 0.5))) > _CROWDED:
                found[cut] = mass
        return found

    def leaving_out(self, crowded: Mapping[Cut, float]) -> "Ranges":
        """With as much taken to lie beyond each of these cuts as lies before it."""
        left_out = dict(self.left_out)
        for cut, mass in crowded.items():
            left_out[cut.name] += mass
        return self._replace(left_out=left_out)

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


def ranges(density: Density, draws: Callable[[], Array], crowded: Iterable[Cut] = ()) -> Ranges:
    """The states to visit. ``draws`` gives flat posterior draws, and is called only if need be.

    They reach several times as far as any earlier cuts that were ``crowded``.
    """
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
    cuts = []
    if unbounded := [i for i in names if i not in limits]:
        rows = _possible(density, draws, names[unbounded[0]])
        for i in unbounded:
            centre, further = int(np.median(rows[:, i])), {-1: 0, 1: 0}
            for cut in (x for x in crowded if x.position == i):
                further[np.sign(cut.end - cut.centre)] = _WIDENING * abs(cut.end - cut.centre)
            (low, below), (high, above) = (_cut(density, rows, i, *x) for x in further.items())
            ends = ((low, below), (high, above))
            cuts += [Cut(names[i], i, centre, end) for end, beyond in ends if beyond]
            if high - low >= _MOST_VALUES:
                raise InputError(
                    f"{names[i]} is discrete, and its posterior spans over {_MOST_VALUES:,} "
                    "values. Sum it out of the model, or make it continuous."
                )
            limits[i] = low, high
            left_out[names[i]] = left_out.get(names[i], 0.0) + below + above
    return Ranges(dict(sorted(limits.items())), left_out, cuts)


def _possible(density: Density, draws: Callable[[], Array], name: str) -> Array:
    try:
        rows = draws()
    except InputError as error:
        raise InputError(f"{name} has no fixed range, so its draws are needed: {error}") from None
    rows = rows[np.isfinite(density.log_density(rows))]
    if not len(rows):
        raise InputError(f"{name} has no fixed range, and every draw is impossible in this model.")
    return rows


def _cut(density: Density, rows: Array, position: int, side: int, least: int) -> tuple[int, float]:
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
    reach = min(max(reach, least), max(_MOST_VALUES // 4, int(tail[-1])))
    while (at_cut := reach * relative_mass(centre + side * reach)) > _NEGLIGIBLE:
        if reach >= min(_MOST_STRETCH * tail[-1], _MOST_VALUES // 4):
            break
        reach *= 2
    never_negative = side < 0 <= rows[:, position].min() and not at_cut and not relative_mass(-1)
    if never_negative and centre <= reach:
        return 0, 0.0
    return centre + side * reach, max(_TAIL * float(tail[0] / reach) ** index, at_cut, 1e-300)
