"""Regressions whose noise, or whose prior's scale, is unknown."""

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.analytic.regression import horseshoe_log_density
from twinbayes.testing import check_case

RNG = np.random.default_rng(0)
X = RNG.normal(size=(15, 2)) + RNG.normal(size=(15, 1)) + 1
Y = X @ [1.2, 0] + 1 + RNG.normal(size=15)
SCALE, JEFFREYS = stats.halfcauchy(0, 0.5), {"noise_prior": "jeffreys"}
LOGS = np.arange(-16, 12, 0.25)


def regression(prior, X=X, y=Y, **settings):
    return tb.cases.regression(X, y, prior=prior, **settings or JEFFREYS)


CASES = {
    "Student-t": regression(tb.priors.student_t(3, 0.5), noise_prior=(2, 3), intercept=(1, 2)),
    "positive": regression(stats.expon()),
    "spike and slab": regression(tb.priors.spike_and_slab([1, 2], 0.4)),
    "horseshoe": regression(tb.priors.horseshoe(SCALE)),
    "ridge": tb.cases.ridge(X, Y, prior_sd=SCALE, **JEFFREYS),
    "ridge, known sd": tb.cases.ridge(X, Y, prior_sd=[1, 2], prior_mean=0.5, **JEFFREYS),
    "lasso": tb.cases.lasso(X, Y, prior_scale=SCALE, **JEFFREYS),
}
DEAR = ("horseshoe", "lasso", "positive")


def given_sds(sds, X=X, y=Y):
    """The log evidence under Jeffreys' prior and normal coefficients, from the normal equations."""
    scaled, y, m = (X - X.mean(0)) * sds[..., None, :], y - y.mean(), len(y) - 1
    precision, pull = np.eye(X.shape[1]) + scaled.mT @ scaled, y @ scaled
    misfit = y @ y - (pull * np.linalg.solve(precision, pull[..., None])[..., 0]).sum(-1)
    log_volume = np.log(len(y)) + np.linalg.slogdet(precision)[1]
    return special.gammaln(m / 2) - m / 2 * np.log(np.pi * misfit) - log_volume / 2


def by_scale_mixture(log_mixing, X=X, y=Y):
    """The log evidence and the common scale's weights, by the trapezoidal rule in three logs.

    A coefficient is normal, and the log of its sd over the common scale has the given density.
    """
    table = given_sds(np.exp(np.stack(np.meshgrid(LOGS, LOGS), -1)), X, y)
    mixing = np.exp(log_mixing(LOGS - LOGS[:, None])) / 4
    mass = np.einsum("ti,ij,tj->t", mixing, np.exp(table - table.max()), mixing)
    mass *= SCALE.pdf(np.exp(LOGS)) * np.exp(LOGS) / 4
    return np.log(mass.sum()) + table.max(), mass / mass.sum()


def of_horseshoe(u):
    return -np.log(np.pi * np.cosh(u))


def of_laplace(u):
    return 2 * u - np.exp(2 * u) / 2


@pytest.mark.filterwarnings("ignore:The density identity")
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(x, marks=[pytest.mark.slow] * (name in DEAR), id=name)
        for name, x in CASES.items()
    ],
)
def test_contract(case):
    assert case.exact.log_evidence.reliable
    check_case(case)


@pytest.mark.parametrize(
    ("name", "variable", "mixing"),
    [("horseshoe", "global_scale", of_horseshoe), ("lasso", "prior_scale", of_laplace)],
)
@pytest.mark.slow
def test_an_unknown_scale_against_a_grid(name, variable, mixing):
    exact, (log_evidence, mass) = CASES[name].exact, by_scale_mixture(mixing)
    assert abs(exact.log_evidence.value - log_evidence) < 5 * exact.log_evidence.se < 5e-3
    logs = np.log(exact.marginals[variable].ppf((np.arange(4000) + 0.5) / 4000))
    assert logs.mean() == pytest.approx(mass @ LOGS, abs=0.01)


def test_ridge_with_an_unknown_sd_against_a_grid():
    terms = given_sds(np.exp(LOGS)[:, None] * [1, 1]) + SCALE.logpdf(np.exp(LOGS)) + LOGS
    exact = CASES["ridge"].exact
    assert exact.log_evidence.value == pytest.approx(special.logsumexp(terms) - np.log(4), abs=1e-7)
    assert exact.mean["prior_sd"] == pytest.approx(special.softmax(terms) @ np.exp(LOGS), abs=1e-6)


def test_spike_and_slab_is_an_average_of_four_ridges():
    terms = given_sds(np.array([[0, 0], [0, 2], [1, 0], [1, 2]])) + np.log([0.36, 0.24, 0.24, 0.16])
    exact = CASES["spike and slab"].exact
    assert exact.log_evidence.value == pytest.approx(special.logsumexp(terms))
    assert exact.posterior.inclusion[1] == pytest.approx(special.softmax(terms)[[1, 3]].sum())


@pytest.mark.slow
def test_both_modes_of_alike_columns_are_counted_when_the_noise_is_unknown():
    alike = X[:, :1] * [0.9, 1.2] + 1e-3 * RNG.normal(size=(15, 2))
    y = 30 * alike.mean(1) + RNG.normal(size=15)
    table = given_sds(np.exp(np.stack(np.meshgrid(LOGS, LOGS), -1)), alike, y)
    mixing = stats.invgamma.logpdf(np.exp(2 * LOGS), 2, scale=2 * 0.5**2) + 2 * LOGS - np.log(2)
    expected = special.logsumexp(table + mixing + mixing[:, None])
    found = regression(stats.t(4, 0, 0.5), alike, y).exact.log_evidence
    assert abs(found.value - expected) < 5 * found.se < 0.01


@pytest.mark.parametrize(
    ("p", "goal"), [(10, 1e-3), pytest.param(100, 1e-2, marks=pytest.mark.slow)]
)
def test_a_normal_prior_gives_ridge(p, goal):
    X = RNG.normal(size=(150, p)) + 0.5 * RNG.normal(size=(150, 1))
    y = X[:, 0] + RNG.normal(size=150)
    found = regression(stats.norm(0, 0.3), X, y, noise_prior=(2, 3)).exact
    expected = tb.cases.ridge(X, y, prior_sd=0.3, noise_prior=(2, 3)).exact
    gap = abs(found.log_evidence.value - expected.log_evidence.value)
    assert gap < 5 * found.log_evidence.se < goal
    for name, value in expected.map.items():
        assert found.map[name] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("noise", [{"noise_sd": 1}, JEFFREYS], ids=str)
def test_the_map_under_a_laplace_prior_has_the_lassos_exact_zeros(noise):
    found = regression(stats.laplace(0, 0.2), **noise).exact.map
    expected = tb.cases.lasso(X, Y, prior_scale=0.2, **noise).exact.map
    assert found["w"][1] == expected["w"][1] == 0
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=1e-6)


def test_a_pole_or_a_tie_has_no_map():
    assert regression(tb.priors.horseshoe(1)).exact.map is None
    assert regression(stats.t(3, 0, 0.5), X[:, [0, 0]], 9 * X[:, 0], noise_sd=1).exact.map is None


def test_the_horseshoe_density_against_scipy():
    w = np.geomspace(1e-12, 30, 500)
    expected = np.log(special.exp1(w**2 / 2)) + w**2 / 2 - np.log(2 * np.pi**3) / 2
    assert horseshoe_log_density(1, w) == pytest.approx(expected, abs=1e-10)
    assert horseshoe_log_density(1, np.array(1e12)) == pytest.approx(np.log(2e-24 / 62.012553**0.5))


@pytest.mark.slow
def test_the_plain_horseshoe_and_its_twin_integrate_to_the_exact_density():
    case = CASES["horseshoe"]
    point = {k: x[0] for k, x in case.exact.draw(1, seed=1).items()}
    local = np.exp(np.stack(np.meshgrid(LOGS[8::2], LOGS[8::2]), -1).reshape(-1, 2))
    sds = point["noise_sd"] * point["global_scale"] * local
    grid = {name: np.full(len(local), point[name]) for name in point if name != "w"}
    grid |= {"local_scale": local, "unscaled": point["w"] / sds}
    plain = compile_density(tb.models.regression.plain_horseshoe(X, Y, 0.5)).log_joint(grid)
    assert plain == pytest.approx(compile_density(case.model).log_joint(grid))
    integral = special.logsumexp(plain + np.log(local / sds / 2).sum(1))
    expected = case.exact.log_density(point) + case.exact.log_evidence.value
    assert integral == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_scale_with_a_heavy_tail_has_no_sd():
    exact = tb.cases.lasso(X[:, :1], Y, prior_scale=SCALE, noise_sd=1).exact
    assert np.isfinite(exact.mean["prior_scale"])
    assert np.isinf(exact.marginals["prior_scale"].std())


def test_the_intercept_alone_is_the_null_under_any_prior():
    null = regression(tb.priors.horseshoe(SCALE), X[:, :0]).exact.log_evidence
    assert null.value == pytest.approx(given_sds(np.zeros(2)))
    assert tb.log_bayes_factor(CASES["ridge"].exact.log_evidence, null).value > 0


@pytest.mark.slow
def test_the_lasso_twin_passes():
    assert tb.check(CASES["lasso"], seed=1, level=1e-4).verdict == "pass"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: regression(stats.t(4), noise_prior="flat"), 'or "jeffreys"'),
        (lambda: regression(stats.t(4), noise_sd=1, **JEFFREYS), "give exactly one"),
        (lambda: regression(stats.t(4), X[:1], Y[:1]), "is 1 observation"),
        (lambda: regression(stats.t(4), y=np.full(15, 3.3)), "y is constant"),
        (lambda: regression(stats.t(4), y=X @ [1, 2]), "fits y exactly"),
        (lambda: tb.priors.horseshoe(stats.cauchy()), "global_scale lies between 0 and inf"),
        (lambda: tb.cases.ridge(X[:, :0], Y, prior_sd=SCALE, noise_sd=1), "no columns"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()
