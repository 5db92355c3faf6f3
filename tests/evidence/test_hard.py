"""The field's hard problems: their true values, and the estimator on them."""

import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.testing._targets.hard import PROBLEMS

LIMIT = stats.t(31).isf(1e-4 / 2)
PUBLISHED_VALUES = {
    "funnel": -63.49467,
    "banana": -127.36400,
    "cauchy": -254.62655,
    "ring": -114.49183,
    "shells": -60.12777,
    "egg_box": 235.85594,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_true_values_are_the_known_ones(name):
    assert PROBLEMS[name]().log_evidence == pytest.approx(PUBLISHED_VALUES[name], abs=1e-5)


PUBLISHED_SE = {"funnel": 0.017, "banana": 0.053, "shells": 0.022, "egg_box": 0.064}


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED_SE)
def test_a_tenth_of_the_best_published_error_is_reached(name):
    problem, goal = PROBLEMS[name](), PUBLISHED_SE[name] / 10
    z = tb.log_evidence(problem.model, problem.sample(1), seed=1, target_se=goal)
    assert z.reliable
    assert z.warnings == ()
    assert abs(z.value - problem.log_evidence) < LIMIT * z.se <= LIMIT * goal


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("cauchy", 14), ("ring", 15)])
def test_the_default_effort_serves_for_smaller_siblings(name, size):
    problem = PROBLEMS[name](size)
    z = tb.log_evidence(problem.model, problem.sample(1, draws=1000), seed=1)
    assert z.reliable
    assert abs(z.value - problem.log_evidence) < LIMIT * z.se <= LIMIT * 5e-3


def test_the_default_effort_straightens_a_funnel_whose_weights_have_a_heavy_tail():
    problem = PROBLEMS["funnel"]()
    z = tb.log_evidence(problem.model, problem.sample(1), seed=1)
    assert z.reliable
    assert z.diagnostics["pareto_k"] < 0.5
    assert abs(z.value - problem.log_evidence) < LIMIT * z.se <= LIMIT * 2e-4


@pytest.mark.slow
def test_a_check_that_the_reference_cannot_make_is_cut_short():
    """These draws give a heavy tail. A full check takes 7 million evaluations."""
    problem = PROBLEMS["cauchy"]()
    z = tb.log_evidence(problem.model, problem.sample(14), seed=10_014)
    assert z.reliable
    assert abs(z.value - problem.log_evidence) < LIMIT * z.se
    assert z.diagnostics["evaluations"] < 4e6
