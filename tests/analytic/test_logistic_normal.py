import numpy as np
import pytest
from scipy import special

import twinbayes as tb
from twinbayes.priors import logistic_normal

MEAN = np.array([0.5, 0.0, -0.5])
COV = np.array([[1.0, 0.6, 0.0], [0.6, 1.5, -0.3], [0.0, -0.3, 0.8]])


def test_against_gauss_hermite_over_all_three_logits():
    nodes, weights = special.roots_hermitenorm(70)
    grid = np.stack(np.meshgrid(nodes, nodes, nodes), -1).reshape(-1, 3)
    theta = special.softmax(MEAN + grid @ np.linalg.cholesky(COV).T, axis=1)
    prior = np.einsum("i,j,k->ijk", *[weights / weights.sum()] * 3).ravel()
    joint = prior * 21 * theta[:, 0] ** 5 * theta[:, 2] ** 2

    exact = tb.cases.categorical([5, 0, 2], prior=logistic_normal(MEAN, cov=COV)).exact
    assert exact.log_evidence.se < 1e-4
    assert abs(exact.log_evidence.value - np.log(joint.sum())) < 5 * exact.log_evidence.se
    np.testing.assert_allclose(exact.mean["theta"], joint @ theta / joint.sum(), atol=1e-4)
    chance = joint @ (2 * theta[:, 0] * theta[:, 1]) / joint.sum()
    assert exact.predictive(2).pmf([1, 1, 0]) == pytest.approx(chance, rel=1e-4)


@pytest.mark.parametrize("counts", [(7, 0), (6 * 10**8, 4 * 10**8)])
def test_two_categories_are_a_logit_normal_coin(counts):
    exact = tb.cases.categorical(counts, prior=logistic_normal([1, 0], sd=[3, 4])).exact
    coin = tb.cases.coin(*counts, prior=tb.priors.logit_normal(1, 5)).exact
    assert abs(exact.log_evidence.value - coin.log_evidence.value) < 5 * exact.log_evidence.se
    q = np.array([0.01, 0.3, 0.5, 0.9])
    cdf = exact.marginals["theta"].cdf(coin.marginals["theta"].ppf(q)[:, None])[:, 0]
    np.testing.assert_allclose(cdf, q, atol=5 * exact.cdf_error)


@pytest.mark.slow
def test_says_so_when_the_error_is_not_useful():
    counts = np.append(np.arange(20) * 50, np.zeros(40))
    estimate = tb.cases.categorical(counts, prior=logistic_normal(sd=100)).exact.log_evidence
    assert not estimate.reliable
    assert "useful error" in estimate.warnings[0]
