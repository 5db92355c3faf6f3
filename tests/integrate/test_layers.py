"""Every layer's inverse, log determinant, score and gradients, against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from twinbayes._integrate.proposals.autoregression import Regression
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes._integrate.proposals.layers import Affine, Coupling, Placement
from twinbayes._integrate.proposals.links import Logit, Sinh
from twinbayes._integrate.proposals.warp import Radial, Warp

SIZE, POINTS, STEP = 4, 7, 1e-6
IDENTITIES = [
    Affine(np.eye(SIZE, SIZE + 1, 1)),
    Placement(np.zeros((2 * SIZE, 2))),
    Coupling.identity(SIZE, slice(0, 2), slice(2, SIZE), (0.0, 1.5)),
    Coupling.identity(SIZE, slice(3, SIZE), slice(0, 3), (0.0,)),
    Warp.identity(SIZE),
    Radial.identity(),
    Regression(np.zeros((2, 15)), 0.0, np.array([0, 3]), np.array([1])),
]
X = np.random.default_rng(0).normal(size=(SIZE, POINTS))
LABELS = np.vstack([np.ones(POINTS), np.arange(POINTS) % 2])


LINKS = [Logit(np.array([[-2.0, 3]]), np.array([1])), Sinh(np.array([[1.0, 2]]), np.array([2]))]


@pytest.fixture(params=IDENTITIES + LINKS, ids=lambda layer: type(layer).__name__)
def layer(request):
    weights = request.param.weights
    noise = np.random.default_rng(1).normal(0, 0.15, weights.shape)
    return replace(request.param, weights=weights + noise)


def derivatives(function, at):
    """Of ``function`` along each row of ``at``, stacked on a new first axis."""
    steps = STEP * np.eye(len(at)).reshape(len(at), len(at), *[1] * (at.ndim - 1))
    return np.array([(function(at + step) - function(at - step)) / (2 * STEP) for step in steps])


@pytest.mark.parametrize("scale", [1, 6], ids=["bulk", "beyond the grid"])
def test_the_inverse_undoes_the_map(layer, scale):
    y, log_det = layer.forward(scale * X, LABELS)
    back, same_log_det = layer.inverse(y, LABELS)
    assert not np.allclose(y, scale * X)
    assert_allclose(back, scale * X, atol=1e-9)
    assert_allclose(same_log_det, log_det, atol=1e-9)


def test_the_log_determinant_is_the_jacobians(layer):
    jacobians = derivatives(lambda x: layer.forward(x, LABELS)[0], X).T
    assert_allclose(np.linalg.slogdet(jacobians).logabsdet, layer.forward(X, LABELS)[1], atol=1e-7)


def test_the_trace_carries_the_score_forward(layer):
    def log_density(y):
        x, log_det = layer.inverse(y, LABELS)
        return log_normal(x) - log_det

    trace, (y, log_det) = layer.trace(X, LABELS, -X), layer.forward(X, LABELS)
    assert_allclose(trace.y, y)
    assert_allclose(trace.log_det, log_det)
    assert_allclose(trace.score, derivatives(log_density, y), atol=1e-6)


def test_the_pullback_gives_both_gradients(layer):
    g = np.random.default_rng(2).normal(size=X.shape)

    def value(x, weights):
        moved = replace(layer, weights=weights.reshape(layer.weights.shape))
        return (g * moved.forward(x, LABELS)[0]).sum(axis=0)

    by_input, by_weights = layer.trace(X, LABELS, -X).pullback(g)
    assert_allclose(by_input, derivatives(lambda x: value(x, layer.weights), X), atol=1e-6)
    expected = derivatives(lambda weights: value(X, weights).sum(), layer.weights.ravel())
    if not isinstance(layer, Logit | Sinh):  # whose weights are fixed
        assert_allclose(by_weights.ravel(), expected, atol=1e-6)


def test_a_warp_fitted_to_draws_has_their_quantiles():
    skewed, z = stats.loggamma(1), np.linspace(-2, 2, 9)
    warp = Warp.onto(skewed.ppf(np.linspace(0, 1, 4002)[1:-1])[None])
    assert_allclose(warp.forward(z[None], LABELS)[0][0], skewed.ppf(stats.norm.cdf(z)), atol=0.03)


def test_a_warp_goes_on_beyond_a_tail_that_its_draws_show_to_be_thinning():
    rng = np.random.default_rng(0)
    stepped = np.abs(rng.normal(size=(1, 2000))) * rng.choice([-1, 1], 2000, p=[0.25, 0.75])
    assert Warp.onto(stepped).forward(np.array([[-10.0]]), LABELS)[0] < -6
