"""The posterior of one real parameter under any prior, by adaptive quadrature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from twinbayes._numerics import line
from twinbayes._numerics.axis import Place
from twinbayes.values import Array, Prior

# The logs of the smallest float64 with all its digits, and of the smallest of all.
_LOG_SMALLEST_NORMAL, _LOG_SMALLEST = -708.0, -745.0
# Round figures: the posterior mass that may lie in that range, and how far below it, in nats, a
# log density must reach to show that it was computed as a log and not by way of the density.
_NEGLIGIBLE_MASS, _BEYOND_UNDERFLOW = 1e-9, 50


def update(prior: Prior, log_likelihood: Callable[[Place], Array] | None = None) -> line.Posterior:
    """The posterior; without a likelihood, the prior itself."""
    # The prior is integrated first. Its integral is known to be 1, which would reveal a missed
    # mode, and its subintervals then start the posterior's quadrature.
    alone = line.normalise(prior.log_density, prior.support or (-np.inf, np.inf), prior.knots)
    if log_likelihood is None:
        return alone
    posterior = line.posterior(alone.axis, prior.log_density, log_likelihood, alone.integral.edges)
    error = posterior.error + abs(alone.integral.log_value)
    return replace(posterior, error=np.inf if _stopped_by_underflow(prior, posterior) else error)


def _stopped_by_underflow(prior: Prior, posterior: line.Posterior) -> bool:
    """Whether the mass lies where a prior written as log(pdf) underflows."""
    with np.errstate(all="ignore"):
        values = prior.log_density(posterior.axis.place(posterior.integral.nodes.ravel()).x)
    weights = np.nan_to_num(posterior.integral.weights.ravel())
    subnormal = (values < _LOG_SMALLEST_NORMAL) & (values > -np.inf)
    return bool(
        weights[subnormal].sum() > _NEGLIGIBLE_MASS
        and values[subnormal].min() > _LOG_SMALLEST - _BEYOND_UNDERFLOW
    )
