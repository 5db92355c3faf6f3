"""PyMC repeats an angle's density along the whole line. An integral must take one turn of it."""

from typing import NamedTuple

import numpy as np

from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._pymc.density import Density
from twinbayes._runtime.pymc_internals import CircularTransform
from twinbayes.values import Array


class Turn(NamedTuple):
    """Coordinates in which each of the ``angles`` is centre + π tanh(u); the others stay."""

    angles: list[int]
    centres: Array

    @classmethod
    def about(cls, density: Density, rows: Array) -> "Turn":
        """Each circle is cut opposite the circular mean of the flat points ``rows``."""
        transforms = (density.model.rvs_to_transforms[rv] for rv in density.model.free_RVs)
        angles = [
            position
            for slot, transform in zip(density.slots, transforms, strict=True)
            if isinstance(transform, CircularTransform)
            for position in range(slot.slice.start, slot.slice.stop)
        ]
        return cls(angles, np.angle(np.nansum(np.exp(1j * rows[:, angles]), axis=0)))

    def points(self, rows: Array) -> Array:
        """From the density's flat points to these coordinates."""
        offsets = np.angle(np.exp(1j * (rows[:, self.angles] - self.centres)))
        return self._with_angles(rows, np.arctanh(offsets / np.pi))

    def rows(self, points: Array) -> Array:
        """The inverse of ``points``."""
        return self._with_angles(points, self.centres + np.pi * np.tanh(points[:, self.angles]))

    def pull_back(self, function: LogDensityAndGradient) -> LogDensityAndGradient:
        """The density of these coordinates."""

        def one_turn(points: Array) -> tuple[Array, Array]:
            fractions = np.tanh(points[:, self.angles])
            slopes = np.pi * (1 - fractions**2)
            log_density, gradient = function(self.rows(points))
            gradient[:, self.angles] = gradient[:, self.angles] * slopes - 2 * fractions
            return log_density + np.log(slopes).sum(axis=1), gradient

        return one_turn if self.angles else function

    def _with_angles(self, points: Array, angles: Array) -> Array:
        if self.angles:
            points = points.copy()
            points[:, self.angles] = angles
        return points
