"""Rising quadratic splines on one grid, a row each, given by their ``values`` and ``slopes`` there.

The slope is linear within a cell, and the end cells go on for ever. These are compiled loops:
as array operations, the table look-ups were the costliest part of a flow.
"""

import numpy as np

from twinbayes._runtime.native import compiled
from twinbayes.values import Array

_STEP, _MIDDLE = 0.25, 28
GRID = np.arange(-_MIDDLE, _MIDDLE + 1) * _STEP
_LAST_CELL = len(GRID) - 2


@compiled
def evaluate(values: Array, slopes: Array, x: Array) -> tuple[Array, Array, Array]:
    """The curves at ``x``, and their first and second derivatives."""
    y, slope, bend = np.empty(x.shape), np.empty(x.shape), np.empty(x.shape)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            cell, offset = _locate(x[i, j])
            start = slopes[i, cell]
            bend[i, j] = (slopes[i, cell + 1] - start) / _STEP
            slope[i, j] = start + bend[i, j] * offset
            y[i, j] = values[i, cell] + (start + slope[i, j]) * offset / 2
    return y, slope, bend


@compiled
def invert(values: Array, slopes: Array, y: Array) -> tuple[Array, Array]:
    """Where the curves reach ``y``, and their slopes there."""
    x, slope = np.empty(y.shape), np.empty(y.shape)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            cell = 0
            for stride in (32, 16, 8, 4, 2, 1):  # a bisection with no branch to mispredict
                further = min(cell + stride, _LAST_CELL)
                cell += (further - cell) * (values[i, further] < y[i, j])
            start, rise = slopes[i, cell], y[i, j] - values[i, cell]
            slope[i, j] = np.sqrt(start**2 + 2 * (slopes[i, cell + 1] - start) / _STEP * rise)
            x[i, j] = GRID[cell] + 2 * rise / (start + slope[i, j])
    return x, slope


@compiled
def pull_back(x: Array, g: Array) -> tuple[Array, Array]:
    """From a gradient ``g`` in the curves at ``x``, those in their ``values`` and ``slopes``."""
    by_value, by_slope = np.zeros((len(x), len(GRID))), np.zeros((len(x), len(GRID)))
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            cell, offset = _locate(x[i, j])
            by_end = g[i, j] * offset * offset / (2 * _STEP)
            by_value[i, cell] += g[i, j]
            by_slope[i, cell] += g[i, j] * offset - by_end
            by_slope[i, cell + 1] += by_end
    return by_value, by_slope


@compiled
def _locate(x: float) -> tuple[int, float]:
    """The cell, and how far into it ``x`` lies. A NaN goes to the first, and stays a NaN."""
    cell = int(np.floor(min(x, GRID[_LAST_CELL]) / _STEP)) + _MIDDLE if x > GRID[0] else 0
    return cell, x - GRID[cell]
