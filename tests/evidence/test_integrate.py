"""The estimator on plain functions. Each is a normalised density, so the true answer is 0."""

import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

from twinbayes.evidence import diagnose
from twinbayes.evidence.bridge import COPIES
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.integrate import integrate
from twinbayes.evidence.run import Chains, Run
from twinbayes.flow.architecture import scale_setters_first
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.states import States
from twinbayes.flow.target import Target

N = 4000
LIMIT = stats.t(COPIES - 1).isf(1e-4 / 2)


def estimate(function, rows, goal=Goal(1e-3), seed=1):  # noqa: B008
    target = Target(function, rows.shape[1])
    return integrate(target, target.at_rows(rows), 4, np.random.default_rng(seed), goal)


def normal(x):
    return stats.norm.logpdf(x).sum(axis=1), -x


def log_gamma(x):
    return (2 * x - np.exp(x)).sum(axis=1), 2 - np.exp(x)


def two_modes(x):
    """0.7 at the origin, and 0.3 at 3 in every coordinate."""
    near, far = np.log(0.7) + normal(x)[0], np.log(0.3) + normal(x - 3)[0]
    return np.logaddexp(near, far), 3 * special.expit(far - near)[:, None] - x


def funnel(x):
    v, rest = x[:, 0], x[:, 1:] * np.exp(-x[:, :1])
    by_v = (rest**2 - 1).sum(axis=1) - v
    log_density = stats.norm.logpdf(v) + normal(rest)[0] - rest.shape[1] * v
    return log_density, np.column_stack([by_v, -rest * np.exp(-v)[:, None]])


def funnel_draws(rng):
    v = rng.normal(size=(N, 1))
    return np.hstack([v, np.exp(v) * rng.normal(size=(N, 5))])


def thin(x):
    """Skewed along oblique axes whose scales span seven orders of magnitude."""
    log_density, gradient = log_gamma(np.linalg.solve(THIN_AXES, x.T).T)
    return log_density - np.linalg.slogdet(THIN_AXES)[1], gradient @ np.linalg.inv(THIN_AXES)


THIN_AXES = stats.ortho_group.rvs(4, random_state=0) * np.geomspace(1, 1e-7, 4)
SHAPES = {
    "skewed": (log_gamma, lambda rng: np.log(rng.gamma(2, size=(N, 4)))),
    "thin": (thin, lambda rng: np.log(rng.gamma(2, size=(N, 4))) @ THIN_AXES.T),
    "funnel": (funnel, funnel_draws),
    "two modes": (two_modes, lambda rng: rng.normal(3 * (rng.random((N, 1)) < 0.3), 1, (N, 4))),
    "cauchy": (
        lambda x: (stats.cauchy.logpdf(x).sum(axis=1), -2 * x / (1 + x**2)),
        lambda rng: rng.standard_cauchy((N, 3)),
    ),
    "walled": (
        lambda x: (stats.expon.logpdf(x).sum(axis=1), -np.ones_like(x)),
        lambda rng: rng.exponential(size=(N, 2)),
    ),
    "no gradient": (
        lambda x: (log_gamma(x)[0], np.full_like(x, np.nan)),
        lambda rng: np.log(rng.gamma(2, size=(N, 4))),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_hard_shapes_come_out_right_with_a_small_error(shape):
    function, draw = SHAPES[shape]
    # The usual training leaves holes in so deep a funnel's neck, and an error of about 1e-3.
    goal = Goal(1e-4, insist=True) if shape == "funnel" else Goal()
    z = estimate(function, draw(np.random.default_rng(0)), goal)
    assert z.reliable
    assert abs(z.value) < LIMIT * z.se < LIMIT * 1e-3


def test_a_gaussian_is_exact_and_costs_little():
    root = np.random.default_rng(0).normal(size=(20, 20))
    exact, precision = stats.multivariate_normal(cov=root @ root.T), np.linalg.inv(root @ root.T)
    rows = exact.rvs(N, random_state=1)
    z = estimate(lambda x: (exact.logpdf(x) + 7, -x @ precision), rows, Goal())
    assert z.value == pytest.approx(7, abs=1e-9)
    assert z.diagnostics["points"] <= 2**15


def test_independent_draws_in_many_dimensions_have_converged():
    z = estimate(normal, np.random.default_rng(0).normal(size=(2000, 500)), Goal(0.01))
    assert z.reliable
    assert abs(z.value) < LIMIT * z.se + 1e-9 < 0.05


# A proposal that leaks past the wall has an error of 0.08 or more.
@pytest.mark.parametrize(("shape", "most_se"), [("skewed", 2e-3), ("walled", 5e-3)])
def test_few_evaluations_still_give_a_small_error(shape, most_se):
    function, draw = SHAPES[shape]
    target, rng = Target(function, 4 if shape == "skewed" else 2), np.random.default_rng(0)
    z = integrate(target, target.at_rows(draw(rng)[:1600]), 4, rng, Goal(evaluations=8000))
    assert target.evaluations <= 8000
    assert z.reliable
    assert abs(z.value) < LIMIT * z.se < LIMIT * most_se


@pytest.mark.slow
def test_two_standard_errors_cover_the_truth_as_often_as_they_should():
    runs = 200
    draws = np.log(np.random.default_rng(0).gamma(2, size=(runs, 1000, 2)))
    estimates = [estimate(log_gamma, rows, Goal(0.01), seed) for seed, rows in enumerate(draws)]
    errors = np.array([abs(z.value) / z.se for z in estimates])
    least, most = stats.binom(runs, 0.95).interval(1 - 1e-4)
    assert least <= np.sum(errors < 2) <= most
    assert np.sum(errors < 1) < least  # the test would notice an error bar of half the size


@pytest.mark.parametrize(
    ("outer", "inner"), [(0.0, 1.0), (0.25, 0.75)], ids=["to nothing", "to a third"]
)
def test_a_jump_keeps_the_error_above_one_points_worth(outer, inner):
    def stepped(x):
        with np.errstate(divide="ignore"):
            return normal(x)[0] + np.log(2 * np.where(x[:, 0] > 0, inner, outer)), -x

    rng = np.random.default_rng(0)
    rows = np.abs(rng.normal(size=(N, 1))) * rng.choice([-1, 1], (N, 1), p=[outer, inner])
    z = estimate(stepped, rows, Goal())
    assert z.se > 1 / z.diagnostics["points"]
    assert abs(z.value) < LIMIT * z.se < LIMIT * 1e-3


def test_the_work_follows_the_error_that_is_asked_for():
    rows = np.log(np.random.default_rng(0).gamma(2, size=(N, 6)))
    goals = [Goal(se, insist=True) for se in (1e-2, 1e-3, 2e-5)]
    estimates = [estimate(log_gamma, rows, goal) for goal in goals]
    for goal, z in zip(goals, estimates, strict=True):
        assert abs(z.value) < LIMIT * z.se <= LIMIT * goal.se
    assert estimates[0].diagnostics["points"] < estimates[-1].diagnostics["points"]


def test_a_proposal_that_breaks_its_promise_is_trained_rather_than_given_more_points():
    for seed in range(10):
        z = estimate(funnel, funnel_draws(np.random.default_rng(seed)), Goal(0.02, True), seed)
        assert z.se <= 0.02
        assert z.diagnostics["points"] <= 2**17


def test_many_discrete_states_and_nothing_else_are_bridged():
    chance = np.linspace(0.1, 0.9, 30)
    rows = (np.random.default_rng(0).random((N, 30)) < chance).astype(float)
    ranges = dict.fromkeys(range(30), (0, 1))
    target = Target(
        lambda k: (np.log(np.where(k, chance, 1 - chance)).sum(axis=1), 0 * k), 30, ranges
    )
    z = integrate(target, target.at_rows(rows), 4, np.random.default_rng(1), Goal(1e-3))
    assert z.reliable
    assert abs(z.value) < LIMIT * z.se < LIMIT * 2e-3


def test_an_error_that_is_out_of_reach_is_given_up_with_a_warning():
    function, draw = SHAPES["walled"]
    z = estimate(function, draw(np.random.default_rng(0)), Goal(1e-12, insist=True))
    assert z.reliable
    assert "out of reach" in z.warnings[0]


def test_memory_does_not_grow_with_the_points():
    target = Target(log_gamma, 4)
    draws = target.at_rows(SHAPES["skewed"][1](np.random.default_rng(0)))
    proposal = first_proposal(draws, States.fit(draws.states, []), scores=True, warped=False)

    def peak(points):
        tracemalloc.start()
        with np.errstate(all="ignore"):
            Run(proposal, target, Chains(draws, 4), np.random.default_rng(1)).extend(points)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2**20) < 1.2 * peak(2**15)


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_stuck_in_the_neck_does_not_throw_the_estimate_far_out(seed):
    rows = funnel_draws(np.random.default_rng(seed))
    rows[: N // 16] = rows[rows[:, 0].argmin()]
    z = estimate(funnel, rows, Goal(0.01))
    assert not z.reliable
    assert abs(z.value) < LIMIT * z.se < 0.5


def test_the_neck_of_a_funnel_is_put_first():
    assert scale_setters_first(funnel_draws(np.random.default_rng(0)).T[::-1])[0] == 5


def test_the_draws_make_up_for_what_the_proposal_misses():
    target, rng = Target(two_modes, 16), np.random.default_rng(0)
    near = target.at_rows(rng.normal(size=(N, 16)))
    both = target.at_rows(rng.normal(3 * (rng.random((N, 1)) < 0.3), 1, (N, 16)))
    blind = first_proposal(near, States.fit(near.states, []), scores=True, warped=False)
    found = Run(blind, target, Chains(both, 4), rng).bridge
    assert abs(found.log_evidence) < LIMIT * found.se < -np.log(0.7) / 2


BAD_DRAWS = {
    "shifted": (normal, lambda z: z + np.array([0.3, 0, 0, 0]), "do not follow"),
    "too narrow": (normal, lambda z: 0.8 * z, "do not follow"),
    "stuck": (normal, np.ones_like, "do not follow"),
    "drifting": (normal, lambda z: z.cumsum(axis=0) / 30, "not converged"),
    "separate modes": (two_modes, lambda z: z + 3 * (np.arange(N) < 1000)[:, None], "separate"),
    "a near mode missed": (two_modes, lambda z: z, "never visited"),
}


@pytest.mark.parametrize("fault", BAD_DRAWS)
def test_bad_draws_are_not_reliable(fault):
    function, spoil, warning = BAD_DRAWS[fault]
    z = estimate(function, spoil(np.random.default_rng(0).normal(size=(N, 4))), Goal())
    assert not z.reliable
    assert warning in " ".join(z.warnings)


@pytest.mark.parametrize(
    ("figures", "warning"),
    [
        ({"effective_points": 20}, "hardly overlap"),
        ({"excess_by_draws": 0.7}, "hardly overlap"),
        ({"pareto_k": 0.9, "excess_by_draws": 0.2}, "Pareto k 0.90"),
        ({"r_hat": np.nan}, "not converged"),
    ],
)
def test_each_figure_has_a_say(figures, warning):
    healthy = estimate(normal, np.random.default_rng(0).normal(size=(N, 2))).diagnostics
    assert list(diagnose.judge(healthy)) == []
    (finding,) = diagnose.judge(healthy | figures)
    assert warning in finding.message
    assert not finding.harmless
