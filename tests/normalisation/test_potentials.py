"""A Potential is renormalised with the prior, counted as likelihood, or flagged."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes import _normalisation as normalisation

LIMIT = stats.t(31).isf(1e-4 / 2)
Y = np.array([0.3, 1.2, 0.8, 1.9])
slow = pytest.mark.slow


def assert_right(z, truth):
    assert z.reliable, z.warnings
    assert abs(z.value - truth) < LIMIT * z.se + 1e-9
    assert z.se < 0.01


def coin(power=-0.5):
    with pm.Model() as model:
        theta = pm.Uniform("theta")
        pm.Potential("j", power * pt.log(theta * (1 - theta)))
        pm.Binomial("heads", 100, theta, observed=61)
    return model


def ridge():
    with pm.Model() as model:
        b = pm.Flat("b")
        pm.Potential("r", -0.5 * pm.Data("lam", 1.0) * b**2)
        pm.Normal("y", b, 1, observed=Y)
    return model


def ridge_evidence(lam):
    return stats.multivariate_normal.logpdf(Y, cov=np.eye(4) + 1 / lam)


JEFFREYS = stats.betabinom.logpmf(61, 100, 0.5, 0.5)


@slow
def test_the_role_decides_the_evidence():
    assert_right(tb.log_evidence(coin(), seed=1, potentials={"j": "prior"}), JEFFREYS)
    as_data = tb.quadrature(coin(), potentials={"j": "likelihood"}).log_evidence
    assert_right(as_data, JEFFREYS + math.log(math.pi))


@slow
def test_an_unknown_role_spoils_the_evidence_and_not_the_verdict():
    draws = {"theta": np.random.default_rng(0).beta(61.5, 39.5, (4, 1000))}
    result = tb.check(coin(), idata=draws, seed=1, level=1e-4)
    assert result.verdict == "pass"
    assert not result.log_evidence.reliable
    assert 'potentials={"j": "prior"}' in " ".join(result.log_evidence.warnings)


@slow
@pytest.mark.parametrize(("role", "verdict"), [("prior", "pass"), ("likelihood", "fail")])
def test_a_twin_is_held_to_the_renormalised_prior(role, verdict):
    case = tb.cases.coin(61, 39, prior=(0.5, 0.5))
    draws = case.exact.draw((4, 1000), seed=1)
    result = tb.check(case, model=coin(), idata=draws, potentials={"j": role}, seed=1, level=1e-4)
    assert result.verdict == verdict, result.reason


@slow
@pytest.mark.parametrize("improper", [(), "b"])
def test_a_potential_makes_a_flat_prior_proper(improper):
    z = tb.log_evidence(ridge(), seed=1, improper=improper, potentials={"r": "prior"})
    assert_right(z, ridge_evidence(1))
    assert z.improper == ()


@slow
def test_a_curve_is_renormalised_at_each_setting():
    settings = [0.001, 0.1, 1, 100]
    curve = tb.sensitivity(ridge(), {"lam": settings}, potentials={"r": "prior"}, seed=1)
    assert curve.peak == {"lam": 1}
    for z, lam in zip(curve.estimates, settings, strict=True):
        assert_right(z, ridge_evidence(lam))


@slow
@pytest.mark.parametrize("size", [2, 3])
def test_an_order_is_a_prior_in_the_reference_too(size):
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=size)
        pm.Potential("rise", pt.switch(pt.all(pt.diff(mu) > 0), 0, -np.inf))
        pm.Normal("y", mu, 1, observed=Y[:size])
    steps = np.diff(np.eye(size), axis=0)
    rising = stats.multivariate_normal.cdf(steps @ Y[:size] / 2, cov=steps @ steps.T / 2, rng=0)
    truth = stats.norm.logpdf(Y[:size], 0, 2**0.5).sum() + math.log(rising * math.factorial(size))
    found = tb.reference(model, potentials={"rise": "prior"}, seed=1)
    assert found.reliable
    assert_right(found.log_evidence, truth)


@slow
def test_an_infinite_mass_is_flagged_until_it_is_declared():
    flagged = tb.quadrature(coin(-1), potentials={"j": "prior"}).log_evidence
    assert not flagged.reliable
    assert "list ['j'] in improper=" in flagged.warnings[0]
    declared = tb.quadrature(coin(-1), improper="j", potentials={"j": "prior"}).log_evidence
    assert_right(declared, math.log(special.comb(100, 61)) + special.betaln(61, 39))
    with pytest.raises(tb.InputError, match="arbitrary constant"):
        tb.log_bayes_factor(declared, tb.cases.coin(61, 39).exact.log_evidence)


@slow
def test_a_cut_under_a_potential_counts_once_and_other_priors_keep_their_own(audit):
    def fill():
        x = pm.Normal("x", pm.Normal("seen", observed=0.0), transform=log, initval=1)
        pm.Potential("tilt", -(x**2) / 2)
        pm.Normal("child", x, shape=3, transform=ordered, initval=[0, 1, 2])
        pm.Flat("apart")

    log, ordered = pm.distributions.transforms.log, pm.distributions.transforms.ordered
    assert_right(audit(fill, "apart", {"tilt": "prior"}), math.log(2 * 2**0.5 * 6))


def test_a_lone_potential_without_data_is_the_likelihood():
    with pm.Model() as model:
        pm.Potential("first", -(pm.Normal("x") ** 2))
        assert normalisation.admit(model).potentials == {"first": "likelihood"}
        pm.Potential("second", -(model["x"] ** 4))
        assert normalisation.admit(model).potentials == {}


def test_a_twin_declares_its_own():
    with tb.cases.coin(2, 8, sequence=True).model as model:
        pm.Potential("mine", model["theta"])
    assert normalisation.admit(model).potentials == {"tosses": "likelihood"}


@pytest.mark.parametrize(
    ("given", "words"),
    [("j", "a role for each name"), ({"k": "prior"}, "are \\['j'\\]"), ({"j": "Prior"}, "give")],
)
def test_a_slip_in_the_roles_is_refused(given, words):
    with pytest.raises(tb.InputError, match=words):
        tb.log_evidence(coin(), potentials=given)


def test_a_constraint_on_discrete_variables_is_summed():
    with pm.Model() as model:
        chosen = pm.Bernoulli("chosen", 0.5, shape=3)
        pm.Potential("one", pt.switch(pt.eq(chosen.sum(), 1), 0, -np.inf))
        pm.Normal("y", chosen @ Y[:3], observed=1.0)
    z = tb.log_evidence(model, potentials={"one": "prior"})
    assert_right(z, math.log(stats.norm.pdf(1, Y[:3]).mean()))


def test_a_warning_names_this_models_potential(audit):
    def named(name):
        def fill():
            x = pm.Normal("x", initval=1)
            pm.Potential(name, pt.switch(x > 0, 0, -np.inf))
            pm.Normal("y", x, observed=0.0)

        return audit(fill).warnings[0]

    assert "Potential first " in named("first")
    assert "Potential second " in named("second")
