"""Numbers and lists as a reason gives them."""

import math
from collections.abc import Iterable, Sequence

_PLAIN = range(-6, 13)  # the powers of ten that are written without an exponent


def numbers(values: Iterable[float], difference: float) -> list[str]:
    """With the digits that show two of ``difference``, however far from 0 the values lie."""
    values = [float(value) for value in values]
    largest = max(map(abs, values))
    if not (0 < difference < math.inf and math.isfinite(largest)):
        return [f"{value:.12g}" for value in values]
    last = math.floor(math.log10(difference)) - 1
    first = math.floor(math.log10(max(largest, difference)))
    if first in _PLAIN:
        return [f"{value:z.{min(max(-last, 0), 16 - first)}f}" for value in values]
    return [f"{value:.{min(first - last, 16)}e}" for value in values]


def percentage(share: float) -> str:
    """Whole, unless it is small."""
    return f"{share:.0%}" if share > 0.0295 else f"{100 * share:.2g}%"


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
