"""Curves of PyMC models, against closed forms and quadratures that are worked out here."""

import numpy as np
import pymc as pm
import pytest
import sensitivity_curve as sleep
from scipy import integrate, special, stats

import twinbayes as tb
from twinbayes._pymc import Density
from twinbayes._sensitivity import factors, sweep

Y = np.array([1.9, 0.7, 1.4, 2.6, 1.1])
FLAT = "log_variance"
NULL = tb.Estimate(sleep.null_log_evidence(), improper=(FLAT,))
LIMIT = 5.2  # standard errors: a level of 1e-4 for a curve of ten rows, with 31 degrees of freedom
slow = pytest.mark.slow


def agrees(table, truth):
    return bool(np.all(np.abs(table["log_evidence"] - truth) <= LIMIT * table["se"] + 1e-9))


def assert_right(curve, truth):
    table = curve.table
    assert table["reliable"].all(), curve.warnings
    assert table["se"].max() <= 0.01
    assert agrees(table, truth), ((table["log_evidence"] - truth) / table["se"]).tolist()


def normal_evidence(centre=0.0, width=1.0, noise=1.0):
    """The mean and the residuals are independent; a dense covariance would lose digits."""
    error = noise / np.sqrt(len(Y))
    residuals = stats.norm.logpdf(Y, Y.mean(), noise).sum() - stats.norm.logpdf(0, 0, error)
    return residuals + stats.norm.logpdf(Y.mean(), centre, np.hypot(width, error))


def by_quadrature(log_joint, low, high, points=None):
    area, _ = integrate.quad(lambda x: np.exp(log_joint(x)), low, high, points=points, epsabs=0)
    return np.log(area)


def likelihood(mean):
    return stats.norm.logpdf(Y, mean).sum()


def normal_model():
    with pm.Model() as model:
        mean = pm.Normal("mean", pm.Data("centre", 0.0), pm.Data("width", 1.0))
        pm.Normal("y", mean, pm.Data("noise", 1.0), observed=pm.Data("values", Y))
        pm.Data("unused", 1.0)
    return model


def held(model):
    return {x.name: x.get_value().tolist() for x in model.data_vars}


@pytest.fixture(scope="module")
def normal():
    return normal_model()


@pytest.fixture(scope="module")
def t_test():
    return sleep.t_test()


@pytest.fixture(scope="module")
def fit(t_test):
    return tb.sampling.nutpie(t_test, seed=1)


@pytest.fixture(scope="module")
def curve(t_test, fit):
    settings = {"scale": sleep.SCALES}
    return tb.sensitivity(t_test, settings, idata=fit, against=NULL, improper=FLAT, seed=1)


def test_the_quadrature_gives_the_published_bayes_factor():
    log_factor = sleep.exact_log_evidence(0.5**0.5) - sleep.null_log_evidence()
    assert np.exp(log_factor) == pytest.approx(17.25888, abs=1e-5)


def test_the_t_test_follows_its_exact_curve_mostly_by_reweighting(curve, t_test):
    truth = np.array([sleep.exact_log_evidence(scale) for scale in sleep.SCALES])
    assert_right(curve, truth)
    assert not agrees(curve.table, [sleep.exact_log_evidence(1.03 * x) for x in sleep.SCALES])
    assert np.sum(curve.table["method"] == "reweighting") >= 45
    assert np.allclose(curve.table["log_bayes_factor"], curve.table["log_evidence"] - NULL.value)
    assert curve.peak["scale"] == pytest.approx(sleep.SCALES[truth.argmax()], rel=0.13)
    assert held(t_test) == {"scale": 0.5**0.5}


def test_a_spike_that_no_point_of_the_fit_lands_on_is_found(t_test, fit):
    """At this scale the fit's points have even weights, and miss nearly all of the mass."""
    scales = [1e-7, 0.7, 1e4]
    found = tb.sensitivity(t_test, {"scale": scales}, idata=fit, improper=FLAT, seed=2)
    assert_right(found, [sleep.exact_log_evidence(scale) for scale in scales])
    assert found.table["method"][0] != "reweighting"


def test_a_setting_without_a_density_is_flagged_and_the_others_are_kept(t_test, fit):
    found = tb.sensitivity(t_test, {"scale": [-1, 0.7]}, fit, against=NULL, improper=FLAT, seed=3)
    assert found.table["reliable"].tolist() == [False, True]
    assert np.isnan(found.table["log_bayes_factor"][0])
    assert "At scale = -1: The model could not be fitted" in found.warnings[0]
    assert found.summary()["rows"][0]["log_evidence"] is None
    assert found.peak == {"scale": 0.7}
    assert found.plot().axes


def test_priors_far_wider_and_far_narrower_than_the_fit_have_the_right_posteriors(normal):
    widths = np.geomspace(1e-3, 1e3, 13)
    found = tb.sensitivity(normal, {"width": widths}, seed=4, interval=0.9)
    assert_right(found, [normal_evidence(width=width) for width in widths])
    variance = 1 / (len(Y) + widths**-2)
    exact = stats.norm(variance * Y.sum(), np.sqrt(variance))
    error = exact.std() / np.sqrt([z.diagnostics["effective_points"] for z in found.estimates])
    assert np.all(np.abs(found.table["mean(mean)"] - exact.mean()) < LIMIT * error)
    for end, level in (("lower", 0.05), ("upper", 0.95)):  # such a quantile errs 2.1 times as much
        assert np.all(np.abs(found.table[f"{end}(mean)"] - exact.ppf(level)) < LIMIT * 2.2 * error)


def test_two_hyperparameters_of_which_one_is_in_the_likelihood(normal):
    settings = {"noise": [2, 0.5, 1], "centre": [-1, 0, 1, 2]}
    found = tb.sensitivity(normal, settings, seed=5)
    pairs = found.table[["noise", "centre"]].to_dict("records")
    assert_right(found, [normal_evidence(**pair) for pair in pairs])
    assert held(normal) == held(normal_model())


def test_a_seed_fixes_the_result(normal):
    first, second = (tb.sensitivity(normal, {"width": [1, 2]}, seed=6).table for _ in range(2))
    assert first.equals(second)


def test_the_model_gets_its_data_back_after_an_interruption(normal, monkeypatch):
    def interrupt(*_, **__):
        assert held(normal)["width"] == 7
        raise KeyboardInterrupt

    monkeypatch.setattr(sweep, "integrate_model", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tb.sensitivity(normal, {"width": [7]})
    assert held(normal) == held(normal_model())


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"mean": [1]}, {}, "mean is not a pm.Data"),
        ({"unused": [1]}, {}, "Nothing in the model depends on unused"),
        ({"width": [[1, 2]]}, {}, r"has shape \(2,\)"),
        ({"width": ["wide"]}, {}, "width is 'wide'"),
        ({"values": [Y, Y + 1]}, {}, "different observed data"),
        ({"width": [1]}, {"against": tb.cases.coin(2, 8).exact.log_evidence}, "different observed"),
        ({"width": [1]}, {"against": NULL}, "improper priors"),
        ({"width": [1]}, {"variables": ["sd"]}, "variables holds 'sd'"),
        ({"width": [1]}, {"idata": {"sd": np.ones((4, 100))}}, "no draws of mean"),
        ({"width": [-1, 0]}, {}, "No setting could be fitted"),
    ],
)
def test_bad_input_is_refused(normal, settings, options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.sensitivity(normal, settings, **options)
    assert held(normal) == held(normal_model())


def test_an_undeclared_flat_prior_and_a_whole_number_are_refused(t_test):
    with pytest.raises(tb.InputError, match="improper"):
        tb.sensitivity(t_test, {"scale": [1]})
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Data("width", np.int64(1)))
    with pytest.raises(tb.InputError, match="would be rounded"):
        tb.sensitivity(model, {"width": [0.5, 1]})


def test_the_data_may_vary_if_the_rival_varies_with_them(normal):
    def null(values):
        return tb.Estimate(stats.norm.logpdf(values).sum())

    found = tb.sensitivity(normal, {"values": [Y, Y - 1]}, against=null, seed=7)
    assert_right(found, [normal_evidence(), normal_evidence(centre=1)])


def test_a_model_without_parameters_has_its_likelihood():
    with pm.Model() as model:
        pm.Normal("y", pm.Data("mean", 0.0), observed=Y)
    assert_right(tb.sensitivity(model, {"mean": [0, 1]}), [likelihood(0), likelihood(1)])


@slow
@pytest.mark.parametrize("transformed", [True, False])
def test_a_bound_that_moves(transformed):
    """With a transform the coordinates change their meaning, and without one a wall moves."""
    with pm.Model() as model:
        options = {} if transformed else {"default_transform": None}
        mean = pm.Uniform("mean", -1, pm.Data("upper", 1.0), **options)
        pm.Normal("y", mean, observed=Y)
    uppers = np.array([0.5, 1, 1.02, 1.5, 2, 30])
    draws = {"mean": stats.truncnorm.rvs(-5.7, -1.2, Y.mean(), 5**-0.5, (4, 500), random_state=1)}
    found = tb.sensitivity(model, {"upper": uppers}, idata=draws, seed=8)
    assert_right(found, [by_quadrature(likelihood, -1, x, [0]) - np.log(x + 1) for x in uppers])
    assert np.all(found.table["upper(mean)"] <= uppers)
    assert found.table["mean(mean)"].iloc[-1] == pytest.approx(Y.mean(), abs=0.03)


@slow
def test_a_scale_in_a_non_centred_deterministic():
    with pm.Model() as model:
        mean = pm.Deterministic("mean", pm.Data("width", 1.0) * pm.Normal("z"))
        pm.Normal("y", mean, observed=Y)
    widths = np.geomspace(0.05, 50, 10)
    found = tb.sensitivity(model, {"width": widths}, seed=9)
    assert_right(found, [normal_evidence(width=width) for width in widths])
    assert np.allclose(found.table["mean(mean)"], Y.sum() / (len(Y) + widths**-2), atol=0.03)


@slow
def test_the_mass_that_a_transform_cuts_off_is_added_back_at_each_setting():
    with pm.Model() as model:
        positive = pm.distributions.transforms.log
        mean = pm.Normal("mean", pm.Data("centre", 1.0), transform=positive, initval=1)
        pm.Normal("y", mean, observed=Y)
    centres = np.array([-1, 0, 1, 2])
    uncorrected = [
        by_quadrature(lambda x, c=c: likelihood(x) + stats.norm.logpdf(x, c), 0, 9) for c in centres
    ]
    found = tb.sensitivity(model, {"centre": centres}, seed=10)
    assert_right(found, uncorrected - stats.norm.logcdf(centres))
    assert not agrees(found.table, uncorrected)


@slow
def test_a_vector_of_hyperparameters():
    counts = np.array([3, 9, 1])
    with pm.Model(coords={"colour": ["red", "green", "blue"]}) as model:
        shares = pm.Dirichlet("shares", pm.Data("weights", np.ones(3)), dims="colour")
        pm.Multinomial("counts", counts.sum(), shares, observed=counts)
    found = tb.sensitivity(model, {"weights": [0.5, [1, 2, 3], [40, 1, 1]]}, seed=11)
    priors = np.array([[0.5] * 3, [1, 2, 3], [40, 1, 1]])
    assert_right(found, stats.dirichlet_multinomial.logpmf(counts, priors, counts.sum()))
    means = (priors[:, 0] + 3) / (priors.sum(axis=1) + 13)
    assert np.allclose(found.table["mean(shares[red])"], means, atol=0.006)
    assert found.plot().axes


@slow
def test_a_discrete_range_that_grows():
    with pm.Model() as model:
        trials = pm.DiscreteUniform("trials", 4, pm.Data("most", np.int64(8)))
        pm.Binomial("seen", trials, pm.Beta("rate", 2, 2), observed=4)
    limits = [5, 8, 9, 20]
    found = tb.sensitivity(model, {"most": limits}, seed=12)
    truth = [np.log(stats.betabinom.pmf(4, np.arange(4, n + 1), 2, 2).mean()) for n in limits]
    assert_right(found, truth)


@slow
def test_a_second_mode_that_a_conflict_with_the_prior_makes():
    with pm.Model() as model:
        mean = pm.StudentT("mean", 3, mu=pm.Data("centre", 0.0), sigma=0.1)
        pm.StudentT("y", 3, mu=mean, sigma=0.1, observed=0.0)
    centres = [0, 0.3, 1, 3, 10, 30]

    def truth(c):
        def joint(x):
            return stats.t.logpdf([x - c, x], 3, scale=0.1).sum()

        return by_quadrature(joint, -50, 80, sorted({-1, 0, 1, c - 1, c, c + 1}))

    draws = {"mean": np.random.default_rng(1).normal(0, 0.08, (4, 500))}
    assert_right(tb.sensitivity(model, {"centre": centres}, draws, seed=13), [*map(truth, centres)])


@slow
def test_the_funnel_of_the_eight_schools():
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        tau = pm.HalfCauchy("tau", pm.Data("scale", 5.0))
        pm.Normal("y", pm.Normal("theta", pm.Normal("mu", 0, 5), tau, shape=8), sd, observed=y)

    def truth(scale):
        def joint(u):
            marginal = stats.multivariate_normal.logpdf(y, cov=25 + np.diag(sd**2 + np.exp(2 * u)))
            return marginal + stats.halfcauchy.logpdf(np.exp(u), 0, scale) + u

        return by_quadrature(joint, -25, 8, [-3, 0, 3])

    scales = np.geomspace(0.1, 100, 12)
    found = tb.sensitivity(model, {"scale": scales}, seed=14)
    assert_right(found, [*map(truth, scales)])
    assert np.sum(found.table["method"] == "reweighting") >= 8


@slow
def test_a_narrow_hyperprior_puts_mass_in_a_neck_that_no_chain_enters():
    y = np.random.default_rng(0).normal(0, 1.25, 200)
    with pm.Model() as model:
        tau = pm.HalfCauchy("tau", pm.Data("scale", 1.0))
        pm.Normal("y", pm.Normal("theta", 0, tau, shape=len(y)), observed=y)
    u, step = np.linspace(-30, 4, 2000, retstep=True)
    marginal = stats.norm.logpdf(y[:, None], 0, np.hypot(1, np.exp(u))).sum(axis=0) + u
    scales = np.geomspace(1e-5, 1, 6)
    terms = marginal + stats.halfcauchy.logpdf(np.exp(u), 0, scales[:, None]) + np.log(step)
    found = tb.sensitivity(model, {"scale": scales}, seed=19, variables="tau")
    assert_right(found, special.logsumexp(terms, axis=1))
    assert not agrees(found.table, special.logsumexp(terms[:, u > -3], axis=1))


@slow
def test_a_wide_prior_gives_mass_to_a_low_plateau_of_the_likelihood():
    with pm.Model() as model:
        x = pm.Normal("x", 0, pm.Data("width", 1.0))
        pm.Potential("likelihood", pm.math.logaddexp(-(x**2) / 2, -7.0))
    draws = {"x": np.random.default_rng(0).normal(0, 0.71, (4, 500))}
    for widths in (np.array([1, 3, 30]), np.geomspace(1, 1e4, 9)):
        found = tb.sensitivity(model, {"width": widths}, draws, seed=20)
        assert_right(found, np.log((1 + widths**2) ** -0.5 + np.exp(-7)))


@slow
def test_tails_too_heavy_for_a_proposal_are_covered_or_flagged():
    with pm.Model() as model:
        pm.Cauchy("unseen", 0, pm.Data("scale", 1.0), shape=2)
        pm.Normal("y", pm.Normal("mean"), observed=Y)
    table = tb.sensitivity(model, {"scale": [0.01, 1, 3, 100]}, seed=21).table
    assert agrees(table[table["reliable"]], normal_evidence())
    assert table["warnings"][~table["reliable"]].str.contains("unseen").all()


@slow
def test_a_hyperparameter_may_break_a_mixtures_symmetry():
    y = np.random.default_rng(0).normal([-2, 2], 1, (10, 2)).ravel()
    with pm.Model() as model:
        means = pm.Normal("means", pm.Data("gap", 0.0) * np.array([-1, 1]), 2, shape=2)
        pm.NormalMixture("y", [0.5, 0.5], means, 1, observed=y)
    x, step = np.linspace(-7, 7, 200, retstep=True)
    each = stats.norm.logpdf(y, x[:, None]) - np.log(2)
    cells = np.logaddexp(each[:, None], each).sum(axis=2) + 2 * np.log(step)
    gaps = [-2, -0.3, 0, 0.3, 2]
    priors = [stats.norm.logpdf(x[:, None], -gap, 2) + stats.norm.logpdf(x, gap, 2) for gap in gaps]
    found = tb.sensitivity(model, {"gap": gaps}, seed=22)
    assert_right(found, special.logsumexp(cells + priors, axis=(1, 2)))


@slow
def test_a_costly_likelihood_is_evaluated_once_a_point(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    y = rng.random(1000) < special.expit(0.4 * x)
    with pm.Model() as model:
        slope = pm.Normal("slope", 0, pm.Data("width", 1.0))
        pm.Bernoulli("y", logit_p=slope * x, observed=y)

    def truth(width):
        def joint(b):
            return special.log_expit((2 * y - 1) * b * x).sum() + stats.norm.logpdf(b, 0, width)

        return by_quadrature(lambda b: joint(b) + 680, -0.5, 1.5) - 680

    counted, whole = [], Density.log_density
    monkeypatch.setattr(Density, "log_density", lambda *x: counted.append(len(x[1])) or whole(*x))
    widths = np.geomspace(0.3, 30, 40)
    found = tb.sensitivity(model, {"width": widths}, seed=15)
    assert_right(found, [*map(truth, widths)])
    assert sum(counted) < sum(z.diagnostics["points"] for z in found.estimates) / 2

    monkeypatch.setattr(factors, "changing", lambda _: lambda _, rows: rows[:, 0])  # wrong ones
    assert_right(tb.sensitivity(model, {"width": widths[:3]}, seed=15), [*map(truth, widths[:3])])


@slow
def test_too_many_discrete_parameters_for_a_pilot_run_are_sampled(monkeypatch):
    monkeypatch.setattr(sweep, "MOST_DISCRETE", 0)
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("on", pm.Data("share", 0.5)) * pm.Normal("mean"), observed=Y)
    shares = np.array([0.01, 0.5])
    truth = np.logaddexp(np.log(shares) + normal_evidence(), np.log1p(-shares) + likelihood(0))
    assert_right(tb.sensitivity(model, {"share": shares}, seed=16), truth)


@slow
def test_a_window_that_moves_leaves_a_gap_between_the_anchors():
    with pm.Model() as model:
        centre = pm.Data("centre", 0.0)
        x = pm.Uniform("x", centre - 1, centre + 1, default_transform=None)
        pm.Normal("y", x, 5, observed=1.0)
    centres = np.array([0, 0.5, 1, 1.5, 2.1])
    truth = np.log((stats.norm.cdf(centres, 0, 5) - stats.norm.cdf(centres - 2, 0, 5)) / 2)
    assert_right(tb.sensitivity(model, {"centre": centres}, seed=23), truth)


@slow
def test_a_narrow_mode_that_moves_between_the_anchors():
    """Half of the mass is where neither the prior's centre nor any anchor's point is."""
    with pm.Model() as model:
        z = pm.StudentT("z", 30)
        pm.StudentT("y", 30, mu=pm.Data("centre", 0.0) + z, sigma=1, observed=0.0)
    centres = [30, 60, 100]

    def truth(c):
        peak = stats.t.logpdf([0, c], 30).sum()
        half = by_quadrature(lambda x: stats.t.logpdf([x, c + x], 30).sum() - peak, -c / 2, 50, [0])
        return np.log(2) + peak + half

    assert_right(tb.sensitivity(model, {"centre": centres}, seed=24), [*map(truth, centres)])


@slow
def test_a_potential_of_the_prior_is_renormalised_at_each_setting():
    y = [0.3, 1.2, 0.8, 1.9]
    with pm.Model() as model:
        b = pm.Flat("b")
        pm.Potential("r", -0.5 * pm.Data("lam", 1.0) * b**2)
        pm.Normal("y", b, observed=y)
    lams = np.geomspace(0.001, 100, 6)
    found = tb.sensitivity(model, {"lam": lams}, potentials={"r": "prior"}, seed=1)
    assert_right(found, [stats.multivariate_normal.logpdf(y, cov=np.eye(4) + 1 / x) for x in lams])
    assert found.peak["lam"] == pytest.approx(1)
    assert tb.sensitivity(model, {"lam": lams[:2]}, seed=1).peak is None


@slow
def test_a_setting_between_proper_ones_is_examined_too():
    with pm.Model() as model:
        pm.Normal("y", pm.Binomial("k", pm.Data("trials", 2.0), 0.7), observed=Y)
    found = tb.sensitivity(model, {"trials": [2, 2.5, 3]}, seed=25)
    assert found.table["reliable"].tolist() == [True, False, True]


@slow
def test_a_setting_with_an_improper_posterior_is_flagged():
    with pm.Model() as model:
        pm.Normal("y", pm.Data("slope", 1.0) * pm.Flat("mean"), observed=0.3)
    table = tb.sensitivity(model, {"slope": [-1, 0, 1]}, improper="mean", seed=26).table
    assert table["reliable"].tolist() == [True, False, True]
    assert "improper" in table["warnings"][1]


@slow
def test_a_function_may_build_models_of_different_shapes():
    def build(groups):
        with pm.Model() as model:
            means = pm.Normal("means", shape=groups)
            pm.Normal("y", means[np.arange(len(Y)) % groups], observed=Y)
        return model

    def truth(groups):
        member = np.arange(len(Y)) % groups
        return stats.multivariate_normal.logpdf(Y, cov=np.eye(len(Y)) + (member[:, None] == member))

    found = tb.sensitivity(build, {"groups": [1, 2]}, seed=17)
    assert_right(found, [truth(1), truth(2)])
    assert found.table["mean(means[1])"].isna().tolist() == [True, False]


@slow
def test_a_bambi_model_with_a_hyperparameter_in_a_prior():
    bambi = pytest.importorskip("bambi")
    import pandas as pd

    def prior(name, **options):
        return pm.Normal(name, 0, pm.Data("width", 1.0), **options)

    priors = {"Intercept": bambi.Prior("Wide", dist=prior), "sigma": 1.0}
    model = bambi.Model("y ~ 1", pd.DataFrame({"y": Y}), priors=priors)
    found = tb.sensitivity(model, {"width": [0.5, 2]}, seed=18)
    assert_right(found, [normal_evidence(width=0.5), normal_evidence(width=2)])


@slow
def test_settings_that_got_different_automatic_priors_are_flagged():
    bambi = pytest.importorskip("bambi")
    import pandas as pd

    def build(origin):
        return bambi.Model("y ~ x", pd.DataFrame({"y": Y, "x": np.arange(5.0) + origin}))

    found = tb.sensitivity(build, {"origin": [0, 2000]}, seed=27)
    assert not found.table["reliable"].any()
    assert "priors={'Intercept': bmb.Prior(...)}" in " ".join(found.warnings)
