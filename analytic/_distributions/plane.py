"""The posterior of two hyperparameters, by the trapezoidal rule on a grid that is fitted to it.

The rule converges geometrically on a smooth density that vanishes at the grid's edges (Trefethen
and Weideman 2014). So the grid is first moved and shrunk onto the mass, and its steps are then
halved until the integral settles. The last change is the stated error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from twinbayes.values import Array

type OnGrid = Callable[[Array, Array], Array]
"""From the values of the first and of the second coordinate, to a table of log densities."""

_DEPTH = 25.0  # nats below the top at which the grid ends
_FARTHEST = 200.0  # the coordinates are logs and logits, and float64 holds the cube of e²⁰⁰
_SEARCH_NODES, _MOST_NODES, _MOST_MOVES = 17, 1025, 60
_TOLERANCE = 1e-7


class Grid(NamedTuple):
    """Evenly spaced coordinates, and the log density at each pair."""

    first: Array
    second: Array
    log_values: Array

    @property
    def log_integral(self) -> float:
        area = (self.first[1] - self.first[0]) * (self.second[1] - self.second[0])
        return float(special.logsumexp(self.log_values) + np.log(area))

    @property
    def weights(self) -> Array:
        return special.softmax(self.log_values)

    @property
    def error(self) -> float:
        """Of the log integral: its change from half as many nodes, and the mass at the edges."""
        at_edges = 1 - self.weights[1:-1, 1:-1].sum()
        return max(self.change(0), self.change(1)) + float(abs(at_edges)) * _MOST_NODES

    def change(self, axis: int) -> float:
        """In the log integral, if every other node along this axis is left out."""
        return abs(self.thinned(2 - axis, 1 + axis).log_integral - self.log_integral)

    def thinned(self, first: int, second: int) -> "Grid":
        return Grid(self.first[::first], self.second[::second], self.log_values[::first, ::second])

    def transposed(self) -> "Grid":
        return Grid(self.second, self.first, self.log_values.T)

    def log_marginal(self) -> Callable[[Array], Array]:
        """The log density of the first coordinate, up to a constant, by a spline."""
        values = special.logsumexp(self.log_values, axis=1)
        return _spline(self.first, np.maximum(values - values.max(), -8 * _DEPTH))

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws from a spline of the log density, taken as constant on cells far finer than it."""
        floor = self.log_values.max() - 8 * _DEPTH
        spline = interpolate.RectBivariateSpline(*self[:2], np.maximum(self.log_values, floor))
        fine = [np.linspace(u[0], u[-1], _MOST_NODES) for u in self[:2]]
        chances = special.softmax(spline(*fine))
        cells = np.unravel_index(rng.choice(chances.size, size, p=chances.ravel()), chances.shape)
        first, second = (
            u[cell] + (u[1] - u[0]) * rng.uniform(-0.5, 0.5, size)
            for u, cell in zip(fine, cells, strict=True)
        )
        return first, second


def fit(log_density: OnGrid) -> Grid:
    """A grid on which the trapezoidal rule has converged, or else the finest that is allowed."""

    def on(box: Array, sizes: list[int]) -> Grid:
        first, second = (np.linspace(box[i, 0], box[i, 1], sizes[i]) for i in (0, 1))
        with np.errstate(all="ignore"):
            values = log_density(first, second)
        return Grid(first, second, np.where(values < np.inf, values, -np.inf))

    box = np.array([[-30.0, 30.0]] * 2)
    for _ in range(_MOST_MOVES):
        grid = on(box, [_SEARCH_NODES] * 2)
        box, settled = map(np.array, zip(_window(grid), _window(grid.transposed()), strict=True))
        if settled.all():
            break
    sizes = [2 * _SEARCH_NODES - 1] * 2
    while True:
        grid = on(box, sizes)
        rough = [grid.change(axis) > _TOLERANCE and sizes[axis] < _MOST_NODES for axis in (0, 1)]
        if not any(rough):
            return grid
        sizes = [size + halve * (size - 1) for size, halve in zip(sizes, rough, strict=True)]


def _window(grid: Grid) -> tuple[Array, bool]:
    """The first coordinate's next range, and whether the present one was about right."""
    u, heights = grid.first, grid.log_values.max(1)
    low, high = np.flatnonzero(heights >= heights.max() - _DEPTH)[[0, -1]]
    step, span = u[1] - u[0], u[-1] - u[0]
    ends = [u[low] - (step if low else span), u[high] + (step if high < u.size - 1 else span)]
    window = np.clip(ends, -_FARTHEST, _FARTHEST)
    inside = window[0] > u[0] - step / 2 and window[1] < u[-1] + step / 2
    return window, bool(inside and np.ptp(window) > 0.6 * span)


def _spline(u: Array, values: Array) -> Callable[[Array], Array]:
    """Quintic within the nodes. Beyond them it goes on along the last chord, if that falls."""
    spline = interpolate.make_interp_spline(u, values, k=5)
    falls = np.maximum((values[[1, -2]] - values[[0, -1]]) / (u[1] - u[0]), 1e-3)

    def log_density(x: Array) -> Array:
        inside = np.clip(x, u[0], u[-1])
        return spline(inside) - np.where(x < inside, *falls) * np.abs(x - inside)

    return log_density
