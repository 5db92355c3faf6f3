"""A model's compiled density as a function to integrate."""

import numpy as np
from scipy.stats import circmean

from twinbayes.density import Density
from twinbayes.density.cost import microseconds
from twinbayes.flow.target import Target
from twinbayes.numerics.log_density import LogDensityAndGradient
from twinbayes.runtime.pymc_internals import CircularTransform
from twinbayes.values import Array, InputError

_MOST_VALUES = 2**20


def discrete_ranges(density: Density) -> dict[int, tuple[int, int]]:
    """The lowest and highest value of each discrete coordinate, which must have both."""
    ranges = {}
    for slot in density.slots:
        if not slot.discrete:
            continue
        supports = density.supports()[slot.slice]
        if not np.all(supports[:, 1] - supports[:, 0] < _MOST_VALUES):
            raise InputError(
                f"{slot.name} is discrete, without a fixed range of at most {_MOST_VALUES:,} "
                "values. Sum it out of the model, or make it a Categorical, Bernoulli, "
                "DiscreteUniform, Binomial or BetaBinomial whose limits no other variable sets."
            )
        for position, (low, high) in enumerate(supports, slot.slice.start):
            ranges[position] = int(low), int(high)
    return ranges


def target_of(
    density: Density, ranges: dict[int, tuple[int, int]], rows: Array
) -> tuple[Target, Array]:
    """The target, and the flat draws ``rows`` in its coordinates."""
    function: LogDensityAndGradient = density.log_density_and_gradient
    if angles := _angles(density):
        function, rows = _cut_circles(function, angles, rows)
    return Target(function, density.size, ranges, microseconds(density)), rows


def _angles(density: Density) -> list[int]:
    transforms = (density.model.rvs_to_transforms[rv] for rv in density.model.free_RVs)
    return [
        position
        for slot, transform in zip(density.slots, transforms, strict=True)
        if isinstance(transform, CircularTransform)
        for position in range(slot.slice.start, slot.slice.stop)
    ]


def _cut_circles(
    function: LogDensityAndGradient, angles: list[int], rows: Array
) -> tuple[LogDensityAndGradient, Array]:
    """PyMC repeats an angle's density along the line. Take one turn: centre + π tanh(u)."""
    centres = circmean(rows[:, angles], axis=0, nan_policy="omit")

    def one_turn(points: Array) -> tuple[Array, Array]:
        fractions = np.tanh(points[:, angles])
        slopes = np.pi * (1 - fractions**2)
        turned = points.copy()
        turned[:, angles] = centres + np.pi * fractions
        log_density, gradient = function(turned)
        gradient[:, angles] = gradient[:, angles] * slopes - 2 * fractions
        return log_density + np.log(slopes).sum(axis=1), gradient

    unrolled = rows.copy()
    unrolled[:, angles] = np.arctanh(np.angle(np.exp(1j * (rows[:, angles] - centres))) / np.pi)
    return one_turn, unrolled
