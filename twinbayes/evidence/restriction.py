"""The probability of a region, under the prior and under the posterior.

A common region is counted among the weighted points. A rare one is approached level by level, as in
subset simulation (Au and Beck 2001), which only gives rough draws. The engine then integrates the
density times a factor that is 1 in the region and falls smoothly outside it, and the region is
counted among those points, where it is common.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from scipy import sparse

from twinbayes._integrate import Goal, Structure, Target, WeightedSample, integrate, pilot
from twinbayes._integrate.weigh import Report
from twinbayes._normalisation import potentials
from twinbayes._normalisation.normalisation import Declared
from twinbayes._pymc import (
    Density,
    compile_density,
    copies,
    counts,
    graphs,
    point_null,
    substitution,
)
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.elements import elements_of
from twinbayes._pymc.integral import integrate_model, plain_target
from twinbayes._pymc.target import ModelTarget
from twinbayes._runtime.progress import silent
from twinbayes.evidence.margins import TracedRun
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.findings import Finding, annotate

type Restriction = Callable[[Mapping[str, Array]], Any]

# A share is as good as its count of effective points, which is what this goal asks for.
GOAL = Goal(((1e-3, 2), (0.004, math.inf)), of_cdf=True)
_TILTED_GOAL = Goal(((0.004, 32),), of_cdf=True)  # less work, as each point costs more
KEPT = 2**20  # points; as many as the states that are summed, so that a sum stays exact
_COUNTED_SE = 0.012  # on each side, which makes at most 0.02 together
_CHAINS, _LENGTH = 64, 24  # at each level
_PASSING = 0.05  # the share of one level's draws that sets the next
_RAREST_PRIOR, _RAREST = 1e-20, 1e-60  # at which the search ends
_WALL_WIDTHS = 8.0  # that lie between the bulk and a level, so that even a power tail outweighs it
_DISTANCES = np.geomspace(1e-4, 1e12, 200)  # along an axis, in mean deviations
_MOST_CORRELATED = 32  # coordinates whose covariance one level's draws can give


class Side(NamedTuple):
    """The log probability of the region under a ``density``, whose flat rows the points are.

    ``whole`` stands for the density, and ``part`` times exp(``log_ratios``) for it in the region.
    """

    estimate: Estimate
    density: Density
    whole: WeightedSample
    part: WeightedSample
    log_ratios: Array


def restricted(
    model: pm.Model,
    restriction: Restriction,
    declared: Declared,
    rng: np.random.Generator,
    posterior: WeightedSample | None = None,
    report: Report = silent,
) -> tuple[Side, Side]:
    """The prior's side and the posterior's. Weighted points of the latter may be at hand."""
    density = compile_density(model)
    names = _names_read(restriction, density)
    region = _Region(compile_density(_prior_of(model, names, declared)), restriction, names)
    prior = _side(region, None, (), _RAREST_PRIOR, rng, report)
    if prior.estimate.value == -math.inf and not prior.whole.doubts:
        raise InputError(
            "No values that the prior allows were found to meet the restriction, so it is "
            f"impossible, or has a probability below about {_RAREST_PRIOR:g}. For an equality, "
            'give a point null, as in {"slope": 0}. Write a rare restriction with < and >.'
        )
    region = _Region(density, restriction, names)
    return prior, _side(region, posterior, declared.improper, _RAREST, rng, report)


def log_ratio(prior: Side, posterior: Side) -> Estimate:
    """The log Bayes factor of the restricted model (Klugkist, Kato and Hoijtink 2005)."""
    before, after = prior.estimate, posterior.estimate
    return Estimate(
        after.value - before.value,
        math.hypot(after.se, before.se),
        "posterior over prior probability",
        after.reliable and before.reliable,
        (
            *(f"For the prior: {x}".replace("posterior", "prior") for x in before.warnings),
            *after.warnings,
        ),
        diagnostics={
            "log_prior_probability": before.value,
            "log_posterior_probability": after.value,
        },
    )


class _WatchedDraws(Mapping[str, Array]):
    """The argument of a restriction, which notes what is read from it."""

    def __init__(self, model: pm.Model, values: Mapping[str, Array]) -> None:
        self._model, self._values = model, values
        self.read: dict[str, None] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            raise point_null.unknown_name(self._model, name)
        self.read[name] = None
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _names_read(restriction: Restriction, density: Density) -> list[str]:
    """Try the function out, on a number of points that is the length of no axis."""
    rng = np.random.default_rng(0)
    one = density.constrain(density.initial_point(rng)[None])
    count = min({*range(41, 256)} - {n for x in one.values() for n in x.shape})
    values = density.constrain(np.array([density.initial_point(rng) for _ in range(count)]))
    advice = (
        "Each variable has a leading axis of points, and the result is a boolean for each: write "
        'd["b"][:, 0] for an element, and &, | and ~ for and, or and not.'
    )
    try:
        result = np.asarray(restriction(reading := _WatchedDraws(density.model, values)))
    except InputError:
        raise
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"The restriction fails: {error} {advice}") from error
    if result.dtype != bool or result.shape != (count,) or not reading.read:
        raise InputError(
            f"For {count} points the restriction gave {result.dtype} values of shape "
            f"{result.shape}, from {list(reading.read) or 'no variable'}. {advice}"
        )
    for part in np.array_split(np.arange(count), count // 2):
        if not np.array_equal(restriction({k: x[part] for k, x in values.items()}), result[part]):
            raise InputError(
                "The restriction's answer for a point depends on the other points, as with a mean "
                f"over the first axis. {advice}"
            )
    return list(reading.read)


def _prior_of(model: pm.Model, names: list[str], declared: Declared) -> pm.Model:
    """The joint prior of these variables: with their parents, and any Potential that ties them."""

    def parents(x: Variable) -> set[str]:
        """By its density, since a transform may read more. PyMC's copies keep their names."""
        if x in model.free_RVs:
            with graphs.deriving():
                x = pm.logp(x, x.type(), warn_rvs=False)
        found = ancestors([x], blockers=model.basic_RVs)
        return {y.name for y in found} & {rv.name for rv in model.free_RVs}

    ties = {
        x.name: {rv.name for rv in potentials.parents(model, [x.name])}
        for x in model.potentials
        if declared.potentials.get(x.name) == potentials.PRIOR
    }
    kept, new = set[str](), set(names)
    while new:
        kept |= new
        new = {y for x in new for y in parents(model[x])}
        new = (new | {name for name, tied in ties.items() if tied & kept}) - kept
    if flat := sorted(kept & set(declared.improper)):
        raise point_null.flat_prior(flat)

    given = substitution.constants(model, substitution.example(model))
    others = {x: value for x, value in given.items() if x.name not in kept}
    named = [*model.basic_RVs, *model.potentials, *model.deterministics]
    old = [x for x in copies.graphs_of(model) if x not in named or x.name in kept]
    return copies.assembled(
        model, dict(zip(old, substitution.downstream(old, others), strict=True))
    )


@dataclass(eq=False)
class _Region:
    density: Density
    restriction: Restriction
    names: list[str]
    spreads: dict[Any, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._elements = elements_of(self.density, self.names)
        example = self.density.constrain(self.density.initial_point(jitter=0)[None])
        self._examples = [example[name][0] for name in self.names]

    def margins(self, rows: Array) -> Array:
        """At least 0 just for those of the density's flat rows that are in the region."""
        run, result = self._run(rows)
        return run.margin_of(result)

    def positions(self, rows: Array) -> Array:
        """The coordinates that the comparisons depend on, as swapping them between rows shows."""

        def compared(rows: Array) -> Array:
            parts = self._run(rows)[0].comparisons or [self._elements(rows)]
            return np.hstack([x.reshape(len(rows), -1) for x in parts])

        size, found = self.density.size, []
        for first, second in zip(rows[:8], rows[8:16], strict=True):
            for part in np.array_split(np.arange(size), -(-size // 512)):
                swapped = np.where(part[:, None] == np.arange(size), second, first)
                values = compared(np.vstack([first, swapped]))
                found.append(part[~np.isclose(values[1:], values[0], 1e-10, 0, True).all(axis=1)])
        return np.unique(np.concatenate(found))

    def _run(self, rows: Array) -> tuple[TracedRun, Any]:
        ends = np.cumsum([x.size for x in self._examples])[:-1]
        parts, run = (
            np.split(self._elements(rows), ends, axis=1),
            TracedRun(len(rows), self.spreads),
        )
        values = {
            name: run.watch(part.reshape(len(rows), *x.shape).astype(x.dtype))
            for name, part, x in zip(self.names, parts, self._examples, strict=True)
        }
        return run, self.restriction(_WatchedDraws(self.density.model, values))


class _Wall(NamedTuple):
    """A factor of 1 where the margin is above a ``level``, and a normal's tail below it."""

    level: float
    width: float

    def log_factor(self, margins: Array) -> Array:
        return np.where(margins >= self.level, 0, -(((margins - self.level) / self.width) ** 2) / 2)


def _side(
    region: _Region,
    whole: WeightedSample | None,
    flat: tuple[str, ...],
    rarest: float,
    rng: np.random.Generator,
    report: Report,
) -> Side:
    density = region.density
    if whole is None:
        whole = integrate_model(density, GOAL, rng, flat=flat, keep=KEPT, report=report).sample
    rows = whole.draw(_CHAINS * _LENGTH, rng)
    region.margins(rows)  # which sets the comparisons' spreads
    part, log_ratios = whole, np.where(region.margins(whole.points) >= 0, 0, -np.inf)
    share = whole.log_mean(log_ratios)
    value, se = share.value, share.se
    doubts = [*whole.doubts, *filter(None, [share.doubt])]
    if (share.doubt or se > _COUNTED_SE) and not whole.doubts:
        report("approaching the restriction")
        tilt = _Tilt(region, region.positions(rows), rows.std(axis=0))
        if found := tilt.approach(rows, rarest, rng):
            part, log_ratios = tilt.integrate(*found, flat, rng, report)
            share = part.log_mean(log_ratios)
            value = part.diagnosis.value + share.value - whole.diagnosis.value
            # The first two errors come from the same points, and so may add up.
            se = math.hypot(part.diagnosis.se + share.se, whole.diagnosis.se)
            doubts = [*part.doubts, *filter(None, [share.doubt])]
        elif value == -math.inf:
            doubts = [f"Nothing was found to meet the restriction, down to about {rarest:g}."]
    estimate = annotate(Estimate(value, se, "importance sampling"), map(Finding, doubts))
    return Side(estimate, density, whole, part, log_ratios)


class _Tilt(NamedTuple):
    """The density times a wall. The region depends on the ``positions``, of these ``scales``."""

    region: _Region
    positions: Array
    scales: Array

    def approach(
        self, rows: Array, rarest: float, rng: np.random.Generator
    ) -> tuple[_Wall, Array] | None:
        """From draws of the density, the wall about the region and rough chains within it."""
        model, draws = plain_target(self.region.density), rows
        margins = self.region.margins(rows)
        if margins.max() == -np.inf:
            rows = self._scattered(model.target, rows, rng)
            margins = self.region.margins(rows)
        bulk = np.quantile(margins, 0.5, method="lower")
        for _ in range(math.ceil(math.log(rarest) / math.log(_PASSING))):
            if not (known := margins[margins > -np.inf]).size:
                return None
            level = np.quantile(known, 1 - _PASSING, method="higher")
            # A count moves in steps, and most of one level's draws can lie on it.
            above = known[known > np.quantile(known, 0.8, method="lower")]
            level = min(max(level, above.min()) if above.size else level, 0.0)
            passing = np.flatnonzero(margins >= level)
            # About half of the mass then lies inside the wall.
            width = np.median(margins[passing] - level) / 2
            wall = _Wall(
                level, min(width, (level - bulk) / _WALL_WIDTHS) if level > bulk else width
            )
            starts = rows[np.resize(rng.permutation(passing), _CHAINS)]
            chains = pilot.run_chains(
                self._target(model, wall), starts, _LENGTH, rng, _roots(model.target, rows[passing])
            )
            if level == 0:
                if len(starts := self._along_axes(model.target, draws)):
                    more = pilot.run_chains(self._target(model, wall), starts, _LENGTH, rng)
                    chains = np.vstack([chains, more])
                return wall, chains
            margins = self.region.margins(rows := np.concatenate(chains))
        return None

    def integrate(
        self,
        wall: _Wall,
        chains: Array,
        flat: tuple[str, ...],
        rng: np.random.Generator,
        report: Report,
    ) -> tuple[WeightedSample, Array]:
        """Fresh weighted points of the density times the wall, and which are in the region."""
        density, rows = self.region.density, np.concatenate(chains)
        limits = counts.ranges(density, lambda: rows).limits
        model = ModelTarget(density, limits, flat, Turn.about(density, rows))
        chains = model.points(rows).reshape(chains.shape)
        sample = integrate(
            self._target(model, wall),
            _TILTED_GOAL,
            rng,
            chains=chains,
            keep=KEPT,
            report=report,
        ).sample
        sample = replace(sample, points=model.rows(sample.points))
        return sample, np.where(self.region.margins(sample.points) >= 0, 0, -np.inf)

    def _along_axes(self, target: Target, rows: Array) -> Array:
        """The highest point in the region that one coordinate reaches, for each and both ways.

        The levels follow the nearest part of a region. A further one may lie in a heavier tail.
        """
        some, found = rows[:8], []
        centre = np.median(rows, axis=0)
        for position, sign in product(self.positions, (-1, 1)):
            points = np.tile(some, (len(_DISTANCES), 1))
            steps = sign * np.abs(rows[:, position] - centre[position]).mean() * _DISTANCES
            points[:, position] = centre[position] + steps.repeat(len(some))
            points = target.on_lattice(points)
            if len(points := points[self.region.margins(points) >= 0]):
                values = np.nan_to_num(target.log_density(points), nan=-np.inf, neginf=-np.inf)
                found.append((values.max(), points[values.argmax()]))
        found.sort(key=lambda x: -x[0])
        best = [point for value, point in found[: _CHAINS // 4] if value > -np.inf]
        return np.repeat(best, 4, axis=0)

    def _scattered(self, target: Target, rows: Array, rng: np.random.Generator) -> Array:
        """With no margin to follow, look for the region among ever wider copies of the draws."""
        centre = np.median(rows, axis=0)
        for stretch in 1.25 ** np.arange(64):
            wider = np.vstack([rng.permuted(rows, axis=0) for _ in range(16)])
            wider[:, self.positions] += (stretch - 1) * (wider - centre)[:, self.positions]
            wider = target.on_lattice(wider)
            inside = wider[self.region.margins(wider) >= 0]
            if len(inside := inside[np.isfinite(target.log_density(inside))]) >= _CHAINS / 8:
                return inside
        return rows

    def _target(self, model: ModelTarget, wall: _Wall) -> Target:
        target, moving = model.target, np.intersect1d(self.positions, model.target.continuous)
        steps = self.scales[moving] * min(1e-6, wall.width / 1000)

        def margins_at(points: Array) -> Array:
            return self.region.margins(model.rows(points)) if len(points) else np.empty(0)

        def log_factor(points: Array) -> Array:
            return wall.log_factor(margins_at(points))

        def function(points: Array) -> tuple[Array, Array]:
            (values, gradients), margins = target(points), margins_at(points)
            factors = wall.log_factor(margins)
            outside = np.flatnonzero((factors < 0) & (factors > -np.inf))
            for rows in np.array_split(
                outside, 1 + outside.size * moving.size * target.size // 2**22
            ):
                shifted = np.repeat(points[rows, None], moving.size, axis=1)
                shifted[:, np.arange(moving.size), moving] += steps
                moved = margins_at(shifted.reshape(-1, target.size)).reshape(shifted.shape[:2])
                slopes = (moved - margins[rows, None]) / steps
                pull = (wall.level - margins[rows, None]) / wall.width**2
                gradients[np.ix_(rows, moving)] += pull * np.where(np.isfinite(slopes), slopes, 0)
            return values + factors, gradients

        def structure() -> Structure:
            hessian, sums, terms, incidence = target.interactions()
            row = sparse.csr_array(np.isin(np.arange(target.size), self.positions)[None])
            hessian = sparse.csr_array(hessian + row.T @ row)
            if terms is None:
                return Structure(hessian, sums)
            return Structure(
                hessian,
                sums,
                lambda points: np.column_stack([terms(points), log_factor(points)]),
                sparse.vstack([incidence, row], format="csr"),
            )

        # The wall is far from normal, so its elements are kept apart from the effects beside them.
        variables = {
            name + suffix: part
            for name, x in target.variables.items()
            for walled in [np.isin(x, self.positions)]
            for suffix, part in (("", x[~walled]), (" as restricted", x[walled]))
            if part.size
        }
        return replace(
            target,
            variables=variables,
            function=target.function and function,
            values=lambda points: target.log_density(points) + log_factor(points),
            structure=structure,
        )


def _roots(target: Target, rows: Array) -> Array | None:
    """For each chain, a root of the draws' covariance. A thin region may lie at any angle."""
    x = rows[:, target.continuous]
    if not 0 < target.dimension <= min(_MOST_CORRELATED, len(np.unique(x, axis=0)) / 3):
        return None
    root = np.linalg.qr(x - x.mean(axis=0), mode="r").T / math.sqrt(len(x))
    return np.tile(root, (_CHAINS, 1, 1))
