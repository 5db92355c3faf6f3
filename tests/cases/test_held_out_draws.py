"""Held-out scores of the non-conjugate regressions, against brute-force quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 2)) + RNG.normal(size=(12, 1))
Y = X @ [1.5, 0] + RNG.normal(size=12)
Y[3] += 7  # so surprising that reweighting fails
AXIS = np.linspace(-8, 8, 801)
W = np.stack(np.meshgrid(AXIS, AXIS), -1).reshape(-1, 2)
FOLDS = [(np.delete(np.arange(12), test), test) for test in np.split(np.arange(12), 3)]
ONE_OUT = [(np.delete(np.arange(12), i), np.array([i])) for i in range(12)]


def assert_agrees(found, y, log_prior, log_likelihoods, means, folds):
    for train, test in folds:
        weights = special.softmax(log_prior + log_likelihoods[train].sum(0))
        gaps = found.log_density[test] - special.logsumexp(log_likelihoods[test], 1, weights)
        assert np.all(np.abs(gaps) < 5 * found.error[test] + 2e-4)  # the grid's own error
        assert found.residual[test] == pytest.approx(y[test] - means[test] @ weights, abs=0.03)
    assert found.reliable
    assert found.error.max() < 0.01


def test_the_lasso():
    case = tb.cases.lasso(X, Y, prior_scale=0.7, noise_sd=1, intercept=None)
    grid = -np.abs(W).sum(1) / 0.7, stats.norm.logpdf(Y[:, None], X @ W.T), X @ W.T
    assert_agrees(tb.selection.leave_one_out(case), Y, *grid, ONE_OUT)
    assert_agrees(tb.selection.cross_validate(case, FOLDS), Y, *grid, FOLDS)


@pytest.mark.slow
def test_logistic_regression():
    y, log_odds = Y > 0.5, X @ W.T
    case = tb.cases.logistic(X, y, stats.norm(0, 1), intercept=None)
    terms = special.log_expit((2 * y[:, None] - 1) * log_odds)
    grid = -np.square(W).sum(1) / 2, terms, special.expit(log_odds)
    assert_agrees(tb.selection.leave_one_out(case), y, *grid, ONE_OUT)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: tb.cases.ridge(X, y, prior_sd=stats.halfnorm(), noise_prior="jeffreys"),
        lambda X, y: tb.cases.regression(X, y, prior=tb.priors.g_prior(9), noise_sd=3),
    ],
    ids=["unknown sd", "g-prior"],
)
def test_against_the_predictive_density_of_a_refit(make):
    found = tb.selection.leave_one_out(make(X, Y))
    for train, (i,) in ONE_OUT[2:5]:
        expected = np.log(make(X[train], Y[train]).exact.predictive(X[[i]]).pdf(Y[i])[0])
        assert abs(found.log_density[i] - expected) < 5 * found.error[i] + 1e-4 < 0.05


def test_a_fold_that_cannot_be_fitted_is_named():
    case = tb.cases.regression(X[:3], Y[:3], prior=tb.priors.g_prior(9))
    with pytest.raises(tb.InputError, match="With some rows held out: X has 2 rows"):
        tb.selection.leave_one_out(case)
