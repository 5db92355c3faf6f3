from itertools import product

import numpy as np
import pytest
from scipy import stats

from twinbayes._integrate.proposals.states import States

COUNTS = [2, 3, 4]
EVERY_STATE = np.array(list(product(*map(range, COUNTS)))).T


@pytest.fixture
def states():
    """Fitted to draws whose second element copies the first, and whose third is never 3."""
    first, third = np.random.default_rng(0).integers([2, 3], size=(500, 2)).T
    return States.fit(np.array([first, first, third]), COUNTS)


def test_every_state_has_a_chance_and_they_sum_to_one(states):
    masses = np.exp(states.log_mass(EVERY_STATE))
    assert masses.min() > 0
    assert masses.sum() == pytest.approx(1, abs=1e-14)


def test_the_dependence_between_elements_is_kept(states):
    assert np.exp(states.log_mass(EVERY_STATE))[EVERY_STATE[0] == EVERY_STATE[1]].sum() > 0.9


def test_draws_follow_the_stated_masses(states):
    n = 200_000
    drawn = states.draw(np.random.default_rng(1).random((states.n_uniforms, n)))
    tally = np.bincount(np.ravel_multi_index(drawn, COUNTS), minlength=EVERY_STATE.shape[1])
    assert stats.chisquare(tally, n * np.exp(states.log_mass(EVERY_STATE))).pvalue > 1e-4
