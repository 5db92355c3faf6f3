"""A part of the regressions' twins: the data, reduced by QR to as many rows as there are columns.

An orthogonal map keeps every sum of squares. So if [1, X − x₀, y − y₀] = QR, then for all b and w

    ‖b + X w − y‖ = ‖R · (b + x₀ · w − y₀, w, −1)‖,

and a gradient costs the same for a million rows as for a thousand. Only NumPy and SciPy are used.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrt

from twinbayes.values import Array

# Block sizes, which affect only speed and rounding: rows in a QR update, and LAPACK's columns.
_ROWS_AT_A_TIME, _PANEL = 1024, 8


class Design(NamedTuple):
    """The number of rows, their origin (x₀, y₀) and R; and the rows themselves, if kept."""

    n: int
    origin: Array
    factor: Array
    rows: tuple[Array, Array] | None = None


def compress(X: Array, y: Array, earlier: Design | None = None) -> Design:
    """Compress the rows, together with any ``earlier`` ones."""
    width = X.shape[1] + 2
    if earlier is None or not earlier.n:
        # Any origin is exact. One among the data avoids cancellation in columns far from zero.
        origin = np.append(X[0], y[0]) if len(y) else np.zeros(width - 1)
        earlier = Design(0, origin, np.zeros((width, width)))
    factor = earlier.factor
    for start in range(0, len(y), _ROWS_AT_A_TIME):
        stop = min(start + _ROWS_AT_A_TIME, len(y))
        table = np.ones((width + stop - start, width), order="F")
        table[:width] = factor
        table[width:, 1:-1] = X[start:stop] - earlier.origin[:-1]
        table[width:, -1] = y[start:stop] - earlier.origin[-1]
        factor = np.triu(dgeqrt(min(_PANEL, width), table, overwrite_a=True)[0][:width])
    return Design(earlier.n + len(y), earlier.origin, factor)
