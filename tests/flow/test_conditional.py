"""The two-stage proposal, on a hierarchy whose every integral is one-dimensional."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from twinbayes._numerics.weights import effective_size
from twinbayes.flow.conditional_choice import choose_block
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.flow.conditional_skew import Skew
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.mixture import Mixture, without_states
from twinbayes.flow.states import States

Y = np.random.default_rng(0).poisson(1.5, 40)
GROUPS, SCALE = np.arange(1, 41), np.array([0])
LIKELIHOODS = {
    "normal": lambda u: (stats.norm.logpdf(Y, u), Y - u),
    "poisson": lambda u: (stats.poisson.logpmf(Y, np.exp(u)), Y - np.exp(u)),
}


def centred(likelihood):
    """log τ ~ N(0, 1), and u ~ N(0, τ²) for each observation."""

    def function(x):
        s, u = x[:, :1], x[:, 1:]
        terms, slopes = LIKELIHOODS[likelihood](u)
        value = stats.norm.logpdf(s[:, 0]) + (stats.norm.logpdf(u, 0, np.exp(s)) + terms).sum(1)
        by_scale = (u**2 * np.exp(-2 * s) - 1).sum(axis=1, keepdims=True) - s
        return value, np.hstack([by_scale, slopes - u * np.exp(-2 * s)])

    return function


def log_marginal(likelihood, s):
    z = np.linspace(-9, 9, 1801)[:, None]
    terms = [LIKELIHOODS[likelihood](np.exp(x) * z)[0] + stats.norm.logpdf(z) for x in s]
    return stats.norm.logpdf(s) + (logsumexp(terms, axis=1) + np.log(0.01)).sum(axis=1)


def proposal_for(likelihood, centre):
    rng = np.random.default_rng(1)
    s = rng.normal(centre, 0.4, (500, 1))
    pilot = np.hstack([s, rng.normal(0.3, 0.4, (500, 40))])
    block = choose_block(centred(likelihood), [GROUPS, SCALE], [pilot], 48)
    outer = without_states(s, s[:, 0], s)
    flow = first_proposal(outer, States.fit(outer.states, []), scores=False, warped=False)
    return Nested(
        Mixture((flow,), np.ones(1)), block, None if block.quadratic else Skew.identity(2, 40)
    )


def test_a_gaussian_block_is_integrated_exactly_far_down_the_neck():
    proposal = proposal_for("normal", 0.3)
    assert proposal.block.quadratic
    assert sorted(proposal.block.latent) == list(GROUPS)
    s = np.array([-20.0, -3, 0, 2])
    values, gradients = proposal.marginal(s[:, None])

    def exact(s):
        sd = np.sqrt(1 + np.exp(2 * s))[:, None]
        return stats.norm.logpdf(s) + stats.norm.logpdf(Y, 0, sd).sum(axis=1)

    np.testing.assert_allclose(values, exact(s), rtol=1e-9)
    np.testing.assert_allclose(gradients[:, 0], (exact(s + 1e-5) - exact(s - 1e-5)) / 2e-5, 1e-5)


@pytest.fixture(scope="module")
def mended():
    proposal, rng = proposal_for("poisson", -0.8), np.random.default_rng(2)
    for _ in range(3):
        batch = proposal.stream(4, 1, rng)(2048, learning=True)
        design, y = proposal.block.regressors(batch.outer), batch.scores[..., 1:]
        weights = np.exp(-(design[:, 1] ** 2) / 4)
        skew = proposal.skew.refitted(design, y, batch.completed.residuals, weights)
        proposal = replace(proposal, skew=skew)
    return proposal


def test_a_skewed_block_gets_unbiased_and_more_even_weights(mended):
    y = np.random.default_rng(3).normal(size=(1, 8000, 40))
    plain, better = (
        x.complete(np.zeros((1, 1)), y, mended.block.function).log_ratios[0]
        for x in (replace(mended, skew=None), mended)
    )
    ratios = np.exp(better - log_marginal("poisson", np.zeros(1)))
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.05
    assert effective_size(better) > 3 * effective_size(plain)


def test_a_point_is_weighed_as_it_was_drawn(mended):
    batch = mended.stream(2, 1, np.random.default_rng(4))(64)
    again = mended.log_weights(np.concatenate(batch.completed.points))
    np.testing.assert_allclose(again, batch.log_weights.ravel(), atol=1e-3)
