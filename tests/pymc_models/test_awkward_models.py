"""Models that PyMC accepts and that are easy to fail on."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import sparse, stats

import twinbayes as tb
from twinbayes._pymc import compile_density


class TestSinglePrecision:
    def test_constants_and_literals_are_used_in_double_precision(self):
        y, sd = np.random.default_rng(0).gamma(3, size=1000), np.full(1000, 1.1, np.float32)
        with pm.Model() as model:
            mu = pm.Uniform("mu", -2.5, 3)
            pm.Normal("normal", mu, sd, observed=y)
            pm.Normal("precise", mu, tau=sd, observed=y)
            pm.Gamma("gamma", 3, 3, observed=y)
            pm.Weibull("weibull", 2.5, sd, observed=y)
            pm.MvNormal(
                "joint",
                mu * np.ones(2),
                np.float32([[1.1, 0.3], [0.3, 2]]),
                observed=y.reshape(-1, 2),
            )
            pm.Potential("tilt", mu * pt.log(sd).sum())
        sd, cov = sd.astype(float), np.float32([[1.1, 0.3], [0.3, 2]]).astype(float)
        terms = [
            stats.norm.logpdf(y, 1, sd),
            stats.norm.logpdf(y, 1, sd**-0.5),
            stats.gamma.logpdf(y, 3, scale=1 / 3),
            stats.weibull_min.logpdf(y, 2.5, scale=sd),
            stats.multivariate_normal.logpdf(y.reshape(-1, 2), [1, 1], cov),
            np.log(sd),
        ]
        expected = sum(map(np.sum, terms)) - np.log(5.5)
        assert compile_density(model).log_joint({"mu": np.ones(1)}) == pytest.approx(
            expected, abs=1e-9
        )

    @pytest.mark.slow
    def test_a_model_that_is_all_single_precision_says_so_in_its_error(self):
        y = np.float32(np.random.default_rng(0).normal(size=1000))
        posterior = stats.norm(y.sum(dtype=float) / 1001, 1001**-0.5)
        truth = stats.norm.logpdf([0, *y.astype(float)]).sum() - posterior.logpdf(0)
        with pytensor.config.change_flags(floatX="float32"):
            with pm.Model() as model:
                pm.Normal("y", pm.Normal("mu"), 1, observed=y)
            z = tb.log_evidence(model, {"mu": posterior.rvs((4, 500), random_state=0)}, seed=1)
        assert z.reliable
        assert abs(z.value - truth) < z.se < 0.01


POINTS = np.array([[1.0, 2, 3, 3], [4, -5, -6, 1], [-7, -8, 9, 1]])


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        (lambda x, k: x[x > 0].sum(), [6, 4, 9]),
        (lambda x, k: x[:k].sum(), [6, 4, -7]),
        (lambda x, k: pt.arange(k).sum(), [3, 0, 0]),
        (lambda x, k: pytensor.ifelse(x[0] > 0, x[1], x[2]), [2, -5, 9]),
    ],
)
def test_a_deterministic_may_branch_or_have_inner_shapes_that_values_set(summary, expected):
    with pm.Model() as model:
        pm.Deterministic("d", summary(pm.Normal("x", shape=3), pm.DiscreteUniform("k", 0, 3)))
    assert compile_density(model).constrain(POINTS)["d"].tolist() == expected


def test_a_deterministic_whose_own_shape_varies_is_named():
    with pm.Model() as model:
        x = pm.Normal("x", shape=4)
        pm.Deterministic("positive", x[x > 0])
    with pytest.raises(tb.InputError, match="shape of positive changes"):
        compile_density(model).constrain(POINTS)


@pytest.mark.parametrize("options", [{"shape": (30_000, 30_000)}, {"dims": ("row", "row")}])
@pytest.mark.parametrize(
    "call", [tb.log_evidence, tb.check, lambda m: tb.sampling.sample(m, "pymc")]
)
def test_a_huge_variable_is_refused_before_it_is_made(options, call):
    with pm.Model(coords={"row": range(30_000)}) as model:
        pm.Normal("x", **options)
    with pytest.raises(tb.InputError, match="x has 30,000 × 30,000 values"):
        call(model)


def test_a_density_that_pymc_cannot_derive_is_an_input_error():
    with pm.Model() as model:
        pm.CustomDist("x", dist=lambda size: pt.sin(pm.Normal.dist(size=size)))
    with pytest.raises(tb.InputError, match="PyMC cannot work out"):
        compile_density(model)


def test_a_start_from_the_prior_does_not_defeat_the_seed():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("mean", initval="prior"), initval="prior")
    first, second = (compile_density(model).initial_point(1) for _ in range(2))
    assert first.tolist() == second.tolist() != compile_density(model).initial_point(2).tolist()


@pytest.mark.parametrize("sampler", ["nutpie", pytest.param("pymc", marks=pytest.mark.slow)])
def test_a_start_on_a_bound_is_moved_inside(sampler):
    with pm.Model() as model:
        pm.Truncated("s", pm.Cauchy.dist(0, 1), lower=0)
    draws = tb.sampling.sample(model, sampler, draws=100, chains=1, seed=2**100)["posterior"]["s"]
    assert 0 < draws.min() < 1 < draws.max()


@pytest.mark.slow
def test_a_count_is_moved_from_a_start_that_the_data_rule_out():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Geometric("n", 0.01), 0.5, observed=700)
    assert tb.sampling.sample(model, draws=20, seed=1)["posterior"]["n"].min() > 1200


@pytest.mark.slow
def test_repeated_dims_and_sparse_data():
    design = sparse.csr_matrix(np.array([[1.0, 0], [0, 2], [0, 0]]))
    with pm.Model(coords={"k": ["a", "b"]}) as model:
        x = pm.Normal("x", dims=("k", "k"))
        mean = pytensor.sparse.dot(pm.Data("design", design), x)
        pm.Normal("y", mean, 1, observed=np.ones((3, 2)))
    idata = tb.sampling.sample(model, seed=1)
    assert idata["posterior"]["x"].dims[2:] == ("k", "k_2")
    assert idata["posterior"]["k_2"].values.tolist() == ["a", "b"]
    z = tb.log_evidence(model, idata, seed=1)
    assert z.value == pytest.approx(2 * stats.norm.logpdf(1, 0, np.sqrt([2, 5, 1])).sum())


@pytest.mark.slow
def test_a_sampler_may_hand_its_keywords_to_pymc():
    with pm.Model() as model:
        pm.Normal("x")

    def sampler(model, **settings):
        return pm.sample(model=model, nuts_sampler="pymc", tune=50, cores=1, **settings)

    first, second = (
        tb.sampling.sample(model, sampler, draws=20, chains=1, seed=1) for _ in range(2)
    )
    assert first["posterior"]["x"].shape == (1, 20)
    assert first["posterior"]["x"].equals(second["posterior"]["x"])
