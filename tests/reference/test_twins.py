"""A reference from the PyMC twin's density against the closed form, which it never sees."""

import numpy as np
import pytest

import twinbayes as tb
from twinbayes._calibrate.families import FAMILIES
from twinbayes.experiments._data import classic_data

Z = 6.5  # level 1e-5 for an error with 15 degrees of freedom, as there are many comparisons
TEXTBOOK = [
    "coin",
    "categorical",
    "ridge",
    "lasso",
    "regression",
    "number_game",
    "poisson",
    "normal_mean",
    "normal_precision",
    "normal_wishart",
]


def case_of(name):
    rng = np.random.default_rng(0)
    if name == "early_stopping":
        X = rng.normal(size=(12, 3))
        y = X[:, 0] + rng.normal(size=12)
        return tb.cases.early_stopping(X, y, step_size=0.01, steps=9, noise_sd=1)
    if name == "exponential_family":
        family, build = classic_data.WAITING_TIMES, classic_data.waiting_times_model
        return tb.cases.exponential_family([3, 5, 7], family=family, prior=(-9, 1), build=build)
    return FAMILIES[name](rng).case


def largest_gap(found, exact):
    """Over the evidence and all the CDFs, in standard errors."""
    z, truth = found.log_evidence, exact.log_evidence
    gaps = [abs(z.value - truth.value) / np.hypot(z.se, truth.se)]
    for name, marginal in exact.marginals.items():
        levels = np.reshape([0.05, 0.5, 0.95], (3,) + (1,) * np.ndim(marginal.mean()))
        x = marginal.ppf(levels)
        gap = np.abs(found.marginals[name].cdf(x) - marginal.cdf(x)).max()
        gaps.append(gap / np.hypot(found.cdf_error, exact.cdf_error))
    return max(gaps)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TEXTBOOK, "early_stopping", "exponential_family"])
def test_it_agrees_with_the_closed_form(name):
    case = case_of(name)
    found = tb.reference(case.model, case.improper, seed=1)
    assert found.log_evidence.reliable, found.log_evidence.warnings
    assert found.cdf_error <= 0.003
    assert largest_gap(found, case.exact) < Z


def test_it_disagrees_with_the_closed_form_of_another_prior():
    found = tb.reference(tb.cases.coin(65, 35).model, seed=1)
    assert largest_gap(found, tb.cases.coin(65, 35).exact) < Z
    assert largest_gap(found, tb.cases.coin(65, 35, prior=(1.1, 1)).exact) > Z
