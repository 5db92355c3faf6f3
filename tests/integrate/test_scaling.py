"""Effects that are divided by a function of their scale, on draws whose funnel is known."""

import numpy as np
import pytest

from twinbayes._integrate import Target
from twinbayes._integrate.proposals.layers import NO_LABELS
from twinbayes._integrate.proposals.scaling import scaling

N = 4000
SPACE = Target(21, variables={"s": np.array([0]), "u": np.arange(1, 21)}, bounded=[0])


def draws(powers):
    """A log scale, and effects with a mean of 3 and correlations of 0.9, times its powers."""
    rng = np.random.default_rng(0)
    s = rng.normal(1, 0.5, N)
    w = 3 + np.sqrt(0.9) * rng.normal(size=N) + np.sqrt(0.1) * rng.normal(size=(20, N))
    return np.vstack([s, w * np.exp(np.outer(powers, s))])


@pytest.mark.parametrize("powers", [np.ones(20), np.linspace(-1, 1, 20)], ids=["centred", "mixed"])
def test_each_effect_gets_its_own_power_of_the_scale(powers):
    x = w = draws(powers)
    for layer in reversed(scaling(SPACE, x, N)):
        w = layer.inverse(w, NO_LABELS)[0]
    found = np.polyfit(x[0], np.log(x[1:] / w[1:]).T, 1)[0]
    # One effect alone would give its power to 1 / (sd(s) √(2N)).
    assert np.abs(found - powers).max() < 4 / (0.5 * np.sqrt(2 * N))


def test_draws_with_no_funnel_are_left_as_they_are():
    assert scaling(SPACE, draws(np.zeros(20)), N) == []
