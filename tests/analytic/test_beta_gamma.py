"""The mended beta and gamma distributions, against mpmath's quadrature of their densities."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from twinbayes.analytic._distributions.beta_gamma import beta, gamma

LEVELS = np.array([1e-7, 0.025, 0.3, 0.9])


def assert_agrees(distribution, log_density):
    """Quantiles, both tails and the density, for a shape large enough to have no pole."""
    x = distribution.ppf(LEVELS)
    edges = [max(0, distribution.mean() - 12 * distribution.std()), *x]
    pieces = [
        mp.quad(lambda t: mp.exp(log_density(t)), ends, method="gauss-legendre", maxdegree=4)
        for ends in zip(edges, x, strict=False)
    ]
    true = np.cumsum(np.array(pieces, dtype=float))
    np.testing.assert_allclose(LEVELS, true, rtol=0, atol=1e-9)
    np.testing.assert_allclose(LEVELS, true, rtol=1e-5)
    np.testing.assert_allclose(distribution.cdf(x), true, rtol=0, atol=1e-9)
    np.testing.assert_allclose(distribution.sf(x), 1 - true, rtol=0, atol=1e-9)
    expected = [float(log_density(mp.mpf(each))) for each in x]
    np.testing.assert_allclose(distribution.logpdf(x), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("a", "b"),
    [(66, 36), (3, 1e12), (1e3, 1e12), (9e5, 9e5), (9e5, 1e12), (1e6, 1e12), (1e12, 1e12)],
)
@mp.workdps(30)
def test_beta(a, b):
    constant = mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
    assert_agrees(beta(a, b), lambda t: constant + (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t))


@pytest.mark.parametrize("shape", [4, 9e5, 1e6, 1e9, 1e12])
@mp.workdps(30)
def test_gamma(shape):
    constant = -mp.loggamma(shape) + shape * mp.log(4)
    assert_agrees(gamma(shape, scale=0.25), lambda t: constant + (shape - 1) * mp.log(t) - 4 * t)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.floats(-8, 12), st.floats(-8, 12), st.floats(0.001, 0.999))
def test_a_beta_quantile_is_as_near_as_floats_allow(power_a, power_b, q):
    a, b = 10**power_a, 10**power_b
    x = beta.ppf(q, a, b)
    below, above = beta.cdf(x + np.array([-2, 2]) * np.spacing(x), a, b)
    assert below - 1e-9 <= q <= above + 1e-9


@pytest.mark.parametrize(("a", "b"), [(1e12, 1e-8), (1e-8, 1e-8), (1e-8, 1e12), (65e10, 35e10)])
def test_beta_moments_at_the_extremes(a, b):
    total = mp.mpf(a) + b
    assert beta.mean(a, b) == pytest.approx(float(a / total), rel=1e-12, abs=0)
    sd = mp.sqrt(a * b / (total + 1)) / total
    assert beta.std(a, b) == pytest.approx(float(sd), rel=1e-12, abs=0)


def test_large_and_small_shapes_mix_in_one_array():
    a, b = np.array([0.5, 7, 1e3, 2e7]), np.array([0.5, 2, 1e12, 3e7])
    x = beta(a, b).ppf(LEVELS[1:, None])
    np.testing.assert_allclose(stats.beta(a, b).cdf(x), np.tile(LEVELS[1:], (4, 1)).T, atol=1e-9)
