"""The mass of a variable whose elements are independent scalars, a column each."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes._normalisation.measure import atoms, line, supports
from twinbayes._normalisation.measure.line import Cumulative, LogDensities
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, with_error
from twinbayes._normalisation.measure.parts import Part
from twinbayes._normalisation.measure.supports import Support
from twinbayes.values import Array, Point

NO_MASS = "has no positive density anywhere"
OUT_OF_REACH = "is too narrow or too wide for double precision"
_NEARER = 4  # times, that a support must come to 1 for it to be reported in place of a plainer one
_QUANTILES = np.r_[0, 0.004, 0.016, np.arange(1, 32) / 32, 0.984, 0.996, 1]
_USEFUL_ERROR = 3e-3  # so that a constant of 0.01 nats stands well clear of it
_SAFETY = 3  # on the rule's estimate of its error, which a sum's can exceed
_LARGEST_COUNT = 1e9


class Known(NamedTuple):
    """What is known of a variable's support besides its log density.

    Attributes
    ----------
    data
        The whole variable's observed values.
    reach
        The ends of its transform's range: two rows, with a column for each of its elements.
    draws
        Rows from the generator of the part that is measured.
    """

    data: Array | None = None
    reach: Array | None = None
    draws: Array | None = None


class Masses(NamedTuple):
    """The elements' CDFs on one support, and what may be made of each.

    Attributes
    ----------
    usable
        Whether its total is precise enough to be held to 1.
    censored
        Whether it is the probability of a censored value, and so need not total 1.
    vanishes
        Whether its density is 0 everywhere.
    """

    table: Cumulative
    support: Support
    usable: Array
    censored: Array
    vanishes: Array

    @property
    def excess(self) -> Array:
        """How far each total is from 1, beyond its error."""
        return np.abs(self.table.total - 1) - _SAFETY * self.table.error

    @property
    def obstacle(self) -> str:
        """Why some elements that are not censored could not be measured, if there are any."""
        if np.all(self.usable | self.censored):
            return ""
        why = NO_MASS if self.vanishes.any() else OUT_OF_REACH
        return why + " in some elements" * bool(self.usable.any())

    def worst(self, tolerance: float = TOLERANCE) -> Observation:
        """The usable total that is furthest from 1."""
        at = np.argmax(np.where(self.usable, self.excess, -np.inf))
        total, error = float(self.table.total[at]), float(self.table.error[at])
        verb = "sums" if self.support.discrete else "integrates"
        detail = f"{verb} to {with_error(total, error)}{self.support.words}"
        wrong = self.excess[at] > tolerance
        return Observation("density", "fail" if wrong else "pass", detail, total, error)


def kinds(part: Part, known: Known) -> list[bool]:
    """Whether to sum or to integrate, the likelier first: whole numbers may be either."""
    if part.variable.discrete:
        return [True]
    if known.draws is not None:
        return [True, False] if are_whole(known.draws) else [False]
    return [False, True] if are_whole(known.data) else [False]


def are_whole(values: Array | None) -> bool:
    return values is not None and bool(np.all((values % 1 == 0) & (np.abs(values) < 2**48)))


@np.errstate(all="ignore")
def measure(
    part: Part, given: Point, known: Known, discrete: Sequence[bool], tolerance: float = TOLERANCE
) -> Masses:
    """On the first support on which the density totals 1, or else on one that comes near."""
    variable, whole, draws = part.variable, part.whole, known.draws
    log_density = partial(variable.log_density, given)

    def own(values: Array) -> Array:
        return np.array([part.share(x.reshape(whole.shape), given).ravel() for x in values])

    common = np.empty((0, variable.size)) if draws is None else atoms.repeated(draws)
    marks = np.vstack([atoms.landmarks(variable, given), common])
    knots = [marks, *(own(x) for x in (known.reach,) if x is not None)]
    if draws is not None:
        knots.append(np.quantile(np.nan_to_num(draws), _QUANTILES, axis=0, method="nearest"))
    elif known.data is not None:
        knots.append(own(known.data[None]))

    best: tuple[float, Masses] | None = None
    for support in supports.candidates(whole, given, discrete, known.data, known.reach):
        limits = own(support.limits)
        if (
            support.guessed
            and draws is not None
            and np.any((draws < limits[0]) | (draws > limits[1]))
        ):
            continue
        bounded = partial(within, log_density, limits)
        ends = np.vstack([marks, limits])
        beside = [ends - 1, ends + 1] if support.discrete else [np.nextafter(marks, -np.inf)]
        table = line.integrate(
            bounded, np.vstack([*knots, limits, *beside]), discrete=support.discrete
        )
        if not support.discrete:
            table = _with_point_masses(table, bounded, marks, common)
        gaps = np.nan_to_num(
            np.abs(np.log(table.total)) - _SAFETY * table.error / table.total, posinf=np.inf
        )
        censored = gaps > tolerance
        if censored.any():
            observed = known.data is not None
            censored &= observed and own(supports.censored(whole, given, support)[None])[0]
        gap = gaps[~censored].max(initial=0)
        usable = (table.total > 0) & ~(table.error > _USEFUL_ERROR * table.total) & ~censored
        usable &= (_counts_in_reach if support.discrete else _in_reach)(table, draws)
        vanishes = (table.total == 0) & np.isneginf(log_density(table.knots)).all(axis=0)
        masses = Masses(table, support, usable, censored, vanishes)
        if gap <= tolerance and (usable.any() or not masses.obstacle or draws is not None):
            return masses
        # A wrong density comes nearer to 1 on some guessed support, so that alone is no reason.
        if best is None or (_NEARER * gap < best[0] and (best[0] == np.inf or not support.guessed)):
            best = gap, masses
    assert best is not None
    return best[1]


def within(log_density: LogDensities, limits: Array, x: Array) -> Array:
    """The log densities, cut off at two rows of ``limits``."""
    return np.where((x >= limits[0]) & (x <= limits[1]), log_density(np.clip(x, *limits)), -np.inf)


def _with_point_masses(
    table: Cumulative, log_density: LogDensities, marks: Array, common: Array
) -> Cumulative:
    """A doubtful mass counts if the draws repeat it, or if it is just what the integral lacks."""
    places, sure, doubtful = atoms.point_masses(log_density, marks)
    lacking = 1 - table.total - sure.sum(axis=0)
    completes = np.abs(doubtful - lacking) < 1e-6 * doubtful + table.error
    completes &= np.cumsum(completes & (doubtful > 0), axis=0) == 1
    repeats = (places[:, None] == common).any(axis=1)
    return table.with_atoms(places, sure + doubtful * (repeats | completes))


def _counts_in_reach(table: Cumulative, draws: Array | None) -> Array:
    """False where counts are so large that their log factorials cancel to noise."""
    if draws is not None:
        return np.quantile(np.abs(draws), 0.99, axis=0) < _LARGEST_COUNT
    near = np.where(np.abs(table.knots) < _LARGEST_COUNT, table.mass, np.nan)
    return np.nanmax(near, axis=0) - np.nanmin(near, axis=0) > np.minimum(table.total, 1) / 2


def _in_reach(table: Cumulative, draws: Array | None) -> Array:
    """False where draws lie beyond the quadrature's range and its power tails do not cover them."""
    if draws is None:
        return np.ones(table.total.shape, bool)
    size = np.abs(draws)
    outside = ((size > line.LARGEST) | ((size < line.SMALLEST) & (size > 0))).mean(axis=0)
    return (outside == 0) | (np.abs(table.total - 1) <= TOLERANCE + table.error)
