"""Bayes factors of hypotheses, against closed forms and quadrature."""

import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

import twinbayes as tb
from twinbayes.evidence.margins import TracedRun

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
Y = np.array([0.9, -0.4, 1.7])
SCHOOLS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
# Under means(), each mean has the posterior N(y / 2, 1 / 2).
PRIOR, POSTERIOR = stats.norm(), stats.norm(Y / 2, 0.5**0.5)


def assert_near(found, expected, most=0.02):
    assert found.reliable, found.warnings
    assert found.se <= most
    assert abs(found.value - expected) < 4.5 * found.se + 1e-7


def means(y=Y):
    with pm.Model(coords={"arm": list("abcdefghijk")[: len(y)]}) as model:
        mu = pm.Normal("mu", dims="arm")
        pm.Deterministic("gap", mu[0] - mu[1])
        pm.Normal("y", mu, 1, observed=y)
    return model


def log_normal(y, covariance):
    return stats.multivariate_normal(np.zeros(len(y)), covariance).logpdf(y)


@pytest.mark.slow
def test_students_sleep_data():
    model = tb.cases.t_test(SLEEP).model
    assert_near(tb.hypothesis(model, {"effect_size": 0}, seed=1), -math.log(17.2588803), 1e-3)
    positive = tb.hypothesis(model, lambda d: d["effect_size"] > 0, seed=1)
    assert_near(positive, math.log(34.4169360 / 17.2588803), 5e-3)


@pytest.mark.parametrize("null", [{"mu[b]": 0.5}, {"mu": {"b": 0.5}}], ids=str)
def test_an_element_by_its_label(null):
    expected = stats.norm.logpdf(Y[1], 0.5) - stats.norm.logpdf(Y[1], 0, 2**0.5)
    assert_near(tb.hypothesis(means(), null, seed=1), expected)


@pytest.mark.slow
def test_the_siblings_of_a_fixed_element_keep_their_prior():
    covariance = 0.2 * np.eye(3) + 0.8
    with pm.Model() as model:
        pm.Normal("y", pm.MvNormal("b", np.zeros(3), covariance), 1, observed=Y)
    null = stats.norm.logpdf(Y[0]) + log_normal(Y[1:], covariance[1:, 1:] + np.eye(2))
    found = tb.hypothesis(model, {"b[0]": 0}, seed=1)
    assert_near(found, null - log_normal(Y, covariance + np.eye(3)))
    savage_dickey = stats.norm.logpdf(0, *posterior_of_first(covariance)) - PRIOR.logpdf(0)
    assert abs(found.value - savage_dickey) > 0.05


def posterior_of_first(covariance):
    after = np.linalg.inv(np.linalg.inv(covariance) + np.eye(3))
    return (after @ Y)[0], after[0, 0] ** 0.5


@pytest.mark.slow
def test_a_scale_of_zero_in_a_centred_model():
    y, sd = SCHOOLS
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, sd, observed=y)
    expected = log_normal(y, np.diag(sd**2) + 25) + 31.311347
    found = tb.hypothesis(model, {"tau": 0}, seed=1)
    assert found.reliable
    assert abs(found.value - expected) < 4.5 * found.se + 1e-6


@pytest.mark.slow
def test_bambis_terms():
    bmb = pytest.importorskip("bambi")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.arange(12.0) + 5, "f": list("uvw") * 4, "y": rng.normal(size=12)})
    unit = bmb.Prior("Normal", mu=0, sigma=1)
    priors = {"Intercept": unit, "x": unit, "f": unit, "sigma": 1}
    model = bmb.Model("y ~ x + f", table, priors=priors)
    raw = np.column_stack([table["x"], table["f"] == "v", table["f"] == "w"])
    centred = np.column_stack([np.ones(12), raw - raw.mean(axis=0)])

    def evidence(columns):
        return log_normal(table["y"], columns @ columns.T + np.eye(12))

    for null, columns in [
        ({"f": 0}, centred[:, :2]),
        ({"f[w]": 0}, centred[:, :3]),
        ({"Intercept": 0}, raw),
    ]:
        assert_near(tb.hypothesis(model, null, seed=1), evidence(columns) - evidence(centred))


def log_mass(distribution, low, high):
    return np.log(np.ravel(distribution.sf(low) - distribution.sf(high))[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("restriction", "low", "high"),
    [
        (lambda d: d["mu"][:, 0] > 5.6, 5.6, np.inf),
        (lambda d: np.abs(d["mu"][:, 0] - 1) < 2e-8, 1 - 2e-8, 1 + 2e-8),
        (lambda d: np.asarray(d["mu"])[:, 0] > 4.5, 4.5, np.inf),
    ],
    ids=["a tail", "an interval", "untraced"],
)
def test_a_rare_restriction(restriction, low, high):
    expected = log_mass(POSTERIOR, low, high) - log_mass(PRIOR, low, high)
    assert_near(tb.hypothesis(means(), restriction, seed=1), expected)


@pytest.mark.slow
def test_an_order_of_eleven_means():
    y, grid = np.linspace(-2, 2, 11), np.linspace(-8, 8, 8001)
    below = np.ones_like(grid)
    for each in y:
        density = stats.norm.pdf(grid, each / 2, 0.5**0.5)
        below = integrate.cumulative_trapezoid(below * density, grid, initial=0)
    found = tb.hypothesis(means(y), lambda d: np.all(np.diff(d["mu"]) > 0, axis=1), seed=1)
    assert_near(found, np.log(below[-1]) + math.lgamma(12))


@pytest.mark.slow
def test_a_region_whose_further_part_lies_in_a_heavier_tail():
    with pm.Model() as model:
        pm.StudentT("c", nu=3)
        pm.Normal("y", pm.Normal("a"), 1, observed=Y[0])
    found = tb.hypothesis(model, lambda d: (d["a"] > 5.3) | (d["c"] > 300), seed=1)
    far = stats.t.sf(300, 3)
    assert_near(found, np.log((POSTERIOR.sf(5.3)[0] + far) / (PRIOR.sf(5.3) + far)), 0.05)


def test_a_sign_of_a_deterministic():
    expected = stats.norm.logsf(0, (Y[0] - Y[1]) / 2) - math.log(0.5)
    assert_near(tb.hypothesis(means(), lambda d: d["gap"] > 0, seed=1), expected)


@pytest.mark.parametrize(
    ("condition", "margin"),
    [
        (lambda x: x[:, 0] > 1, lambda x: x[:, 0] - 1),
        (lambda x: ~(x > 1).all(axis=1), lambda x: (1 - x).max(axis=1)),
        (lambda x: (x[:, 0] > 1) | (x[:, 1] < -1), lambda x: np.maximum(x[:, 0] - 1, -1 - x[:, 1])),
        (lambda x: np.all([x[:, 0] > 1, x[:, 1] > 0], 0), lambda x: (x - [1, 0]).min(axis=1)),
        (lambda x: np.stack([x[:, 0] > 1, x[:, 1] > 1]).any(0), lambda x: x.max(axis=1) - 1),
    ],
)
def test_margins(condition, margin):
    x = np.random.default_rng(0).normal(size=(50, 2))
    trace = TracedRun(50, {(i, shape): 1 for i in range(2) for shape in [(), (2,)]})
    assert trace.margin_of(condition(trace.watch(x))) == pytest.approx(margin(x))


def flat():
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", np.ones(3))
        pm.Normal("y", pm.Flat("b") + shares, pm.HalfNormal("sigma"), observed=Y)
    return model


@pytest.mark.parametrize(
    ("model", "hypothesis", "message"),
    [
        (flat, {"b": 0}, "b, whose prior is flat"),
        (flat, lambda d: d["b"] > 0, "b, whose prior is flat"),
        (flat, {"shares[0]": 0.5}, "constrain one another"),
        (means, {"nu": 0}, "names 'nu'"),
        (means, {"y": 0}, "names 'y'"),
        (means, lambda d: d["nu"] > 0, "names 'nu'"),
        (means, {"mu[z]": 0}, "no single element 'z'"),
        (means, {"mu": [0, 1]}, r"shape \(2,\)"),
        (means, {"mu": np.nan}, "value of mu"),
        (means, {"mu": 0, "mu[a]": 1}, "two different values"),
        (means, {"gap": 0}, "defines no model"),
        (means, {}, "fixes nothing"),
        (means, "mu > 0", "give a dict"),
        (means, lambda d: d["mu"] > 0, "leading axis"),
        (means, lambda d: d["mu"][0] > d["mu"][1], "leading axis"),
        (means, lambda d: 0 < d["gap"] < 1, "leading axis"),
        (means, lambda d: d["gap"] > d["gap"].mean(), "depends on the other points"),
    ],
)
def test_bad_input(model, hypothesis, message):
    with pytest.raises(tb.InputError, match=message):
        tb.hypothesis(model(), hypothesis, seed=1)


@pytest.mark.slow
def test_an_impossible_restriction():
    with pytest.raises(tb.InputError, match="impossible"):
        tb.hypothesis(means(), lambda d: (d["gap"] > 1) & (d["gap"] < 0), seed=1)
