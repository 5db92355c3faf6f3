"""``tb.calibrate`` passes right samplers, finds wrong ones, and loses no fit."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from distributed import LocalCluster
from scipy import signal, stats

import twinbayes as tb
from twinbayes._calibrate.ranks import RANKS, departure, ranks_of_first
from twinbayes._pymc import kernel

LEVEL = 1e-4
DATA = np.arange(6.0)


def normal_model(container=lambda data: data, sd=1):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2), sd, observed=container(DATA))
    return model


MODEL = normal_model()


def exact(model, seed, *, widen=1.0, lag=0.0, draws=200):
    """The conjugate posterior, as an AR(1) chain."""
    y = model.rvs_to_values[model["y"]].get_value()
    precision = len(y) + 1 / 4
    noise = np.random.default_rng(seed).normal(size=(2, draws))
    noise[:, 1:] *= np.sqrt(1 - lag**2)
    z = signal.lfilter([1], [1, -lag], noise)
    return {"mu": y.sum() / precision + widen * z / np.sqrt(precision)}


def prior(m, s):
    return {"mu": np.random.default_rng(s).normal(0, 2, 200)}


def calibrate(sampler, replications=40, model=MODEL, **options):
    return tb.calibrate(model, sampler, replications, **{"seed": 1, "level": LEVEL} | options)


def test_an_exact_sampler_passes_and_the_model_keeps_its_data():
    result = calibrate(exact)
    assert (result.verdict, result.replications) == ("pass", 40)
    assert set(result.table.quantity) == {"mu", "log likelihood"}
    assert np.array_equal(MODEL.rvs_to_values[MODEL["y"]].data, DATA)
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["counts"]["sound"] == 40


def test_a_pass_states_the_error_that_it_would_have_found():
    """The stated errors are planted in ranks, whose test then has the stated power."""
    reason = calibrate(exact).reason
    shift, width = map(float, re.search(r"are (\S+) sd off, or (\S+) times", reason).groups())
    rng, runs = np.random.default_rng(1), 100

    def found(shift=0.0, width=1.0):
        draws = rng.normal(shift, width, (runs, 40, 99))
        ranks = np.sum(draws < rng.standard_normal((runs, 40, 1)), axis=-1)
        counts = (np.bincount(x, minlength=100) for x in ranks)
        return sum(departure({"a": x, "b": x}).p_value < 0.8 * LEVEL for x in counts)

    least = stats.binom.ppf(LEVEL, runs, 0.9)
    assert min(found(shift=shift), found(width=width)) >= least
    assert max(found(shift=shift / 2), found(width=width**0.5)) < least


def test_a_narrow_posterior_far_from_zero_makes_no_ties():
    column = 9192631770 + np.append(0, 0.001 + np.linspace(0, 0.005, 99))
    assert ranks_of_first({"f": column}, np.random.default_rng(1)) == {"f": 0}


def test_the_prior_is_found_early_by_the_log_likelihood_alone():
    result = calibrate(prior, 200)
    assert (result.verdict, result.planned) == ("fail", 200)
    assert result.replications <= 20
    assert "log likelihood lie too low" in result.reason
    assert departure({"mu": result.ranks["mu"]}).p_value > LEVEL


def test_draws_that_are_too_narrow_are_called_so():
    assert "`mu` are too narrow" in calibrate(partial(exact, widen=0.3), 80).table.pipe(
        lambda table: [f"`{row.quantity}` {row.draws}" for row in table.itertuples()]
    )


def test_autocorrelation_raises_no_alarm_and_chains_that_hardly_move_do_not_pass():
    assert calibrate(partial(exact, lag=0.8)).verdict == "pass"
    stuck = calibrate(partial(exact, lag=0.999), 80)
    assert stuck.verdict == "inconclusive"
    assert "too few effective draws" in stuck.reason


def test_ties_are_broken_and_a_sampler_can_read_its_data_container():
    with pm.Model() as model:
        pm.Bernoulli("y", 0.2 + 0.6 * pm.Bernoulli("k", 0.5), observed=pm.Data("seen", [1]))

    def sampler(model, seed, sure=0.8):
        chance = sure if model["seen"].get_value()[0] else 1 - sure
        return {"k": np.random.default_rng(seed).binomial(1, chance, 200)}

    assert calibrate(sampler, 80, model).verdict == "pass"
    assert calibrate(partial(sampler, sure=0.05), 80, model).verdict == "fail"
    assert model["seen"].get_value() == [1]


def test_a_failed_fit_is_counted_and_bars_a_pass():
    def flaky(model, seed):
        return {"mu": np.full(9, np.nan)} if seed % 5 == 0 else exact(model, seed)

    result = calibrate(flaky)
    assert result.verdict == "inconclusive"
    assert 0 < result.counts["failed"] == 40 - result.counts["sound"]
    assert "NaN" in result.reason
    hopeless = calibrate(lambda model, seed: 1 / 0)
    assert (hopeless.verdict, hopeless.counts["failed"]) == ("inconclusive", 10)


def test_an_interrupted_run_resumes_with_its_own_seed(tmp_path):
    calls = []

    def mortal(model, seed):
        calls.append(seed)
        if len(calls) == 14:
            raise KeyboardInterrupt
        return exact(model, seed)

    with pytest.raises(KeyboardInterrupt):
        calibrate(mortal, 20, checkpoint=tmp_path)
    resumed = calibrate(mortal, 20, checkpoint=tmp_path, seed=None)
    assert len(calls) == 21
    assert resumed.summary() == calibrate(mortal, 20).summary()
    with pytest.raises(tb.InputError, match="with sampler"):
        calibrate(exact, 20, checkpoint=tmp_path)
    with pytest.raises(tb.InputError, match="with model"):
        calibrate(mortal, 20, normal_model(sd=2), checkpoint=tmp_path)


def test_format_version_1_opens(tmp_path):
    sample = Path(__file__).parents[1] / "data" / "formats" / "calibration-1.jsonl"
    path = Path(shutil.copy(sample, tmp_path / "replications.jsonl"))
    assert calibrate(None, 3, checkpoint=tmp_path, seed=None).counts["sound"] == 3
    assert path.read_bytes() == sample.read_bytes()


def test_the_report_has_the_verdict_and_the_ranks(tmp_path):
    folder = calibrate(prior).save(tmp_path / "report")
    assert "log likelihood lie too low" in (folder / "README.md").read_text(encoding="utf-8")
    assert (folder / "ranks.png").exists()


def test_an_ordered_prior_is_simulated_in_order():
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=2, transform=pm.distributions.transforms.ordered)
        pm.Normal("y", mu, 1e3, observed=[0, 0])

    def sampler(model, seed, arrange=np.sort):
        return {"mu": arrange(np.random.default_rng(seed).normal(size=(200, 2)))}

    assert calibrate(sampler, 40, model).verdict == "pass"
    assert calibrate(partial(sampler, arrange=np.flip), 160, model).verdict == "fail"


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda: pm.Normal("mu"), "no observed variable"),
        (lambda: pm.Normal("y", pm.Flat("mu"), observed=1), "prior of mu is flat"),
        (lambda: pm.Potential("p", pm.Normal("y", pm.Normal("mu"), observed=1)), "Potential p"),
        (
            lambda: pm.CustomDist("y", pm.Normal("mu"), logp=lambda x, mu: -x, observed=1.0),
            "cannot simulate",
        ),
    ],
)
def test_a_model_that_cannot_simulate_is_refused(add, message):
    with pm.Model() as model:
        add()
    with pytest.raises(tb.InputError, match=message):
        tb.calibrate(model)


def test_the_test_of_ranks_keeps_its_level_in_short_runs():
    rng, runs, level = np.random.default_rng(1), 2000, 0.01
    counts = rng.multinomial(10, np.full(RANKS, 1 / RANKS), runs)
    alarms = sum(departure({"x": row}).p_value < level for row in counts)
    assert alarms <= stats.binom.isf(LEVEL, runs, level)


@pytest.mark.slow
def test_nuts_passes_after_compiling_once(monkeypatch):
    compiled, original = [], kernel.compile_kernel
    monkeypatch.setattr(kernel, "compile_kernel", lambda *a: compiled.append(1) or original(*a))
    assert tb.testing.assert_calibrated(normal_model(sd=1.5), replications=30).replications == 30
    assert len(compiled) == 1


@pytest.mark.slow
def test_workers_give_the_results_of_one_process_even_for_a_custom_density():
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("mu", 0, 2),
            logp=lambda y, mu: pm.logp(pm.Normal.dist(mu), y),
            random=lambda mu, rng, size: rng.normal(mu, 1, size),
            observed=DATA,
        )

    def sampler(model, seed):
        return {"mu": np.random.default_rng(seed).normal(0, 2, 200)}

    alone, shared = (calibrate(sampler, 10, model, jobs=jobs).summary() for jobs in (1, 2))
    assert alone["counts"]["sound"] == 10
    assert alone == shared
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert calibrate(sampler, 10, model, scheduler=cluster.scheduler_address).summary() == alone
