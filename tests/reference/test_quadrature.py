import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import twinbayes as tb

LEVELS = np.array([0.001, 0.1, 0.5, 0.8, 0.99])


def assert_evidence(reference, expected, se_below):
    estimate = reference.log_evidence
    assert estimate.reliable, estimate.warnings
    assert estimate.se < se_below
    assert abs(estimate.value - expected) < 5 * estimate.se + 1e-12


def assert_marginal(reference, name, quantiles):
    cdf = reference.marginals[name].cdf(quantiles)
    assert reference.cdf_error < 1e-3
    assert np.abs(cdf.T - LEVELS).max() < 5 * reference.cdf_error


@pytest.mark.parametrize(("heads", "tails"), [(65, 35), (0, 0), (90_000, 3)])
def test_one_parameter(heads, tails):
    reference = tb.quadrature(tb.cases.coin(heads, tails).model)
    truth = stats.beta(heads + 1, tails + 1)
    assert_evidence(reference, -np.log(heads + tails + 1), 1e-8)
    assert_marginal(reference, "theta", truth.ppf(LEVELS))
    assert reference.marginals["theta"].std() == pytest.approx(truth.std(), rel=1e-8)
    x = truth.ppf([[0.2, 0.7]])
    np.testing.assert_allclose(reference.log_density({"theta": x}), truth.logpdf(x), atol=1e-8)


def test_a_simplex_of_four_with_an_empty_category():
    counts = np.array([12, 0, 3, 25])
    reference = tb.quadrature(tb.cases.categorical(counts, prior=0.5).model)
    assert_evidence(reference, stats.dirichlet_multinomial.logpmf(counts, [0.5] * 4, 40), 1e-3)
    assert_marginal(
        reference, "theta", stats.beta.ppf(LEVELS[:, None], counts + 0.5, 41.5 - counts)
    )


def test_a_funnel_and_a_bound_that_depends_on_it():
    with pm.Model() as model:
        log_sd = pm.Normal("log_sd", 0, 1.5)
        x = pm.Normal("x", 0, np.exp(log_sd))
        pm.Uniform("above", x, x + np.exp(log_sd))
    reference = tb.quadrature(model)
    assert_evidence(reference, 0, 1e-3)
    assert_marginal(reference, "log_sd", stats.norm.ppf(LEVELS, 0, 1.5))
    below_zero = integrate.quad(lambda u: stats.norm.cdf(-u), 0, 1)[0]
    assert abs(reference.marginals["above"].cdf(0) - below_zero) < 5 * reference.cdf_error
    draws = reference.draw(1000, seed=1)
    assert np.all(draws["above"] > draws["x"])


def two_bumps(centres, sds):
    with pm.Model() as model:
        x = pm.Flat("x", shape=2)[:, None]
        each = pm.logp(pm.Normal.dist(pm.Data("centres", centres), pm.Data("sds", sds)), x)
        pm.Potential("bumps", pm.math.logaddexp(each[:, 0] + np.log(0.3), each[:, 1] + np.log(0.7)))
    return model


@pytest.mark.parametrize(
    ("centres", "sds"), [([-20.0, 30.0], [0.5, 2.0]), ([1e6, 1e6], [1e-3, 2e-3])]
)
def test_peaks_far_apart_or_far_away(centres, sds):
    reference = tb.quadrature(two_bumps(centres, sds), improper="x")
    assert_evidence(reference, 0, 1e-4)
    x = reference.marginals["x"].ppf(LEVELS[:, None])
    cdf = stats.norm.cdf(x[..., None], centres, sds) @ [0.3, 0.7]
    assert np.abs(cdf.T - LEVELS).max() < 5 * reference.cdf_error


def flat_mean(data):
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Normal("y", mu * pm.Data("slope", data), 1, observed=0.3)
    return model


def test_a_flat_prior_must_be_listed():
    with pytest.raises(tb.InputError, match="mu"):
        tb.quadrature(flat_mean(2.0))
    reference = tb.quadrature(flat_mean(2.0), improper=["mu"])
    assert_evidence(reference, -np.log(2), 1e-9)
    assert reference.log_evidence.improper == ("mu",)


def assert_improper(reference, name):
    assert not reference.reliable
    assert np.isnan(reference.log_evidence.value)
    assert f"improper: its density does not fall away along {name}" in reference.doubts[0]


def test_an_improper_posterior_is_not_reliable():
    assert_improper(tb.quadrature(flat_mean(0.0), improper=["mu"]), "mu")


@pytest.mark.slow
@pytest.mark.parametrize("mean", [lambda: 8.0, lambda: pm.Normal("mu", 0, 10)])
def test_a_plateau_far_below_the_bulk_is_improper(mean):
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18]) / 10
    with pm.Model() as model:
        pm.Normal("y", mean(), pm.math.sqrt(np.exp(2 * pm.Flat("log_tau")) + sd**2), observed=y)
    assert_improper(tb.quadrature(model, improper="log_tau"), "log_tau")


@pytest.mark.slow
def test_a_marginal_that_falls_too_slowly_is_improper():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.math.sqrt(pm.HalfFlat("tau") ** 2 + 1), observed=[0.0, 5])
    assert_improper(tb.quadrature(model, improper=["mu", "tau"]), "tau")


@pytest.mark.parametrize("size", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_narrow_posterior_far_from_zero_is_no_constant(size):
    centre = 9192631770
    y = centre + np.array([[0.003], [0.012], [0.008], [0.019]]).repeat(size, axis=1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("f", centre, 0.1, shape=size), 0.01, observed=y)
    reference, offsets = tb.quadrature(model), y[:, 0] - centre
    truth = stats.multivariate_normal.logpdf(offsets, cov=0.01 + 1e-4 * np.eye(4))
    assert_evidence(reference, size * truth, 0.01)
    posterior = stats.norm(centre + 1e4 * offsets.sum() / 40100, 40100**-0.5)
    assert reference.marginals["f"].std() == pytest.approx(posterior.std(), rel=5e-3)
    assert_marginal(reference, "f", posterior.ppf(LEVELS[:, None]))


def sinusoid(span, noise):
    rng = np.random.default_rng(3)
    t = np.sort(rng.uniform(0, span, 25))
    y = np.sin(2 * np.pi * 7.3123 * t) + noise * rng.normal(size=25)
    with pm.Model() as model:
        mean = pm.math.sin(2 * np.pi * pm.Uniform("f", 0, 50) * pm.Data("t", t))
        pm.Normal("y", mean, pm.Data("noise", noise), observed=pm.Data("values", y))
    return model, t, y


def test_some_tens_of_modes_are_all_counted():
    model, t, y = sinusoid(0.5, 2.0)
    f = (np.arange(20_000) + 0.5) / 400
    likelihood = stats.norm.pdf(y, np.sin(2 * np.pi * f[:, None] * t), 2).prod(axis=1)
    assert tb.quadrature(model).log_evidence.value == pytest.approx(np.log(likelihood.mean()))
    assert tb.quadrature(model).reliable


@pytest.mark.parametrize("noise", [0.45, 0.01])
def test_more_modes_than_a_search_can_find_are_flagged(noise):
    assert "very many modes" in " ".join(tb.quadrature(sinusoid(3000, noise)[0]).doubts)


def test_an_undefined_likelihood_is_reported():
    with pm.Model() as model:
        pm.Normal("y", pm.math.sqrt(pm.Normal("x")), 1, observed=0.5)
    estimate = tb.quadrature(model).log_evidence
    assert "NaN" in estimate.warnings[0]


def test_an_ordered_prior_is_renormalised():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", shape=3, transform=ordered, initval=[-1, 0, 1])
        pm.Normal("y", mu, 1, observed=np.zeros(3))
    assert_evidence(tb.quadrature(model), 3 * stats.norm.logpdf(0, 0, 2**0.5), 1e-3)


@pytest.mark.parametrize(
    ("variable", "message"),
    [(lambda: pm.Normal("x", shape=4), "4 free"), (lambda: pm.Poisson("x", 3), "x is discrete")],
)
def test_refuses_what_it_cannot_do(variable, message):
    with pm.Model() as model:
        variable()
    with pytest.raises(tb.InputError, match=message):
        tb.quadrature(model)


def test_judges_draws():
    reference = tb.quadrature(tb.cases.coin(65, 35).model)
    rng = np.random.default_rng(1)
    right, wrong = ({"theta": rng.beta(a, 36, (4, 1000))} for a in (66, 69))
    assert tb.compare(reference, right, level=1e-4).verdict == "pass"
    assert tb.compare(reference, wrong, level=1e-4).verdict == "fail"
