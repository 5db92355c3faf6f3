"""Modes that the chains neglect or miss, exchangeable labels, and too many modes to count."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import twinbayes as tb

LIMIT = stats.t(31).isf(1e-4 / 2)
SHAPE = (4, 1000)


def assert_right(z, truth, most_se=1e-3):
    assert z.reliable, z.warnings
    assert abs(z.value - truth) < LIMIT * z.se + 1e-12
    assert z.se <= most_se


@pytest.mark.parametrize("visits", [0.02, 0], ids=["seldom visited", "never visited"])
def test_a_models_narrow_mode_gets_its_weight(visits):
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [0, 100], [1, 0.1])
    rng = np.random.default_rng(0)
    second = rng.random((4, 1000)) < visits
    draws = {"x": rng.normal(100 * second, np.where(second, 0.1, 1))}
    assert_right(z := tb.log_evidence(model, draws, seed=1), 0)
    assert "misplace" in z.warnings[0]


Y = np.array([-6.2, -5.6, 0.3, -0.4, 5.7, 6.4])


def three_means(latent):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=3)
        if latent:
            pm.Normal("y", mu[pm.Categorical("which", np.ones(3) / 3, shape=6)], 0.5, observed=Y)
        else:
            pm.NormalMixture("y", np.ones(3) / 3, mu, 0.5, observed=Y)
    return model


@pytest.mark.parametrize(
    ("latent", "switched"),
    [(False, False), (False, True), pytest.param(True, False, marks=pytest.mark.slow)],
)
def test_every_order_of_exchangeable_labels_is_counted(latent, switched):
    assignments = np.array(list(product(range(3), repeat=len(Y))))
    covariances = 25 * (assignments[:, None] == assignments[..., None]) + 0.25 * np.eye(len(Y))
    terms = [stats.multivariate_normal(cov=cov).logpdf(Y) for cov in covariances]
    truth = special.logsumexp(terms) - len(Y) * np.log(3)

    rng, variance = np.random.default_rng(0), 1 / (1 / 25 + 2 / 0.25)
    mu = rng.normal(variance * Y.reshape(3, 2).sum(axis=1) / 0.25, np.sqrt(variance), (4, 1000, 3))
    draws = {
        "mu": rng.permuted(mu, axis=2) if switched else mu,
        "which": np.tile([0, 0, 1, 1, 2, 2], (4, 1000, 1)),
    }
    z = tb.log_evidence(three_means(latent), draws, seed=1, target_se=1e-3)
    assert_right(z, truth)
    assert "all 6 of their orders" in z.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("visits", [0.05, 0], ids=["seldom visited", "never visited"])
def test_an_indicator_that_sticks_gets_its_weight(visits):
    means, y = np.array([-20.0, 20.0]), 1.0
    with pm.Model() as model:
        x = pm.Normal("x", 40 * pm.Bernoulli("side", 0.3) - 20, 1)
        pm.Normal("y", x, 10, observed=y)
    terms = np.log([0.7, 0.3]) + stats.norm.logpdf(y, means, np.sqrt(101))
    rng = np.random.default_rng(0)
    side = (rng.random(SHAPE) < visits).astype(int)
    draws = {"side": side, "x": rng.normal((100 * means[side] + y) / 101, np.sqrt(100 / 101))}
    z = tb.log_evidence(model, draws, seed=1)
    assert_right(z, special.logsumexp(terms), 1e-3)
    assert abs(z.value - terms[0]) > 0.4  # the evidence of the side that the chains keep to


@pytest.mark.slow
def test_a_discrete_variable_does_not_hide_the_modes_of_a_continuous_one():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.4, 0.6], [0, 30], [1, 0.5])
        pm.Bernoulli("coin", 0.3)
    rng = np.random.default_rng(0)
    draws = {"x": rng.normal(size=SHAPE), "coin": rng.binomial(1, 0.3, SHAPE)}
    assert_right(tb.log_evidence(model, draws, seed=1), 0, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_very_many_modes_are_flagged(seed):
    """A frequency, from sparse samples. Its evidence is -29.556; most searches find far less."""
    rng = np.random.default_rng(3)
    times = np.sort(rng.uniform(0, 3000, 25))
    y = np.sin(2 * np.pi * 7.3123 * times) + 0.45 * rng.normal(size=25)
    with pm.Model() as model:
        pm.Normal("y", pm.math.sin(2 * np.pi * pm.Uniform("f", 0, 50) * times), 0.45, observed=y)
    z = tb.log_evidence(model, seed=seed)
    assert not z.reliable
    assert "modes" in z.warnings[0]
