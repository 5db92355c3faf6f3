import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats
from sklearn.linear_model import Lasso, LinearRegression

import twinbayes as tb
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.testing import check_case

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 3)) + RNG.normal(size=(20, 1)) + 2
Y = X @ [1.5, 0, -0.3] + 1 + RNG.normal(size=20)
WIDE = RNG.normal(size=(5, 8))
POWERS = np.vander(np.linspace(0, 20, 21), 9, increasing=True)[:, 1:]

CASES = {
    "known noise": tb.cases.lasso(X, Y, prior_scale=[1, 0.5, 2], noise_sd=1),
    "unknown noise": tb.cases.lasso(X, Y, prior_scale=1, noise_prior=(3, 2), intercept=(1, 3)),
    "wide": tb.cases.lasso(WIDE, Y[:5], prior_scale=1, noise_prior=(3, 2), intercept=None),
    "orthogonal": tb.cases.lasso(
        np.eye(3), [3, 0.5, -40], prior_scale=1, noise_sd=1, intercept=None
    ),
    "constant column": tb.cases.lasso(X * [1, 1, 0] + 1, Y, prior_scale=1, noise_sd=1),
    "raw polynomial": tb.cases.lasso(POWERS, np.sin(POWERS[:, 0] / 3), prior_scale=1, noise_sd=0.1),
    "sharp": tb.cases.lasso(X, X @ [1e3, 0, 1], prior_scale=1, noise_sd=1e-4),
    "no data": tb.cases.lasso(np.empty((0, 3)), [], prior_scale=2, noise_prior=(3, 2)),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case):
    assert case.exact.log_evidence.reliable
    check_case(case)


def test_diabetes_has_the_published_values():
    case = tb.cases.lasso(*diabetes(), prior_scale=10, noise_sd=54, intercept=None)
    columns = [case.labels["w"].index(name) for name in ("bmi", "s1")]
    w, evidence = case.exact.marginals["w"], case.exact.log_evidence
    assert evidence.value == pytest.approx(-2406.1425, abs=1e-4)
    assert evidence.se < 5e-5
    assert w.mean()[columns] == pytest.approx([24.908, -8.306], abs=0.01)
    assert w.std()[columns] == pytest.approx([3.136, 8.120], abs=0.01)


@pytest.mark.slow
def test_the_twin_passes_and_a_rate_taken_for_a_scale_fails():
    case = CASES["known noise"]
    assert tb.check(case, seed=1, level=1e-4).verdict == "pass"
    wrong = tb.cases.lasso(X, Y, prior_scale=[1, 2, 0.5], noise_sd=1).model
    assert tb.check(case, model=wrong, seed=1, level=1e-4).verdict == "fail"


def test_a_plain_pymc_model_has_the_same_density():
    with pm.Model() as plain:
        w = pm.Laplace("w", 0, [1, 0.5, 2], shape=3)
        pm.Normal("y", pm.Flat("intercept") + X @ w, 1, observed=Y)
    exact = CASES["known noise"].exact
    point = {name: x[0] for name, x in exact.draw(1, seed=1).items()}
    log_joint = plain.compile_logp(mode="FAST_COMPILE")(point)
    assert log_joint == pytest.approx(exact.log_density(point) + exact.log_evidence.value, abs=1e-9)


@pytest.mark.parametrize(
    ("X", "y"), [(X, Y), (WIDE, Y[:5]), diabetes()], ids=["tall", "wide", "real"]
)
def test_the_map_is_scikit_learns_lasso(X, y):
    alpha, noise_sd = 0.1 * np.std(y), 2.0
    scale = noise_sd**2 / (len(y) * alpha)
    found = tb.cases.lasso(X, y, prior_scale=scale, noise_sd=noise_sd).exact.map
    expected = Lasso(alpha, tol=1e-14, max_iter=10**6).fit(X, y)
    assert found["w"] == pytest.approx(expected.coef_, abs=1e-8)
    assert found["intercept"] == pytest.approx(expected.intercept_, abs=1e-8)
    assert np.array_equal(found["w"] == 0, expected.coef_ == 0)
    assert (found["w"] == 0).any()


def test_with_unknown_noise_the_map_is_the_joint_mode():
    exact = CASES["unknown noise"].exact

    def depth(x):
        return -exact.log_density({"w": x[:3], "intercept": x[3], "noise_sd": x[4]})

    found = np.r_[exact.map["w"], exact.map["intercept"], exact.map["noise_sd"]]
    options = {"xatol": 1e-9, "fatol": 1e-13}
    better = optimize.minimize(depth, found, method="Nelder-Mead", options=options)
    assert better.x == pytest.approx(found, abs=1e-5)


def test_point_estimates_that_are_not_unique_are_none():
    exact = tb.cases.lasso(X[:, [0, 0]], Y, prior_scale=1, noise_sd=1).exact
    assert exact.map is None
    assert exact.mle is None
    assert CASES["known noise"].exact.mle["w"] == pytest.approx(LinearRegression().fit(X, Y).coef_)


def test_an_orthogonal_design_has_a_closed_form():
    exact = CASES["orthogonal"].exact
    assert (exact.log_evidence.method, exact.log_evidence.se) == ("closed form", 0)
    assert exact.cdf_error == 0
    y = np.array([3, 0.5, -40])  # each is a Laplace plus a normal
    sides = [0.5 + sign * y + stats.norm.logcdf(-sign * y - 1) for sign in (1, -1)]
    expected = np.sum(np.logaddexp(*sides) - np.log(2))
    assert exact.log_evidence.value == pytest.approx(expected, rel=1e-13)


def test_no_data_gives_back_the_prior():
    exact = tb.cases.lasso(np.empty((0, 2)), [], prior_scale=2, noise_sd=1, intercept=(1, 3)).exact
    assert exact.log_evidence.value == CASES["no data"].exact.log_evidence.value == 0
    assert exact.marginals["w"].cdf(1.5) == pytest.approx(stats.laplace.cdf(1.5, 0, 2), abs=1e-12)
    assert exact.marginals["intercept"].cdf(2) == pytest.approx(stats.norm.cdf(2, 1, 3))
    noise = CASES["no data"].exact.marginals["noise_sd"]
    assert noise.cdf(1.2) == pytest.approx(stats.invgamma.cdf(1.44, 3, scale=2), abs=1e-3)


def test_a_moment_that_does_not_exist_is_not_given_a_number():
    exact = tb.cases.lasso(X[:1], Y[:1], prior_scale=1, noise_prior=(0.4, 1), intercept=None).exact
    assert np.isinf(exact.marginals["w"].std()).all()
    assert np.isinf(exact.marginals["noise_sd"].std())
    assert np.isfinite(exact.marginals["noise_sd"].mean())


def test_the_predictive_adds_the_noise_to_the_fit():
    exact, new = CASES["known noise"].exact, np.array([[0, 0, 0], [4, 1, 2]])
    with_noise, without = exact.predictive(new), exact.predictive(new, noise=False)
    assert with_noise.mean() == pytest.approx(
        exact.mean["intercept"] + new @ exact.mean["w"], abs=2e-3
    )
    assert with_noise.var() - without.var() == pytest.approx([1, 1], abs=0.01)
    assert without.ppf(0.9)[0] == pytest.approx(exact.marginals["intercept"].ppf(0.9), abs=0.01)
    with pytest.raises(tb.InputError, match="X has 2 columns"):
        exact.predictive([[1, 2]])


def test_chunks_give_the_same_reference():
    chunks = tb.cases.in_chunks([(X[:7], Y[:7]), (X[7:], Y[7:])])
    found = tb.cases.lasso(chunks, prior_scale=[1, 0.5, 2], noise_sd=1).exact.log_evidence
    whole = CASES["known noise"].exact.log_evidence
    assert found.value == pytest.approx(whole.value, abs=1e-9)
    assert found.data == whole.data


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior_scale": 0}, "prior_scale is 0"),
        ({"prior_scale": [1, 2]}, "one for each column"),
        ({"prior_scale": np.nan}, "prior_scale is nan"),
        ({"noise_prior": (1, 1)}, "give exactly one"),
        ({"intercept": "free"}, "intercept is 'free'"),
        ({"X": X[:, :0]}, "X has no columns"),
        ({"y": Y[1:]}, "y has 19"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(tb.InputError, match=message):
        tb.cases.lasso(**{"X": X, "y": Y, "prior_scale": 1, "noise_sd": 1} | arguments)
