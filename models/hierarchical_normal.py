"""Groups whose estimates have known sds, and whose true effects share a normal distribution."""

from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models._extensions.conditional_scores import ConditionalScores
from twinbayes.models._extensions.whitening import whitened, whitened_flat
from twinbayes.values import Array, Prior


def plain(y: np.ndarray, sd: np.ndarray, mean_sd: float = 5.0, scale: float = 5.0) -> pm.Model:
    """The eight schools, in the non-centred form."""
    with pm.Model(coords={"group": range(len(y))}) as model:
        mu = pm.Normal("mu", mu=0, sigma=mean_sd)
        tau = pm.HalfCauchy("tau", beta=scale)
        offset = pm.Normal("offset", mu=0, sigma=1, dims="group")
        theta = pm.Deterministic("theta", mu + tau * offset, dims="group")
        pm.Normal("y", mu=theta, sigma=sd, observed=y, dims="group")
    return model


def build(
    y: Array,
    sd: Array,
    mean_prior: Literal["flat"] | tuple[float, float],
    scale_prior: Prior | float,
) -> pm.Model:
    """θⱼ ~ Normal(μ, τ). μ and θ are sampled as standard scores given the variables before them."""
    with pm.Model() as model:
        estimates, errors = pm.Data("y_data", y), pm.Data("y_sd", sd)
        if isinstance(scale_prior, Prior):
            tau = scale_prior.build("tau")
        else:
            tau = pm.Data("known_tau", scale_prior)
        theta = mu = _add_mean(mean_prior, estimates, 1 / (errors**2 + tau**2))

        def bulk(mu: Any, tau: Any) -> tuple[Any, Any]:
            own_share = tau**2 / (errors**2 + tau**2)
            return mu + own_share * (estimates - mu), errors * pt.sqrt(own_share)

        if scale_prior:
            scores = ConditionalScores(bulk)
            theta = pm.Normal("theta", mu, tau, shape=y.size, default_transform=scores)
        pm.Normal("y", theta, errors, observed=estimates)
    return model


def _add_mean(prior: Literal["flat"] | tuple[float, float], y: Any, precisions: Any) -> Any:
    total, pull = precisions.sum(), (precisions * y).sum()
    if prior == "flat":
        return whitened_flat("mu", pull / total, total**-0.5)
    mean, sd = pm.Data("mu_mean", prior[0]), pm.Data("mu_sd", prior[1])
    total, pull = total + sd**-2, pull + mean * sd**-2
    return whitened("mu", pm.Normal.dist(mean, sd), pull / total, total**-0.5)
