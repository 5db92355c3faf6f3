import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

from twinbayes._numerics.axis import Axis
from twinbayes._numerics.quasi_monte_carlo import Effort, summarise

LINE, POSITIVE = Axis(-np.inf, np.inf), Axis(0, np.inf)


def shifted_normal(uniforms):
    """Weights of mean 3 that move a sum of six normals from N(0, 1) to N(0.5, 1)."""
    x = ndtri(uniforms).sum(1) / np.sqrt(6)
    return np.column_stack([x, np.exp(x)]), 0.5 * x - 0.125 + np.log(3)


def test_stated_errors_are_the_real_ones():
    x = np.linspace(-2, 3, 21)
    runs = [summarise(shifted_normal, 6, [LINE, POSITIVE], [], seed) for seed in range(20)]
    z = [(run.log_integral - np.log(3)) / run.se for run in runs]
    assert 0.4 < np.sqrt(np.mean(np.square(z))) < 2
    for run in runs:
        normal, log_normal = run.marginals
        assert np.abs(normal.cdf(x) - stats.norm.cdf(x, 0.5)).max() < 5 * normal.cdf_error
        assert np.abs(log_normal.cdf(np.exp(x)) - normal.cdf(x)).max() < 5 * run.cdf_error
        assert abs(normal.mean() - 0.5) < 6 * normal.mean_error


def test_points_are_added_until_the_error_is_reached():
    rough, fine, capped = (
        summarise(shifted_normal, 6, [LINE, POSITIVE], [effort])
        for effort in (Effort(1, 1, 2**20), Effort(1e-4, 1, 2**20), Effort(0, 0, 2**14))
    )
    assert fine.se <= 1e-4 < rough.se
    assert rough.points < fine.points < 2**20
    assert capped.points == 2**14


def test_a_spike_and_a_valley_are_not_smoothed_away():
    def spike_and_bump(uniforms):
        z = ndtri(uniforms[:, 1:])
        return np.where(uniforms[:, :1] < 0.4, 1e-3 * z, 10 + z), np.zeros(len(z))

    (curve,) = summarise(spike_and_bump, 2, [LINE], [Effort(1, 3e-4, 2**17)]).marginals
    x = np.r_[np.linspace(-3e-3, 3e-3, 25), np.linspace(0.1, 14, 100)]
    expected = 0.4 * stats.norm.cdf(x, 0, 1e-3) + 0.6 * stats.norm.cdf(x, 10)
    assert np.abs(curve.cdf(x) - expected).max() < 5 * curve.cdf_error


def test_a_curve_is_a_distribution():
    curve = summarise(shifted_normal, 6, [LINE, POSITIVE], []).marginals[1]
    q = np.array([1e-12, 1e-4, 0.3, 0.999])
    assert curve.cdf(curve.ppf(q)) == pytest.approx(q, rel=1e-9)
    assert curve.ppf([0, 1]).tolist() == [0, np.inf]
    assert curve.cdf([-1, 0, np.inf]).tolist() == [0, 0, 1]
    assert curve.pdf([-1, 0]).tolist() == [0, 0]
    x = np.array([0.5, 1, 3])
    assert curve.pdf(x) == pytest.approx((curve.cdf(x + 1e-6) - curve.cdf(x - 1e-6)) / 2e-6)
