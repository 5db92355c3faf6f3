"""tb.check on models that users might write, right and wrong."""

import numpy as np
import pymc as pm
import pytest

import twinbayes as tb

LEVEL = 1e-4
COIN = tb.cases.coin(65, 35, prior=(2, 2))


def coin(a=2.0, b=2.0, constant=0.0):
    with pm.Model() as model:
        pm.Binomial("k", 100, pm.Beta("theta", pm.Data("a", a), pm.Data("b", b)), observed=65)
        pm.Potential("constant", pm.Data("c", constant))
    return model


def by_log_odds(constant=0.0):
    """A standard logistic variable is the logit of a uniform one."""
    with pm.Model() as model:
        theta = pm.Deterministic("theta", pm.math.sigmoid(pm.Logistic("log_odds")))
        pm.Binomial("k", 100, theta, observed=65)
        pm.Potential("constant", pm.Data("c", constant))
    return model


def outcomes(case, model):
    result = tb.check(case, model=model, seed=1, level=LEVEL)
    return result, [check.outcome for check in result.checks.values()]


def test_a_right_model_passes_all_three():
    result, found = outcomes(COIN, coin())
    assert (result.verdict, found) == ("pass", ["pass"] * 3)


def test_a_wrong_prior_fails_even_where_the_draws_cannot_show_it():
    result, found = outcomes(COIN, coin(a=2.001))
    assert (result.verdict, found[:2]) == ("fail", ["fail", "pass"])
    assert "Check the prior" in result.reason
    assert outcomes(COIN, coin(20.0, 20.0))[1] == ["fail"] * 3


def test_a_dropped_constant_fails_and_is_measured():
    result, found = outcomes(COIN, coin(constant=0.25))
    assert found == ["fail", "pass", "fail"]
    assert "+0.25 nats" in result.reason


def test_a_reparametrised_model_skips_the_identity_and_is_still_held_to_the_evidence():
    uniform = tb.cases.coin(65, 35)
    result, found = outcomes(uniform, by_log_odds())
    assert (result.verdict, found) == ("pass", ["skipped", "pass", "pass"])
    assert "log_odds" in result.checks["identity"].detail
    assert outcomes(uniform, by_log_odds(0.05))[1] == ["skipped", "pass", "fail"]


def test_single_precision_in_a_right_model_is_rounding():
    data, sd = np.random.default_rng(1).normal(0, 50, (400, 1)).astype("float32"), np.float32(54.3)
    case = tb.cases.normal_mean(data, cov=[[float(sd) ** 2]], prior_mean=[0], prior_cov=[[100]])

    def model(prior_sd):
        with pm.Model() as built:
            pm.Normal("y", pm.Normal("mu", 0, pm.Data("sd", prior_sd), shape=1), sd, observed=data)
        return built

    assert outcomes(case, model(10.0))[1] == ["pass"] * 3
    assert outcomes(case, model(10.1))[1][0] == "fail"


def test_an_estimate_of_ones_own_can_be_checked():
    draws, exact = COIN.exact.draw((4, 1000), 1), COIN.exact.log_evidence.value

    def verdict(*estimate, **options):
        given = tb.Estimate(*estimate, **options)
        return tb.compare(COIN.exact, draws, log_evidence=given, level=LEVEL).verdict

    assert verdict(exact + 0.01, 0.01) == "pass"
    assert verdict(exact + 0.05, 0.01) == "fail"
    assert verdict(exact, 0.01, reliable=False) == "inconclusive"


def test_a_case_takes_a_fit_of_its_own_data_only():
    fit = COIN.exact.draw((4, 1000), 1)
    result = tb.check(COIN, idata=fit, seed=1, level=LEVEL)
    assert (result.verdict, result.source) == ("pass", "twin")
    assert [check.outcome for check in result.checks.values()] == ["skipped", "pass", "skipped"]
    assert tb.check(tb.cases.coin(63, 37, prior=(2, 2)), idata=fit).verdict == "fail"
    with_model = tb.check(COIN, model=coin(constant=0.25), idata=fit, seed=1, level=LEVEL)
    assert "+0.25 nats" in with_model.reason


def test_any_whole_number_is_a_seed():
    result = tb.check(COIN, seed=2**100, level=LEVEL)
    assert (result.verdict, result.seed) == ("pass", 2**100)


def test_an_evidence_without_its_error_is_refused():
    with pytest.raises(tb.InputError, match=r"tb.Estimate\(value, se\)"):
        tb.compare(COIN.exact, COIN.exact.draw((4, 100), 1), log_evidence=-2.4)


def test_a_run_without_a_seed_can_be_repeated():
    first = tb.check(COIN, draws=100)
    assert tb.check(COIN, draws=100, seed=first.seed).summary() == first.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"case": "coin"}, "case is a str"),
        ({"model": tb.cases.poisson([1], prior=(1, 1)).model}, "but not theta"),
        ({"draws": 0}, "draws is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"level": 0}, "level is 0"),
        ({"idata": {"theta": np.zeros((4, 10))}, "sampler": "smc"}, "Both idata and sampler"),
        ({"idata": "no such fit.nc"}, "There is no file"),
        ({"idata": __file__}, "as netCDF"),
        ({"cdf_error": 0}, "cdf_error is 0"),
        ({"max_evaluations": 10}, "max_evaluations is 10"),
        ({"jobs": 0}, "jobs is 0"),
        ({"scheduler": 3}, "scheduler is 3"),
        ({"reference": 3}, "reference is a int"),
        ({"improper": "mu"}, "improper holds 'mu'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.check(**{"case": COIN} | options)
