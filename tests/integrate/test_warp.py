"""The compiled splines against SciPy's, on the grid, between its points and far beyond it."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline

from twinbayes._integrate.proposals.layers import NO_LABELS
from twinbayes._integrate.proposals.warp import _GRID as GRID
from twinbayes._integrate.proposals.warp import Warp

# The end cells are level, as a warp's are, so that the curve rises for ever.
SLOPES = np.pad(np.random.default_rng(0).lognormal(size=len(GRID) - 2), 1, mode="edge")
CURVE = make_interp_spline(GRID, SLOPES, k=1).antiderivative()
WARP = Warp.identity(1)
vars(WARP)["_tables"] = CURVE(GRID)[None], SLOPES[None]
X = np.concatenate([GRID, GRID + 0.1, [-100, 100]])


def test_a_curve_is_the_integral_of_its_interpolated_slopes():
    (y,), (slope,), (bend,) = WARP._at(X[None])
    assert_allclose([y, slope, bend], [CURVE(X, order) for order in range(3)], atol=1e-8)


def test_the_inverse_finds_every_cell():
    (x,), log_slope = WARP.inverse(CURVE(X)[None], NO_LABELS)
    assert_allclose([x, np.exp(log_slope)], [X, CURVE(X, 1)], atol=1e-8)


def test_a_point_that_has_overflowed_never_comes_back_finite():
    lost = np.array([[np.nan, np.inf, -np.inf]])
    assert not np.isfinite(WARP._at(lost)[0]).any()
    assert not np.isfinite(WARP.inverse(lost, NO_LABELS)[0]).any()
