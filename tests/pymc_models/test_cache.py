"""Compiled code is shared only by models of the same content, whatever happens to their arrays."""

import numpy as np
import pytest
from held_arrays import PLACES, X, Y, regression
from scipy import stats

import twinbayes as tb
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


@pytest.mark.slow
def test_an_evidence_and_a_reference_outlive_the_array_that_they_were_made_from():
    x = X.copy()
    reference = tb.reference(regression("a constant", x), seed=1)
    x *= 5
    again = regression("a constant", X.copy())
    found = tb.log_evidence(again, seed=1)
    exact = stats.multivariate_normal(cov=np.eye(3) + np.outer(X, X)).logpdf(Y)
    assert found.value == pytest.approx(exact, abs=5 * found.se + 1e-8)
    precision = 1 + X @ X
    draws = {"b": np.random.default_rng(1).normal(X @ Y / precision, precision**-0.5, (4, 1000))}
    for model, passes in [(again, True), (regression("a constant", x), False)]:
        result = tb.check(model, idata=draws, reference=reference, seed=1, level=1e-4)
        assert (result.verdict == "pass") == passes
