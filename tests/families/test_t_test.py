import mpmath
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.experiments._data.published import SLEEP
from twinbayes.testing import check_case

t_test = tb.cases.t_test
OTHER = np.array([0.4, -0.9, 1.1])
CASES = {
    "one sample": t_test(SLEEP),
    "less": t_test(SLEEP, alternative="less", mu=1),
    "null": t_test(SLEEP, OTHER, 0),
    "two samples": t_test(SLEEP, OTHER, alternative="greater", mu=0.5),
    "n = 2": t_test([1, 3]),
    "informed": t_test(SLEEP, OTHER, prior=stats.t(3, 0.35, 0.102), alternative="greater"),
    "bounded": t_test(SLEEP, prior=stats.uniform(-1, 3), alternative="less"),
    "compressed": t_test(*np.random.default_rng(0).normal(1e6, 1, (2, 900))),
}


def bayes_factor(*samples, **options):
    effect, null = t_test(*samples, **options), t_test(*samples, **options | {"scale": 0})
    return tb.log_bayes_factor(effect.exact.log_evidence, null.exact.log_evidence)


def by_rouder(t, n, df, scale):
    """Equation 1 of Rouder and others (2009), in 30 digits."""
    with mpmath.workdps(30):
        t, half = mpmath.mpf(t), mpmath.mpf(df + 1) / 2

        def integrand(u):
            g, inflation = mpmath.exp(u), 1 + n * mpmath.exp(u)
            ratio = ((df + t**2) / (df + t**2 / inflation)) ** half / mpmath.sqrt(inflation)
            return ratio * scale / mpmath.sqrt(2 * mpmath.pi * g) * mpmath.exp(-(scale**2) / 2 / g)

        return float(mpmath.log(mpmath.quad(integrand, [-12, -6, -3, 0, 3, 6, 12, 24, 60])))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case):
    check_case(case)


@pytest.mark.parametrize(
    ("alternative", "published"), [("two-sided", 17.2588803), ("greater", 34.4169360)]
)
def test_the_sleep_data_have_the_published_bayes_factors(alternative, published):
    found = bayes_factor(SLEEP, alternative=alternative)
    assert np.exp(found.value) == pytest.approx(published, abs=5e-8)
    own = t_test(SLEEP, alternative=alternative).exact.posterior.log_bayes_factor
    assert own.value == pytest.approx(found.value, abs=1e-12)


@pytest.mark.parametrize(
    ("n", "shift", "scale"), [(2, 0.3, 1), (2, 1e4, 0.7), (10**6, 0.002, 0.7), (10**6, 3, 0.1)]
)
def test_the_smallest_and_largest_samples(n, shift, scale):
    x = shift + np.random.default_rng(1).normal(size=n)
    found = t_test(x, scale=scale).exact.posterior.log_bayes_factor
    expected = by_rouder(stats.ttest_1samp(x, 0).statistic, n, n - 1, scale)
    assert found.value == pytest.approx(expected, rel=1e-11, abs=1e-8)
    assert found.reliable


@pytest.mark.parametrize("shift", [0.2, -3, 1e4])
def test_a_normal_prior_gives_a_noncentral_t(shift):
    """Gönen and others (2005): under N(m, s²), t/√(1 + N s²) is a noncentral t."""
    x, (m, s) = shift + np.random.default_rng(2).normal(size=12), (0.4, 0.3)
    t, stretch = stats.ttest_1samp(x, 0).statistic, np.sqrt(1 + 12 * s**2)
    expected = stats.nct.pdf(t, 11, m * 12**0.5 / stretch, scale=stretch) / stats.t.pdf(t, 11)
    found = t_test(x, prior=stats.norm(m, s)).exact.posterior.log_bayes_factor
    assert found.value == pytest.approx(np.log(expected), abs=1e-8)
    assert found.se < 1e-8


def test_the_sides_of_any_prior_average_to_the_whole():
    prior = stats.t(3, 0.35, 0.102)
    greater, less, both = (
        np.exp(t_test(SLEEP, OTHER, prior=prior, alternative=x).exact.log_evidence.value)
        for x in ("greater", "less", "two-sided")
    )
    assert prior.sf(0) * greater + prior.cdf(0) * less == pytest.approx(both, rel=1e-9)


def test_two_samples_and_pairs():
    expected = by_rouder(stats.ttest_ind(SLEEP, OTHER).statistic, 30 / 13, 11, 0.5**0.5)
    assert bayes_factor(SLEEP, OTHER).value == pytest.approx(expected, abs=1e-10)
    paired = bayes_factor(SLEEP + np.arange(10), np.arange(10), paired=True)
    assert np.exp(paired.value) == pytest.approx(17.2588803)


def test_the_two_halves_average_to_the_whole():
    greater, less, both = (
        np.exp(bayes_factor(SLEEP, OTHER, alternative=side).value)
        for side in ("greater", "less", "two-sided")
    )
    assert (greater + less) / 2 == pytest.approx(both, rel=1e-10)
    effect = t_test(SLEEP, OTHER).exact.marginals["effect_size"]
    assert effect.cdf(0) == pytest.approx(less / (2 * both), rel=1e-9)


def test_under_the_null_the_mean_of_two_samples_is_a_student_t():
    values = np.append(SLEEP, OTHER)
    expected = stats.t(12, values.mean(), stats.sem(values))
    found = CASES["null"].exact.marginals["intercept"]
    assert found.cdf([0, 1, 2.5]) == pytest.approx(expected.cdf([0, 1, 2.5]), abs=1e-7)


def test_another_improper_prior_on_the_noise_does_not_cancel():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfFlat("noise_sd"), observed=SLEEP)
    other = tb.Estimate(0.0, improper=tuple(rv.name for rv in model.free_RVs))
    with pytest.raises(tb.InputError, match="arbitrary constant"):
        tb.log_bayes_factor(CASES["one sample"].exact.log_evidence, other)


def test_other_data_are_refused():
    with pytest.raises(tb.InputError, match="different observed data"):
        tb.log_bayes_factor(t_test(SLEEP).exact.log_evidence, t_test(OTHER).exact.log_evidence)


def test_draws_under_another_scale_fail():
    draws = t_test(SLEEP, scale=0.1).exact.draw((4, 4000), seed=1)
    assert tb.compare(CASES["one sample"].exact, draws, level=1e-4).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["less", "informed"])
def test_the_twin_passes(name):
    assert tb.check(CASES[name], seed=1, level=1e-4).verdict == "pass"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: t_test([1.5]), "x has 1 observation; a t-test needs at least 2"),
        (lambda: t_test([1], [2]), "at least 2 in one sample"),
        (lambda: t_test(SLEEP, []), "y has 0 observations"),
        (lambda: t_test([0.1] * 7), "x is constant"),
        (lambda: t_test([1, 1], [2, 2]), "each constant"),
        (lambda: t_test(SLEEP + 0.1, SLEEP, paired=True), "x − y is constant"),
        (lambda: t_test(SLEEP, OTHER, paired=True), "one y for each x"),
        (lambda: t_test(SLEEP, paired=True), "y is None"),
        (lambda: t_test(SLEEP, 0.5), "mu= or scale="),
        (lambda: t_test([1, np.nan, 2]), r"x\[1\] is nan"),
        (lambda: t_test(SLEEP, scale=-1), "scale is -1"),
        (lambda: t_test(SLEEP, scale=1, prior=stats.norm()), "both given"),
        (lambda: t_test(SLEEP, prior=stats.expon(), alternative="less"), "no mass below 0"),
        (lambda: t_test(SLEEP, prior=0.5), "frozen continuous"),
        (lambda: t_test(SLEEP, alternative="bigger"), "alternative is 'bigger'"),
        (lambda: t_test(pd.Series(OTHER), pd.Series(OTHER)[::-1], paired=True), "orders"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()
