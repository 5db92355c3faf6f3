"""The ridge prior under which the data are most probable."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from twinbayes.analytic import ridge
from twinbayes.analytic.gaussian_weights import independent
from twinbayes.analytic.rows import Intercept, Rows
from twinbayes.values import Array, InputError

_STEP = 0.5  # of the grid of log sds. The evidence can have several peaks, each wider than this
_LEVEL = 1e-7  # nats within which a peak is no higher than the plateau at an end of the grid
_ROUNDING = 1e-14  # of the mean of y: what centring may leave of a constant


class Best(NamedTuple):
    """``prior_sd`` is 0 if no coefficient helps. ``noise_sd`` is None if it was integrated out.

    The evidence is a maximum, and so flatters this model in a comparison with a fixed one.
    """

    prior_sd: float
    noise_sd: float | None
    max_log_evidence: float


def maximise(rows: Rows, noise: float | tuple[float, float] | None, intercept: Intercept) -> Best:
    """Search over the ratio of prior sd to noise sd. If ``noise`` is None, maximise over it too."""

    def at(log_ratio: float) -> Best:
        return _with_ratio(float(np.exp(log_ratio)), rows, noise, intercept)

    grid = _log_ratios(rows, noise)
    log_values = np.array([at(point).max_log_evidence for point in grid])
    if log_values.max() <= log_values[0] + _LEVEL:
        return at(grid[0])._replace(prior_sd=0.0)
    if log_values.max() <= log_values[-1] + _LEVEL:
        raise _fitted_exactly()
    peaks = grid[1:-1][
        (log_values[1:-1] > log_values[:-2] + _LEVEL) & (log_values[1:-1] >= log_values[2:])
    ]
    tops = [
        optimize.minimize_scalar(
            lambda x: -at(x).max_log_evidence,
            bounds=(peak - _STEP, peak + _STEP),
            options={"xatol": 1e-9},
        )
        for peak in {*peaks, grid[log_values.argmax()]}
    ]
    return at(min(tops, key=lambda top: top.fun).x)


def _with_ratio(
    ratio: float, rows: Rows, noise: float | tuple[float, float] | None, intercept: Intercept
) -> Best:
    known = noise if isinstance(noise, float) else None
    sd = np.full(rows.columns, ratio * (known or 1))
    if noise is not None:
        prior = independent(0 * sd, sd, noise, intercept)
        return Best(float(sd[0]), known, ridge.log_evidence(prior, rows))
    in_noise_units = independent(0 * sd, sd, 1.0, intercept)
    misfit = ridge.fit(in_noise_units, rows).misfit
    if misfit <= rows.n * (_ROUNDING * rows.mean[-1]) ** 2:
        raise _fitted_exactly()
    best = float(np.sqrt(misfit / (rows.n - in_noise_units.flat)))
    return Best(ratio * best, best, ridge.log_evidence(in_noise_units._replace(noise=best), rows))


def _log_ratios(rows: Rows, noise: float | tuple[float, float] | None) -> Array:
    """From a prior that holds every coefficient at 0 to one that restrains none."""
    *lengths, of_y = np.hypot(np.linalg.norm(rows.root, axis=0), np.sqrt(rows.n) * rows.mean)
    lengths = [length for length in lengths if length] or [1.0]
    guess = np.sqrt(noise[1] / noise[0]) if isinstance(noise, tuple) else noise
    signal = max(1.0, of_y / guess) if guess else 1.0
    return np.arange(
        np.log(1e-6 / signal / max(lengths)), np.log(1e12 * signal / min(lengths)), _STEP
    )


def _fitted_exactly() -> InputError:
    return InputError(
        "The evidence is highest with no noise at all, as the model can fit y exactly; "
        "give noise_sd or noise_prior."
    )
