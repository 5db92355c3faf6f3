import numpy as np
import pymc as pm
import pytest
from scipy import stats

from twinbayes._pymc import compile_density
from twinbayes._pymc.products import Product


@pytest.mark.parametrize(
    ("shape", "looped"), [((37, 3), True), ((3, 37), True), ((4, 4), True), ((11_000, 3), False)]
)
def test_a_product_from_either_side_has_numpys_value_and_gradient(shape, looped):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    with pm.Model() as model:
        w = pm.Flat("w", shape=shape[1])
        pm.Normal("y", pm.Data("X", X) @ w, observed=y)
        pm.Normal("z", w @ (2 * X.T), observed=y)
    density, points = compile_density(model), rng.normal(size=(3, shape[1]))
    values, gradients = density.log_density_and_gradient(points)
    fit = points @ X.T
    assert any(isinstance(op, Product) for op in density.operations) == looped
    assert values == pytest.approx(stats.norm.logpdf(y, [fit, 2 * fit]).sum((0, 2)), rel=1e-12)
    assert gradients == pytest.approx((y - fit) @ X + 2 * (y - 2 * fit) @ X, rel=1e-10)


def test_the_matrix_may_be_the_unknown():
    x, W = np.array([1.0, -2.0]), np.arange(6.0).reshape(3, 2)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("W", shape=(3, 2)) @ x, observed=np.zeros(3))
    (value,), (gradient,) = compile_density(model).log_density_and_gradient(W.reshape(1, 6))
    assert value == pytest.approx(stats.norm.logpdf(W @ x).sum())
    assert gradient == pytest.approx(-np.outer(W @ x, x).ravel())
