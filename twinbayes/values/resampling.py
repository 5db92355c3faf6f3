"""Draws from among weighted points, and chains of them whose ESS says what they are worth."""

import math
from collections.abc import Callable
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
        return self._at(rng.choice(self.weights.size, size, p=self.weights.ravel()))

    @property
    def size(self) -> int:
        """The number of points that have any weight."""
        return int(np.count_nonzero(self.weights))

    def thinned(self, most: int, rng: np.random.Generator) -> "Resampler":
        """The same distribution on ``most`` points at most, by systematic resampling."""
        places, weights = np.flatnonzero(self.weights), self.weights[self.weights != 0]
        if places.size > most:
            order = rng.permutation(places.size)
            reached = np.ceil(most * weights[order].cumsum() / weights.sum() - rng.random())
            counts = np.diff(reached, prepend=0)
            places, weights = places[order][counts > 0], counts[counts > 0] / counts.sum()
        return Resampler(self._at(places), weights)

    def _at(self, places: Array) -> Point:
        index = np.unravel_index(places, self.weights.shape)
        return {name: x[index] for name, x in self.values.items()}


def as_chain(
    sample: Callable[[int, np.random.Generator], Point],
    size: int,
    worth: float,
    rng: np.random.Generator,
) -> Point:
    """Draws from points that are ``worth`` so many independent ones, in an order that shows it.

    Shuffled, resampled draws look independent, and ArviZ would give their number as their ESS. So
    the copies of a point stand together, as rejected moves do in a Metropolis chain. The ESS from
    the autocorrelation is then Kish's, (Σ copies)² / Σ copies². Where that is still more than the
    draws are worth, fewer points are taken, and each is repeated more.
    """
    draws = {name: np.asarray(x) for name, x in sample(size, rng).items()}
    if worth == math.inf:
        return draws
    point: Array = np.arange(size)
    if any(np.any(x % 1) for x in draws.values()):  # equal discrete states are no copies
        keys = [hash(tuple(x[i].tobytes() for x in draws.values())) for i in range(size)]
        first: dict[int, int] = {}
        point = np.array([first.setdefault(key, i) for i, key in enumerate(keys)])
    order = np.argsort(rng.permutation(size)[point], kind="stable")
    apparent = size**2 / np.sum(np.bincount(point) ** 2.0)
    share = min(1, 1 / (1 / size + 1 / worth) / apparent)
    places = order[(share * np.arange(size)).astype(int)]
    return {name: x[places] for name, x in draws.items()}
