"""How finely draws are held: by their floating-point type, or by the text that they came through.

CmdStan writes six significant digits, and a spreadsheet may keep fewer. Each such draw stands for
all the numbers that round to it, which matters where a density is infinite at a bound.
"""

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

_DIGITS = range(2, 13)  # one digit is a fault of the draws, and thirteen are as good as all
_FEWEST_VALUES = 8  # a chain that is stuck on a round number says nothing of the digits
_INSPECTED = 256


class Printing(NamedTuple):
    """No draw has more significant ``digits`` than these, nor more ``decimals``."""

    digits: int
    decimals: int

    def step(self, values: Array) -> Array:
        """The distance from each value to the next one, away from 0, that can be printed."""
        with np.errstate(divide="ignore", invalid="ignore"):
            exponent = np.floor(np.log10(np.abs(values)))
        return 10.0 ** np.fmax(exponent - self.digits + 1, -self.decimals)

    def cell(self, values: Array) -> tuple[Array, Array]:
        """The least and the greatest number that is printed as each value."""
        # At a power of ten the step toward 0 is the finer one.
        away, toward = self.step(values), self.step(values * (1 - 10.0**-_DIGITS.stop))
        down, up = np.where(values > 0, toward, away), np.where(values > 0, away, toward)
        return values - down / 2, values + up / 2


def printing_of(values: Array) -> Printing | None:
    """None for draws that have all their digits, or too few distinct values to tell."""
    if values.dtype != np.float64 or _shortest(values.flat[:_FEWEST_VALUES]).digits > _DIGITS[-1]:
        return None
    sizes = np.unique(np.abs(values[np.isfinite(values)]))
    if sizes.size < _FEWEST_VALUES:
        return None
    found = _shortest(sizes[np.linspace(0, sizes.size - 1, _INSPECTED).astype(int)])
    return found if found.digits in _DIGITS else None


def float_step(values: Array) -> Array:
    """The distance to the next number of the values' own type; near 0, to a normal one."""
    floats = values if values.dtype.kind == "f" else values.astype(float)
    return np.maximum(np.spacing(np.abs(floats)), np.finfo(floats.dtype).tiny).astype(float)


def _shortest(values: Array) -> Printing:
    parts = [Decimal(repr(x)).normalize().as_tuple() for x in np.nan_to_num(values).tolist()]
    return Printing(
        max((len(part.digits) for part in parts), default=0),
        max((-int(part.exponent) for part in parts if any(part.digits)), default=0),
    )
