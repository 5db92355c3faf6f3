"""Linear regression with a Gaussian prior on the coefficients."""

from typing import NamedTuple

import numpy as np
import pymc as pm

from twinbayes.models import correlated, linear
from twinbayes.models.compression import Design
from twinbayes.models.correlated import Correlated
from twinbayes.models.noise import add_noise
from twinbayes.values import Array


def plain(X: np.ndarray, y: np.ndarray, prior_sd: float, noise_sd: float) -> pm.Model:
    """y ~ Normal(intercept + X w, noise_sd), with wⱼ ~ Normal(0, prior_sd)."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        intercept = pm.Flat("intercept")
        w = pm.Normal("w", mu=0, sigma=prior_sd, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


class Independent(NamedTuple):
    """wⱼ ~ Normal(meanⱼ, sdⱼ)."""

    mean: Array
    sd: Array


def build(
    prior: Independent | Correlated,
    design: Design,
    noise_prior: float | tuple[float, float],
    intercept: linear.Intercept,
) -> pm.Model:
    """y ~ Normal(intercept + X w, σ). If σ is free, it is the unit of the other priors."""
    with pm.Model() as model:
        noise = add_noise(noise_prior)
        if isinstance(prior, Independent):
            mean, sd = pm.Data("prior_mean", prior.mean), pm.Data("prior_sd", prior.sd)
            dist = pm.Normal.dist(mean, sd * noise.unit, shape=prior.mean.size)
            root = np.diag(1 / prior.sd)
        else:
            dist, root = correlated.dist(prior, noise.unit), prior.root
        w = linear.add_coefficients(dist, design, noise, intercept, prior.mean, root)
        linear.observe(design, noise, intercept, w)
    return model
