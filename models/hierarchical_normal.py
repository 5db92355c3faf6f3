"""Groups whose true effects share a normal distribution, seen through known or unknown noise."""

from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import jeffreys, noise
from twinbayes.models._extensions.conditional_scores import ConditionalScores
from twinbayes.models._extensions.whitening import whitened, whitened_flat
from twinbayes.values import Array, Prior
from twinbayes.values.shrinkage import JEFFREYS

type MeanPrior = Literal["flat"] | tuple[float, float]


def plain(y: np.ndarray, sd: np.ndarray, mean_sd: float = 5.0, scale: float = 5.0) -> pm.Model:
    """The eight schools, in the non-centred form."""
    with pm.Model(coords={"group": range(len(y))}) as model:
        mu = pm.Normal("mu", mu=0, sigma=mean_sd)
        tau = pm.HalfCauchy("tau", beta=scale)
        offset = pm.Normal("offset", mu=0, sigma=1, dims="group")
        theta = pm.Deterministic("theta", mu + tau * offset, dims="group")
        pm.Normal("y", mu=theta, sigma=sd, observed=y, dims="group")
    return model


def plain_rows(
    y: np.ndarray, group: np.ndarray, mean_sd: float = 5.0, scale: float = 5.0
) -> pm.Model:
    """Raw rows, each with the index of its group, and a noise that is unknown too."""
    with pm.Model(coords={"group": range(group.max() + 1), "row": range(len(y))}) as model:
        mu = pm.Normal("mu", mu=0, sigma=mean_sd)
        tau = pm.HalfCauchy("tau", beta=scale)
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        offset = pm.Normal("offset", mu=0, sigma=1, dims="group")
        theta = pm.Deterministic("theta", mu + tau * offset, dims="group")
        pm.Normal("y", mu=theta[group], sigma=noise_sd, observed=y, dims="row")
    return model


def build(y: Array, sd: Array, mean_prior: MeanPrior, scale_prior: Prior | float) -> pm.Model:
    """Each group has one estimate, with a known standard error."""
    with pm.Model() as model:
        estimates, errors = pm.Data("y_data", y), pm.Data("y_sd", sd)
        theta = _add_effects(estimates, errors, y.size, mean_prior, scale_prior)
        pm.Normal("y", theta, errors, observed=estimates)
    return model


def build_rows(
    y: Array,
    group: Array,
    mean_prior: MeanPrior,
    scale_prior: Prior | float,
    noise_prior: Prior | tuple[float, float],
) -> pm.Model:
    """``noise_prior`` is that of the noise sd, or the (shape, scale) of its square."""
    sizes = np.bincount(group)
    means = np.bincount(group, y) / sizes
    within = np.square(y - means[group]).sum() / max(y.size - sizes.size, 1)
    guess = within or np.var(y) or 1.0
    with pm.Model() as model:
        if isinstance(noise_prior, Prior):
            sd = noise_prior.build("noise_sd")
        elif noise_prior == JEFFREYS:
            sd = jeffreys.add_flat_log_variance(guess, y.size).sd
        else:
            sd = noise.add_noise(noise_prior).sd
        estimates, errors = (
            pm.Data("group_means", means),
            pm.Data("group_se", (guess / sizes) ** 0.5),
        )
        theta = _add_effects(estimates, errors, sizes.size, mean_prior, scale_prior)
        centres = theta[pm.Data("group_index", group)] if scale_prior else theta
        pm.Normal("y", centres, sd, observed=pm.Data("y_data", y), shape=y.size)
    return model


def _add_effects(
    estimates: Any, errors: Any, size: int, mean_prior: MeanPrior, scale_prior: Prior | float
) -> Any:
    """θⱼ ~ Normal(μ, τ). μ and θ are sampled as standard scores given the variables before them.

    The groups' ``estimates`` and ``errors`` only shape those scores, so a guess will do.
    """
    if isinstance(scale_prior, Prior):
        tau = scale_prior.build("tau")
    else:
        tau = pm.Data("known_tau", scale_prior)
    mu = _add_mean(mean_prior, estimates, 1 / (errors**2 + tau**2))
    if not scale_prior:
        return mu

    def bulk(mu: Any, tau: Any) -> tuple[Any, Any]:
        own_share = tau**2 / (errors**2 + tau**2)
        return mu + own_share * (estimates - mu), errors * pt.sqrt(own_share)

    return pm.Normal("theta", mu, tau, shape=size, default_transform=ConditionalScores(bulk))


def _add_mean(prior: MeanPrior, y: Any, precisions: Any) -> Any:
    total, pull = precisions.sum(), (precisions * y).sum()
    if prior == "flat":
        return whitened_flat("mu", pull / total, total**-0.5)
    mean, sd = pm.Data("mu_mean", prior[0]), pm.Data("mu_sd", prior[1])
    total, pull = total + sd**-2, pull + mean * sd**-2
    return whitened("mu", pm.Normal.dist(mean, sd), pull / total, total**-0.5)
