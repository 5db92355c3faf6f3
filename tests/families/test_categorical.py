import numpy as np
import pandas as pd
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.testing import check_case

EXAMPLES = {
    "empty categories": lambda: tb.cases.categorical([12, 0, 3, 0], prior=0.5),
    "one sequence": lambda: tb.cases.categorical([5, 3, 0, 1], prior=[1, 2, 3, 4], sequence=True),
    "no data": lambda: tb.cases.categorical([0, 0, 0, 0], prior=2),
    "trillions": lambda: tb.cases.categorical([10**12, 0, 5 * 10**11, 3]),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_contract(name):
    check_case(EXAMPLES[name]())


def test_against_scipy():
    counts, alpha = np.array([5, 3, 0, 1]), np.array([1, 2, 3, 4])
    exact, posterior = (
        tb.cases.categorical(counts, prior=alpha).exact,
        stats.dirichlet(alpha + counts),
    )
    assert exact.log_evidence.value == pytest.approx(
        stats.dirichlet_multinomial.logpmf(counts, alpha, 9)
    )
    np.testing.assert_allclose(exact.mean["theta"], posterior.mean())
    np.testing.assert_allclose(exact.marginals["theta"].std() ** 2, posterior.var())
    theta = posterior.rvs(5, random_state=1)
    np.testing.assert_allclose(exact.log_density({"theta": theta}), posterior.logpdf(theta.T))
    assert posterior.pdf(exact.map["theta"]) > posterior.pdf(posterior.rvs(9999, 1).T).max()


def test_the_sequence_evidence_is_a_polya_urn():
    exact = tb.cases.categorical([2, 1, 0], sequence=True).exact
    assert np.exp(exact.log_evidence.value) == pytest.approx(1 / 3 * 2 / 4 * 1 / 5)


def test_an_empty_category_is_impossible_only_to_the_mle():
    exact = tb.cases.categorical([7, 0, 0]).exact
    assert exact.mle["theta"].tolist() == [1, 0, 0]
    np.testing.assert_allclose(exact.predictive().mean(), [0.8, 0.1, 0.1])


@pytest.mark.parametrize("prior", [(2, 3), (0.5, 2), (1, 1), (0.5, 0.5)])
@pytest.mark.parametrize("counts", [(0, 0), (0, 4), (6, 1)])
def test_two_categories_are_a_coin(counts, prior):
    two, coin = (
        tb.cases.categorical(counts, prior=prior).exact,
        tb.cases.coin(*counts, prior=prior).exact,
    )
    assert two.log_evidence.value == pytest.approx(coin.log_evidence.value)
    assert (two.map and two.map["theta"][0]) == (coin.map and coin.map["theta"])


@pytest.mark.slow
def test_an_empty_category_beside_trillions_passes_and_a_stronger_prior_fails():
    case = EXAMPLES["trillions"]()
    assert tb.check(case, seed=1, level=1e-4).verdict == "pass"
    other = tb.cases.categorical(case.data["counts"], prior=2)
    assert tb.check(case, model=other.model, seed=1, level=1e-4).verdict == "fail"


def test_no_data_gives_back_the_prior():
    exact = EXAMPLES["no data"]().exact
    assert (exact.posterior.alpha.tolist(), exact.log_evidence.value, exact.mle) == (
        [2] * 4,
        0,
        None,
    )


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_keys_become_labels_and_match_the_prior(kind):
    case = tb.cases.categorical(kind({"b": 5, "a": 2}), prior=kind({"c": 3, "a": 1, "b": 2}))
    assert case.labels["theta"] == ("b", "a", "c")
    assert case.exact.posterior.alpha.tolist() == [7, 3, 3]


def test_a_later_batch_may_order_its_labels_differently_and_leave_some_out():
    first = tb.cases.categorical({"a": 1, "b": 2, "c": 0}).exact.posterior
    later = tb.cases.categorical(pd.Series(list("ccca")).value_counts(), prior=first)
    assert later.labels["theta"] == ("a", "b", "c")
    assert later.exact.posterior.alpha.tolist() == [3, 3, 4]


@pytest.mark.parametrize(
    ("counts", "prior", "message"),
    [
        ([1, -2], 1, r"counts\[1\] is -2"),
        ([1, 0.5], 1, r"counts\[1\] is 0.5"),
        ({"a": 1, "b": np.nan}, 1, r"counts\[1\] is nan"),
        ([[1, 2], [3, 4]], 1, "counts has shape"),
        (["a", "b"], 1, "counts is"),
        ([3], 1, "at least 2 categories"),
        ([2**52, 2**52], 1, "counts add up to"),
        (pd.Series([1, 2], ["a", "a"]), 1, "'a' twice"),
        ([1, 2], 0, "prior is 0"),
        ([1, 2], [1, 1, 1], "one for each category"),
        ({"a": 1, "z": 2}, {"a": 1, "b": 1}, "'z', which the prior lacks"),
    ],
)
def test_bad_input(counts, prior, message):
    with pytest.raises(tb.InputError, match=message):
        tb.cases.categorical(counts, prior=prior)
