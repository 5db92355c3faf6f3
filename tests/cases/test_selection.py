import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict

import twinbayes as tb
from twinbayes.experiments._data.datasets import diabetes

HARD = json.loads((Path(__file__).parents[1] / "data" / "hard_cases.json").read_text())
RNG = np.random.default_rng(1)
X = RNG.normal(2, 1, (15, 3))
Y = 3 + X @ [1, -2, 0] + RNG.normal(size=15)
CASE = tb.cases.ridge(X, Y, prior_sd=0.5, noise_sd=2)  # alpha = 16

noises = pytest.mark.parametrize("noise", [{"noise_sd": 1.5}, {"noise_prior": (3, 4)}], ids=str)
intercepts = pytest.mark.parametrize("intercept", ["flat", (1, 2), None], ids=str)


def evidence(X, y, **arguments):
    return tb.cases.ridge(X, y, **arguments).exact.log_evidence.value


@noises
@intercepts
@pytest.mark.parametrize("awkward", [None, "a column of its own", "an outlier"])
def test_leave_one_out_matches_refits(noise, intercept, awkward):
    design = np.column_stack([X, 1e9 * np.eye(15)[0]]) if awkward == "a column of its own" else X
    y = Y + (awkward == "an outlier") * 1e7 * np.eye(15)[3]
    arguments = {"prior_mean": 0.3, "prior_sd": 2, "intercept": intercept, **noise}
    found = tb.selection.leave_one_out(tb.cases.ridge(design, y, **arguments))
    for i in range(15):
        rest = tb.cases.ridge(np.delete(design, i, 0), np.delete(y, i), **arguments).exact
        predicted = rest.predictive(design[[i]])
        assert found.log_density[i] == pytest.approx(predicted.logpdf(y[i])[0], rel=1e-7)
        assert found.residual[i] == pytest.approx(y[i] - predicted.mean()[0], rel=1e-7)


def test_leave_one_out_keeps_its_digits_on_the_raw_polynomial():
    (inputs,) = (case["inputs"] for case in HARD if case.get("name") == "poly14_tau1")
    with mp.workdps(120):
        design, y = mp.matrix(inputs["X"]), mp.matrix(inputs["y"])
        precision = (design * design.T + 4 * mp.eye(21)) ** -1
        variance = np.array([float(1 / precision[i, i]) for i in range(21)])
        residual = np.array([float(value) for value in precision * y]) * variance
    found = tb.selection.leave_one_out(tb.cases.ridge(**inputs, intercept=None))
    expected = -(np.log(2 * np.pi * variance) + residual**2 / variance) / 2
    np.testing.assert_allclose(found.log_density, expected, atol=1e-5)


def test_leave_one_out_matches_ridge_cv():
    squares = RidgeCV(alphas=[16], store_cv_results=True).fit(X, Y).cv_results_[:, 0]
    found = tb.selection.leave_one_out(CASE)
    np.testing.assert_allclose(found.residual**2, squares)
    assert (found.mse, found.mse_se) == pytest.approx((squares.mean(), squares.std() / 15**0.5))


@pytest.mark.parametrize(
    ("folds", "groups"),
    [
        (KFold(4), None),
        (KFold(5, shuffle=True, random_state=0), None),
        (GroupKFold(3), np.arange(15) % 5),
    ],
)
def test_folds_match_scikit_learn(folds, groups):
    predicted = cross_val_predict(Ridge(alpha=16), X, Y, cv=folds, groups=groups)
    found = tb.selection.cross_validate(CASE, folds, groups=groups)
    np.testing.assert_allclose(found.residual, Y - predicted)


def test_predicting_each_row_from_those_before_it_adds_up_to_the_evidence():
    arguments = {"prior_sd": 1, "noise_prior": (3, 4)}
    found = tb.selection.cross_validate(tb.cases.ridge(X, Y, **arguments), TimeSeriesSplit(14))
    rest_given_first = evidence(X, Y, **arguments) - evidence(X[:1], Y[:1], **arguments)
    assert found.row.tolist() == list(range(1, 15))
    assert found.log_score == pytest.approx(rest_given_first)


def test_best_prior_and_noise_match_bayesian_ridge():
    design, y = diabetes()
    flat_hyperpriors = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(tol=1e-12, fit_intercept=False, compute_score=True, **flat_hyperpriors)
    peer.fit(design, y)
    best = tb.selection.best_prior_sd(design, y, intercept=None)
    assert best == pytest.approx((peer.lambda_**-0.5, peer.alpha_**-0.5, peer.scores_[-1]), 1e-6)


@noises
@intercepts
def test_no_prior_sd_has_more_evidence_than_the_best(noise, intercept):
    best = tb.selection.best_prior_sd(X, Y, intercept=intercept, **noise)
    factors = [1, 0.999, 1.001, *np.logspace(-4, 4, 20)]
    at_best, *others = (
        evidence(X, Y, prior_sd=best.prior_sd * k, intercept=intercept, **noise) for k in factors
    )
    assert best.max_log_evidence == pytest.approx(at_best)
    assert at_best > max(others)


def test_the_higher_of_two_peaks_is_found():
    design, y = np.diag([1e6, 1.0]), [3.0, 8.0]  # each row wants its own sd: √8/1e6 and √63
    best = tb.selection.best_prior_sd(design, y, noise_sd=1, intercept=None)
    sds = np.logspace(-8, 3, 200)
    heights = [evidence(design, y, prior_sd=sd, noise_sd=1, intercept=None) for sd in sds]
    assert np.sum(np.diff(np.sign(np.diff(heights))) < 0) == 2
    assert best.max_log_evidence >= max(heights)


def test_the_best_prior_sd_is_zero_if_the_columns_explain_nothing():
    best = tb.selection.best_prior_sd([[-1], [0], [1]], [1, -2, 1.1], noise_sd=1)
    without = evidence(np.empty((3, 0)), [1, -2, 1.1], prior_sd=1, noise_sd=1)
    assert best == pytest.approx((0, 1, without))


ONE_ROW = tb.cases.ridge(X[:1], Y[:1], prior_sd=1, noise_sd=1)
CHUNKED = tb.cases.ridge(tb.cases.in_chunks([(X, Y)]), prior_sd=1, noise_sd=1)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("cross_validate", (CASE, 16), "folds is 16, but there are 15 rows"),
        ("cross_validate", (CASE, KFold(16)), "n_splits=16"),
        ("cross_validate", (CASE, 1), "folds is 1;"),
        ("cross_validate", (CASE, 2.5), "folds is 2.5"),
        ("cross_validate", (CASE, []), "tests no row"),
        ("cross_validate", (CASE, [([0, 1], [1])]), "trains and tests on row 1"),
        ("cross_validate", (CASE, [([0, 1], [15])]), "out of bounds"),
        ("cross_validate", (CASE, GroupKFold(2)), "groups"),
        ("leave_one_out", (ONE_ROW,), "at least 2"),
        ("leave_one_out", (CHUNKED,), "keep no rows"),
        ("leave_one_out", (tb.cases.coin(1, 1),), "tb.cases.ridge"),
        ("best_prior_sd", (X[:1], Y[:1]), "says nothing of w"),
        ("best_prior_sd", (X, X @ [1, 2, 3]), "no noise at all"),
        ("best_prior_sd", (X, np.full(15, 0.1)), "no noise at all"),
    ],
)
def test_bad_input(name, arguments, message):
    with pytest.raises(tb.InputError, match=message):
        getattr(tb.selection, name)(*arguments)
