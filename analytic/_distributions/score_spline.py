"""Many CDFs at once, each as a cubic Hermite spline of its normal score Φ⁻¹(F).

A posterior's score is close to a straight line, so few knots are needed. More are added wherever
the spline misses the true CDF or its slope at the middle of a cell.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from twinbayes.values import Array

TABULATION_ERROR = 1e-7  # in a CDF: the tolerance to which the knots are refined
_TAIL = 1e-10  # the probability left beyond the outermost knots
_FIRST_KNOTS = np.linspace(-6.5, 6.5, 9)  # in widths; they would suffice for a normal
_MOST_KNOTS = 4096


class Spline(NamedTuple):
    """Normal scores and their slopes at sorted knots. Each array is indexed by knot and element."""

    x: Array
    z: Array
    slope: Array

    def score(self, x: Array, element: Array) -> tuple[Array, Array]:
        """The score and its slope. Beyond the knots it goes straight on."""
        inside = np.clip(x, self.x[0, element], self.x[-1, element])
        left = _cell(self.x, inside, element)
        start, width = self.x[left, element], self._width(left, element)
        z, slope = _hermite(self._cubic(left, element), (inside - start) / width)
        slope = np.where(x == inside, slope / width, self._outer_slope[element])
        return z + slope * (x - inside), slope

    def inverse(self, z: Array, element: Array) -> Array:
        """By bisection within the cell."""
        inside = np.clip(z, self.z[0, element], self.z[-1, element])
        left = _cell(self.z, inside, element)
        cubic, along = self._cubic(left, element), np.full(z.shape, 0.5)
        for step in 0.5 ** np.arange(2, 46):
            along += step * np.sign(inside - _hermite(cubic, along)[0])
        beyond = (z - inside) / self._outer_slope[element]
        return self.x[left, element] + along * self._width(left, element) + beyond

    @property
    def _outer_slope(self) -> Array:
        return (self.z[-1] - self.z[0]) / (self.x[-1] - self.x[0])

    def _width(self, left: Array, element: Array) -> Array:
        return np.maximum(self.x[left + 1, element] - self.x[left, element], 1e-300)

    def _cubic(self, left: Array, element: Array) -> tuple[Array, Array, Array, Array]:
        """Slopes within three times the rise keep it monotone (Fritsch and Carlson 1980)."""
        start, width = self.z[left, element], self._width(left, element)
        rise = np.maximum(self.z[left + 1, element] - start, 0)
        first, last = (np.minimum(self.slope[left + i, element] * width, 3 * rise) for i in (0, 1))
        return start, first, 3 * rise - 2 * first - last, first + last - 2 * rise


def _hermite(cubic: tuple[Array, Array, Array, Array], t: Array) -> tuple[Array, Array]:
    a, b, c, d = cubic
    return a + t * (b + t * (c + t * d)), b + t * (2 * c + 3 * t * d)


def _cell(knots: Array, values: Array, element: Array) -> Array:
    """The last knot below each value, by bisection in its own element's column."""
    left = np.zeros(values.shape, dtype=int)
    for stride in 2 ** np.arange(len(knots).bit_length())[::-1]:
        trial = np.minimum(left + stride, len(knots) - 2)
        left = np.where(knots[trial, element] < values, trial, left)
    return left


def tabulate(cdf_and_pdf: Callable[[Array], Array], centre: Array, width: Array) -> Spline:
    """The spline of each element's distribution, given a rough centre and width of each."""

    def knots(x: Array) -> Array:
        cdf, pdf = np.stack([cdf_and_pdf(row) for row in x], 1)
        z = special.ndtri(np.clip(cdf, 1e-15, 1 - 1e-15))
        return np.array([x, z, pdf * np.sqrt(2 * np.pi) * np.exp(z**2 / 2)])

    table = knots(centre + width * _FIRST_KNOTS[:, None])
    while np.abs(table[1, [0, -1]]).min() < -special.ndtri(_TAIL) and table.shape[1] < 200:
        low, high = np.split(knots(centre + 2.5 * (table[0, [0, -1]] - centre)), 2, axis=1)
        table = np.hstack([low, table, high])

    # Each cell's error is kept at its left knot. A new cell has at most what its parent showed.
    errors = np.ones(table.shape[1:])
    errors[-1], element = 0, np.arange(centre.size)
    while rough := int((errors > TABULATION_ERROR).sum(0).max()):
        if len(errors) > _MOST_KNOTS:
            raise FloatingPointError("A marginal distribution is too rough to tabulate.")
        cells = np.argsort(-errors, axis=0)[:rough]
        start, end = table[0, cells, element], table[0, cells + 1, element]
        x, z, slope = middle = knots((start + end) / 2)
        guess, guessed_slope = Spline(*table).score(*np.broadcast_arrays(x, element))
        missed = np.abs(special.ndtr(guess) - special.ndtr(z))
        tilted = np.abs(guessed_slope - slope) * (end - start) * np.exp(-(z**2) / 2) / 10
        # Halving divides a cubic's error by 16; only 4 is counted on. Floats cannot halve for ever.
        shown = (missed + tilted) / 4 * (end - start > 64 * np.spacing(np.abs(x)))
        errors[cells, element] = shown
        order = np.argsort(np.vstack([table[0], x]), axis=0, kind="stable")
        table = np.hstack([table, middle])[:, order, element]
        errors = np.vstack([errors, shown])[order, element]
        errors[-1] = 0
    return Spline(*table)
