from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

from twinbayes._numerics import modes
from twinbayes._numerics.ascent import climb
from twinbayes._numerics.log_density import by_differences
from twinbayes._numerics.tempering import anneal

CENTRES = np.array([[-8.0, 0, 3], [5, 5, 5], [0, -9, 0]])
SDS, WEIGHTS = np.array([[1.0], [0.2], [2.0]]), np.array([0.2, 0.7, 0.1])


def three_normals(x):
    terms = np.log(WEIGHTS) + stats.norm.logpdf(x[:, None], CENTRES, SDS).sum(axis=2)
    slopes = (CENTRES - x[:, None]) / SDS**2
    return logsumexp(terms, axis=1), np.einsum("nk,nkd->nd", softmax(terms, axis=1), slopes)


def test_every_start_follows_a_curved_ridge_to_its_top():
    def rosenbrock(x):
        return -optimize.rosen(x.T), -optimize.rosen_der(x.T).T

    starts = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    np.testing.assert_allclose(climb(rosenbrock, starts, 300)[0], 1, atol=0.01)


def test_modes_are_found_with_their_masses():
    rng = np.random.default_rng(0)
    found = modes.find(three_normals, rng.normal(4, 6, (256, 3)), rng)
    np.testing.assert_allclose([mode.centre for mode in found], CENTRES[[1, 0, 2]], atol=1e-2)
    # A width is bisected to within 2^(1/8), in each of three directions.
    np.testing.assert_allclose([x.log_mass for x in found], np.log([0.7, 0.2, 0.1]), atol=0.27)


@pytest.mark.parametrize("width", [1e-7, 1.0, 1e7])
def test_a_kink_beside_a_cliff_gets_its_width_at_any_scale(width):
    def one_sided(x):
        return np.where(x[:, 0] > -width, -np.abs(x[:, 0]) / width, -np.inf), -np.sign(x) / width

    rng = np.random.default_rng(0)
    (mode,) = modes.find(one_sided, rng.uniform(0, 3, (8, 1)), rng)
    assert abs(mode.centre[0]) < 0.01 * width
    assert abs(mode.root[0, 0]) == pytest.approx(width / 2, rel=0.1)


def test_tempering_crosses_ripples_that_hold_an_optimiser():
    def rippled(x):
        return (3 * np.cos(x) - x**2 / 200).sum(axis=1), -3 * np.sin(x) - x / 100

    rng = np.random.default_rng(0)
    starts = rng.normal(0, 100, (64, 1))
    held, freed = climb(rippled, starts, 150)[0], anneal(rippled, starts, 150, rng)
    nearer = partial(stats.mannwhitneyu, y=np.abs(starts[:, 0]), alternative="less")
    assert nearer(np.abs(freed[:, 0])).pvalue < 1e-4 < nearer(np.abs(held[:, 0])).pvalue


def test_a_summit_made_by_overflow_is_no_mode():
    def overflowing(x):
        wild = x[:, 0] > 700
        return np.where(wild, x[:, 0] ** 2, -(x[:, 0] ** 2)), np.where(wild[:, None], 2 * x, -2 * x)

    found = modes.find(overflowing, np.array([[1.0], [3], [800]]), np.random.default_rng(0))
    assert [round(mode.centre[0], 3) for mode in found] == [0]


def test_differences_stand_in_for_a_gradient():
    points = np.random.default_rng(0).normal(size=(5, 3))
    found = by_differences(lambda x: three_normals(x)[0])(points)
    np.testing.assert_allclose(found[1], three_normals(points)[1], rtol=1e-6)


def test_one_difference_a_dimension_gives_a_normals_shape_and_mass():
    covariance = np.array([[1e-6, 0.9], [0.9, 1e6]])
    precision = np.linalg.inv(covariance)

    def normal(x):
        return -np.vecdot(x @ precision, x) / 2, -x @ precision

    mode = modes.rough_laplace(normal, np.zeros(2), np.array([1e-8, 1e-2]))
    assert mode.root @ mode.root.T == pytest.approx(covariance)
    assert mode.log_mass == pytest.approx(np.log(2 * np.pi * np.sqrt(0.19)))


def test_a_straight_slope_far_below_has_no_mass_to_speak_of():
    def slope(x):
        return -1000 - x.sum(axis=1), -np.ones_like(x)

    assert modes.rough_laplace(slope, np.zeros(3), np.full(3, 1e-5)).log_mass < -900
