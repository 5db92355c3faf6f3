"""The checks of a variable whose elements depend on one another.

The integral is by importance sampling. Weights above a cap are accounted for from the variable's
own draws, so both averages are of bounded terms and the standard error is valid; this is a bridge
estimator (Meng and Wong 1996). A Gaussian gets itself as the proposal, and a few counts are summed.

The generator is tested with no need of the integral: if its draws follow the density, a draw and
its successor under a Metropolis step are exchangeable (Gandy and Scott 2020).
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special, stats

from twinbayes._normalisation.measure import charts
from twinbayes._normalisation.measure.charts import Chart
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, with_error
from twinbayes._normalisation.measure.proposal import Proposal, candidates, gaussian
from twinbayes.values import Array, Point

MOST_ELEMENTS = 1000
_DRAWS, _FEWEST_DRAWS, _NUMBERS = 2**13, 2**10, 2**21  # rows in a batch, and its size at most
_MOST_BATCHES = 24
_AIM, _USEFUL_ERROR = 0.0017, 0.0025  # 0.01 nats is 6 and 4 of these standard errors
_CORRELATIONS = (0.0, 0.95)  # of a proposed move with its start, in the proposal's normal space
_FEWEST_MOVES = 200
_MOST_STATES = 2**18
_WALKERS, _SWEEPS = 2048, 150
# The search for other modes, by judgement: its radii are in sds, and the rise is in nats.
_RAYS, _RADII, _RISE = 128, np.geomspace(1, 1000, 48), 3.0


class _Weighed(NamedTuple):
    normal: Array
    log_weights: Array


def inspect(
    variable: Conditional,
    given: Point,
    transform: Any,
    example: Array | None,
    level: float,
    rng: np.random.Generator,
) -> list[Observation]:
    """Findings at one value of the parents. ``example`` is a value, if there is no generator."""
    count = int(np.clip(_NUMBERS // variable.size, _FEWEST_DRAWS, _DRAWS))
    generates = example is None
    seen = variable.draw(given, 2 * count, rng) if example is None else example[None]
    if variable.discrete:
        chart = charts.counts(variable, given, seen[0], rng)
    else:
        chart = charts.continuous(variable, given, transform, seen, generates)
    points = chart.coordinates(seen)
    if not np.isfinite(points).all():
        return [Observation("density", "untested", "has values on the edge of its support")]
    if (lost := np.isneginf(chart.log_density(points[:count])).mean()) > 0.01:
        detail = f"has {lost:.2g} of its draws where its density is 0"
        return [Observation("generator", "fail", detail) if generates and lost < 1 else _NO_MASS]

    proposal = _exact_gaussian(chart, points, rng)
    if not generates:
        points = _explore(chart, points[0], proposal, rng)
    pilot, fresh = np.array_split(points, 2)
    proposal = proposal or min(candidates(pilot), key=lambda fit: _misfit(fit, chart, fresh[:1024]))

    def weigh(rows: Array) -> _Weighed:
        normal, log_proposal = proposal.to_normal(rows)
        log_weights = chart.log_density(rows) - log_proposal
        return _Weighed(normal, np.where(np.isnan(log_weights), -np.inf, log_weights))

    def propose(normal: Array) -> Array:
        return weigh(proposal.from_normal(normal)).log_weights

    own, found = weigh(fresh), []
    if generates:
        found.append(_generator(own, propose, level, rng))
    exact = generates and found[0].outcome == "pass"
    summed = _enumerate(chart, points) if variable.discrete else None
    total, error = summed or _integrate(own, propose, exact, rng)
    density = _density(total, error, variable.discrete, level)
    if density.outcome == "fail" and total < 1 and not generates and _rises(chart, points, rng):
        detail = f"{density.detail} around one mode, and seems to have others"
        density = Observation("density", "untested", f"{detail}; a generator would show where")
    return [density, *found]


_NO_MASS = Observation("density", "untested", "has no positive density at its own values")


def _misfit(proposal: Proposal, chart: Chart, points: Array) -> float:
    """The Kullback–Leibler divergence, but for a constant, with its outliers capped."""
    gap = chart.log_density(points) - proposal.to_normal(points)[1]
    gap = gap[np.isfinite(gap)]
    return float(np.minimum(gap, np.median(gap) + 20).mean()) if gap.size else np.inf


def _exact_gaussian(chart: Chart, points: Array, rng: np.random.Generator) -> Proposal | None:
    """The Gaussian that the density is, if its third differences along some lines vanish."""
    centre, size = np.median(points, axis=0), points.shape[1]
    scale = points.std(axis=0) if len(points) > 1 else np.ones(size)
    lines = centre + np.arange(4.0)[:, None, None] * scale * rng.standard_normal((3, size))
    values = chart.log_density(lines.reshape(-1, size)).reshape(4, -1)
    flat = np.abs(np.diff(values, 3, axis=0)) <= 1e-8 * np.abs(np.diff(values, 2, axis=0)[0])
    if chart.gradient is not None and np.isfinite(values).all() and flat.all():
        with suppress(NotImplementedError, np.linalg.LinAlgError):
            slopes = chart.gradient(centre + np.vstack([np.zeros(size), np.diag(scale)]))
            factor = np.linalg.cholesky((slopes[0] - slopes[1:]) / scale[:, None])
            mean = centre + linalg.cho_solve((factor, True), slopes[0])
            root = linalg.solve_triangular(factor, np.eye(size), lower=True).T
            return Proposal([gaussian(mean, root)])
    return None


def _explore(chart: Chart, start: Array, known: Proposal | None, rng: np.random.Generator) -> Array:
    """Rough draws, by differential evolution (ter Braak 2006), to fit a proposal to."""
    shape = (_WALKERS, len(start))
    if known:
        return known.from_normal(rng.standard_normal(shape))
    walkers = start + rng.standard_normal(shape) * np.logspace(-3, 1, _WALKERS)[:, None]
    values, kept = chart.log_density(walkers), []
    for sweep in range(_SWEEPS):
        if sweep % 10 == 0 and sweep < _SWEEPS // 2:  # stragglers join the others
            behind = ~(values > np.median(values[np.isfinite(values)]) - 10 - 2 * len(start))
            leaders = rng.choice(np.flatnonzero(~behind), behind.sum())
            walkers[behind], values[behind] = walkers[leaders], values[leaders]
        step = rng.choice(
            [2.38 / np.sqrt(2 * len(start)), 0.1, 1], (_WALKERS, 1), p=[0.8, 0.1, 0.1]
        )
        moved = walkers + step * (rng.permutation(walkers) - rng.permutation(walkers))
        proposed = chart.log_density(moved)
        taken = -rng.exponential(size=_WALKERS) < proposed - values
        walkers[taken], values[taken] = moved[taken], proposed[taken]
        if sweep >= 2 * _SWEEPS // 3 and sweep % 6 == 0:
            kept.append(walkers.copy())
    return np.vstack(kept)


def _rises(chart: Chart, points: Array, rng: np.random.Generator) -> bool:
    """Whether the density, having fallen, rises again along some ray from the points' centre."""
    directions = points.std(axis=0) * rng.standard_normal((_RAYS, points.shape[1]))
    rays = np.median(points, axis=0) + _RADII[:, None, None] * directions
    values = chart.log_density(rays.reshape(-1, points.shape[1])).reshape(rays.shape[:2])
    return bool(np.any(values > np.minimum.accumulate(values) + _RISE))


def _enumerate(chart: Chart, points: Array) -> tuple[float, float] | None:
    """The sum over a box around the draws, if it is small and has next to no mass on its faces."""
    low, high = np.round(points.min(axis=0)), np.round(points.max(axis=0))
    margin = 1 + (high - low) // 3
    if np.prod(high - low + 2 * margin + 1) > _MOST_STATES:
        return None
    axes = [np.arange(a, b + 1) for a, b in zip(low - margin, high + margin, strict=True)]
    states = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    masses = np.exp(chart.log_density(states))
    on_faces = masses[((states == low - margin) | (states == high + margin)).any(axis=1)].sum()
    return (float(masses.sum()), float(on_faces)) if on_faces < TOLERANCE / 10 else None


def _integrate(
    own: _Weighed, propose: Callable[[Array], Array], exact: bool, rng: np.random.Generator
) -> tuple[float, float]:
    """Z = E_q[min(w, cap)] / E_p[min(1, cap / w)], and its standard error.

    Unless the variable's own draws are ``exact``, all that the denominator corrects is in doubt.
    """
    log_cap = np.quantile(own.log_weights, 0.995, method="higher")
    reached = np.exp(np.minimum(0, log_cap - own.log_weights))
    doubt = stats.sem(reached) if exact else 1 - reached.mean()
    weights = np.empty(0)
    for batch in range(1, _MOST_BATCHES + 1):
        log_weights = propose(rng.standard_normal(own.normal.shape))
        weights = np.append(weights, np.exp(np.minimum(0, log_weights - log_cap)))
        noise = stats.sem(weights) / weights.mean()
        hopeless = not noise * np.sqrt(batch / _MOST_BATCHES) < 2 * _USEFUL_ERROR
        if np.hypot(noise, doubt) < _AIM or noise < doubt / 2 or hopeless:
            break
    total = float(np.exp(log_cap) * weights.mean() / reached.mean())
    return total, total * float(np.hypot(noise, doubt))


def _density(total: float, error: float, discrete: bool, level: float) -> Observation:
    if not np.isfinite(total + error):
        detail = "could not be integrated, as happens if a logp is not −∞ outside its support"
        return Observation("density", "untested", detail)
    detail = f"{'sums' if discrete else 'integrates'} to {with_error(total, error)}"
    relative = error / total if total else np.inf
    # A large error is itself poorly known, so only a gross departure counts then.
    critical = stats.norm.isf(level / 2) if relative < 4 * _USEFUL_ERROR else 10
    if relative < 0.2 and abs(np.log(total)) > TOLERANCE + critical * relative:
        return Observation("density", "fail", detail, total, error)
    if relative <= _USEFUL_ERROR:
        return Observation("density", "pass", detail, total, error)
    return Observation("density", "untested", f"{detail}, which is too rough to show a small slip")


def _generator(
    own: _Weighed, propose: Callable[[Array], Array], level: float, rng: np.random.Generator
) -> Observation:
    """Under exchangeability each change is symmetric about 0, so Σd / √Σd² is sub-Gaussian."""
    scores, moves = [], 0
    for rho in _CORRELATIONS:
        moved = rho * own.normal + np.sqrt(1 - rho**2) * rng.standard_normal(own.normal.shape)
        log_weights = propose(moved)
        rise = log_weights - own.log_weights
        taken = -rng.exponential(size=len(rise)) < rise
        change = _features(moved[taken]) - _features(own.normal[taken])
        # Rounding alone moves the weights of an exact proposal.
        change = np.column_stack([change, np.round(np.tanh(rise[taken]), 6)])
        scores.append(np.nan_to_num(change.sum(axis=0) / np.linalg.norm(change, axis=0)))
        moves = max(moves, int(taken.sum()))
    z = np.concatenate(scores)
    if 2 * z.size * special.ndtr(-np.abs(z).max()) < level:
        detail = f"has draws that do not follow its density (z = {np.abs(z).max():.1f})"
        return Observation("generator", "fail", detail)
    if moves < _FEWEST_MOVES:
        return Observation(
            "generator", "untested", "has a density too irregular to test draws against"
        )
    return Observation(
        "generator", "pass", f"has {len(own.normal):,} draws that follow its density"
    )


def _features(normal: Array) -> Array:
    """Location, spread and the correlation of neighbours: of each coordinate, and over all."""
    z = np.clip(normal, -4, 4)
    each = [z, z**2, z[:, 1:] * z[:, :-1]]
    return np.column_stack([*each, *(part.sum(axis=1) for part in each)])
