from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes.analytic.exponential_family import Family
from twinbayes.experiments._data.classic_data import WAITING_TIMES, waiting_times_model
from twinbayes.testing import check_case

BERNOULLI = Family(
    statistic=lambda x: x,
    log_base_measure=lambda x: np.where((x == 0) | (x == 1), 0, -np.inf),
    log_normalizer=lambda eta: np.logaddexp(0, eta),
)
POISSON = Family(lambda x: x, lambda x: -special.gammaln(x + 1), np.exp)
WAITS, LEVELS = [0.5, 1.5, 0.2, 3.1], [0.001, 0.3, 0.975]


def waiting_case(data=WAITS, **changes):
    given = {"family": WAITING_TIMES, "prior": (-2, 1), "build": waiting_times_model}
    return tb.cases.exponential_family(data, **given | changes)


@pytest.mark.parametrize("data", [WAITS, []])
def test_contract(data):
    check_case(waiting_case(data))


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.01, 0.02), (400, 3)])
def test_it_reproduces_the_coin(a, b):
    tosses = np.repeat([1, 0], [65, 35])
    general = tb.cases.exponential_family(tosses, family=BERNOULLI, prior=(a, a + b)).exact
    coin = tb.cases.coin(65, 35, prior=(a, b), sequence=True).exact
    assert general.log_evidence.value == pytest.approx(coin.log_evidence.value, abs=1e-9)
    assert general.log_evidence.data.matches(coin.log_evidence.data)
    theta = special.expit(general.marginals["eta"].ppf(LEVELS))
    np.testing.assert_allclose(theta, coin.marginals["theta"].ppf(LEVELS), rtol=1e-9)
    np.testing.assert_allclose(general.predictive([0, 1, 2]), coin.predictive().pmf([0, 1, 2]))
    assert special.expit(general.mle["eta"]) == pytest.approx(0.65)


def test_it_reproduces_the_poisson():
    deaths = np.repeat(range(5), [109, 65, 22, 3, 1])
    general = tb.cases.exponential_family(deaths, family=POISSON, prior=(1, 1)).exact
    poisson = tb.cases.poisson(deaths, prior=(1, 1)).exact
    assert general.log_evidence.value == pytest.approx(-208.69687433, abs=1e-8)
    rate = np.exp(general.marginals["eta"].ppf(LEVELS))
    np.testing.assert_allclose(rate, poisson.marginals["rate"].ppf(LEVELS), rtol=1e-9)
    np.testing.assert_allclose(general.predictive(range(6)), poisson.predictive().pmf(range(6)))


@pytest.mark.parametrize("size", [10**3, 10**6, 10**9, 10**12])
def test_the_stated_error_covers_the_true_one_as_rounding_grows(size):
    counts, prior = [size, size + 5], (1, 1 / size)
    general = tb.cases.exponential_family(counts, family=POISSON, prior=prior).exact.log_evidence
    exact = tb.cases.poisson(counts, prior=prior).exact.log_evidence
    assert abs(general.value - exact.value) < 3 * general.se
    assert general.reliable == (size < 10**12)


def test_waiting_times_have_a_gamma_posterior_and_a_lomax_predictive():
    exact, posterior = waiting_case().exact, stats.gamma(6, scale=1 / 7.3)
    np.testing.assert_allclose(exact.marginals["rate"].ppf(LEVELS), posterior.ppf(LEVELS))
    np.testing.assert_allclose(
        exact.predictive([-1, 0.5, 9]), stats.lomax(6, 0, 7.3).pdf([-1, 0.5, 9])
    )
    assert [exact.mle["rate"], exact.map["rate"]] == pytest.approx([4 / 5.3, 5 / 7.3])


def test_all_heads_have_no_finite_mle():
    assert tb.cases.exponential_family([1, 1], family=BERNOULLI, prior=(1, 2)).exact.mle is None


def test_a_wrong_log_normalizer_breaks_the_contract():
    wrong = replace(WAITING_TIMES, log_normalizer=lambda rate: -np.log(2 * rate))
    with pytest.raises(AssertionError):
        check_case(waiting_case(family=wrong))


def test_without_build_there_is_a_reference_and_no_twin():
    case = waiting_case(build=None)
    assert case.exact.log_evidence.reliable
    with pytest.raises(tb.InputError, match="build is missing"):
        _ = case.model


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": [1, -1]}, r"data\[1\] is -1"),
        (
            {"data": [-5], "family": replace(WAITING_TIMES, log_base_measure=np.zeros_like)},
            "normalised",
        ),
        ({"prior": (2, 1)}, "no integral"),
        ({"prior": (-2, -1)}, "no integral"),
        ({"data": [1], "family": BERNOULLI, "prior": (2, 2)}, "no integral"),
        ({"prior": 1}, "two numbers"),
        ({"family": "exponential"}, "family is 'exponential'"),
        ({"family": replace(WAITING_TIMES, support=(1, 0))}, "family.support"),
        ({"family": replace(WAITING_TIMES, statistic=lambda x: [x, x**2])}, "one number for each"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(tb.InputError, match=message):
        waiting_case(**changes)
