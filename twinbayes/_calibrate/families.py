"""For each family: parameters from an ordinary prior, data from them, and the case that fits it.

These simulators use SciPy's and NumPy's generators, and nothing of either twin. Nothing can be
drawn from a flat prior on a mean and a log variance. But that prior is the right Haar measure of
the maps y → a + b y, under which the models are invariant, so the ranks are uniform at any fixed
mean and variance (Berger 1985, section 6.6).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes import cases, priors
from twinbayes.analytic import number_spaces
from twinbayes.cases.case import Case
from twinbayes.values import Array, Point

type Generator = np.random.Generator

_COV = np.array([[1.0, 0.6], [0.6, 2.0]])
_WISHART_SCALE = np.array([[0.5, 0.2], [0.2, 0.4]])
_NU, _KAPPA, _ROWS = 5.5, 0.5, 15
_NOISE_PRIOR, _INTERCEPT_PRIOR = (4.0, 3.0), (0.0, 3.0)


class Simulation(NamedTuple):
    """``log_likelihood`` takes a batch of points, and may leave out a constant."""

    case: Case
    truth: Point
    log_likelihood: Callable[[Point], Array]


def coin(rng: Generator) -> Simulation:
    theta = rng.beta(2, 2)
    heads = int(rng.binomial(30, theta))
    return Simulation(
        cases.coin(heads, 30 - heads, prior=(2, 2)),
        {"theta": np.asarray(theta)},
        lambda point: stats.binom.logpmf(heads, 30, point["theta"]),
    )


def categorical(rng: Generator) -> Simulation:
    theta = rng.dirichlet(np.ones(4))
    counts = rng.multinomial(30, theta)
    return Simulation(
        cases.categorical(counts, prior=1.0),
        {"theta": theta},
        lambda point: special.xlogy(counts, point["theta"]).sum(-1),
    )


def ridge(rng: Generator) -> Simulation:
    return _linear(cases.ridge, rng.normal(0, 2, 3), rng, rng.random() < 0.5, prior_sd=2.0)


def lasso(rng: Generator) -> Simulation:
    return _linear(cases.lasso, rng.laplace(0, 0.5, 3), rng, rng.random() < 0.5, prior_scale=0.5)


def regression(rng: Generator) -> Simulation:
    return _linear(cases.regression, rng.standard_t(4, 3), rng, True, prior=stats.t(4))


def number_game(rng: Generator) -> Simulation:
    space = number_spaces.classic()
    h = rng.choice(len(space.names), p=space.probabilities)
    examples = rng.choice(np.flatnonzero(space.members[h]), 2)
    sizes = space.members.sum(axis=1)
    by_hypothesis = np.where(space.members[:, examples].all(axis=1), -2 * np.log(sizes), -np.inf)
    return Simulation(
        cases.number_game(examples), {"h": np.asarray(h)}, lambda point: by_hypothesis[point["h"]]
    )


def poisson(rng: Generator) -> Simulation:
    rate, exposure = rng.gamma(3, 1 / 2), np.array([0.5, 1, 1, 1.5, 2])
    counts = rng.poisson(rate * exposure)
    return Simulation(
        cases.poisson(counts, prior=(3, 2), exposure=exposure),
        {"rate": np.asarray(rate)},
        lambda point: stats.poisson.logpmf(counts, point["rate"][:, None] * exposure).sum(-1),
    )


def normal_mean(rng: Generator) -> Simulation:
    mu = rng.normal(0, 2, 2)
    data = rng.multivariate_normal(mu, _COV, _ROWS)
    return Simulation(
        cases.normal_mean(data, cov=_COV, prior_mean=np.zeros(2), prior_cov=4 * np.eye(2)),
        {"mu": mu},
        lambda point: _gaussian(data, point["mu"], np.linalg.inv(_COV)),
    )


def normal_precision(rng: Generator) -> Simulation:
    precision = stats.wishart.rvs(_NU, _WISHART_SCALE, random_state=rng)
    data = rng.multivariate_normal(np.zeros(2), np.linalg.inv(precision), _ROWS)
    return Simulation(
        cases.normal_precision(data, mean=np.zeros(2), nu=_NU, scale=_WISHART_SCALE),
        {"precision": precision},
        lambda point: _gaussian(data, np.zeros(2), point["precision"]),
    )


def normal_wishart(rng: Generator) -> Simulation:
    precision = stats.wishart.rvs(_NU, _WISHART_SCALE, random_state=rng)
    cov = np.linalg.inv(precision)
    mu = rng.multivariate_normal(np.zeros(2), cov / _KAPPA)
    data = rng.multivariate_normal(mu, cov, _ROWS)
    return Simulation(
        cases.normal_wishart(
            data, prior_mean=np.zeros(2), kappa=_KAPPA, nu=_NU, scale=_WISHART_SCALE
        ),
        {"mu": mu, "precision": precision},
        lambda point: _gaussian(data, point["mu"], point["precision"]),
    )


def t_test(rng: Generator) -> Simulation:
    effect, in_x = 0.5**0.5 * rng.standard_cauchy(), np.arange(_ROWS) < 6
    code = in_x - in_x.mean()
    values = rng.normal(effect * code)

    def log_likelihood(point: Point) -> Array:
        means = point["intercept"] + np.outer(code, point["effect_size"] * point["noise_sd"])
        return stats.norm.logpdf(values[:, None], means, point["noise_sd"]).sum(0)

    truth = {"effect_size": np.asarray(effect), "intercept": np.zeros(()), "noise_sd": np.ones(())}
    return Simulation(cases.t_test(values[in_x], values[~in_x]), truth, log_likelihood)


def hierarchical_normal(rng: Generator) -> Simulation:
    mu, tau, sd = rng.normal(0, 5), 5 * abs(rng.standard_cauchy()), np.linspace(2, 12, 6)
    theta = rng.normal(mu, tau, sd.size)
    y = rng.normal(theta, sd)
    return Simulation(
        cases.hierarchical_normal(y, sd, mean_prior=(0, 5), scale_prior=stats.halfcauchy(0, 5)),
        {"mu": np.asarray(mu), "tau": np.asarray(tau), "theta": theta},
        lambda point: stats.norm.logpdf(y, point["theta"], sd).sum(-1),
    )


def hierarchical_binomial(rng: Generator) -> Simulation:
    mean, concentration = rng.beta(4, 4), rng.lognormal(np.log(20), 0.7)
    trials = np.array([5, 10, 10, 20, 20, 40])
    theta = rng.beta(mean * concentration, (1 - mean) * concentration, trials.size)
    successes = rng.binomial(trials, theta)
    return Simulation(
        cases.hierarchical_binomial(
            successes, trials, mean_prior=(4, 4), concentration_prior=stats.lognorm(0.7, scale=20)
        ),
        {"mean": np.asarray(mean), "concentration": np.asarray(concentration), "theta": theta},
        lambda point: stats.binom.logpmf(successes, trials, point["theta"]).sum(-1),
    )


def zellner_siow(rng: Generator) -> Simulation:
    X, g = _columns(rng), 2 * _ROWS / 16 / rng.gamma(0.5)
    w = rng.multivariate_normal(np.zeros(3), g * np.linalg.inv(np.cov(X.T, ddof=len(X) - 1)))
    y = rng.normal(X @ w)
    truth = {"w": w, "g": np.asarray(g), "intercept": np.zeros(()), "noise_sd": np.ones(())}
    case = cases.regression(X, y, prior=priors.zellner_siow())
    return Simulation(case, truth, partial(_normal_rows, X, y))


def horseshoe(rng: Generator) -> Simulation:
    scale = 0.5 * abs(rng.normal())
    w = rng.normal(0, scale * np.abs(rng.standard_cauchy(3)))
    found = _linear(cases.regression, w, rng, False, prior=priors.horseshoe(stats.halfnorm(0, 0.5)))
    return found._replace(truth={**found.truth, "global_scale": np.asarray(scale)})


def logistic(rng: Generator) -> Simulation:
    X, w, intercept = _columns(rng), rng.normal(0, 1, 3), rng.normal(0, 1)
    y = rng.random(len(X)) < special.expit(intercept + X @ w)

    def log_likelihood(point: Point) -> Array:
        return special.log_expit(
            (2 * y[:, None] - 1) * (point["intercept"] + X @ point["w"].T)
        ).sum(0)

    case = cases.logistic(X, y, stats.norm(0, 1), intercept=(0, 1))
    return Simulation(case, {"w": w, "intercept": np.asarray(intercept)}, log_likelihood)


FAMILIES: dict[str, Callable[[Generator], Simulation]] = {
    family.__name__: family
    for family in (
        coin,
        categorical,
        ridge,
        lasso,
        regression,
        number_game,
        poisson,
        normal_mean,
        normal_precision,
        normal_wishart,
        t_test,
        hierarchical_normal,
        hierarchical_binomial,
        zellner_siow,
        horseshoe,
        logistic,
    )
}


def _linear(
    family: Callable[..., Case], w: Array, rng: Generator, known_noise: bool, **prior: Any
) -> Simulation:
    """``w`` is in units of the noise sd."""
    noise_sd = 1.0 if known_noise else np.sqrt(_NOISE_PRIOR[1] / rng.gamma(_NOISE_PRIOR[0]))
    truth = {"w": w * noise_sd, "intercept": np.asarray(rng.normal(*_INTERCEPT_PRIOR) * noise_sd)}
    if known_noise:
        prior["noise_sd"] = noise_sd
    else:
        prior["noise_prior"], truth["noise_sd"] = _NOISE_PRIOR, np.asarray(noise_sd)
    X = _columns(rng)
    y = rng.normal(truth["intercept"] + X @ truth["w"], noise_sd)
    case = family(X, y, intercept=_INTERCEPT_PRIOR, **prior)
    return Simulation(case, truth, partial(_normal_rows, X, y))


def _columns(rng: Generator) -> Array:
    """Three, which correlate at about 0.5."""
    return rng.normal(size=(2 * _ROWS, 3)) + rng.normal(size=(2 * _ROWS, 1))


def _normal_rows(X: Array, y: Array, point: Point) -> Array:
    fitted = point["intercept"] + X @ point["w"].T
    return stats.norm.logpdf(y[:, None], fitted, point.get("noise_sd", 1.0)).sum(0)


def _gaussian(data: Array, mean: Array, precision: Array) -> Array:
    residuals = data - mean[..., None, :]
    squares = ((residuals @ precision) * residuals).sum((-2, -1))
    return (len(data) * np.linalg.slogdet(precision).logabsdet - squares) / 2
