"""The mean of a multivariate normal whose covariance is known."""

import numpy as np
import pymc as pm

from twinbayes.models._extensions.multinormal import inverse, lower_root
from twinbayes.models._extensions.whitening import whitened
from twinbayes.values import Array


def plain(
    data: np.ndarray, cov: np.ndarray, prior_mean: np.ndarray, prior_cov: np.ndarray
) -> pm.Model:
    """μ ~ Normal(prior_mean, prior_cov), and each row of the data ~ Normal(μ, cov)."""
    coords = {"row": range(data.shape[0]), "column": range(data.shape[1])}
    with pm.Model(coords=coords) as model:
        mu = pm.MvNormal("mu", mu=prior_mean, cov=prior_cov, dims="column")
        pm.MvNormal("x", mu=mu, cov=cov, observed=data, dims=("row", "column"))
    return model


def build(prior_mean: Array, prior_cov: Array, data: Array, cov: Array) -> pm.Model:
    """μ ~ N(prior_mean, prior_cov), and each row of the data ~ N(μ, cov)."""
    centre, whiten = _rough_posterior(prior_mean, prior_cov, data, cov)
    with pm.Model() as model:
        prior = pm.MvNormal.dist(pm.Data("prior_mean", prior_mean), pm.Data("prior_cov", prior_cov))
        matrices = pm.Data("mu_whiten", whiten), pm.Data("mu_colour", inverse(whiten))
        mu = whitened("mu", prior, pm.Data("mu_centre", centre), 1.0, matrices)
        if len(data):  # PyTensor cannot solve for no rows
            pm.MvNormal("x", mu, pm.Data("cov", cov), observed=pm.Data("rows", data))
    return model


def _rough_posterior(
    prior_mean: Array, prior_cov: Array, data: Array, cov: Array
) -> tuple[Array, Array]:
    """The centre and whitening matrix that precondition the sampler. Its target ignores them."""
    of_prior, of_row = (inverse(np.linalg.cholesky(each)) for each in (prior_cov, cov))
    whiten = lower_root(np.vstack([of_prior, np.sqrt(len(data)) * of_row]))
    slope, colour = of_row.T @ of_row @ (data - prior_mean).sum(axis=0), inverse(whiten)
    return prior_mean + colour @ (colour.T @ slope), whiten
