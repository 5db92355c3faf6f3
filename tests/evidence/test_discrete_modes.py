"""Modes of models that have discrete variables, or so many modes that they are taken as such."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.multimodal import integrate_modes
from twinbayes.evidence.run import Chains
from twinbayes.flow.clusters import valleys
from twinbayes.flow.target import Target

LIMIT = stats.t(31).isf(1e-4 / 2)
SHAPE = (4, 1000)


def assert_right(z, truth, most_se):
    assert z.reliable
    assert abs(z.value - truth) < LIMIT * z.se + 1e-12
    assert z.se <= most_se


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


WEIGHTS, MEANS, SDS = np.array([0.7, 0.3]), np.array([-5.0, 5.0]), np.array([1.0, 0.5])


def two_modes_each(x):
    terms = np.log(WEIGHTS) + stats.norm.logpdf(x[..., None], MEANS, SDS)
    slopes = special.softmax(terms, axis=2) * (MEANS - x[..., None]) / SDS**2
    return special.logsumexp(terms, axis=2).sum(axis=1), slopes.sum(axis=2)


def on_a_grid(visits, size=10):
    rng, target = np.random.default_rng(0), Target(two_modes_each, size)
    which = (rng.random((4000, size)) < visits).astype(int)
    return target, target.at_rows(rng.normal(MEANS[which], SDS[which]))


def estimate(target, draws):
    def search(count, steps):
        return np.full((1, target.size), MEANS[0])

    return integrate_modes(target, Chains(draws, 4), search, np.random.default_rng(1), Goal(2e-3))


def test_each_coordinates_valley_is_found():
    cuts = valleys(on_a_grid(0.3, size=3)[1], 40)
    assert list(cuts) == [0, 1, 2]
    assert all(len(x) == 1 and -2 < x[0] < 3 for x in cuts.values())


@pytest.mark.parametrize("visits", [0.3, 0.5], ids=["in proportion", "out of proportion"])
def test_a_thousand_modes_on_a_grid_get_their_weights(visits):
    z = estimate(*on_a_grid(visits))
    assert_right(z, 0, 5e-3)
    assert z.diagnostics["modes"] > 500
    assert ["in proportion" in text for text in z.warnings] == [True] * (visits != 0.3)


@pytest.mark.slow
def test_chains_that_keep_to_parts_of_a_grid_are_flagged():
    target, draws = on_a_grid(0.3)
    z = estimate(target, draws.take(draws.x[0].argsort()))
    assert not z.reliable
    assert "not converged" in z.warnings[0]
