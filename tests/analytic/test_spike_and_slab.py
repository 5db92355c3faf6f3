"""The enumeration against one dense Gaussian for each subset."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes.analytic._regression import conjugate, subsets

RNG = np.random.default_rng(0)
X = RNG.normal(size=(9, 4)) + RNG.normal(size=(9, 1)) + 1
Y = X @ [1.0, 0, 0, -0.7] + RNG.normal(size=9)
SLAB_SD, INCLUSION = np.array([1, 2, 0.5, 3]), np.array([0.5, 0.2, 0.7, 0.4])
PRIOR = tb.priors.spike_and_slab(SLAB_SD, INCLUSION)


def brute_force(X, y, function):
    """Each subset's log joint, and the mean and variance of function · (intercept, w) under it."""
    design = np.column_stack([np.ones(len(y)), X])
    for taken in product([False, True], repeat=4):
        prior = np.diag(np.r_[2, SLAB_SD * taken] ** 2)
        cov, cross = 0.8**2 * np.eye(len(y)) + design @ prior @ design.T, design @ prior @ function
        gain = np.linalg.solve(cov, cross)
        log_prior = np.log(np.where(taken, INCLUSION, 1 - INCLUSION)).sum()
        log_joint = log_prior + stats.multivariate_normal.logpdf(y - 1, cov=cov)
        yield log_joint, function[0] + gain @ (y - 1), function @ prior @ function - gain @ cross


@pytest.mark.parametrize("rows", [9, 2])
def test_matches_brute_force(rows):
    case = tb.cases.regression(X[:rows], Y[:rows], prior=PRIOR, noise_sd=0.8, intercept=(1, 2))
    exact, new = case.exact, [0.5, -1, 2, 1]
    found = [
        exact.marginals["intercept"],
        *exact.marginals["w"].parts,
        *exact.predictive([new], noise=False).parts,
    ]
    x = np.array([-1, -1e-9, 0, 0.3, 2])
    for marginal, function in zip(found, [*np.eye(5), np.r_[1, new]], strict=True):
        log_joint, means, variances = np.transpose([*brute_force(X[:rows], Y[:rows], function)])
        weights, sds = special.softmax(log_joint), np.sqrt(variances) + 1e-100
        assert marginal.mean() == pytest.approx(weights @ means, abs=1e-10)
        second = weights @ (variances + means**2)
        assert marginal.std() ** 2 == pytest.approx(second - (weights @ means) ** 2, abs=1e-10)
        cdf = stats.norm.cdf(x[:, None] + 1e-50, means, sds) @ weights
        assert marginal.cdf(x) == pytest.approx(cdf, abs=1e-10)
    assert exact.log_evidence.value == pytest.approx(special.logsumexp(log_joint), abs=1e-10)
    members = np.array([*product([False, True], repeat=4)])
    assert exact.posterior.inclusion == pytest.approx(weights @ members, abs=1e-12)
    (best,), (chance,) = exact.posterior.likeliest(1)
    assert (best.tolist(), chance) == (
        members[weights.argmax()].tolist(),
        pytest.approx(weights.max()),
    )
    assert exact.predictive([new]).var() == pytest.approx(found[-1].std() ** 2 + 0.8**2)


def test_with_every_column_in_it_is_ridge_even_on_a_raw_polynomial():
    x = np.linspace(0, 20, 21)
    powers, y = np.vander(x, 11, increasing=True)[:, 1:], np.sin(x / 3)
    prior = tb.priors.spike_and_slab(1, inclusion=1)
    exact = tb.cases.regression(powers, y, prior=prior, noise_sd=0.1).exact
    ridge = tb.cases.ridge(powers, y, prior_sd=1, noise_sd=0.1).exact
    assert exact.log_evidence.value == pytest.approx(ridge.log_evidence.value, abs=1e-6)
    assert exact.mean["w"] == pytest.approx(ridge.mean["w"], rel=1e-5)
    assert exact.marginals["w"].atoms == ()


def test_splitting_the_tree_and_pooling_parts_stay_within_the_stated_error(monkeypatch):
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(30, 10))
    arguments = {"X": wide, "y": rng.normal(size=30), "prior": tb.priors.spike_and_slab(0.3)}
    whole = tb.cases.regression(**arguments, noise_sd=1).exact
    monkeypatch.setattr(subsets, "_MOST_NUMBERS", 2000)
    monkeypatch.setattr(conjugate, "MOST_PARTS", 10)
    pooled = tb.cases.regression(**arguments, noise_sd=1).exact
    w, rough, x = whole.marginals["w"], pooled.marginals["w"], np.linspace(-0.5, 0.5, 41)[:, None]
    assert whole.cdf_error == 0 < np.abs(w.cdf(x) - rough.cdf(x)).max() < pooled.cdf_error
    assert rough.std() == pytest.approx(w.std(), rel=1e-12)
    assert pooled.posterior.probabilities == pytest.approx(whole.posterior.probabilities)


def test_twenty_orthogonal_columns_are_twenty_small_problems():
    y = np.r_[np.linspace(0, 3, 8), np.full(12, 9)]
    prior = tb.priors.spike_and_slab(3, inclusion=0.3)
    exact = tb.cases.regression(np.eye(20), y, prior=prior, noise_sd=1, intercept=None).exact
    slab, spike = 0.3 * stats.norm.pdf(y, 0, np.sqrt(10)), 0.7 * stats.norm.pdf(y)
    assert exact.log_evidence.value == pytest.approx(np.log(slab + spike).sum(), abs=1e-10)
    assert exact.posterior.inclusion == pytest.approx(slab / (slab + spike), abs=1e-10)
    assert exact.mean["w"] == pytest.approx(0.9 * y * slab / (slab + spike), abs=1e-10)
