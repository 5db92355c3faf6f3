"""The allowance for mass beyond the furthest draws."""

import numpy as np
import pytest

from twinbayes.evidence.outskirts import Outskirts

DRAWS = np.random.default_rng(0).uniform(-1, 1, size=(2, 4, 50))
EVIDENCE = 7.0


def shortfall(beyond, weight):
    """Of 1,000 points, some lie beyond the draws, with that share of a perfect fit's weight."""
    x, weights = np.zeros((2, 1000)), np.full(1000, EVIDENCE)
    x[1, :beyond] = -2
    weights[:beyond] *= weight
    outskirts = Outskirts(DRAWS)
    for block in np.split(np.arange(1000), 2):
        outskirts.add(x[:, block], weights[block], np.ones(500))
    return outskirts.shortfall(EVIDENCE)


@pytest.mark.parametrize(("weight", "lacking"), [(1, 0), (3, 0), (0.5, 0.004), (0, 0.008)])
def test_it_is_the_mass_that_the_points_beyond_the_draws_lack(weight, lacking):
    assert shortfall(8, weight) == pytest.approx(lacking)


def test_it_is_no_more_than_the_draws_could_have_missed():
    assert 3 / 200 <= shortfall(500, 0) < 3 / 100
