"""Logistic regression under any prior on the coefficients."""

from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import g_prior, regression
from twinbayes.models._extensions.whitening import whitened, whitened_flat
from twinbayes.models.noise import Noise
from twinbayes.values import Array
from twinbayes.values.shrinkage import GPrior, Ridge

type Intercept = Literal["flat"] | tuple[float, float] | None

_REWEIGHTINGS = 8
_LOG_ODDS_SD = 2.5  # of each column's effect, for a fit that stays finite (Gelman and others 2008)


def plain(X: np.ndarray, y: np.ndarray, prior_sd: float = 10.0) -> pm.Model:
    """y ~ Bernoulli, with the log odds intercept + X w and normal priors."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        intercept = pm.Normal("intercept", mu=0, sigma=10)
        w = pm.Normal("w", mu=0, sigma=prior_sd, dims="column")
        pm.Bernoulli("y", logit_p=intercept + X @ w, observed=y, dims="row")
    return model


def build(prior: regression.AnyPrior, X: Array, y: Array, intercept: Intercept) -> pm.Model:
    """The sampler sees the variables whitened as in a linear regression on the working response."""
    factor = _working_rows(X, y, intercept)
    rows = factor if intercept is None else factor[1:, 1:]
    with pm.Model() as model:
        w = _add_coefficients(prior, X - (intercept is not None) * X.mean(0), rows)
        b = 0.0 if intercept is None else _add_intercept(intercept, factor[0], w)
        log_odds = b + pt.dot(pm.Data("X", X), w)
        pm.Bernoulli("y", logit_p=log_odds, observed=pm.Data("y_data", y), shape=len(y))
    return model


def _add_coefficients(prior: regression.AnyPrior, centred: Array, rows: Array) -> Any:
    n, p = centred.shape
    if not p:
        return pt.zeros(0)
    if isinstance(prior, Ridge) and isinstance(prior.sd, np.ndarray):
        dist = pm.Normal.dist(
            pm.Data("prior_mean", prior.mean), pm.Data("prior_sd", prior.sd), shape=p
        )
        return _add_normal(dist, np.column_stack([np.eye(p), prior.mean]) / prior.sd[:, None], rows)
    if isinstance(prior, GPrior):
        root, typical_g = (
            np.linalg.qr(centred, mode="r") / 2,
            prior.g or n * (prior.scale or 1) ** 2,
        )
        dist = g_prior.dist(root, pt.sqrt(g_prior.add_g(prior, n)))
        return _add_normal(dist, np.pad(root, ((0, 0), (0, 1))) / np.sqrt(typical_g), rows)
    return regression.add_coefficients(prior, rows, Noise(1.0, 1.0, 1.0), n)


def _add_normal(dist: Any, prior_rows: Array, rows: Array) -> Any:
    factor = np.linalg.qr(np.vstack([rows, prior_rows]), mode="r")[: len(prior_rows)]
    colour = np.triu(np.linalg.inv(factor[:, :-1]))
    matrices = pm.Data("w_whiten", factor[:, :-1]), pm.Data("w_colour", colour)
    return whitened("w", dist, pm.Data("w_centre", colour @ factor[:, -1]), 1.0, matrices)


def _add_intercept(prior: Literal["flat"] | tuple[float, float], row: Array, w: Any) -> Any:
    """Sampled relative to its best value for the current ``w``."""
    slope, offset = pm.Data("x_mean", row[1:-1] / row[0]), pm.Data("y_mean", row[-1] / row[0])
    centre, spread = offset - pt.dot(slope, w), pm.Data("intercept_spread", 1 / abs(row[0]))
    if prior == "flat":
        return whitened_flat("intercept", centre, spread)
    dist = pm.Normal.dist(pm.Data("intercept_mean", prior[0]), pm.Data("intercept_sd", prior[1]))
    return whitened("intercept", dist, centre, spread)


def _working_rows(X: Array, y: Array, intercept: Intercept) -> Array:
    """The triangular factor of iteratively reweighted least squares, with the intercept's prior."""
    design = X if intercept is None else np.column_stack([np.ones(len(y)), X])
    width = design.shape[1]
    belief = np.zeros((width + 1, width + 1))
    if isinstance(intercept, tuple):
        belief[0, [0, -1]] = 1 / intercept[1], intercept[0] / intercept[1]
    restraint = np.eye(width, width + 1) * np.append(design.std(0) + 1e-9, 0) / _LOG_ODDS_SD
    log_odds = np.zeros(len(y))
    for _ in range(_REWEIGHTINGS):
        chance = np.clip(0.5 + np.tanh(log_odds / 2) / 2, 1e-9, 1 - 1e-9)
        root = np.sqrt(chance * (1 - chance))
        table = np.column_stack([design * root[:, None], log_odds * root + (y - chance) / root])
        factor = np.linalg.qr(np.vstack([table, belief]), mode="r")
        restrained = np.vstack([factor, restraint])
        log_odds = design @ np.linalg.lstsq(restrained[:, :-1], restrained[:, -1])[0]
    return factor
