"""Rough draws of each mode, to place the proposal. No answer is computed from them."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from twinbayes._numerics import modes
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._pymc import Density, counts
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.cost import microseconds
from twinbayes._pymc.nuts import flat_draws
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._pymc.symmetry import exchangeable
from twinbayes._reference.integrand import Integrand
from twinbayes.sampling._gibbs import gibbs
from twinbayes.values import Array, InputError
from twinbayes.values.draws import arrays

_CHAINS = 4
# Evaluations of the density, for the chains and for the search, are limited to what would take
# about this many microseconds. A costly model gets a rougher start, which adaptation makes up for.
_CHAIN_ALLOWANCE, _SEARCH_ALLOWANCE = 4e6, 1e6
_LEAPFROGS_A_DRAW, _EVALUATIONS_A_START = 64, 200  # typical
_APART = 2.5  # sds, in some coordinate, between the means of chains that are in different modes
_NEGLIGIBLE = 40.0  # nats; a rough mass this far below the largest cannot matter
_LOG_NOTABLE_WEIGHT = 5.0  # a summit weighted this far above the mean is seldom reached
_LOG_NOTABLE_MASS = np.log(1e-5)
_TOWERING, _RAN_AWAY = 5.0, 4.0  # nats, and posterior sds
_TETHER = 0.02  # a sd, which holds a log scale against the pull of a thousand groups
_MOST_HILLS = 64
_MODE_DRAWS = 256


class Summits(NamedTuple):
    """Where the search for modes ended, with the log density there.

    ``tether`` holds some coordinates, by position, to a value with the posterior sd beside it.
    """

    points: Array
    heights: Array
    tether: Mapping[int, tuple[float, float]] = MappingProxyType({})


class Survey(NamedTuple):
    """Pilot chains and what they show: ``rows`` are their possible draws, pooled."""

    integrand: Integrand
    chains: Array
    rows: Array
    ranges: counts.Ranges
    cost: float


def survey(density: Density, chains: Array | None, rng: np.random.Generator) -> Survey:
    """The integrand that suits some rough ``chains``, which are run here if none are given."""
    cost = microseconds(density) * (1 if density.differentiable else 2 * density.size + 1)
    chains = run_chains(density, cost, rng) if chains is None else chains
    rows = np.concatenate(chains)
    rows = rows[np.isfinite(density.log_density(rows))]
    ranges = counts.ranges(density, lambda: rows)
    symmetries = tuple(exchangeable(density, rows)) if len(rows) else ()
    integrand = Integrand(density, Turn.about(density, rows), ranges.limits, symmetries)
    return Survey(integrand, chains, rows, ranges, cost)


def run_chains(density: Density, cost: float, rng: np.random.Generator) -> Array:
    """Short chains, as (chain, draw, coordinate). ``cost`` is an evaluation's, in microseconds."""
    length = _CHAIN_ALLOWANCE / cost / (2 * _CHAINS * _LEAPFROGS_A_DRAW)
    draws, seed = int(np.clip(length, 60, 250)), int(rng.integers(2**31))
    if any(slot.discrete for slot in density.slots) or not density.differentiable:
        values = arrays(gibbs(density.model, seed=seed, draws=draws, chains=_CHAINS))
        rows = density.unconstrain({name: np.concatenate(x) for name, x in values.items()})
        return rows.reshape(_CHAINS, draws, -1)
    depth = 8 if length > 100 else 6
    return flat_draws(
        density,
        seed=seed,
        draws=draws,
        chains=_CHAINS,
        tune=draws,
        target_accept=0.8,
        maxdepth=depth,
    )[0]


def group_chains(integrand: Integrand, chains: Array, rng: np.random.Generator) -> list[Array]:
    """The chains' points, pooled by mode. A chain that is stuck, or lost in a foothill, goes."""
    groups: list[Array] = []
    for chain in chains:
        points = integrand.points(chain, rng)
        points = points[np.isfinite(integrand.log_density(points))]
        if len(points) < len(chain) // 2 or not np.all(np.ptp(points, axis=0) > 0):
            continue
        near = next((i for i, group in enumerate(groups) if not _apart(points, group)), None)
        if near is None:
            groups.append(points)
        else:
            groups[near] = np.vstack([groups[near], points])
    masses = [integrand.log_density(x).mean() + np.log(x.std(axis=0)).sum() for x in groups]
    least = max(masses, default=0) - _NEGLIGIBLE - chains.shape[2]
    return [group for group, mass in zip(groups, masses, strict=True) if mass > least]


def search(
    integrand: Integrand, groups: Sequence[Array], cost: float, rng: np.random.Generator
) -> list[Summits]:
    """Climb from the prior, directly and by tempering.

    A centred hierarchy has no maximum: every climb runs down its funnel, whichever mode the other
    variables are in. So the scales that ran away are tethered, and the climbs are made again.
    """
    count = int(np.clip(_SEARCH_ALLOWANCE / (cost + 1) / _EVALUATIONS_A_START, 12, 256))
    starts = integrand.points(starting_points(integrand.density, count, rng), rng)

    def climbed(tether: Mapping[int, tuple[float, float]]) -> Summits:
        moved = starts.copy()
        moved[:, list(tether)] = [centre for centre, _ in tether.values()]
        summits, heights = modes.search(_tethered(integrand, tether), moved, rng)
        if integrand.symmetries and len(summits):
            summits = integrand.points(integrand.rows(summits), rng)
        return Summits(summits, heights, tether)

    free = climbed({})
    tether = _runaways(integrand, free, max(groups, key=len)) if groups else {}
    return [free, climbed(tether)] if tether else [free]


def _runaways(
    integrand: Integrand, summits: Summits, bulk: Array
) -> dict[int, tuple[float, float]]:
    """The coordinates that lie far outside the bulk at the summits that tower over it."""
    # A normal's mode is d/2 above its typical draw.
    towering = summits.heights > np.median(integrand.log_density(bulk)) + bulk.shape[1] + _TOWERING
    if not towering.any():
        return {}
    centre, spread = np.median(bulk, axis=0), bulk.std(axis=0)
    distances = np.abs(summits.points[towering] - centre) / spread
    worst = np.unique(distances.argmax(axis=1)[distances.max(axis=1) > _RAN_AWAY])
    scales = (j for j in worst.tolist() if _is_bounded(integrand.density, j))
    return {j: (float(centre[j]), float(spread[j])) for j in scales}


def _is_bounded(density: Density, position: int) -> bool:
    """Whether a coordinate has a transform, as a scale does."""
    name = next(slot.name for slot in density.slots if position < slot.slice.stop)
    return density.model.rvs_to_transforms[density.model[name]] is not None


def _tethered(
    integrand: Integrand, tether: Mapping[int, tuple[float, float]]
) -> LogDensityAndGradient:
    held, centres = list(tether), np.array([centre for centre, _ in tether.values()])

    def function(points: Array) -> tuple[Array, Array]:
        values, gradients = integrand(points)
        strain = (points[:, held] - centres) / _TETHER
        gradients[:, held] -= strain / _TETHER
        return values - (strain**2).sum(axis=1) / 2, gradients

    return function


def highest_mode(integrand: Integrand, summits: Summits, rng: np.random.Generator) -> list[Array]:
    """A stand-in for chains that have all failed."""
    if not len(summits.points):
        raise InputError(
            "The model's density is 0 or NaN wherever it was tried; check that its priors allow "
            "the data, with model.debug()."
        )
    return draws_of([modes.laplace(integrand, summits.points[summits.heights.argmax()])], rng)


def neglected_modes(
    integrand: Integrand,
    summits: Summits,
    groups: Sequence[Array],
    log_weights: Callable[[Array], Array],
    log_evidence: float,
) -> list[modes.Mode]:
    """The modes that may hold some mass, and to which a proposal gives too few points."""
    points, heights, tether = summits
    if not len(points):
        return []
    typical = min(np.median(integrand.log_density(group)) for group in groups)
    high = heights > typical - _NEGLIGIBLE - points.shape[1]
    points, heights = points[high], heights[high]
    if len(points):
        missed = log_weights(points) > log_evidence + _LOG_NOTABLE_WEIGHT
        points, heights = points[missed], heights[missed]
    function = _tethered(integrand, tether)
    tops = modes.distinct(function, points, heights, _MOST_HILLS)
    found = [
        _released(modes.laplace(function, top, rounds=2), tether)
        for top in tops
        if not integrand.lost_to_rounding(top)
    ]
    return [
        mode
        for mode in found
        if mode.log_mass > log_evidence + _LOG_NOTABLE_MASS
        # A climb that stopped short, once polished, may have reached a mode that is known.
        and log_weights(mode.centre[None])[0] > log_evidence + _LOG_NOTABLE_WEIGHT
    ]


def _released(mode: modes.Mode, tether: Mapping[int, tuple[float, float]]) -> modes.Mode:
    """With the tethered coordinates as wide as they are in the bulk."""
    stretch = np.ones(mode.centre.size)
    stretch[list(tether)] = [spread / _TETHER for _, spread in tether.values()]
    root = stretch[:, None] * mode.root
    return modes.Mode(mode.centre, root, mode.log_mass + np.log(stretch).sum())


def draws_of(found: Sequence[modes.Mode], rng: np.random.Generator) -> list[Array]:
    """From each one's Laplace approximation."""
    return [mode.draw(max(_MODE_DRAWS, 4 * mode.centre.size), rng) for mode in found]


def _apart(one: Array, other: Array) -> bool:
    gaps = np.abs(one.mean(axis=0) - other.mean(axis=0))
    return bool(np.any(gaps > _APART * np.hypot(one.std(axis=0), other.std(axis=0))))
