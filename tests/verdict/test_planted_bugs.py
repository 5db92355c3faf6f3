"""A small seeded version of benchmarks/bug_detection.py and benchmarks/power_curves.py."""

import numpy as np
import planted_bugs
import power_curves
import pytest
from scipy import stats

import twinbayes as tb

LEVEL = 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("name", planted_bugs.BUGS)
def test_one_check_finds_the_bug(name):
    """At the promised 95%, three misses in three have a chance of 1e-4."""
    bug, rng = planted_bugs.BUGS[name], np.random.default_rng(1)
    verdicts = (planted_bugs.judge(bug, bug.simulate(rng).case, rng).verdict for _ in range(3))
    assert "fail" in verdicts


@pytest.mark.parametrize(
    ("name", "mend"),
    [("no accept step", {"accept": True}), ("no Hastings correction", {"correct": True})],
)
def test_the_mended_sampler_passes(name, mend):
    bug, rng = planted_bugs.BUGS[name], np.random.default_rng(1)
    case = bug.simulate(rng).case
    assert tb.compare(case.exact, bug.draws(case, rng, **mend), level=LEVEL).verdict == "pass"


@pytest.mark.parametrize("kind", ["shift", "scale"])
def test_an_error_of_a_tenth_in_one_of_ten_parameters_is_found_nine_times_in_ten(kind):
    runs = 12
    _, rate = power_curves.rate_of_fail((kind, 0.1, 0.0), runs)
    assert rate * runs >= stats.binom.ppf(LEVEL, runs, 0.9)
