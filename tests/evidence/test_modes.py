"""Modes that the chains favour, neglect or miss, and exchangeable labels."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._numerics import modes
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.multimodal import integrate_modes
from twinbayes.evidence.run import Chains
from twinbayes.evidence.schedule import POOR
from twinbayes.flow.clusters import clusters
from twinbayes.flow.partition import Partition
from twinbayes.flow.target import Target

LIMIT = stats.t(31).isf(1e-4 / 2)
N = 4000


def mixture(weights, means, sds):
    """A normalised mixture of round normals."""
    means, sds = np.array(means, float)[:, None], np.array(sds)[:, None, None]

    def function(x):
        terms = np.log(weights)[:, None] + stats.norm.logpdf(x, means, sds).sum(axis=2)
        slopes = special.softmax(terms, axis=0)[..., None] * (means - x) / sds**2
        return special.logsumexp(terms, axis=0), slopes.sum(axis=0)

    return function


def estimate(weights, means, sds, visits, goal=Goal(1e-3)):  # noqa: B008
    rng = np.random.default_rng(0)
    which = rng.choice(len(visits), N, p=visits)
    rows = rng.normal(np.array(means)[which], np.array(sds)[which, None])
    target = Target(mixture(weights, means, sds), rows.shape[1])

    def search(count, steps):
        return modes.search(target.counted, rng.normal(0, 20, (count, target.size)), rng, steps)[0]

    z = integrate_modes(target, Chains(target.at_rows(rows), 4), search, rng, goal)
    assert target.evaluations <= goal.evaluations
    return z


def assert_right(z, truth, most_se=1e-3):
    assert z.reliable
    assert abs(z.value - truth) < LIMIT * z.se + 1e-12
    assert z.se <= most_se


APART = [[0, 0, 0], [15, -15, 15]]
MISJUDGED = {
    "a few strays": ([0.5, 0.5], [[0], [300]], [1, 0.1], [0.998, 0.002]),
    "never visited": ([0.3, 0.7], APART, [1, 0.5], [1, 0]),
    "overlapping": ([0.7, 0.3], [[0] * 4, [3] * 4], [1, 1], [0.3, 0.7]),
    "one within the other": ([0.7, 0.3], [[0] * 10] * 2, [1, 0.05], [0.3, 0.7]),
    "a spike never visited": ([0.7, 0.3], [[0] * 3] * 2, [1, 0.01], [1, 0]),
}


@pytest.mark.parametrize("case", MISJUDGED)
def test_each_mode_gets_its_own_weight(case):
    z = estimate(*MISJUDGED[case])
    assert_right(z, 0)
    assert z.diagnostics["modes"] == 2
    assert "misplace" in z.warnings[0]


def test_modes_in_the_right_proportion_need_no_warning_and_few_evaluations():
    z = estimate([0.5, 0.5], APART, [1, 0.5], [0.5, 0.5], Goal(evaluations=10_000))
    assert_right(z, 0)
    assert z.warnings == ()


def test_a_shallow_valley_is_left_uncut_once_the_error_that_was_asked_for_is_reached():
    z = estimate([0.7, 0.3], [[0] * 4, [3] * 4], [1, 1], [0.7, 0.3], Goal(0.05, insist=True))
    assert_right(z, 0, 0.05)
    assert z.se > POOR  # which would have the draws parted, were nothing asked
    assert "modes" not in z.diagnostics


def test_a_mode_that_there_are_no_evaluations_left_for_is_flagged():
    z = estimate(*MISJUDGED["never visited"], Goal(evaluations=10_000))
    assert not z.reliable
    assert "no chain visited" in z.warnings[0]


@pytest.mark.parametrize("size", [1, 5])
def test_heavy_tails_and_repeated_draws_are_not_taken_for_modes(size):
    def cauchy(x):
        return stats.cauchy.logpdf(x).sum(axis=1), -2 * x / (1 + x**2)

    rows = np.random.default_rng(0).standard_cauchy((N, size))
    rows[100:300] = rows.max(axis=0)
    assert len(clusters(cauchy, Target(cauchy, size).at_rows(rows), 6)) == 1


def test_the_pieces_sum_to_the_whole_and_have_the_right_gradients():
    rng = np.random.default_rng(0)
    shapes = [modes.Mode(rng.normal(size=2), np.eye(2) + 0.3 * k, -k) for k in range(3)]
    whole, x = mixture([1.0], [[0, 0]], [1]), rng.normal(size=(5, 2))
    pieces = [Partition(shapes).piece(whole, k) for k in range(3)]
    assert special.logsumexp([piece(x)[0] for piece in pieces], 0) == pytest.approx(whole(x)[0])
    differences = [pieces[1](x + h)[0] - pieces[1](x - h)[0] for h in 1e-6 * np.eye(2)]
    assert pytest.approx(np.array(differences) / 2e-6, abs=1e-6) == pieces[1](x)[1].T


@pytest.mark.parametrize("visits", [0.02, 0], ids=["seldom visited", "never visited"])
def test_a_models_narrow_mode_gets_its_weight(visits):
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [0, 100], [1, 0.1])
    rng = np.random.default_rng(0)
    second = rng.random((4, 1000)) < visits
    draws = {"x": rng.normal(100 * second, np.where(second, 0.1, 1))}
    assert_right(tb.log_evidence(model, draws, seed=1), 0)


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
