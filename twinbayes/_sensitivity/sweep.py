"""The order of the work on a PyMC model: reweight where that is safe, and integrate elsewhere.

A setting that the engine integrates is an anchor. One with an anchor on every side is tried on
their points, and becomes an anchor itself if the weights are poor or a search finds other mass. So
nothing is extrapolated: the most extreme priors get all of the engine's checks. They go first, and
then ever the setting furthest from those done, so that a few anchors come to enclose the rest.
"""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes import sampling
from twinbayes._integrate import Goal, WeightedSample
from twinbayes._integrate.sample import FEWEST_EFFECTIVE
from twinbayes._pymc.integral import MOST_DISCRETE, integrate_model
from twinbayes._sensitivity import factors, hypotheses, rows
from twinbayes._sensitivity.reweighting import Anchor, Reweighter
from twinbayes._sensitivity.rows import Row
from twinbayes._sensitivity.search import uncovered
from twinbayes._sensitivity.sources import Task
from twinbayes._sensitivity.variants import Variant
from twinbayes.evidence import posterior_draws
from twinbayes.values import Array, Estimate, InputError

# A reweighted row may have this error, which is 1% of a Bayes factor. An anchor aims at half of it
# at most, to leave room. If its bounded work falls short, the rows may have twice its error.
_ENOUGH = 0.01
_GOAL = Goal(((_ENOUGH / 10, 4), (_ENOUGH / 2, math.inf)))
_ASCENTS = 3  # settings between the same anchors that get a search for modes: the quartiles
_DRAWS = 2048  # that the search moves, and that place a new anchor's proposal
_KNOWN = 16  # draws of each anchor, from which the searches set out too
_EXAMINED = 256  # draws at which the normalisation is
_VALUES, _ALL_VALUES = 2**23, 2**27  # in the points of one anchor, and of all: a gigabyte


class GivenDraws(NamedTuple):
    """The user's draws, as (chain, draw, coordinate), and the variant that they are of."""

    variant: Variant
    chains: Array


class Sweep:
    """The rows of variants that have the same coordinates, by their numbers in the grid."""

    def __init__(self, variants: Mapping[int, Variant], task: Task) -> None:
        self._variants, self._task, self._rng = variants, task, task.rng
        self._reweighter = Reweighter(factors.changing(next(iter(variants.values()))))
        self._anchors: list[Anchor] = []
        self._searches: Counter[tuple[Anchor, ...]] = Counter()
        self._sources: dict[int, tuple[Anchor, ...]] = {}  # of the rows that were reweighted

    def run(self, given: GivenDraws | None) -> dict[int, Row]:
        """A row is done again if a later anchor lies nearer to it: that may know of more mass."""
        if given:
            with suppress(InputError):  # the draws only save work
                self._integrate(given.variant, given.chains)
        found: dict[int, Row] = {}
        waiting = self._coarse_to_fine()
        while waiting:
            for i in waiting:
                self._task.report("integrating", done=len(found) / len(self._variants))
                found[i] = self._row(i)
            waiting = [i for i, used in self._sources.items() if used != self._around(i)[0]]
        return found

    def _coarse_to_fine(self) -> list[int]:
        numbers = np.array(list(self._variants))
        places = self._task.grid.ranks[numbers]
        order = np.flatnonzero(self._task.grid.outermost[numbers]).tolist() or [0]
        distances = np.full(len(numbers), np.inf)
        for done in range(len(numbers)):
            if done == len(order):
                order.append(int(distances.argmax()))
            distances = np.minimum(distances, np.linalg.norm(places - places[order[done]], axis=1))
        return numbers[order].tolist()

    def _row(self, i: int) -> Row:
        variant, task = self._variants[i], self._task
        density, declared = variant.density, variant.declared
        with variant.entered():
            try:
                integral, sample = self._weighted(i)
            except InputError as error:  # as at a scale of 0; the other settings are still wanted
                message = f"The model could not be fitted: {error}"
                return Row(
                    Estimate(math.nan, math.nan, "none", False, (message,), declared.improper)
                )
            drawn = sample.draw(_EXAMINED, self._rng)
            evidence = normalisation.correct(integral, density, drawn, declared, self._rng, _GOAL)
        if not (density.size and math.isfinite(integral.value)):
            return Row(evidence)
        row = rows.of_points(
            evidence,
            lambda indices: density.constrain(sample.points[indices]),
            sample.weights,
            variant.labels,
            task.request,
            self._rng,
        )
        if callable(task.hypothesis):
            return hypotheses.restricted(row, variant, sample, task.hypothesis, self._rng)
        return row

    def _weighted(self, i: int) -> tuple[Estimate, WeightedSample]:
        """By reweighting, or else afresh, with whatever the attempt has shown."""
        variant, rng = self._variants[i], self._rng
        self._sources.pop(i, None)
        anchors, enclosed = self._around(i)
        if not anchors:
            return self._integrate(variant)
        density = variant.density
        integral, sample = self._reweighter.reweight(density, anchors)
        known = np.vstack([x.sample.draw(_KNOWN, rng) for x in anchors])
        if sample.diagnosis.effective < FEWEST_EFFECTIVE + 2 * density.size:
            return self._integrate(variant, starts=known)

        bearable = max(_ENOUGH, 2 * max(x.integral.se for x in anchors))
        usable = enclosed and integral.reliable and integral.se <= bearable
        self._searches[anchors] += usable
        # Models that a function built can differ in any way.
        ascend = self._searches[anchors] <= _ASCENTS or not variant.data
        draws = sample.draw(_DRAWS, rng)
        places = uncovered(
            density,
            draws,
            lambda x: self._reweighter.log_ratios(density, anchors, x) - integral.value,
            rng,
            known if usable and ascend else None,
        )
        if len(places):
            return self._integrate(variant, starts=np.vstack([places, known]))
        if not usable:
            return self._integrate(variant, draws[None, : int(sample.diagnosis.effective)], known)
        self._sources[i] = anchors
        return integral, sample

    def _around(self, i: int) -> tuple[tuple[Anchor, ...], bool]:
        """The nearest anchor on each side of a setting, and whether every side has one.

        Categories have no order, so an anchor of another category is on no side. If no side has an
        anchor, the latest stands in.
        """
        numeric = np.array([axis.numeric for axis in self._task.grid.axes])
        places = np.reshape([x.variant.place for x in self._anchors], (-1, len(numeric)))
        offsets = places - self._variants[i].place
        distances, alike = np.linalg.norm(offsets, axis=1), ~offsets[:, ~numeric].any(axis=1)
        sides = [
            np.flatnonzero(alike & np.all(offsets * signs >= 0, axis=1))
            for signs in itertools.product((-1, 1), repeat=len(numeric))
        ]
        nearest = sorted({side[distances[side].argmin()] for side in sides if side.size})
        anchors = [self._anchors[k] for k in nearest] or self._anchors[-1:]
        return tuple(anchors), all(side.size for side in sides)

    def _integrate(
        self, variant: Variant, chains: Array | None = None, starts: Array | None = None
    ) -> tuple[Estimate, WeightedSample]:
        """The engine's answer, which later settings may reweight. An exact sum is simply redone."""
        density, rng = variant.density, self._rng
        if chains is None and density.discrete.sum() > MOST_DISCRETE:  # too many for a pilot run
            idata = sampling.sample(variant.model, seed=int(rng.integers(2**31)))
            draws = posterior_draws.read(density, idata)
            chains = draws.rows.reshape(draws.chains, -1, density.size)
        integral, sample, _, sampler, _ = integrate_model(
            density,
            _GOAL,
            rng,
            flat=variant.declared.improper,
            chains=chains,
            starts=starts,
            keep=int(np.clip(_VALUES / max(density.size, 1), _DRAWS, 2**15)),
        )
        room = sum(x.sample.points.size for x in self._anchors) < _ALL_VALUES
        if sampler and integral.reliable and room:
            self._anchors.append(Anchor(variant, integral, sample))
        return integral, sample
