"""Conjugate and bounded models."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit, log_expit, multigammaln

from twinbayes.testing._targets.specimen import Specimen, grid_draws, log_integral
from twinbayes.values import Array, Point


def coin() -> Specimen:
    with pm.Model() as model:
        pm.Binomial("heads", 100, pm.Beta("theta", 2, 2), observed=65)
    return Specimen(model, stats.betabinom.logpmf(65, 100, 2, 2))


def dirichlet() -> Specimen:
    """Ten categories, two of them empty."""
    counts = np.array([12, 7, 0, 3, 25, 1, 0, 9, 2, 4])
    with pm.Model() as model:
        pm.Multinomial("counts", counts.sum(), pm.Dirichlet("theta", np.ones(10)), observed=counts)
    truth = stats.dirichlet_multinomial.logpmf(counts, np.ones(10), counts.sum())
    return Specimen(
        model, truth, generate=lambda size, rng: {"theta": rng.dirichlet(1 + counts, size)}
    )


def nested_bounds() -> Specimen:
    """One rate is the other's upper bound, and the data press against it."""
    with pm.Model() as model:
        high = pm.Uniform("high", 0, 1)
        low = pm.Uniform("low", 0, high)
        pm.Binomial("many", 10, high, observed=3)
        pm.Binomial("few", 10, low, observed=6)

    def log_joint(u: Array, v: Array) -> Array:
        """With high = expit(u) and low = high · expit(v), which are both uniform."""
        slopes = log_expit(u) + log_expit(-u) + log_expit(v) + log_expit(-v)
        high, low = expit(u), expit(u) * expit(v)
        return slopes + stats.binom.logpmf(3, 10, high) + stats.binom.logpmf(6, 10, low)

    def generate(size: int, rng: np.random.Generator) -> Point:
        high, share = expit(grid_draws(log_joint, size, rng, *axes))
        return {"high": high, "low": high * share}

    axes = (-10, 10, 201), (-10, 36, 461)
    return Specimen(model, log_integral(log_joint, *axes), generate=generate)


def wishart() -> Specimen:
    """The 3 × 3 precision of eight correlated observations."""
    nu, y = 5, np.random.default_rng(1).normal(size=(8, 3)) @ np.triu(np.ones((3, 3)))
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(3), tau=pm.Wishart("precision", nu, np.eye(3)), observed=y)
    after = nu + len(y)
    log_volume = np.linalg.slogdet(np.eye(3) + y.T @ y).logabsdet
    normalisers = multigammaln(after / 2, 3) - multigammaln(nu / 2, 3)
    return Specimen(model, normalisers - after / 2 * log_volume - y.size / 2 * np.log(np.pi))


SPECIMENS = (coin, dirichlet, nested_bounds, wishart)
