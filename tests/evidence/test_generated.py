"""A small part of the sweep over generated models, from the seeds that are kept for tuning."""

import generated_sweep
import numpy as np
import pytest
from generated_models import KINDS, STRUCTURES, generate
from scipy import stats

LIMIT = stats.t(31).isf(1e-4 / 2)


def smallest(kind):
    """The first seed of a kind's smallest size."""
    return [name for name, _ in STRUCTURES].index(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_exact_draws_follow_the_known_cdfs(kind):
    known = generate(smallest(kind))
    draws = known.sample(np.random.default_rng(0), 4000)
    for name, cdf in known.cdfs.items():
        if name not in draws:
            x = known.model["x"]
            value = known.model[name].eval
            draws[name] = np.array(
                [value({x: row}, mode="FAST_COMPILE") for row in draws["x"][:1000]]
            )
        levels = cdf(draws[name]).reshape(len(draws[name]), -1)
        assert stats.kstest(levels, "uniform").pvalue.min() > 1e-4
        assert stats.kstest(levels**1.4, "uniform").pvalue.max() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["regression", "centred", "funnel", "modes"])
def test_the_evidence_is_right_within_a_small_error(kind):
    first = smallest(kind)
    for seed, route in [(first, "draws"), (first + len(STRUCTURES), "no draws")]:
        row = generated_sweep.run(seed, route)
        assert row["reliable"], row["warnings"]
        assert abs(row["error"]) < LIMIT * row["se"] < LIMIT * 2e-3


@pytest.mark.slow
def test_the_sweep_resumes_and_holds_a_reference_to_the_known_cdfs(tmp_path, monkeypatch, capsys):
    log = tmp_path / "log.jsonl"
    for runs in (1, 1 + len(STRUCTURES)):
        options = f"--reference --kinds centred --first {smallest('centred') + 2} --runs {runs}"
        monkeypatch.setattr("sys.argv", ["generated_sweep.py", *options.split(), "--log", str(log)])
        generated_sweep.main()
    rows = generated_sweep.read(log)
    assert len(rows) == len({row["seed"] for row in rows}) == 4
    for row in rows:
        assert row["reliable"]
        assert np.abs(row["cdf_errors"]).max() < LIMIT * row["cdf_error"] < LIMIT * 0.01
    assert "| centred | 4 | 4 |" in capsys.readouterr().out
