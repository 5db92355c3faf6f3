"""The contract finds broken cases."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes import testing
from twinbayes.testing import _contract

COIN = tb.cases.coin(65, 35)
RIGHT, WRONG = stats.beta(66, 36), stats.beta(60, 42)

test_a_right_case_keeps_the_contract = testing.contract_tests(COIN)


def broken(**changes):
    return replace(COIN, reference=lambda: replace(COIN.exact, **changes))


def with_wrong(method):
    methods = {
        m: getattr(WRONG if m == method else RIGHT, m) for m in ("mean", "std", "cdf", "ppf")
    }
    if method == "std":
        methods["std"] = RIGHT.var
    return broken(marginals={"theta": SimpleNamespace(**methods)})


def unseeded(size, rng):
    return {"theta": np.random.default_rng().beta(66, 36, size)}


def shifted(model):
    return {"theta": COIN.exact.draw((4, 1000), 1)["theta"] + 0.02}


@pytest.mark.parametrize(
    ("case", "clause"),
    [
        (broken(log_evidence=tb.Estimate(np.nan)), _contract.evidence_is_stated),
        (replace(COIN, improper=("theta",)), _contract.evidence_is_stated),
        (with_wrong("ppf"), _contract.quantiles_invert_the_cdf),
        (broken(sample=unseeded), _contract.draws_are_repeatable),
        (with_wrong("cdf"), _contract.draws_follow_the_marginals),
        (with_wrong("mean"), _contract.draws_follow_the_marginals),
        (with_wrong("std"), _contract.draws_follow_the_marginals),
        (broken(log_evidence=tb.Estimate(-4.6)), _contract.densities_agree),
        (replace(COIN, sampler=shifted), _contract.mcmc_matches),
    ],
)
def test_each_clause_finds_its_fault(case, clause):
    with pytest.raises(AssertionError):
        clause(case)


def test_a_failed_match_names_the_variable_and_the_size_of_the_error():
    with pytest.raises(AssertionError, match=r"an error of 0\.4\d sd; .* theta lie too high"):
        testing.assert_matches(COIN.exact, shifted(None))


def test_too_few_draws_do_not_match():
    with pytest.raises(AssertionError, match="inconclusive"):
        testing.assert_matches(COIN.exact, COIN.exact.draw((4, 50), 1))


def case_of(distribution, *, mean_off_by=0.0, sd_times=1.0):
    marginal = SimpleNamespace(
        mean=lambda: distribution.mean() + mean_off_by * distribution.std(),
        std=lambda: distribution.std() * sd_times,
        **{m: getattr(distribution, m) for m in ("cdf", "ppf", "pmf") if hasattr(distribution, m)},
    )
    return broken(
        marginals={"x": marginal},
        sample=lambda size, rng: {"x": distribution.rvs(size=size, random_state=rng)},
    )


@pytest.mark.parametrize(
    ("distribution", "error"),
    [
        (stats.norm(3, 2), 0.05),
        (stats.poisson(0.7), 0.1),
        (stats.t(3), 0.15),  # no fourth moment, so the sample sd has no standard error
        (stats.invgamma(2.5), 0.2),
    ],
    ids=lambda x: getattr(getattr(x, "dist", None), "name", x),
)
def test_right_moments_pass_and_wrong_ones_fail_whatever_the_tails(distribution, error):
    _contract.draws_follow_the_marginals(case_of(distribution))
    for factor in (1 - error, 1 + error):
        with pytest.raises(AssertionError, match="The sd of x is given as"):
            _contract.draws_follow_the_marginals(case_of(distribution, sd_times=factor))
    with pytest.raises(AssertionError, match="The mean of x is given as"):
        _contract.draws_follow_the_marginals(case_of(distribution, mean_off_by=error))


def test_a_fit_is_asserted_with_its_model():
    assert testing.assert_fit(COIN, COIN.exact.draw((4, 1000), 1)).verdict == "pass"
    with pytest.raises(AssertionError, match="theta lie too high"):
        testing.assert_fit(COIN, shifted(None))
