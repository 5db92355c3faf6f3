"""A reference tells its own model from any other, in any process."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from held_arrays import PLACES, X, regression

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes._pymc.content import content_of, differences
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.digests import digest

TESTS = Path(__file__).parents[1]


def squared(bounds=(0, 10), y=(9.2, 8.7, 9.5), power=2, wall=100, **options):
    with pm.Model() as model:
        b = pm.Uniform("b", *bounds, **options)
        pm.Normal("y", b**2, 1, observed=np.array(y))
        if power:
            pm.Deterministic("d", b**power)
        if wall:
            pm.Potential("wall", pm.math.switch(b < wall, 0, -np.inf))
    return model


CHANGES = {
    "b": [{"bounds": (-5, 5)}, {"transform": pm.distributions.transforms.Interval(-9, 9)}],
    "the data of y": [{"y": (8.7, 9.2, 9.5)}, {"y": (9.2, 8.7, 9.5 + 1e-13)}],
    "d": [{"power": 2.001}, {"power": None}],
    "wall": [{"wall": 50}, {"wall": None}],
}


@pytest.mark.parametrize("part", CHANGES)
def test_a_change_is_put_down_to_the_part_that_changed(part):
    for change in CHANGES[part]:
        for old, new in [({}, change), (change, {})]:
            assert differences(content_of(squared(**old)), squared(**new)) == ([part], [])


@pytest.mark.parametrize("change", [{"initval": 3}, {"default_transform": None}, {"power": 2.0}])
def test_what_leaves_the_posterior_alone_is_no_change(change):
    assert differences(content_of(squared()), squared(**change)) == ([], [])


@pytest.mark.parametrize("place", PLACES)
def test_an_array_counts_wherever_it_is_held(place):
    model = regression(place, X.copy())
    made_for = content_of(model)
    compile_density(model).log_joint({"b": np.ones(1)})
    for same in (model, private_copy(model), regression(place, X.copy())):
        assert differences(made_for, same) == ([], [])
    assert differences(made_for, regression(place, X + 1e-9)) == (["y"], [])


def test_a_function_counts_the_globals_that_it_reads_and_no_others():
    def of(**scope):
        return digest(eval("lambda b: (x * b).mean()", scope))

    assert of(x=X, mean=1) == of(x=X.copy(), mean=2) != of(x=2 * X, mean=1)


def hierarchy(centred, scale=1):
    with pm.Model() as model:
        tau = pm.HalfNormal("tau", scale)
        theta = (
            pm.Normal("theta", 0, tau)
            if centred
            else pm.Deterministic("theta", tau * pm.Normal("z"))
        )
        pm.Normal("y", theta, observed=1.0)
    return model


def test_another_parametrisation_is_compared_as_far_as_it_can_be():
    made_for = content_of(hierarchy(centred=False))
    assert differences(made_for, hierarchy(centred=True)) == ([], ["theta", "z"])
    assert differences(made_for, hierarchy(centred=True, scale=2))[0] == ["tau"]


def test_a_private_copy_keeps_its_values():
    x, point = X.copy(), {"b": np.ones(1)}
    expected = compile_density(regression("a constant", X.copy())).log_joint(point)
    model = regression("a constant", x)
    model.set_initval(model["b"], 0.25)
    copy = private_copy(model)
    x *= 5
    pm.Potential("later", model["b"], model=model)
    assert compile_density(copy).log_joint(point) == expected
    assert compile_density(copy).initial_point(jitter=0) == 0.25


def test_a_private_copy_has_its_own_data_unless_a_logp_closes_over_them():
    def model_and_copy(closes):
        with pm.Model() as model:
            c = pm.Data("c", 1.0)
            logp = (lambda x, _: -abs(x - c)) if closes else (lambda x, c: -abs(x - c))
            pm.CustomDist("x", c, logp=logp)
        return model, private_copy(model)

    for closes in (False, True):
        model, copy = model_and_copy(closes)
        pm.set_data({"c": 5.0}, model=model)
        assert copy["c"].get_value() == (5 if closes else 1)


def contents():
    import bambi as bmb
    import pandas as pd
    import pymc.dims as pmd

    from twinbayes._pymc.conversion import as_pymc

    with pm.Model() as mixed:
        parts = [pm.Truncated.dist(pm.Cauchy.dist(0, 1), lower=0), pm.Gamma.dist(2, 1)]
        pm.Mixture("m", pm.Dirichlet("w", np.ones(2)), parts)
        pm.LKJCholeskyCov("L", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.AR("a", [0.5], init_dist=pm.Normal.dist(), steps=3)
    with pm.Model(coords={"g": [*"abc"], "k": [0, 1]}) as named:
        z = pmd.ZeroSumNormal("z", core_dims="g") * pmd.HalfCauchy("s", 1, dims="k")
        pmd.CustomDist("w", z, logp=lambda w, z: -abs(w - z), dims=("k", "g"))
    data = pd.DataFrame(
        {"y": range(6), "x": [1, 3, 2, 5, 4, 7], "g": [*"aabbcc"], "c": [*"uv"] * 3}
    )
    models = [mixed, named, bmb.Model("weighted(y, x) ~ x * c + (x|g)", data)]
    return [content_of(as_pymc(x)[0]) for x in models + [regression(place, X) for place in PLACES]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::bambi", "ignore:No safe default transform")
def test_the_content_is_the_same_in_another_process():
    code = f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['contents']()))"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=TESTS / "support", capture_output=True, check=True
    )
    assert json.loads(run.stdout) == json.loads(json.dumps(contents()))


@pytest.mark.slow
def test_a_saved_reference_passes_only_its_own_model(tmp_path):
    reference = tb.reference(squared(), seed=1)
    path, draws = reference.save(tmp_path / "b.npz"), reference.draw((4, 1000), seed=2)
    assert tb.check(squared(), idata=draws, reference=path, seed=1, level=1e-4).verdict == "pass"
    for part, (change, _) in CHANGES.items():
        for result in (
            tb.check(squared(**change), idata=draws, reference=path, seed=1),
            tb.compare(reference, draws, model=squared(**change)),
        ):
            assert result.verdict != "pass"
            assert f"in {part}; make a new one" in result.reason


def coin(heads):
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=heads)
    return model


@pytest.mark.parametrize("version", [1, 2])
def test_a_pass_against_a_file_says_what_its_format_could_not_compare(version):
    path = TESTS / "data" / "formats" / f"reference-{version}.npz"
    draws = {"theta": np.random.default_rng(1).beta(3, 9, (4, 1000))}
    result = tb.check(coin(2), idata=draws, reference=path, seed=1, level=1e-4)
    assert result.verdict == "pass"
    assert ("could not be compared" in result.reason) == (version == 1)
    assert result.log_evidence.value == pytest.approx(-np.log(11), abs=5 * result.log_evidence.se)
    assert tb.check(coin(3), idata=draws, reference=path, seed=1).verdict != "pass"
