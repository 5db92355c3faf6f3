"""The order of the work on a PyMC model: reweight where the weights allow, and refit elsewhere.

Each setting is tried on the points of the nearest anchor on each side of it. If their weights fail,
it becomes an anchor itself. If no proposal fits it either, it is sampled and bridged as
``tb.log_evidence`` would do it. The corners go first, and then ever the setting furthest from those
done, so that a few anchors come to enclose the rest.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from twinbayes import sampling
from twinbayes._numerics.tally import REPLICATES
from twinbayes._reference.reference import MOST_DISCRETE, MOST_PARAMETERS
from twinbayes._sensitivity import anchors, rows
from twinbayes._sensitivity.anchors import MOST_SE, Anchor
from twinbayes._sensitivity.auditing import Auditor
from twinbayes._sensitivity.factors import Factors
from twinbayes._sensitivity.grid import describe
from twinbayes._sensitivity.reweighting import Reweighter, Sample, missed
from twinbayes._sensitivity.rows import Row
from twinbayes._sensitivity.sources import Task
from twinbayes._sensitivity.variants import Variant
from twinbayes.evidence import posterior_draws
from twinbayes.evidence.estimator import log_evidence
from twinbayes.values import Array, Estimate, InputError, Point
from twinbayes.values.findings import Finding, annotate

# These were chosen by judgement, not tuned.
_ROUGH_DRAWS = 1024
_PASSED_ON = 32  # draws of an anchor with several modes, which later anchors look at
_ENOUGH_TO_START, _ENOUGH_A_DIMENSION = 200, 10  # effective points that spare a pilot run
_PATIENCE = 2  # by which the proposals that failed may outnumber the others, before none is tried
_KEPT_VALUES = 2**27  # in all the anchors' points: a gigabyte


class Fit(NamedTuple):
    """The user's draws, as (chain, draw, coordinate), and the variant that they are of."""

    variant: Variant
    chains: Array


class Sweep:
    """The rows of variants that have the same coordinates, by their numbers in the grid."""

    def __init__(
        self, variants: Mapping[int, Variant], task: Task, factors: Factors | None
    ) -> None:
        self._variants, self._task, self._rng = variants, task, task.rng
        self._reweighter = Reweighter(factors)
        self._auditor = Auditor(np.flatnonzero(task.grid.outermost), task.rng)
        self._anchors: list[Anchor] = []
        self._failures = 0
        self._rows: dict[int, Row] = {}
        self._sources: dict[int, tuple[Anchor, ...]] = {}  # of the rows that were reweighted

    def run(self, fit: Fit | None) -> dict[int, Row]:
        """A row is done again if a later anchor lies nearer to it: that may know of more mass."""
        waiting = self._coarse_to_fine(from_centre=fit is None)
        if fit and self._tries_proposals:
            self._anchor(fit.variant, fit.chains)
        while waiting:
            for i in waiting:
                self._rows[i] = self._row(i)
            waiting = [i for i, used in self._sources.items() if used != self._around(i)]
        return self._rows

    def _coarse_to_fine(self, *, from_centre: bool) -> list[int]:
        numbers = np.array(list(self._variants))
        places = self._task.grid.ranks[numbers]
        corners = self._task.grid.outermost[numbers]
        distances = np.linalg.norm(places - places.mean(axis=0), axis=1)
        order = [int(distances.argmin())] * from_centre
        distances = np.where(corners, np.inf, distances + 0.5)
        distances[order] = -1
        while len(order) < len(numbers):
            order.append(last := int(distances.argmax()))
            closer = np.minimum(distances, np.linalg.norm(places - places[last], axis=1))
            distances = np.where(np.isinf(distances), np.inf, closer)
            distances[last] = -1
        return numbers[order].tolist()

    def _row(self, i: int) -> Row:
        variant = self._variants[i]
        self._task.say(f"{len(self._rows)} done, now {describe(self._task.grid.settings[i])}")
        self._sources.pop(i, None)
        with variant.entered():
            try:
                return self._reweighted(i) if self._anchors else self._refitted(i)
            except InputError as error:  # as at a scale of 0; the other settings are still wanted
                message = f"The model could not be fitted: {error}"
                return Row(
                    Estimate(
                        math.nan, math.nan, "none", False, (message,), variant.declared.improper
                    )
                )

    def _reweighted(self, i: int) -> Row:
        """Or refitted, with whatever the attempt has shown."""
        around, density = self._around(i), self._variants[i].density
        sample = self._reweighter.sample(density, around)
        enough = _ENOUGH_TO_START + _ENOUGH_A_DIMENSION * density.size
        if not (sample.integral.precise or sample.effective >= enough):
            return self._refitted(i)
        search = sample.integral.precise and bool(self._task.grid.outermost[i])
        if len(suspects := missed(sample, density, self._rng, search=search)):
            return self._refitted(i, suspects=suspects)
        if sample.integral.precise:
            self._sources[i] = around
            return self._weighted(i, sample, "reweighting")
        if any(anchor.modes > 1 for anchor in around):
            return self._refitted(i)
        # Weights that are too uneven for an answer can still place a proposal on one mode.
        return self._refitted(i, sample.draw(max(_ROUGH_DRAWS, enough), self._rng)[None])

    def _around(self, i: int) -> tuple[Anchor, ...]:
        """The nearest anchor on each side of a setting, or in each quadrant; the later of two."""
        offsets = np.array([x.variant.place for x in self._anchors]) - self._variants[i].place
        distances, nearest = np.linalg.norm(offsets, axis=1), set()
        for signs in itertools.product((-1, 1), repeat=offsets.shape[1]):
            if len(within := np.flatnonzero(np.all(offsets * signs >= 0, axis=1))[::-1]):
                nearest.add(within[distances[within].argmin()])
        return tuple(self._anchors[k] for k in sorted(nearest))

    def _refitted(self, i: int, chains: Array | None = None, suspects: Array | None = None) -> Row:
        variant = self._variants[i]
        if not self._tries_proposals:
            return self._bridged(variant)
        anchor = self._anchor(variant, chains, suspects)
        if anchor.sound:
            row = self._weighted(i, Sample.of(anchor), "importance sampling")
        else:
            row = self._bridged(variant)
        if not anchor.neglected:
            return row
        message = (
            "A search found modes, ridges or far tails of the posterior that no proposal covered. "
            "Order or constrain the variables, or try a less extreme prior."
        )
        return row._replace(estimate=annotate(row.estimate, [Finding(message)]))

    @property
    def _tries_proposals(self) -> bool:
        density = next(iter(self._variants.values())).density
        discrete = sum(math.prod(slot.shape) for slot in density.slots if slot.discrete)
        within = 0 < density.size <= MOST_PARAMETERS and discrete <= MOST_DISCRETE
        return within and self._failures < len(self._anchors) + _PATIENCE

    def _anchor(
        self, variant: Variant, chains: Array | None, suspects: Array | None = None
    ) -> Anchor:
        """A new one, which later settings may use if it is sound. It looks at the known modes."""
        known = [Sample.of(x).draw(_PASSED_ON, self._rng) for x in self._anchors if x.modes > 1]
        known.append(np.empty((0, variant.density.size)) if suspects is None else suspects)
        anchor = anchors.fit(variant, chains, np.vstack(known), self._rng, self._task.say)
        if anchor.neglected or not anchor.sound:
            self._failures += 1
        elif sum(x.rows.size for x in self._anchors) < _KEPT_VALUES:
            self._anchors.append(anchor)
        return anchor

    def _weighted(self, i: int, sample: Sample, method: str) -> Row:
        variant, (value, se, _) = self._variants[i], sample.integral
        diagnostics = {
            "evaluations": len(sample.weights),
            "effective_points": sample.effective,
            "undefined": sample.undefined,
            "degrees_of_freedom": REPLICATES - 1,
        }
        integral = Estimate(value, se, method, diagnostics=diagnostics)
        cut = max((x.ranges for x in sample.anchors), key=lambda x: sum(x.left_out.values()))
        estimate = self._auditor.corrected(i, variant, sample, cut.allow_for(integral))
        return self._summarised(variant, estimate, sample.rows, sample.weights)

    def _bridged(self, variant: Variant) -> Row:
        model, density = variant.model, variant.density
        improper, potentials = variant.declared.improper, variant.declared.potentials
        if not density.size:
            return Row(log_evidence(model, improper=improper, potentials=potentials))
        self._task.say("sampling")
        idata = sampling.sample(model, seed=int(self._rng.integers(2**31)))
        estimate = log_evidence(
            model,
            idata,
            seed=self._rng,
            improper=improper,
            potentials=potentials,
            target_se=MOST_SE,
        )
        draws = posterior_draws.read(density, idata).rows
        weights = np.full(len(draws), 1 / len(draws))
        return self._summarised(variant, estimate, draws.__getitem__, weights)

    def _summarised(
        self, variant: Variant, estimate: Estimate, points: Callable[[Array], Array], weights: Array
    ) -> Row:
        def values(indices: Array) -> Point:
            return variant.density.constrain(points(indices))

        request = self._task.request
        return rows.of_points(estimate, values, weights, variant.labels, request, self._rng)
