"""Every deterministic integral, on random problems made to have a second mode or a long tail.

Each is held to a plain, even grid that is wide and fine enough to need no search.
"""

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb

SEEDS = range(4)


def assert_matches(exact, log_terms, axes, tolerance=1e-6):
    """``axes`` has the values of a variable at the centres of each axis's cells."""
    assert exact.reliable
    assert exact.log_evidence.value == pytest.approx(special.logsumexp(log_terms), abs=tolerance)
    mass = special.softmax(log_terms)
    for k, (name, values) in enumerate(axes.items()):
        cells = np.moveaxis(mass, k, 0).reshape(values.size, -1).sum(1)
        some = np.searchsorted(cells.cumsum(), [0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998])
        found = exact.marginals[name].cdf(values[some])
        # The CDF at a cell's centre lies between the sums with and without that cell.
        assert np.all(np.abs(found - (cells.cumsum() - cells / 2)[some]) < cells[some] / 2 + 1e-5)


def two_humps(first, second, sd, support):
    """A prior whose halves are narrow and far apart, on the log scale if it is positive."""
    positive = support[0] == 0
    humps = [stats.lognorm(sd, scale=x) if positive else stats.norm(x, sd) for x in (first, second)]
    return tb.Prior(
        lambda x: np.logaddexp(humps[0].logpdf(x), humps[1].logpdf(x)) - np.log(2),
        lambda name, shape=(): None,
        support=support,
        knots=(first, second),
    )


def log_grid(low, high, step):
    """Even in the log, and the log of each cell's width."""
    u = np.arange(low, high, step)
    return np.exp(u), u + np.log(step)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_binomial_groups_that_are_alike_but_for_one(seed):
    rng = np.random.default_rng(seed)
    alike, size, chance = rng.integers(5, 25), int(10 ** rng.uniform(2, 3.5)), rng.uniform(0.3, 0.7)
    successes = np.append(np.full(alike, round(chance * size)), 0)
    trials = np.append(np.full(alike, size), rng.integers(10, 90))
    logit = special.logit(chance) + np.sinh(np.arange(-9, 9, 0.04))[:, None] / 500
    mean, (concentration, log_widths) = special.expit(logit), log_grid(-6, 22, 0.1)
    a, b = mean * concentration, special.expit(-logit) * concentration
    prior = stats.lognorm(2.5, scale=100)
    terms = alike * stats.betabinom.logpmf(successes[0], size, a, b)
    terms += stats.betabinom.logpmf(0, trials[-1], a, b) + prior.logpdf(concentration) + log_widths
    terms += np.log(mean * (1 - mean) * np.cosh(np.arange(-9, 9, 0.04))[:, None] * 0.04 / 500)
    exact = tb.cases.hierarchical_binomial(successes, trials, concentration_prior=prior).exact
    assert_matches(exact, terms, {"mean": mean[:, 0], "concentration": concentration}, 1e-5)
    mass = special.softmax(terms)
    odd = np.sum(mass * special.betainc(a, b + trials[-1], 0.2))
    assert abs(exact.marginals["theta"].cdf(0.2)[-1] - odd) < 3 * exact.cdf_error + 1e-5


@pytest.mark.parametrize("seed", SEEDS)
def test_normal_groups_with_one_vague_outlier(seed):
    """Either τ is small and the outlier is noise, or τ is as large as the outlier."""
    rng = np.random.default_rng(seed)
    unit, count = 10 ** rng.uniform(-20, 20), rng.integers(3, 9)
    y = np.append(rng.normal(size=count), 1e3) * unit
    sd = np.append(np.ones(count), 1e3 / np.sqrt(12 * count)) * unit
    prior, (tau, log_widths) = stats.halfcauchy(0, unit), log_grid(-25, 25, 0.02)
    tau = tau * unit
    variances = sd**2 + tau[:, None] ** 2
    total = (1 / variances).sum(1)
    mu = (y / variances).sum(1) / total
    terms = stats.norm.logpdf(y, mu[:, None], np.sqrt(variances)).sum(1)
    terms += np.log(2 * np.pi / total) / 2 + prior.logpdf(tau) + log_widths + np.log(unit)
    exact = tb.cases.hierarchical_normal(y, sd, mean_prior="flat", scale_prior=prior).exact
    assert_matches(exact, terms, {"tau": tau})
    variance = special.softmax(terms) @ (1 / total + (mu - exact.mean["mu"]) ** 2)
    assert exact.marginals["mu"].std() == pytest.approx(np.sqrt(variance), rel=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_whose_spread_is_either_noise_or_the_groups(seed):
    rng = np.random.default_rng(seed)
    group = np.append(np.arange(rng.integers(5, 12)), 0)
    y = rng.normal(0, 30, group.size)
    y[-1] = y[0] + rng.uniform(0.1, 1)
    of_tau, of_noise = two_humps(0.5, 30, 0.3, (0, np.inf)), two_humps(0.2, 25, 0.4, (0, np.inf))
    (tau, first), (sd, second) = log_grid(-4, 7, 0.05), log_grid(-5, 7, 0.05)
    sizes, axes = np.linalg.eigh((group[:, None] == group).astype(float))
    variances = tau[:, None, None] ** 2 * sizes.round() + sd[:, None] ** 2
    ones, rotated = axes.sum(0), y @ axes
    total = (ones**2 / variances).sum(-1)
    mu = (ones * rotated / variances).sum(-1) / total
    terms = stats.norm.logpdf(rotated, mu[..., None] * ones, np.sqrt(variances)).sum(-1)
    terms += np.log(2 * np.pi / total) / 2 + (of_tau.log_density(tau) + first)[:, None]
    priors = {"mean_prior": "flat", "scale_prior": of_tau, "noise_prior": of_noise}
    exact = tb.cases.hierarchical_normal(y, groups=group, **priors).exact
    assert_matches(exact, terms + of_noise.log_density(sd) + second, {"tau": tau, "noise_sd": sd})
    cdf = np.sum(
        special.softmax(terms + of_noise.log_density(sd) + second)
        * special.ndtr((5 - mu) * total**0.5)
    )
    assert abs(exact.marginals["mu"].cdf(5) - cdf) < 3 * exact.cdf_error < 1e-3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_t_test_whose_prior_has_two_humps(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(1, 1, rng.integers(2, 12))
    prior = two_humps(rng.uniform(-0.5, 0.3), rng.uniform(1.5, 3), 0.05, (-np.inf, np.inf))
    delta, (sd, _) = np.arange(-1, 3.5, 0.01), log_grid(-6, 12, 0.02)
    terms = stats.norm.logpdf(x, (delta[:, None] * sd)[..., None], sd[:, None]).sum(-1)
    terms += prior.log_density(delta)[:, None] + np.log(0.01 * 0.04)
    exact = tb.cases.t_test(x, prior=prior).exact
    assert_matches(exact, terms, {"effect_size": delta, "noise_sd": sd})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ridge_whose_columns_ask_for_different_scales(seed):
    rng = np.random.default_rng(seed)
    lengths = np.append(np.full(rng.integers(3, 8), 10 ** rng.uniform(2, 5)), 1)
    y = np.append(3 * rng.normal(size=lengths.size - 1), np.sqrt(2 * np.log(lengths).sum() + 20))
    prior, (tau, log_widths) = stats.halfcauchy(), log_grid(-40, 20, 0.02)
    terms = stats.norm.logpdf(y, 0, np.hypot(1, tau[:, None] * lengths)).sum(1)
    exact = tb.cases.ridge(np.diag(lengths), y, prior_sd=prior, noise_sd=1, intercept=None).exact
    assert_matches(exact, terms + prior.logpdf(tau) + log_widths, {"prior_sd": tau})


@pytest.mark.parametrize("seed", SEEDS)
def test_zellner_siow_with_a_scale_that_the_data_dispute(seed):
    rng = np.random.default_rng(seed)
    n, p, scale = rng.integers(8, 40), rng.integers(1, 5), 10 ** rng.uniform(-6, -2)
    X = rng.normal(size=(n, p))
    y = X[:, 0] * scale ** (-1.2 / (n - p)) + rng.normal(size=n)
    left = np.linalg.lstsq(np.c_[np.ones(n), X], y)[1][0] / (n * y.var())
    g, log_widths = log_grid(-35, 50, 0.02)
    terms = (n - 1 - p) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * left) + log_widths
    terms += stats.invgamma.logpdf(g, 0.5, scale=n * scale**2 / 2)
    null = special.gammaln((n - 1) / 2) - (n - 1) / 2 * np.log(np.pi * n * y.var()) - np.log(n) / 2
    exact = tb.cases.regression(X, y, prior=tb.priors.zellner_siow(scale)).exact
    assert_matches(exact, terms + null, {"g": g})


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_that_dispute_a_narrow_prior_with_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    count, centre, shape = rng.integers(20, 60), rng.uniform(2, 12), stats.t(8, scale=0.05)
    rate, log_widths = log_grid(-12, 8, 0.001)
    prior = tb.Prior(
        lambda x: shape.logpdf(np.log(x / centre)) - np.log(x), lambda _: None, support=(0, np.inf)
    )
    terms = stats.poisson.logpmf(count, rate) + prior.log_density(rate) + log_widths
    assert_matches(tb.cases.poisson([count], prior=prior).exact, terms, {"rate": rate})

    odds = tb.Prior(
        lambda x: shape.logpdf(special.logit(x) + np.log(centre)) - np.log(x) - np.log1p(-x),
        lambda _: None,
    )
    theta = rate / (1 + rate)
    terms = stats.binom.logpmf(count // 2, count // 2 + 3, theta) + np.log(0.001)
    exact = tb.cases.coin(count // 2, 3, prior=odds).exact
    assert_matches(exact, terms + shape.logpdf(np.log(rate * centre)), {"theta": theta})


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[:2])
def test_a_lasso_whose_columns_ask_for_different_scales(seed):
    rng = np.random.default_rng(seed)
    lengths = np.append(np.full(3, 10 ** rng.uniform(2, 4)), 1)
    y = np.append(3 * rng.normal(size=3), np.sqrt(2 * np.log(lengths).sum() + 10))
    prior, (scale, log_widths) = stats.halfcauchy(), log_grid(-17, 12, 0.01)
    rate = 1 / (scale[:, None] * lengths)
    with np.errstate(over="ignore"):
        sides = sum(special.erfcx((rate + sign * y) / 2**0.5) for sign in (1, -1))
    terms = (np.log(sides * rate / 4) - y**2 / 2).sum(1) + prior.logpdf(scale) + log_widths
    exact = tb.cases.lasso(np.diag(lengths), y, prior_scale=prior, noise_sd=1, intercept=None).exact
    assert exact.reliable
    assert abs(exact.log_evidence.value - special.logsumexp(terms)) < 5 * exact.log_evidence.se
    cdf = special.softmax(terms).cumsum() - special.softmax(terms) / 2
    assert np.abs(exact.marginals["prior_scale"].cdf(scale) - cdf).max() < 5 * exact.cdf_error
