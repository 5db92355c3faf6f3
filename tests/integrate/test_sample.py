"""The diagnosis of weights, and the bounded sample of a stream of them."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from twinbayes._integrate.sample import REPLICATES, Reservoir, Totals, pareto_k


def totals(log_weights):
    return Totals.of(log_weights, np.arange(len(log_weights)) % REPLICATES)


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9])
def test_pareto_k_is_the_shape_of_the_tail(shape):
    tail = np.sort(stats.genpareto.rvs(shape, size=4000, random_state=0))
    assert abs(pareto_k(tail) - shape) < 4 * (1 + shape) / np.sqrt(len(tail))


def test_totals_of_parts_add_up_to_those_of_the_whole():
    log_weights = np.random.default_rng(0).normal([[0], [2]], 0.5, (2, 4096))
    parts = totals(log_weights[0]).plus(totals(log_weights[1])).diagnosis()
    whole = totals(log_weights.ravel()).diagnosis()
    for name in ("value", "effective", "pareto_k", "heaviest"):
        assert getattr(parts, name) == pytest.approx(getattr(whole, name))


def test_even_weights_are_believed_and_uneven_ones_are_not():
    z = np.random.default_rng(1).normal(size=8192)
    even, uneven = (totals(sd * z - sd**2 / 2).diagnosis() for sd in (0.5, 4))
    assert not even.doubt
    assert abs(even.value) < 4.5 * even.se < 0.04
    assert uneven.doubt


def test_a_reservoir_stands_for_all_of_its_stream():
    rng = np.random.default_rng(0)
    reservoir = Reservoir(4000, rng)
    for _ in range(20):
        x = rng.normal(size=(5000, 1))
        reservoir.add(x, x[:, 0], np.zeros(5000, int))  # which tilts N(0, 1) to N(1, 1)
    points, log_weights, _ = reservoir.kept()
    weights = softmax(log_weights)
    assert len(points) == 4000
    se = np.sqrt(weights @ weights + 2 * np.e / 100_000)
    assert abs(weights @ points[:, 0] - 1) < 4 * se < 0.1


@pytest.mark.parametrize("lost", [0, 0.1])
def test_controls_whose_mean_is_not_one_show_as_drift(lost):
    controls = np.random.default_rng(0).gamma(100, (1 - lost) / 100, 2**15)
    totals = Totals.of(np.zeros(2**15), np.arange(2**15) % REPLICATES, np.log(controls))
    assert totals.drift == pytest.approx(lost, abs=0.05 * lost)
