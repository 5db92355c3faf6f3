"""A multivariate normal with neither its mean nor its precision known."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models._extensions.multinormal import RootNormal, wishart
from twinbayes.models._extensions.whitening import whitened
from twinbayes.values import Array


def plain(
    data: np.ndarray, prior_mean: np.ndarray, kappa: float, nu: int, scale: np.ndarray
) -> pm.Model:
    """Λ ~ Wishart(ν, scale), μ ~ Normal(prior_mean, (κΛ)⁻¹), and each row ~ Normal(μ, Λ⁻¹)."""
    if nu != int(nu):
        raise ValueError(f"nu is {nu}, and pm.Wishart would drop its fraction.")
    n, d = data.shape
    coords = {"row": range(n), "column": range(d), "other_column": range(d)}
    with pm.Model(coords=coords) as model:
        precision = pm.Wishart("precision", nu=nu, V=scale, dims=("column", "other_column"))
        mu = pm.MvNormal("mu", mu=prior_mean, tau=kappa * precision, dims="column")
        pm.MvNormal("x", mu=mu, tau=precision, observed=data, dims=("row", "column"))
    return model


def build(prior_mean: Array, kappa: float, nu: float, scale: Array, data: Array) -> pm.Model:
    """Λ ~ Wishart(ν, scale), μ ~ N(prior_mean, (κΛ)⁻¹), and each row of the data ~ N(μ, Λ⁻¹)."""
    # The sampler moves μ relative to this centre and in units of Λ: a non-centred parametrisation
    # (Papaspiliopoulos, Roberts and Sköld 2007), which removes the funnel between the two.
    weight = kappa + len(data)
    centre = (kappa * prior_mean + data.sum(axis=0)) / weight
    deviations = np.vstack([data - centre, np.sqrt(kappa) * (prior_mean - centre)])
    with pm.Model() as model:
        root = pt.linalg.cholesky(wishart("precision", nu, scale, deviations))
        prior_root = pt.sqrt(pm.Data("kappa", float(kappa))) * root
        prior = RootNormal.dist(pm.Data("prior_mean", prior_mean), prior_root)
        matrices = root.T, pt.linalg.solve_triangular(root, np.eye(len(scale)), lower=True).T
        spread = pm.Data("mu_spread", weight**-0.5)
        mu = whitened("mu", prior, pm.Data("mu_centre", centre), spread, matrices)
        RootNormal("x", mu, root, observed=pm.Data("rows", data))
    return model
