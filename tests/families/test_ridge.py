import json
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest

import twinbayes as tb
from twinbayes.testing import check_case

HARD = {
    case["name"]: tb.cases.ridge(**case["inputs"], intercept=None)
    for case in json.loads((Path(__file__).parents[1] / "data/hard_cases.json").read_text())
    if case["family"] == "ridge"
}
RNG = np.random.default_rng(1)
X = RNG.normal(size=(40, 2))
Y = X @ [1, -2] + RNG.normal(size=40)
KNOWN = {"prior_sd": 1, "noise_sd": 1, "intercept": None}
FREE = {"prior_mean": [1, 0], "prior_sd": [2, 3], "noise_prior": (3, 4)}
PLAIN = tb.cases.ridge(X, Y, **KNOWN)
FIRST = tb.cases.ridge(X[:9] + 5, Y[:9], **FREE)
NEAR_DUPLICATES = np.column_stack([X[:, 0], X[:, 0] + 1e-7 * X[:, 1]])

SAMPLED = {
    "raw polynomial": HARD["poly14_tau1"],
    "duplicates": HARD["duplicate_tau1e8"],
    "offset": HARD["offset1e9"],
    "near duplicates": tb.cases.ridge(NEAR_DUPLICATES, Y, **KNOWN | {"prior_sd": 1e6}),
    "uncentred": tb.cases.ridge([[99], [100], [101]], [-1, 0, 2], prior_sd=1, noise_sd=1),
    "continued in chunks": tb.cases.ridge(
        tb.cases.in_chunks([(X[9:20], Y[9:20]), (X[20:], Y[20:])]), prior=FIRST.exact.posterior
    ),
}
OTHERS = {
    "unknown noise": FIRST,
    "proper intercept": tb.cases.ridge(X, Y, intercept=(1, 2), **FREE),
    "more columns than rows": HARD["p30_n10_tau1"],
    "continued": tb.cases.ridge(X, -Y, prior=PLAIN.exact.posterior),
    "no rows": tb.cases.ridge(X[:0], [], **FREE),
    "no columns": tb.cases.ridge(X[:, :0], Y, prior_sd=1, noise_sd=1),
    "early stopping": tb.cases.early_stopping(X + 3, Y, step_size=0.01, steps=600, noise_sd=1),
}


@pytest.mark.parametrize("name", OTHERS | SAMPLED)
def test_contract(name):
    check_case((OTHERS | SAMPLED)[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
def test_contract_with_mcmc(name):
    check_case(SAMPLED[name], mcmc=True)


@pytest.mark.slow
def test_a_variance_taken_for_an_sd_fails():
    right, wrong = (tb.cases.ridge(X, Y, **KNOWN | {"prior_sd": sd}) for sd in (0.5, 0.25))
    assert tb.check(right, model=wrong.model, seed=1, level=1e-4).verdict == "fail"


@pytest.mark.slow
def test_exact_leave_one_out_matches_psis_on_the_twin():
    idata = tb.sampling.nutpie(PLAIN.model, seed=1)
    fast = {"mode": "FAST_COMPILE"}
    pm.compute_log_likelihood(idata, model=PLAIN.model, progressbar=False, compile_kwargs=fast)
    psis = az.loo(idata, pointwise=True)
    # Importance weights are 1/likelihood, so their relative error is that of the estimate.
    weights = np.exp(-idata.log_likelihood["y"])
    se = (az.mcse(weights) / weights.mean(["chain", "draw"])).to_numpy()
    exact = tb.selection.leave_one_out(PLAIN)
    assert np.max(abs(psis.elpd_i.to_numpy() - exact.log_density) / se) < 4.7  # 1e-4 over 40 rows
    assert psis.se == pytest.approx(exact.log_score_se, abs=np.linalg.norm(4.7 * se))
    in_sample = PLAIN.exact.predictive(X).logpdf(Y)
    assert np.max(abs(psis.elpd_i.to_numpy() - in_sample) / se) > 4.7
