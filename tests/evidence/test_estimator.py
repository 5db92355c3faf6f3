"""``tb.log_evidence`` on PyMC models: never a silently wrong number.

Exact draws stand in for a sampler's where they can, and models that differ only in ``pm.Data``
share one compiled density.
"""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import twinbayes as tb

SHAPE = (4, 1000)
LIMIT = stats.t(31).isf(1e-4 / 2)
transforms = pm.distributions.transforms


def exact(distribution, *shape):
    return distribution.rvs(SHAPE + shape, random_state=0)


def prior_draws(model):
    values = pm.draw(model.free_RVs, np.prod(SHAPE), random_seed=0, mode="FAST_COMPILE")
    pairs = zip(model.free_RVs, values, strict=True)
    return {rv.name: x.reshape(SHAPE + x.shape[1:]) for rv, x in pairs}


def estimate(model, draws=None, **settings):
    return tb.log_evidence(model, draws, **({"seed": 1, "target_se": 3e-4} | settings))


def assert_right(z, truth, warnings=()):
    assert z.reliable
    assert abs(z.value - truth) < LIMIT * z.se + 5e-7  # the published values have six decimals
    assert z.se < 0.01
    assert len(z.warnings) == len(warnings)
    assert all(part in text for part, text in zip(warnings, z.warnings, strict=True))


def binomial(heads=2, tosses=10):
    with pm.Model() as model:
        n, k = pm.Data("n", tosses), pm.Data("k", heads)
        pm.Binomial("heads", n, pm.Uniform("theta", 0, 1), observed=k)
    return model


COIN_DRAWS = {"theta": exact(stats.beta(3, 9))}


class TestModels:
    def test_counts_and_one_sequence_of_them_are_different_data(self):
        with pm.Model() as bernoullis:
            pm.Bernoulli("y", pm.Uniform("theta", 0, 1), observed=np.arange(10) < 2)
        counts, sequence = estimate(binomial(), COIN_DRAWS), estimate(bernoullis, COIN_DRAWS)
        assert_right(counts, -2.397895)
        assert_right(sequence, -6.204558)
        with pytest.raises(tb.InputError, match="different observed data"):
            tb.log_bayes_factor(counts, sequence)
        closed_form = tb.cases.coin(2, 8, sequence=True).exact.log_evidence
        assert_right(tb.log_bayes_factor(sequence, closed_form), 0)

    def test_the_number_of_trials_is_part_of_the_data(self):
        longer = estimate(binomial(2, 11), {"theta": exact(stats.beta(3, 10))})
        with pytest.raises(tb.InputError, match="different observed data"):
            tb.log_bayes_factor(estimate(binomial(), COIN_DRAWS), longer)

    def test_a_half_normal_prior(self):
        with pm.Model() as model:
            pm.Normal("y", pm.HalfNormal("theta", 1), 1, observed=1)
        assert_right(estimate(model, {"theta": positive_mean_draws()}), -1.096473)

    @pytest.mark.slow
    def test_priors_under_the_default_transforms_integrate_to_one(self):
        with pm.Model() as model:
            top = pm.Gamma("top", 3, 1)
            pm.Uniform("bounded", -top, top)
            pm.VonMises("angle", 3, 2)
            pm.Dirichlet("simplex", [1, 2, 3])
            pm.ZeroSumNormal("zero_sum", shape=3)
        assert_right(estimate(model, prior_draws(model)), 0)

    @pytest.mark.slow
    def test_priors_on_matrices_integrate_to_one(self):
        with pm.Model() as model:
            pm.Wishart("precision", 4, np.eye(2))
            pm.LKJCholeskyCov("cholesky", n=2, eta=2, sd_dist=pm.LogNormal.dist())
        assert_right(estimate(model, prior_draws(model)), 0)

    def test_dims_data_several_observations_a_potential_and_a_flat_prior(self):
        y = np.array([1.0, 2.5, -1])
        with pm.Model(coords={"group": list("abc")}) as model:
            mu = pm.Flat("mu")
            effects = pm.Normal("effects", mu, 1, dims="group")
            pm.Normal("y", effects, 1, observed=pm.Data("seen", y, dims="group"), dims="group")
            pm.Normal("other", mu, 2, observed=0.5)
            pm.Potential("tilt", 0.3 * mu)

        def joint(mu):
            likelihood = stats.norm.pdf(y, mu, np.sqrt(2)).prod() * stats.norm.pdf(0.5, mu, 2)
            return likelihood * np.exp(0.3 * mu)

        idata = tb.sampling.nutpie(model, seed=1)
        z = estimate(model, idata, improper=["mu"], potentials={"tilt": "likelihood"})
        assert_right(z, np.log(integrate.quad(joint, -20, 20, epsabs=0)[0]))
        assert z.improper == ("mu",)

    def test_no_free_variable_gives_the_log_likelihood(self):
        with pm.Model() as fair:
            pm.Binomial("heads", 10, 0.5, observed=2)
        assert_right(estimate(fair), np.log(45 / 1024))
        factor = tb.log_bayes_factor(estimate(binomial(), COIN_DRAWS), estimate(fair))
        assert_right(factor, np.log(1024 / 45 / 11))

    def test_discrete_variables_are_summed_and_undefined_states_counted(self):
        def model(shift):
            with pm.Model() as model:
                k, flip = pm.DiscreteUniform("k", -2, 5), pm.Bernoulli("flip", 0.25)
                pm.Normal("y", pm.math.sqrt(k + pm.Data("shift", shift)) + flip, 1, observed=1.5)
            return model

        def truth(roots):
            return np.log(stats.norm.pdf(1.5, roots[:, None] + [0, 1]).sum(0) @ [0.75, 0.25] / 8)

        assert_right(estimate(model(2.0)), truth(np.sqrt(np.arange(8))))
        partly = estimate(model(0.0))
        assert partly.value == pytest.approx(truth(np.sqrt(np.arange(6))))
        assert not partly.reliable
        assert "4 of the 16 states" in partly.warnings[0]


def positive_mean_draws():
    """N(0, 1) cut to θ > 0, after seeing 1 with unit noise."""
    return exact(stats.truncnorm(-np.sqrt(0.5), np.inf, 0.5, np.sqrt(0.5)))


class TestCutPriors:
    @staticmethod
    def ordered(means):
        with pm.Model() as model:
            mu = pm.Normal("mu", pm.Data("means", means), shape=3, transform=transforms.ordered)
            pm.Normal("y", mu, 1, observed=np.zeros(3))
        return model

    def test_ordered_iid_means_are_renormalised(self):
        draws = {"mu": np.sort(exact(stats.norm(0, np.sqrt(0.5)), 3))}
        z = estimate(self.ordered(np.zeros(3)), draws)
        assert_right(z, -3.796536, ["prior of mu was renormalised"])

    def test_ordered_means_with_different_priors_are_renormalised(self):
        means = np.array([-1.0, 0, 1])

        def in_order(means, sd):
            def middle(x):
                below, above = stats.norm.cdf(x, means[0], sd), stats.norm.sf(x, means[2], sd)
                return below * stats.norm.pdf(x, means[1], sd) * above

            return integrate.quad(middle, -10, 10)[0]

        free = stats.norm(means / 2, np.sqrt(0.5)).rvs((20_000, 3), random_state=0)
        draws = free[(np.diff(free) > 0).all(axis=1)][:4000].reshape(*SHAPE, 3)
        odds = in_order(means / 2, np.sqrt(0.5)) / in_order(means, 1)
        truth = stats.norm.logpdf(0, means, np.sqrt(2)).sum() + np.log(odds)
        z = estimate(self.ordered(means), {"mu": draws})
        assert_right(z, truth, ["renormalised"])

    @staticmethod
    def forced_positive(pull):
        with pm.Model() as model:
            mean = pm.Data("pull", pull) * pm.Normal("parent")
            theta = pm.Normal("theta", mean, transform=transforms.log, initval=1)
            pm.Normal("y", theta, 1, observed=1)
        return model

    def test_a_normal_forced_positive_is_renormalised(self):
        draws = {
            "parent": stats.norm.rvs(size=SHAPE, random_state=1),
            "theta": positive_mean_draws(),
        }
        z = estimate(self.forced_positive(0.0), draws)
        assert_right(z, -1.096473, ["prior of theta was renormalised"])

    def test_a_cut_that_depends_on_a_parent_is_not_reliable(self):
        model = self.forced_positive(1.0)
        z = estimate(model, tb.sampling.nutpie(model, seed=1))
        assert not z.reliable
        assert "transform of theta reaches only part" in " ".join(z.warnings)

    def test_a_one_to_one_transform_passes_but_one_that_drops_a_dimension_does_not(self):
        with pm.Model() as model:
            pm.Gamma("soft", 3, 1, default_transform=transforms.log_exp_m1)
            pm.Normal("flat", shape=3, transform=transforms.ZeroSumTransform([-1]))
        draws = prior_draws(model)
        draws["flat"] -= draws["flat"].mean(axis=-1, keepdims=True)
        z = estimate(model, draws)
        assert not z.reliable
        assert ["transform of flat changes the dimension" in text for text in z.warnings] == [True]


class TestUndefinedLikelihoods:
    @staticmethod
    def root_mean(y, sd):
        with pm.Model() as model:
            mean = pm.math.sqrt(pm.Normal("theta", initval=1))
            pm.Normal("y", mean, pm.Data("sd", sd), observed=pm.Data("seen", y))
        return model

    def test_nan_beside_the_posterior_is_counted(self):
        model = self.root_mean(0.5, 1.0)
        z = estimate(model, tb.sampling.gibbs(model, seed=1))
        assert not z.reliable
        assert z.diagnostics["undefined"] > 0
        assert f"NaN or +∞ at {z.diagnostics['undefined']:,} of" in z.warnings[0]

    def test_nan_far_from_the_posterior_is_found(self):
        model = self.root_mean(2.0, 0.05)
        z = estimate(model, tb.sampling.gibbs(model, seed=1))
        assert z.diagnostics["undefined"] == 0
        assert "likelihood of y is NaN" in z.warnings[0]
        assert "theta = -" in z.warnings[0]

    def test_a_nan_scale_is_found_although_pymc_turns_it_into_minus_infinity(self):
        with pm.Model() as model:
            pm.Normal("y", 0, pm.math.sqrt(pm.Normal("variance", initval=1)), observed=1)
        z = estimate(model, tb.sampling.gibbs(model, seed=1))
        assert "likelihood of y is NaN" in z.warnings[0]


@pytest.fixture(scope="module")
def idata():
    return tb.sampling.pymc_nuts(binomial(), seed=1, draws=500)


class TestDraws:
    def test_pymcs_own_draws_serve_after_a_trip_through_netcdf(self, idata, tmp_path):
        idata.to_netcdf(tmp_path / "draws.nc")
        z = estimate(binomial(), az.from_netcdf(tmp_path / "draws.nc"))
        assert_right(z, -2.397895)
        assert z == estimate(binomial(), idata)
        assert z.value != estimate(binomial(), idata, seed=2).value

    @pytest.mark.parametrize(("change", "name"), [({"k": 3}, "heads"), ({"n": 11}, "n")])
    def test_draws_from_before_set_data_are_refused(self, idata, change, name):
        model = binomial()
        pm.set_data(change, model=model)
        with pytest.raises(tb.InputError, match=f"^{name} in the model differs"):
            estimate(model, idata)

    def test_without_a_record_of_the_data_the_recorded_density_tells(self):
        stale = tb.sampling.nutpie(binomial(200, 1000), seed=1)
        stale = stale.drop_nodes(["observed_data", "constant_data"], errors="ignore")
        z = estimate(binomial(201, 1000), stale)
        assert not z.reliable
        assert "sampler recorded" in z.warnings[0]

    def test_bare_draws_of_another_model_are_not_reliable(self):
        z = estimate(binomial(3, 10), COIN_DRAWS)
        assert not z.reliable
        assert "do not follow" in z.warnings[0]

    def test_a_few_impossible_draws_are_not_reliable(self):
        theta = COIN_DRAWS["theta"].copy()
        theta[0, :3] = 1.5, np.nan, 0
        z = estimate(binomial(), {"theta": theta})
        assert not z.reliable
        assert "3 of the 4,000 draws are impossible" in z.warnings[0]

    @pytest.mark.parametrize("shape", [(1, 1001), (3, 20_000)])
    def test_one_chain_or_very_long_ones_serve(self, shape):
        draws = {"theta": stats.beta(3, 9).rvs(shape, random_state=0)}
        assert_right(estimate(binomial(), draws), -2.397895)

    @pytest.mark.parametrize(
        ("draws", "message"),
        [
            ({"p": np.full(SHAPE, 0.5)}, "no draws of theta"),
            ({"theta": np.full((*SHAPE, 2), 0.5)}, r"shape \(2,\)"),
            ({"theta": np.full((4, 5), 0.5)}, "5 draws a chain"),
            ({"theta": np.full(SHAPE, 7.0)}, "impossible"),
        ],
    )
    def test_draws_that_cannot_be_of_the_model_are_refused(self, draws, message):
        with pytest.raises(tb.InputError, match=message):
            estimate(binomial(), draws)


IN_THE_WAY = {
    "flat": lambda: pm.Flat("x"),
    "half flat": lambda: pm.HalfFlat("x"),
    "flat start": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Flat.dist(), steps=3),
    "ICAR": lambda: pm.ICAR("x", W=1 - np.eye(3, dtype=int)),
    "censored": lambda: pm.Censored("x", pm.Normal.dist(), lower=0, upper=None),
    "spike": lambda: pm.Mixture("x", [0.5, 0.5], [pm.DiracDelta.dist(0.0), pm.Normal.dist()]),
    "minibatch": lambda: pm.Normal("x", pm.Normal("mu"), observed=[1.0, 2.0], total_size=10),
}


@pytest.mark.parametrize("kind", IN_THE_WAY)
def test_a_variable_that_is_in_the_way_is_named(kind):
    with pm.Model() as model:
        IN_THE_WAY[kind]()
    with pytest.raises(tb.InputError, match=r"^(The prior of )?x "):
        estimate(model, {"x": np.zeros(SHAPE)})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"improper": ["theta"]}, "whose prior is proper"),
        ({"improper": "sigma"}, "'sigma'"),
        ({"target_se": 0}, "target_se"),
        ({"seed": -1}, "seed"),
        ({"max_evaluations": 100}, "max_evaluations"),
    ],
)
def test_bad_settings_are_refused(setting, message):
    with pytest.raises(tb.InputError, match=message):
        estimate(binomial(), COIN_DRAWS, **setting)


@pytest.mark.parametrize("most", [2000, 8000])
def test_a_limit_on_evaluations_is_kept(most):
    z = estimate(binomial(), COIN_DRAWS, target_se=None, max_evaluations=most)
    assert_right(z, -2.397895)
    assert most / 2 < z.diagnostics["evaluations"] <= most


def test_draws_that_diverged_and_miss_a_tail_leave_the_evidence_right():
    cut = stats.beta(3, 9).ppf(np.random.default_rng(0).uniform(0.2, 1, SHAPE))
    idata = az.from_dict({"posterior": {"theta": cut}, "sample_stats": {"diverging": cut < 0.15}})
    assert_right(estimate(binomial(), idata), -2.397895, ["diverged, and misplace some mass"])


def test_without_draws_the_evidence_is_right_and_keeps_to_a_limit():
    assert_right(estimate(binomial()), -2.397895)
    assert_right(z := estimate(binomial(), target_se=None, max_evaluations=8000), -2.397895)
    assert z.diagnostics["evaluations"] <= 8000


def test_too_many_parameters_are_refused():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("mu"), shape=600_000)
    with pytest.raises(tb.InputError, match="600,001 parameters, the most of them in x"):
        estimate(model)


def test_the_model_comes_first():
    with pytest.raises(tb.InputError, match="model is a dict"):
        tb.log_evidence(COIN_DRAWS, binomial())
