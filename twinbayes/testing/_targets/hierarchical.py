"""Hierarchical models. The groups integrate out exactly, which leaves one or two dimensions."""

import numpy as np
import pymc as pm
from scipy import stats

from twinbayes.testing._targets.specimen import Specimen, log_integral
from twinbayes.values import Array


def eight_schools() -> Specimen:
    """Rubin's (1981) data, non-centred."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", mu + tau * pm.Normal("z", shape=8), errors, observed=effects)

    def log_joint(mu: Array, log_tau: Array) -> Array:
        tau = np.exp(log_tau)
        prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, 0, 5) + log_tau
        schools = zip(effects, errors, strict=True)
        return prior + sum(stats.norm.logpdf(y, mu, np.hypot(tau, sd)) for y, sd in schools)

    truth = log_integral(log_joint, (-40, 40, 161), (-32, 9, 411))
    return Specimen(model, truth, target_accept=0.95)


def funnel() -> Specimen:
    """Nine centred effects whose data say little about their scale."""
    y = np.random.default_rng(4).normal(0, 5, size=9)
    with pm.Model() as model:
        log_scale = pm.Normal("log_scale", 0, 0.75)
        pm.Normal("y", pm.Normal("x", 0, np.exp(log_scale), shape=9), 5, observed=y)

    def log_joint(log_scale: Array) -> Array:
        likelihood = stats.norm.logpdf(y[:, None], 0, np.hypot(np.exp(log_scale), 5)).sum(axis=0)
        return stats.norm.logpdf(log_scale, 0, 0.75) + likelihood

    return Specimen(model, log_integral(log_joint, (-8, 8, 401)), target_accept=0.95)


def beta_binomial() -> Specimen:
    """Twenty rates with a common Beta prior, whose two shapes are unknown."""
    rng = np.random.default_rng(5)
    successes = rng.binomial(30, rng.beta(2, 5, size=20))
    with pm.Model() as model:
        a, b = pm.LogNormal("a", 1, 0.7), pm.LogNormal("b", 1, 0.7)
        pm.Binomial("y", 30, pm.Beta("rates", a, b, shape=20), observed=successes)

    def log_joint(log_a: Array, log_b: Array) -> Array:
        groups = sum(stats.betabinom.logpmf(k, 30, np.exp(log_a), np.exp(log_b)) for k in successes)
        return stats.norm.logpdf(log_a, 1, 0.7) + stats.norm.logpdf(log_b, 1, 0.7) + groups

    return Specimen(model, log_integral(log_joint, *[(-4, 7, 221)] * 2))


def poisson_200() -> Specimen:
    """199 rates with one small count each, and the rate of their Gamma prior."""
    rng = np.random.default_rng(6)
    counts = rng.poisson(rng.gamma(3, 1, size=199))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rates", 3, pm.LogNormal("b"), shape=199), observed=counts)

    def log_joint(log_b: Array) -> Array:
        groups = stats.nbinom.logpmf(counts[:, None], 3, 1 / (1 + np.exp(-log_b)))
        return stats.norm.logpdf(log_b) + groups.sum(axis=0)

    return Specimen(model, log_integral(log_joint, (-2, 2, 401)))


SPECIMENS = (eight_schools, funnel, beta_binomial, poisson_200)
