"""A fit records as much, and is read as well, wherever it comes from."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pymc.backends.zarr import ZarrTrace
from scipy import special

import twinbayes as tb
from twinbayes._pymc.conversion import as_pymc
from twinbayes.values import validate
from twinbayes.values.draws import as_tree


def location():
    with pm.Model(coords={"km/h": [30, 50]}) as model:
        mu = pm.Normal("mu", pm.Data("centre", 0.0), dims="km/h")
        pm.Normal("y", mu, observed=pm.Data("seen", [0.3, 1.2]), dims="km/h")
    return model


def exact(model=None, seed=1):
    return {"mu": np.random.default_rng(seed).normal([0.15, 0.6], 0.5**0.5, (4, 1000, 2))}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["centre", "seen"])
def test_a_small_change_of_the_data_after_sampling_is_noticed(name):
    model = location()
    fits = [tb.sampling.nutpie(model, seed=1), tb.sampling.sample(model, exact)]
    reference = tb.reference(model, seed=1)
    for fit in fits:
        assert tb.check(model, idata=fit, reference=reference, seed=1, level=1e-4).verdict == "pass"
    pm.set_data({name: model[name].get_value() + 1e-3}, model=model)
    for fit in fits:
        result = tb.check(model, idata=fit, seed=1)
        assert result.verdict != "pass"
        assert "pm.set_data" in result.reason


def test_a_dimension_may_have_a_slash_in_its_name():
    arrays = exact()
    labelled = xr.Dataset(
        {"mu": (("chain", "draw", "km/h"), arrays["mu"][..., ::-1])}, {"km/h": [50, 30]}
    )
    for draws in (arrays, labelled):
        mu = as_pymc(location(), draws)[1]["posterior"]["mu"]
        assert (mu[mu.dims[2]].values.tolist(), mu.values.tolist()) == (
            [30, 50],
            arrays["mu"].tolist(),
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_zarr_trace_has_its_divergences_and_opens_by_its_path(tmp_path):
    with pm.Model():
        pm.Normal("x", 0, pm.math.exp(pm.Normal("s", 0, 3)))
        trace = ZarrTrace(str(tmp_path / "fit.zarr"))
        step = pm.NUTS(target_accept=0.3)
        fit = pm.sample(
            50, tune=20, chains=2, cores=1, step=step, trace=trace, random_seed=1, progressbar=False
        )
    divergences = int(fit["sample_stats"]["sampler_0__diverging"].sum())
    assert divergences
    for given in (fit, trace, tmp_path / "fit.zarr"):
        tree = as_tree(given)
        assert int(tree["sample_stats"]["diverging"].sum()) == divergences
        assert tree["sample_stats"]["lp"].shape == tree["posterior"]["x"].shape == (2, 50)


def test_the_divergences_of_every_step_count():
    stats = {f"sampler_{i}__diverging": (("chain", "draw"), np.eye(2, 9, i) > 0) for i in (0, 1)}
    posterior = xr.Dataset({"x": (("chain", "draw"), np.zeros((2, 9)))})
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": xr.Dataset(stats)})
    assert as_tree(tree)["sample_stats"]["diverging"].sum() == 4


def test_a_folder_that_is_no_store_is_named(tmp_path):
    with pytest.raises(tb.InputError, match="as a Zarr store"):
        as_tree(tmp_path)


@pytest.mark.slow
def test_draws_that_were_printed_to_six_digits_give_a_reliable_evidence():
    with pm.Model() as model:
        pm.Binomial("heads", 30, pm.Beta("theta", 0.5, 0.5), observed=30)
    expected = special.betaln(30.5, 0.5) - special.betaln(0.5, 0.5)
    for seed in range(4):
        theta = np.random.default_rng(seed).beta(30.5, 0.5, (4, 1000)).round(6)
        found = tb.log_evidence(model, {"theta": theta}, seed=1)
        assert (theta.max(), found.reliable) == (1, True)
        assert found.value == pytest.approx(expected, abs=5 * found.se + 1e-8)


def test_a_random_state_is_a_seed():
    first, second = (validate.generator(np.random.RandomState(1)).spawn(1)[0] for _ in range(2))
    assert first.random() == second.random()
    assert len({validate.recorded_seed(np.random.RandomState(s)) for s in (1, 1, 2)}) == 2
    fits = [tb.sampling.sample(location(), exact, seed=np.random.RandomState(s)) for s in (1, 1, 2)]
    assert fits[0].equals(fits[1])
    assert not fits[0].equals(fits[2])


def test_what_is_no_model_is_told_how_to_become_one():
    for function in (tb.check, tb.reference, tb.log_evidence, tb.audit, tb.sampling.sample):
        with pytest.raises(tb.InputError, match=r"NumPyro .*Potential.*docs/tutorials/testing\.md"):
            function(lambda x: -(x**2))
