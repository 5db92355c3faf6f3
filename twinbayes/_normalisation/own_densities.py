"""Measure whether a density that is not in the catalogue, such as a user's own, integrates to 1."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._normalisation import transforms
from twinbayes._normalisation.corrections import Correction
from twinbayes._normalisation.measure import atoms, charts, joint, parts, scalar, supports
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, raised
from twinbayes._normalisation.measure.parts import Part
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._runtime.pymc_internals import Ordered
from twinbayes.values import Array, Point
from twinbayes.values.findings import Finding

_DRAWS = 3  # of the parents: a constant can be right at one value by chance
_MOST_BIAS = 0.01  # nats, over all the elements; what is less joins the standard error
_SINGLE_PRECISION = 1e-6  # of an element's log mass, since PyMC may hold a constant in float32
_PLACING = 2048  # draws of a joint density
_LEVEL = 1e-5  # the chance that a right joint density is flagged


class Measured(NamedTuple):
    """What was found, and which of the values have a probability mass, if that is known."""

    correction: Correction
    atoms: Array | None = None


class _AtDraw(NamedTuple):
    """``bias`` is the mean excess of the elements' masses over their errors."""

    found: Observation
    bias: float = 0.0
    atoms: Array | None = None


def measure(variable: DensityTerm, rng: np.random.Generator) -> Measured:
    """At a few posterior draws of its parents, which span their range."""
    try:
        results = _at_draws(variable, rng)
    except Exception as error:  # a user's code, at values that it was not written for
        results = [_AtDraw(raised("density", error))]
    name, last = variable.name, results[-1].found
    declare = f"pass improper=['{name}'] and compare only with models that have the same"
    if last.outcome == "fail":
        message = (
            f"The density of {name} {last.detail}, not to 1, so the evidence is off by a constant. "
            f"Give its logp the normalising constant, and −∞ outside its support; or {declare}."
        )
    elif last.outcome == "untested":
        message = (
            f"The density of {name} is not one of PyMC's own, and could not be shown to integrate "
            f"to 1: it {last.detail}. Write it with CustomDist's dist=, or return a term for each "
            f"independent element. If you know that it is normalised, make it a Potential with a "
            f"declared role, or {declare}."
        )
    else:
        message = (
            f"The density of {name} is not one of PyMC's own. It integrates to 1 where it was "
            "measured, at draws of the posterior; tb.audit(model) tests it further."
        )
        bias = variable.values[0].size * float(np.mean([x.bias for x in results]))
        return Measured(Correction(Finding(message, harmless=True), se=bias), results[0].atoms)
    return Measured(Correction(Finding(message)))


def _at_draws(variable: DensityTerm, rng: np.random.Generator) -> list[_AtDraw]:
    """Up to the first that does not pass."""
    whole, draws = variable.conditional, variable.spanning(_DRAWS, rng)
    pair = tuple(variable.given(draw)[variable.name] for draw in (draws[0], draws[-1]))
    part = parts.for_density(whole, variable.given(draws[0]), pair, _DRAWS, rng)
    if part.variable.size > (parts if part.elementwise else joint).MOST_ELEMENTS:
        return [_AtDraw(parts.TOO_LARGE)]
    ends = transforms.ends(variable) if variable.is_free and part.elementwise else None
    results: list[_AtDraw] = []
    for turn, draw in enumerate(draws if whole.parents or part.turns is not None else draws[:1]):
        given = part.at(variable.given(draw), turn)
        if part.elementwise:
            reach = ends and np.array([end[draw].ravel() for end in ends])
            known = scalar.Known(None if variable.is_free else variable.values[0], reach)
            results.append(_by_element(part, given, known))
        else:
            results.append(_jointly(variable, part, given, rng))
        if results[-1].found.outcome != "pass":
            break
    return results


def _by_element(part: Part, given: Point, known: scalar.Known) -> _AtDraw:
    tolerance = float(np.clip(_MOST_BIAS / part.whole.size, _SINGLE_PRECISION, TOLERANCE))

    def judged(kinds: list[bool]) -> tuple[scalar.Masses, Observation]:
        masses = scalar.measure(part, given, known, kinds, tolerance)
        found = masses.worst(tolerance) if masses.usable.any() else Observation("density", "pass")
        if found.outcome == "pass" and masses.obstacle:
            found = Observation("density", "untested", masses.obstacle)
        return masses, found

    kinds = scalar.kinds(part, known)
    masses, found = judged(kinds)
    if found.outcome != "pass":
        return _AtDraw(found)
    bias = float(np.where(masses.usable, np.maximum(masses.excess, 0), 0).mean())
    # A wide bell curve sums to 1 as well as integrating to 1, and could be meant as either.
    either = len(kinds) > 1 and not masses.support.discrete and judged([True])[1].outcome != "fail"
    if known.data is None or either:
        return _AtDraw(found, bias)
    return _AtDraw(found, bias, _atoms(part, given, known.data, masses.support))


def _atoms(part: Part, given: Point, data: Array, support: supports.Support) -> Array | None:
    """Which of the data are counts, are censored, or lie at a point mass."""
    if support.discrete:
        return np.ones(data.shape, bool)
    log_density = partial(part.whole.log_density, given)
    if log_density(data[None]).size != data.size:
        return None
    bounded = partial(scalar.within, log_density, support.limits)
    with np.errstate(all="ignore"):
        at_point = atoms.point_masses(bounded, data.reshape(1, -1).astype(float))[1][0] > 0
    return (at_point | supports.censored(part.whole, given, support)).reshape(data.shape)


def _jointly(variable: DensityTerm, part: Part, given: Point, rng: np.random.Generator) -> _AtDraw:
    orders = any(isinstance(step, Ordered) for step in transforms.steps(variable.transform))
    transform = variable.transform if variable.is_free and not orders else None
    seen = part.share(given[variable.name], given)[None]
    with suppress(Exception):  # draws save a pilot run, but there need be no generator
        seen = part.variable.draw(given, _PLACING, rng)
    chart = charts.suitable(part.variable, given, transform, seen, rng)
    points = chart.coordinates(seen)
    found, _ = joint.measure(chart, points, _LEVEL, rng)
    on_surface = points.shape[1] < part.variable.size
    return _AtDraw(found, atoms=None if on_surface else np.zeros(part.whole.shape, bool))
