"""Wrong samplers whose marginals and log likelihood are right fail; unusual right ones pass."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import twinbayes as tb
from twinbayes._calibrate.fingerprint import name_of

LEVEL = 1e-4


def data(model, name="y"):
    return model.rvs_to_values[model[name]].get_value()


def calibrate(model, sampler, replications=40, **options):
    return tb.calibrate(model, sampler, replications, 1, level=LEVEL, **options)


def test_a_dependence_that_only_the_prior_makes_is_tested():
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 3), 0.3, shape=3)
        pm.Normal("y", theta, 3, observed=np.zeros(3))
    prior = 9 + np.diag([0, 0.09, 0.09, 0.09])
    gain = prior[:, 1:] @ np.linalg.inv(prior[1:, 1:] + 9 * np.eye(3))

    def sampler(model, seed, order=1):
        rng = np.random.default_rng(seed)
        x = rng.multivariate_normal(gain @ data(model), prior - gain @ prior[1:], 100)
        return {"mu": x[::order, 0], "theta": x[:, 1:]}

    assert calibrate(model, sampler).verdict == "pass"
    unpaired = calibrate(model, partial(sampler, order=-1))
    assert unpaired.verdict == "fail"
    assert "the log density of theta lie too low" in unpaired.reason


def test_each_observed_variable_is_ranked_on_its_own():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a"), observed=0.0)
        pm.Normal("z", pm.Normal("b"), 0.3, observed=0.0)

    def sampler(model, seed):
        rng = np.random.default_rng(seed)
        return {"a": rng.normal(data(model) / 2, 0.5**0.5, 100), "b": rng.normal(size=100)}

    result = calibrate(model, sampler)
    p_values = result.table.set_index("quantity").p_value
    assert result.verdict == "fail"
    assert p_values["log density of z"] < LEVEL < p_values["log density of y"]


@pytest.mark.slow
@pytest.mark.parametrize(("prior", "verdict"), [(0.03, "pass"), (0.3, "fail")])
def test_shares_that_round_to_zero_raise_no_alarm(prior, verdict):
    with pm.Model() as model:
        pm.Multinomial("y", 10, pm.Dirichlet("p", np.full(4, 0.03)), observed=[1, 2, 3, 4])

    def sampler(model, seed):
        return {"p": np.random.default_rng(seed).dirichlet(prior + data(model), 100)}

    assert calibrate(model, sampler, 160).verdict == verdict


@pytest.mark.slow
def test_a_tree_is_read_by_the_names_of_its_axes():
    with pm.Model(coords={"i": [0, 1], "j": [0, 1]}) as model:
        pm.Normal("y", pm.Normal("w", 0, 10, dims=("i", "j")), observed=np.zeros((2, 2)))

    def sampler(model, seed):
        w = np.random.default_rng(seed).normal(data(model) / 1.01, 1.01**-0.5, (1, 100, 2, 2))
        return xr.Dataset({"w": (("chain", "draw", "i", "j"), w)}).transpose(..., "i")

    assert calibrate(model, sampler).verdict == "pass"


def test_a_container_of_whole_numbers_holds_the_simulated_data_unrounded():
    with pm.Model() as model:
        container = pm.Data("seen", np.arange(6))
        pm.Normal("y", pm.Normal("mu"), observed=container)

    def sampler(model, seed):
        assert np.array_equal(model["seen"].get_value(), data(model))
        return {"mu": np.random.default_rng(seed).normal(data(model).sum() / 7, 7**-0.5, 100)}

    assert calibrate(model, sampler, 2).counts["sound"] == 2
    assert model["seen"] is container
    assert np.array_equal(container.get_value(), np.arange(6))


def test_a_constraint_that_the_prior_cannot_simulate_is_refused():
    with pm.Model() as model:
        z = pm.Normal("z", shape=3, transform=pm.distributions.transforms.ZeroSumTransform([-1]))
        pm.Normal("y", z, observed=np.zeros(3))
    with pytest.raises(tb.InputError, match="transform of z"):
        tb.calibrate(model)


def test_a_sampler_is_known_by_its_code_its_helpers_and_their_constants():
    def typed(step="0.1", scales="np.ones(2)", operation="+"):
        names = {"np": np}
        exec(
            f"STEP, SCALES = {step}, {scales}\n"
            f"def move(x): return x {operation} STEP * SCALES\n"
            "def sampler(model, seed): return move(seed)",
            names,
        )
        return name_of(names["sampler"])

    assert typed() == typed()
    assert len({typed(), typed("0.2"), typed(scales="np.zeros(2)"), typed(operation="-")}) == 4

    def early(model, seed):
        return later

    assert name_of(early).startswith("early (")
    later = None


@pytest.mark.slow
def test_a_bambi_model_is_calibrated():
    import bambi
    import pandas as pd

    frame = pd.DataFrame({"x": np.linspace(4, 6, 20), "y": np.arange(20) % 2})
    result = calibrate(bambi.Model("y ~ x", frame, family="bernoulli"), None, 20)
    assert result.verdict == "pass"
    assert {"x", "Intercept_centered"} <= set(result.ranks)
