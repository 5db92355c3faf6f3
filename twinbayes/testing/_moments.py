"""A test of a stated mean and sd that keeps its level however heavy the tails are.

A sample variance has no standard error without a fourth moment. So the draws are winsorised, which
bounds them and gives their averages a valid standard error. What winsorising removes is an integral
of the quantile function over the two tails, and that is bracketed by its Riemann sums.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from twinbayes.values import Array, Marginal

# Tail probabilities, from where the draws are winsorised to where quantiles lose their accuracy.
_STEPS_A_DECADE = 10
_TAILS = 0.025 * np.logspace(0, -6, 6 * _STEPS_A_DECADE + 1)
_MOMENT_PER_CDF_ERROR = 5.0  # twice a Gaussian's sd over its peak density, as a square doubles it
_ROUNDING = 1e-9


def wrong_moment(
    name: str, marginal: Marginal, draws: Array, cdf_error: float, level: float
) -> str:
    """A sentence on a moment that independent ``draws`` contradict; empty if there is none."""
    mean, sd = (np.asarray(moment, dtype=float) for moment in (marginal.mean(), marginal.std()))
    tails = _TAILS.reshape((-1,) + (1,) * mean.ndim)
    lower, upper = (np.asarray(marginal.ppf(q), dtype=float) for q in (tails, 1 - tails))
    winsorised = np.clip(draws, lower[0], upper[0])
    critical = stats.norm.isf(level / (4 * max(1, mean.size)))
    with np.errstate(all="ignore"):
        for statistic, power, stated in (("mean", 1, 0.0), ("sd", 2, sd**2)):

            def centred(x: Array, power: int = power) -> Array:
                return (x - mean) ** power

            values = centred(winsorised)
            se = np.hypot(
                values.std(axis=0) / np.sqrt(len(values)),
                _MOMENT_PER_CDF_ERROR * cdf_error * np.abs(values).mean(axis=0),
            )
            slack = critical * se + (_ROUNDING * np.abs(mean)) ** power
            least, most = values.mean(axis=0) + _excess(centred, lower) + _excess(centred, upper)
            least, most = least - slack, most + slack
            if (wrong := np.isfinite(mean + stated) & ((stated < least) | (stated > most))).any():
                at = np.unravel_index(np.argmax(wrong), mean.shape)
                ends = np.array([least[at], most[at]])
                low, high = ends + mean[at] if power == 1 else np.sqrt(np.maximum(ends, 0))
                element = name + (f"[{', '.join(map(str, at))}]" if at else "")
                return (
                    f"The {statistic} of {element} is given as {(mean, sd)[power - 1][at]:.6g}, "
                    f"but the exact draws put it between {low:.6g} and {high:.6g}."
                )
    return ""


def _excess(function: Callable[[Array], Array], quantiles: Array) -> Array:
    """Lower and upper bounds on what winsorising one tail takes from the function's mean."""
    gain = function(quantiles) - function(quantiles[0])
    widths = -np.diff(_TAILS).reshape((-1,) + (1,) * (gain.ndim - 1))
    steps = np.sort([gain[:-1] * widths, gain[1:] * widths], axis=0)
    # Beyond the last quantile a power tail's decades form a geometric series; twice its sum is
    # allowed. If they do not shrink, that side has no bound.
    outer = np.abs(steps).max(axis=0)
    last = outer[-_STEPS_A_DECADE:].sum(axis=0)
    ratio = last / outer[-2 * _STEPS_A_DECADE : -_STEPS_A_DECADE].sum(axis=0)
    beyond = np.where(ratio < 1, 2 * last * ratio / (1 - ratio), np.where(last > 0, np.inf, 0))
    beyond = np.copysign(beyond, gain[-1])
    return steps.sum(axis=1) + np.stack([np.minimum(beyond, 0), np.maximum(beyond, 0)])
