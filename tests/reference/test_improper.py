"""An improper posterior is never reliable, and a proper one that is like it is."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

import twinbayes as tb

Z = stats.t(31).isf(1e-4 / 2)
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def few_groups(y=(0.0, 5.0)):
    pm.Normal("y", pm.Flat("mu"), pt.sqrt(pm.HalfFlat("tau") ** 2 + 1), observed=y)


def far_below_the_bulk():
    sds = pt.sqrt(pt.exp(2 * pm.Flat("log_tau")) + (ERRORS / 10) ** 2)
    pm.Normal("y", pm.Normal("mu", 0, 10), sds, observed=EFFECTS)


def down_a_funnel():
    theta = pm.Normal("theta", pm.Normal("mu", 0, 10), pt.exp(pm.Flat("log_tau")), shape=8)
    pm.Normal("y", theta, ERRORS / 10, observed=EFFECTS)


def unidentified():
    pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[0.3, 1.2])


def separated():
    x = np.arange(1.0, 9)
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * x, observed=x > 4.5)


def unused():
    pm.Normal("y", pm.Flat("b", shape=2)[0], 1, observed=0.3)


def only_successes():
    pm.Bernoulli("y", logit_p=pm.Flat("a"), observed=[1, 1, 1, 1])


def shrinking_onto_ties():
    """Its gradient underflows to 0, which stops NUTS."""
    pm.StudentT("y", nu=1, mu=0, sigma=pt.exp(pm.Flat("a")), observed=[0, 0, 1.0, 2])


IMPROPER = {
    only_successes: "a",
    shrinking_onto_ties: "a",
    few_groups: "tau",
    far_below_the_bulk: "log_tau",
    down_a_funnel: "log_tau",
    unidentified: "a, b",
    separated: "a, b",
    unused: "b",
}


def built(build):
    with pm.Model() as model:
        build()
    flat = (rv for rv in model.free_RVs if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat))
    return model, [rv.name for rv in flat]


@pytest.mark.slow
@pytest.mark.parametrize("count", [14, 40])
def test_a_plateau_down_a_funnel_is_seen_beside_many_coefficients(count):
    """They make each place on the marginal costly."""
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(2000, count)), np.arange(2000) % 8
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pt.exp(pm.Flat("log_tau")), shape=8)
        mean = theta[groups] + X @ pm.Normal("beta", shape=count)
        pm.Normal("y", mean, 1, observed=rng.normal(EFFECTS[groups] / 20))
    reference = tb.reference(model, ["log_tau"], seed=1)
    assert "along log_tau, so its integral is infinite" in reference.doubts[0]


@pytest.mark.slow
def test_a_plateau_down_a_funnel_is_seen_whatever_the_rounding():
    """Newton's method fails a little way down the neck, at a place that varies with the draws."""
    model, flat = built(down_a_funnel)
    assert not any(tb.reference(model, flat, seed=seed).reliable for seed in range(2, 18))


@pytest.mark.slow
@pytest.mark.parametrize("build", IMPROPER)
def test_an_infinite_integral_is_flagged_by_name(build):
    model, flat = built(build)
    reference, z = tb.reference(model, flat, seed=1), tb.log_evidence(model, improper=flat, seed=1)
    assert not reference.reliable
    assert not z.reliable
    assert f"along {IMPROPER[build]}, so its integral is infinite" in reference.doubts[0]


def test_draws_of_an_improper_posterior_never_pass():
    model, flat = built(far_below_the_bulk)
    result = tb.check(model, idata=tb.sampling.nutpie(model, seed=1), improper=flat, seed=1)
    assert result.verdict == "inconclusive"
    assert "log_tau" in result.reason


def test_a_plateau_between_walls_is_proper():
    with pm.Model() as model:
        a = pm.Flat("a")
        pm.Uniform("y", a - 400, a + 400, observed=[-20.0, 30])
    z = tb.log_evidence(model, improper="a", seed=1)
    assert z.reliable, z.warnings
    assert abs(z.value - np.log(750 / 800**2)) < Z * z.se < 0.01


@pytest.mark.slow
def test_one_more_group_makes_it_proper():
    y = np.array([0.0, 5, 2])
    model, flat = built(lambda: few_groups(y))

    def marginal(tau):
        return np.exp(-3 * y.var() / (2 * (1 + tau**2))) / (2 * np.pi * (1 + tau**2) * 3**0.5)

    z = tb.log_evidence(model, improper=flat, seed=1)
    assert z.reliable, z.warnings
    assert abs(z.value - np.log(integrate.quad(marginal, 0, np.inf)[0])) < Z * z.se < 0.01


@pytest.mark.slow
def test_the_classic_vague_prior_is_proper():
    y = np.array([0.3, 1.2, 0.8, 1.9])
    with pm.Model() as model:
        pm.Normal("y", 0, pt.sqrt(pm.InverseGamma("v", 0.001, 0.001)), observed=y)
    truth = special.gammaln(2.001) - special.gammaln(0.001) + 0.001 * np.log(0.001)
    truth -= 2.001 * np.log(0.001 + y @ y / 2) + 2 * np.log(2 * np.pi)
    z = tb.log_evidence(model, seed=1)
    assert z.reliable, z.warnings
    assert abs(z.value - truth) < Z * z.se < 0.01
