import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

import twinbayes as tb
from twinbayes.testing import check_case

RNG = np.random.default_rng(0)
X = RNG.normal(size=(25, 2)) + 0.7 * RNG.normal(size=(25, 1)) + 0.5
Y = RNG.random(25) < special.expit(X @ [1.5, 0] - 0.5)
SEPARATED = X[:, 0] > 0.5
logistic = tb.cases.logistic
CASES = {
    "normal": logistic(X, Y, stats.norm([0, 1], [2, 3])),
    "spike and slab": logistic(X, Y, tb.priors.spike_and_slab(2), intercept=None),
    "Zellner–Siow": logistic(X[:, :1], Y, tb.priors.zellner_siow(1), intercept="flat"),
    "no columns": logistic(X[:, :0], Y),
}
DEAR = ("spike and slab", "Zellner–Siow")


def on_plane(design, y, first, second):
    """The mass of each node of a trapezoidal rule in the arsinh of two coefficients."""
    u, step = np.linspace(-14, 14, 1121, retstep=True)
    nodes = np.sinh(u) / 4
    mass = np.outer(first(nodes) * np.cosh(u), second(nodes) * np.cosh(u)) * (step / 4) ** 2
    for row, outcome in zip(design, y, strict=True):
        mass *= special.expit((2 * outcome - 1) * np.add.outer(row[0] * nodes, row[1] * nodes))
    return nodes, mass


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
    ("prior", "y"),
    [
        (stats.norm(0, 10), SEPARATED),
        pytest.param(stats.cauchy(0, 2.5), SEPARATED, marks=pytest.mark.slow),
        pytest.param(stats.logistic(0, 0.3), Y, marks=pytest.mark.slow),
    ],
    ids=["separated", "separated, Cauchy", "narrow"],
)
def test_one_column_against_a_grid(prior, y):
    exact = logistic(X[:, :1], y, prior).exact
    nodes, mass = on_plane(np.c_[np.ones(25), X[:, 0]], y, stats.norm(0, 10).pdf, prior.pdf)
    assert exact.log_evidence.reliable
    assert abs(exact.log_evidence.value - np.log(mass.sum())) < 5 * exact.log_evidence.se < 2e-3
    of_w = mass.sum(0) / mass.sum()
    gaps = exact.marginals["w"].cdf(nodes[:, None])[:, 0] - (of_w.cumsum() - of_w / 2)
    assert np.abs(gaps).max() < 5 * exact.cdf_error < 0.01
    chance = np.sum(mass * special.expit(np.add.outer(nodes, 0.4 * nodes))) / mass.sum()
    assert exact.predictive([[0.4]]).mean() == pytest.approx(chance, abs=2e-3)
    assert (exact.mle is None) == (y is SEPARATED)


@pytest.mark.slow
def test_spike_and_slab_against_a_grid():
    def spiked(nodes):
        return (stats.norm.pdf(nodes, 0, 2) + (np.abs(nodes) < 1e-9) * 160) / 2  # one cell's worth

    nodes, mass = on_plane(X, Y, spiked, spiked)
    exact = CASES["spike and slab"].exact
    assert abs(exact.log_evidence.value - np.log(mass.sum())) < 5 * exact.log_evidence.se < 1e-3
    means = np.array([mass.sum(1), mass.sum(0)]) @ nodes / mass.sum()
    assert exact.mean["w"] == pytest.approx(means, abs=3e-3)
    left_out = mass[:, 560].sum() * (80 / spiked(np.zeros(()))) / mass.sum()
    assert abs(1 - exact.posterior.inclusion[1] - left_out) < 5 * exact.cdf_error < 0.01


@pytest.mark.slow
def test_zellner_siow_on_one_column_is_a_cauchy_prior():
    x = X[:, 0] - X[:, 0].mean()
    _, mass = on_plane(np.c_[np.ones(25), x], Y, np.ones_like, stats.cauchy(0, 2 / x.std()).pdf)
    found = CASES["Zellner–Siow"].exact.log_evidence
    assert abs(found.value - np.log(mass.sum())) < 5 * found.se < 3e-3


def test_the_point_estimates_are_those_of_scikit_learn():
    exact = logistic(X, Y, stats.norm(0, 2), intercept="flat").exact
    for found, strength in (exact.map, 4), (exact.mle, 1e15):
        fit = LogisticRegression(C=strength, tol=1e-12).fit(X, Y)
        assert found["w"] == pytest.approx(fit.coef_[0], abs=1e-5)
        assert found["intercept"] == pytest.approx(fit.intercept_[0], abs=1e-5)


@pytest.mark.slow
def test_ten_columns_against_their_factorised_evidence():
    """Each row has one column that is not 0, and the columns are then rotated."""
    x, y = RNG.normal(size=(10, 40)), RNG.random((10, 40))
    y = y < special.expit(x * np.linspace(-1, 1, 10)[:, None])
    nodes = np.linspace(-12, 12, 2401)
    terms = special.log_expit(((2 * y - 1) * x)[..., None] * nodes).sum(1)
    expected = special.logsumexp(terms + stats.norm.logpdf(nodes, 0, 2), axis=1, b=0.01).sum()
    design = (x[..., None] * stats.ortho_group.rvs(10, random_state=RNG)[:, None]).reshape(-1, 10)
    found = logistic(design, y.ravel(), stats.norm(0, 2), intercept=None).exact.log_evidence
    assert abs(found.value - expected) < 5 * found.se < 2.5e-3  # the manual gives 3e-4 for this se


def test_a_mass_is_not_compared_with_a_density():
    linear = tb.cases.ridge(X, Y, prior_sd=1, noise_sd=1, intercept=(0, 1)).exact.log_evidence
    with pytest.raises(tb.InputError):
        tb.log_bayes_factor(CASES["normal"].exact.log_evidence, linear)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: logistic(X, np.arange(25) % 3), r"y takes 3 values, \[0, 1, 2\]"),
        (lambda: logistic(X, np.where(Y, "yes", "no")), "as 0 and 1 or as booleans"),
        (lambda: logistic(X, Y + 1), "as 0 and 1"),
        (lambda: logistic(X, np.where(Y, np.nan, 0)), "is nan"),
        (lambda: logistic(X, np.ones(25), intercept="flat"), "y is 1 in every row"),
        (lambda: logistic(X[:0], Y[:0]), "at least one row"),
        (lambda: logistic(X, Y[:5]), "a y for each row"),
        (lambda: logistic(X, Y, stats.norm(0, [1, 2, 3])), "one for each column"),
        (lambda: logistic(X, Y, tb.priors.g_prior(9, 0.5)), "spike_and_slab"),
        (lambda: logistic(X[:, [0, 0]], Y, tb.priors.g_prior(9)), "collinear"),
        (lambda: CASES["normal"].exact.predictive(pd.DataFrame([[1]])), "give 2"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()


def test_a_column_that_separates_the_data_has_no_mean_under_a_cauchy_prior():
    table = [[-2, 1], [-1, -1], [1, -1], [2, 1]]
    w = tb.cases.logistic(table, [0, 0, 1, 1], stats.cauchy(), intercept=None).exact.marginals["w"]
    assert np.isnan(w.mean()).tolist() == [True, False]
    assert np.isnan(w.std()).all()
