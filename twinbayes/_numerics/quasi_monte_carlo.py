"""An integral and marginal distributions from weighted Sobol points, each with its standard error.

Independent scrambles of the sequence give the errors. Their seed is fixed, so the result is a
function of the problem alone. Points are tallied block by block and never kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from twinbayes._numerics import curves, smoothing, sobol
from twinbayes._numerics.axis import Axis
from twinbayes._numerics.smoothing import Grid
from twinbayes._numerics.tally import (
    REPLICATES,
    Layout,
    Tally,
    control_directions,
    count,
    standard_error,
)
from twinbayes.values import Array

type Integrand = Callable[[Array], tuple[Array, Array]]
"""From uniforms[point, dimension] to values[point, quantity] and each point's log weight."""

_BLOCK = 512  # points of each scramble at a time


class Effort(NamedTuple):
    """Double the points until both errors are this small, or there are this many."""

    log_integral_se: float
    cdf_error: float
    points: int


class Summary(NamedTuple):
    """What the points say. ``log_top_weight`` is the largest weight, relative to the mean."""

    log_integral: float
    se: float
    marginals: tuple[curves.ScoreCurve, ...]
    cdf_error: float
    points: int
    log_top_weight: float


def summarise(
    integrand: Integrand,
    dimension: int,
    ranges: Sequence[Axis],
    efforts: Sequence[Effort],
    seed: int = 0,
) -> Summary:
    """The mean weight, and the weighted distribution of each quantity within its range.

    The ``efforts`` are made in turn, each going on from the points of the last.
    """
    blocks = ((*integrand(uniforms), ndtri(uniforms)) for uniforms in _uniforms(dimension, seed))
    values, _, scores = first = next(blocks)
    grids = [Grid.over(column, axis) for column, axis in zip(values.T, ranges, strict=True)]
    layout = _lay_out(grids, values, scores)
    stage = _Stage(grids, count(layout, *first), blocks=1)
    for effort in efforts:
        while stage.points < effort.points and not stage.meets(effort):
            tally = stage.tally
            for _ in range(stage.blocks):
                tally = tally.plus(count(layout, *next(blocks)))
            stage = _Stage(grids, tally, 2 * stage.blocks)
    return stage.summary()


@dataclass(frozen=True, eq=False)
class _Stage:
    grids: Sequence[Grid]
    tally: Tally
    blocks: int

    @property
    def points(self) -> int:
        return self.blocks * REPLICATES * _BLOCK

    @property
    def se(self) -> float:
        return float(standard_error(self.tally.totals / self.tally.totals.mean()))

    @cached_property
    def tables(self) -> list[smoothing.ScoredCdf]:
        return [
            smoothing.smoothed(grid.coordinates, *self.tally.cdf(j, grid.edges), kink=grid.zero)
            for j, grid in enumerate(self.grids)
        ]

    def meets(self, effort: Effort) -> bool:
        return self.se <= effort.log_integral_se and all(
            table.error <= effort.cdf_error for table in self.tables
        )

    def summary(self) -> Summary:
        (offsets, squares), deviations = self.tally.average(self.tally.moments)
        sds = np.sqrt(np.maximum(squares - offsets**2, 0))
        moments = zip(offsets, sds, standard_error(deviations)[0], strict=True)
        marginals = tuple(
            curves.ScoreCurve(
                grid.ruler,
                curves.fit_score(*table),
                (float(grid.median + offset), float(sd)),
                float(mean_error),
                table.error,
            )
            for grid, table, (offset, sd, mean_error) in zip(
                self.grids, self.tables, moments, strict=True
            )
        )
        log_mean = float(np.log(self.tally.totals.sum() / self.points))
        log_integral, cdf_error = self.tally.log_unit + log_mean, max(x.error for x in self.tables)
        return Summary(log_integral, self.se, marginals, cdf_error, self.points, -log_mean)


def _uniforms(dimension: int, seed: int) -> Iterator[Array]:
    streams = [
        sobol.stream(dimension, rng) for rng in np.random.default_rng(seed).spawn(REPLICATES)
    ]
    while True:
        yield np.asfortranarray(np.vstack([stream(_BLOCK) for stream in streams]))


def _lay_out(grids: Sequence[Grid], values: Array, scores: Array) -> Layout:
    straightened = [
        grid.ruler.coordinate(np.clip(x, *grid.edges[[0, -1]]))
        for grid, x in zip(grids, values.T, strict=True)
    ]
    directions = control_directions(scores, np.nan_to_num(straightened, posinf=0, neginf=0).T)
    medians = np.array([grid.median for grid in grids])
    return Layout([grid.edges for grid in grids], medians, directions=directions)
