"""The vectorised exp, log and their kin, against mpmath and at the ends of float64."""

import mpmath
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from twinbayes._pymc.elementary import Elementary, vectorised

EXACT = {
    pt.exp: mpmath.exp,
    pt.log: mpmath.log,
    pt.log1p: mpmath.log1p,
    pt.softplus: lambda x: mpmath.log1p(mpmath.exp(x)),
    pt.sigmoid: lambda x: 1 / (1 + mpmath.exp(-x)),
}
EDGES = [0, -0.0, 1, -1, -2, np.inf, -np.inf, np.nan, 5e-324, 1.7e308, -1.7e308, 709.7, 710, -746]


@pytest.fixture(scope="module")
def found():
    """Arguments of every size and sign, and each function's values there."""
    rng = np.random.default_rng(1)
    sizes = np.r_[10 ** rng.uniform(-320, 308, 300), 10 ** rng.uniform(-18, 2.87, 500)]
    near_one = 1 + rng.normal(size=200) * 10 ** rng.uniform(-15, 0, 200)
    values = np.r_[EDGES, sizes, -sizes, near_one].reshape(2, -1)
    x = pt.matrix(shape=values.shape)
    outputs = vectorised([f(x) for f in EXACT])
    function = pytensor.function([x], outputs, "NUMBA")
    assert sum(isinstance(node.op, Elementary) for node in function.maker.fgraph.apply_nodes) == 5
    return values.ravel(), dict(zip(EXACT, map(np.ravel, function(values)), strict=True))


@pytest.mark.parametrize("function", EXACT, ids=str)
def test_is_right_to_a_few_units_in_the_last_place(found, function):
    arguments, values = found
    with mpmath.workdps(40):
        exact = [EXACT[function](mpmath.mpf(x)) for x in arguments]
    exact = np.array([np.nan if isinstance(x, mpmath.mpc) else float(x) for x in exact])
    np.testing.assert_allclose(values[function], exact, rtol=3 * 2.0**-52, atol=5e-324)
