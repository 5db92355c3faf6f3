import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.experiments._data.published import HITS, SCHOOLS
from twinbayes.testing import check_case

Y, SD = SCHOOLS["effect"].to_numpy(), SCHOOLS["sd"].to_numpy()
SUCCESSES, TRIALS = np.array([1, 3, 7, 2, 10, 0]), np.array([10, 12, 20, 9, 30, 0])
binomial = tb.cases.hierarchical_binomial


def normal(y=SCHOOLS["effect"], sd=SCHOOLS["sd"], **priors):
    usual = {"mean_prior": (0, 5), "scale_prior": stats.halfcauchy(0, 5)}
    return tb.cases.hierarchical_normal(y, sd, **usual | priors)


ROWS, SITES = np.array([4.1, 5.3, 6.8, 5.9, 7.2, 2.4, 3.0, 5.1, 6.6]), np.array([*"aabbbccdb"])


def of_rows(y=ROWS, **options):
    return normal(y, None, **{"groups": SITES, "noise_prior": "jeffreys"} | options)


CASES = {
    "rows": of_rows(mean_prior="flat"),
    "rows, pooled": of_rows(scale_prior=0),
    "rows, inverse gamma": of_rows(noise_prior=(2, 3), scale_prior=1.5),
    "rows, any noise": of_rows(noise_prior=stats.halfnorm(0, 2)),
    "schools": normal(),
    "flat mean": normal(mean_prior="flat", scale_prior=stats.uniform(0, 30)),
    "pooled": normal(scale_prior=0),
    "known sd": normal(scale_prior=4),
    "binomial": binomial(SUCCESSES, TRIALS, mean_prior=(2, 3), concentration_prior=stats.gamma(9)),
    "batting": binomial(HITS, 45),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case):
    check_case(case)


def test_the_eight_schools_have_the_known_evidence():
    case = CASES["schools"]
    assert case.exact.log_evidence.value == pytest.approx(-31.311347, abs=5e-7)
    assert case.labels["theta"] == tuple("ABCDEFGH")


def test_every_school_has_the_marginal_of_a_joint_normal_at_each_tau():
    nodes, weights = special.roots_sh_legendre(200)
    x, terms, cdfs = np.linspace(-10, 25, 6)[:, None], [], []
    for tau in 5 * np.tan(np.pi / 2 * nodes):  # evenly in the prior's probability
        prior = 25 + tau**2 * np.eye(8)
        gain = np.linalg.solve(prior + np.diag(SD**2.0), prior)
        terms.append(stats.multivariate_normal.pdf(Y, cov=prior + np.diag(SD**2.0)))
        cdfs.append(stats.norm.cdf(x, Y @ gain, np.sqrt(np.diag(gain)) * SD))
    expected = np.average(cdfs, axis=0, weights=weights * terms)
    assert CASES["schools"].exact.marginals["theta"].cdf(x) == pytest.approx(expected, abs=2e-7)


def test_the_plain_non_centred_model_has_the_exact_density():
    exact = CASES["schools"].exact
    point = exact.draw(8, seed=1)
    offset = (point["theta"] - point["mu"][:, None]) / point["tau"][:, None]
    plain = compile_density(tb.models.hierarchical_normal.plain(Y, SD))
    found = plain.log_joint({"mu": point["mu"], "tau": point["tau"], "offset": offset})
    expected = exact.log_density(point) + exact.log_evidence.value + 8 * np.log(point["tau"])
    assert found == pytest.approx(expected, abs=1e-8)


def test_a_new_school_has_no_variance_if_tau_has_none():
    assert np.isinf(normal(Y[:1], SD[:1]).exact.predictive().std())
    exact = CASES["known sd"].exact
    expected = np.sqrt(exact.marginals["mu"].std() ** 2 + 4**2 + 3**2)
    assert exact.predictive(sd=3).std() == pytest.approx(expected)


def test_unknown_noise_against_a_joint_normal_of_all_the_rows():
    same, x = SITES[:, None] == SITES, np.array([3.0, 4.5, 6.0])
    log_tau, log_variance = np.arange(-16, 9, 0.25), np.arange(-6, 10, 0.25)
    prior = 25 + np.exp(2 * log_tau)[:, None, None, None] * same
    covariance = prior + np.exp(log_variance)[:, None, None] * np.eye(9)
    inverse = np.linalg.inv(covariance)
    mass = np.exp(-ROWS @ inverse @ ROWS / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))
    mass *= (stats.halfcauchy.pdf(np.exp(log_tau), 0, 5) * np.exp(log_tau))[:, None] / 16
    exact = of_rows().exact
    assert exact.log_evidence.value == pytest.approx(np.log(mass.sum()), abs=1e-6)
    assert exact.log_evidence.improper == ("log_noise_variance",)
    mass /= mass.sum()
    assert exact.mean["log_noise_variance"] == pytest.approx(mass.sum(0) @ log_variance, abs=1e-6)
    gain = (prior @ inverse)[..., 7, :]  # for the group of one row
    sd = np.sqrt(gain[..., 7] * np.exp(log_variance))
    cdf = np.tensordot(stats.norm.cdf(x[:, None, None], gain @ ROWS, sd), mass)
    assert exact.marginals["theta"].cdf(x[:, None])[:, 3] == pytest.approx(cdf, abs=3e-6)
    assert exact.cdf_error < 3e-6


def test_pooled_rows_of_unknown_noise_are_a_student_t():
    exact = of_rows(mean_prior="flat", scale_prior=0).exact
    mean, row = (stats.t(8, ROWS.mean(), stats.sem(ROWS) * x**0.5) for x in (1, 10))
    assert exact.marginals["mu"].cdf([3, 6]) == pytest.approx(mean.cdf([3, 6]), abs=2e-7)
    assert exact.predictive(rows=1).cdf([3, 6]) == pytest.approx(row.cdf([3, 6]), abs=2e-7)
    assert exact.marginals["mu"].std() == pytest.approx(mean.std())


def test_the_plain_model_of_rows_has_the_exact_density():
    case = of_rows()
    point = case.exact.draw(8, seed=1)
    offset = (point["theta"] - point["mu"][:, None]) / point["tau"][:, None]
    plain = compile_density(tb.models.hierarchical_normal.plain_rows(ROWS, case.data["group"]))
    kept = {name: point[name] for name in ("mu", "tau", "log_noise_variance")}
    expected = case.exact.log_density(point) + case.exact.log_evidence.value
    found = plain.log_joint(kept | {"offset": offset})
    assert found == pytest.approx(expected + 4 * np.log(point["tau"]), abs=1e-8)


@pytest.mark.slow
def test_the_twin_of_rows_passes():
    assert tb.check(CASES["rows"], seed=1, level=1e-4).verdict == "pass"


def test_one_odd_group_does_not_hide_that_the_rest_are_alike():
    """The posterior of the concentration has a mode near 10 and a far heavier one near 10⁶."""
    exact = binomial([50000] * 20 + [0], [100000] * 20 + [110]).exact
    assert exact.log_evidence.value == pytest.approx(-223.052, abs=5e-4)
    assert 1e5 < exact.marginals["concentration"].ppf(0.5) < 1e7
    assert exact.mean["theta"][-1] == pytest.approx(0.5, abs=0.01)


def test_the_binomial_family_against_gauss_legendre():
    nodes, weights = special.roots_sh_legendre(80)
    mean, concentration = nodes[:, None, None], 50 * nodes[:, None]
    a, b = mean * concentration, (1 - mean) * concentration
    mass = stats.beta.pdf(mean, 2, 3) * stats.gamma.pdf(concentration, 9) * 50
    mass = (
        mass[..., 0]
        * stats.betabinom.pmf(SUCCESSES, TRIALS, a, b).prod(-1)
        * np.outer(weights, weights)
    )
    exact = CASES["binomial"].exact
    assert exact.log_evidence.value == pytest.approx(np.log(mass.sum()), abs=1e-8)
    mass /= mass.sum()
    assert exact.mean["mean"] == pytest.approx(mass.sum(1) @ nodes, abs=1e-6)
    assert exact.mean["concentration"] == pytest.approx(mass.sum(0) @ (50 * nodes), abs=1e-5)
    cdf = np.tensordot(mass, special.betainc(a + SUCCESSES, b + TRIALS - SUCCESSES, 0.25))
    assert np.abs(exact.marginals["theta"].cdf(0.25) - cdf).max() < exact.cdf_error < 3e-5
    assert exact.predictive().cdf(0.25) == pytest.approx(cdf[-1], abs=3e-5)  # it had no trials


@pytest.mark.slow
def test_ten_thousand_groups():
    rng = np.random.default_rng(0)
    theta, sd = rng.normal(2, 3, 10_000), rng.uniform(1, 5, 10_000)
    chances, trials = rng.beta(6, 14, 10_000), rng.integers(5, 60, 10_000)
    for case, truth in [
        (normal(rng.normal(theta, sd), sd), theta),
        (binomial(rng.binomial(trials, chances), trials), chances),
    ]:
        assert case.exact.log_evidence.se < 1e-6
        assert stats.kstest(case.exact.marginals["theta"].cdf(truth), "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("schools", normal(scale_prior=stats.halfcauchy(0, 7))),
        ("batting", binomial(HITS, 46)),
        ("rows, any noise", of_rows(noise_prior=stats.halfnorm(0, 1))),
    ],
)
def test_draws_of_another_model_fail(name, wrong):
    draws = wrong.exact.draw((4, 1000), seed=1)
    assert tb.compare(CASES[name].exact, draws, level=1e-4).verdict == "fail"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: normal([], 1), "y is empty"),
        (lambda: normal(Y, SD[:3]), "one for each group"),
        (lambda: normal(Y, 0), "sd is 0"),
        (lambda: normal(mean_prior=5), r'give \(mean, sd\) or "flat"'),
        (lambda: normal(scale_prior=stats.cauchy()), "tau lies between 0 and inf"),
        (lambda: normal(scale_prior=-1), "scale_prior is -1"),
        (lambda: normal(sd=SCHOOLS["sd"][::-1]), "different orders"),
        (lambda: normal(groups="AB"), "8 different names"),
        (lambda: normal(noise_prior="jeffreys"), "exactly one of sd and noise_prior"),
        (lambda: of_rows(groups=None), "the group of each of the 9 rows"),
        (lambda: of_rows(groups=[*"aabbbccd", None]), r"groups\[8\] is missing"),
        (lambda: of_rows(groups=range(9)), "No group has rows that differ"),
        (lambda: of_rows(noise_prior="flat"), "noise_prior is 'flat'"),
        (lambda: binomial([3, 11], 10), r"successes\[1\] is 11"),
        (lambda: binomial([0.5], 10), "whole number"),
        (lambda: binomial([1], 10, mean_prior=stats.norm()), "mean lies between 0 and 1"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()
