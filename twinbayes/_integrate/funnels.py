"""Look for mass down the necks of funnels, which chains seldom enter and a flow then lacks.

No straight line stays inside a neck, and an ascent runs through it to where there is no mass. So
each coordinate that may be a scale is moved along its axis, and the effects follow it by Laplace's
approximation. Points of that approximation measure the mass at each place without bias.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._integrate.budget import Budget
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes._integrate.proposals.laplace import Laplace
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import LOG_THIN, Trial
from twinbayes.values import Array

# In sds of the rough draws. The mass of a neck falls only exponentially in the log of its scale.
_EDGES = np.sinh(np.linspace(-3.9, 3.9, 20))
_PLACES, _WIDTHS = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
_EACH = 4  # points at a place
_FEW, _MOST_SCALES = 3, 16  # coordinates
_DRAWS = 256
_LOG_NEGLIGIBLE = -16.0  # a share of the mass


def effects(target: Target, position: int) -> list[Array]:
    """The variables that can be integrated out beside one coordinate, the largest first.

    A few bounded coordinates are left out, as they may be the scale of a funnel with no mode.
    """
    variables = (
        x[x != position]
        for x in sorted(target.variables.values(), key=len, reverse=True)
        if x.size and x[0] not in target.ranges
        if x.size > _FEW or x[0] not in np.asarray(target.bounded)
    )
    return [x for x in variables if x.size]


def missed_neck(
    trial: Trial, draws: Array, least: float, budget: Budget, rng: np.random.Generator
) -> tuple[Array, float]:
    """Rough draws of the heaviest neck that gets too few points, and its share of the mass.

    There are no draws if that is under the ``least``.
    """
    target, outer = trial.sampler.target, trial.sampler.conditional.outer
    allowed = budget.spent + budget.share(1 / 4, 1 / 4, 2**14)
    worst: tuple[float, int, Laplace, Array] | None = None
    for position in _scales(target) if target.function else ():
        variables = effects(target, position)
        # The funnel of a latent block has been integrated away.
        if position not in outer or not any(x[0] in outer for x in variables):
            continue
        laplace = Laplace.of(target, target.interactions(), variables, draws)
        if budget.spent + len(_PLACES) * (laplace.price + _EACH * (1 + trial.price)) > allowed:
            break
        shares = _missed_shares(trial, laplace, position, draws, budget, rng)
        if shares.sum() > (worst[0] if worst else 0):
            worst = shares.sum(), position, laplace, shares
    if not worst:
        return draws[:0], 0.0
    share, position, laplace, shares = worst
    count = max(_DRAWS, 4 * len(outer))
    if share < least or count * laplace.price > budget.share(1, 1 / 4, 2**16):
        return draws[:0], share
    # The neck goes on beyond its heaviest part, and its proposal has to as well.
    chosen = rng.choice(len(shares), count, p=softmax(np.log(shares) / 2))
    places = _EDGES[chosen] + _WIDTHS[chosen] * rng.random(count)
    some = draws[rng.integers(len(draws), size=count)]
    points, log_ratios = _points(laplace, _moved(some, position, places, draws), 1, rng)
    return points[log_ratios > -np.inf], share


def _scales(target: Target) -> list[int]:
    """The coordinates that may be scales: first those with a transform, and the smallest first."""
    bounded = np.isin(np.arange(target.size), target.bounded)
    variables = [x for x in target.variables.values() if x.size and x[0] not in target.ranges]
    variables.sort(key=lambda x: (x.size > _FEW, not bounded[x[0]], x.size))
    return [i for x in variables if x.size <= _FEW or bounded[x[0]] for i in x][:_MOST_SCALES]


def _missed_shares(
    trial: Trial,
    laplace: Laplace,
    position: int,
    draws: Array,
    budget: Budget,
    rng: np.random.Generator,
) -> Array:
    """The share of the mass at each place that the weighted points are unlikely to land on."""
    spread = np.fmax(draws.std(axis=0), 1e-300)[laplace.outer]
    offsets = (draws - np.median(draws, axis=0))[:, laplace.outer] / spread
    centre = np.tile(draws[np.abs(offsets).sum(axis=1).argmin()], (len(_PLACES), 1))
    points, log_masses = _points(laplace, _moved(centre, position, _PLACES, draws), _EACH, rng)
    log_masses += np.log(_WIDTHS).repeat(_EACH)
    if not np.isfinite(log_masses[np.abs(_PLACES.repeat(_EACH)) < 0.5]).all():
        return np.zeros(len(_PLACES))  # the bulk has no mode to follow
    log_shares = log_masses - logsumexp(log_masses)
    counted = np.flatnonzero(log_shares > _LOG_NEGLIGIBLE)
    log_weights = trial.sampler.weigh(points[counted], rng)[0] - trial.log_integral
    expected = log_shares[counted] + np.log(_EACH * trial.points_wanted(budget)) - log_weights
    shares = np.zeros(len(points))
    thin = counted[(log_weights > LOG_THIN) & (expected < 2)]
    shares[thin] = np.exp(log_shares[thin])
    shares = shares.reshape(-1, _EACH).sum(axis=1)
    heaviest = points[_EACH * shares.argmax()]
    return shares * (shares.any() and not laplace.target.lost_to_rounding(heaviest))


def _moved(points: Array, position: int, places: Array, draws: Array) -> Array:
    low, centre, high = np.quantile(draws[:, position], [0.16, 0.5, 0.84])
    points = points.copy()
    points[:, position] = centre + places * (high - low) / 2
    return points


def _points(
    laplace: Laplace, at: Array, each: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """With the effects drawn anew, ``each`` times a row, and log p − log q(effects)."""
    rows = np.arange(len(at)).repeat(each)
    given = laplace.given(at[:, laplace.outer]).take(rows)
    z = rng.standard_normal(given.modes.shape)
    points = laplace.join(at[rows][:, laplace.outer], given.modes + given.offsets(z))
    log_ratios = laplace.target.log_density(points) - log_normal(z.T) + given.log_volumes
    return points, np.where((log_ratios < np.inf) & ~given.unresolved, log_ratios, -np.inf)
