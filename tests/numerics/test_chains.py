import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from twinbayes._numerics.chains import effective_size, r_hat


@pytest.mark.parametrize("correlation", [0.3, 0.9])
@pytest.mark.parametrize("offset", [0, 1])
def test_both_agree_with_arviz(correlation, offset):
    x = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(3, 4, 1000)))
    x[:, 0] += offset
    assert r_hat(x) == pytest.approx(array_stats.rhat(x, method="split"))
    assert effective_size(x) == pytest.approx(array_stats.ess(x, method="mean"), rel=0.03)


def test_a_constant_has_converged_but_chains_stuck_apart_have_not():
    constant, apart = np.full((4, 100), 0.1), np.repeat(np.arange(4.0)[:, None], 100, axis=1)
    assert r_hat(np.stack([constant, apart])).tolist() == [1, np.inf]
    sizes = effective_size(np.stack([constant, apart]))
    assert sizes[0] == 400
    assert sizes[1] < 10
