import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import differentiate, stats

import twinbayes as tb
from twinbayes.experiments._data.classic_data import sepals
from twinbayes.models._extensions.multinormal import FactoredWishart, RelativeCholesky, RootNormal

INTERPRETED = pytensor.compile.Mode("py", "fast_compile")
SCALE = np.array([[2.0, -0.9, 0.3], [-0.9, 1.0, 0.0], [0.3, 0.0, 0.5]])
ROOT = np.linalg.cholesky(SCALE)


def test_root_normal_draws_have_the_inverse_covariance():
    draws = pm.draw(
        RootNormal.dist(np.arange(3.0), ROOT, size=5000), random_seed=1, mode=INTERPRETED
    )

    def p_value(precision):
        squares = np.vecdot((draws - np.arange(3)) @ precision, draws - np.arange(3))
        return stats.kstest(squares, stats.chi2(3).cdf).pvalue

    assert p_value(ROOT.T @ ROOT) < 1e-4 < p_value(SCALE)


def test_wishart_draws_keep_the_fraction_of_nu():
    draws = pm.draw(
        FactoredWishart.dist(2.5, SCALE, ROOT, size=5000), random_seed=1, mode=INTERPRETED
    )
    whole, real = (stats.kstest(draws[:, 0, 0] / 2, stats.chi2(nu).cdf).pvalue for nu in (2, 2.5))
    assert whole < 1e-4 < real


def test_the_transform_inverts_and_has_its_jacobian():
    transform, free = RelativeCholesky(3), pt.vector(shape=(6,))
    matrix = transform.backward(free, ROOT)
    outputs = [matrix[np.tril_indices(3)], transform.forward(matrix, ROOT)]
    function = pytensor.function([free], [*outputs, transform.log_jac_det(free, ROOT)], INTERPRETED)
    point = np.array([0.3, -1.2, -0.4, 0.8, 0.1, 0.5])
    _, back, log_jacobian = function(point)
    np.testing.assert_allclose(back, point)
    slopes = differentiate.jacobian(
        lambda points: np.apply_along_axis(lambda x: function(x)[0], 0, points), point, maxiter=1
    )
    assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes.df)[1], rel=1e-6)


# Correlation 0.9999997, in units 1e11 apart. The shape is that of the experiment, to compile once.
UNITS = np.array([1e6, 1e-5])
HARD = sepals().to_numpy() @ [[1, 1], [0, 1e-3]] * UNITS
WISHART = {"nu": 2.5, "scale": np.diag(1e8 / UNITS**2)}
CASES = {
    "normal_mean": {"cov": np.cov(HARD.T), "prior_mean": 0, "prior_cov": np.diag(100 * UNITS**2)},
    "normal_precision": {"mean": HARD.mean(axis=0), **WISHART},
    "normal_wishart": {"prior_mean": 0, "kappa": 0.01, **WISHART},
}


@pytest.mark.slow
@pytest.mark.parametrize("family", CASES)
def test_nearly_dependent_columns_pass(family):
    result = tb.check(getattr(tb.cases, family)(HARD, **CASES[family]), seed=1, level=1e-4)
    assert result.verdict == "pass", result.reason


@pytest.mark.slow
def test_a_twin_that_truncates_nu_fails():
    case, truncated = (
        tb.cases.normal_precision(sepals(), mean=[5, 3.4], nu=nu, scale=3) for nu in (2.5, 2)
    )
    assert tb.check(case, model=truncated.model, seed=1, level=1e-4).verdict == "fail"
