"""Linear regression under the Gaussian prior that is equivalent to stopping descent early.

analytic/early_stopping.py derives the prior.
"""

import numpy as np
import pymc as pm

from twinbayes.models import linear, ridge
from twinbayes.models.compression import Design
from twinbayes.models.correlated import Correlated
from twinbayes.values import Array


def plain(X: np.ndarray, y: np.ndarray, step_size: float, steps: int, noise_sd: float) -> pm.Model:
    """The regression whose posterior mean of w is where gradient descent from zero stops."""
    centred = X - X.mean(axis=0)
    contraction = np.eye(X.shape[1]) - step_size * centred.T @ centred
    growth = sum(np.linalg.matrix_power(contraction, -t) for t in range(1, steps + 1))
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        intercept = pm.Flat("intercept")
        w = pm.MvNormal("w", mu=0, cov=noise_sd**2 * step_size * growth, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def build(
    directions: Array,
    sd: Array,
    design: Design,
    noise: float | tuple[float, float],
    intercept: linear.Intercept,
) -> pm.Model:
    """directionsⱼ · w ~ Normal(0, sdⱼ), for orthonormal ``directions``."""
    root, inverse = directions / sd[:, None], directions.T * sd
    prior = Correlated(np.zeros(sd.size), root, inverse, -np.log(sd).sum())
    return ridge.build(prior, design, noise, intercept)
