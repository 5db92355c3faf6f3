"""Log evidences hold 1e-9 · max(1, |value|) against mpmath, for counts up to 1e12 and
concentrations from 1e-8 to 1e12."""

import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import twinbayes as tb
from twinbayes.analytic import coin
from twinbayes.analytic._distributions import special

HARD_CASES = json.loads((Path(__file__).parents[1] / "data" / "hard_cases.json").read_text())
ROUTES = {
    "beta_bernoulli": lambda a, b, **n: evidence(tb.cases.coin(**n, prior=(a, b), sequence=True)),
    "beta_binomial": lambda a, b, **n: evidence(tb.cases.coin(**n, prior=(a, b))),
    "log_bf10_vs_fair": lambda a, b, **n: coin.log_bayes_factor_against_fair(coin.Beta(a, b), **n),
    "dirichlet_categorical": lambda alpha, counts: evidence(
        tb.cases.categorical(counts, prior=alpha, sequence=True)
    ),
    "dirichlet_multinomial": lambda alpha, counts: evidence(
        tb.cases.categorical(counts, prior=alpha)
    ),
    "gamma_poisson": lambda shape, rate, counts: evidence(
        tb.cases.poisson(counts, prior=(shape, rate))
    ),
}

thorough = settings(max_examples=200, deadline=None, derandomize=True)
counts = st.integers(0, 30) | st.floats(0, 12).map(lambda power: round(10**power))
concentrations = st.floats(-8, 12).map(lambda power: 10**power)
scores = st.floats(-5, 5)


def evidence(case):
    return case.exact.log_evidence.value


def close_to(value):
    return pytest.approx(float(value), rel=1e-9, abs=1e-9)


def log_beta(alpha):
    return mp.fsum(mp.loggamma(a) for a in alpha) - mp.loggamma(mp.fsum(alpha))


def log_orders(tally):
    return mp.loggamma(sum(tally) + 1) - mp.fsum(mp.loggamma(k + 1) for k in tally)


def log_sequence(tally, alpha):
    return log_beta([mp.mpf(a) + k for a, k in zip(alpha, tally, strict=True)]) - log_beta(alpha)


@pytest.mark.parametrize(
    "hard", [hard for hard in HARD_CASES if hard["family"] in ROUTES], ids=lambda h: h["family"]
)
def test_hard_cases(hard):
    assert ROUTES[hard["family"]](**hard["inputs"]) == close_to(hard["log_value"])


@thorough
@given(st.lists(st.tuples(counts, concentrations), min_size=2, max_size=6), st.booleans())
@mp.workdps(60)
def test_categorical_evidence(categories, sequence):
    tally, alpha = zip(*categories, strict=True)
    expected = log_sequence(tally, alpha) + (0 if sequence else log_orders(tally))
    assert evidence(tb.cases.categorical(tally, prior=alpha, sequence=sequence)) == close_to(
        expected
    )


@thorough
@given(counts, concentrations, st.floats(0.01, 0.99), scores)
@mp.workdps(60)
def test_coin_evidence_where_prior_and_data_agree(tosses, strength, share, score):
    """The hard corner: the terms are huge and their sum is small."""
    heads = int(np.clip(tosses * share + score * np.sqrt(tosses) / 2, 0, tosses))
    tally, prior = (heads, tosses - heads), (strength * share, strength * (1 - share))
    expected = log_sequence(tally, prior) + log_orders(tally)
    assert evidence(tb.cases.coin(*tally, prior=prior)) == close_to(expected)


@thorough
@given(counts, scores, concentrations, concentrations)
@mp.workdps(60)
def test_bayes_factor_of_a_nearly_fair_coin(heads, score, a, b):
    tails = max(0, round(heads + score * np.sqrt(heads)))
    expected = log_sequence((heads, tails), (a, b)) + (heads + tails) * mp.log(2)
    assert coin.log_bayes_factor_against_fair(coin.Beta(a, b), heads, tails) == close_to(expected)


@thorough
@given(
    st.lists(st.tuples(counts, scores), min_size=1, max_size=5),
    concentrations,
    concentrations | st.none(),
)
@mp.workdps(60)
def test_poisson_evidence(units, shape, rate):
    rate = rate or shape  # a prior mean of 1, which agrees with the data
    tally = [k for k, _ in units]
    exposure = [max(k + score * np.sqrt(k), 0.1) for k, score in units]
    a, b = mp.mpf(shape) + sum(tally), mp.fsum([rate, *exposure])
    expected = mp.loggamma(a) - a * mp.log(b) - mp.loggamma(shape) + shape * mp.log(rate)
    expected += mp.fsum(
        k * mp.log(t) - mp.loggamma(k + 1) for k, t in zip(tally, exposure, strict=True)
    )
    case = tb.cases.poisson(tally, prior=(shape, rate), exposure=exposure)
    assert evidence(case) == close_to(expected)


@thorough
@given(concentrations, counts)
@mp.workdps(60)
def test_log_gamma_ratio(x, step):
    expected = mp.loggamma(mp.mpf(x) + step / 2) - mp.loggamma(x)
    assert special.log_gamma_ratio(x, step / 2) == close_to(expected)


@thorough
@given(concentrations, concentrations, scores)
@mp.workdps(60)
def test_gamma_log_density(shape, rate, score):
    x = shape / rate * np.exp(score / np.sqrt(shape + 0.01))
    a, y = mp.mpf(shape), mp.mpf(x) * rate
    expected = a * mp.log(y) - y - mp.log(x) - mp.loggamma(a)
    assert special.log_gamma_density(x, shape, rate) == close_to(expected)


@pytest.mark.parametrize("alpha", [(1, 3), (0.5, 3), (2, 1), (1, 1), (2.5, 7)])
def test_the_dirichlet_density_at_the_ends_and_beyond(alpha):
    x = np.array([-0.1, 0, 1e-300, 0.3, 1, 1.1])
    np.testing.assert_allclose(
        special.log_dirichlet(np.column_stack([x, 1 - x]), alpha),
        stats.beta(*alpha).logpdf(x),
        atol=1e-12,
    )


def test_the_dirichlet_density_is_zero_off_the_simplex():
    assert special.log_dirichlet([0.2, 0.2, 0.2], [2, 2, 2]) == -np.inf


def test_sum_of_others_keeps_what_the_total_rounds_off():
    assert special.sum_of_others(np.array([1e-8, 1e12, 2e-8])) == pytest.approx(
        [1e12, 3e-8, 1e12], rel=1e-15, abs=0
    )
