"""The closed-form fits find the structure that is there, and make normalised densities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from twinbayes._integrate.proposals import candidates
from twinbayes._integrate.proposals.autoregression import parents_first
from twinbayes._integrate.proposals.coordinates import Coordinates
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes._integrate.proposals.logspline import Logspline
from twinbayes._integrate.proposals.sparse_basis import sparse_basis
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.target import Target

N, LABELS = 4000, np.ones((1, 1))


def bananas(y):
    along, gap = y[:, ::2], (y[:, 1::2] - y[:, ::2] ** 2) / 0.05
    gradient = np.stack([2 * along * gap / 0.05 - along, -gap / 0.05], axis=-1)
    return -(along**2 + gap**2).sum(axis=1) / 2, gradient.reshape(y.shape)


def banana_draws(rng):
    along = rng.normal(size=(N, 3))
    return np.stack([along, rng.normal(along**2, 0.05)], axis=-1).reshape(N, 6)


def student(y):
    return stats.t.logpdf(y, 3).sum(axis=1), -4 * y / (3 + y**2)


def crossing(y):
    """The first is normal, and the second is near either it or its negative."""
    lean = np.tanh(4 * y[:, 0] * y[:, 1])
    log_density = np.logaddexp(-2 * (y[:, 1] - y[:, 0]) ** 2, -2 * (y[:, 1] + y[:, 0]) ** 2)
    return log_density - y[:, 0] ** 2 / 2, 4 * lean[:, None] * y[:, ::-1] - [5, 4] * y


def crossing_draws(rng):
    first = rng.normal(size=N)
    return np.column_stack([first, rng.normal(first * rng.choice([-1, 1], N), 0.5)])


SHAPES = {
    "bananas": (bananas, banana_draws),
    "heavy tails": (student, lambda rng: rng.standard_t(3, (N, 6))),
}
MIXING = np.random.default_rng(3).normal(size=(6, 6))


def mixed(name):
    """A shape seen through an oblique linear map."""
    function, draw = SHAPES[name]

    def seen(x):
        log_density, gradient = function(x @ MIXING.T)
        return log_density, gradient @ MIXING

    target = Target(6, seen)
    rows = np.linalg.solve(MIXING, draw(np.random.default_rng(0)).T).T
    return target, target.at(*target.split(rows))


@pytest.mark.parametrize("name", SHAPES)
def test_structure_is_found_behind_a_linear_map(name):
    target, draws = mixed(name)
    fitted, states = draws.take(slice(N // 2)), States.fit(draws.states, [])
    held = draws.take(slice(N // 2, N))

    def misfit(candidate):
        """About the variance of log(p/f) over draws that were not fitted, with outliers tamed."""
        log_ratios = held.log_density - candidate.flow.at(held.x, held.states).log_fit
        return np.log1p((log_ratios - np.median(log_ratios)) ** 2 / 4).mean()

    with np.errstate(all="ignore"):
        assert any(misfit(x) < 1e-3 for x in candidates.structured(target, fitted, states))
        assert misfit(next(candidates.simple(target, fitted, states))) > 0.1


def test_coordinates_that_are_already_independent_are_kept():
    target = Target(6, student)
    draws = target.at(*target.split(np.random.default_rng(0).standard_t(3, (N, 6))))
    assert sparse_basis(target, Coordinates(draws)) is None


def test_each_parabola_comes_after_its_argument():
    place = np.argsort(parents_first(banana_draws(np.random.default_rng(0)).T[::-1]))[::-1]
    assert np.all(place[::2] < place[1::2])


@pytest.fixture(scope="module")
def spline():
    rows = crossing_draws(np.random.default_rng(0))
    return Logspline.fit(rows.T, crossing(rows)[0], crossing(rows)[1].T)


def test_a_logspline_inverts_and_has_its_jacobian_into_the_tails(spline):
    z = 2 * np.random.default_rng(1).normal(size=(2, 50))
    with np.errstate(all="ignore"):
        x, log_det = spline.forward(z, LABELS)
        back, same_log_det = spline.inverse(x, LABELS)
        moved = [spline.forward(z + h[:, None], LABELS)[0] for h in 1e-6 * np.eye(2)]
    assert_allclose(back, z, atol=1e-6)
    assert_allclose(same_log_det, log_det, atol=1e-5)
    assert_allclose(np.linalg.slogdet((np.array(moved) - x).T / 1e-6).logabsdet, log_det, atol=0.01)


def test_a_logspline_follows_a_conditional_with_two_modes(spline):
    rows = crossing_draws(np.random.default_rng(1))
    with np.errstate(all="ignore"):
        z, log_det = spline.inverse(rows.T, LABELS)
    log_p = crossing(rows)[0] - np.log(2 * np.pi)
    by_normal = stats.norm.logpdf(rows, 0, rows.std(axis=0)).sum(axis=1)
    assert 0 < np.mean(log_p - log_normal(z) + log_det) < np.mean(log_p - by_normal) / 5
