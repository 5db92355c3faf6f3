"""The marginals of a Wishart's elements, by routes that use no Bessel function."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from twinbayes.analytic._distributions.beta_gamma import gamma
from twinbayes.analytic._distributions.wishart_elements import WishartElements

LEVELS = np.array([1e-4, 0.1, 0.5, 0.975])


def off_diagonal_cdf(x, nu, rho):
    """W₁₂ given W₁₁ = c is N(ρc, (1 − ρ²)c), and c is χ²(ν): average over its normal score."""
    score = np.linspace(-8, 8, 64_001)
    c = gamma.ppf(special.ndtr(score), nu / 2, scale=2)
    conditional = special.ndtr((x[:, None] - rho * c) / np.sqrt((1 - rho**2) * c))
    return integrate.trapezoid(conditional * stats.norm.pdf(score), score)


@pytest.mark.parametrize(
    ("nu", "rho"),
    [
        (1.001, 0.3),
        (2.0, 0.0),
        (2.5, -0.8),
        (7.0, 0.9999),
        (29.9, 0.9),
        (30.0, -0.999),
        (30.0, 0.0),
        (58.5, 0.05),
        (154.0, -0.5),
        (1.9e6, 0.7),
        (2.1e6, 0.7),
        (1e12, -0.2),
    ],
)
def test_off_diagonal_quantiles_and_cdf(nu, rho):
    elements = WishartElements(nu, np.array([[4e6, rho * 6], [rho * 6, 9e-6]]))
    x = elements.ppf(LEVELS[:, None, None])
    true = off_diagonal_cdf(x[:, 0, 1] / 6, nu, rho)
    np.testing.assert_allclose(LEVELS, true, atol=1e-9, rtol=0)
    np.testing.assert_allclose(elements.cdf(x)[:, 1, 0], true, atol=1e-9, rtol=0)


@pytest.mark.parametrize("nu", [3.5, 200.0, 1e7])
def test_the_density_integrates_to_the_cdf(nu):
    elements = WishartElements(nu, np.array([[2.0, -0.6], [-0.6, 0.5]]))
    x = np.linspace(elements.ppf(0.2), elements.ppf(0.6), 2001)
    np.testing.assert_allclose(integrate.simpson(elements.pdf(x), x=x, axis=0), 0.4, atol=1e-6)


def test_every_element_against_scipys_draws():
    scale = np.array([[2.0, -0.9, 0.3], [-0.9, 1.0, 0.0], [0.3, 0.0, 0.5]])
    wishart = stats.wishart(2.5, scale)
    draws = wishart.rvs(10_000, random_state=1)

    def p_values(nu):
        return stats.kstest(WishartElements(nu, scale).cdf(draws), "uniform", axis=0).pvalue

    assert p_values(2.5).min() > 1e-4 / 6
    assert p_values(2.0).max() < 1e-4  # the fraction of ν shows in every element
    np.testing.assert_allclose(WishartElements(2.5, scale).std() ** 2, wishart.var())


@pytest.mark.parametrize("nu", [6.0, 40.0, 1e7])
def test_each_element_of_a_large_matrix_is_that_of_its_own_pair(nu):
    root = np.random.default_rng(1).normal(size=(4, 4))
    scale, q = root @ root.T, np.linspace(0.01, 0.99, 16).reshape(4, 4)
    whole = WishartElements(nu, scale)
    for i, j in [(0, 3), (3, 0), (2, 1)]:
        pair = WishartElements(nu, scale[np.ix_([i, j], [i, j])])
        assert whole.ppf(q)[i, j] == pytest.approx(pair.ppf(q[i, j])[0, 1], rel=1e-9)
    np.testing.assert_allclose(whole.cdf(whole.ppf(q)), q, atol=1e-9)


@pytest.mark.parametrize("nu", [3.0, 50.0])
def test_the_ends(nu):
    elements = WishartElements(nu, np.eye(2))
    np.testing.assert_array_equal(elements.ppf(0), [[0, -np.inf], [-np.inf, 0]])
    assert np.all(elements.ppf(1) == np.inf)
    np.testing.assert_allclose(elements.cdf(-np.inf), 0, atol=1e-15)
    np.testing.assert_allclose(elements.cdf(np.inf), 1)
