"""Linear regression with a Laplace prior on each coefficient (Park and Casella 2008)."""

import numpy as np
import pymc as pm

from twinbayes.models import linear
from twinbayes.models.compression import Design
from twinbayes.models.noise import add_noise
from twinbayes.values import Array


def plain(X: np.ndarray, y: np.ndarray, prior_scale: float, noise_sd: float) -> pm.Model:
    """y ~ Normal(intercept + X w, noise_sd), with wⱼ ~ Laplace(0, prior_scale)."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        intercept = pm.Flat("intercept")
        w = pm.Laplace("w", mu=0, b=prior_scale, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def build(
    scale: Array, design: Design, noise: float | tuple[float, float], intercept: linear.Intercept
) -> pm.Model:
    """wⱼ ~ Laplace(0, scaleⱼ), in units of the noise sd if that is free."""
    with pm.Model() as model:
        sigma = add_noise(noise)
        prior = pm.Laplace.dist(0, pm.Data("prior_scale", scale) * sigma.unit, shape=scale.size)
        # A normal of the same variance, 2 scale², preconditions the sampler.
        same_variance = np.zeros(scale.size), np.diag(1 / (np.sqrt(2) * scale))
        w = linear.add_coefficients(prior, design, sigma, intercept, *same_variance)
        linear.observe(design, sigma, intercept, w)
    return model
