"""A Bambi model goes wherever a PyMC one does, with the draws of a default fit()."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density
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
    return pd.DataFrame(levels | numbers | {"k": rng.choice([*"uvw"], 30), "b": [0, 1] * 15})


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

    again = as_pymc(model, reported)[1]
    for given, idata in [(model, x) for x in (reported, raw, again)] + [(theirs.model, reported)]:
        built, tree = as_pymc(given, idata)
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
    for given in (model, model.backend.model):
        result = tb.check(given, idata=idata, seed=1, level=LEVEL)
        assert result.verdict == "pass"
        for z in (result.log_evidence, tb.log_evidence(given, idata, seed=1)):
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
