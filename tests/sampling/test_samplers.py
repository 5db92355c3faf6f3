from functools import partial

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb

LEVEL = 1e-4
COIN = tb.cases.coin(65, 35, prior=(2, 2))
OTHER_COIN = tb.cases.coin(55, 45, prior=(2, 2))


@pytest.mark.parametrize(
    "sampler",
    ["nutpie", "gibbs", *(pytest.param(x, marks=pytest.mark.slow) for x in ("pymc", "smc"))],
)
def test_each_sampler_passes_on_its_posterior_and_fails_on_another(sampler):
    result = tb.check(COIN, sampler=sampler, seed=1, level=LEVEL)
    assert (result.verdict, result.sampler) == ("pass", sampler), result.reason
    assert tb.compare(OTHER_COIN.exact, result.idata, level=LEVEL).verdict == "fail"


@pytest.mark.parametrize("sampler", ["nutpie", "gibbs"])
def test_the_seed_decides_the_draws_on_any_number_of_cores(sampler, monkeypatch):
    def draws(seed, cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        return tb.sampling.sample(COIN.model, sampler, seed=seed, draws=50).posterior.theta.values

    assert np.array_equal(draws(1, "1"), draws(1, "2"))
    assert not np.array_equal(draws(1, "1"), draws(2, "1"))


@pytest.mark.slow
def test_gibbs_takes_finite_unbounded_and_continuous_variables_together():
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("k", 0.3), 1)
        pm.Poisson("n", 3)
    draws = tb.sampling.sample(model, seed=1)

    def verdict(chance, rate):
        marginals = {"k": stats.bernoulli(chance), "n": stats.poisson(rate)}
        return tb.compare(tb.Reference(marginals, tb.Estimate(0)), draws, level=LEVEL).verdict

    assert draws.attrs["sampler"] == "gibbs"
    assert [verdict(0.3, 3), verdict(0.4, 3), verdict(0.3, 3.5)] == ["pass", "fail", "fail"]


@pytest.mark.slow
def test_pymcs_own_gibbs_step_starts_from_a_possible_hypothesis():
    case = tb.cases.number_game([25])  # PyMC would start at the even numbers
    draws = tb.sampling.sample(case.model, "pymc", draws=20, chains=1, seed=1)
    assert np.all(case.exact.marginals["h"].pmf(draws.posterior.h.values) > 0)


def test_a_callable_gets_the_keywords_that_it_takes():
    def exact(model, random_seed, draws):
        return {"theta": np.random.default_rng(random_seed).beta(67, 37, (2, draws))}

    result = tb.check(COIN, sampler=exact, draws=700, seed=1, level=LEVEL)
    assert (result.verdict, result.sampler) == ("pass", "exact")
    assert result.draws["theta"].shape == (2, 700)
    fixed = tb.sampling.sample(COIN.model, partial(tb.sampling.nutpie, draws=30), seed=1)
    assert fixed.posterior.sizes["draw"] == 30


@pytest.mark.slow
def test_smc_gives_its_estimate_and_has_no_say():
    result = tb.check(COIN, seed=1, level=LEVEL, smc=True)
    assert result.verdict == "pass"
    assert not result.smc_log_evidence.reliable
    # Its root mean square error on this case is 0.036: enough to tell it from a uniform prior's.
    right, wrong = (case.exact.log_evidence.value for case in (COIN, tb.cases.coin(65, 35)))
    assert abs(result.smc_log_evidence.value - right) < 4 * 0.036 < abs(right - wrong) / 2
    assert tb.check(COIN, seed=1).smc_log_evidence is None


@pytest.mark.slow
def test_many_runs_of_smc_tell_its_evidence_from_a_neighbours():
    runs = tb.sampling.smc(COIN.model, seed=1, draws=4000, chains=24).attrs["log_evidence"]
    tolerance = stats.t.isf(LEVEL / 2, len(runs) - 1) * stats.sem(runs)
    right, wrong = (case.exact.log_evidence.value for case in (COIN, OTHER_COIN))
    assert abs(np.mean(runs) - right) < tolerance < abs(np.mean(runs) - wrong)


@pytest.mark.parametrize(
    ("sampler", "case", "message"),
    [
        ("nuts", COIN, "give one of nutpie, pymc"),
        ("smc", tb.cases.number_game([16]), "values of h that are out of range"),
        ("advi", tb.cases.number_game([16]), "discrete variable h"),
        (lambda model: [1, 2], COIN, "draws is a list"),
    ],
)
def test_a_sampler_that_cannot_run_says_why(sampler, case, message):
    with pytest.raises(tb.InputError, match=message):
        tb.check(case, sampler=sampler)
