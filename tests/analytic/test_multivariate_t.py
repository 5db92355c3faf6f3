import numpy as np
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.analytic._distributions.multivariate_t import MultivariateT

LOC, SHAPE = np.array([1.0, -2.0]), np.array([[2.0, 0.9], [0.9, 1.0]])
ROWS = np.array([[0.0, 0.0], [1.5, -2.5], [30.0, 4.0]])


@pytest.mark.parametrize("units", [np.ones(2), np.array([1e8, 1e-8])])
def test_the_density_is_scipys_in_any_units(units):
    ours = MultivariateT(3.5, LOC * units, SHAPE * np.outer(units, units))
    np.testing.assert_allclose(
        ours.pdf(ROWS * units), stats.multivariate_t(LOC, SHAPE, 3.5).pdf(ROWS)
    )


def test_draws_and_moments():
    ours = MultivariateT(3.5, LOC, SHAPE)
    centred = ours.rvs(10_000, random_state=1) - ours.mean()
    ratios = np.vecdot(centred @ np.linalg.inv(SHAPE), centred) / 2
    assert stats.kstest(ratios, stats.f(2, 3.5).cdf).pvalue > 1e-4
    assert stats.kstest(ratios, stats.f(2, 7).cdf).pvalue < 1e-4
    np.testing.assert_allclose(ours.cov(), SHAPE * 3.5 / 1.5)
    assert ours.rvs(random_state=1).shape == (2,)


def test_one_column_takes_a_flat_list_and_two_do_not():
    one = MultivariateT(4.0, np.zeros(1), np.eye(1))
    np.testing.assert_allclose(one.pdf([0.0, 1.0, 2.0]), stats.t(4).pdf([0, 1, 2]))
    with pytest.raises(tb.InputError, match="rows of 2 numbers"):
        MultivariateT(4.0, LOC, SHAPE).pdf([0.0, 1.0, 2.0])
