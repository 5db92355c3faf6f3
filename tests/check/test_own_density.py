"""tb.check on models with no twin, and on fits that the user already has."""

import re

import numpy as np
import pymc as pm
import pytest
import reference_truths
import xarray as xr
from scipy import stats

import twinbayes as tb
from twinbayes._check import own_density
from twinbayes.values.draws import as_dataset

LEVEL = 1e-4
X = np.linspace(1, 3, 12)
Y = np.random.default_rng(1).normal(1 + 0.5 * X)
DESIGN = np.column_stack([np.ones(12), X])
COV = np.linalg.inv(DESIGN.T @ DESIGN + np.eye(2) / 9)
MEAN = COV @ DESIGN.T @ Y
LOG_EVIDENCE = stats.multivariate_normal(cov=np.eye(12) + 9 * DESIGN @ DESIGN.T).logpdf(Y)


def line(y=Y, prior_sd=3.0):
    """A regression whose intercept and slope are correlated −0.95."""
    with pm.Model(coords={"term": ["level", "slope"], "at": ["near", "far"]}) as model:
        w = pm.Normal("w", 0, pm.Data("prior_sd", prior_sd), dims="term")
        pm.Deterministic("parts", w[:, None] * np.array([[1, 1], [1, 3]]), dims=("term", "at"))
        pm.Normal("y", DESIGN @ w, 1, observed=pm.Data("data", y))
    return model


def fit(cov=COV, shift=0.0, shape=(4, 1000)):
    w = np.random.default_rng(2).multivariate_normal(MEAN + shift, cov, shape)
    return {"w": w, "parts": w[..., None] * [[1, 1], [1, 3]]}


def labelled(draws):
    dataset = as_dataset(draws, line().named_vars_to_dims)
    return dataset.assign_coords(term=["level", "slope"], at=["near", "far"])


@pytest.fixture(scope="module")
def reference():
    return tb.reference(line(), seed=1)


@pytest.fixture(scope="module")
def judge(reference):
    def check(idata, model=None, reference=reference):
        return tb.check(model or line(), idata=idata, reference=reference, seed=1, level=LEVEL)

    return check


def test_a_right_fit_passes_with_the_evidence_and_the_limits_of_the_route(monkeypatch):
    monkeypatch.setattr(tb.sampling, "sample", None)
    result = tb.check(line(), idata=fit(), seed=1, level=LEVEL)
    assert (result.verdict, result.source) == ("pass", "density")
    assert "cannot find a wrong model" not in result.reason
    assert "cannot find a wrong model" in " ".join(str(result).split())
    assert result.reference.source == "density"
    assert "by construction" in result.checks["identity"].detail
    assert result.log_evidence.se < 0.002
    assert result.log_evidence.value == pytest.approx(LOG_EVIDENCE, abs=5 * result.log_evidence.se)


@pytest.mark.parametrize(
    "form",
    [
        lambda: {"w": fit()["w"]},
        lambda: fit() | {"unrelated": np.zeros((4, 1000))},
        lambda: {name: x.astype("float32") for name, x in fit().items()},
        lambda: fit(shape=(1, 1000)),
        lambda: labelled(fit()).transpose("at", "draw", "term", "chain"),
        lambda: labelled(fit()).sortby("at").isel(term=[1, 0]),
    ],
    ids=["no Deterministic", "extra", "float32", "one chain", "transposed", "reordered"],
)
def test_a_fit_is_read_in_any_form(judge, form):
    assert judge(form()).verdict == "pass"


def test_a_fit_and_a_reference_are_read_from_files(judge, reference, tmp_path):
    reference.save(tmp_path / "reference")
    for verdict, shift in (("pass", 0), ("fail", 0.2), ("fail", 30)):
        xr.DataTree.from_dict({"posterior": labelled(fit(shift=shift))}).to_netcdf(tmp_path / "f")
        assert judge(tmp_path / "f", reference=tmp_path / "reference").verdict == verdict


def test_a_fault_is_named_by_its_coordinates_and_in_its_units(judge):
    draws = fit()
    draws["parts"][..., 1, 0] += 0.2
    result = judge(draws)
    assert (result.verdict, result.worst[0]) == ("fail", "parts[slope, near]")
    assert "the draws of parts[slope, near] lie too high" in result.reason
    assert re.match(r"The (mean|95% interval) of parts\[slope, near\] is ", result.reason)


def test_a_mean_field_fit_fails_and_is_recognised(judge):
    result = judge(fit(np.diag(1 / np.diag(np.linalg.inv(COV))), shape=(1, 500)))
    assert result.verdict == "fail"
    assert "mean-field ADVI" in result.reason


def test_draws_of_other_data_do_not_pass_however_close(judge):
    def recorded(y):
        groups = {"posterior": labelled(fit()), "observed_data": xr.Dataset({"y": ("row", y)})}
        return judge(xr.DataTree.from_dict(groups))

    assert recorded(Y).verdict == "pass"
    assert recorded(Y + 1e-3).verdict == "inconclusive"
    assert recorded(Y + 1e-3).reason.count("y in the model differs") == 1


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("change", [{"y": Y + 1e-3}, {"prior_sd": 3.01}], ids=["data", "prior"])
def test_a_reference_of_another_model_passes_nothing(judge, reference, change, saved, tmp_path):
    reference.save(tmp_path / "reference")
    result = judge(fit(), line(**change), tmp_path / "reference" if saved else reference)
    assert result.verdict != "pass"
    assert "make a new one" in result.reason
    assert result.log_evidence is None


def test_draws_that_do_not_fit_the_model_are_refused_before_any_work():
    with pytest.raises(tb.InputError, match="but not w"):
        tb.check(line(), idata={"parts": fit()["parts"]})
    with pytest.raises(tb.InputError, match=r"give \(chain, draw, 2\)"):
        tb.check(line(), idata={"w": fit()["w"][..., 0]})


def test_a_refused_reference_is_inconclusive_with_the_reason():
    with pm.Model() as model:
        pm.Censored("x", pm.Normal.dist(), lower=0, upper=None)
    x = np.random.default_rng(1).normal(size=(4, 1000)).clip(0)
    result = tb.check(model, idata={"x": x})
    assert (result.verdict, result.source) == ("inconclusive", None)
    assert "point mass" in result.reason
    assert result.reference is None


@pytest.mark.slow
def test_an_undeclared_flat_prior_leaves_out_only_the_evidence():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1, observed=[1.0])
    mu = np.random.default_rng(1).normal(1, 1, (4, 1000))
    undeclared, declared = (
        tb.check(model, idata={"mu": mu}, improper=names, seed=1, level=LEVEL)
        for names in ((), "mu")
    )
    assert (undeclared.verdict, declared.verdict) == ("pass", "pass")
    assert np.isnan(undeclared.log_evidence.value)
    assert declared.log_evidence.value == pytest.approx(0, abs=1e-3)
    assert tb.check(model, idata={"mu": mu + 0.2}, seed=1).verdict == "fail"
    assert tb.compare(undeclared.reference, {"mu": mu}, model=model, level=LEVEL).verdict == "pass"


@pytest.mark.slow
def test_ordered_priors_pass_against_their_own_quadrature():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", shape=2, transform=ordered, initval=[-1, 1])
        pm.Normal("y", mu, observed=np.zeros(2))
    draws = np.sort(np.random.default_rng(1).normal(0, np.sqrt(0.5), (4, 1000, 2)))
    result = tb.compare(tb.quadrature(model), {"mu": draws}, model=model, level=LEVEL)
    assert [check.outcome for check in result.checks.values()] == ["skipped", "pass", "pass"]


@pytest.mark.slow
def test_a_bare_model_is_sampled_first_and_smc_gives_a_second_evidence():
    result = tb.check(line(), seed=1, level=LEVEL)
    assert (result.verdict, result.sampler) == ("pass", "nutpie")
    # Two runs of SMC scatter by about 0.04 here. Doubling the prior's width moves it by 1.3.
    assert result.smc_log_evidence.value == pytest.approx(LOG_EVIDENCE, abs=0.2)


@pytest.mark.slow
def test_pymcs_own_advi_fails_and_its_smc_does_not(judge):
    with line():
        advi = pm.fit(20_000, random_seed=1, progressbar=False).sample(1000, random_seed=1)
        smc = pm.sample_smc(1000, chains=2, cores=1, random_seed=1, progressbar=False)
    assert (judge(advi).verdict, judge(smc).verdict) == ("fail", "pass")


@pytest.mark.slow
def test_default_nuts_on_the_centred_schools_fails_and_exact_draws_pass():
    truth = reference_truths.centred_schools()
    reference = tb.reference(truth.model, seed=1)

    def check(idata):
        return tb.check(truth.model, idata=idata, reference=reference, seed=1, level=LEVEL)

    nuts = pm.sample(model=truth.model, chains=4, cores=1, random_seed=1, progressbar=False)
    for result in (check(nuts), check(nuts["posterior"].to_dataset())):
        assert result.verdict == "fail"
        assert "no draw of tau lies below" in result.reason
        assert "set by tau" in result.reason
        assert "not centred" in result.reason
    exact = truth.draw(np.random.default_rng(1))
    assert check(exact).verdict == "pass"
    exact["tau"][0, :20] *= -1
    assert "20 draws of tau lie outside" in check(exact).reason


@pytest.mark.slow
def test_chains_in_one_of_two_equal_modes_fail():
    rng = np.random.default_rng(1)
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=2)
        pm.NormalMixture("y", [0.5, 0.5], mu, 1, observed=rng.normal(np.repeat([-3, 3], 20)))
    one_mode = tb.reference(model, seed=2).draw((4, 1000), seed=1)["mu"]
    result = tb.check(model, idata={"mu": np.sort(one_mode)}, seed=1)
    assert result.verdict == "fail"
    assert "50% of the posterior, that no chain visits" in result.reason
    assert "label switching" in result.reason


def test_the_reference_is_only_as_fine_as_the_draws_can_use(monkeypatch):
    asked = []

    def refuse(*_, potentials, **options):
        asked.append(options)
        raise tb.InputError("Refused.")

    monkeypatch.setattr(own_density, "reference_from", refuse)
    options = {"cdf_error": 0.02, "max_evaluations": 5000, "jobs": 2, "scheduler": None}
    for length, given in ((100, {}), (5000, {}), (5000, options)):
        tb.check(line(), idata=fit(shape=(4, length)), **given)
    # Long chains could use a finer one, but it is not to be had at any cost.
    assert [x["cdf_error"] for x in asked[:2]] == [0.01, 0.01]
    useful = [min(x["useful"], x["cdf_error"]) for x in asked[:2]]
    assert useful == pytest.approx([0.01, 0.0025], rel=0.1)
    assert asked[2] == options | {"useful": 0.02}


@pytest.mark.slow
def test_a_place_that_the_reference_missed_is_weighed_and_then_decides():
    """A spike far from the bulk holds a tenth of the posterior, and no search finds it unaided."""
    with pm.Model() as model:
        x = pm.Normal("x", 0, 50, shape=3)
        bulk, spike = (pm.logp(pm.Normal.dist(*at), x).sum() for at in ((0, 1), (40, 0.001)))
        both = pm.math.logaddexp(np.log(0.9) + bulk, np.log(0.1) + spike)
        pm.Potential("mixture", both - pm.logp(pm.Normal.dist(0, 50), x).sum())
    blind, rng = tb.reference(model, seed=1), np.random.default_rng(1)
    assert blind.mean["x"] == pytest.approx(0, abs=0.1)

    def draws(share):
        z = rng.standard_normal((4, 1000, 3))
        return {"x": np.where(rng.random((4, 1000, 1)) < share, 40 + 0.001 * z, z)}

    right, wrong = (
        tb.check(model, idata=draws(share), reference=blind, seed=1, level=LEVEL)
        for share in (0.1, 0.33)
    )
    assert (right.verdict, wrong.verdict) == ("pass", "fail")
    assert wrong.reference.mean["x"] == pytest.approx(4, abs=200 * wrong.reference.cdf_error)
    assert "give its model too" in tb.compare(blind, draws(0.1)).reason


@pytest.mark.slow
def test_an_unidentified_sum_is_called_improper_and_no_funnel():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[0.3, 1.2])
    a = np.random.default_rng(1).normal(0, 30, (4, 1000))
    draws = {"a": a, "b": np.random.default_rng(2).normal(0.75 - a, 0.5**0.5)}
    result = tb.check(model, idata=draws, seed=1)
    assert result.verdict == "inconclusive"
    assert re.search(r"improper.*\ba\b.*\bb\b|\ba\b.*\bb\b.*improper", result.reason)
    assert "centred" not in result.reason
    assert "to_datatree" not in result.reason
