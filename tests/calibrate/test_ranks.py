"""The simulators agree with the references, and the test of ranks has power."""

import numpy as np
import pytest
from scipy import stats

from twinbayes._calibrate.families import FAMILIES
from twinbayes._calibrate.ranks import departure, ranks_of_truth
from twinbayes._calibrate.replication import FamilySettings, Replication, replicate
from twinbayes._calibrate.tally import SweepTally

LEVEL = 1e-4


def p_value(family, fits, posterior=lambda simulation, rng: simulation.case.exact):
    rng, tally = np.random.default_rng(1), SweepTally()
    for index in range(fits):
        simulation = FAMILIES[family](rng)
        draws = posterior(simulation, rng).draw((1, 99), rng)
        tally.add(
            Replication(
                index,
                "pass",
                ranks=ranks_of_truth(simulation.truth, simulation.log_likelihood, draws, rng),
            )
        )
    return departure(tally.ranks).p_value


# The others are dearer, and are in tests/families/test_new_family_ranks.py.
@pytest.mark.parametrize(
    "family",
    [
        "coin",
        "categorical",
        "ridge",
        "lasso",
        "regression",
        "number_game",
        "poisson",
        "normal_mean",
        "normal_precision",
        "normal_wishart",
    ],
)
def test_the_truth_ranks_uniformly_among_exact_draws(family):
    assert p_value(family, 60 if family in ("lasso", "regression") else 150) > LEVEL


@pytest.mark.parametrize("family", ["coin", "number_game", "normal_wishart"])
def test_the_posterior_of_other_data_is_found(family):
    assert p_value(family, 60, lambda _, rng: FAMILIES[family](rng).case.exact) < LEVEL


def test_false_alarms_keep_to_the_level():
    runs, settings = 30, FamilySettings("poisson")
    outcomes = [replicate(settings, index).outcome for index in range(runs)]
    assert outcomes.count("fail") <= stats.binom.isf(LEVEL, runs, settings.level)
    assert outcomes.count("inconclusive") <= stats.binom.isf(LEVEL, runs, 0.05)
    assert "error" not in outcomes
