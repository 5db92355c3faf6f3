"""Curves of a hypothesis's Bayes factor, against closed forms."""

import numpy as np
import pymc as pm
import pytest
import sensitivity_curve as sleep
from scipy import stats

import twinbayes as tb
from twinbayes._sensitivity import sweep, ticks

Y = np.array([0.9, -0.3, 0.4, 1.6, 0.1])
LIMIT = 5.2  # standard errors: a level of 1e-4 for a curve of ten rows, with 31 degrees of freedom
slow = pytest.mark.slow


def agrees(curve, truth):
    gaps = np.abs(curve.table["log_bayes_factor"] - truth)
    return bool(np.all(gaps <= LIMIT * curve.table["log_bayes_factor_se"] + 1e-9))


def assert_right(curve, truth):
    assert curve.reliable, curve.warnings
    assert curve.table["log_bayes_factor_se"].max() <= 0.02
    assert agrees(curve, truth), curve.table.iloc[:, :6]


@pytest.fixture(scope="module")
def two_means():
    with pm.Model() as model:
        width = pm.Data("width", 1.0)
        pm.Normal("y", pm.Normal("a", 0, width) + pm.Normal("b", 0.5, width), observed=Y)
    return model


@slow
def test_the_t_tests_null_is_integrated_once(monkeypatch, tmp_path):
    sizes, integrate = [], sweep.integrate_model
    monkeypatch.setattr(
        sweep, "integrate_model", lambda *x, **k: sizes.append(x[0].size) or integrate(*x, **k)
    )
    scales = sleep.SCALES[::5]
    found = tb.sensitivity(sleep.t_test(), {"scale": scales}, hypothesis={"effect": 0}, seed=1)
    null = sleep.null_log_evidence()
    assert_right(found, [null - sleep.exact_log_evidence(x) for x in scales])
    assert not agrees(found, [null - sleep.exact_log_evidence(1.1 * x) for x in scales])
    assert sizes.count(1) == 1
    assert sizes.count(2) <= 4
    assert "It favours the whole model at every setting" in found.conclusion
    assert found.plot().axes[0].get_ylabel() == "Bayes factor for the hypothesis"
    found.save(tmp_path / "curve")
    assert tb.load(tmp_path / "curve").conclusion == found.conclusion


@slow
def test_a_null_that_depends_on_the_hyperparameter_moves_with_it(two_means):
    widths = np.geomspace(0.1, 10, 5)
    found = tb.sensitivity(two_means, {"width": widths}, hypothesis={"b": 0}, seed=2)
    null = stats.norm.logpdf(Y.mean(), 0, np.sqrt(0.2 + widths**2))
    assert_right(found, null - stats.norm.logpdf(Y.mean(), 0.5, np.sqrt(0.2 + 2 * widths**2)))


@slow
def test_a_restriction_has_its_own_prior_probability_at_each_setting(two_means):
    widths = np.array([0.15, 0.5, 2])
    found = tb.sensitivity(two_means, {"width": widths}, hypothesis=lambda d: d["b"] < 0, seed=3)
    gain = widths**2 / (0.2 + 2 * widths**2)
    after = stats.norm.logcdf(0, 0.5 + gain * (Y.mean() - 0.5), widths * np.sqrt(1 - gain))
    assert_right(found, after - stats.norm.logcdf(0, 0.5, widths))


@slow
def test_a_case_is_tested_by_its_model():
    strengths = np.array([1, 20])
    found = tb.sensitivity(
        lambda a: tb.cases.coin(61, 39, prior=(a, a)),
        {"a": strengths},
        hypothesis={"theta": 0.5},
        seed=4,
    )
    whole = stats.betabinom.logpmf(61, 100, strengths, strengths)
    assert_right(found, stats.binom.logpmf(61, 100, 0.5) - whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypothesis": "b = 0"}, "give a dict of values or a function"),
        ({"hypothesis": {"c": 0}}, "names 'c'"),
        ({"hypothesis": {}}, "fixes nothing"),
        ({"hypothesis": {"b": 0}, "against": tb.Estimate(0.0)}, "not both"),
    ],
)
def test_a_bad_hypothesis_is_refused(two_means, options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.sensitivity(two_means, {"width": [1, 2]}, **options)


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ((0.75, 1.6), ["1/1.2", "1", "1.2", "1.5"]),
        ((0.03, 40), ["1/30", "1/10", "1/3", "1", "3", "10", "30"]),
        ((0.5, 2e5), ["1", "10", "100", "1,000", "10,000", "$10^{5}$"]),
        ((1e-41, 2), [*(f"$10^{{{x}}}$" for x in (-40, -30, -20, -10)), "1"]),
    ],
)
def test_bayes_factors_are_ticked_at_round_numbers(limits, labels):
    assert ticks.of_log_factors(*np.log(limits))[1] == labels
