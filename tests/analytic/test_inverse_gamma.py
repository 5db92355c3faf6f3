import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from twinbayes.analytic._distributions.inverse_gamma import InverseGamma, NoiseSd, log_evidence


@pytest.mark.parametrize("shape", [1e-8, 0.5, 3, 1e6, 1e12])
@pytest.mark.parametrize(("n", "squares"), [(0, 0), (1, 0.3), (10**9, 2.5e9)])
def test_log_evidence_matches_mpmath(shape, n, squares):
    with mp.workdps(60):
        a, b, half = mp.mpf(shape), mp.mpf(2 * shape), mp.mpf(n) / 2
        exact = mp.loggamma(a + half) - mp.loggamma(a) + a * mp.log(b) - half * mp.log(2 * mp.pi)
        exact -= (a + half) * mp.log(b + mp.mpf(squares) / 2)
    found = log_evidence(InverseGamma(shape, 2 * shape), n, squares)
    assert found == pytest.approx(float(exact), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("shape", [1.01, 3, 100, 102, 1e6, 1e12])
def test_moments_of_the_sd_match_mpmath(shape):
    with mp.workdps(60):
        a = mp.mpf(shape)
        mean = mp.sqrt(7) * mp.exp(mp.loggamma(a - 0.5) - mp.loggamma(a))
        sd = mp.sqrt(7 / (a - 1) - mean**2)
    found = NoiseSd(shape, 7)
    assert (found.mean(), found.std()) == pytest.approx((float(mean), float(sd)), rel=1e-9, abs=0)


def test_moments_that_do_not_exist_are_infinite():
    assert NoiseSd(0.5, 1).mean() == NoiseSd(1, 1).std() == np.inf
    assert NoiseSd(1, 4).mean() == pytest.approx(2 * np.sqrt(np.pi))


def test_the_square_is_inverse_gamma():
    sd, variance, x = NoiseSd(3, 7), stats.invgamma(3, scale=7), np.array([0.7, 1.5, 9])
    np.testing.assert_allclose(sd.cdf(x), variance.cdf(x**2))
    np.testing.assert_allclose(sd.pdf(x), 2 * x * variance.pdf(x**2))
    assert not sd.cdf([-1, 0]).any()
    assert not sd.pdf([-1, 0]).any()


@pytest.mark.parametrize("shape", [0.1, 3, 1e9])
def test_quantiles_invert_the_cdf(shape):
    sd, q = NoiseSd(shape, 7), np.array([1e-6, 0.3, 0.999])
    np.testing.assert_allclose(sd.cdf(sd.ppf(q)), q, rtol=1e-6)
