"""``tb.audit`` finds each planted slip, passes its right form, and owns up to what it skipped."""

import json
from pathlib import Path

import numpy as np
import planted_slips
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._normalisation.measure import line
from twinbayes.testing import assert_distribution

LEVEL = 1e-4
FOUND_BY = dict(
    zip(
        planted_slips.SLIPS,
        [
            "density",
            "density",
            "generator",
            "generator",
            "logcdf",
            "transform",
            "transform",
            "transform",
            "gradient",
            "density",
            "density",
            "density",
            "generator",
            "generator",
        ],
        strict=True,
    )
)


def audit(add):
    with pm.Model() as model:
        add()
    return tb.audit(model, 1, level=LEVEL)


def row(result, name):
    return result.table.set_index("variable").loc[name]


@pytest.mark.parametrize("slip", FOUND_BY)
def test_a_slip_fails_the_check_that_it_should(slip):
    result = tb.audit(planted_slips.SLIPS[slip](True), 1, level=LEVEL)
    assert result.verdict == "fail"
    assert "fail" in set(result.table[FOUND_BY[slip]])


@pytest.mark.slow
@pytest.mark.parametrize("slip", FOUND_BY)
def test_its_right_form_passes(slip):
    assert_distribution(planted_slips.SLIPS[slip](False))


@pytest.mark.parametrize(
    "exact",
    [
        stats.cauchy(3, 1e-3),
        stats.gamma(0.001),
        stats.beta(0.5, 0.5),
        stats.norm(1e4, 1e-4),
        stats.laplace(0.3),
        stats.pareto(0.8),
        stats.lognorm(1, scale=1e-50),
    ],
    ids=lambda exact: exact.dist.name,
)
def test_the_quadrature_finds_the_mass_and_the_cdf_unaided(exact):
    with np.errstate(all="ignore"):
        table = line.integrate(exact.logpdf, np.zeros((1, 1)), discrete=False)
    assert abs(table.total - 1) < 1e-6 + table.error < 1e-4
    assert table.mass == pytest.approx(exact.cdf(table.knots), abs=1e-5)


def test_a_slowly_converging_sum_is_right():
    def log_mass(k):
        return np.where(k > 0, -1.5 * np.log(k), -np.inf)

    with np.errstate(all="ignore"):
        table = line.integrate(log_mass, np.zeros((1, 1)), discrete=True)
    assert table.total == pytest.approx(special.zeta(1.5), rel=1e-5)


def test_the_reason_has_the_integral_and_the_parameters():
    result = tb.audit(planted_slips.constant_of_a_hundredth(True), 1)
    assert result.reason.startswith("`waits` integrates to 1.010050 ± 0.000001 at rate = ")
    assert row(result, "waits").integral == pytest.approx(np.exp(0.01), abs=1e-6)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    saved = json.loads((Path(__file__).parents[1] / "data/formats/audit-1.json").read_bytes())
    assert summary.keys() >= saved.keys()
    assert summary["variables"][0].keys() >= saved["variables"][0].keys()


def test_point_masses_count_even_where_they_equal_the_density():
    assert_distribution(pm.Censored.dist(pm.Exponential.dist(1), None, 2.0))
    assert_distribution(pm.HurdleGamma.dist(0.999, 2, 1))


def test_a_long_variable_is_tested_through_some_of_its_members():
    def add():
        mean = pm.Normal("slope") * np.linspace(-1, 1, 20_000)
        pm.CustomDist(
            "y",
            mean,
            logp=lambda y, mean: pm.logp(pm.Normal.dist(mean), y),
            random=lambda mean, rng, size: rng.normal(mean, 1.05, size),
            observed=np.zeros(20_000),
        )

    y = row(audit(add), "y")
    assert (y.density, y.generator) == ("pass", "fail")
    assert "too wide" in y.reason
    assert "16 of its 20,000" in y.scope


@pytest.mark.parametrize("free", [False, True])
def test_a_logp_need_not_guard_its_support_only_if_the_data_do(free):
    observed = None if free else [0.5, 2.5]
    result = audit(lambda: pm.CustomDist("x", logp=lambda x: -x, observed=observed))
    assert result.verdict == ("fail" if free else "pass")
    assert free or result.untested == ("`x` has no generator.",)


def test_counts_of_a_floating_type_and_a_logp_that_sums_are_understood():
    def add():
        rate, counts = pm.Gamma("rate", 3, 1), np.arange(20)

        def poisson(k, rate):
            return (k * pt.log(rate) - rate - pt.gammaln(k + 1)).sum()

        pm.CustomDist("k", rate, logp=poisson, observed=counts)

    assert audit(add).verdict == "pass"


@pytest.mark.parametrize(("constant", "verdict"), [(0, "pass"), (0.01, "fail")])
def test_a_multivariate_density_with_no_generator(constant, verdict):
    def logp(x, mu):
        first = pm.logp(pm.Normal.dist(mu[..., 0]), x[..., 0])
        return first + pm.logp(pm.Logistic.dist(x[..., 0]), x[..., 1]) + constant

    result = audit(
        lambda: pm.CustomDist(
            "x", [0.0, 0.0], logp=logp, signature="(n)->(n)", observed=[0.1, -0.3]
        )
    )
    assert result.verdict == verdict


def test_a_gradient_that_an_unused_branch_makes_nan():
    def logp(x):
        return pm.logp(pm.Normal.dist(), x) + 1e-9 * (x > 0) * pt.sqrt(x * (x > 0))

    with pytest.raises(AssertionError, match="gradient in its value that is not finite"):
        assert_distribution(
            pm.CustomDist.dist(logp=logp, random=lambda rng, size: rng.normal(size=size))
        )


def test_what_cannot_be_tested_is_listed_and_is_no_pass():
    def add():
        pm.Potential("nudge", -(pm.Flat("flat") ** 2))
        pm.CustomDist("blind", random=lambda rng, size: rng.normal(size=size))

    result = audit(add)
    assert set(result.table.verdict) == {result.verdict} == {"inconclusive"}
    assert [sentence.split("`")[1] for sentence in result.untested] == ["flat", "blind", "nudge"]


@pytest.mark.slow
def test_vague_priors_raise_no_alarm():
    def add():
        eta = pm.Normal("w", 0, 10) * np.linspace(-3, 3, 200)
        pm.Poisson("counts", pt.exp(eta), observed=np.arange(200))
        pm.Bernoulli("signs", pm.math.invprobit(eta), observed=np.arange(200) % 2)
        pm.Normal("y", eta, tau=pm.Gamma("tau", 0.001, 0.001), observed=np.zeros(200))

    assert audit(add).verdict == "pass"


@pytest.mark.slow
def test_a_hierarchy_a_covariance_and_a_series_pass():
    def add():
        chol = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
        pm.MvNormal("pairs", np.zeros(2), chol=chol, observed=np.ones((50, 2)))
        pm.Multinomial("counts", 6, pm.Dirichlet("p", np.ones(3)), observed=[1, 2, 3])
        pm.AR("series", [pm.Uniform("rho", -1, 1)], init_dist=pm.Normal.dist(), shape=100)

    result = audit(add)
    assert result.verdict == "pass", str(result)


@pytest.mark.parametrize("wrong", [stats.norm(), "model", pt.scalar()])
def test_other_things_are_refused(wrong):
    with pytest.raises(tb.InputError):
        tb.audit(wrong)
    with pytest.raises(tb.InputError, match="no PyMC distribution"):
        assert_distribution(wrong)
