"""Compiled code is shared only by models of the same content, whatever happens to their arrays."""

import numpy as np
import pytest
from held_arrays import PLACES, X, Y, regression
from scipy import stats

from twinbayes._pymc import compile_density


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
