"""Points beyond a weighted sample, at which to look for mass that reweighting would miss.

Weights can look even when a left-out row has been holding the posterior back: behind a bound, as
the largest of uniform values does, or away from another mode. Such a place shows itself by a
density that is ordinary without the row, and a ratio far above any in the sample.
"""

from typing import NamedTuple

import numpy as np

from twinbayes._integrate import Target, modes
from twinbayes.values import Array

_EACH = 192  # probes of each kind
_SEARCHES, _MOST_SEARCHED = 24, 64  # for other modes, in up to so many coordinates
_WIDEST = 30.0  # times a draw's distance from the centre
_HALVINGS = 8
_ORDINARY = 4.0  # nats below the density of a typical point
_BEYOND = 2.0  # nats above the largest ratio


class Probes(NamedTuple):
    """Each of the ``points`` was made from the draw at its index in ``origins``."""

    points: Array
    origins: Array

    @classmethod
    def of(cls, target: Target, draws: Array, effects: Array, rng: np.random.Generator) -> "Probes":
        """Draws moved outward in all coordinates or in one, draws of the prior, and other modes.

        The many ``effects`` are moved singly no more often than all the other coordinates are.
        """
        origins = rng.integers(len(draws), size=3 * _EACH)
        some, centre = draws[origins], np.median(draws, axis=0)
        stretches = _WIDEST ** rng.random((len(some), 1)) ** 2
        chances = np.where(effects, 1 / max(effects.sum(), 1), 1 / max((~effects).sum(), 1))
        single = rng.choice(target.size, (len(some), 1), p=chances / chances.sum())
        moved = (single == np.arange(target.size)) | (np.arange(len(some)) < _EACH)[:, None]
        offsets = some - centre
        offsets[:, target.discrete] += rng.normal(size=(len(some), len(target.discrete)))
        outward = np.where(moved, centre + stretches * offsets, some)
        far = target.scattered(_EACH, rng)
        if target.size <= _MOST_SEARCHED and len(far):
            far = np.vstack([far, modes.search(target, far[:_SEARCHES], rng).points])
        points = target.on_lattice(np.vstack([outward, far]))
        origins = np.append(origins, rng.integers(len(draws), size=len(far)))

        # An impossible probe comes back to just beyond the bound, where only one row objects.
        barred = np.flatnonzero(~(target.log_density(points) > -np.inf))
        inside, outside = draws[origins[barred]], points[barred]
        for _ in range(_HALVINGS):
            middle = target.on_lattice((inside + outside) / 2)
            possible = (target.log_density(middle) > -np.inf)[:, None]
            inside, outside = (
                np.where(possible, middle, inside),
                np.where(possible, outside, middle),
            )
        return cls(np.vstack([points, outside]), np.append(origins, origins[barred]))

    def ordinary(self, log_densities: Array, of_draws: Array) -> Array:
        """Whether the new density is about as high at each probe as at the draws."""
        typical = np.fmax(of_draws[self.origins], np.median(of_draws, axis=0))
        return log_densities > typical - _ORDINARY


def beyond(log_ratios: Array, of_draws: Array) -> Array:
    """Whether each ratio is far above those of all the draws."""
    return ~(log_ratios <= of_draws.max(axis=0) + _BEYOND)
