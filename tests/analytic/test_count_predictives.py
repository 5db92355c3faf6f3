import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.analytic._distributions.count_predictives import (
    DirichletMultinomial,
    beta_binomial,
    negative_binomial,
)

K = np.arange(11)


def assert_matches_table(distribution, probabilities):
    """Against exact probabilities of 0, 1, 2, ..., which must hold all the mass."""
    mean = mp.fdot(probabilities, range(len(probabilities)))
    variance = mp.fsum(p * (k - mean) ** 2 for k, p in enumerate(probabilities))
    table = np.array(probabilities, dtype=float)[K]
    np.testing.assert_allclose(distribution.pmf(K), table, rtol=1e-9)
    np.testing.assert_allclose(distribution.cdf(K), table.cumsum(), rtol=1e-9)
    np.testing.assert_allclose(distribution.stats(), [float(mean), float(variance)], rtol=1e-9)
    assert distribution.ppf(0.6) == np.searchsorted(table.cumsum(), 0.6)


@pytest.mark.parametrize(("a", "b"), [(66, 36), (65e10, 35e10), (1e12, 1e-8), (1e-8, 1e-8)])
@mp.workdps(50)
def test_beta_binomial(a, b):
    exact = [
        mp.binomial(10, k) * mp.rf(a, k) * mp.rf(b, 10 - k) / mp.rf(mp.mpf(a) + b, 10)
        for k in range(11)
    ]
    assert_matches_table(beta_binomial(10, a, b), exact)


@pytest.mark.parametrize(("shape", "mean"), [(3.5, 6.0), (123.0, 0.61), (1e12, 2.5), (1e-8, 1e-8)])
@mp.workdps(50)
def test_negative_binomial(shape, mean):
    q = mean / (mp.mpf(shape) + mean)
    exact = [mp.rf(shape, k) / mp.factorial(k) * q**k * (1 - q) ** shape for k in range(150)]
    assert_matches_table(negative_binomial(shape, mean), exact)


def test_negative_binomial_skew_and_draws():
    ours, scipys = negative_binomial(3.5, 6.0), stats.nbinom(3.5, 3.5 / 9.5)
    np.testing.assert_allclose(ours.stats("mvsk"), scipys.stats("mvsk"))
    draws = ours.rvs(20_000, random_state=1)
    assert abs(draws.mean() - 6) < 4 * scipys.std() / np.sqrt(draws.size)
    assert stats.binomtest(np.sum(draws == 0), draws.size, scipys.pmf(0)).pvalue > 1e-4


def test_a_cdf_over_a_billion_counts_is_refused_and_the_rest_still_works():
    heads = beta_binomial(10**9, 1, 1)
    assert heads.pmf(12345) == pytest.approx(1 / (10**9 + 1), rel=1e-9, abs=0)
    with pytest.raises(tb.InputError, match="tosses is 1,000,000,000"):
        heads.cdf(5 * 10**8)


def test_dirichlet_multinomial_against_scipy():
    alpha = np.array([3.0, 0.5, 4.0])
    ours, scipys = DirichletMultinomial(5, alpha), stats.dirichlet_multinomial(alpha, 5)
    counts = [[5, 0, 0], [1, 2, 2]]
    np.testing.assert_allclose(ours.pmf(counts), scipys.pmf(counts))
    np.testing.assert_allclose([ours.mean(), ours.var()], [scipys.mean(), scipys.var()])
    assert not ours.pmf([[1, 1, 1], [6, -1, 0], [2.5, 2.5, 0]]).any()
    hits = np.all(ours.rvs(20_000, random_state=1) == counts[0], axis=1)
    assert stats.binomtest(hits.sum(), hits.size, scipys.pmf(counts[0])).pvalue > 1e-4
    with pytest.raises(tb.InputError, match="one for each category"):
        ours.pmf([5, 0])
