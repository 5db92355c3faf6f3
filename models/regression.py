"""Linear regression with known noise and any prior on the coefficients."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import linear
from twinbayes.models._extensions.whitening import whitened
from twinbayes.models.compression import Design
from twinbayes.models.noise import Noise, add_noise
from twinbayes.values import Array, Prior
from twinbayes.values.shrinkage import Horseshoe, SpikeAndSlab


def build(
    prior: Prior | SpikeAndSlab | Horseshoe,
    design: Design,
    noise_sd: float,
    intercept: linear.Intercept,
) -> pm.Model:
    """y ~ Normal(intercept + X w, noise_sd), with independent coefficients."""
    p = design.origin.size - 1
    with pm.Model() as model:
        noise = add_noise(noise_sd)
        if isinstance(prior, SpikeAndSlab):
            included = pm.Bernoulli("included", pm.Data("inclusion", prior.inclusion), shape=p)
            w = _add_scaled(
                pm.Data("slab_sd", prior.slab_sd) * included, design, noise_sd, intercept
            )
        elif isinstance(prior, Horseshoe):
            local = pm.HalfCauchy("local_scale", 1, shape=p)
            w = _add_scaled(
                pm.Data("global_scale", prior.scale) * local, design, noise_sd, intercept
            )
        else:
            w = _add_independent(prior, design, noise, intercept)
        linear.observe(design, noise, intercept, w)
    return model


def _add_scaled(scales: Any, design: Design, noise_sd: float, intercept: linear.Intercept) -> Any:
    """w = scales · unscaled, where ``unscaled`` is standard normal a priori.

    Given the scales its posterior is Gaussian, and the sampler sees it whitened by that Gaussian.
    So there is no funnel, and the other coefficients follow at once when a column enters or leaves.
    """
    rows = _rows_without_intercept(design, noise_sd, intercept) / noise_sd
    X, y = rows[:, :-1], rows[:, -1]
    gram, pull = pm.Data("w_gram", X.T @ X), scales * pm.Data("w_pull", X.T @ y)
    identity = np.eye(X.shape[1])
    whiten = pt.linalg.cholesky(identity + scales[:, None] * gram * scales).T
    colour = pt.linalg.solve_triangular(whiten, identity, lower=False)
    centre = pt.dot(colour, pt.dot(pull, colour))
    unscaled = whitened(
        "unscaled", pm.Normal.dist(shape=len(identity)), centre, 1.0, (whiten, colour)
    )
    return pm.Deterministic("w", scales * unscaled)


def _rows_without_intercept(design: Design, noise_sd: float, intercept: linear.Intercept) -> Array:
    """The compressed [X, y]. Only its first row, that of the means, involves the intercept."""
    rows = design.factor[:, 1:] + np.outer(design.factor[:, 0], design.origin)
    if intercept == "flat":
        return rows[1:]
    mean, sd, *_ = intercept or (0.0, 0.0)
    rows[0, -1] -= design.factor[0, 0] * mean
    rows[0] /= np.hypot(1, design.factor[0, 0] * sd / noise_sd)
    return rows


def _add_independent(
    prior: Prior, design: Design, noise: Noise, intercept: linear.Intercept
) -> Any:
    """Whitened if the prior is one variable on the whole line, and else as it builds itself."""
    p = design.origin.size - 1
    with pm.Model(model=None) as trial:
        w = prior.build("w", shape=p)
    if trial.basic_RVs != [w] or trial.potentials or trial.rvs_to_transforms[w] is not None:
        return prior.build("w", shape=p)
    for data in trial.data_vars:
        pm.modelcontext(None).register_data_var(data)
    low, median, high = _rough_quantiles(prior, [0.16, 0.5, 0.84])
    likeness = np.full(p, median), np.eye(p) * 2 / (high - low)
    return linear.add_coefficients(w, design, noise, intercept, *likeness)


def _rough_quantiles(prior: Prior, levels: list[float]) -> Array:
    offsets = np.geomspace(1e-30, 1e30, 3000)
    x = np.unique(np.add.outer([0, *prior.knots], np.r_[-offsets, offsets]))
    with np.errstate(all="ignore"):
        mass = np.nan_to_num(np.exp(prior.log_density((x[1:] + x[:-1]) / 2)), posinf=0) * np.diff(x)
    return np.interp(levels, mass.cumsum() / mass.sum(), x[1:])
