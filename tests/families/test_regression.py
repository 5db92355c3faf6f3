"""The twins with extra variables are sampled on diabetes by the experiment nonconjugate_priors."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.testing import check_case

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 3)) + RNG.normal(size=(20, 1)) + 2
Y = X @ [1.5, 0, -0.3] + 1 + RNG.normal(size=20)
LOGISTIC = tb.Prior(stats.logistic.logpdf, lambda name, shape: pm.Logistic(name, shape=shape))
SPIKE_AND_SLAB = tb.priors.spike_and_slab([1, 2, 3], inclusion=0.4)


def regression(prior, X=X, y=Y, **settings):
    return tb.cases.regression(X, y, prior=prior, **{"noise_sd": 1} | settings)


CASES = {
    "Student-t": regression(tb.priors.student_t(4, 1)),
    "elastic net": regression(tb.priors.elastic_net(1, 2), intercept=(1, 2)),
    "horseshoe": regression(tb.priors.horseshoe(0.5), intercept=None),
    "spike and slab": regression(SPIKE_AND_SLAB, intercept=(1, 2)),
    "positive": regression(stats.gamma(2)),
    "the user's own": regression(LOGISTIC),
    "wide": regression(LOGISTIC, X[:2], Y[:2]),
    "no data": regression(stats.t(5), X[:0], Y[:0]),
    "spike and slab, no data": regression(SPIKE_AND_SLAB, X[:0], Y[:0]),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case):
    assert case.exact.log_evidence.reliable
    check_case(case)


@pytest.mark.parametrize(
    ("prior", "published"),
    [(stats.norm(0, 20), -2406.58537996), (stats.laplace(0, 10), -2406.1425)],
)
def test_diabetes_has_the_published_evidences(prior, published):
    evidence = regression(prior, *diabetes(), noise_sd=54, intercept=None).exact.log_evidence
    assert evidence.se < 1e-4
    assert evidence.value == pytest.approx(published, abs=5 * evidence.se + 5e-5)


def test_the_elastic_net_is_the_lasso_with_a_row_for_each_coefficient():
    X, y = diabetes()
    net = regression(tb.priors.elastic_net(10, 20), X, y, noise_sd=54, intercept=None).exact
    longer = np.vstack([X, np.eye(10) * 54 / 20]), np.append(y, np.zeros(10))
    w = tb.cases.lasso(*longer, prior_scale=10, noise_sd=54, intercept=None).exact.marginals["w"]
    levels = np.array([[0.05], [0.5], [0.9]])
    error = np.abs(net.marginals["w"].cdf(w.ppf(levels)) - levels).max()
    assert error < 5 * np.hypot(net.cdf_error, w.cdf_error) < 0.007


def test_the_spike_and_slab_twin_has_the_exact_density():
    case = CASES["spike and slab"]
    point = case.exact.draw(20, seed=1)
    included, idle = point["w"] != 0, RNG.normal(size=(20, 3))
    unscaled = np.where(included, point["w"] / [1, 2, 3], idle)
    twin = compile_density(case.model).log_joint(
        {**point, "included": included, "unscaled": unscaled}
    )
    extra = np.where(included, np.log([1, 2, 3]), stats.norm.logpdf(idle)).sum(1)
    assert twin - extra == pytest.approx(
        case.exact.log_density(point) + case.exact.log_evidence.value
    )


@pytest.mark.parametrize("intercept", ["flat", (1, 0.3), None], ids=str)
def test_given_its_scales_the_horseshoe_twin_is_sampled_as_a_standard_normal(intercept):
    density = compile_density(regression(tb.priors.horseshoe(0.5), intercept=intercept).model)
    points = RNG.normal(size=(6, density.size))
    points[:, :3] = [-3, 0, 2]  # the log local scales
    log_joint = density.log_joint(density.constrain(points))
    assert np.ptp(log_joint + np.square(points).sum(1) / 2) < 1e-9


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("spike and slab", tb.priors.spike_and_slab([1, 2, 3], 0.6)),
        ("horseshoe", stats.cauchy(0, 0.5)),
    ],
)
def test_draws_under_another_prior_fail(name, wrong):
    draws = regression(wrong, intercept=CASES[name].data["intercept"]).exact.draw((4, 1000), seed=1)
    assert tb.compare(CASES[name].exact, draws, level=1e-4).verdict == "fail"


def test_a_prior_whose_two_halves_differ_is_caught():
    slip = tb.Prior(stats.logistic(0, 2).logpdf, LOGISTIC.build)
    with pytest.raises(AssertionError, match="not the reference's"):
        check_case(regression(slip))


def test_the_elastic_net_variable_draws_from_its_density():
    prior = tb.priors.elastic_net(1, 2)
    with pm.Model():
        draws = pm.draw(prior.build("w", shape=4000), random_seed=1, mode="FAST_COMPILE")
    size = stats.truncnorm(2, np.inf, loc=-4, scale=2)
    assert stats.kstest(draws, lambda w: (1 + np.sign(w) * size.cdf(np.abs(w))) / 2).pvalue > 1e-4


def test_no_data_gives_back_the_prior():
    smooth, spiked = CASES["no data"].exact, CASES["spike and slab, no data"].exact
    assert smooth.log_evidence.value == spiked.log_evidence.value == 0
    assert smooth.marginals["w"].cdf(1.5) == pytest.approx(stats.t.cdf(1.5, 5), abs=1e-9)
    assert spiked.posterior.inclusion == pytest.approx(0.4)
    assert spiked.marginals["w"].ppf(0.5).tolist() == [0, 0, 0]


def test_a_reference_that_cannot_reach_a_useful_error_says_so():
    # Each of the duplicate columns can explain y alone: more modes than get a proposal.
    exact = regression(stats.t(3, 0, 0.01), np.ones((1, 10)), [1e3], intercept=None).exact
    assert not exact.log_evidence.reliable
    assert "cannot reach a useful error" in exact.log_evidence.warnings[0]
    assert tb.compare(exact, {"w": RNG.normal(size=(4, 1000, 10))}).verdict == "inconclusive"


def test_what_no_point_can_see_is_said():
    piled_up = regression(stats.beta(0.1, 0.1), X[:, :1]).exact.log_evidence
    assert not piled_up.reliable
    assert "float64" in str(piled_up)
    log_of_zero = tb.Prior(lambda w: np.log(np.exp(-np.abs(w)) / 2), LOGISTIC.build)
    cut_off = regression(log_of_zero, X[:, :1], 1000 * X[:, 0]).exact.log_evidence
    assert not cut_off.reliable
    assert "underflows" in str(cut_off)
    assert "may not exist" in str(regression(stats.cauchy(), X[:, :2] * [1, 0]).exact.log_evidence)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: regression((0, 1)), "give a frozen SciPy distribution"),
        (lambda: regression(stats.poisson(1)), "continuous"),
        (lambda: regression(tb.Prior(lambda w: -np.abs(w), LOGISTIC.build)), "integrates to 2"),
        (lambda: regression(tb.Prior(stats.norm.logpdf, lambda name: None)), "shape=columns"),
        (lambda: regression(LOGISTIC, noise_sd=None), "noise_sd is None"),
        (lambda: regression(SPIKE_AND_SLAB, X[:, :2]), "one for each column"),
        (lambda: regression(tb.priors.spike_and_slab(1), np.ones((20, 21))), "give 20 at most"),
        (lambda: tb.priors.spike_and_slab(1, inclusion=1.5), "inclusion is 1.5"),
        (lambda: tb.priors.horseshoe(0), "scale is 0"),
        (lambda: tb.priors.student_t(-1, 1), "df is -1"),
        (lambda: tb.priors.elastic_net(1, np.inf), "normal_sd is inf"),
        (lambda: tb.cases.coin(1, 1, prior=tb.priors.horseshoe(1)), "prior is"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()


def test_only_the_moments_that_a_heavy_tail_leaves_undefined_are_withheld():
    """A constant column keeps the Cauchy's tail. Two equal ones have its square, and a variance."""
    table = np.c_[X[:, 0], X[:, 0], np.ones(len(X))]
    w = regression(stats.cauchy(), table, intercept="flat").exact.marginals["w"]
    assert np.isnan([w.mean(), w.std()]).tolist() == [[False, False, True]] * 2
    assert w.ppf(0.75)[2] == pytest.approx(1, abs=0.02)
