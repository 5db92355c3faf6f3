"""The bridge's error bar where the weights have no variance, and what counts as undefined."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from twinbayes.evidence import bridge
from twinbayes.flow.target import Target


def pareto_bridge(k, rng, points=2**14):
    """Weights of mean 1 and Pareto shape k. Those of the draws are biased by their size."""
    sums = bridge.Sums(0.0, kept=2048)
    log_weights = np.log1p(-k) + rng.exponential(k, points)
    sums.add(SimpleNamespace(log_weight=log_weights, log_control=np.zeros(points)))
    return bridge.solve(sums, np.log1p(-k) + rng.exponential(k / (1 - k), (4, 500)), 2000)


def test_two_standard_errors_cover_although_the_weights_have_no_variance():
    rng, runs = np.random.default_rng(0), 300
    found = [pareto_bridge(0.65, rng) for _ in range(runs)]
    errors = np.array([abs(x.log_evidence) / x.se for x in found])
    least = stats.binom(runs, 0.95).ppf(1e-4)
    assert np.sum(errors < 2) >= least
    assert np.sum(errors < 0.5) < least  # the error bar is not four times too wide


def test_a_nan_counts_against_the_model_unless_the_point_has_overflowed():
    target = Target(lambda x: (np.full(len(x), np.nan), x), 1)
    assert np.all(target.at_rows(np.array([[1.0], [1e200], [np.inf]])).log_density == -np.inf)
    assert target.undefined == 1
