"""Shapes, bounds and parameters under which a distribution of PyMC's own does not sum to 1."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import twinbayes as tb
from twinbayes._normalisation import undefined
from twinbayes._pymc import compile_density

ROW = np.array([0.3, -1.0, 0.8])
COLUMN = ROW[:, None]

MISSHAPEN = {
    "a row of means": lambda: pm.Normal("y", ROW, observed=COLUMN),
    "in pm.Data": lambda: pm.Normal("y", pm.Data("x", ROW), observed=pm.Data("d", COLUMN)),
    "another length": lambda: pm.Normal("y", pm.Data("x", np.ones(4)), observed=ROW),
    "a declared shape": lambda: pm.Normal("y", shape=3, observed=[0.3]),
    "multivariate": lambda: pm.MvNormal("y", ROW, np.eye(3), observed=COLUMN),
    "inside another": lambda: pm.Censored("y", pm.Normal.dist(ROW), -5, 5, observed=COLUMN),
    "a prior": lambda: pm.Normal("y", ROW, shape=1),
}


@pytest.mark.parametrize("kind", MISSHAPEN)
def test_values_that_would_be_counted_several_times_are_refused(audit, kind):
    with pytest.raises(tb.InputError, match="y has values of shape"):
        audit(MISSHAPEN[kind])


UNSCORABLE = {
    "one weight": lambda mu: pm.NormalMixture("y", pm.Data("w", [1.0]), mu, 1, observed=ROW),
    "one variance": lambda mu: pm.MvNormal("y", mu, pm.Data("c", [[1.0]]), observed=ROW),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNSCORABLE)
def test_a_term_that_pymc_cannot_evaluate_is_refused_by_name(kind):
    with pm.Model() as model:
        UNSCORABLE[kind](pm.Normal("mu", shape=3))
    with pytest.raises(tb.InputError, match="cannot evaluate the log density of y;"):
        tb.log_evidence(model, seed=0, target_se=0.01)


def test_parameters_may_be_broadcast_to_the_data(audit):
    data = np.outer(ROW, ROW)
    assert audit(lambda: pm.Normal("y", pm.Data("x", ROW), COLUMN**2, observed=data)).reliable


def test_a_shape_that_only_a_draw_would_show_is_not_drawn(audit):
    def fill():
        x = pm.Flat("x", shape=3)
        pm.Normal("y", x[pt.abs(x) < 9], observed=ROW)

    assert audit(fill, "x").reliable


@pytest.mark.parametrize("limited", [pm.Truncated, pm.Censored])
@pytest.mark.parametrize("lower", [1.0, 1.5])
def test_a_count_is_flagged_just_if_its_bound_spoils_the_sum(audit, limited, lower):
    def count(**options):
        make = (lambda *x, **k: limited("y", *x, **k)) if options else limited.dist
        return make(pm.Poisson.dist(3), lower=lower, upper=lower + 3, **options)

    states = np.unique([lower, 2, 3, 4, lower + 3]) if limited is pm.Censored else np.arange(6)
    total = pt.exp(pm.logp(count(), states)).sum().eval(mode="FAST_COMPILE")
    assert audit(lambda: count(observed=[2, 3])).reliable == np.isclose(total, 1) == (lower == 1)


def correlated(rho):
    return np.eye(2) + rho * (1 - np.eye(2))


CHILDREN = {
    "mixture": lambda a: pm.NormalMixture("x", [0.5, 0.5], [0, 1], a),
    "walk": lambda a: pm.GaussianRandomWalk("x", 0, a, init_dist=pm.Normal.dist(), steps=1),
    "Dirichlet": lambda a: pm.Dirichlet("x", a * np.ones(2)),
    "normal": lambda a: pm.MvNormal("x", np.zeros(2), correlated(a)),
    "Student": lambda a: pm.MvStudentT("x", nu=4, mu=np.zeros(2), scale=correlated(a)),
}


def search(model, undefined_share=0.0):
    density, rng = compile_density(model), np.random.default_rng(0)
    rows = np.array([density.initial_point(rng, 0.3) for _ in range(30)])
    return undefined.findings(density, rows, int(1000 * undefined_share), 1000, rng)


@pytest.mark.slow
@pytest.mark.parametrize("kind", CHILDREN)
def test_invalid_parameters_are_found_inside_joint_priors(kind):
    with pm.Model() as model:
        CHILDREN[kind](pm.Normal("a", 0.5, 1))
    (finding,) = search(model)
    assert not finding.harmless
    assert "prior of x has invalid parameters" in finding.message


@pytest.mark.slow
def test_a_covariance_that_only_rounding_spoils_is_not_flagged():
    with pm.Model() as model:
        kernel = pm.gp.cov.ExpQuad(1, pm.LogNormal("length", -2, 3, initval=0.1))
        pm.MvNormal("x", np.zeros(8), kernel(np.linspace(0, 1, 8)[:, None]))
    assert np.isinf(compile_density(model).log_density(np.r_[4.0, np.zeros(8)][None]))
    assert search(model) == []


@pytest.mark.slow
def test_nan_off_the_support_of_a_prior_is_harmless():
    with pm.Model() as model:
        pm.CustomDist("x", dist=lambda size: pt.tanh(pm.Normal.dist(size=size)), initval=0.0)
    (finding,) = search(model, undefined_share=0.01)
    assert finding.harmless


def normal_by_hand(y, sd):
    return -((y / sd) ** 2) / 2 - pt.log(sd) - np.log(2 * np.pi) / 2


DOSES = np.arange(3.0)
CUT_BY_THE_LIKELIHOOD = {
    "a scale": lambda a: pm.Normal("y", 0, a, observed=ROW),
    "a rate that is 0 in one row": lambda a: pm.Poisson("y", a * DOSES, observed=[0, 1, 2]),
    "a logp of one's own": lambda a: pm.CustomDist("y", a, logp=normal_by_hand, observed=ROW),
    "a Potential": lambda a: pm.Potential("y", normal_by_hand(ROW, a)),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", CUT_BY_THE_LIKELIHOOD)
def test_a_prior_that_makes_the_likelihood_invalid_is_flagged(kind):
    with pm.Model() as model:
        CUT_BY_THE_LIKELIHOOD[kind](pm.Normal("a", 0.5, 1))
    (finding,) = search(model)
    assert not finding.harmless
    assert "likelihood of y is NaN, or has invalid parameters" in finding.message


@pytest.mark.slow
def test_a_constraint_that_rules_those_values_out_mends_it():
    with pm.Model() as model:
        a = pm.Normal("a", 0.5, 1)
        pm.Potential("positive", pt.switch(a > 0, 0, -np.inf))
        pm.Normal("y", 0, a, observed=ROW)
    assert search(model) == []


@pytest.mark.slow
def test_a_likelihood_that_only_overflow_spoils_is_not_flagged():
    with pm.Model() as model:
        eta = pm.Normal("w", 0, 100) * 50 * ROW
        pm.Beta("shares", mu=pm.math.invlogit(eta / 50), nu=5, observed=[0.2, 0.5, 0.7])
        pm.NegativeBinomial("counts", mu=pt.exp(eta), alpha=2, observed=[1, 0, 4])
        pm.Gamma("times", mu=pt.exp(eta), sigma=1, observed=[1, 2, 4])
        pm.OrderedProbit("grades", eta, [-1, 0, 1], observed=[0, 1, 3], compute_p=False)
    assert search(model) == []
