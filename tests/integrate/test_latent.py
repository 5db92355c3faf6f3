"""Proposals for a latent block, on hierarchies whose every integral is one-dimensional."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp, softmax

from twinbayes._integrate import Goal, Structure, Target
from twinbayes._integrate.anneal import Schedule
from twinbayes._integrate.blocks import blocks
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.groups import Groups, Lattice, SummedStates
from twinbayes._integrate.proposals.laplace import Laplace
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.layers import Affine
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.skew import Skew
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.sampler import Sampler
from twinbayes._numerics.weights import effective_size

Y = np.random.default_rng(0).poisson(1.5, 40)
VARIABLES = {"u": np.arange(1, 41), "s": np.array([0])}
ARROWHEAD = csr_array(np.eye(41, dtype=bool) | (np.arange(41) == 0) | (np.arange(41) == 0)[:, None])
INCIDENCE = ARROWHEAD[1:]
LIKELIHOODS = {
    "normal": lambda u: (-((Y - u) ** 2) / 2, Y - u),
    "poisson": lambda u: (Y * u - np.exp(u), Y - np.exp(u)),
}
Z = 4  # standard errors: a level of 1e-4


@pytest.fixture(autouse=True)
def overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def centred(likelihood):
    """A flat s, and u ~ N(0, exp(2s)) for each observation."""

    def terms(x):
        s, u = x[:, :1], x[:, 1:]
        return LIKELIHOODS[likelihood](u)[0] - (u**2 * np.exp(-2 * s) + np.log(2 * np.pi)) / 2 - s

    def function(x):
        s, u = x[:, :1], x[:, 1:]
        by_scale = (u**2 * np.exp(-2 * s) - 1).sum(axis=1, keepdims=True)
        by_effects = LIKELIHOODS[likelihood](u)[1] - u * np.exp(-2 * s)
        return terms(x).sum(axis=1), np.hstack([by_scale, by_effects])

    structure = Structure(ARROWHEAD, terms=terms, incidence=INCIDENCE)
    return Target(41, function, variables=VARIABLES, structure=lambda: structure)


def log_marginal(likelihood, s):
    z = np.linspace(-9, 9, 1801)[:, None]
    terms = [LIKELIHOODS[likelihood](np.exp(x) * z)[0] + stats.norm.logpdf(z) for x in s]
    return (logsumexp(terms, axis=1) + np.log(0.01)).sum(axis=1)


def rough_draws(centre):
    rng = np.random.default_rng(1)
    return np.hstack([rng.normal(centre, 0.4, (500, 1)), rng.normal(0.3, 0.4, (500, 40))])


def test_a_gaussian_block_is_found_and_integrated_exactly_far_down_the_neck():
    target, rng = centred("normal"), np.random.default_rng(2)
    latent, _ = next(blocks(target, rough_draws(0.3), Budget(target, Goal.integral()), rng))
    assert latent.exact
    assert sorted(latent.latent) == list(VARIABLES["u"])
    s = np.array([-20.0, -3, 0, 2])
    values, gradients = latent.marginal(s[:, None])
    np.testing.assert_allclose(latent.complete(s[:, None], rng).log_ratios, values, rtol=1e-9)

    def exact(s):
        sd = np.sqrt(1 + np.exp(2 * s))[:, None]
        return stats.norm.logpdf(Y, 0, sd).sum(axis=1) + len(Y) * np.log(2 * np.pi) / 2

    np.testing.assert_allclose(values, exact(s), rtol=1e-9)
    expected = (exact(s + 1e-5) - exact(s - 1e-5)) / 2e-5
    np.testing.assert_allclose(gradients[:, 0], expected, rtol=1e-5, atol=1e-5)


@pytest.fixture(scope="module")
def proposals():
    target, draws = centred("poisson"), rough_draws(-0.3)
    laplace = Laplace.of(target, target.interactions(), [VARIABLES["u"]], draws)
    groups = Groups.of(target, target.interactions(), laplace.latent, laplace.groups)
    outer, rng = np.tile(draws[:, :1], (4, 1)), np.random.default_rng(2)
    skewed = Latent(laplace).with_learnt_skew(outer, rng)
    return {
        "plain": Latent(laplace),
        "skewed": skewed,
        "anchored": replace(skewed, laplace=laplace.anchored(np.array([[-0.6], [0.1]]))),
        "lattice": Latent(laplace, Lattice(groups, 8)),
    }


def assert_unbiased(log_ratios, s=0.0):
    """The mean of p/q is the marginal only if q is a density, and that of its own draws."""
    ratios = np.exp(log_ratios - log_marginal("poisson", [s]))
    assert abs(ratios.mean() - 1) < Z * stats.sem(ratios) < 0.08


@pytest.mark.parametrize("name", ["skewed", "anchored", "lattice"])
def test_a_mended_block_gets_unbiased_and_more_even_weights(proposals, name):
    outer, rng = np.zeros((4000, 1)), np.random.default_rng(3)
    plain, better = (proposals[x].complete(outer, rng).log_ratios for x in ("plain", name))
    assert_unbiased(better)
    assert effective_size(better) > 2 * effective_size(plain)


@pytest.mark.parametrize("name", ["plain", "skewed", "anchored", "lattice"])
def test_a_point_is_weighed_as_it_was_drawn(proposals, name):
    rng = np.random.default_rng(4)
    points, log_ratios, unresolved = proposals[name].complete(rng.normal(-0.3, 0.4, (64, 1)), rng)
    assert not unresolved.any()
    np.testing.assert_allclose(proposals[name].log_ratios(points, rng), log_ratios, atol=1e-3)


def test_annealing_a_block_is_unbiased_and_evens_its_weights(proposals):
    outer, rng = np.full((6000, 1), 0.5), np.random.default_rng(5)
    plain = proposals["plain"]
    log_weights = Schedule(32, 0.5).run(*plain.chart(outer, rng)[:2], rng)[1]
    assert_unbiased(log_weights, 0.5)
    assert effective_size(log_weights) > 2 * effective_size(plain.complete(outer, rng).log_ratios)


@pytest.mark.parametrize("wall", [np.inf, 1.0])
def test_annealing_the_scale_of_an_exact_block_is_unbiased_and_evens_its_weights(wall):
    """With a wall on one effect, the block only seems to be exact."""
    target, rng, grid = centred("normal"), np.random.default_rng(7), np.linspace(-2, 3, 501)
    latent, _ = next(blocks(target, rough_draws(0.3), Budget(target, Goal.integral()), rng))
    target.values = lambda x: np.where(x[:, 1] < wall, target.function(x)[0], -np.inf)
    wide = Affine(np.array([[0.9, 0.6]]))
    flow = Flow(States.fit(np.empty((0, 8), int), []), (wide,), stretch=0.1)
    mixture = FlowMixture(latent.marginal, (flow,), np.ones(1), defended=False)
    plain, annealed = (
        sampler.draw(rng.random((4096, mixture.n_uniforms)), rng)
        for sampler in (Sampler(target, mixture, latent, x) for x in (None, Schedule(64, 0.3)))
    )
    inside = stats.norm.logcdf(wall, expit(2 * grid) * Y[0], np.sqrt(expit(2 * grid)))
    log_densities = log_marginal("normal", grid) + inside
    ratios = np.exp(annealed.log_weights - logsumexp(log_densities) - np.log(0.01))
    assert abs(ratios.mean() - 1) < Z * stats.sem(ratios) < 0.08
    assert effective_size(annealed.log_weights) > 2 * effective_size(plain.log_weights)
    # The effects must be those of the scale at which each path ends.
    shrinkage = expit(2 * annealed.points[:, :1])
    scores = (annealed.points[:, 1:] - shrinkage * Y) / np.sqrt(shrinkage)
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-4


def test_a_skew_inverts_and_has_its_derivatives():
    rng = np.random.default_rng(6)
    curves = Skew(rng.normal(0, 0.3, (4, 2, 5))).curves(rng.normal(size=(50, 2)))
    y = rng.normal(0, 2, (50, 5))
    z, *derivatives = curves.forward(y)
    differences = np.subtract(curves.forward(y + 1e-6), curves.forward(y - 1e-6)) / 2e-6
    np.testing.assert_allclose(curves.inverse(z), y, atol=1e-9)
    np.testing.assert_allclose(derivatives, differences[:2], rtol=1e-6, atol=1e-8)


def test_independent_states_are_summed_exactly_and_drawn_by_their_probabilities():
    def terms(x):
        return -((Y - x[:, :1] * x[:, 1:]) ** 2) / 2

    target = Target(
        41,
        values=lambda x: terms(x).sum(axis=1),
        variables=VARIABLES,
        ranges=dict.fromkeys(range(1, 41), (1, 3)),
        structure=lambda: Structure(ARROWHEAD, terms=terms, incidence=INCIDENCE),
    )
    summed, rng = SummedStates.of(target), np.random.default_rng(7)
    points, log_ratios, _ = summed.complete(np.full((2000, 1), 0.7), rng)
    table = -((Y - 0.7 * np.arange(1, 4)[:, None]) ** 2) / 2
    np.testing.assert_allclose(log_ratios, logsumexp(table, axis=0).sum())
    np.testing.assert_allclose(summed.log_ratios(points, rng), log_ratios)
    tally = (points[:, 1:] == np.arange(1, 4)[:, None, None]).sum(axis=1)
    expected = len(points) * softmax(table, axis=0)
    assert stats.chisquare(tally.ravel(), expected.ravel(), ddof=39).pvalue > 1e-4
