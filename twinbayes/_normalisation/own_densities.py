"""Measure whether a density that is not in the catalogue, such as a user's own, integrates to 1.

People seldom write a likelihood's support into its ``logp``, or give a count's an integer dtype.
So each usual support is tried, and the density passes if it has mass 1 on one that holds the data.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._normalisation import transforms
from twinbayes._normalisation.catalogue import Kind
from twinbayes._normalisation.conditional import Conditional
from twinbayes._normalisation.elements import Elements, separate
from twinbayes._normalisation.factors import is_float
from twinbayes._normalisation.line_integrals import Masses, add_up, integrate
from twinbayes._normalisation.measurements import recorded
from twinbayes._runtime.pymc_internals import CensoredRV
from twinbayes.values import Array
from twinbayes.values.findings import Finding

# These are chosen by judgement, not tuned.
_DRAWS = 3  # of the parents: a constant can be right at one value by chance
_TOLERANCE = 1e-3  # on a log mass
_MOST_ERROR = 1e-2  # of a measurement that is to vouch for a density
_SAFETY = 10  # on the rule's own estimate of its error

_INTERVALS = ((-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0), (-np.pi, np.pi))
_COUNT_RANGES = ((-np.inf, np.inf), (0.0, np.inf), (1.0, np.inf), (0.0, 1.0))


class Measured(NamedTuple):
    """What to tell the user, and which of the values have a probability mass, if that is known."""

    findings: list[Finding]
    atoms: Array | None = None


class _Support(NamedTuple):
    """A way to total the elements at a draw, and the values to which it gives a mass."""

    total: Callable[[int, Elements], Masses]
    atoms: Array


def measure(variable: Conditional) -> Measured:
    """By quadrature of each element, unless ``tb.audit`` has settled the question."""
    measured = _by_quadrature(variable)
    if record := recorded(variable.density, variable.name):
        log_mass, se = record
        if not abs(log_mass) <= 4 * se + _TOLERANCE:
            return measured._replace(findings=[_not_normalised(variable.name, log_mass)])
        # The audit's parameters are the prior's, so it cannot clear a fault seen at the draws.
        if se <= _MOST_ERROR and all(finding.harmless for finding in measured.findings):
            return measured._replace(findings=[])
    return measured


def _by_quadrature(variable: Conditional) -> Measured:
    name = variable.name
    whole = Kind.POINT_MASSES not in variable.kinds or isinstance(variable.rv.owner.op, CensoredRV)
    at_draws = separate(variable, _DRAWS, sample=True) if whole else []
    passed: list[Array] = []
    wrong: list[float] = []
    undecided: list[Array] = []
    for total, atoms in _supports(variable) if at_draws else ():
        if any(np.array_equal(atoms, other) for other in passed):
            continue
        masses = Masses(*np.hstack([total(*pair) for pair in enumerate(at_draws)]))
        off = _is_off(masses)
        if off.any() and not (off.all() or variable.is_free) and _are_censored(at_draws, off):
            return Measured([_measured(name)])
        if off.any():
            wrong.append(masses.log_mass[off][np.abs(masses.log_mass[off]).argmax()])
        elif np.median(masses.error + masses.missed) <= _MOST_ERROR:
            passed.append(atoms)
        else:
            undecided.append(atoms)
    if passed:
        # A wide bell curve sums to 1 as well as integrating to 1, and could be meant as either.
        certain = all(np.array_equal(atoms, passed[0]) for atoms in passed + undecided)
        return Measured([_measured(name)], passed[0] if certain else None)
    if wrong and not undecided:
        return Measured([_not_normalised(name, next((x for x in wrong if abs(x) < 30), wrong[0]))])
    message = (
        f"The density of {name} is not one of PyMC's own, and is taken on trust to integrate to 1; "
        "any constant that it leaves out is missing from the evidence. tb.audit(model) tests it."
    )
    return Measured([Finding(message, harmless=True)])


def _supports(variable: Conditional) -> Iterator[_Support]:
    values = variable.values
    none, every = np.zeros(values.shape[1:], bool), np.ones(values.shape[1:], bool)

    def holding(ranges: tuple[tuple[float, float], ...]) -> list[tuple[float, float]]:
        """The sampler of a free variable knows of no bound but its transform's."""
        ranges = ranges[:1] if variable.is_free else ranges
        return [(low, high) for low, high in ranges if low <= values.min() and values.max() <= high]

    if is_float(variable.rv):
        if variable.is_free and (ends := transforms.ends(variable)):
            yield _Support(partial(within_ends, ends), none)
        for interval in holding(_INTERVALS):
            yield _Support(partial(_over, integrate, interval), none)
        if not variable.is_free and values.min() == 0:
            yield _Support(_hurdle, values[0] == 0)
    if not np.any(values % 1):
        for counts in holding(_COUNT_RANGES):
            yield _Support(partial(_over, add_up, counts), every)


def within_ends(ends: tuple[Array, Array], draw: int, elements: Elements) -> Masses:
    """The elements' masses between the ``ends`` that their transform has at each draw."""
    low, high = (end[draw].ravel()[elements.positions] for end in ends)
    return integrate(elements.log_density, elements.inside, low, high)


def _over(
    rule: Callable[..., Masses], ends: tuple[float, float], _: int, elements: Elements
) -> Masses:
    return rule(elements.log_density, elements.inside, *ends)


def _hurdle(_: int, elements: Elements) -> Masses:
    """A point mass at 0, and a density above it."""
    inside = np.where(elements.inside > 0, elements.inside, elements.inside.max() or 1.0)
    above = integrate(elements.log_density, inside, np.finfo(float).tiny, np.inf)
    return above._replace(log_mass=np.logaddexp(above.log_mass, _at_zero(elements)))


def _are_censored(at_draws: list[Elements], off: Array) -> bool:
    """Whether the terms that are no densities are survival functions, which are 1 at time 0."""
    by_draw = off.reshape(len(at_draws), -1)
    at_zero = np.array([_at_zero(elements) for elements in at_draws])
    return bool(np.all(by_draw == by_draw[0]) and np.all(np.abs(at_zero[by_draw]) < _TOLERANCE))


def _at_zero(elements: Elements) -> Array:
    return np.nan_to_num(elements.log_density(0 * elements.inside[None])[0], nan=-np.inf)


def _is_off(masses: Masses) -> Array:
    """Mass that the rule missed can explain a shortfall, but not an excess."""
    doubt = masses.error + np.where(masses.log_mass < 0, masses.missed, 0)
    return np.abs(masses.log_mass) > _SAFETY * doubt + _TOLERANCE


def _measured(name: str) -> Finding:
    message = (
        f"The density of {name} is not one of PyMC's own. It integrates to 1 at {_DRAWS} posterior "
        "draws, by quadrature; tb.audit(model) tests it further."
    )
    return Finding(message, harmless=True)


def _not_normalised(name: str, log_mass: float) -> Finding:
    total = f"{math.exp(log_mass):.4g}" if log_mass < 30 else "infinity"
    return Finding(
        f"The density of {name} integrates to {total}, not to 1, so the evidence is off by a "
        "constant. Give its logp the normalising constant, and −∞ outside its support; or pass "
        f"improper=['{name}'] and compare only with models that have the same."
    )
