"""The outer proposal is a density, and that of its own draws, with annealing or without."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from twinbayes._integrate import Target
from twinbayes._integrate.anneal import Schedule
from twinbayes._integrate.proposals.fit import gaussian_flow
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.states import States
from twinbayes._numerics.weights import effective_size

Z = 4  # standard errors: a level of 1e-4


@pytest.fixture(autouse=True)
def overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def banana(x):
    """Normalised: the first is N(0, 1), and the second is N(first² / 2, 1/4)."""
    along, gap = x[:, 0], 2 * x[:, 1] - x[:, 0] ** 2
    gradient = np.column_stack([2 * along * gap - along, -2 * gap])
    return -(along**2 + gap**2) / 2 - np.log(np.pi), gradient


TARGET = Target(2, banana)


@pytest.fixture(scope="module")
def mixture():
    rng, flows = np.random.default_rng(0), []
    for centre in ([-1, 0.5], [1, 1]):
        draws = TARGET.at(*TARGET.split(centre + rng.gumbel(size=(500, 2))))
        flows.append(gaussian_flow(draws, States.fit(draws.states, []), scores=False, warped=True))
    return FlowMixture(TARGET, tuple(flows), np.array([0.3, 0.7]))


def draw(mixture, count, rng):
    return mixture.transport(rng.random((count, mixture.n_uniforms)))


def test_the_proposal_and_the_fit_integrate_to_one(mixture):
    u, step = np.linspace(-7, 7, 401, retstep=True)
    grid = np.stack(np.meshgrid(u, u), axis=-1).reshape(-1, 2)
    log_q, log_controls = mixture.log_density(np.sinh(grid))
    areas = np.cosh(grid).prod(axis=1) * step**2
    assert_allclose(np.exp([log_q, log_q + log_controls]) @ areas, 1, atol=1e-4)


def test_a_point_has_the_density_that_it_was_drawn_with(mixture):
    points, *stated = draw(mixture, 1000, np.random.default_rng(1))
    assert_allclose(np.exp(mixture.log_density(points)), np.exp(stated), rtol=1e-6, atol=1e-12)


def test_the_draws_follow_the_density(mixture):
    def error(drawn_from):
        points = draw(drawn_from, 50_000, np.random.default_rng(2))[0]
        weights = np.exp(banana(points)[0] - mixture.log_density(points)[0])
        return abs(weights.mean() - 1) / stats.sem(weights)

    assert error(mixture) < Z < error(replace(mixture, masses=np.array([0.4, 0.6])))


@pytest.mark.parametrize("flows", [1, 2])
@pytest.mark.parametrize("angle", [0.4, 0.01], ids=["mixing", "hardly moving"])
def test_annealing_is_unbiased_whether_or_not_it_mixes(mixture, flows, angle):
    rng, masses = np.random.default_rng(3), softmax(np.log(mixture.masses[:flows]))
    start = FlowMixture(TARGET, mixture.flows[:flows], masses, defended=False)
    points, log_q, _ = draw(start, 8000, rng)
    end, log_weights, _ = Schedule(12, angle).run(*start.chart(points, rng), rng)
    weights = np.exp(log_weights)
    for values, expected in ((weights, 1), (weights * (end.points[:, 0] < 1), stats.norm.cdf(1))):
        assert abs(values.mean() - expected) < Z * stats.sem(values) < 0.15
    if angle > 0.1:
        assert effective_size(log_weights) > 1.2 * effective_size(banana(points)[0] - log_q)
