"""Models of any size on simulated data, whose log evidence is known by an independent route.

Each takes its size and a generator, and gives the model and a function for that evidence. Models of
one kind and size share their compiled code.
"""

import numpy as np
import pymc as pm
from numpy.polynomial.hermite_e import hermegauss
from scipy import optimize, special, stats

TRIALS = 10
TIMES = np.linspace(-1, 1, 6)


def _on_a_grid(log_joint, start, nodes=15):
    """Gauss–Hermite about the mode, for a few coordinates."""
    found = optimize.minimize(lambda x: -log_joint(x), start, method="Nelder-Mead", tol=1e-9)
    steps = 1e-3 * np.eye(len(start))
    hessian = [
        [
            sum(a * b * log_joint(found.x + a * u + b * v) for a in (1, -1) for b in (1, -1))
            for u in steps
        ]
        for v in steps
    ]
    root = np.linalg.cholesky(np.linalg.inv(np.divide(hessian, -4e-6)))
    points, weights = hermegauss(nodes)
    grid = np.indices([nodes] * len(start)).reshape(len(start), -1).T
    terms = [log_joint(found.x + root @ z) + z @ z / 2 for z in points[grid]]
    return special.logsumexp(terms + np.log(weights)[grid].sum(axis=1)) + np.linalg.slogdet(root)[1]


def logistic_groups(groups, rng):
    """Ten trials in each group, whose log odds vary normally."""
    counts = rng.binomial(TRIALS, special.expit(rng.normal(-0.5, 1, groups)))
    with pm.Model() as model:
        logits = pm.Normal("mu") + pm.LogNormal("tau", 0, 0.5) * pm.Normal("z", shape=groups)
        pm.Binomial("y", TRIALS, logit_p=logits, observed=pm.Data("counts", counts))

    def log_joint(x):
        z, weights = hermegauss(60)
        chances = special.expit(x[0] + np.exp(x[1]) * z)
        each = stats.binom.pmf(np.c_[: TRIALS + 1], TRIALS, chances) @ weights / weights.sum()
        prior = stats.norm.logpdf(x, 0, [1, 0.5]).sum()
        return prior + np.bincount(counts, minlength=TRIALS + 1) @ np.log(each)

    return model, lambda: _on_a_grid(log_joint, [-0.5, 0])


def correlated_effects(groups, rng, effects=2):
    """Six binary outcomes in each group, on a polynomial in time with correlated coefficients."""
    design = np.vander(TIMES, effects, increasing=True)
    root = np.linalg.cholesky(0.5 + 0.5 * np.eye(effects))
    y = rng.binomial(1, special.expit(rng.normal(size=(groups, effects)) @ root.T @ design.T))
    with pm.Model() as model:
        scaled = pm.LogNormal("tau", 0, 0.5) * pm.Normal("z", shape=(groups, effects)) @ root.T
        pm.Bernoulli("y", logit_p=scaled @ design.T, observed=pm.Data("seen", y))
    patterns, counts = np.unique(y, axis=0, return_counts=True)

    def log_joint(x):
        z, weights = hermegauss(24)
        grid = np.indices([len(z)] * effects).reshape(effects, -1).T
        logits = np.exp(x[0]) * z[grid] @ root.T @ design.T
        likelihoods = np.exp(patterns @ logits.T - np.logaddexp(0, logits).sum(axis=1))
        each = likelihoods @ (weights / weights.sum())[grid].prod(axis=1)
        return stats.norm.logpdf(x[0], 0, 0.5) + counts @ np.log(each)

    return model, lambda: _on_a_grid(log_joint, [0.0])


def three_effects(groups, rng):
    return correlated_effects(groups, rng, 3)


def latent_classes(groups, rng):
    """Each count is of one of three classes, whose rates are multiples of one."""
    counts = rng.poisson(2.0 * 3 ** rng.integers(3, size=groups))
    with pm.Model() as model:
        classes = pm.Categorical("z", np.ones(3) / 3, shape=groups)
        pm.Poisson(
            "y", pm.LogNormal("rate", 0.7, 0.2) * 3.0**classes, observed=pm.Data("counts", counts)
        )
    values, repeats = np.unique(counts, return_counts=True)

    def log_joint(x):
        each = stats.poisson.pmf(values[:, None], np.exp(x[0]) * 3.0 ** np.arange(3)).mean(axis=1)
        return stats.norm.logpdf(x[0], 0.7, 0.2) + repeats @ np.log(each)

    return model, lambda: _on_a_grid(log_joint, [0.7])


def crossed_effects(groups, rng):
    """Normal ratings by ``groups`` raters of a fifth as many items, four from each."""
    raters, items = np.repeat(np.arange(groups), 4), rng.integers(groups // 5, size=4 * groups)
    y = rng.normal(
        0.7 * rng.normal(size=groups)[raters] + 0.7 * rng.normal(size=groups // 5)[items]
    )
    with pm.Model() as model:
        tau = pm.LogNormal("tau", 0, 0.5)
        mean = pm.Normal("rater", 0, tau, shape=groups)[raters]
        pm.Normal("y", mean + pm.Normal("item", 0, tau, shape=groups // 5)[items], 1, observed=y)

    def evidence():
        spectrum, axes = np.linalg.eigh(
            1.0 * (raters[:, None] == raters) + (items[:, None] == items)
        )

        def log_joint(x):
            sds = np.sqrt(1 + np.exp(2 * x[0]) * spectrum)
            return stats.norm.logpdf(x[0], 0, 0.5) + stats.norm.logpdf(y @ axes, 0, sds).sum()

        return _on_a_grid(log_joint, [0.0])

    return model, evidence


def tall_logistic(rows, rng):
    """Five coefficients."""
    X = rng.normal(size=(rows, 5))
    y = rng.binomial(1, special.expit(X @ np.linspace(-0.5, 0.5, 5)))
    with pm.Model() as model:
        logits = pm.Data("X", X) @ pm.Normal("beta", shape=5)
        pm.Bernoulli("y", logit_p=logits, observed=pm.Data("seen", y))

    def log_joint(beta):
        return stats.norm.logpdf(beta).sum() + special.log_expit((2 * y - 1) * (X @ beta)).sum()

    return model, lambda: _on_a_grid(log_joint, np.linspace(-0.5, 0.5, 5), nodes=3)
