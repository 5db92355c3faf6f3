"""The checks of a variable whose elements are independent scalars, a column each.

Quadrature of the log density gives its integral and its CDF. The generator, ``logcdf`` and ``icdf``
are each held to that CDF, so none is trusted to test another.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from twinbayes._audit import against_cdf
from twinbayes._normalisation.measure import line, scalar
from twinbayes._normalisation.measure.line import Cumulative
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, raised
from twinbayes._normalisation.measure.parts import Part
from twinbayes._normalisation.measure.scalar import NO_MASS, Known
from twinbayes.values import Array, Point

_SURVIVAL = "has terms like survival functions, which only pm.Censored would make testable"
BARRING = (NO_MASS, _SURVIVAL)  # passes at other values of the parents do not make up for these
_DRAWS = 2**15  # over all columns; a Gaussian generator 5% too wide then has z near 11
_PILOT_DRAWS = 1024


def inspect(
    part: Part, given: Point, known: Known, generates: bool, level: float, rng: np.random.Generator
) -> list[Observation]:
    """Findings at one value of the parents; only an untested density if that is of no use."""
    variable = part.variable
    log_density = partial(variable.log_density, given)

    def draw(count: int) -> Array:
        return variable.draw(given, count, rng).reshape(-1, variable.size).astype(float)

    try:
        known = known._replace(draws=draw(_PILOT_DRAWS) if generates else None)
    except Exception:  # as at a negative scale
        if not scalar.measure(part, given, known, scalar.kinds(part, known)).vanishes.any():
            raise
        return [Observation("density", "untested", NO_MASS)]
    masses = scalar.measure(part, given, known, scalar.kinds(part, known))
    table, discrete = masses.table, masses.support.discrete
    why = _SURVIVAL if masses.censored.any() else masses.obstacle
    found = [Observation("density", "untested", why)] if why else []
    if masses.usable.any():
        found.append(masses.worst())
    usable = masses.usable & np.isfinite(table.total)
    if not usable.any():
        return found
    table = Cumulative(
        table.knots,
        *(np.where(usable, x, fill) for x, fill in zip(table[1:], (0, 1, 0), strict=True)),
    )
    if known.reach is not None:
        ends = (part.share(end.reshape(part.whole.shape), given).ravel() for end in known.reach)
        found += _coverage(table, usable, np.array([*ends]))
    if generates:
        draws = draw(max(_DRAWS // variable.size, 64))
        found.append(against_cdf.generator(table, usable, draws, log_density, level, rng))
    # Whole numbers held as floats may be counts or rounded measurements, whose CDFs differ.
    unsure = not generates and not variable.discrete and scalar.are_whole(known.data)
    for check, test in (("logcdf", against_cdf.logcdf), ("icdf", against_cdf.icdf)):
        try:
            finding = test(variable, given, table, usable, discrete)
            found.append(
                replace(finding, outcome="untested") if unsure and finding.detail else finding
            )
        except Exception as error:
            # PyMC gives a beta-binomial or a hypergeometric a logcdf only if it is a scalar.
            lacks = isinstance(error, NotImplementedError) or "expects a scalar value" in str(error)
            found.append(Observation(check, "none") if lacks else raised(check, error))
    return found


def _coverage(table: Cumulative, usable: Array, limits: Array) -> list[Observation]:
    """The mass outside the transform's range, which a sampler never reaches."""
    low = np.where(table.knots <= limits[0], table.mass, 0).max(axis=0)
    high = np.where(table.knots >= limits[1], table.mass, table.total).min(axis=0)
    bounded = np.abs(limits) > line.SMALLEST  # the cell around 0 holds mass of both signs
    low = np.where(bounded[0], low, np.where(table.knots < 0, table.mass, 0).max(axis=0))
    lost = np.where(usable, 1 - (high - low + table.error) / table.total, 0).max()
    detail = f"has {lost:.3g} of its mass outside its transform's range"
    return [Observation("transform", "fail", detail)] if lost > TOLERANCE else []
