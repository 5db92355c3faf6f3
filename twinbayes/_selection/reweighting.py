"""From one weighted sample, the integrals of the densities that have one unit more, or one less."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from twinbayes._integrate import Structure, Target, WeightedSample
from twinbayes._integrate.sample import MOST_PARETO_K, REPLICATES, Diagnosis, standard_error
from twinbayes._integrate.weigh import Report
from twinbayes._numerics.weights import resample
from twinbayes._pymc import Density
from twinbayes._pymc.integral import ModelIntegral, plain_target
from twinbayes._pymc.rows import MaskedModel
from twinbayes._runtime.pymc_internals import CircularTransform
from twinbayes._selection import effects, moving, probes
from twinbayes.values import Array

_DRAWS = 1024  # of the points, which stand for them all where weights would be a nuisance
_VALUES = 2**23  # in an array of points by units
_EVEN = 1.5  # the ratios' sd over their mean, up to which no better way is sought
_MOST_ERROR = 0.02  # of a ratio that is not even
TOTAL_ERROR = 0.025  # of the sum of the scores, where that is cheap
_MOST_REFINED = 256  # units


class Ratio(NamedTuple):
    """Of the integral with a unit's rows switched to the sample's own.

    ``replicates`` holds each one's deviation from it. ``missed`` are places where the new density
    has mass that the points do not reach.
    """

    diagnosis: Diagnosis
    replicates: Array
    missed: Array


def total_error(ratios: list[Ratio]) -> float:
    """Of the sum of their logs. They share their points, so the replicates' sums give it."""
    scatter = standard_error(sum((x.replicates for x in ratios), np.zeros(REPLICATES)))
    return math.hypot(scatter, *(x.diagnosis.unseen for x in ratios))


@dataclass(eq=False)
class Reweighting:
    """The ``integral`` is of the ``kept`` rows. The ``units`` are all among them, or none is."""

    masked: MaskedModel
    kept: Array
    integral: ModelIntegral
    units: list[Array]
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._sample: WeightedSample = self.integral.sample
        self._density: Density = self.integral.model.density
        self._target: Target = plain_target(self._density).target
        self._structure: Structure = self.masked.structure(
            self.masked.density(np.ones_like(self.kept))
        )
        self._drawn = resample(self._sample.weights, _DRAWS, self.rng)
        self._draws = self._sample.points[self._drawn]
        self._sign = -1 if self.kept[self.units[0][0]] else 1
        rows, sizes = np.concatenate(self.units), [len(x) for x in self.units]
        self._members = csr_array(
            (np.ones(len(rows)), (np.repeat(np.arange(len(sizes)), sizes), rows)),
            (len(sizes), self.masked.count),
        )
        self._even = _EVEN * math.sqrt(self._sample.weights @ self._sample.weights)
        self.log_fit = np.empty(len(self.units))  # log E[each unit's likelihood]

    def ratios(self, report: Report) -> list[Ratio]:
        """Each unit's, by the first way that gives even weights, or else by the best."""
        report("reweighting")
        found = self._reweighted()

        def is_uneven(unit: int) -> bool:
            return not self.is_believable(found[unit]) or found[unit].diagnosis.se > self._even

        def offer(unit: int, new: Ratio | None) -> bool:
            old = found[unit]
            if new and (
                not self.is_believable(old)
                or (self.is_believable(new) and new.diagnosis.se < old.diagnosis.se)
            ):
                found[unit] = new
            return found[unit].diagnosis.se < old.diagnosis.se / 2

        if waiting := [*filter(is_uneven, range(len(found)))]:
            report("integrating effects out")
            for unit, ratio in self._integrated(np.array(waiting)):
                offer(unit, ratio)
        if not self._is_movable:
            return found
        for done, unit in enumerate(waiting := [*filter(is_uneven, waiting)]):
            report("moving the points", done=done / len(waiting))
            for sample in (self._few, self._sample):
                if is_uneven(unit):
                    offer(unit, self._moved(unit, sample))
        # The errors of many even ratios can still add up. The worst are moved while that helps.
        others = sorted({*range(len(found))} - {*waiting}, key=lambda i: -found[i].diagnosis.se)
        for unit in others[:_MOST_REFINED]:
            if total_error([*filter(self.is_believable, found)]) < TOTAL_ERROR:
                break
            if not offer(unit, self._moved(unit, self._few)):
                break
        return found

    def is_believable(self, ratio: Ratio) -> bool:
        """If not, the unit must be integrated afresh."""
        found = ratio.diagnosis
        if found.doubt or len(ratio.missed) or not math.isfinite(found.value):
            return False
        # A heavy tail is harmless only if the weights in it are still small.
        heavy = found.pareto_k > MOST_PARETO_K
        return found.se <= (self._even / 4 if heavy else max(self._even, _MOST_ERROR))

    def _reweighted(self) -> list[Ratio]:
        found, step = [], max(1, _VALUES // len(self._points))
        owners = self._owners.sum(axis=1) > 0
        for first in range(0, len(self.units), step):
            units = np.arange(first, min(first + step, len(self.units)))
            log_likelihoods, log_densities = self._switched(self._members[units])
            self.log_fit[units] = logsumexp(
                log_likelihoods[: len(self._sample.points)], axis=0, b=self._sample.weights[:, None]
            )
            for unit, ratios, new in zip(units, log_likelihoods.T, log_densities.T, strict=True):
                ratio = self._ratio(self._sign * ratios, new)
                # An effect that only this unit informs is known to spread out without it.
                if self._sign < 0 and owners[unit] and not len(ratio.missed):
                    ratio = ratio._replace(missed=self._draws[:1])
                found.append(ratio)
        return found

    def _integrated(self, waiting: Array) -> Iterator[tuple[int, Ratio]]:
        masked, model, owned = self.masked, self._density.model, self._owners.sum(axis=0) > 0
        target = self.integral.model.target
        # A flat effect may have no integral without its rows, and an angle has none on the line.
        circles = [
            x.name
            for x in model.free_RVs
            if isinstance(model.rvs_to_transforms[x], CircularTransform)
        ]
        barred = np.concatenate([target.flat, *(target.variables[name] for name in circles)])
        own = effects.Effects.of(masked, target, self._structure, owned, barred, self._draws)
        if own is None:
            return
        of_rows = own.of_rows(self._structure)
        touched = csr_array(self._members @ of_rows > 0, dtype=float)
        usable = touched.sum(axis=1) > 0
        if self._sign < 0:
            usable &= self._owners @ ~np.isin(np.arange(target.size), own.positions) == 0
        if not (waiting := waiting[usable[waiting]]).size:
            return
        before = own.log_integrals(self.kept, self._points, None)
        log_densities = self._density.log_density(self._points)
        for units in effects.rounds(touched, waiting):
            kept = self.kept ^ (self._members[units].sum(axis=0) > 0)
            after = own.log_integrals(kept, self._points, self.rng)
            log_ratios = touched[units] @ (after - before).T
            if (others := self._members[units] * (of_rows.sum(axis=1) == 0)).count_nonzero():
                log_ratios += self._sign * self._switched(csr_array(others))[0].T
            new = log_densities + log_ratios
            if (infinite := log_ratios == np.inf).any():  # a block has mass only without its unit
                new[infinite] = self._switched(self._members[units])[1].T[infinite]
            for unit, *each in zip(units.tolist(), log_ratios, new, strict=True):
                yield unit, self._ratio(*each)

    def _moved(self, unit: int, sample: WeightedSample) -> Ratio | None:
        kept = self.kept.copy()
        kept[self.units[unit]] ^= True
        old, new = self._density, self.masked.density(kept)
        if not (move := moving.move_between(old, new, self._draws[: 32 + 8 * old.size])):
            return None
        count, places = len(sample.points), self._probes.points
        log_densities = new.log_density(move(sample.points))
        log_ratios = log_densities + move.log_volume - self._log_densities[:count]
        drawn = resample(sample.weights, _DRAWS, self.rng)
        # The origins of the probes are not moved with them, so the typical density is the median.
        typical = np.full(_DRAWS, np.median(log_densities[drawn]))
        at_places = new.log_density(places)
        ordinary = self._probes.ordinary(at_places, typical)
        sources = move.back(places[ordinary])
        at_places = at_places[ordinary] + move.log_volume - old.log_density(sources)
        missed = places[ordinary][probes.beyond(at_places, log_ratios[drawn])]
        return self._of_sample(sample, log_ratios, missed)

    def _ratio(self, log_ratios: Array, log_densities: Array) -> Ratio:
        """From the ratios and the new density at the sample's points, and then at the probes."""
        count = len(self._sample.points)
        ratios = log_ratios[:count]
        missed = self._probes.ordinary(log_densities[count:], log_densities[self._drawn])
        missed &= probes.beyond(log_ratios[count:], ratios[self._drawn])
        return self._of_sample(self._sample, ratios, self._probes.points[missed])

    def _of_sample(self, sample: WeightedSample, ratios: Array, missed: Array) -> Ratio:
        diagnosis = sample.log_mean(ratios)
        if sample.weights @ ~(ratios < np.inf) > self._even / 100:  # where no ratio could be found
            diagnosis = diagnosis._replace(se=math.inf)
        change = sample.reweighted(ratios) - sample.weights
        deviations = REPLICATES * np.bincount(sample.replicates, change, REPLICATES)
        return Ratio(diagnosis, deviations, missed[:8])

    def _switched(self, members: csr_array) -> tuple[Array, Array]:
        """As (point, unit): its log likelihood, and the log density once it is switched.

        Impossible terms are counted apart, so that taking the only one away leaves a density.
        """
        assert self._structure.terms
        assert self._structure.incidence is not None
        size = self._structure.incidence.shape[0]
        counted = np.append(self.kept, np.ones(size - len(self.kept), bool)).astype(float)
        log_likelihoods, log_densities = np.empty((2, members.shape[0], len(self._points)))
        step = max(1, _VALUES // 16 // size)
        for part in (slice(i, i + step) for i in range(0, len(self._points), step)):
            terms = self._structure.terms(self._points[part]).T.copy()
            barred = ~np.isfinite(terms)
            terms[barred] = 0
            own, own_barred = (members @ x[: len(self.kept)] for x in (terms, barred))
            total, all_barred = (counted @ x for x in (terms, barred))
            log_likelihoods[:, part] = np.where(own_barred, -np.inf, own)
            # Far out, one huge term can leave nothing of the others in the total.
            lost = (all_barred + self._sign * own_barred > 0) | (np.abs(own) > 1e12)
            log_densities[:, part] = np.where(lost, -np.inf, total + self._sign * own)
        return log_likelihoods.T, log_densities.T

    @cached_property
    def _owners(self) -> csr_array:
        """Whether each unit's rows are the only ones, kept or its own, on each coordinate."""
        assert self._structure.incidence is not None
        of_rows = self._structure.incidence[: self.masked.count].astype(float)
        own = csr_array(self._members @ of_rows)
        others = (self.kept @ of_rows)[own.indices] - (own.data if self._sign < 0 else 0)
        own.data = (others == 0).astype(float)
        return own

    @cached_property
    def _probes(self) -> probes.Probes:
        sizes = np.concatenate([np.full(x.size, x.size) for x in self._target.variables.values()])
        return probes.Probes.of(self._target, self._draws, sizes > 16, self.rng)

    @cached_property
    def _points(self) -> Array:
        """The sample's, and then the probes."""
        return np.vstack([self._sample.points, self._probes.points])

    @cached_property
    def _few(self) -> WeightedSample:
        """The first points. After a good move the weights hardly vary, and these are enough."""
        sample, first = self._sample, slice(_DRAWS)
        weights = sample.weights[first] / sample.weights[first].sum()
        return replace(
            sample,
            points=sample.points[first],
            weights=weights,
            replicates=sample.replicates[first],
        )

    @cached_property
    def _log_densities(self) -> Array:
        return self._density.log_density(self._sample.points)

    @property
    def _is_movable(self) -> bool:
        """An affine map suits neither states, angles nor labels that can change places."""
        target, some = self._target, self._draws[:64]
        plain = np.array_equal(self.integral.model.points(some), some) and not target.ranges
        return bool(plain and target.function and target.size <= moving.MOST_MOVED)
