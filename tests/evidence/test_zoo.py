"""A small, seeded part of the evidence benchmark."""

import sys

import evidence_peers
import evidence_sweep
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.testing._targets import ZOO

LIMIT = stats.t(31).isf(1e-4 / 2)


@pytest.mark.parametrize(
    ("name", "published"), [("eight_schools", -31.31134735), ("ridge_diabetes", -2406.58537996)]
)
def test_the_true_values_are_the_published_ones(name, published):
    assert ZOO[name]().log_evidence == pytest.approx(published, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "most_se"),
    [
        ("eight_schools", 3e-4),
        ("eight_schools_centred", 2e-3),
        ("funnel", 1e-3),
        ("ridge_50", 1e-3),
        ("radiata_pine", 1e-4),
        ("change_point", 3e-4),
        ("spike_and_slab", 1e-2),
    ],
)
@pytest.mark.slow
def test_the_default_call_is_right_within_a_small_error(name, most_se):
    try:
        specimen = ZOO[name]()
    except FileNotFoundError as error:
        pytest.skip(f"there is no {error.filename}")
    z = tb.log_evidence(specimen.model, specimen.sample(1), seed=1)
    assert z.reliable
    assert abs(z.value - specimen.log_evidence) < LIMIT * z.se < LIMIT * most_se


@pytest.mark.slow
def test_the_benchmark_beats_bridgesampling_tenfold_and_resumes(tmp_path, monkeypatch, capsys):
    if not evidence_peers.has_bridgesampling():
        pytest.skip("R or its bridgesampling package is not installed")
    log = tmp_path / "log.jsonl"
    options = f"--targets eight_schools --bridge-runs 2 --slow-runs 0 --log {log} --runs".split()
    for runs in "12":
        monkeypatch.setattr(sys, "argv", ["evidence_sweep.py", *options, runs])
        evidence_sweep.main()

    def errors(method):
        return [abs(row["error"]) for row in evidence_sweep.read(log) if row["method"] == method]

    assert len(errors("twinbayes")) == len(errors("warp3")) == 2
    assert 10 * sum(errors("twinbayes")) < sum(errors("warp3")) < 0.2
    assert "| eight_schools | 10 |" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "run"), [("eight_schools_centred", 2), ("eight_schools_centred", 8), ("funnel", 6)]
)
def test_a_funnel_on_few_evaluations_is_right_or_flagged(name, run):
    """In these runs the chains stop short of the neck, and no Pareto k gives it away."""
    specimen = ZOO[name]()
    draws = specimen.sample(run)
    z = tb.log_evidence(specimen.model, draws, seed=10_000 + run, max_evaluations=8000)
    assert not z.reliable or abs(z.value - specimen.log_evidence) < 4 * z.se


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "run", "limit"), [("dirichlet", 2, 8000), ("eight_schools", 10, None)]
)
def test_an_ascent_that_is_stranded_far_out_is_no_mode(name, run, limit):
    """One ends where there is no curvature, and the other where it is about 1e240."""
    specimen = ZOO[name]()
    draws = specimen.sample(run)
    z = tb.log_evidence(specimen.model, draws, seed=10_000 + run, max_evaluations=limit)
    assert z.reliable
    assert abs(z.value - specimen.log_evidence) < LIMIT * z.se


@pytest.mark.slow
def test_a_heavy_tail_on_few_evaluations_is_no_false_alarm():
    """The proposal's far points overflow, and it is thin at the very summit."""
    specimen = ZOO["student_t"]()
    z = tb.log_evidence(specimen.model, specimen.sample(0), seed=10_000, max_evaluations=8000)
    assert z.reliable
    assert abs(z.value - specimen.log_evidence) < LIMIT * z.se
