import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from sklearn.linear_model import LinearRegression, Ridge

import twinbayes as tb
from twinbayes.experiments._data.datasets import diabetes

TESTS = Path(__file__).parents[1]
RADIATA = TESTS.parents[1] / "shared" / "data" / "radiata_pine.csv"
HARD = json.loads((TESTS / "data" / "hard_cases.json").read_text())
RNG = np.random.default_rng(1)
X, Y = RNG.normal(2, 1, (12, 3)), RNG.normal(4, 2, 12)
PRIOR = {"prior_mean": [0.5, -1, 0], "prior_sd": [1, 2, 0.3]}

noises = pytest.mark.parametrize("noise", [{"noise_sd": 1.5}, {"noise_prior": (3, 4)}], ids=str)
intercepts = pytest.mark.parametrize("intercept", ["flat", (1, 2), None], ids=str)


def evidence(*data, **arguments):
    return tb.cases.ridge(*data, **arguments).exact.log_evidence.value


@pytest.mark.parametrize("chunks", [1, 4])
@pytest.mark.parametrize(
    "hard", [case for case in HARD if case["family"] == "ridge"], ids=lambda case: case["name"]
)
def test_hard_cases_keep_their_digits_whole_in_chunks_and_in_sequence(hard, chunks):
    inputs = dict(hard["inputs"], intercept=None)
    parts = [np.array_split(np.array(inputs.pop(name)), chunks) for name in "Xy"]
    first, *others = pairs = list(zip(*parts, strict=True))
    expected = pytest.approx(float(hard["log_value"]), abs=1e-5)
    assert evidence(tb.cases.in_chunks(pairs), **inputs) == expected
    steps = [tb.cases.ridge(*first, **inputs).exact]
    for pair in others:
        steps.append(tb.cases.ridge(*pair, prior=steps[-1].posterior).exact)
    assert sum(step.log_evidence.value for step in steps) == expected


def test_known_log_evidences():
    small = evidence([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    assert small == pytest.approx(-4.306122, abs=1e-6)
    real = evidence(*diabetes(), prior_sd=20, noise_sd=54, intercept=None)
    assert real == pytest.approx(-2406.58537996, abs=1e-8)


@pytest.mark.skipif(not RADIATA.exists(), reason="the radiata pine data are not in ../shared/data")
@pytest.mark.parametrize(("column", "published"), [("x", -310.1282855367), ("z", -301.7046021344)])
def test_radiata_pine(column, published):
    pines = pd.read_csv(RADIATA)
    priors = {"prior_mean": 185, "prior_sd": 6**-0.5, "intercept": (3000, 0.06**-0.5)}
    centred = pines[[column]] - pines[column].mean()
    found = evidence(centred, pines.y, noise_prior=(3, 180_000), **priors)
    assert found == pytest.approx(published, abs=1e-9)


@noises
@pytest.mark.parametrize("intercept", [(1, 2), None], ids=str)
def test_evidence_is_the_density_of_y(noise, intercept):
    offset, offset_sd = intercept or (0, 0)
    mean = offset + X @ PRIOR["prior_mean"]
    covariance = offset_sd**2 + X * np.square(PRIOR["prior_sd"]) @ X.T
    if "noise_sd" in noise:
        of_y = stats.multivariate_normal(mean, covariance + 1.5**2 * np.eye(12))
    else:
        of_y = stats.multivariate_t(mean, 4 / 3 * (covariance + np.eye(12)), df=6)
    assert evidence(X, Y, intercept=intercept, **PRIOR, **noise) == pytest.approx(of_y.logpdf(Y))


@noises
def test_a_flat_intercept_counts_as_density_one(noise):
    def given_intercept(b):
        return np.exp(evidence(X, Y - b, intercept=None, **PRIOR, **noise))

    flat = tb.cases.ridge(X, Y, **PRIOR, **noise).exact.log_evidence
    total = integrate.quad(given_intercept, -60, 60, epsabs=0, points=[0, 5, 10])[0]
    assert flat.value == pytest.approx(np.log(total), abs=1e-7)
    assert flat.improper == ("intercept",)


@pytest.mark.parametrize("shift", [1e3, 1e9])
def test_a_flat_intercept_absorbs_any_shift_of_the_data(shift):
    X8, Y8 = np.round(X * 8) / 8, np.round(Y * 8) / 8  # so that the shift itself rounds nothing
    near, far = (tb.cases.ridge(X8 + s, Y8 - s, noise_sd=1, **PRIOR).exact for s in (0, shift))
    assert far.log_evidence.value == pytest.approx(near.log_evidence.value, abs=1e-5)
    np.testing.assert_allclose(far.mean["w"], near.mean["w"], atol=1e-6)


@pytest.mark.parametrize("intercept", ["flat", None])
def test_point_estimates_are_scikit_learns(intercept):
    exact = tb.cases.ridge(X, Y, prior_sd=0.5, noise_sd=2, intercept=intercept).exact
    penalised = Ridge(alpha=16, fit_intercept=bool(intercept)).fit(X, Y)
    plain = LinearRegression(fit_intercept=bool(intercept)).fit(X, Y)
    for point, fit in [(exact.mean, penalised), (exact.map, penalised), (exact.mle, plain)]:
        np.testing.assert_allclose(point["w"], fit.coef_)
        assert point.get("intercept", 0) == pytest.approx(fit.intercept_)


def test_modes_with_unknown_noise_match_a_numerical_search():
    def log_likelihood(v):
        return stats.norm.logpdf(Y, v[0] + X @ v[1:4], np.exp(v[4])).sum()

    def log_joint(v):
        sd = np.exp(v[4])
        of_noise = stats.invgamma.logpdf(sd**2, 3, scale=4) + np.log(2 * sd)
        return log_likelihood(v) + of_noise + stats.norm.logpdf(v[1:4], 0, 2 * sd).sum()

    exact = tb.cases.ridge(X, Y, prior_sd=2, noise_prior=(3, 4)).exact
    for point, height in [(exact.mle, log_likelihood), (exact.map, log_joint)]:
        top = optimize.minimize(lambda v, height=height: -height(v), np.ones(5)).x
        found = np.r_[point["intercept"], point["w"], np.log(point["noise_sd"])]
        np.testing.assert_allclose(found, top, atol=1e-4)


def test_there_is_no_mle_where_the_likelihood_has_no_single_peak():
    known, unknown = {"prior_sd": 1, "noise_sd": 1}, {"prior_sd": 1, "noise_prior": (1, 1)}
    assert tb.cases.ridge(X[:, [0, 0]], Y, **known).exact.mle is None
    assert tb.cases.ridge(np.full((12, 1), 0.1), Y, **known).exact.mle is None
    assert tb.cases.ridge(X[:3], Y[:3], **known).exact.mle is None
    assert tb.cases.ridge(X[:4], Y[:4], **known).exact.mle is not None
    assert tb.cases.ridge(X[:4], Y[:4], **unknown).exact.mle is None
    assert tb.cases.ridge(X, X @ [1, 2, 3], **unknown).exact.mle is None


def test_predictive_variance_grows_away_from_the_data():
    exact = tb.cases.ridge([[99], [100], [101]], [-1, 0, 2], prior_sd=1, noise_sd=1).exact
    expected = np.array([4 / 3, 4 / 3 + 100**2 / 3])
    np.testing.assert_allclose(exact.predictive([[100], [0]]).var(), expected)
    np.testing.assert_allclose(exact.predictive([[100], [0]], noise=False).var(), expected - 1)


@noises
@intercepts
def test_predictive_is_a_ratio_of_evidences(noise, intercept):
    arguments = {"intercept": intercept, **PRIOR, **noise}
    before = tb.cases.ridge(X[:-1], Y[:-1], **arguments).exact
    ratio = evidence(X, Y, **arguments) - before.log_evidence.value
    assert before.predictive(X[-1:]).logpdf(Y[-1]) == pytest.approx([ratio])


@noises
@intercepts
def test_no_data_give_back_the_prior(noise, intercept):
    exact = tb.cases.ridge(X[:0], [], intercept=intercept, **PRIOR, **noise).exact
    unit = 1 if "noise_sd" in noise else np.sqrt(4 / 2)
    assert (exact.log_evidence.value, exact.log_evidence.improper, exact.mle) == (0, (), None)
    np.testing.assert_allclose(exact.mean["w"], PRIOR["prior_mean"])
    np.testing.assert_allclose(exact.marginals["w"].std(), np.multiply(PRIOR["prior_sd"], unit))
    assert ("intercept" in exact.marginals) == (intercept == (1, 2))


@noises
@intercepts
@settings(max_examples=20, deadline=None, derandomize=True)
@given(order=st.permutations(range(12)), cuts=st.lists(st.integers(0, 12), max_size=4))
def test_any_split_and_order_give_the_batch_posterior(noise, intercept, order, cuts):
    arguments, total = {"intercept": intercept, **PRIOR, **noise}, 0
    batch = tb.cases.ridge(X, Y, **arguments).exact
    for part in np.split(np.array(order), sorted(cuts)):
        step = tb.cases.ridge(X[part], Y[part], **arguments).exact
        arguments, total = {"prior": step.posterior}, total + step.log_evidence.value
    assert total == pytest.approx(batch.log_evidence.value, abs=1e-10)
    for found, expected in zip(step.posterior[:3], batch.posterior[:3], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)
