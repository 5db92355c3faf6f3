"""Mass that no mode of the joint density leads to, and values that only rounding has made."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import twinbayes as tb

Z = 5.3  # level 1e-4, for an error with 15 degrees of freedom

pytestmark = pytest.mark.slow


def assert_evidence(reference, expected):
    estimate = reference.log_evidence
    assert estimate.reliable, estimate.warnings
    assert abs(estimate.value - expected) < Z * estimate.se < 0.03


def test_a_second_mode_down_the_funnel_gets_its_weight():
    y = 1.25 * stats.norm.ppf((np.arange(200) + 0.5) / 200)
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfCauchy("tau", 1e-4), shape=200)
        pm.Normal("y", theta, 1, observed=y)
    tau = np.exp(np.arange(-30, 3, 0.01))
    terms = stats.norm.logpdf(y[:, None], 0, np.hypot(1, tau)).sum(axis=0)
    terms += stats.halfcauchy.logpdf(tau, 0, 1e-4) + np.log(0.01 * tau)
    in_the_neck = softmax(terms)[tau < 0.05].sum()
    assert 0.1 < in_the_neck < 0.9
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, logsumexp(terms))
    assert abs(reference.marginals["tau"].cdf(0.05) - in_the_neck) < Z * reference.cdf_error


def test_a_low_plateau_outweighs_the_peak_on_it():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 1e4)
        pm.Potential("peak", pm.math.logaddexp(-(x**2) / 2, -7))
    assert_evidence(tb.reference(model, seed=1), np.log(1 / np.hypot(1, 1e4) + np.exp(-7)))


def test_cancelling_gamma_functions_make_no_mode():
    y = np.random.default_rng(0).binomial(30, np.random.default_rng(1).beta(20, 20, 40))
    with pm.Model() as model:
        k = pm.Pareto("k", 1.5, 1)
        pm.BetaBinomial("y", n=30, alpha=k, beta=k, observed=y)
    k = 1 + np.exp(np.arange(-15, 16, 0.01))
    terms = stats.betabinom.logpmf(y[:, None], 30, k, k).sum(axis=0) + stats.pareto.logpdf(k, 1.5)
    assert_evidence(tb.reference(model, seed=1), logsumexp(terms + np.log(0.01 * (k - 1))))


def test_the_slab_under_a_spike_is_counted_or_flagged():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.9, 0.1], np.zeros(2), [1.0, 1e4], shape=5)
    reference = tb.reference(model, seed=1)
    z = reference.log_evidence
    assert abs(z.value) < Z * z.se if reference.reliable else " in x" in " ".join(reference.doubts)


def test_a_funnel_does_not_hide_a_second_mode_of_other_variables():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 50, shape=2)
        each = [pm.logp(pm.Normal.dist(centre, 0.3), x).sum() for centre in (0.0, 60.0)]
        pm.Potential("two", pm.math.logaddexp(*each))
        pm.Normal("theta", 0, pm.HalfNormal("tau"), shape=8)
    expected = logsumexp(2 * stats.norm.logpdf([0, 60], 0, np.hypot(50, 0.3)))
    assert_evidence(tb.reference(model, seed=1), expected)


def test_a_wall_beside_a_latent_block_is_no_lost_mass():
    with pm.Model() as model:
        inside = (pm.Normal("x", shape=6) > -1.5).all()
        pm.Potential("wall", pm.math.switch(inside, 0, -np.inf))
    assert_evidence(tb.reference(model, seed=1), 6 * stats.norm.logsf(-1.5))


def test_an_unbounded_count_needs_no_draws():
    with pm.Model() as model:
        pm.Binomial("k", pm.Poisson("n", 20), pm.Beta("p", 2, 2), observed=7)
    n = np.arange(7, 200)
    expected = logsumexp(stats.poisson.logpmf(n, 20) + stats.betabinom.logpmf(7, n, 2, 2))
    z = tb.log_evidence(model, seed=1)
    assert z.reliable
    assert abs(z.value - expected) < Z * z.se < 0.03


def few_centred_groups(kind):
    """The model, its evidence, and the posterior mass at τ < 0.03."""
    tau, z = np.exp(np.arange(-22, 3, 0.01)), np.linspace(-8, 8, 801)
    with pm.Model() as model:
        effects = getattr(pm, kind)("u", 0, pm.HalfNormal("tau"), shape=3)
        if kind == "Laplace":  # its kink leaves Newton's method no curvature to go by
            pm.Normal("y", effects, 1, observed=(y := [0.3, 1.2, -0.4]))
            each = [stats.norm.pdf(x, np.outer(tau, 2 * z)) @ softmax(-2 * np.abs(z)) for x in y]
        elif kind == "LogNormal":
            pm.Normal("y", pm.math.log(effects), 1, observed=(y := [0.3, 1.2, -0.4]))
            each = [stats.norm.pdf(x, 0, np.hypot(1, tau)) for x in y]
        else:
            pm.Binomial("y", 5, logit_p=effects, observed=(y := [1, 4, 2]))
            chances = expit(np.outer(tau, z))
            each = [stats.binom.pmf(x, 5, chances) @ softmax(-(z**2) / 2) for x in y]
    terms = np.log(each).sum(axis=0) + stats.halfnorm.logpdf(tau) + np.log(0.01 * tau)
    return model, logsumexp(terms), softmax(terms)[tau < 0.03].sum()


@pytest.mark.parametrize("kind", ["Normal", "LogNormal", "Laplace"])
def test_a_neck_that_the_draws_lack_is_found(kind):
    """A flow fits these draws well, and its even weights show nothing of the mass below them."""
    model, evidence, in_the_neck = few_centred_groups(kind)
    reference = tb.reference(model, seed=14)
    assert abs(reference.marginals["tau"].cdf(0.03) - in_the_neck) < Z * reference.cdf_error
    right = reference.to_datatree(2000, seed=1)["posterior"]
    kept = np.flatnonzero(right["tau"].values.ravel() > 0.05)[:2000].reshape(4, -1)
    draws = {"tau": right["tau"].values.ravel()[kept], "u": right["u"].values.reshape(-1, 3)[kept]}
    idata = az.from_dict({"posterior": draws, "sample_stats": {"diverging": kept % 50 == 0}})
    estimates = [tb.log_evidence(model, idata, seed=seed) for seed in range(3)]
    reliable = [z for z in estimates if z.reliable]
    assert len(reliable) >= 2
    assert all(abs(z.value - evidence) < Z * z.se for z in reliable)
    assert Z * min(z.se for z in reliable) < in_the_neck / 2


def many_centred_groups(correlation):
    """Laplace effects, the truth, and its mass in the neck. A correlation hides the groups."""
    y = np.random.default_rng(1).poisson(np.exp(np.random.default_rng(2).laplace(0, 0.2, 60)))
    with pm.Model() as model:
        effects = pm.Laplace("u", 0, pm.HalfNormal("tau", 2), shape=len(y))
        pm.Poisson("y", pm.math.exp(effects + correlation * effects.mean()), observed=y)
    z, log_tau = stats.laplace.ppf((np.arange(4000) + 0.5) / 4000), np.linspace(-14, 1, 301)
    values, counts = np.unique(y, return_counts=True)
    means = [stats.poisson.pmf(values[:, None], np.exp(x * z)).mean(1) for x in np.exp(log_tau)]
    terms = np.log(means) @ counts + log_tau + stats.halfnorm.logpdf(np.exp(log_tau), scale=2)
    total = logsumexp(terms)
    return model, total + np.log(0.05), np.exp(logsumexp(terms[log_tau < -2.975]) - total)


def test_the_neck_of_many_effects_with_a_kink_is_weighed():
    model, evidence, in_the_neck = many_centred_groups(0)
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, evidence)
    error = reference.marginals["tau"].cdf(np.exp(-2.975)) - in_the_neck
    assert abs(error) < Z * reference.cdf_error < in_the_neck / 2


@pytest.mark.slow
def test_the_neck_of_many_effects_that_make_no_groups_is_counted_or_flagged():
    model, evidence, _ = many_centred_groups(1e-12)
    z = tb.log_evidence(model, seed=1, max_evaluations=800_000)
    assert abs(z.value - evidence) < Z * z.se
    assert z.reliable or "do not" in z.warnings[0]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_count_is_followed_beyond_where_a_pilot_run_gets(seed):
    """It is tied to a continuous variable, so that neither can move far alone."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", pm.Geometric("n", 0.02), 0.5), 50, observed=40.0)
    n = np.arange(1, 2000)
    terms = stats.geom.logpmf(n, 0.02) + stats.norm.logpdf(40, n, np.hypot(50, 0.5))
    reference = tb.reference(model, seed=seed)
    assert_evidence(reference, logsumexp(terms))
    beyond = softmax(terms)[n > 100].sum()
    assert abs(1 - reference.marginals["n"].cdf(100) - beyond) < Z * reference.cdf_error < beyond


def test_a_few_groups_among_many_have_a_second_mode():
    y, squared = np.r_[4, 5, 6, np.random.default_rng(0).normal(size=97)], np.arange(100) < 3
    sds = np.where(squared, 0.1, 1)
    with pm.Model() as model:
        effects = pm.Normal("t", pm.Normal("mu", 0.3, 0.1), 1, shape=100)
        pm.Normal("y", pm.math.switch(squared, effects**2, effects), sds, observed=y)
    mu, t = np.linspace(-0.4, 1, 141), np.linspace(-8, 8, 8001)
    likelihoods = stats.norm.pdf(y[:, None], np.where(squared[:, None], t**2, t), sds[:, None])
    each = likelihoods @ stats.norm.pdf(t[:, None], mu) * 0.002
    truth = logsumexp(np.log(each).sum(axis=0) + stats.norm.logpdf(mu, 0.3, 0.1) + np.log(0.01))
    rng = np.random.default_rng(0)  # draws of the positive modes alone
    centres = np.where(squared, np.sqrt(np.abs(y)), (y + 0.2) / 2)
    draws = {
        "mu": rng.normal(0.2, 0.08, (4, 500)),
        "t": rng.normal(centres, np.where(squared, 0.022, 0.71), (4, 500, 100)),
    }
    stuck = az.from_dict({"posterior": draws, "sample_stats": {"diverging": draws["mu"] > 0.4}})
    z = tb.log_evidence(model, stuck, seed=1)
    assert z.reliable, z.warnings
    assert abs(z.value - truth) < Z * z.se < 0.3  # the three modes hold 1.1 nats
