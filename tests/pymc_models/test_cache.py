"""Compiled code is shared only by models of the same content, whatever happens to their arrays."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

from twinbayes._pymc import compile_density

X, Y = np.array([1.0, 2.0, 3.0]), np.array([1.0, 2.0, 4.0])


class Times(pt.Op):
    """As many users write one: its data are not among its ``__props__``."""

    __props__ = ()
    itypes, otypes = (pt.dscalar,), (pt.dvector,)

    def __init__(self, x):
        self.x = x

    def perform(self, node, inputs, outputs):
        outputs[0][0] = self.x * inputs[0]


def scanned(x, b):
    means = pytensor.scan(
        lambda i, b: pt.constant(x)[i] * b, pt.arange(3), non_sequences=b, return_updates=False
    )
    return pm.Normal("y", means, observed=Y)


def closed_over(x, b):
    return pm.CustomDist("y", b, logp=lambda y, b: pm.logp(pm.Normal.dist(x * b), y), observed=Y)


def wrapped(x, b):
    return pm.Normal(
        "y", pytensor.wrap_py([pt.dscalar], [pt.dvector])(lambda b: x * b)(b), observed=Y
    )


PLACES = {
    "a constant": lambda x, b: pm.Normal("y", x * b, observed=Y),
    "a Potential": lambda x, b: pm.Potential("y", pm.logp(pm.Normal.dist(x * b), Y)),
    "a scan": scanned,
    "a logp": closed_over,
    "an Op": lambda x, b: pm.Normal("y", Times(x)(b), observed=Y),
    "a function": wrapped,
}


def regression(place, x):
    with pm.Model() as model:
        PLACES[place](x, pm.Normal("b"))
    return model


def log_joint(model):
    return compile_density(model).log_joint({"b": np.array([0.5])})[0]


def expected(x):
    return pytest.approx(stats.norm.logpdf(0.5) + stats.norm.logpdf(Y, 0.5 * x).sum())


@pytest.mark.parametrize("place", PLACES)
def test_an_array_that_changes_in_place_does_not_reach_another_model(place):
    x = X.copy()
    first = regression(place, x)
    assert log_joint(first) == expected(X)
    x *= 5
    assert log_joint(regression(place, X.copy())) == expected(X)
    assert log_joint(regression(place, x)) == expected(5 * X)


def test_a_model_whose_array_has_changed_is_the_model_that_pymc_now_samples():
    x = X.copy()
    model = regression("a constant", x)
    assert log_joint(model) == expected(X)
    x *= 5
    assert log_joint(model) == pytest.approx(
        model.logp().eval({model.value_vars[0]: 0.5}, mode="FAST_COMPILE")
    )


def test_the_machine_code_is_of_the_values_that_were_asked_for():
    x, point = X.copy(), np.array([[0.5]])
    assert compile_density(regression("a constant", x)).differentiable  # a graph, not yet compiled
    x *= 5
    assert compile_density(regression("a constant", X.copy())).log_density(point) == expected(X)
