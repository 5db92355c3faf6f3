"""The Bayesian t-test: any prior on the effect size, and Jeffreys' on the noise."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes.models import jeffreys, linear
from twinbayes.models._extensions.whitening import whitened
from twinbayes.models.compression import Design
from twinbayes.values import InputError, Prior
from twinbayes.values.shrinkage import JEFFREYS


def plain(x: np.ndarray, scale: float = 0.5**0.5) -> pm.Model:
    """One sample: x ~ Normal(noise_sd · effect_size, noise_sd), with a Cauchy effect size."""
    with pm.Model(coords={"observation": range(len(x))}) as model:
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        effect_size = pm.Cauchy("effect_size", alpha=0, beta=scale)
        pm.Normal("y", mu=noise_sd * effect_size, sigma=noise_sd, observed=x, dims="observation")
    return model


def plain_two_samples(x: np.ndarray, y: np.ndarray, scale: float = 0.5**0.5) -> pm.Model:
    """The means of x and y differ by noise_sd · effect_size, and the intercept is that of all."""
    values = np.concatenate([x, y])
    in_x = np.arange(len(values)) < len(x)
    with pm.Model(coords={"observation": range(len(values))}) as model:
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        effect_size = pm.Cauchy("effect_size", alpha=0, beta=scale)
        intercept = pm.Flat("intercept")
        mu = intercept + noise_sd * effect_size * (in_x - in_x.mean())
        pm.Normal("y", mu=mu, sigma=noise_sd, observed=values, dims="observation")
    return model


def build(
    design: Design, prior: Prior | float, side: int, mu: float, *, two_samples: bool
) -> pm.Model:
    """A regression on one column, of ones or of centred group codes, with the slope mu + σδ.

    A number as the ``prior`` of δ is the scale of a Cauchy. ``side`` is ±1 to keep one side of it.
    """
    with pm.Model() as model:
        noise = jeffreys.add_noise(JEFFREYS, design)
        if isinstance(prior, Prior):
            effect = _add_one_side(prior, side) if side else prior.build("effect_size")
        else:
            effect = _add_cauchy(design, prior, side, mu, noise.sd, two_samples) if prior else 0
        slope = pm.Data("null_value", mu) + noise.sd * effect
        linear.observe(design, noise, "flat" if two_samples else None, slope[None])
    return model


def _add_one_side(prior: Prior, side: int) -> Any:
    """The prior builds its variable in a model of its own, and PyMC truncates a copy of that."""
    with pm.Model(model=None) as trial:
        whole = prior.build("effect_size")
    if trial.basic_RVs != [whole] or trial.potentials:
        raise InputError(
            "alternative cuts the prior to one side, but its build makes more than one PyMC "
            "distribution; give a prior whose support is that side already."
        )
    for data in trial.data_vars:
        pm.modelcontext(None).register_data_var(data)
    lower, upper = (end if np.isfinite(end) else None for end in prior.support or (-np.inf, np.inf))
    bounds = (0.0, upper) if side > 0 else (lower, 0.0)
    return pm.Truncated("effect_size", whole.owner.clone().default_output(), *bounds)


def _add_cauchy(
    design: Design, scale: float, side: int, mu: float, sd: Any, two_samples: bool
) -> Any:
    width = pm.Data("prior_scale", scale)
    if side > 0:
        return pm.HalfCauchy("effect_size", width)
    if side < 0:
        return pm.Truncated("effect_size", pm.Cauchy.dist(0, width), upper=0, initval=-scale)
    # The data fix σδ, so δ is sampled about its estimate for the current σ. That estimate is shrunk
    # as under a normal prior, whose variance grows with t as a Cauchy prior's influence fades.
    rows = design.factor[:, 1:] + np.outer(design.factor[:, 0], design.origin)
    column, response = rows[int(two_samples) :].T
    size = column @ column
    estimate = column @ response / size - mu
    t_squared = design.n * size * estimate**2 / np.square(response - column * (estimate + mu)).sum()
    kept = 1 / (1 + 1 / (size * scale**2 + (t_squared / 4) ** 2))
    centre = pm.Data("shrunk_difference", kept * estimate) / sd
    spread = pm.Data("effect_size_sd", np.sqrt(kept / size))
    return whitened("effect_size", pm.Cauchy.dist(0, width), centre, spread)
