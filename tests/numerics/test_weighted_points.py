import numpy as np
import pytest
from scipy import stats

from twinbayes._numerics import sobol
from twinbayes._numerics.weighted_points import WeightedPoints, tabulate
from twinbayes._numerics.weights import effective_size, tempered

Z_AT_1E_4 = 5.3  # of a t variable with 15 degrees of freedom


@pytest.fixture(scope="module")
def normal():
    """Points from N(0, 2²), weighted to N(0, 1)."""
    x = 2 * stats.norm.ppf(sobol.stream(1, np.random.default_rng(0), 16)(4096)).reshape(16, -1, 1)
    return WeightedPoints(x, (stats.norm.logpdf(x) - stats.norm.logpdf(x, 0, 2))[..., 0])


def test_a_marginal_is_within_its_stated_error(normal):
    marginal = tabulate(np.exp(normal.points[..., 0]), normal)
    levels = np.array([0.001, 0.3, 0.5, 0.99])
    gaps = marginal.cdf(stats.lognorm.ppf(levels, 1)) - levels
    assert np.abs(gaps).max() < Z_AT_1E_4 * marginal.cdf_error < 1e-3
    assert abs(marginal.cdf(stats.lognorm.ppf(0.3, 1.01)) - 0.3) > Z_AT_1E_4 * marginal.cdf_error
    assert marginal.mean() == pytest.approx(np.exp(0.5), rel=1e-4)
    assert marginal.atoms == ()


def test_a_point_mass_is_a_step(normal):
    marginal = tabulate(np.maximum(normal.points[..., 0], 0), normal)
    assert marginal.atoms == (0,)
    np.testing.assert_allclose(marginal.cdf([-1e-300, 0, 1]), [0, 0.5, 0.8413], atol=1e-3)
    assert marginal.ppf(0.01) == marginal.ppf(0.49) == 0


def test_a_constant_up_to_rounding_has_no_spread(normal):
    x = normal.points[..., 0]
    marginal = tabulate(np.sin(x) ** 2 + np.cos(x) ** 2, normal)
    assert (marginal.mean(), marginal.std()) == (pytest.approx(1), 0)


def test_moments_that_do_not_exist_are_not_guessed(normal):
    cauchy = stats.cauchy.isf(stats.norm.sf(normal.points[..., 0]))
    marginal = tabulate(cauchy, normal)
    assert np.isnan(marginal.mean())
    assert marginal.std() == np.inf


def test_padding_is_stratified_in_every_dimension():
    points = sobol.padded(2, 5, np.random.default_rng(0), copies=3)(64).reshape(3, 64, 7)
    assert np.all(np.sort(np.floor(64 * points), axis=1) == np.arange(64)[:, None])
    assert not np.array_equal(points[0], points[1])


def test_tempering_leaves_enough_effective_points():
    log_weights = np.random.default_rng(0).normal(0, 30, 1000)
    assert effective_size(log_weights) < 5
    assert 100 <= effective_size(np.log(tempered(log_weights, 100))) < 400
