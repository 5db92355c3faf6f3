"""The search for modes, their Laplace approximations, and the pilot's chains."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

from twinbayes._integrate import Target, modes, pilot
from twinbayes._integrate.ascent import ascend
from twinbayes._numerics.log_density import by_differences

CENTRES = np.array([[-8.0, 0, 3], [5, 5, 5], [0, -9, 0]])
SDS, WEIGHTS = np.array([[1.0], [0.2], [2.0]]), np.array([0.2, 0.7, 0.1])


COUNT = stats.binom(40, 0.3)


@pytest.fixture(autouse=True)
def overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def with_a_count(rows):
    """x is standard normal about a tenth of the count."""
    count, gap = rows[:, 0], rows[:, 1] - rows[:, 0] / 10
    return COUNT.logpmf(count) + stats.norm.logpdf(gap), np.column_stack([0 * gap, -gap])


def three_normals(x):
    terms = np.log(WEIGHTS) + stats.norm.logpdf(x[:, None], CENTRES, SDS).sum(axis=2)
    slopes = (CENTRES - x[:, None]) / SDS**2
    return logsumexp(terms, axis=1), np.einsum("nk,nkd->nd", softmax(terms, axis=1), slopes)


def test_every_start_follows_a_curved_ridge_to_its_top():
    def rosenbrock(x):
        return -optimize.rosen(x.T), -optimize.rosen_der(x.T).T

    starts = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    np.testing.assert_allclose(ascend(rosenbrock, starts, 300)[0], 1, atol=0.01)


def test_modes_are_found_with_their_masses():
    rng = np.random.default_rng(0)
    target = Target(3, three_normals)
    ends = modes.search(target, rng.normal(4, 6, (256, 3)), rng)
    _, distinct = np.unique(-ends.values.round(2), return_index=True)
    found = [modes.laplace(target, x) for x in ends.points[distinct]]
    np.testing.assert_allclose([mode.centre for mode in found], CENTRES[[1, 0, 2]], atol=1e-2)
    # A width is bisected to within 2^(1/8), in each of three directions.
    np.testing.assert_allclose([x.log_mass for x in found], np.log([0.7, 0.2, 0.1]), atol=0.27)


@pytest.mark.parametrize("width", [1e-7, 1.0, 1e7])
def test_a_kink_beside_a_cliff_gets_its_width_at_any_scale(width):
    def one_sided(x):
        return np.where(x[:, 0] > -width, -np.abs(x[:, 0]) / width, -np.inf), -np.sign(x) / width

    rng = np.random.default_rng(0)
    ends = modes.search(target := Target(1, one_sided), rng.uniform(0, 3, (8, 1)), rng)
    mode = modes.laplace(target, ends.points[ends.values.argmax()])
    assert abs(mode.centre[0]) < 0.01 * width
    assert abs(mode.root[0, 0]) == pytest.approx(width / 2, rel=0.1)


def test_tempering_crosses_ripples_that_hold_an_optimiser():
    def rippled(x):
        return (3 * np.cos(x) - x**2 / 200).sum(axis=1), -3 * np.sin(x) - x / 100

    rng = np.random.default_rng(0)
    starts, target = rng.normal(0, 100, (256, 1)), Target(1, rippled)
    held, freed = modes.maximise(target, starts)[0], modes.search(target, starts, rng)[0][1::2]
    nearer = partial(stats.mannwhitneyu, y=np.abs(starts[:, 0]), alternative="less")
    assert nearer(np.abs(freed[:, 0])).pvalue < 1e-4 < nearer(np.abs(held[:, 0])).pvalue


def test_a_maximum_made_by_overflow_is_no_mode():
    def overflowing(x):
        wild = x[:, 0] > 700
        return np.where(wild, x[:, 0] ** 2, -(x[:, 0] ** 2)), np.where(wild[:, None], 2 * x, -2 * x)

    ends = modes.maximise(Target(1, overflowing), np.array([[1.0], [3], [800]]))
    np.testing.assert_allclose(ends.points, np.zeros((2, 1)), atol=1e-3)


def test_differences_stand_in_for_a_gradient():
    points = np.random.default_rng(0).normal(size=(5, 3))
    found = by_differences(lambda x: three_normals(x)[0])(points)
    np.testing.assert_allclose(found[1], three_normals(points)[1], rtol=1e-6)


def test_a_badly_scaled_normal_gets_its_shape_and_mass():
    covariance = np.array([[1e-6, 0.9], [0.9, 1e6]])
    precision = np.linalg.inv(covariance)

    def normal(x):
        return -np.vecdot(x @ precision, x) / 2, -x @ precision

    mode = modes.laplace(Target(2, normal), np.zeros(2))
    assert mode.root @ mode.root.T == pytest.approx(covariance, rel=0.2)
    assert mode.log_mass == pytest.approx(np.log(2 * np.pi * np.sqrt(0.19)), abs=0.18)


def test_a_valley_parts_two_modes_and_not_two_sides_of_one():
    others = np.array([CENTRES[1], CENTRES[0] + 2])
    log_density = Target(3, three_normals).log_density
    assert modes.parted(log_density, CENTRES[[0, 0]] - 2, others).tolist() == [True, False]


def test_the_ascent_reaches_the_mode_of_a_count_from_either_end():
    target = Target(2, with_a_count, ranges={0: (0, 40)})
    ends = modes.maximise(target, np.array([[0.0, -1], [40.0, 5]]))
    assert ends.points == pytest.approx(np.array([[12, 1.2]] * 2), abs=1e-3)


def test_a_modes_mass_counts_the_other_values():
    def coins(rows):
        values = stats.bernoulli.logpmf(rows[:, :2], 0.3).sum(axis=1)
        return values + stats.norm.logpdf(rows[:, 2]), -rows * [0, 0, 1]

    mode = modes.laplace(Target(3, coins, ranges={0: (0, 1), 1: (0, 1)}), np.zeros(3))
    assert mode.log_mass == pytest.approx(0, abs=0.09)


def test_chains_reach_the_counts_distribution():
    target, starts = Target(2, with_a_count, ranges={0: (0, 40)}), np.tile([30.0, 3.0], (500, 1))
    counts = pilot.run_chains(target, starts, 16, np.random.default_rng(0))[:, -1, 0]
    limit = stats.norm.isf(1e-4 / 2) * COUNT.std() / np.sqrt(len(counts))
    given_the_start = np.average(
        k := np.arange(41), weights=COUNT.pmf(k) * stats.norm.pdf(3 - k / 10)
    )
    assert abs(counts.mean() - COUNT.mean()) < limit < abs(counts.mean() - given_the_start)
