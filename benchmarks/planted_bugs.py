"""Bugs of the kinds that people make, each planted in a problem simulated from its prior.

A model bug is a wrong PyMC model, which nutpie samples correctly. A sampler bug gives wrong draws
for the right posterior, and is judged on those draws alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
from scipy import special, stats

import twinbayes as tb
from twinbayes._calibrate import families
from twinbayes._calibrate.families import Simulation

CHAINS, DRAWS, WARM_UP = 4, 1000, 200


class Bug(NamedTuple):
    """One of ``model(data)`` and ``draws(case, rng)`` is given."""

    simulate: Callable
    model: Callable | None = None
    draws: Callable | None = None


def variance_for_sd(data):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=1)
        pm.Normal("y", mu, data["cov"][0, 0], observed=pm.Data("data", data["data"]))
    return model


def dropped_constant(data):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=1)
        pm.Potential("y", -((pm.Data("data", data["data"]) - mu) ** 2) / (2 * data["cov"][0, 0]))
    return model


def rate_for_scale(data):
    shape, rate = data["prior"]
    return tb.models.poisson.build((shape, 1 / rate), data["counts"], data["exposure"])


def missing_jacobian(data):
    """The prior is stated on the rate, while the sampler moves its log."""
    with pm.Model() as model:
        rate = pm.Deterministic("rate", pm.math.exp(pm.Flat("log_rate")))
        pm.Potential("prior", pm.logp(pm.Gamma.dist(*data["prior"]), rate)).tag.role = "prior"
        pm.Poisson("y", rate * data["exposure"], observed=pm.Data("counts", data["counts"]))
    return model


def likelihood_left_out(data):
    return tb.models.coin.build(data["prior"], 0, 0)


def likelihood_counted_twice(data):
    return tb.models.coin.build(data["prior"], 2 * data["heads"], 2 * data["tails"])


def off_by_one_count(data):
    return tb.models.coin.build(data["prior"], data["heads"] + 1, data["tails"])


def wishart_scale_inverted(data):
    nu, scale = data["prior"].nu, data["prior"].scale
    return tb.models.normal_precision.build(nu, np.linalg.inv(scale), data["data"], data["mean"])


def no_size_principle(data):
    """Every hypothesis that holds the examples gets the same likelihood."""
    space = data["prior"]
    with pm.Model() as model:
        h = pm.Categorical("h", space.probabilities)
        holds = pm.Data("holds", space.members[:, data["examples"]].all(axis=1).astype(float))
        pm.Potential("examples", pm.math.log(holds[h]))
    return model


def no_accept_step(case, rng, *, accept=False):
    """Langevin proposals on logit θ, with a step of one posterior sd, all of them taken."""
    a, b = case.exact.posterior
    step = np.sqrt(1 / a + 1 / b)

    def drifted(x):
        return x + step**2 / 2 * (a - (a + b) * special.expit(x))

    def log_flow(x, to):
        log_density = a * special.log_expit(x) + b * special.log_expit(-x)
        return log_density - (to - drifted(x)) ** 2 / (2 * step**2)

    def move(x):
        to = drifted(x) + step * rng.standard_normal(x.shape)
        return _metropolis(x, to, log_flow(to, x) - log_flow(x, to), rng) if accept else to

    return {"theta": special.expit(_chains(move, np.zeros(CHAINS), thin=2))}


def no_hastings_correction(case, rng, *, correct=False):
    """A multiplicative random walk, accepted as if it were symmetric."""
    shape, rate = case.exact.posterior
    power = shape if correct else shape - 1

    def move(x):
        to = x * np.exp(2.4 / np.sqrt(shape) * rng.standard_normal(x.shape))
        return _metropolis(x, to, power * np.log(to / x) - rate * (to - x), rng)

    return {"rate": _chains(move, np.full(CHAINS, shape / rate), thin=5)}


def lost_correlation(case, rng):
    """Each coefficient is drawn from its own marginal, as a mean-field method would at best."""
    draws = case.exact.draw((CHAINS, DRAWS), rng)
    return draws | {"w": rng.permuted(draws["w"], axis=1)}


def missed_mode(case, rng):
    """Every chain stays in the likelier of two modes."""
    marginal = case.exact.marginals["theta"]
    valley = float(marginal.cdf(0.5))
    ends = (0, valley) if valley > 0.5 else (valley, 1)
    return {"theta": marginal.ppf(rng.uniform(*ends, (CHAINS, DRAWS)))}


def one_mean(rng):
    mu = rng.normal(0, 2, 1)
    data = rng.normal(mu, 1.5, (10, 1))
    case = tb.cases.normal_mean(data, cov=[[1.5**2]], prior_mean=[0], prior_cov=[[4]])
    return Simulation(case, {"mu": mu}, lambda p: stats.norm.logpdf(data.T, p["mu"], 1.5).sum(-1))


def biased_either_way(rng):
    components = [(30, 10), (10, 30)]
    theta = rng.beta(*components[rng.integers(2)])
    heads = int(rng.binomial(2, theta))
    case = tb.cases.coin(heads, 2 - heads, prior=tb.priors.mixture(components))
    truth = {"theta": np.asarray(theta)}
    return Simulation(case, truth, lambda p: stats.binom.logpmf(heads, 2, p["theta"]))


BUGS = {
    "variance for sd": Bug(one_mean, variance_for_sd),
    "rate for scale": Bug(families.poisson, rate_for_scale),
    "missing Jacobian": Bug(families.poisson, missing_jacobian),
    "dropped constant": Bug(one_mean, dropped_constant),
    "likelihood left out": Bug(families.coin, likelihood_left_out),
    "likelihood counted twice": Bug(families.coin, likelihood_counted_twice),
    "off-by-one count": Bug(families.coin, off_by_one_count),
    "Wishart scale inverted": Bug(families.normal_precision, wishart_scale_inverted),
    "no size principle": Bug(families.number_game, no_size_principle),
    "no accept step": Bug(families.coin, draws=no_accept_step),
    "no Hastings correction": Bug(families.poisson, draws=no_hastings_correction),
    "lost correlation": Bug(families.ridge, draws=lost_correlation),
    "missed mode": Bug(biased_either_way, draws=missed_mode),
}


def judge(bug, case, rng, level=0.01):
    """One check of the bug, as a user would run it."""
    seed = int(rng.integers(2**32))
    if bug.model:
        return tb.check(case, model=bug.model(case.data), level=level, seed=seed)
    return tb.compare(case.exact, bug.draws(case, rng), level=level, seed=seed)


def _metropolis(x, to, log_ratio, rng):
    return np.where(-rng.exponential(size=x.shape) < log_ratio, to, x)


def _chains(move, x, thin):
    kept = []
    for step in range((WARM_UP + DRAWS) * thin):
        x = move(x)
        if step % thin == 0:
            kept.append(x)
    return np.transpose(kept[WARM_UP:])
