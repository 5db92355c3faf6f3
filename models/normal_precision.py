"""The precision matrix of a multivariate normal whose mean is known."""

import pymc as pm
import pytensor.tensor as pt

from twinbayes.models._extensions.multinormal import RootNormal, wishart
from twinbayes.values import Array


def build(nu: float, scale: Array, data: Array, mean: Array) -> pm.Model:
    """Λ ~ Wishart(ν, scale), and each row of the data ~ N(mean, Λ⁻¹)."""
    with pm.Model() as model:
        root = pt.linalg.cholesky(wishart("precision", nu, scale, data - mean))
        RootNormal("x", pm.Data("mean", mean), root, observed=pm.Data("rows", data))
    return model
