"""Hierarchical models. The groups integrate out exactly, which leaves one or two dimensions."""

import numpy as np
import pymc as pm
from scipy import stats

from twinbayes.testing._targets.specimen import Specimen, grid_draws, log_integral
from twinbayes.values import Array, Point


def eight_schools(centred: bool = False) -> Specimen:
    """Rubin's (1981) data, by default non-centred."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = (
            pm.Normal("theta", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
        )
        pm.Normal("y", theta, errors, observed=effects)

    def log_joint(mu: Array, log_tau: Array) -> Array:
        tau = np.exp(log_tau)
        prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, 0, 5) + log_tau
        schools = zip(effects, errors, strict=True)
        return prior + sum(stats.norm.logpdf(y, mu, np.hypot(tau, sd)) for y, sd in schools)

    def generate(size: int, rng: np.random.Generator) -> Point:
        mu, log_tau = (x[:, None] for x in grid_draws(log_joint, size, rng, *axes))
        tau = np.exp(log_tau)
        z = _standardised_effects(tau, effects - mu, errors, rng)
        schools = {"theta": mu + tau * z} if centred else {"z": z}
        return {"mu": mu[:, 0], "tau": tau[:, 0], **schools}

    axes = (-40, 40, 161), (-32, 9, 411)
    return Specimen(model, log_integral(log_joint, *axes), target_accept=0.95, generate=generate)


def eight_schools_centred() -> Specimen:
    """The same posterior, in which the effects close in on their mean as tau falls to 0."""
    return eight_schools(centred=True)


def funnel() -> Specimen:
    """Nine centred effects whose data say little about their scale."""
    y = np.random.default_rng(4).normal(0, 5, size=9)
    with pm.Model() as model:
        log_scale = pm.Normal("log_scale", 0, 0.75)
        pm.Normal("y", pm.Normal("x", 0, np.exp(log_scale), shape=9), 5, observed=y)

    def log_joint(log_scale: Array) -> Array:
        likelihood = stats.norm.logpdf(y[:, None], 0, np.hypot(np.exp(log_scale), 5)).sum(axis=0)
        return stats.norm.logpdf(log_scale, 0, 0.75) + likelihood

    def generate(size: int, rng: np.random.Generator) -> Point:
        (log_scale,) = grid_draws(log_joint, size, rng, axis)
        scale = np.exp(log_scale[:, None])
        return {"log_scale": log_scale, "x": scale * _standardised_effects(scale, y, 5, rng)}

    axis = (-8, 8, 401)
    return Specimen(model, log_integral(log_joint, axis), target_accept=0.95, generate=generate)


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

    def generate(size: int, rng: np.random.Generator) -> Point:
        a, b = np.exp(grid_draws(log_joint, size, rng, *axes))
        rates = rng.beta(a[:, None] + successes, b[:, None] + 30 - successes)
        return {"a": a, "b": b, "rates": rates}

    axes = [(-4, 7, 221)] * 2
    return Specimen(model, log_integral(log_joint, *axes), generate=generate)


def poisson_200() -> Specimen:
    """199 rates with one small count each, and the rate of their Gamma prior."""
    rng = np.random.default_rng(6)
    counts = rng.poisson(rng.gamma(3, 1, size=199))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rates", 3, pm.LogNormal("b"), shape=199), observed=counts)

    def log_joint(log_b: Array) -> Array:
        groups = stats.nbinom.logpmf(counts[:, None], 3, 1 / (1 + np.exp(-log_b)))
        return stats.norm.logpdf(log_b) + groups.sum(axis=0)

    def generate(size: int, rng: np.random.Generator) -> Point:
        (b,) = np.exp(grid_draws(log_joint, size, rng, axis))
        return {"b": b, "rates": rng.gamma(3 + counts, 1 / (b[:, None] + 1))}

    axis = (-2, 2, 401)
    return Specimen(model, log_integral(log_joint, axis), generate=generate)


def _standardised_effects(
    scale: Array, observed: Array, error: Array | float, rng: np.random.Generator
) -> Array:
    """Draws of z ~ N(0, 1), given that N(scale · z, error) was observed."""
    total = np.hypot(scale, error)
    return rng.normal(scale * observed / total**2, error / total)


SPECIMENS = (eight_schools, eight_schools_centred, funnel, beta_binomial, poisson_200)
