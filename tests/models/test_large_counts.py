"""The distributions for large counts equal PyMC's where PyMC's are right."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from twinbayes.models._extensions.large_counts import LARGE, precise

INTERPRETED = pytensor.compile.Mode("py", None)
THETA = np.array([0.2, 1e-30, 0.8])


@pytest.mark.parametrize(
    ("distribution", "parameters", "values"),
    [
        (pm.Beta, (0.5, 2000.0), [1e-200, 3e-4, 0.9, -0.1, 1.1]),
        (pm.Gamma, (1500.0, 3.0), [1e-200, 500.0, 2000.0, -1.0]),
        (pm.Dirichlet, (np.array([3.0, 0.1, 1200.0]),), [THETA, [0.5, -0.1, 0.6]]),
        (pm.Binomial, (3000, 0.4), [0, 1, 1200, 3000, -1, 3001]),
        (pm.Multinomial, (2000, THETA), [[400, 0, 1600], [0, 2, 1998], [1, 1, 1]]),
        (pm.Poisson, (1100.0,), [0, 999, 1000, 5000, -1]),
    ],
)
def test_same_log_density_as_pymc(distribution, parameters, values):
    ours, theirs = (
        pm.logp(each.dist(*parameters), pt.constant(np.array(values))).eval(mode=INTERPRETED)
        for each in (precise(distribution, LARGE), distribution)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10)


def test_ordinary_counts_get_pymcs_own_distribution():
    assert precise(pm.Binomial, 10_000) is pm.Binomial
    assert precise(pm.Binomial, 10**9) is not pm.Binomial
