"""A Bambi model goes wherever a PyMC one does, with the draws of a default fit()."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes._pymc.bambi_priors import priors_of
from twinbayes._pymc.conversion import as_pymc
from twinbayes.values.draws import arrays, as_dataset

bmb = pytest.importorskip("bambi")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:bambi")

LEVEL = 1e-4
COUNTS = pd.DataFrame(
    {"x": range(10, 20), "y": [1, 0, 2, 3, 2, 5, 4, 6, 9, 8], "g": [*"abcde"] * 2}
)
FIT = {"chains": 4, "cores": 1, "random_seed": 1, "progressbar": False}


def table():
    rng = np.random.default_rng(1)
    levels = {name: np.resize(list(x), 30) for name, x in {"c": "abc", "g": "pqrst"}.items()}
    numbers = {"x": rng.normal(10, 2, 30), "y": rng.normal(size=30), "n": rng.poisson(3, 30)}
    return pd.DataFrame(levels | numbers | {"k": rng.choice([*"uvwz"], 30), "b": [0, 1] * 15})


def aliased():
    model = bmb.Model("y ~ x + c + (c|g) + (0 + x|g)", table())
    model.set_alias({"Intercept": "a", "1|g": "u", "sigma": "s", "x": "slope"})
    return model


MODELS = {
    "aliases and varying slopes": aliased,
    "categorical": lambda: bmb.Model("k ~ x + c + (1|g)", table(), family="categorical"),
    "distributional": lambda: bmb.Model(bmb.Formula("y ~ x", "sigma ~ x"), table()),
    "flat": lambda: bmb.Model("y ~ x", table(), priors={"Intercept": bmb.Prior("Flat")}),
    "offset": lambda: bmb.Model("n ~ x + offset(y)", table(), family="negativebinomial"),
    "centred": lambda: bmb.Model("b ~ x * c + (1|g)", table(), "bernoulli", noncentered=False),
    "horseshoe": lambda: bmb.Model("y ~ x", table(), priors={"Intercept": bmb.Prior("Horseshoe")}),
    "uncentred": lambda: bmb.Model("y ~ x + (1|g)", table(), center_predictors=False),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_draws_that_bambi_reports_are_turned_back_into_those_that_it_sampled(name):
    model = MODELS[name]()
    as_pymc(model)
    assert not model.built
    model.build()
    theirs = compile_density(model.backend.model)
    sampled = theirs.constrain(np.random.default_rng(1).normal(0, 0.1, (3, theirs.size)))
    raw = as_dataset({k: x[None] for k, x in sampled.items()}, theirs.model.named_vars_to_dims)
    coords = {dim: list(x) for dim, x in theirs.model.coords.items() if dim in raw.dims}
    raw = raw.assign_coords(coords).assign_attrs(inference_library="pymc")
    reported = model.backend._clean_results(xr.DataTree.from_dict({"posterior": raw}), True, False)
    expected = theirs.log_joint(sampled)

    reported_names = set(reported["posterior"].data_vars) - set(model.conditional_parameters)
    again = as_pymc(model, reported)[1]
    free = [rv.name for rv in theirs.model.free_RVs]
    bare = [arrays(xr.DataTree.from_dict({"posterior": raw})), raw[[*{*free, *reported_names}]]]
    with_means = arrays(reported) | {
        x: raw[x].values for x in model.conditional_parameters if x in raw
    }
    for idata in (reported, raw, again, *bare, with_means):
        built, tree = as_pymc(model, idata)
        ours, draws = compile_density(built), {key: x[0] for key, x in arrays(tree).items()}
        assert ours.log_joint(draws) == pytest.approx(expected, abs=1e-9)
        for key, values in ours.constrain(ours.unconstrain(draws)).items():
            assert values == pytest.approx(draws[key])


def poisson_log_evidence(model):
    """By the trapezoid rule, with the priors that Bambi chose."""
    priors = [model.parameters["mu"].terms[name].prior.args for name in ("Intercept", "x")]
    a, b = np.meshgrid(np.linspace(-1, 3, 201), np.linspace(-0.4, 1, 141), sparse=True)
    log_joint = sum(
        stats.norm.logpdf(v, p["mu"], p["sigma"]) for v, p in zip((a, b), priors, strict=True)
    )
    for x, y in zip(COUNTS.x, COUNTS.y, strict=True):
        log_joint = log_joint + stats.poisson.logpmf(y, np.exp(a + b * (x - 14.5)))
    return special.logsumexp(log_joint) + np.log(0.02 * 0.01)


@pytest.mark.slow
def test_a_default_fit_has_its_evidence_and_passes():
    model = bmb.Model("y ~ x", COUNTS, family="poisson")
    idata, truth = model.fit(**FIT), poisson_log_evidence(model)
    raw = tb.sampling.nutpie(model.backend.model, seed=1)
    for draws in (raw, tb.sampling.sample(model, seed=1), idata):
        result = tb.check(model, idata=draws, seed=1, level=LEVEL)
        assert result.verdict == "pass"
        for z in (result.log_evidence, tb.log_evidence(model, draws, seed=1)):
            assert (z.reliable, z.se < 0.002) == (True, True)
            assert z.value == pytest.approx(truth, abs=5 * z.se + 1e-8)
    intercept = result.table.set_index(["variable", "statistic"]).loc["Intercept", "mean"]
    assert intercept.sampled == pytest.approx(float(idata["posterior"]["Intercept"].mean()))
    idata["posterior"]["Intercept"] = idata["posterior"]["Intercept"] + 0.1
    assert tb.check(model, idata=idata, seed=1).verdict == "fail"


@pytest.mark.slow
def test_a_fit_without_its_offsets_has_its_evidence_and_a_verdict():
    model = bmb.Model("y ~ x + (1|g)", COUNTS, family="poisson")
    idata = model.fit(**FIT, target_accept=0.99)
    assert "1|g_offset" not in idata["posterior"]
    result = tb.check(model, idata=idata, seed=1, level=LEVEL)
    assert result.verdict == "pass" or result.diagnostics.divergences
    assert result.checks["posterior"].p_value > LEVEL
    assert "1|g[a]" in set(result.table.variable)
    ours, from_draws = result.log_evidence, tb.log_evidence(model, idata, seed=1)
    error = np.hypot(ours.se, from_draws.se)
    assert (ours.reliable, error < 0.02) == (True, True)
    assert ours.value == pytest.approx(from_draws.value, abs=5 * error)
    with pytest.raises(tb.InputError, match="give the Bambi model too"):
        tb.compare(result.reference, idata)


def line(origin=0, formula="y ~ x", **settings):
    x = np.arange(20.0)
    y = 0.1 * x + np.random.default_rng(0).normal(size=20)
    return bmb.Model(formula, pd.DataFrame({"x": x + origin, "y": y}), **settings)


def least_squares_draws(model):
    """Near enough to the posterior, with the intercept at zero and at the mean of x."""
    noise = np.random.default_rng(1).normal(size=(2, 2, 50))
    slope = np.polyfit(model.data.x, model.data.y, 1)[0] + 0.03 * noise[0]
    centred, rest = model.data.y.mean() + 0.2 * noise[1], {"x": slope, "sigma": np.ones((2, 50))}
    return rest | {"Intercept": centred - slope * model.data.x.mean()}, rest | {
        "Intercept": centred
    }


def test_bare_arrays_are_read_as_bambi_reports_them_unless_they_plainly_are_not():
    model = line(2000)
    reported, sampled = least_squares_draws(model)
    posterior = as_pymc(model, reported)[1]["posterior"]
    assert posterior["Intercept_centered"].values == pytest.approx(sampled["Intercept"])
    with pytest.raises(tb.InputError, match="the one at the predictors' means"):
        as_pymc(model, sampled)


def test_a_bare_square_array_is_refused_where_bambi_has_two_orders_of_axes():
    model = bmb.Model("y ~ (0 + c|h)", table().assign(h=np.repeat([*"pqr"], 10)))
    with pytest.raises(tb.InputError, match="no names for their axes"):
        as_pymc(model, {"c|h": np.ones((1, 9, 3, 3))})


def test_a_fit_with_a_moved_intercept_needs_the_bambi_model_whether_or_not_that_is_alive():
    model = line()
    model.build()
    fit = as_dataset(least_squares_draws(model)[0]).assign_attrs(modeling_interface="bambi")
    with pytest.raises(tb.InputError, match="Give the Bambi model"):
        tb.check(model.backend.model, idata=fit)


def test_offsets_are_recovered_without_the_bambi_model():
    model = bmb.Model("y ~ 1 + (1|g)", COUNTS, family="poisson")
    model.build()
    draws = {"1|g": np.full((1, 3, 5), 6.0), "1|g_sigma": np.full((1, 3), 2.0)}
    fit = as_dataset(draws).assign_attrs(modeling_interface="bambi")
    assert np.all(as_pymc(model.backend.model, fit)[1]["posterior"]["1|g_offset"] == 3)


@pytest.mark.parametrize("priors", [None, {"Intercept": "Flat"}])
def test_an_edit_to_the_built_model_is_kept_and_that_model_is_left_as_it_was(priors):
    model = line(priors=priors and {name: bmb.Prior(x) for name, x in priors.items()})
    model.build()
    draws = least_squares_draws(model)[0]

    def log_joint():
        built, tree = as_pymc(model, draws)
        return compile_density(built).log_joint({k: x[0, :3] for k, x in arrays(tree).items()})

    before, theirs = log_joint(), model.backend.model
    pm.Potential("edit", -(theirs["Intercept"] ** 2), model=theirs)
    centred = least_squares_draws(model)[1]["Intercept"][0, :3]
    assert log_joint() - before == pytest.approx(-(centred**2))
    assert [x.name for x in theirs.named_vars.values()] == list(theirs.named_vars)
    assert "mu" in theirs


def evidence_stub(model):
    return tb.Estimate(0.0, priors=priors_of(as_pymc(model)[0]).terms)


def test_priors_that_scaling_has_made_unequal_leave_no_reliable_bayes_factor():
    null, fixed = line(formula="y ~ 1"), {"Intercept": bmb.Prior("Normal", mu=0, sigma=3)}
    later = line()
    later.set_priors({"x": bmb.Prior("Normal", mu=0, sigma=1)})  # the intercept's stays as scaled
    for model in (line(), line(2000), later, line(priors=fixed)):
        pair = {"line": evidence_stub(model), "null": evidence_stub(null)}
        factor = tb.log_bayes_factor(*pair.values())
        assert not factor.reliable
        assert "priors={'Intercept': bmb.Prior(...)}" in factor.warnings[-1]
        assert not tb.rank_models(pair)["reliable"].any()
    other = {"Intercept": bmb.Prior("Normal", mu=0, sigma=5)}
    for pair in [
        (line(-9.5), null),
        (line(2000, priors=fixed), line(formula="y ~ 1", priors=fixed)),
        (line(priors=fixed), line(priors=other)),
    ]:
        assert tb.log_bayes_factor(*map(evidence_stub, pair)).reliable


def groups(mean, **settings):
    data = pd.DataFrame({"y": [4.1, 5.3, 4.8, 5.9, 5.2, 4.4], "g": [*"aabbcc"]})
    effects = bmb.Prior("Normal", mu=mean, sigma=bmb.Prior("HalfNormal", sigma=1))
    return bmb.Model("y ~ 0 + (1|g)", data, priors={"sigma": 1, "1|g": effects}, **settings)


def test_a_mean_that_bambi_drops_is_found():
    def dropped(model):
        return [finding.message for finding in priors_of(as_pymc(model)[0]).dropped]

    assert "1|g has mu: 5," in dropped(groups(5))[0]
    assert dropped(groups(0)) == dropped(groups(5, noncentered=False)) == []


@pytest.mark.slow
def test_the_evidence_knows_of_bambis_priors():
    found = tb.log_evidence(groups(bmb.Prior("Normal", mu=5, sigma=1)), seed=1)
    assert not found.reliable
    assert "1|g has mu: Normal(mu: 5, sigma: 1)" in str(found)
    null = tb.log_evidence(line(formula="y ~ 1"), seed=1)
    assert null.reliable
    for against in (null, None):
        curve = tb.sensitivity(line, {"origin": [0, 2000]}, against=against, seed=1)
        assert not curve.table["reliable"].any()
