"""Look for mass down the necks of funnels, which chains seldom enter and a flow then lacks.

No straight line stays inside a neck, and an ascent runs through it to where there is no mass. So
some rough draws are led outward along each coordinate that may be a scale, by sequential Monte
Carlo (Del Moral, Doucet and Jasra 2006). The effects shrink along with it, Hamiltonian moves mend
the rest, and the weights give the marginal density on the way.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._integrate.budget import Budget
from twinbayes._integrate.hamiltonian import Position, adapted, transition
from twinbayes._integrate.proposals.architecture import scale_setters_first
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import LOG_THIN, Trial
from twinbayes._numerics.weights import resample
from twinbayes.values import Array

_FEW, _MOST_SCALES = 3, 16  # coordinates
_MOST_EFFECTS, _MOST_POWER = 6, 2.0  # variables that follow a scale, and how fast
_PARTICLES, _WEIGHED = 32, 4
_MOST_STEPS, _LEAPFROGS = 64, 4
_WIDE = 16.0  # sds: a chart so wide makes the kernel's steps those of a plain leapfrog
# A path is then about a quarter of a turn. Half of one would only change the effects' signs.
_ANGLE = np.pi / 2 / _LEAPFROGS / _WIDE
_LOG_NEGLIGIBLE = -13.0  # a share of the mass
_DRAWS = 256


class _Slab(NamedTuple):
    """Particles between two values of a scale, and the share of the mass that lies there."""

    points: Array
    mass: float


def missed_neck(
    trial: Trial,
    draws: Array,
    least: float,
    evaluations: float,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """Rough draws of the heaviest neck that gets too few points, and the share of all such.

    There are no draws if that neck has under the ``least`` share.
    """
    target, allowed = trial.sampler.target, budget.spent + evaluations
    necks = []
    for position, side in ((i, side) for i in _scales(trial, draws) for side in (-1, 1)):
        slabs = []
        for slab in _outward(target, draws, position, side, rng):
            slabs.append(slab)
            if budget.spent > allowed:
                break
        if slabs and (missed := _missed_parts(trial, slabs, budget, rng)):
            necks.append(missed)
        if budget.spent > allowed:
            break
    shares = [sum(slab.mass for slab in neck) for neck in necks]
    if max(shares, default=0) < least:
        return draws[:0], sum(shares)
    # A neck goes on beyond its heaviest part, and its proposal has to as well.
    slabs = necks[np.argmax(shares)]
    weights = np.sqrt([slab.mass for slab in slabs]).repeat(_PARTICLES)
    chosen = rng.choice(len(weights), max(_DRAWS, 4 * target.size), p=weights / weights.sum())
    return np.vstack([slab.points for slab in slabs])[chosen], sum(shares)


def _scales(trial: Trial, draws: Array) -> list[int]:
    """The outer coordinates that the draws show to be scales, and then those that may be."""
    target, conditional = trial.sampler.target, trial.sampler.conditional
    bounded = np.isin(np.arange(target.size), target.bounded)
    outer = np.intersect1d(conditional.outer, target.continuous)
    variables = [x for x in target.variables.values() if x.size and x[0] in outer]
    # The funnel of a latent block has been integrated away, so there must be other effects.
    others = any(x.size > 1 for x in variables) if len(conditional.latent) else len(outer) > 1
    if not (others and target.function):
        return []
    variables.sort(key=lambda x: (x.size > _FEW, not bounded[x[0]], x.size))
    shown = outer[scale_setters_first(draws[:, outer].T)[:_FEW]].tolist()
    declared = [i for x in variables if x.size <= _FEW or bounded[x[0]] for i in x.tolist()]
    return list(dict.fromkeys([shown[0], *declared[:_MOST_SCALES], *shown]))


def _outward(
    target: Target, draws: Array, position: int, side: int, rng: np.random.Generator
) -> Iterator[_Slab]:
    """From one sd beside the median of a coordinate, until the mass is negligible."""
    order = np.argsort(-side * draws[:, position])
    low, high = np.quantile(draws[:, position], [0.16, 0.84])
    first = max(int(0.16 * len(draws)) - _PARTICLES // 2, 0)
    points = draws[order[(first + np.arange(_PARTICLES)) % len(draws)]]
    if not (sd := (high - low) / 2) > 0:
        return
    log_density, angles = np.log(0.24 / sd), np.full(_PARTICLES, _ANGLE)  # as for a normal
    values, gradients = target(points)
    others = (np.setdiff1d(x, [position, *target.discrete]) for x in target.variables.values())
    effects = sorted((x for x in others if x.size > 1), key=len)[-_MOST_EFFECTS:]
    for _ in range(_MOST_STEPS):
        powers, noise = _powers(effects, position, points, gradients)
        length = 1 / max(noise, 2 / sd)  # so that the log weights change by about one nat
        points[:, position] += side * length
        for each, log_factor in zip(effects, side * length * powers, strict=True):
            points[:, each] += np.expm1(log_factor) * _deviations(points[:, each])
            values = values - (len(each) - 1) * log_factor  # the Jacobian
        new, gradients = target(points)
        log_ratios = np.where(new - values < np.inf, new - values, -np.inf)
        log_density += logsumexp(log_ratios) - np.log(_PARTICLES)
        if not log_density + np.log(sd) > _LOG_NEGLIGIBLE:
            return
        kept = resample(softmax(log_ratios), _PARTICLES, rng)
        points, values, gradients, moved = _moved(
            target, position, points[kept], new[kept], gradients[kept], angles, rng
        )
        angles = adapted(angles, moved).clip(_ANGLE / 4, _ANGLE)
        yield _Slab(points.copy(), float(np.exp(min(log_density, 100)) * length))


def _powers(
    effects: list[Array], position: int, points: Array, gradients: Array
) -> tuple[Array, float]:
    """How each variable's spread is to follow the scale, and the sd of the log weights' slope then.

    Moved alone, the scale of n effects could take steps of only 1 / √n. The powers are those that
    make the slope vary least, which is a regression.
    """
    columns = [np.vecdot(_deviations(points[:, x]), gradients[:, x]) for x in effects]
    slopes = np.array([*columns, gradients[:, position]])
    slopes = _deviations(np.nan_to_num(slopes, nan=0, posinf=0, neginf=0).clip(-1e100, 1e100))
    powers = np.linalg.lstsq(slopes[:-1].T, -slopes[-1])[0].clip(-_MOST_POWER, _MOST_POWER)
    return powers, float(np.std(slopes[-1] + powers @ slopes[:-1]))


def _deviations(x: Array) -> Array:
    return x - x.mean(axis=1, keepdims=True)


def _moved(
    target: Target,
    position: int,
    points: Array,
    values: Array,
    gradients: Array,
    angles: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    """One transition of all but that coordinate, on the scales that the gradients show."""
    scales = _WIDE / np.sqrt(np.nanmean(gradients**2, axis=0))
    scales[~np.isfinite(scales)] = scales[position] = scales[target.discrete] = 0

    def chart(y: Array) -> Position:
        values, gradients = target(moved := points + scales * y)
        by_y = np.where(scales > 0, scales * gradients, 0) + y
        # The gradients go along with the points, so that a refused move keeps its own.
        return Position.of(y, np.hstack([moved, gradients]), values + np.vecdot(y, y) / 2, by_y)

    y, by_y = np.zeros(points.shape), np.where(scales > 0, scales * gradients, 0)
    start = Position.of(y, np.hstack([points, gradients]), values, by_y)
    momentum = rng.standard_normal(y.shape) * (scales > 0)
    end, _, moved = transition(chart, start, momentum, 1, angles, _LEAPFROGS, rng)
    points, gradients = np.hsplit(end.points, 2)
    return points, end.log_ratio - np.vecdot(end.y, end.y) / 2, gradients, moved


def _missed_parts(
    trial: Trial, slabs: list[_Slab], budget: Budget, rng: np.random.Generator
) -> list[_Slab]:
    """Those with the mass that the weighted points are unlikely to land on."""
    some = np.vstack([slab.points[:: _PARTICLES // _WEIGHED] for slab in slabs])
    log_weights = trial.sampler.weigh(some, rng)[0].reshape(-1, _WEIGHED) - trial.log_integral
    masses = np.array([slab.mass for slab in slabs])
    expected = np.log(masses * trial.points_wanted(budget))[:, None] - log_weights
    masses *= np.mean((log_weights > LOG_THIN) & (expected < 2), axis=1)
    if not masses.any() or trial.sampler.target.lost_to_rounding(slabs[masses.argmax()].points[0]):
        return []
    return [slab._replace(mass=x) for slab, x in zip(slabs, masses, strict=True) if x]
