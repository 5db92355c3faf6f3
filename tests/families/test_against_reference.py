"""Each newer family's analytic side against ``tb.reference``, which sees only the PyMC twin."""

import numpy as np
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.experiments._data.published import SCHOOLS, SLEEP

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 2)) + RNG.normal(size=(20, 1))
Y = X[:, 0] + RNG.normal(size=20)
CASES = {
    "t-test": tb.cases.t_test(SLEEP),
    "normal": tb.cases.hierarchical_normal(
        SCHOOLS["effect"], SCHOOLS["sd"], mean_prior=(0, 5), scale_prior=stats.halfcauchy(0, 5)
    ),
    "binomial": tb.cases.hierarchical_binomial([3, 7, 2], [12, 20, 9]),
    "Zellner–Siow": tb.cases.regression(X, Y, prior=tb.priors.zellner_siow()),
    "unknown sd": tb.cases.ridge(X, Y, prior_sd=stats.halfcauchy(), noise_prior=(2, 2)),
    "logistic": tb.cases.logistic(X, Y > 0, stats.norm(0, 2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_evidence_and_the_marginals_agree(case):
    exact, found = case.exact, tb.reference(case.model, improper=case.improper, seed=1)
    gap = tb.log_bayes_factor(exact.log_evidence, found.log_evidence)
    assert gap.reliable
    assert abs(gap.value) < 5 * gap.se + 1e-6 < 0.02
    for name in set(exact.marginals) - set(exact.derived):
        levels = np.reshape([0.05, 0.5, 0.95], (3,) + (1,) * exact.mean[name].ndim)
        error = np.abs(found.marginals[name].cdf(exact.marginals[name].ppf(levels)) - levels).max()
        assert error < 5 * np.hypot(exact.cdf_error, found.cdf_error) + 1e-6 < 0.03
