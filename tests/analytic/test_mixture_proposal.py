"""Posteriors with several modes, which one importance sampler misses without a sign of it."""

import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes.analytic._regression import mixture_proposal

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 1)) * [0.9, 1.2] + 1e-3 * RNG.normal(size=(20, 2))
Y = 40 * X.mean(1) + RNG.normal(size=20)  # either column can explain it alone


def by_scale_mixture(df, scale):
    """Student's t is a normal with an inverse gamma variance: integrate over the two variances."""
    log_variances, step = np.linspace(-8, 24, 65, retstep=True)
    variances = np.exp(log_variances)
    log_mass = stats.invgamma.logpdf(variances, df / 2, scale=df / 2 * scale**2) + log_variances
    pairs = np.stack(np.meshgrid(variances, variances), -1)
    precision = X.T @ X + np.eye(2) / pairs[..., None]
    fit = np.linalg.solve(precision, X.T @ Y) @ X.T @ Y
    log_det = np.linalg.slogdet(precision)[1] + np.log(pairs).sum(-1)
    log_likelihood = (fit - Y @ Y - log_det - len(Y) * np.log(2 * np.pi)) / 2
    return special.logsumexp(log_likelihood + log_mass + log_mass[:, None]) + 2 * np.log(step)


def reference():
    return tb.cases.regression(X, Y, prior=stats.t(4, 0, 0.5), noise_sd=1, intercept=None).exact


def test_both_modes_are_counted():
    exact = reference()
    evidence = exact.log_evidence
    assert evidence.reliable
    assert evidence.se < 2e-3
    assert evidence.value == pytest.approx(by_scale_mixture(4, 0.5), abs=5 * evidence.se)
    first_explains = np.mean(exact.draw(4000, seed=1)["w"][:, 0] > 20)
    assert 0.1 < first_explains < 0.9
    assert 1 - exact.marginals["w"].cdf(20)[0] == pytest.approx(first_explains, abs=4 * 0.008)


def test_a_mode_left_without_a_proposal_is_flagged(monkeypatch):
    monkeypatch.setattr(mixture_proposal, "_MOST_PROPOSALS", 1)
    evidence = reference().log_evidence
    assert abs(evidence.value - by_scale_mixture(4, 0.5)) > 0.1
    assert not evidence.reliable


def test_a_prior_with_two_peaks():
    def two_peaks(w):
        return np.logaddexp(stats.norm.logpdf(w, -30), stats.norm.logpdf(w, 30)) - np.log(2)

    prior = tb.Prior(two_peaks, build=lambda name, shape: None, knots=(-30, 30))
    exact = tb.cases.regression([[1, 1]], [0.5], prior=prior, noise_sd=1, intercept=None).exact
    expected = stats.norm.logpdf(0.5, 0, np.sqrt(3)) - np.log(2)  # the peaks must be opposite ones
    assert max(exact.log_evidence.se, exact.cdf_error) < 2e-3
    assert exact.log_evidence.value == pytest.approx(expected, abs=5 * exact.log_evidence.se)
    assert exact.marginals["w"].cdf(0) == pytest.approx(0.5, abs=5 * exact.cdf_error)


@pytest.mark.parametrize(("size", "scale"), [(3, 1e-6), (4, 1e-5)])
def test_two_sets_of_columns_with_the_same_sum_are_both_found(size, scale):
    """Either set explains y, and only when whole. By symmetry they share the posterior equally."""
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60)))[0] * 60**0.5
    parts = axes[:, 1 : 1 + 2 * size].reshape(60, 2, size)
    X = (axes[:, :1, None] / size + parts - parts.mean(2, keepdims=True)).reshape(60, -1)
    prior = tb.priors.horseshoe(scale)
    exact = tb.cases.regression(X, 5 * axes[:, 0], prior=prior, noise_sd=1, intercept=None).exact
    assert exact.reliable
    assert exact.marginals["w"].cdf(2.5) == pytest.approx(0.5, abs=5 * exact.cdf_error + 1e-3)
