"""The engine on plain functions. Each is a normalised density, so the true answer is 0."""

import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

from twinbayes._integrate import Goal, Target, integrate
from twinbayes._integrate.sample import REPLICATES

N = 4000
LIMIT = stats.t(REPLICATES - 1).isf(1e-4 / 2)
ROUGH = Goal.integral().no_finer_than(1e-3)


def weigh(function, rows, goal=ROUGH, seed=1, **known):
    """From ``rows`` as four chains, or from a pilot run if it is a number of coordinates."""
    size, chains = (rows, None) if np.isscalar(rows) else (rows.shape[1], np.split(rows, 4))
    target = Target(size, function, **known)
    sample = integrate(target, goal, np.random.default_rng(seed), chains=chains).sample
    assert target.evaluations <= goal.evaluations
    return sample


def assert_right(sample, most_se=1e-3, truth=0):
    value, se, *_ = sample.diagnosis
    assert sample.doubts == ()
    assert abs(value - truth) < LIMIT * se + 1e-12
    assert se <= most_se


def normal(x):
    return -(x**2 + np.log(2 * np.pi)).sum(axis=1) / 2, -x


def log_gamma(x):
    return (2 * x - np.exp(x)).sum(axis=1), 2 - np.exp(x)


def log_gamma_draws(rng, size=4):
    return np.log(rng.gamma(2, size=(N, size)))


def two_modes(x):
    """0.7 at the origin, and 0.3 at 3 in every coordinate."""
    near, far = np.log(0.7) + normal(x)[0], np.log(0.3) + normal(x - 3)[0]
    return np.logaddexp(near, far), 3 * special.expit(far - near)[:, None] - x


def funnel(x):
    v, rest = x[:, 0], x[:, 1:] * np.exp(-x[:, :1])
    by_v = (rest**2 - 1).sum(axis=1) - v
    log_density = normal(x[:, :1])[0] + normal(rest)[0] - rest.shape[1] * v
    return log_density, np.column_stack([by_v, -rest * np.exp(-v)[:, None]])


def funnel_draws(rng):
    v = rng.normal(size=(N, 1))
    return np.hstack([v, np.exp(v) * rng.normal(size=(N, 5))])


def thin(x):
    """Skewed along oblique axes whose scales span seven orders of magnitude."""
    log_density, gradient = log_gamma(np.linalg.solve(THIN_AXES, x.T).T)
    return log_density - np.linalg.slogdet(THIN_AXES)[1], gradient @ np.linalg.inv(THIN_AXES)


def walled(x):
    return np.where(x > 0, -x, -np.inf).sum(axis=1), -np.ones_like(x)


def cauchy(x):
    return -np.log(np.pi * (1 + x**2)).sum(axis=1), -2 * x / (1 + x**2)


THIN_AXES = stats.ortho_group.rvs(4, random_state=0) * np.geomspace(1, 1e-7, 4)
SHAPES = {
    "skewed": (log_gamma, log_gamma_draws),
    "thin": (thin, lambda rng: log_gamma_draws(rng) @ THIN_AXES.T),
    "funnel": (funnel, funnel_draws),
    "two modes": (two_modes, lambda rng: rng.normal(3 * (rng.random((N, 1)) < 0.3), 1, (N, 4))),
    "cauchy": (cauchy, lambda rng: rng.standard_cauchy((N, 3))),
    "walled": (walled, lambda rng: rng.exponential(size=(N, 2))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_hard_shapes_come_out_right_with_a_small_error(shape):
    function, draw = SHAPES[shape]
    assert_right(weigh(function, draw(np.random.default_rng(0))))


def test_a_density_that_is_not_normalised_is_told_from_one_that_is():
    sample = weigh(lambda x: (log_gamma(x)[0] + 0.01, log_gamma(x)[1]), 4)
    assert_right(sample, truth=0.01)
    assert abs(sample.diagnosis.value) > LIMIT * sample.diagnosis.se


def test_it_needs_neither_draws_nor_a_gradient():
    assert_right(weigh(None, 4, values=lambda x: log_gamma(x)[0]))


def test_expectations_and_ratios_carry_their_errors():
    sample = weigh(log_gamma, 2, Goal.marginals())
    mean, se = sample.mean(sample.points)
    assert np.all(np.abs(mean - special.digamma(2)) < LIMIT * se)
    assert np.all(se < 0.02)
    ratio = sample.log_mean(sample.points[:, 0])
    assert abs(ratio.value - np.log(2)) < LIMIT * ratio.se
    assert ratio.doubt is None
    assert sample.log_mean(3 * np.exp(sample.points[:, 0])).doubt  # that mean is infinite


def test_a_gaussian_is_exact_and_costs_little():
    root = np.random.default_rng(0).normal(size=(20, 20))
    exact, precision = stats.multivariate_normal(cov=root @ root.T), np.linalg.inv(root @ root.T)
    rows = exact.rvs(N, random_state=1)
    sample = weigh(
        lambda x: (np.atleast_1d(exact.logpdf(x)) + 7, -x @ precision), rows, Goal.integral()
    )
    assert sample.diagnosis.value == pytest.approx(7, abs=1e-9)
    assert sample.counts["points"] <= 2**15


def test_a_gaussian_of_many_coordinates_needs_one_hessian():
    assert_right(weigh(normal, np.random.default_rng(0).normal(size=(2000, 500))))


# A proposal that leaks past the wall has an error of 0.08 or more.
@pytest.mark.parametrize(("shape", "most_se"), [("skewed", 2e-3), ("walled", 1e-2)])
def test_few_evaluations_still_give_a_small_error(shape, most_se):
    function, draw = SHAPES[shape]
    goal = Goal.integral(evaluations=8000)
    assert_right(weigh(function, draw(np.random.default_rng(0)), goal), most_se)


@pytest.mark.slow
def test_two_standard_errors_cover_the_truth_as_often_as_they_should():
    runs, goal = 200, Goal.integral(0.01)
    draws = np.log(np.random.default_rng(0).gamma(2, size=(runs, 1000, 2)))
    found = [weigh(log_gamma, rows, goal, seed).diagnosis for seed, rows in enumerate(draws)]
    errors = np.array([abs(z.value) / z.se for z in found])
    least, most = stats.binom(runs, 0.95).interval(1 - 1e-4)
    assert least <= np.sum(errors < 2) <= most
    assert np.sum(errors < 1) < least  # the test would notice an error bar of half the size


@pytest.mark.parametrize(
    ("outer", "inner"), [(0.0, 1.0), (0.25, 0.75)], ids=["to nothing", "to a third"]
)
def test_a_jump_is_within_the_error(outer, inner):
    """All the replicates can fall on one side of it, and agree."""

    def stepped(x):
        return normal(x)[0] + np.log(2 * np.where(x[:, 0] > 0, inner, outer)), -x

    rng = np.random.default_rng(0)
    rows = np.abs(rng.normal(size=(N, 1))) * rng.choice([-1, 1], (N, 1), p=[outer, inner])
    sample = weigh(stepped, rows, Goal.integral())
    assert sample.diagnosis.se > 0.1 / sample.counts["points"]
    assert_right(sample)


def test_the_work_follows_the_error_that_is_asked_for():
    rows, goals = log_gamma_draws(np.random.default_rng(0), 6), (1e-2, 1e-3, 2e-5)
    samples = [weigh(log_gamma, rows, Goal.integral(se)) for se in goals]
    for se, sample in zip(goals, samples, strict=True):
        assert_right(sample, se)
    assert samples[0].counts["points"] < samples[-1].counts["points"]


def test_many_discrete_states_and_nothing_else_are_weighed():
    chance = np.linspace(0.1, 0.9, 30)
    rows = (np.random.default_rng(0).random((N, 30)) < chance).astype(float)

    def log_mass(k):
        return np.log(np.where(k, chance, 1 - chance)).sum(axis=1)

    ranges = dict.fromkeys(range(30), (0, 1))
    assert_right(weigh(None, rows, values=log_mass, ranges=ranges), 2e-3)


def test_memory_does_not_grow_with_the_points():
    rows = np.random.default_rng(0).exponential(size=(N, 2))

    def peak(evaluations):
        tracemalloc.start()
        goal = Goal(((1e-12, 64),), evaluations=evaluations)
        points = weigh(None, rows, goal, values=lambda x: walled(x)[0]).counts["points"]
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return points, most

    (few, small), (many, large) = peak(2**17), peak(2**21)
    assert many > 8 * few
    assert large < 1.5 * small


def stuck_in_the_neck(rng):
    rows = funnel_draws(rng)
    rows[: N // 16] = rows[rows[:, 0].argmin()]
    return rows


BAD_DRAWS = {
    "shifted": (normal, lambda rng: rng.normal([0.3, 0, 0, 0], 1, (N, 4))),
    "too narrow": (normal, lambda rng: rng.normal(0, 0.5, (N, 4))),
    "stuck": (normal, lambda rng: np.ones((N, 4))),
    "drifting": (normal, lambda rng: rng.normal(size=(N, 4)).cumsum(axis=0) / 30),
    "stuck in a neck": (funnel, stuck_in_the_neck),
    "separate modes": (two_modes, lambda rng: rng.normal(3 * (np.c_[:N] < 1000), 1, (N, 4))),
    "a near mode missed": (two_modes, lambda rng: rng.normal(size=(N, 4))),
}


@pytest.mark.parametrize("fault", BAD_DRAWS)
def test_the_answer_does_not_rest_on_the_draws(fault):
    function, draw = BAD_DRAWS[fault]
    assert_right(weigh(function, draw(np.random.default_rng(0)), Goal.integral(5e-3)), 5e-3)


def mixture(weights, means, sds):
    """A normalised mixture of round normals."""
    means, sds = np.array(means, float)[:, None], np.array(sds)[:, None, None]

    def function(x):
        z = (x - means) / sds
        terms = np.log(weights)[:, None] - (z**2 / 2 + np.log(np.sqrt(2 * np.pi) * sds)).sum(axis=2)
        gradients = -special.softmax(terms, axis=0)[..., None] * z / sds
        return np.logaddexp.reduce(terms), gradients.sum(axis=0)

    return function


def weigh_modes(weights, means, sds, visits, goal=ROUGH):
    rng = np.random.default_rng(0)
    which = rng.choice(len(visits), N, p=visits)
    rows = rng.normal(np.array(means)[which], np.array(sds)[which, None])

    def starts(count, rng):
        return rng.normal(0, 20, (count, rows.shape[1]))

    return weigh(mixture(weights, means, sds), rows, goal, starts=starts)


APART = [[0, 0, 0], [15, -15, 15]]
MISJUDGED = {
    "a few draws far off": ([0.5, 0.5], [[0], [300]], [1, 0.1], [0.998, 0.002]),
    "never visited": ([0.3, 0.7], APART, [1, 0.5], [1, 0]),
    "overlapping": ([0.7, 0.3], [[0] * 4, [3] * 4], [1, 1], [0.3, 0.7]),
    "one within the other": ([0.7, 0.3], [[0] * 10] * 2, [1, 0.05], [0.3, 0.7]),
    "a spike never visited": ([0.7, 0.3], [[0] * 3] * 2, [1, 0.01], [1, 0]),
}


@pytest.mark.parametrize("case", MISJUDGED)
def test_each_mode_gets_its_own_weight(case):
    assert_right(weigh_modes(*MISJUDGED[case]))


def test_a_later_search_finds_a_mode_only_where_there_is_one():
    def starts(count, rng):
        return rng.normal(size=(count, 3))

    target = Target(3, mixture([0.3, 0.7], APART, [1, 0.5]), starts=starts)
    search = integrate(target, ROUGH, np.random.default_rng(1)).search
    assert not search(np.array([[-6.0, 6, 0]]))
    assert search(np.array([[14.0, -14, 14]]))


def test_modes_that_the_draws_show_need_few_evaluations():
    goal = Goal.integral(evaluations=10_000)
    assert_right(weigh_modes([0.5, 0.5], APART, [1, 0.5], [0.5, 0.5], goal))


def test_a_mode_that_there_are_no_evaluations_left_for_is_flagged():
    """It is the wider, so that even a few starts are sure to find it."""
    sample = weigh_modes([0.3, 0.7], APART, [0.5, 1], [1, 0], Goal.integral(evaluations=6000))
    assert "do not cover" in sample.doubts[0]


@pytest.mark.parametrize("size", [1, 5])
def test_heavy_tails_and_repeated_draws_are_not_taken_for_modes(size):
    rows = np.random.default_rng(0).standard_cauchy((N, size))
    rows[100:300] = rows.max(axis=0)
    assert_right(weigh(cauchy, rows, Goal.integral(0.01)), 0.01)


WEIGHTS, MEANS, SDS = np.array([0.7, 0.3]), np.array([-5.0, 5.0]), np.array([1.0, 0.5])


def two_modes_each(x):
    z = (x[..., None] - MEANS) / SDS
    terms = np.log(WEIGHTS / SDS / np.sqrt(2 * np.pi)) - z**2 / 2
    gradients = -special.softmax(terms, axis=2) * z / SDS
    return np.logaddexp.reduce(terms, axis=2).sum(axis=1), gradients.sum(axis=2)


@pytest.mark.slow
@pytest.mark.parametrize("visits", [0.3, 0.5], ids=["in proportion", "out of proportion"])
def test_a_thousand_modes_on_a_grid_get_their_weights(visits):
    rng = np.random.default_rng(0)
    which = (rng.random((N, 10)) < visits).astype(int)
    rows = rng.normal(MEANS[which], SDS[which])
    assert_right(weigh(two_modes_each, rows, Goal.integral(5e-3)), 5e-3)
