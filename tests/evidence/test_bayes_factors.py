import subprocess
import sys

import numpy as np
import pytest

import twinbayes as tb
from twinbayes.values import Fingerprint

DATA = Fingerprint.of([1.0, 2.0])


def evidence(value, se=0.0, **fields):
    return tb.Estimate(value, se, **({"data": DATA} | fields))


def test_a_bayes_factor_carries_errors_and_warnings():
    doubtful = evidence(-5, 0.4, reliable=False, warnings=("Look out.",))
    factor = tb.log_bayes_factor(evidence(-2, 0.3), doubtful)
    assert (factor.value, factor.se) == pytest.approx((3, 0.5))
    assert not factor.reliable
    assert factor.warnings == ("second: Look out.",)


def test_prior_odds_give_posterior_odds():
    odds = tb.log_bayes_factor(evidence(np.log(0.2)), evidence(np.log(0.1)), prior_odds=3)
    assert np.exp(odds.value) == pytest.approx(6)


def test_models_are_ranked_by_bayes_rule_at_any_size_of_evidence():
    likelihoods = {"a": 0.1, "b": 0.3, "c": 0.2}
    estimates = {name: evidence(np.log(p) - 1e5) for name, p in likelihoods.items()}
    assert tb.rank_models(estimates).index.tolist() == ["b", "c", "a"]
    table = tb.rank_models(estimates, prior={"c": 0, "b": 1, "a": 9})
    assert table["probability"].to_dict() == pytest.approx({"a": 0.75, "b": 0.25, "c": 0})
    assert table.loc["b", "log_bayes_factor"] == pytest.approx(np.log(3))


def test_the_error_of_a_probability_is_what_simulation_gives():
    values, errors, n = np.array([0, -0.5, -2]), np.array([0.01, 0.02, 0.03]), 100_000
    table = tb.rank_models(dict(zip("abc", map(evidence, values, errors), strict=True)))
    odds = np.exp(np.random.default_rng(0).normal(values, errors, (n, 3)))
    spread = (odds / odds.sum(axis=1, keepdims=True)).std(axis=0)
    assert table["probability_se"].to_numpy() == pytest.approx(spread, rel=4 / np.sqrt(2 * n))


def test_one_unreliable_evidence_warns_in_every_row():
    table = tb.rank_models({"good": evidence(0), "bad": evidence(-1, reliable=False)})
    assert table["reliable"].tolist() == [True, False]
    assert table["warnings"].str.contains("unreliable evidence: bad").all()


@pytest.mark.parametrize(
    "compare", [tb.log_bayes_factor, lambda a, b: tb.rank_models({"a": a, "b": b})]
)
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (evidence(0, data=Fingerprint.of([1.0, 3.0])), "different observed data"),
        (evidence(0, improper=("intercept",)), "intercept"),
        (evidence(np.nan), "log evidence of nan"),
        (-3.2, "give an Estimate"),
    ],
)
def test_evidences_that_cannot_be_compared_are_refused(compare, other, message):
    with pytest.raises(tb.InputError, match=message):
        compare(evidence(0), other)


def test_the_same_improper_priors_cancel():
    first, second = evidence(0, improper=("a", "b")), evidence(-1, improper=("b", "a"))
    assert tb.log_bayes_factor(first, second).value == 1


def test_unknown_data_give_a_warning():
    factor = tb.log_bayes_factor(evidence(0), evidence(-1, data=None))
    assert factor.reliable
    assert "could not be compared" in factor.warnings[0]


def test_an_impossible_model_has_probability_zero_but_two_have_no_ratio():
    impossible = evidence(-np.inf)
    assert tb.rank_models({"a": impossible, "b": evidence(0)})["probability"].tolist() == [1, 0]
    with pytest.raises(tb.InputError, match="probability 0"):
        tb.log_bayes_factor(impossible, impossible)


@pytest.mark.parametrize("prior", [{"a": 1}, {"a": -1, "b": 2}, {"a": 0, "b": 0}, [0.5, 0.5]])
def test_bad_prior_probabilities_are_refused(prior):
    with pytest.raises(tb.InputError, match="prior"):
        tb.rank_models({"a": evidence(0), "b": evidence(-1)}, prior=prior)


def test_comparing_closed_forms_does_not_load_pymc():
    script = (
        "import sys, twinbayes as tb; z = tb.cases.coin(1, 2).exact.log_evidence;"
        "tb.log_bayes_factor(z, z); sys.exit('pymc' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
