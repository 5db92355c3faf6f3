"""What the families that are integrated by quasi-Monte Carlo do alike with their weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from twinbayes._numerics import sobol
from twinbayes._numerics.quasi_monte_carlo import Summary
from twinbayes.values import Array

USEFUL_SE, USEFUL_CDF_ERROR = 0.01, 0.005
_MOST_SHARE = 0.002  # of the total weight in one point; beyond it the errors are themselves unsure
_REPLICATES, _PAIRS = 32, 64  # independent scrambles, and the pairs of each in a block
_CHEAP_TRIES, _MOST_TRIES = 16, 1000  # for each independent draw
_PILOT_POINTS = 2**15
_ADVICE = "Try fewer columns, less alike ones, or a prior with lighter tails."


def with_missed_mass(summary: Summary, missed: float) -> Summary:
    """Mass that no point reached is an error of the integral, and of every CDF."""
    return summary._replace(
        se=summary.se + missed,
        marginals=tuple(replace(x, cdf_error=x.cdf_error + missed) for x in summary.marginals),
        cdf_error=summary.cdf_error + missed,
    )


def details(summary: Summary, components: int, advice: str = _ADVICE) -> dict[str, Any]:
    """The fields of an ``Estimate``. It is not reliable if the weights were too uneven."""
    share = float(np.exp(summary.log_top_weight)) / summary.points
    reliable = bool(
        summary.se <= USEFUL_SE and summary.cdf_error <= USEFUL_CDF_ERROR and share <= _MOST_SHARE
    )
    doubt = (
        f"The reference cannot reach a useful error: after {summary.points:,} points it is "
        f"{summary.se:.1g} in the log evidence and {summary.cdf_error:.1g} in the CDFs, and one "
        f"point holds {share:.2%} of the weight. {advice}"
    )
    counts = {"points": summary.points, "proposals": components, "largest_weight_share": share}
    return {
        "method": "quasi-Monte Carlo",
        "reliable": reliable,
        "warnings": () if reliable else (doubt,),
        "diagnostics": counts,
    }


def by_rejection(
    transport: Callable[[Array], tuple[Array, ...]],
    dimension: int,
    summary: Summary,
    size: int,
    rng: np.random.Generator,
) -> list[Array]:
    """Independent draws, under the largest weight that any Sobol point had.

    If that is large, the bound is lowered until it cuts off half as much mass as the CDFs' error.
    ``transport`` turns uniforms into arrays with a row for each point, the log weights last.
    """
    tries, kept = min(np.exp(summary.log_top_weight), _MOST_TRIES), 0
    if tries > _CHEAP_TRIES:
        pilot = np.random.default_rng(0).uniform(2.0**-53, 1, (_PILOT_POINTS, dimension))
        weights = np.exp(transport(pilot)[-1] - summary.log_integral)
        bounds = np.geomspace(_CHEAP_TRIES, tries, 16)
        cut_off = np.maximum(weights - bounds[:, None], 0).mean(1)
        tries = bounds[cut_off <= summary.cdf_error / 2].min(initial=tries)
    batches: list[list[Array]] = []
    while kept < size or not batches:
        count = int(min(1.1 * tries * (size - kept) + 16, 2**13))
        *draws, log_weight = transport(rng.uniform(2.0**-53, 1, (dimension, count)).T)
        accepted = log_weight + rng.exponential(size=count) > summary.log_integral + np.log(tries)
        batches.append([x[accepted] for x in draws])
        kept += accepted.sum()
    return [np.concatenate(x)[:size] for x in zip(*batches, strict=True)]


def antithetic_integral(
    weigh: Callable[[Array], Array], dimension: int, goal: float, most_points: int, seed: int
) -> tuple[float, float]:
    """The log mean weight and its error, from Sobol points and their mirror images.

    About a mode, most of a weight's variation is odd, and cancels within each pair (Geweke 1988).
    The first coordinate picks a mixture's component, and is not mirrored. ``weigh`` gives two rows:
    the log weights, and the logs of a control variate whose mean is 1.
    """
    rngs = np.random.default_rng([seed, 1]).spawn(_REPLICATES)
    streams = [sobol.stream(dimension, rng) for rng in rngs]
    log_sums, blocks = np.full((2, _REPLICATES), -np.inf), 0
    while True:
        for _ in range(blocks or 1):
            uniforms = np.vstack([stream(_PAIRS) for stream in streams])
            mirrored = np.column_stack([uniforms[:, 0], 1 - uniforms[:, 1:]])
            found = weigh(np.vstack([uniforms, mirrored])).reshape(2, 2, _REPLICATES, _PAIRS)
            log_sums = np.logaddexp(log_sums, logsumexp(found, axis=(1, 3)))
        blocks = 2 * blocks or 1
        log_means = log_sums - np.log(2 * _PAIRS * blocks)
        top = log_means[0].max()
        mean, se = _controlled(np.exp(log_means[0] - top), np.expm1(log_means[1]))
        if se <= goal * mean or 2 * _PAIRS * _REPLICATES * blocks >= most_points:
            return float(top + np.log(mean)), se / mean


def _controlled(estimates: Array, controls: Array) -> tuple[float, float]:
    """The regression of the estimates on controls of mean 0: its intercept, with its error."""
    centred = controls - controls.mean()
    spread = centred @ centred or 1.0
    slope = centred @ estimates / spread
    variance = (estimates - slope * controls).var(ddof=2)
    leverage = 1 / estimates.size + controls.mean() ** 2 / spread
    return float(estimates.mean() - slope * controls.mean()), float(np.sqrt(variance * leverage))
