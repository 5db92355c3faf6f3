"""Draws from among weighted points."""

from dataclasses import dataclass

import numpy as np

from twinbayes.values.arrays import Array, Point


@dataclass(frozen=True, eq=False)
class Resampler:
    """A reference's ``sample``: independent draws from among weighted ``values``.

    Their leading axes are those of the ``weights``.
    """

    values: Point
    weights: Array

    def __call__(self, size: int, rng: np.random.Generator) -> Point:
        flat = rng.choice(self.weights.size, size, p=self.weights.ravel())
        return {
            name: x[np.unravel_index(flat, self.weights.shape)] for name, x in self.values.items()
        }
