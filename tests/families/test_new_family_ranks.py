"""Simulation-based calibration of the references that cost more than a closed form."""

import numpy as np
import pytest

from twinbayes._calibrate.families import FAMILIES
from twinbayes._calibrate.ranks import departure, ranks_of_truth
from twinbayes._calibrate.replication import Replication
from twinbayes._calibrate.tally import SweepTally

FITS = {
    "t_test": 60,
    "hierarchical_normal": 60,
    "zellner_siow": 100,
    "hierarchical_binomial": 30,
    "logistic": 6,
    "horseshoe": 3,
}


def p_value(family, *, of_other_data=False):
    rng, tally = np.random.default_rng(1), SweepTally()
    for index in range(FITS[family]):
        case, truth, log_likelihood = FAMILIES[family](rng)
        exact = (FAMILIES[family](rng).case if of_other_data else case).exact
        assert exact.reliable
        ranks = ranks_of_truth(truth, log_likelihood, exact.draw((1, 99), rng), rng)
        tally.add(Replication(index, "pass", ranks=ranks))
    return departure(tally.ranks).p_value


@pytest.mark.slow
@pytest.mark.parametrize("family", FITS)
def test_the_truth_ranks_uniformly_among_exact_draws(family):
    assert p_value(family) > 1e-4


@pytest.mark.slow
def test_the_posterior_of_other_data_is_found():
    assert p_value("zellner_siow", of_other_data=True) < 1e-4
