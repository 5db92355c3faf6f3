"""Linear regression under Zellner's g-prior, with g known or not, and any columns optional."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import auxiliary, correlated, inclusion
from twinbayes.models._extensions.whitening import whitened
from twinbayes.values import Array
from twinbayes.values.shrinkage import GPrior


def plain(X: np.ndarray, y: np.ndarray, scale: float = 2**0.5 / 4) -> pm.Model:
    """The prior of Zellner and Siow: w ~ N(0, g σ² (XᵀX)⁻¹), with an inverse gamma g."""
    centred = X - X.mean(axis=0)
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        intercept = pm.Flat("intercept")
        g = pm.InverseGamma("g", alpha=0.5, beta=len(y) * scale**2 / 2)
        precision = centred.T @ centred / (g * noise_sd**2)
        w = pm.MvNormal("w", mu=np.zeros(X.shape[1]), tau=precision, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def add_coefficients(prior: GPrior, rows: Array, unit: Any, n: int) -> Any:
    """Add any g, and w ~ N(0, g unit² (XᵀX)⁻¹), for ``rows`` = [X, y] and n rows of data."""
    g = add_g(prior, n)
    if np.any(prior.inclusion < 1):
        return _add_optional(prior, rows[:, :-1], rows[:, -1], g, unit)
    factor = np.linalg.qr(rows, mode="r")[: rows.shape[1] - 1]
    factor *= np.sign(np.diag(factor))[:, None]
    root, response = factor[:, :-1], factor[:, -1]
    # Given g and σ the posterior is normal, with the prior's own shape.
    kept, inverse = g / (1 + g), np.triu(np.linalg.inv(root))
    matrices = pm.Data("w_whiten", root), pm.Data("w_colour", inverse)
    centre = kept * pm.Data("least_squares", inverse @ response)
    return whitened("w", dist(root, unit * pt.sqrt(g)), centre, unit * pt.sqrt(kept), matrices)


def add_g(prior: GPrior, n: int) -> Any:
    """Known, or InverseGamma(½, n scale²/2)."""
    if prior.scale is None:
        return pm.Data("known_g", prior.g)
    return pm.InverseGamma("g", 0.5, pm.Data("g_scale", n * prior.scale**2 / 2))


def dist(root: Array, unit: Any) -> Any:
    """N(0, unit² (rootᵀ root)⁻¹), for a triangular ``root``."""
    log_det = np.log(np.abs(np.diag(root))).sum()
    parts = correlated.Correlated(np.zeros(len(root)), root, np.linalg.inv(root), log_det)
    return correlated.dist(parts, unit)


def _add_optional(prior: GPrior, root: Array, response: Array, g: Any, unit: Any) -> Any:
    """w = unit √g L⁻ᵀ unscaled on the columns that are in, where L Lᵀ is their XᵀX.

    ``unscaled`` is standard normal a priori, and is whitened by its posterior given the rest. So
    the other coefficients follow at once when a column enters or leaves.
    """
    p, lengths = root.shape[1], np.maximum(np.linalg.norm(root, axis=0), 1e-100)
    columns = root / lengths
    taken = inclusion.add(prior.inclusion, prior.terms, independent=columns)
    gram = taken[:, None] * pm.Data("w_gram", columns.T @ columns) * taken + np.eye(p) * (1 - taken)
    lower = pt.linalg.cholesky(gram)
    pull = taken * pm.Data("w_pull", columns.T @ response)
    centre = pt.linalg.solve_triangular(lower, pull, lower=True) * pt.sqrt(g) / (1 + g) / unit
    spread = (1 + g * taken) ** -0.5
    matrices = np.eye(p) / spread, np.eye(p) * spread
    unscaled = whitened("unscaled", pm.Normal.dist(shape=p), centre, 1.0, matrices)
    direction = pt.linalg.solve_triangular(lower.T, taken * unscaled, lower=False)
    scales = unit * pt.sqrt(g) / pm.Data("x_lengths", lengths)
    w = pm.Deterministic("w", scales * direction)
    inclusion.declare_given(w)
    auxiliary.declare(unscaled, auxiliary.standard_normal_unless, taken, lower.T @ (w / scales))
    return w
