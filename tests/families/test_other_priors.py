"""The contract and the full check, for the coin, categories and counts under other priors."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.priors import logistic_normal, logit_normal, mixture, point_mass, truncated_normal
from twinbayes.testing import check_case

FAIR_OR_NOT = mixture([point_mass(0.5), (1, 1)])
KICKS = [0, 2, 1, 0]
SAMPLED = {
    "logit-normal": lambda: tb.cases.coin(65, 35, prior=logit_normal(0, 0.5)),
    "point mass": lambda: tb.cases.coin(60, 40, prior=FAIR_OR_NOT),
    "logistic-normal": lambda: tb.cases.categorical([5, 2, 0], prior=logistic_normal([1, 0, 0])),
}
CASES = SAMPLED | {
    "log-normal": lambda: tb.cases.poisson(KICKS, prior=stats.lognorm(0.7, scale=2)),
    "betas": lambda: tb.cases.coin(6, 4, prior=mixture([(20, 20), (30, 10)])),
    "dirichlets": lambda: tb.cases.categorical([5, 2, 0], prior=mixture([2, [8, 2, 3]])),
    "triangular": lambda: tb.cases.coin(3, 7, prior=stats.triang(0.3), sequence=True),
    "1e9 tosses": lambda: tb.cases.coin(10**9, 10**8, prior=truncated_normal(0.5, 0.1, 0, 1)),
    "no data": lambda: tb.cases.coin(0, 0, prior=stats.beta(2, 3, loc=0.25, scale=0.5)),
    "gammas": lambda: tb.cases.poisson(KICKS, prior=mixture([(1, 1), (10, 2)], [0.1, 0.9])),
    "two points": lambda: tb.cases.coin(
        6, 4, prior=mixture([point_mass(0.5), (2, 2), point_mass(0.75)]), sequence=True
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_contract(name):
    check_case(CASES[name]())


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
def test_contract_with_mcmc(name):
    check_case(SAMPLED[name](), mcmc=True)


@pytest.mark.slow
def test_a_wrong_weight_on_the_point_mass_fails():
    wrong = tb.cases.coin(60, 40, prior=mixture([point_mass(0.5), (1, 1)], [0.6, 0.4]))
    result = tb.check(SAMPLED["point mass"](), model=wrong.model, seed=1, level=1e-4)
    assert result.verdict == "fail"


def test_halves_of_a_prior_that_differ_are_caught():
    prior = tb.Prior(lambda x: np.log(2 * x), lambda name: pm.Beta(name, 2.1, 1))
    with pytest.raises(AssertionError):
        check_case(tb.cases.coin(6, 4, prior=prior))
