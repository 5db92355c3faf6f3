"""Six hierarchical or nonlinear models whose posteriors are known without twinbayes.

Each has one or two outer parameters, given which the rest has a closed form or is one-dimensional.
A fine grid over the outer ones then gives the evidence, every marginal CDF and exact draws. With a
quarter fewer cells no CDF moves by more than 2e-5, and no log evidence by more than 1e-10.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
from scipy import special, stats
from scipy.interpolate import CubicSpline

CELLS = 200  # along each outer parameter
LOG = {"tau", "sigma", "a", "b", "rate", "length", "height"}  # gridded by their logarithms


@dataclass
class Truth:
    """``outer`` gives the ranges, and ``given(**outer)`` the rest, at arrays of outer values."""

    model: pm.Model
    outer: dict[str, tuple[float, float]]
    log_prior: Callable
    given: Callable

    def _values(self, coordinates):
        pairs = zip(self.outer, coordinates, strict=True)
        return {name: np.exp(u) if name in LOG else u for name, u in pairs}

    @cached_property
    def _grid(self):
        edges = np.array([np.linspace(*ends, CELLS + 1) for ends in self.outer.values()])
        steps = edges[:, 1] - edges[:, 0]
        middles = np.reshape(np.meshgrid(*edges[:, 1:], indexing="ij"), (len(edges), -1))
        middles -= steps[:, None] / 2
        values = self._values(middles)
        rest = self.given(**values)
        jacobian = sum(u for name, u in zip(self.outer, middles, strict=True) if name in LOG)
        log_mass = self.log_prior(**values) + jacobian + rest.log_likelihood + np.log(steps).sum()
        return edges, middles, log_mass, rest

    @property
    def log_evidence(self):
        return float(special.logsumexp(self._grid[2]))

    def cdf(self, name, x):
        """At ``x`` of shape (points, *the variable's shape)."""
        edges, _, log_mass, rest = self._grid
        weights = special.softmax(log_mass)
        if name not in self.outer:
            return np.array([np.tensordot(weights, rest.cdf(name, row), 1) for row in x])
        axis = list(self.outer).index(name)
        masses = weights.reshape(CELLS, -1).sum(axis=1 - axis)
        # A cell's mass exceeds the midpoint rule's by a twenty-fourth of the second difference.
        masses = masses + np.diff(np.pad(masses, 1), 2) / 24
        cumulative = CubicSpline(edges[axis], np.append(0, masses.cumsum()))
        return cumulative(np.log(x) if name in LOG else x)

    def draw(self, rng, shape=(4, 1000)):
        """Independent draws of the free variables."""
        edges, middles, log_mass, _ = self._grid
        cells = rng.choice(log_mass.size, np.prod(shape), p=special.softmax(log_mass))
        jitter = (edges[:, 1:2] - edges[:, :1]) * rng.uniform(-0.5, 0.5, (len(edges), cells.size))
        values = self._values(middles[:, cells] + jitter)
        values |= self.given(**values).draw(rng)
        return {name: x.reshape(*shape, *x.shape[1:]) for name, x in values.items()}


class LinearGaussian:
    """x ~ N(0, I), y ~ N(design x, noise²). Each of ``parts`` is a matrix times x."""

    def __init__(self, y, design, noise, parts):
        scaled, target = design / noise[..., None], y / noise
        precision = np.eye(design.shape[-1]) + scaled.mT @ scaled
        self.root = np.linalg.inv(np.linalg.cholesky(precision)).mT
        projected = np.vecmat(np.vecmat(target, scaled), self.root)
        self.mean = np.matvec(self.root, projected)
        self.log_likelihood = (
            stats.norm.logpdf(y, 0, noise).sum(axis=-1)
            + (projected**2).sum(axis=-1) / 2
            + np.log(np.linalg.diagonal(self.root)).sum(axis=-1)
        )
        self.parts = parts

    def cdf(self, name, x):
        matrix = self.parts[name]
        mean = np.matvec(matrix, self.mean)
        sd = np.linalg.norm(matrix @ self.root, axis=-1)
        return special.ndtr((x - mean) / sd).reshape(-1, *np.shape(x))

    def draw(self, rng):
        x = self.mean + np.matvec(self.root, rng.standard_normal(self.mean.shape))
        return {name: np.squeeze(np.matvec(matrix, x)) for name, matrix in self.parts.items()}


def centred_schools():
    """Rubin's (1981) eight schools."""
    y, se = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", pm.Normal("theta", mu, tau, dims="school"), se, observed=y)

    def given(tau):
        common = np.full((len(tau), 8, 1), 5.0)
        design = np.concatenate([common, tau[:, None, None] * np.eye(8)], axis=-1)
        return LinearGaussian(y, design, se, {"mu": 5 * np.eye(9)[:1], "theta": design})

    return Truth(model, {"tau": (-16, 5.5)}, lambda tau: stats.halfcauchy.logpdf(tau, 0, 5), given)


def varying_intercepts():
    """Ten groups of three, non-centred, with a slope and unknown noise."""
    rng = np.random.default_rng(1)
    group, x = np.repeat(np.arange(10), 3), rng.normal(size=30)
    y = rng.normal(1 + 0.5 * x + 0.7 * rng.normal(size=10)[group])
    with pm.Model() as model:
        tau, sigma = pm.HalfNormal("tau", 1), pm.HalfNormal("sigma", 2)
        beta, z = pm.Normal("beta", 0, 3, shape=2), pm.Normal("z", shape=10)
        pm.Normal("y", beta[0] + beta[1] * x + tau * z[group], sigma, observed=y)

    def given(tau, sigma):
        fixed = np.broadcast_to(3 * np.column_stack([np.ones(30), x]), (len(tau), 30, 2))
        design = np.concatenate([fixed, tau[:, None, None] * np.eye(10)[group]], axis=-1)
        parts = {"beta": 3 * np.eye(12)[:2], "z": np.eye(12)[2:]}
        return LinearGaussian(y, design, sigma[:, None], parts)

    def log_prior(tau, sigma):
        return stats.halfnorm.logpdf(tau) + stats.halfnorm.logpdf(sigma, 0, 2)

    return Truth(model, {"tau": (-16, 2), "sigma": (-1.2, 1.6)}, log_prior, given)


def gaussian_process():
    """A latent function at eight points, with unknown length scale and height."""
    t = np.linspace(0, 7, 8)
    y, distances = np.random.default_rng(2).normal(np.sin(t), 0.4), np.abs(t - t[:, None])
    with pm.Model() as model:
        length, height = pm.LogNormal("length", 0.5, 0.5), pm.LogNormal("height", 0, 0.5)
        f = pm.MvNormal("f", np.zeros(8), height**2 * pm.math.exp(-distances / length))
        pm.Normal("y", f, 0.4, observed=y)

    def given(length, height):
        root = np.linalg.cholesky(np.exp(-distances / length[:, None, None]))
        design = height[:, None, None] * root
        return LinearGaussian(y, design, np.full(8, 0.4), {"f": design})

    def log_prior(length, height):
        return stats.lognorm.logpdf(length, 0.5, 0, np.exp(0.5)) + stats.lognorm.logpdf(height, 0.5)

    return Truth(model, {"length": (-3, 4), "height": (-3.5, 3)}, log_prior, given)


def exponential_decay():
    """Twelve noisy points on a curve, whose rate trades off against its level and amplitude."""
    t = np.linspace(0, 4, 12)
    y = np.random.default_rng(3).normal(1 + 2 * np.exp(-0.7 * t), 0.3)
    with pm.Model() as model:
        rate, sigma = pm.LogNormal("rate", 0, 1), pm.HalfNormal("sigma", 1)
        w = pm.Normal("w", 0, 3, shape=2)
        pm.Normal("y", w[0] + w[1] * pm.math.exp(-rate * t), sigma, observed=y)

    def given(rate, sigma):
        curve = np.exp(-rate[:, None] * t)
        design = 3 * np.stack([np.ones_like(curve), curve], axis=-1)
        return LinearGaussian(y, design, sigma[:, None], {"w": 3 * np.eye(2)})

    def log_prior(rate, sigma):
        return stats.lognorm.logpdf(rate, 1) + stats.halfnorm.logpdf(sigma)

    return Truth(model, {"rate": (-6.5, 6.5), "sigma": (-2.5, 1.7)}, log_prior, given)


class BetaRates:
    """Binomial rates under a Beta prior."""

    def __init__(self, successes, trials, a, b):
        self.log_likelihood = stats.betabinom.logpmf(successes, trials, a, b).sum(axis=-1)
        self.posterior = stats.beta(a + successes, b + trials - successes)

    def cdf(self, _, x):
        return self.posterior.cdf(x)

    def draw(self, rng):
        return {"rates": self.posterior.rvs(random_state=rng)}


def beta_binomial():
    """Ten rates with a common Beta prior, whose two shapes are unknown."""
    rng = np.random.default_rng(4)
    successes = rng.binomial(20, rng.beta(2, 5, size=10))
    with pm.Model() as model:
        a, b = pm.LogNormal("a", 1, 0.7), pm.LogNormal("b", 1, 0.7)
        pm.Binomial("y", 20, pm.Beta("rates", a, b, shape=10), observed=successes)

    def given(a, b):
        return BetaRates(successes, 20, a[:, None], b[:, None])

    def log_prior(a, b):
        return stats.lognorm.logpdf([a, b], 0.7, 0, np.e).sum(axis=0)

    return Truth(model, {"a": (-3, 5), "b": (-3, 5.5)}, log_prior, given)


class LogisticEffects:
    """Standard normal effects on the log odds, each integrated by Gauss–Legendre quadrature."""

    REACH, NODES = 7.0, 96

    def __init__(self, successes, trials, mu, tau):
        self.successes, self.trials, self.mu, self.tau = successes, trials, mu, tau

    def _likelihood(self, successes, z):
        log_odds = self.mu[:, None] + self.tau[:, None] * z
        log_chance = successes * log_odds - self.trials * np.logaddexp(0, log_odds)
        return special.comb(self.trials, successes) * np.exp(log_chance)

    def _below(self, ends):
        nodes, weights = special.roots_legendre(self.NODES)
        columns = []
        for successes, end in zip(self.successes, ends, strict=True):
            half = (end + self.REACH) / 2
            z = half * (nodes + 1) - self.REACH
            columns.append(self._likelihood(successes, z) @ (half * weights * stats.norm.pdf(z)))
        return np.column_stack(columns)

    @cached_property
    def _totals(self):
        return self._below(np.full(self.successes.shape, self.REACH))

    @property
    def log_likelihood(self):
        return np.log(self._totals).sum(axis=1)

    def cdf(self, _, x):
        return self._below(x) / self._totals

    def draw(self, rng):
        """By rejection from the prior."""
        z = np.empty((len(self.mu), len(self.successes)))
        most = stats.binom.pmf(self.successes, self.trials, self.successes / self.trials)
        rows, groups = np.indices(z.shape).reshape(2, -1)
        while rows.size:
            z[rows, groups] = rng.standard_normal(rows.size)
            chance = special.expit(self.mu[rows] + self.tau[rows] * z[rows, groups])
            likelihood = stats.binom.pmf(self.successes[groups], self.trials, chance)
            rejected = rng.random(rows.size) * most[groups] > likelihood
            rows, groups = rows[rejected], groups[rejected]
        return {"z": z}


def logistic_effects():
    """Eight groups of six trials, with random effects on the log odds."""
    successes = np.array([0, 1, 1, 2, 3, 3, 4, 6])
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 1.5), pm.HalfNormal("tau", 1)
        pm.Binomial("y", 6, logit_p=mu + tau * pm.Normal("z", shape=8), observed=successes)

    def given(mu, tau):
        return LogisticEffects(successes, 6, mu, tau)

    def log_prior(mu, tau):
        return stats.norm.logpdf(mu, 0, 1.5) + stats.halfnorm.logpdf(tau)

    return Truth(model, {"mu": (-6, 6), "tau": (-15, 2)}, log_prior, given)


TRUTHS = {
    build.__name__: build
    for build in (
        centred_schools,
        varying_intercepts,
        gaussian_process,
        exponential_decay,
        beta_binomial,
        logistic_effects,
    )
}
