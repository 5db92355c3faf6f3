"""The precision matrix of a multivariate normal whose mean is known."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models._extensions.multinormal import RootNormal, wishart
from twinbayes.values import Array


def plain(data: np.ndarray, mean: np.ndarray, nu: int, scale: np.ndarray) -> pm.Model:
    """Λ ~ Wishart(ν, scale), and each row of the data ~ Normal(mean, Λ⁻¹)."""
    if nu != int(nu):
        raise ValueError(f"nu is {nu}, and pm.Wishart would drop its fraction.")
    n, d = data.shape
    coords = {"row": range(n), "column": range(d), "other_column": range(d)}
    with pm.Model(coords=coords) as model:
        precision = pm.Wishart("precision", nu=nu, V=scale, dims=("column", "other_column"))
        pm.MvNormal("x", mu=mean, tau=precision, observed=data, dims=("row", "column"))
    return model


def build(nu: float, scale: Array, data: Array, mean: Array) -> pm.Model:
    """Λ ~ Wishart(ν, scale), and each row of the data ~ N(mean, Λ⁻¹)."""
    with pm.Model() as model:
        root = pt.linalg.cholesky(wishart("precision", nu, scale, data - mean))
        RootNormal("x", pm.Data("mean", mean), root, observed=pm.Data("rows", data))
    return model
