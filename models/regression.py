"""Linear regression under any prior on the coefficients, with known or unknown noise."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import auxiliary, g_prior, inclusion, jeffreys, linear
from twinbayes.models._extensions.whitening import whitened
from twinbayes.models.compression import Design
from twinbayes.models.noise import Noise
from twinbayes.values import Array, Prior
from twinbayes.values.shrinkage import GPrior, Horseshoe, Lasso, Ridge, SpikeAndSlab

type AnyPrior = Prior | SpikeAndSlab | Horseshoe | Ridge | Lasso | GPrior


def plain(X: np.ndarray, y: np.ndarray, df: float, scale: float) -> pm.Model:
    """Student-t coefficients in units of the noise sd, whose variance has Jeffreys' prior."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        intercept = pm.Flat("intercept")
        w = pm.StudentT("w", nu=df, mu=0, sigma=scale * noise_sd, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def plain_horseshoe(X: np.ndarray, y: np.ndarray, scale: float) -> pm.Model:
    """The horseshoe with its scales and the noise all unknown, in the non-centred form."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        log_noise_variance = pm.Flat("log_noise_variance")  # density 1/variance
        noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_noise_variance / 2))
        intercept = pm.Flat("intercept")
        global_scale = pm.HalfCauchy("global_scale", beta=scale)
        local_scale = pm.HalfCauchy("local_scale", beta=1, dims="column")
        unscaled = pm.Normal("unscaled", mu=0, sigma=1, dims="column")
        w = pm.Deterministic("w", noise_sd * global_scale * local_scale * unscaled, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def build(
    prior: AnyPrior,
    design: Design,
    noise_sd: float | tuple[float, float],
    intercept: linear.Intercept,
) -> pm.Model:
    """y ~ Normal(intercept + X w, σ). ``noise_sd`` is σ, or the (shape, scale) of its square."""
    with pm.Model() as model:
        noise = jeffreys.add_noise(noise_sd, design)
        rows = rows_without_intercept(design, noise.known or 1.0, intercept)
        w = add_coefficients(prior, rows, noise, design.n) if rows.shape[1] > 1 else None
        linear.observe(design, noise, intercept, w)
    return model


def add_coefficients(prior: AnyPrior, rows: Array, noise: Noise, n: int) -> Any:
    """Add ``w``. The likelihood is about exp(−‖rows · (w, −1)‖²/2), in the priors' unit."""
    p = rows.shape[1] - 1
    match prior:
        case GPrior():
            return g_prior.add_coefficients(prior, rows, noise.unit, n)
        case SpikeAndSlab(slab_sd, chances, terms):
            included = inclusion.add(chances, terms)
            w = _add_scaled(pm.Data("slab_sd", slab_sd) * included, rows, noise.unit)
            inclusion.declare_given(w)
            return w
        case Horseshoe(scale):
            local = pm.HalfCauchy("local_scale", 1, shape=p)
            overall = _scale("global_scale", scale)
            w = _add_scaled(overall * local, rows, noise.unit)
            auxiliary.declare(local, auxiliary.horseshoe_scale, w / (overall * noise.unit))
            return w
        case Ridge(mean, sd):
            centre, scales = pm.Data("prior_mean", mean), _scale("prior_sd", sd) * np.ones(p)
            shifted = rows - np.outer(rows[:, :-1] @ mean, np.eye(p + 1)[p])
            dist = pm.Normal.dist(centre, scales * noise.unit, shape=p)
            return _add_like_normal(dist, centre, scales, shifted, noise.unit)
        case Lasso(width):
            scales = _scale("prior_scale", width) * np.ones(p)
            dist = pm.Laplace.dist(0, scales * noise.unit, shape=p)
            return _add_like_normal(dist, 0.0, np.sqrt(2) * scales, rows, noise.unit)
    return _add_independent(prior, rows, noise)


def rows_without_intercept(design: Design, unit: float, intercept: linear.Intercept) -> Array:
    """The compressed [X, y] over ``unit``. Only the first row, of means, involves the intercept."""
    rows = design.factor[:, 1:] + np.outer(design.factor[:, 0], design.origin)
    if intercept == "flat":
        return rows[1:] / unit
    mean, sd, *_ = intercept or (0.0, 0.0)
    rows[0, -1] -= design.factor[0, 0] * mean
    rows[0] /= np.hypot(1, design.factor[0, 0] * sd / unit)
    return rows / unit


def _scale(name: str, given: Prior | Array | float) -> Any:
    return given.build(name) if isinstance(given, Prior) else pm.Data(name, given)


def _given_scales(scales: Any, rows: Array) -> tuple[Any, Any, Any]:
    """The mean, whitening and colouring of the posterior of w/scales, if that is N(0, I)."""
    X, y = rows[:, :-1], rows[:, -1]
    gram, pull = pm.Data("w_gram", X.T @ X), scales * pm.Data("w_pull", X.T @ y)
    identity = np.eye(X.shape[1])
    whiten = pt.linalg.cholesky(identity + scales[:, None] * gram * scales).T
    colour = pt.linalg.solve_triangular(whiten, identity, lower=False)
    return pt.dot(colour, pt.dot(pull, colour)), whiten, colour


def _add_scaled(scales: Any, rows: Array, unit: Any) -> Any:
    """w = unit · scales · unscaled, where ``unscaled`` is standard normal a priori.

    Given the scales its posterior is Gaussian, and the sampler sees it whitened by that Gaussian.
    So there is no funnel, and the other coefficients follow at once when a column enters or leaves.
    """
    centre, *matrices = _given_scales(scales, rows)
    standard = pm.Normal.dist(shape=rows.shape[1] - 1)
    unscaled = whitened("unscaled", standard, centre / unit, 1.0, matrices)
    w = pm.Deterministic("w", unit * scales * unscaled)
    auxiliary.declare(unscaled, auxiliary.standard_normal_unless, scales > 0, w / (unit * scales))
    return w


def _add_like_normal(dist: Any, mean: Any, scales: Any, rows: Array, unit: Any) -> Any:
    """w ~ ``dist``, whitened by the posterior under a normal prior with the current scales."""
    centre, whiten, colour = _given_scales(scales, rows)
    matrices = whiten / scales, scales[:, None] * colour
    return whitened("w", dist, mean + scales * centre, unit, matrices)


def _add_independent(prior: Prior, rows: Array, noise: Noise) -> Any:
    """Whitened if the prior is one variable on the whole line, and else as it builds itself."""
    p = rows.shape[1] - 1
    with pm.Model(model=None) as trial:
        v = prior.build("w", shape=p)
    if trial.basic_RVs != [v] or trial.potentials or trial.rvs_to_transforms[v] is not None:
        if noise.known:
            return prior.build("w", shape=p)
        unscaled = prior.build("unscaled", shape=p)
        w = pm.Deterministic("w", noise.unit * unscaled)
        auxiliary.declare(unscaled, auxiliary.as_it_is, w / noise.unit)
        return w
    for data in trial.data_vars:
        pm.modelcontext(None).register_data_var(data)

    # Least squares under a normal likeness of the prior, for the data's pull and for the prior's.
    low, median, high = _rough_quantiles(prior, [0.16, 0.5, 0.84])
    likeness = np.column_stack([np.eye(p), np.zeros(p), np.full(p, median)]) * 2 / (high - low)
    factor = np.linalg.qr(np.vstack([np.pad(rows, ((0, 0), (0, 1))), likeness]), mode="r")[:p]
    colour = np.triu(np.linalg.inv(factor[:, :p]))
    of_data, of_prior = (colour @ factor[:, p:]).T
    centre = pm.Data("w_centre", of_data) + noise.unit * pm.Data("w_prior_centre", of_prior)
    matrices = pm.Data("w_whiten", factor[:, :p]), pm.Data("w_colour", colour)
    return whitened("w", v if noise.known else v * noise.unit, centre, noise.unit, matrices)


def _rough_quantiles(prior: Prior, levels: list[float]) -> Array:
    offsets = np.geomspace(1e-30, 1e30, 3000)
    x = np.unique(np.add.outer([0, *prior.knots], np.r_[-offsets, offsets]))
    with np.errstate(all="ignore"):
        mass = np.nan_to_num(np.exp(prior.log_density((x[1:] + x[:-1]) / 2)), posinf=0) * np.diff(x)
    return np.interp(levels, mass.cumsum() / mass.sum(), x[1:])
