"""A reference's draws stand in for a fit, and ArviZ sees what they are worth."""

from dataclasses import replace
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import integrate, stats

import twinbayes as tb
from twinbayes.models import auxiliary
from twinbayes.values import model_record
from twinbayes.values.resampling import Resampler

SAVED = Path(__file__).parents[1] / "data" / "formats" / "reference-1.npz"
QUICK = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False}
Y, SITES = np.array([0.5, 2.0]), ["Oslo", "Lima"]
GRID = np.linspace(0, 1, 10_500)  # more elements than get a marginal


def sites():
    """The posterior is mu ~ Normal(y / 2, √½)."""
    with pm.Model(coords={"site": SITES}) as model:
        mu = pm.Normal("mu", dims="site")
        pm.Deterministic("scaled", pm.Data("factor", [2.0, 3.0], dims="site") * mu, dims="site")
        pm.Deterministic("line", mu[0] * GRID)
        pm.Normal("y", mu, 1, observed=Y, dims="site")
    return model


@pytest.fixture(scope="module")
def reference():
    return tb.reference(sites(), seed=1)


def assert_is_a_fit_of_the_sites(tree):
    posterior = tree.posterior
    assert list(posterior.data_vars) == ["mu", "scaled", "line"]
    assert list(posterior["scaled"].site.values) == list(tree.observed_data.site.values) == SITES
    assert np.array_equal(tree.observed_data["y"], Y)
    assert np.array_equal(posterior["scaled"], posterior["mu"] * tree.constant_data["factor"])
    assert np.array_equal(posterior["line"][..., -1], posterior["mu"][..., 0])
    error = posterior["mu"].mean(["chain", "draw"]) - Y / 2
    assert np.all(abs(error) < 4 * az.mcse(tree, var_names="mu")["mu"])


def test_arviz_and_pymc_take_the_draws_as_they_are(reference):
    tree, model = reference.to_datatree(200, 2, seed=1), sites()
    assert "line" not in reference.marginals
    assert_is_a_fit_of_the_sites(tree)
    assert list(az.summary(tree, var_names="mu").index) == ["mu[Oslo]", "mu[Lima]"]
    plt.close(az.plot_forest(tree, var_names="mu", backend="matplotlib").get_viz("figure"))
    pm.compute_log_likelihood(tree, model=model, **QUICK)
    assert tree.log_likelihood["y"].values == pytest.approx(stats.norm.logpdf(Y, tree.posterior.mu))
    predicted = pm.sample_posterior_predictive(tree, model, random_seed=1, **QUICK)
    noise = predicted.posterior_predictive["y"] - tree.posterior["mu"]
    assert stats.kstest(noise.values.ravel(), "norm").pvalue > 1e-4


def test_a_seed_fixes_the_draws_and_no_two_trees_share_their_data(reference):
    first = reference.to_datatree(5, 2, seed=1)
    again = reference.to_datatree(5, 2, seed=1)
    xr.testing.assert_identical(first, again)
    first.observed_data["y"].values[:] = 0
    assert np.array_equal(again.observed_data["y"], Y)


@pytest.mark.slow
def test_a_loaded_reference_gives_the_same_kind_of_fit(reference, tmp_path, monkeypatch):
    monkeypatch.setattr(model_record, "_DRAWS_OF_A_FIT", 300)
    loaded = tb.load(tb.load(reference.save(tmp_path / "a.npz")).save(tmp_path / "b.npz"))
    tree = loaded.to_datatree(500, 2, seed=1)
    assert_is_a_fit_of_the_sites(tree)
    assert az.ess(tree, var_names="mu")["mu"].mean() < 400  # the file has 300 points


def test_a_deterministic_that_no_file_could_hold_is_named(reference, tmp_path, monkeypatch):
    monkeypatch.setattr(model_record, "_MOST_NUMBERS", 10**6)
    loaded = tb.load(reference.save(tmp_path / "a.npz"))
    with pytest.warns(UserWarning, match="lack line"):
        assert list(loaded.to_datatree(5).posterior.data_vars) == ["mu", "scaled"]


def test_an_old_file_gives_its_own_variables_and_with_the_model_its_data_too():
    old = tb.load(SAVED)
    assert old.to_datatree(5, 2).posterior["theta"].shape == (2, 5)
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    result = tb.check(model, idata=old.to_datatree(seed=1), reference=old, seed=1)
    assert result.reference.to_datatree(5).observed_data["heads"] == 2


def test_later_changes_to_the_models_data_do_not_reach_the_draws():
    factor = np.array([2.0, 3.0])
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Deterministic("scaled", mu * factor + pm.Data("shift", 1.0))
        pm.Normal("y", mu, 1, observed=pm.Data("seen", [0.5]))
    found = tb.quadrature(model)
    checked = tb.check(model, idata=found.draw((2, 50), 1), reference=found, seed=1).reference
    factor *= 5
    pm.set_data({"shift": 9.0, "seen": [7.0]}, model)
    for tree in (found.to_datatree(5), checked.to_datatree(5)):
        expected = tree.posterior["mu"].values[..., None] * [2, 3] + 1
        assert tree.posterior["scaled"].values == pytest.approx(expected)
        assert tree.observed_data["y"] == 0.5


def resampled(rng, points, spread):
    """Of a standard normal, from an importance sample that is ``spread`` times as wide."""
    x = rng.normal(0, spread, points)
    weights = np.exp(-(x**2) / 2 + (x / spread) ** 2 / 2)
    weights /= weights.sum()
    sample, worth = Resampler({"x": x}, weights), 1 / (weights @ weights)
    return tb.Reference({"x": stats.norm()}, tb.Estimate(0), sample=sample, effective_draws=worth)


@pytest.mark.parametrize(("points", "spread"), [(500, 1.0), (2000, 4.0)])
def test_arvizs_error_covers_resampled_draws_and_would_not_if_they_were_shuffled(points, spread):
    rng, runs = np.random.default_rng(1), 60
    references = [resampled(rng, points, spread) for _ in range(runs)]
    ours = np.stack([x.to_datatree(seed=rng).posterior["x"].values for x in references], -1)
    shuffled = np.stack([x.draw((4, 1000), rng)["x"] for x in references], -1)

    def chance(draws):
        errors = az.mcse(xr.Dataset({"x": (["chain", "draw", "run"], draws)}))["x"].values
        return stats.chi2.sf(np.sum((draws.mean((0, 1)) / errors) ** 2), runs)

    assert chance(ours) > 1e-4 > chance(shuffled)


def test_the_ess_is_held_to_what_the_reference_says_its_points_are_worth():
    reference = replace(resampled(np.random.default_rng(1), 50_000, 1.0), effective_draws=200)
    assert 100 < az.ess(reference.to_datatree(seed=1))["x"] < 280


def test_equal_states_are_not_taken_for_copies():
    coin = Resampler({"k": np.arange(20_000) % 2}, np.full(20_000, 1 / 20_000))
    reference = tb.Reference({}, tb.Estimate(0), sample=coin, effective_draws=20_000)
    assert az.ess(reference.to_datatree(seed=1))["k"] > 2000


def test_a_twin_has_its_labels_and_its_data():
    tree = tb.cases.categorical({"a": 3, "b": 5}).exact.to_datatree(seed=1)
    assert list(az.summary(tree).index) == ["theta[a]", "theta[b]"]
    assert list(tree.observed_data["counts"]) == [3, 5]
    assert stats.kstest(tree.posterior["theta"][..., 0].values.ravel(), "beta", (4, 6))[1] > 1e-4


def regression(prior, **options):
    X = np.random.default_rng(1).normal(size=(12, 2))
    return tb.cases.regression(X, X[:, 0] + np.sin(np.arange(12)), prior=prior, **options)


NOISE = {"noise_prior": (3, 2)}
WITH_AUXILIARIES = {
    "horseshoe": lambda: regression(tb.priors.horseshoe(0.5), noise_sd=1),
    "spike and slab": lambda: regression(tb.priors.spike_and_slab(1.0), **NOISE),
    "subsets": lambda: regression(tb.priors.g_prior(10, inclusion=0.5)),
    "bounded": lambda: regression(stats.uniform(-3, 6), **NOISE),
    "point mass": lambda: tb.cases.coin(
        7, 3, prior=tb.priors.mixture([tb.priors.point_mass(0.5), (2, 2), (9, 1)], [0.4, 0.3, 0.3])
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_AUXILIARIES)
def test_a_twins_auxiliary_variables_give_back_its_exact_draws(name):
    case = WITH_AUXILIARIES[name]()
    posterior = case.exact.to_datatree(100, 2, seed=1).posterior.to_dataset()
    free = posterior[[x.name for x in case.model.free_RVs]]
    for derived, values in pm.compute_deterministics(free, model=case.model, **QUICK).items():
        assert values.values == pytest.approx(posterior[derived].values)


def test_the_component_of_a_mixture_has_its_exact_posterior():
    tree = WITH_AUXILIARIES["point mass"]().exact.to_datatree(seed=1)
    chances = [stats.binom.pmf(7, 10, 0.5), *stats.betabinom.pmf(7, 10, [2, 9], [2, 1])]
    shares = np.multiply(chances, [0.4, 0.3, 0.3])
    counts = np.bincount(tree.posterior["component"].values.ravel())
    assert stats.chisquare(counts, 4000 * shares / shares.sum()).pvalue > 1e-4


@pytest.mark.parametrize("x", [1e-4, 0.7, 30.0])
def test_the_horseshoes_local_scale_has_its_conditional(x):
    logs = np.linspace(-16, 16, 20_001)
    density = stats.halfcauchy.pdf(np.exp(logs)) * stats.norm.pdf(x / np.exp(logs))
    cdf = integrate.cumulative_trapezoid(density, logs, initial=0)
    draws = np.log(auxiliary.horseshoe_scale(np.random.default_rng(1), np.full(5000, x)))
    assert stats.kstest(np.interp(draws, logs, cdf / cdf[-1]), "uniform").pvalue > 1e-4
    assert stats.kstest(np.interp(draws + 0.5, logs, cdf / cdf[-1]), "uniform").pvalue < 1e-4


def test_draws_that_would_mislead_are_refused():
    coin = tb.cases.coin(2, 8)
    with pytest.raises(tb.InputError, match=r"not reliable.*A mode"):
        replace(coin.exact, doubts=("A mode may be missing.",)).to_datatree()
    with pytest.raises(tb.InputError, match="chains"):
        coin.exact.to_datatree(chains=0)
    with pm.Model() as model:
        pm.Deterministic("theta", pm.math.sigmoid(pm.Logistic("logit")))
    with pytest.raises(tb.InputError, match="no draws of the model's logit"):
        tb.Case("mine", lambda: model, coin.reference).exact.to_datatree()


@pytest.mark.slow
def test_a_bambi_model_gets_the_variables_of_its_own_fit_and_a_report_in_its_terms(tmp_path):
    bambi = pytest.importorskip("bambi")
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.tile(np.arange(10.0, 16), 4), "g": np.repeat(list("abcd"), 6)})
    data["y"] = data["x"] / 2 + np.repeat(rng.normal(size=4), 6) + rng.normal(size=24)
    model = bambi.Model("y ~ x + (1|g)", data)
    reference = tb.reference(model, seed=1)
    result = tb.check(
        model, idata=reference.to_datatree(seed=2), reference=reference, level=1e-4, seed=1
    )
    assert result.verdict == "pass"

    folder = result.save(tmp_path)
    tree = tb.load(folder).reference.to_datatree(50, 2, seed=1)
    posterior = tree.posterior.to_dataset()
    assert set(posterior) == {"sigma", "Intercept", "x", "1|g_sigma", "1|g"}
    model.build()
    model.predict(tree, kind="response")
    model.compute_log_likelihood(tree)
    first = posterior["Intercept"] + 10 * posterior["x"] + posterior["1|g"].sel(g__factor_dim="a")
    assert tree.posterior["mu"].values[..., 0] == pytest.approx(first.values)

    page = (folder / "README.md").read_text("utf-8")
    assert page.startswith("# Check of y \\~ x + (1\\|g)")
    assert all(line.strip() in page for line in str(model).splitlines())
    shown = [line.split(" | ")[0][2:] for line in page.splitlines() if " | reference | " in line]
    assert shown[:2] == ["Intercept", "x"]
    assert len(shown) == 8
    assert not [word for word in ("offset", "centered", "skipped") if word in page]


def test_a_sum_over_discrete_states_gives_independent_draws():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("k", 0.5), 1, observed=[1.0])
    tree = tb.reference(model, seed=1).to_datatree(seed=1)
    assert az.ess(tree)["k"] > 3000
    ones = int(tree.posterior["k"].sum())
    assert stats.binomtest(ones, 4000, 1 / (1 + np.exp(-0.5))).pvalue > 1e-4
