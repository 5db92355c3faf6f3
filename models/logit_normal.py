"""The logit-normal prior: a probability whose log odds are normal.

``build`` adds the prior alone, for any_prior.py.
"""

from typing import Any

import pymc as pm


def plain(heads: int, tails: int, mean: float = 0.0, sd: float = 1.0) -> pm.Model:
    """The coin, with log θ / (1 − θ) ~ Normal(mean, sd)."""
    with pm.Model() as model:
        theta = pm.LogitNormal("theta", mu=mean, sigma=sd)
        pm.Binomial("heads", n=heads + tails, p=theta, observed=heads)
    return model


def build(name: str, mean: float, sd: float, shape: int | tuple[int, ...] = ()) -> Any:
    """Add a logit-normal variable to the open model."""
    mu, sigma = pm.Data(f"{name}_prior_mean", mean), pm.Data(f"{name}_prior_sd", sd)
    return pm.LogitNormal(name, mu, sigma, shape=shape)
