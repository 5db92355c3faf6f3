"""Slips that hide in a corner of a model are found, and right but unusual models do not fail."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import stats

import twinbayes as tb
from twinbayes._normalisation.measure import line
from twinbayes._normalisation.measure.spread import spread_rows

LEVEL = 1e-4
X = np.random.default_rng(0).normal(size=500)
slow = pytest.mark.slow


def normal(y, mu):
    return pm.logp(pm.Normal.dist(mu), y)


def audit(add, seed=1):
    with pm.Model() as model:
        add()
    return tb.audit(model, seed, level=LEVEL)


def one_row_of_a_rare_kind():
    kinds = np.resize([0.0, 2.0], len(X))
    kinds[137] = 1

    def logp(y, mu, kind):
        return normal(y, mu) + 0.1 * pt.eq(kind, 1)

    pm.CustomDist("y", pm.Normal("b") * X, kinds, logp=logp, observed=X[::-1])


def one_multivariate_member():
    flags = np.zeros((30, 2))
    flags[11] = 1
    pm.CustomDist(
        "y",
        flags,
        logp=lambda y, flags: normal(y, 0).sum(-1) + flags[..., 0],
        signature="(n)->(n)",
        observed=X[:60].reshape(30, 2),
    )


def a_rare_value_of_a_parent():
    pm.CustomDist("y", pm.Bernoulli("k", 0.25), logp=lambda y, k: normal(y, k) + k, observed=0.1)


def a_dose_of_zero():
    pm.Normal("y", pt.sqrt(np.arange(50) * pm.LogNormal("h")), observed=X[:50])


def a_few_wild_draws():
    def random(rng, size):
        return rng.normal(size=size) + 50 * (rng.random(size) < 0.001)

    pm.CustomDist("y", logp=lambda y: normal(y, 0), random=random)


def a_constant_behind_a_broken_generator():
    pm.CustomDist("y", logp=lambda y: normal(y, 0) + 1, random=lambda rng, size: 1 / 0)


def a_transform_onto_a_plane():
    pm.Normal("y", shape=3, transform=transforms.ZeroSumTransform([-1]))


def a_transform_onto_a_circle():
    pm.Normal("y", 0, 2, transform=transforms.circular)


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (one_row_of_a_rare_kind, f"integrates to {np.exp(0.1):.6f}"),
        (one_multivariate_member, f"integrates to {np.e:.6f}"),
        (a_rare_value_of_a_parent, "at k = 1"),
        (a_dose_of_zero, "gradient in h that is not finite"),
        (a_few_wild_draws, "far out in its density's tails"),
        (a_constant_behind_a_broken_generator, f"integrates to {np.e:.6f}"),
        (a_transform_onto_a_plane, "outside its transform's range"),
        (a_transform_onto_a_circle, "outside its transform's range"),
    ],
)
def test_a_hidden_slip_is_found(add, words):
    result = audit(add)
    assert result.verdict == "fail"
    assert words in result.reason


def a_log_of_a_negative_scale():
    pm.CustomDist(
        "y", pm.Normal("s"), logp=lambda y, s: normal(y / s, 0) - pt.log(s), observed=[0.1, 0.2]
    )


def a_prior_on_invalid_scales():
    pm.Normal("y", 0, pm.Normal("s"), observed=1)


def censored_by_hand():
    pm.CustomDist(
        "y",
        pm.Gamma("rate", 3, 1),
        1.0 * (X[:40] < 0.5),
        logp=lambda t, rate, event: event * pt.log(rate) - rate * t,
        observed=np.exp(X[40:80]),
    )


def two_far_modes_and_no_generator():
    def logp(y, mu):
        return pt.logaddexp(normal(y, -mu).sum(-1), normal(y, mu).sum(-1)) - np.log(2)

    pm.CustomDist("y", [8.0, 8.0], logp=logp, signature="(n)->(n)", observed=[8.1, 7.7])


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (a_log_of_a_negative_scale, "no positive density anywhere at s = -"),
        pytest.param(a_prior_on_invalid_scales, "no positive density anywhere", marks=slow),
        (censored_by_hand, "survival functions"),
    ],
)
def test_what_is_in_doubt_neither_passes_nor_fails(add, words):
    result = audit(add)
    assert result.verdict == "inconclusive"
    assert words in result.reason
    assert result.table.integral.isna().iloc[-1]


@slow
def test_a_far_mode_is_found_without_a_generator():
    assert audit(two_far_modes_and_no_generator).verdict == "pass"


@slow
def test_a_shortfall_at_a_lone_mode_still_fails():
    def logp(y, mu):
        return normal(y, mu).sum(-1) - 0.01

    def add():
        pm.CustomDist("y", [0.0, 0.0], logp=logp, signature="(n)->(n)", observed=X[:2])

    assert audit(add).verdict == "fail"


@slow
@pytest.mark.parametrize(("constant", "verdict"), [(0, "pass"), (0.01, "fail")])
def test_counts_from_one_and_angles_need_not_state_their_support(constant, verdict):
    def counts(k, rate):
        return pm.logp(pm.Poisson.dist(rate), k) - pt.log1mexp(-rate) + constant

    def angles(x, kappa):
        return kappa * pt.cos(x) - pt.log(2 * np.pi * pt.i0(kappa)) + constant

    def add():
        pm.CustomDist("counts", 1.5, logp=counts, dtype="int64", observed=[1, 2, 5])
        pm.CustomDist("angles", 1.5, logp=angles, observed=[-1, 0.2])

    assert set(audit(add).table.density) == {verdict}


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_beta_regression_whose_means_round_to_one_passes(seed):
    def add():
        mean = pm.math.invlogit(pm.Normal("b", 0, 5) * X[:100])
        pm.Beta("y", mu=mean, nu=pm.HalfNormal("k", 10), observed=stats.norm.cdf(X[100:200]))

    result = audit(add, seed)
    assert result.verdict == "pass", str(result)
    assert "Only part of `y` was tested" in result.reason
    assert any("16 of its 100 members" in sentence for sentence in result.untested)


@pytest.mark.parametrize("shapes", [(1e-10, 2), (1e-14, 2), (2, 0.08)])
def test_mass_that_doubles_cannot_resolve_is_within_the_error(shapes):
    last_doubles = 1 - np.arange(400)[:, None] * 2.0**-53
    with np.errstate(all="ignore"):
        table = line.integrate(stats.beta(*shapes).logpdf, last_doubles, discrete=False)
    assert abs(table.total - 1) < table.error
    assert np.isfinite(table.total)


@slow
def test_a_cdf_that_pymc_has_only_for_a_scalar_bars_no_pass():
    assert audit(lambda: pm.BetaBinomial("y", 2, 3, [4, 9], observed=[1, 2])).verdict == "pass"


@slow
def test_a_bambi_model_is_audited():
    import bambi
    import pandas as pd

    data = pd.DataFrame({"x": X[:30], "y": X[30:60], "g": np.resize(list("abc"), 30)})
    result = tb.audit(bambi.Model("y ~ x + (1|g)", data), 1, level=LEVEL)
    assert result.verdict == "pass"
    assert {"x", "1|g_sigma", "y"} <= set(result.table.variable)


@slow
def test_an_audit_leaves_a_later_evidence_as_it_was():
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("mu"),
            logp=lambda y, mu: normal(y, mu) + (mu < -1),
            observed=np.full(20, 2.0),
        )
    before = tb.quadrature(model).log_evidence
    assert tb.audit(model, 1, level=LEVEL).verdict == "fail"
    assert tb.quadrature(model).log_evidence == before


def test_the_audit_does_not_clear_a_fault_that_lies_beyond_the_prior():
    def logp(y, mu):
        return pm.logp(pm.Normal.dist(mu), y) + 0.1 * (mu > 6)

    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("mu"), logp=logp, observed=np.full(20, 9.0))
    draws = {"mu": np.random.default_rng(1).normal(180 / 21, 21**-0.5, (4, 500))}
    assert tb.audit(model, 1, level=LEVEL).verdict != "fail"
    assert not tb.log_evidence(model, draws, seed=1, target_se=0.01).reliable


def test_spread_rows_are_distinct_and_hold_the_rare_and_the_extreme():
    rare = np.arange(500) == 77
    rows = spread_rows([X, rare], 500, 16, np.random.default_rng(1))
    assert len(set(rows)) == 16
    assert 77 in rows[:2]
    assert np.diff(np.sort([0, *stats.rankdata(X)[rows], 500])).max() < 500 / 6
    assert sorted(spread_rows([], 5, 9, np.random.default_rng(1))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("bounds", [(0.5, None), (None, 0.5)])
def test_censoring_on_one_side_passes(bounds):
    with pm.Model() as model:
        pm.Censored("x", pm.Normal.dist(), *bounds)
    assert tb.audit(model, seed=1, level=1e-4).verdict == "pass"
