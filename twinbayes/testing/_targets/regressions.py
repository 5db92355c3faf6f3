"""Linear and logistic regressions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats
from scipy.special import log_expit
from sklearn.datasets import load_diabetes

from twinbayes import cases
from twinbayes.analytic._regression import independent_priors
from twinbayes.testing._targets.specimen import Specimen, log_integral
from twinbayes.values import Array, Point

RADIATA_PINE = Path(__file__).resolve().parents[4] / "shared" / "data" / "radiata_pine.csv"


def ridge_diabetes() -> Specimen:
    X, y = _diabetes()
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("w", 0, 20, shape=10), 54, observed=y)
    marginal = stats.multivariate_normal(cov=20**2 * X @ X.T + 54**2 * np.eye(len(y)))
    cov = np.linalg.inv(X.T @ X / 54**2 + np.eye(10) / 20**2)

    def generate(size: int, rng: np.random.Generator) -> Point:
        return {"w": rng.multivariate_normal(cov @ X.T @ y / 54**2, cov, size)}

    return Specimen(model, marginal.logpdf(y), gaussian=True, generate=generate)


def lasso_diabetes() -> Specimen:
    X, y = _diabetes()
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Laplace("w", 0, 10, shape=10), 54, observed=y)
    # The sampler-free reference is no more accurate than the estimator, until it is repeated.
    exact = cases.lasso(X, y, prior_scale=10, noise_sd=54, intercept=None).exact.posterior
    repeats = [independent_priors.log_evidence(replace(exact, seed=k)).value for k in range(32)]
    return Specimen(model, np.mean(repeats), stats.sem(repeats))


def ridge_50() -> Specimen:
    """100 rows and 50 columns, neighbours correlated 0.9, with unknown noise."""
    rng = np.random.default_rng(2)
    lags = np.abs(np.subtract.outer(np.arange(50), np.arange(50)))
    X = rng.normal(size=(100, 50)) @ np.linalg.cholesky(0.9**lags).T
    y = X @ rng.normal(size=50) + rng.normal(size=100)
    with pm.Model() as model:
        sd = pm.InverseGamma("variance", 2, 2) ** 0.5
        pm.Normal("y", X @ pm.Normal("w", 0, sd, shape=50), sd, observed=y)
    cov = np.linalg.inv(X.T @ X + np.eye(50))
    mean = cov @ X.T @ y

    def generate(size: int, rng: np.random.Generator) -> Point:
        variance = (2 + y @ (y - X @ mean) / 2) / rng.gamma(2 + 100 / 2, size=size)
        spread = rng.multivariate_normal(np.zeros(50), cov, size)
        return {"variance": variance, "w": mean + np.sqrt(variance[:, None]) * spread}

    truth = stats.multivariate_t(shape=np.eye(100) + X @ X.T, df=4).logpdf(y)
    return Specimen(model, truth, generate=generate)


def radiata_pine() -> Specimen:
    """Friel and Wyse's (2012) first model. Raises FileNotFoundError without its data."""
    pines = pd.read_csv(RADIATA_PINE)
    density = (pines["x"] - pines["x"].mean()).to_numpy()
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180_000)
        alpha, beta = pm.Normal("alpha", 3000, tau=0.06 * tau), pm.Normal("beta", 185, tau=6 * tau)
        pm.Normal("y", alpha + beta * density, tau=tau, observed=pines["y"].to_numpy(float))
    return Specimen(model, -310.1282855367)


def logistic() -> Specimen:
    """Twenty rows that are almost separable, so the coefficients fan out in a cone."""
    rng = np.random.default_rng(3)
    X = np.column_stack([np.ones(20), rng.normal(size=(20, 2))])
    y = X @ [0.5, 3, -2] + rng.logistic(size=20) > 0
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("w", 0, 3, shape=3), observed=y)

    def log_joint(a: Array, b: Array, c: Array) -> Array:
        signed = X * np.where(y, 1, -1)[:, None]
        likelihood = sum(log_expit(a * one + b * u + c * v) for one, u, v in signed)
        return np.add(likelihood, sum(stats.norm.logpdf(w, 0, 3) for w in (a, b, c)))

    return Specimen(model, log_integral(log_joint, *[(-20, 20, 141)] * 3))


def _diabetes() -> tuple[Array, Array]:
    X, y = load_diabetes(return_X_y=True)
    return X / X.std(axis=0), y - y.mean()


SPECIMENS = (ridge_diabetes, lasso_diabetes, ridge_50, radiata_pine, logistic)
