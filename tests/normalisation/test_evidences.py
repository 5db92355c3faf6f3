"""Right values from end to end, on inputs that are easy to get wrong or to refuse."""

import mpmath
import numpy as np
import pymc as pm
import pytest
from pymc.distributions.transforms import Interval, ordered
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density, counts
from twinbayes.sampling._pymc import smc_log_evidence

SHAPE = (4, 1000)
LIMIT = stats.t(31).isf(1e-4 / 2)


def exact(distribution):
    return distribution.rvs(SHAPE, random_state=0)


def estimate(model, draws=None):
    return tb.log_evidence(model, draws, seed=1, target_se=3e-4)


def assert_right(z, truth):
    assert z.reliable, z.warnings
    assert abs(z.value - truth) < LIMIT * z.se + 1e-9
    assert z.se < 0.01


def poisson_gamma(y, shape, rate):
    gammas = special.gammaln(shape + sum(y)) - special.gammaln([shape, *np.add(y, 1)]).sum()
    return gammas + shape * np.log(rate) - (shape + sum(y)) * np.log(rate + len(y))


@pytest.mark.slow
def test_integrators_agree_on_a_cut_that_removes_nearly_all_the_prior():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 0.001, 0.001, default_transform=Interval(1e-4, None))
        pm.Poisson("y", rate, observed=[4, 2, 5])
    mass = float(mpmath.gammainc(0.001, 1e-7, regularized=True))
    truth = poisson_gamma([4, 2, 5], 0.001, 0.001) - np.log(mass)
    assert_right(estimate(model, {"rate": exact(stats.gamma(11.001, scale=1 / 3.001))}), truth)
    assert_right(tb.quadrature(model).log_evidence, truth)


@pytest.mark.slow
def test_a_model_with_nothing_to_integrate_is_audited_too():
    with pm.Model() as model, pytest.warns(UserWarning, match="Initial distribution"):
        pm.AR("y", rho=[0.5], sigma=1, observed=np.array([0.3, -0.1, 0.8, 1.1, 0.2, -0.6]))
    z = estimate(model)
    assert not z.reliable
    assert "observed series y" in z.warnings[0]


@pytest.mark.slow
def test_a_prior_that_its_parent_can_make_invalid_is_flagged():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Normal("sd", 2, 1))
    sd = exact(stats.truncnorm(-2, np.inf, 2, 1))
    z = estimate(model, {"sd": sd, "x": sd * stats.norm.rvs(size=SHAPE, random_state=1)})
    assert not z.reliable
    assert "prior of x has invalid parameters" in " ".join(z.warnings)


@pytest.mark.slow
def test_a_spike_written_as_a_scale_of_zero_is_flagged():
    with pm.Model() as model:
        pm.Normal("x", 0, 2.0 * pm.Bernoulli("included", 0.5))
    z = estimate(model, {"included": np.ones(SHAPE, int), "x": exact(stats.norm(0, 2))})
    assert not z.reliable
    assert "prior of x has invalid parameters" in " ".join(z.warnings)


class TestSmc:
    def test_what_the_audit_refuses_has_no_value(self):
        with pm.Model() as model:
            pm.Censored("x", pm.Normal.dist(), lower=0, upper=None)
        z = smc_log_evidence(model, seed=1)
        assert np.isnan(z.value)
        assert "prior of x has a point mass" in z.warnings[0]

    @pytest.mark.slow
    def test_particles_outside_a_transforms_reach_give_no_value(self):
        with pm.Model() as model:
            mu = pm.Normal("mu", shape=2, transform=ordered)
            pm.Normal("y", mu, 1, observed=np.zeros(2))
        z = smc_log_evidence(model, seed=1)
        assert np.isnan(z.value)


class TestRoundedDraws:
    @staticmethod
    def with_ones(count):
        with pm.Model() as model:
            pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=10)
        theta = exact(stats.beta(11, 1))
        theta[0, : 10 * count : 10] = 1.0
        return estimate(model, {"theta": theta})

    def test_one_draw_on_its_bound_gets_a_note(self):
        z = self.with_ones(1)
        assert_right(z, -np.log(11))
        assert "1 of the 4,000 draws were rounded onto a bound" in z.warnings[0]

    def test_many_are_not_reliable(self):
        assert not self.with_ones(100).reliable


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
class TestCounts:
    def test_a_missing_poisson_observation(self):
        with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
            pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[1, 4, np.nan, 2])
        rate = exact(stats.gamma(9, scale=1 / 4))
        draws = {"rate": rate, "y_unobserved": np.random.default_rng(1).poisson(rate)[..., None]}
        assert_right(estimate(model, draws), poisson_gamma([1, 4, 2], 2, 1))

    def test_missing_counts_are_summed_out_only_if_nothing_depends_on_them(self):
        with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
            y = pm.Poisson("y", pm.Gamma("rate", 2, 1, initval=1), observed=[1, np.nan])
        smaller = compile_density(counts.without_missing(model))
        expected = stats.gamma.logpdf(3, 2) + stats.poisson.logpmf(1, 3)
        assert smaller.log_joint({"rate": np.array([3.0])}) == pytest.approx(expected)
        with model:
            pm.Normal("total", y.sum(), observed=5)
        assert counts.without_missing(model) is model

    @pytest.mark.slow
    def test_an_unknown_number_of_trials(self):
        with pm.Model() as model:
            pm.Binomial("seen", pm.Poisson("n", 300), 0.25, observed=70)
        z = estimate(model, {"n": 70 + exact(stats.poisson(225))})
        assert_right(z, stats.poisson.logpmf(70, 75))  # a thinned Poisson is one too
        with pytest.raises(tb.InputError, match="n has no fixed range"):
            counts.ranges(compile_density(model), lambda: np.zeros((50, 1)))

    @pytest.mark.slow
    @pytest.mark.parametrize("power", [2.2, 3.0, 4.0])
    def test_the_bound_on_a_heavy_tail_is_of_the_right_size(self, power):
        def logp(k, power):
            return pm.math.switch(k >= 1, -power * pm.math.log(k), -np.inf)

        with pm.Model() as model:
            pm.CustomDist("k", pm.Data("power", power), logp=logp, dtype="int64")
        rows = exact(stats.zipf(power)).reshape(-1, 1).astype(float)
        found = counts.ranges(compile_density(model), lambda: rows)
        true = special.zeta(power, found.limits[0][1] + 1) / special.zeta(power)
        assert true < LIMIT * found.left_out["k"] < 1e-2
